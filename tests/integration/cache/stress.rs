//! Whatever happens to a store, a run ends in the results of a clean one or in a clear error.
//!
//! These are short and seeded. `make stress` runs them at full size and prints the figures.

use std::{fs, process::Child, thread, time::Instant};

use rand_chacha::ChaCha8Rng;
use rand_core::{Rng, SeedableRng};

use super::signatures::{keygen, trust};
use super::{address, contents, flip_a_bit, lay};
use crate::{
    project::{Outcome, Project},
    services::web::{Host, Reply},
    study::{self, Results, TASKS},
};

pub fn rounds(short: usize, full: usize) -> usize {
    match std::env::var_os("EFFORTLAB_STRESS") {
        Some(_) => full,
        None => short,
    }
}

/// A number from 0 to 1 that depends on these alone.
pub fn chance(round: usize, draw: usize) -> f64 {
    let seed = (round as u64) << 32 | draw as u64;
    f64::from(ChaCha8Rng::seed_from_u64(seed).next_u32()) / f64::from(u32::MAX)
}

/// A plain run gives the clean results, and every stored table then holds what its record says.
#[track_caller]
fn recovers(project: &Project) {
    assert_eq!(&Results::of(project, &[]), Results::clean());
    project.effortlab(&["cache", "verify"]).exits(0);
}

#[test]
fn after_a_kill_at_any_moment_a_plain_run_gives_the_clean_results() {
    let (project, begun) = (study::project(), Instant::now());
    project.run(&[]);
    let (whole, wanted) = (begun.elapsed(), rounds(8, 200));
    let mut kills = (0..wanted * 20).filter(|round| {
        let (project, remote) = (study::project(), Project::empty());
        let push = ["run", "--remote", &address(&remote), "--push"];
        let mut child = project.command(&push).spawn().unwrap();
        thread::sleep(whole.mul_f64(chance(*round, 0)));
        child.kill().unwrap();
        let was_running = !child.wait().unwrap().success();
        recovers(&project);
        let from_remote = Results::of(&study::project(), &push[1..3]);
        assert_eq!(&from_remote, Results::clean());
        was_running
    });
    assert!(kills.nth(wanted - 1).is_some(), "too few runs were hit");
    println!("{wanted} kills of a pushing run");
}

#[test]
fn a_flipped_bit_or_a_truncation_in_any_file_changes_no_result() {
    let original = study::project();
    original.effortlab(&["lock"]).exits(0);
    let files = contents(&original.path("cache"));
    // The short version takes the first files of each kind.
    let mut taken = std::collections::HashMap::new();
    let chosen = files.keys().filter(|name| {
        let count = taken.entry(name.iter().nth(1)).or_insert(0);
        *count += 1;
        *count <= rounds(2, usize::MAX)
    });
    let mut cases = 0;
    for name in chosen {
        for kept in [None, Some(0), Some(files[name].len() / 2)] {
            let project = study::project();
            lay(&project, "cache", &files);
            let path = project.path("cache").join(name);
            match kept {
                None => flip_a_bit(&path),
                Some(length) => fs::write(path, &files[name][..length]).unwrap(),
            }
            assert_eq!(&Results::of(&project, &[]), Results::clean(), "{name:?}");
            // A new λ makes tasks read the stored data again, and `show` reads the rest.
            let changed = ["--set", "lambda=0.5"];
            assert_eq!(
                project.run(&changed).digests(),
                original.run(&changed).digests()
            );
            assert_eq!(project.show("audit"), original.show("audit"));
            cases += 1;
        }
    }
    assert!(taken.len() >= 4, "{taken:?}");
    println!("{cases} damaged files of {} kinds", taken.len());
}

#[test]
fn a_damaged_object_is_named_and_computed_again_and_a_lost_one_is_a_miss() {
    let project = study::project();
    let expected = project.show("people");
    let objects = project.path("cache/v1/objects");
    let names: Vec<_> = contents(&objects).into_keys().collect();
    names.iter().for_each(|n| flip_a_bit(&objects.join(n)));
    let outcome = project.effortlab(&["show", "people", "--json"]).exits(0);
    let outcome = outcome.says(".parquet is damaged; computing people again");
    assert_eq!(outcome.rows(), expected);

    flip_a_bit(&objects.join(&names[0]));
    let verify = || project.effortlab(&["cache", "verify"]);
    let name = names[0].file_name().unwrap().to_str().unwrap();
    verify().exits(1).says(name);
    verify().exits(0);
    assert_eq!(project.run(&["pipeline.yaml", "people"]).ran().len(), 1);
}

