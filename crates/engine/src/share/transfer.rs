//! The account of a push or a pull.

use std::collections::BTreeSet;

use itertools::Itertools;
use serde::Serialize;

use super::recipes::follows_private;
use crate::{Plan, Run, TaskId};

/// What a push or a pull moved, or would move.
#[derive(Debug, Default, Serialize)]
pub struct Transfer {
    pub moved: Vec<Moved>,
    /// Results that were on both sides already.
    pub present: usize,
    /// Stages that were not transferred because they are private.
    pub private: BTreeSet<String>,
    /// Those of them that are private in their own right, rather than through an input.
    pub private_origins: BTreeSet<String>,
    /// The outputs other than metrics that moved although their stage has a private input.
    #[serde(skip)]
    exposed: BTreeSet<String>,
    /// Whether any result moved whose stage has a private input.
    #[serde(skip)]
    has_derived: bool,
    /// The private stages that load a file with no `sha256`.
    #[serde(skip)]
    unpinned: BTreeSet<String>,
    /// Tasks with no result to move.
    pub missing: usize,
    pub problems: Vec<String>,
}

#[derive(Debug, Serialize, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moved {
    pub task: String,
    pub outputs: Vec<String>,
    pub bytes: u64,
}

impl Transfer {
    /// Adds the transfer of a control's own tasks.
    pub fn add_control(&mut self, name: &str, other: Self) {
        self.moved
            .extend(other.moved.into_iter().map(|moved| Moved {
                task: format!("{} (control {name})", moved.task),
                ..moved
            }));
        self.present += other.present;
        self.missing += other.missing;
        self.private.extend(other.private);
        self.private_origins.extend(other.private_origins);
        self.exposed.extend(other.exposed);
        self.has_derived |= other.has_derived;
        self.unpinned.extend(other.unpinned);
        self.problems.extend(other.problems);
    }

    pub(super) fn add_private(&mut self, plan: &Plan, id: TaskId) {
        let (task, name) = (plan.task(id), &plan.entry(id).name);
        self.private.insert(name.clone());
        if task.config.common.share.is_some() && !task.config.shares_all()
            || plan.inputs(id).all(|source| plan.is_shared(source))
        {
            self.private_origins.insert(name.clone());
        }
        if task.early && (task.config.sources.iter()).any(|file| file.source.sha256.is_none()) {
            self.unpinned.insert(name.clone());
        }
    }

    pub(super) fn add(&mut self, run: &Run, id: TaskId, bytes: u64) {
        let (plan, stage) = (&run.plan, &run.plan.entry(id).name);
        let outputs = Vec::from_iter(run.shared_outputs(id).map(|stored| stored.name.clone()));
        self.has_derived |= follows_private(plan, id);
        if follows_private(plan, id) && plan.task(id).config.shares_all() {
            let others = outputs.iter().filter(|name| *name != "metrics");
            self.exposed
                .extend(others.map(|name| format!("{stage}.{name}")));
        }
        self.moved.push(Moved {
            task: plan.name(id),
            outputs,
            bytes,
        });
    }

    /// Names the private stages, if any, and says how to share them, and what may surprise in what was shared.
    pub fn notices(&self) -> Vec<String> {
        let list = |names: &BTreeSet<String>| names.iter().join(", ");
        let held_back = (!self.private.is_empty()).then(|| format!(
            "held back as private: {}. To share a stage's metrics, give it `share: [metrics]`, and `suppress` if it has small groups. Rows and models \
             need `share: true` where their privacy starts: {}",
            list(&self.private),
            list(&self.private_origins)
        ));
        let exposed = (!self.exposed.is_empty()).then(|| {
            format!(
                "these were made from private data, and are shared as their stages say: {}",
                list(&self.exposed)
            )
        });
        let unpinned = (self.has_derived && !self.unpinned.is_empty()).then(|| format!(
            "a teammate without the data finds the shared results only if its file is pinned; give `sha256` to: {}",
            list(&self.unpinned)
        ));
        [held_back, exposed, unpinned]
            .into_iter()
            .flatten()
            .collect()
    }
}
