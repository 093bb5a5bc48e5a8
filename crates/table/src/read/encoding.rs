//! A data file as text: what is refused or reported in decoding it, and Unicode normalisation.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};
use unicode_normalization::{UnicodeNormalization, is_nfc};

use super::{Diagnostics, ReadError};
use effortlab_text::encoding::{self as text, Decoded};

/// The file's text. Its encoding is noted, with a warning if that is Windows-1252 by default.
pub fn decode<'a>(
    bytes: &'a [u8],
    named: Option<&str>,
    diagnostics: &mut Diagnostics,
) -> Result<Cow<'a, str>, ReadError> {
    if bytes.starts_with(b"\xff\xfe\0\0") || bytes.starts_with(b"\0\0\xfe\xff") {
        return Err(ReadError::Unsupported {
            found: "UTF-32 text",
            fix: "save it as UTF-8",
        });
    }
    let named = named.map(by_name).transpose()?;
    let Decoded {
        text,
        encoding,
        malformed,
    } = text::decode(bytes, named);
    let head = &bytes[..bytes.len().min(4096)];
    let controls = head
        .iter()
        .filter(|byte| matches!(byte, 1..=8 | 14..=25))
        .count();
    if encoding == UTF_8 && controls > 4 && 100 * controls > head.len() {
        return Err(ReadError::Unsupported {
            found: "binary data of an unknown kind",
            fix: "export it as CSV, xlsx, Parquet, Arrow or JSON Lines",
        });
    }
    if !malformed {
        diagnostics.note("encoding", encoding.name());
        return Ok(text);
    }
    if encoding == UTF_8
        && named.is_none()
        && let Some(text) = text::decode_windows_1252(bytes)
    {
        diagnostics.note("encoding", WINDOWS_1252.name());
        diagnostics.warn("the file is not UTF-8 and was read as Windows-1252; if accents look wrong, set `encoding`");
        return Ok(text);
    }
    let valid = text
        .split(char::REPLACEMENT_CHARACTER)
        .next()
        .unwrap_or_default();
    Err(ReadError::Encoding {
        line: valid.matches('\n').count() + 1,
        tried: encoding.name(),
    })
}

/// The encoding with this name.
pub fn by_name(name: &str) -> Result<&'static Encoding, ReadError> {
    text::encoding(name).ok_or_else(|| ReadError::UnknownEncoding(name.to_owned()))
}

/// Normalises text that looks the same to Unicode NFC, with plain spaces
/// and line breaks. Otherwise one group could silently become two.
pub fn canonical(text: &str) -> Cow<'_, str> {
    let plain = text.bytes().all(|byte| byte.is_ascii() && byte != b'\r');
    if plain || (is_nfc(text) && !text.contains(['\u{a0}', '\r'])) {
        return Cow::Borrowed(text);
    }
    Cow::Owned(
        text.replace("\r\n", "\n")
            .replace('\r', "\n")
            .replace('\u{a0}', " ")
            .nfc()
            .collect(),
    )
}
