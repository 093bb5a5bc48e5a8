//! Keeps a results folder equal to the latest page, and touches no file in it that this pipeline did not write.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::owner::{Owners, WriteError};
use crate::{NUMBERS_FILE, unfinished::unfinished};
use effortlab_table::Digest;

/// A line for the owner, then one for each file that was written: its name, and the hashes that it may have.
const MANIFEST: &str = effortlab_engine::plan::RESULTS_MANIFEST;
const OWNER_PREFIX: &str = "# pipeline ";
const IGNORE: &str = ".gitignore";
const FLAG: &str = "--out";

/// The file that is locked on Windows, where a folder cannot be.
const GUARD: &str = ".effortlab-guard";

/// A folder for one pipeline's page, tables and figures.
pub struct ResultsFolder {
    path: PathBuf,
    owner: Owners,
}

/// What earlier runs wrote.
#[derive(Default)]
struct Manifest {
    owner: Owners,
    files: BTreeMap<String, Vec<String>>,
}

impl ResultsFolder {
    pub fn new(path: &Path, pipeline: &Path) -> Self {
        Self {
            path: path.to_owned(),
            owner: Owners::of([pipeline]),
        }
    }

    /// Whether this pipeline wrote here last.
    pub fn is_own(&self) -> bool {
        self.manifest().owner == self.owner
    }

    /// Fails if the folder holds another pipeline's results.
    pub fn check_owner(&self) -> Result<(), WriteError> {
        (self.owner).may_replace(&self.manifest().owner, &self.path, FLAG)
    }

    /// Removes the record of who wrote here, which names a path on this machine, and the folder's word to git.
    pub fn disown(&self) -> Result<(), WriteError> {
        let remove = |name| fs::remove_file(self.path.join(name));
        drop(remove(GUARD));
        ([MANIFEST, IGNORE].into_iter().try_for_each(remove)).map_err(WriteError::io(&self.path))
    }

    /// Writes all of `files`, or none if that would replace somebody's file. If they are the `whole` of the
    /// pipeline's results, the tables and figures of earlier runs that are not among them are removed.
    pub fn write(
        &self,
        files: &[(String, impl AsRef<[u8]>)],
        whole: bool,
    ) -> Result<(), WriteError> {
        if !self.path.exists() {
            // Tables and figures may show private results. A folder that was there is the user's, to commit or not.
            write_if_changed(&self.path.join(IGNORE), "*\n").map_err(WriteError::io(&self.path))?;
        }
        // Two runs at once could leave one's files under the other's hashes. Not every file system can lock.
        let guard = match cfg!(windows) {
            true => fs::File::create(self.path.join(GUARD)),
            false => fs::File::open(&self.path),
        };
        let _guard = guard.inspect(|guard| drop(guard.lock()));
        let mut manifest = self.manifest();
        self.owner.may_replace(&manifest.owner, &self.path, FLAG)?;
        let mut written = BTreeMap::new();
        for (name, content) in files {
            let (new, old) = (hash(content.as_ref()), self.hash_of(name)?);
            if let Some(old) = old.as_ref().filter(|old| **old != new) {
                self.check_file(&manifest, name, old)?;
            }
            let either = old.into_iter().chain([new.clone()]).dedup();
            manifest.files.insert(name.clone(), either.collect());
            written.insert(name.clone(), vec![new]);
        }
        // Both hashes are saved first, so that the next run knows its files wherever this one is killed.
        self.save(&manifest)?;
        for (name, content) in files {
            let path = self.path.join(name);
            write_if_changed(&path, content).map_err(WriteError::io(&path))?;
        }
        if whole {
            let is_stale = |name: &&String| is_exhibit(name) && !written.contains_key(*name);
            for name in manifest.files.keys().filter(is_stale) {
                if self.holds_own(&manifest, name) {
                    let path = self.path.join(name);
                    fs::remove_file(&path).map_err(WriteError::io(&path))?;
                }
            }
            manifest.files.clear();
        }
        manifest.files.extend(written);
        self.save(&manifest)
    }

