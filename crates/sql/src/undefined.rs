//! Warns when a result passes over a metric that has no value, as `max(value)` does if one seed's is undefined.
//!
//! The query runs again with a very high and a very low number for each such value. Metrics are small.

use super::{Query, SqlError, database::Database, joins, tokens::Token};
use effortlab_table::{Column, Table};

/// The words with which a query says what it wants done with missing values.
const DELIBERATE: &[&str] = &["null", "nulls", "isnull", "notnull", "coalesce", "ifnull"];

pub(super) fn warnings(
    query: &Query,
    tokens: &[Token],
    result: &Table,
) -> Result<Vec<String>, SqlError> {
    let mut warnings = Vec::new();
    let is_deliberate = |pair: &[Token]| {
        // `null as low` only makes one.
        pair[1].is_any(DELIBERATE) && (!pair[1].is("null") || pair[0].is_any(&["is", "not"]))
    };
    if tokens.windows(2).any(is_deliberate) {
        return Ok(warnings);
    }
    for (position, (name, table)) in query.inputs.iter().enumerate() {
        for stand_in in [1e100, -1e100] {
            let Some(filled) = filled(table, stand_in) else {
                break;
            };
            let mut inputs = query.inputs.to_vec();
            inputs[position].1 = &filled;
            let other = Query {
                inputs: &inputs,
                ..*query
            };
            let joins = joins::find(&other, tokens);
            let mut database = Database::open(&other, tokens, joins::lookups(&joins))?;
            match other.select(&mut database) {
                Err(error) if database.was_cut_short => return Err(error),
                Ok((found, _)) if !agrees(result, &found) => {
                    warnings.push(format!(
                        "some metrics of `{name}` have no `value`, and the result would change if they had; \
                         their `note` says why; write `value is not null` to leave them out"
                    ));
                    break;
                }
                _ => {}
            }
        }
    }
    Ok(warnings)
}

/// The table with a number for each missing `value`, if it holds metrics and any is missing.
fn filled(table: &Table, stand_in: f64) -> Option<Table> {
    table.get("metric").and(table.get("statistic"))?;
    let values = table.get("value").filter(|values| values.missing() > 0)?;
    let numbers = values.numbers()?;
    let values = Column::floats((numbers.iter()).map(|x| if x.is_nan() { stand_in } else { *x }));
    let columns = table.columns().map(|(name, column)| match name {
        "value" => (name, values.clone()),
        _ => (name, column.clone()),
    });
    Table::new(columns).ok()
}

/// Whether the tables differ only where the first has no value.
fn agrees(result: &Table, other: &Table) -> bool {
    let mut columns = result.columns().zip(other.columns());
    result.rows() == other.rows()
        && columns.all(|((_, own), (_, theirs))| {
            (own.values().zip(theirs.values())).all(|(a, b)| a.is_null() || a.matches(&b))
        })
}
