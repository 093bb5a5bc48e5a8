//! The names that the manual shows, on which users' scripts and pipelines rely: none may go, though more may come.
//!
//! `tests/fixtures/release/interface.txt` lists them as `SCOPE: NAME, NAME`. At a release,
//! `EFFORTLAB_PIN=1 cargo test --test integration release::interface` adds the new ones that the manual shows.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
};

use serde_json::Value as Json;

use super::released_project;
use crate::project::{Project, files_below, repository};

/// Names by their scope, such as `--force` in `flags of effortlab run`.
#[derive(Default)]
struct Interface(BTreeMap<String, BTreeSet<String>>);

impl Interface {
    fn add(&mut self, scope: &str, names: impl IntoIterator<Item = impl ToString>) {
        for name in names {
            let known = self.0.entry(scope.to_owned()).or_default();
            known.insert(name.to_string());
        }
    }

    /// A command's flags, their values and their variables, and the same of its subcommands.
    fn add_command(&mut self, project: &Project, words: &[&str]) {
        let help = project.effortlab(&[words, &["-h"]].concat()).exits(0);
        let command = [&["effortlab"], words].concat().join(" ");
        let (mut heading, mut argument) = ("", "");
        for line in help.stdout.lines() {
            let Some(first) = line.split_whitespace().next() else {
                continue;
            };
            if !line.starts_with(' ') {
                heading = line;
            } else if heading == "Commands:" && first != "help" {
                self.add(&format!("commands of {command}"), [first]);
                self.add_command(project, &[words, &[first]].concat());
            } else if first.starts_with(['-', '<', '[']) && !line.starts_with("        ") {
                let words = line.split([' ', ',', '[', '.']).filter(|w| !w.is_empty());
                let flags = Vec::from_iter(words.take_while(|word| word.starts_with('-')));
                argument = flags.last().unwrap_or(&first);
                self.add(&format!("flags of {command}"), flags);
            }
            let bracketed = |opening| line.split_once(opening)?.1.split([']', '=']).next();
            let values = bracketed("[possible values: ").map(|list| list.split(", "));
            let scope = format!("values of {command} {argument}");
            self.add(&scope, values.into_iter().flatten());
            let variable = bracketed("[env: ").map(|name| format!("{argument}={name}"));
            self.add(&format!("variables of {command}"), variable);
        }
    }

    /// The variables that the source names, since not all of them belong to a flag.
    fn add_variables(&mut self) {
        let prefixes = ["EFFORTLAB_", "AWS_", "SSL_", "NO_COLOR"];
        let internal = ["EFFORTLAB_TEST", "EFFORTLAB_WORKER"];
        for path in [
            files_below(&repository("src")),
            files_below(&repository("crates")),
        ]
        .concat()
        {
            let code = fs::read_to_string(path).unwrap();
            let names = code.split('"').filter(|text| {
                let starts = |prefix: &&str| text.starts_with(prefix);
                prefixes.iter().any(starts) && !internal.iter().any(starts) && !text.contains(' ')
            });
            self.add("variables", names);
        }
    }

    /// The keys and fixed values below a place in the JSON Schema, whatever its definitions are called.
    fn add_settings(&mut self, place: &str, schema: &Json, root: &Json) {
        if let Some(target) = schema["$ref"].as_str() {
            self.add_settings(place, root.pointer(&target[1..]).unwrap(), root);
        }
        // Each kind, dynamics and type of model has settings of its own.
        let tags = [
            "/if/properties/kind/const",
            "/properties/dynamics/anyOf/0/const",
            "/properties/type/anyOf/0/const",
        ];
        let tag = tags.iter().find_map(|at| schema.pointer(at)?.as_str());
        let place = tag.map_or(place.to_owned(), |tag| format!("{place}({tag})"));
        let list = |word: &str| schema[word].as_array().into_iter().flatten();
        let values = list("enum").chain([&schema["const"]]);
        self.add(
            &format!("values of {place}"),
            values.filter_map(Json::as_str),
        );
        for (key, inner) in schema["properties"].as_object().into_iter().flatten() {
            self.add(&format!("settings of {place}"), [key]);
            self.add_settings(&format!("{place}.{key}"), inner, root);
        }
        let forms = list("anyOf").chain(list("oneOf")).chain(list("allOf"));
        for inner in forms.chain(
            ["then", "else", "items"]
                .iter()
                .filter_map(|w| schema.get(w)),
        ) {
            self.add_settings(&place, inner, root);
        }
        if let Some(inner) = schema.get("additionalProperties") {
            self.add_settings(&format!("{place}.*"), inner, root);
        }
    }

