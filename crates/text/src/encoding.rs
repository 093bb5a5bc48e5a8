//! Decodes the bytes of users' files: data, pipelines, locks and credentials.
//!
//! `encoding_rs` does the work. Each rule of our own keeps one kind of file readable that release 0.1.0
//! read, and names it. Add no others.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

/// A file's text, without its byte-order mark.
pub struct Decoded<'a> {
    pub text: Cow<'a, str>,
    pub encoding: &'static Encoding,
    /// Whether invalid bytes were replaced with U+FFFD.
    pub malformed: bool,
}

/// Decodes by the byte-order mark, else by the `named` encoding, else as UTF-8 or unmarked UTF-16.
pub fn decode<'a>(bytes: &'a [u8], named: Option<&'static Encoding>) -> Decoded<'a> {
    let default = named.or_else(|| unmarked_utf_16(bytes)).unwrap_or(UTF_8);
    let (text, encoding, malformed) = default.decode(bytes);
    Decoded {
        text,
        encoding,
        malformed,
    }
}

/// The text of a lock or credentials file, unless it is malformed.
pub fn decode_strict(bytes: &[u8]) -> Option<String> {
    let decoded = decode(bytes, None);
    // For a file that a tool saved with a second byte-order mark in front of the first.
    (!decoded.malformed).then(|| decoded.text.trim_start_matches('\u{feff}').to_owned())
}

/// The encoding with this WHATWG label, or with Python's `latin-1`.
pub fn encoding(label: &str) -> Option<&'static Encoding> {
    let latin_1 = label.eq_ignore_ascii_case("latin-1");
    Encoding::for_label_no_replacement(label.as_bytes()).or(latin_1.then_some(WINDOWS_1252))
}

/// For data files and pipelines in UTF-16 without a byte-order mark, which no library detects.
fn unmarked_utf_16(bytes: &[u8]) -> Option<&'static Encoding> {
    let (units, _) = bytes.as_chunks::<2>();
    let head = &units[..units.len().min(512)];
    let fits = |high: usize| {
        let mostly_latin = 2 * head.iter().filter(|unit| unit[high] == 0).count() > head.len();
        // YAML in any script starts with an ASCII character, and has a colon.
        let is_yaml = head.first().is_some_and(|unit| unit[high] == 0)
            && (units.iter()).any(|unit| unit[high] == 0 && unit[1 - high] == b':');
        mostly_latin || is_yaml
    };
    match (fits(0), fits(1)) {
        (true, false) => Some(UTF_16BE),
        (false, true) => Some(UTF_16LE),
        _ => None,
    }
}

/// For data files that Excel saved as Windows-1252; `None` if the bytes do not look like that.
///
/// Western text has isolated accented letters. A long run of non-ASCII bytes means another script, and
/// valid UTF-8 among them a file of mixed encodings. (`chardetng` misreads short files.)
pub fn decode_windows_1252(bytes: &[u8]) -> Option<Cow<'_, str>> {
    const UNASSIGNED: [u8; 5] = [0x81, 0x8d, 0x8f, 0x90, 0x9d];
    let bytes = &bytes[Encoding::for_bom(bytes).map_or(0, |(_, length)| length)..];
    let mut runs = bytes.split(u8::is_ascii).filter(|run| !run.is_empty());
    let is_western = runs.all(|run| {
        run.len() < 4
            && str::from_utf8(run).is_err()
            && !run.iter().any(|byte| UNASSIGNED.contains(byte))
    });
    is_western.then(|| WINDOWS_1252.decode_without_bom_handling(bytes).0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn utf_16_needs_no_mark_in_latin_data_or_in_yaml_of_any_script() {
        let yaml = format!("# {}\nversion: 1\n", "公平".repeat(400));
        for text in ["名,age\nBo,28\n", &yaml] {
            for order in [u16::to_le_bytes, u16::to_be_bytes] {
                let bytes: Vec<u8> = text.encode_utf16().flat_map(order).collect();
                assert_eq!(decode(&bytes, None).text, text);
            }
        }
        let padded = "a\0\0,time\n1\0\0,12:30\n";
        assert_eq!(decode(padded.as_bytes(), None).text, padded);
    }

    #[test]
    fn a_mark_overrides_the_named_encoding_and_is_removed() {
        let named = encoding("Latin-1");
        assert_eq!(decode(b"caf\xe9", named).text, "café");
        assert_eq!(decode("\u{feff}café".as_bytes(), named).text, "café");
        assert_eq!(decode_windows_1252(b"\xef\xbb\xbfcaf\xe9").unwrap(), "café");
        assert_eq!(
            decode_strict("\u{feff}\u{feff}{}".as_bytes()).unwrap(),
            "{}"
        );
        assert_eq!(decode_strict(b"caf\xe9"), None);
    }
}
