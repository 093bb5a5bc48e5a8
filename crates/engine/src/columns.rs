//! Validates the column names in later stages' settings as soon as the data's header is known.

use std::collections::HashMap;

use super::{Run, TaskId};
use effortlab_pipeline::kind::StageError;
use effortlab_text::suggest;

/// The tasks among `candidates` that name a column which their data lacks.
pub(super) fn check(
    run: &Run,
    candidates: impl Iterator<Item = TaskId>,
) -> Vec<(TaskId, StageError)> {
    let mut headers = HashMap::new();
    let mut errors = Vec::new();
    for id in candidates {
        let task = run.plan.task(id);
        let used = &task.config.declared.columns;
        let Some(&(_, data)) = task.inputs.iter().find(|(port, _)| port == "data") else {
            continue;
        };
        if used.is_empty() || !run.plan.task(data.task).early {
            continue;
        }
        let header = headers.entry(data).or_insert_with(|| {
            run.details(data.task)?
                .columns
                .remove(&*run.plan.output(data).name)
        });
        let Some(header) = header else { continue };
        if let Some(wrong) = used.iter().find(|used| !header.contains(&used.column)) {
            let message = format!(
                "`{}` has no column `{}`",
                run.plan.entry(data.task).name,
                wrong.column
            );
            let hint = suggest::hint(&wrong.column, header.iter().map(String::as_str));
            errors.push((id, StageError::new(message).at(&wrong.place).hint(hint)));
        }
    }
    errors
}
