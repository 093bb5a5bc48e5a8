//! `effortlab show`.

use std::{io::IsTerminal, path::PathBuf};

use serde::ser::{Serialize, SerializeMap, Serializer};

use super::session::{self, DEFAULT_FILE, Session};
use super::{Exit, Failure, flags::Flags, print, project::Project};
use effortlab_engine::{Run, Status, TaskId};
use effortlab_history::History;
use effortlab_pipeline::kind::NO_EFFECT;
use effortlab_pipeline::kind::{Kinds, Shape};
use effortlab_pipeline::program::KEPT_LOG;
use effortlab_report::escape;
use effortlab_store::remote::Timeout;
use effortlab_table::{ColumnType, Gathered, Table, Value, parquet};
use effortlab_text::printable;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// Aligned columns, to six digits; metrics without their empty columns
    Table,
    /// Every digit; text that a spreadsheet would run as a formula gets a leading '
    Csv,
    /// A list with an object per row
    Json,
    Parquet,
}

/// Print a stage's output, running what it needs
#[derive(clap::Args)]
#[command(
    allow_missing_positional = true,
    after_help = "\
Examples:
  effortlab show audit
  effortlab show study.yaml audit.people --format csv > people.csv
  effortlab show study.yaml applicants --notes
  effortlab show study.yaml fit --files model"
)]
pub struct Show {
    /// The pipeline, or an archive of one
    #[arg(default_value = DEFAULT_FILE)]
    file: PathBuf,
    /// STAGE for its main output, or STAGE.OUTPUT
    #[arg(required = true)]
    target: String,
    #[arg(long, value_enum, default_value = "table", conflicts_with = "json")]
    format: Format,
    /// Print only the first N rows [default: 1000 in a table, else all]
    #[arg(long, value_name = "N")]
    rows: Option<usize>,
    /// Print each task's notes instead, such as the detected file format and the rows dropped
    #[arg(long)]
    notes: bool,
    /// Print the output of each task's program instead, also of one that failed
    #[arg(long, conflicts_with = "notes")]
    log: bool,
    /// Write a model's or an output's files to this folder instead
    #[arg(long, value_name = "DIR", conflicts_with_all = ["notes", "log", "format", "rows", "json"])]
    files: Option<PathBuf>,
    /// Print it as it was in an earlier run, by its id or name, and run nothing
    #[arg(long, value_name = "ID", conflicts_with_all = ["notes", "log", "set"])]
    run: Option<String>,
    #[command(flatten)]
    flags: Flags,
}

impl Show {
    pub fn execute(self, kinds: &Kinds) -> Result<Exit, Failure> {
        let format = if self.flags.json {
            Format::Json
        } else {
            self.format
        };
        if format == Format::Parquet && std::io::stdout().is_terminal() {
            return Err(Failure::usage(
                "Parquet is not for a terminal; add `> FILE.parquet`",
            ));
        }
        if let Some(run) = &self.run {
            let store = self.flags.caches.store(&Project::of_pipeline(&self.file)?);
            let history = History::of(&store, &self.file);
            let (gathered, is_metrics) = history.output(&history.find(run)?, &self.target)?;
            return self.print(&gathered, is_metrics, format);
        }
        let session = Session::open_any(&self.file, &self.flags, kinds)?;
        let gathering = session.plan.gather_named(&self.target)?;
        let tasks: Vec<TaskId> = gathering
            .parts
            .iter()
            .map(|(_, source)| source.task)
            .collect();
        let options = session.options(&self.flags, Timeout::Short)?;
        if self.log {
            // A task that failed is not run again for its log.
            let known = Run::from_cache(session.plan.clone(), options.clone());
            if tasks
                .iter()
                .any(|task| known.record(*task).is_none() && known.failure(*task).is_some())
            {
                return print::data(remarks(&known, &tasks, true)).map(|()| Exit::Success);
            }
        }
        let run = session.run(&tasks, options);
        if self.log && run.count(Status::Failed) > 0 {
            print::data(remarks(&run, &tasks, true))?;
        }
        session::completed(&run)?;
        if self.notes || self.log {
            return print::data(remarks(&run, &tasks, self.log)).map(|()| Exit::Success);
        }
        let gathered = run.gathered(&gathering).map_err(Failure::at_run_time)?;
        if let (Some(absent), true) = (gathered.absent.first(), gathered.parts.is_empty()) {
            return Err(Failure::failed(format!(
                "there is nothing to show: {}",
                absent.reason
            )));
        }
        let is_metrics =
            |(_, source): &(_, _)| session.plan.output(*source).shape == Shape::Metrics;
        self.print(&gathered, gathering.parts.iter().all(is_metrics), format)
    }

