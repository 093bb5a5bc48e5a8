//! After any one edit to a pipeline, a warm run equals a cold one.
//!
//! The edits are derived from `tests/fixtures/versions/pipeline.yaml`, so a kind or setting that is added there is covered.
//! `EFFORTLAB_EDITS=N` tries N edits of each kind's settings instead of a few.
#![cfg(unix)]

use std::collections::{BTreeMap, BTreeSet};
use std::{fs, path::Path};

use rand_chacha::ChaCha8Rng;
use rand_core::{Rng, SeedableRng};
use serde_json::{Value as Json, json};
use serde_yaml::Value as Yaml;

use crate::project::{Project, repository};

/// The files that the pipeline reads, each with an edit that changes what it means.
const FILES: [(&str, &str, &str); 2] = [
    ("german.data", "A11 6 ", "A12 60 "),
    ("score.sh", "months - 15", "months - 25"),
];

/// The keys and list positions that lead to a node.
type Place = Vec<Yaml>;

fn children(node: &Yaml) -> Vec<(Yaml, &Yaml)> {
    match node {
        Yaml::Mapping(map) => map.iter().map(|(key, one)| (key.clone(), one)).collect(),
        Yaml::Sequence(list) => (0_u64..).map(Yaml::from).zip(list).collect(),
        _ => Vec::new(),
    }
}

/// `node` and everything below it.
fn nodes(node: &Yaml, place: Place) -> Vec<(Place, &Yaml)> {
    let below = children(node).into_iter();
    let below = below.flat_map(|(step, child)| nodes(child, [&place[..], &[step]].concat()));
    Vec::from_iter(below.chain([(place.clone(), node)]))
}

fn at<'a>(root: &'a mut Yaml, place: &[Yaml]) -> &'a mut Yaml {
    place.iter().fold(root, |node, step| match node {
        Yaml::Sequence(list) => &mut list[step.as_u64().unwrap() as usize],
        map => &mut map[step],
    })
}

/// A place's keys, without its list positions.
fn setting(place: &[Yaml]) -> Vec<&str> {
    place.iter().filter_map(Yaml::as_str).collect()
}

/// Other values for a node. Text becomes whatever the pipeline has under the same key elsewhere, which covers choices and references.
fn variants(pipeline: &Yaml, place: &Place, node: &Yaml) -> Vec<Yaml> {
    match node {
        Yaml::Bool(flag) => vec![(!flag).into()],
        Yaml::Number(number) => match number.as_i64() {
            Some(whole) => vec![(whole + 1).into(), (whole / 2).into()],
            None => vec![(number.as_f64().unwrap() / 2.0).into()],
        },
        Yaml::String(text) => {
            let all = nodes(pipeline, Place::new()).into_iter();
            let alike = all.filter(|(other, _)| setting(other).last() == setting(place).last());
            let mut texts = BTreeSet::from_iter(alike.filter_map(|(_, one)| one.as_str()));
            texts.remove(text.as_str());
            let others = texts.into_iter().take(3).map(Yaml::from);
            Vec::from_iter(others.chain([format!("{text}s").into()]))
        }
        Yaml::Sequence(list) => {
            let without = |index| Yaml::Sequence([&list[..index], &list[index + 1..]].concat());
            let reversed = Yaml::from_iter(list.iter().rev().cloned());
            Vec::from_iter((0..list.len()).map(without).chain([reversed]))
        }
        Yaml::Mapping(map) => {
            let entries = || Vec::from_iter(map.clone());
            let mut maps = vec![Vec::from_iter(entries().into_iter().rev())];
            for index in 0..map.len() {
                let (mut without, mut renamed) = (entries(), entries());
                let (key, _) = without.remove(index);
                renamed[index].0 = format!("{}s", key.as_str().unwrap_or_default()).into();
                // Only an axis's labels are free names.
                let is_axis = setting(place).iter().rev().nth(1) == Some(&"matrix");
                maps.extend([without].into_iter().chain(is_axis.then_some(renamed)));
            }
            let mapping = |entries| Yaml::Mapping(FromIterator::from_iter(entries));
            Vec::from_iter(maps.into_iter().map(mapping))
        }
        _ => Vec::new(),
    }
}

struct Experiment {
    pipeline: Yaml,
    project: Project,
    random: ChaCha8Rng,
}

