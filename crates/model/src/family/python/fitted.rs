//! A fitted `python` model, native or not, with all that it takes to fit it again.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::black_box::{BlackBox, Usage};
use super::{Python, native::Native};
use crate::predict::{Attachments, Predict, Search, Stored};
use crate::{ModelError, encoding::Encoding, fit::Runtime};
use effortlab_methods::recourse::{ActionSet, Move};
use effortlab_pipeline::kind::programs::variable_hashes;
use effortlab_table::population::Population;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scorer {
    Native(Native),
    BlackBox(Usage),
}

/// The files' content follows, and then the nodes of any trees.
#[derive(Debug, Serialize, Deserialize)]
struct Description {
    scorer: Scorer,
    encoding: Encoding,
    folder: Option<String>,
    /// Names and lengths.
    files: Vec<(String, usize)>,
    environment: BTreeMap<String, String>,
}

#[derive(Debug)]
pub struct PythonModel {
    description: Description,
    attachments: Attachments,
    predictor: Box<dyn Predict>,
}

impl PythonModel {
    pub fn new(
        settings: &Python,
        attachments: Attachments,
        encoding: Encoding,
        (scorer, predictor): (Scorer, Box<dyn Predict>),
    ) -> Self {
        let description = Description {
            scorer,
            encoding,
            folder: attachments.folder.clone(),
            files: attachments.lengths(),
            environment: variable_hashes(&settings.env),
        };
        Self {
            description,
            attachments,
            predictor,
        }
    }

    pub fn load(settings: &Python, stored: Stored, runtime: Runtime) -> Result<Self, ModelError> {
        let (description, mut bytes): (Description, _) =
            (stored.read()?, Bytes::from(stored.parameters));
        let attachments = Attachments {
            folder: description.folder.clone(),
            pickle: stored.pickle,
            ..Attachments::cut(&description.files, &mut bytes)?
        };
        let predictor = match &description.scorer {
            Scorer::Native(native) => native.build(&description.encoding, &bytes)?,
            Scorer::BlackBox(usage) => Box::new(BlackBox::new(
                settings,
                &attachments,
                &description.encoding,
                usage,
                runtime,
                None,
            )),
        };
        Ok(Self {
            description,
            attachments,
            predictor,
        })
    }
}

impl Predict for PythonModel {
    fn raw_scores(&self, people: &Population) -> Result<Vec<f64>, ModelError> {
        self.predictor.raw_scores(people)
    }

    fn search(&self, search: Search) -> Result<(ActionSet, Vec<Move>), ModelError> {
        self.predictor.search(search)
    }

    fn store(&self) -> Stored {
        let mut bytes = self.attachments.contents();
        if let Scorer::Native(Native::Trees(_)) = self.description.scorer {
            bytes.extend(self.predictor.store().parameters);
        }
        Stored {
            pickle: self.attachments.pickle.clone(),
            ..Stored::new(&self.description, bytes)
        }
    }

    fn encoding(&self) -> Option<&Encoding> {
        Some(&self.description.encoding)
    }

    fn reads_groups(&self, people: &Population) -> bool {
        self.description.encoding.reads_groups() || self.predictor.reads_groups(people)
    }

    fn gives_chances(&self) -> bool {
        self.predictor.gives_chances()
    }

    fn attachments(&self) -> Attachments {
        self.attachments.clone()
    }

    fn release(&self) {
        self.predictor.release();
    }

    fn coefficients(&self) -> Vec<(String, f64)> {
        self.predictor.coefficients()
    }
}
