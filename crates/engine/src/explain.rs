//! What a run would do, and why.

use std::collections::{HashMap, HashSet};

use serde::Serialize;

use super::{Change, KeyInputs, Run, Status, TaskId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    Run,
    /// It runs only if a task before it gives a new result.
    MayRun,
    Fetch,
    Cached,
    Skip,
    Fail,
}

#[derive(Debug, Serialize)]
pub struct Explanation {
    #[serde(skip)]
    pub task: TaskId,
    pub action: Action,
    /// What differs from the task of the same name in the last run.
    pub changes: Vec<Change>,
    /// The reason, when `changes` does not give it.
    pub reason: Option<String>,
}

/// Explains each task that the targets need, given a [`Run::from_cache`].
pub fn explain(run: &Run, targets: &[TaskId]) -> Vec<Explanation> {
    let (plan, previous) = (&run.plan, run.previous());
    let earlier: HashMap<&str, _> = previous.tasks().collect();
    let mut keys = HashSet::new();
    let needed = plan.needed_for(targets);
    let explain = |task: TaskId| {
        let explanation = |action, reason: Option<&str>| Explanation {
            task,
            action,
            changes: Vec::new(),
            reason: reason.map(String::from),
        };
        let key_inputs = match (run.outcome(task), run.partial_key_inputs(task)) {
            (Some(outcome), _) => {
                let action = match outcome.status() {
                    Status::Fetched => Action::Fetch,
                    Status::Ran | Status::Cached => Action::Cached,
                    Status::Failed | Status::Skipped => Action::Skip,
                };
                return explanation(action, outcome.absence().map(|reason| &**reason));
            }
            (None, Err(why)) => return explanation(Action::Fail, Some(&why.error().to_string())),
            (None, Ok(key_inputs)) => key_inputs,
        };
        if key_inputs
            .complete()
            .is_ok_and(|all| !keys.insert(all.key()))
        {
            return explanation(Action::Cached, Some("another task computes the same"));
        }
        let Some(key) = earlier.get(plan.name(task).as_str()) else {
            return explanation(Action::Run, Some("new task"));
        };
        let old = run.options.store.record(key);
        let found = old
            .as_ref()
            .and_then(|old| run.changed_dependencies(&old.record));
        let old = old.and_then(|old| old.details());
        let old = old.and_then(|old| serde_json::from_str::<KeyInputs>(old.key_inputs.get()).ok());
        let mut changes = old
            .map(|old| key_inputs.changes_from(&old))
            .unwrap_or_default();
        // The file of a `call` is both declared and found, and goes by the second name, which is its own.
        let found = found.unwrap_or_default();
        changes.retain(|declared| {
            !found
                .iter()
                .any(|one| (&one.old, &one.new) == (&declared.old, &declared.new))
        });
        changes.extend(found);
        let unknown = plan
            .dependencies(task)
            .filter(|before| run.outcome(*before).is_none());
        match unknown.min().map(|before| &plan.entry(before).name) {
            _ if !changes.is_empty() => Explanation {
                changes,
                ..explanation(Action::Run, None)
            },
            Some(stage) => explanation(
                Action::MayRun,
                Some(&format!("if `{stage}` gives a new result")),
            ),
            None => explanation(Action::Run, Some("its result is no longer in the cache")),
        }
    };
    (0..plan.len())
        .filter(|task| needed[*task])
        .map(explain)
        .collect()
}
