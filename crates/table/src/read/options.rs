//! The settings that say how a file is read. Each one replaces a guess.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The strings that count as missing unless `missing` lists others. `None` is absent on purpose:
/// it is too often a real category.
pub const DEFAULT_MISSING: &[&str] = &[
    "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "?",
];

/// How to read a file. What is left out is worked out from the content.
#[derive(Debug, Clone, Default)]
pub struct ReadOptions {
    /// Names for the columns, in order.
    pub columns: Option<Vec<String>>,
    /// The only columns to read.
    pub select: Option<Vec<String>>,
    /// Types that replace the guessed ones.
    pub types: BTreeMap<String, ReadAs>,
    /// The strings that denote a missing value, besides an empty cell.
    pub missing: Option<Vec<String>>,
    /// More such strings, which replace none.
    pub also_missing: Vec<String>,
    /// What separates the cells of a row.
    pub delimiter: Option<Delimiter>,
    /// The decimal mark.
    pub decimal: Option<Decimal>,
    /// The name of the text's encoding.
    pub encoding: Option<String>,
    /// Whether a row of column names comes first.
    pub header: Option<bool>,
    /// Lines to ignore at the top.
    pub skip: Option<usize>,
    /// Rows to ignore between the header and the data.
    pub skip_after_header: Option<usize>,
    /// Rows to ignore at the bottom.
    pub footer: Option<usize>,
    /// Whether the cells that a short row lacks are missing, rather than an error.
    pub fill_short_rows: bool,
    /// Whether each row starts with a name, for which the header has no cell.
    pub row_names: bool,
    /// Whether a cell that is merged down rows fills them.
    pub fill_merged: Option<bool>,
    /// The layout of a JSON file.
    pub orient: Option<Orient>,
    /// The sheet of a workbook.
    pub sheet: Option<String>,
    /// The member of a zip archive.
    pub member: Option<String>,
    /// The most bytes that the file may unpack to.
    pub max_bytes: Option<u64>,
    /// The file's name, if a large Parquet file's columns are to be decoded only once they are read. [`crate::Table::check`] must then follow each use.
    pub deferred_as: Option<String>,
}

/// The formats, as far as they differ in the settings that they read.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Family {
    Text,
    Workbook,
    JsonObjects,
    JsonArrays,
    Stata,
    /// Parquet or Arrow, by name.
    Typed(&'static str),
}

impl ReadOptions {
    /// The settings that are set although such a file has no use for them, and the name of its format.
    pub(super) fn unread_by(&self, family: Family) -> Option<(Vec<&'static str>, &'static str)> {
        use Family::*;
        let has_lines = matches!(family, Text | Workbook | JsonArrays);
        let has_numbers_in_text =
            has_lines || self.types.values().any(|kind| *kind == ReadAs::Number);
        let settings = [
            ("delimiter", self.delimiter.is_some(), family == Text),
            ("decimal", self.decimal.is_some(), has_numbers_in_text),
            ("header", self.header.is_some(), has_lines),
            ("skip", self.skip.is_some(), has_lines),
            (
                "skip_after_header",
                self.skip_after_header.is_some(),
                has_lines,
            ),
            ("footer", self.footer.is_some(), has_lines),
            ("row_names", self.row_names, has_lines),
            (
                "fill_merged",
                self.fill_merged.is_some(),
                family == Workbook,
            ),
            ("sheet", self.sheet.is_some(), family == Workbook),
            (
                "orient",
                self.orient.is_some(),
                matches!(family, JsonObjects | JsonArrays),
            ),
        ];
        let unread = settings
            .into_iter()
            .filter(|(_, is_set, is_read)| *is_set && !is_read);
        let unread = Vec::from_iter(unread.map(|(name, ..)| name));
        let format = match family {
            Text => "delimited text",
            Workbook => "a workbook",
            JsonObjects | JsonArrays => "JSON",
            Stata => "a Stata file",
            Typed(name) => name,
        };
        (!unread.is_empty()).then_some((unread, format))
    }

    /// The strings that the settings list as missing.
    pub fn listed_missing(&self) -> impl Iterator<Item = &String> {
        self.missing.iter().flatten().chain(&self.also_missing)
    }
}

/// The layout of a JSON file, named as in pandas' `to_json`.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Orient {
    /// An object for each row: in an array, or one on each line.
    Records,
    /// `{COLUMN: {ROW: CELL}}`, or `{COLUMN: [CELL]}`.
    Columns,
    /// `{ROW: {COLUMN: CELL}}`.
    Index,
    /// `{"columns": [COLUMN], "index": [ROW], "data": [[CELL]]}`.
    Split,
    /// `{"data": [{COLUMN: CELL}]}`.
    Table,
    /// `[[CELL]]`, without names.
    Values,
}

/// The type that a column is read as.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ReadAs {
    /// Text, exactly as written.
    Text,
    /// Numbers. Leading zeros and a currency or percent sign are dropped, and any other text is an error.
    Number,
}

/// What separates the cells of a row.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr,
)]
#[strum(serialize_all = "snake_case")]
pub enum Delimiter {
    /// A comma.
    #[serde(rename = ",", alias = "comma")]
    Comma,
    /// A semicolon.
    #[serde(rename = ";", alias = "semicolon")]
    Semicolon,
    /// A tab.
    #[serde(rename = "tab", alias = "\t")]
    Tab,
    /// A vertical bar.
    #[serde(rename = "|", alias = "bar")]
    Bar,
    /// Any run of spaces and tabs.
    #[serde(rename = "space", alias = " ")]
    Space,
}

impl Delimiter {
    /// The separating byte.
    pub fn byte(self) -> u8 {
        match self {
            Self::Comma => b',',
            Self::Semicolon => b';',
            Self::Tab => b'\t',
            Self::Bar => b'|',
            Self::Space => b' ',
        }
    }

    /// Its name in messages.
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// The mark between a number's whole part and its fraction.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Decimal {
    /// As in 1,234.5.
    #[serde(rename = ".", alias = "point")]
    Point,
    /// As in 1.234,5.
    #[serde(rename = ",", alias = "comma")]
    Comma,
}
