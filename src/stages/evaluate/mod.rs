//! `evaluate`: a model's measures on a population, by group and by person.

mod audit;
pub(super) mod effort;
mod measure;
mod people;
pub(super) mod summary;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::fairness::effort::Who;
use crate::fairness::statistics::Intervals;
use crate::model::{Model, Norm};
use crate::stage::{Context, Input, Output, Outputs, Port, Shape, Stage, StageError};
use crate::table::population::Population;
use crate::table::{Table, metrics};
use effort::{EffortSettings, require_not_negative};
use measure::Measure;

/// Measures a model on a population. Gives `metrics`, and `people`: a row each with their prediction, their role model
/// under the first effort measure, their improved score under the first improvability measure, and their value in every measure.
/// A simulation is measured round by round.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Evaluate {
    /// The model; a simulation stands for the model of each round. Only `base_rate` and `mean_label` need none.
    #[serde(default)]
    model: Option<Input>,
    /// The population to measure.
    data: Input,
    /// The population that defines ranks and supplies role models. Default: `data`.
    #[serde(default)]
    peers: Option<Input>,
    /// What to measure.
    measures: Vec<Measure>,
    /// Whom the three effort measures count. Default `all`.
    #[serde(default)]
    who: Who,
    /// How the three effort measures reckon effort and reward.
    #[serde(default)]
    effort: EffortSettings,
    /// How the improvability measures and `equal_recourse` size a change. Default `linf`.
    #[serde(default)]
    norm: Norm,
    /// Gaps, deviations and ratios leave out groups in which a measure counts fewer people than this. Default 0.
    #[serde(default)]
    min_group: usize,
    /// Blanks groups in which a measure counts fewer people than this, and the statistics that would give them away. Default 0.
    #[serde(default)]
    suppress: usize,
    /// Adds bootstrap confidence intervals; `{}` takes the defaults. Default: none.
    #[serde(default)]
    intervals: Option<Intervals>,
}

impl Stage for Evaluate {
    const KIND: &'static str = "evaluate";
    const VERSION: u32 = 1;
    const PORTS: &'static [Port] = &[
        Port::one("model", Shape::Model),
        Port::one("data", Shape::Population),
        Port::one("peers", Shape::Population),
    ];

    fn outputs(&self) -> Vec<Output> {
        vec![
            Output::new("metrics", Shape::Metrics),
            Output::new("people", Shape::Table),
        ]
    }

    fn check(&self) -> Vec<StageError> {
        let mut faults = self.effort.check();
        faults.extend(summary::check_intervals(self.intervals));
        if self.measures.is_empty() {
            faults.push(
                StageError::new("there is nothing to measure")
                    .at("measures")
                    .hint("list at least one measure"),
            );
        }
        let mut seen = Vec::new();
        for (index, measure) in self.measures.iter().enumerate() {
            let (name, place) = (measure.name(), format!("measures.{index}"));
            let fault = |message: String| StageError::new(message).at(&place);
            if measure.needs_model() && self.model.is_none() {
                faults.push(fault(format!("`{name}` needs a model")).hint("add `model: STAGE`"));
            }
            if measure.levels().is_empty() {
                faults.push(
                    fault(format!("`{name}` has an empty `at`")).hint("list at least one value"),
                );
            }
            for at in measure.levels() {
                faults.extend(at.and_then(|at| require_not_negative(at, &place)));
                if seen.contains(&(name, at)) {
                    let at = at.map_or(String::new(), |at| format!(" at {at}"));
                    faults.push(fault(format!("`{name}`{at} is listed twice")).hint("remove one"));
                }
                seen.push((name, at));
            }
        }
        faults
    }

    fn run(&self, context: &Context) -> Result<Outputs, StageError> {
        let data = context.input("data")?;
        let (people, mut has_rounds) = rounds(data)?;
        let mut peers = Vec::new();
        if self.peers.is_some() && context.input("peers")? != data {
            let (found, stacked) = rounds(context.input("peers")?)?;
            (peers, has_rounds) = (found, has_rounds || stacked);
        }
        let models = match self.model {
            Some(_) => models(context, "model")?,
            None => Vec::new(),
        };
        let counts = [
            ("data", people.len()),
            ("peers", peers.len()),
            ("model", models.len()),
        ];
        let count = people.len().max(peers.len()).max(models.len());
        if let Some((port, own)) = counts.into_iter().find(|&(_, own)| own > 1 && own != count) {
            let message = format!("`{port}` has {own} rounds, but another input has {count}");
            return Err(StageError::new(message)
                .at(port)
                .hint("take them from one simulation"));
        }

        let (mut rows, mut tables) = (Vec::new(), Vec::new());
        for round in 0..count {
            let inputs = audit::Inputs {
                people: of_round(&people, round)
                    .ok_or_else(|| StageError::new("`data` has no rounds").at("data"))?,
                peers: of_round(&peers, round),
                model: of_round(&models, round),
                round: (has_rounds || count > 1).then_some(round as i64),
            };
            let (metrics, table) = audit::run(self, inputs, context)?;
            rows.extend(metrics);
            tables.push(table);
        }
        let people = if tables.len() == 1 {
            tables.remove(0)
        } else {
            Table::stack(&tables)
        };
        Ok(vec![
            (
                "metrics".into(),
                metrics::table_at(&rows, self.intervals.map(|intervals| intervals.level)),
            ),
            ("people".into(), people),
        ])
    }
}

/// The population of each round, and whether the table numbers its rounds.
pub(super) fn rounds(table: &Table) -> Result<(Vec<Population>, bool), StageError> {
    let people = Population::from_table(table)?;
    Ok(if people.roles().round.is_some() {
        (people.rounds(), true)
    } else {
        (vec![people], false)
    })
}

/// The model of each round: a model is one row, and a simulation stacks them.
pub(super) fn models(context: &Context, port: &str) -> Result<Vec<Model>, StageError> {
    let table = context.input(port)?;
    (0..table.rows().max(1))
        .map(|row| Ok(Model::from_table(&table.take(&[row]))?.within(context)))
        .collect()
}

/// An input without rounds serves in every round.
pub(super) fn of_round<T>(inputs: &[T], round: usize) -> Option<&T> {
    inputs.get(round).or(inputs.first())
}

/// The model's scores, with what it has to say about the rows passed on to the user.
pub(super) fn predict(
    model: &Model,
    people: &Population,
    context: &Context,
) -> Result<Vec<f64>, StageError> {
    model
        .warnings(people)
        .into_iter()
        .for_each(|warning| context.warn(warning));
    Ok(model.predict(people)?)
}
