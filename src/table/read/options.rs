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
    /// The sheet of a workbook.
    pub sheet: Option<String>,
    /// The member of a zip archive.
    pub member: Option<String>,
    /// The most bytes that the file may unpack to.
    pub max_bytes: Option<u64>,
}

/// The type that a column is read as.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ReadAs {
    /// Text, exactly as written.
    Text,
    /// Numbers; leading zeros are dropped, and any other text is an error.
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
