//! Decodes the bytes of users' files: data, pipelines, locks, models and credentials.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};

/// A file's text, without its byte-order mark.
pub struct Decoded<'a> {
    pub text: Cow<'a, str>,
    pub encoding: &'static Encoding,
    /// Whether invalid bytes were replaced with U+FFFD.
    pub malformed: bool,
}

/// Decodes by the byte-order mark, else by the `named` encoding, else as UTF-8.
pub fn decode<'a>(bytes: &'a [u8], named: Option<&'static Encoding>) -> Decoded<'a> {
    let (text, encoding, malformed) = named.unwrap_or(UTF_8).decode(bytes);
    Decoded {
        text,
        encoding,
        malformed,
    }
}

/// The text of a file that has no setting for its encoding, unless it is malformed.
pub fn decode_strict(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let decoded = decode(bytes, None);
    (!decoded.malformed).then_some(decoded.text)
}
