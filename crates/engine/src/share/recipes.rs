//! A task's *recipe*: the hash of all the settings and pinned files that lead to it.
//!
//! Unlike a key, it needs no digest of anything private. So a teammate without the private data can still find a shared result below it.

use std::sync::OnceLock;

use itertools::Itertools;

use crate::key::{InputDigest, PartialKeyInputs};
use crate::{OutputRef, Plan, Run, TaskId};
use effortlab_pipeline::program::Dependencies;
use effortlab_store::Lead;
use effortlab_table::Digest;

/// Whether a task is shared although it reads something private.
pub(super) fn follows_private(plan: &Plan, id: TaskId) -> bool {
    plan.shares_any(id) && plan.inputs(id).any(|source| !plan.is_shared(source))
}

/// The recipes that leave with a run's results, worked out when the first is needed.
#[derive(Default)]
pub(super) struct SharedRecipes(OnceLock<Vec<Option<Digest>>>);

impl SharedRecipes {
    /// A task's recipe and what it leads to, if it follows something private and all that it reads has a result.
    pub fn of(&self, run: &Run, id: TaskId) -> Option<(Digest, Lead)> {
        let has_result = |before| run.record(before).is_some();
        let is_needed = follows_private(&run.plan, id) && run.plan.dependencies(id).all(has_result);
        let recipe = is_needed.then(|| self.0.get_or_init(|| recipes(run))[id])??;
        let mut found = Dependencies::default();
        if run.plan.task(id).may_run_program {
            let before = run
                .plan
                .needed_for(&[id])
                .into_iter()
                .positions(|is_needed| is_needed);
            before.for_each(|task| found.extend(run.dependencies(task).portable()));
        }
        let dependencies = if found.0.is_empty() {
            String::new()
        } else {
            serde_json::to_string(&found).ok()?
        };
        Some((
            recipe,
            Lead {
                key: run.record(id)?.key,
                dependencies,
            },
        ))
    }
}

/// Whether the code and the packages that led to a shared result are the same here.
pub(super) fn is_current(run: &Run, lead: &Lead) -> bool {
    let holds = |found: Dependencies| run.options.environment.changes(&found).is_empty();
    lead.dependencies.is_empty() || serde_json::from_str(&lead.dependencies).is_ok_and(holds)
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
        let inputs = PartialKeyInputs::of(
            &run.plan,
            id,
            (&run.sources, &run.options.environment),
            known,
        )
        .ok();
        recipes.push(inputs.and_then(|inputs| Some(inputs.complete().ok()?.key())));
    }
    recipes
}
