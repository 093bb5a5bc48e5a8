//! A metric's note is stored as data, and reaches people, queries and selections in words.

use crate::project::Project;

/// Each name would read as clauses of a note, and equalized odds has no row that names a group.
const STUDY: &str = "version: 1
stages:
  rows: {kind: load, path: rows.csv}
  people: {kind: prepare, data: rows, label: {column: y, favourable: 1}, groups: {g: {}}, keep: [score]}
  fit: {kind: train, data: people, model: {type: scores, column: score, accept: {at_least: 1}}}
  audit: {kind: evaluate, model: fit, data: people, measures: [equalized_odds]}
  copied: {kind: sql, inputs: {audit: audit}, query: select note from audit where statistic = 'gap'}
claims:
  - name: No gap
    value: {from: audit, where: {note: 'highest: a; lowest: b; lowest: c rests on one person', statistic: gap}}
    below: 0.1
";

#[test]
fn the_groups_behind_a_gap_keep_their_names_whatever_those_say() {
    let [high, low] = ["a; lowest: b", "c rests on one person"];
    let rows = format!("{high},1,1\n{high},0,0\n{low},1,0\n{low},0,0\n").repeat(2);
    let project = Project::new(STUDY).with("rows.csv", format!("g,y,score\n{rows}"));
    let checked = project.effortlab(&["check", "--json"]).exits(3).json();
    let groups = &checked["claims"][0]["cells"][0]["findings"][0]["groups"];
    assert_eq!([&groups[0]["name"], &groups[1]["name"]], [high, low]);
    assert!(groups[2].is_null());

    let words = format!("highest: {high}; lowest: {low}");
    assert_eq!(project.show("copied")[0]["note"], words);
    assert!(project.show("audit").iter().any(|row| row["note"] == words));
}
