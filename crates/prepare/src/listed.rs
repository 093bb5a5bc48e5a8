//! What is in doubt when the values that a setting lists are matched with a column's.

use std::collections::HashMap;

use effortlab_doubt::DoubtName;
use effortlab_pipeline::kind::{Context, StageError};
use effortlab_table::{
    Value,
    distinct::Distinct,
    lookup::{Codes, unmatched},
};
use effortlab_text::{
    listing::listing,
    suggest::{are_lookalikes, folded},
};

/// The most pairs of an absent value and a present one that are searched for a slip.
const MAX_PAIRS: usize = 1_000_000;

/// Raises a doubt if one listed number stands for two different codes, such as `007` and `7`.
pub fn require_one_code(
    column: &str,
    listed: &[Value],
    distinct: &Distinct,
    context: &Context,
) -> Result<(), StageError> {
    let mut firsts = HashMap::new();
    for (cell, place) in distinct.values.iter().zip(distinct.places_in(listed)) {
        let Some(place) = place.filter(|place| listed[*place].number().is_some()) else {
            continue;
        };
        if let Some(first) = firsts.insert(place, cell) {
            return context.raise(DoubtName::AmbiguousCode.doubt(
                format!(
                    "`{}` stands for both `{first}` and `{cell}` in column `{column}`",
                    listed[place]
                ),
                format!("list each code that is meant in quotes, as \"{first}\" and \"{cell}\""),
            ));
        }
    }
    Ok(())
}

/// As [`require_one_code`], and raises a doubt if the list misses a value that nearly spells one of its own.
/// Other values that no row has are noted.
pub fn check(
    column: &str,
    listed: &[Value],
    distinct: &Distinct,
    context: &Context,
) -> Result<(), StageError> {
    require_one_code(column, listed, distinct, context)?;
    let absent = unmatched(
        listed.iter().filter(|value| !value.is_null()),
        distinct.values.iter().cloned(),
        Codes::Padded,
    );
    let missed = (distinct.values.iter().zip(distinct.are_in(listed)))
        .filter_map(|(value, is_listed)| text(value).filter(|_| !is_listed));
    let spellings: HashMap<String, &str> = listed
        .iter()
        .filter_map(text)
        .map(|own| (folded(own), own))
        .collect();
    let slips = Vec::from_iter(
        absent
            .iter()
            .copied()
            .filter_map(text)
            .take(MAX_PAIRS / distinct.values.len().max(1)),
    );
    for cell in missed.take_while(|_| !spellings.is_empty()) {
        let slip = || slips.iter().find(|own| are_lookalikes(own, cell));
        if let Some(own) = spellings.get(&folded(cell)).or_else(slip) {
            context.raise(DoubtName::LookalikeValue.doubt(
                format!(
                    "`{own}` does not match the `{cell}` in column `{column}`, which looks like it"
                ),
                format!("list `{cell}` if it is meant"),
            ))?;
        }
    }
    if distinct.has_missing()
        && absent
            .iter()
            .copied()
            .filter_map(text)
            .any(|own| own == "NA")
    {
        context.raise(DoubtName::NaIsACode.doubt(
            format!(
                "`NA` is listed as a value of column `{column}`, but `load` reads it as missing"
            ),
            "write `missing: []` in `load`, or list `null` for the missing cells",
        ))?;
    }
    if !absent.is_empty() {
        context.note(format!("in no row of {column}"), listing(absent));
    }
    Ok(())
}

fn text(value: &Value) -> Option<&str> {
    match value {
        Value::Text(text) => Some(text),
        _ => None,
    }
}