    /// The keys below a place in a JSON value, and the words that say how a task or a claim ended.
    fn add_keys(&mut self, place: &str, value: &Json) {
        for item in value.as_array().into_iter().flatten() {
            self.add_keys(place, item);
        }
        for (key, inner) in value.as_object().into_iter().flatten() {
            self.add(&format!("keys of {place}"), [key]);
            match key.as_str() {
                "status" | "action" | "verdict" => {
                    self.add(&format!("values of {place} .{key}"), inner.as_str());
                }
                // The keys of these maps are the user's own names.
                "axes" | "outputs" | "producers" => {}
                _ => self.add_keys(&format!("{place} .{key}"), inner),
            }
        }
    }

    /// What a command prints under `--json`, whatever it exits with.
    fn add_json(&mut self, project: &Project, command: &str, flags: &[&str]) {
        let words = Vec::from_iter(command.split(' '));
        let printed = project.effortlab(&[&words, flags, &["--json"]].concat());
        self.add_keys(&format!("{command} --json"), &printed.json());
    }

    /// The outputs of each stage with their columns and metrics, and the report's files with theirs.
    fn add_columns(&mut self, project: &Project) {
        let header = |csv: &str| {
            let mut reader = csv::Reader::from_reader(csv.as_bytes());
            reader.headers().unwrap().clone()
        };
        let mut targets = BTreeSet::new();
        for (_, task) in project.run(&[]).tasks() {
            let outputs = task["outputs"].as_object().unwrap().keys();
            targets
                .extend(outputs.map(|name| format!("{}.{name}", task["stage"].as_str().unwrap())));
        }
        for target in targets {
            let shown = project.effortlab(&["show", &target, "--format", "csv"]);
            self.add(
                &format!("columns of {target}"),
                &header(&shown.exits(0).stdout),
            );
            if target.ends_with(".metrics") {
                for row in project.show(&target) {
                    for column in ["metric", "statistic"] {
                        self.add(
                            &format!("values of {target} {column}"),
                            row[column].as_str(),
                        );
                    }
                }
            }
        }
        for path in files_below(&project.path("results")) {
            let name = path
                .strip_prefix(project.path(""))
                .unwrap()
                .to_str()
                .unwrap();
            let is_hidden = name.contains("/.");
            self.add("files of the report", (!is_hidden).then_some(name));
            if name.ends_with(".csv") {
                self.add(&format!("columns of {name}"), &header(&project.read(name)));
            }
        }
    }
}

/// Keys that the schema does not describe. An unknown one is refused, so these exist if they validate.
const PROJECT_SETTINGS: &str = "
cache: store
remote: none
push: false
jobs: 1
mirrors: [data]
offline: true
executor: slurm
slurm: {partition: main, arguments: [], retries: 1, max_jobs: 1, outage_seconds: 1}
";
const RANGES: &str = "
version: 1
stages:
  rows:
    kind: load
    path: rows.csv
    matrix:
      skip: {from: 0, to: 1, step: 1, scale: linear}
      footer: {from: 0, to: 2, count: 2, scale: geometric, toward: 4}
    skip: $skip
    footer: $footer
";

#[test]
fn the_settings_outside_the_schema_are_still_accepted() {
    let project = Project::new(RANGES).with("rows.csv", "x\n1\n");
    project.write("effortlab.yaml", PROJECT_SETTINGS);
    project.effortlab(&["validate"]).exits(0);
    project.edit("effortlab.yaml", "retries", "tries");
    project.effortlab(&["validate"]).exits(2).says("tries");
}

