//! `effortlab runs`.

use std::path::PathBuf;

use itertools::Itertools;
use serde_json::{Value as Json, json};

use super::session::DEFAULT_FILE;
use super::{Exit, Failure, flags::CacheFlags, print, project::Project, show};
use effortlab_gate::verdict::Verdict;
use effortlab_history::{Entry, History, HistoryError};
use effortlab_pipeline::program;
use effortlab_table::{Column, Table, Value};

/// List the pipeline's runs, newest first; or name one, forget it, or write its report again
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  effortlab runs --since 2027-01-05 --where budget=2
  effortlab runs --metric audit,metric=error_rate,statistic=overall,method=erm
  effortlab runs --made paper/trade-off.pdf
  effortlab runs --run 3fa2c9d1 --name submitted
  effortlab runs --run submitted --out old-report")]
pub struct Runs {
    /// The pipeline
    #[arg(default_value = DEFAULT_FILE)]
    file: PathBuf,
    /// Only this run, by its id or name
    #[arg(long, value_name = "ID")]
    run: Option<String>,
    /// Only runs from this day on, in UTC
    #[arg(long, value_name = "DATE", value_parser = date)]
    since: Option<String>,
    /// Only runs up to the end of this day
    #[arg(long, value_name = "DATE", value_parser = date)]
    until: Option<String>,
    /// Only runs in which a param, or `profile`, had this value; may be repeated
    #[arg(long = "where", value_name = "NAME=VALUE", value_parser = condition)]
    conditions: Vec<(String, String)>,
    /// Only runs in which a claim failed or was undefined
    #[arg(long)]
    failed: bool,
    /// Only runs that wrote this table or figure, given its file or the stamp in it
    #[arg(long, value_name = "FILE")]
    made: Option<String>,
    /// A metric to show beside each run, as the mean over seeds and folds; may be repeated
    #[arg(long, value_name = "STAGE,COLUMN=VALUE,…")]
    metric: Vec<String>,
    /// Name the run, which keeps all its results from `cache gc`
    #[arg(long, requires = "run")]
    name: Option<String>,
    /// Delete the run's record
    #[arg(long, requires = "run", conflicts_with_all = ["name", "out"])]
    forget: bool,
    /// Write the run's report, tables, figures and pipeline to this folder
    #[arg(long, value_name = "DIR", requires = "run")]
    out: Option<PathBuf>,
    /// Print the list as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    caches: CacheFlags,
}

fn date(written: &str) -> Result<String, &'static str> {
    let is_date =
        written.len() == 10 && humantime::parse_rfc3339(&format!("{written}T00:00:00Z")).is_ok();
    is_date
        .then(|| written.to_owned())
        .ok_or("write it as YYYY-MM-DD")
}

fn condition(written: &str) -> Result<(String, String), &'static str> {
    let (name, value) = written.split_once('=').ok_or("write it as NAME=VALUE")?;
    Ok((name.trim().to_owned(), value.trim().to_owned()))
}

/// Whether a value is the one that was typed.
fn is_written(value: &Value, written: &str) -> bool {
    let number = written.parse::<f64>().ok();
    value.to_string() == written
        || number.is_some() && value.number() == number
        || value.is_null() && written == "null"
}

impl Runs {
    pub fn execute(self) -> Result<Exit, Failure> {
        let store = self.caches.store(&Project::of_pipeline(&self.file)?);
        let history = History::of(&store, &self.file);
        if let Some((run, name)) = self.run.as_ref().zip(self.name.as_ref()) {
            super::recording::name(&history, run, name)?;
        }
        let mut entries = match self.name.as_ref().or(self.run.as_ref()) {
            Some(run) => vec![history.find(run)?],
            None => history.entries(),
        };
        if self.forget {
            history.forget(&entries[0])?;
            print::message(format_args!("forgot the run {}", entries[0].id));
            return Ok(Exit::Success);
        } else if let Some(folder) = &self.out {
            let placed = |(name, content): (String, Vec<u8>)| {
                Ok((
                    program::inside(folder, &name).map_err(Failure::failed)?,
                    content.into(),
                ))
            };
            let files: Vec<_> = history
                .files(&entries[0])?
                .into_iter()
                .map(placed)
                .try_collect::<_, _, Failure>()?;
            return super::export::write_new(&files).map(|()| Exit::Success);
        }
        for (name, _) in self.conditions.iter().filter(|(name, _)| name != "profile") {
            if !entries.is_empty() && entries.iter().all(|entry| !entry.params.contains_key(name)) {
                return Err(Failure::usage(format!("no run has a param `{name}`")));
            }
        }
        entries.retain(|entry| self.admits(entry));
        if let Some(made) = &self.made {
            let is_stamp = made
                .rsplit(' ')
                .next()
                .is_some_and(|word| word.bytes().all(|byte| byte.is_ascii_hexdigit()));
            let content = match effortlab_text::file::read(made.as_ref()) {
                Err(_) if is_stamp => made.clone().into_bytes(),
                read => read.map_err(|error| Failure::usage(format!("{made}: {error}")))?,
            };
            entries = history.makers(entries, &content)?;
        }
        let mut metrics = Vec::new();
        for written in &self.metric {
            let values: Vec<_> = entries
                .iter()
                .map(|entry| metric(&history, entry, written))
                .try_collect()?;
            if !entries.is_empty() && values.iter().all(Option::is_none) {
                return Err(Failure::usage(format!(
                    "no run has a row for --metric {written}"
                )));
            }
            metrics.push(Vec::from_iter(values.into_iter().map(Option::flatten)));
        }
        if self.json {
            let object = |(at, entry): (usize, &Entry)| {
                let mut object = json!(entry);
                object["metrics"] = Json::from_iter(
                    self.metric
                        .iter()
                        .zip(&metrics)
                        .map(|(name, values)| (name.clone(), values[at])),
                );
                object
            };
            print::json(&Vec::from_iter(entries.iter().enumerate().map(object)))?;
        } else if entries.is_empty() {
            let others = history.other_pipelines().join(", ");
            let more = if others.is_empty() {
                others
            } else {
                format!("; it also has runs of {others}")
            };
            print::message(format_args!(
                "this cache has no such run of {}{more}",
                self.file.display()
            ));
        } else {
            let table = self.table(&entries, metrics).map_err(Failure::usage)?;
            print::data(show::aligned(&table, &show::empty_columns(&table)))?;
        }
        Ok(Exit::Success)
    }

