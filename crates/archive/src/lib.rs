//! An archive: one zip file with a pipeline, its lock, its shared results and its report.
//!
//! `docs/guides/archives.md` describes the layout.

mod contents;
mod format_1;
mod zip_file;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};

pub use contents::Contents;

use effortlab_engine::Inventory;
use effortlab_gate::verdict::RecordedVerdicts;
use effortlab_pipeline::program::{self, ProgramError, Scratch};
use effortlab_store::sha256;

const FORMAT: u32 = 2;
const MANIFEST: &str = "effortlab-archive.json";
const PROJECT: &str = "project";
const STORE: &str = "store";
const DATA: &str = "data";

#[derive(Debug, thiserror::Error)]
pub enum ArchiveError {
    #[error("{}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error(transparent)]
    Scratch(#[from] ProgramError),
    #[error("it is no zip file, or is damaged: {0}")]
    Zip(#[from] zip::result::ZipError),
    #[error("it has no {MANIFEST}, so `effortlab archive` did not write it")]
    Foreign,
    #[error("its {MANIFEST} is damaged: {0}")]
    Manifest(#[from] serde_json::Error),
    #[error("it was changed after it was written: {0}")]
    Changed(String),
    #[error("it has the format {0}, of a later release; upgrade effortlab")]
    Newer(u32),
    #[error("the name `{0}` leads out of its folder")]
    Outside(String),
    #[error("it is over the limit of {0}")]
    TooLarge(String),
    #[error("{} has the SHA-256 {found}, but the results rest on a file with {wanted}", path.display())]
    OtherFile {
        path: PathBuf,
        found: String,
        wanted: String,
    },
    #[error("{} is no data, model or code file of this pipeline", .0.display())]
    NotRead(PathBuf),
    #[error(
        "{0} has an address with a user, password or query, which readers would see; name the file by `path`, or by a plain address and its `sha256` with --mirror. If both the query and all the file's rows may be published, give the stage `share: true`"
    )]
    Secret(String),
    #[error("{} has an address with a password, which readers would see; pass it in a variable, under `env`", .0.display())]
    Password(PathBuf),
    #[error("{0}")]
    Unobtainable(String),
}

type Result<T> = std::result::Result<T, ArchiveError>;

fn at(path: &Path) -> impl Fn(io::Error) -> ArchiveError {
    |source| ArchiveError::Io {
        path: path.to_owned(),
        source,
    }
}

/// A path below `folder`, on every system.
fn inside(folder: &Path, name: &str) -> Result<PathBuf> {
    let path = program::inside(folder, name).ok();
    // Windows reads a colon as a drive or a stream. An entry with one is refused everywhere, so that an archive opens anywhere.
    path.filter(|_| !name.contains(['\\', ':']))
        .ok_or_else(|| ArchiveError::Outside(name.to_owned()))
}

fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let made = path.parent().map_or(Ok(()), fs::create_dir_all);
    made.and_then(|()| fs::write(path, bytes)).map_err(at(path))
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Manifest {
    format: u32,
    /// The release that wrote it.
    effortlab: String,
    /// Its path below the project.
    pipeline: String,
    pub profile: Option<String>,
    #[serde(flatten)]
    pub inventory: Inventory,
    /// The verdicts that it was made with, for each claim in order.
    #[serde(default)]
    pub verdicts: Vec<RecordedVerdicts>,
    /// The SHA-256 of every other entry.
    files: BTreeMap<String, String>,
}

/// An archive's files, in a temporary folder.
pub struct Archive {
    folder: Scratch,
    pub manifest: Manifest,
}

impl Archive {
    /// Whether a file is named like one.
    pub fn is_named(path: &Path) -> bool {
        path.extension()
            .is_some_and(|ending| ending.eq_ignore_ascii_case("zip"))
    }