    fn print(
        &self,
        gathered: &Gathered,
        is_metrics: bool,
        format: Format,
    ) -> Result<Exit, Failure> {
        if let Some(folder) = &self.files {
            return super::export::write(gathered, folder).map(|()| Exit::Success);
        }
        let mut table = gathered.table();
        let limit = self
            .rows
            .or((format == Format::Table).then_some(1000))
            .filter(|limit| *limit < table.rows());
        let total = table.rows();
        // Every row counts, not only those shown.
        let hidden = if is_metrics {
            empty_columns(&table)
        } else {
            Vec::new()
        };
        if let Some(limit) = limit {
            table = table.take(&Vec::from_iter(0..limit));
        }
        match format {
            Format::Table => print::data(aligned(&table, &hidden)),
            Format::Csv => {
                let csv = csv(&table).map_err(Failure::failed)?;
                match std::io::stdout().is_terminal() {
                    true => print::data(printable::lines(&String::from_utf8_lossy(&csv))),
                    false => print::data(csv),
                }
            }
            Format::Json => print::json(&Vec::from_iter(
                (0..table.rows()).map(|row| Row(&table, row)),
            )),
            Format::Parquet => print::data(parquet::encode(&table).map_err(Failure::failed)?),
        }?;
        if let Some(limit) = limit {
            print::message(format_args!(
                "the first {limit} of {total} rows; --rows or --format csv gives more"
            ));
        }
        Ok(Exit::Success)
    }
}

fn remarks(run: &Run, tasks: &[TaskId], log: bool) -> String {
    let mut lines = Vec::new();
    let with_parts = |&task: &TaskId| run.plan.parts(task).chain([task]);
    for task in tasks.iter().flat_map(with_parts) {
        let failure = (log && run.record(task).is_none())
            .then(|| run.failure(task))
            .flatten();
        let state = if failure.is_some() {
            ", which failed"
        } else {
            ""
        };
        lines.push(format!("== {}{state}", run.plan.name(task)));
        if log {
            let kept = failure.and_then(|folder| std::fs::read(folder.join(KEPT_LOG)).ok());
            let kept = kept.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
            let log = kept.or_else(|| Some(run.details(task)?.log));
            lines.extend(log.unwrap_or_default().lines().map(String::from));
        } else if let Some(record) = run.record(task) {
            let notes = record.notes.iter().chain(&record.quotes);
            lines.extend(notes.map(|(topic, note)| format!("{topic}: {note}")));
            lines.extend(
                record
                    .doubts
                    .iter()
                    .map(|(name, text)| format!("allowed {name}: {text}")),
            );
            let stage = Some(&run.plan.entry(task).name);
            let remarks = run
                .plan
                .remarks
                .iter()
                .filter(|remark| remark.stage.as_ref() == stage);
            lines.extend(remarks.map(|remark| format!("{NO_EFFECT}: {}", remark.fault.message)));
        }
    }
    lines
        .iter()
        .map(|line| printable::line(line) + "\n")
        .collect()
}

/// A row as an object whose keys keep the columns' order.
struct Row<'a>(&'a Table, usize);

impl Serialize for Row<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut object = serializer.serialize_map(None)?;
        for (name, column) in self.0.columns() {
            match column.value(self.1) {
                // JSON would write these as null, which means missing.
                Value::Float(x) if !x.is_finite() => {
                    object.serialize_entry(name, &x.to_string())?
                }
                value => object.serialize_entry(name, &value)?,
            }
        }
        object.end()
    }
}

fn csv(table: &Table) -> csv::Result<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(table.names().map(escape::spreadsheet))?;
    for row in 0..table.rows() {
        writer.write_record(table.columns().map(|(_, column)| match column.value(row) {
            Value::Text(text) => escape::spreadsheet(&text),
            other => other.to_string(),
        }))?;
    }
    writer
        .into_inner()
        .map_err(|error| error.into_error().into())
}

/// The columns that have no value in any row, other than `value`.
pub fn empty_columns(table: &Table) -> Vec<String> {
    let empty = table.columns().filter(|(name, column)| {
        column.missing() == table.rows() && table.rows() > 0 && *name != "value"
    });
    empty.map(|(name, _)| name.to_owned()).collect()
}

pub fn aligned(table: &Table, hidden: &[String]) -> String {
    const WIDEST: usize = 120;
    // A rounded value might not get the person accepted whom it is advised to.
    let cell = |value: Value, is_exact: bool| {
        let text = match value {
            Value::Float(x) if x.fract() != 0.0 && !is_exact => {
                Value::Float(format!("{x:.5e}").parse().unwrap_or(x)).to_string()
            }
            other => other.to_string(),
        };
        let cut: String = text.chars().take(WIDEST).collect();
        printable::line(&cut) + if cut.len() < text.len() { "…" } else { "" }
    };
    let mut lines = vec![String::new(); table.rows() + 1];
    for (name, column) in table
        .columns()
        .filter(|(name, _)| !hidden.iter().any(|empty| empty == name))
    {
        let cells: Vec<String> = std::iter::once(name.into())
            .chain(column.values())
            .map(|value| cell(value, ["from", "to"].contains(&name)))
            .collect();
        let width = cells
            .iter()
            .map(|cell| cell.chars().count())
            .max()
            .unwrap_or(0);
        for (line, cell) in lines.iter_mut().zip(cells) {
            *line += &match column.kind() {
                ColumnType::Float | ColumnType::Int => format!("{cell:>width$}  "),
                _ => format!("{cell:<width$}  "),
            };
        }
    }
    lines
        .iter()
        .map(|line| printable::without_commands(line.trim_end()) + "\n")
        .collect()
}
