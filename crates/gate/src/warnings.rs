//! The warnings about an experiment, on which `check --strict` fails.
//!
//! Those about the machinery, such as a remote cache, are events of a run. They are in no plan, record or verdict.

use indexmap::IndexSet;

use super::suppress;
use crate::verdict::ClaimResult;
use effortlab_engine::Run;

/// Each different warning of the plan, the tasks and the claims. A cached task has those that it gave when it ran.
pub fn warnings(run: &Run, claims: &[ClaimResult]) -> Vec<String> {
    let guesses = run.plan.unconfirmed().into_iter();
    let mut all =
        IndexSet::<_>::from_iter(guesses.map(|guess| format!("unconfirmed guess: {guess}")));
    all.extend(run.plan.warnings.iter().map(ToString::to_string));
    let withholds = suppress::withholds_messages(&run.plan);
    for (id, outcome) in run.outcomes() {
        for text in outcome.record().iter().flat_map(|record| &record.warnings) {
            let text = if withholds { suppress::WITHHELD } else { text };
            all.insert(format!("{}: {text}", run.plan.source_of_warnings(id)));
        }
    }
    all.extend(of_claims(claims));
    all.into_iter().collect()
}

/// The claims' warnings, each after its claim's name.
pub(super) fn of_claims(claims: &[ClaimResult]) -> IndexSet<String> {
    let named = claims.iter().flat_map(|claim| {
        let given = claim.warnings().into_iter();
        given.map(|warning| format!("{}: {warning}", claim.name))
    });
    named.collect()
}
