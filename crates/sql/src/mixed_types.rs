//! Warns when text is used as a number, or the reverse, or is compared with text that it never is.
//!
//! SQLite adds `n/a` as 0, and finds `'9' > 10`, `1 < 'true'` and `strftime('%Y', '2026-03-31') <> 2026`.

use std::ops::Range;

use itertools::Itertools;

use super::comparisons::{self, Comparison};
use super::tokens::{self, Kind, Token, call_end};
use super::{Query, inputs};
use effortlab_table::{Column, ColumnType, Table, Value, date::Date};

const ARITHMETIC: &[&str] = &["+", "-", "*", "/", "%"];

const TEXT_FUNCTIONS: &[&str] = &[
    "strftime",
    "date",
    "time",
    "datetime",
    "substr",
    "substring",
    "replace",
    "trim",
    "ltrim",
    "rtrim",
    "upper",
    "lower",
    "printf",
    "format",
    "concat",
];
const NUMBER_FUNCTIONS: &[&str] = &[
    "count",
    "sum",
    "total",
    "avg",
    "median",
    "round",
    "abs",
    "length",
    "julianday",
    "unixepoch",
];

pub(super) fn warnings(query: &Query, all: &[Token]) -> Vec<String> {
    let checks = [of_column, of_function, of_calculation];
    let warning = |index| checks.iter().find_map(|check| check(query, all, index));
    (0..all.len()).filter_map(warning).unique().collect()
}

fn is_number(with: &Comparison) -> bool {
    with.constant.number().is_some()
}

fn text(with: &Comparison) -> Option<&str> {
    match &with.constant {
        Value::Text(text) => Some(text),
        _ => None,
    }
}

fn of_column(query: &Query, all: &[Token], index: usize) -> Option<String> {
    let columns = query.columns_named(all, index);
    let all_hold = |test: fn(&Column) -> bool| {
        let holds = |column: &&Column| test(column) && column.missing() < column.len();
        !columns.is_empty() && columns.iter().all(holds)
    };
    let name = all[index].name()?;
    let compared = comparisons::of(query, all, tokens::qualified_start(all, index)..index + 1);
    if all_hold(inputs::is_number) {
        // Text that reads as a number is compared as one.
        let has_word = compared
            .iter()
            .filter_map(text)
            .any(|text| !is_numeral(text));
        return has_word.then(|| format!(
            "`{name}` holds numbers or flags, which the query compares with text, and any text is greater than all of them; \
             write a number, `true`, `false` or `is null`, without quotes"
        ));
    } else if !all_hold(|column| column.kind() == ColumnType::Text) {
        return None;
    } else if is_calculated_with(all, index) || compared.iter().any(is_number) {
        return Some(format!(
            "`{name}` holds text, which the query uses as a number; make it one with `types` in `load`, \
             or with `cast`, or if it is a date with `julianday`"
        ));
    }
    let mut limits = compared.iter().filter(|with| with.is_ordered);
    if let Some(warning) = limits.find_map(|limit| of_date_limit(&name, &columns, limit)) {
        return Some(warning);
    }
    let is_absent = |wanted: &&str| {
        let has = |column: &&Column| (0..column.len()).any(|row| column.text(row) == Some(*wanted));
        !wanted.is_empty() && !columns.iter().any(has)
    };
    let sought = compared.iter().filter(|with| !with.is_ordered);
    let absent = sought.filter_map(text).find(is_absent)?;
    Some(format!(
        "`{name}` is never `{absent}`, which the query compares it with; \
         mend the spelling, or compare with `like` if it may be absent"
    ))
}

/// Dates are compared as text, letter by letter.
fn of_date_limit(name: &str, columns: &[&Column], with: &Comparison) -> Option<String> {
    let limit = text(with)?;
    let cells = || {
        let rows = |column: &&Column| 0..column.len();
        (columns.iter()).flat_map(move |column| rows(column).filter_map(|row| column.text(row)))
    };
    Date::parse(cells().next()?)?;
    if Date::parse(limit).is_none() && Date::parse(&format!("{limit}-01")).is_none() {
        return Some(format!(
            "`{name}` holds dates, which the query compares with `{limit}` letter by letter; write it as `2026-03-01`"
        ));
    }
    let is_within = |cell: &&str| cell.len() > limit.len() && cell.starts_with(limit);
    let within = cells().find(is_within).filter(|_| with.divides_above)?;
    Some(format!(
        "`{within}` in `{name}` counts as later than `{limit}`; \
         compare with the start of the next period by `<` or `>=`, or take `substr({name}, 1, {})`",
        limit.len()
    ))
}

