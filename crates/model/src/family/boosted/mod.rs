//! Gradient-boosted trees from a file of XGBoost or LightGBM. The model carries that file.

mod import;
mod inputs;
mod json;
mod lightgbm;
mod pandas;
#[cfg(test)]
mod tests;
mod xgboost;

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::import::ImportError;
use effortlab_methods::trees::{Ensemble, MAX_NODES, Problem};

use crate::decision::{Accept, DecisionRule};
use crate::encoding::Finding;
use crate::fit::{Fit, Learns, Runtime, Trained, Training};
use crate::predict::{Predict, Search, Stored};
use crate::{ModelError, error::Faults, predict::Attachments};
use effortlab_methods::learn::FitError;
use effortlab_methods::recourse::{ActionSet, Move};
use effortlab_pipeline::kind::programs::DeclaredFile;
use effortlab_table::{Value, population::Population};
use inputs::Inputs;

macro_rules! library {
    ($(#[$doc:meta])* $name:ident, $read:path) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        #[schemars(inline)]
        pub struct $name {
            /// The model's file. With `model_files`, its name among that stage's files, which is needed only if there are several.
            #[serde(default)]
            file: Option<DeclaredFile>,
            /// Which scores a classifier accepts, such as `{at_least: 0.5}`, or `{below: 0.08}` for a risk.
            #[serde(default)]
            accept: Option<Accept>,
            /// The columns that the model reads, in its order. Default: the names in the file.
            #[serde(default)]
            features: Option<Vec<String>>,
            /// By column, the values that the codes 0, 1, … stood for in training. Default: those in the file.
            #[serde(default)]
            categories: BTreeMap<String, Vec<Value>>,
            /// How many boosting iterations to use. Default: up to the best one of early stopping, or else all.
            #[serde(default)]
            iterations: Option<usize>,
            /// The most nodes that the branch-and-bound search for one person's move may visit. Default 100,000.
            #[serde(default)]
            max_nodes: Option<u64>,
        }

        impl $name {
            fn import(&self, name: &str, content: Bytes) -> Result<(Boosted, [usize; 2]), ModelError> {
                let imported = $read(&content, self.iterations).map_err(|error| unreadable(name, &error))?;
                let inputs = Inputs::new(&imported, self.features.as_deref(), &self.categories)?;
                let model = Boosted {
                    ensemble: imported.ensemble,
                    inputs,
                    max_nodes: self.max_nodes.unwrap_or(MAX_NODES),
                    file: (name.to_owned(), content),
                };
                Ok((model, imported.iterations))
            }
        }

        impl Fit for $name {
            fn learns(&self) -> Learns {
                Learns::Nothing
            }

            fn accept(&self) -> Option<Accept> {
                self.accept
            }

            fn model_file(&self) -> Option<Option<&DeclaredFile>> {
                Some(self.file.as_ref())
            }

            fn check(&self, faults: &mut Faults) {
                faults.positive("model.max_nodes", self.max_nodes.unwrap_or(MAX_NODES) as f64);
            }

            fn fit(&self, training: &Training) -> Result<Trained, ModelError> {
                let (name, content) = choose(self.file.as_ref(), training.attachments)?;
                let (model, [used, total]) = self.import(name, content.clone())?;
                let mut trained = Trained::new(model);
                trained.notes.push(("boosting iterations", format!("{used} of {total}")));
                Ok(trained)
            }

            fn load(&self, stored: Stored, _: Runtime) -> Result<Arc<dyn Predict>, ModelError> {
                let Description { file } = stored.read()?;
                Ok(Arc::new(self.import(&file, stored.parameters.into())?.0))
            }
        }
    };
}

library! {
    /// Boosted trees that XGBoost saved as JSON or UBJSON, for regression or binary classification.
    Xgboost, xgboost::read
}

library! {
    /// Boosted trees that LightGBM saved as text, for regression or binary classification.
    Lightgbm, lightgbm::read
}

fn unreadable(name: &str, error: &ImportError) -> ModelError {
    ModelError::setting(
        "model.file",
        format!("cannot be read from `{name}`: {error}"),
    )
}

/// The model's file among those that it was given.
fn choose<'a>(
    wanted: Option<&DeclaredFile>,
    given: &'a Attachments,
) -> Result<(&'a str, &'a Bytes), ModelError> {
    let files = given
        .files
        .iter()
        .map(|(name, content)| (name.as_str(), content));
    let is_wanted = |(name, _): &(&str, _)| wanted.is_none_or(|wanted| wanted.name() == *name);
    let names = || effortlab_text::listing::listing(given.files.iter().map(|(name, _)| name));
    itertools::Itertools::exactly_one(files.filter(is_wanted))
        .map_err(|_| ModelError::setting("model.file", format!("must name one of {}", names())))
}

/// The file's content follows.
#[derive(Serialize, Deserialize)]
struct Description {
    file: String,
}

#[derive(Debug)]
struct Boosted {
    ensemble: Ensemble,
    inputs: Inputs,
    max_nodes: u64,
    file: (String, Bytes),
}

impl Predict for Boosted {
    fn raw_scores(&self, people: &Population) -> Result<Vec<f64>, ModelError> {
        Ok(self.ensemble.scores(&self.inputs.rows(people)?))
    }

    fn search(&self, search: Search) -> Result<(ActionSet, Vec<Move>), ModelError> {
        let (actions, movables) = self.inputs.actions(search.people, search.norm)?;
        let problem = Problem {
            ensemble: &self.ensemble,
            actions: &actions,
            movables: &movables,
            query: search.query,
            accepts: &|score| search.accepts(score),
            prefers_low_scores: search.rule.is_some_and(DecisionRule::prefers_low_scores),
            max_nodes: self.max_nodes,
            cancel: search.cancel,
        };
        let moves = problem.solve(&self.inputs.rows(search.people)?, search.people.features());
        Ok((actions, moves.ok_or(FitError::Interrupted)?))
    }

    fn store(&self) -> Stored {
        let (file, content) = self.file.clone();
        Stored::new(&Description { file }, content.to_vec())
    }

    fn attachments(&self) -> Attachments {
        Attachments {
            files: vec![self.file.clone()],
            ..Attachments::default()
        }
    }

    fn reads_groups(&self, people: &Population) -> bool {
        self.inputs.reads_more_than_features(people)
    }

    fn check_data(&self, people: &Population) -> Result<(), ModelError> {
        self.inputs.require_known_categories(people)
    }

    fn raw_columns(&self, people: &Population) -> Vec<String> {
        self.inputs.columns(people)
    }

    fn findings(&self, people: &Population) -> Vec<Finding> {
        self.inputs.findings(people)
    }

    fn unknown_levels(&self, people: &Population, feature: usize) -> Vec<usize> {
        self.inputs
            .unknown_levels(people, &people.roles().features[feature])
    }
}
