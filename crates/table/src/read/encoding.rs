//! A data file as text: what is refused or reported in decoding it, and Unicode normalisation.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1250, WINDOWS_1251, WINDOWS_1252};
use unicode_normalization::{UnicodeNormalization, is_nfc};

use super::{Diagnostics, ReadError};
use effortlab_text::encoding::{self, Decoded};

/// The file's text. Its encoding is noted.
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
    } = encoding::decode(bytes, named);

    let refused = |line, choices| ReadError::Encoding {
        line,
        tried: encoding.name(),
        choices,
    };
    if encoding == UTF_8 {
        if is_binary(bytes) {
            return Err(ReadError::Unsupported {
                found: "binary data of an unknown kind",
                fix: "export it as CSV, xlsx, Parquet, Arrow or JSON Lines, or set `encoding: utf-16le` if it is UTF-16 text",
            });
        }
        // UTF-16 without a mark is often valid UTF-8, with a NUL beside each letter.
        match bytes {
            [0, 1..=255, ..] => return Err(refused(1, setting(UTF_16BE))),
            [1..=255, 0, ..] => return Err(refused(1, setting(UTF_16LE))),
            _ => {}
        }
    }
    if malformed {
        let valid = text.split(char::REPLACEMENT_CHARACTER).next();
        let line = valid.unwrap_or_default().matches('\n').count() + 1;
        return Err(refused(line, readings(bytes)));
    }
    diagnostics.note("encoding", encoding.name());
    Ok(text)
}

fn setting(encoding: &'static Encoding) -> String {
    format!("`encoding: {}`", encoding.name().to_lowercase())
}

/// The likely encodings, each with its reading of one word. All decode without an error, so only the user can tell which is right.
fn readings(bytes: &[u8]) -> String {
    let mut words = bytes.split(|byte| b"\n\r\t ,;|\"".contains(byte));
    let word = words.find(|word| str::from_utf8(word).is_err());
    let reading = |encoding: &'static Encoding| match word {
        Some(word) => {
            let word = encoding.decode_without_bom_handling(word).0;
            format!("{} if it says \"{word:.24}\"", setting(encoding))
        }
        None => setting(encoding),
    };
    [WINDOWS_1252, WINDOWS_1250, WINDOWS_1251]
        .map(reading)
        .join(", ")
}

fn is_binary(bytes: &[u8]) -> bool {
    let head = &bytes[..bytes.len().min(4096)];
    let controls = head
        .iter()
        .filter(|byte| matches!(byte, 1..=8 | 14..=25))
        .count();
    controls > 4 && 100 * controls > head.len()
}

/// The encoding with this name.
pub fn by_name(name: &str) -> Result<&'static Encoding, ReadError> {
    // Python spells it `latin-1`, which is no label of the WHATWG's.
    let label = if name.eq_ignore_ascii_case("latin-1") {
        "latin1"
    } else {
        name
    };
    Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or_else(|| ReadError::UnknownEncoding(name.to_owned()))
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
