//! `effortlab cache`.

use std::path::{Path, PathBuf};
use std::{sync::Arc, time::Duration};

use bytesize::ByteSize;

use super::flags::{CacheFlags, Flags};
use super::session::{self, DEFAULT_FILE, Session};
use super::{Exit, Failure, controls::control_options, print, project::Project, verify::Verify};
use effortlab_engine::{Run, TaskId, share::Transfer};
use effortlab_pipeline::kind::Kinds;
use effortlab_store::{Store, gc::Policy, remote::Timeout};
use effortlab_text::printable;

/// Inspect, clean and share the cache
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  effortlab cache stats
  effortlab cache gc --max-size 20GB --dry-run
  effortlab cache push study.yaml --remote s3://lab/cache --dry-run
  effortlab cache verify study.yaml --recompute 10")]
pub struct Cache {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print the cache's size and contents
    #[command(after_help = "Example:\n  effortlab cache stats --json")]
    Stats(Local),
    #[command(after_help = "\
Examples:
  effortlab cache verify
  effortlab cache verify study.yaml --recompute 10
  effortlab cache verify --evict-producer ci@runner-3 --remote s3://lab/cache --push")]
    Verify(Verify),
    /// Remove what no pipeline's last run, lock file, named run or running job needs
    #[command(
        after_help = "Examples:\n  effortlab cache gc --dry-run\n  effortlab cache gc --older-than 30d --max-size 20GB"
    )]
    Gc(Gc),
    /// Upload a pipeline's cached results, except the private ones
    #[command(
        after_help = "Example:\n  effortlab cache push study.yaml --remote s3://lab/cache --dry-run"
    )]
    Push {
        /// The pipeline
        #[arg(default_value = DEFAULT_FILE)]
        file: PathBuf,
        /// List what would be uploaded, and upload nothing
        #[arg(long)]
        dry_run: bool,
        #[command(flatten)]
        flags: Flags,
    },
    Keygen(super::signing::Keygen),
    /// Download all of a pipeline's results that the remote has, and compute nothing
    #[command(after_help = "Example:\n  effortlab cache pull study.yaml --remote s3://lab/cache")]
    Pull {
        /// The pipeline
        #[arg(default_value = DEFAULT_FILE)]
        file: PathBuf,
        #[command(flatten)]
        flags: Flags,
    },
}

