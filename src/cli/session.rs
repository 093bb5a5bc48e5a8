//! The steps from a file and its flags to a checked plan and a finished run.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::{Arc, atomic::Ordering};

use super::flags::{Flags, ParamFlags};
use super::project::{Executor, Project};
use super::recording::Recording;
use super::{Exit, Failure, print, progress, signals};
use effortlab_archive::Archive;
use effortlab_engine::{Options, Outcome, Plan, Reuse, Run, Status, TaskId, WITHHELD};
use effortlab_gate::{CheckResult, Gate};
use effortlab_history::Recorder;
use effortlab_page::{PAGE_FILE, Page};
use effortlab_pipeline::language::{Faults, Overrides, Pipeline};
use effortlab_pipeline::{kind::Kinds, kind::StageError, program::Environment, program::Scratch};
use effortlab_store::Store;
use effortlab_store::remote::{Remote, Timeout};

/// The pipeline that a command works on when none is named.
pub const DEFAULT_FILE: &str = "pipeline.yaml";

/// The pipeline and the stages in `[FILE] [STAGE…]`. A first word that cannot be a pipeline is a stage of the default one.
pub fn file_and_stages(first: PathBuf, mut stages: Vec<String>) -> (PathBuf, Vec<String>) {
    let is_pipeline = (first.exists() && !first.is_dir())
        || (first.extension())
            .is_some_and(|ending| ending == "yaml" || ending == "yml" || ending == "zip");
    if is_pipeline || !Path::new(DEFAULT_FILE).exists() {
        return (first, stages);
    }
    stages.insert(0, first.to_string_lossy().into_owned());
    (DEFAULT_FILE.into(), stages)
}

/// A pipeline without faults, ready to run.
pub struct Session {
    pub project: Project,
    pub plan: Arc<Plan>,
    pub gate: Gate,
    /// The file that the user named.
    file: PathBuf,
    /// If that is an archive: its files, and a cache apart from the user's.
    archive: Option<(Archive, Scratch)>,
}

impl Session {
    pub fn open(file: &Path, params: &ParamFlags, kinds: &Kinds) -> Result<Self, Failure> {
        if file == Path::new(DEFAULT_FILE) && !file.exists() {
            return Err(Failure::usage(
                "there is no pipeline.yaml here; name a file, or start one with `effortlab init`",
            ));
        }
        if Archive::is_named(file) {
            return Err(Failure::usage(
                "only `check` and `show` read an archive; to change its pipeline, unzip it",
            ));
        }
        let project = || Project::of_pipeline(file);
        let overrides = Overrides {
            profile: params.profile(),
            set: params.set.clone(),
            is_old_archive: false,
        };
        Self::plan(file, &overrides, kinds, project)
    }

    /// Opens a pipeline, or an archive with the private files that `--mirror` supplies.
    pub fn open_any(file: &Path, flags: &Flags, kinds: &Kinds) -> Result<Self, Failure> {
        if !Archive::is_named(file) {
            return Self::open(file, &flags.params, kinds);
        }
        let mut archive = Archive::unpack(file).map_err(|why| unusable(file, why))?;
        let profile = flags.params.profile();
        if !flags.params.set.is_empty()
            || profile.is_some_and(|name| archive.manifest.profile != Some(name))
        {
            let why = "its params are fixed; to change them, unzip it";
            return Err(unusable(file, why));
        }
        archive
            .supply(&flags.mirror)
            .map_err(|why| unusable(file, why))?;
        if flags.caches.cache.is_some()
            || flags.caches.remote.is_some()
            || flags.caches.push.is_some()
            || flags.executor.is_some()
        {
            print::warning("an archive is read on its own, without your cache, remote or cluster");
        }
        Self::of_archive(file, archive, kinds)
    }

    /// No settings of a project apply to an archive, neither the reader's nor any that it holds.
    pub fn of_archive(file: &Path, mut archive: Archive, kinds: &Kinds) -> Result<Self, Failure> {
        let (root, profile) = (archive.project(), archive.manifest.profile.clone());
        let pipeline = archive.pipeline().map_err(Failure::usage)?;
        let project = || {
            Ok(Project {
                root: root.clone(),
                settings: Default::default(),
            })
        };
        let overrides = Overrides {
            profile,
            set: Vec::new(),
            is_old_archive: archive.is_of_other_release(),
        };
        let session = Self::plan(&pipeline, &overrides, kinds, project)?;
        let plans = [&session.plan]
            .into_iter()
            .chain(session.gate.controls.iter().map(|control| &control.plan));
        for plan in plans.clone() {
            let sources = plan.tasks().flat_map(|(_, task)| &task.config.sources);
            let read = sources.flat_map(|file| &file.path);
            let mut named = plan.pipeline.files.iter().chain(read);
            if let Some(path) = named.find(|path| !path.starts_with(&root)) {
                return Err(Failure::usage(format!(
                    "an archive's pipeline cannot name {} by an absolute path; use a relative one, through a link if need be",
                    path.display()
                )));
            }
        }
        let lock = super::lock_file::read(&session.lock_file())?.unwrap_or_default();
        (archive.migrate(plans.map(Arc::as_ref), &lock)).map_err(|why| unusable(file, why))?;
        let cache = Scratch::new()
            .map_err(|error| Failure::failed(format!("cannot make a temporary folder: {error}")))?;
        Ok(Self {
            file: file.to_owned(),
            archive: Some((archive, cache)),
            ..session
        })
    }

