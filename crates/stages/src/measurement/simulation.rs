//! The loop that the dynamics on real rows share, and the record that it leaves for `segregate`.

use serde::{Deserialize, Serialize};

use super::rounds::{Scored, last_model, last_round, models, predict, weights_table};
use super::summary;
use effortlab_methods::fairness::{Interrupted, measures::PerPerson, statistics::Rules};
use effortlab_model::Model;
use effortlab_note::Reason;
use effortlab_pipeline::kind::{Context, Output, Outputs, Shape, StageError};
use effortlab_table::metrics::{self, Metric};
use effortlab_table::suppress::{self, Headcount};
use effortlab_table::{Column, Table, TableError, population::Population};

/// Starts the name of each column that a simulation adds to the population.
pub const PREFIX: &str = "simulated_";

/// The score under that round's model.
pub const PREDICTION: &str = "simulated_prediction";

/// 1 or 0, or under `decide` a chance, if the model is a classifier.
pub const ACCEPTED: &str = "simulated_accepted";

/// The row, from 1, of the person whom somebody copied to arrive in this round.
pub const ROLE_MODEL: &str = "simulated_role_model";

const RECORD_KEY: &str = "effortlab.simulation";

const MAX_ROUNDS: usize = 10_000;

/// What `segregate` needs to know of a simulation beside its columns.
#[derive(Serialize, Deserialize)]
pub struct SimulationRecord {
    /// The attribute that gave the ranks, if one was named.
    pub ranks: Option<String>,
    pub prefers_low_scores: bool,
}

impl SimulationRecord {
    /// The record of a simulated population.
    pub fn of(table: &Table) -> Option<Self> {
        serde_json::from_str(table.metadata().get(RECORD_KEY)?).ok()
    }
}

pub fn outputs() -> Vec<Output> {
    vec![
        Output::new("metrics", Shape::Metrics),
        Output::new("population", Shape::Population),
        Output::new("models", Shape::Model),
        Output::new("weights", Shape::Table),
        Output::new("last", Shape::Population),
    ]
}

pub fn one_round() -> usize {
    1
}

/// What one round did.
pub struct Step {
    pub people: Population,
    pub moved: Vec<bool>,
    /// Whom each person copied, under imitation.
    pub role_models: Option<Vec<Option<u32>>>,
    /// What the dynamics measures beside who moved, without its round.
    pub metrics: Vec<Metric>,
}

impl Step {
    pub fn new(people: Population, moved: Vec<bool>) -> Self {
        Self {
            people,
            moved,
            role_models: None,
            metrics: Vec::new(),
        }
    }
}

/// The settings that every dynamics on real rows has.
pub struct Simulation<'a> {
    pub rounds: usize,
    pub retrain: bool,
    pub rules: Rules,
    pub ranks: Option<&'a str>,
}

