//! Why a metric has no value.

use derive_more::{Display, From};
use serde::{Deserialize, Serialize};

/// Why a value does not exist.
#[derive(Clone, Debug, Display, From, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Undefined {
    #[from]
    #[display("{_0}")]
    Because(Reason),
    /// A group that is compared has no value.
    #[display("{group} has no value, as {reason}")]
    InGroup { group: String, reason: Reason },
    /// The group that a ratio divides by has the value 0.
    #[display("it would divide by the 0 of {_0}")]
    ZeroIn(String),
    /// The group is smaller than `min_group`.
    #[display("too small to judge, with fewer than {_0} people")]
    FewerThan(usize),
}

/// Why a measure or an index has no value for some people.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    #[display("there is nobody in it")]
    Nobody,
    #[display("nobody in it has a label")]
    NoLabel,
    #[display("nobody in it was rejected")]
    NoneRejected,
    #[display("nobody in it is accepted")]
    NoneAccepted,
    #[display("nobody in it is predicted above their label")]
    NoneAboveLabel,
    #[display("nobody in it is predicted below their label")]
    NoneBelowLabel,
    #[display("nobody in it has the favourable label")]
    NoneFavourable,
    #[display("nobody in it has the unfavourable label")]
    NoneUnfavourable,
    #[display("nobody in it is accepted and has a label")]
    NoneAcceptedWithLabel,
    #[display("nobody in it with a label has a score in this bin")]
    EmptyBin,
    #[display("nobody in it is both rejected and able to get accepted")]
    NoneWithRecourse,
    #[display("it has no peers, or nobody whom `who` and `benefit` let count")]
    NotSearched,
    #[display("nobody in it can reach that reward (see `reachable`)")]
    RewardOutOfReach,
    #[display("no such applicant was drawn from it")]
    NoneDrawn,
    #[display("its values are too large to add up")]
    Overflow,
    #[display("everybody in it has the same label")]
    OneClass,
    #[display("only the accepted have an outcome, so it would be 1 by construction")]
    OnlyAcceptedHaveLabels,
    #[display("only the rejected have an outcome, so it would be 0 by construction")]
    OnlyRejectedHaveLabels,
    #[display("the controls alone tell it from the reference group")]
    NoOverlap,
    #[display("there is no measure")]
    NoMeasure,
    #[display("there are fewer than two groups to compare")]
    NothingToCompare,
    #[display("a ratio of negative values means nothing")]
    NegativeRatio,
    #[display("nobody is in the protected group")]
    NoneProtected,
    #[display("everybody is in the protected group")]
    AllProtected,
    #[display("fewer than two groups have members")]
    OneGroup,
    #[display("nobody copied a role model in round 1, so there are no areas")]
    NoAreas,
    #[display("the protected group is so far from everybody that the denominator is not positive")]
    TooDistant,
    #[display("there are no distances")]
    NoDistances,
    #[display("there are no predictions")]
    NoPredictions,
    #[display("there is no value to take the cut-off from")]
    NoCutoff,
}

/// Why a value is withheld.
#[derive(Clone, Debug, Display, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Suppressed {
    #[display("suppressed: fewer than {_0} people")]
    FewerThan(usize),
    /// One of the groups that an index compares is too small.
    #[display("suppressed: a group has fewer than {_0} people")]
    GroupFewerThan(usize),
    #[display("suppressed: it would give a small group away")]
    Discloses,
    /// Words of a user's program or query.
    #[display("{_0}")]
    Text(String),
}
