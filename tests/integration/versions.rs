//! Equal keys must give equal results for good, so a kind whose results change must raise its version.
//!
//! `tests/fixtures/versions/digests.json` pins the outputs of every kind by key. A raised version gives new
//! keys, which `EFFORTLAB_PIN=1 cargo test --test integration versions` pins. It never repins an old key.
#![cfg(unix)]

use std::{collections::BTreeMap, fs, path::Path};

use serde_json::{Value as Json, json};

use crate::project::{Project, repository};

#[test]
fn every_kind_gives_its_pinned_digests() {
    let folder = repository("tests/fixtures/versions");
    let pipeline = fs::read_to_string(folder.join("pipeline.yaml")).unwrap();
    // The outside model reads its rows through `effortlab`.
    let programs = Path::new(env!("CARGO_BIN_EXE_effortlab")).parent().unwrap();
    let path = format!("{}:{}", programs.display(), std::env::var("PATH").unwrap());
    let project = Project::new(&pipeline)
        .with_german()
        .with("score.sh", fs::read(folder.join("score.sh")).unwrap())
        .with_variable("PATH", path);
    crate::boosted::add_files(&project);
    let reference = project.effortlab(&["schema", "--markdown"]).stdout;
    let kinds = reference.lines().filter_map(|l| l.strip_prefix("## "));
    let kinds: Vec<_> = kinds.filter(|heading| !heading.contains(' ')).collect();
    let is_used = |kind: &&str| pipeline.contains(&format!("kind: {kind}"));
    assert!(kinds.len() > 10 && kinds.iter().all(is_used), "{kinds:?}");

    let file = folder.join("digests.json");
    let pinned: BTreeMap<String, Json> = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
    let mut found = BTreeMap::new();
    for (name, task) in project.run(&[]).tasks() {
        let (key, outputs) = (task["key"].as_str().unwrap(), &task["outputs"]);
        assert!(
            pinned.get(key).is_none_or(|was| was["outputs"] == *outputs),
            "{name} gives other results for the same key: raise its kind's VERSION"
        );
        found.insert(key.to_owned(), json!({"task": name, "outputs": outputs}));
    }
    if std::env::var_os("EFFORTLAB_PIN").is_some() {
        let text = serde_json::to_string_pretty(&found).unwrap();
        return fs::write(file, text + "\n").unwrap();
    }
    found.retain(|key, _| !pinned.contains_key(key));
    assert!(found.is_empty(), "new keys, to pin: {found:?}");
}
