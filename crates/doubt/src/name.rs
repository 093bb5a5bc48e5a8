//! The name of every doubt. `docs/reference/doubts.md` gives the cause and the cure of each.

use serde::{Deserialize, Serialize};

/// What a doubt is about. Pipelines and stored results hold these names, so none is ever renamed.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum DoubtName {
    // These arise in a file, and travel with its columns.
    NaIsACode,
    UnlistedMarker,
    MergedCodes,
    TextAmongNumbers,
    AmountsAsText,
    DecimalMark,
    RepeatedColumn,
    LabelledCodes,
    UnsavedFormulas,
    UnlikeFiles,
    CopiedFile,
    TotalsRow,
    // These arise in a query, or in gathering its inputs.
    UnmatchedRows,
    MultipliedRows,
    IgnoredWeights,
    NotInNull,
    SkippedUndefined,
    HiddenAxis,
    // These arise in `prepare`.
    LookalikeGroups,
    LookalikeValue,
    AmbiguousCode,
    TwoDigitYear,
    // These arise in what a pipeline or a command line says.
    UnreadParam,
    RepeatedSet,
    UnreadSetting,
    IdleAxis,
    InfiniteSetting,
    // These arise in making and using a model.
    OneOutcome,
    UnscaledFeature,
    CutOffOutsideScores,
    WorseThanChance,
    FlippedLabel,
    UnseenLevel,
    UnlistedCategories,
    MissingIsACategory,
    SelectsOnTest,
    // These arise in measuring and simulating.
    NobodyCanMove,
    ReversedOutcomes,
    MisspeltColumn,
    UnknownSize,
    // These arise in the gate.
    InexactSearch,
    UnequalRepeats,
    LeftOutRows,
    SelfComparison,
    NoSpread,
    UncorrectedTests,
    UndefinedCondition,
    ControlChangesTest,
    NullBound,
    EmptyReason,
    OrphanLock,
}

impl DoubtName {
    /// Whether `allow` takes the name. The others belong to no stage or claim, or are never meant.
    pub fn can_be_allowed(self) -> bool {
        use DoubtName::*;
        !matches!(
            self,
            UnreadParam | RepeatedSet | InfiniteSetting | NullBound | EmptyReason | OrphanLock
        )
    }

    /// Whether the doubt is that something has no effect, or a perverse one. A control brings that about on purpose.
    pub fn suits_a_control(self) -> bool {
        use DoubtName::*;
        matches!(
            self,
            UnreadSetting
                | IdleAxis
                | NobodyCanMove
                | ReversedOutcomes
                | WorseThanChance
                | FlippedLabel
                | CutOffOutsideScores
                | NoSpread
                | SelfComparison
        )
    }
}
