//! Each refusal by its name: its message is pinned, and its advice leads to the right value.
#![cfg(unix)]

mod claims;
mod files;
mod models;
mod populations;
mod queries;
mod settings;
mod untidy;

use std::fs;

use effortlab_doubt::DoubtName;
use serde_json::Value as Json;
use strum::VariantArray;

use crate::project::{Project, files_below, repository};

/// What the program said when it refused a project.
struct Refusal<'a> {
    project: &'a Project,
    message: String,
}

/// The command fails for the doubt that `snapshot` starts with, and for the same one from a full cache.
#[track_caller]
fn refused<'a>(project: &'a Project, snapshot: &str, arguments: &[&str]) -> Refusal<'a> {
    let [message, again] = [(); 2].map(|()| {
        let outcome = project.effortlab(&[arguments, &["--quiet"]].concat());
        assert_ne!(outcome.code, Some(0), "{outcome:?}");
        let said = (outcome.stdout + &outcome.stderr)
            .replace(project.path("").to_str().unwrap(), "/project/");
        // The underline of a path is as long as the temporary folder's name.
        match said.contains("/project/") {
            true => said.replace('^', ""),
            false => said,
        }
    });
    let name = snapshot.split('.').next().unwrap();
    assert!(message.contains(&format!("[{name}]")), "{message}");
    assert_eq!(message, again);
    insta::with_settings!({prepend_module_to_snapshot => false, omit_expression => true}, {
        insta::assert_snapshot!(snapshot, message);
    });
    Refusal { project, message }
}

impl Refusal<'_> {
    /// Takes the `advice` that the message gives, by an edit of the pipeline.
    #[track_caller]
    fn follow(&self, advice: &str, old: &str, new: &str) {
        assert!(self.message.contains(advice), "{}", self.message);
        self.project.edit("pipeline.yaml", old, new);
    }
}

/// The mean of the column `x` in each group of the column `g`, with more settings for `load` and `prepare`.
fn means_of(load: &str, prepare: &str) -> Project {
    Project::new(&format!(
        "version: 1
stages:
  rows:
    kind: load
    path: data
    {load}
  people:
    kind: prepare
    data: rows
    label: x
    groups: {{g: }}
    {prepare}
  audit: {{kind: evaluate, data: people, measures: [mean_label]}}
"
    ))
}

/// Each group's value in the stage `audit`, which must run without a warning.
#[track_caller]
fn by_group(project: &Project) -> Json {
    let rows = project
        .effortlab(&["show", "audit", "--json"])
        .quietly()
        .rows();
    let groups = rows.iter().filter(|row| row["statistic"] == "group");
    let pair = |row: &Json| {
        (
            row["group"].as_str().unwrap().to_owned(),
            row["value"].clone(),
        )
    };
    Json::Object(groups.map(pair).collect())
}

#[test]
fn every_name_has_a_row_in_the_reference_and_a_pinned_message() {
    let page = fs::read_to_string(repository("docs/reference/doubts.md")).unwrap();
    let rows = page
        .lines()
        .filter_map(|row| row.strip_prefix("| `")?.split_once('`'));
    let mut documented = Vec::from_iter(rows.map(|(name, _)| name.to_owned()));
    let snapshots = files_below(&repository("tests/integration/doubts/snapshots"));
    let stem =
        |path: &std::path::PathBuf| Some(path.file_name()?.to_str()?.split('.').next()?.to_owned());
    let mut pinned = Vec::from_iter(snapshots.iter().filter_map(stem));
    let mut names = Vec::from_iter(DoubtName::VARIANTS.iter().map(ToString::to_string));
    for list in [&mut documented, &mut pinned, &mut names] {
        list.sort();
        list.dedup();
    }
    assert_eq!(documented, names);
    assert_eq!(pinned, names);
}

#[test]
fn allow_takes_only_a_known_name_with_a_reason() {
    for (allow, message) in [
        ("{totals-rows: Sums are people.}", "totals-row"),
        ("{totals-row: true}", "reason"),
        ("{totals-row: yes}", "reason in words"),
        ("{totals-row: REASON}", "reason in words"),
        ("[totals-row]", "allow"),
        ("{null-bound: It is meant.}", "cannot be allowed"),
    ] {
        let project = means_of(&format!("allow: {allow}"), "");
        project.effortlab(&["validate"]).exits(2).says(message);
    }
}

#[test]
fn an_allowed_doubt_has_its_reason_in_the_report_and_returns_when_the_line_goes() {
    let allow = "allow: {lookalike-groups: These are two dialects.}";
    let project = means_of("", allow).with("data", "g,x\nF,1\nf,2\nF,5\n");
    project.write(
        "pipeline.yaml",
        project.read("pipeline.yaml") + "  page: {kind: report}\n",
    );
    assert_eq!(by_group(&project), serde_json::json!({"F": 3.0, "f": 2.0}));
    project.run(&[]);
    project.notes("people").says("allowed lookalike-groups");
    project.edit("pipeline.yaml", "two dialects", "two tongues");
    assert_eq!(project.run(&[]).quietly().ran(), [""; 0]);
    for page in ["report.html", "report.md"] {
        assert!(
            project
                .read(&format!("results/pipeline/{page}"))
                .contains("These are two tongues.")
        );
    }
    project.edit("pipeline.yaml", "allow:", "# allow:");
    project
        .effortlab(&["run"])
        .exits(1)
        .says("[lookalike-groups]");
    assert!(
        !project
            .read("results/pipeline/report.md")
            .contains("These are two tongues.")
    );
}
