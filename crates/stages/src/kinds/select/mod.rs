//! The `select` stage: model selection over a sweep, by an objective and constraints on its metrics.

mod candidates;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use candidates::Candidates;
use effortlab_pipeline::kind::Repeats;
use effortlab_pipeline::kind::Samples;
use effortlab_pipeline::kind::{Context, Gather, Output, Outputs, Port, Shape, Stage, StageError};
use effortlab_table::select::{OneOrMany, REPEATS, Selection, default_column, with_selection};

/// Model selection: picks one of a stage's tasks by their metrics, which should come from validation data and never from the test set.
///
/// It gives `chosen`, the best candidate's output, without the axes in `over`; and `choices`, a row per candidate with its metric values,
/// whether it was `chosen`, and the `reason`. Ties go to the earliest candidate.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Select {
    /// The candidates, as `STAGE` or `STAGE.OUTPUT`.
    #[serde(skip_serializing)]
    from: String,
    /// The axes to select over, usually hyperparameters. The stage inherits the other axes, and selects once for each of their combinations.
    over: OneOrMany<String>,
    /// The objective to minimise. Give this or `maximize`.
    #[serde(default)]
    minimize: Option<Selection>,
    /// The objective to maximise.
    #[serde(default)]
    maximize: Option<Selection>,
    /// Constraints that a candidate must satisfy, applied in order. Their `from` defaults to that of `minimize` or `maximize`.
    #[serde(default)]
    subject_to: OneOrMany<Constraint>,
    /// How to treat a `seed` or `fold` axis. Default `each`.
    #[serde(default)]
    seeds: Seeds,
    /// What to do with a candidate whose objective or constraint value is undefined. Default `error`.
    #[serde(default)]
    undefined: Undefined,
}

with_selection! {
    /// A metric of each candidate, and the limits that it must satisfy.
    pub struct Constraint {
        /// Maximum distance above the lowest value among the remaining candidates.
        #[serde(default)]
        pub near_lowest: Option<f64>,
        /// Maximum distance below the highest value among the remaining candidates.
        #[serde(default)]
        pub near_highest: Option<f64>,
        /// Lower bound, inclusive.
        #[serde(default)]
        pub at_least: Option<f64>,
        /// Upper bound, inclusive.
        #[serde(default)]
        pub at_most: Option<f64>,
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Seeds {
    /// Select once, on the mean over seeds and folds, so that all of them get the same hyperparameters. If the seed
    /// draws the test rows too, one seed's test rows help to choose through another's, and test results come out too good.
    Averaged,
    /// Select separately for each seed and fold.
    #[default]
    Each,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Undefined {
    /// The task fails, since that candidate might have been the best.
    #[default]
    Error,
    /// The candidate is excluded, and `choices` says why.
    Exclude,
}

/// The columns of `choices` after the axes, apart from the one for each constraint.
const CHOICES_COLUMNS: [&str; 3] = ["value", "chosen", "reason"];

impl Select {
    /// The objective, with the name of its setting.
    fn objective(&self) -> Result<(&'static str, &Selection), StageError> {
        match (&self.minimize, &self.maximize) {
            (Some(selection), None) => Ok(("minimize", selection)),
            (None, Some(selection)) => Ok(("maximize", selection)),
            _ => Err(StageError::new("`select` needs exactly one of `minimize` and `maximize`")
                .hint("write, say, `minimize: {from: validation, where: {metric: error_rate, statistic: overall}}`")),
        }
    }

    /// The objective's selection, then each constraint's, with their paths in the settings.
    fn selections(&self) -> Result<Vec<(String, Selection)>, StageError> {
        let (key, objective) = self.objective()?;
        let mut selections = vec![(key.to_owned(), objective.clone())];
        for (index, constraint) in self.subject_to.iter().enumerate() {
            let mut selection = constraint.selection();
            if selection.from.is_empty() {
                selection.from = objective.from.clone();
            }
            selections.push((format!("subject_to.{index}"), selection));
        }
        Ok(selections)
    }

    /// The axes that the metrics are averaged over, although this stage still has a task for each value.
    fn averaged_axes(&self) -> Vec<String> {
        match self.seeds {
            Seeds::Averaged => REPEATS.map(String::from).to_vec(),
            Seeds::Each => Vec::new(),
        }
    }
}

impl Constraint {
    fn check(&self, place: &str) -> Vec<StageError> {
        let margins = [self.near_lowest, self.near_highest];
        let limits = [margins, [self.at_least, self.at_most]].concat();
        let mut faults = Vec::new();
        if limits.iter().all(Option::is_none) {
            faults.push(
                StageError::new("this condition sets no limit")
                    .hint("add `near_lowest`, `near_highest`, `at_least` or `at_most`"),
            );
        }
        if limits.iter().flatten().any(|limit| !limit.is_finite())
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
    const VERSION: u32 = 5;
    const SAMPLES: Samples = Samples::Chooses;
    const PORTS: &'static [Port] = &[Port::collapsing("from", "over")];

    fn outputs(&self) -> Vec<Output> {
        vec![
            Output::new("chosen", Shape::Unknown).repeating(Repeats::Input("from")),
            Output::new("choices", Shape::Table).derived(),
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
            } else if CHOICES_COLUMNS.contains(&axis.as_str()) {
                let message = format!("the axis `{axis}` has the name of a column of `choices`");
                faults.push(StageError::new(message).at("over").hint("rename the axis"));
            }
        }
        for (index, constraint) in self.subject_to.iter().enumerate() {
            faults.extend(constraint.check(&format!("subject_to.{index}")));
        }
        let selections = match self.selections() {
            Ok(selections) => selections,
            Err(fault) => return [faults, vec![fault]].concat(),
        };
        for (place, selection) in selections {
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
            // Gathers are keyed by name, so these must differ: the metrics span all seeds, the candidates only this task's.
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
        let selections = self.selections().unwrap_or_default().into_iter();
        let rule = selections
            .filter(|(_, selection)| !selection.from.is_empty())
            .map(|(place, selection)| Gather {
                across: self.averaged_axes(),
                ..Gather::of(&place, &selection, &self.over)
            });
        [candidates].into_iter().chain(rule).collect()
    }

    fn run(&self, context: &Context) -> Result<Outputs, StageError> {
        let gathered = context.gather(std::slice::from_ref(&self.from))?;
        let mut candidates = Candidates::new(&self.over, &gathered.parts);
        for (place, selection) in self.selections()? {
            (candidates.add_metric(
                &selection,
                context.gather(&selection.from)?,
                self.undefined,
                context,
            ))
            .map_err(|fault| fault.at(place))?;
        }
        for (index, constraint) in self.subject_to.iter().enumerate() {
            candidates.constrain(index + 1, constraint);
        }
        let winner = candidates.choose(self.maximize.is_some())?;
        context.note("chosen", candidates.name(winner));
        if let Some(note) = candidates.undefined_note() {
            context.note("undefined", note);
        }
        Ok(vec![
            ("chosen".to_owned(), gathered.parts[winner].table.clone()),
            ("choices".to_owned(), candidates.table(winner)?),
        ])
    }
}
