//! What a finished run has to say beside its verdicts, on which `check --strict` fails.
//!
//! Warnings about the surroundings, such as a remote cache, are events of a run. They are in no plan, record or verdict.

use effortlab_doubt::Standing;
use effortlab_engine::{Run, WITHHELD};
use effortlab_pipeline::kind::NO_EFFECT;
use itertools::Itertools;

use crate::verdict::ClaimResult;

/// Everything in the plan, the tasks and the claims that does nothing.
pub fn idle(run: &Run, claims: &[ClaimResult]) -> Vec<String> {
    let mut all = of_standing(run, claims, &Standing::Idle);
    for (id, outcome) in run.outcomes() {
        let notes = outcome
            .record()
            .into_iter()
            .flat_map(|record| &record.notes);
        let idle = notes.filter(|(topic, _)| topic == NO_EFFECT);
        all.extend(idle.map(|(_, text)| format!("{}: {text}", run.plan.entry(id).name)));
    }
    all.into_iter().unique().collect()
}

/// The tasks' warnings, and what this release objects to in another's archive. A cached task has those that it gave when it ran.
pub fn warnings(run: &Run, claims: &[ClaimResult]) -> Vec<String> {
    let mut all = of_standing(run, claims, &Standing::Objection);
    for (id, outcome) in run.outcomes() {
        let Some(record) = outcome.record() else {
            continue;
        };
        let allow = &run.plan.task(id).config.common.allow;
        let objections = record
            .doubts
            .iter()
            .filter(|(name, _)| allow.reason(name).is_none());
        for text in record
            .warnings
            .iter()
            .chain(objections.map(|(_, text)| text))
        {
            let text = if run.plan.may_quote(id) {
                text
            } else {
                WITHHELD
            };
            all.push(format!("{}: {text}", run.plan.source_of_warnings(id)));
        }
    }
    all.into_iter().unique().collect()
}

fn of_standing(run: &Run, claims: &[ClaimResult], standing: &Standing) -> Vec<String> {
    let mut all = Vec::from_iter(
        run.plan
            .remarks_that_are(standing.clone())
            .map(ToString::to_string),
    );
    for claim in claims {
        let own = claim
            .remarks()
            .into_iter()
            .filter(|remark| remark.standing == *standing);
        all.extend(own.map(|remark| format!("{}: {remark}", claim.name)));
    }
    all
}
