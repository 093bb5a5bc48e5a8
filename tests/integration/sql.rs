//! The `sql` stage.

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
            "select strftime('%Y-%m', day, '-1 day') as x from loans",
            json!(["2026-01", "2026-02", "2026-02"]),
        ),
        (
            "select julianday(day) - julianday('2026-01-01') as x from loans",
            json!([30.0, 45.0, 59.0]),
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
            "select j.value as x from loans, json_each(json_array(debt, income)) j where loans.id = 2",
            json!([30, 20]),
        ),
        (
            "select count(*) as x from loans natural join people",
            json!([3]),
        ),
        ("select rowid as x, id from loans", json!([1, 2, 3])),
        ("select value as x from json_each('[7, 8]')", json!([7, 8])),
        (
            "with recursive n(x) as (values (1) union all select x + 1 from n limit 2) select * from n",
            json!([1, 2]),
        ),
        // NumPy's `median`, `quantile` and `var(ddof=1)` of 0.5, 2, 1.5 and 4.
        (
            "select median(share) as x from people union all select percentile_cont(share, 0.25) from people union all select variance(share) from people",
            json!([1.75, 1.25, 6.5 / 3.0]),
        ),
        (
            "select exp(1) as x union all select ln(0) union all select pow(2, 0.5)",
            json!([libm::exp(1.0), null, std::f64::consts::SQRT_2]),
        ),
    ] {
        assert_eq!(x(query, ""), expected, "{query}");
    }
}

/// Large enough for SQLite to sort in several runs. The values are eighths, so that every sum is exact.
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
        "select region, month, count(*) as n, sum(debt) as debt\nfrom loans left join people using (id) group by region, month order by region, month",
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
#[ignore = "needs 3 GB of memory"]
fn a_sort_may_outgrow_a_temporary_file() {
    let query = "with recursive n(x) as (values (1) union all select x + 1 from n limit 1200)
select x % 2 as odd, sum(x) as x
from (select x, zeroblob(1000000 + x) as padding from n limit 1200)
group by odd having max(padding) is not null";
    assert_eq!(x(query, "max_bytes: 8e9"), json!([600 * 601, 600 * 600]));
}

#[test]
fn a_query_that_passes_over_weights_gets_a_warning() {
    let weighted = "
  sample: {kind: prepare, data: people, weight: share, groups: {sex: }, keep: [id]}
  mean: {kind: sql, inputs: {s: sample}, query: select avg(id) as x from s}";
    let project = project("select 1", weighted);
    let show = || {
        project
            .effortlab(&["show", "mean", "--json", "-q"])
            .exits(0)
    };
    show().says("`s` is weighted by `share`");
    project.edit("pipeline.yaml", "avg(id)", "sum(id * share) / total(share)");
    let shown = show();
    assert_eq!(
        (shown.stderr.as_str(), &shown.rows()[0]["x"]),
        ("", &json!(45.0 / 8.0))
    );
}

#[test]
fn weights_that_a_query_passes_on_reach_the_next_population() {
    let weighted = "
  sample: {kind: prepare, data: people, weight: share, groups: {sex: }, keep: [id]}
  all: {kind: sql, inputs: {s: sample}, query: select * from s}
  again: {kind: prepare, data: all, label: id, groups: {sex: }}
  audit: {kind: evaluate, data: again, measures: [mean_label]}";
    let shown = project("select 1", weighted).effortlab(&["show", "audit", "--json", "-q"]);
    assert_eq!(shown.stderr, "");
    assert_eq!(shown.rows()[0]["value"], json!(45.0 / 8.0));
}

#[test]
fn a_keyword_as_a_column_gets_the_advice_to_quote_it() {
    (run("select 1 from people where group = 'F'", "").exits(2)).says("`\"group\"`");
}

#[test]
fn every_type_survives_a_query() {
    let project = project("select * from loans", "");
    let wide = "id,big,x,flag,text,none\n1,9007199254740993,1.0,true,007,\n2,,0.1,,é,\n";
    project.write("loans.csv", wide);
    let digests = project.run(&[]).digests();
    assert_eq!(digests["q"], digests["loans"]);
}

#[test]
fn a_column_of_mixed_types_is_widened() {
    assert_eq!(
        x("select 1 as x union all select 0.5", ""),
        json!([1.0, 0.5])
    );
    let mixed = run("select 1 as x union all select 'many'", "").exits(0);
    assert_eq!(mixed.says("`x` mixes text and numbers").rows()[0]["x"], "1");
    run("select 9007199254740993 as x union all select 0.5", "")
        .exits(1)
        .says("too long");
}

