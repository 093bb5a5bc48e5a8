//! Groups and codes whose names could be taken for one another.

use crate::project::Project;

fn project(data: &str, settings: &str) -> Project {
    let pipeline = format!(
        "version: 1
stages:
  file: {{kind: load, path: people.csv, header: true}}
  people: {{kind: prepare, data: file, label: {{column: y, favourable: 1}}, {settings}}}
  rates: {{kind: evaluate, data: people, measures: [base_rate]}}"
    );
    Project::new(&pipeline).with("people.csv", data)
}

#[test]
fn combinations_that_would_read_alike_stay_apart() {
    let data = "a,b,y\nA & B,C,1\nA,B & C,0\nA & B,D,1\n";
    let people = project(data, "groups: {a: , b: , both: {of: [a, b]}}").show("people");
    let names = Vec::from_iter(people.iter().map(|row| &row["both"]));
    assert_eq!(names, ["(A & B) & C", "A & (B & C)", "A & B & D"]);
}

#[test]
fn a_number_names_its_own_group_and_is_refused_where_it_matches_two() {
    let data = "code,y\n007,1\n007,1\n7,1\n7,0\n";
    let rates = project(data, "groups: {code: {reference: 7}}").show("rates");
    let padded = rates
        .iter()
        .find(|row| row["statistic"] == "ratio" && row["group"] == "007");
    assert_eq!(padded.unwrap()["value"], 2.0);
    for settings in [
        "filter: [{column: code, in: 7}]",
        "features: {code: {levels: [7]}}",
    ] {
        let project = project(data, &format!("groups: {{code: }}, {settings}"));
        project
            .effortlab(&["run"])
            .exits(1)
            .says("`7` stands for both `007` and `7`");
    }
}
