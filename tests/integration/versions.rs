//! Equal keys must give equal results for good, so a kind whose results change must raise its version.
//!
//! `tests/fixtures/versions/digests.json` pins the outputs of every kind by key. A raised version gives new
//! keys, which `EFFORTLAB_PIN=1 cargo test --test integration versions` pins. It never repins an old key.
//! Keys leave out the defaults, so `defaults.json` pins those by kind and version in the same way.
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
    // The key of a `python` task covers the interpreter's version, so `python/tests` hold that kind to its results.
    let is_used = |kind: &&str| *kind == "python" || pipeline.contains(&format!("kind: {kind}"));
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

/// Each default below `schema` by its place, in which a tagged alternative stands as its tag.
fn add_defaults(place: &str, schema: &Json, found: &mut BTreeMap<String, String>) {
    let fields = schema["properties"].as_object().into_iter().flatten();
    let tags = fields
        .clone()
        .filter_map(|(_, field)| field["const"].as_str());
    let place = tags.fold(place.to_owned(), |place, tag| format!("{place}({tag})"));
    // A map's default repeats those of its fields, and a selection's conditions have none but null.
    for (name, field) in fields.filter(|(name, _)| !["where", "baseline"].contains(&name.as_str()))
    {
        let below = format!("{place}.{name}");
        if field["default"]
            .as_object()
            .is_none_or(|entries| entries.is_empty())
            && field.get("const").is_none()
        {
            found.insert(below.clone(), field["default"].to_string());
        }
        add_defaults(&below, field, found);
    }
    let alternatives = ["oneOf", "anyOf"].map(|key| schema[key].as_array());
    let inner = ["items", "additionalProperties"].map(|key| schema.get(key));
    for schema in alternatives
        .into_iter()
        .flatten()
        .flatten()
        .chain(inner.into_iter().flatten())
    {
        add_defaults(&place, schema, found);
    }
}

#[test]
fn a_changed_default_needs_a_raised_version() {
    let mut found: BTreeMap<String, BTreeMap<String, String>> = BTreeMap::new();
    for kind in effortlab_stages::builtin().iter() {
        let own = found.entry(format!("{} {}", kind.name, kind.version));
        add_defaults("", &kind.defaults.0, own.or_default());
    }
    let file = repository("tests/fixtures/versions/defaults.json");
    let pinned: BTreeMap<String, BTreeMap<String, String>> =
        serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
    for (kind, defaults) in &pinned {
        for (place, was) in defaults {
            let is = found.get(kind).and_then(|all| all.get(place));
            assert!(
                is.is_none_or(|is| is == was),
                "`{place}` of {kind} has another default: raise the kind's VERSION"
            );
        }
    }
    if std::env::var_os("EFFORTLAB_PIN").is_some() {
        return fs::write(
            file,
            serde_json::to_string(&found).unwrap().replace("},", "},\n") + "\n",
        )
        .unwrap();
    }
    assert!(found == pinned, "there are new settings or versions to pin");
}