#[test]
fn it_reads_nothing_but_its_inputs() {
    for (query, cause) in [
        ("attach 'other.db' as other", "can only read"),
        ("pragma table_list", "can only read"),
        ("vacuum into 'other.db'", "can only read"),
        ("select 1; drop table loans", "a second statement"),
        ("with a as (select 1) delete from loans", "not authorized"),
        (
            "select * from pragma_database_list",
            "only reads its inputs",
        ),
        ("select * from sqlite_schema", "only reads its inputs"),
        ("select load_extension('x')", "not authorized"),
        ("select random()", "not authorized"),
        ("select current_date", "not authorized"),
        ("select sqlite_version()", "not authorized"),
        ("select date()", "clock"),
        ("select strftime('%Y')", "clock"),
        ("select date('N' || 'ow')", "clock"),
        ("select unixepoch('subsec')", "clock"),
        ("select date(x'6e6f77')", "clock"),
        ("select timediff('2026-01-01', 'now')", "clock"),
        ("select date(zip) from people", "clock"),
        ("select datetime(day, 'localtime') from loans", "time zone"),
    ] {
        assert_ne!(run(query, "").says(cause).code, Some(0), "{query}");
    }
    run("select date(:d)", "parameters: {d: now}")
        .exits(1)
        .says("clock");
}

#[test]
fn an_error_points_into_the_query() {
    for (query, exit, place, cause) in [
        (
            "select id,\n  incme from loans",
            1,
            "10:9",
            "did you mean `income`?",
        ),
        (
            "select id from loans\nwhere day = \"soon\"",
            1,
            "10:19",
            "no such column",
        ),
        (
            "select id\nfrom loans wher id = 1",
            2,
            "10:23",
            "syntax error",
        ),
        (
            "select 1\nfrom loans join peple",
            2,
            "10:23",
            "no such table",
        ),
        (
            "select 1,\n :since",
            2,
            "10:8",
            "`:since` is not among `parameters`",
        ),
        (
            "select cast('2026-03-31' as date)",
            2,
            "9:35",
            "has no type `date`",
        ),
        (
            "select year(day) from loans",
            1,
            "9:14",
            "`strftime('%Y', x)`",
        ),
        ("select ?", 2, "9:14", "write a parameter as `:name`"),
        (
            "select 1, ln(sex) from people",
            1,
            "9:17",
            "`ln` takes numbers",
        ),
        (
            "select * from loans l join people p on l.id = p.id",
            1,
            "",
            "two columns are named `id`",
        ),
    ] {
        run(query, "")
            .exits(exit)
            .says(cause)
            .says(&format!("pipeline.yaml:{place}"));
    }
    run("select ':a' -- :a", "parameters: {a: 1}")
        .exits(2)
        .says("the query has no `:a`");
    run("select :a(1)", "parameters: {a: 1}")
        .exits(1)
        .says(":a(1)");
    run("select '${a}'", "matrix: {a: [1]}")
        .exits(2)
        .says("cannot paste a value");
}

