//! Rewrites dates as ISO 8601. `01/02/2024` is never guessed at: the pipeline gives its format.

use effortlab_pipeline::kind::StageError;
use effortlab_table::{Column, date, distinct::Distinct};

/// The fault in a column's format, if it has one.
pub fn check(name: &str, format: &str) -> Option<StageError> {
    (!date::is_format(format)).then(|| {
        StageError::new(format!("`{format}` is not a date format"))
            .at(format!("dates.{name}"))
            .hint("write it as for `strftime`, such as \"%d/%m/%Y\" or \"%b-%Y\"")
    })
}

/// A column of dates in this format, as ISO 8601 text.
pub fn to_iso(name: &str, column: &Column, format: &str) -> Result<Column, StageError> {
    let distinct = Distinct::of(column);
    let dates = distinct
        .values
        .iter()
        .map(|value| date::to_iso(&value.to_string(), format));
    let dates = distinct.require(dates).map_err(|(row, value)| {
        let row = row + 1;
        StageError::new(format!(
            "column `{name}`, row {row}: `{value}` is no date of the form `{format}`"
        ))
        .at(format!("dates.{name}"))
        .hint("mend the format, or `recode` the cell to `null`")
    })?;
    Ok(distinct.spread(&Column::texts(dates.iter().map(Some))))
}
