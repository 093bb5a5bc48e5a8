//! Guesses what each column without a role is, and drafts the features.

use std::collections::HashMap;

use super::codes;
use super::draft::Recodes;
use super::names::Name;
use super::yaml::{Block, list, quoted};
use crate::numeric::sum::{dot, mean};
use crate::table::distinct::{Distinct, finite_numbers, number};
use crate::table::{Column, ColumnType, Table, Value};

/// Text with more different values than this is free text or a code list, not a category.
pub const MAX_CATEGORIES: usize = 100;

/// What a column looks like.
#[derive(Debug, PartialEq)]
enum Guess {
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

impl Guess {
    /// `is_unnamed` if the file names other columns and not this one.
    fn of(name: &str, column: &Column, is_unnamed: bool, label: Option<&Distinct>) -> Self {
        let (name, distinct) = (Name::of(name), Distinct::of(column));
        let values = &distinct.values;
        let is_unique = values.len() == column.len() && column.len() > 2;
        let numbers = finite_numbers(column)
            .ok()
            .filter(|_| column.kind() != ColumnType::Text);
        let all = |test: fn(f64) -> bool| {
            numbers.is_some() && values.iter().all(|value| number(value).is_some_and(test))
        };
        let is_whole = all(|x| x.fract() == 0.0);
        // An index keeps its order when rows are filtered, and its density when they are shuffled.
        let numbers_rows = is_unique && is_whole && !name.is_amount() && {
            let [first, last] = [0, values.len() - 1].map(|at| number(&values[at]).unwrap_or(0.0));
            let is_sorted = distinct.codes.is_sorted() || distinct.codes.iter().rev().is_sorted();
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
            ColumnType::Text if is_unique && is_mostly_numbers(values) => {
                Self::Unusable("it was read as text, though most of its cells are numbers")
            }
            ColumnType::Text if is_unique => Self::Id,
            ColumnType::Text if values.len() == 2 => Self::TwoLevels(distinct.values),
            ColumnType::Text if values.len() > MAX_CATEGORIES => {
                Self::Unusable("it has too many different texts")
            }
            ColumnType::Text => Self::Categorical,
            _ if numbers.is_none() => Self::Unusable("it holds an infinite number"),
            _ if name.is_code() && is_whole && values.len() > MAX_CATEGORIES => {
                Self::Unusable("it seems to hold codes, and too many")
            }
            _ if name.is_code() && is_whole && values.len() > 2 => Self::Categorical,
            _ => Self::Numeric(codes::special(values)),
        }
    }
}

/// Padded codes, which are all numbers, are ids.
fn is_mostly_numbers(values: &[Value]) -> bool {
    let numbers = values.iter().filter_map(number).count();
    numbers > values.len() / 2 && numbers < values.len()
}

/// Whether two columns divide the rows in the same way, too well for chance.
fn is_copy(column: &Distinct, label: &Distinct) -> bool {
    let mut partners = HashMap::new();
    let mut pairs = column.codes.iter().zip(&label.codes);
    column.values.len() == label.values.len()
        && column.codes.len() >= 10 * label.values.len()
        && pairs
            .all(|(own, label)| label.is_none() || *partners.entry(own).or_insert(label) == label)
}

/// Whether two columns of numbers, of which the first is a probability, are correlated by 0.95 or more, either way.
fn follows(column: &Column, score: &Column) -> bool {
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

/// The columns that have no role, as `prepare` gets them.
pub struct Features {
    pub block: Block,
    pub count: usize,
    /// The columns to carry along.
    pub kept: Vec<Value>,
}

/// What bears on the choice of features.
pub struct Roles<'a> {
    pub taken: &'a [&'a str],
    pub label: Option<&'a Column>,
    /// Without one, a model is trained on the features, so that they bear on the verdict.
    pub score: Option<&'a Column>,
    pub is_weighted: bool,
}

impl Features {
    pub fn draft(table: &Table, roles: &Roles, recodes: &mut Recodes) -> Self {
        let (mut block, mut listed, mut kept) = (Block::default(), Block::default(), Vec::new());
        let (mut count, mut gaps, mut weights) = (0, 0, Vec::new());
        let label = roles.label.map(Distinct::of);
        let has_header = table.names().any(|name| !name.starts_with("column_"));
        for (name, column) in table
            .columns()
            .filter(|(name, _)| !roles.taken.contains(name))
        {
            let is_unnamed = has_header && name.starts_with("column_");
            let mut leave_out = |reason: &str| {
                listed.comment("  ", &format!("{} is left out: {reason}.", quoted(name)));
            };
            let settings = match Guess::of(name, column, is_unnamed, label.as_ref()) {
                Guess::Numeric(_) if roles.score.is_some_and(|score| follows(column, score)) => {
                    leave_out("it follows the score so closely that it looks like another");
                    continue;
                }
                Guess::Numeric(codes) => {
                    gaps += recodes.blank(name, column, &codes, roles.score.is_none());
                    String::new()
                }
                Guess::TwoLevels(levels) => format!(" {{levels: [{}]}}", list(&levels)),
                Guess::Categorical => " {categorical: true}".to_owned(),
                Guess::Id => {
                    leave_out("it looks like an id or a row index");
                    kept.push(name.into());
                    continue;
                }
                Guess::Weight(flag) => {
                    leave_out(&format!("it looks like a {flag}"));
                    weights.push((name, flag));
                    continue;
                }
                Guess::Score => {
                    leave_out("it looks like another score or decision");
                    if roles.score.is_none() {
                        block.remark(format!("`{name}` looks like a score or a decision, and is no feature; --score audits it"));
                    }
                    continue;
                }
                Guess::Unusable(reason) => {
                    leave_out(reason);
                    continue;
                }
            };
            listed.line(format!("  {}:{settings}", quoted(name)));
            (count, gaps) = (count + 1, gaps + column.missing());
        }
        // Replicate weights have the main one's name, and a number.
        let main = weights.iter().min_by_key(|(name, _)| name.len());
        if let Some((name, flag)) = main.filter(|_| !roles.is_weighted) {
            block.guess(format!("every row counts once, although `{name}` looks like a {flag}; --{flag} or `{flag}:` uses it"));
        }
        if count > 0 {
            block.remark("every feature is taken to be one that people can change, at a cost, in either direction".to_owned());
            block.line("# Add `effort: fixed` where they cannot, or `effort: only-up` for age or education.");
            block.line("# Give ordered values their order, as in `levels: [low, middle, high]`.");
            block.line("# Remove whatever is not known when the decision is made.");
            block.line("features:");
        }
        block.append(listed);
        if gaps > 0 {
            block.remark(format!(
                "{gaps} missing cells are filled with their column's median or most common value"
            ));
            block.line("missing: median # or: drop");
        }
        Self { block, count, kept }
    }
}
