//! Why a model could not be made or used.

use effortlab_methods::learn::FitError;
use effortlab_pipeline::program::ProgramError;
use effortlab_table::population::PopulationError;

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
        "the model reads {0}, which the population lacks; list each under `features` or `keep` in `prepare`, also if it is under `groups`, or give the data's names in `model.features`"
    )]
    LacksInputs(String),
    #[error("the model's input could be `{}` or `{}`, since LightGBM writes a space as an underscore; leave one out in `prepare`", .0[0], .0[1])]
    AmbiguousInput([String; 2]),
    #[error(
        "`{name}` holds `{value}`, and the model's file has no readable list of its categories; give under `model.categories` what the codes 0, 1, … stood for, which pandas sorts"
    )]
    NotAnInput { name: String, value: String },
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
        "a model made elsewhere cannot be retrained; turn retraining off, or give a `command` model its `fit`"
    )]
    CannotRefit,
    #[error(
        "a column of scores cannot say how somebody would score after a move; give the model itself, of the type `python`, `xgboost`, `lightgbm` or `command`"
    )]
    CannotMove,
    #[error("no feature is improvable; mark some with `improvable: true` in `prepare`")]
    NothingImprovable,
    #[error(
        "this needs one `unit` for everybody, but that of `{0}` differs by group; give it one number in `prepare`"
    )]
    UnitByGroup(String),
    #[error(
        "the model accepts and rejects nobody; give the label a `favourable` value, or an outside model an `accept` rule"
    )]
    NotAClassifier,
    #[error(
        "the model's program wrote {0}; it must give each row that it gets a `score`, in order"
    )]
    BadScores(String),
    #[error(
        "the model gave a row another score when it got that row again; a score must depend on its own row alone, and a randomised decision is returned as `effortlab.Chances`"
    )]
    Unrepeatable,
    #[error("the model gave {0} as a chance, which must lie from 0 to 1")]
    NoChance(f64),
    #[error(
        "the variable `{0}` has another value here than where the model was declared; set it alike on every machine"
    )]
    OtherEnvironment(String),
    #[error(
        "`decide` saw nobody of the group `{0}` with a label, and so has no rule for them; give it more rows, or drop the group in `prepare`"
    )]
    UnseenGroup(String),
    #[error(
        "the group `{0}` lacks successes or failures, so the rate to equalise is undefined for it; merge it with another, or choose another `rule`"
    )]
    OneOutcome(String),
    #[error(
        "some of this model's decisions are chances, so a move raises the chance rather than gets a person accepted; measure `equal_improvability`, or use `max_profit` or `single_threshold`"
    )]
    Randomised,
    #[error(
        "the improvable categories have {count} combinations of levels, and at most {limit} are searched; make fewer improvable, or merge levels"
    )]
    TooManyChoices { count: usize, limit: usize },
    #[error(transparent)]
    Program(#[from] ProgramError),
    #[error(transparent)]
    Table(#[from] effortlab_table::TableError),
    #[error(transparent)]
    Fit(#[from] FitError),
    #[error(transparent)]
    Population(#[from] PopulationError),
}

impl ModelError {
    pub(super) fn damaged(why: impl ToString) -> Self {
        Self::NotAModel(why.to_string())
    }

    pub(super) fn setting(place: impl Into<String>, problem: impl Into<String>) -> Self {
        Self::Setting {
            place: place.into(),
            problem: problem.into(),
        }
    }
}

/// Collects the settings that are out of range.
#[derive(Default)]
pub struct Faults(pub Vec<ModelError>);

impl Faults {
    pub fn require(&mut self, holds: bool, place: &str, problem: impl Into<String>) {
        if !holds {
            self.0.push(ModelError::setting(place, problem));
        }
    }

    pub fn range(&mut self, place: &str, value: f64, holds: bool, range: &str) {
        self.require(
            holds && value.is_finite(),
            place,
            format!("must be {range}, not {value}"),
        );
    }

    pub fn positive(&mut self, place: &str, value: f64) {
        self.range(place, value, value > 0.0, "above 0");
    }

    pub fn not_negative(&mut self, place: &str, value: f64) {
        self.range(place, value, value >= 0.0, "0 or more");
    }

    pub fn share(&mut self, place: &str, value: f64) {
        self.range(place, value, (0.0..=1.0).contains(&value), "from 0 to 1");
    }
}
