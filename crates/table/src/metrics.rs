//! The one long shape that all metrics have. Gathering puts a task's axes in front of these columns.

use effortlab_note::{Clause, Note, Suppressed};
use itertools::Itertools;

use super::population::Segment;
use super::{Column, ColumnType, Table, Value};

/// The columns of a metrics table, in order. No axis may take one of these names.
pub const COLUMNS: [&str; 11] = [
    "metric",
    "at",
    "round",
    "attribute",
    "statistic",
    "group",
    "value",
    "n",
    "low",
    "high",
    "note",
];

/// The column of p-values, which a table has after `high` if some row has one.
pub const P: &str = "p";

/// One row. What does not apply is `None`; so is an undefined `value`, whose `note` says why.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Metric {
    pub metric: String,
    /// The measure's budget or reward.
    pub at: Option<f64>,
    pub round: Option<i64>,
    pub attribute: Option<String>,
    pub statistic: String,
    pub group: Option<String>,
    pub value: Option<f64>,
    pub n: Option<i64>,
    pub low: Option<f64>,
    pub high: Option<f64>,
    pub p: Option<f64>,
    pub note: Note,
    /// Its values are the table's first columns, which are empty in the rows about everybody.
    pub segment: Segment,
}

impl Metric {
    /// What tells it from the other rows: `METRIC at=AT round=ROUND attribute=ATTRIBUTE STATISTIC group=GROUP`, without
    /// what is empty or the statistic `group`, and after its segment in brackets.
    pub fn name(&self) -> String {
        let named = |name, value: Value| (!value.is_null()).then(|| format!("{name}={value}"));
        let text = |text: &Option<String>| text.clone().map_or(Value::Null, Value::Text);
        let words = [
            (!self.segment.is_whole()).then(|| format!("[{}]", self.segment)),
            Some(self.metric.clone()),
            named("at", self.at.map_or(Value::Null, Value::Float)),
            named("round", self.round.map_or(Value::Null, Value::Int)),
            named("attribute", text(&self.attribute)),
            Some(self.statistic.clone()).filter(|name| !["group", ""].contains(&&**name)),
            named("group", text(&self.group)),
        ];
        words.iter().flatten().join(" ")
    }

    /// Takes out its numbers, and all of its note but who was left out.
    pub fn withhold(&mut self, reason: Suppressed) {
        self.note
            .0
            .retain(|clause| matches!(clause, Clause::LeftOut { .. } | Clause::Unjudged(_)));
        self.note.0.insert(0, Clause::Suppressed(reason));
        (self.value, self.n, self.low, self.high, self.p) = (None, None, None, None, None);
    }
}

/// The columns that hold the segments of a table of metrics.
pub fn segment_columns(table: &Table) -> impl Iterator<Item = (&str, &Column)> {
    table
        .columns()
        .filter(|(name, _)| *name != P && !COLUMNS.contains(name))
}

/// The rows as a table. Its `note` column holds each [`Note`] as the bytes of its JSON, until it is [`worded`].
pub fn table(rows: &[Metric]) -> Table {
    let columns = [
        Column::texts(rows.iter().map(|r| Some(&r.metric))),
        Column::floats(rows.iter().map(|r| r.at)),
        Column::ints(rows.iter().map(|r| r.round)),
        Column::texts(rows.iter().map(|r| r.attribute.as_ref())),
        Column::texts(rows.iter().map(|r| Some(&r.statistic))),
        Column::texts(rows.iter().map(|r| r.group.as_ref())),
        Column::floats(rows.iter().map(|r| r.value)),
        Column::ints(rows.iter().map(|r| r.n)),
        Column::floats(rows.iter().map(|r| r.low)),
        Column::floats(rows.iter().map(|r| r.high)),
        Column::blobs(rows.iter().map(|r| stored(&r.note))),
    ];
    let mut columns = Vec::from_iter(COLUMNS.map(String::from).into_iter().zip(columns));
    if rows.iter().any(|row| row.p.is_some()) {
        columns.insert(
            COLUMNS.len() - 1,
            (P.to_owned(), Column::floats(rows.iter().map(|r| r.p))),
        );
    }
    let segment = rows
        .iter()
        .map(|row| &row.segment)
        .find(|segment| !segment.is_whole());
    for (at, (name, _)) in segment
        .iter()
        .flat_map(|segment| segment.0.iter().enumerate())
    {
        let cell = |row: &Metric| {
            row.segment
                .0
                .get(at)
                .map(|(_, value)| value.clone())
                .unwrap_or_default()
        };
        columns.insert(
            at,
            (
                name.clone(),
                Column::from_values(&Vec::from_iter(rows.iter().map(cell))),
            ),
        );
    }
    Table {
        columns,
        ..Table::default()
    }
}

