//! `--executor slurm`, on a real Slurm.
#![cfg(unix)]

use std::{
    io::{BufRead, BufReader, Read},
    process::Child,
};

use rustix::process::Signal;

use crate::{
    project::{Outcome, Project, files_below, signal, wait_until},
    services::slurm::Cluster,
    study,
};

/// Tasks that note their start in `starts`, and wait while the file `hold` exists.
pub fn held(tasks: usize, more: &str) -> Project {
    Project::new(&format!(
        "version: 1
stages:
  step:
    kind: command
    matrix: {{i: {{from: 1, to: {tasks}, step: 1}}}}
    run: [sh, step.sh, $i]
    files: [step.sh]
    outputs: {{out: table}}
    {more}"
    ))
    .with("hold", "")
    .with("starts", "")
    .with(
        "step.sh",
        "echo $1 >> $HOME/starts
while [ -e $HOME/hold ] || [ -e $HOME/hold$1 ]; do sleep 0.1; done
printf 'square\\n%s\\n' $(($1 * $1)) > out.csv",
    )
}

fn starts(project: &Project) -> Vec<String> {
    project.read("starts").lines().map(String::from).collect()
}

pub fn release(project: &Project, file: &str) {
    std::fs::remove_file(project.path(file)).unwrap();
}

fn spawn(project: &Project) -> Child {
    project.command(&["run", "--json"]).spawn().unwrap()
}

fn finish(child: Child) -> Outcome {
    child.wait_with_output().unwrap().into()
}

#[test]
#[ignore = "needs Slurm, and root"]
fn a_sweep_gives_the_digests_of_a_local_run_in_few_jobs() {
    let cluster = Cluster::start();
    let outcome = cluster.admit(study::sweep(66)).run(&[]);
    assert_eq!(outcome.ran().len(), 201);
    assert_eq!(outcome.digests(), study::sweep(66).run(&[]).digests());
    let jobs = cluster.jobs("all").len();
    assert!((6..40).contains(&jobs), "{jobs} jobs");
}

#[test]
#[ignore = "needs Slurm, and root"]
fn own_python_runs_on_the_nodes_with_its_found_modules() {
    let cluster = Cluster::start();
    let pipeline = "version: 1\nstages:\n  job: {kind: python, call: 'study.py:job', matrix: {seed: [1, 2, 3]}, seed: $seed, outputs: {x: metrics}}";
    let project = Project::new(pipeline)
        .with(
            "study.py",
            "import helper\ndef job(seed):\n    return seed * helper.FACTOR\n",
        )
        .with("helper.py", "FACTOR = 2");
    let project = cluster.admit(project);
    assert_eq!(project.show("job")[2]["value"], 6.0);
    assert!(project.run(&[]).ran().is_empty());
    project.write("helper.py", "FACTOR = None");
    project
        .effortlab(&["run"])
        .exits(1)
        .says("File \"study.py\", line 3, in job");
    project
        .effortlab(&["show", "job", "--log"])
        .exits(0)
        .says("TypeError");
}

#[test]
#[ignore = "needs Slurm, and root"]
fn a_job_cancelled_under_a_sweep_costs_only_its_running_task() {
    let cluster = Cluster::start();
    let project = cluster.admit(held(200, "")).with("hold100", "");
    release(&project, "hold");
    let driver = spawn(&project);
    wait_until("one job is left, in the middle of its tasks", || {
        starts(&project).contains(&"100".to_owned()) && cluster.jobs("running,pending").len() == 1
    });
    cluster.ask("scancel", &[&cluster.jobs("running")[0]]);
    wait_until("the task is tried again", || {
        starts(&project).iter().filter(|n| *n == "100").count() == 2
    });
    release(&project, "hold100");
    let outcome = finish(driver)
        .exits(0)
        .says("step[i=100] will be tried again: its job ended as CANCELLED");
    assert_eq!(starts(&project).len(), 201);
    let local = project.run(&["--executor", "local", "--cache", "other"]);
    assert_eq!(outcome.digests(), local.digests());
}

/// Slurm signals the program before the worker. A test in `command` stretches that gap; here it is the real one.
#[test]
#[ignore = "needs Slurm, and root"]
fn a_program_that_takes_a_cancelled_job_for_a_clean_end_leaves_no_result() {
    let cluster = Cluster::start();
    let project = cluster
        .admit(held(1, ""))
        .with("effortlab.yaml", "slurm: {retries: 0}");
    project.write(
        "step.sh",
        "printf 'square\\n' > out.csv; trap 'exit 0' TERM; echo $1 >> $HOME/starts; sleep 600 & wait",
    );
    let driver = spawn(&project);
    wait_until("the program runs", || starts(&project).len() == 1);
    cluster.ask("scancel", &[&cluster.jobs("running")[0]]);
    finish(driver).exits(1).says("its job ended as CANCELLED");
    let plan = project.effortlab(&["plan", "--json"]).exits(0);
    assert_eq!(plan.tasks()[0].1["action"], "run");
}

