//! The cache and the results on this machine: closed to git and to other users, and safe from `gc` as a remote.

use std::time::{Duration, SystemTime};

use crate::cache::address;
use crate::project::{Project, files_below};
use crate::study::{self, TASKS};

#[test]
fn git_sees_no_cached_file_and_no_new_results_folder() {
    let project = study::project()
        .with("old/notes.txt", "")
        .with("figures/own.txt", "");
    project.run(&[]);
    project.run(&["--cache", "old", "--out", "figures"]);
    let git = |arguments: &[&str]| project.program("git").args(arguments).output().unwrap();
    git(&["init"]);
    let added = String::from_utf8(git(&["add", "--dry-run", "."]).stdout).unwrap();
    for (name, is_added) in [
        ("cache/", false),
        ("results/", false),
        ("old/v1", false),
        ("old/notes.txt", true),
        ("figures/report.html", true),
    ] {
        assert_eq!(added.contains(name), is_added, "{name} in {added}");
    }
}

#[test]
#[cfg(unix)]
fn a_new_cache_is_closed_and_a_folder_that_was_there_keeps_its_mode() {
    use std::fs::{self, Permissions};
    use std::os::unix::fs::PermissionsExt;
    let project = study::project();
    fs::create_dir(project.path("team")).unwrap();
    fs::set_permissions(project.path("team"), Permissions::from_mode(0o2770)).unwrap();
    for (folder, of_folder, of_files) in [("new/cache", 0o700, 0o600), ("team", 0o770, 0o660)] {
        project.run(&["--cache", folder]);
        let mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
        assert_eq!(mode(project.path(folder)), of_folder);
        for file in files_below(&project.path(folder).join("v1/objects")) {
            assert!(file.ends_with(".keep") || mode(file) == of_files);
        }
    }
}

#[test]
fn gc_takes_from_a_remote_only_what_is_older_than_it_is_told() {
    let remote = Project::empty();
    let user = || study::project().with_variable("EFFORTLAB_REMOTE", address(&remote));
    user().run(&["--push"]);
    let long_ago = SystemTime::now() - Duration::from_secs(10 * 86_400);
    for file in files_below(&remote.path("")) {
        let file = std::fs::File::options().write(true).open(file).unwrap();
        file.set_modified(long_ago).unwrap();
    }
    user().run(&["--push", "--set", "lambda=0.5"]);
    let fetched_after = |flags: &[&str]| {
        let gc = ["cache", "gc", "--cache", ".", "--grace", "0s"];
        remote.effortlab(&[&gc[..], flags].concat()).exits(0);
        let run = user().run(&["--set", "lambda=0.5"]);
        run.with_status("fetched").len()
    };
    assert_eq!(fetched_after(&[]), TASKS);
    assert_eq!(
        fetched_after(&["--older-than", "30d", "--max-size", "1GB"]),
        TASKS
    );
    assert_eq!(fetched_after(&["--older-than", "5d"]), 5);
}
