//! The `sql` stage.

mod dates;
mod refusals;
mod subqueries;

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};

use crate::project::{Outcome, Project, python, repository};

const LOANS: &str = "id,debt,income,day,insured
1,10,40,2026-01-31,true
2,30,20,2026-02-15,false
4,5,,2026-03-01,true
";
const PEOPLE: &str = "id,sex,zip,share\n2,F,06037,0.5\n1,M,now,2.0\n4,F,,1.5\n9,M,now,4\n";

/// The stage `q` runs the query on those of `loans` and `people` that it names.
fn project(query: &str, more: &str) -> Project {
    let named = ["loans", "people"]
        .into_iter()
        .filter(|name| query.contains(name));
    let inputs = String::from_iter(named.map(|name| format!("{name}: {name}, ")));
    Project::new(&format!(
        "version: 1
stages:
  loans: {{kind: load, path: loans.csv}}
  people: {{kind: load, path: people.csv}}
  q:
    kind: sql
    inputs: {{{inputs}}}
    query: |
      {}
    {more}",
        query.replace('\n', "\n      ")
    ))
    .with("loans.csv", LOANS)
    .with("people.csv", PEOPLE)
}

fn run(query: &str, more: &str) -> Outcome {
    project(query, more).effortlab(&["show", "q", "--json", "-q"])
}

/// The column `x` of a query that gives no warning.
#[track_caller]
fn x(query: &str, more: &str) -> Json {
    let outcome = run(query, more).exits(0);
    assert_eq!(outcome.stderr, "", "{query}");
    outcome.rows().iter().map(|row| row["x"].clone()).collect()
}

