//! `evaluate`: a model's measures on a population, by group and by person.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::measurement::audit::{self, AuditSettings};
use crate::measurement::effort::{EffortSettings, require_not_negative};
use crate::measurement::measure::{Bins, Measure};
use crate::measurement::role_models::{RoleModelSearch, RoleModels};
use crate::measurement::rounds::{model_of_round, models, no_rounds, of_round, rounds};
use crate::measurement::{summary, tabulation::Tabulation};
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
    /// A second model, the challenger. Adds the outputs `versus`, with its metrics, and `difference`: its values minus those of `model`, with paired intervals and p-values.
    #[serde(default)]
    versus: Option<Input>,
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
    /// Columns whose values make segments. Every statistic is given again within each, and `metrics` gains these columns, empty in the rows about everybody.
    #[serde(default)]
    by: Vec<String>,
    /// Columns to hold equal. Adds the statistic `adjusted` to each measure that is a mean: a group's difference from the reference, by least squares.
    #[serde(default)]
    adjust: Vec<String>,
    /// `highest` gives each attribute without a `reference` in `prepare` one: the group that is most surely accepted most often. Default: none, or `highest` with `adjust`.
    #[serde(default)]
    reference: Option<Reference>,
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
    /// Adds bootstrap confidence intervals; `{}` takes the defaults. Default: none, or `{}` with a reference group or `versus`.
    #[serde(default)]
    intervals: Option<Intervals>,
}

/// How to find a reference group that `prepare` does not name.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Reference {
    /// The group whose selection rate has the highest lower confidence limit, or the largest if there are no decisions.
    Highest,
}

impl Stage for Evaluate {
    const KIND: &'static str = "evaluate";
    const VERSION: u32 = 9;
    const SUPPRESSES: bool = true;
    const SAMPLES: Samples = Samples::Measures;
    const PORTS: &'static [Port] = &[
        Port::one("model", Shape::Model),
        Port::one("versus", Shape::Model),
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
        if self.versus.is_some() {
            outputs.extend(["versus", "difference"].map(|name| Output::new(name, Shape::Metrics)));
        }
        outputs
    }

    fn check(&self) -> Vec<StageError> {
        let mut faults = self.effort.check();
        faults.extend(summary::check_intervals(self.intervals));
        if self.actions && self.model.is_none() {
            let fault = StageError::new("`actions` needs a model").at("actions");
            faults.push(fault.hint("add `model: STAGE`"));
        }
        if self.versus.is_some() && self.model.is_none() {
            let fault = StageError::new("`versus` needs a model to compare with").at("versus");
            faults.push(fault.hint("add `model: STAGE`"));
        }
        for (at, name) in self.by.iter().enumerate() {
            let fault =
                |why: &str| StageError::new(format!("`{name}` {why}")).at(format!("by.{at}"));
            if metrics::COLUMNS.contains(&name.as_str())
                || [metrics::P, "stage"].contains(&name.as_str())
            {
                faults.push(fault("is a column of the metrics already").hint(
                    "give the data's column another name, in an `sql` stage before `prepare`",
                ));
            } else if self.by[..at].contains(name) {
                faults.push(fault("is listed twice").hint("remove one"));
            }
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

    fn segments(&self) -> &[String] {
        &self.by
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
        let (models, challengers) = (models(context, "model")?, models(context, "versus")?);
        let counts = [
            ("data", people.len()),
            ("peers", peers.len()),
            ("model", models.len()),
            ("versus", challengers.len()),
        ];
        let count = counts.iter().map(|(_, own)| *own).max().unwrap_or_default();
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
        };
        let refers_to_highest = self.reference.is_some() || !self.adjust.is_empty();
        let mut attributes = people.iter().flat_map(|people| &people.roles().attributes);
        let compares = refers_to_highest
            || self.versus.is_some()
            || attributes.any(|each| each.reference.is_some());
        let intervals = self.intervals.or(compares.then(Intervals::default));
        let mut rows: [Vec<_>; 3] = Default::default();
        let (mut tables, mut actions) = (Vec::new(), Vec::new());
        for round in self.lag..count {
            let inputs = audit::Inputs {
                people: of_round(&people, round).ok_or_else(no_rounds)?,
                peers: of_round(&peers, round),
                model: model_of_round(&models, round - self.lag),
                round: (has_rounds || count > 1).then_some(round as i64),
            };
            let mut found = vec![audit::run(&settings, inputs, context)?];
            if let model @ Some(_) = model_of_round(&challengers, round - self.lag) {
                let settings = AuditSettings {
                    actions: false,
                    improved_score: false,
                    ..settings
                };
                found.push(audit::run(
                    &settings,
                    audit::Inputs { model, ..inputs },
                    context,
                )?);
            }
            let tabulation = Tabulation {
                people: inputs.people,
                round: inputs.round,
                by: &self.by,
                adjust: &self.adjust,
                refers_to_highest,
                rules: Rules::new(self.min_group, intervals),
                suppress: context.suppress,
            };
            rows.iter_mut()
                .zip(tabulation.metrics(&found)?)
                .for_each(|(rows, more)| rows.extend(more));
            let mut own = found.remove(0);
            actions.extend(own.actions.take());
            let mut table = own.into_people()?;
            let challenger = found.pop().map(audit::Results::into_people).transpose()?;
            for (name, column) in challenger.iter().flat_map(Table::columns) {
                if ["prediction", "accepted", "accept_chance"].contains(&name.trim_end_matches('_'))
                {
                    table = table.with_column(&format!("versus_{name}"), column.clone())?;
                }
            }
            tables.push(table);
        }
        let stacked = |mut tables: Vec<Table>| match tables.len() {
            1 => tables.remove(0),
            _ => Table::stack(&tables),
        };
        let [metrics, versus, difference] =
            rows.map(|rows| metrics::table_at(&rows, intervals.map(|intervals| intervals.level)));
        let mut outputs = vec![
            ("metrics".into(), metrics),
            ("people".into(), stacked(tables)),
        ];
        outputs.extend(self.actions.then(|| ("actions".into(), stacked(actions))));
        if self.versus.is_some() {
            outputs.extend([("versus".into(), versus), ("difference".into(), difference)]);
        }
        Ok(outputs)
    }
}
