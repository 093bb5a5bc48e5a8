//! Copies a finished run's shared results to a folder, as for an archive.

use std::collections::HashSet;

use bytes::Bytes;

use super::recipes::SharedRecipes;
use crate::{Archived, OutputRef, Results, Run, plan::SourceFile, request::ArtifactRef};
use effortlab_pipeline::kind::StageError;
use effortlab_store::remote::Remote;

impl Run {
    /// Writes every shared result to `folder`, and lists them. Objects that are not here are first fetched or computed.
    ///
    /// The outputs that are `kept_out` stay behind too. A `producer` replaces the name in each record.
    pub fn export(
        &self,
        folder: &Remote,
        kept_out: &HashSet<OutputRef>,
        producer: Option<&str>,
    ) -> Result<Results, StageError> {
        let (plan, store) = (&self.plan, &self.options.store);
        let mut results = Results::new();
        for task in 0..plan.len() {
            let mut release = self.release(task);
            for source in plan.outputs(task).filter(|own| kept_out.contains(own)) {
                (release.outputs).retain(|name| *name != plan.output(source).name);
                release.has_messages = false;
            }
            release.has_messages &= !plan.inputs(task).any(|input| kept_out.contains(&input));
            release.producer = producer.map(String::from);
            let Some(record) = self.record(task).filter(|_| !release.outputs.is_empty()) else {
                continue;
            };
            for stored in &record.outputs {
                if release.outputs.contains(&stored.name) && !store.has(stored) {
                    let stored = stored.clone();
                    self.restore(&ArtifactRef { task, stored })?;
                }
            }
            let (key, outputs) = (record.key, release.outputs.clone());
            folder.push(&folder.prepare(&key, release, store)?, store)?;
            results.insert(plan.name(task), Archived { key, outputs });
        }
        Ok(results)
    }

    /// Writes every shared result to a folder that can serve as a cache or a remote, also to one who lacks the private data.
    pub fn export_shared(&self, folder: &Remote) -> Result<(), StageError> {
        self.export(folder, &HashSet::new(), None)?;
        let recipes = SharedRecipes::default();
        for task in 0..self.plan.len() {
            if let Some((recipe, lead)) = recipes.of(self, task) {
                folder.put_recipe(&recipe, &lead, false)?;
            }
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
