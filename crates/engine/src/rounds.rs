//! Finds the result of a task with fewer rounds, from which it can go on.

use serde_json::value::to_raw_value;

use super::{KeyInputs, Reuse, Run, TaskId};
use effortlab_store::Record;

impl Run {
    /// The longest such result in the local cache. A task that must be computed anew takes none.
    pub(super) fn shorter_result(&self, id: TaskId, inputs: &KeyInputs) -> Option<Record> {
        let config = &self.plan.task(id).config;
        let rounds = config.declared.rounds?;
        if let Reuse::Force(tasks) | Reuse::Recompute(tasks) = &self.options.reuse
            && tasks.contains(&id)
        {
            return None;
        }
        let (mut settings, mut shorter) = (config.keyed_settings(), inputs.clone());
        (1..rounds).rev().find_map(|fewer| {
            settings["rounds"] = fewer.into();
            config.kind.defaults.remove(&mut settings, None);
            settings.sort_all_objects();
            shorter.settings = to_raw_value(&settings).ok()?.into();
            // Its models may hold pickles.
            self.find(id, &shorter.key())
                .ok()
                .filter(|record| self.options.store.vouches_for(record))
        })
    }
}
