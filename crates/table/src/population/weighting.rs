//! The column that weights a table's rows.

use serde::{Deserialize, Serialize};

use crate::{Column, distinct::finite_numbers};
use effortlab_numeric::weights::Weights;

/// Up to here, sums of whole numbers are exact.
const MAX_PEOPLE: f64 = 1e15;

/// Within this ratio of the largest weight, no square of a weight underflows.
const MAX_RATIO: f64 = 1e100;

/// Which column weights the rows, and how.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Weighting {
    /// The column. It is never a feature, the label or a kept column.
    pub column: String,
    /// What its numbers mean.
    pub kind: WeightKind,
}

/// What a row's weight means, by the name of its setting.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum WeightKind {
    /// The row is one sampled person, who stands for this many.
    Weight,
    /// The row is this many identical people.
    Count,
}

/// A cell that cannot be a weight.
#[derive(Debug)]
pub struct BadWeight {
    /// Its row, from 0.
    pub row: usize,
    /// What is wrong, to follow the cell's value in a sentence.
    pub problem: &'static str,
}

impl WeightKind {
    /// A column's numbers, zeros included.
    pub fn read(self, column: &Column) -> Result<Vec<f64>, BadWeight> {
        let values = finite_numbers(column).map_err(|row| BadWeight {
            row,
            problem: "is not a finite number",
        })?;
        let (most, mut total) = (values.iter().copied().fold(0.0, f64::max), 0.0);
        for (row, &value) in values.iter().enumerate() {
            total += value;
            let problem = match self {
                _ if value.is_nan() => "is missing",
                _ if value < 0.0 => "is negative",
                Self::Count if value.fract() != 0.0 => "is not a whole number",
                Self::Count if total > MAX_PEOPLE => "takes the total past 1e15 people",
                Self::Weight if value > 0.0 && most / value > MAX_RATIO => {
                    "is under 1e-100 times the largest weight"
                }
                _ => continue,
            };
            return Err(BadWeight { row, problem });
        }
        Ok(values)
    }

    /// The weights of the rows whose number is above 0.
    pub fn weights(self, mut values: Vec<f64>) -> Weights {
        values.retain(|value| *value > 0.0);
        match self {
            Self::Weight => Weights::sampling(&values),
            Self::Count => Weights::Counts(values),
        }
    }

    /// The numbers as a column: whole for counts.
    pub fn column(self, values: &[f64]) -> Column {
        match self {
            Self::Weight => Column::floats(values.iter().copied()),
            Self::Count => Column::ints(values.iter().map(|count| *count as i64)),
        }
    }
}

/// As the setting of `prepare` that gives it.
impl std::fmt::Display for Weighting {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}", <&str>::from(self.kind), self.column)
    }
}
