//! What `suppress` withholds beyond the stage that sets it.

use effortlab_engine::{Plan, Run};

/// The largest `suppress` threshold of any report. It applies to claims and locks too.
pub fn suppression(run: &Run) -> usize {
    let reports = run.plan.tasks().filter(|(_, task)| task.config.is_report());
    reports
        .map(|(_, task)| task.config.suppress)
        .max()
        .unwrap_or(0)
}

/// Whether any stage sets `suppress`. Warnings and errors may quote people's cells, so pages and summaries then leave their text out.
pub fn withholds_messages(plan: &Plan) -> bool {
    plan.tasks().any(|(_, task)| task.config.suppress > 0)
}

/// What stands in place of a message that is withheld.
pub const WITHHELD: &str = "withheld under `suppress`, since it may quote the data; the log has it";

/// An error as a page or a summary may show it.
pub fn quoted(plan: &Plan, error: &impl ToString) -> String {
    match withholds_messages(plan) {
        true => format!("the error is {WITHHELD}"),
        false => error.to_string(),
    }
}
