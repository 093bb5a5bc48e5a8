//! What a record keeps of a run's results, and how they are read back.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Entry, History, HistoryError};
use effortlab_gate::Lock;
use effortlab_store::{Area, StoredOutput};
use effortlab_table::{Digest, Gathered, Part, Value, parquet};
use effortlab_text::suggest;

/// Each file is named by its hash, and stored once for all runs. The fields are part of the store's format.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Results {
    /// The keys of its tasks.
    pub keys: Vec<Digest>,
    /// By stage, with the main output first.
    pub outputs: Vec<Output>,
    /// Its settings, digests and values, as the text of a lock file.
    pub lock: Digest,
    /// The files of the pipeline, and of the results folder, by their paths.
    pub pipeline: BTreeMap<String, Digest>,
    pub report: BTreeMap<String, Digest>,
    /// What its tables and figures say that they show.
    pub stamps: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Output {
    pub stage: String,
    pub name: String,
    pub is_metrics: bool,
    /// Each task's labels and artifact. The history has its own copy of those that hold metrics, unless only a remote had them.
    pub parts: Vec<(Vec<(String, Value)>, StoredOutput)>,
}

impl Results {
    /// The artifacts that hold metrics.
    pub fn metrics(&self) -> impl Iterator<Item = &StoredOutput> {
        let outputs = self.outputs.iter().filter(|output| output.is_metrics);
        outputs
            .flat_map(|output| &output.parts)
            .map(|(_, stored)| stored)
    }

    /// The files of the history that it needs.
    pub fn files(&self) -> Vec<Digest> {
        let texts = self.pipeline.values().chain(self.report.values()).copied();
        self.metrics()
            .map(|stored| stored.object)
            .chain(texts)
            .chain([self.lock])
            .collect()
    }
}

impl History<'_> {
    fn read(&self, hash: &Digest) -> Result<Vec<u8>, HistoryError> {
        let content = self
            .store
            .history_file(Area::RunFiles, hash)
            .filter(|content| Digest::of(content) == *hash);
        content.ok_or_else(|| {
            HistoryError::damaged(format!(
                "{} is missing or changed",
                Area::RunFiles.name(hash)
            ))
        })
    }

    pub(crate) fn results(&self, entry: &Entry) -> Result<Results, HistoryError> {
        serde_json::from_slice(&self.read(&entry.results)?).map_err(HistoryError::damaged)
    }

    /// The output `STAGE` or `STAGE.OUTPUT` as it was, and whether it holds metrics.
    pub fn output(&self, entry: &Entry, target: &str) -> Result<(Gathered, bool), HistoryError> {
        let outputs = self.results(entry)?.outputs;
        let full_name = |output: &Output| format!("{}.{}", output.stage, output.name);
        let Some(output) = outputs
            .iter()
            .find(|output| output.stage == target || full_name(output) == target)
        else {
            let names = Vec::from_iter(outputs.iter().map(full_name));
            return Err(HistoryError::NoOutput {
                name: target.to_owned(),
                hint: suggest::hint(target, names.iter().map(String::as_str)),
            });
        };
        let part = |(labels, stored): &(Vec<(String, Value)>, StoredOutput)| {
            let table = match self.read(&stored.object) {
                Ok(copy) => parquet::decode(copy.into()).map_err(HistoryError::damaged)?,
                Err(_) if self.store.has(stored) => self.store.table(stored)?,
                Err(_) => return Err(HistoryError::Collected(target.to_owned())),
            };
            Ok(Part {
                labels: labels.clone(),
                table,
            })
        };
        let parts = output.parts.iter().map(part).collect::<Result<_, _>>()?;
        Ok((
            Gathered {
                parts,
                absent: Vec::new(),
            },
            output.is_metrics,
        ))
    }

    /// Its results as a lock, with every digit.
    pub fn lock(&self, entry: &Entry) -> Result<Lock, HistoryError> {
        Lock::parse(self.read(&self.results(entry)?.lock)?).map_err(HistoryError::damaged)
    }

    /// The files of its results folder, and below `pipeline/` those of the pipeline.
    pub fn files(&self, entry: &Entry) -> Result<Vec<(String, Vec<u8>)>, HistoryError> {
        let Results {
            pipeline, report, ..
        } = self.results(entry)?;
        let pipeline = pipeline
            .into_iter()
            .map(|(name, hash)| (format!("pipeline/{name}"), hash));
        report
            .into_iter()
            .chain(pipeline)
            .map(|(name, hash)| Ok((name, self.read(&hash)?)))
            .collect()
    }

    /// Those of the runs that wrote a file with this content; or if none did, those whose stamp is in it.
    pub fn makers(&self, entries: Vec<Entry>, content: &[u8]) -> Result<Vec<Entry>, HistoryError> {
        let (hash, text) = (Digest::of(content), String::from_utf8_lossy(content));
        let (mut exact, mut stamped) = (Vec::new(), Vec::new());
        for entry in entries {
            let Results { report, stamps, .. } = self.results(&entry)?;
            if report.values().any(|own| *own == hash) {
                exact.push(entry);
            } else if stamps.iter().any(|stamp| text.contains(stamp)) {
                stamped.push(entry);
            }
        }
        Ok(if exact.is_empty() { stamped } else { exact })
    }
}