/// The rows of a table of metrics. A column that it lacks is empty.
pub fn rows(table: &Table) -> Vec<Metric> {
    let columns = COLUMNS.map(|name| table.get(name));
    let (p, segments) = (table.get(P), Vec::from_iter(segment_columns(table)));
    let metric = |row| {
        let segment = segments.iter().filter(|(_, cells)| cells.holds(row));
        let [
            metric,
            at,
            round,
            attribute,
            statistic,
            group,
            value,
            n,
            low,
            high,
        ] = std::array::from_fn(|at| {
            columns[at]
                .map(|cells| cells.value(row))
                .unwrap_or_default()
        });
        let text = |cell: Value| (!cell.is_null()).then(|| cell.to_string());
        let whole = |cell: Value| cell.number().map(|number| number as i64);
        Metric {
            metric: metric.to_string(),
            at: at.number(),
            round: whole(round),
            attribute: text(attribute),
            statistic: statistic.to_string(),
            group: text(group),
            value: value.number(),
            n: whole(n),
            low: low.number(),
            high: high.number(),
            p: p.and_then(|cells| cells.value(row).number()),
            note: note(table, row),
            segment: Segment(
                segment
                    .map(|(name, cells)| (name.to_string(), cells.value(row)))
                    .collect(),
            ),
        }
    };
    (0..table.rows()).map(metric).collect()
}

/// The table with other rows, and the same metadata.
pub fn with_rows(old: Table, rows: &[Metric]) -> Table {
    Table {
        metadata: old.metadata,
        ..table(rows)
    }
}

/// The metadata that gives the level of the intervals in `low` and `high`, such as 0.95.
pub const LEVEL: &str = "confidence";

/// The rows as a table that says at which level their intervals are, if they have any.
pub fn table_at(rows: &[Metric], level: Option<f64>) -> Table {
    match level {
        Some(level) => table(rows).with_metadata(LEVEL, level.to_string()),
        None => table(rows),
    }
}

const NOTE: &str = "note";

fn stored(note: &Note) -> Option<Vec<u8>> {
    (!note.is_empty()).then(|| serde_json::to_vec(note).ok())?
}

/// Whether the table has the columns that every table of metrics has.
pub fn is_metrics(table: &Table) -> bool {
    ["metric", "statistic", "value"]
        .iter()
        .all(|name| table.get(name).is_some())
}

/// The note of one row of metrics.
pub fn note(table: &Table, row: usize) -> Note {
    let Some(notes) = table.get(NOTE) else {
        return Note::default();
    };
    let typed = notes
        .blob(row)
        .and_then(|json| serde_json::from_slice(json).ok());
    typed.unwrap_or_else(|| Note::from_text(&notes.value(row).to_string()))
}

/// The words of a row's note, if `column` holds the notes of metrics as data.
pub fn words(table: &Table, column: &str, row: usize) -> Option<String> {
    let is_typed = column == NOTE && table.get(NOTE)?.blob(row).is_some() && is_metrics(table);
    is_typed.then(|| note(table, row).to_string())
}

/// The table as people, their programs and their queries see it: if it holds metrics, with its notes in words.
pub fn worded(mut table: Table) -> Table {
    let has_bytes =
        |(name, column): &(String, Column)| name == NOTE && column.kind() == ColumnType::Bytes;
    if let Some(at) = table
        .columns
        .iter()
        .position(has_bytes)
        .filter(|_| is_metrics(&table))
    {
        table.columns[at].1 = Column::texts((0..table.rows()).map(|row| words(&table, NOTE, row)));
    }
    table
}
