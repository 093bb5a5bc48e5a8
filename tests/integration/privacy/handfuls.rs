//! What files that are passed on hold of a handful of private people, under default settings.

use crate::cache::address;
use crate::project::Project;

/// Four large departments, and a board of three of whom nobody is accepted.
fn rows() -> String {
    let row = |id: usize| {
        let (sex, label) = (["F", "M"][id / 4 % 2], (id % 3).min(1));
        match id {
            0..3 => format!("MARKED,{sex},{label},0\n"),
            _ => format!("d{},{sex},{label},{}\n", id % 4, usize::from(id % 7 < 4)),
        }
    };
    "dept,sex,y,d\n".to_owned() + &String::from_iter((0..400).map(row))
}

fn project(audit: &str, rest: &str) -> Project {
    use sha2::Digest as _;
    let pin = hex::encode(sha2::Sha256::digest(rows()));
    Project::new(&format!(
        "version: 1
stages:
  rows: {{kind: load, path: data.csv, sha256: '{pin}'}}
  people: {{kind: prepare, data: rows, label: {{column: y, favourable: 1}}, groups: {{dept: , sex: }}, keep: [d]}}
  fit: {{kind: train, data: people, model: {{type: scores, column: d, accept: {{at_least: 0.5}}}}}}
  audit: {{kind: evaluate, model: fit, data: people, measures: [equal_opportunity, precision], {audit}}}
{rest}"
    ))
    .with("data.csv", rows())
}

#[test]
fn a_lock_keeps_the_large_groups_of_every_attribute() {
    let project = project("", "");
    project.effortlab(&["lock"]).exits(0);
    let lock = project.read("pipeline.lock");
    assert!(!lock.contains("MARKED"));
    let kept = |groups: &[&str]| {
        let name = |group: &str| format!("equal_opportunity attribute={group}");
        groups
            .iter()
            .filter(|group| lock.contains(&name(group)))
            .count()
    };
    assert_eq!(kept(&["sex group=F", "sex group=M", "sex gap"]), 3);
    assert_eq!(
        kept(&[
            "dept group=d0",
            "dept group=d1",
            "dept group=d2",
            "dept group=d3"
        ]),
        3
    );
}

#[test]
fn a_summary_gives_a_claim_s_values_only_if_the_lock_would() {
    let claim = |attribute| {
        let rows = format!("metric: equal_opportunity, attribute: {attribute}, statistic: group");
        format!(
            "  - {{name: By {attribute}, value: {{from: audit, where: {{{rows}}}, every: group}}, above: 0.9}}\n"
        )
    };
    let project = project(
        "min_group: 0",
        &format!("claims:\n{}{}", claim("dept"), claim("sex")),
    );
    let checked = project.effortlab(&["check", "--summary", "s.md", "--junit", "j.xml"]);
    checked.exits(3).says("MARKED");
    for text in [project.read("s.md"), project.read("j.xml")] {
        assert!(
            !text.contains("MARKED") && text.contains("5 of 5 values not met"),
            "{text}"
        );
        assert!(text.contains("group=F"), "{text}");
    }
}

#[test]
fn an_export_serves_a_teammate_without_the_data() {
    let [author, teammate] = [(); 2].map(|()| project("share: [metrics], suppress: 10", ""));
    let remote = format!("{}/kept", address(&author));
    author.effortlab(&["lock"]).exits(0);
    let trial = author.effortlab(&["cache", "push", "--dry-run", "--remote", &remote]);
    trial.exits(0).says("would push 1 result");
    assert!(!author.path("kept").exists());
    author
        .effortlab(&["check", "--export-shared", "kept"])
        .exits(0);
    std::fs::remove_file(teammate.path("data.csv")).unwrap();
    let teammate = teammate.with_variable("EFFORTLAB_REMOTE", remote);
    assert_eq!(teammate.show("audit"), author.show("audit"));
}

#[test]
fn neither_a_draft_nor_public_json_quotes_a_stray_cell() {
    let row = |id: usize| match id {
        0 => "F,1,MARKED,1\n".to_owned(),
        _ => format!(
            "{},{},{},{}\n",
            ["F", "M"][id % 2],
            id / 2 % 2,
            100 + id % 50,
            id % 17
        ),
    };
    let rows = "sex,y,pay,years\n".to_owned() + &String::from_iter((0..200).map(row));
    let project = Project::empty().with("data.csv", rows);
    let init = [
        "init",
        "--from",
        "data.csv",
        "--label",
        "y",
        "--favourable",
        "1",
        "--group",
        "sex",
    ];
    project.effortlab(&init).exits(0).says("MARKED");
    assert!(!project.read("pipeline.yaml").contains("MARKED"));

    project.write(
        "pipeline.yaml",
        "version: 1
stages:
  rows: {kind: load, path: data.csv}
  sum: {kind: sql, inputs: {rows: rows}, query: select cast(pay as double) as pay from rows}",
    );
    project
        .effortlab(&["run", "--json"])
        .exits(1)
        .says("MARKED");
    let project = project.with_variable("EFFORTLAB_PUBLIC_LOG", "true");
    let public = project.effortlab(&["run", "--json"]).exits(1);
    assert!(!(public.stdout + &public.stderr).contains("MARKED"));
}
