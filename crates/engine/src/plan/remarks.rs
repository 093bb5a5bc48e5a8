//! Decides which faults of a whole plan stop it, and keeps the others as remarks.

use std::fmt;

use effortlab_doubt::{Allow, Standing};
use effortlab_pipeline::language::{Fault, Faults};
use itertools::Itertools;

use super::{Plan, TaskId, config, idle::Unread};

/// Something in the pipeline that is doubtful or has no effect, but does not stop it.
#[derive(Clone, Debug)]
pub struct Remark {
    /// The stage that it is in, if any.
    pub stage: Option<String>,
    pub fault: Fault,
    pub standing: Standing,
}

/// The stage, the cause and the fix. It leaves out the line, so that it holds no path.
impl fmt::Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.stage
            .iter()
            .try_for_each(|stage| write!(f, "{stage}: "))?;
        if self.standing == Standing::Objection {
            f.write_str("this release would not run it: ")?;
        }
        f.write_str(&self.fault.message)?;
        self.fault
            .hint
            .iter()
            .try_for_each(|hint| write!(f, "; {hint}"))
    }
}

impl Plan {
    /// Looks over a plan whose stages have no faults of their own. `unread` is by stage.
    pub(super) fn review(&self, unread: &[Unread], faults: &mut Faults) -> Vec<Remark> {
        let mut remarks = Vec::new();
        for (id, task) in self.tasks() {
            remarks.extend(task.config.objections.iter().map(|error| Remark {
                stage: Some(self.entry(id).name.clone()),
                fault: config::located(error, &task.config.body, self.entry(id)),
                standing: Standing::Objection,
            }));
        }
        remarks.extend((0..self.len()).filter_map(|id| self.unheeded_share(id)));
        let nothing = Allow::default();
        let of_files = self
            .pipeline
            .unused
            .iter()
            .map(|fault| (None, fault.clone()));
        let of_stages = self
            .find_idle(unread)
            .into_iter()
            .chain(self.find_choices_on_test_rows())
            .map(|(stage, fault)| (Some(stage), fault));
        for (stage, fault) in of_files.chain(of_stages) {
            let first = stage.and_then(|stage| self.tasks_of(stage).first());
            let allow = first.map_or(&nothing, |id| &self.task(*id).config.common.allow);
            match self.pipeline.standing(fault.doubt, allow) {
                Some(standing) => remarks.push(Remark {
                    stage: first.map(|id| self.entry(*id).name.clone()),
                    fault,
                    standing,
                }),
                None => faults.push(fault),
            }
        }
        remarks.into_iter().unique_by(Remark::to_string).collect()
    }

    /// A remark on a `share` that releases nothing, or that lists an output which stays private.
    fn unheeded_share(&self, id: TaskId) -> Option<Remark> {
        let config = &self.task(id).config;
        let mut outputs = self.outputs(id).filter(|source| !self.is_shared(*source));
        let kept = outputs.find(|source| config.consents_to(&self.output(*source).name))?;
        let message = format!(
            "`share` has no effect on `{}`, which repeats a private input",
            self.output(kept).name
        );
        let fault = Fault::at(self.entry(id).head.span(), message);
        (!(config.shares_all() && self.shares_any(id))).then(|| Remark {
            stage: Some(self.entry(id).name.clone()),
            fault: fault.hint("only the stage that the input comes from can share it"),
            standing: Standing::Idle,
        })
    }

    /// The remarks of this standing.
    pub fn remarks_that_are(&self, standing: Standing) -> impl Iterator<Item = &Remark> {
        self.remarks
            .iter()
            .filter(move |remark| remark.standing == standing)
    }
}