impl Simulation<'_> {
    pub fn check(&self) -> Vec<StageError> {
        let mut faults = summary::check_intervals(self.rules.intervals);
        if !(1..=MAX_ROUNDS).contains(&self.rounds) {
            let message = format!(
                "`rounds` must lie from 1 to {MAX_ROUNDS}, not {}",
                self.rounds
            );
            faults.push(StageError::new(message).at("rounds"));
        }
        faults
    }

    /// Applies `step` for each round, from 1, to the model and the population as they then stand.
    /// Given another simulation, this one goes on from its end.
    pub fn run(
        &self,
        context: &Context,
        mut step: impl FnMut(usize, &Model, Scored) -> Result<Step, StageError>,
    ) -> Result<Outputs, StageError> {
        let (mut people, mut model) = (last_round(context)?, last_model(context, "model")?);
        // A simulation's models go with its own people's end, and with anybody else round by round.
        let is_continued = SimulationRecord::of(context.input("data")?).is_some();
        let mut scheduled = Vec::new();
        if !is_continued && context.input("model")?.rows() > 1 {
            scheduled = models(context, "model")?;
            if self.retrain || scheduled.len() <= self.rounds {
                let last = scheduled.len() - 1;
                return Err(StageError::new(format!("`model` is a simulation, whose models of rounds 0 to {last} these people meet in turn"))
                    .at("model")
                    .hint(format!("set `retrain: false` and at most {last} `rounds`; or name that simulation as `data` too, to go on from its end")));
            }
            model = scheduled[0].clone();
        }
        let truth = match model.policy() {
            Some(_) => models(context, "truth")?.pop(),
            None => None,
        };
        let mut history = History::default();
        if !context.earlier.is_empty() {
            (history, people) = History::of_earlier(context)?;
            let last = history
                .models
                .last()
                .map(|table| Model::from_table(table, &context.supervisor));
            model = last.transpose()?.unwrap_or(model);
        }
        let mut scores = predict(&model, &people, context)?;
        if history.people.is_empty() {
            history.add(annotate(&people, &model, &scores, None)?, &model)?;
        }
        for round in history.people.len()..=self.rounds {
            context.progress(round as u64 - 1, self.rounds as u64);
            if context.cancelled() {
                return Err(Interrupted.into());
            }
            let before = Scored {
                people: &people,
                scores: &scores,
            };
            let done = step(round, &model, before)?;
            people = done.people;
            if let Some(next) = scheduled.get(round) {
                model.release();
                model = next.clone();
            } else if self.retrain {
                model = model.refit(&people, truth.as_ref()).map_err(|error| {
                    StageError::new(format!("retraining after round {round} failed: {error}"))
                        .at("retrain")
                        .hint("`retrain: false` keeps the first model")
                })?;
            }
            scores = predict(&model, &people, context)?;
            history.add(
                annotate(&people, &model, &scores, done.role_models)?,
                &model,
            )?;
            let moved = PerPerson::share(Reason::Nobody, done.moved.into_iter().map(Some));
            let found = summary::sample(&people).summarise(&moved, &self.rules);
            let round = Some(round as i64);
            let moved = summary::metrics("moved", &people, found);
            let mut of_round = [moved, done.metrics].concat();
            if context.suppress > 1 {
                suppress::apply(
                    &mut of_round,
                    context.suppress,
                    Ok(&Headcount::of(&people, &[])),
                );
            }
            history.metrics.extend(
                of_round
                    .into_iter()
                    .map(|metric| Metric { round, ..metric }),
            );
        }
        let record = SimulationRecord {
            ranks: self.ranks.map(String::from),
            prefers_low_scores: model.prefers_low_scores(),
        };
        let population = Population::stack_rounds(&history.people)?.into_table();
        let population = population.with_metadata(RECORD_KEY, serde_json::to_string(&record)?);
        let level = self.rules.intervals.map(|intervals| intervals.level);
        Ok(vec![
            ("metrics".into(), metrics::table_at(&history.metrics, level)),
            ("population".into(), population),
            (
                "models".into(),
                Table::stack(&history.models).take(&history.model_of_round),
            ),
            ("weights".into(), Table::stack(&history.weights)),
            ("last".into(), people.into_table()),
        ])
    }
}

/// The rounds so far, from 0.
#[derive(Default)]
struct History {
    people: Vec<Population>,
    /// Each model once for as long as it stays the same, and the place among them of each round's.
    models: Vec<Table>,
    model_of_round: Vec<usize>,
    weights: Vec<Table>,
    metrics: Vec<Metric>,
}

impl History {
    /// The rounds of the same simulation with fewer, and its people at the end.
    fn of_earlier(context: &Context) -> Result<(Self, Population), StageError> {
        let output = |name: &str| {
            context
                .earlier
                .get(name)
                .ok_or_else(|| StageError::new(format!("the earlier rounds lack `{name}`")))
        };
        let models = output("models")?;
        let mut history = Self {
            people: Population::from_table(output("population")?)?.rounds(),
            weights: vec![output("weights")?.clone()],
            metrics: metrics::rows(output("metrics")?),
            ..Self::default()
        };
        (0..models.rows()).for_each(|round| history.add_model(models.take(&[round])));
        Ok((history, Population::from_table(output("last")?)?))
    }

    fn add(&mut self, people: Population, model: &Model) -> Result<(), TableError> {
        let weights = weights_table(model)?;
        let round = (
            "round",
            Column::ints(vec![self.people.len() as i64; weights.rows()]),
        );
        let columns = weights
            .columns()
            .map(|(name, column)| (name, column.clone()));
        self.weights
            .push(Table::new([round].into_iter().chain(columns))?);
        self.people.push(people);
        self.add_model(model.to_table());
        Ok(())
    }

    fn add_model(&mut self, model: Table) {
        if self.models.last() != Some(&model) {
            self.models.push(model);
        }
        self.model_of_round.push(self.models.len() - 1);
    }
}

/// The people with their scores and decisions as columns.
pub fn with_decisions(
    people: &Population,
    model: &Model,
    scores: &[f64],
) -> Result<Population, StageError> {
    let scored = people.with_numbers(PREDICTION, scores)?;
    match model.is_classifier() {
        true => Ok(scored.with_numbers(ACCEPTED, &model.chances(people, scores)?)?),
        false => Ok(scored),
    }
}

fn annotate(
    people: &Population,
    model: &Model,
    scores: &[f64],
    role_models: Option<Vec<Option<u32>>>,
) -> Result<Population, StageError> {
    let people = with_decisions(people, model, scores)?;
    let copied = role_models.unwrap_or_else(|| vec![None; people.len()]);
    let rows: Vec<f64> = copied
        .iter()
        .map(|peer| peer.map_or(f64::NAN, |peer| f64::from(peer) + 1.0))
        .collect();
    Ok(people.with_numbers(ROLE_MODEL, &rows)?)
}
