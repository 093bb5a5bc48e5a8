//! Raises the doubts of the columns that a query uses, and hands on those of the columns that it only selects.

use effortlab_doubt::Doubt;
use effortlab_table::{Column, Table, doubt::Use};

use crate::{
    Query,
    tokens::{self, Token},
};

/// The words that start a clause, in which a column is selected or is a key.
const SELECTING: [&str; 2] = ["select", "distinct"];
const KEYED: [&str; 4] = ["on", "using", "group", "partition"];
const OTHER: [&str; 5] = ["from", "where", "having", "order", "limit"];
const AGGREGATES: [&str; 9] = [
    "count",
    "sum",
    "total",
    "avg",
    "min",
    "max",
    "median",
    "group_concat",
    "over",
];

impl Query<'_> {
    /// The first doubt about something that the query uses.
    pub fn doubt(&self) -> Option<Doubt> {
        let all = tokens::split(self.text);
        let is_aggregate =
            |at: usize| all[at].is_any(&AGGREGATES) && tokens::is_at(&all, Some(at + 1), &["("]);
        let counts_rows =
            (0..all.len()).any(|at| is_aggregate(at) || all[at].is_any(&["group", "limit"]));
        let compares_rows = all
            .iter()
            .any(|token| token.is_any(&["natural", "distinct", "intersect", "except"]));
        self.doubted().find_map(|(name, column)| {
            let (names, mut uses) = trace(&all, name);
            uses.extend(counts_rows.then_some(Use::Rows));
            let is_selected = names.len() > 1
                || all
                    .iter()
                    .any(|token| token.is("*") || token.may_name(name));
            let has_positions = all
                .array_windows()
                .any(|[by, next]| by.is("by") && next.kind == tokens::Kind::Number);
            uses.extend((is_selected && (compares_rows || has_positions)).then_some(Use::Category));
            uses.into_iter().find_map(|used| column.doubt(used))
        })
    }

    /// The result with the doubts of the columns that it repeats. A doubt about rows that no column takes on is raised.
    pub fn pass_doubts_on(&self, mut result: Table) -> (Table, Option<Doubt>) {
        let (all, mut of_rows, mut is_taken_on) = (tokens::split(self.text), None, false);
        for (name, column) in self.doubted() {
            let (names, _) = trace(&all, name);
            let repeats = result
                .columns()
                .filter(|(own, _)| names.iter().any(|name| name.eq_ignore_ascii_case(own)));
            let repeats =
                Vec::from_iter(repeats.map(|(own, cells)| (own.to_owned(), cells.clone())));
            let doubt = column.doubt(Use::Rows);
            is_taken_on |= doubt.is_some() && !repeats.is_empty();
            of_rows = of_rows.or(doubt);
            for (own, cells) in repeats {
                let doubted = cells.with_doubts(column.doubts().iter().cloned());
                result = result.clone().with_column(&own, doubted).unwrap_or(result);
            }
        }
        (result, of_rows.filter(|_| !is_taken_on))
    }

    fn doubted(&self) -> impl Iterator<Item = (&str, &Column)> {
        let columns = self.inputs.iter().flat_map(|(_, table)| table.columns());
        columns.filter(|(_, column)| !column.doubts().is_empty())
    }
}

/// The names under which the query selects a column, its own first, and the uses of the column under any of them.
fn trace(all: &[Token], name: &str) -> (Vec<String>, Vec<Use>) {
    let (mut names, mut uses, mut next) = (vec![name.to_owned()], Vec::new(), 0);
    while let Some(name) = names.get(next).cloned() {
        next += 1;
        for at in (0..all.len()).filter(|at| {
            all[*at]
                .name()
                .is_some_and(|own| own.eq_ignore_ascii_case(&name))
        }) {
            let before = tokens::qualified_start(all, at).checked_sub(1);
            let (follows, precedes) = (
                |words: &[&str]| tokens::is_at(all, before, words),
                |words: &[&str]| tokens::is_at(all, Some(at + 1), words),
            );
            let clause = clause(&all[..at]);
            let is_in = |words: &[&str]| clause.is_some_and(|clause| clause.is_any(words));
            if follows(&["as"]) || precedes(&["(", "."]) || is_in(&["from"]) {
                continue;
            } else if is_in(&SELECTING)
                && follows(&["select", "distinct", ","])
                && precedes(&[",", "from", "as"])
            {
                let alias = all
                    .get(at + 2)
                    .and_then(Token::name)
                    .filter(|_| precedes(&["as"]));
                names.extend(alias.filter(|alias| !names.contains(alias)));
            } else {
                let is_matched = precedes(&["=", "!", "in", "not", "is", "like"])
                    || follows(&["="])
                        && !tokens::is_at(
                            all,
                            before.and_then(|at| at.checked_sub(1)),
                            &["<", ">"],
                        );
                let differs = precedes(&["<"]) && tokens::is_at(all, Some(at + 2), &[">"]);
                uses.push(if is_in(&KEYED) || is_matched || differs {
                    Use::Category
                } else {
                    Use::Number
                });
            }
        }
    }
    (names, uses)
}

/// The word that starts the clause which these tokens end in; `None` among the arguments of a function.
fn clause<'a>(before: &'a [Token<'a>]) -> Option<&'a Token<'a>> {
    let mut depth = 0;
    for (at, token) in before.iter().enumerate().rev() {
        depth += i32::from(token.is(")")) - i32::from(token.is("("));
        if depth < 0 {
            return before[..at].last().filter(|opener| opener.is_any(&KEYED));
        } else if depth == 0
            && [&SELECTING[..], &KEYED, &OTHER]
                .iter()
                .any(|words| token.is_any(words))
        {
            return Some(token);
        }
    }
    None
}
