//! Dates and times, from files through queries and filters.

use serde_json::{Value as Json, json};

use super::project;
use crate::project::Project;

/// The last evening of March, and the next morning, in New York.
const LOANS: &str = "id,at\n1,2026-03-31T22:00:00-04:00\n2,2026-04-01 08:00-04:00\n";
/// The same evening, and one before the clocks changed. The second is the earlier as text.
const TWO_OFFSETS: &str = "id,at\n1,2026-03-31T22:00:00-04:00\n2,2026-03-31 21:30-05:00\n";

fn on(loans: &str, query: &str) -> Project {
    project(query, "").with("loans.csv", loans)
}

#[track_caller]
fn x(project: &Project) -> Json {
    project
        .show("q")
        .iter()
        .map(|row| row["x"].clone())
        .collect()
}

#[test]
fn a_time_keeps_its_offset() {
    for (select, expected) in [
        (
            "at as x",
            json!(["2026-03-31 22:00:00-04:00", "2026-04-01 08:00:00-04:00"]),
        ),
        ("to_char(at, '%Y-%m') as x", json!(["2026-03", "2026-04"])),
        ("substr(at, 1, 7) as x", json!(["2026-03", "2026-04"])),
        ("cast(at as date) as x", json!(["2026-03-31", "2026-04-01"])),
        (
            "cast(at as timestamp) as x",
            json!(["2026-03-31 22:00:00", "2026-04-01 08:00:00"]),
        ),
        ("cast(at as time) as x", json!(["22:00:00", "08:00:00"])),
        ("extract(hour from at) as x", json!([22, 8])),
        (
            "date_trunc('month', at) as x",
            json!(["2026-03-01 00:00:00-04:00", "2026-04-01 00:00:00-04:00"]),
        ),
        ("at < '2026-04-01' as x", json!([true, false])),
        ("at = '2026-04-01 02:00Z' as x", json!([true, false])),
        (
            "at - lag(at) over (order by at) as x",
            json!([null, 36_000.0]),
        ),
    ] {
        assert_eq!(
            x(&on(LOANS, &format!("select {select} from loans"))),
            expected,
            "{select}"
        );
    }
}

#[test]
fn times_with_several_offsets_keep_each_its_own() {
    let project = on(TWO_OFFSETS, "select id as x from loans order by at");
    project
        .effortlab(&["show", "q"])
        .exits(1)
        .says("`timestamptz`");
    project.edit(
        "pipeline.yaml",
        "order by at",
        "order by cast(at as timestamptz)",
    );
    assert_eq!(x(&project), json!([1, 2]));
    assert_eq!(
        x(&on(
            TWO_OFFSETS,
            "select extract(hour from at) as x from loans"
        )),
        json!([22, 21])
    );
}

#[test]
fn a_filter_reads_the_local_clock() {
    for (loans, kept) in [(LOANS, 1), (TWO_OFFSETS, 2)] {
        for condition in ["at_most: 2026-03-31", "in: [2026-03]"] {
            let march = format!(
                "\n  march: {{kind: prepare, data: loans, groups: {{id: }}, filter: [{{column: at, {condition}}}]}}"
            );
            assert_eq!(
                project("select 1", &march)
                    .with("loans.csv", loans)
                    .show("march")
                    .len(),
                kept,
                "{condition}"
            );
        }
    }
}

#[test]
fn a_limit_that_is_coarser_than_a_cell_within_it_is_refused() {
    for condition in [
        "at <= '2026-03-31'",
        "'2026-03' < at",
        "at between '2026-01-01' and date '2026-03-31'",
        "at in ('2026-03-31')",
    ] {
        let project = on(
            LOANS,
            &format!("select id as x from loans where {condition}"),
        );
        project
            .effortlab(&["show", "q"])
            .exits(1)
            .says("write `< '2026-04");
    }
    for condition in [
        "at <= '2026-04-02'",
        "at >= '2026-03'",
        "at < '9999-12-31'",
        "at >= '2026'",
    ] {
        assert_eq!(
            x(&on(
                LOANS,
                &format!("select id as x from loans where {condition}")
            )),
            json!([1, 2]),
            "{condition}"
        );
    }
}

#[test]
fn so_is_a_column_of_days() {
    for condition in ["at <= due", "due < at", "at between '2026-01-01' and due"] {
        let project = on(
            "id,at,due\n1,2026-03-31 22:00,2026-03-31\n2,2026-04-02 08:00,2026-03-31\n",
            &format!("select count(*) as x from loans where {condition}"),
        );
        project
            .effortlab(&["show", "q"])
            .exits(1)
            .says("`cast` the times to `date`");
        project.edit(
            "pipeline.yaml",
            &format!("where {condition}"),
            &format!("where {}", condition.replace("at", "cast(at as date)")),
        );
        assert_eq!(x(&project), json!([1]), "{condition}");
    }
}

#[test]
fn dates_in_another_form_are_not_compared_letter_by_letter() {
    let project = on(
        "id,at\n1,03/31/2026\n2,12/01/2025\n",
        "select id as x from loans where at >= '2026-01-01'",
    );
    project.effortlab(&["show", "q"]).exits(1).says("`to_date(");
    project.edit("pipeline.yaml", "where at", "where to_date(at, '%m/%d/%Y')");
    assert_eq!(x(&project), json!([1]));
}

#[test]
fn a_partition_s_date_meets_that_of_a_file() {
    let project = project(
        "select cut as x from loans left join people using (month) order by id",
        "",
    )
    .with("people.csv", "month,cut\n2024-01-01,4\n2024-02-01,5\n")
    .with("rows/month=2024-01-01 00%3A00%3A00.000000/0.csv", "id\n1\n")
    .with(
        "rows/month=2024-02-01 00%3A00%3A00.000000/0.csv",
        "id,month\n2,2024-02-01T00:00\n",
    );
    project.edit("pipeline.yaml", "loans.csv", "rows");
    assert_eq!(x(&project), json!([4, 5]));
}
