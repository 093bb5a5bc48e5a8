//! The pipeline language: axes, references, includes, params, and the messages for their faults.

use crate::project::Project;

/// Made-up people, and a split of them for each seed.
const PEOPLE: &str = "\
version: 1
params: {share: 0.5, file: rows.csv}
stages:
  rows: {kind: load, path: $file}
  people: {kind: prepare, data: rows, label: y, groups: {g: {protected: a}}, features: {x: }}
  parts: {kind: split, data: people, matrix: {seed: [1, 2]}, train: $share, seed: $seed}
";

/// A project with [`PEOPLE`] and more stages.
pub fn project(more: &str) -> Project {
    let rows: String = (0..40)
        .map(|i| format!("{},{},{}\n", i % 7, ["a", "b"][i % 2], i % 7 * 2 + i % 3))
        .collect();
    Project::new(&format!("{PEOPLE}{more}")).with("rows.csv", format!("x,g,y\n{rows}"))
}

fn tasks_of(project: &Project, stage: &str) -> Vec<String> {
    let names = project
        .effortlab(&["plan", "--json"])
        .exits(0)
        .tasks()
        .into_iter()
        .map(|(name, _)| name);
    names
        .filter_map(|name| Some(name.strip_prefix(stage)?.to_owned()))
        .collect()
}

#[track_caller]
fn refused(more: &str, messages: &[&str]) {
    messages.iter().fold(
        project(more).effortlab(&["validate"]).exits(2),
        |outcome, text| outcome.says(text),
    );
}

const FIT: &str = "  fit: {kind: train, data: parts.train, matrix: {alpha: [1, 10]}, model: {type: ridge, alpha: $alpha}}\n";

#[test]
fn axes_are_inherited_and_joined_on_equal_names() {
    let project = project(&format!(
        "{FIT}  audit: {{kind: evaluate, model: fit, data: parts.test, measures: [mae]}}"
    ));
    let expected = [
        "[alpha=1,seed=1]",
        "[alpha=10,seed=1]",
        "[alpha=1,seed=2]",
        "[alpha=10,seed=2]",
    ];
    assert_eq!(tasks_of(&project, "audit"), expected);
}

#[test]
fn a_pin_drops_its_axis_and_a_list_narrows_it() {
    let audit = |pin| {
        format!(
            "{FIT}  audit: {{kind: evaluate, model: {{from: fit, where: {pin}}}, data: parts.test, measures: [mae]}}"
        )
    };
    assert_eq!(
        tasks_of(&project(&audit("{alpha: 1e1}")), "audit"),
        ["[seed=1]", "[seed=2]"]
    );
    assert_eq!(
        tasks_of(&project(&audit("{alpha: [10]}")), "audit"),
        ["[alpha=10,seed=1]", "[alpha=10,seed=2]"]
    );
    refused(
        &audit("{alpha: 2}"),
        &["`2` is not a label of the axis `alpha`"],
    );
    refused(&audit("{alfa: 1}"), &["did you mean `alpha`?"]);
}

#[test]
fn a_reference_may_depend_on_an_own_or_an_inherited_axis() {
    let project = project(
        "  whole: {kind: split, data: people, train: 0.9, shuffle: false}
  fit: {kind: train, matrix: {on: [parts, whole]}, data: '${on}.train', model: {type: linear}, exclude: [{seed: 2}]}
  audit: {kind: evaluate, data: '${on}.test', model: fit, measures: [mae]}",
    );
    assert_eq!(
        tasks_of(&project, "audit"),
        ["[on=parts,seed=1]", "[on=whole]"]
    );
    let overall: Vec<_> = project
        .show("audit")
        .into_iter()
        .filter(|row| row["statistic"] == "overall")
        .collect();
    let sizes: Vec<_> = overall
        .iter()
        .map(|row| (row["seed"].as_i64(), row["n"].as_i64()))
        .collect();
    assert_eq!(sizes, [(Some(1), Some(20)), (None, Some(4))]);
}

