//! A program gets its arguments as they are written.
#![cfg(unix)]

use crate::project::Project;

const ECHO: &str = "echo \"$@\"; cat settings.json; printf 'a\\n1\\n' > r.csv";

fn project(params: &str, arguments: &str, more: &str) -> Project {
    Project::new(&format!(
        "version: 1
params: {{{params}}}
stages:
  c: {{kind: command, run: [sh, a.sh, {arguments}], files: [a.sh], outputs: {{r: table}}, {more}}}"
    ))
    .with("a.sh", ECHO)
}

fn log(project: &Project, flags: &[&str]) -> String {
    let arguments = [&["show", "c", "--log"], flags].concat();
    project.effortlab(&arguments).exits(0).stdout
}

#[test]
fn numbers_and_flags_keep_their_spelling_by_every_route() {
    let long = "123456789012345678901234567890123456789012345";
    for word in [
        "3.10", "1.0", "010", "1e3", "0x1F", "+1", ".5", "True", "yes", long, "7",
    ] {
        let project = project(
            &format!("direct: {word}, set: 0, joined: 'v${{direct}}'"),
            &format!("{word}, $direct, $set, $axis, $named.label, $joined, '-${{set}}'"),
            &format!("matrix: {{axis: [{word}], named: {{{word}: x}}}}"),
        );
        let log = log(&project, &["--set", &format!("set={word}")]);
        let expected = format!("{word} {word} {word} {word} {word} v{word} -{word}");
        assert_eq!(log.lines().nth(1), Some(expected.as_str()));
    }
}

#[test]
fn settings_keep_their_types_and_their_text_its_spelling() {
    let project = project("v: 3.10", "x", "settings: {number: $v, text: ['py${v}']}");
    assert!(log(&project, &[]).contains(r#"{"number":3.1,"text":["py3.10"]}"#));
}

#[test]
fn an_argument_that_reads_the_same_either_way_keeps_its_type_in_the_key() {
    let project = project("", "7, 0.5, true, 1.0", "");
    project.effortlab(&["lock"]).exits(0);
    let lock = project.read("pipeline.lock").replace(' ', "");
    assert!(lock.contains(r#"7,0.5,true,"1.0"]"#), "{lock}");
}

#[test]
fn a_command_model_gets_its_arguments_as_written() {
    Project::new(
        "version: 1
stages:
  rows: {kind: load, path: rows.csv}
  people: {kind: prepare, data: rows, label: y, groups: {g: }, features: {x: }}
  box: {kind: train, data: people, model: {type: command, run: [sh, -c, 'echo got $$0; exit 1', 3.10]}}
  audit: {kind: evaluate, data: people, model: box, measures: [mae]}",
    )
    .with("rows.csv", "x,g,y\n1,a,0\n2,b,1\n")
    .effortlab(&["run"])
    .exits(1)
    .says("got 3.10");
}
