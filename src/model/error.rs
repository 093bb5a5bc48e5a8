//! Why a model could not be made or used.

use crate::{learn::FitError, program::ProgramError, table::population::PopulationError};

#[derive(Debug, thiserror::Error)]
pub enum ModelError {
    /// A setting is out of range, or does not suit the data.
    #[error("`{place}` {problem}")]
    Setting { place: String, problem: String },
    #[error(
        "there is no row with a label to fit on; set `label` in `prepare`, and check the split and `holdout`"
    )]
    NothingToFit,
    #[error("the input is not a model ({0}); refer to a `train` stage")]
    NotAModel(String),
    #[error("the model needs `{name}` as {expected}; prepare this data like the training data")]
    Mismatch {
        name: String,
        expected: &'static str,
    },
    #[error(
        "`{name}` has the level `{level}`, which the model does not know; list the same `levels` for both data sets"
    )]
    UnseenLevel { name: String, level: String },
    #[error(
        "the improvable feature `{0}` has other levels here than in training; list the same `levels` for both data sets"
    )]
    OtherLevels(String),
    #[error(
        "the score column `{column}` is missing or infinite in {count} rows, first in row {row}; drop those rows in `prepare`"
    )]
    MissingScores {
        column: String,
        count: usize,
        row: usize,
    },
    #[error(
        "the model's score is not a finite number in {count} rows, first in row {row}; look for extreme values there"
    )]
    NotFinite { count: usize, row: usize },
    #[error(
        "a model made elsewhere cannot be retrained; turn retraining off, or train the model here"
    )]
    CannotRefit,
    #[error(
        "a column of scores cannot say how somebody would score after a move; use `model: {{type: command}}`"
    )]
    CannotMove,
    #[error("no feature is improvable; mark some with `improvable: true` in `prepare`")]
    NothingImprovable,
    #[error(
        "the model accepts and rejects nobody; give the label a `favourable` value, or an outside model an `accept` rule"
    )]
    NotAClassifier,
    #[error(
        "the model's program wrote {0}; it must give each row of `people.parquet` a `score`, in order"
    )]
    BadScores(String),
    #[error(
        "the variable `{0}` has another value here than where the model was declared; set it alike on every machine"
    )]
    OtherEnvironment(String),
    #[error(transparent)]
    Program(#[from] ProgramError),
    #[error(transparent)]
    Fit(#[from] FitError),
    #[error(transparent)]
    Population(#[from] PopulationError),
}

impl ModelError {
    pub(super) fn setting(place: impl Into<String>, problem: impl Into<String>) -> Self {
        Self::Setting {
            place: place.into(),
            problem: problem.into(),
        }
    }
}

impl From<std::convert::Infallible> for ModelError {
    fn from(never: std::convert::Infallible) -> Self {
        match never {}
    }
}
