//! Keeps a results folder equal to the latest page.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

/// Lists what the last run wrote, so that stale files can go without touching anything that the user put there.
const MANIFEST: &str = ".effortlab-files";

/// Writes `files` into `folder`, and removes those of the last run that are no longer among them.
pub fn sync_folder(folder: &Path, files: &[(String, String)]) -> io::Result<()> {
    let previous = fs::read_to_string(folder.join(MANIFEST)).unwrap_or_default();
    for (name, text) in files {
        write_if_changed(&folder.join(name), text)?;
    }
    for stale in previous
        .lines()
        .filter(|name| is_exhibit(name) && !files.iter().any(|(kept, _)| kept == name))
    {
        match fs::remove_file(folder.join(stale)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => {}
        }
    }
    let names = String::from_iter(files.iter().flat_map(|(name, _)| [name, "\n"]));
    write_if_changed(&folder.join(MANIFEST), &names)
}

/// Whether a page could have written this name. The manifest is not trusted to name anything else.
fn is_exhibit(name: &str) -> bool {
    let file = name
        .strip_prefix("tables/")
        .or_else(|| name.strip_prefix("figures/"));
    file.is_some_and(|file| {
        file.starts_with(|first: char| first.is_ascii_alphanumeric())
            && file.chars().all(|character| {
                character.is_ascii_alphanumeric() || matches!(character, '-' | '.')
            })
    })
}

/// Replaces a file in one step, creating its folder. An equal file keeps its time, so `make` rebuilds no manuscript for it.
pub fn write_if_changed(path: &Path, text: &str) -> io::Result<()> {
    if fs::read(path).is_ok_and(|existing| existing == text.as_bytes()) {
        return Ok(());
    }
    let folder = path
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    // A plain file gets the user's usual permissions, where a temporary one would be private.
    let mut file = tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path))?;
    file.write_all(text.as_bytes())?;
    file.persist(path)?;
    Ok(())
}
