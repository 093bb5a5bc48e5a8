//! Finds the literals and parameters that a part of a query is compared with.

use std::ops::Range;

use itertools::Itertools;

use super::Query;
use super::tokens::{Kind, Token};
use effortlab_table::Value;

/// The tokens that comparisons are spelt with.
const COMPARING: &[&str] = &["<", ">", "=", "!", "between", "in", "is", "not"];
/// Those that bind tighter, so that what stands beside them is only a part of what is compared.
const COMPUTING: &[&str] = &["|", "+", "-", "*", "/", "%"];

pub(super) struct Comparison {
    pub constant: Value,
    /// Whether it asks which is greater.
    pub is_ordered: bool,
    /// Whether it divides the values just above the constant, as `<=` and `>` do, rather than just below.
    pub divides_above: bool,
}

/// What the tokens in `operand` are directly compared with, on either side.
pub(super) fn of(query: &Query, all: &[Token], operand: Range<usize>) -> Vec<Comparison> {
    let (before, after) = (&all[..operand.start], &all[operand.end..]);
    let is_part = |neighbour: Option<&Token>| neighbour.is_some_and(|t| t.is_any(COMPUTING));
    let is_from_json = matches!(before, [.., a, b] if a.is_any(&["-", ">"]) && b.is(">"));
    if is_part(before.last()) || is_part(after.first()) || is_from_json {
        return Vec::new();
    }
    let mut found = following(query, after);
    found.extend(read(query, before.iter().rev(), ">"));
    found
}

/// What the operand that ends before these tokens is compared with.
pub(super) fn following(query: &Query, after: &[Token]) -> Vec<Comparison> {
    read(query, after.iter(), "<")
}

/// Reads away from an operand. `less` is the sign that says, on this side, that the operand is the smaller.
fn read<'a>(
    query: &Query,
    outwards: impl Iterator<Item = &'a Token<'a>>,
    less: &str,
) -> Vec<Comparison> {
    let mut outwards = outwards.peekable();
    let operator = Vec::from_iter(outwards.peeking_take_while(|token| token.is_any(COMPARING)));
    let has = |word: &str| operator.iter().any(|token| token.is(word));
    let is_ordered = has("between") || has("<") != has(">");
    let mut is_next = match has("in") {
        true => outwards.next().is_some_and(|token| token.is("(")),
        false => operator.iter().any(|token| !token.is("not")),
    };
    let (mut found, mut is_first) = (Vec::new(), true);
    while is_next && let Some(constant) = outwards.next().and_then(|t| constant(query, t)) {
        let next = outwards.next();
        // Text before `||` or after `->>` is not what is compared; a sum of numbers is still a number.
        let is_text = matches!(constant, Value::Text(_));
        if !next.is_some_and(|t| t.is_any(&["|", ">"]) || (is_text && t.is_any(COMPUTING))) {
            found.push(Comparison {
                constant,
                is_ordered,
                divides_above: match has("between") {
                    true => !is_first,
                    false => is_ordered && has(less) == has("="),
                },
            });
        }
        is_next = next.is_some_and(|token| {
            has("in") && token.is(",") || has("between") && is_first && token.is("and")
        });
        is_first = false;
    }
    found
}

fn constant(query: &Query, token: &Token) -> Option<Value> {
    match token.kind {
        Kind::Number => token.text.parse().ok().map(Value::Float),
        Kind::Text => Some(Value::Text(token.unquoted())),
        Kind::Parameter => query.parameters.get(&token.text[1..]).cloned(),
        _ => None,
    }
}
