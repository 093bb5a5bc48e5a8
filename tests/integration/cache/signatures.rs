//! With `trusted_keys`, nobody who can write to a remote can change a result.

use std::fs;

use super::{address, contents, trust::forge};
use crate::{
    project::{Outcome, Project},
    study::{self, Results, TASKS},
};

const REFUSED: &str = "not in `trusted_keys`";

/// Gives the project's user a key, and returns its public half.
pub fn keygen(project: &Project) -> String {
    let made = project.effortlab(&["cache", "keygen"]).exits(0);
    made.stdout.trim().to_owned()
}

pub fn trust(project: &Project, keys: &[&str]) {
    let list = String::from_iter(keys.iter().map(|key| format!("  - {key}\n")));
    project.write("effortlab.yaml", format!("trusted_keys:\n{list}"));
}

fn member(remote: &Project) -> Project {
    study::project().with_variable("EFFORTLAB_REMOTE", address(remote))
}

fn trusting(remote: &Project, key: &str) -> Project {
    let project = member(remote);
    trust(&project, &[key]);
    project
}

#[track_caller]
fn refuses_all(outcome: &Outcome) {
    assert_eq!(outcome.ran().len(), TASKS);
    assert_eq!(
        outcome.stderr.matches(REFUSED).count(),
        1,
        "{}",
        outcome.stderr
    );
}

#[test]
fn only_a_listed_key_counts_also_for_what_was_fetched_before() {
    let remote = Project::empty();
    let (author, stranger) = (member(&remote), member(&remote));
    let (key, other) = (keygen(&author), keygen(&stranger));
    assert_eq!(keygen(&author), key, "a key is never replaced");
    author.run(&["--push"]);

    let reader = trusting(&remote, &key);
    reader.effortlab(&["cache", "pull"]).exits(0);
    reader.effortlab(&["cache", "gc", "--grace", "0s"]).exits(0);
    assert_eq!(
        reader
            .run(&["--remote", "none"])
            .with_status("cached")
            .len(),
        TASKS
    );
    refuses_all(&trusting(&remote, &other).run(&[]));

    trust(&reader, &[]);
    refuses_all(&reader.run(&["--remote", "none"]));
    assert_eq!(
        reader.run(&[]).with_status("cached").len(),
        TASKS,
        "its own need no key"
    );

    stranger.effortlab(&["cache", "pull"]).exits(0);
    trust(&stranger, &[&other]);
    refuses_all(&stranger.run(&[]));
}

#[test]
fn an_altered_record_is_a_miss_is_not_signed_by_passing_through_and_is_replaced() {
    let remote = Project::empty();
    let (author, careless) = (member(&remote), member(&remote));
    let keys = [keygen(&author), keygen(&careless)];
    author.run(&["--push"]);
    forge(&remote, |record| {
        record["warnings"] = serde_json::json!(["forged"])
    });
    let reader = |remote: &Project| {
        let project = member(remote);
        trust(&project, &[&keys[0], &keys[1]]);
        project.run(&[])
    };
    refuses_all(&reader(&remote));

    let mirror = Project::empty();
    careless.effortlab(&["cache", "pull"]).exits(0);
    careless
        .effortlab(&["cache", "push", "--remote", &address(&mirror)])
        .exits(0);
    refuses_all(&reader(&mirror));

    trust(&author, &[&keys[0]]);
    author.run(&["--push"]).says(&format!("pushed {TASKS}"));
    assert_eq!(reader(&remote).with_status("fetched").len(), TASKS);
}

#[test]
fn an_eviction_needs_a_trusted_signature() {
    let remote = Project::empty();
    let author = member(&remote).with_variable("EFFORTLAB_PRODUCER", "lab");
    let key = keygen(&author);
    author.run(&["--push"]);
    let evict = ["cache", "verify", "--push", "--evict-producer", "lab"];
    member(&remote).effortlab(&evict).exits(0);
    let outcome = trusting(&remote, &key).run(&[]).says(REFUSED);
    assert_eq!(outcome.with_status("fetched").len(), TASKS);

    let secret = author.read(".config/effortlab/signing.key");
    let ci = trusting(&remote, &key).with_variable("EFFORTLAB_SIGNING_KEY", &secret);
    assert!(
        !ci.effortlab(&[&evict[..], &["-vv"]].concat())
            .exits(0)
            .stderr
            .contains(secret.trim())
    );
    assert_eq!(trusting(&remote, &key).run(&[]).ran().len(), TASKS);
}

#[test]
fn a_recipe_cannot_be_pointed_at_another_signed_result() {
    let remote = Project::empty();
    let [author, teammate] = [(); 2].map(|()| super::sharing::sharing_metrics(&remote));
    let key = keygen(&author);
    trust(&teammate, &[&key]);
    author.run(&["--push"]);
    fs::remove_file(teammate.path("german.data")).unwrap();
    assert_eq!(teammate.show("audit"), author.show("audit"));

    let folder = remote.path("v1/recipes");
    let recipes = contents(&folder);
    let first = String::from_utf8(recipes.values().next().unwrap().clone()).unwrap();
    for name in recipes.keys() {
        let text = format!(
            "{} {}",
            name.file_name().unwrap().display(),
            first.rsplit(' ').next().unwrap()
        );
        fs::write(
            folder.join(name),
            format!("{}\n{text}", blake3::hash(text.as_bytes())),
        )
        .unwrap();
    }
    assert_eq!(teammate.show("audit"), author.show("audit"));
    fs::remove_dir_all(teammate.path("cache")).unwrap();
    let outcome = teammate.effortlab(&["run"]).exits(1);
    outcome.says(REFUSED).says("german.data is not to be had");
}

#[test]
fn a_slip_with_a_key_is_named_and_shows_no_secret() {
    let remote = Project::empty();
    let project = member(&remote);
    let key = keygen(&project);
    let secret = project.read(".config/effortlab/signing.key");
    for (listed, cause) in [
        (secret.trim(), "is a secret key"),
        (&key[..40], "64 hexadecimal"),
    ] {
        trust(&project, &[listed]);
        assert!(
            !project
                .effortlab(&["run"])
                .exits(2)
                .says(cause)
                .stderr
                .contains(listed)
        );
    }
    let unsigned = trusting(&remote, &key);
    unsigned.run(&["--push"]).says("there is no signing key");
    let mistyped = unsigned.with_variable("EFFORTLAB_SIGNING_KEY", &secret[1..]);
    assert!(
        !mistyped
            .effortlab(&["run", "--push"])
            .exits(2)
            .stderr
            .contains(&secret[20..40])
    );
    assert_eq!(
        &Results::of(&trusting(&remote, &key), &[]),
        Results::clean()
    );
}
