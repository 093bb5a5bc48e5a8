//! Turns a file's bytes into text.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use unicode_normalization::{UnicodeNormalization, is_nfc};

use super::{ReadError, Remarks};

/// Decodes by the byte-order mark, else by the named encoding, else by a guess that it reports.
pub fn decode<'a>(
    bytes: &'a [u8],
    named: Option<&str>,
    remarks: &mut Remarks,
) -> Result<Cow<'a, str>, ReadError> {
    if bytes.starts_with(b"\xff\xfe\0\0") || bytes.starts_with(b"\0\0\xfe\xff") {
        return Err(ReadError::Unsupported {
            found: "UTF-32 text",
            fix: "save it as UTF-8",
        });
    }
    let (encoding, bytes) = match (Encoding::for_bom(bytes), named) {
        (Some((encoding, mark)), _) => (encoding, &bytes[mark..]),
        (None, Some(name)) => (by_name(name)?, bytes),
        (None, None) => (utf_16_without_mark(bytes).unwrap_or(UTF_8), bytes),
    };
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
    if let Some(text) = encoding.decode_without_bom_handling_and_without_replacement(bytes) {
        remarks.note("encoding", encoding.name());
        return Ok(text);
    }
    if encoding == UTF_8 && named.is_none() && looks_western(bytes) {
        let (text, _) = WINDOWS_1252.decode_without_bom_handling(bytes);
        remarks.note("encoding", WINDOWS_1252.name());
        remarks.warn("the file is not UTF-8 and was read as Windows-1252; if accents look wrong, set `encoding`");
        return Ok(text);
    }
    let (lossy, _) = encoding.decode_without_bom_handling(bytes);
    let sound = lossy
        .split(char::REPLACEMENT_CHARACTER)
        .next()
        .unwrap_or_default();
    Err(ReadError::Encoding {
        line: sound.matches('\n').count() + 1,
        tried: encoding.name(),
    })
}

/// The encoding with this name.
pub fn by_name(name: &str) -> Result<&'static Encoding, ReadError> {
    let label = if name.eq_ignore_ascii_case("latin-1") {
        "latin1"
    } else {
        name
    };
    Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or_else(|| ReadError::UnknownEncoding(name.to_owned()))
}

/// One spelling for text that looks the same: accents joined to their letters, and plain spaces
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

/// Latin text in UTF-16 has a zero in nearly every other byte.
fn utf_16_without_mark(bytes: &[u8]) -> Option<&'static Encoding> {
    let pairs = || bytes.chunks_exact(2).take(512);
    let mostly_zero =
        |side: usize| 2 * pairs().filter(|pair| pair[side] == 0).count() > pairs().count();
    match (mostly_zero(0), mostly_zero(1)) {
        (false, true) => Some(UTF_16LE),
        (true, false) => Some(UTF_16BE),
        _ => None,
    }
}

/// Western text has an accented letter here and there. Long runs of high bytes mean another script,
/// and valid UTF-8 among them means a damaged or patched-together file.
fn looks_western(bytes: &[u8]) -> bool {
    const UNASSIGNED: [u8; 5] = [0x81, 0x8d, 0x8f, 0x90, 0x9d];
    bytes
        .split(u8::is_ascii)
        .filter(|run| !run.is_empty())
        .all(|run| {
            run.len() < 4
                && std::str::from_utf8(run).is_err()
                && !run.iter().any(|byte| UNASSIGNED.contains(byte))
        })
}
