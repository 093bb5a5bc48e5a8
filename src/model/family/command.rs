//! A model that is an outside program.
//!
//! For each batch the program gets a fresh folder with its files and `people.parquet`, and leaves
//! `scores.parquet` or `scores.csv` there. The model carries the files' content, so it is the same
//! model wherever its artifact goes.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bytes::Bytes;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::decision::{DecisionRule, benefit};
use crate::model::fit::{Fit, Learns, Runtime, Trained, Training};
use crate::model::predict::{Predict, Search, Stored};
use crate::model::{ModelError, actions::action_set};
use crate::numeric::matrix::Matrix;
use crate::program::{DeclaredFile, Invocation, Scratch, Timeout};
use crate::recourse::{ActionSet, ScoreFn, Solution};
use crate::table::{Value, population::Population};

const PEOPLE: &str = "people.parquet";
const SCORES: &str = "scores";

/// The most rows that the program gets at once.
const BATCH: usize = 250_000;

/// A black-box model: any program that scores a batch of rows. It gets the raw columns, missing values included.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub struct Command {
    /// The program and its arguments; no shell is involved. It reads `people.parquet`, and writes a
    /// `score` for each row to `scores.parquet` or `scores.csv`.
    run: Vec<Value>,
    /// The code, model and environment files that it needs, also as folders or patterns. It gets copies, and editing one reruns what uses the model.
    #[serde(default)]
    files: Vec<DeclaredFile>,
    /// The names of the environment variables to pass on. Changing one's value reruns what uses the model.
    #[serde(default)]
    env: Vec<String>,
    /// How long one batch may take, in seconds or as in `10m`. By default there is no limit.
    #[serde(default)]
    timeout: Option<Timeout>,
    /// Which scores a classifier accepts, such as `{at_least: 0.5}` or `{below: 0.08}`.
    #[serde(default)]
    accept: Option<DecisionRule>,
}

impl Fit for Command {
    fn learns(&self) -> Learns {
        Learns::Nothing(self.accept)
    }

    fn fit(&self, training: &Training) -> Result<Trained, ModelError> {
        let files = training.files;
        for (at, (name, _)) in files.iter().enumerate() {
            let mut reserved = [PEOPLE, "scores.parquet", "scores.csv"].iter();
            if reserved.any(|taken| name.eq_ignore_ascii_case(taken))
                || files[..at].iter().any(|(other, _)| other == name)
            {
                let problem = format!(
                    "has `{name}`, a name that is taken in the program's folder; rename the file"
                );
                return Err(ModelError::setting("model.files", problem));
            }
        }
        Ok(Trained::new(ProgramModel {
            command: self.clone(),
            files: files.to_vec(),
            environment: hashes(&self.env),
            cancel: training.runtime.cancel.clone(),
        }))
    }

    fn load(&self, stored: Stored, runtime: Runtime) -> Result<Arc<dyn Predict>, ModelError> {
        let Description::Program { files, environment } = stored.read()?;
        let mut bytes = &stored.parameters[..];
        let cut = |(name, length)| Some((name, Bytes::copy_from_slice(bytes.split_off(..length)?)));
        let files: Option<_> = files.into_iter().map(cut).collect();
        Ok(Arc::new(ProgramModel {
            command: self.clone(),
            files: files.ok_or_else(|| ModelError::damaged("its program is incomplete"))?,
            environment,
            cancel: runtime.cancel.clone(),
        }))
    }

    fn program(&self) -> Option<(&[Value], &[DeclaredFile], &[String])> {
        Some((&self.run, &self.files, &self.env))
    }
}

/// A program with all that it needs.
#[derive(Debug)]
struct ProgramModel {
    command: Command,
    /// By name in the program's folder.
    files: Vec<(String, Bytes)>,
    /// The hash of each declared variable that is set, so that another value makes another model.
    environment: BTreeMap<String, String>,
    cancel: Arc<AtomicBool>,
}

/// The files' content follows, one after the other.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Description {
    Program {
        /// Names and lengths.
        files: Vec<(String, usize)>,
        environment: BTreeMap<String, String>,
    },
}

