//! The doubts that arise in a query, or in gathering its inputs.

use serde_json::{Value as Json, json};

use super::{by_group, refused};
use crate::project::Project;

/// The mean of `x` in each group `g`, of the people that a query on `a` and `b` gives.
fn joined(query: &str, b: &str) -> Project {
    Project::new(&format!(
        "version: 1
stages:
  a: {{kind: load, path: a.csv}}
  b: {{kind: load, path: b.csv}}
  q:
    kind: sql
    inputs: {{a: a, b: b}}
    query: {query}
  people: {{kind: prepare, data: q, label: x, groups: {{g: }}}}
  audit: {{kind: evaluate, data: people, measures: [mean_label]}}
"
    ))
    .with("a.csv", "id,g,x\n1,F,10\n2,F,20\n4,M,5\n8,M,9\n")
    .with("b.csv", b)
}

#[test]
fn unmatched_rows() {
    let project = joined("select * from a join b using (id)", "id,y\n1,0\n4,0\n8,0\n");
    project.effortlab(&["show", "q"]).quietly();
    refused(&project, "unmatched-rows", &["run"]).follow("`left join`", "a join", "a left join");
    assert_eq!(by_group(&project), json!({"F": 15.0, "M": 7.0}));
}

#[test]
fn multiplied_rows() {
    let project = joined("select * from a join b using (id)", "id\n1\n1\n2\n4\n8\n");
    refused(&project, "multiplied-rows", &["run"]).follow(
        "select distinct",
        "join b",
        "join (select distinct id from b)",
    );
    assert_eq!(by_group(&project), json!({"F": 15.0, "M": 7.0}));
}

#[test]
fn a_join_s_doubt_outlasts_later_queries_and_can_be_allowed_where_it_arose() {
    let project = joined("select * from a join b using (id)", "id\n1\n4\n8\n");
    let later = "  r: {kind: sql, inputs: {q: q}, query: 'select upper(g) as g, 2 * x as x from q'}\n  people: {kind: prepare, data: r";
    project.edit("pipeline.yaml", "  people: {kind: prepare, data: q", later);
    project
        .effortlab(&["run"])
        .exits(1)
        .says("[unmatched-rows]");
    project.edit(
        "pipeline.yaml",
        "    query: select *",
        "    allow: {unmatched-rows: Only members are audited.}\n    query: select *",
    );
    assert_eq!(by_group(&project), json!({"F": 20.0, "M": 14.0}));
}

#[test]
fn a_join_is_judged_however_it_is_written() {
    // Person 1 is listed twice, and person 2 not at all.
    let (drops, repeats, meant) = (Some("[unmatched-rows]"), Some("[multiplied-rows]"), None);
    for (from, doubt) in [
        ("a natural join b", drops),
        ("a, b where x > 0 and b.id = a.id", drops),
        ("a join b on a.id + 0.0 = b.id", drops),
        ("a join b on a.id = b.id and y >= 0", drops),
        (
            "a join b on cast(a.id as text) = cast(b.id as text) and x * 0 = y",
            drops,
        ),
        (
            "(select g, x from a join (select id from b) using (id))",
            drops,
        ),
        (
            "a left join (select 1 as one) on true join b using (id)",
            drops,
        ),
        ("a join b using (id) where x <> 20", repeats),
        ("a left join b using (id)", repeats),
        ("b right join a using (id)", repeats),
        ("a join b on true", repeats),
        ("a join b using (id) where a.id > 2 or x = 11", meant),
        ("b join a using (id)", meant),
        ("a cross join b using (id)", meant),
        ("a, b", repeats),
        ("a, (select max(y) from b)", meant),
        (
            "a, (select distinct y from b) c, (select 0 as z) where y = z",
            meant,
        ),
        (
            "a left join (select id, row_number() over () as n from b) using (id) where n <> 2",
            meant,
        ),
        (
            "(select *, row_number() over (partition by id order by y) as n from a left join b using (id)) where n = 1",
            meant,
        ),
        ("a left join b using (id) group by id, g, x", meant),
        ("a where id in (select id from b join a using (id))", meant),
    ] {
        let project = joined(
            &format!("select g, x from {from}"),
            "id,y\n1,0\n1,0\n4,0\n8,0\n",
        );
        let outcome = project.effortlab(&["run", "people"]);
        assert_eq!(
            outcome.code,
            Some(doubt.is_some().into()),
            "{from}: {outcome:?}"
        );
        outcome.says(doubt.unwrap_or_default());
    }
}

#[test]
fn not_in_null() {
    let project = joined(
        "select * from a where id not in (select id from b)",
        "id,y\n1,0\n,0\n",
    );
    refused(&project, "not-in-null", &["run"]).follow(
        "is not null",
        "from b",
        "from b where id is not null",
    );
    assert_eq!(by_group(&project), json!({"F": 20.0, "M": 7.0}));
    for condition in [
        "id not in (1, null)",
        "id <> all (select id from b)",
        "not (id in (select id from b))",
        "id not in (select id from b where y < x)",
    ] {
        let project = joined(
            &format!("select * from a where {condition}"),
            "id,y\n1,0\n,0\n",
        );
        project
            .effortlab(&["run", "q"])
            .exits(1)
            .says("[not-in-null]");
    }
}

