//! The text that a value was written in, and its place there.

use std::{fmt, ops::Range, path::PathBuf, sync::Arc};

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
