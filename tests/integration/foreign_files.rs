//! No command replaces or removes a file that effortlab did not write, or that another pipeline did.

use std::fs;

use crate::gate::{PEOPLE, STAGES, project};
use crate::project::Project;

const CLAIM: &str =
    "claims: [{name: Even, value: {from: audit, where: {statistic: ratio}}, above: 0}]\n";

fn report(stage: &str, title: &str, statistic: &str) -> String {
    let table = format!("{{from: audit, where: {{statistic: {statistic}}}}}");
    format!("  {stage}: {{kind: report, sections: [{{title: {title}, table: {table}}}]}}\n")
}

#[test]
fn a_flag_or_a_lock_never_replaces_a_users_file() {
    let project = project(&(report("page", "Rates", "overall") + CLAIM));
    for (name, arguments) in [
        ("report.md", &["run", "--out=."][..]),
        ("tables/rates.csv", &["check", "--out=."]),
        ("notes.md", &["check", "--summary=notes.md"]),
        ("tests.xml", &["check", "--junit=tests.xml"]),
        ("index.html", &["check", "--index=index.html"]),
        ("data.json", &["run", "--trace=data.json"]),
        ("pipeline.lock", &["lock"]),
    ] {
        project.write(name, "[\n{\"mine\": 1}]");
        project.effortlab(arguments).exits(2).says(name);
        assert_eq!(project.read(name), "[\n{\"mine\": 1}]");
        fs::remove_file(project.path(name)).unwrap();
        // What it wrote itself, it replaces.
        project.effortlab(arguments).exits(0);
        project.effortlab(arguments).exits(0);
        fs::remove_dir_all(project.path("tables")).ok();
    }
}

#[test]
fn an_edited_table_is_neither_replaced_nor_removed() {
    let project = project(&report("page", "Rates", "overall"));
    let table = "results/pipeline/tables/rates.tex";
    project.run(&[]);
    project.write(table, project.read(table).replace('\n', "\r\n"));
    project.run(&["--set", "favourable=0"]);
    project.write(table, "mine");
    project.effortlab(&["run"]).exits(2).says("was edited");
    project.edit("pipeline.yaml", "Rates", "Shares");
    project.run(&[]);
    assert_eq!(project.read(table), "mine");
    assert!(!project.path("results/pipeline/tables/rates.csv").exists());
}

#[test]
fn pipelines_keep_out_of_each_others_results() {
    let project = Project::empty().with("effortlab.yaml", "jobs: 1");
    for (folder, title) in [("a", "First"), ("b", "Second")] {
        let pipeline = format!("{STAGES}{}{CLAIM}", report("page", title, "overall"));
        project.write(&format!("{folder}/pipeline.yaml"), pipeline);
        project.write(&format!("{folder}/people.csv"), PEOPLE);
        project.run(&[&format!("{folder}/pipeline.yaml")]);
    }
    assert!(project.path("results/pipeline/tables/first.tex").exists());
    assert!(
        project
            .path("results/pipeline-in-b/tables/second.tex")
            .exists()
    );
    for flag in [
        "--out=out",
        "--junit=j.xml",
        "--summary=s.md",
        "--index=i.html",
    ] {
        project
            .effortlab(&["check", "a/pipeline.yaml", flag])
            .exits(0);
        (project
            .effortlab(&["check", "b/pipeline.yaml", flag])
            .exits(2))
        .says("holds the results of another pipeline");
    }
    assert!(project.read("out/report.md").contains("First"));
    fs::rename(project.path("a"), project.path("renamed")).unwrap();
    project
        .effortlab(&[
            "check",
            "renamed/pipeline.yaml",
            "--out=out",
            "--junit=j.xml",
        ])
        .exits(0);
}

#[test]
fn a_profile_does_not_take_the_lock_of_a_pipeline_named_like_it() {
    let project = project("profiles: {full: {favourable: 0}}\n").with("pipeline.full.yaml", STAGES);
    project.effortlab(&["lock", "pipeline.full.yaml"]).exits(0);
    (project.effortlab(&["lock", "--profile=full"]).exits(2))
        .says("also the lock file of pipeline.full.yaml");
    project
        .effortlab(&["check", "pipeline.full.yaml", "--locked"])
        .exits(0);
}

#[test]
fn a_run_of_one_report_leaves_the_others_files_even_under_one_title() {
    let project = project(&(report("one", "Rates", "overall") + &report("two", "Rates", "gap")));
    let tables = || {
        ["rates", "rates-2"]
            .map(|name| project.read(&format!("results/pipeline/tables/{name}.csv")))
    };
    project.run(&[]);
    let whole = tables();
    for stage in ["one", "two"] {
        project.run(&["pipeline.yaml", stage]);
        assert_eq!(tables(), whole);
    }
}

#[test]
fn a_steps_summary_keeps_other_text_and_each_pipelines_last_verdict() {
    let project = project(CLAIM)
        .with("other.yaml", format!("{STAGES}{CLAIM}"))
        .with("step.md", "Built.\n");
    let project = project.with_variable("GITHUB_STEP_SUMMARY", "step.md");
    for (more, code) in [("pipeline.yaml", 0), ("other.yaml", 0), ("--locked", 3)] {
        project
            .effortlab(&["check", "--summary=step.md", more])
            .exits(code);
    }
    let text = project.read("step.md");
    let headlines = Vec::from_iter(
        (text.lines().filter(|line| line.starts_with("## ")))
            .filter_map(|line| line.split_once(':'))
            .map(|(head, _)| head),
    );
    assert_eq!(headlines, ["## ❌ pipeline failed", "## ✅ other passed"]);
    assert!(text.starts_with("Built.\n"));
}

#[test]
fn gc_and_verify_remove_only_what_has_a_name_of_the_stores() {
    let project = project("");
    project.run(&[]);
    let hash = "ab".repeat(32);
    let areas = [
        "objects",
        "records",
        "sources",
        "manifests",
        "locked",
        "running",
        "evictions",
        "jobs",
    ];
    let names = [
        "survey.csv",
        ".tmp-notes",
        &format!("{hash}.bak"),
        &format!("old/{hash}"),
    ];
    let paths = areas.map(|area| names.map(|name| format!("cache/v1/{area}/{name}")));
    let ours = [
        "cache/v1/jobs/effortlab-0123abcd/1/0.log",
        "cache/v1/objects/ab/.tmp-0123456789ab",
    ];
    for path in paths.iter().flatten().map(String::as_str).chain(ours) {
        project.write(path, "mine");
        let file = fs::File::options().write(true).open(project.path(path));
        file.unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    }
    project.effortlab(&["cache", "verify"]).exits(0);
    project
        .effortlab(&["cache", "gc", "--older-than=1d"])
        .exits(0);
    assert!(
        paths
            .iter()
            .flatten()
            .all(|path| project.read(path) == "mine")
    );
    assert!(!ours.iter().any(|path| project.path(path).exists()));
}
