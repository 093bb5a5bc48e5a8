//! Subqueries that are no joins. Each expected value is worked out by hand from the three loans and four people.

use serde_json::json;

use super::{run, x};

#[test]
fn a_subquery_runs_wherever_it_stands() {
    for (query, expected) in [
        (
            "select count(*) filter (where id in (select id from loans)) as x from people",
            json!([3]),
        ),
        (
            "select sum(case when exists (select 1 from loans l where l.id = p.id) then share end) as x from people p",
            json!([4.0]),
        ),
        (
            "select count(id * 20 in (select income from loans)) as x from people",
            json!([2]),
        ),
        (
            "select (select sex from people p where p.id = l.id) as x from loans l",
            json!(["M", "F", "F"]),
        ),
        (
            "select (select z.id from loans z where z.debt > l.debt order by z.debt limit 1) as x from loans l",
            json!([2, null, 1]),
        ),
        (
            "select (select count(*) from loans z where z.day < l.day) as x from loans l",
            json!([0, 1, 2]),
        ),
        (
            "select (select sum(z.debt - l.debt) from loans z) as x from loans l",
            json!([15, -45, 30]),
        ),
        (
            "select id as x from loans l order by (select max(share) from people p where p.id = l.id)",
            json!([2, 4, 1]),
        ),
        (
            "select l.id as x from loans l join people p on p.id = l.id and p.share = (select min(z.share) from people z where z.sex = p.sex) order by 1",
            json!([1, 2]),
        ),
        (
            "select id as x from loans l where exists (select 1 from people p where p.share > (select count(*) from loans z where z.debt < l.debt) + 2.5)",
            json!([1, 4]),
        ),
        (
            "select id as x from people where (sex, share) in (select sex, max(share) from people group by sex) order by 1",
            json!([4, 9]),
        ),
        (
            "select id as x from people where (id, sex) not in (select id, 'F' from loans) order by 1",
            json!([1, 9]),
        ),
    ] {
        assert_eq!(x(query, ""), expected, "{query}");
    }
}

#[test]
fn a_subquery_that_runs_for_each_row_keeps_the_query_s_rules() {
    let several = "select (select z.id from loans z where z.debt > l.debt) from loans l";
    run(several, "").exits(1).says("more than one row");
    run(&several.replace("z.id", "min(z.id)"), "max_steps: 30000")
        .exits(1)
        .says("has taken 30000 steps");
}
