//! The `load` stage: a file, or many, as a table.

mod combine;
mod conventions;
mod partitions;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use conventions::Conventions;
use effortlab_doubt::DoubtName;
use effortlab_pipeline::kind::Repeats;
use effortlab_pipeline::kind::{
    Context, Listed, Output, Outputs, Shape, Source, Stage, StageError,
};
use effortlab_pipeline::language::Verbatim;
use effortlab_table::read::{self, Decimal, Delimiter, Orient, ReadAs, ReadOptions};
use effortlab_table::{Table, Value};
use effortlab_text::listing::listing;

/// Reads a table from CSV, TSV or space-separated text, xlsx, Parquet, Arrow IPC, JSON or Stata, also
/// inside gzip or zip. The format and any omitted settings are inferred from the content.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Load {
    /// The file, relative to the pipeline; or a folder or a pattern such as `monthly/*.csv`, whose files are stacked. Give this or `url`.
    #[serde(skip_serializing)]
    path: Option<String>,
    /// Where to download the file from: an `https://`, `s3://`, `gs://` or `az://` address. It needs `sha256`.
    #[serde(skip_serializing)]
    url: Option<String>,
    /// The file's SHA-256 digest. A file that differs is refused.
    #[serde(skip_serializing)]
    sha256: Option<String>,
    /// If the file is unavailable, skip the tasks that depend on it instead of failing.
    #[serde(skip_serializing)]
    optional: bool,
    /// The name of a column to add, which says which file each row is from.
    file_column: Option<String>,
    /// The file to read from a zip archive that holds several.
    member: Option<String>,
    /// The sheet to read from a workbook that has several.
    sheet: Option<Value>,
    /// Names for all the columns, in order. With `header: true` they replace the file's own.
    columns: Option<Vec<Value>>,
    /// The columns to read, by default all. They keep the file's order.
    select: Option<Vec<Value>>,
    /// `text` or `number` for the columns whose type should not be guessed.
    types: BTreeMap<String, ReadAs>,
    /// Markers of a missing value, besides an empty cell. In text and xlsx files the default is
    /// `NA`, `N/A`, `n/a`, `#N/A`, `<NA>`, `NaN`, `nan`, `NULL`, `null` and `?`, which this list replaces.
    missing: Option<Vec<Value>>,
    /// More markers of a missing value, such as `-999`. The default ones stay.
    also_missing: Vec<Value>,
    /// The field delimiter.
    delimiter: Option<Delimiter>,
    /// The decimal mark.
    decimal: Option<Decimal>,
    /// The text's encoding, such as `windows-1250` or `shift_jis`. A byte-order mark overrides it.
    encoding: Option<String>,
    /// Whether the table starts with a row of column names.
    header: Option<bool>,
    /// The number of lines above the table.
    skip: Option<usize>,
    /// The number of rows between the header and the data, such as a row of units.
    skip_after_header: Option<usize>,
    /// The number of lines below the data, such as totals; blank ones do not count.
    footer: Option<usize>,
    /// Whether to pad short rows with missing values instead of failing.
    fill_short_rows: bool,
    /// Whether each row starts with its name, for which the header has no cell, as from R's `write.table`.
    row_names: bool,
    /// Whether a workbook's cell that is merged down rows gives each its value; otherwise only the first. Default: true.
    fill_merged: Option<bool>,
    /// The layout of a JSON file, named as in pandas.
    orient: Option<Orient>,
    /// Maximum decompressed size in bytes. The default is 100 times the file's size, and at least 512 MiB.
    #[serde(skip_serializing)]
    max_bytes: Option<u64>,
    /// Set in the task that reads one file of several.
    #[serde(rename = "(part)")]
    #[schemars(skip)]
    is_part: Option<bool>,
}

impl Load {
    fn place(&self) -> &'static str {
        if self.path.is_some() { "path" } else { "url" }
    }

    /// The one file of this task. If it is one of several, it records what they must agree on.
    fn read_file(&self, context: &Context) -> Result<Table, StageError> {
        let (name, content) = context.file(self.place())?;
        let options = ReadOptions {
            deferred_as: Some(name.to_owned()),
            ..self.options()
        };
        let (table, diagnostics) = read::read(content.clone(), &options)
            .map_err(|error| StageError::new(format!("{name}: {error}")).at(self.place()))?;
        if let Some((settings, format)) = &diagnostics.unread {
            let doubt = DoubtName::UnreadSetting.doubt(
                format!("{} has no effect: the file is {format}", listing(settings)),
                "remove it",
            );
            context
                .raise(doubt)
                .map_err(|error| error.at(settings[0]))?;
        }
        for (topic, text) in &diagnostics.notes {
            context.note(topic, text);
        }
        let file = (
            name.rsplit(['/', '\\']).next().unwrap_or(name),
            table.rows(),
        );
        let table = self.with_file_column(table, [file].into_iter())?;
        Ok(match self.is_part {
            Some(true) => Conventions::of(diagnostics, &table).record_in(table),
            _ => table,
        })
    }

    /// The options for the table reader.
    pub fn options(&self) -> ReadOptions {
        // YAML parses the `null` in `missing: [NA, null]`, but the user means the text.
        let text = |value: &Value| {
            if value.is_null() {
                "null".to_owned()
            } else {
                value.to_string()
            }
        };
        let texts = |values: &Vec<Value>| values.iter().map(text).collect();
        ReadOptions {
            columns: self.columns.as_ref().map(texts),
            select: self.select.as_ref().map(texts),
            types: self.types.clone(),
            missing: self.missing.as_ref().map(texts),
            also_missing: texts(&self.also_missing),
            row_names: self.row_names,
            fill_merged: self.fill_merged,
            orient: self.orient,
            delimiter: self.delimiter,
            decimal: self.decimal,
            encoding: self.encoding.clone(),
            header: self.header,
            skip: self.skip,
            skip_after_header: self.skip_after_header,
            footer: self.footer,
            fill_short_rows: self.fill_short_rows,
            sheet: self.sheet.as_ref().map(Value::to_string),
            member: self.member.clone(),
            max_bytes: self.max_bytes,
            deferred_as: None,
        }
    }
}

