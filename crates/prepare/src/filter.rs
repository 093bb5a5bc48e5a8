//! Recoding and filtering, which come before the columns get their roles.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::limit::{Limit, are_of_one_kind, judge_cells};
use super::listed;
use super::rows::Rows;
use effortlab_doubt::DoubtName;
use effortlab_pipeline::kind::{Context, StageError};
use effortlab_table::doubt::Use;
use effortlab_table::select::{OneOrMany, display_value};
use effortlab_table::{Column, Value, distinct::Distinct, number::Bounds};

/// The most values of a list that the note on a filter repeats.
const MAX_NOTED: usize = 12;

/// A row filter on one column of numbers, text or dates. A row must meet all its conditions; a missing value fails all but `not_in`.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Filter {
    /// The column.
    pub column: String,
    /// Keep values greater than this.
    above: Option<Limit>,
    /// Keep this value and greater ones.
    at_least: Option<Limit>,
    /// Keep values less than this.
    below: Option<Limit>,
    /// Keep this value and lesser ones.
    at_most: Option<Limit>,
    /// Keep these values; `null` stands for a missing cell.
    #[serde(rename = "in")]
    among: Option<OneOrMany<Value>>,
    /// Drop these values; `null` stands for a missing cell.
    not_in: Option<OneOrMany<Value>>,
}

impl Filter {
    fn bounds(&self) -> Bounds<&Limit> {
        Bounds([&self.above, &self.at_least, &self.below, &self.at_most].map(Option::as_ref))
    }

    /// Validates the settings.
    pub fn check(&self, place: &str) -> Option<StageError> {
        if !are_of_one_kind(self.bounds().limits()) {
            return Some(
                StageError::new("a limit must be a finite number, unless all are dates").at(place),
            );
        }
        let tests = self.bounds().is_set() || self.among.is_some() || self.not_in.is_some();
        let fix = "add `above`, `at_least`, `below`, `at_most`, `in` or `not_in`";
        (!tests).then(|| {
            StageError::new("the filter tests nothing")
                .at(place)
                .hint(fix)
        })
    }

    /// Drops the rows that fail.
    pub fn apply(&self, rows: &mut Rows, place: &str, context: &Context) -> Result<(), StageError> {
        let column = rows.column(&self.column, place)?;
        let bounds = self.bounds();
        let mut phrases = bounds.phrases();
        let mut passes = vec![true; column.len()];
        if bounds.is_set() {
            // A bound may be what drops the codes that are no amounts, so those are looked for afterwards.
            let doubt = column
                .doubt(Use::Number)
                .filter(|doubt| doubt.name != DoubtName::LabelledCodes);
            context.raise(doubt).map_err(|error| error.at(place))?;
            let fix = "filter text with `in` or `not_in`";
            let within = judge_cells(rows, (&self.column, place), bounds.limits(), fix, |cell| {
                cell.is_within(&bounds)
            })?;
            passes = Vec::from_iter(within.into_iter().map(|within| within == Some(true)));
        }
        for (word, listed, wanted) in [("in", &self.among, true), ("not in", &self.not_in, false)] {
            let Some(listed) = listed else { continue };
            let distinct = Distinct::of(&column);
            context
                .raise(column.doubt(Use::Category))
                .and_then(|()| listed::check(&self.column, listed, &distinct, context))
                .map_err(|error| error.at(place))?;
            let found = distinct.are_in(listed);
            let lists_missing = listed.iter().any(Value::is_null);
            for (passes, found) in passes.iter_mut().zip(distinct.per_row(&found)) {
                *passes &= found.unwrap_or(lists_missing) == wanted;
            }
            let mut texts = Vec::from_iter(listed.iter().take(MAX_NOTED).map(display_value));
            if listed.len() > MAX_NOTED {
                texts.push(format!("and {} more", listed.len() - MAX_NOTED));
            }
            phrases.push(format!("{word} [{}]", texts.join(", ")));
        }
        rows.retain(
            &passes,
            &format!("{} {}", self.column, phrases.join(" and ")),
            place,
            context,
        )?;
        match bounds.is_set() {
            true => rows.raise_doubts(&self.column, Use::Number, place, context),
            false => Ok(()),
        }
    }
}

/// A column with some values replaced.
pub fn recode(
    name: &str,
    column: &Column,
    replacements: &BTreeMap<String, Value>,
    context: &Context,
) -> Result<Column, StageError> {
    let (old, new): (Vec<Value>, Vec<&Value>) = replacements
        .iter()
        .map(|(old, new)| (parse_key(old), new))
        .unzip();
    let distinct = Distinct::of(column);
    // The cells that others are recoded to are not missed.
    let targets = new
        .iter()
        .filter(|new| matches!(new, Value::Text(_)) && distinct.values.contains(new));
    let meant = Vec::from_iter(old.iter().chain(targets.copied()).cloned());
    listed::check(name, &meant, &distinct, context)
        .map_err(|error| error.at(format!("recode.{name}")))?;
    let places = distinct.places_in(&old);
    let changed = distinct.per_row(&places).flatten().flatten().count();
    context.note(format!("{name} recoded"), format!("{changed} cells"));
    let values: Vec<Value> = places
        .iter()
        .zip(&distinct.values)
        .map(|(place, value)| place.map_or(value, |place| new[place]).clone())
        .collect();
    Ok(distinct
        .spread(&Column::from_values(&values))
        .with_doubts(column.doubts().iter().cloned()))
}

/// Parses a map's key, which is always text: `4` becomes a number, and the code `04` stays text.
pub fn parse_key(key: &str) -> Value {
    let number = key
        .parse()
        .map(Value::Int)
        .ok()
        .or_else(|| key.parse().map(Value::Float).ok());
    let is_plain = |number: &Value| number.to_string() == key || format!("{number}.0") == key;
    number
        .filter(|number| is_plain(number) && number.number().is_some_and(f64::is_finite))
        .unwrap_or_else(|| key.into())
}
