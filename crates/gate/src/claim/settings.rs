//! A claim as it is written, at one point of its matrix.

use schemars::JsonSchema;
use serde::Deserialize;

use super::exceeds;
use effortlab_doubt::{Allow, DoubtName, Standing};
use effortlab_table::select::{Filter, OneOrMany, ScalarOr, Selection};
use effortlab_table::{Value, number::is_float32_of};

/// A number, or a selection whose `from` defaults to that of the claim's `value`.
pub type Reference = ScalarOr<Box<Selection>>;

/// A statement about the results. It makes one kind of test: comparisons (all of which must hold), `order` or `trend`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ClaimSettings {
    /// The statement, as reports show it.
    pub name: String,
    /// The source of the claim, such as a table in a paper.
    #[serde(default)]
    pub source: String,
    /// A comment for the report, such as the reason for the tolerance.
    #[serde(default)]
    pub note: String,
    /// The selection of values to test.
    pub value: Selection,
    /// Target value: the absolute difference from it must be at most `within`.
    pub near: Option<Reference>,
    /// Absolute tolerance of `near`. For `order` and `trend`, the largest difference that counts as a tie; default 0.
    pub within: Option<f64>,
    /// Exclusive lower bound on the value.
    pub above: Option<Reference>,
    /// Exclusive upper bound on the value.
    pub below: Option<Reference>,
    /// Inclusive lower bound on the value.
    pub at_least: Option<Reference>,
    /// Inclusive upper bound on the value.
    pub at_most: Option<Reference>,
    /// Factor applied to the target or bound. Default: 1.
    pub times: Option<f64>,
    /// Offset added to the target or bound, after `times`. Default: 0.
    pub plus: Option<f64>,
    /// A test of the values' ranking.
    pub order: Option<Order>,
    /// A test of the values' monotonicity along a column.
    pub trend: Option<Trend>,
    /// Columns in which the test must hold for at least one value. In the columns of `every`, it must hold for all.
    #[serde(default)]
    pub some: OneOrMany<String>,
    /// Judges each comparison by a t-test over seeds or folds, instead of by the means alone.
    pub test: Option<Test>,
    /// A significance level, such as 0.05. A value that misses its bound then fails only if its row's `p` is under this, after Holm's correction across the claim.
    pub significant: Option<f64>,
    /// One of the pipeline's `controls`, under which the claim ought to fail. If it holds there too, it is uninformative.
    pub control: Option<String>,
    /// Marks the claim as known not to hold: the reason, or a list of cells with their reasons.
    pub differs: Option<OneOrMany<ScalarOr<Difference>>>,
    /// Marks the claim as known to hold under its `control` too: the reason, or a list of cells with their reasons.
    pub uninformative: Option<OneOrMany<ScalarOr<Difference>>>,
    /// The doubts that are meant in this claim, each with the reason, which the report shows: `{NAME: REASON}`.
    #[serde(default)]
    pub allow: Allow,
    /// Whether the claim is in another release's archive, which is judged as it was then.
    #[serde(skip)]
    pub is_old_archive: bool,
    /// Whether the claim is read with a control's params.
    #[serde(skip)]
    pub is_under_control: bool,
    /// Preconditions. If one is not met, the claim is not tested.
    pub when: Option<OneOrMany<Condition>>,
}

/// A paired or one-sample t-test: one-sided for a bound, and of equivalence (TOST) for `near`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(rename = "SignificanceTest")]
pub struct Test {
    /// What pairs the two sides. Default: `seed`.
    pub over: Over,
    /// The significance level. Default: 0.05.
    pub alpha: f64,
    /// The correction for multiple comparisons, across all of the claim's cells. Default: Holm's, among the candidates of `some` alone.
    pub correct: Option<Correction>,
}

impl Default for Test {
    fn default() -> Self {
        Self {
            over: Over::Seed,
            alpha: 0.05,
            correct: None,
        }
    }
}

/// The repeats that a test is over.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Over {
    /// One pair per seed; its folds are averaged.
    Seed,
    /// One pair per fold; its seeds are averaged.
    Fold,
}

impl Over {
    pub fn column(self) -> &'static str {
        self.into()
    }
}

/// A correction for multiple comparisons.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Correction {
    /// Holm's step-down method, which keeps the chance of any false positive under `alpha`.
    Holm,
}

/// A test of how the values of one column rank. It takes one of `is`, `changes_with` and `same_across`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Order {
    /// The column whose values are ranked, such as `model`.
    pub of: String,
    /// The expected ranking, in ascending order of value.
    pub is: Option<Vec<Value>>,
    /// The ranking must differ between at least two values of this column.
    pub changes_with: Option<String>,
    /// The ranking must be the same for all values of this column.
    pub same_across: Option<String>,
}

/// A test of how the values move along one column.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Trend {
    /// The column, such as `round`.
    pub along: String,
    /// The expected trend.
    pub is: Movement,
    /// For `both-ways`: columns whose values give separate series, one of which may rise while another falls.
    #[serde(default)]
    pub across: OneOrMany<String>,
}

/// The shape of a trend.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Movement {
    /// It rises and never falls.
    Rising,
    /// It falls and never rises.
    Falling,
    /// It neither rises nor falls.
    Flat,
    /// It rises somewhere and falls somewhere: it is not monotone.
    BothWays,
}