impl Stage for Load {
    const KIND: &'static str = "load";
    const VERSION: u32 = 7;
    const EARLY: bool = true;
    const VERBATIM: &'static [Verbatim] = &[
        Verbatim::Scalars("sheet"),
        Verbatim::Scalars("columns"),
        Verbatim::Scalars("select"),
    ];

    fn outputs(&self) -> Vec<Output> {
        vec![Output::new("table", Shape::Table).repeating(Repeats::Files)]
    }

    fn check(&self) -> Vec<StageError> {
        let mut faults = Vec::new();
        if self.path.is_none() && self.url.is_none() {
            faults.push(
                StageError::new("there is no file to load")
                    .hint("set `path`, or `url` and `sha256`"),
            );
        }
        if self.url.is_some() && self.sha256.is_none() {
            let fault = StageError::new("a download needs its `sha256`");
            faults.push(
                fault
                    .at("url")
                    .hint("run `sha256sum` on a copy of the file"),
            );
        }
        if self
            .sha256
            .as_ref()
            .is_some_and(|digest| !hex::decode(digest).is_ok_and(|bytes| bytes.len() == 32))
        {
            faults.push(StageError::new("a SHA-256 digest has 64 hexadecimal digits").at("sha256"));
        }
        if let Some(Err(error)) = self.encoding.as_deref().map(read::encoding_by_name) {
            faults.push(StageError::from(error).at("encoding"));
        }
        let is_pattern = self.path.as_ref().is_some_and(|path| path.contains('*'));
        if is_pattern && self.sha256.is_some() {
            let fault = StageError::new("`sha256` pins one file, but `path` is a pattern");
            faults.push(
                fault
                    .at("sha256")
                    .hint("remove it; a lock file pins every file that matches"),
            );
        }
        for (place, list) in [("columns", &self.columns), ("select", &self.select)] {
            if list.as_ref().is_some_and(Vec::is_empty) {
                faults.push(StageError::new(format!("`{place}` lists no column")).at(place));
            }
        }
        if self.header == Some(false) && self.skip_after_header.is_some() {
            let fault = StageError::new("there is no header to skip rows after");
            faults.push(fault.at("skip_after_header").hint("use `skip`"));
        }
        faults
    }

    fn sources(&self) -> Vec<Source> {
        vec![Source {
            is_code: false,
            place: self.place().to_owned(),
            path: self.path.clone(),
            url: self.url.clone(),
            sha256: self.sha256.clone(),
            optional: self.optional,
            max_bytes: self.max_bytes,
            listed: self.sha256.is_none().then_some(Listed::Tasks),
            is_named: self.file_column.is_some(),
        }]
    }

    fn for_file(&self, name: &str) -> Vec<(&'static str, Json)> {
        let partitions = partitions::of(name);
        let is_in_file = |column: &str| !partitions.iter().any(|(key, _)| key == column);
        let select = self.options().select.map(|mut columns| {
            columns.retain(|column| is_in_file(column));
            columns
        });
        let types = BTreeMap::from_iter(self.types.iter().filter(|(column, _)| is_in_file(column)));
        vec![
            ("(part)", Json::Bool(true)),
            ("file_column", Json::Null),
            ("select", json!(select)),
            ("types", json!(types)),
        ]
    }

    fn run(&self, context: &Context) -> Result<Outputs, StageError> {
        let files = Vec::from_iter(context.inputs_below(self.place()));
        let table = match files.len() {
            0 => self.read_file(context)?,
            count => {
                context.note("files", count);
                self.combine(&files)?
            }
        };
        // Hashing the cells would decode them all.
        let is_in_file = table
            .columns()
            .any(|(_, column)| column.in_file().is_some());
        if is_in_file || !files.is_empty() && table.rows() >= read::MIN_DEFERRED_ROWS {
            context.identify_by_key();
        }
        context.note(
            "size",
            format!("{} rows, {} columns", table.rows(), table.names().len()),
        );
        for (name, column) in table.columns() {
            let held = column
                .doubts()
                .iter()
                .filter_map(|doubt| doubt.raised(column));
            held.for_each(|doubt| context.note(format!("`{}` if used", doubt.name), name));
        }
        Ok(vec![("table".to_owned(), table)])
    }
}
