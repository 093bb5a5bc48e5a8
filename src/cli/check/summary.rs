//! The files of `check --junit`, `--summary` and `--index`.
//!
//! Each ends in a comment that names its pipelines, by which a later check knows that it may replace it.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use effortlab_page::{Owners, WriteError};
use effortlab_store::resolved;
use effortlab_table::Digest;

const OWNER_PREFIX: &str = "<!-- effortlab check ";
const COMMENT_END: &str = " -->\n";

/// No file of ours is this long, so no more is read of one that was named by mistake.
const MAX_BYTES: u64 = 256 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Junit,
    Markdown,
    Index,
}

impl Format {
    pub fn flag(self) -> &'static str {
        match self {
            Self::Junit => "--junit",
            Self::Markdown => "--summary",
            Self::Index => "--index",
        }
    }

    /// Whether `text` starts as this format does, and so has nobody else's text in front.
    fn starts(self, text: &str) -> bool {
        match self {
            Self::Junit => text.starts_with("<?xml"),
            Self::Markdown => text.starts_with("## ✅ ") || text.starts_with("## ❌ "),
            Self::Index => text.starts_with("<!DOCTYPE html>"),
        }
    }
}

/// One file that a check was asked for.
pub struct Summary {
    pub format: Format,
    pub path: PathBuf,
    pub owners: Owners,
    pub profile: Option<String>,
}

impl Summary {
    /// Whether it is a pipe, a terminal or standard output, which can be written only once.
    pub fn is_stream(&self) -> bool {
        let folders = ["/dev", "/dev/fd", "/proc/self/fd"].map(|folder| Some(Path::new(folder)));
        folders.contains(&self.path.parent())
            || fs::metadata(&self.path).is_ok_and(|file| !file.is_file() && !file.is_dir())
    }

    /// Writes `text` in place of what these pipelines wrote before, and keeps all other text or refuses.
    pub fn write(&self, text: &str) -> Result<(), WriteError> {
        let (path, failed) = (&self.path, WriteError::io(&self.path));
        if self.is_stream() {
            let stream = File::options().append(true).open(path);
            return (stream.and_then(|mut stream| stream.write_all(text.as_bytes())))
                .map_err(failed);
        }
        let mut old = Vec::new();
        match File::open(path).and_then(|file| file.take(MAX_BYTES).read_to_end(&mut old)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(failed(error)),
            _ => {}
        }
        let folder = Path::new(".").join(path.parent().unwrap_or(Path::new("")));
        fs::create_dir_all(&folder).map_err(WriteError::io(path))?;
        let new = match self.is_step_summary() {
            true => self.among_others(&old, text, &folder),
            false => self.alone(&old, text, &folder)?,
        };
        // In place, since a CI system's file may be a mount.
        fs::write(path, new).map_err(failed)
    }

    /// GitHub's file is there for every command of a step to add to. A container may have it without the variable.
    fn is_step_summary(&self) -> bool {
        let named = std::env::var_os("GITHUB_STEP_SUMMARY").filter(|path| !path.is_empty());
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        self.format == Format::Markdown
            && (name.starts_with("step_summary")
                || named.is_some_and(|named| resolved(named.as_ref()) == resolved(&self.path)))
    }

    /// `old` with `text` as this check's block, which replaces its earlier one or else comes last.
    fn among_others(&self, old: &[u8], text: &str, folder: &Path) -> Vec<u8> {
        let profile = self.profile.clone().unwrap_or_default();
        let id = Digest::of_fields([self.owners.encode(folder), profile]).short();
        let [begin, end] = ["begin", "end"].map(|word| format!("<!-- {word} effortlab {id} -->"));
        let block = format!("{begin}\n\n{text}\n{end}");
        let find = |mark: &str| memchr::memmem::rfind(old, mark.as_bytes());
        match find(&begin).zip(find(&end)).filter(|(from, to)| from < to) {
            Some((from, to)) => [&old[..from], block.as_bytes(), &old[to + end.len()..]].concat(),
            None if old.is_empty() => (block + "\n").into_bytes(),
            None => [old, b"\n", block.as_bytes(), b"\n"].concat(),
        }
    }

    /// `text` and its comment, then whatever was added after the earlier comment.
    fn alone(&self, old: &[u8], text: &str, folder: &Path) -> Result<Vec<u8>, WriteError> {
        let (path, flag) = (self.path.clone(), self.format.flag());
        let Ok(old) = str::from_utf8(old).map(|old| old.replace("\r\n", "\n")) else {
            return Err(WriteError::Foreign { path, flag });
        };
        let (body, comment) = old.split_once(OWNER_PREFIX).unwrap_or_default();
        let (owners, added) = comment.split_once(COMMENT_END).unwrap_or_default();
        if !old.trim().is_empty() && (owners.is_empty() || !self.format.starts(body)) {
            return Err(WriteError::Foreign { path, flag });
        }
        (self.owners).may_replace(&Owners::decode(owners, folder), &path, flag)?;
        let owners = self.owners.encode(folder);
        Ok(format!("{text}\n{OWNER_PREFIX}{owners}{COMMENT_END}{added}").into_bytes())
    }
}
