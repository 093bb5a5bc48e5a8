//! The `note` column of a metrics table: why a value is missing, or what to know about it.
//!
//! Notes are stored as text and count towards digests, so their wording must not change.

use std::fmt;

const SEPARATOR: &str = "; ";
const LEFT_OUT: &str = "left out, with fewer than ";

/// The note of one row: clauses, joined by semicolons.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Note(pub Vec<Clause>);

/// One statement in a note.
#[derive(Clone, Debug, PartialEq)]
pub enum Clause {
    /// The value does not exist, for this reason.
    Undefined(String),
    /// The value is withheld, for this reason.
    Suppressed(String),
    /// The value is withheld, in an outside program's own wording, which starts with "suppressed".
    SuppressedVerbatim(String),
    /// The group with the largest mean.
    Highest(String),
    /// The group with the smallest mean.
    Lowest(String),
    /// The group whose mean is furthest from the overall mean.
    Furthest(String),
    /// All groups have the same mean.
    AllEqual,
    /// Groups that are too small to be compared: the least size, then their names.
    LeftOut(String),
    /// Any other text.
    Other(String),
}

/// A search that may miss its goal, which makes a measure inexact.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Search {
    /// For the best move within a budget.
    BestMove,
    /// For the least change that gets a person accepted.
    LeastChange,
}

impl Search {
    /// The clause that marks each row of such a measure.
    pub fn remark(self) -> &'static str {
        match self {
            Self::BestMove => {
                "from a search that may miss the best move, so each share is a lower bound"
            }
            Self::LeastChange => "from a search that may miss the least change, or any",
        }
    }

    /// What the stored remark leaves unsaid of a statistic that compares groups.
    pub fn caveat(self, statistic: &str) -> Option<String> {
        let values = match self {
            Self::BestMove => "lower bounds",
            Self::LeastChange => "such values",
        };
        matches!(statistic, "gap" | "deviation" | "ratio").then(|| {
            format!("a {statistic} between {values} is no bound, and the true one may be larger or smaller")
        })
    }
}

impl Clause {
    fn parse(text: &str) -> Self {
        match text.split_once(": ") {
            Some(("undefined", reason)) => Self::Undefined(reason.into()),
            Some(("suppressed", reason)) => Self::Suppressed(reason.into()),
            Some(("highest", group)) => Self::Highest(group.into()),
            Some(("lowest", group)) => Self::Lowest(group.into()),
            Some(("furthest", group)) => Self::Furthest(group.into()),
            _ if text.starts_with(LEFT_OUT) => Self::LeftOut(text[LEFT_OUT.len()..].into()),
            _ if text == "all groups are equal" => Self::AllEqual,
            _ if text.starts_with("suppressed") => Self::SuppressedVerbatim(text.into()),
            _ => Self::Other(text.into()),
        }
    }

    /// Whether the clause only says which groups a gap, ratio or deviation comes from.
    pub fn names_groups(&self) -> bool {
        use Clause::*;
        matches!(self, Highest(_) | Lowest(_) | Furthest(_) | AllEqual)
    }
}

impl fmt::Display for Clause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Undefined(reason) => write!(f, "undefined: {reason}"),
            Self::Suppressed(reason) => write!(f, "suppressed: {reason}"),
            Self::Highest(group) => write!(f, "highest: {group}"),
            Self::Lowest(group) => write!(f, "lowest: {group}"),
            Self::Furthest(group) => write!(f, "furthest: {group}"),
            Self::LeftOut(groups) => write!(f, "{LEFT_OUT}{groups}"),
            Self::AllEqual => f.write_str("all groups are equal"),
            Self::SuppressedVerbatim(text) | Self::Other(text) => f.write_str(text),
        }
    }
}

