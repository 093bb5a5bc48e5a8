//! Tables, figures and pages. The same inputs give the same bytes, and users' text stays text in every format.

pub mod chart;
pub mod claim_warning;
mod csv_file;
pub mod escape;
mod figure;
mod labels;
mod manuscript;
pub mod math;
pub mod named;
pub mod number;
pub mod page;
mod section;
pub mod statistic;
mod suppress;
pub mod table;
#[cfg(test)]
mod tests;
pub mod verdict;

use std::collections::HashSet;

pub use figure::ExportSettings;
pub use labels::Style;
pub use manuscript::{Caption, LatexSettings};
pub use section::{Exhibit, Headline, Report, Section};

use self::verdict::ClaimResult;
use crate::stage::{Gather, Mention};
use crate::table::Value;
use crate::table::select::{SelectError, Selected, Selection, identity};

/// The most cells that a table, or marks that a figure, may have.
const MAX_CELLS: usize = 200_000;

/// What the engine must check and gather for the selection at `place`, which shows the `keys` columns separately.
pub fn gather(place: &str, selection: &Selection, keys: &[String]) -> Gather {
    let mentions = selection
        .mentions(keys)
        .into_iter()
        .map(|(column, values)| Mention { column, values });
    Gather {
        place: place.to_owned(),
        from: selection.from.to_vec(),
        mentions: mentions.collect(),
        ..Gather::default()
    }
}

/// Whether `words` are the claim's name, or its first words: "Table 2" names "Table 2, German credit" but not "Table 20".
fn is_named(claim: &ClaimResult, words: &str) -> bool {
    let rest = claim.name.strip_prefix(words).filter(|_| !words.is_empty());
    rest.is_some_and(|rest| {
        // Nor does it name "Table 2.1".
        let continues_word = |text: &str| text.starts_with(char::is_alphanumeric);
        !words.ends_with(char::is_alphanumeric)
            || !continues_word(rest.strip_prefix('.').unwrap_or(rest))
    })
}

/// The claims that `words` name, of which there must be one at least.
fn claims_named<'a>(
    claims: &'a [ClaimResult],
    words: &str,
) -> Result<Vec<&'a ClaimResult>, String> {
    let named = Vec::from_iter(claims.iter().filter(|claim| is_named(claim, words)));
    if named.is_empty() {
        let hint = crate::suggest::hint(words, claims.iter().map(|claim| claim.name.as_str()));
        return Err(format!("no claim's name starts with `{words}`; {hint}"));
    }
    Ok(named)
}

fn too_large(size: usize) -> SelectError {
    SelectError::new(
        format!("this would show {size} values, and the limit is {MAX_CELLS}"),
        "narrow `where`, or show their distribution in a histogram",
    )
}

/// The different `keys`, which are values in `columns`, in the order to show them.
fn combinations<'a>(
    keys: impl Iterator<Item = &'a [Value]>,
    columns: &[String],
    selected: &Selected,
) -> Vec<Vec<Value>> {
    let mut seen = HashSet::new();
    let mut distinct: Vec<Vec<Value>> = keys
        .filter(|key| seen.insert(identity(*key)))
        .map(<[_]>::to_vec)
        .collect();
    selected.sort(columns, &mut distinct, |key| key);
    distinct
}