    pub fn archive(&self) -> Option<&Archive> {
        Some(&self.archive.as_ref()?.0)
    }

    fn plan(
        file: &Path,
        overrides: &Overrides,
        kinds: &Kinds,
        project: impl FnOnce() -> Result<Project, Failure>,
    ) -> Result<Self, Failure> {
        let _span = tracing::info_span!(target: "effortlab::plan", "plan", name = %file.display())
            .entered();
        let mut faults = Faults::default();
        let pipeline = Pipeline::open(file, overrides, &mut faults);
        let Some(pipeline) = faults.keep(pipeline) else {
            return Err(faults.into());
        };
        let mut plan = Plan::build(pipeline, kinds, &mut faults);
        let gate = Gate::read(&plan, kinds, &mut faults);
        faults.or(())?;
        plan.remarks.extend(gate.unused_controls(&plan));
        let plan = Arc::new(plan);
        tracing::info!(target: "effortlab::plan", tasks = plan.len(), "planned");
        Ok(Self {
            project: project()?,
            plan,
            gate,
            file: file.to_owned(),
            archive: None,
        })
    }

    /// Where this pipeline's reports go, unless `--out` says otherwise.
    pub fn results(&self) -> PathBuf {
        super::results::default_folder(
            &self.plan.pipeline.path,
            &self.plan.pipeline.name(),
            &self.plan.pipeline.overrides.set,
        )
    }

    /// Starts the record of a run of these stages, which is to get this name. An archive keeps none.
    pub fn recording(&self, stages: &[String], name: Option<String>) -> Option<Recording> {
        self.archive.is_none().then(|| Recording {
            recorder: Recorder::start(&self.plan, stages),
            name,
        })
    }

    /// The lock file of this pipeline and profile.
    pub fn lock_file(&self) -> PathBuf {
        let pipeline = &self.plan.pipeline;
        pipeline.path.with_file_name(pipeline.name() + ".lock")
    }

    /// Judges the claims and writes the page, with its tables and figures, to `folder`.
    /// The result has no lock yet, and no flag that makes it stricter.
    pub fn publish(
        &self,
        run: &Run,
        controls: &[Run],
        folder: &Path,
        (flags, recording): (&Flags, Option<Recording>),
    ) -> Result<CheckResult, Failure> {
        let mut faults = Faults::default();
        let _span = tracing::info_span!(target: "effortlab::task", "write report").entered();
        let claims = self.gate.judge(run, controls, &mut faults);
        let page = Page::of(run, &claims, &mut faults);
        let files = page.files();
        effortlab_page::ResultsFolder::new(folder, &self.file)
            .write(&files, effortlab_page::has_all_reports(run))?;
        if let Some(recording) = recording {
            recording.finish(run, &claims, &files, &page.stamps())?;
        }
        if !flags.quiet {
            print::message(format_args!("report: {}", folder.join(PAGE_FILE).display()));
        }
        if faults.raised() > 0 && print::is_public() && self.gate.reads_private_rows(&run.plan) {
            return Err(Failure::usage(format!("a claim's error is {WITHHELD}")));
        }
        Ok(faults.or(page.into_check(claims))?)
    }