impl Note {
    /// Parses a stored note, which then displays as the same text. A semicolon within one of the `groups`' names ends no clause.
    pub fn parse(text: &str, groups: &[&str]) -> Self {
        let is_in_name = |at: usize| {
            groups.iter().any(|name| {
                name.match_indices(SEPARATOR).any(|(offset, _)| {
                    text[..at].ends_with(&name[..offset]) && text[at..].starts_with(&name[offset..])
                })
            })
        };
        let separators = text.match_indices(SEPARATOR).map(|(at, _)| at);
        let (mut clauses, mut start) = (Vec::new(), 0);
        for end in separators.filter(|&at| !is_in_name(at)).chain([text.len()]) {
            clauses.push(Clause::parse(&text[start..end]));
            start = end + SEPARATOR.len();
        }
        Self(clauses)
    }

    /// The groups that the stored note of a gap, ratio or deviation names, found from its wording alone.
    pub fn group_names(text: &str) -> Vec<&str> {
        let remarks = [
            "; too few people for an interval",
            "; left out, with fewer than ",
        ];
        let end = remarks.iter().filter_map(|remark| text.find(remark)).min();
        let text = &text[..end.unwrap_or(text.len())];
        let pair = (text.strip_prefix("highest: ")).and_then(|pair| pair.split_once("; lowest: "));
        let (mut names, last) = match (pair, text.strip_prefix("furthest: ")) {
            (Some((highest, lowest)), _) => (vec![highest], lowest),
            (None, Some(furthest)) => (Vec::new(), furthest),
            (None, None) => return Vec::new(),
        };
        let Some(two) = last.strip_suffix(" rests on one person") else {
            names.push(last);
            return names;
        };
        // Two names meet at a separator: the one after which a known name follows, or else the last.
        let split = |(at, _): (usize, &str)| (&two[..at], &two[at + SEPARATOR.len()..]);
        let splits = || two.match_indices(SEPARATOR).map(split);
        let known = splits().find(|(first, alone)| first == alone || names.contains(alone));
        names.extend(
            known
                .or(splits().last())
                .into_iter()
                .flat_map(<[_; 2]>::from),
        );
        names
    }

    /// The search that made the value inexact, if one did.
    pub fn search(&self) -> Option<Search> {
        [Search::BestMove, Search::LeastChange]
            .into_iter()
            .find(|search| {
                let is_remark =
                    |clause: &Clause| matches!(clause, Clause::Other(text) if text == search.remark());
                self.0.iter().any(is_remark)
            })
    }

    /// The note as a reader of this statistic needs it, with the [`Search::caveat`] that is not stored.
    #[must_use]
    pub fn with_caveat(mut self, statistic: &str) -> Self {
        let caveat = self.search().and_then(|search| search.caveat(statistic));
        self.0.extend(caveat.map(Clause::Other));
        self
    }

    /// Whether the note says that the value exists but is withheld.
    pub fn is_suppressed(&self) -> bool {
        use Clause::*;
        matches!(self.0.first(), Some(Suppressed(_) | SuppressedVerbatim(_)))
    }
}

impl From<Clause> for Note {
    fn from(clause: Clause) -> Self {
        Self(vec![clause])
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let clauses: Vec<String> = self.0.iter().map(Clause::to_string).collect();
        f.write_str(&clauses.join(SEPARATOR))
    }
}

#[cfg(test)]
mod tests {
    use super::{Clause::*, *};

    #[test]
    fn a_semicolon_in_a_group_name_ends_no_clause() {
        let text = "highest: a; b; lowest: c; a; b rests on one person";
        let alone = Other("a; b rests on one person".into());
        let clauses = [Highest("a; b".into()), Lowest("c".into()), alone];
        assert_eq!(Note::parse(text, &["a; b", "c"]).0, clauses);
    }

    #[test]
    fn only_the_first_clause_marks_suppression() {
        let is_suppressed = |text| Note::parse(text, &[]).is_suppressed();
        assert!(is_suppressed("suppressed: fewer than 5 people; over a"));
        assert!(is_suppressed("suppressed by the census office"));
        assert!(!is_suppressed("undefined: x; suppressed has no value"));
    }

    proptest::proptest! {
        #[test]
        fn any_text_displays_as_it_was_stored(
            text in "(undefined|suppressed|highest|lowest|furthest|all groups are equal|: |; |;|é){0,8}",
            group in "(; |é|: ){0,4}",
        ) {
            assert_eq!(Note::parse(&text, &[&group]).to_string(), text);
        }
    }
}
