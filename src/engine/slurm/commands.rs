//! Slurm's three commands: `sbatch`, `squeue` and `scancel`.

use std::process::{Command, Stdio};
use std::{collections::HashMap, io::Write, path::Path};

use crate::engine::{SlurmSettings, plan::Resources};

#[derive(Debug, thiserror::Error)]
pub(super) enum SlurmError {
    /// Worth retrying: the controller is unreachable, or the queue is full.
    #[error("{0}")]
    Transient(String),
    #[error("{0}")]
    Permanent(String),
}

/// A job's state and, while it is pending, the reason.
pub(super) struct JobState {
    pub name: String,
    pub reason: String,
}

impl JobState {
    pub fn has_ended(&self) -> bool {
        const ENDED: [&str; 9] = [
            "COMPLETED",
            "CANCELLED",
            "FAILED",
            "TIMEOUT",
            "OUT_OF_MEMORY",
            "NODE_FAIL",
            "PREEMPTED",
            "BOOT_FAIL",
            "DEADLINE",
        ];
        ENDED.contains(&self.name.as_str())
    }

    /// Whether the job requests resources that its partition can never provide.
    pub fn is_stuck(&self) -> bool {
        const UNSATISFIABLE: [&str; 6] = [
            "PartitionConfig",
            "PartitionTimeLimit",
            "PartitionNodeLimit",
            "BadConstraints",
            "PerJob",
            "requeued held",
        ];
        self.name == "PENDING"
            && UNSATISFIABLE
                .iter()
                .any(|reason| self.reason.contains(reason))
    }
}

fn call(command: &mut Command, input: &str) -> Result<String, SlurmError> {
    let program = command.get_program().to_string_lossy().into_owned();
    let _span =
        tracing::debug_span!(target: "effortlab::slurm", "slurm", name = %program).entered();
    let run = |command: &mut Command| {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        // A write error is ignored: a command that exits early reports its own cause.
        if let Some(mut stdin) = child.stdin.take() {
            drop(stdin.write_all(input.as_bytes()));
        }
        child.wait_with_output()
    };
    let output = run(command)
        .map_err(|error| SlurmError::Permanent(format!("cannot start {program}: {error}")))?;
    tracing::debug!(target: "effortlab::slurm", %program, status = %output.status, "exited");
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
    }
    const TRANSIENT: [&str; 7] = [
        "Unable to contact",
        "timed out",
        "temporarily",
        "Connection",
        "Zero Bytes",
        "standby mode",
        "MaxSubmit",
    ];
    let message = format!(
        "{program} failed: {}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Err(if TRANSIENT.iter().any(|phrase| message.contains(phrase)) {
        SlurmError::Transient(message)
    } else {
        SlurmError::Permanent(message)
    })
}

/// Submits an array whose elements each run the worker on their own file in `folder`, and gives its id.
pub(super) fn submit(
    name: &str,
    folder: &Path,
    store: &Path,
    jobs: usize,
    resources: &Resources,
    settings: &SlurmSettings,
) -> Result<String, SlurmError> {
    let program =
        std::env::current_exe().map_err(|error| SlurmError::Permanent(error.to_string()))?;
    let mut command = Command::new("sbatch");
    command
        .args([
            "--parsable",
            "--no-requeue",
            "--ntasks=1",
            "--output=%a.log",
        ])
        .args(&settings.arguments);
    command
        .args([
            format!("--job-name={name}"),
            format!("--array=0-{}", jobs - 1),
        ])
        .arg("--chdir")
        .arg(folder);
    let mebibytes = resources.memory.map(|bytes| bytes.div_ceil(1 << 20));
    let minutes = resources
        .time
        .map(|time| time.as_secs().div_ceil(60).max(1));
    let partition = resources.partition.as_ref().or(settings.partition.as_ref());
    command
        .args(resources.cpus.map(|cpus| format!("--cpus-per-task={cpus}")))
        .args(mebibytes.map(|mebibytes| format!("--mem={mebibytes}M")))
        .args(minutes.map(|minutes| format!("--time={minutes}")))
        .args(partition.map(|name| format!("--partition={name}")));
    // Paths are passed as environment variables, so that the shell never parses user text.
    command
        .arg("--export=ALL")
        .env("EFFORTLAB_WORKER", program)
        .env("EFFORTLAB_WORKER_STORE", store);
    let script = "#!/bin/sh\nexec \"$EFFORTLAB_WORKER\" worker --store \"$EFFORTLAB_WORKER_STORE\" \"$SLURM_ARRAY_TASK_ID\"\n";
    let reply = call(&mut command, script)?;
    Ok(reply.trim().split(';').take(1).collect())
}

/// The state of each job of this name that the controller still remembers, by `ARRAY_INDEX`.
pub(super) fn states(name: &str) -> Result<HashMap<String, JobState>, SlurmError> {
    let mut command = Command::new("squeue");
    command.args([
        "--noheader",
        "--array",
        "--all",
        "--states=all",
        "--format=%F_%K|%T|%r",
        "--name",
        name,
    ]);
    let listing = call(&mut command, "")?;
    let state = |line: &str| {
        let (id, rest) = line.trim().split_once('|')?;
        let (name, reason) = rest.split_once('|')?;
        let (name, reason) = (name.to_owned(), reason.to_owned());
        Some((id.to_owned(), JobState { name, reason }))
    };
    Ok(listing.lines().filter_map(state).collect())
}

/// Cancels one job, or with `--name=NAME`, all of a run's.
pub(super) fn cancel(target: &str) -> Result<(), SlurmError> {
    call(Command::new("scancel").arg(target), "").map(drop)
}