impl Experiment {
    fn new() -> Self {
        let folder = repository("tests/fixtures/versions");
        let text = fs::read(folder.join("pipeline.yaml")).unwrap();
        let mut pipeline: Yaml = serde_yaml::from_slice(&text).unwrap();
        // A search starts an outside model hundreds of times. The stage `risk` still covers that family.
        let stages = &mut pipeline["stages"];
        stages["risk_audit"]["measures"] = Yaml::from_iter(["mae"]);
        let families = stages["scorer"]["matrix"]["family"].as_mapping_mut();
        families.unwrap().shift_remove("program");
        (stages.as_mapping_mut().unwrap()).shift_remove("program_recourse");

        let programs = Path::new(env!("CARGO_BIN_EXE_effortlab")).parent().unwrap();
        let path = format!("{}:{}", programs.display(), std::env::var("PATH").unwrap());
        let mut project = Project::empty().with_german().with_variable("PATH", path);
        for file in crate::project::files_below(&folder) {
            let name = file.file_name().unwrap().to_str().unwrap();
            project = project.with(name, fs::read(&file).unwrap());
        }
        crate::boosted::add_files(&project);
        Self {
            pipeline,
            project,
            random: ChaCha8Rng::seed_from_u64(0),
        }
    }

    fn stages(&self) -> Vec<String> {
        let stages = children(&self.pipeline["stages"]).into_iter();
        Vec::from_iter(stages.map(|(name, _)| name.as_str().unwrap().to_owned()))
    }

    fn kind(&self, stage: &str) -> &str {
        self.pipeline["stages"][stage]["kind"].as_str().unwrap()
    }

    /// Every edit below `section.name`, in random order: the place, and what to put there.
    fn edits(&mut self, section: &str, name: &str) -> Vec<(Place, Yaml)> {
        let mut edits = Vec::new();
        let root = vec![section.into(), name.into()];
        for (place, node) in nodes(&self.pipeline[section][name], root) {
            let others = variants(&self.pipeline, &place, node).into_iter();
            edits.extend(others.map(|other| (place.clone(), other)));
        }
        edits.retain(|(place, _)| setting(place)[2..] != ["kind"]);
        edits.sort_by_cached_key(|_| self.random.next_u32());
        edits
    }

    /// What each task of `stages` gave, and whether any came from the cache. `None` if the pipeline is refused or fails.
    fn run(&self, pipeline: &Yaml, stages: &[&str], cache: &str) -> Option<(Results, bool)> {
        let text = serde_yaml::to_string(&slice(pipeline, stages)).unwrap();
        self.project.write("pipeline.yaml", text);
        let run = self.project.effortlab(&["run", "--json", "--cache", cache]);
        let mut tasks = (run.code == Some(0)).then(|| run.tasks())?;
        tasks.retain(|(_, task)| stages.iter().any(|stage| task["stage"] == *stage));
        let reuses = tasks.iter().any(|(_, task)| task["status"] == "cached");
        let result = |(name, task): (String, Json)| {
            let result = json!([task["outputs"], task["notes"], task["warnings"]]);
            (name, result)
        };
        Some((tasks.into_iter().map(result).collect(), reuses))
    }

    fn warm_up(&self, stages: &[&str]) -> Results {
        let run = self.run(&self.pipeline, stages, "warm");
        run.unwrap_or_else(|| panic!("{stages:?} do not run")).0
    }

    /// The warm results of `stages`, which must equal the cold ones.
    #[track_caller]
    fn compare(&self, pipeline: &Yaml, stages: &[&str], edit: &str) -> Option<Results> {
        let (warm, reuses) = self.run(pipeline, stages, "warm")?;
        // Where every task was computed, the warm run is a cold one.
        if reuses {
            drop(fs::remove_dir_all(self.project.path("cold")));
            let cold = self.run(pipeline, stages, "cold").map(|(cold, _)| cold);
            assert!(
                cold.as_ref() == Some(&warm),
                "{stages:?} are stale after {edit}"
            );
        }
        Some(warm)
    }

    fn compare_edit(&self, (place, value): (Place, Yaml), stages: &[&str]) -> Option<Results> {
        let (edit, mut edited) = (
            format!("{:?} = {value:?}", setting(&place)),
            self.pipeline.clone(),
        );
        *at(&mut edited, &place) = value;
        self.compare(&edited, stages, &edit)
    }

    /// The stages that hold this text.
    fn readers(&self, text: &str) -> Vec<String> {
        let mut stages = self.stages();
        stages.retain(|stage| {
            let mut all = nodes(&self.pipeline["stages"][stage], Place::new()).into_iter();
            all.any(|(_, node)| node.as_str() == Some(text))
        });
        stages
    }
}

type Results = BTreeMap<String, Json>;

/// The stages that `stage` names, each with the setting that does.
fn references(pipeline: &Yaml, stage: &str) -> Vec<(String, String)> {
    let all = nodes(&pipeline["stages"][stage], Place::new()).into_iter();
    let named = all.filter_map(|(place, node)| {
        let (name, setting) = (node.as_str()?.split('.').next()?, setting(&place));
        let is_choice = ["kind", "dynamics", "column"].contains(setting.last()?);
        let is_stage = name != stage && pipeline["stages"].get(name).is_some();
        (is_stage && !is_choice).then(|| (setting.join("."), name.to_owned()))
    });
    named.collect()
}

