//! Slurm's three commands: `sbatch`, `squeue` and `scancel`.

use std::process::{Command, Stdio};
use std::{collections::HashMap, io::Write, path::Path};

use super::state::JobState;
use crate::{SlurmSettings, plan::Resources};
use effortlab_store::SigningKey;

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub(super) enum SlurmError {
    /// The controller is unreachable, or too busy to answer.
    Outage(String),
    /// A limit on queued jobs leaves no room for the array.
    QueueFull(String),
    /// An accounting limit was hit, and Slurm does not say whether on jobs, size or time.
    Policy(String),
    ArrayTooLarge(String),
    Permanent(String),
}

impl SlurmError {
    fn of(message: String) -> Self {
        const OUTAGE: [&str; 6] = [
            "Rate limit exceeded",
            "Unable to contact",
            "timed out",
            "Connection",
            "Zero Bytes",
            "standby mode",
        ];
        const FULL: [&str; 4] = ["MaxSubmit", "SubmitJob", "temporarily", "queue full"];
        let has_any = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
        if has_any(&OUTAGE) {
            Self::Outage(message)
        } else if has_any(&FULL) {
            Self::QueueFull(message)
        } else if has_any(&["Invalid job array"]) {
            Self::ArrayTooLarge(message)
        } else if has_any(&["accounting/QOS policy"]) && !has_any(&["PerJob", "PerNode", "QOSMin"])
        {
            Self::Policy(message)
        } else {
            Self::Permanent(message)
        }
    }
}

/// An array, or one of its jobs as `ARRAY_INDEX`.
#[derive(Clone, Debug)]
pub(super) struct JobId {
    pub id: String,
    /// Set if `--clusters` sent it to one.
    pub cluster: Option<String>,
}

/// `squeue` or `scancel`, without the variables that would filter what it sees.
fn on_cluster(program: &str, cluster: Option<&str>) -> Command {
    let (mut command, prefix) = (Command::new(program), program.to_uppercase() + "_");
    for (name, _) in std::env::vars_os() {
        if name.as_encoded_bytes().starts_with(prefix.as_bytes()) {
            command.env_remove(name);
        }
    }
    command.args(cluster.map(|name| format!("--clusters={name}")));
    command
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
    let said = String::from_utf8_lossy(&output.stderr);
    Err(SlurmError::of(format!(
        "{program} failed: {}",
        Vec::from_iter(said.trim().lines()).join("; ")
    )))
}

/// Submits an array whose elements each run the worker on their own file in `folder`, and gives its id.
pub(super) fn submit(
    name: &str,
    folder: &Path,
    store: &Path,
    jobs: usize,
    resources: &Resources,
    settings: &SlurmSettings,
) -> Result<JobId, SlurmError> {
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
        .args(
            resources
                .gpus
                .filter(|gpus| *gpus > 0)
                .map(|gpus| format!("--gres=gpu:{gpus}")),
        )
        .args(mebibytes.map(|mebibytes| format!("--mem={mebibytes}M")))
        .args(minutes.map(|minutes| format!("--time={minutes}")))
        .args(partition.map(|name| format!("--partition={name}")));
    // Paths are passed as environment variables, so that the shell never parses user text.
    command
        .arg("--export=ALL")
        .env_remove("SBATCH_WAIT")
        .env_remove(SigningKey::VARIABLE)
        .env("EFFORTLAB_WORKER", program)
        .env("EFFORTLAB_WORKER_STORE", store);
    let script = "#!/bin/sh\nexec \"$EFFORTLAB_WORKER\" worker --store \"$EFFORTLAB_WORKER_STORE\" \"$SLURM_ARRAY_TASK_ID\"\n";
    let reply = call(&mut command, script)?;
    // A site's wrapper may print other lines.
    let job = |line: &str| {
        let (id, cluster) = match line.trim().split_once(';') {
            Some((id, cluster)) => (id.to_owned(), Some(cluster.to_owned())),
            None => (line.trim().to_owned(), None),
        };
        id.parse::<u64>().is_ok().then_some(JobId { id, cluster })
    };
    let no_id = || SlurmError::Permanent(format!("sbatch gave no job id: {}", reply.trim()));
    reply.lines().rev().find_map(job).ok_or_else(no_id)
}

/// The state of each of our jobs of this name that the controller still remembers, by `ARRAY_INDEX`.
pub(super) fn states(
    name: &str,
    cluster: Option<&str>,
) -> Result<HashMap<String, JobState>, SlurmError> {
    let mut command = on_cluster("squeue", cluster);
    // Without a user, the controller sends everybody's jobs, and `squeue` filters them.
    command.arg("--me");
    command.args([
        "--noheader",
        "--array",
        "--all",
        "--states=all",
        "--format=%F_%K|%T|%r|%P",
        "--name",
        name,
    ]);
    let listing = call(&mut command, "")?;
    let state = |line: &str| {
        let mut fields = line.trim().split('|').map(str::to_owned);
        let (id, name, reason) = (fields.next()?, fields.next()?, fields.next()?);
        let has_one_partition = fields.next().is_some_and(|list| !list.contains(','));
        Some((
            id,
            JobState {
                name,
                reason,
                has_one_partition,
            },
        ))
    };
    Ok(listing.lines().filter_map(state).collect())
}

/// Cancels one job, or with `--name=NAME`, all of a run's.
pub(super) fn cancel(target: &str, cluster: Option<&str>) -> Result<(), SlurmError> {
    call(on_cluster("scancel", cluster).arg(target), "").map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_is_no_outage() {
        let policy =
            "Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)";
        let of = |reason: &str| SlurmError::of(format!("{reason}\n{policy}"));
        for reason in [
            "AssocMaxSubmitJobLimit",
            "QOSMaxSubmitJobPerUserLimit",
            "AssocGrpSubmitJobsLimit",
        ] {
            assert!(matches!(of(reason), SlurmError::QueueFull(_)), "{reason}");
        }
        assert!(matches!(of(""), SlurmError::Policy(_)));
        assert!(matches!(
            of("QOSMaxWallDurationPerJobLimit"),
            SlurmError::Permanent(_)
        ));
    }
}
