//! A task's *recipe*: the hash of all the settings and pinned files that lead to it.
//!
//! Unlike a key, it needs no digest of anything private. So a teammate without the private data can still find a shared result below it.

use crate::key::{InputDigest, PartialKeyInputs};
use crate::{OutputRef, Plan, Run, TaskId};
use effortlab_table::Digest;

/// Whether a task is shared although it reads something private.
pub(super) fn follows_private(plan: &Plan, id: TaskId) -> bool {
    plan.task(id).shared && plan.inputs(id).any(|source| !plan.is_shared(source))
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

/// Each task's recipe in an archive. Its manifest fixes the files, so a task's name stands for its files and
/// environment, which the reader may lack. The versions of its kinds count, as a later release may read it.
pub(super) fn archive_recipes(plan: &Plan) -> Vec<Option<Digest>> {
    let control = plan.pipeline.control.as_deref().unwrap_or_default();
    let mut recipes: Vec<Digest> = Vec::with_capacity(plan.len());
    for (id, task) in plan.tasks() {
        let (name, kind) = (plan.name(id), &task.config.kind);
        let version = kind.version.to_le_bytes();
        let own = [
            control.as_bytes(),
            name.as_bytes(),
            kind.name.as_bytes(),
            &version,
            task.config.json.get().as_bytes(),
        ];
        let before = plan
            .inputs(id)
            .filter(|source| !plan.task(source.task).config.is_part);
        let before = before.map(|source| &recipes[source.task].as_bytes()[..]);
        recipes.push(Digest::of_fields(own.into_iter().chain(before)));
    }
    recipes.into_iter().map(Some).collect()
}
