//! What is known about a metric beside its value: why it is undefined, that it is suppressed or inexact, and the groups behind it.
//!
//! A note is stored and passed on as data. Its `Display` gives the words of the `note` column, which nothing here depends on.

mod foreign;
mod reason;

use derive_more::Display;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

pub use reason::{Reason, Suppressed, Undefined};

/// The note of one row of metrics.
#[derive(Clone, Debug, Default, Display, PartialEq, Serialize, Deserialize)]
#[display("{}", _0.iter().format("; "))]
pub struct Note(pub Vec<Clause>);

/// One statement in a note.
#[derive(Clone, Debug, Display, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Clause {
    /// The value does not exist.
    #[display("undefined: {_0}")]
    Undefined(Undefined),
    /// The value exists, but is withheld.
    #[display("{_0}")]
    Suppressed(Suppressed),
    /// The group with the largest mean.
    #[display("highest: {_0}")]
    Highest(String),
    /// The group with the smallest mean.
    #[display("lowest: {_0}")]
    Lowest(String),
    /// The group whose mean is furthest from the overall mean.
    #[display("furthest: {_0}")]
    Furthest(String),
    #[display("all groups are equal")]
    AllEqual,
    /// The reference group of a ratio.
    #[display("over {_0}")]
    Reference(String),
    /// The reference group of an adjusted difference.
    #[display("minus {_0}, with the controls held equal")]
    Against(String),
    /// The groups that are shown, and compared with no other.
    #[display("not judged: {}", _0.join(", "))]
    Unjudged(Vec<String>),
    /// The group with the highest rate, which an impact ratio divides by. "Over 3" would read like a threshold.
    #[display("divided by the rate of group {_0}")]
    HighestRate(String),
    /// The groups that are too small to be compared.
    #[display("left out, with fewer than {least}: {}", groups.join(", "))]
    LeftOut { least: usize, groups: Vec<String> },
    #[display("rests on one person")]
    OnePerson,
    /// A group that is compared has one member.
    #[display("{_0} rests on one person")]
    OnePersonIn(String),
    /// The smallest of the groups that an index compares has only this many members.
    #[display("a group has a size of {_0}")]
    SmallGroup(usize),
    #[display("too few people for an interval")]
    NoInterval,
    /// The difference of two models has no interval.
    #[display("no paired interval")]
    NoPairedInterval,
    /// A mean cost of recourse leaves out the people who have none.
    #[display("among those who have recourse, which some lack (see `no_recourse`)")]
    SomeHaveNoRecourse,
    /// The value is a difference of inexact ones.
    #[display("the true difference may be larger or smaller")]
    EitherWay,
    /// The value comes from a search that may have missed its goal.
    #[display("{_0}")]
    Inexact(Search),
    /// The true value of an inexact one is no larger than this.
    #[display("at most {_0}")]
    AtMost(f64),
    /// The true value of an inexact one is no smaller than this.
    #[display("at least {_0}")]
    AtLeast(f64),
    /// The statistic compares groups whose own values are inexact.
    #[display("a {statistic} between {} is no bound, and the true one may be larger or smaller", search.values())]
    NoBound { statistic: String, search: Search },
    #[display("estimate from a sample of {people} people; standard error {standard_error:.1e}")]
    Sampled { people: usize, standard_error: f64 },
    /// The value has none of this column, such as `low`.
    #[display("the value has no `{_0}`")]
    NoColumn(String),
    /// Words of a user's program or query.
    #[display("{_0}")]
    Text(String),
}

/// A search that may miss its goal, which makes a measure inexact.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Search {
    /// For the best move within a budget.
    #[display("from a search that may miss the best move, so each share is a lower bound")]
    BestMove,
    /// For the least change that gets a person accepted.
    #[display("from a search that may miss the least change, or any")]
    LeastChange,
}

impl Search {
    /// What a reader must know of this statistic, if it compares groups.
    pub fn caveat(self, statistic: &str) -> Option<Clause> {
        matches!(statistic, "gap" | "deviation" | "ratio").then(|| Clause::NoBound {
            statistic: statistic.to_owned(),
            search: self,
        })
    }

    fn values(self) -> &'static str {
        match self {
            Self::BestMove => "lower bounds",
            Self::LeastChange => "such values",
        }
    }
}

impl Clause {
    /// The group whose own value went into the statistic.
    pub fn group(&self) -> Option<&String> {
        use Clause::*;
        match self {
            Highest(name) | Lowest(name) | Furthest(name) | Reference(name) | HighestRate(name)
            | Against(name) => Some(name),
            _ => None,
        }
    }

    /// Whether the clause only says which groups a gap, ratio or deviation comes from.
    pub fn names_groups(&self) -> bool {
        use Clause::*;
        matches!(self, Highest(_) | Lowest(_) | Furthest(_) | AllEqual)
    }
}

impl Note {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The search that made the value inexact, if one did.
    pub fn search(&self) -> Option<Search> {
        self.0.iter().find_map(|clause| match clause {
            Clause::Inexact(search) => Some(*search),
            _ => None,
        })
    }

    /// The least and the greatest that an inexact `value` of this statistic can truly be; `None` if it is exact.
    pub fn range(&self, value: f64, statistic: &str) -> Option<(f64, f64)> {
        let is_share =
            self.search()? == Search::BestMove && matches!(statistic, "group" | "overall");
        // No measure that comes from a search is negative.
        let known = if is_share {
            (value, 1.0)
        } else {
            (0.0, f64::INFINITY)
        };
        Some(
            self.0
                .iter()
                .fold(known, |(low, high), clause| match clause {
                    Clause::EitherWay => (f64::NEG_INFINITY, f64::INFINITY),
                    Clause::AtLeast(low) => (*low, high),
                    Clause::AtMost(high) => (low, *high),
                    _ => (low, high),
                }),
        )
    }

    /// The note as a reader of this statistic needs it, with the [`Search::caveat`] unless it has bounds.
    #[must_use]
    pub fn with_caveat(mut self, statistic: &str) -> Self {
        let is_bounded = self
            .0
            .iter()
            .any(|clause| matches!(clause, Clause::AtMost(_)));
        let caveat = self
            .search()
            .filter(|_| !is_bounded)
            .and_then(|search| search.caveat(statistic));
        self.0.extend(caveat);
        self
    }

    /// Whether the value exists but is withheld.
    pub fn is_suppressed(&self) -> bool {
        matches!(self.0.first(), Some(Clause::Suppressed(_)))
    }
}

impl From<Clause> for Note {
    fn from(clause: Clause) -> Self {
        Self(vec![clause])
    }
}
