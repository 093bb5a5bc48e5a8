//! `segregate`: how far apart the groups of a population are, round by round.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::measurement::rounds::{model_of_round, models, no_rounds, predict, rounds};
use crate::measurement::segregation::{Estimate, Index, Predictions, Segregation};
use crate::measurement::simulation::{PREDICTION, ROLE_MODEL, SimulationRecord};
use effortlab_model::targets;
use effortlab_numeric::weights::Weights;
use effortlab_pipeline::kind::{Context, Input, Output, Outputs, Port, Shape, Stage, StageError};
use effortlab_table::{metrics, population::Population};

/// Measures segregation in each round of a simulation, or in one population. Gives `metrics`, with the statistic `overall`
/// for each attribute. All indices but `gini` and `theil` compare an attribute's `protected` group with everybody else.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Segregate {
    /// A simulation or a population.
    data: Input,
    /// The indices to compute.
    indices: Vec<Index>,
    /// The column that says where people live: a feature, a kept column, or `simulated_accepted` for a classifier's decision.
    /// Default: each person's nearest focal point, a row that somebody copied in round 1 of an imitation.
    #[serde(default)]
    area: Option<String>,
    /// The model whose predictions `centralization` uses. Default: those that the simulation recorded.
    #[serde(default)]
    model: Option<Input>,
    /// `centralization` counts predictions better than this: a number, `mean_prediction` (default) or `mean_label`, both of round 0.
    /// `round_mean_label` is each round's own mean label, and counts a tie too, as in the code of Heidari et al.
    #[serde(default)]
    cutoff: Cutoff,
    /// The shape parameter of Atkinson's index, between 0 and 1. Default 0.5.
    #[serde(default = "even_shape")]
    beta: f64,
    /// The protected attribute within whose groups distances are ranked. Default: the simulation's, else the first.
    #[serde(default)]
    ranks: Option<String>,
    /// When and how `clustering` is estimated from a sample.
    #[serde(default)]
    clustering: Estimate,
    /// Withholds an index if a group that it compares has fewer members than this. Default 0.
    #[serde(default)]
    suppress: usize,
}

