//! `evaluate`: a model's measures on a population, by group and by person.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::measurement::audit::{self, AuditSettings};
use crate::measurement::effort::{EffortSettings, require_not_negative};
use crate::measurement::measure::{Bins, Measure};
use crate::measurement::role_models::{RoleModelSearch, RoleModels};
use crate::measurement::rounds::{model_of_round, models, no_rounds, of_round, rounds};
use crate::measurement::summary;
use effortlab_methods::fairness::statistics::{Intervals, Rules};
use effortlab_methods::{fairness::effort::Who, recourse::Norm};
use effortlab_pipeline::kind::Samples;
use effortlab_pipeline::kind::{Context, Input, Output, Outputs, Port, Shape, Stage, StageError};
use effortlab_pipeline::language::Verbatim;
use effortlab_table::{Table, metrics};

/// Measures a model on a population. Gives `metrics`, and `people`: a row each with their prediction, their role model
/// under the first effort measure, their value in every measure and, with `improved_score`, their score under the first improvability measure.
/// A simulation is measured round by round.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Evaluate {
    /// The model; a simulation stands for the model of each round. Only `base_rate`, `mean_label` and `impact_ratio`, and a `mean` of the data, need none.
    #[serde(default)]
    model: Option<Input>,
    /// The population to measure.
    data: Input,
    /// The population that defines ranks, supplies role models and widens the range of moves. Default: `data`.
    #[serde(default)]
    peers: Option<Input>,
    /// Measures each round's people under the model of this many rounds before, and leaves out the first rounds. With 1, a loss is the performative risk. Default 0.
    #[serde(default)]
    lag: usize,
    /// What to measure.
    #[serde(default)]
    measures: Vec<Measure>,
    /// Adds the output `actions`: for each rejected person, the cheapest change that gets them accepted, within the range of `data` and `peers`.
    #[serde(default)]
    actions: bool,
    /// Whether `people` has everybody's `improved_score` and `improved_features`, within the first budget. Finding those can take far longer than the measures.
    #[serde(default)]
    improved_score: bool,
    /// Whom the three effort measures count. Default `all`.
    #[serde(default)]
    who: Who,
    /// Who can be a role model. Default `any`, or `own-group` under a column of scores.
    #[serde(default)]
    role_models: Option<RoleModels>,
    /// How the three effort measures compute effort and reward.
    #[serde(default)]
    effort: EffortSettings,
    /// The norm in which the improvability measures, `equal_recourse` and `actions` measure a change. Default `linf`.
    #[serde(default)]
    norm: Norm,
    /// Gaps, deviations and ratios leave out groups in which a measure counts fewer people than this. Default 0.
    #[serde(default)]
    min_group: usize,
    /// Small-cell suppression: withholds groups in which a measure counts fewer people than this, and the values that would give them away. Default 0, or the `suppress` of a report if that is larger.
    #[serde(default)]
    suppress: usize,
    /// Adds bootstrap confidence intervals; `{}` takes the defaults. Default: none.
    #[serde(default)]
    intervals: Option<Intervals>,
}

