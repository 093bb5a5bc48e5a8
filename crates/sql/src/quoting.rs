//! Warns of quotes that are wrong or lacking. To SQLite `'group'` is text and not a column, and `2026-02-01` is 2023.

use itertools::Itertools;

use super::Query;
use super::tokens::{self, Kind, Token};

const OPERATORS: &[&str] = &[
    "=", "<", ">", "!", "between", "in", "is", "like", "+", "-", "*", "/",
];
const AGGREGATES: &[&str] = &["avg", "sum", "total", "min", "max", "median", "count"];

pub(super) fn warnings(query: &Query, all: &[Token]) -> Vec<String> {
    let warning = |index| quoted_column(query, all, index).or_else(|| bare_date(query, all, index));
    (0..all.len()).filter_map(warning).unique().collect()
}

fn quoted_column(query: &Query, all: &[Token], index: usize) -> Option<String> {
    let name = (all[index].kind == Kind::Text).then(|| all[index].unquoted())?;
    let before = |distance, words: &[&str]| tokens::is_at(all, index.checked_sub(distance), words);
    let after = |words: &[&str]| tokens::is_at(all, Some(index + 1), words);
    // After `||` or `->>` it is only a part of the operand.
    let is_used = after(OPERATORS) && !before(1, &["|", ">"])
        || before(1, &["by"])
        || before(1, &["("]) && before(2, AGGREGATES) && after(&[")"]);
    let mut tables = query.inputs.iter().map(|(_, table)| table);
    (is_used && tables.any(|table| super::column(table, &name).is_some())).then(|| {
        format!("`'{name}'` is text, and the same in every row; for the column, write `\"{name}\"`")
    })
}

fn bare_date(query: &Query, all: &[Token], index: usize) -> Option<String> {
    let [year, _, month, ..] = all.get(index..)? else {
        return None;
    };
    let start = query.text.get(year.start..month.start + month.text.len())?;
    let is_date = year.kind == Kind::Number && effortlab_table::date::Date::parse(start).is_some();
    is_date.then(|| {
        format!(
            "`{start}` is a subtraction (line {} of the query); write a date in single quotes",
            query.line_of(year)
        )
    })
}