/// Tasks that warn, are skipped, fail or cannot be repeated, for the keys that only they give.
const UNRELIABLE: &str = r#"
version: 1
params: {status: 0, optional: true}
stages:
  absent: {kind: load, path: absent.csv, optional: $optional}
  rows: {kind: load, path: rows.csv}
  people: {kind: prepare, data: rows, label: y, groups: {g: {}}}
  random:
    kind: command
    run: [sh, -c, "echo x > t.csv; od -An -N6 -tu2 /dev/urandom | tr -d ' ' >> t.csv; exit ${status}"]
    outputs: {t: table}
claims:
  - {name: Untested, value: {from: absent, column: x}, above: 0}
  - {name: Undefined, value: {from: rows, column: y, where: {g: b}}, above: 0}
  - {name: Wrong, value: {from: random, column: x}, below: 0}
"#;

fn current() -> Interface {
    let (mut found, project) = (Interface::default(), released_project(super::PROJECTS[0]));
    project.edit(
        "pipeline.yaml",
        "intervals: {",
        "improved_score: true\n    intervals: {",
    );
    found.add_command(&project, &[]);
    found.add_variables();
    project.effortlab(&["lock"]).exits(0);
    let schema = project.effortlab(&["schema"]).exits(0).json();
    found.add_settings("pipeline", &schema, &schema);
    found.add_columns(&project);

    let remote = url::Url::from_file_path(project.path("remote")).unwrap();
    fs::create_dir(project.path("remote")).unwrap();
    let elsewhere = |cache| ["--remote", remote.as_str(), "--cache", cache];
    let changed = ["--set", "budget=2"];
    for command in [
        "validate",
        "plan",
        "run",
        "check",
        "lock",
        "cache stats",
        "cache gc",
    ] {
        found.add_json(&project, command, &[]);
    }
    found.add_json(&project, "cache push", &elsewhere("cache"));
    found.add_json(&project, "cache pull", &elsewhere("pulled"));
    for command in ["plan", "run"] {
        found.add_json(&project, command, &elsewhere("fetched"));
    }
    for command in ["plan", "run", "diff", "check"] {
        found.add_json(&project, command, &changed);
    }
    project.edit("pipeline.yaml", "kind: split", "kind: spilt");
    found.add_json(&project, "validate", &[]);

    let project = Project::new(UNRELIABLE).with("rows.csv", "g,y\na,1\nb,\n");
    for command in ["plan", "run", "check"] {
        found.add_json(&project, command, &[]);
        found.add_json(&project, command, &["--set", "status=1"]);
    }
    found.add_json(&project, "plan", &["--set", "optional=false"]);
    found.add_json(&project, "check", &["--no-lock"]);
    found.add_json(&project, "cache verify", &["--recompute", "all"]);
    found
}

#[test]
fn no_released_name_is_gone() {
    let file = repository("tests/fixtures/release/interface.txt");
    let (found, mut gone) = (current(), Vec::new());
    for line in fs::read_to_string(&file).unwrap().lines() {
        let (scope, names) = line.split_once(": ").unwrap();
        let exists = |name: &&str| found.0.get(scope).is_some_and(|all| all.contains(*name));
        let missing = names.split(", ").filter(|name| !exists(name));
        gone.extend(missing.map(|name| format!("{scope}: {name}")));
    }
    assert!(gone.is_empty(), "released, and gone:\n{}", gone.join("\n"));
    if std::env::var_os("EFFORTLAB_PIN").is_some() {
        let pages = files_below(&repository("docs")).into_iter();
        let pages = pages.filter(|page| page.extension().is_some_and(|ending| ending == "md"));
        let manual = String::from_iter(pages.map(|page| fs::read_to_string(page).unwrap()));
        let words = |text: &str| -> BTreeSet<String> {
            let is_break = |c: char| !(c.is_alphanumeric() || c == '_' || c == '-');
            text.split(is_break).map(String::from).collect()
        };
        // The manual writes each name as code.
        let shown = words(
            &manual
                .split('`')
                .skip(1)
                .step_by(2)
                .collect::<Vec<_>>()
                .join(" "),
        );
        let line = |(scope, mut names): (String, BTreeSet<String>)| {
            names.retain(|name| words(name).is_subset(&shown));
            (!names.is_empty()).then(|| format!("{scope}: {}\n", Vec::from_iter(names).join(", ")))
        };
        fs::write(
            file,
            String::from_iter(found.0.into_iter().filter_map(line)),
        )
        .unwrap();
    }
}
