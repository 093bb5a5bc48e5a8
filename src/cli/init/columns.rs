//! Guesses a role for each column of a table.

use crate::numeric::sum::mean;
use crate::table::distinct::{Distinct, finite_numbers, number};
use crate::table::listing::listing;
use crate::table::lookup::denotes;
use crate::table::{Column, ColumnType, Value};

/// Text with more different values than this is free text or a code list, not a category.
const MAX_CATEGORIES: usize = 100;
/// A numeric attribute with more different values than this is cut in two.
const MAX_NUMERIC_GROUPS: usize = 10;
const FAVOURABLE_WORDS: [&str; 9] = [
    "1", "true", "yes", "y", "good", "approved", "accepted", "hired", "pass",
];

/// What a column that is neither label nor attribute looks like.
#[derive(Debug, PartialEq)]
pub enum Guess {
    /// A number.
    Numeric,
    /// One of two values.
    TwoLevels(Vec<Value>),
    /// One of several values.
    Categorical,
    /// Different for everybody.
    Id,
    /// Of no use as a feature, for this reason.
    Unusable(&'static str),
}

impl Guess {
    /// Looks at a column.
    pub fn of(name: &str, column: &Column) -> Self {
        let values = Distinct::of(column).values;
        let is_unique = values.len() == column.len() && column.len() > 2;
        let counts_up = || {
            values
                .windows(2)
                .all(|pair| number(&pair[1]) == number(&pair[0]).map(|low| low + 1.0))
        };
        let words = name.to_lowercase();
        let is_named_id = words
            .split(|c: char| !c.is_alphanumeric())
            .any(|word| word == "id")
            || name.ends_with("Id")
            || name.ends_with("ID");
        match column.kind() {
            _ if values.len() < 2 => Self::Unusable("it never varies"),
            ColumnType::Bytes => Self::Unusable("it holds raw bytes"),
            ColumnType::Text if is_unique => Self::Id,
            ColumnType::Text if values.len() == 2 => Self::TwoLevels(values),
            ColumnType::Text if values.len() > MAX_CATEGORIES => {
                Self::Unusable("it has too many different texts")
            }
            ColumnType::Text => Self::Categorical,
            ColumnType::Int if is_unique && (is_named_id || counts_up()) => Self::Id,
            _ if finite_numbers(column).is_err() => Self::Unusable("it holds an infinite number"),
            _ => Self::Numeric,
        }
    }
}

/// The two sides of a classification.
pub struct Outcomes {
    /// The favourable value.
    pub favourable: Value,
    /// Every other value.
    pub others: Vec<Value>,
}

impl Outcomes {
    /// The outcomes in a label's column, or `None` for a regression.
    pub fn of(name: &str, column: &Column, stated: Option<&str>) -> Result<Option<Self>, String> {
        let mut others = Distinct::of(column).values;
        let is_good = |value: &Value| {
            FAVOURABLE_WORDS
                .iter()
                .any(|word| value.to_string().eq_ignore_ascii_case(word))
        };
        let holds = format!("the label `{name}` holds {}", listing(&others));
        let place = match stated {
            _ if others.len() < 2 => {
                return Err(format!("{holds}, so there is nothing to predict"));
            }
            Some(stated) => others
                .iter()
                .position(|value| denotes(&stated.into(), value)),
            None if others.len() == 2 => others.iter().position(is_good).or(Some(1)),
            None if finite_numbers(column).is_ok() => return Ok(None),
            None => None,
        };
        let place =
            place.ok_or_else(|| format!("{holds}; name the favourable one with --favourable"))?;
        Ok(Some(Self {
            favourable: others.remove(place),
            others,
        }))
    }
}

/// Which of an outside classifier's scores seem to be accepted.
pub struct Acceptance {
    /// Whether low scores go with the favourable outcome.
    pub is_risk: bool,
    /// 0.5 for probabilities, otherwise the median score.
    pub limit: f64,
}

impl Acceptance {
    /// Compares the scores with the labels.
    pub fn of(scores: &Column, labels: &Column, favourable: &Value) -> Self {
        let scores = scores.numbers().unwrap_or_default();
        let known = || scores.iter().enumerate().filter(|(_, x)| x.is_finite());
        let mean_score = |wanted: bool| {
            let counted = known().filter(|(row, _)| match labels.value(*row) {
                Value::Null => false,
                label => (label == *favourable) == wanted,
            });
            mean(&Vec::from_iter(counted.map(|(_, x)| *x)))
        };
        let mut sorted = Vec::from_iter(known().map(|(_, x)| *x));
        sorted.sort_by(f64::total_cmp);
        let limit = match sorted[..] {
            // Never the lowest score, so that somebody is on each side.
            [lowest, .., highest] if lowest < 0.0 || highest > 1.0 => sorted[sorted.len() / 2..]
                .iter()
                .find(|score| **score > lowest)
                .map_or(highest, |score| *score),
            _ => 0.5,
        };
        Self {
            is_risk: matches!([true, false].map(mean_score), [Some(good), Some(bad)] if good < bad),
            limit,
        }
    }
}

/// How a column divides people.
pub struct Grouping {
    /// Where a numeric column is cut.
    pub cut: Option<f64>,
    /// The smallest group.
    pub smallest: Value,
    /// The largest group.
    pub largest: Value,
}

impl Grouping {
    /// Groups by a column's values, or by its median if those are many numbers.
    pub fn of(name: &str, column: &Column) -> Result<Self, String> {
        let distinct = Distinct::of(column);
        let mut sizes = vec![0_usize; distinct.values.len()];
        distinct
            .codes
            .iter()
            .flatten()
            .for_each(|&code| sizes[code as usize] += 1);
        let mut groups: Vec<(Value, usize)> = distinct.values.into_iter().zip(sizes).collect();
        let mut cut = None;
        if groups.len() > MAX_NUMERIC_GROUPS && column.numbers().is_some() {
            let total: usize = groups.iter().map(|(_, size)| size).sum();
            let mut below = 0;
            // The highest value is never the cut, so that neither side is empty.
            for (value, size) in &groups[..groups.len() - 1] {
                (cut, below) = (number(value), below + size);
                if 2 * below >= total {
                    break;
                }
            }
            groups = vec![("lower".into(), below), ("higher".into(), total - below)];
        }
        groups.sort_by_key(|(_, size)| *size);
        match groups.as_slice() {
            [(smallest, _), .., (largest, _)] if groups.len() <= MAX_CATEGORIES => Ok(Self {
                cut,
                smallest: smallest.clone(),
                largest: largest.clone(),
            }),
            _ => Err(format!(
                "`{name}` has {} different values; a --group needs from 2 to {MAX_CATEGORIES}",
                groups.len()
            )),
        }
    }
}