/// The pipeline with only `stages` and what they need.
fn slice(pipeline: &Yaml, stages: &[&str]) -> Yaml {
    let mut pending = Vec::from_iter(stages.iter().map(|stage| stage.to_string()));
    let mut needed = BTreeSet::new();
    while let Some(stage) = pending.pop() {
        if needed.insert(stage.clone()) {
            pending.extend(
                references(pipeline, &stage)
                    .into_iter()
                    .map(|(_, name)| name),
            );
        }
    }
    let mut slice = pipeline.clone();
    let all = slice["stages"].as_mapping_mut().unwrap();
    all.retain(|name, _| needed.contains(name.as_str().unwrap()));
    slice
}

#[test]
fn an_edit_to_a_stage_leaves_none_of_its_tasks_stale() {
    let count = std::env::var("EFFORTLAB_EDITS").map_or(4, |count| count.parse().unwrap());
    let mut experiment = Experiment::new();
    let mut by_kind: BTreeMap<String, Vec<_>> = BTreeMap::new();
    for stage in experiment.stages() {
        let edits = experiment.edits("stages", &stage).into_iter();
        let of_kind = by_kind.entry(experiment.kind(&stage).into()).or_default();
        of_kind.extend(edits.map(|edit| (stage.clone(), edit)));
    }
    let mut warm = BTreeSet::new();
    for (kind, mut edits) in by_kind {
        edits.sort_by_cached_key(|_| experiment.random.next_u32());
        let valid = edits.into_iter().filter_map(|(stage, edit)| {
            if warm.insert(stage.clone()) {
                experiment.warm_up(&[&stage]);
            }
            experiment.compare_edit(edit, &[&stage])
        });
        assert!(valid.take(count).count() > 0, "no edit of `{kind}` runs");
    }
}

#[test]
fn a_changed_input_reaches_its_reader_through_every_setting_that_names_a_stage() {
    let mut experiment = Experiment::new();
    // For each kind and setting, the reader that needs the fewest stages.
    let mut cases = BTreeMap::new();
    let mut stages = experiment.stages();
    stages.sort_by_cached_key(|stage| {
        children(&slice(&experiment.pipeline, &[stage])["stages"]).len()
    });
    for reader in stages {
        for (setting, source) in references(&experiment.pipeline, &reader) {
            let case = cases.entry((experiment.kind(&reader).to_owned(), setting));
            case.or_insert((source, reader.clone()));
        }
    }
    for (source, reader) in BTreeSet::from_iter(cases.into_values()) {
        let (both, edits) = ([&*source, &*reader], experiment.edits("stages", &source));
        let before = experiment.warm_up(&both);
        let is_readers = |name: &String| name.split('[').next() == Some(&reader);
        let readers = |results: &Results| {
            Vec::from_iter(
                results
                    .clone()
                    .into_iter()
                    .filter(|(name, _)| is_readers(name)),
            )
        };
        let valid = (edits.into_iter()).filter_map(|edit| experiment.compare_edit(edit, &both));
        // One edit that reaches the reader shows that its key holds this input.
        for after in valid.take(4) {
            if readers(&after) != readers(&before) {
                break;
            }
        }
    }
}

#[test]
fn an_edit_to_a_param_or_a_file_leaves_nothing_stale() {
    let mut experiment = Experiment::new();
    let params = children(&experiment.pipeline["params"]).into_iter();
    for param in Vec::from_iter(params.map(|(name, _)| name.as_str().unwrap().to_owned())) {
        let readers = experiment.readers(&format!("${param}"));
        let readers = Vec::from_iter(readers.iter().map(String::as_str));
        let before = experiment.warm_up(&readers);
        for edit in experiment.edits("params", &param) {
            assert_ne!(experiment.compare_edit(edit, &readers).unwrap(), before);
        }
    }
    for (file, old, new) in FILES {
        let readers = experiment.readers(file);
        let mut readers = Vec::from_iter(readers.iter().map(String::as_str));
        readers.push("risk_audit");
        let before = experiment.warm_up(&readers);
        experiment.project.edit(file, old, new);
        let after = experiment.compare(&experiment.pipeline, &readers, file);
        assert_ne!(after.unwrap(), before);
    }
}

#[test]
fn a_caption_names_the_file_that_is_missing_now() {
    let project = Project::new(
        "version: 1
stages:
  raw: {kind: load, path: first.csv, optional: true}
  summary: {kind: report, sections: [{title: Ages, histogram: {from: raw, x: age}}]}
",
    );
    project.run(&[]);
    project.edit("pipeline.yaml", "first.csv", "second.csv");
    project.run(&[]);
    let page = project.read("results/pipeline/report.md");
    assert!(
        page.contains("second.csv") && !page.contains("first.csv"),
        "{page}"
    );
}
