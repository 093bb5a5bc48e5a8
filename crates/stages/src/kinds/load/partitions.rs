//! The columns that Hive-style folders give, as in `year=2026/state=CA/part-0.parquet`.

use effortlab_table::{Column, Value, read::ReadAs};

/// What Hive, Spark and Arrow write for a missing value, and what DuckDB 1 does.
const MISSING: [&str; 3] = ["__HIVE_DEFAULT_PARTITION__", "NULL", ""];

/// The column and value in each folder of a file's name.
pub(super) fn of(name: &str) -> Vec<(String, Option<String>)> {
    let decode = |text| {
        percent_encoding::percent_decode_str(text)
            .decode_utf8_lossy()
            .into_owned()
    };
    let folders = name.rsplit_once('/').map_or("", |(folders, _)| folders);
    let pairs = folders
        .split('/')
        .filter_map(|folder| folder.split_once('='));
    pairs
        .map(|(key, value)| {
            (
                decode(key),
                (!MISSING.contains(&value)).then(|| decode(value)),
            )
        })
        .collect()
}

/// A cell for each file. They are numbers or flags only if all read back as written, so that `month=01` stays text.
/// The error is the position of a value that `wanted` says is a number, and is none.
pub(super) fn column(values: &[Option<String>], wanted: Option<&ReadAs>) -> Result<Column, usize> {
    let number = |text: &str| {
        let float = text.parse().ok().filter(|x: &f64| x.is_finite());
        let whole = text.parse().ok().map(Value::Int);
        whole.or(float.map(Value::Float))
    };
    let typed = |(index, text): (usize, &Option<String>)| match (text.as_deref(), wanted) {
        (None, _) => Ok(Value::Null),
        (Some(text), Some(ReadAs::Number)) => number(text).ok_or(index),
        (Some(text), None) => {
            let value = number(text).or(text.parse().ok().map(Value::Bool));
            let is_exact = |value: &Value| {
                [text, text.strip_suffix(".0").unwrap_or(text)]
                    .contains(&value.to_string().as_str())
            };
            value.filter(is_exact).ok_or(index)
        }
        (Some(_), Some(_)) => Err(index),
    };
    let texts = || Column::texts(values.iter().map(Option::as_ref));
    match values
        .iter()
        .enumerate()
        .map(typed)
        .collect::<Result<Vec<_>, _>>()
    {
        Ok(cells) => Ok(Column::from_values(&cells)),
        Err(index) if matches!(wanted, Some(ReadAs::Number)) => Err(index),
        Err(_) if wanted.is_some() => Ok(texts()),
        Err(_) => Ok(texts().dates_if_possible()),
    }
}
