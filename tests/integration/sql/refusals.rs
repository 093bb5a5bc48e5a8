//! Queries that are refused, and where their errors point.

use super::{project, run};

#[test]
fn it_reads_nothing_but_its_inputs() {
    for (query, cause) in [
        ("attach 'other.db' as other", "can only read"),
        ("copy loans to 'out.csv'", "can only read"),
        (
            "create external table t stored as csv location 'loans.csv'",
            "can only read",
        ),
        ("select 1; drop table loans", "a second statement"),
        ("with a as (select 1) delete from loans", "can only read"),
        ("select 1 into t", "can only read"),
        ("select * from 'loans.csv'", "only reads its inputs"),
        (
            "select * from information_schema.tables",
            "only reads its inputs",
        ),
        ("select random()", "random numbers"),
        ("select current_date", "clock"),
        ("select now()", "clock"),
        ("select version()", "'version'"),
        (
            "select cast(zip as timestamp) from people where id = 1",
            "`now` is not a date",
        ),
    ] {
        assert_ne!(run(query, "").says(cause).code, Some(0), "{query}");
    }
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
            "select 'é',\n :since",
            2,
            "10:8",
            "`:since` is not among `parameters`",
        ),
        ("select cast(id as money)", 2, "9:19", "no type `money`"),
        (
            "select year(day) from loans",
            2,
            "9:14",
            "`extract(year from x)`",
        ),
        ("select ?", 2, "9:14", "write a parameter as `:name`"),
        (
            "select 1, ln(sex) from people",
            1,
            "9:20",
            "`ln` takes numbers",
        ),
        (
            "select 1,\n  debt / 7 from loans",
            1,
            "10:9",
            "`cast(a / b as integer)`",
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
    run("select '${a}'", "matrix: {a: [1]}")
        .exits(2)
        .says("cannot paste a value");
}

#[test]
fn what_other_databases_have_names_its_replacement() {
    for (call, replacement) in [
        ("date(day)", "cast(x as date)"),
        ("time(day)", "cast(x as time)"),
        ("datetime(day)", "cast(x as timestamp)"),
        ("strftime('%Y', day)", "to_char"),
        ("julianday(day)", "a - b"),
        ("unixepoch(day)", "extract(epoch from x)"),
        ("timediff(day, day)", "a - b"),
        ("total(debt)", "coalesce(sum(x), 0.0)"),
        ("iif(insured, 1, 2)", "case when"),
        ("group_concat(id)", "string_agg"),
        ("max(id, debt)", "greatest"),
        ("json_extract(id, '$.a')", "regexp_replace"),
        ("id ->> 'a'", "regexp_replace"),
        ("id collate nocase", "lower(x)"),
        ("id ^ 2", "pow(a, b)"),
        ("1_000", "digits alone"),
        ("0x10", "digits alone"),
    ] {
        project(&format!("select {call} from loans"), "")
            .effortlab(&["validate"])
            .exits(2)
            .says(replacement);
    }
}

#[test]
fn the_usual_slips_are_refused() {
    for (query, cause) in [
        (
            "select sum(insured) / count(*) from loans",
            "leaves a remainder",
        ),
        (
            "with t as (select debt as share from loans) select t.share / 4 from t",
            "leaves a remainder",
        ),
        (
            "select count(*) from loans where debt / income > 0.2",
            "leaves a remainder",
        ),
        ("select 9223372036854775807 + id from loans", "overflows"),
        (
            "select sum(9223372036854775800 + id) from loans",
            "overflows",
        ),
        (
            "select -(id - id - 9223372036854775807 - 1) from loans",
            "overflows",
        ),
        ("select debt * 1e308 from loans", "overflows"),
        (
            "select id from loans except all select id from people",
            "no `except all`",
        ),
        (
            "select to_char(day, 'YYYY-MM') from loans",
            "`%Y` for the year",
        ),
        (
            "select extract(hour from cast(day as timestamp) - timestamp '2026-01-01') from loans",
            "extract(epoch from x)",
        ),
        (
            "select 9007199254740993 as x union all select 0.5",
            "too long",
        ),
        ("select 1 as x union all select 'many'", "text"),
        ("select avg(zip) from people", "a mean takes numbers"),
        ("select median(zip) from people", "takes numbers"),
        (
            "select id from people p where p.zip >= 5000",
            "`zip` is text",
        ),
        ("select id from people where zip in (6037)", "text"),
        (
            "select id from people where id in (select zip from people)",
            "text",
        ),
        (
            "select count(*) from loans l join people p on l.id = p.zip",
            "text",
        ),
        ("select coalesce(zip, 0) from people", "text"),
        (
            "select sum(cast(zip as real)) from people",
            "`now` is not a number",
        ),
        (
            "select count(*) from loans where insured = 'true'",
            "a flag is compared with text",
        ),
        ("select id from loans where income not in ('NA')", "text"),
        (
            "select count(*) from loans where 1.0 * debt / income > '0.8'",
            "`'0.8'` is text",
        ),
        (
            "select count(*) from loans where 1 < debt < 20",
            "do not chain",
        ),
        ("select sex, share from people group by sex", "share"),
        ("select (select id from loans)", "one row"),
        (
            "select count(*) from people where 'sex' = 'F'",
            "write `\"sex\"`",
        ),
        (
            "select count(distinct 'debt') from loans",
            "write `\"debt\"`",
        ),
        (
            "select count(*) from loans group by 'day'",
            "write `\"day\"`",
        ),
        (
            "select rank() over (order by 'debt') from loans",
            "write `\"debt\"`",
        ),
        ("select count(*) from loans where day < 2026-02-01", "date"),
        (
            "select count(*) from loans where day > '2026-2-1'",
            "is not a date",
        ),
        (
            "select count(*) from loans where day = '2026-02-30'",
            "is not a date",
        ),
        (
            "select count(*) from loans where to_char(day, '%Y') >= 2027",
            "text",
        ),
        (
            "with recursive n(x) as (values (1) union all select x + 1 from n limit 2) select * from n",
            "end the recursion",
        ),
        (
            "with recursive n(x) as (values (1) union all select x + 0.5 from n where x < 2) select * from n",
            "cast the non-recursive term",
        ),
    ] {
        assert_eq!(run(query, "").says(cause).code, Some(1), "{query}");
    }
}

#[test]
fn a_query_past_a_limit_is_refused_and_one_within_it_runs() {
    let sum = |terms| format!("select id{} as x from loans", " + 1".repeat(terms));
    assert_eq!(super::x(&sum(490), "")[0], 491);
    run(&sum(100_000), "").exits(2).says("chains over 500");
    run(
        &format!("select {}1{}", "(".repeat(5000), ")".repeat(5000)),
        "",
    )
    .exits(2)
    .says("nests too deeply");
}
