//! What is kept of a failed task, and running one task in the foreground.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use super::{Options, Reuse, Run, TaskId, request::TaskName};
use effortlab_pipeline::kind::{Outputs, StageError};
use effortlab_pipeline::program::{Audience, Scratch, Supervisor};
use effortlab_store::Store;

impl Run {
    /// The folder with the log and the working folder of a task, if it last failed with the key that it has now.
    pub fn failure(&self, id: TaskId) -> Option<PathBuf> {
        let TaskName { owner, task } = self.task_name(id);
        self.options
            .store
            .failure(&owner, &task, &self.key(id).ok()?)
    }

    /// Computes a task whose inputs this run has, with its programs on the terminal. Its folder is kept.
    ///
    /// A debugger can change any value, so the result is not stored.
    pub fn debug(&mut self, id: TaskId) -> (Result<Outputs, StageError>, Option<PathBuf>) {
        self.options.reuse = Reuse::Force(HashSet::from([id]));
        let Options {
            cancel,
            environment,
            store,
            ..
        } = &self.options;
        let supervisor = Arc::new(Supervisor::new(cancel, environment, Audience::Debugger));
        let compute = || {
            let (elsewhere, config) = (Scratch::new()?, &self.plan.task(id).config);
            let (request, context) = self.prepare(id, &supervisor).map_err(|why| why.error())?;
            let store = Arc::new(Store::open(elsewhere.path()));
            Ok(request
                .execute(Arc::clone(&config.kind), &config.body, context, &store)?
                .1)
        };
        let outputs = compute();
        // Its log went to the terminal, so the folder is filed under no key and passes for no failure.
        (
            outputs,
            self.task_name(id)
                .keep(store, &Default::default(), &supervisor),
        )
    }
}