impl Predict for ProgramModel {
    fn raw_scores(&self, people: &Population) -> Result<Vec<f64>, ModelError> {
        let now = hashes(&self.command.env);
        let differs = |name: &&String| now.get(*name) != self.environment.get(*name);
        if let Some(name) = self.command.env.iter().find(differs) {
            return Err(ModelError::OtherEnvironment(name.clone()));
        }
        let (table, rows): (_, Vec<usize>) = (people.unlabelled(), (0..people.len()).collect());
        let mut scores = Vec::with_capacity(rows.len());
        for batch in rows.chunks(BATCH) {
            let scratch = Scratch::new()?;
            for (name, content) in &self.files {
                scratch.write(name, content)?;
            }
            scratch.write_table(PEOPLE, &table.take(batch))?;
            let Command {
                run, env, timeout, ..
            } = &self.command;
            let cancelled = &|| self.cancel.load(Ordering::Relaxed);
            Invocation {
                run,
                env,
                timeout: *timeout,
                cancelled,
            }
            .run(&scratch)?;
            let written = scratch.read_table(SCORES)?;
            let bad = |what: &str| ModelError::BadScores(what.to_owned());
            let column = (written.get("score")).ok_or_else(|| bad("no column named `score`"))?;
            if column.len() != batch.len() {
                let (found, wanted) = (column.len(), batch.len());
                return Err(bad(&format!("{found} scores for {wanted} rows")));
            }
            let numbers = column.numbers();
            scores.extend_from_slice(&numbers.ok_or_else(|| bad("scores that are not numbers"))?);
        }
        Ok(scores)
    }

    fn search(&self, search: Search) -> Result<(ActionSet, Solution), ModelError> {
        let Search { people, rule, .. } = search;
        let actions = action_set(people, search.norm)?;
        let mut scorer = ProgramScorer {
            model: self,
            search,
            actions: &actions,
        };
        let rows = Vec::from_iter(0..people.len() as u32);
        let starts = actions.starts(people.features(), &rows, scorer.benefits(people)?);
        let accepts = |signed| search.accepts(benefit(rule, signed));
        let solution = search.query.solve(&actions, &mut scorer, starts, accepts)?;
        Ok((actions, solution))
    }

    fn store(&self) -> Stored {
        let files = self.files.iter();
        let (files, contents): (_, Vec<&[u8]>) = files
            .map(|(name, content)| ((name.clone(), content.len()), &content[..]))
            .unzip();
        let environment = self.environment.clone();
        Stored::new(
            &Description::Program { files, environment },
            contents.concat(),
        )
    }
}

/// A program's score as a function of some people's moves, signed so that higher is better.
struct ProgramScorer<'a> {
    model: &'a ProgramModel,
    search: Search<'a>,
    actions: &'a ActionSet,
}

impl ProgramScorer<'_> {
    fn benefits(&self, people: &Population) -> Result<Vec<f64>, ModelError> {
        let signed = |score| benefit(self.search.rule, score);
        Ok(self.model.scores(people)?.into_iter().map(signed).collect())
    }
}

impl ScoreFn for ProgramScorer<'_> {
    type Error = ModelError;

    /// The last person's candidates come on top of this, and should not spill into a batch of their own.
    fn batch_size(&self) -> usize {
        BATCH * 9 / 10
    }

    fn scores(
        &mut self,
        people: &[u32],
        moves: &Matrix,
        scores: &mut Vec<f64>,
    ) -> Result<(), ModelError> {
        let rows = Vec::from_iter(people.iter().map(|row| *row as usize));
        let people = self.search.people.take(&rows);
        let moves = (0..moves.columns()).map(|at| moves.column(at));
        let features = self.actions.apply(people.features(), moves);
        *scores = self.benefits(&people.with_values(features, people.labels().to_vec())?)?;
        Ok(())
    }
}

fn hashes(variables: &[String]) -> BTreeMap<String, String> {
    let hash = |name: &String| {
        Some((
            name.clone(),
            blake3::hash(std::env::var_os(name)?.as_encoded_bytes()).to_string(),
        ))
    };
    variables.iter().filter_map(hash).collect()
}
