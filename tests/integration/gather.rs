//! `gather`: an input that stacks a stage's tasks.

use serde_json::json;

use crate::project::Project;

/// `scores` has the value `seed * weight` at each of six points.
fn project(rest: &str) -> Project {
    Project::new(&format!(
        "version: 1
params: {{seeds: [1, 2, 3]}}
stages:
  scores:
    kind: sql
    matrix: {{seed: $seeds, method: {{plain: 1, fair: 10}}}}
    query: select 'loss' as metric, :seed * :weight as value
    parameters: {{seed: $seed, weight: $method}}
    output: metrics
{rest}"
    ))
}

#[test]
fn gathered_axes_become_columns_and_the_others_are_inherited() {
    let project = project(
        "  sums:
    kind: sql
    inputs:
      own: {from: scores, gather: seed}
      every: {from: scores, gather: [method, seed]}
      some: {from: scores, where: {method: fair, seed: [1, 3]}, gather: [seed]}
    query: >
      select (select sum(value * seed) from own) as own, (select sum(value) from some) as some,
        (select string_agg(method || seed, ',') from every where value > 2 and value < 20) as every",
    );
    let row =
        |method, own| json!({"method": method, "own": own, "some": 40.0, "every": "fair1,plain3"});
    assert_eq!(
        project.show("sums"),
        [row("plain", 14.0), row("fair", 140.0)]
    );
    let more = project.run(&["--set", "seeds=[1, 2, 3, 4]"]).ran();
    assert_eq!(more[2..], ["sums[method=plain]", "sums[method=fair]"]);
}

#[test]
fn a_gathered_label_is_part_of_the_key() {
    let project = project(
        "  best: {kind: sql, inputs: {m: {from: scores, gather: [seed, method]}}, query: select method from m order by value desc limit 1}",
    );
    assert_eq!(project.show("best"), [json!({"method": "fair"})]);
    project.edit("pipeline.yaml", "fair: 10", "kde: 10");
    assert_eq!(project.show("best"), [json!({"method": "kde"})]);
}

#[test]
fn a_claim_reads_the_metrics_of_a_query() {
    let project = project(
        "  worst:
    kind: sql
    inputs: {m: {from: scores, gather: [seed, method]}}
    query: select 'worst' as metric, max(value) as value from m
    output: metrics
claims: [{name: bounded, value: {from: worst, where: {metric: worst}}, at_most: 30}]",
    );
    project.effortlab(&["check"]).exits(0);
    project
        .effortlab(&["check", "--set", "seeds=[1, 4]"])
        .exits(3);
}

#[test]
fn a_result_that_passes_over_an_undefined_metric_is_refused() {
    for (query, is_refused) in [
        ("select coalesce(sum(value), 0) from m", true),
        ("select seed from m order by value limit 1", true),
        ("select max(value) from m", true),
        ("select count(*) from m where value < 0", true),
        ("select max(value) from m where value is not null", false),
        ("select max(value) from m where seed > 1", false),
        ("select seed, 2 * value from m", false),
    ] {
        let project = project(&format!(
            "  q: {{kind: sql, inputs: {{m: {{from: scores, gather: [seed, method]}}}}, query: '{query}'}}"
        ));
        project.edit(
            "pipeline.yaml",
            ":seed * :weight",
            "1.0 * :weight / (:seed - 1)",
        );
        let shown = project.effortlab(&["show", "q"]).exits(is_refused.into());
        assert_eq!(
            shown.stderr.contains("[skipped-undefined]"),
            is_refused,
            "{query}"
        );
    }
}

#[cfg(unix)]
#[test]
fn a_command_gets_one_table() {
    let rows = project(
        "  copy: {kind: command, run: [cp, m.parquet, all.parquet], inputs: {m: {from: scores, gather: [method, seed]}}, outputs: {all: table}}",
    )
    .show("copy");
    assert_eq!(rows.len(), 6);
    let last = ["method", "seed", "value"].map(|column| rows[5][column].clone());
    assert_eq!(last, [json!("fair"), json!(3), json!(30.0)]);
}

#[test]
fn nothing_is_aggregated_over_only_the_data_that_is_there() {
    let run = project(
        "  rows: {kind: load, matrix: {name: [a.csv, b.csv]}, path: $name, optional: true}
  all: {kind: sql, inputs: {m: {from: rows, gather: name}}, query: select sum(x) from m}",
    )
    .with("a.csv", "x\n1\n")
    .run(&["all"]);
    assert_eq!(run.with_status("skipped"), ["rows[name=b.csv]", "all"]);
}

#[test]
fn a_wrong_gather_is_refused() {
    for (stage, cause) in [
        (
            "{kind: sql, inputs: {m: {from: scores, gather: [sead]}}, query: select * from m}",
            "did you mean `seed`?",
        ),
        (
            "{kind: sql, inputs: {m: {from: scores, gather: []}}, query: select * from m}",
            "lists no axis",
        ),
        (
            "{kind: sql, inputs: {m: {from: fit, gather: seed}}, query: select * from m}
  people: {kind: prepare, data: scores, label: value, groups: {metric: }, features: {n: }}
  fit: {kind: train, data: people, model: {type: ridge}}",
            "is a model",
        ),
        (
            "{kind: prepare, data: {from: scores, gather: seed}}",
            "only the `inputs`",
        ),
    ] {
        project(&format!("  wrong: {stage}"))
            .effortlab(&["validate"])
            .exits(2)
            .says(cause);
    }
}
