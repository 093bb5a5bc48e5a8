//! A model that the user's own Python fits. Weights and trees become native; anything else is a black box that a worker scores.

mod black_box;
mod fitted;
mod forest;
mod native;

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use schemars::JsonSchema;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use crate::decision::{Accept, DecisionRule};
use crate::fit::{Fit, Learns, Program, Runtime, Trained, Training};
use crate::predict::{Attachments, Predict, Stored};
use crate::{ModelError, actions::movable_inputs, encoding::Encoding, error::Faults};
use black_box::{BlackBox, Usage, groups_table};
use effortlab_numeric::{random::Random, weights::Weights};
use effortlab_pipeline::kind::programs::DeclaredFile;
use effortlab_pipeline::program::python::{Call, Code, Worker};
use effortlab_pipeline::program::{Timeout, encode};
use effortlab_table::{Column, Table, population::Population};
use fitted::{PythonModel, Scorer};
use native::Native;

/// The training rows on which scores are compared, beside as many made-up ones.
const TRIAL_ROWS: usize = 1000;
/// Trees are taken only from scikit-learn's own classes, so a wrong reading would show on nearly any row.
const TREE_TRIAL_ROWS: usize = 100;

/// A model that your own Python fits: a function that takes `X` and `y`, or the class of an estimator such as scikit-learn's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub struct Python {
    /// The function or the class, as in `study.py:fit` or `sklearn.svm:SVC`.
    call: Call,
    /// Its hyperparameters, by name. `{call: …, settings: …}` builds an object, such as an inner estimator.
    #[serde(default)]
    settings: BTreeMap<String, Json>,
    /// Which scores a classifier accepts. Default: those that an estimator itself predicts as favourable, or else `{at_least: 0.5}`.
    #[serde(default)]
    accept: Option<Accept>,
    /// Files to copy into its working folder, also as folders or patterns. Modules need no listing.
    #[serde(default)]
    files: Vec<DeclaredFile>,
    /// The names of the environment variables to pass on. Changing one's value reruns what uses the model.
    #[serde(default)]
    env: Vec<String>,
    /// How long the fit, or one batch of scores, may take, in seconds or as in `10m`. By default there is no limit.
    #[serde(default)]
    timeout: Option<Timeout>,
}

/// What the worker says of the result of `fit`.
#[derive(Deserialize)]
struct Returned {
    native: Option<Native>,
    /// `None` if `fit` stated its weights.
    blackbox: Option<Usage>,
    /// The score above which an estimator predicts the favourable label.
    above: Option<f64>,
    takes_previous: bool,
}

impl Fit for Python {
    fn learns(&self) -> Learns {
        Learns::Either
    }

    fn is_random(&self) -> bool {
        true
    }

    fn accept(&self) -> Option<Accept> {
        self.accept
    }

    fn check(&self, faults: &mut Faults) {
        for name in ["X", "y", "seed"] {
            let problem =
                format!("has `{name}`, which comes from the stage; give the setting another name");
            faults.require(!self.settings.contains_key(name), "model.settings", problem);
        }
    }

    fn fit(&self, training: &Training) -> Result<Trained, ModelError> {
        let (people, runtime) = (training.people, training.runtime);
        let encoding = Encoding::fit(people, training.scale, training.use_groups)?;
        let mut worker = Worker::start(&self.code(training.attachments), runtime.supervisor)?;
        let (returned, nodes) = self.call_fit(&mut worker, &encoding, training)?;
        let trial = trial_rows(
            people,
            if nodes.is_empty() {
                TRIAL_ROWS
            } else {
                TREE_TRIAL_ROWS
            },
        )?;
        let mut native = (returned.native)
            .and_then(|native| Some((native.build(&encoding, &nodes).ok()?, native)));
        let mut their_scores = None;
        if returned.blackbox.is_some() {
            let theirs = black_box::ask(&mut worker, &encoding, &trial)?;
            native.take_if(|(ours, _)| {
                !ours
                    .raw_scores(&trial)
                    .is_ok_and(|ours| agree(&ours, &theirs, 1e-9))
            });
            their_scores = Some(theirs);
        }
        let mut attachments = Attachments {
            pickle: None,
            ..training.attachments.clone()
        };
        if native.is_none() || returned.takes_previous {
            attachments.pickle = worker
                .ask::<IgnoredAny>(&json!({"do": "pickle"}), Vec::new())?
                .1
                .pop();
        }
        let (predictor, scorer, note): (Box<dyn Predict>, _, _) = match (native, returned.blackbox)
        {
            (Some((ours, native)), _) => {
                let note = native.describe();
                (ours, Scorer::Native(native), note)
            }
            (None, Some(usage)) => {
                let black_box =
                    BlackBox::new(self, &attachments, &encoding, &usage, runtime, Some(worker));
                (
                    Box::new(black_box),
                    Scorer::BlackBox(usage),
                    "a black box, so a search for moves may miss some",
                )
            }
            (None, None) => return Err(ModelError::damaged("its weights do not fit its inputs")),
        };
        let scores = match (&scorer, their_scores) {
            (Scorer::BlackBox(_), Some(theirs)) => require_repeatable(&*predictor, &trial, theirs)?,
            (_, Some(theirs)) => theirs,
            (_, None) => predictor.scores(&trial)?,
        };
        let model = PythonModel::new(self, attachments, encoding, (scorer, predictor));
        if runtime.classifies {
            self.require_rule(&scores, model.gives_chances(), returned.above.is_some())?;
        } else if model.gives_chances() {
            return Err(ModelError::NotAClassifier);
        }
        Ok(Trained {
            rule: returned.above.map(DecisionRule::Above),
            notes: vec![("model", note.to_owned())],
            ..Trained::new(model)
        })
    }

