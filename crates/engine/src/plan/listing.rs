//! The files that a folder or a pattern such as `lib/**/*.py` stands for.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use glob::{MatchOptions, Pattern};
use walkdir::{DirEntry, WalkDir};

use effortlab_pipeline::{kind::Listed, language::limits};
use std::collections::BTreeSet;

/// The file by which a results folder is known.
pub const RESULTS_MANIFEST: &str = ".effortlab-files";

/// Whether a run wrote this file or folder: a store, or a part of a results folder. Reading it would feed a run its own output.
fn is_own_output(entry: &DirEntry) -> bool {
    const RESULTS: [&str; 5] = [
        "tables",
        "figures",
        "report.html",
        "report.md",
        "numbers.tex",
    ];
    let (path, name) = (entry.path(), entry.file_name());
    let is_store = name == "v1" && path.join("objects").is_dir() && path.join("records").is_dir();
    is_store
        || RESULTS.iter().any(|own| name == *own) && path.with_file_name(RESULTS_MANIFEST).exists()
}

/// The format of the table whose root is this folder, if it keeps old versions of rows in files that only its log tells apart.
fn versioned_table(folder: &Path) -> Option<&'static str> {
    let has = |name: &str| folder.join(name).is_dir();
    let is_iceberg = || {
        let mut files = std::fs::read_dir(folder.join("metadata"))
            .into_iter()
            .flatten()
            .flatten();
        files.any(|file| {
            file.file_name()
                .to_string_lossy()
                .ends_with(".metadata.json")
        })
    };
    let formats = [
        ("a Delta", has("_delta_log")),
        ("a Hudi", has(".hoodie")),
        ("an Iceberg", has("data") && is_iceberg()),
    ];
    formats
        .into_iter()
        .find_map(|(format, is_it)| is_it.then_some(format))
}

type Files = Result<Vec<(String, PathBuf)>, ListingError>;

pub(super) struct Listing {
    /// The folder, or the pattern's folders before its first wildcard, as written.
    pub base: PathBuf,
    /// Each file's name below that, with `/` between its parts, and its path. Sorted by name.
    pub files: Files,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum ListingError {
    #[error("no file matches {}", .0.display())]
    NoMatch(PathBuf),
    #[error("cannot list {}: {cause}", .path.display())]
    Failed { path: PathBuf, cause: String },
}

/// Lists each folder or pattern once, however many tasks name it.
#[derive(Default)]
pub(super) struct Lister(HashMap<(String, PathBuf, Listed), Option<Arc<Listing>>>);

impl Lister {
    /// What `written` stands for, or `None` if it is one file's path. `path` is that text, resolved.
    pub fn list(&mut self, written: &str, path: &Path, listed: Listed) -> Option<Arc<Listing>> {
        let list = || {
            // A file or a folder may well have a name such as `scores [final]`.
            let absent = path.ancestors().take_while(|part| !part.exists()).count();
            let parts =
                Vec::from_iter(Path::new(written).iter().map(|part| part.to_string_lossy()));
            let unknown = parts[parts.len().saturating_sub(absent)..].iter().cloned();
            let wild = Vec::from_iter(unknown.skip_while(|part| !part.contains(['*', '?', '['])));
            if wild.is_empty() && !path.is_dir() {
                return None;
            }
            let [base, folder] =
                [Path::new(written), path].map(|of| of.ancestors().nth(wild.len()));
            Some(Arc::new(Listing {
                base: base?.to_owned(),
                files: walk(path, folder?, &wild.join("/"), listed == Listed::Tasks),
            }))
        };
        let listing = self.0.entry((written.to_owned(), path.to_owned(), listed));
        listing.or_insert_with(list).clone()
    }
}

fn walk(path: &Path, folder: &Path, pattern: &str, is_data: bool) -> Files {
    let failed = |cause: String| ListingError::Failed {
        path: path.to_owned(),
        cause,
    };
    let is_folder = pattern.is_empty();
    let matcher = Pattern::new(if is_folder { "**/*" } else { pattern });
    let matcher = matcher.map_err(|error| failed(error.msg.to_owned()))?;
    let options = MatchOptions {
        case_sensitive: true,
        require_literal_separator: true,
        require_literal_leading_dot: true,
    };
    let depth = match is_folder || pattern.contains("**") {
        true => usize::MAX,
        false => Path::new(pattern).components().count(),
    };
    let names_hidden = pattern.starts_with('.') || pattern.contains("/.");
    let is_wanted = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        // Spark's `_SUCCESS` and the like, and in `_temporary` the files of a job that has not ended.
        let is_marker = is_data
            && (is_folder || name == "_temporary")
            && name.starts_with('_')
            && !name.contains('=');
        let is_left_by_tool =
            is_own_output(entry) || name == "__pycache__" || name.starts_with("~$") || is_marker;
        entry.depth() == 0 || !(is_left_by_tool || (name.starts_with('.') && !names_hidden))
    };
    let folder = if folder.as_os_str().is_empty() {
        Path::new(".")
    } else {
        folder
    };
    let name_of = |path: &Path| {
        let parts = path.strip_prefix(folder).unwrap_or(path).iter();
        Vec::from_iter(parts.map(|part| part.to_string_lossy())).join("/")
    };
    let mut files = Vec::new();
    let entries = WalkDir::new(folder).follow_links(true).max_depth(depth);
    for (seen, entry) in entries.into_iter().filter_entry(is_wanted).enumerate() {
        let found = match &entry {
            _ if seen >= limits::LISTED => {
                return Err(failed(format!(
                    "it has more than the limit of {} entries",
                    limits::LISTED
                )));
            }
            Ok(entry) if entry.file_type().is_dir() => continue,
            Ok(entry) => entry.path(),
            // A link that leads nowhere matters only if it matches, and reading it then says so.
            Err(error) => match (error.path(), error.io_error().map(std::io::Error::kind)) {
                (Some(link), Some(std::io::ErrorKind::NotFound)) => link,
                _ => return Err(failed(error.to_string())),
            },
        };
        let name = name_of(found);
        // Some programs save `.CSV`, and that month would be left out unnoticed.
        let lowered = (name.rsplit_once('.').filter(|_| is_data))
            .map(|(stem, extension)| format!("{stem}.{}", extension.to_lowercase()));
        let matches =
            (lowered.iter().chain([&name])).any(|name| matcher.matches_with(name, options));
        if matches && !name.is_empty() {
            files.push((name, found.to_owned()));
        }
    }
    files.sort();
    if let Some([(name, _), _]) = files.array_windows().find(|[one, next]| one.0 == next.0) {
        return Err(failed(format!(
            "two files whose names are not UTF-8 both read as {name}; rename them"
        )));
    }
    let folders = files
        .iter()
        .filter(|_| is_data)
        .filter_map(|(_, file)| std::path::absolute(file.parent()?).ok());
    let folders = BTreeSet::from_iter(folders);
    let above = BTreeSet::from_iter(folders.iter().flat_map(|folder| folder.ancestors()));
    if let Some(format) = above.into_iter().find_map(versioned_table) {
        return Err(failed(format!(
            "it has files of {format} table, which include deleted and replaced rows; export the table as plain Parquet"
        )));
    }
    match files.is_empty() {
        true => Err(ListingError::NoMatch(path.to_owned())),
        false => Ok(files),
    }
}
