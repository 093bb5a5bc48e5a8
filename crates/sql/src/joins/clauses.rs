//! Finds a query's joins among its tokens.

use itertools::Itertools;

use crate::tokens::{self, Kind, Token};

/// The words that stand before `join`.
const MODIFIERS: &[&str] = &[
    "natural", "inner", "left", "right", "full", "outer", "cross",
];

/// What ends a `from`, or one of the clauses after it.
const CLAUSE_ENDS: &[&str] = &[
    "where",
    "group",
    "having",
    "window",
    "order",
    "limit",
    "union",
    "except",
    "intersect",
    ";",
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum JoinKind {
    Inner,
    /// Also a `full join`.
    Left,
    Right,
    Cross,
}

pub(super) struct Clause<'a> {
    /// The query's `with`, which may be empty. `None` if there is another inside, so that a name may mean several things.
    pub with: Option<&'a [Token<'a>]>,
    /// All that stands between `from` and this join.
    pub left: &'a [Token<'a>],
    /// `join`, or the comma that stands for it.
    pub operator: &'a Token<'a>,
    /// The table or subquery, with its alias.
    pub right: &'a [Token<'a>],
    /// From `on` or `using` onwards.
    pub condition: Vec<Token<'a>>,
    /// What its `select` is grouped by.
    pub groups: &'a [Token<'a>],
    pub kind: JoinKind,
    pub is_natural: bool,
    /// Whether no other join comes before it in its `from`.
    pub is_first: bool,
}

pub(super) fn find<'a>(all: &'a [Token<'a>]) -> Vec<Clause<'a>> {
    let is_nested = all.iter().skip(1).any(|token| token.is("with"));
    let with = (!is_nested).then(|| until(all, &["select", "values"]));
    let mut clauses = Vec::new();
    for start in (1..all.len()).filter(|index| starts_tables(all, *index)) {
        let rest = &all[start..];
        let from = until(rest, CLAUSE_ENDS);
        let operators = tokens::outermost(from).filter(|at| from[*at].is_any(&["join", ","]));
        for (count, at) in operators.enumerate() {
            let modifiers = from[..at].iter().rev();
            let modifiers = modifiers.take_while(|token| token.is_any(MODIFIERS));
            let (left, modifiers) = from[..at].split_at(at - modifiers.count());
            let says = |word: &str| modifiers.iter().any(|token| token.is(word));
            let own = until(until(&from[at + 1..], &["join", ","]), MODIFIERS);
            let right = until(own, &["on", "using"]);
            let mut condition = own[right.len()..].to_vec();
            let is_comma = from[at].is(",");
            if is_comma && condition.is_empty() {
                condition = equalities(clause(rest, "where"), left, right);
            }
            // A function such as `json_each` is there to add rows, and a comma alone asks for every pair.
            if tokens::is_at(right, Some(1), &["("]) || (is_comma && condition.is_empty()) {
                continue;
            }
            clauses.push(Clause {
                with,
                left,
                operator: &from[at],
                right,
                condition,
                groups: clause(rest, "group"),
                kind: match () {
                    () if says("right") => JoinKind::Right,
                    () if says("left") || says("full") => JoinKind::Left,
                    () if says("cross") => JoinKind::Cross,
                    () => JoinKind::Inner,
                },
                is_natural: says("natural"),
                is_first: count == 0,
            });
        }
    }
    clauses
}

impl<'a> Clause<'a> {
    /// Each table or subquery before the join, with its alias.
    pub fn earlier(&self) -> impl Iterator<Item = &'a [Token<'a>]> + use<'a> {
        tables(self.left)
    }

    /// Whether it joins a table to itself, where pairs and leftovers are the point.
    pub fn is_of_one_table(&self) -> bool {
        let name = |table: &[Token]| Some(table.first()?.name()?.to_ascii_lowercase());
        name(self.right).is_some_and(|own| Some(own) == name(self.left))
    }
}

fn starts_tables(all: &[Token], index: usize) -> bool {
    let before = |distance, words: &[&str]| tokens::is_at(all, index.checked_sub(distance), words);
    // `is distinct from` compares.
    before(1, &["from"]) && !before(2, &["distinct"])
}

/// The tokens before the first of these words outside parentheses, or before the parenthesis that encloses them.
fn until<'a>(all: &'a [Token<'a>], words: &[&str]) -> &'a [Token<'a>] {
    let ends = |at: &usize| all[*at].is(")") || all[*at].is_any(words);
    &all[..tokens::outermost(all).find(ends).unwrap_or(all.len())]
}

/// What follows a word such as `where` in the `select` whose tables start `rest`.
fn clause<'a>(rest: &'a [Token<'a>], word: &str) -> &'a [Token<'a>] {
    let select = until(rest, &["select"]);
    let start = until(select, &[word]).len() + 1;
    until(select.get(start..).unwrap_or_default(), CLAUSE_ENDS)
}

fn tables<'a>(from: &'a [Token<'a>]) -> impl Iterator<Item = &'a [Token<'a>]> {
    let operators = tokens::outermost(from).filter(move |at| from[*at].is_any(&["join", ","]));
    let starts = [0].into_iter().chain(operators.map(|at| at + 1));
    starts.map(move |at| until(until(&from[at..], &["join", ",", "on", "using"]), MODIFIERS))
}

/// The condition of a join by a comma: each `a.x = b.y` of the `where` that ties `right` to an earlier table.
fn equalities<'a>(filter: &[Token<'a>], left: &'a [Token<'a>], right: &[Token]) -> Vec<Token<'a>> {
    let is = |table: &[Token], alias: &Token| {
        (table.last()).is_some_and(|own| own.may_name(&alias.unquoted()))
    };
    let ties = |a: &Token, b: &Token| is(right, a) && tables(left).any(|table| is(table, b));
    let terms = filter.split(|token| token.is("and")).filter(|term| {
        matches!(term, [a, _, _, equals, b, _, _] if equals.is("=") && (ties(a, b) || ties(b, a)))
    });
    let word = |text| Token {
        kind: Kind::Word,
        text,
        start: 0,
    };
    let words = ["on"].into_iter().chain(std::iter::repeat("and")).map(word);
    let terms = words
        .zip(terms)
        .map(|(word, term)| [&[word][..], term].concat());
    terms.concat()
}
