//! The fitting trait, which the settings of each model family implement.

use std::sync::Arc;

use super::predict::{Attachments, Predict, Stored};
use super::settings::{Fairness, Scale};
use super::{
    ModelError, decision::Accept, decision::DecisionRule, encoding::Encoding, error::Faults,
};
use effortlab_doubt::Doubt;
use effortlab_methods::learn::network::{Epoch, Optimizer};
use effortlab_methods::learn::{ProgressFn, dataset::Dataset};
use effortlab_numeric::matrix::Matrix;
use effortlab_pipeline::kind::programs::DeclaredFile;
use effortlab_pipeline::program::{Supervisor, python::Call};
use effortlab_table::{Value, population::Population};

pub trait Fit {
    fn learns(&self) -> Learns;

    /// Its setting `accept`.
    fn accept(&self) -> Option<Accept> {
        None
    }

    /// Adds the faults that can be seen without the data.
    fn check(&self, _faults: &mut Faults) {}

    fn fit(&self, training: &Training) -> Result<Trained, ModelError>;

    /// Reads what [`Predict::store`] wrote. It may be damaged, so all that scoring relies on is checked.
    fn load(&self, stored: Stored, runtime: Runtime) -> Result<Arc<dyn Predict>, ModelError>;

    /// Whether its fit draws random numbers, even without an `optimizer`.
    fn is_random(&self) -> bool {
        false
    }

    /// Whether it has a setting that no `optimizer` can honour.
    fn has_l1(&self) -> bool {
        false
    }

    /// Whether `optimizer` and `fairness` apply.
    fn uses_optimizer(&self) -> bool {
        false
    }

    /// The column of the data that it reads by name.
    fn column(&self) -> Option<&String> {
        None
    }

    fn program(&self) -> Option<Program<'_>> {
        None
    }

    /// Whether it is a program that gets the raw columns.
    fn is_command(&self) -> bool {
        self.program().is_some_and(|program| program.call.is_none())
    }

    /// If it is read from a file, its setting `file`.
    fn model_file(&self) -> Option<Option<&DeclaredFile>> {
        None
    }

    /// What a fitted model carries, without what the fit added.
    fn before_fit(&self, attachments: Attachments) -> Attachments {
        attachments
    }
}

/// The settings of a model's programs.
#[derive(Clone, Copy, Default)]
pub struct Program<'a> {
    /// A `python` model has this, and a `command` model has `run`.
    pub call: Option<&'a Call>,
    pub run: &'a [Value],
    pub fit: Option<&'a [Value]>,
    pub files: &'a [DeclaredFile],
    pub env: &'a [String],
    pub fingerprint: Option<&'a [Value]>,
}

/// What a family can learn.
#[derive(Clone, Copy, PartialEq)]
pub enum Learns {
    Regression,
    Classification,
    /// Whichever the label calls for.
    Either,
    /// The model was made elsewhere.
    Nothing,
}

/// What a predictor needs beside its parameters.
#[derive(Clone, Copy)]
pub struct Runtime<'a> {
    pub classifies: bool,
    pub supervisor: &'a Arc<Supervisor>,
}

/// The seed's streams. Each job has its own, so that the held-out rows are the same for every model.
pub enum Stream {
    Holdout,
    Descent,
    Folds,
}

/// All that a fit may use.
pub struct Training<'a> {
    /// The training rows, each with a label. A fit must honour their weights, or refuse them.
    pub people: &'a Population,
    /// The held-out rows that have a label.
    pub holdout: &'a Population,
    pub use_groups: bool,
    pub scale: &'a Scale,
    pub fairness: &'a Fairness,
    pub optimizer: Option<&'a Optimizer>,
    pub seed: u64,
    pub attachments: &'a Attachments,
    pub runtime: Runtime<'a>,
    pub progress: ProgressFn<'a>,
}

impl Training<'_> {
    /// The encoding of the training rows, and those rows encoded.
    pub fn encode(&self) -> Result<(Encoding, Dataset), ModelError> {
        let encoding = Encoding::fit(self.people, self.scale, self.use_groups)?;
        let dataset = dataset(self.people, &encoding)?;
        Ok((encoding, dataset))
    }
}

/// Its `groups` are left for a penalty to fill.
pub fn dataset(people: &Population, encoding: &Encoding) -> Result<Dataset, ModelError> {
    Ok(Dataset {
        inputs: encoding.encode(people)?,
        labels: people.labels().to_vec(),
        groups: Matrix::zeros(0, people.len()),
        weights: people.weights().clone(),
    })
}

/// The result of a family's fit.
pub struct Trained {
    pub predictor: Arc<dyn Predict>,
    /// The rule that came with the fit, which stands in for the default.
    pub rule: Option<DecisionRule>,
    /// Empty unless it was fitted in steps.
    pub history: Vec<Epoch>,
    pub doubts: Vec<Doubt>,
    /// For the record, by topic.
    pub notes: Vec<(&'static str, String)>,
}

impl Trained {
    pub fn new(predictor: impl Predict + 'static) -> Self {
        Self {
            predictor: Arc::new(predictor),
            rule: None,
            history: Vec::new(),
            doubts: Vec::new(),
            notes: Vec::new(),
        }
    }
}
