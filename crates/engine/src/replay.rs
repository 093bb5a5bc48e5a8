//! A run whose outputs are given, not computed, so that claims and reports can be read off earlier results.

use std::sync::Arc;

use super::{Options, Outcome, OutputRef, Plan, Run, Status, TaskId};
use effortlab_pipeline::kind::{Context, StageError};
use effortlab_store::{Record, StoredOutput};
use effortlab_table::Table;

/// One output of a replay.
pub enum Given {
    Stored(StoredOutput),
    Table(Table),
}

impl Run {
    /// A run in which every task has ended. An output that is not `given` counts as missing optional data.
    pub fn replay(
        plan: Arc<Plan>,
        options: Options,
        mut given: impl FnMut(OutputRef) -> Option<Given>,
    ) -> Self {
        let observer = Arc::new(|_: super::Event<'_>| ());
        let options = Options {
            observer,
            ..options
        };
        let mut run = Self::new(Arc::clone(&plan), options);
        for (task, planned) in plan.tasks() {
            let mut outputs = Vec::new();
            for (output, declared) in planned.config.outputs.iter().enumerate() {
                let source = OutputRef { task, output };
                let name = declared.name.to_string();
                match given(source) {
                    Some(Given::Stored(stored)) => outputs.push(StoredOutput { name, ..stored }),
                    Some(Given::Table(table)) => {
                        let digest = table.digest();
                        run.given.insert(digest, table);
                        outputs.push(StoredOutput {
                            name,
                            digest,
                            ..StoredOutput::default()
                        });
                    }
                    None => drop(run.unknown.insert(source)),
                }
            }
            let record = Record {
                outputs,
                ..Record::default()
            };
            run.set_outcome(task, Outcome::done(Status::Cached, record));
        }
        run
    }

    /// Computes the main output of a task that reads no file, and stores nothing.
    pub fn preview(&self, id: TaskId) -> Result<Table, StageError> {
        let mut context = Context {
            supervisor: self.supervisor(id),
            ..Context::default()
        };
        super::request::start_pool(self.options.jobs);
        let request = self.request(id).map_err(|why| why.error())?;
        request.load(&mut context, |artifact| self.load_whole(artifact))?;
        let config = &self.plan.task(id).config;
        let settings = config.kind.settings(&config.body)?;
        let main = settings.run(&context)?.into_iter().next();
        Ok(main.ok_or_else(|| StageError::new("it gave no output"))?.1)
    }
}