    pub fn unpack(file: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Version {
            format: u32,
        }
        let folder = Scratch::new()?;
        zip_file::unpack(file, folder.path())?;
        // A zip file keeps no empty folder.
        fs::create_dir_all(folder.path().join(STORE)).map_err(at(folder.path()))?;
        let text = fs::read(folder.path().join(MANIFEST)).map_err(|_| ArchiveError::Foreign)?;
        let manifest = match serde_json::from_slice::<Version>(&text)?.format {
            1..=FORMAT => serde_json::from_slice(&text)?,
            other => return Err(ArchiveError::Newer(other)),
        };
        let archive = Self { folder, manifest };
        let (found, listed) = (archive.digests()?, &archive.manifest.files);
        let mut names = found.keys().chain(listed.keys());
        let Some(name) = names.find(|name| found.get(*name) != listed.get(*name)) else {
            return Ok(archive);
        };
        let change = match (found.get(name), listed.get(name)) {
            (None, _) => "is missing",
            (_, None) => "was added",
            _ => "has other content",
        };
        Err(ArchiveError::Changed(format!("{name} {change}")))
    }

    fn digests(&self) -> Result<BTreeMap<String, String>> {
        let digest = |(name, path): (String, PathBuf)| {
            Ok((name, sha256(&fs::read(&path).map_err(at(&path))?)))
        };
        let files = zip_file::entries(self.folder.path())?.into_iter();
        files
            .filter(|(name, _)| name != MANIFEST)
            .map(digest)
            .collect()
    }

    /// Writes the zip file with the verdicts that its reader will find, and gives its size.
    pub fn pack(&self, file: &Path, verdicts: Vec<RecordedVerdicts>) -> Result<u64> {
        let manifest = Manifest {
            files: self.digests()?,
            verdicts,
            ..self.manifest.clone()
        };
        let manifest = serde_json::to_string_pretty(&manifest)? + "\n";
        write(&self.folder.path().join(MANIFEST), manifest.as_bytes())?;
        zip_file::pack(self.folder.path(), file)
    }

    /// Fails if `file` exists and is no archive.
    pub fn may_replace(file: &Path) -> Result<()> {
        match file.exists() && !zip_file::has(file, MANIFEST)? {
            true => Err(ArchiveError::Foreign),
            false => Ok(()),
        }
    }

    pub fn is_of_other_release(&self) -> bool {
        self.manifest.effortlab != env!("CARGO_PKG_VERSION")
    }

    pub fn project(&self) -> PathBuf {
        self.folder.path().join(PROJECT)
    }

    pub fn pipeline(&self) -> Result<PathBuf> {
        inside(&self.project(), &self.manifest.pipeline)
    }

    /// The shared results, laid out as a remote.
    pub fn store(&self) -> PathBuf {
        self.folder.path().join(STORE)
    }

    /// A mirror with the pinned files that are not read by path.
    pub fn data(&self) -> PathBuf {
        self.folder.path().join(DATA)
    }

    pub fn report(&self) -> PathBuf {
        self.folder.path().join("report")
    }

    /// Puts each private file that one of these folders has, by its path or its name, where the pipeline reads it.
    pub fn supply(&mut self, folders: &[PathBuf]) -> Result<()> {
        let (project, data) = (self.project(), self.data());
        for file in &mut self.manifest.inventory.private {
            let mut refusal = None;
            let names = [&file.path, file.path.rsplit('/').next().unwrap_or_default()];
            let paths = folders
                .iter()
                .flat_map(|folder| names.map(|name| folder.join(name)));
            for path in paths.filter(|path| path.is_file()) {
                let bytes = effortlab_text::file::read(&path).map_err(at(&path))?;
                let found = sha256(&bytes);
                if found == file.sha256 {
                    let place = match file.is_by_path {
                        true => program::inside(&project, &file.path)?,
                        false => data.join(found),
                    };
                    write(&place, &bytes)?;
                    file.is_supplied = true;
                    break;
                }
                let wanted = file.sha256.clone();
                refusal = Some(ArchiveError::OtherFile {
                    path,
                    found,
                    wanted,
                });
            }
            refusal.filter(|_| !file.is_supplied).map_or(Ok(()), Err)?;
        }
        Ok(())
    }
}
