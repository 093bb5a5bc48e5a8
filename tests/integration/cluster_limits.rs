//! The limits of large clusters, which need Slurm's accounting or several clusters. Stand-in commands follow Slurm's messages.
#![cfg(unix)]

use std::os::unix::fs::PermissionsExt;

use crate::cluster::{held, release};
use crate::project::Project;
use crate::services::slurm::Cluster;

/// Puts scripts in front of Slurm's commands. `$REAL` is the path without them.
fn with_commands(project: Project, scripts: &[(&str, &str)]) -> Project {
    for (command, script) in scripts {
        let file = format!("bin/{command}");
        project.write(&file, format!("#!/bin/sh\n{script}\n"));
        std::fs::set_permissions(project.path(&file), PermissionsExt::from_mode(0o755)).unwrap();
    }
    let real = std::env::var("PATH").unwrap();
    let path = format!("{}:{real}", project.path("bin").display());
    project
        .with_variable("PATH", path)
        .with_variable("REAL", real)
}

/// `MaxSubmitJobs=10`: the whole array counts, beside the jobs that are queued or running.
const LIMITED_SBATCH: &str = r#"PATH=$REAL
for word; do case $word in --array=0-*) jobs=$((${word#*-*-*-} + 1)) ;; esac; done
if [ $((jobs + $(squeue -h -r | wc -l))) -gt 10 ]; then
  echo refused >> "$HOME/refusals"
  echo "sbatch: error: AssocMaxSubmitJobLimit" >&2
  echo "sbatch: error: Batch job submission failed: Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)" >&2
  exit 1
fi
exec sbatch "$@""#;

#[test]
#[ignore = "needs Slurm, and root"]
fn two_thousand_tasks_finish_under_a_limit_of_ten_jobs_and_arrays_of_eight() {
    let cluster = Cluster::with("MaxArraySize=8");
    let project = with_commands(cluster.admit(held(2000, "")), &[("sbatch", LIMITED_SBATCH)]);
    release(&project, "hold");
    project.write("effortlab.yaml", "slurm: {retries: 0}");
    assert_eq!(project.run(&[]).ran().len(), 2000);
    assert_eq!(project.read("starts").lines().count(), 2000);
    assert!(project.path("refusals").exists());
    assert_eq!(cluster.jobs("cancelled"), [""; 0]);
    let squares = project
        .show("step")
        .into_iter()
        .map(|row| row["square"].as_i64().unwrap());
    assert_eq!(squares.sum::<i64>(), 2000 * 2001 * 4001 / 6);
}

#[test]
#[ignore = "needs Slurm, and root"]
fn a_program_gets_its_gpu_and_its_threads_outside_the_key() {
    let cluster = Cluster::start();
    let project = Project::new(
        "version: 1
stages:
  gpu:
    kind: command
    run: [sh, -c, 'printf \"gpu,threads\\n%s,%s\\n\" $$CUDA_VISIBLE_DEVICES $$OMP_NUM_THREADS > out.csv']
    outputs: {out: table}
    resources: {gpus: 1}",
    );
    let project = cluster.admit(project).with_variable("OMP_NUM_THREADS", "3");
    assert_eq!(
        project.show("gpu"),
        [serde_json::json!({"gpu": 0, "threads": 3})]
    );
    assert_eq!(
        project
            .with_variable("OMP_NUM_THREADS", "1")
            .run(&[])
            .ran()
            .len(),
        0
    );
}

fn on_stand_ins(sbatch: &str, squeue: &str, settings: &str) -> Project {
    let note = |script: &str| {
        format!("echo \"${{0##*/}} $* ${{SQUEUE_STATES}}\" >> \"$HOME/calls\"\n{script}")
    };
    let project = held(1, "").with(
        "effortlab.yaml",
        format!("executor: slurm\nslurm: {{retries: 0, {settings}}}"),
    );
    with_commands(
        project,
        &[
            ("sbatch", &note(sbatch)),
            ("squeue", &note(squeue)),
            ("scancel", &note("")),
        ],
    )
}

#[test]
fn a_job_on_another_cluster_is_asked_for_there_and_cancelled_if_it_vanishes() {
    let project = on_stand_ins("echo Welcome; echo '7;big'", "", "filesystem_seconds: 1");
    let project = project.with_variable("SQUEUE_STATES", "RUNNING");
    let outcome = project.effortlab(&["run"]).exits(1);
    outcome
        .says("step[i=1] failed: its job vanished from the queue")
        .says("Slurm job 7_0");
    let calls = project.read("calls");
    assert!(
        calls.contains("squeue --clusters=big --me ")
            && calls.contains("scancel --clusters=big 7_0"),
        "{calls}"
    );
    assert!(
        !calls
            .lines()
            .any(|call| call.starts_with("squeue") && call.contains("RUNNING")),
        "{calls}"
    );
}

#[test]
fn a_reason_that_never_clears_fails_and_another_is_shown_and_waited_out() {
    let pending = |reason: &str| format!("echo '7_0|PENDING|{reason}'");
    let stuck = on_stand_ins("echo 7", &pending("MaxMemPerLimit|short"), "");
    stuck
        .effortlab(&["run"])
        .exits(1)
        .says("can never start (MaxMemPerLimit)");
    assert!(stuck.read("calls").contains("scancel 7_0"));

    // The job runs at the third poll. Slurm calls it complete at once, and its answer shows later, as on NFS.
    for (reason, partitions) in [
        ("PartitionNodeLimit", "short"),
        ("PartitionTimeLimit", "long,short"),
    ] {
        let squeue = format!(
        "case $(grep -c squeue \"$HOME/calls\") in 1 | 2) {} ;; *) echo '7_0|COMPLETED|None' ;; esac
cd \"$HOME\"/cache/v1/jobs/*/1 && [ -e 0.answers ] || exit 1
[ $(grep -c squeue \"$HOME/calls\") != 4 ] || '{}' worker --store \"$HOME/cache\" 0",
        pending(&format!("{reason}|{partitions}")),
        env!("CARGO_BIN_EXE_effortlab")
    );
        let waiting = on_stand_ins("echo 7", &squeue, "outage_seconds: 0");
        release(&waiting, "hold");
        waiting
            .run(&[])
            .says(&format!("a job waits in Slurm's queue: {reason}"));
        assert!(!waiting.read("calls").contains("scancel"));
    }
}
