//! Which of a pipeline's files go into its archive, and which are only named.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Component, Path, PathBuf};

use itertools::Itertools;

use super::{Archive, ArchiveError, DATA, FORMAT, Manifest, PROJECT, Result, STORE, at, write};
use effortlab_engine::{Inventory, OutputRef, Plan, PrivateFile, Run, TaskId, plan::SourceFile};
use effortlab_gate::Lock;
use effortlab_pipeline::program::{Dependency, Scratch};
use effortlab_store::sha256;
use effortlab_text::address;

/// A program's other files may be data or models. Notebooks are not here, since their outputs hold rows.
const CODE_ENDINGS: [&str; 18] = [
    "awk", "bash", "c", "cpp", "do", "h", "jl", "js", "m", "pl", "py", "r", "rb", "rs", "sas",
    "sh", "sql", "stan",
];

/// Where a task finds a file.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Path(PathBuf),
    /// By this SHA-256, in a mirror or at an address.
    Pin(String),
}

struct Use<'a> {
    run: &'a Run,
    /// `None` for a file that a program was found to read.
    file: Option<&'a SourceFile>,
    is_included: bool,
    tasks: BTreeSet<String>,
}

/// The files that a pipeline and its controls read.
pub struct Contents<'a> {
    /// The pipeline first, then its includes and its lock.
    documents: Vec<PathBuf>,
    /// The files that were left out on request.
    excluded: Vec<PathBuf>,
    files: BTreeMap<Place, Use<'a>>,
    profile: Option<String>,
}

/// An absolute path without `..`. Links stay, since the copy has files in their place.
fn normalized(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for step in std::path::absolute(path).unwrap_or_default().components() {
        match step {
            Component::ParentDir => drop(plain.pop()),
            step => plain.push(step),
        }
    }
    plain
}

fn is_code(path: &Path) -> bool {
    let ending = path.extension().unwrap_or_default();
    CODE_ENDINGS
        .iter()
        .any(|code| ending.eq_ignore_ascii_case(code))
}

/// Fails if the pipeline, which goes in as it is written, would hand its readers the key to a file.
fn refuse_secrets(plan: &Plan) -> Result<()> {
    for (id, task) in plan.tasks() {
        for url in task.config.sources.iter().flat_map(|file| &file.source.url) {
            let [login, query] = address::secrets(url);
            if login.is_some() || query.is_some() && !plan.shares_any(id) {
                return Err(ArchiveError::Secret(plan.entry(id).name.clone()));
            }
        }
    }
    Ok(())
}

/// Fails if a text file has an address with a password anywhere, as in a comment or another profile.
fn refuse_passwords(path: &Path, bytes: &[u8]) -> Result<()> {
    let text = effortlab_text::encoding::decode(bytes, None).text;
    match address::without_passwords(&text) == text {
        true => Ok(()),
        false => Err(ArchiveError::Password(path.to_owned())),
    }
}

