//! Warns when `/` drops a remainder, as it does between whole numbers: `sum(accepted) / count(*)` is 0.
//!
//! Types show only as a query runs. So it runs again with `* 1.0 /` for each `/`, until the first row that differs.

use itertools::Itertools;
use rusqlite::{Statement, types::ValueRef};

use super::tokens::{self, Kind, Token};
use super::{Query, SqlError, database::Database, inputs, result::number, stop::ReadError};
use effortlab_table::{ColumnType, Table, Value};

pub(super) fn warning(
    query: &Query,
    tokens: &[Token],
    database: &mut Database,
    result: &Table,
) -> Result<Option<String>, SqlError> {
    let slashes = tokens.iter().positions(|token| token.is("/"));
    let doubtful = Vec::from_iter(slashes.filter(|slash| !has_fraction(query, tokens, *slash)));
    if doubtful.is_empty() {
        return Ok(None);
    }
    let mut exact = query.text.to_owned();
    for slash in doubtful.iter().rev() {
        exact.insert_str(tokens[*slash].start, " * 1.0 ");
    }
    // An error, such as from a recursion that now has no end, is a difference too.
    let max_steps = 3 * database.steps() + 1_000_000;
    match database.select(&exact, max_steps, |statement| gives(statement, result)) {
        Ok(true) => return Ok(None),
        Err(error) if database.was_cut_short => return Err(error),
        _ => {}
    }
    let line = |slash: &usize| query.line_of(&tokens[*slash]);
    Ok(Some(format!(
        "`/` drops the remainder between whole numbers, which changes the result (line {} of the query); \
         write `1.0 * a / b` to keep it, or `cast(a / b as integer)` to drop it",
        doubtful.iter().map(line).dedup().join(" or ")
    )))
}

fn gives(statement: &mut Statement, expected: &Table) -> Result<bool, ReadError> {
    let (mut rows, mut count) = (statement.raw_query(), 0);
    while let Some(row) = rows.next()? {
        for (index, (_, column)) in expected.columns().enumerate() {
            let (found, expected) = (row.get_ref(index)?, inputs::cell(column, count));
            let is_same = match (number(found), expected) {
                // A column that mixes text and numbers holds them all as text.
                (Some(found), ValueRef::Text(text)) => {
                    str::from_utf8(text).is_ok_and(|text| text.parse() == Ok(found))
                }
                (Some(found), _) => number(expected) == Some(found),
                (None, _) => found == expected,
            };
            if !is_same {
                return Ok(false);
            }
        }
        count += 1;
    }
    Ok(count == expected.rows())
}

/// Whether the number, column or call at `index` is plainly no whole number.
fn is_real(query: &Query, all: &[Token], index: usize) -> bool {
    match all.get(index) {
        Some(token) if token.kind == Kind::Number => token.text.contains('.'),
        Some(token) if token.kind == Kind::Parameter => {
            matches!(
                query.parameters.get(&token.text[1..]),
                Some(Value::Float(_))
            )
        }
        Some(token) if token.is("sum") && tokens::is_at(all, Some(index + 1), &["("]) => {
            // One fraction makes a plain product or sum one.
            let mut inside = index + 2..tokens::call_end(all, index).unwrap_or(index + 2);
            let mut operators = all[inside.clone()].iter().skip(1).step_by(2);
            operators.all(|token| token.is_any(&["*", "+", "-", "."]))
                && inside.any(|at| is_real(query, all, at))
        }
        Some(token) if tokens::is_at(all, Some(index + 1), &["("]) => {
            token.is_any(&["avg", "total"])
        }
        _ => {
            let columns = query.columns_named(all, index);
            !columns.is_empty() && (columns.iter()).all(|column| column.kind() == ColumnType::Float)
        }
    }
}

/// Whether an operand of the division is plainly no whole number, which spares the second run.
fn has_fraction(query: &Query, all: &[Token], slash: usize) -> bool {
    let is_real = |index: usize| is_real(query, all, index);
    let is_qualified = tokens::is_at(all, Some(slash + 2), &["."]);
    if is_real(slash + if is_qualified { 3 } else { 1 }) {
        return true;
    }
    // Backwards along a product such as `100.0 * sum(a) / b`.
    let mut operator = Some(slash);
    while let Some(mut index) = operator.and_then(|operator| operator.checked_sub(1)) {
        let mut depth = 0;
        while index > 0 && (depth > 0 || all[index].is(")")) {
            depth += i32::from(all[index].is(")")) - i32::from(all[index].is("("));
            index -= 1;
            // A parenthesis belongs to a function only if a name stands before it.
            if depth == 0 {
                index += usize::from(all[index].kind != Kind::Word);
                break;
            }
        }
        if is_real(index) {
            return true;
        }
        let before = tokens::qualified_start(all, index).checked_sub(1);
        operator = before.filter(|_| tokens::is_at(all, before, &["*", "/"]));
    }
    false
}
