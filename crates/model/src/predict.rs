//! The scoring trait, which each kind of fitted model implements.

use std::sync::atomic::AtomicBool;

use bytes::Bytes;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;

use super::{ModelError, decision::DecisionRule, encoding::Encoding};
use crate::encoding::Finding;
use effortlab_methods::recourse::{ActionSet, Move, Norm, Query};
use effortlab_table::population::Population;

pub trait Predict: std::fmt::Debug + Send + Sync {
    /// Everybody's score, which may not be finite.
    fn raw_scores(&self, people: &Population) -> Result<Vec<f64>, ModelError>;

    /// Answers the query for everybody, and returns the actions that the moves refer to.
    fn search(&self, search: Search) -> Result<(ActionSet, Vec<Move>), ModelError>;

    fn store(&self) -> Stored;

    /// How it reads features, if it was fitted here.
    fn encoding(&self) -> Option<&Encoding> {
        None
    }

    /// Whether it reads more of these people than their features.
    fn reads_groups(&self, _people: &Population) -> bool {
        self.encoding().is_some_and(Encoding::reads_groups)
    }

    /// Refuses the `train` stage's people if an outside model plainly was not made for them.
    fn check_data(&self, _people: &Population) -> Result<(), ModelError> {
        Ok(())
    }

    /// The columns of these people that it reads as they are, and so with their doubts.
    fn raw_columns(&self, _people: &Population) -> Vec<String> {
        Vec::new()
    }

    /// What is in doubt, or worth a note, in how it reads these people.
    fn findings(&self, people: &Population) -> Vec<Finding> {
        self.encoding()
            .map_or(Vec::new(), |encoding| encoding.unseen(people))
    }

    /// The levels of one of these people's features that it was not trained on.
    fn unknown_levels(&self, people: &Population, feature: usize) -> Vec<usize> {
        self.encoding().map_or(Vec::new(), |encoding| {
            encoding.unknown_levels(&people.roles().features[feature])
        })
    }

    fn attachments(&self) -> Attachments {
        Attachments::default()
    }

    /// Whether each score is a person's chance under a randomised decision.
    fn gives_chances(&self) -> bool {
        false
    }

    /// Frees what it keeps from one call to the next.
    fn release(&self) {}

    /// The coefficients of a linear model on its scaled inputs, and last its intercept.
    fn coefficients(&self) -> Vec<(String, f64)> {
        Vec::new()
    }

    /// Everybody's score, which is always finite.
    fn scores(&self, people: &Population) -> Result<Vec<f64>, ModelError> {
        let scores = self.raw_scores(people)?;
        let mut bad = (1..).zip(&scores).filter(|(_, score)| !score.is_finite());
        match bad.next() {
            Some((row, _)) => Err(self.not_finite(row, 1 + bad.count())),
            None => Ok(scores),
        }
    }

    fn not_finite(&self, row: usize, count: usize) -> ModelError {
        ModelError::NotFinite { count, row }
    }
}

/// A question about the moves of some people.
#[derive(Clone, Copy)]
pub struct Search<'a> {
    pub people: &'a Population,
    pub norm: Norm,
    pub query: Query,
    pub rule: Option<DecisionRule>,
    pub cancel: &'a AtomicBool,
}

impl Search<'_> {
    pub fn accepts(&self, score: f64) -> bool {
        self.rule.is_some_and(|rule| rule.accepts(score))
    }
}

/// A predictor as it is stored.
pub struct Stored {
    pub description: Box<RawValue>,
    /// What would be slow and bulky as JSON.
    pub parameters: Vec<u8>,
    pub pickle: Option<Bytes>,
}

impl Stored {
    pub fn new(description: &impl Serialize, parameters: Vec<u8>) -> Self {
        Self {
            description: serde_json::value::to_raw_value(description)
                .expect("a description has only text for keys"),
            parameters,
            pickle: None,
        }
    }

    pub fn read<T: DeserializeOwned>(&self) -> Result<T, ModelError> {
        serde_json::from_str(self.description.get()).map_err(ModelError::damaged)
    }
}

/// What an outside model takes from its surroundings, and carries along.
#[derive(Clone, Debug, Default)]
pub struct Attachments {
    /// Names and content.
    pub files: Vec<(String, Bytes)>,
    /// The hash of what its `fingerprint` printed.
    pub fingerprint: Option<String>,
    /// The name of the folder with its Python code.
    pub folder: Option<String>,
    /// What its Python returned.
    pub pickle: Option<Bytes>,
}

impl Attachments {
    /// Each file's name and length.
    pub(crate) fn lengths(&self) -> Vec<(String, usize)> {
        self.files
            .iter()
            .map(|(name, content)| (name.clone(), content.len()))
            .collect()
    }

    /// The files' content, one after the other.
    pub(crate) fn contents(&self) -> Vec<u8> {
        Vec::from_iter(self.files.iter().map(|(_, content)| &content[..])).concat()
    }

    /// Takes files of these lengths off the start of `contents`.
    pub(crate) fn cut(
        lengths: &[(String, usize)],
        contents: &mut Bytes,
    ) -> Result<Self, ModelError> {
        let cut = |(name, length): &(String, usize)| {
            (*length <= contents.len()).then(|| (name.clone(), contents.split_to(*length)))
        };
        let files: Option<_> = lengths.iter().map(cut).collect();
        let files = files.ok_or_else(|| ModelError::damaged("its files are incomplete"))?;
        Ok(Self {
            files,
            ..Self::default()
        })
    }
}
