//! `train`: a population in, a model out.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::measurement::rounds::weights_table;
use effortlab_methods::learn::network::{Epoch, Optimizer};
use effortlab_methods::learn::penalty::Penalty;
use effortlab_model::immobility;
use effortlab_model::{Attachments, Program};
use effortlab_model::{Fairness, Grid, ModelError, ModelSettings, Scale, TrainingConfig, Trial};
use effortlab_pipeline::kind::Repeats;
use effortlab_pipeline::kind::programs;
use effortlab_pipeline::kind::{
    ColumnUse, Context, Input, Output, Outputs, Port, Shape, Source, Stage,
};
use effortlab_pipeline::{kind::StageError, language::Verbatim, program};
use effortlab_table::doubt::Use;
use effortlab_table::{Column, Table, TableError, Value, population::Population};

/// Fits a model to the rows of a population that have a label, or imports a model made elsewhere.
///
/// Besides `model`, it gives `history` (`epoch`, `metric`, `value`), `holdout` (the held-out people),
/// `weights` (`feature`, `weight`; for linear and logistic models) and `search` (every combination tried).
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Train {
    /// The population to learn from.
    data: Input,
    /// The model family and its hyperparameters, such as `{type: ridge, alpha: 10}`.
    model: ModelSettings,
    /// Another stage's files, such as a fitted model. A `command` model finds them in the folder `model`; `xgboost` and `lightgbm` read one.
    model_files: Option<Input>,
    /// Whether the protected attributes are inputs of the model too.
    #[serde(default)]
    use_groups: bool,
    /// `none`, `min-max`, `standard`, or the features to scale in each way, such as `{standard: [age, income]}`.
    #[serde(default)]
    scale: Scale,
    /// A penalty on unfairness, or reweighing.
    #[serde(default)]
    fairness: Fairness,
    /// Trains a `logistic` or `mlp` model for a fixed number of epochs. Default: none, and the fit goes on until it converges.
    #[serde(default)]
    optimizer: Option<Optimizer>,
    /// Hyperparameters to pick by cross-validation.
    #[serde(default)]
    search: Option<Grid>,
    /// The share of the rows to keep out of the fit, at least 0 and under 1.
    #[serde(default)]
    holdout: f64,
    /// Random seed for the held-out rows, the folds, the initial weights and the order of the batches.
    #[serde(default)]
    seed: u64,
}

impl Train {
    fn program(&self) -> Program<'_> {
        self.model.family().program().unwrap_or_default()
    }

    /// The model's own file, unless it comes from another stage.
    fn file(&self) -> Option<&programs::DeclaredFile> {
        (self.model.family().model_file()?).filter(|_| self.model_files.is_none())
    }

    fn attachments(&self, context: &Context) -> Result<Attachments, StageError> {
        let mut files = programs::copies(context, "model.files", self.program().files)?;
        if let Some(file) = self.file() {
            files.push((file.name(), context.file("model.file")?.1.clone()));
        }
        if self.model_files.is_some() {
            let folder = self.model.family().program().map_or("", |_| "model/");
            let made = program::files_of(context.input("model_files")?).into_iter();
            files.extend(made.map(|(name, content)| (format!("{folder}{name}"), content)));
        }
        // The model holds its files, and its digest must not depend on the checkout.
        for (_, content) in &mut files {
            if let Some(text) = effortlab_text::file::before_checkout(content) {
                *content = text.into();
            }
        }
        Ok(Attachments {
            files,
            fingerprint: context.fingerprint.clone(),
            folder: context.folders.get("model.call").cloned(),
            pickle: None,
        })
    }

    fn check_files(&self) -> Option<StageError> {
        let family = self.model.family();
        let message = match (family.model_file(), family.program(), self.model_files) {
            (Some(None), _, None) => {
                let fault = StageError::new("the model has no file").at("model");
                return Some(
                    fault.hint("set `model.file`, or `model_files` to a stage that writes it"),
                );
            }
            (None, None | Some(Program { call: Some(_), .. }), Some(_)) => {
                "only a `command`, `xgboost` or `lightgbm` model takes `model_files`"
            }
            (_, Some(Program { fit: Some(_), .. }), Some(_)) => {
                "`model.fit` makes the model's files; leave one of the two out"
            }
            _ => return None,
        };
        Some(StageError::new(message).at("model_files"))
    }

    fn config(&self) -> TrainingConfig {
        TrainingConfig {
            model: self.model.clone(),
            use_groups: self.use_groups,
            scale: self.scale.clone(),
            fairness: self.fairness.clone(),
            optimizer: self.optimizer.clone(),
            holdout: self.holdout,
            seed: self.seed,
        }
    }
}

