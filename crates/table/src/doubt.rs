//! Doubts that travel with a column, from the file that it was read from to where it is used.
//!
//! A doubt is part of its column's content, so a cached table raises the same ones. It names the cells that it is
//! about, and lapses once a filter or a recoding has removed them.

use effortlab_doubt::{Doubt, DoubtName};
use effortlab_text::listing::listing;
use serde::{Deserialize, Serialize};

use crate::{Array, Column, Table, Value, distinct::number, read::amount_example};

/// What a column is used as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    /// A quantity: in a calculation, an order or a bound, or by an outside program.
    Number,
    /// A name: a group, a level or a key.
    Category,
    /// Nothing but its rows, which become people or a total.
    Rows,
}

/// A doubt about one column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ColumnDoubt {
    /// The column's name in its file, by which the settings of `load` know it.
    pub column: String,
    pub about: About,
}

/// What is in doubt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum About {
    /// `NA` was read as missing, beside codes of the same shape.
    NaCode,
    /// A usual marker of a missing value stayed text, since `missing` does not list it.
    UnlistedMarker(String),
    /// Two spellings were read as one number.
    MergedCodes {
        spellings: [String; 2],
        number: Value,
    },
    /// A few words made a column of numbers text.
    TextAmongNumbers,
    /// Amounts with a currency or percent sign stayed text.
    Amounts,
    /// The cells stayed text, since nothing in their file shows the decimal mark.
    UnknownMark,
    /// The cells of `file` were read by its own decimal mark, and `other` has the other mark.
    MixedMarks { file: String, other: String },
    /// Another column of the file, now called this, has the same name and other cells.
    RepeatedName(String),
    /// Only these codes of a column of numbers have a label.
    LabelledCodes(Vec<(i64, String)>),
    /// Formulas without a saved value were read as missing.
    UnsavedFormulas,
    /// One of the stacked files lacks the column.
    Absent { file: String, other: String },
    /// The stacked files hold different sorts of cell, each given with a file, so all became text.
    MixedTypes([(String, String); 2]),
    /// Two of the stacked files have the same rows.
    CopiedFile([String; 2]),
    /// The first or the last row holds the sum of the others.
    Totals { sum: Value, is_last: bool },
}

impl About {
    pub fn name(&self) -> DoubtName {
        match self {
            Self::NaCode => DoubtName::NaIsACode,
            Self::UnlistedMarker(_) => DoubtName::UnlistedMarker,
            Self::MergedCodes { .. } => DoubtName::MergedCodes,
            Self::TextAmongNumbers => DoubtName::TextAmongNumbers,
            Self::Amounts => DoubtName::AmountsAsText,
            Self::UnknownMark | Self::MixedMarks { .. } => DoubtName::DecimalMark,
            Self::RepeatedName(_) => DoubtName::RepeatedColumn,
            Self::LabelledCodes(_) => DoubtName::LabelledCodes,
            Self::UnsavedFormulas => DoubtName::UnsavedFormulas,
            Self::Absent { .. } | Self::MixedTypes(_) => DoubtName::UnlikeFiles,
            Self::CopiedFile(_) => DoubtName::CopiedFile,
            Self::Totals { .. } => DoubtName::TotalsRow,
        }
    }

    /// Whether it can change what is made of a column that is used in this way.
    pub fn bears_on(&self, used: Use) -> bool {
        match self {
            Self::CopiedFile(_) | Self::Totals { .. } => used == Use::Rows,
            Self::MergedCodes { .. } => used == Use::Category,
            Self::TextAmongNumbers | Self::Amounts | Self::UnknownMark | Self::LabelledCodes(_) => {
                used == Use::Number
            }
            _ => used != Use::Rows,
        }
    }
}

