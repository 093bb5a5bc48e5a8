//! The flags that commands share, and the steps from them to a checked plan and a finished run.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::{Arc, atomic::Ordering};

use clap::{Args, builder::FalseyValueParser};

use super::project::{Executor, Project};
use super::{Exit, Failure, print, progress, signals};
use crate::engine::{Options, Outcome, Plan, Reuse, Run, Status, TaskId};
use crate::gate::{self, Gate};
use crate::report::page::{PAGE_FILE, Page};
use crate::spec::{Faults, Overrides, Pipeline};
use crate::stage::Registry;
use crate::store::Store;
use crate::store::remote::{Remote, Timeout};

/// The pipeline that a command works on when none is named.
pub const DEFAULT_FILE: &str = "pipeline.yaml";

/// The pipeline and the stages in `[FILE] [STAGE…]`. A first word that cannot be a pipeline is a stage of the default one.
pub fn file_and_stages(first: PathBuf, mut stages: Vec<String>) -> (PathBuf, Vec<String>) {
    let is_pipeline = (first.exists() && !first.is_dir())
        || (first.extension()).is_some_and(|ending| ending == "yaml" || ending == "yml");
    if is_pipeline || !Path::new(DEFAULT_FILE).exists() {
        return (first, stages);
    }
    stages.insert(0, first.to_string_lossy().into_owned());
    (DEFAULT_FILE.into(), stages)
}

/// Flags that override a pipeline's params.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Params")]
pub struct ParamFlags {
    /// Override a param; the value is YAML, and a path is relative to the working folder
    #[arg(long, value_name = "NAME=VALUE")]
    pub set: Vec<String>,
    /// Use one of the pipeline's profiles, with its own lock file and results folder
    #[arg(long, env = "EFFORTLAB_PROFILE")]
    pub profile: Option<String>,
}

/// Flags that choose the local and remote caches.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Cache")]
pub struct CacheFlags {
    /// The cache folder [default: cache/ at the project's root]
    #[arg(long, value_name = "DIR", env = "EFFORTLAB_CACHE")]
    pub cache: Option<PathBuf>,
    /// A shared cache to read from: file://…, s3://… or https://…; `none` turns it off
    #[arg(
        long,
        value_name = "URL",
        env = "EFFORTLAB_REMOTE",
        hide_env_values = true
    )]
    pub remote: Option<String>,
    /// Also write to the remote
    #[arg(long, env = "EFFORTLAB_PUSH", num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL", hide_possible_values = true, value_parser = FalseyValueParser::new())]
    pub push: Option<bool>,
}

impl CacheFlags {
    pub fn store(&self, project: &Project) -> Store {
        let saved = project
            .settings
            .cache
            .as_deref()
            .unwrap_or(Path::new("cache"));
        Store::open(
            &self
                .cache
                .clone()
                .unwrap_or_else(|| project.root.join(saved)),
        )
    }

    pub fn remote(&self, project: &Project, timeout: Timeout) -> Result<Option<Remote>, Failure> {
        let address = self.remote.as_ref().or(project.settings.remote.as_ref());
        let address = address.filter(|address| !address.is_empty() && *address != "none");
        if address.is_none() && self.push == Some(true) {
            return Err(Failure::usage(
                "there is no remote to push to; name one with --remote URL",
            ));
        }
        let writable = self.push.unwrap_or(project.settings.push);
        Ok(address
            .map(|address| Remote::open(address, writable, timeout))
            .transpose()?)
    }
}

/// The flags of every command that may run tasks.
#[derive(Args, Clone, Debug, Default)]
pub struct Flags {
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
    /// Number of compute threads, or of outside programs at once [default: the number of cores]
    #[arg(short, long, value_name = "N", env = "EFFORTLAB_JOBS")]
    pub jobs: Option<NonZeroUsize>,
    /// After a task fails, keep running the tasks that do not depend on it
    #[arg(short, long)]
    pub keep_going: bool,
    /// Where tasks run [default: local]
    #[arg(long, value_enum, env = "EFFORTLAB_EXECUTOR")]
    pub executor: Option<Executor>,
    /// A folder to look in for pinned data files before downloading them [env: EFFORTLAB_MIRROR]
    #[arg(long, value_name = "DIR")]
    pub mirror: Vec<PathBuf>,
    /// Download no data file
    #[arg(long, env = "EFFORTLAB_OFFLINE", value_parser = FalseyValueParser::new())]
    pub offline: bool,
    /// Print no progress
    #[arg(short, long)]
    pub quiet: bool,
    #[command(flatten)]
    pub params: ParamFlags,
    #[command(flatten)]
    pub caches: CacheFlags,
}

/// A pipeline without faults, ready to run.
pub struct Session {
    pub project: Project,
    pub plan: Arc<Plan>,
    pub gate: Gate,
}