impl<'a> Contents<'a> {
    /// `runs` are the pipeline's and its controls'. `included` and `excluded` are files and folders that overrule the usual choice, the second also the first.
    pub fn of(
        runs: &[&'a Run],
        lock: &Path,
        included: &[PathBuf],
        excluded: &[PathBuf],
    ) -> Result<Self> {
        let documents = runs
            .iter()
            .flat_map(|run| &run.plan.pipeline.files)
            .map(PathBuf::as_path);
        let mut this = Self {
            documents: documents
                .chain([lock])
                .map(Path::to_owned)
                .unique()
                .collect(),
            excluded: excluded.iter().map(|path| normalized(path)).collect(),
            files: BTreeMap::new(),
            profile: runs
                .first()
                .and_then(|run| run.plan.pipeline.overrides.profile.clone()),
        };
        for run in runs {
            refuse_secrets(&run.plan)?;
            let tasks = run.plan.tasks().filter(|(_, task)| !task.config.is_part);
            tasks.for_each(|(id, _)| this.add(run, id));
        }
        for run in runs {
            (0..run.plan.len()).for_each(|id| this.add_found(run, id));
        }
        let choices = included.iter().map(|path| (path, true));
        for (named, is_included) in choices.chain(excluded.iter().map(|path| (path, false))) {
            let below = normalized(named);
            let is_below =
                |place: &Place| matches!(place, Place::Path(path) if path.starts_with(&below));
            let files = this.files.iter_mut().filter(|(place, _)| is_below(place));
            if files
                .map(|(_, file)| file.is_included = is_included)
                .count()
                == 0
            {
                return Err(ArchiveError::NotRead(named.clone()));
            }
        }
        Ok(this)
    }

    fn add(&mut self, run: &'a Run, id: TaskId) {
        let (plan, task) = (&run.plan, run.plan.task(id));
        let is_public = plan.shares_files(id);
        let is_forbidden = !plan.shares_any(id) && task.config.common.share.is_some();
        let readers = plan.parts(id).chain([id]);
        for file in readers.flat_map(|reader| &plan.task(reader).config.sources) {
            let place = match (&file.path, &file.source.sha256) {
                (Some(path), _) if path.is_file() => Place::Path(normalized(path)),
                (_, Some(pin)) if run.record(id).is_some() || !file.source.optional => {
                    Place::Pin(pin.clone())
                }
                _ => continue,
            };
            let is_code = !task.config.kind.early
                && !is_forbidden
                && file.path.as_deref().is_some_and(is_code);
            let tasks = BTreeSet::new();
            let entry = self.files.entry(place).or_insert(Use {
                run,
                file: Some(file),
                is_included: true,
                tasks,
            });
            // One stage may share a sheet of a workbook, and another keep the next one private.
            entry.is_included &= is_public || is_code;
            entry.tasks.insert(plan.name(id));
        }
    }

    /// Adds the project's modules that a task imported. The files that it opened are private, and only named.
    fn add_found(&mut self, run: &'a Run, id: TaskId) {
        let is_forbidden =
            !run.plan.shares_any(id) && run.plan.task(id).config.common.share.is_some();
        for dependency in run.dependencies(id).0.into_keys() {
            let (name, is_included) = match dependency {
                Dependency::Module(name) => (name, !is_forbidden),
                Dependency::File(name) => (name, false),
                _ => continue,
            };
            let path = run.plan.pipeline.path.with_file_name(&name);
            if Path::new(&name).is_relative() && path.is_file() {
                let entry = self.files.entry(Place::Path(normalized(&path)));
                let entry = entry.or_insert(Use {
                    run,
                    file: None,
                    is_included,
                    tasks: BTreeSet::new(),
                });
                entry.is_included &= is_included || entry.file.is_some();
                entry.tasks.insert(run.plan.name(id));
            }
        }
    }

    /// The outputs from which an excluded file could be read back. They stay out with it.
    pub fn kept_out(&self, plan: &Plan) -> HashSet<OutputRef> {
        let is_excluded = |file: &SourceFile| {
            let path = file.path.as_deref().map(normalized).unwrap_or_default();
            self.excluded.iter().any(|named| path.starts_with(named))
        };
        let tasks = plan.tasks().filter(|_| !self.excluded.is_empty());
        let readers = tasks.filter(|(_, task)| task.config.sources.iter().any(is_excluded));
        plan.repeating_files(&readers.map(|(id, _)| id).collect())
    }

    /// The nearest folder above all the files.
    fn root(&self) -> PathBuf {
        let files = self.files.keys().filter_map(|place| match place {
            Place::Path(path) => Some(path.clone()),
            Place::Pin(_) => None,
        });
        let documents = self.documents.iter().map(|path| normalized(path));
        let all = Vec::from_iter(documents.chain(files));
        let mut above = all
            .first()
            .into_iter()
            .flat_map(|first| first.ancestors().skip(1));
        let root = above.find(|folder| all.iter().all(|path| path.starts_with(folder)));
        root.map(Path::to_owned).unwrap_or_default()
    }

    /// Copies the files to a new archive, which still lacks its results and report, and gives their names there.
    /// The `lock` takes the place of the lock file.
    pub fn stage(&self, lock: &Lock) -> Result<(Archive, Vec<String>)> {
        let (folder, root) = (Scratch::new()?, self.root());
        let name = |path: &Path| {
            let steps = normalized(path);
            let steps = steps.strip_prefix(&root).unwrap_or(&steps).iter();
            steps.map(|step| step.to_string_lossy()).join("/")
        };
        std::fs::create_dir(folder.path().join(STORE)).map_err(at(folder.path()))?;
        let (mut names, mut private) = (Vec::new(), Vec::new());
        let mut put = |name: String, label: String, bytes: &[u8]| {
            names.push(label);
            write(&super::inside(folder.path(), &name)?, bytes)
        };
        for path in &self.documents {
            let bytes = match Some(path) == self.documents.last() {
                true => lock.to_text().into_bytes(),
                false => effortlab_text::file::read(path).map_err(at(path))?,
            };
            refuse_passwords(path, &bytes)?;
            put(format!("{PROJECT}/{}", name(path)), name(path), &bytes)?;
        }
        for (place, used) in &self.files {
            let read = || match (used.file, place) {
                (Some(file), _) => used
                    .run
                    .read_file(file)
                    .map_err(|why| ArchiveError::Unobtainable(why.to_string())),
                (None, Place::Path(path)) => {
                    Ok(effortlab_text::file::read(path).map_err(at(path))?.into())
                }
                (None, Place::Pin(pin)) => Err(ArchiveError::Unobtainable(pin.clone())),
            };
            let file_name = || used.file.map(SourceFile::name).unwrap_or_default();
            let mut leave_out = |path, sha256, is_by_path| {
                private.push(PrivateFile {
                    path,
                    sha256,
                    is_by_path,
                    tasks: used.tasks.clone(),
                    is_supplied: false,
                });
            };
            match (place, used.is_included) {
                (Place::Path(path), true) => {
                    let bytes = read()?;
                    if is_code(path) {
                        refuse_passwords(path, &bytes)?;
                    }
                    put(format!("{PROJECT}/{}", name(path)), name(path), &bytes)?
                }
                (Place::Path(path), false) => leave_out(name(path), sha256(&read()?), true),
                (Place::Pin(pin), true) => put(format!("{DATA}/{pin}"), file_name(), &read()?)?,
                (Place::Pin(pin), false) => leave_out(file_name(), pin.clone(), false),
            }
        }
        let manifest = Manifest {
            format: FORMAT,
            effortlab: env!("CARGO_PKG_VERSION").to_owned(),
            pipeline: self
                .documents
                .first()
                .map(|path| name(path))
                .unwrap_or_default(),
            profile: self.profile.clone(),
            inventory: Inventory {
                private,
                ..Inventory::default()
            },
            verdicts: Vec::new(),
            files: BTreeMap::new(),
        };
        Ok((Archive { folder, manifest }, names))
    }
}
