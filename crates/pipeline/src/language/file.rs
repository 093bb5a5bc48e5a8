//! Reads a pipeline file from disk.

use std::{io::ErrorKind, path::Path, sync::Arc};

use super::{Document, Fault, Span, limits};
use effortlab_text::encoding::{self, Decoded};
use effortlab_text::file;

impl Document {
    /// Reads a file of UTF-8, or of UTF-16 as Windows tools save it.
    pub fn open(path: &Path) -> Result<Arc<Self>, Fault> {
        let name = path.display().to_string();
        let bytes = file::read_at_most(path, limits::FILE_BYTES).map_err(|error| {
            let limit = limits::FILE_BYTES >> 20;
            match error.kind() {
                ErrorKind::FileTooLarge => {
                    Fault::new(format!("{name} is larger than the limit of {limit} MiB"))
                        .hint("keep data in its own file, and use `matrix` for stages that repeat")
                }
                _ => Fault::new(format!("cannot read {name}: {error}")),
            }
        })?;
        let Decoded {
            text, malformed, ..
        } = encoding::decode(&bytes, None);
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