fn even_shape() -> f64 {
    0.5
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
enum Cutoff {
    Number(f64),
    Mean(MeanOf),
}

impl Default for Cutoff {
    fn default() -> Self {
        Self::Mean(MeanOf::MeanPrediction)
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum MeanOf {
    MeanPrediction,
    MeanLabel,
    RoundMeanLabel,
}

impl Stage for Segregate {
    const KIND: &'static str = "segregate";
    const VERSION: u32 = 4;
    const PORTS: &'static [Port] = &[
        Port::one("data", Shape::Population),
        Port::one("model", Shape::Model),
    ];

    fn outputs(&self) -> Vec<Output> {
        vec![Output::new("metrics", Shape::Metrics)]
    }

    fn check(&self) -> Vec<StageError> {
        let mut faults = Vec::new();
        let mut refuse = |place, message| faults.push(StageError::new(message).at(place));
        if self.indices.is_empty() {
            refuse("indices", "list at least one index");
        }
        if !(self.beta > 0.0 && self.beta < 1.0) {
            refuse("beta", "`beta` must lie strictly between 0 and 1");
        }
        if self.clustering.sample < 30 {
            refuse(
                "clustering.sample",
                "a sample under 30 gives no reliable error",
            );
        }
        if matches!(self.cutoff, Cutoff::Number(cutoff) if !cutoff.is_finite()) {
            refuse("cutoff", "`cutoff` must be finite");
        }
        for (place, index) in self.indices.iter().enumerate() {
            if self.indices[..place].contains(index) {
                let message = format!("`{}` is listed twice", index.name());
                faults.push(
                    StageError::new(message)
                        .at(format!("indices.{place}"))
                        .hint("remove one"),
                );
            }
        }
        faults
    }

    fn unread(&self) -> Vec<StageError> {
        let lacks = |index: Index| !self.indices.contains(&index);
        let has_areas = self.indices.iter().any(|index| index.needs_areas());
        let no_distances = lacks(Index::Clustering) && (self.area.is_some() || !has_areas);
        [
            StageError::unread(
                lacks(Index::Atkinson) && lacks(Index::AtkinsonPrinted),
                &["beta"],
                "no Atkinson index is listed",
            ),
            StageError::unread(
                lacks(Index::Centralization),
                &["model", "cutoff"],
                "`centralization` is not listed",
            ),
            StageError::unread(
                lacks(Index::Clustering),
                &["clustering"],
                "that index is not listed",
            ),
            StageError::unread(!has_areas, &["area"], "no listed index uses areas"),
            StageError::unread(no_distances, &["ranks"], "no listed index uses distances"),
        ]
        .concat()
    }

    fn metrics(&self) -> Option<Vec<&str>> {
        Some(self.indices.iter().map(|index| index.name()).collect())
    }

    fn suppress(&self) -> usize {
        self.suppress
    }

    fn run(&self, context: &Context) -> Result<Outputs, StageError> {
        let data = context.input("data")?;
        let record = SimulationRecord::of(data);
        let (rounds, has_rounds) = rounds(data)?;
        self.require_groups(rounds.first().ok_or_else(no_rounds)?)?;
        let focal = self.focal_points(&rounds, record.is_some())?;
        let predictions = self.predictions(&rounds, record.as_ref(), context)?;
        let ranks = self
            .ranks
            .as_deref()
            .or(record.as_ref().and_then(|record| record.ranks.as_deref()));
        let mut rows = Vec::new();
        for (round, people) in rounds.iter().enumerate() {
            let segregation = Segregation {
                indices: &self.indices,
                area: self.area.as_deref(),
                beta: self.beta,
                clustering: self.clustering,
                people,
                ranks,
                focal: &focal,
                predictions: predictions.get(round),
            };
            rows.extend(segregation.run(has_rounds.then_some(round as i64), context)?);
        }
        Ok(vec![("metrics".into(), metrics::table(&rows))])
    }
}

impl Segregate {
    fn require_groups(&self, people: &Population) -> Result<(), StageError> {
        let attributes = &people.roles().attributes;
        if attributes.is_empty() {
            return Err(StageError::new("the population has no groups")
                .at("data")
                .hint("list `groups` in `prepare`"));
        }
        match self.first_that(Index::needs_protected) {
            Some((index, place)) if attributes.iter().all(|each| each.protected.is_none()) => Err(
                StageError::new(format!("`{index}` needs a protected group"))
                    .at(place)
                    .hint("name one with `protected` under `groups` in `prepare`"),
            ),
            _ => Ok(()),
        }
    }

    /// The name of the first such index that is listed, and its place in the settings.
    fn first_that(&self, holds: fn(Index) -> bool) -> Option<(&'static str, String)> {
        let at = self.indices.iter().position(|index| holds(*index))?;
        Some((self.indices[at].name(), format!("indices.{at}")))
    }

    /// The rows that somebody copied in round 1, if areas are needed and no column gives them.
    fn focal_points(
        &self,
        rounds: &[Population],
        is_simulation: bool,
    ) -> Result<Vec<u32>, StageError> {
        let needing = self.first_that(Index::needs_areas);
        let Some((index, place)) = needing.filter(|_| self.area.is_none()) else {
            return Ok(Vec::new());
        };
        let Some(after) = rounds.get(1).filter(|_| is_simulation) else {
            let message = format!("`{index}` needs areas, and `data` is no simulation");
            return Err(StageError::new(message)
                .at(place)
                .hint("name the column that holds them with `area`"));
        };
        if rounds.iter().any(|round| round.len() != after.len()) {
            return Err(StageError::new(
                "the rounds differ in size, so their focal points are lost",
            )
            .at("data")
            .hint("pass the whole simulation, or name an `area` column"));
        }
        let copied = after
            .numbers(ROLE_MODEL)?
            .into_iter()
            .filter(|row| (1.0..=after.len() as f64).contains(row));
        Ok(copied.map(|row| row as u32 - 1).collect())
    }

    /// Each round's predictions with the cut-off, if `centralization` is asked for.
    fn predictions(
        &self,
        rounds: &[Population],
        record: Option<&SimulationRecord>,
        context: &Context,
    ) -> Result<Vec<Predictions>, StageError> {
        let Some((_, place)) = self.first_that(|index| index == Index::Centralization) else {
            return Ok(Vec::new());
        };
        let models = models(context, "model")?;
        if models.len() > 1 && models.len() != rounds.len() {
            let message = format!(
                "`model` has {} rounds, but `data` has {}",
                models.len(),
                rounds.len()
            );
            return Err(StageError::new(message)
                .at("model")
                .hint("take them from one simulation"));
        }
        let mut predictions: Vec<Predictions> = Vec::new();
        for (round, people) in rounds.iter().enumerate() {
            let (scores, low_is_better) = match (model_of_round(&models, round), record) {
                (Some(model), _) => (predict(model, people, context)?, model.prefers_low_scores()),
                (None, Some(record)) => (people.numbers(PREDICTION)?, record.prefers_low_scores),
                (None, None) => {
                    return Err(StageError::new(
                        "`centralization` needs predictions, and `data` is no simulation",
                    )
                    .at(place)
                    .hint("add `model: STAGE`"));
                }
            };
            let mean_label = || mean_of_known(&targets(people, low_is_better), people.weights());
            let cutoff = match (predictions.first(), self.cutoff) {
                // The next worse number, so that a tie counts.
                (_, Cutoff::Mean(MeanOf::RoundMeanLabel)) => match low_is_better {
                    true => mean_label().map(f64::next_up),
                    false => mean_label().map(f64::next_down),
                },
                (Some(first), _) => first.cutoff,
                (None, Cutoff::Number(cutoff)) => Some(cutoff),
                (None, Cutoff::Mean(MeanOf::MeanPrediction)) => {
                    mean_of_known(&scores, people.weights())
                }
                (None, Cutoff::Mean(MeanOf::MeanLabel)) => mean_label(),
            };
            predictions.push(Predictions {
                scores,
                low_is_better,
                cutoff,
            });
        }
        Ok(predictions)
    }
}

/// Taken around the first value, so that rounding cannot put equal values above their own mean.
fn mean_of_known(values: &[f64], weights: &Weights) -> Option<f64> {
    let known = || values.iter().filter(|value| !value.is_nan());
    let first = known().next()?;
    let offsets = Vec::from_iter(known().map(|value| value - first));
    Some(first + weights.where_known(values).mean(&offsets)?)
}