impl Session {
    pub fn open(file: &Path, params: &ParamFlags, registry: &Registry) -> Result<Self, Failure> {
        if file == Path::new(DEFAULT_FILE) && !file.exists() {
            return Err(Failure::usage(
                "there is no pipeline.yaml here; name a file, or start one with `effortlab init`",
            ));
        }
        let _span = tracing::info_span!(target: "effortlab::plan", "plan", name = %file.display())
            .entered();
        let overrides = Overrides {
            profile: params.profile.clone().filter(|p| !p.is_empty()),
            set: params.set.clone(),
        };
        let mut faults = Faults::default();
        let pipeline = Pipeline::open(file, &overrides, &mut faults);
        let Some(pipeline) = faults.keep(pipeline) else {
            return Err(faults.into());
        };
        let mut plan = Plan::build(pipeline, registry, &mut faults);
        let gate = Gate::read(&plan, registry, &mut faults);
        faults.or(())?;
        plan.warnings.extend(gate.unused_controls(&plan));
        let plan = Arc::new(plan);
        tracing::info!(target: "effortlab::plan", tasks = plan.len(), "planned");
        print::warnings(&plan.warnings);
        for guess in plan.unconfirmed() {
            print::message(format_args!("warning: unconfirmed guess: {guess}"));
        }
        Ok(Self {
            project: Project::around(file.parent().unwrap_or(Path::new("")))?,
            plan,
            gate,
        })
    }

    /// Where this pipeline's reports go, unless `--out` says otherwise.
    pub fn results(&self) -> PathBuf {
        super::results::default_folder(&self.plan.pipeline.path, &self.plan.pipeline.name())
    }

    /// The lock file of this pipeline and profile.
    pub fn lock_file(&self) -> PathBuf {
        let pipeline = &self.plan.pipeline;
        pipeline.path.with_file_name(pipeline.name() + ".lock")
    }

    /// Judges the claims and writes the page, with its tables and figures, to `folder`.
    pub fn publish(
        &self,
        run: &Run,
        controls: &[Run],
        folder: &Path,
        flags: &Flags,
    ) -> Result<Page, Failure> {
        let mut faults = Faults::default();
        let _span = tracing::info_span!(target: "effortlab::task", "write report").entered();
        let page = self.gate.page(run, controls, &mut faults);
        gate::ResultsFolder::new(folder, &self.plan.pipeline.path)
            .write(&page.files(), self.gate.has_all_reports(run))?;
        if !flags.quiet {
            print::message(format_args!("report: {}", folder.join(PAGE_FILE).display()));
        }
        Ok(faults.or(page)?)
    }

    /// The engine's options under these flags, for the caller to adjust.
    pub fn options(&self, flags: &Flags, timeout: Timeout) -> Result<Options, Failure> {
        const MAX_JOBS: usize = 1024;
        let saved = &self.project.settings;
        let jobs = flags
            .jobs
            .or(saved.jobs)
            .or_else(|| std::thread::available_parallelism().ok());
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
            jobs: jobs.map_or(1, NonZeroUsize::get).min(MAX_JOBS),
            keep_going: flags.keep_going,
            reuse: Reuse::All,
            update_manifest: true,
            mirrors,
            offline: flags.offline || saved.offline,
            producer: producer(),
            store: Arc::new(flags.caches.store(&self.project)),
            remote: flags.caches.remote(&self.project, timeout)?.map(Arc::new),
            slurm: on_cluster.then(|| saved.slurm.clone()),
            cancel: signals::cancel_flag(),
            observer: progress::observer(Arc::clone(&self.plan), flags.quiet),
        })
    }

    /// Runs the targets, and prints each failure and a closing line.
    pub fn run(&self, targets: &[TaskId], options: Options) -> Run {
        execute(&self.plan, targets, options)
    }
}

/// As [`Session::run`], for the plan of the pipeline or of one of its controls.
pub fn execute(plan: &Arc<Plan>, targets: &[TaskId], options: Options) -> Run {
    const SHOWN: usize = 10;
    let run = Run::execute(Arc::clone(plan), targets, options);
    let mut errors = Vec::new();
    for (id, outcome) in run.outcomes() {
        // One cause is shown once, though it fails every task of a sweep.
        if let Outcome::Failed(error) = outcome
            && errors.len() < SHOWN
            && !errors.contains(&error)
        {
            print::fault(
                &plan
                    .fault(id, error)
                    .under(plan.pipeline.control.as_deref()),
            );
            errors.push(error);
        }
    }
    run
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

/// The name that records carry.
fn producer() -> String {
    let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
    variable("EFFORTLAB_PRODUCER").unwrap_or_else(|| {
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