#[test]
#[ignore = "needs Slurm, and root"]
fn resources_reach_slurm_and_ctrl_c_cancels_the_jobs() {
    let cluster = Cluster::start();
    let asks = "resources: {cpus: 2, memory: 300MiB, time: 4m, partition: short}";
    let project = cluster.admit(held(3, asks));
    let driver = spawn(&project);
    wait_until("two jobs fill the node", || starts(&project).len() == 2);
    let asked = cluster.ask("squeue", &["-h", "-r", "-o", "%C %m %l %P"]);
    assert_eq!(asked, ["2 300M 4:00 short"; 3]);
    signal(&driver, Signal::INT);
    finish(driver).exits(130);
    wait_until("the jobs are cancelled", || {
        cluster.jobs("cancelled").len() == 3
    });
    assert_eq!(starts(&project).len(), 2);
}

#[test]
#[ignore = "needs Slurm, and root"]
fn what_finishes_after_the_driver_dies_is_kept() {
    let cluster = Cluster::start();
    let project = cluster.admit(held(3, ""));
    let mut driver = spawn(&project);
    wait_until("the jobs run", || starts(&project).len() == 3);
    driver.kill().unwrap();
    driver.wait().unwrap();
    release(&project, "hold");
    wait_until("the jobs end", || cluster.jobs("completed").len() == 3);
    assert_eq!(project.run(&[]).with_status("cached").len(), 3);
}

#[test]
#[ignore = "needs Slurm, and root"]
fn a_short_outage_of_the_controller_kills_nothing() {
    let mut cluster = Cluster::start();
    let project = cluster.admit(held(2, ""));
    let mut driver = spawn(&project);
    let mut messages = BufReader::new(driver.stderr.take().unwrap());
    wait_until("the jobs run", || starts(&project).len() == 2);
    cluster.outage(|| {
        let mut lines = messages.by_ref().lines().map_while(Result::ok);
        assert!(lines.any(|line| line.contains("waiting for Slurm")));
    });
    wait_until("the controller is back", || {
        cluster.jobs("running").len() == 2
    });
    release(&project, "hold");
    assert_eq!(finish(driver).exits(0).ran().len(), 2);
    assert_eq!(starts(&project).len(), 2, "no task was started again");
}

#[test]
#[ignore = "needs Slurm, and root"]
fn a_failing_task_is_retried_and_then_named_with_its_log() {
    let cluster = Cluster::start();
    let project = cluster.admit(held(1, ""));
    project.write("step.sh", "echo $1 >> $HOME/starts; echo no luck; exit 4");
    let outcome = project.effortlab(&["run"]).exits(1);
    let outcome = outcome.says("step[i=1] failed").says("no luck");
    assert_eq!(starts(&project).len(), 3);
    let logs = files_below(&project.path("cache/v1/jobs"));
    let named = |log: &std::path::PathBuf| outcome.stderr.contains(log.to_str().unwrap());
    assert!(logs.iter().any(named), "{}", outcome.stderr);
}

/// Slurm's shortest time limit is a minute, which this test has to sit through.
#[test]
#[ignore = "needs Slurm, and root"]
fn a_job_that_runs_out_of_time_or_memory_or_can_never_start_is_a_named_failure() {
    let cluster = Cluster::start();
    let stage = |name: &str, script: &str, asks: &str| {
        format!(
            "  {name}: {{kind: command, run: [sh, -c, '{script}'], outputs: {{out: table}}, resources: {{{asks}}}}}\n"
        )
    };
    let stages = [
        stage("slow", "sleep 600", "time: 1m"),
        stage(
            "hungry",
            "(head -c 400M /dev/zero; sleep 600) | tail",
            "memory: 150MB, time: 1m",
        ),
        stage("hopeless", "true", "time: 1h, partition: short"),
        stage("misplaced", "false", "partition: nowhere"),
    ];
    let project = Project::new(&format!("version: 1\nstages:\n{}", stages.concat()))
        .with("effortlab.yaml", "slurm: {retries: 0}");
    let outcome = cluster
        .admit(project)
        .effortlab(&["run", "--json", "--keep-going"])
        .exits(1);
    let causes = [
        "ran out of time",
        "memory limit",
        "can never start",
        "partition",
    ];
    for ((name, task), cause) in outcome.tasks().iter().zip(causes) {
        let reason = task["reason"].as_str().unwrap();
        assert!(reason.contains(cause), "{name}: {reason}");
    }
}
