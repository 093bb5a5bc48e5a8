//! The text that a value was written in, and its place there.

use std::{
    fmt, fs,
    io::Read,
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{Fault, limits};

/// A YAML file, or the value of one `--set`.
#[derive(Debug)]
pub struct Document {
    /// What messages call it.
    pub name: String,
    /// The folder that its paths are relative to.
    pub folder: PathBuf,
    pub text: String,
}

impl Document {
    pub fn new(name: impl Into<String>, folder: impl Into<PathBuf>, text: &str) -> Arc<Self> {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        Arc::new(Self {
            name: name.into(),
            folder: folder.into(),
            text,
        })
    }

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
        // Without a byte-order mark, YAML tells UTF-16 by the zero half of its first character.
        let unmarked = match bytes[..] {
            [0, 1..=255, ..] => encoding_rs::UTF_16BE,
            [1..=255, 0, ..] => encoding_rs::UTF_16LE,
            _ => encoding_rs::UTF_8,
        };
        let (text, _, damaged) = unmarked.decode(&bytes);
        let document = Self::new(name, path.parent().unwrap_or(Path::new("")), &text);
        let unreadable = |c: char| (damaged && c == '\u{fffd}') || c == '\0';
        match document.text.find(unreadable) {
            Some(at) => Err(
                Fault::at(&Span::new(&document, at..at), "this is not UTF-8 text")
                    .hint("save the file as UTF-8"),
            ),
            None => Ok(document),
        }
    }
}

/// A stretch of a document.
#[derive(Clone)]
pub struct Span {
    pub document: Arc<Document>,
    pub bytes: Range<usize>,
}

impl Span {
    pub fn new(document: &Arc<Document>, bytes: Range<usize>) -> Self {
        Self {
            document: Arc::clone(document),
            bytes,
        }
    }

    /// The line and column of the start, both counted from 1.
    pub fn position(&self) -> (usize, usize) {
        let before = self
            .document
            .text
            .get(..self.bytes.start)
            .unwrap_or_default();
        let line = before.rsplit('\n').next().unwrap_or_default();
        (before.matches('\n').count() + 1, line.chars().count() + 1)
    }
}

impl PartialEq for Span {
    fn eq(&self, other: &Self) -> bool {
        self.bytes == other.bytes && self.document.name == other.document.name
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (line, column) = self.position();
        write!(f, "{}:{line}:{column}", self.document.name)
    }
}

impl fmt::Debug for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
