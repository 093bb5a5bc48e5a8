//! What a run would do, and why.

use std::collections::{HashMap, HashSet};

use serde::Serialize;

use super::{Change, Ingredients, Outcome, Run, Status, TaskId};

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
pub struct Forecast {
    #[serde(skip)]
    pub task: TaskId,
    pub action: Action,
    /// What differs from the task of the same name in the last run.
    pub changes: Vec<Change>,
    /// The reason, where no change is one.
    pub reason: Option<String>,
}

/// A forecast for each needed task of a [`Run::survey`].
pub fn forecast(survey: &Run, targets: &[TaskId]) -> Vec<Forecast> {
    let (plan, previous) = (&survey.plan, survey.previous());
    let earlier: HashMap<&str, _> = previous.tasks().collect();
    let mut keys = HashSet::new();
    let needed = plan.needed_for(targets);
    let forecast = |task: TaskId| {
        let say = |action, reason: Option<String>| Forecast {
            task,
            action,
            changes: Vec::new(),
            reason,
        };
        let ingredients = match (survey.outcome(task), survey.try_ingredients(task)) {
            (
                Some(Outcome::Done {
                    status: Status::Fetched,
                    ..
                }),
                _,
            ) => return say(Action::Fetch, None),
            (Some(Outcome::Done { .. }), _) => return say(Action::Cached, None),
            (Some(outcome), _) => {
                return say(Action::Skip, outcome.absence().map(ToString::to_string));
            }
            (None, Err(why)) => return say(Action::Fail, Some(why.error().to_string())),
            (None, Ok(ingredients)) => ingredients,
        };
        if ingredients.is_complete() && !keys.insert(ingredients.key()) {
            return say(
                Action::Cached,
                Some("another task computes the same".into()),
            );
        }
        let Some(key) = earlier.get(plan.name(task).as_str()) else {
            return say(Action::Run, Some("new task".into()));
        };
        let old = survey
            .options
            .store
            .record(key)
            .and_then(|sealed| sealed.details());
        let old = old.and_then(|details| {
            serde_json::from_str::<Ingredients>(details.ingredients.get()).ok()
        });
        let changes = old
            .map(|old| ingredients.changes_from(&old))
            .unwrap_or_default();
        let unknown = plan
            .dependencies(task)
            .filter(|before| survey.outcome(*before).is_none());
        match unknown.min().map(|before| &plan.entry(before).name) {
            _ if !changes.is_empty() => Forecast {
                changes,
                ..say(Action::Run, None)
            },
            Some(stage) => say(
                Action::MayRun,
                Some(format!("if `{stage}` gives a new result")),
            ),
            None => say(
                Action::Run,
                Some("its result is no longer in the cache".into()),
            ),
        }
    };
    (0..plan.len())
        .filter(|task| needed[*task])
        .map(forecast)
        .collect()
}
