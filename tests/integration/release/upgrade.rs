//! A project that release 0.1.0 locked and cached. Never write its files anew.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
};

use serde_json::{Value as Json, json};

use super::released_project;
use crate::project::{Project, files_below};

/// The version of each kind that has a record in the cache; of several, the highest.
fn cached_versions(project: &Project) -> BTreeMap<String, u64> {
    let mut versions = BTreeMap::new();
    for path in files_below(&project.path("cache/v1/records")) {
        let record = fs::read_to_string(path).unwrap();
        let details: Json = serde_json::from_str(record.lines().nth(2).unwrap()).unwrap();
        let inputs = &details["ingredients"];
        let kind = inputs["kind"].as_str().unwrap().to_owned();
        let highest = versions.entry(kind).or_default();
        *highest = inputs["version"].as_u64().unwrap().max(*highest);
    }
    versions
}

/// The stages of these kinds, and all that descend from them.
fn stages_downstream_of(project: &Project, kinds: &[&str]) -> BTreeSet<String> {
    let graph = project.effortlab(&["plan", "--graph", "dot"]).exits(0);
    let lines = graph.stdout.lines().map(|l| l.trim().trim_end_matches(';'));
    let edges: Vec<_> = lines.clone().filter_map(|l| l.split_once(" -> ")).collect();
    let (mut names, mut pending) = (BTreeMap::new(), Vec::new());
    for (node, label) in lines.filter_map(|line| line.split_once(" [label=\"")) {
        let (name, rest) = label.split_once("\\n").unwrap();
        names.insert(node, name);
        if kinds.contains(&rest.split([' ', '"']).next().unwrap()) {
            pending.push(node);
        }
    }
    let mut reached = BTreeSet::new();
    while let Some(node) = pending.pop() {
        if reached.insert(names[node].to_owned()) {
            let outgoing = edges.iter().filter(|(from, _)| *from == node);
            pending.extend(outgoing.map(|(_, to)| *to));
        }
    }
    reached
}

#[track_caller]
fn assert_check_passes(project: &Project) {
    let checked = project.effortlab(&["check", "--require-all", "--json"]);
    let checked = checked.exits(0).json();
    assert_eq!(checked["lock"]["status"], "match");
    assert_eq!(checked["lock"]["differences"]["not_compared"], 0);
    let claims = checked["claims"].as_array().unwrap().iter();
    let verdicts: Json = claims.map(|claim| claim["verdict"].clone()).collect();
    assert_eq!(verdicts, json!(["holds", "holds", "not_reproduced"]));
}

#[test]
fn it_passes_its_lock_without_a_cache() {
    let project = released_project();
    fs::remove_dir_all(project.path("cache")).unwrap();
    assert_check_passes(&project);
}

#[test]
fn it_passes_its_lock_from_its_cache_and_only_a_raised_version_recomputes() {
    let project = released_project();
    if project.effortlab(&["plan"]).stdout.contains("without FMA") {
        return eprintln!("this processor has keys of its own");
    }
    let released = cached_versions(&project);
    assert_eq!(released.len(), 11, "a record of every released kind");
    project.effortlab(&["cache", "verify"]).exits(0);
    assert_check_passes(&project);

    let current = cached_versions(&project);
    let raised = released.iter().filter(|(kind, was)| current[*kind] > **was);
    let raised: Vec<&str> = raised.map(|(kind, _)| kind.as_str()).collect();
    let may_recompute = stages_downstream_of(&project, &raised);
    let mut outputs = BTreeSet::new();
    for (name, task) in project.run(&[]).tasks() {
        let stage = task["stage"].as_str().unwrap();
        // Whatever `check` computed carries another producer's name.
        let is_reused = task["status"] == "cached" && task["producer"] == "release";
        assert!(
            is_reused || may_recompute.contains(stage),
            "{name} was computed again, although no version above it was raised"
        );
        let names = task["outputs"].as_object().unwrap().keys();
        outputs.extend(names.map(|output| format!("{stage}.{output}")));
    }

    // An output that does not open is computed again, which rewrites its record.
    let records = || files_below(&project.path("cache/v1/records")).into_iter();
    let contents = || Vec::from_iter(records().map(|path| fs::read(path).unwrap()));
    let before = contents();
    for output in outputs {
        let shown = project.effortlab(&["show", &output, "--format", "parquet"]);
        assert!(shown.exits(0).stdout.starts_with("PAR1"), "{output}");
    }
    assert!(contents() == before, "showing an output computed a task");
}

#[test]
fn a_raised_version_excuses_its_stages_and_their_descendants_only() {
    let excused = stages_downstream_of(&released_project(), &["generate", "select"]);
    assert_eq!(
        Vec::from_iter(excused),
        ["best", "copy", "drawn", "improvement"]
    );
}
