//! A join of two inputs by `using (…)`, or by `on a.x = b.y and …`, which can be indexed and counted quickly.

use std::collections::HashMap;

use ahash::RandomState;
use itertools::Itertools;
use rusqlite::types::ValueRef;

use super::Effect;
use super::clauses::{Clause, JoinKind};
use crate::{Query, column, inputs, tokens::Token};
use effortlab_table::{Column, Table};

/// An input where the query names it after `from` or `join`.
#[derive(Clone)]
struct Source<'a> {
    name: &'a str,
    table: &'a Table,
    alias: String,
}

pub(super) struct Keys<'a> {
    sides: [Source<'a>; 2],
    /// Each key's name on the two sides.
    names: Vec<[String; 2]>,
}

/// The rows of each side by how many rows of the other they match.
#[derive(Default)]
struct Counts {
    unmatched: [u64; 2],
    repeated: [u64; 2],
    /// The matches beyond each row's first.
    added: [u64; 2],
}

/// The input that a table in a `from` stands for, unless a step of `with` has taken its name.
fn source<'a>(query: &Query<'a>, all: &[Token], written: &[Token]) -> Option<Source<'a>> {
    let (first, alias) = (written.first()?, written.last()?.unquoted());
    let &(name, table) = (query.inputs.iter()).find(|(name, _)| first.may_name(name))?;
    let is_step = |three: &[Token]| {
        let opens = |token: &Token| token.is_any(&["(", "materialized", "not"]);
        three[0].may_name(name) && (three[1].is("(") || (three[1].is("as") && opens(&three[2])))
    };
    (!all.windows(3).any(is_step)).then_some(Source { name, table, alias })
}

impl<'a> Keys<'a> {
    pub fn read(query: &Query<'a>, all: &[Token], clause: &Clause) -> Option<Self> {
        let right = source(query, all, clause.right)?;
        let earlier = clause.earlier().map(|table| source(query, all, table));
        let (word, rest) = clause.condition.split_first()?;
        let (left, names) = if word.is("using") {
            let names = Vec::from_iter(rest.iter().filter_map(Token::name));
            let has_keys =
                |source: &Source| (names.iter()).all(|name| column(source.table, name).is_some());
            let left = earlier.while_some().find(has_keys)?;
            let pairs = names.iter().map(|name| [name.clone(), name.clone()]);
            (left, pairs.collect())
        } else {
            let (mut lefts, mut names) = (Vec::new(), Vec::new());
            for term in rest.split(|token| token.is("and")) {
                let [a, dot, x, equals, b, other_dot, y] = term else {
                    return None;
                };
                let (a, x, b, y) = match a.may_name(&right.alias) {
                    true => (b, y, a, x),
                    false => (a, x, b, y),
                };
                if !(dot.is(".") && equals.is("=") && other_dot.is(".") && b.may_name(&right.alias))
                {
                    return None;
                }
                lefts.push(a);
                names.push([x.unquoted(), y.unquoted()]);
            }
            let has_keys = |source: &Source| lefts.iter().all(|a| a.may_name(&source.alias));
            (earlier.flatten().find(has_keys)?, names)
        };
        let sides = [left, right];
        let keys = Self { sides, names };
        (keys.columns(0).is_some() && keys.columns(1).is_some()).then_some(keys)
    }

    /// The input in which SQLite should look up the other's rows, and its keys. Only an inner join leaves a choice.
    pub fn lookup(&self, kind: JoinKind) -> ((&str, &Table), Vec<&str>) {
        let [left, right] = [0, 1].map(|side| self.sides[side].table.rows());
        let side = usize::from(kind != JoinKind::Inner || right <= left);
        let names = self.names.iter().map(|key| key[side].as_str());
        let Source { name, table, .. } = self.sides[side];
        ((name, table), names.collect())
    }

    /// A note on both sides, and the effect on the main one.
    pub fn count(&self, clause: &Clause) -> Option<(String, Effect)> {
        let counts = self.matches()?;
        let main = usize::from(clause.kind == JoinKind::Right);
        // As when each person's loans are counted, the rows become one again.
        let is_grouped = |key: &[String; 2]| {
            (clause.groups.iter()).any(|token| key.iter().any(|name| token.may_name(name)))
        };
        let is_undone = counts.added[1 - main] == 0 && self.names.iter().all(is_grouped);
        let effect = Effect {
            rows: self.sides[main].table.rows() as u64,
            unmatched: counts.unmatched[main],
            added: if is_undone { 0 } else { counts.added[main] },
        };
        Some((self.note(&counts), effect))
    }

    fn columns(&self, side: usize) -> Option<Vec<&Column>> {
        let names = self.names.iter();
        names
            .map(|key| column(self.sides[side].table, &key[side]))
            .collect()
    }

    fn matches(&self) -> Option<Counts> {
        let columns = [self.columns(0)?, self.columns(1)?];
        // SQLite compares text with a number as a number.
        let as_numbers = columns[0]
            .iter()
            .zip(&columns[1])
            .map(|(a, b)| inputs::is_number(a) || inputs::is_number(b));
        let as_numbers = Vec::from_iter(as_numbers);
        let mut counts = Counts::default();
        let mut rows_by_key: HashMap<u64, [u32; 2], _> = HashMap::with_hasher(HASHER);
        for (side, columns) in columns.iter().enumerate() {
            for row in 0..self.sides[side].table.rows() {
                let mut cells = columns.iter().zip(&as_numbers);
                let key = cells.try_fold(0, |key, (column, as_number)| {
                    hash(key, inputs::cell(column, row), *as_number)
                });
                match key {
                    Some(key) => rows_by_key.entry(key).or_default()[side] += 1,
                    None => counts.unmatched[side] += 1,
                }
            }
        }
        for rows in rows_by_key.values() {
            let rows = rows.map(u64::from);
            for side in [0, 1] {
                match rows[1 - side] {
                    0 => counts.unmatched[side] += rows[side],
                    1 => {}
                    several => {
                        counts.repeated[side] += rows[side];
                        counts.added[side] += rows[side] * (several - 1);
                    }
                }
            }
        }
        Some(counts)
    }

    fn note(&self, counts: &Counts) -> String {
        let side = |side: usize| {
            let Source { name, table, .. } = self.sides[side];
            let (rows, none, several) =
                (table.rows(), counts.unmatched[side], counts.repeated[side]);
            format!("of {rows} rows of {name}, {none} match none and {several} several")
        };
        let keys = self.names.iter().map(|[left, _]| left).join(", ");
        format!("by {keys}: {}; {}", side(0), side(1))
    }
}

/// Keys are told apart by 64 bits of hash, which a count for a note can afford.
const HASHER: RandomState = RandomState::with_seeds(1, 2, 3, 4);

/// The key so far with one more cell, or `None` for null, which matches nothing.
fn hash(key: u64, cell: ValueRef, as_number: bool) -> Option<u64> {
    let text = cell.as_str().ok().filter(|_| as_number).map(str::trim);
    let whole = text
        .and_then(|text| text.parse().ok())
        .map(ValueRef::Integer);
    let parsed = whole.or_else(|| text?.parse().ok().map(ValueRef::Real));
    Some(match parsed.unwrap_or(cell) {
        ValueRef::Null => return None,
        ValueRef::Integer(whole) => HASHER.hash_one((key, 0, whole)),
        ValueRef::Real(x) if x as i64 as f64 == x => HASHER.hash_one((key, 0, x as i64)),
        ValueRef::Real(x) => HASHER.hash_one((key, 1, x.to_bits())),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => HASHER.hash_one((key, 2, bytes)),
    })
}