/// Cells that are known not to hold, or to be uninformative.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Difference {
    /// The cells of the claim's matrix, written like a selection's `where`. Default: all.
    #[serde(default)]
    pub cells: Filter,
    /// Why that is, as far as is known.
    pub reason: String,
    /// The value is known to be undefined. Without this, an undefined value still fails the gate.
    #[serde(default)]
    pub undefined: bool,
}

/// A precondition for testing a claim.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Precondition")]
pub struct Condition {
    /// The cells of the claim's matrix that need it, written like a selection's `where`. Default: all.
    #[serde(default)]
    pub cells: Filter,
    /// A value, usually a param, or a selection. With no test beside it, it must be `true`.
    pub value: Reference,
    /// The value that it must equal.
    pub is: Option<Value>,
    /// Inclusive lower bound.
    pub at_least: Option<f64>,
    /// Inclusive upper bound.
    pub at_most: Option<f64>,
    /// What the report says when the condition is not met.
    pub reason: String,
}

/// How a value is compared with a reference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Relation {
    Near,
    Above,
    Below,
    AtLeast,
    AtMost,
}

impl Relation {
    /// Its key in a claim.
    pub fn key(self) -> &'static str {
        self.into()
    }
}

impl ClaimSettings {
    /// The comparisons that are set.
    pub fn comparisons(&self) -> Vec<(Relation, &Reference)> {
        let all = [
            (Relation::Near, &self.near),
            (Relation::Above, &self.above),
            (Relation::Below, &self.below),
            (Relation::AtLeast, &self.at_least),
            (Relation::AtMost, &self.at_most),
        ];
        all.into_iter()
            .filter_map(|(relation, reference)| Some((relation, reference.as_ref()?)))
            .collect()
    }

    /// What the value is compared with, given the reference's number.
    pub fn scaled(&self, reference: f64) -> f64 {
        reference * self.times.unwrap_or(1.0) + self.plus.unwrap_or(0.0)
    }

    /// Whether its p-values are corrected together with those of the claim's other cells.
    pub fn is_corrected(&self) -> bool {
        self.test
            .as_ref()
            .is_some_and(|test| test.correct.is_some())
    }

    /// The number that the value must be `near`, if it is one.
    pub fn target(&self) -> Option<f64> {
        let Some(ScalarOr::Scalar(number)) = &self.near else {
            return None;
        };
        Some(self.scaled(number.number()?))
    }

    /// The preconditions of all cells.
    pub fn conditions(&self) -> &[Condition] {
        self.when.as_deref().unwrap_or_default()
    }

    /// The entries of `differs` and of `uninformative`, for all cells, each list after its key.
    pub fn marks(&self) -> [(&'static str, &[ScalarOr<Difference>]); 2] {
        [
            ("differs", &self.differs),
            ("uninformative", &self.uninformative),
        ]
        .map(|(key, marks)| (key, marks.as_deref().unwrap_or_default()))
    }

    /// Why a doubt of this name leaves a verdict standing; `None` if it does not.
    pub fn standing(&self, name: DoubtName) -> Option<Standing> {
        let is_meant = self.is_under_control && name.suits_a_control();
        self.allow
            .standing(name, self.is_old_archive)
            .or(is_meant.then_some(Standing::Idle))
    }

    /// The columns along which `order` or `trend` compares values.
    pub fn pattern_columns(&self) -> Vec<String> {
        let mut columns = Vec::new();
        if let Some(order) = &self.order {
            columns.push(order.of.clone());
            columns.extend(order.changes_with.iter().chain(&order.same_across).cloned());
        }
        if let Some(trend) = &self.trend {
            columns.push(trend.along.clone());
            columns.extend_from_slice(&trend.across);
        }
        columns
    }

    /// `selection`, reading the stages of the claim's `value` unless it names its own.
    pub fn with_default_from(&self, selection: &Selection) -> Selection {
        let mut selection = selection.clone();
        if selection.from.is_empty() {
            selection.from = self.value.from.clone();
        }
        selection
    }

    /// Every selection, with the setting that holds it and the columns that it groups by.
    pub fn selections(&self) -> Vec<(String, Selection, Vec<String>)> {
        let keys = [&self.value.every[..], &self.pattern_columns()].concat();
        let mut selections = vec![("value".to_owned(), self.value.clone(), keys)];
        let compared = self.comparisons().into_iter();
        let compared = compared.map(|(relation, reference)| (relation.key(), reference));
        let required = self.conditions().iter().map(|one| ("when", &one.value));
        for (place, reference) in compared.chain(required) {
            if let ScalarOr::Map(selection) = reference {
                let keys = selection.every.to_vec();
                selections.push((place.to_owned(), self.with_default_from(selection), keys));
            }
        }
        selections
    }
}

impl Relation {
    /// Whether `found` stands in this relation to `target`.
    pub(super) fn holds(self, found: f64, target: f64, within: f64) -> bool {
        let found = if is_float32_of(found, target) {
            target
        } else {
            found
        };
        match self {
            Self::Near => !exceeds(found, target, within) && !exceeds(target, found, within),
            Self::Above => exceeds(found, target, 0.0),
            Self::Below => exceeds(target, found, 0.0),
            Self::AtLeast => !exceeds(target, found, 0.0),
            Self::AtMost => !exceeds(found, target, 0.0),
        }
    }
}
