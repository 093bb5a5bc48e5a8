//! Warns when text is used as a number, or the reverse, or is compared with text that it never is.
//!
//! SQLite adds `n/a` as 0, and finds `'9' > 10`, `1 < 'true'` and `strftime('%Y', '2026-03-31') <> 2026`.

use itertools::Itertools;

use super::comparisons::{self, Comparison};
use super::tokens::{self, Token};
use super::{Query, inputs};
use crate::table::{Column, ColumnType, Table, Value};

const ARITHMETIC: &[&str] = &["+", "-", "*", "/", "%"];

const TEXT_FUNCTIONS: &[&str] = &[
    "strftime",
    "date",
    "time",
    "datetime",
    "substr",
    "substring",
    "replace",
    "trim",
    "ltrim",
    "rtrim",
    "upper",
    "lower",
    "printf",
    "format",
    "concat",
];
const NUMBER_FUNCTIONS: &[&str] = &[
    "count",
    "sum",
    "total",
    "avg",
    "median",
    "round",
    "abs",
    "length",
    "julianday",
    "unixepoch",
];

pub(super) fn warnings(query: &Query, all: &[Token]) -> Vec<String> {
    let warning = |index| of_column(query, all, index).or_else(|| of_function(query, all, index));
    (0..all.len()).filter_map(warning).unique().collect()
}

fn is_number(with: &Comparison) -> bool {
    with.constant.number().is_some()
}

fn text(with: &Comparison) -> Option<&str> {
    match &with.constant {
        Value::Text(text) => Some(text),
        _ => None,
    }
}

fn of_column(query: &Query, all: &[Token], index: usize) -> Option<String> {
    let columns = query.columns_named(all, index);
    let all_hold = |test: fn(&Column) -> bool| {
        let holds = |column: &&Column| test(column) && column.missing() < column.len();
        !columns.is_empty() && columns.iter().all(holds)
    };
    let name = all[index].name()?;
    let compared = comparisons::of(query, all, tokens::qualified_start(all, index)..index + 1);
    if all_hold(inputs::is_number) {
        // Text that reads as a number is compared as one.
        let has_word = compared
            .iter()
            .filter_map(text)
            .any(|text| !is_numeral(text));
        return has_word.then(|| format!(
            "`{name}` holds numbers or flags, which the query compares with text, and any text is greater than all of them; \
             write a number, `true`, `false` or `is null`, without quotes"
        ));
    } else if !all_hold(|column| column.kind() == ColumnType::Text) {
        return None;
    } else if is_calculated_with(all, index) || compared.iter().any(is_number) {
        return Some(format!(
            "`{name}` holds text, which the query uses as a number; make it one with `types` in `load`, \
             or with `cast`, or if it is a date with `julianday`"
        ));
    }
    let is_absent = |wanted: &&str| {
        let has = |column: &&Column| (0..column.len()).any(|row| column.text(row) == Some(*wanted));
        !wanted.is_empty() && !columns.iter().any(has)
    };
    let sought = compared.iter().filter(|with| !with.is_ordered);
    let absent = sought.filter_map(text).find(is_absent)?;
    Some(format!(
        "`{name}` is never `{absent}`, which the query compares it with; \
         mend the spelling, or compare with `like` if it may be absent"
    ))
}

/// For a call at `index`, or an alias of one. Unlike a column, its result is never converted for a comparison.
fn of_function(query: &Query, all: &[Token], index: usize) -> Option<String> {
    let call_end = |at: usize| {
        let is_call = tokens::is_at(all, Some(at + 1), &["("]);
        is_call.then(|| tokens::closing(all, at + 1)).flatten()
    };
    all[index].name()?;
    let (function, operand) = match call_end(index) {
        Some(end) => (&all[index], index..end + 1),
        None => {
            let word = tokens::aliases(all, index).exactly_one().ok()?;
            let is_whole = |at: &usize| {
                tokens::is_at(all, at.checked_sub(1), &["select", "distinct", ","])
                    && call_end(*at).is_some_and(|end| end + 1 == word)
            };
            let function = &all[(0..word).rev().find(is_whole)?];
            // The name may still mean an input's column.
            let name = all[index].unquoted();
            let is_taken = |(_, table): &(&str, &Table)| super::column(table, &name).is_some();
            let function = Some(function).filter(|_| !query.inputs.iter().any(is_taken))?;
            (function, tokens::qualified_start(all, index)..index + 1)
        }
    };
    let (name, compared) = (function.text, comparisons::of(query, all, operand));
    if function.is_any(TEXT_FUNCTIONS) && compared.iter().any(is_number) {
        Some(format!(
            "`{name}` gives text, which the query compares with a number, and any text is greater than all numbers; \
             quote the number, or write `cast({name}(…) as integer)`"
        ))
    } else if function.is_any(NUMBER_FUNCTIONS) && compared.iter().any(|with| text(with).is_some())
    {
        Some(format!(
            "`{name}` gives a number, which the query compares with text, and any text is greater than all numbers; \
             write a number, without quotes"
        ))
    } else {
        None
    }
}

/// Whether SQLite reads all of this text as a number. Unlike Rust, it knows no `inf` or `nan`.
pub(super) fn is_numeral(text: &str) -> bool {
    text.trim_ascii().parse().is_ok_and(f64::is_finite)
}

fn is_calculated_with(all: &[Token], index: usize) -> bool {
    let start = tokens::qualified_start(all, index);
    let before = |distance, words: &[&str]| tokens::is_at(all, start.checked_sub(distance), words);
    let after = |distance: usize, words: &[&str]| tokens::is_at(all, Some(index + distance), words);
    // `->` reads JSON, and in `select *` nothing is multiplied.
    (after(1, ARITHMETIC) && !after(2, &[">"]))
        || (before(1, ARITHMETIC) && !before(2, &["select", "distinct", ",", "."]))
        || (before(1, &["("]) && before(2, &["sum", "avg", "total"]) && after(1, &[")"]))
}
