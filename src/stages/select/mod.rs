//! `select`: one task out of a sweep, chosen by a rule on its metrics.

mod contest;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::report;
use crate::stage::{Context, Gather, Output, Outputs, Port, Shape, Stage, StageError};
use crate::table::select::{OneOrMany, REPEATS, Selection, with_selection};
use contest::Contest;

/// Chooses among the tasks of a stage by a rule on their metrics, which should come from held-out rows and never from the test set.
///
/// It gives `chosen`, the winner's output, without the axes in `over`; and `choices`, a row per candidate with its numbers,
/// whether it was `chosen`, and the `reason`. Ties go to the earliest candidate.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Select {
    /// The candidates, as `STAGE` or `STAGE.OUTPUT`.
    #[serde(skip_serializing)]
    from: String,
    /// The axes to choose along. The stage inherits the others, and makes a choice for each of their combinations.
    over: OneOrMany<String>,
    /// The number that should be lowest. Give this or `maximize`.
    #[serde(default)]
    minimize: Option<Selection>,
    /// The number that should be highest.
    #[serde(default)]
    maximize: Option<Selection>,
    /// Conditions that a candidate must meet, applied in order. Their `from` defaults to that of `minimize` or `maximize`.
    #[serde(default)]
    subject_to: OneOrMany<Condition>,
    /// Who chooses where there is a `seed` or `fold` axis. Default `averaged`.
    #[serde(default)]
    seeds: Seeds,
    /// What to do with a candidate for which a number of the rule is undefined. Default `error`.
    #[serde(default)]
    undefined: Undefined,
}