#[test]
fn it_joins_derives_and_aggregates() {
    let burden = "select 1.0 * debt / income as x from loans join people using (id) where sex = :sex order by id";
    assert_eq!(x(burden, "parameters: {sex: F}"), json!([1.5, null]));
    let hostile = run(burden, "parameters: {sex: \"F' or 1=1 --\"}").exits(0);
    assert!(hostile.rows().is_empty());
    for (query, expected) in [
        (
            "select sum(debt * share) as x from loans l join people p on l.id = p.id group by sex",
            json!([22.5, 20.0]),
        ),
        (
            "select to_char(day - interval '1 day', '%Y-%m') as x from loans",
            json!(["2026-01", "2026-02", "2026-02"]),
        ),
        (
            "select day - date '2026-01-01' as x from loans",
            json!([30, 45, 59]),
        ),
        (
            "select rank() over (order by debt desc) as x from loans order by id",
            json!([2, 1, 3]),
        ),
        (
            "select max(debt) filter (where insured) - max(debt) filter (where not insured) as x from loans",
            json!([-20]),
        ),
        (
            "select count(*) as x from loans natural join people",
            json!([3]),
        ),
        (
            "with recursive n(x) as (values (1) union all select x + 1 from n where x < 2) select * from n",
            json!([1, 2]),
        ),
        (
            "select ID as x from loans full join people using (Id) order by 1",
            json!([1, 2, 4, 9]),
        ),
        (
            "select id as x from people left join loans using (id) where debt is null",
            json!([9]),
        ),
        (
            "select sum(insured) + sum(debt > 9) as x from loans where insured = 1",
            json!([3]),
        ),
        (
            "select cast(-debt / 4 as integer) as x from loans",
            json!([-2, -7, -1]),
        ),
        ("select debt / 5 as x from loans", json!([2, 6, 1])),
        (
            "select avg(debt) + percentile_cont(debt, 0.5) as x from loans group by rollup (insured)",
            json!([60.0, 15.0, 25.0]),
        ),
        (
            "select percentile_cont(0.75) within group (order by share desc) as x from people",
            json!([1.25]),
        ),
        (
            "select percentile_cont(debt, 1) over (order by id rows 1 preceding) as x from loans",
            json!([10.0, 30.0, 30.0]),
        ),
        (
            "select coalesce(income > 30, 2) as x from loans",
            json!([1, 0, 2]),
        ),
        (
            "select day - '2026-01-01' as x from loans where income notnull",
            json!([30, 45]),
        ),
        (
            "select coalesce(lag(day) over (order by id), '2030-01-01') as x from loans",
            json!(["2030-01-01", "2026-01-31", "2026-02-15"]),
        ),
        (
            "select sum(debt) * count(distinct id) as x from loans group by rollup (insured)",
            json!([30, 30, 135]),
        ),
        (
            "select (id, income) in ((1, 40), (4, 0)) as x from loans",
            json!([true, false, null]),
        ),
        (
            "select pow(0, -1) as x union all select atanh(1)",
            json!([null, null]),
        ),
        (
            "select debt / (id - 1) / 0.0 is null and debt % 0 is null as x from loans where id < 4",
            json!([true, true]),
        ),
        (
            "select id as x from loans order by income",
            json!([2, 1, 4]),
        ),
        (
            "select id as x from loans order by income desc",
            json!([1, 2, 4]),
        ),
        (
            "select sex as x from people where sex is not null group by sex",
            json!(["F", "M"]),
        ),
        (
            "select lag(debt, 1, 0.5) over (order by id) as x from loans",
            json!([0.5, 10.0, 30.0]),
        ),
        (
            "select column1 like 'A\\_' as x from (values ('a\\b'), ('a_'))",
            json!([true, false]),
        ),
        (
            "select 'É' like 'é' as x union all select '5%' like '_!%' escape '!'",
            json!([false, true]),
        ),
        (
            "select substr(zip, -2) || length(share) as x from people where id < 3",
            json!(["373", "ow3"]),
        ),
        (
            "select id as x from people where zip <> 'now' and cast(zip as real) between 1 and 9999",
            json!([2]),
        ),
        (
            "select try_cast(zip as integer) as x from people",
            json!([6037, null, null, null]),
        ),
        (
            "select round(column1, 2) as x from (values (0.125), (1.115), (-2.675))",
            json!([0.13, 1.11, -2.67]),
        ),
        (
            "select sum(column2) over (order by column1 rows 1 preceding) as x from (values (1, 1e20), (2, 1.0), (3, 1.0))",
            json!([1e20, 1e20, 2.0]),
        ),
        ("select 1 as x union all select 0.5", json!([1.0, 0.5])),
        // NumPy's `median`, `quantile` and `6 * var(ddof=1)` of 0.5, 2, 1.5 and 4.
        (
            "select median(share) as x from people union all select percentile_cont(share, 0.25) from people union all select round(6 * variance(share), 12) from people",
            json!([1.75, 1.25, 13.0]),
        ),
        (
            "select exp(1) as x union all select ln(0) union all select pow(2, 0.5)",
            json!([libm::exp(1.0), null, std::f64::consts::SQRT_2]),
        ),
    ] {
        assert_eq!(x(query, ""), expected, "{query}");
    }
}

#[test]
fn a_32_bit_score_equals_its_decimal_however_they_meet() {
    let stored = format!("id,s,cut\n1,{},0.7\n2,0.6999,0.7\n", f64::from(0.7_f32));
    for condition in [
        "s >= 0.7",
        "0.7 <= coalesce(s, 0)",
        "s >= cut",
        "not s < cut",
        "s between cut and 1",
        "s in (0.1, 0.7)",
        "s = (select max(cut) from loans)",
        "s >= cast('0.7' as real)",
        "case s when 0.7 then true end",
    ] {
        let project = project(&format!("select id from loans where {condition}"), "")
            .with("loans.csv", &stored);
        assert_eq!(project.show("q"), [json!({"id": 1})], "{condition}");
    }
}

