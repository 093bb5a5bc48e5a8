//! Copies a finished run's shared results for an archive.

use bytes::Bytes;

use crate::{Archived, Results, Run, plan::SourceFile, request::ArtifactRef};
use effortlab_pipeline::kind::StageError;
use effortlab_store::remote::Remote;

impl Run {
    /// Writes every shared result to `archive`, and lists them. Objects that are not here are first fetched or computed.
    pub fn export(&self, archive: &Remote) -> Result<Results, StageError> {
        let (plan, store) = (&self.plan, &self.options.store);
        let mut results = Results::new();
        for task in 0..plan.len() {
            let Some(record) = self.record(task).filter(|_| plan.task(task).shared) else {
                continue;
            };
            for stored in self
                .shared_outputs(task)
                .filter(|stored| !store.has(stored))
            {
                self.restore(&ArtifactRef {
                    task,
                    stored: stored.clone(),
                })?;
            }
            let upload =
                archive.prepare(&record.key, plan.task(task).config.shared_only(), store)?;
            archive.push(&upload, store)?;
            let outputs = self.shared_outputs(task).map(|stored| stored.name.clone());
            let (key, outputs) = (record.key, outputs.collect());
            results.insert(plan.name(task), Archived { key, outputs });
        }
        Ok(results)
    }

    /// The content of a task's file, from wherever a run would take it.
    pub fn read_file(&self, file: &SourceFile) -> Result<Bytes, StageError> {
        self.sources
            .read(file, &self.options)
            .map_err(|why| why.error())
    }
}
