//! A task's *recipe*: the hash of all the settings and pinned files that lead to it.
//!
//! Unlike a key, it needs no digest of anything private. So a teammate without the private data can still find a shared result below it.

use std::sync::OnceLock;

use crate::key::{InputDigest, PartialKeyInputs};
use crate::{OutputRef, Plan, Run, TaskId};
use effortlab_table::Digest;

/// Whether a task is shared although it reads something private.
pub(super) fn follows_private(plan: &Plan, id: TaskId) -> bool {
    plan.shares_any(id) && plan.inputs(id).any(|source| !plan.is_shared(source))
}

/// The recipes that leave with a run's results, worked out when the first is needed.
#[derive(Default)]
pub(super) struct SharedRecipes(OnceLock<Vec<Option<Digest>>>);

impl SharedRecipes {
    /// A task's recipe, if it follows something private and all that it reads has a result.
    pub fn of(&self, run: &Run, id: TaskId) -> Option<Digest> {
        let has_result = |before| run.record(before).is_some();
        let is_needed = follows_private(&run.plan, id) && run.plan.dependencies(id).all(has_result);
        is_needed.then(|| self.0.get_or_init(|| recipes(run))[id])?
    }
}

/// Each task's recipe, where its files can be identified.
pub(super) fn recipes(run: &Run) -> Vec<Option<Digest>> {
    let mut recipes: Vec<Option<Digest>> = Vec::with_capacity(run.plan.len());
    for id in 0..run.plan.len() {
        let known = |source: OutputRef| match recipes[source.task] {
            Some(recipe) => InputDigest::Digest(Digest::of_fields([
                recipe.as_bytes(),
                run.plan.output(source).name.as_bytes(),
            ])),
            None => InputDigest::Pending,
        };
        let inputs = PartialKeyInputs::of(&run.plan, id, &run.sources, known).ok();
        recipes.push(inputs.and_then(|inputs| Some(inputs.complete().ok()?.key())));
    }
    recipes
}
