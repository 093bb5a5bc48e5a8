//! Guesses what each column without a role is.

use std::collections::HashMap;

use super::{codes, names::Name};
use effortlab_numeric::sum::{dot, mean};
use effortlab_table::distinct::{Distinct, finite_numbers, number};
use effortlab_table::{Column, ColumnType, Value};

/// Text with more different values than this is free text or a code list, not a category.
pub const MAX_CATEGORIES: usize = 100;

/// What a column looks like.
#[derive(Debug, PartialEq)]
pub enum Guess {
    /// A number, with the values that seem to stand for none.
    Numeric(Vec<Value>),
    /// One of two values.
    TwoLevels(Vec<Value>),
    /// One of several values.
    Categorical,
    /// An id or a row index.
    Id,
    /// A sampling weight or a count, with the flag that declares it.
    Weight(&'static str),
    /// Another model's output.
    Score,
    /// Of no use as a feature, for this reason.
    Unusable(&'static str),
}

const INFINITE: &str = "it holds an infinite number";

impl Guess {
    /// `is_unnamed` if the file names other columns and not this one.
    pub fn of(name: &str, column: &Column, is_unnamed: bool, label: Option<&Distinct>) -> Self {
        let (name, distinct) = (Name::of(name), Distinct::of(column));
        let values = &distinct.values;
        let is_unique = values.len() == column.len() && column.len() > 2;
        let numbers = finite_numbers(column).ok().filter(|_| !is_text(column));
        let all = |test: fn(f64) -> bool| {
            numbers.is_some() && values.iter().all(|value| number(value).is_some_and(test))
        };
        let is_whole = all(|x| x.fract() == 0.0);
        // An index keeps its order when rows are filtered, and its density when they are shuffled.
        let numbers_rows = is_unique && is_whole && !name.is_amount() && {
            let [first, last] = [0, values.len() - 1].map(|at| number(&values[at]).unwrap_or(0.0));
            let codes = distinct.codes();
            let is_sorted = codes.is_sorted() || codes.iter().rev().is_sorted();
            last - first < 1.5 * values.len() as f64
                || is_sorted && values.len() >= 10
                || name.is_record()
        };
        match column.kind() {
            _ if values.len() < 2 => Self::Unusable("it never varies"),
            ColumnType::Bytes => Self::Unusable("it holds raw bytes"),
            _ if name.is_id() || name.is_index() || numbers_rows => Self::Id,
            _ if is_unnamed && is_whole => Self::Id,
            _ if name.is_weight() && all(|x| x >= 0.0) => Self::Weight("weight"),
            _ if name.is_weight() && numbers.is_some() => {
                Self::Unusable("it looks like a replicate weight")
            }
            _ if name.is_count() && all(|x| x >= 0.0 && x.fract() == 0.0) => Self::Weight("count"),
            _ if name.is_score() => Self::Score,
            _ if label.is_some_and(|label| is_copy(&distinct, label)) => {
                Self::Unusable("it repeats the label")
            }
            _ if is_text(column) && is_unique && is_mostly_numbers(values) => {
                Self::Unusable("it was read as text, though most of its cells are numbers")
            }
            _ if is_text(column) && is_unique => Self::Id,
            _ if is_text(column) && values.len() == 2 => Self::TwoLevels(distinct.values),
            _ if is_text(column) && values.len() > MAX_CATEGORIES => {
                Self::Unusable("it has too many different texts")
            }
            _ if is_text(column) => Self::Categorical,
            _ if numbers.is_none() => Self::Unusable(INFINITE),
            _ if name.is_code() && is_whole && values.len() > MAX_CATEGORIES => {
                Self::Unusable("it seems to hold codes, and too many")
            }
            _ if name.is_code() && is_whole && values.len() > 2 => Self::Categorical,
            _ => Self::Numeric(codes::special(values)),
        }
    }

    /// What a column is, given that the user calls it a feature. Only its values count.
    pub fn of_feature(column: &Column) -> Self {
        match Self::of("", column, false, None) {
            Self::Id | Self::Unusable(INFINITE) if !is_text(column) => Self::Numeric(Vec::new()),
            guess => guess,
        }
    }
}

/// Whether the cells read as text, as dates do too.
fn is_text(column: &Column) -> bool {
    use ColumnType::{Date, Text, Time, Timestamp};
    matches!(column.kind(), Text | Date | Timestamp | Time)
}

/// Padded codes, which are all numbers, are ids.
fn is_mostly_numbers(values: &[Value]) -> bool {
    let numbers = values.iter().filter_map(number).count();
    numbers > values.len() / 2 && numbers < values.len()
}

/// Whether two columns divide the rows in the same way, too well for chance.
fn is_copy(column: &Distinct, label: &Distinct) -> bool {
    if column.values.len() != label.values.len() {
        return false;
    }
    let mut partners = HashMap::new();
    let codes = [column, label].map(Distinct::codes);
    let mut pairs = codes[0].iter().zip(&codes[1]);
    codes[0].len() >= 10 * label.values.len()
        && pairs
            .all(|(own, label)| label.is_none() || *partners.entry(own).or_insert(label) == label)
}

/// Whether two columns of numbers, of which the first is a probability, are correlated by 0.95 or more, either way.
pub fn follows(column: &Column, score: &Column) -> bool {
    let (Some(own), Some(scores)) = (column.numbers(), score.numbers()) else {
        return false;
    };
    let known = (own.iter().zip(scores.iter())).filter(|(x, y)| x.is_finite() && y.is_finite());
    let (own, scores): (Vec<f64>, Vec<f64>) = known.unzip();
    let is_probability = own.len() >= 20 && own.iter().all(|x| (0.0..=1.0).contains(x));
    let [x, y] = [own, scores].map(|values| {
        let mean = mean(&values).unwrap_or_default();
        Vec::from_iter(values.iter().map(|value| value - mean))
    });
    is_probability && dot(&x, &y).abs() > 0.95 * (dot(&x, &x) * dot(&y, &y)).sqrt()
}