#[test]
fn a_text_that_just_misses_the_cells_is_a_lookalike() {
    let project = joined(
        "select * from a cross join b where g in ('M', 'f')",
        "y\n1\n",
    );
    project
        .effortlab(&["run", "q"])
        .exits(1)
        .says("[lookalike-value]")
        .says("has `F`");
    project.edit("pipeline.yaml", "'f'", "'X'");
    assert_eq!(project.show("q").len(), 2);
}

/// The stage `q` runs a query on `s`, whose people are weighted by `w`.
fn weighted(query: &str) -> Project {
    Project::new(&format!(
        "version: 1
stages:
  rows: {{kind: load, path: a.csv}}
  sample: {{kind: prepare, data: rows, weight: w, label: x, groups: {{g: }}, keep: [id]}}
  other: {{kind: prepare, data: rows, weight: v, groups: {{g: }}, keep: [id]}}
  q:
    kind: sql
    inputs: {{s: sample, t: other}}
    query: {query}
  people: {{kind: prepare, data: q, label: x, groups: {{g: }}}}
  audit: {{kind: evaluate, data: people, measures: [mean_label]}}
"
    ))
    .with(
        "a.csv",
        "id,g,x,w,v\n1,F,10,3,1\n2,F,20,1,1\n4,M,5,1,1\n8,M,9,1,3\n",
    )
}

fn weighted_means() -> Json {
    json!({"F": 12.5, "M": 7.0})
}

#[test]
fn ignored_weights() {
    let project = weighted("select g, avg(x) as x, count(*) as n from s group by g");
    let advice = "1.0 * sum(x * w) / sum(w)";
    refused(&project, "ignored-weights", &["run", "q"]).follow(advice, "avg(x)", advice);
    assert_eq!(by_group(&project), weighted_means());
    for query in [
        "select avg(x), sum(w) from s where w > 0",
        "select avg(x * w) from s",
        "select ntile(2) over (order by x) from s",
        "select count(*) filter (where x > 9) from s",
        "with r as (select x as y from s) select median(y) from r",
        "select sum(x) over (partition by g) from s",
    ] {
        weighted(query)
            .effortlab(&["run", "q"])
            .exits(1)
            .says("[ignored-weights]");
    }
}

#[test]
fn weights_follow_a_query_or_are_missed() {
    for query in [
        "select * from s",
        "select g, x, w as people from s",
        "select g, x, 2 * w as w from s",
        "select s.* from t join s using (id)",
        "select * from s where g = 'F' union all select * from s where g = 'M'",
    ] {
        assert_eq!(by_group(&weighted(query)), weighted_means(), "{query}");
    }
    let project = weighted("select g, x from s");
    refused(&project, "ignored-weights.lost", &["run"]).follow(
        "select `w` too",
        "g, x from",
        "g, x, w from",
    );
    assert_eq!(by_group(&project), weighted_means());

    let project = weighted("select * from s join t using (id, g)");
    refused(&project, "ignored-weights.mixed", &["run"]).follow(
        "`weight`",
        "data: q,",
        "data: q, weight: w,",
    );
    assert_eq!(by_group(&project), weighted_means());
}

#[test]
fn roles_survive_gathering_and_a_join() {
    // Each part has one group, which the other lacks.
    let project = weighted("select s.*, v from s join t using (id)\n    output: population");
    project.edit(
        "pipeline.yaml",
        "weight: w,",
        "weight: w, matrix: {part: [F, M]}, filter: [{column: g, in: [$part]}],",
    );
    project.edit(
        "pipeline.yaml",
        "{s: sample, t: other}",
        "{s: {from: sample, gather: part}, t: rows}",
    );
    assert_eq!(by_group(&project), weighted_means());
    project.edit("pipeline.yaml", "data: people", "data: q");
    assert_eq!(by_group(&project), weighted_means());
    project.edit("pipeline.yaml", "s.*, v", "s.g, s.w");
    project.effortlab(&["run", "q"]).exits(1).says("lacks `x`");
}

#[test]
fn skipped_undefined() {
    let project = Project::new(
        "version: 1
stages:
  m: {kind: sql, query: \"select column1 as metric, column2 as value from (values ('a', 0.5), ('b', null))\", output: metrics}
  worst: {kind: sql, inputs: {m: m}, query: select min(value) as x from m}
",
    );
    let advice = "where value is not null";
    refused(&project, "skipped-undefined", &["run"]).follow(
        advice,
        "from m}",
        &format!("from m {advice}}}"),
    );
    assert_eq!(project.show("worst"), [json!({"x": 0.5})]);
}

#[test]
fn hidden_axis() {
    let project = Project::new(
        "version: 1
stages:
  own: {kind: sql, matrix: {seed: [1, 2], method: [plain, fair]}, query: 'select :s as seed, length(:m) as method', parameters: {s: $seed, m: $method}}
  all:
    kind: sql
    inputs: {m: {from: own, gather: [seed, method]}}
    query: select method as x from m where seed = 1 order by method
",
    );
    refused(&project, "hidden-axis", &["run"]).follow(
        "axis.method",
        "method as x from m where seed = 1 order by method",
        "\"axis.method\" as x from m where seed = 1",
    );
    assert_eq!(
        project.show("all"),
        [json!({"x": "plain"}), json!({"x": "fair"})]
    );
}
