//! Which of a pipeline's files go into its archive, and which are only named.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use itertools::Itertools;

use super::{Archive, ArchiveError, DATA, FORMAT, Manifest, PROJECT, Result, STORE, at, write};
use effortlab_engine::{Inventory, Plan, PrivateFile, Run, TaskId, plan::SourceFile};
use effortlab_pipeline::{kind::Shape, program::Scratch};
use effortlab_store::{sha256, web};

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
    file: &'a SourceFile,
    is_included: bool,
    tasks: BTreeSet<String>,
}

/// The files that a pipeline and its controls read.
pub struct Contents<'a> {
    /// The pipeline first, then its includes and its lock.
    documents: Vec<PathBuf>,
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
            files: BTreeMap::new(),
            profile: runs
                .first()
                .and_then(|run| run.plan.pipeline.overrides.profile.clone()),
        };
        for run in runs {
            let tasks = run.plan.tasks().filter(|(_, task)| !task.config.is_part);
            tasks.for_each(|(id, _)| this.add(run, id));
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
        // A shared task's outputs repeat the data or the model that it loads, but not the files of its program.
        let is_public =
            task.shared && task.config.shared_only().is_none() && !task.config.is_private;
        let is_forbidden = !task.shared && task.config.common.share.is_some();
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
                file,
                is_included: true,
                tasks,
            });
            // One stage may share a sheet of a workbook, and another keep the next one private.
            entry.is_included &= is_public || is_code;
            entry.tasks.insert(plan.name(id));
        }
    }

    /// What the archive would hold that its author may not expect.
    pub fn warnings(plan: &Plan) -> Vec<String> {
        let (mut measured, mut addressed) = (BTreeSet::new(), BTreeSet::new());
        for (id, task) in plan.tasks() {
            let is_private_metrics =
                |source| !plan.is_shared(source) && plan.output(source).shape == Shape::Metrics;
            let stage = &plan.entry(id).name;
            if plan.outputs(id).any(is_private_metrics) {
                measured.insert(stage);
            }
            let mut addresses = task.config.sources.iter().flat_map(|file| &file.source.url);
            if addresses.any(|url| web::public(url) != *url) {
                addressed.insert(stage);
            }
        }
        let warning = |stages: BTreeSet<&String>, text: &str| {
            (!stages.is_empty()).then(|| format!("{text}: {}", stages.iter().join(", ")))
        };
        let warnings = [
            warning(
                measured,
                "the lock holds the metrics and group names of these private stages",
            ),
            warning(
                addressed,
                "the `url` of these stages has a user, password or query, which readers will see",
            ),
        ];
        warnings.into_iter().flatten().collect()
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
    pub fn stage(&self) -> Result<(Archive, Vec<String>)> {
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
            let bytes = effortlab_text::file::read(path).map_err(at(path))?;
            put(format!("{PROJECT}/{}", name(path)), name(path), &bytes)?;
        }
        for (place, used) in &self.files {
            let file = used.file;
            let read = || {
                used.run
                    .read_file(file)
                    .map_err(|why| ArchiveError::Unobtainable(why.to_string()))
            };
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
                    put(format!("{PROJECT}/{}", name(path)), name(path), &read()?)?
                }
                (Place::Path(path), false) => leave_out(name(path), sha256(&read()?), true),
                (Place::Pin(pin), true) => put(format!("{DATA}/{pin}"), file.name(), &read()?)?,
                (Place::Pin(pin), false) => leave_out(file.name(), pin.clone(), false),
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
