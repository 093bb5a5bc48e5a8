//! pandas' periods, which Parquet and Arrow files hold as a count of periods since 1970.

use std::collections::HashMap;

use arrow_schema::Schema;
use chrono::TimeDelta;
use serde_json::Value as Json;

use super::ReadError;
use crate::{Array, Column, date};

/// The frequency of each column of periods, such as `M`, by the column's name in the file.
pub fn frequencies(schema: &Schema) -> HashMap<String, String> {
    let json = |text: Option<&String>| serde_json::from_str::<Json>(text?).ok();
    // fastparquet says so only in pandas' own metadata, and pyarrow in the field's as well.
    let pandas = json(schema.metadata().get("pandas")).unwrap_or_default();
    let noted = (pandas["columns"].as_array().into_iter().flatten()).filter_map(|column| {
        let frequency = column["numpy_type"].as_str()?.strip_prefix("period[")?;
        let name = column["field_name"].as_str()?;
        Some((name.to_owned(), frequency.strip_suffix(']')?.to_owned()))
    });
    let typed = schema.fields().iter().filter_map(|field| {
        let entry = |key: &str| field.metadata().get(&format!("ARROW:extension:{key}"));
        entry("name").filter(|name| *name == "pandas.period")?;
        let frequency = json(entry("metadata"))?["freq"].as_str()?.to_owned();
        Some((field.name().clone(), frequency))
    });
    noted.chain(typed).collect()
}

/// The periods as text: a month or calendar quarter as pandas prints it, a year as its number, and any other as its start.
pub fn convert(name: &str, column: Column, frequency: &str) -> Result<Column, ReadError> {
    let Array::Int(counts) = column.array() else {
        return Ok(column);
    };
    let unsupported = || ReadError::UnsupportedType {
        column: name.to_owned(),
        found: format!("pandas' period[{frequency}]"),
    };
    // A period of two months is still counted in months.
    let unit = frequency.trim_start_matches(|c: char| c.is_ascii_digit());
    let (unit, anchor) = unit.split_once('-').unwrap_or((unit, ""));
    // NaT, where the writer did not make it a null.
    let counts = counts
        .iter()
        .map(|count| count.filter(|count| *count != i64::MIN));
    if matches!(unit, "Y" | "A") {
        return Ok(Column::ints(counts.map(|count| count?.checked_add(1970))));
    }
    let weekday = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"]
        .iter()
        .position(|day| *day == anchor);
    let moment = |elapsed| Some(date::moment(1970, elapsed)?.to_string());
    let day = |days| date::day(1970, days);
    let written = |count: i64| match unit {
        "Q" if matches!(anchor, "" | "DEC") => Some(date::quarter(1970, count)),
        // A fiscal year is named after the calendar year in which it ends.
        "Q" => {
            let last = i64::from(anchor.parse::<chrono::Month>().ok()?.number_from_month());
            Some(date::month(1970, count.checked_mul(3)?.checked_add(last - 12)?) + "-01")
        }
        "M" => Some(date::month(1970, count)),
        // Week 0 of those that end on a Sunday starts on 22 December 1969.
        "W" => day(count.checked_mul(7)?.checked_add(weekday? as i64 - 10)?),
        "D" => day(count),
        "h" | "H" => moment(TimeDelta::try_hours(count)),
        "min" | "T" => moment(TimeDelta::try_minutes(count)),
        "s" | "S" => moment(TimeDelta::try_seconds(count)),
        _ => None,
    };
    let cells = counts.map(|count| {
        count
            .map(|count| written(count).ok_or_else(unsupported))
            .transpose()
    });
    Ok(Column::texts(cells.collect::<Result<Vec<_>, _>>()?))
}
