//! The store and its remotes: crashes, damage, collection, sharing and trust.

mod clouds;
mod credentials;
mod downloads;
mod format;
mod gc;
mod hosts;
mod index;
mod links;
mod remotes;
mod s3;
mod sharing;
mod signatures;
pub mod stress;
mod trust;

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use crate::project::{Project, files_below};

/// A project's folder, as the address of a remote.
pub fn address(project: &Project) -> String {
    url::Url::from_file_path(project.path("")).unwrap().into()
}

/// A store's files with their content, by their path below `folder`.
fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let files = files_below(folder).into_iter();
    let read = |path: PathBuf| {
        let name = path.strip_prefix(folder).unwrap().to_owned();
        (name, fs::read(path).unwrap())
    };
    let kept = files.filter(|path| !path.ends_with(".keep"));
    kept.map(read).collect()
}

/// Writes such files below a folder of a project.
fn lay(project: &Project, folder: &str, files: &BTreeMap<PathBuf, Vec<u8>>) {
    for (name, bytes) in files {
        project.write(Path::new(folder).join(name).to_str().unwrap(), bytes);
    }
}

fn flip_a_bit(path: &Path) {
    let mut bytes = fs::read(path).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    fs::write(path, bytes).unwrap();
}

/// Whether any file below a folder holds this text.
fn holds(folder: &Path, text: &str) -> bool {
    let found = |bytes: &Vec<u8>| memchr::memmem::find(bytes, text.as_bytes()).is_some();
    contents(folder).values().any(found)
}