#[test]
fn faults_of_axes_are_named() {
    let fit = |matrix| {
        format!(
            "  fit: {{kind: train, data: parts.train, model: {{type: linear}}, matrix: {matrix}}}"
        )
    };
    refused(
        &fit("{seed: [3]}"),
        &["already inherits the axis `seed`", "declared here"],
    );
    refused(&fit("{share: [3]}"), &["has the name of a param"]);
    refused(&fit("{round: [3]}"), &["has the name of a metrics column"]);
    for labels in ["[2, 3]", "[3, 4]", "[1]"] {
        let other = format!(
            "  other: {{kind: split, data: people, matrix: {{seed: {labels}}}, train: 0.5, seed: $seed}}\n"
        );
        let audit = "  audit: {kind: evaluate, model: fit, data: other.test, measures: [mae]}";
        refused(
            &format!("{FIT}{other}{audit}"),
            &["two inputs have the axis `seed`, with different labels"],
        );
    }
}

#[test]
fn every_fault_is_shown_at_once_with_its_line_and_the_nearest_name() {
    let project = project(
        "  fit: {kind: train, data: part.train, model: {type: linear}, scal: min-max}
  audit: {kind: evaluat}
  again: {kind: split, data: parts.tran, train: $shar}
  wrong: {kind: evaluate, model: people, data: people, measures: [mae]}
  page: {kind: report, title: T, sections: [{title: S, table: {from: gone, rows: [seed]}}]}",
    );
    let outcome = project.effortlab(&["validate", "--json"]).exits(2);
    let errors = outcome.json()["errors"].as_array().unwrap().clone();
    let found: Vec<_> = errors
        .iter()
        .map(|e| (e["line"].as_i64().unwrap(), e["message"].as_str().unwrap()))
        .collect();
    let expected = [
        (7, "there is no stage `part`"),
        (7, "unknown key `scal`"),
        (8, "unknown kind `evaluat`"),
        (9, "`parts` has no output `tran`"),
        (
            10,
            "`model` takes a model, but `people.population` is a population",
        ),
        (11, "there is no stage `gone`"),
    ];
    assert_eq!(found, expected);
    outcome
        .says("pipeline.yaml:7:")
        .says("audit: {kind: evaluat}")
        .says("did you mean `scale`?");
}

#[test]
fn a_cycle_is_printed_whole_and_a_repeated_key_shows_both_places() {
    let cycle = "  a: {kind: split, data: c, train: 0.5}\n  b: {kind: split, data: a, train: 0.5}\n  c: {kind: split, data: b, train: 0.5}";
    refused(cycle, &["a → c → b → a"]);
    refused(
        "  rows: {kind: load, path: other.csv}",
        &["the key `rows` appears twice", "4 |", "7 |"],
    );
    refused(
        "stage: {}",
        &["unknown key `stage`", "did you mean `stages`?"],
    );
}

#[test]
fn a_wrong_column_is_found_before_any_training() {
    let project = project(&format!(
        "{FIT}  late: {{kind: train, data: parts.test, model: {{type: linear}}, scale: {{standard: [xx]}}}}"
    ));
    let outcome = project
        .effortlab(&["run", "--json", "--jobs", "1"])
        .exits(1)
        .says("did you mean `x`?");
    assert_eq!(
        outcome.ran(),
        ["rows", "people", "parts[seed=1]", "parts[seed=2]"]
    );
}

#[test]
fn profiles_and_set_override_params_and_paths_are_relative_to_where_they_are_written() {
    let project = Project::empty()
        .with("study/a.csv", "x\n1\n")
        .with("study/b.csv", "x\n2\n")
        .with("a.csv", "x\n3\n")
        .with("study/p.yaml", "version: 1\nparams: {file: a.csv, alias: $file}\nprofiles: {b: {file: b.csv}}\nstages: {rows: {kind: load, path: $alias}}");
    let shown = |more: &[&str]| {
        project.effortlab(&[&["show", "study/p.yaml", "rows", "--format", "csv"], more].concat())
    };
    assert_eq!(shown(&[]).stdout, "x\n1\n");
    assert_eq!(shown(&["--profile", "b"]).stdout, "x\n2\n");
    assert_eq!(
        shown(&["--profile", "b", "--set", "file=a.csv"]).stdout,
        "x\n3\n"
    );
    shown(&["--set", "fil=a.csv"])
        .exits(2)
        .says("did you mean `file`?");
    shown(&["--profile", "c"])
        .exits(2)
        .says("there is no profile `c`");
    shown(&["--set", "file=none.csv"])
        .exits(1)
        .says("cannot read none.csv");
}

