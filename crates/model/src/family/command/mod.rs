//! A model that is an outside program, which another may fit.
//!
//! The model carries the content of its files, so it is the same model wherever its artifact goes.

mod cache;
mod scoring;

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::fit::{Fit, Learns, Program, Runtime, Trained, Training};
use crate::predict::{Predict, Stored};
use crate::{ModelError, decision::Accept, error::Faults, predict::Attachments};
use effortlab_pipeline::kind::programs::DeclaredFile;
use effortlab_pipeline::program::{self, Invocation, Supervisor, Timeout};
use effortlab_table::Value;
use scoring::ProgramModel;

const PEOPLE: &str = "people.parquet";
const ROLES: &str = "people.roles.json";
const SETTINGS: &str = "settings.json";
/// Where `fit` leaves its files.
const FOLDER: &str = "model";

/// A black-box model: any program that scores a batch of rows. It gets the raw columns, missing values included.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub struct Command {
    /// The program and its arguments; no shell is involved. It keeps running and answers batches as Arrow; or for
    /// each batch it reads `people.parquet`, and writes a `score` for each row to `scores.parquet` or `scores.csv`.
    run: Vec<Value>,
    /// The files that it needs in its folder, also as folders or patterns. It gets copies, and editing one reruns what uses the model.
    #[serde(default)]
    files: Vec<DeclaredFile>,
    /// The names of the environment variables to pass on. Changing one's value reruns what uses the model.
    #[serde(default)]
    env: Vec<String>,
    /// How long one batch, or `fit`, may take, in seconds or as in `10m`. By default there is no limit.
    #[serde(default)]
    timeout: Option<Timeout>,
    /// Which scores a classifier accepts, such as `{at_least: 0.5}` or `{below: 0.08}`. With `fit`, the default is the first.
    #[serde(default)]
    accept: Option<Accept>,
    /// A program that trains the model on `people.parquet`, and fills the folder `model`, where `run` then finds its files.
    #[serde(default)]
    fit: Option<Vec<Value>>,
    /// Hyperparameters for `fit`, written to `settings.json` beside the stage's `seed`.
    #[serde(default)]
    settings: BTreeMap<String, Json>,
    /// A program that prints the state of the environment, such as `[python3, -m, pip, freeze]`. If that changes, what uses the model reruns.
    #[serde(default)]
    fingerprint: Option<Vec<Value>>,
}

impl Fit for Command {
    fn learns(&self) -> Learns {
        match self.fit {
            Some(_) => Learns::Either,
            None => Learns::Nothing,
        }
    }

    fn accept(&self) -> Option<Accept> {
        self.accept
    }

    fn check(&self, faults: &mut Faults) {
        let is_read = self.fit.is_some() || self.settings.is_empty();
        faults.require(
            is_read,
            "model.settings",
            "are for `fit`, and there is none",
        );
        let taken = "has `seed`, which comes from the stage; set it there";
        faults.require(!self.settings.contains_key("seed"), "model.settings", taken);
    }

    fn fit(&self, training: &Training) -> Result<Trained, ModelError> {
        let mut attachments = training.attachments.clone();
        let files = &attachments.files;
        for (at, (name, _)) in files.iter().enumerate() {
            let is = |taken: &[&str]| taken.iter().any(|taken| name.eq_ignore_ascii_case(taken));
            if is(&[PEOPLE, "scores.parquet", "scores.csv"])
                || self.fit.is_some() && (is(&[ROLES, SETTINGS]) || is_fitted(name))
                || files[..at].iter().any(|(other, _)| other == name)
            {
                let problem = format!(
                    "has `{name}`, a name that is taken in the program's folder; rename the file"
                );
                return Err(ModelError::setting("model.files", problem));
            }
        }
        if let Some(fit) = &self.fit {
            attachments.files.extend(self.train(fit, training)?);
        }
        let supervisor = training.runtime.supervisor;
        Ok(Trained::new(ProgramModel::new(
            self,
            attachments,
            supervisor,
        )))
    }

    fn load(&self, stored: Stored, runtime: Runtime) -> Result<Arc<dyn Predict>, ModelError> {
        Ok(Arc::new(ProgramModel::load(
            self,
            &stored,
            runtime.supervisor,
        )?))
    }

    fn before_fit(&self, mut attachments: Attachments) -> Attachments {
        attachments.files.retain(|(name, _)| !is_fitted(name));
        attachments
    }

    fn program(&self) -> Option<Program<'_>> {
        Some(Program {
            call: None,
            run: &self.run,
            fit: self.fit.as_deref(),
            files: &self.files,
            env: &self.env,
            fingerprint: self.fingerprint.as_deref(),
        })
    }
}

fn is_fitted(name: &str) -> bool {
    name.split('/').next() == Some(FOLDER)
}

impl Command {
    /// Runs `fit`, and returns the files that it made.
    fn train(
        &self,
        fit: &[Value],
        training: &Training,
    ) -> Result<Vec<(String, Bytes)>, ModelError> {
        let supervisor = training.runtime.supervisor;
        let scratch = supervisor.scratch(&training.attachments.files)?;
        let mut settings = self.settings.clone();
        settings.insert("seed".to_owned(), training.seed.into());
        scratch.write_json(SETTINGS, &settings)?;
        scratch.write_json(ROLES, training.people.roles())?;
        scratch.write_table(PEOPLE, training.people.table())?;
        scratch.make_folder(FOLDER)?;
        self.invocation(fit, supervisor).run(&scratch)?;
        let made = program::files_of(&scratch.read_files(FOLDER)?).into_iter();
        Ok(made
            .map(|(name, content)| (format!("{FOLDER}/{name}"), content))
            .collect())
    }

    fn invocation<'a>(
        &'a self,
        run: &'a [Value],
        supervisor: &'a Arc<Supervisor>,
    ) -> Invocation<'a> {
        Invocation {
            run,
            env: &self.env,
            timeout: self.timeout,
            supervisor,
        }
    }
}