#[test]
fn the_usual_slips_get_a_warning() {
    for (query, warning) in [
        (
            "select sum(insured) / count(*) from loans",
            "`/` drops the remainder",
        ),
        (
            "with t as (select debt as share from loans)\nselect t.share / 4 from t, people",
            "line 2 of",
        ),
        (
            "select count(*) from loans where debt / income > 0.2",
            "`/` drops the remainder",
        ),
        ("select avg(zip) from people", "`zip` holds text"),
        (
            "select id from people p where p.zip >= 5000",
            "`zip` holds text",
        ),
        ("select id from people where 5000 < zip", "`zip` holds text"),
        (
            "select sum(cast(zip as real)) from people",
            "`zip` has text that is no number",
        ),
        (
            "select count(*) from loans where insured = 'true'",
            "`insured` holds numbers or flags",
        ),
        (
            "select id from loans where id <= '2026-03'",
            "`id` holds numbers",
        ),
        (
            "select id from loans where income not in ('NA')",
            "`income` holds numbers",
        ),
        ("select date('03/15/2026')", "a date function was given"),
        ("select strftime('%Y', 202603)", "a day BC"),
        (
            "select count(*) from people join loans using (id)",
            "drops 1 of the 4 rows of `people`",
        ),
        (
            "select sum(share > 1.0) / count(*) from people",
            "`/` drops the remainder",
        ),
        (
            "select count(*) from people where 'sex' = 'F'",
            "write `\"sex\"`",
        ),
        ("select avg('debt') from loans", "write `\"debt\"`"),
        (
            "select count(*) from loans group by 'day'",
            "write `\"day\"`",
        ),
        (
            "select count(*) from loans where 1 < 2026-02-01",
            "is a subtraction",
        ),
        (
            "select date(day) - date(day) from loans",
            "`julianday(a) - julianday(b)`",
        ),
        ("select max(day) - min(day) from loans", "`day` holds text"),
        (
            "select count(*) from loans where strftime('%m', day) >= '3'",
            "with one digit",
        ),
        (
            "select count(*) from loans where 1.0 * debt / income > '0.8'",
            "a calculation gives a number",
        ),
        (
            "select count(*) from loans where day > '2026-2-1'",
            "letter by letter",
        ),
        (
            "select count(*) from loans where day <= '2026-01'",
            "`2026-01-31` in `day` counts as later",
        ),
        (
            "select count(*) from loans where '2026' < day",
            "counts as later",
        ),
        (
            "select count(*) from loans where day between '2026-01' and '2026-02'",
            "`2026-02-15` in `day`",
        ),
        ("select avg(zip) as zip from people", "`zip` holds text"),
        (
            "select count(*) from people where zip = 6037",
            "`zip` holds text",
        ),
        (
            "select count(*) from loans where strftime('%Y', day) >= 2027",
            "`strftime` gives text",
        ),
        (
            "with t as (select substr(day, 6, 2) as month from loans) select count(*) from t where month in (1, 2)",
            "`substr` gives text",
        ),
        ("select sum(debt) > '9' from loans", "`sum` gives a number"),
        (
            "select count(*) from people where sex in ('M', 'f')",
            "`sex` is never `f`",
        ),
    ] {
        run(query, "").exits(0).says(warning);
    }
    for query in [
        "select 100.0 * sum(insured) / count(*) from loans",
        "select cast(debt / 7 as integer), income / 10 from loans",
        "select id / share from people",
        "select 'debt' as name, count(*) from loans where day between '2026-01' and '2026-02-15' and day < '2027'",
        "select cast(nullif(zip, 'now') as real), cast(share as varchar(9)) from people",
        "select id from loans where id < '3' and day >= '2026-02' and insured = false",
        "select id from loans where '{\"a\": 1}' ->> '$.a' = id",
        "select date(86400, 'unixepoch'), date(julianday('2026-01-31') + 1), date(null)",
        "select count(*) from people left join loans using (id)",
        "select count(*) from loans where strftime('%Y', day) = '2026' and substr(day, 6, 2) + 0 > 1",
        "select count(*) from people where sex = 'F' or sex like 'X' or sex || 'x' = 'Mx' or zip <> ''",
        "select * from (select cast(strftime('%m', day) as integer) as month from loans) where month > 1",
    ] {
        x(query, "");
    }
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
    project.write("loans.csv", "id,debt\n1,5\n1,6\n");
    notes().says("the join multiplies rows");
}

/// Person 1 is listed twice, and the one with loan 4 not at all.
const FLAWED: &str = "id,sex\n1,F\n1,M\n2,F\n7,F\n";

#[test]
fn a_join_is_counted_however_it_is_written() {
    for query in [
        "select count(*) from loans join people using (id)",
        "select count(*) from loans natural join people",
        "select count(*) from loans, people p where debt > 0 and p.id = loans.id",
        "select count(*) from loans l inner join people p on l.id = p.id and sex >= 'A'",
        "select count(*) from loans l join people p on (l.id + 0 = p.id) -- why\ngroup by sex",
        "with l as (select * from loans where id > :least) select count(*) from l join people using (id)",
        "with people(id) as (values (1), (1), (2)) select count(*) from loans join people using (id)",
        "with j as (select * from loans join (select id from people) using (id)) select count(*) from j",
        "select count(*) from loans left join (select 1 as one) on true join people using (id)",
        "select (select count(*) from loans a join people b on b.id = a.id where 1 is distinct from 2)",
    ] {
        let more = if query.contains(":least") {
            "parameters: {least: 0}"
        } else {
            ""
        };
        let shown = project(query, more)
            .with("people.csv", FLAWED)
            .effortlab(&["show", "q"]);
        (shown.exits(0))
            .says("drops 1 of the 3 rows")
            .says("adds 1 to the 3");
    }
    run("select count(*) from loans join people", "").says("adds 9 to the 3 of `loans`");
}

#[test]
fn a_join_can_say_what_it_means() {
    for query in [
        "select count(*) from people left join loans using (id)",
        "select count(*) from loans right join people using (id)",
        "select count(*) from loans right join (select * from people) using (id)",
        "select count(*) from loans cross join people using (id)",
        "select id, count(sex) from loans left join people using (id) group by id",
        "select count(*) from people a join people b on a.id < b.id",
        "select count(*) from loans, people",
        "select count(*) from loans join json_each('[1, 2]')",
    ] {
        let project = project(query, "").with("people.csv", FLAWED);
        let shown = project.effortlab(&["show", "q", "-q"]).exits(0);
        assert_eq!(shown.stderr, "", "{query}");
    }
    let correlated =
        "select (select count(*) from people p join (select 1 as k) on p.id = loans.id) from loans";
    let notes = project(correlated, "").effortlab(&["show", "q", "--notes"]);
    notes.exits(0).says("on line 1: not counted");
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
            "max_bytes: 3000000",
            "gives over 3000000 bytes",
        ),
        (
            "select x from n order by -x",
            "max_bytes: 3000000",
            "needs over 3000000 bytes",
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