#[test]
fn an_include_brings_in_stages_under_a_prefix_with_params() {
    let part = "version: 1\nparams: {from: , share: 0.5}\nstages:\n  parts: {kind: split, data: $from, train: $share, shuffle: false}\n  fit: {kind: train, data: parts.train, model: {type: linear}}";
    let project = project("include:\n  - {file: lib/part.yaml, as: most, params: {from: people, share: 0.9}}\n  - {file: lib/part.yaml, as: half, params: {from: people}}")
        .with("lib/part.yaml", part);
    assert_eq!(
        (
            project.show("most/parts.train").len(),
            project.show("half/parts.train").len()
        ),
        (36, 20)
    );
    assert_eq!(
        tasks_of(&project, "most/fit"),
        [""],
        "`parts` means the included stage, not the outer one"
    );
    project.write("lib/part.yaml", "version: 1\ninclude: ../pipeline.yaml");
    project
        .effortlab(&["validate"])
        .exits(2)
        .says("pipeline.yaml → part.yaml → pipeline.yaml");
}

#[test]
fn a_pipeline_reads_the_same_however_it_was_saved() {
    let project = project("");
    let (text, expected) = (project.read("pipeline.yaml"), project.run(&[]).digests());
    let windows = format!("\u{feff}# é\r\n{}", text.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [
        windows.into_bytes(),
        utf16,
        format!("---\n{text}...\n").into_bytes(),
    ] {
        project.write("pipeline.yaml", bytes);
        assert_eq!(project.run(&[]).digests(), expected);
    }
    project.write("pipeline.yaml", [text.as_bytes(), b"# caf\xe9"].concat());
    project
        .effortlab(&["validate"])
        .exits(2)
        .says("pipeline.yaml:7:")
        .says("save the file as UTF-8");
}

#[test]
fn runaway_pipelines_are_refused() {
    let thousand = "{from: 1, to: 1000, step: 1}";
    let sweep = format!(
        "  big: {{kind: load, path: rows.csv, matrix: {{a: {thousand}, b: {thousand}, c: {thousand}}}}}"
    );
    refused(&sweep, &["limit of 1000000 tasks"]);
    refused(&format!("# {}", "x".repeat(5 << 20)), &["limit of 4 MiB"]);
    refused("requires: 99.1", &["needs effortlab 99.1 or later"]);
    let link = |i: usize| format!("  s{i}: {{kind: split, data: s{}, train: 0.5}}\n", i + 1);
    refused(
        &(0..1100).map(link).collect::<String>(),
        &["limit of 1000 stages"],
    );
    let doubling: String = (1..60)
        .map(|i| format!("  p{i}: '${{p{0}}}${{p{0}}}'\n", i - 1))
        .collect();
    let project = Project::new(&format!("version: 1\nparams:\n  p0: ab\n{doubling}"));
    project
        .effortlab(&["validate"])
        .exits(2)
        .says("limit of 16 MiB of text");
}

#[test]
fn the_graph_is_drawn_and_a_closed_pipe_is_no_crash() {
    let project = project("");
    project
        .effortlab(&["plan", "--graph", "mermaid"])
        .exits(0)
        .says("s2[\"parts<br>split × 2\"]")
        .says("s1 --> s2");
    project
        .effortlab(&["plan", "--graph", "dot"])
        .exits(0)
        .says("s0 -> s1;");
    let mut child = project.command(&["show", "rows"]).spawn().unwrap();
    drop((child.stdout.take(), child.stderr.take()));
    assert_eq!(child.wait().unwrap().code(), Some(0));
}