    /// Replaces an earlier page, whose verdicts may no longer hold, with one that gives only `headline`.
    /// The tables and figures stay, since a manuscript may include them.
    pub fn withdraw(&self, headline: &str) -> Result<(), WriteError> {
        self.check_owner()?;
        let manifest = self.manifest();
        let mut files = unfinished(headline);
        files.retain(|(name, _)| self.holds_own(&manifest, name));
        match files.is_empty() {
            true => Ok(()),
            false => self.write(&files, false),
        }
    }

    /// Whether the file exists as an earlier run left it.
    fn holds_own(&self, manifest: &Manifest, name: &str) -> bool {
        matches!(self.hash_of(name), Ok(Some(hash)) if self.check_file(manifest, name, &hash).is_ok())
    }

    fn check_file(&self, manifest: &Manifest, name: &str, hash: &String) -> Result<(), WriteError> {
        let path = self.path.join(name);
        match manifest.files.get(name) {
            Some(hashes) if hashes.contains(hash) => Ok(()),
            Some(_) => Err(WriteError::Edited(path)),
            None => Err(WriteError::Foreign { path, flag: FLAG }),
        }
    }

    /// `None` if nothing has this name.
    fn hash_of(&self, name: &str) -> Result<Option<String>, WriteError> {
        let path = self.path.join(name);
        if path.symlink_metadata().is_err() {
            return Ok(None);
        }
        if !path.is_file() {
            return Err(WriteError::Foreign { path, flag: FLAG });
        }
        Ok(Some(hash(
            &effortlab_text::file::read(&path).map_err(WriteError::io(&path))?,
        )))
    }

    fn manifest(&self) -> Manifest {
        let text = fs::read_to_string(self.path.join(MANIFEST));
        let mut manifest = Manifest::default();
        for line in text.unwrap_or_default().lines() {
            let mut words = line.split_whitespace().map(String::from);
            if let Some(owner) = line.strip_prefix(OWNER_PREFIX) {
                manifest.owner = Owners::decode(owner, &self.path);
            } else if let Some(name) = words.next() {
                manifest.files.insert(name, words.collect());
            }
        }
        manifest
    }

    fn save(&self, manifest: &Manifest) -> Result<(), WriteError> {
        let mut text = format!("{OWNER_PREFIX}{}\n", self.owner.encode(&self.path));
        for (name, hashes) in &manifest.files {
            text += &([name].into_iter().chain(hashes).join(" ") + "\n");
        }
        let path = self.path.join(MANIFEST);
        write_if_changed(&path, text).map_err(WriteError::io(&path))
    }
}

/// It leaves out white space, which git and commit hooks change.
fn hash(content: &[u8]) -> String {
    let visible = content.iter().filter(|byte| !byte.is_ascii_whitespace());
    Digest::of(&Vec::from_iter(visible.copied())).short()
}

/// Whether a page could have written this name. The manifest is not trusted to name anything else.
fn is_exhibit(name: &str) -> bool {
    let file = name
        .strip_prefix("tables/")
        .or_else(|| name.strip_prefix("figures/"));
    name == NUMBERS_FILE
        || file.is_some_and(|file| {
            file.starts_with(|first: char| first.is_ascii_alphanumeric())
                && file.chars().all(|character| {
                    character.is_ascii_alphanumeric() || matches!(character, '-' | '.')
                })
        })
}

/// Replaces a file in one step, creating its folder. An equal file keeps its time, so `make` rebuilds no manuscript for it.
pub fn write_if_changed(path: &Path, content: impl AsRef<[u8]>) -> io::Result<()> {
    if effortlab_text::file::read(path).is_ok_and(|existing| existing == content.as_ref()) {
        return Ok(());
    }
    let folder = path
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    // A plain file gets the user's usual permissions, where a temporary one would be private.
    let mut file = tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path))?;
    file.write_all(content.as_ref())?;
    effortlab_text::file::replace(path, file).map(drop)
}
