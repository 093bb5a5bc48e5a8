//! Doubts that travel with a column, from the file that it was read from to where it is used.
//!
//! A doubt is part of its column's content, so a cached table raises the same ones. It names the cells that it is
//! about, and lapses once a filter or a recoding has removed them.

use effortlab_doubt::DoubtName;
use serde::{Deserialize, Serialize};

use crate::{Column, Value};

/// What a column is used as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    /// A quantity: in a calculation, an order or a bound, or by an outside program.
    Number,
    /// A name: a group, a level or a key.
    Category,
    /// Nothing but its rows, which become people or a total.
    Rows,
    /// The people of a population, or of an outside program.
    People,
    /// People who all count alike.
    Unweighted,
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
    /// A join dropped the rows of its first table that match none of the other.
    Unmatched(JoinedRows),
    /// A join repeated the rows of its first table that match several of the other.
    Multiplied(JoinedRows),
    /// The rows came from `input`, and left the `column` that weights it behind.
    LostWeights { input: String, column: String },
    /// The rows came from tables that are weighted in different ways.
    MixedWeights(Vec<String>),
    /// The column has the name of a gathered axis, and other values.
    HiddenAxis,
}

/// So many `rows` of the `total` in a join's `first` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JoinedRows {
    pub first: String,
    pub other: String,
    pub rows: u64,
    pub total: u64,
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
            Self::Unmatched(_) => DoubtName::UnmatchedRows,
            Self::Multiplied(_) => DoubtName::MultipliedRows,
            Self::LostWeights { .. } | Self::MixedWeights(_) => DoubtName::IgnoredWeights,
            Self::HiddenAxis => DoubtName::HiddenAxis,
        }
    }

    /// Whether it can change what is made of a column that is used in this way.
    pub fn bears_on(&self, used: Use) -> bool {
        match self {
            Self::CopiedFile(_) | Self::Totals { .. } => used == Use::Rows,
            Self::Unmatched(_) | Self::Multiplied(_) => used == Use::People,
            Self::LostWeights { .. } | Self::MixedWeights(_) => used == Use::Unweighted,
            Self::MergedCodes { .. } => used == Use::Category,
            Self::TextAmongNumbers | Self::Amounts | Self::UnknownMark | Self::LabelledCodes(_) => {
                used == Use::Number
            }
            _ => matches!(used, Use::Number | Use::Category),
        }
    }
}

/// Whether the cells are codes in capitals: mostly of two letters, as countries have, or all of up to five, as regions have.
pub(crate) fn are_short_codes(cells: &arrow_array::LargeStringArray) -> bool {
    let (mut count, mut pairs, mut short) = (0, 0, 0);
    for cell in cells.iter().flatten() {
        if ["YES", "TRUE"].contains(&cell) {
            return false;
        }
        let is_code = cell.bytes().all(|byte| byte.is_ascii_uppercase());
        count += 1;
        pairs += usize::from(is_code && cell.len() == 2);
        short += usize::from(is_code && (2..=5).contains(&cell.len()));
    }
    count > 0 && (2 * pairs > count || short == count)
}

#[doc(hidden)]
impl Column {
    /// The column with a doubt about it, as it is named in its file.
    #[must_use]
    pub fn doubted(self, name: &str, about: About) -> Self {
        self.with_doubts([ColumnDoubt {
            column: name.to_owned(),
            about,
        }])
    }
}
