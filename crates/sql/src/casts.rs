//! The slips in `cast`, which in SQLite never fails: as a date `2026-03-31` is 2026, and as a number `n/a` is 0.

use itertools::Itertools;

use super::tokens::{self, Kind, Token};
use super::{Query, SqlError, mixed_types::is_numeral};
use effortlab_table::Column;

/// SQLite goes by these parts of a type's name, and takes any other type for a number.
const OTHER_TYPES: [&str; 4] = ["char", "clob", "text", "blob"];
const NUMBER_TYPES: [&str; 6] = ["int", "real", "floa", "doub", "num", "dec"];

/// The positions of each `cast` and of its `as`.
fn casts(all: &[Token]) -> impl Iterator<Item = (usize, usize)> {
    let starts = all.iter().positions(|token| token.is("cast"));
    let calls = starts.filter(|start| tokens::is_at(all, Some(start + 1), &["("]));
    calls.filter_map(|start| {
        let mut depth = 0;
        let offset = all[start..].iter().position(|token| {
            depth += i32::from(token.is("(")) - i32::from(token.is(")"));
            depth == 1 && token.is("as")
        })?;
        Some((start, start + offset))
    })
}

/// Whether a word of the type at the start of `rest` has one of these parts.
fn is_type(rest: &[Token], parts: &[&str]) -> bool {
    let mut words = rest.iter().take_while(|token| token.kind != Kind::Symbol);
    words.any(|word| {
        let word = word.text.to_ascii_lowercase();
        word != "interval" && parts.iter().any(|part| word.contains(part))
    })
}

pub(super) fn unknown_types(all: &[Token]) -> Vec<SqlError> {
    let error = |(_, word): (usize, usize)| {
        let rest = &all[word + 1..];
        let name = rest.first().filter(|name| name.kind != Kind::Symbol)?;
        (!is_type(rest, &OTHER_TYPES) && !is_type(rest, &NUMBER_TYPES)).then(|| {
            let message = format!("SQLite has no type `{}`, and would make a number of the value", name.text);
            let hint = "cast to `integer`, `real` or `text`; write `date(x)` for a date, and `x <> 0` for a flag";
            SqlError::new(message, hint).at(name)
        })
    };
    casts(all).filter_map(error).collect()
}

/// A warning for each column that is cast to a number, and has text that is none.
pub(super) fn warnings(query: &Query, all: &[Token]) -> Vec<String> {
    let has_words = |column: &&Column| {
        let mut texts = (0..column.len()).filter_map(|row| column.text(row));
        texts.any(|text| !is_numeral(text))
    };
    let warning = |(start, word): (usize, usize)| {
        let is_of_column = tokens::qualified_start(all, word - 1) == start + 2;
        let is_lossy = is_of_column
            && is_type(&all[word + 1..], &NUMBER_TYPES)
            && query.columns_named(all, word - 1).iter().any(has_words);
        is_lossy.then(|| {
            format!(
                "`{}` has text that is no number, which `cast` makes 0 or cuts after its first digits; \
                 list it under `also_missing` in `load`, or remove it with `nullif` or `replace`",
                all[word - 1].unquoted()
            )
        })
    };
    casts(all).filter_map(warning).unique().collect()
}