    /// The engine's options under these flags, for the caller to adjust.
    pub fn options(&self, flags: &Flags, timeout: Timeout) -> Result<Options, Failure> {
        const MAX_JOBS: usize = 1024;
        let saved = &self.project.settings;
        let jobs = flags
            .jobs
            .or(saved.jobs)
            .or_else(|| std::thread::available_parallelism().ok());
        let folder = self.plan.pipeline.path.parent().unwrap_or(Path::new(""));
        let environment = Arc::new(Environment::new(
            &self.project.root,
            folder,
            super::package::PACKAGE,
        ));
        let options = |store| Options {
            jobs: jobs.map_or(1, NonZeroUsize::get).min(MAX_JOBS),
            keep_going: flags.keep_going,
            reuse: Reuse::All,
            update_manifest: true,
            mirrors: Vec::new(),
            offline: true,
            producer: producer(),
            store: Arc::new(store),
            remote: None,
            archive: None,
            slurm: None,
            environment: Arc::clone(&environment),
            stream: flags.stream,
            cancel: signals::cancel_flag(),
            observer: progress::observer(Arc::clone(&self.plan), flags.quiet),
        };
        if let Some((archive, cache)) = &self.archive {
            let remote = Remote::in_folder("the archive", &archive.store(), false);
            return Ok(Options {
                mirrors: vec![archive.data()],
                remote: Some(Arc::new(remote)),
                archive: Some(Arc::new(archive.manifest.inventory.clone())),
                ..options(Store::open(cache.path()))
            });
        }
        let listed = std::env::var_os("EFFORTLAB_MIRROR").unwrap_or_default();
        let mut mirrors = flags.mirror.clone();
        mirrors.extend(std::env::split_paths(&listed).filter(|path| !path.as_os_str().is_empty()));
        mirrors.extend(
            saved
                .mirrors
                .iter()
                .map(|path| self.project.root.join(path)),
        );
        let on_cluster = flags.executor.unwrap_or(saved.executor) == Executor::Slurm;
        signals::HAS_JOBS.fetch_or(on_cluster, Ordering::Relaxed);
        Ok(Options {
            mirrors,
            offline: flags.offline || saved.offline,
            remote: flags.caches.remote(&self.project, timeout)?.map(Arc::new),
            slurm: on_cluster.then(|| saved.slurm.clone()),
            ..options(flags.caches.store(&self.project))
        })
    }

    /// Runs the targets, and prints each failure and a closing line.
    pub fn run(&self, targets: &[TaskId], options: Options) -> Run {
        execute(&self.plan, targets, options)
    }

    /// Runs the whole pipeline under these flags.
    pub fn run_all(&self, flags: &Flags, timeout: Timeout) -> Result<Run, Failure> {
        Ok(self.run(&self.plan.targets(&[])?, self.options(flags, timeout)?))
    }
}

fn unusable(file: &Path, why: impl std::fmt::Display) -> Failure {
    Failure::usage(format!("cannot use the archive {}: {why}", file.display()))
}

/// As [`Session::run`], for the plan of the pipeline or of one of its controls.
pub fn execute(plan: &Arc<Plan>, targets: &[TaskId], options: Options) -> Run {
    let run = Run::execute(Arc::clone(plan), targets, options);
    report_failures(&run);
    run
}

pub fn report_failures(run: &Run) {
    const SHOWN: usize = 10;
    let (plan, mut errors) = (&run.plan, Vec::new());
    for (id, outcome) in run.outcomes() {
        // One cause is shown once, though it fails every task of a sweep.
        if let Outcome::Failed(error) = outcome
            && errors.len() < SHOWN
            && !errors.contains(&error)
        {
            let withheld = StageError {
                message: format!("its error is {WITHHELD}"),
                hint: None,
                ..(**error).clone()
            };
            let is_withheld = print::is_public() && !plan.may_quote(id);
            let fault = plan.fault(id, if is_withheld { &withheld } else { error });
            print::fault(&fault.under(plan.pipeline.control.as_deref()));
            if let Some(folder) = run.failure(id).filter(|_| run.options.archive.is_none()) {
                let (file, task) = (&plan.pipeline.path, plan.name(id));
                let file = if file == Path::new(DEFAULT_FILE) {
                    String::new()
                } else {
                    format!("{} ", file.display())
                };
                print::message(format_args!(
                    "its whole log and its folder are in {}",
                    folder.display()
                ));
                print::message(format_args!(
                    "to run it in the foreground: effortlab debug {file}'{task}'"
                ));
            }
            errors.push(error);
        }
    }
}

/// `Ok` if every task of the run gave a result, or was skipped for missing optional data.
pub fn completed(run: &Run) -> Result<(), Failure> {
    if run.interrupted() {
        print::message(signals::INTERRUPTED);
        return Err(Failure::quiet(Exit::Interrupted));
    }
    match run.count(Status::Failed) {
        0 => Ok(()),
        _ => Err(Failure::quiet(Exit::Failed)),
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// The name that the user chose for their results.
pub fn chosen_producer() -> Option<String> {
    variable("EFFORTLAB_PRODUCER")
}

/// The name that records carry.
fn producer() -> String {
    chosen_producer().unwrap_or_else(|| {
        let user = ["USER", "LOGNAME", "USERNAME"]
            .into_iter()
            .find_map(variable);
        format!(
            "{}@{}",
            user.as_deref().unwrap_or("unknown"),
            gethostname::gethostname().to_string_lossy()
        )
    })
}
