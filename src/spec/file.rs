//! Reads a pipeline file from disk.

use std::{fs, io::Read, path::Path, sync::Arc};

use super::{Document, Fault, Span, limits};
use crate::text::{self, Decoded};

impl Document {
    /// Reads a file of UTF-8, or of UTF-16 as Windows tools save it.
    pub fn open(path: &Path) -> Result<Arc<Self>, Fault> {
        let name = path.display().to_string();
        let mut bytes = Vec::new();
        fs::File::open(path)
            .and_then(|file| file.take(limits::FILE_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|error| Fault::new(format!("cannot read {name}: {error}")))?;
        if bytes.len() as u64 > limits::FILE_BYTES {
            let limit = limits::FILE_BYTES >> 20;
            return Err(
                Fault::new(format!("{name} is larger than the limit of {limit} MiB"))
                    .hint("keep data in its own file, and use `matrix` for stages that repeat"),
            );
        }
        let Decoded {
            text, malformed, ..
        } = text::decode(&bytes, None);
        let document = Self::new(name, path.parent().unwrap_or(Path::new("")), &text);
        let unreadable = |c: char| (malformed && c == '\u{fffd}') || c == '\0';
        match document.text.find(unreadable) {
            Some(at) => Err(
                Fault::at(&Span::new(&document, at..at), "this is not UTF-8 text")
                    .hint("save the file as UTF-8"),
            ),
            None => Ok(document),
        }
    }
}