with_selection! {
    /// A number of each candidate, and the limits that it must keep to.
    #[schemars(rename = "Constraint")]
    pub struct Condition {
        /// It may exceed the lowest among the remaining candidates by at most this.
        #[serde(default)]
        pub near_lowest: Option<f64>,
        /// It may fall short of the highest among the remaining candidates by at most this.
        #[serde(default)]
        pub near_highest: Option<f64>,
        /// It must be this or more.
        #[serde(default)]
        pub at_least: Option<f64>,
        /// It must be this or less.
        #[serde(default)]
        pub at_most: Option<f64>,
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Seeds {
    /// The rule reads means over the seeds and folds, so all of them get the same setting.
    #[default]
    Averaged,
    /// Each seed and fold chooses for itself.
    Each,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Undefined {
    /// The task fails, since that candidate might have been the best.
    #[default]
    Error,
    /// The candidate is passed over, and `choices` says why.
    Exclude,
}

/// The columns of `choices` that follow the axes, besides one for each condition.
const OWN_COLUMNS: [&str; 3] = ["value", "chosen", "reason"];

impl Select {
    /// The number to minimise or maximise, with its key.
    fn objective(&self) -> Result<(&'static str, &Selection), StageError> {
        match (&self.minimize, &self.maximize) {
            (Some(selection), None) => Ok(("minimize", selection)),
            (None, Some(selection)) => Ok(("maximize", selection)),
            _ => Err(StageError::new("`select` needs exactly one of `minimize` and `maximize`")
                .hint("write, say, `minimize: {from: validation, where: {metric: error_rate, statistic: overall}}`")),
        }
    }

    /// Each number that the rule reads, with its place: the objective, then the conditions'.
    fn numbers(&self) -> Result<Vec<(String, Selection)>, StageError> {
        let (key, objective) = self.objective()?;
        let conditions = self
            .subject_to
            .iter()
            .enumerate()
            .map(|(index, condition)| {
                let mut selection = condition.selection();
                if selection.from.is_empty() {
                    selection.from = objective.from.clone();
                }
                (format!("subject_to.{index}"), selection)
            });
        Ok([(key.to_owned(), objective.clone())]
            .into_iter()
            .chain(conditions)
            .collect())
    }

    /// The repeats that are averaged although each has a task of its own.
    fn pooled(&self) -> Vec<String> {
        match self.seeds {
            Seeds::Averaged => REPEATS.map(String::from).to_vec(),
            Seeds::Each => Vec::new(),
        }
    }
}

impl Condition {
    fn check(&self, place: &str) -> Vec<StageError> {
        let margins = [self.near_lowest, self.near_highest];
        let limits = || {
            margins
                .into_iter()
                .chain([self.at_least, self.at_most])
                .flatten()
        };
        let mut faults = Vec::new();
        if limits().next().is_none() {
            faults.push(
                StageError::new("this condition sets no limit")
                    .hint("add `near_lowest`, `near_highest`, `at_least` or `at_most`"),
            );
        }
        if limits().any(|limit| !limit.is_finite())
            || margins.into_iter().flatten().any(|margin| margin < 0.0)
        {
            faults.push(StageError::new(
                "a limit must be finite, and `near_lowest` and `near_highest` at least 0",
            ));
        }
        faults.into_iter().map(|fault| fault.at(place)).collect()
    }
}

impl Stage for Select {
    const KIND: &'static str = "select";
    const VERSION: u32 = 1;
    const PORTS: &'static [Port] = &[Port::collapsing("from", "over")];

    fn outputs(&self) -> Vec<Output> {
        vec![
            Output::new("chosen", Shape::Unknown),
            Output::new("choices", Shape::Table),
        ]
    }

    fn check(&self) -> Vec<StageError> {
        let mut faults = Vec::new();
        if self.over.is_empty() {
            faults.push(
                StageError::new("`over` lists no axis")
                    .at("over")
                    .hint("name the axes to choose along"),
            );
        }
        for (index, axis) in self.over.iter().enumerate() {
            if self.over[..index].contains(axis) {
                faults.push(StageError::new(format!("`over` lists `{axis}` twice")).at("over"));
            } else if OWN_COLUMNS.contains(&axis.as_str()) {
                let message = format!("the axis `{axis}` has the name of a column of `choices`");
                faults.push(StageError::new(message).at("over").hint("rename the axis"));
            }
        }
        for (index, condition) in self.subject_to.iter().enumerate() {
            faults.extend(condition.check(&format!("subject_to.{index}")));
        }
        let numbers = match self.numbers() {
            Ok(numbers) => numbers,
            Err(fault) => return [faults, vec![fault]].concat(),
        };
        for (place, selection) in numbers {
            let found = selection.check(&self.over).into_iter();
            faults.extend(
                found.map(|fault| StageError::new(fault.message).hint(fault.hint).at(&place)),
            );
            if !selection.every.is_empty() {
                let fault = StageError::new("`every` would give a candidate several numbers");
                faults.push(
                    fault
                        .at(&place)
                        .hint("use `max_over`, `min_over` or `mean_over`"),
                );
            }
            // Gathers go by name, and these two must differ: the rule reads every seed, the candidates are this task's own.
            if self.seeds == Seeds::Averaged && selection.from[..] == [self.from.clone()] {
                let fault = StageError::new(
                    "with seeds averaged, the rule must name its source differently from the candidates",
                );
                faults.push(
                    fault
                        .at(&place)
                        .hint("write one as `STAGE` and the other as `STAGE.OUTPUT`"),
                );
            }
        }
        faults
    }

    fn gathers(&self) -> Vec<Gather> {
        let candidates = Gather {
            place: "from".to_owned(),
            from: vec![self.from.clone()],
            ..Gather::default()
        };
        let numbers = self.numbers().unwrap_or_default().into_iter();
        let rule = numbers
            .filter(|(_, selection)| !selection.from.is_empty())
            .map(|(place, selection)| Gather {
                across: self.pooled(),
                ..report::gather(&place, &selection, &self.over)
            });
        [candidates].into_iter().chain(rule).collect()
    }

    fn run(&self, context: &Context) -> Result<Outputs, StageError> {
        let candidates = context.gather(std::slice::from_ref(&self.from))?;
        let mut contest = Contest::new(&self.over, &candidates.parts);
        for (place, selection) in self.numbers()? {
            (contest.measure(&selection, context.gather(&selection.from)?, self.undefined))
                .map_err(|fault| fault.at(place))?;
        }
        for (index, condition) in self.subject_to.iter().enumerate() {
            contest.require(index + 1, condition);
        }
        let winner = contest.decide(self.maximize.is_some())?;
        context.note("chosen", contest.name(winner));
        if let Some(warning) = contest.warning() {
            context.warn(warning);
        }
        Ok(vec![
            ("chosen".to_owned(), candidates.parts[winner].table.clone()),
            ("choices".to_owned(), contest.table(winner)?),
        ])
    }
}