impl ColumnDoubt {
    /// The doubt in words, unless the cells that it is about are gone from `cells`.
    pub fn raised(&self, cells: &Column) -> Option<Doubt> {
        let name = &self.column;
        let has = |value: &Value| cells.values().any(|cell| cell.matches(value)).then_some(());
        let has_missing = || (cells.missing() > 0).then_some(());
        let texts = || match cells.array() {
            Array::Text(texts) => Some(texts),
            _ => None,
        };
        let first = |test: fn(&str) -> bool| texts()?.iter().flatten().find(|cell| test(cell));
        let (message, cure) = match &self.about {
            About::NaCode => {
                has_missing()?;
                (
                    format!("`NA` in column `{name}` was read as missing, but it looks like the column's other codes"),
                    "in `load`, write `missing: []` if it is a code, or `also_missing: [NA]` if it means no value".to_owned(),
                )
            }
            About::UnlistedMarker(marker) => {
                has(&marker.as_str().into())?;
                (
                    format!(
                        "`{marker}` in column `{name}` was read as a value, since `missing` replaces the usual markers"
                    ),
                    format!(
                        "in `load`, write `also_missing` for `missing` if it means no value, or `types: {{{name}: text}}` if it is one"
                    ),
                )
            }
            About::MergedCodes {
                spellings: [one, other],
                number,
            } => {
                has(number)?;
                (
                    format!("`{one}` and `{other}` in column `{name}` were read as one number"),
                    format!(
                        "in `load`, write `types: {{{name}: text}}` if they are different codes, or `number` if they are the same"
                    ),
                )
            }
            About::TextAmongNumbers => {
                let word = first(|cell| !crate::read::looks_numeric(cell))
                    .or_else(|| first(|cell| number(&cell.into()).is_none()))?;
                (
                    format!(
                        "column `{name}` is mostly numbers, but was read as text because of `{word}`"
                    ),
                    format!(
                        "in `load`, list that under `also_missing` if it means no value, or write `types: {{{name}: text}}`"
                    ),
                )
            }
            About::Amounts => (
                format!(
                    "column `{name}` holds amounts such as `{}`, which were read as text",
                    amount_example(texts()?)?
                ),
                format!(
                    "in `load`, write `types: {{{name}: number}}` to read them without their sign, or `text` to keep it"
                ),
            ),
            About::UnknownMark => (
                format!(
                    "`{}` in column `{name}` depends on the decimal mark, which its file does not show",
                    first(|cell| cell.contains([',', '.']))?
                ),
                format!(
                    "in `load`, write `decimal: \".\"` or `decimal: \",\"`, or `types: {{{name}: text}}`"
                ),
            ),
            About::MixedMarks { file, other } => (
                format!(
                    "the numbers of column `{name}` in {file} depend on the decimal mark, and {other} has another mark than that file"
                ),
                "in `load`, write `decimal: \".\"` or `decimal: \",\"`".to_owned(),
            ),
            About::RepeatedName(second) => (
                format!("the file has two different columns named `{name}`, and this is the first"),
                format!(
                    "use `{second}` for the second, or give each a name of its own with `columns` and `header: true` in `load`"
                ),
            ),
            About::LabelledCodes(labels) => {
                let present = labels
                    .iter()
                    .filter(|(code, _)| has(&Value::Int(*code)).is_some());
                let present =
                    Vec::from_iter(present.map(|(code, label)| format!("{code} = {label}")));
                present.first()?;
                (
                    format!(
                        "column `{name}` is used as an amount, but has codes with a label: {}",
                        listing(present)
                    ),
                    format!(
                        "in `load`, list the codes that are no amounts under `also_missing`, or write `types: {{{name}: number}}` if all are"
                    ),
                )
            }
            About::UnsavedFormulas => {
                has_missing()?;
                (
                    format!(
                        "column `{name}` has formulas without a saved value, which were read as missing"
                    ),
                    "open the workbook in a spreadsheet program, and save it".to_owned(),
                )
            }
            About::Absent { file, other } => {
                has_missing()?;
                (
                    format!("{file} lacks the column `{name}`, which {other} has"),
                    "give the column one name in all files, or narrow `path` in `load`".to_owned(),
                )
            }
            About::MixedTypes([(file, sort), (other, other_sort)]) => (
                format!("column `{name}` holds {sort} in {file}, but {other_sort} in {other}"),
                format!(
                    "in `load`, write `types: {{{name}: text}}`, or `number` with its markers under `also_missing`"
                ),
            ),
            About::CopiedFile([first, second]) => (
                format!("{first} and {second} have the same rows, which would count twice"),
                "remove one, narrow `path` in `load`, or tell them apart with `file_column`"
                    .to_owned(),
            ),
            About::Totals { sum, is_last } => {
                has(sum)?;
                let (row, setting) = if *is_last {
                    ("last", "footer")
                } else {
                    ("first", "skip_after_header")
                };
                (
                    format!(
                        "the {row} row of the file looks like totals: its {sum} in column `{name}` is the sum of the others"
                    ),
                    format!(
                        "in `load` of text or a workbook, `{setting}: 1` drops it and `{setting}: 0` keeps it; a filter in `prepare` drops it too"
                    ),
                )
            }
        };
        Some(self.about.name().doubt(message, cure))
    }
}

#[doc(hidden)]
impl Column {
    /// The first doubt that using these cells in this way raises.
    pub fn doubt(&self, used: Use) -> Option<Doubt> {
        let mut bearing = self
            .doubts()
            .iter()
            .filter(|doubt| doubt.about.bears_on(used));
        bearing.find_map(|doubt| doubt.raised(self))
    }

    /// The column with a doubt about it, as it is named in its file.
    #[must_use]
    pub fn doubted(self, name: &str, about: About) -> Self {
        self.with_doubts([ColumnDoubt {
            column: name.to_owned(),
            about,
        }])
    }
}

#[doc(hidden)]
impl Table {
    /// The first doubt about the rows, or about a column that the table has among those `used`.
    pub fn doubt<'a>(&self, used: impl IntoIterator<Item = (&'a str, Use)>) -> Option<Doubt> {
        let of_rows = self
            .columns()
            .find_map(|(_, column)| column.doubt(Use::Rows));
        of_rows.or_else(|| {
            used.into_iter()
                .find_map(|(name, used)| self.get(name)?.doubt(used))
        })
    }

    /// The first doubt that handing the whole table to a program raises.
    pub fn any_doubt(&self) -> Option<Doubt> {
        self.doubt(self.names().map(|name| (name, Use::Number)))
    }

    /// Removes the doubts that have lapsed, and those that are `allowed`, which it returns.
    pub fn settle(&mut self, allowed: &[DoubtName]) -> Vec<Doubt> {
        let mut settled = Vec::new();
        for (_, column) in &mut self.columns {
            for doubt in column.take_doubts() {
                match doubt.raised(column) {
                    Some(raised) if allowed.contains(&raised.name) => settled.push(raised),
                    Some(_) => *column = column.clone().with_doubts([doubt]),
                    None => {}
                }
            }
        }
        settled
    }
}