/// For the last operand of a calculation, whose result is a number and is never converted for a comparison.
fn of_calculation(query: &Query, all: &[Token], index: usize) -> Option<String> {
    let is_operand = matches!(all[index].kind, Kind::Word | Kind::Quoted | Kind::Number);
    let end = call_end(all, index).unwrap_or(index) + 1;
    let compared = comparisons::following(query, &all[end..]);
    let found = compared.iter().find_map(text)?;
    (is_operand && follows_arithmetic(all, tokens::qualified_start(all, index))).then(|| format!(
        "a calculation gives a number, which the query compares with the text `{found}`, and any text is greater than all numbers; \
         write a number, without quotes"
    ))
}

/// For a call at `index`, or an alias of one. Unlike a column, its result is never converted for a comparison.
fn of_function(query: &Query, all: &[Token], index: usize) -> Option<String> {
    all[index].name()?;
    let (function, operand) = match call_end(all, index) {
        Some(end) => (&all[index], index..end + 1),
        None => {
            let word = tokens::aliases(all, index).exactly_one().ok()?;
            let is_whole = |at: &usize| {
                tokens::is_at(all, at.checked_sub(1), &["select", "distinct", ","])
                    && call_end(all, *at).is_some_and(|end| end + 1 == word)
            };
            let function = &all[(0..word).rev().find(is_whole)?];
            // The name may still mean an input's column.
            let name = all[index].unquoted();
            let is_taken = |(_, table): &(&str, &Table)| super::column(table, &name).is_some();
            let function = Some(function).filter(|_| !query.inputs.iter().any(is_taken))?;
            (function, tokens::qualified_start(all, index)..index + 1)
        }
    };
    let is_calculated = is_beside_arithmetic(all, operand.clone());
    let has_one_digit = all[operand.clone()]
        .iter()
        .any(|token| token.is_any(&["'%w'", "'%u'"]));
    let (name, compared) = (function.text, comparisons::of(query, all, operand));
    let is_digit = |text: &str| text.len() == 1 && is_numeral(text);
    if function.is_any(&["date", "datetime", "time"]) {
        (is_calculated || compared.iter().any(is_number)).then(|| format!(
            "`{name}` gives text, which the query uses as a number; \
             compare it with a date in single quotes, and count days with `julianday(a) - julianday(b)`"
        ))
    } else if function.is_any(TEXT_FUNCTIONS) && compared.iter().any(is_number) {
        Some(format!(
            "`{name}` gives text, which the query compares with a number, and any text is greater than all numbers; \
             write `cast({name}(…) as integer)`"
        ))
    } else if function.is("strftime")
        && !has_one_digit
        && compared.iter().filter_map(text).any(is_digit)
    {
        Some(format!(
            "`{name}` gives text such as `03`, which the query compares with one digit; write `cast({name}(…) as integer)`"
        ))
    } else if function.is_any(NUMBER_FUNCTIONS) && compared.iter().any(|with| text(with).is_some())
    {
        Some(format!(
            "`{name}` gives a number, which the query compares with text, and any text is greater than all numbers; \
             write a number, without quotes"
        ))
    } else {
        None
    }
}

/// Whether SQLite reads all of this text as a number. Unlike Rust, it knows no `inf` or `nan`.
pub(super) fn is_numeral(text: &str) -> bool {
    text.trim_ascii().parse().is_ok_and(f64::is_finite)
}

fn is_calculated_with(all: &[Token], index: usize) -> bool {
    let start = tokens::qualified_start(all, index);
    let before = |distance, words: &[&str]| tokens::is_at(all, start.checked_sub(distance), words);
    let is_argument_of = |functions: &[&str]| {
        before(1, &["("]) && before(2, functions) && tokens::is_at(all, Some(index + 1), &[")"])
    };
    is_beside_arithmetic(all, start..index + 1)
        || is_argument_of(&["sum", "avg", "total"])
        || is_argument_of(&["min", "max"]) && is_beside_arithmetic(all, start - 2..index + 2)
}

fn is_beside_arithmetic(all: &[Token], operand: Range<usize>) -> bool {
    let after = |distance, words: &[&str]| tokens::is_at(all, Some(operand.end + distance), words);
    // `->` reads JSON.
    (after(0, ARITHMETIC) && !after(1, &[">"])) || follows_arithmetic(all, operand.start)
}

/// In `select *` nothing is multiplied.
fn follows_arithmetic(all: &[Token], start: usize) -> bool {
    let before = |distance, words: &[&str]| tokens::is_at(all, start.checked_sub(distance), words);
    before(1, ARITHMETIC) && !before(2, &["select", "distinct", ",", "."])
}
