//! Copies a finished run's shared results for an archive.

use bytes::Bytes;

use super::recipes::archive_recipes;
use crate::Run;
use crate::plan::SourceFile;
use crate::request::ArtifactRef;
use effortlab_pipeline::kind::StageError;
use effortlab_store::remote::Remote;

impl Run {
    /// Writes every shared result to `archive`, first fetching or computing the objects that are not here.
    pub fn export(&self, archive: &Remote) -> Result<(), StageError> {
        let (plan, store) = (&self.plan, &self.options.store);
        for (task, recipe) in archive_recipes(plan).into_iter().enumerate() {
            let Some((record, recipe)) = self
                .record(task)
                .zip(recipe)
                .filter(|_| plan.task(task).shared)
            else {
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
            archive.put_recipe(&recipe, &record.key, false)?;
        }
        Ok(())
    }

    /// The content of a task's file, from wherever a run would take it.
    pub fn read_file(&self, file: &SourceFile) -> Result<Bytes, StageError> {
        self.sources
            .read(file, &self.options)
            .map_err(|why| why.error())
    }
}
