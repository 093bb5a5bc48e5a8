//! Writes the record of a run, if it differs from the one before.

use std::collections::BTreeMap;
use std::time::SystemTime;

use crate::results::{Output, Results};
use crate::{Entry, History, HistoryError, git::Probe};
use effortlab_engine::{OutputRef, Plan, Run};
use effortlab_gate::verdict::{ClaimResult, RecordedVerdicts, tally_text};
use effortlab_gate::{LockSettings, Snapshot};
use effortlab_pipeline::kind::Shape;
use effortlab_store::Area;
use effortlab_table::Digest;
use effortlab_text::address;

/// What has to be noted before a run, since it may be edited meanwhile.
pub struct Recorder {
    time: SystemTime,
    git: Probe,
    /// The text of each file of the pipeline, by its name.
    pipeline: BTreeMap<String, String>,
    stages: Vec<String>,
}

impl Recorder {
    /// Starts the record of a run of these stages, or of all if there are none.
    pub fn start(plan: &Plan, stages: &[String]) -> Self {
        let mut pipeline = BTreeMap::new();
        for path in &plan.pipeline.files {
            let text = path
                .is_file()
                .then(|| std::fs::read_to_string(path).ok())
                .flatten();
            let mut name = path
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned();
            while pipeline.contains_key(&name) {
                name.insert(0, '_');
            }
            pipeline.extend(text.map(|text| (name, text)));
        }
        Self {
            time: SystemTime::now(),
            git: Probe::start(&plan.pipeline.path),
            pipeline,
            stages: stages.to_vec(),
        }
    }

    /// Records a finished run with the files of its results folder, unless the last one was the same. Gives that run's id.
    pub fn finish(
        self,
        run: &Run,
        claims: &[ClaimResult],
        files: &[(String, Vec<u8>)],
        stamps: &[String],
    ) -> Result<String, HistoryError> {
        let (plan, store) = (&run.plan, &run.options.store);
        let (history, overrides) = (
            History::of(store, &plan.pipeline.path),
            &plan.pipeline.overrides,
        );
        let verdicts = Vec::from_iter(claims.iter().map(RecordedVerdicts::of));
        let request = serde_json::to_vec(&(
            &self.pipeline,
            &overrides.profile,
            &overrides.set,
            &self.stages,
            &verdicts,
        ))
        .map_err(HistoryError::damaged)?;
        let records = || run.outcomes().filter_map(|(_, outcome)| outcome.record());
        let digests = records().flat_map(|record| {
            record
                .outputs
                .iter()
                .map(|output| &output.digest)
                .chain([&record.key])
        });
        let state = Digest::of_fields(
            [&request[..]]
                .into_iter()
                .chain(digests.map(|digest| &digest.as_bytes()[..])),
        );
        // The last run's file has its state, and then its id.
        let last = store
            .history_file(Area::Runs, &history.file(""))
            .unwrap_or_default();
        if let Some(id) = last
            .strip_prefix(state.as_bytes())
            .map(String::from_utf8_lossy)
            && store.history_file(Area::Runs, &history.file(&id)).is_some()
        {
            return Ok(id.into_owned());
        }

        let keep = |content: &[u8]| {
            let hash = Digest::of(content);
            store
                .put_history_file(Area::RunFiles, &hash, content)
                .map(|()| hash)
        };
        let exact = LockSettings {
            tolerance: Some(0.0),
            ignore: Vec::new(),
        };
        let mut lock = Snapshot::without_fetching(run)
            .map_err(HistoryError::damaged)?
            .lock;
        lock.settings = Some(exact);
        let mut results = Results {
            keys: records().map(|record| record.key).collect(),
            outputs: outputs(run),
            lock: keep(lock.to_text().as_bytes())?,
            stamps: stamps.to_vec(),
            ..Results::default()
        };
        for stored in results.metrics().filter(|stored| store.has(stored)) {
            store.keep_for_history(&stored.object)?;
        }
        for (name, text) in self.pipeline {
            results
                .pipeline
                .insert(name, keep(address::without_passwords(&text).as_bytes())?);
        }
        for (name, content) in files {
            results.report.insert(name.clone(), keep(content)?);
        }
        let time = humantime::format_rfc3339_micros(self.time).to_string();
        let (revision, clean) = self.git.finish().unzip();
        let entry = Entry {
            id: Digest::of_fields([time.as_bytes(), state.as_bytes()]).to_string()[..8].to_owned(),
            name: None,
            pipeline: history.pipeline.clone(),
            time,
            revision,
            clean,
            profile: overrides.profile.clone(),
            set: plan.shown_sets(),
            params: plan.shown_params(),
            stages: self.stages,
            verdicts: tally_text(claims),
            claims: verdicts,
            results: keep(&serde_json::to_vec(&results).map_err(HistoryError::damaged)?)?,
        };
        history.save(&entry)?;
        store.put_history_file(
            Area::Runs,
            &history.file(""),
            &[&state.as_bytes()[..], entry.id.as_bytes()].concat(),
        )?;
        Ok(entry.id)
    }
}

/// Every output that the run has. One that a remote holds back, as it is private, has no artifact here.
fn outputs(run: &Run) -> Vec<Output> {
    let (plan, mut outputs) = (&run.plan, Vec::<Output>::new());
    for (stage, entry) in plan.pipeline.stages.iter().enumerate() {
        let first = outputs.len();
        for &task in plan
            .tasks_of(stage)
            .iter()
            .filter(|task| !plan.task(**task).config.is_part)
        {
            let labels = Vec::from_iter(
                plan.task(task)
                    .point
                    .iter()
                    .map(|binding| (binding.axis.to_string(), binding.label.clone())),
            );
            for (output, declared) in plan.task(task).config.outputs.iter().enumerate() {
                let stored = run
                    .record(task)
                    .and_then(|record| record.outputs.iter().find(|one| one.name == declared.name));
                let Some(stored) = stored.filter(|_| !run.is_withheld(OutputRef { task, output }))
                else {
                    continue;
                };
                let known = outputs[first..]
                    .iter()
                    .position(|own| own.name == stored.name);
                let at = first + known.unwrap_or(outputs.len() - first);
                if known.is_none() {
                    let is_metrics = declared.shape == Shape::Metrics;
                    outputs.push(Output {
                        stage: entry.name.clone(),
                        name: stored.name.clone(),
                        is_metrics,
                        parts: Vec::new(),
                    });
                }
                outputs[at].parts.push((labels.clone(), stored.clone()));
            }
        }
    }
    outputs
}