    fn load(&self, stored: Stored, runtime: Runtime) -> Result<Arc<dyn Predict>, ModelError> {
        Ok(Arc::new(PythonModel::load(self, stored, runtime)?))
    }

    fn program(&self) -> Option<Program<'_>> {
        Some(Program {
            call: Some(&self.call),
            files: &self.files,
            env: &self.env,
            ..Program::default()
        })
    }
}

impl Python {
    fn code<'a>(&'a self, attachments: &'a Attachments) -> Code<'a> {
        Code {
            call: &self.call,
            folder: attachments.folder.as_deref(),
            settings: &self.settings,
            files: &attachments.files,
            env: &self.env,
            timeout: self.timeout,
            has_tables: true,
        }
    }

    /// Has the worker fit the model, and gives its account of the result with the nodes of any trees.
    fn call_fit(
        &self,
        worker: &mut Worker,
        encoding: &Encoding,
        training: &Training,
    ) -> Result<(Returned, Bytes), ModelError> {
        let (people, classifies) = (training.people, training.runtime.classifies);
        let labels = people.labels().iter();
        let labels = match classifies {
            true => Column::ints(labels.map(|label| *label as i64)),
            false => Column::floats(labels.copied()),
        };
        let weights = match people.weights() {
            sampling @ Weights::Sampling(_) => &sampling.with_mean_one(),
            other => other,
        };
        let weights = Column::floats((0..people.len()).map(|row| weights.of(row)));
        let outcomes = Table::new([("y", labels), ("weights", weights)])?;
        let request = json!({
            "do": "fit",
            "call": self.call.in_its_folder(),
            "settings": self.settings,
            "seed": training.seed,
            "classifies": classifies,
            "has_accept": self.accept.is_some(),
            "is_weighted": !matches!(people.weights(), Weights::Equal),
            "features": movable_inputs(people, Some(encoding)).map_err(|error| error.to_string()),
        });
        let parts = vec![
            encode(&encoding.table(people)?)?,
            encode(&outcomes)?,
            encode(&groups_table(people)?)?,
            training.attachments.pickle.clone().unwrap_or_default(),
        ];
        let (returned, mut parts) = worker.ask(&request, parts)?;
        Ok((returned, parts.pop().unwrap_or_default()))
    }

    /// Refuses a classifier whose scores do not say whom it accepts.
    fn require_rule(
        &self,
        scores: &[f64],
        are_chances: bool,
        has_own: bool,
    ) -> Result<(), ModelError> {
        let outside = scores.iter().find(|score| !(0.0..=1.0).contains(*score));
        match (self.accept, outside) {
            (Some(_), _) if are_chances => Err(ModelError::setting(
                "model.accept",
                "has no effect, since the model gives each person's chance of being accepted; remove it",
            )),
            (None, Some(score)) if !has_own && !are_chances => Err(ModelError::setting(
                "model",
                format!(
                    "has scores such as {score}, which are no probabilities; say which it accepts, as in `accept: {{above: 0}}`"
                ),
            )),
            _ => Ok(()),
        }
    }
}

/// Some of the people, and the same with each feature shuffled among them, as moves would make them.
fn trial_rows(people: &Population, most: usize) -> Result<Population, ModelError> {
    let rows = Vec::from_iter((0..people.len()).step_by(people.len().div_ceil(most).max(1)));
    let both = people.take(&rows.repeat(2));
    let (mut features, mut random) = (both.features().to_vec(), Random::stream(0, 0));
    features
        .iter_mut()
        .for_each(|values| random.shuffle(&mut values[rows.len()..]));
    Ok(both.with_values(features, both.labels().to_vec())?)
}

fn agree(ours: &[f64], theirs: &[f64], tolerance: f64) -> bool {
    let slack = tolerance
        * theirs
            .iter()
            .fold(0.0, |most: f64, score| most.max(score.abs()));
    ours.iter()
        .zip(theirs)
        .all(|(ours, theirs)| (ours - theirs).abs() <= slack)
}

/// Refuses a black box that scores some of the rows otherwise when it gets them again, alone and backwards.
fn require_repeatable(
    model: &dyn Predict,
    trial: &Population,
    first: Vec<f64>,
) -> Result<Vec<f64>, ModelError> {
    let rows = Vec::from_iter((0..trial.len().div_ceil(4)).rev());
    let again = model.scores(&trial.take(&rows))?;
    // Some libraries add in single precision, in an order that depends on the batch.
    match agree(
        &again,
        &Vec::from_iter(rows.iter().map(|row| first[*row])),
        1e-5,
    ) {
        true => Ok(first),
        false => Err(ModelError::Unrepeatable),
    }
}
