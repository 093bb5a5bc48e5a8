//! Checks a table of metrics that a user's program or query made, and gives it the shape of the built-in ones.

use std::collections::HashMap;

use super::StageError;
use effortlab_note::Note;
use effortlab_table::metrics::{self, COLUMNS, Metric};
use effortlab_table::{Table, Value};
use effortlab_text::suggest;

/// The columns that hold names, in which `01` is not the number 1.
pub const TEXT_COLUMNS: [&str; 5] = ["metric", "attribute", "statistic", "group", "note"];

/// The table with every column of metrics, in their order and with their types. It needs `metric` and `value`.
pub fn conform(table: &Table) -> Result<Table, StageError> {
    // pandas writes its row index under this name once rows have been filtered.
    let is_known =
        |name: &&str| COLUMNS.contains(name) || [metrics::P, "__index_level_0__"].contains(name);
    let shape = "metrics have a row for each number, with the columns `metric` and `value`";
    if let Some(name) = table.names().find(|name| !is_known(name)) {
        let hint = match table.get("metric").or(table.get("value")) {
            Some(_) => suggest::hint(name, COLUMNS),
            None => shape.to_owned(),
        };
        return Err(StageError::new(format!("metrics have no column `{name}`")).hint(hint));
    }
    let lacking = |name: &&str| table.get(name).is_none();
    if let Some(name) = ["metric", "value"].into_iter().find(lacking) {
        return Err(StageError::new(format!("the metrics lack the column `{name}`")).hint(shape));
    } else if table.rows() == 0 {
        return Err(StageError::new("the metrics have no rows").hint(shape));
    }
    let (mut rows, mut seen) = (Vec::with_capacity(table.rows()), HashMap::new());
    for index in 0..table.rows() {
        let number = index + 1;
        let row = Row { table, index }
            .metric()
            .map_err(|problem| StageError::new(format!("row {number} of the metrics {problem}")))?;
        let names = (row.metric.clone(), row.statistic.clone());
        let whom = (row.attribute.clone(), row.group.clone());
        let identity = (names, whom, row.at.map(f64::to_bits), row.round);
        if let Some(first) = seen.insert(identity, number) {
            let message = format!(
                "rows {first} and {number} of the metrics both give `{}`",
                row.metric
            );
            return Err(StageError::new(message)
                .hint("tell them apart by `statistic`, `attribute`, `group`, `at` or `round`"));
        }
        rows.push(row);
    }
    Ok(metrics::table(&rows))
}

struct Row<'a> {
    table: &'a Table,
    index: usize,
}

impl Row<'_> {
    fn metric(&self) -> Result<Metric, String> {
        let group = self.text("group");
        let usual = if group.is_some() { "group" } else { "overall" };
        let value = self.number("value")?;
        let not_finite = value.filter(|value| !value.is_finite());
        let note = self
            .text("note")
            .or(not_finite.map(|value| format!("the value is {value}")));
        let metric = Metric {
            metric: self.text("metric").ok_or("has no `metric`")?,
            at: self.number("at")?.filter(|at| !at.is_nan()),
            round: self.count("round")?,
            attribute: self.text("attribute"),
            statistic: self.text("statistic").unwrap_or_else(|| usual.to_owned()),
            group,
            value: value.filter(|value| value.is_finite()),
            n: self.count("n")?,
            low: self.number("low")?.filter(|low| !low.is_nan()),
            high: self.number("high")?.filter(|high| !high.is_nan()),
            p: self.number(metrics::P)?.filter(|p| !p.is_nan()),
            segment: Default::default(),
            note: Note::from_text(&note.unwrap_or_default()),
        };
        match (metric.low, metric.high) {
            (Some(low), Some(high)) if low > high => Err("has `low` above `high`".into()),
            (Some(_), None) | (None, Some(_)) => Err("has only one of `low` and `high`".into()),
            _ if metric.p.is_some_and(|p| !(0.0..=1.0).contains(&p)) => {
                Err("has a `p` that does not lie from 0 to 1".into())
            }
            _ if metric.statistic == "group" && metric.group.is_none() => {
                Err("has the statistic `group`, but no `group`".into())
            }
            _ => Ok(metric),
        }
    }

    fn cell(&self, name: &str) -> Value {
        let column = self.table.get(name);
        column.map_or(Value::Null, |column| column.value(self.index))
    }

    fn text(&self, name: &str) -> Option<String> {
        Some(self.cell(name).to_string()).filter(|text| !text.is_empty())
    }

    fn number(&self, name: &str) -> Result<Option<f64>, String> {
        // One cell of text makes a whole column text, and that cell is the one to name.
        match self.cell(name) {
            Value::Text(text) => (text.trim().parse().map(Some))
                .map_err(|_| format!("has `{text}` under `{name}`, which is not a number")),
            Value::Bool(flag) => Err(format!(
                "has `{flag}` under `{name}`, which is not a number; write 1 or 0"
            )),
            other => Ok(other.number()),
        }
    }

    fn count(&self, name: &str) -> Result<Option<i64>, String> {
        match self.number(name)?.filter(|number| !number.is_nan()) {
            Some(number) if number < 0.0 || number.fract() != 0.0 => Err(format!(
                "has {number} under `{name}`, which is not a whole number from 0 up"
            )),
            number => Ok(number.map(|number| number as i64)),
        }
    }
}