impl Stage for Train {
    const KIND: &'static str = "train";
    const VERSION: u32 = 4;
    const PORTS: &'static [Port] = &[
        Port::one("data", Shape::Population),
        Port::one("model_files", Shape::Files),
    ];
    const VERBATIM: &'static [Verbatim] = &[
        Verbatim::Scalars("model.run"),
        Verbatim::Scalars("model.files"),
        Verbatim::Scalars("model.env"),
        Verbatim::Scalars("model.fit"),
        Verbatim::Scalars("model.fingerprint"),
        Verbatim::Scalars("model.features"),
        Verbatim::Json("model.settings"),
    ];

    fn outputs(&self) -> Vec<Output> {
        vec![
            Output::new("model", Shape::Model).repeating(Repeats::Files),
            Output::new("history", Shape::Table).derived(),
            Output::new("holdout", Shape::Population),
            Output::new("weights", Shape::Table).derived(),
            Output::new("search", Shape::Table).derived(),
        ]
    }

    fn check(&self) -> Vec<StageError> {
        let faults = match &self.search {
            // Each combination is checked whole, since it may fill in what the stage leaves out.
            Some(grid) => Vec::from_iter(grid.fault(&self.config())),
            None => self.config().faults(),
        };
        let mut faults: Vec<StageError> = faults.into_iter().map(at_setting).collect();
        if let Some(own) = self.model.family().program() {
            faults.extend(programs::check("model.", own.files, own.env));
            for (place, run) in [
                ("model.run", own.call.is_none().then_some(own.run)),
                ("model.fit", own.fit),
                ("model.fingerprint", own.fingerprint),
            ] {
                faults.extend(run.and_then(|run| programs::check_run(place, run)));
            }
        }
        faults.extend(self.check_files());
        faults
    }

    fn unread(&self) -> Vec<StageError> {
        let searches = |name: &str| {
            let mut searched = self.search.iter().flat_map(|grid| grid.over.iter());
            searched.any(|(setting, _)| setting == name)
        };
        let (descends, fairness) = (self.model.family().uses_optimizer(), &self.fairness);
        let is_fixed = !searches("fairness.penalty");
        let no_penalty = is_fixed && fairness.penalty == Penalty::None;
        let no_weight = !no_penalty && fairness.lambda == Some(0.0) && !searches("fairness.lambda");
        let shuffles = self.search.as_ref().is_some_and(|grid| grid.shuffle);
        let has_optimizer = self.optimizer.is_some()
            || self
                .search
                .iter()
                .flat_map(|grid| grid.over.iter())
                .any(|(name, _)| name.starts_with("optimizer."));
        let is_random = self.model.family().is_random() || descends && has_optimizer;
        let of_penalty = ["fairness.lambda", "fairness.budget", "fairness.norm"];
        let fit = self.program().fit;
        let is_certain = !is_random && !shuffles && fit.is_none() && self.holdout == 0.0;
        [
            StageError::unread(
                !descends,
                &["optimizer"],
                "only `logistic` and `mlp` models are trained by it",
            ),
            StageError::unread(
                no_penalty,
                &of_penalty,
                "there is no penalty; set `fairness.penalty`",
            ),
            StageError::unread(
                is_fixed && !no_penalty && !fairness.penalty.is_of_improvability(),
                &["fairness.budget"],
                "nobody moves under this penalty",
            ),
            StageError::unread(
                is_fixed && !no_penalty && !fairness.penalty.uses_action_set(),
                &["fairness.norm"],
                "nobody moves under this penalty",
            ),
            StageError::idle(no_weight, &["fairness.penalty"], "its weight `lambda` is 0"),
            StageError::unread(
                is_fixed && fairness.penalty != Penalty::Kde,
                &["fairness.bandwidth"],
                "only the `kde` penalty reads it",
            ),
            StageError::unread(
                self.config().is_external() || fit.is_some(),
                &["scale", "use_groups"],
                "a model made elsewhere gets the raw columns",
            ),
            StageError::unread(
                is_certain && !descends,
                &["seed"],
                "nothing in this fit is random",
            ),
            // Such a sweep is sound where the seed divides the rows too, and is an idle axis where it does not.
            StageError::idle(
                is_certain && descends,
                &["seed"],
                "nothing in this fit is random",
            ),
        ]
        .concat()
    }

    fn sources(&self) -> Vec<Source> {
        let mut sources = programs::sources("model.files", self.program().files);
        sources.extend(self.file().map(|file| file.source("model.file")));
        sources.extend(
            self.program()
                .call
                .and_then(|call| programs::source_of_call("model.call", call)),
        );
        sources
    }

    fn environment(&self) -> Vec<String> {
        self.program().env.to_vec()
    }

    fn fingerprint(&self) -> Option<(&'static str, &[Value])> {
        Some(("model.fingerprint", self.program().fingerprint?))
    }

    fn waits(&self) -> bool {
        self.model.family().program().is_some()
    }

    fn runs_program(&self) -> bool {
        self.model.family().program().is_some()
    }

    fn columns(&self) -> Vec<ColumnUse> {
        let mut named = self.scale.listed();
        if let Some(column) = self.model.family().column() {
            named.push(("model.column", column));
        }
        let column_use = |(place, column): (&str, &String)| ColumnUse {
            place: place.to_owned(),
            column: column.clone(),
        };
        named.into_iter().map(column_use).collect()
    }

    fn run(&self, context: &Context) -> Result<Outputs, StageError> {
        let people = Population::from_table(context.input("data")?)?;
        let progress = |done, total| {
            context.progress(done, total);
            !context.cancelled()
        };
        let (mut config, mut search) = (self.config(), search_table(&[], &[], 0)?);
        let attachments = self.attachments(context)?;
        let doubt = match self.model.family().is_command() {
            true => people.table().any_doubt(),
            false => people.table().doubt(
                self.model
                    .family()
                    .column()
                    .map(|name| (name.as_str(), Use::Number)),
            ),
        };
        context.raise(doubt).map_err(|error| error.at("model"))?;
        if let Some(grid) = &self.search {
            let (trials, best) = grid
                .search(
                    &config,
                    &people,
                    &progress,
                    (&attachments, &context.supervisor),
                )
                .map_err(at_setting)?;
            report_search(context, grid, &trials, best);
            search = search_table(&grid.over, &trials, best)?;
            config = trials[best].config.clone();
        }
        let budget =
            (config.fairness.budget).filter(|_| config.fairness.penalty.is_of_improvability());
        context
            .raise(budget.and_then(|budget| immobility(&people, budget)))
            .map_err(|error| error.at("fairness.budget"))?;
        let fitted = config.fit(&people, &progress, &attachments, &context.supervisor);
        let fitted = fitted.map_err(at_setting)?;
        let (model, rows) = (fitted.model, fitted.rows);
        let holdout = (self.holdout > 0.0).then_some("`holdout`");
        let divisions = holdout
            .into_iter()
            .chain(self.search.as_ref().map(|_| "`search`"));
        let whole_rows = divisions.filter_map(|division| people.whole_rows_note(division));
        for (topic, note) in whole_rows.map(|note| ("counts", note)).chain(fitted.notes) {
            context.note(topic, note);
        }
        for doubt in fitted.doubts {
            context.raise(doubt).map_err(|error| error.at("model"))?;
        }
        if !config.is_external() {
            let (fitted, held_out) = (rows.fitted.len(), rows.held_out.len());
            let unlabelled = people.len() - fitted - held_out;
            context.note("rows", format!("{fitted} fitted, {held_out} held out, {unlabelled} left out for want of a label"));
        }
        let outputs = [
            ("model", model.to_table()),
            ("history", history_table(&fitted.history)?),
            ("holdout", people.take(&rows.held_out).into_table()),
            ("weights", weights_table(&model)?),
            ("search", search),
        ];
        Ok(outputs.map(|(name, table)| (name.to_owned(), table)).into())
    }
}