    fn admits(&self, entry: &Entry) -> bool {
        let day = entry.time.get(..10).unwrap_or_default();
        let holds = |(name, wanted): &(String, String)| match entry.params.get(name) {
            Some(own) => {
                serde_json::from_str::<Json>(wanted).is_ok_and(|wanted| wanted == *own)
                    || serde_json::from_value(own.clone()).is_ok_and(|own| is_written(&own, wanted))
            }
            None => name == "profile" && entry.profile.as_deref().unwrap_or_default() == wanted,
        };
        let mut verdicts = entry.claims.iter().flat_map(|claim| claim.counts.keys());
        self.since.as_deref().is_none_or(|since| day >= since)
            && self.until.as_deref().is_none_or(|until| day <= until)
            && self.conditions.iter().all(holds)
            && (!self.failed || verdicts.any(|verdict| *verdict <= Verdict::Undefined))
    }

    fn table(
        &self,
        entries: &[Entry],
        metrics: Vec<Vec<Option<f64>>>,
    ) -> Result<Table, effortlab_table::TableError> {
        let column = |cell: &dyn Fn(&Entry) -> Option<String>| {
            Column::texts(
                entries
                    .iter()
                    .map(|entry| cell(entry).filter(|text| !text.is_empty())),
            )
        };
        let revision = |entry: &Entry| {
            Some(format!(
                "{}{}",
                entry.revision.as_ref()?.get(..7)?,
                if entry.clean == Some(true) {
                    ""
                } else {
                    " + edits"
                }
            ))
        };
        // A param that never changed tells no two runs apart.
        let params = |entry: &Entry| {
            let varies = |(name, value): &(&String, &Json)| {
                entries
                    .iter()
                    .any(|other| other.params.get(*name) != Some(*value))
            };
            let varied = entry.params.iter().filter(varies).map(|(name, value)| {
                format!(
                    "{name}={}",
                    value.as_str().map_or(value.to_string(), String::from)
                )
            });
            Some(varied.format(", ").to_string())
                .filter(|text| !text.is_empty())
                .or_else(|| Some(entry.set.join(", ")))
        };
        let columns = [
            ("id", column(&|entry| Some(entry.id.clone()))),
            ("name", column(&|entry| entry.name.clone())),
            (
                "time (UTC)",
                column(&|entry| Some(entry.time.get(..19)?.replace('T', " "))),
            ),
            ("revision", column(&revision)),
            ("profile", column(&|entry| entry.profile.clone())),
            ("params", column(&params)),
            ("stages", column(&|entry| Some(entry.stages.join(", ")))),
            (
                "verdicts",
                column(&|entry| (!entry.claims.is_empty()).then(|| entry.verdicts.clone())),
            ),
        ];
        Table::new(
            columns.into_iter().chain(
                self.metric
                    .iter()
                    .map(String::as_str)
                    .zip(metrics.into_iter().map(Column::floats)),
            ),
        )
    }
}

/// The mean over seeds and folds of the rows that `written` selects: `None` if the run has none, and else `None` if one is undefined.
fn metric(history: &History, entry: &Entry, written: &str) -> Result<Option<Option<f64>>, Failure> {
    let (target, conditions) = written.split_once(',').unwrap_or((written, ""));
    let conditions: Vec<_> = conditions
        .split_terminator(',')
        .map(condition)
        .try_collect()
        .map_err(|why| Failure::usage(format!("--metric {written}: {why}")))?;
    let table = match history.output(entry, target) {
        Ok((gathered, true)) => gathered.table(),
        Ok(_) | Err(HistoryError::Collected(_)) => {
            return Err(Failure::usage(format!(
                "--metric needs metrics, which `{target}` is not"
            )));
        }
        Err(HistoryError::NoOutput { .. }) => return Ok(None),
        Err(error) => return Err(error.into()),
    };
    let cell = |name: &str, row: usize| {
        table
            .get(name)
            .map_or(Value::Null, |column| column.value(row))
    };
    let rows = Vec::from_iter((0..table.rows()).filter(|row| {
        conditions
            .iter()
            .all(|(name, wanted)| is_written(&cell(name, *row), wanted))
    }));
    let free = ["seed", "fold", "value", "n", "low", "high", "p", "note"];
    if let Some(name) = table
        .names()
        .find(|name| !free.contains(name) && !rows.iter().map(|row| cell(name, *row)).all_equal())
    {
        let first = rows
            .iter()
            .map(|row| cell(name, *row))
            .find(|value| !value.is_null())
            .unwrap_or_default();
        return Err(Failure::usage(format!(
            "the rows of --metric {written} differ in `{name}`; choose one, as in {written},{name}={first}"
        )));
    }
    let values: Option<Vec<f64>> = rows
        .iter()
        .map(|row| cell("value", *row).number())
        .collect();
    Ok((!rows.is_empty())
        .then(|| values.map(|values| values.iter().sum::<f64>() / values.len() as f64)))
}
