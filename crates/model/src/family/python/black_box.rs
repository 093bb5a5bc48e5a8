//! A pickled model, which a worker scores.

use std::sync::{Arc, Mutex, PoisonError};

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Python;
use crate::family::black_box::{self, BATCH};
use crate::predict::{Attachments, Predict, Search, Stored};
use crate::{ModelError, encoding::Encoding, fit::Runtime};
use effortlab_methods::recourse::{ActionSet, Move};
use effortlab_pipeline::program::{Supervisor, encode, python::Worker};
use effortlab_table::{Column, Table, TableError, population::Population};

/// How the worker scores with the pickle.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Usage {
    /// The method to call; empty for a function.
    method: String,
    /// The annotation that says which form of `X` it takes.
    form: String,
    reads_groups: bool,
    /// Whether its scores are the chances of a randomised decision.
    gives_chances: bool,
}

#[derive(Debug)]
pub struct BlackBox {
    settings: Python,
    attachments: Attachments,
    encoding: Encoding,
    usage: Usage,
    supervisor: Arc<Supervisor>,
    worker: Mutex<Option<Worker>>,
}

impl BlackBox {
    /// `worker` is one that has the model already.
    pub fn new(
        settings: &Python,
        attachments: &Attachments,
        encoding: &Encoding,
        usage: &Usage,
        runtime: Runtime,
        worker: Option<Worker>,
    ) -> Self {
        Self {
            settings: settings.clone(),
            attachments: attachments.clone(),
            encoding: encoding.clone(),
            usage: usage.clone(),
            supervisor: Arc::clone(runtime.supervisor),
            worker: Mutex::new(worker),
        }
    }

    fn start(&self) -> Result<Worker, ModelError> {
        let pickle = self
            .attachments
            .pickle
            .clone()
            .ok_or_else(|| ModelError::damaged("it lacks its pickle"))?;
        let mut worker = Worker::start(&self.settings.code(&self.attachments), &self.supervisor)?;
        let request = json!({"do": "load", "method": self.usage.method, "form": self.usage.form});
        worker.ask::<IgnoredAny>(&request, vec![pickle])?;
        Ok(worker)
    }
}

/// Each person's group, in a column for each attribute.
pub fn groups_table(people: &Population) -> Result<Table, TableError> {
    let attributes = people.roles().attributes.iter().enumerate();
    Table::new(attributes.map(|(at, attribute)| {
        let names = people
            .groups(at)
            .iter()
            .map(|group| Some(&attribute.groups[*group as usize]));
        (&attribute.name, Column::texts(names))
    }))
}

/// The scores of the model that a worker has.
pub fn ask(
    worker: &mut Worker,
    encoding: &Encoding,
    people: &Population,
) -> Result<Vec<f64>, ModelError> {
    let mut scores = Vec::with_capacity(people.len());
    for rows in Vec::from_iter(0..people.len()).chunks(BATCH) {
        let part = (rows.len() < people.len()).then(|| people.take(rows));
        let batch = part.as_ref().unwrap_or(people);
        let parts = vec![
            encode(&encoding.table(batch)?)?,
            encode(&groups_table(batch)?)?,
        ];
        let (_, reply) = worker.ask::<IgnoredAny>(&json!({"do": "score"}), parts)?;
        scores.extend(
            reply
                .iter()
                .flat_map(|part| part.as_chunks().0)
                .map(|bytes| f64::from_le_bytes(*bytes)),
        );
    }
    match scores.len() == people.len() {
        true => Ok(scores),
        false => Err(ModelError::BadScores(format!(
            "{} scores for {} rows",
            scores.len(),
            people.len()
        ))),
    }
}

impl Predict for BlackBox {
    fn raw_scores(&self, people: &Population) -> Result<Vec<f64>, ModelError> {
        let mut kept = self.worker.lock().unwrap_or_else(PoisonError::into_inner);
        let mut worker = kept.take().map_or_else(|| self.start(), Ok)?;
        let scores = ask(&mut worker, &self.encoding, people)?;
        *kept = Some(worker);
        if !self.usage.gives_chances {
            return Ok(scores);
        }
        // A weighted sum of chances may pass 1 by rounding.
        let chance = |score: f64| match (-1e-9..=1.0 + 1e-9).contains(&score) {
            true => Ok(score.clamp(0.0, 1.0)),
            false => Err(ModelError::NoChance(score)),
        };
        scores.into_iter().map(chance).collect()
    }

    fn search(&self, search: Search) -> Result<(ActionSet, Vec<Move>), ModelError> {
        black_box::search(self, search, true)
    }

    fn store(&self) -> Stored {
        Stored::new(&self.usage, Vec::new())
    }

    fn reads_groups(&self, _: &Population) -> bool {
        self.usage.reads_groups
    }

    fn gives_chances(&self) -> bool {
        self.usage.gives_chances
    }

    fn release(&self) {
        *self.worker.lock().unwrap_or_else(PoisonError::into_inner) = None;
    }
}
