//! Reads dates that are not in ISO 8601. `01/02/2024` is never guessed at: the pipeline gives its format.

use effortlab_doubt::DoubtName;
use effortlab_pipeline::kind::{Context, StageError};
use effortlab_table::doubt::Use;
use effortlab_table::{Column, ColumnType, date, distinct::Distinct, select::Either};
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The first year that two digits stand for in `strptime`.
const USUAL_FIRST_YEAR: i32 = 1969;

/// A format alone, or with its century.
pub type DateFormat = Either<String, TwoDigitYears>;

/// A date format with `%y`, and the century that its years lie in.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TwoDigitYears {
    /// The format, as for `strftime`.
    format: String,
    /// The earliest year that two digits can mean. With 1925, `55` is 1955 and `24` is 2024.
    from: u16,
}

fn parts(written: &DateFormat) -> (&str, Option<i32>) {
    match written {
        Either::Short(format) => (format, None),
        Either::Full(TwoDigitYears { format, from }) => (format, Some((*from).into())),
    }
}

/// The fault in a column's format, if it has one.
pub fn check(name: &str, written: &DateFormat) -> Option<StageError> {
    let fault = match parts(written) {
        (format, _) if !date::is_format(format) => {
            StageError::new(format!("`{format}` is not a date format"))
                .hint("write it as for `strftime`, such as \"%d/%m/%Y\" or \"%b-%Y\"")
        }
        (_, Some(..1000 | 9900..)) => {
            StageError::new("`from` is a year of four digits, such as 1925")
        }
        _ => return None,
    };
    Some(fault.at(format!("dates.{name}")))
}

/// A column of text in this format as dates, or as ISO 8601 text if it has months or several offsets.
pub fn to_iso(
    name: &str,
    column: &Column,
    written: &DateFormat,
    context: &Context,
) -> Result<Column, StageError> {
    let ((format, first_year), place) = (parts(written), format!("dates.{name}"));
    // `load` has read these already, and their spelling is gone.
    let is_iso = ["%Y-%m-%d", "%F", "%+"]
        .iter()
        .any(|start| format.starts_with(start));
    if is_iso && matches!(column.kind(), ColumnType::Date | ColumnType::Timestamp) {
        return Ok(column.clone());
    }
    let distinct = Distinct::of(column);
    let texts = || distinct.values.iter().map(ToString::to_string);
    let years = texts().filter_map(|text| date::two_digit_year(&text, format));
    // Years that all lie from 1969 to 1999, or from 2000 to 2029, are plain.
    if first_year.is_none()
        && let Some((least, most)) = years
            .minmax()
            .into_option()
            .filter(|(least, most)| *least < 69 && *most >= 30)
    {
        let doubt = DoubtName::TwoDigitYear.doubt(
            format!("column `{name}` has years from {least:02} to {most:02}, which do not show their century"),
            format!("give the earliest year that they can mean, as in `{name}: {{format: \"{format}\", from: 1925}}`"),
        );
        context.raise(doubt).map_err(|error| error.at(&place))?;
    }
    let dates =
        texts().map(|text| date::in_format(&text, format, first_year.unwrap_or(USUAL_FIRST_YEAR)));
    let dates = distinct.require(dates).map_err(|(row, value)| {
        let row = row + 1;
        StageError::new(format!(
            "column `{name}`, row {row}: `{value}` is no date of the form `{format}`"
        ))
        .at(&place)
        .hint("mend the format, or `recode` the cell to `null`")
    })?;
    let dates = Column::texts(dates.iter().map(|date| Some(date.to_string())));
    let dates = distinct.spread(&dates.dates_if_possible());
    // A format settles what the cells are, but not which column or rows they are.
    let doubts = column
        .doubts()
        .iter()
        .filter(|doubt| !doubt.about.bears_on(Use::Number) || doubt.about.bears_on(Use::Category));
    Ok(dates.with_doubts(doubts.cloned()))
}