/// Points an error at its setting, if it has one.
fn at_setting(error: ModelError) -> StageError {
    match &error {
        ModelError::Setting { place, .. } => StageError::new(error.to_string()).at(place),
        ModelError::Program(program::ProgramError::Python(_)) => {
            StageError::from(error).at("model.call")
        }
        _ => error.into(),
    }
}

fn history_table(history: &[Epoch]) -> Result<Table, TableError> {
    let mut rows: Vec<(i64, &str, f64)> = Vec::new();
    for (epoch, number) in history.iter().zip(1..) {
        rows.push((number, "loss", epoch.loss));
        rows.push((number, "penalty", epoch.penalty));
        rows.push((number, "objective", epoch.objective));
        rows.extend(
            epoch
                .holdout_loss
                .map(|loss| (number, "holdout_loss", loss)),
        );
    }
    Table::new([
        ("epoch", Column::ints(rows.iter().map(|row| row.0))),
        ("metric", Column::texts(rows.iter().map(|row| Some(row.1)))),
        ("value", Column::floats(rows.iter().map(|row| row.2))),
    ])
}

/// A setting's value as a cell; a list or map is written out.
fn cell(value: &Json) -> Value {
    Value::deserialize(value).unwrap_or_else(|_| Value::Text(value.to_string()))
}

/// A column per setting, the mean error as `value`, whether the row was `chosen`, and a `note` if its fit failed.
fn search_table(
    over: &[(String, Vec<Json>)],
    trials: &[Trial],
    best: usize,
) -> Result<Table, TableError> {
    let settings = over.iter().enumerate().map(|(at, (name, _))| {
        let cells: Vec<Value> = trials.iter().map(|trial| cell(&trial.values[at])).collect();
        (name.as_str(), Column::from_values(&cells))
    });
    let errors = trials.iter().map(|trial| trial.error.clone());
    Table::new(settings.chain([
        ("value", Column::floats(errors.clone().map(Result::ok))),
        (
            "chosen",
            Column::bools((0..trials.len()).map(|at| at == best)),
        ),
        (
            "note",
            Column::texts(errors.map(|error| error.err().map(|why| why.to_string()))),
        ),
    ]))
}

fn report_search(context: &Context, grid: &Grid, trials: &[Trial], best: usize) {
    let settings = grid.over.iter().zip(&trials[best].values);
    let mut picked = settings.map(|((name, _), value)| format!("{name} = {value}"));
    context.note("picked by cross-validation", picked.join(", "));
    let failed = trials.iter().filter(|trial| trial.error.is_err()).count();
    if failed > 0 {
        context.note(
            "search",
            format!(
                "{failed} of {} combinations could not be fitted; the `search` output says why",
                trials.len()
            ),
        );
    }
}
