//! `decide`: the most profitable decisions that a fairness criterion allows, from a model's scores.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::measurement::effort::require_not_negative;
use crate::measurement::rounds::{last_model, last_round, models, the_attribute};
use effortlab_methods::fairness::statistics::Finding;
use effortlab_methods::fairness::thresholds::{self, Cell, Criterion, Rule, Steps};
use effortlab_note::{Note, Reason};
use effortlab_pipeline::kind::{
    Context, Input, Output, Outputs, Port, Repeats, Shape, Stage, StageError,
};
use effortlab_table::metrics::{self, Metric};
use effortlab_table::{Column, Table};

/// Post-processing: replaces a classifier's `accept` by the most profitable thresholds that meet a fairness criterion.
///
/// It gives `model`, whose decisions may be chances; `steps` (`group`, `from_score`, `accept_chance`); and `metrics`, with each group's `threshold`.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Decide {
    /// The classifier. Its `accept` says only whether high or low scores are better.
    model: Input,
    /// The people to fit the thresholds on; best those that the model was not trained on.
    data: Input,
    /// The fairness criterion.
    rule: Rule,
    /// What a failure costs, where a success earns 1. At least 0. Default 1.
    #[serde(default = "one")]
    loss: f64,
    /// How far the groups' rates may differ, from 0 to 1. Default 0.
    #[serde(default)]
    tolerance: f64,
    /// The protected attribute, if there are several.
    #[serde(default)]
    attribute: Option<String>,
    /// A classifier whose score is taken as each person's chance of success, in place of their label.
    #[serde(default)]
    truth: Option<Input>,
}

fn one() -> f64 {
    1.0
}

impl Stage for Decide {
    const KIND: &'static str = "decide";
    const VERSION: u32 = 3;
    const PORTS: &'static [Port] = &[
        Port::one("model", Shape::Model),
        Port::one("data", Shape::Population),
        Port::one("truth", Shape::Model),
    ];

    fn outputs(&self) -> Vec<Output> {
        vec![
            Output::new("model", Shape::Model).repeating(Repeats::Input("model")),
            Output::new("steps", Shape::Table).derived(),
            Output::new("metrics", Shape::Metrics),
        ]
    }

    fn check(&self) -> Vec<StageError> {
        let mut faults = Vec::from_iter(require_not_negative(self.loss, "loss"));
        if !(0.0..=1.0).contains(&self.tolerance) {
            let fault = StageError::new("`tolerance` must be from 0 to 1").at("tolerance");
            faults.push(fault.hint("five points are written 0.05"));
        }
        faults
    }

    fn unread(&self) -> Vec<StageError> {
        let is_free = matches!(self.rule, Rule::MaxProfit | Rule::SingleThreshold);
        StageError::unread(is_free, &["tolerance"], "this rule equalises no rate")
    }

    fn metrics(&self) -> Option<Vec<&str>> {
        Some(vec!["threshold"])
    }

    fn run(&self, context: &Context) -> Result<Outputs, StageError> {
        let people = last_round(context)?;
        let attribute = the_attribute(people.roles(), self.attribute.as_deref())?;
        let truth = models(context, "truth")?.pop();
        let base = last_model(context, "model")?;
        base.examine(&people, context)?;
        let criterion = Criterion {
            rule: self.rule,
            loss: self.loss,
            tolerance: self.tolerance,
        };
        let (model, cells) = base.decide(&people, (criterion, attribute), truth.as_ref())?;
        let groups = model.policy().map_or(&[][..], |policy| &policy.groups);
        let names = &people.roles().attributes[attribute].groups;
        let mut sizes = vec![0; names.len()];
        for (row, group) in people.groups(attribute).iter().enumerate() {
            sizes[*group as usize] += people.weights().size_of(row) as i64;
        }
        let size_of = |group: &String| Some(sizes[names.iter().position(|name| name == group)?]);
        let threshold = |((group, steps), cells): (&(String, Steps), &Vec<Cell>)| {
            let accepted: f64 = cells
                .iter()
                .map(|cell| cell.mass * steps.at(cell.score))
                .sum();
            let rate = accepted / cells.iter().map(|cell| cell.mass).sum::<f64>();
            let value = thresholds::threshold(cells, rate).map(|score| model.benefit(score));
            Metric {
                metric: "threshold".into(),
                attribute: Some(people.roles().attributes[attribute].name.clone()),
                statistic: "group".into(),
                group: Some(group.clone()),
                value,
                n: size_of(group),
                note: value.map_or(Finding::undefined(Reason::NoneAccepted).note, |_| {
                    Note::default()
                }),
                ..Metric::default()
            }
        };
        let thresholds = Vec::from_iter(groups.iter().zip(&cells).map(threshold));
        let steps = || {
            groups
                .iter()
                .flat_map(|(group, steps)| steps.0.iter().map(move |step| (group, step)))
        };
        if steps().all(|(_, step)| step.1 == 0.0) || steps().all(|(_, step)| step.1 == 1.0) {
            context.note("rule", "decides everybody alike");
        }
        let steps = Table::new([
            (
                "group",
                Column::texts(steps().map(|(group, _)| Some(group))),
            ),
            (
                "from_score",
                Column::floats(steps().map(|(_, step)| model.benefit(step.0))),
            ),
            (
                "accept_chance",
                Column::floats(steps().map(|(_, step)| step.1)),
            ),
        ])?;
        Ok(vec![
            ("model".into(), model.to_table()),
            ("steps".into(), steps),
            ("metrics".into(), metrics::table(&thresholds)),
        ])
    }
}
