//! The functions and operators that people know from SQLite or elsewhere and that do not exist here, with what to write instead.

use datafusion::sql::sqlparser::ast::{BinaryOperator, Expr, Ident, Spanned};

use crate::SqlError;

const JSON: &str = "`load` gives each field of an object a column; `regexp_replace` and `split_part` take parts of other text";

const REPLACEMENTS: &[(&[&str], &str)] = &[
    (
        &["date"],
        "write `cast(x as date)`, and `+ interval '1 month'` for a modifier",
    ),
    (&["time"], "write `cast(x as time)`"),
    (
        &["datetime"],
        "write `cast(x as timestamp)`, and `+ interval '1 hour'` for a modifier",
    ),
    (
        &["strftime"],
        "write `to_char(x, '%Y-%m')`, with the format last",
    ),
    (
        &["year", "month", "day"],
        "write `extract(year from x)`, and likewise `month` or `day`",
    ),
    (
        &["julianday", "datediff"],
        "subtract the dates: `a - b` is the number of days",
    ),
    (
        &["timediff"],
        "subtract the timestamps: `extract(epoch from a - b)` is the number of seconds",
    ),
    (
        &["unixepoch"],
        "write `extract(epoch from x)`; `from_unixtime` goes the other way",
    ),
    (&["total"], "write `coalesce(sum(x), 0.0)`"),
    (&["iif", "if"], "write `case when a then b else c end`"),
    (&["group_concat"], "write `string_agg(x, ',')`"),
    (
        &["printf", "format", "quote"],
        "join the parts with `||`; `round` and `lpad` shape a number",
    ),
    (&["glob"], "write `regexp_like(x, pattern)`"),
    (&["char"], "write `chr`"),
    (&["unicode"], "write `ascii`"),
    (
        &["typeof"],
        "a column has one type; `try_cast(x as real) is null` finds the text that is no number",
    ),
    (
        &[
            "now",
            "today",
            "current_date",
            "current_time",
            "current_timestamp",
            "localtime",
            "localtimestamp",
        ],
        "a query cannot read the clock, since its result is cached; pass the date under `parameters`",
    ),
    (
        &["random", "randomblob", "rand", "uuid"],
        "a query cannot draw random numbers, since its result is cached; `split` draws rows from a seed",
    ),
];

/// Refuses a call of one of them.
pub fn check(function: &Ident, arguments: usize) -> Result<(), SqlError> {
    let name = function.value.to_ascii_lowercase();
    let listed = REPLACEMENTS
        .iter()
        .find(|(names, _)| names.contains(&name.as_str()));
    let (message, hint) = match listed {
        Some((_, hint)) => (format!("there is no function `{name}`"), *hint),
        None if name.starts_with("json") => (format!("there is no function `{name}`"), JSON),
        None if arguments > 1 && ["min", "max"].contains(&name.as_str()) => (
            format!("`{name}` takes one column"),
            "write `least(a, b)` or `greatest(a, b)`, which pass over nulls",
        ),
        None => return Ok(()),
    };
    Err(SqlError::new(message, hint).at(function.span))
}

/// Refuses an operator other than SQL's own and those on bits.
pub fn check_operator(expression: &Expr) -> Result<(), SqlError> {
    use BinaryOperator::*;
    let (name, hint) = match expression {
        Expr::Collate { .. } => (
            "collate".to_owned(),
            "compare and order by `lower(x)` to ignore case",
        ),
        Expr::BinaryOp { op, .. } => (
            op.to_string(),
            match op {
                Plus | Minus | Multiply | Divide | Modulo | StringConcat | And | Or
                | BitwiseAnd | BitwiseOr | Eq | NotEq | Lt | LtEq | Gt | GtEq => return Ok(()),
                BitwiseXor => "write `pow(a, b)` for a power",
                Arrow | LongArrow => JSON,
                _ => "write it with a function, such as `regexp_like(x, pattern)`",
            },
        ),
        _ => return Ok(()),
    };
    Err(SqlError::new(format!("there is no operator `{name}`"), hint).at(expression.span()))
}
