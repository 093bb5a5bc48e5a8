//! Counts the rows that each join drops and adds, since an aggregate would hide them.
//!
//! It looks at whole tables, before any `where`. Two inputs that are joined by equal keys are counted from
//! those keys. For any other join, SQLite counts the rows before and after it.

mod clauses;
mod keys;

use itertools::Itertools;

use super::{Query, SqlError, database::Database, inputs::Lookup, tokens::Token};
use clauses::{Clause, JoinKind};
use keys::Keys;

pub(super) struct Join<'a> {
    clause: Clause<'a>,
    keys: Option<Keys<'a>>,
}

/// What a join does to the rows of its main table, which is the first unless it is a `right join`.
struct Effect {
    rows: u64,
    unmatched: u64,
    added: u64,
}

pub(super) fn find<'a>(query: &Query<'a>, all: &'a [Token<'a>]) -> Vec<Join<'a>> {
    let join = |clause| Join {
        keys: Keys::read(query, all, &clause),
        clause,
    };
    clauses::find(all).into_iter().map(join).collect()
}

impl Join<'_> {
    /// A note on how the rows match, and the warnings.
    pub fn describe(
        &self,
        query: &Query,
        database: &mut Database,
        max_steps: u64,
    ) -> Result<(String, Vec<String>), SqlError> {
        let line = query.line_of(self.clause.operator);
        // After another join, the rows are no longer an input's.
        let keys = self.keys.as_ref().filter(|_| self.clause.is_first);
        if let Some((note, effect)) = keys.and_then(|keys| keys.count(&self.clause)) {
            return Ok((note, self.warnings(&effect, line)));
        }
        let Some(effect) = self.recount(database, max_steps)? else {
            return Ok((format!("on line {line}: not counted"), Vec::new()));
        };
        let note = format!(
            "on line {line}: of {} rows, {} match none, and further matches add {}",
            effect.rows, effect.unmatched, effect.added
        );
        Ok((note, self.warnings(&effect, line)))
    }

    /// `None` if the join cannot run by itself, as when it names a column of an outer query, or if it takes too long.
    fn recount(&self, database: &mut Database, max_steps: u64) -> Result<Option<Effect>, SqlError> {
        let clause = &self.clause;
        let Some(with) = clause.with else {
            return Ok(None);
        };
        let [with, left, right, condition] =
            [with, clause.left, clause.right, &clause.condition[..]].map(written);
        let natural = if clause.is_natural { "natural" } else { "" };
        let (main, outer) = match clause.kind {
            JoinKind::Right => (&right, "right"),
            _ => (&left, "left"),
        };
        let joined = |kind: &str| format!("{left} {natural} {kind} join {right} {condition}");
        let counts = [main.clone(), joined("inner"), joined(outer)]
            .map(|from| format!("(select count(*) from {from})"));
        let text = format!("{with} select {}", counts.join(", "));
        let counted = database.select(&text, max_steps, |statement| {
            let mut rows = statement.raw_query();
            let row = rows.next()?.ok_or(rusqlite::Error::QueryReturnedNoRows)?;
            let count = |index: usize| row.get(index).map(i64::unsigned_abs);
            let (before, inner, outer) = (count(0)?, count(1)?, count(2)?);
            Ok(Effect {
                rows: before,
                unmatched: outer.saturating_sub(inner),
                added: outer.saturating_sub(before),
            })
        });
        match counted {
            Err(error) if database.was_cut_short => Err(error),
            other => Ok(other.ok()),
        }
    }

    fn warnings(&self, effect: &Effect, line: usize) -> Vec<String> {
        let Effect {
            rows,
            unmatched,
            added,
        } = *effect;
        let clause = &self.clause;
        let [mut main, mut other] = [clause.left, clause.right].map(|side| {
            let name = side.first().and_then(Token::name);
            name.map_or("a subquery".to_owned(), |name| format!("`{name}`"))
        });
        if clause.kind == JoinKind::Right {
            (main, other) = (other, main);
        }
        let mut warnings = Vec::new();
        if clause.kind == JoinKind::Cross || clause.is_of_one_table() {
            return warnings;
        }
        if added > 0 {
            warnings.push(format!(
                "the join multiplies rows: it adds {added} to the {rows} of {main}, as some have several matches in {other} \
                 (line {line} of the query); remove the repeats there, or add a column to the key; \
                 if that is meant, name {other} first, or write `cross join`"
            ));
        }
        if clause.kind == JoinKind::Inner && unmatched > 0 {
            warnings.push(format!(
                "the join drops {unmatched} of the {rows} rows of {main}, which have no match in {other} \
                 (line {line} of the query); write `left join`, and drop them with `where` if that is meant"
            ));
        }
        warnings
    }
}

/// The tokens as text again, without comments.
fn written(tokens: &[Token]) -> String {
    let spaced = tokens.iter().tuple_windows().flat_map(|(before, token)| {
        let touches = before.start + before.text.len() == token.start;
        [if touches { "" } else { " " }, token.text]
    });
    let first = tokens.first().map(|token| token.text);
    first.into_iter().chain(spaced).collect()
}

/// What each of the joins looks up in an input.
pub(super) fn lookups<'a>(joins: &'a [Join]) -> Vec<Lookup<'a>> {
    let lookup = |join: &'a Join| Some(join.keys.as_ref()?.lookup(join.clause.kind));
    joins.iter().filter_map(lookup).collect()
}