/// Large enough for many batches. The values are eighths, so that every sum is exact.
#[test]
fn a_large_join_agrees_with_brute_force() {
    let loans = Vec::from_iter(
        (0..150_001_u64).map(|row| (row * row % 1_009, row % 12, (row * 7 % 801) as f64 / 8.0)),
    );
    let people = BTreeMap::from_iter((0..900_u64).map(|id| (id, id * 31 % 5)));
    let mut expected: BTreeMap<_, (u64, f64)> = BTreeMap::new();
    for (id, month, debt) in &loans {
        let sums = expected
            .entry((people.get(id).copied(), *month))
            .or_default();
        *sums = (sums.0 + 1, sums.1 + debt);
    }
    let expected = Vec::from_iter(expected.into_iter().map(
        |((region, month), (n, debt))| json!({"region": region, "month": month, "n": n, "debt": debt}),
    ));
    let lines = loans
        .iter()
        .map(|(id, month, debt)| format!("{id},{month},{debt}\n"));
    let regions = people
        .iter()
        .rev()
        .map(|(id, region)| format!("{id},{region}\n"));
    let project = project(
        "select region, month, count(*) as n, sum(debt) as debt\nfrom loans left join people using (id) group by region, month order by region nulls first, month",
        "",
    )
    .with("loans.csv", "id,month,debt\n".to_owned() + &String::from_iter(lines))
    .with("people.csv", "id,region\n".to_owned() + &String::from_iter(regions));
    assert_eq!(project.show("q"), expected);
    let unmatched = loans
        .iter()
        .filter(|(id, ..)| !people.contains_key(id))
        .count();
    let notes = project.effortlab(&["show", "q", "--notes"]).exits(0);
    notes.says(&format!(
        "of 150001 rows of loans, {unmatched} match none and 0 several"
    ));

    project.edit("pipeline.yaml", "sum(debt)", "sum(exp(debt / 100))");
    let digests = |jobs| project.run(&["q", "--force", "--jobs", jobs]).digests();
    assert_eq!(digests("1"), digests("3"));
}

#[test]
fn rows_that_tie_keep_their_order() {
    let name =
        |id: u64| "long name ".repeat(id as usize % 3 * 7) + &(id * id % 13).to_string() + "!";
    let lines = (0..140_000).map(|id| format!("{id},{},{}\n", name(id), id * 7 % 5));
    let loans = "id,name,k\n".to_owned() + &String::from_iter(lines);
    let mut expected = Vec::from_iter(0..140_000_u64);
    expected.sort_by_cached_key(|id| (std::cmp::Reverse(id * 7 % 5), name(*id)));
    for (limit, rows) in [("", 140_000), ("limit 3000", 3000)] {
        let project = project(
            &format!("select id from loans order by k desc, name {limit}"),
            "",
        )
        .with("loans.csv", &loans);
        let found = Vec::from_iter(
            project
                .show("q")
                .iter()
                .filter_map(|row| row["id"].as_u64()),
        );
        assert!(found == expected[..rows], "{limit}");
    }
}

/// One partition ends with a batch of 8,192 rows, one spans several batches, and the others are small.
#[test]
fn windows_agree_with_brute_force_across_batches() {
    let group = |id: i64| match id {
        ..8_192 => 0,
        8_192..30_000 => 1,
        _ => id / 7,
    };
    let (tie, debt) = (|id: i64| id / 3, |id: i64| id * id % 11);
    let lines = (0..45_000)
        .rev()
        .map(|id| format!("{id},{},{},{}\n", group(id), tie(id), debt(id)));
    let query = "select row_number() over by_id as a, lead(debt, 2) over by_id as b, lag(debt) over by_id as c,
  sum(debt) over (partition by g order by id rows unbounded preceding) as d, rank() over by_tie as e,
  dense_rank() over by_tie as f, sum(debt) over by_tie as i, max(id) over (partition by g) as h
from loans window by_id as (partition by g order by id), by_tie as (partition by g order by tie) order by id";
    let loans = "id,g,tie,debt\n".to_owned() + &String::from_iter(lines);
    let found = project(query, "").with("loans.csv", &loans).show("q");
    let (mut before, ids) = (vec![0], Vec::from_iter(0..45_000));
    ids.iter()
        .for_each(|id| before.push(before[*id as usize] + debt(*id)));
    assert_eq!(found.len(), ids.len());
    for own in ids.chunk_by(|a, b| group(*a) == group(*b)) {
        let (first, last) = (own[0], own[own.len() - 1]);
        let other = |id| (first..=last).contains(&id).then(|| debt(id));
        let up_to = |id: i64| before[id as usize + 1] - before[first as usize];
        for &id in own {
            let expected = json!({
                "a": id - first + 1, "b": other(id + 2), "c": other(id - 1), "d": up_to(id),
                "e": first.max(3 * tie(id)) - first + 1, "f": tie(id) - tie(first) + 1,
                "i": up_to(last.min(3 * tie(id) + 2)), "h": last,
            });
            assert_eq!(found[id as usize], expected, "{id}");
        }
    }
}

