//! Notes that arrive as text: from a user's program or query, or in an archive of format 1.
//!
//! A query may pass built-in metrics on, and their values stay suppressed or inexact. So the clauses that decide
//! anything are recognised, and any other stays text.

use crate::{Clause, Note, Search, Suppressed};

impl Note {
    /// The note in a cell of text. It displays as the same text.
    pub fn from_text(text: &str) -> Self {
        let clauses = text.split("; ").filter(|_| !text.is_empty());
        Self(clauses.map(clause).collect())
    }
}

fn clause(text: &str) -> Clause {
    let after = |start: &str| text.strip_prefix(start).map(String::from);
    let left_out = || {
        let (least, groups) = text
            .strip_prefix("left out, with fewer than ")?
            .split_once(": ")?;
        let (least, groups) = (least.parse().ok()?, vec![groups.to_owned()]);
        Some(Clause::LeftOut { least, groups })
    };
    let candidates = [
        after("suppressed").map(|_| Clause::Suppressed(Suppressed::Text(text.to_owned()))),
        after("highest: ").map(Clause::Highest),
        after("lowest: ").map(Clause::Lowest),
        after("furthest: ").map(Clause::Furthest),
        after("over ").map(Clause::Reference),
        left_out(),
        after("not judged: ").map(|groups| Clause::Unjudged(vec![groups])),
        Some(Clause::EitherWay),
        after("at least ")
            .and_then(|bound| bound.parse().ok())
            .map(Clause::AtLeast),
        after("at most ")
            .and_then(|bound| bound.parse().ok())
            .map(Clause::AtMost),
        Some(Clause::AllEqual),
        Some(Clause::Inexact(Search::BestMove)),
        Some(Clause::Inexact(Search::LeastChange)),
    ];
    let mut candidates = candidates.into_iter().flatten();
    let found = candidates.find(|clause| clause.to_string() == text);
    found.unwrap_or_else(|| Clause::Text(text.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_keeps_its_words_and_what_decides_a_verdict() {
        let inexact = "highest: a; lowest: b; from a search that may miss the least change, or any";
        let note = Note::from_text(inexact);
        assert_eq!(note.0[1], Clause::Lowest("b".into()));
        assert_eq!(note.search(), Some(Search::LeastChange));
        assert!(Note::from_text("suppressed by our office").is_suppressed());
        assert!(Note::from_text("").is_empty());
        for text in [inexact, "a; ; b;", "left out, with fewer than 007: a"] {
            assert_eq!(Note::from_text(text).to_string(), text);
        }
    }
}
