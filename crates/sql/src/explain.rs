//! SQLite's errors, with a place in the query and a fix.

use itertools::Itertools;
use rusqlite::Error;

use super::{SqlError, stop::MAX_ROW_BYTES, tokens::Token};
use effortlab_table::Table;
use effortlab_text::suggest;

/// Words of SQL that columns are often named.
const KEYWORDS: [&str; 9] = [
    "group", "default", "index", "order", "limit", "case", "check", "table", "to",
];

pub(super) fn explain(error: Error, tokens: &[Token], inputs: &[(&str, &Table)]) -> SqlError {
    let (message, offset) = match error {
        Error::SqlInputError { msg, offset, .. } => (msg, usize::try_from(offset).ok()),
        other => (other.to_string(), None),
    };
    let (cause, subject) = message.split_once(": ").unwrap_or((&message, ""));
    let subject = subject.split(" - should this").next().unwrap_or(subject);
    let subject = message
        .strip_prefix("cannot join using column ")
        .map_or(subject, |rest| rest.split(" - ").next().unwrap_or(rest));
    let subject = (message.strip_prefix('`'))
        .and_then(|rest| rest.split('`').next())
        .unwrap_or(subject);
    let name = subject
        .trim_matches('"')
        .rsplit('.')
        .next()
        .unwrap_or_default();
    let columns = || inputs.iter().flat_map(|(_, table)| table.names()).unique();
    let hint = match cause {
        "no such table" => Some(suggest::hint(name, inputs.iter().map(|(name, _)| *name))),
        "no such column" => Some(suggest::hint(name, columns())),
        "no such function" => Some(
            "the functions are SQLite's: `strftime('%Y', x)` takes a part of a date, and `max(a, b)` the greater of two values".into(),
        ),
        "ambiguous column name" => Some(format!("write it with its table, as `TABLE.{name}`")),
        "duplicate column name" => Some("SQL ignores case in names; rename one of the two".into()),
        "string or blob too big" => Some(format!("a row may have {} MiB", MAX_ROW_BYTES >> 20)),
        _ if cause.starts_with("not authorized") || cause.ends_with("is prohibited") => Some(
            "a query only reads its inputs, without the clock or random numbers; pass a date as a parameter, and sample with `split`".into(),
        ),
        _ => KEYWORDS
            .iter()
            .find(|word| cause.eq_ignore_ascii_case(&format!("near \"{word}\"")))
            .map(|word| format!("if `{word}` is a column, write it in double quotes: `\"{word}\"`")),
    };
    let named = || {
        tokens
            .iter()
            .find(|token| !name.is_empty() && token.may_name(name))
    };
    SqlError {
        offset: offset.or_else(|| Some(named()?.start)),
        message,
        hint,
    }
}