#[test]
#[ignore = "needs Python"]
fn queries_on_partitioned_parquet_agree_with_pandas() {
    let project = Project::empty();
    let mut compare = project.program(python());
    compare.arg(repository("tests/fixtures/sql/compare.py"));
    let output = compare.arg(env!("CARGO_BIN_EXE_effortlab")).output();
    Outcome::from(output.unwrap())
        .exits(0)
        .says("5 queries agree");
}

#[test]
#[ignore = "needs Python"]
fn random_queries_agree_with_duckdb() {
    let project = Project::empty();
    let mut compare = project.program(python());
    compare.arg(repository("tests/fixtures/sql/random_queries.py"));
    let output = compare.arg(env!("CARGO_BIN_EXE_effortlab")).output();
    Outcome::from(output.unwrap())
        .exits(0)
        .says("400 queries agree");
}

#[test]
fn every_type_survives_a_query() {
    let project = project("select * from loans", "");
    let wide = "Id,big,x,flag,text,none,day,at,time
1,9007199254740993,1.0,true,007,,9999-12-31,2026-03-31 22:00-04:00,08:30:00
2,,0.1,,é,,,,
";
    project.write("loans.csv", wide);
    let digests = project.run(&[]).digests();
    assert_eq!(digests["q"], digests["loans"]);
}

#[test]
fn the_notes_show_what_a_join_drops_and_multiplies() {
    let project = project("select count(*) from loans join people using (id)", "");
    project.write("people.csv", "id,sex\n1,F\n1,M\n2,F\n7,F\n");
    let notes = || project.effortlab(&["show", "q", "--notes"]).exits(0);
    notes()
        .says("rows in: loans 3, people 4")
        .says("of 3 rows of loans, 1 match none and 1 several; of 4 rows of people, 1 match none and 0 several")
        .says("rows out: 1");
    let correlated =
        "select (select count(*) from people p join (select 1 as k) on p.id = loans.id) from loans";
    self::project(correlated, "")
        .notes("q")
        .says("on line 1: not counted");
}

#[test]
fn columns_keep_their_own_case() {
    let query = "with r as (select ID, debt as Owed, SUM(debt) over () from LOANS) select *, owed + 1 as \"X y\" from r";
    let project = project(query, "").with("loans.csv", "Id,DEBT\n1,2\n");
    project.edit("pipeline.yaml", "inputs: {}", "inputs: {loans: loans}");
    let shown = project
        .effortlab(&["show", "q", "--format", "csv", "-q"])
        .exits(0);
    assert_eq!(shown.stdout, "Id,Owed,SUM(debt) OVER (),X y\n1,2,2,3\n");
}

const ENDLESS: &str = "with recursive n(x) as (values (1) union all select x + 1 from n)";

#[test]
fn a_runaway_query_stops_at_its_limit() {
    for (select, limit, cause) in [
        (
            "select count(*) from n",
            "max_steps: 100000",
            "has taken 100000 steps",
        ),
        (
            "select x from n",
            "max_bytes: 30000",
            "gives over 30000 bytes",
        ),
        (
            "select x from n order by -x",
            "max_bytes: 30000",
            "needs more memory than `max_bytes`",
        ),
    ] {
        run(&format!("{ENDLESS} {select}"), limit)
            .exits(1)
            .says(cause);
    }
}

#[cfg(unix)]
#[test]
fn an_interruption_ends_a_query() {
    let project = project(
        &format!("{ENDLESS} select count(*) from n, loans"),
        "max_steps: 1e15",
    );
    let log = std::fs::File::create(project.path("log")).unwrap();
    let run = project.command(&["run", "q"]).stderr(log).spawn().unwrap();
    crate::project::wait_until("the query starts", || {
        project.read("log").contains("ran loans")
    });
    std::thread::sleep(std::time::Duration::from_millis(300));
    crate::project::signal(&run, rustix::process::Signal::INT);
    Outcome::from(run.wait_with_output().unwrap()).exits(130);
}