impl Stage for Evaluate {
    const KIND: &'static str = "evaluate";
    const VERSION: u32 = 7;
    const SUPPRESSES: bool = true;
    const SAMPLES: Samples = Samples::Measures;
    const PORTS: &'static [Port] = &[
        Port::one("model", Shape::Model),
        Port::one("data", Shape::Population),
        Port::one("peers", Shape::Population),
    ];
    const VERBATIM: &'static [Verbatim] = &[
        Verbatim::Query("measures.*.mean.of"),
        Verbatim::Query("measures.*.mean.among"),
    ];

    fn outputs(&self) -> Vec<Output> {
        let mut outputs = vec![
            Output::new("metrics", Shape::Metrics),
            Output::new("people", Shape::Table),
        ];
        outputs.extend(self.actions.then(|| Output::new("actions", Shape::Table)));
        outputs
    }

    fn check(&self) -> Vec<StageError> {
        let mut faults = self.effort.check();
        faults.extend(summary::check_intervals(self.intervals));
        if self.actions && self.model.is_none() {
            let fault = StageError::new("`actions` needs a model").at("actions");
            faults.push(fault.hint("add `model: STAGE`"));
        }
        if self.measures.is_empty() && !self.actions {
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
            if matches!(measure, Measure::Calibration(Bins { bins }) if !(1..=1000).contains(bins))
            {
                faults.push(fault("`bins` must be from 1 to 1,000".to_owned()));
            }
            if matches!(measure, Measure::Mean(_))
                && (name.is_empty() || Measure::is_built_in(name))
            {
                faults.push(
                    fault(format!(
                        "`{name}` cannot be the name of a measure of your own"
                    ))
                    .hint("choose one that no built-in metric has"),
                );
            }
            if let Measure::Profit(profit) = measure {
                faults.extend(require_not_negative(profit.loss, &place));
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

    fn unread(&self) -> Vec<StageError> {
        let none = |uses: fn(&Measure) -> bool| !self.measures.iter().any(uses);
        let of_effort = ["effort", "who", "role_models", "peers"];
        let effort = StageError::unread(
            none(Measure::uses_role_models),
            &of_effort
                [..of_effort.len() - usize::from(self.actions || !none(Measure::uses_action_set))],
            "only `effort_reward`, `bounded_effort` and `threshold_reward` read it, and none is listed",
        );
        let norm = StageError::unread(
            none(Measure::uses_action_set) && !self.actions,
            &["norm"],
            "only the improvability measures and `equal_recourse` read it, and none is listed",
        );
        let improved_score = StageError::unread(
            none(|measure| measure.uses_action_set() && *measure != Measure::EqualRecourse),
            &["improved_score"],
            "it is the score within an improvability measure's budget, and none is listed",
        );
        [effort, norm, improved_score].concat()
    }

    fn metrics(&self) -> Option<Vec<&str>> {
        Some(self.measures.iter().flat_map(Measure::metrics).collect())
    }

    fn suppress(&self) -> usize {
        self.suppress
    }

    fn run(&self, context: &Context) -> Result<Outputs, StageError> {
        let data = context.input("data")?;
        let (mut people, mut has_rounds) = rounds(data)?;
        let mut peers = Vec::new();
        if self.peers.is_some() && context.input("peers")? != data {
            let (found, stacked) = rounds(context.input("peers")?)?;
            (peers, has_rounds) = (found, has_rounds || stacked);
            for (own, theirs) in people.iter_mut().zip(peers.iter().cycle()) {
                own.set_data_ranges(Some(theirs.roles()));
            }
        }
        let models = models(context, "model")?;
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

        if self.lag > 0 && self.lag >= models.len() {
            let message = format!(
                "a `lag` of {} needs a model with more rounds than that",
                self.lag
            );
            return Err(StageError::new(message)
                .at("lag")
                .hint("name a simulation as `model` and as `data`"));
        }

        let settings = AuditSettings {
            measures: &self.measures,
            search: RoleModelSearch {
                effort: &self.effort,
                who: self.who,
                role_models: self.role_models,
                is_first_round: true,
            },
            norm: self.norm,
            actions: self.actions,
            improved_score: self.improved_score,
            rules: Rules::new(self.min_group, self.intervals),
        };
        let (mut rows, mut tables, mut actions) = (Vec::new(), Vec::new(), Vec::new());
        for round in self.lag..count {
            let inputs = audit::Inputs {
                people: of_round(&people, round).ok_or_else(no_rounds)?,
                peers: of_round(&peers, round),
                model: model_of_round(&models, round - self.lag),
                round: (has_rounds || count > 1).then_some(round as i64),
            };
            let found = audit::run(&settings, inputs, context)?;
            rows.extend(found.metrics);
            tables.push(found.people);
            actions.extend(found.actions);
        }
        let stacked = |mut tables: Vec<Table>| match tables.len() {
            1 => tables.remove(0),
            _ => Table::stack(&tables),
        };
        let metrics = metrics::table_at(&rows, self.intervals.map(|intervals| intervals.level));
        let mut outputs = vec![
            ("metrics".into(), metrics),
            ("people".into(), stacked(tables)),
        ];
        outputs.extend(self.actions.then(|| ("actions".into(), stacked(actions))));
        Ok(outputs)
    }
}