/// Makes every file lock fail, as on some network shares.
#[cfg(target_os = "linux")]
fn without_locks(project: Project) -> Project {
    project.write(
        "nolock.c",
        "#define _GNU_SOURCE
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>
int flock(int fd, int how) { errno = ENOLCK; return -1; }
int lockf(int fd, int how, off_t length) { errno = ENOLCK; return -1; }
int fcntl(int fd, int command, long argument) {
  if ((command >= 5 && command <= 7) || (command >= 36 && command <= 38)) { errno = ENOLCK; return -1; }
  return syscall(SYS_fcntl, fd, command, argument);
}",
    );
    let mut compiler = project.program("cc");
    compiler.args(["-shared", "-fPIC", "-o", "nolock.so", "nolock.c"]);
    Outcome::from(compiler.output().unwrap()).exits(0);
    let library = project.path("nolock.so");
    project.with_variable("LD_PRELOAD", library)
}

#[cfg(not(target_os = "linux"))]
fn without_locks(project: Project) -> Project {
    project
}

#[test]
fn eight_processes_share_a_store_without_locks_while_gc_runs() {
    let mut sweeps = 0;
    for _ in 0..rounds(1, 25) {
        let project = without_locks(study::project());
        // Results that no run needs any more, so that gc has work to do.
        project.run(&["--set", "lambda=0.1"]);
        project.run(&["--set", "lambda=0.2"]);
        project.edit("pipeline.yaml", "epochs: 10", "epochs: 3");
        project.run(&[]);
        project.write("pipeline.yaml", study::PIPELINE);
        let start = |_| project.command(&["run", "--json"]).spawn().unwrap();
        let children: Vec<Child> = (0..8).map(start).collect();
        thread::scope(|scope| {
            let waiter = scope.spawn(|| {
                for child in children {
                    let outcome = Outcome::from(child.wait_with_output().unwrap()).exits(0);
                    assert_eq!(outcome.digests(), Results::clean().digests);
                }
            });
            while !waiter.is_finished() {
                let gc = ["cache", "gc", "--grace", "0s", "--max-size", "1"];
                project.effortlab(&gc).exits(0);
                sweeps += 1;
            }
        });
        recovers(&project);
    }
    println!("{} runs beside {sweeps} collections", 8 * rounds(1, 25));
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs root, to mount a small disk"]
fn a_full_disk_is_a_clear_error_and_leaves_a_sound_store() {
    let mut refused = 0;
    for pages in (1..=60).step_by(rounds(12, 1)) {
        let project = study::project().with("disk/.keep", "");
        let script = format!(
            "mount -t tmpfs -o size={}k tmpfs disk || exit 9; \"$0\" run --cache disk; code=$?; cp -r disk cache; exit $code",
            pages * 4
        );
        let mut command = project.program("unshare");
        command.args(["--mount", "sh", "-c", &script]);
        let output = command.arg(env!("CARGO_BIN_EXE_effortlab")).output();
        let outcome = Outcome::from(output.unwrap());
        if outcome.code != Some(0) {
            outcome.exits(1).says("No space left").says("cache gc");
            refused += 1;
        }
        recovers(&project);
    }
    assert!(refused >= 3);
    println!("{refused} runs on a disk that filled up");
}

#[test]
fn a_remote_that_drops_connections_or_sends_damage_changes_no_result() {
    let remote = Project::empty();
    let author = study::project();
    let key = keygen(&author);
    author.run(&["--remote", &address(&remote), "--push"]);
    let mut fetched = 0;
    for round in 0..rounds(4, 100) {
        let folder = remote.path("");
        let host = Host::new(move |path, number| {
            match (Reply::file(folder.join(path)), chance(round, number)) {
                (_, ..0.1) => Reply::HangUp,
                (_, ..0.15) => Reply::Status(503),
                (_, ..0.17) => Reply::Headers(429, "Retry-After: 0"),
                (_, ..0.18) => Reply::Body(b"<html>".into()),
                (Reply::Body(bytes), ..0.25) => Reply::Half(bytes),
                (Reply::Body(bytes), ..0.3) => Reply::Body(bytes[1..].to_vec()),
                (reply, _) => reply,
            }
        });
        let project = study::project();
        if round % 2 == 1 {
            trust(&project, &[&key]);
        }
        let outcome = project.run(&["--remote", &host.address()]);
        assert_eq!(outcome.digests(), Results::clean().digests);
        fetched += outcome.with_status("fetched").len();
        recovers(&project);
    }
    assert!(fetched > TASKS);
    println!("{} runs from a faulty web host", rounds(4, 100));
}

/// The forger has a key of their own, and gives each record another's outputs, which are all well-formed.
#[test]
fn forged_records_and_moved_signatures_change_no_result_under_trusted_keys() {
    let (signed, foreign) = (Project::empty(), Project::empty());
    let (author, forger) = (study::project(), study::project());
    let key = keygen(&author);
    keygen(&forger);
    author.run(&["--remote", &address(&signed), "--push"]);
    let records = Vec::from_iter(
        contents(&signed.path("v1/records"))
            .into_values()
            .map(|bytes| {
                serde_json::from_str::<serde_json::Value>(
                    str::from_utf8(&bytes).unwrap().lines().nth(1).unwrap(),
                )
                .unwrap()
            }),
    );
    forger.run(&[]);
    super::trust::forge_in(&forger.path("cache"), |record| {
        let is_other = |other: &&serde_json::Value| {
            other["outputs"][0]["name"] == "metrics" && other["key"] != record["key"]
        };
        if record["outputs"][0]["name"] == "metrics" {
            record["outputs"] = records.iter().find(is_other).unwrap()["outputs"].clone();
        }
    });
    forger.run(&["--remote", &address(&foreign), "--push"]);
    let unguarded = study::project().run(&["--remote", &address(&foreign)]);
    assert_ne!(
        unguarded.digests(),
        Results::clean().digests,
        "the forgery must matter"
    );

    let (true_files, false_files) = (contents(&signed.path("")), contents(&foreign.path("")));
    let mut signatures = true_files
        .iter()
        .filter(|(name, _)| name.starts_with("v1/signatures"))
        .cycle();
    let mut fetched = 0;
    for round in 0..rounds(3, 100) {
        let mut files = true_files.clone();
        for (draw, (name, bytes)) in false_files.iter().enumerate() {
            match chance(round, draw) {
                ..0.3 if name.starts_with("v1/signatures") => {
                    files.insert(name.clone(), signatures.next().unwrap().1.clone())
                }
                ..0.6 => files.insert(name.clone(), bytes.clone()),
                _ => None,
            };
        }
        let (remote, project) = (Project::empty(), study::project());
        lay(&remote, "", &files);
        trust(&project, &[&key]);
        let outcome = project.run(&["--remote", &address(&remote)]);
        assert_eq!(outcome.digests(), Results::clean().digests);
        fetched += outcome.with_status("fetched").len();
        recovers(&project);
    }
    assert!(fetched > 0);
    println!("{} runs from a remote with forged records", rounds(3, 100));
}

#[test]
#[cfg(unix)]
#[ignore = "needs root, to act as two users"]
fn two_users_with_a_strict_umask_share_a_cache_folder() {
    use std::os::unix::{fs::PermissionsExt, process::CommandExt};
    let project = study::project().with("cache/.keep", "");
    fs::copy(env!("CARGO_BIN_EXE_effortlab"), project.path("effortlab")).unwrap();
    for name in ["", "cache", "effortlab", "pipeline.yaml", "german.data"] {
        fs::set_permissions(project.path(name), PermissionsExt::from_mode(0o777)).unwrap();
    }
    let run_as = |user: u32, arguments: &str| {
        let mut command = project.program("sh");
        let script = format!("umask 077; exec ./effortlab {arguments}");
        command.args(["-c", &script]).uid(user).gid(user);
        Outcome::from(command.output().unwrap()).exits(0)
    };
    assert_eq!(run_as(60001, "run --json --out a").ran().len(), TASKS);
    assert_eq!(run_as(60002, "run --json --out b").ran().len(), 0);
    let changed = "run --json --set lambda=0.5 --out";
    assert_eq!(run_as(60002, &format!("{changed} b")).ran().len(), 5);
    assert_eq!(run_as(60001, &format!("{changed} a")).ran().len(), 0);
    run_as(60002, "cache gc --grace 0s");
    assert_eq!(run_as(60002, "run --json --out b").ran().len(), 5);
}