#[derive(clap::Args)]
struct Local {
    /// The cache folder [default: cache/ at the project's root]
    #[arg(long, value_name = "DIR", env = "EFFORTLAB_CACHE")]
    cache: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

impl Local {
    fn store(&self) -> Result<Store, Failure> {
        let caches = CacheFlags {
            cache: self.cache.clone(),
            ..CacheFlags::default()
        };
        Ok(caches.store(&Project::around(Path::new(""))?))
    }
}

#[derive(clap::Args)]
struct Gc {
    /// Also remove the results of pipelines that have not run for this long, such as 30d
    #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration)]
    older_than: Option<Duration>,
    /// Also remove pipelines' results, least recently run first, until the cache is this size, such as 20GB
    #[arg(long, value_name = "SIZE")]
    max_size: Option<ByteSize>,
    /// Keep every file younger than this
    #[arg(long, value_name = "AGE", default_value = "1h", value_parser = humantime::parse_duration)]
    grace: Duration,
    /// List the files that would be removed, and remove none
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    local: Local,
}

impl Cache {
    pub fn execute(self, kinds: &Kinds) -> Result<Exit, Failure> {
        match self.action {
            Action::Stats(local) => stats(&local),
            Action::Verify(verify) => verify.execute(kinds),
            Action::Keygen(keygen) => keygen.execute(),
            Action::Gc(gc) => gc.execute(),
            Action::Push {
                file,
                dry_run,
                mut flags,
            } => {
                (flags.caches.push, flags.caches.is_trial) = (Some(!dry_run), dry_run);
                let push = |run: &Run, tasks: &[TaskId]| run.push(tasks, dry_run);
                let verb = if dry_run { "would push" } else { "pushed" };
                let (run, transfer) = transfer(&file, &flags, kinds, false, push)?;
                report(&run, &transfer, &flags, verb)
            }
            Action::Pull { file, mut flags } => {
                flags.caches.push = Some(false);
                let (run, transfer) = transfer(&file, &flags, kinds, true, Run::pull)?;
                report(&run, &transfer, &flags, "pulled")
            }
        }
    }
}

fn stats(local: &Local) -> Result<Exit, Failure> {
    let store = local.store()?;
    let stats = store.stats();
    if local.json {
        return print::json(&stats).map(|()| Exit::Success);
    }
    let mut text = format!("cache        {}\n", store.root().display());
    for (name, usage) in [
        ("records", stats.records),
        ("objects", stats.objects),
        ("downloads", stats.downloads),
    ] {
        text += &format!("{name:13}{} ({})\n", usage.files, ByteSize(usage.bytes));
    }
    text += &format!(
        "evicted      {}\nunreachable  {}\n",
        stats.evicted_records,
        ByteSize(stats.unreachable_bytes)
    );
    for pipeline in &stats.pipelines {
        text += &format!("pipeline     {pipeline}\n");
    }
    for (name, n) in &stats.producers {
        text += &format!("producer     {name} ({})\n", print::counted(*n, "record"));
    }
    print::data(printable::lines(&text).as_bytes()).map(|()| Exit::Success)
}

impl Gc {
    fn execute(self) -> Result<Exit, Failure> {
        let store = self.local.store()?;
        let max_size = self.max_size.map(|size| size.0);
        let plan = store.plan_gc(Policy {
            older_than: self.older_than,
            max_size,
            grace: self.grace,
        });
        if !self.dry_run {
            store.gc(&plan)?;
        }
        if self.local.json {
            print::json(&plan)?;
        } else if self.dry_run {
            let line = |path: &PathBuf| format!("{}\n", path.display());
            print::data(String::from_iter(plan.remove.iter().map(line)))?;
        }
        let verb = if self.dry_run {
            "would remove"
        } else {
            "removed"
        };
        let files = print::counted(plan.remove.len(), "file");
        print::message(format_args!(
            "{verb} {files} ({}), leaving {}",
            ByteSize(plan.freed_bytes),
            ByteSize(plan.kept_bytes)
        ));
        if max_size.is_some_and(|limit| plan.kept_bytes > limit) {
            print::message(
                "that is over --max-size: the rest is recent (see --grace), or a lock file, a named run or a running job needs it",
            );
        }
        Ok(Exit::Success)
    }
}

/// Pushes or pulls the tasks of the pipeline, then those of its controls.
fn transfer(
    file: &Path,
    flags: &Flags,
    kinds: &Kinds,
    pulls: bool,
    send: impl Fn(&Run, &[TaskId]) -> Transfer,
) -> Result<(Run, Transfer), Failure> {
    let session = Session::open(file, &flags.params, kinds)?;
    let options = session.options(flags, Timeout::Long)?;
    if pulls && options.remote.is_none() {
        return Err(Failure::usage(
            "there is no remote to pull from; name one with --remote URL",
        ));
    }
    let run = Run::from_cache(Arc::clone(&session.plan), options);
    let mut transfer = send(&run, &session.plan.targets(&[])?);
    for control in &session.gate.controls {
        let options = control_options(control, &run, flags);
        let under = Run::from_cache(Arc::clone(&control.plan), options);
        transfer.add_control(&control.name, send(&under, &control.own_tasks));
    }
    Ok((run, transfer))
}

fn report(run: &Run, transfer: &Transfer, flags: &Flags, verb: &str) -> Result<Exit, Failure> {
    if flags.json {
        print::json(transfer)?;
    } else {
        let mut text = String::new();
        for moved in &transfer.moved {
            let (outputs, size) = (moved.outputs.join(", "), ByteSize(moved.bytes));
            text += &format!("{}: {outputs} ({size})\n", moved.task);
        }
        print::data(printable::lines(&text))?;
    }
    if let Some(remote) = &run.options.remote
        && let Some(failure) = remote.failure()
    {
        return Err(failure.clone().into());
    }
    let size = ByteSize(transfer.moved.iter().map(|moved| moved.bytes).sum());
    let moved = print::counted(transfer.moved.len(), "result");
    let (present, missing) = (transfer.present, transfer.missing);
    print::message(format_args!(
        "{verb} {moved} ({size}); {present} there already, {missing} not computed yet"
    ));
    transfer.notices().into_iter().for_each(print::message);
    for problem in &transfer.problems {
        print::message(format_args!("error: {problem}"));
    }
    session::completed(run)?;
    Ok(if transfer.problems.is_empty() {
        Exit::Success
    } else {
        Exit::Failed
    })
}
