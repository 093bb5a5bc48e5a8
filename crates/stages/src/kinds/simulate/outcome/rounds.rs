//! Rounds in which everybody applies.

use super::loans::{Loans, Luck};
use crate::measurement::{rounds::Scored, simulation::Step};
use effortlab_model::Model;
use effortlab_numeric::weights::Weights;
use effortlab_pipeline::kind::StageError;

/// Everybody moves by their expected change, and keeps their label.
pub fn expected(
    loans: &Loans,
    model: &Model,
    Scored { people, scores }: Scored,
) -> Result<Step, StageError> {
    let accepted = model.chances(people, scores)?;
    let chances = loans.chances(people)?;
    let values = loans.values(people)?;
    let rows = || 0..people.len();
    let changes = Vec::from_iter(
        rows().map(|row| accepted[row] * loans.expected_change(values[row], chances[row])),
    );
    let after = loans.with_values(
        people,
        &Vec::from_iter(rows().map(|row| values[row] + changes[row])),
    )?;
    let metrics = [
        loans.summarise("selection_rate", people, accepted.iter().copied()),
        loans.summarise(
            "profit",
            people,
            rows().map(|row| accepted[row] * loans.profit(chances[row])),
        ),
        loans.summarise("change", people, changes.iter().copied()),
    ];
    let moved = changes.iter().map(|change| *change != 0.0).collect();
    Ok(Step {
        metrics: metrics.concat(),
        ..Step::new(after, moved)
    })
}

pub fn sampled(
    loans: &Loans,
    (round, luck): (usize, &mut Luck),
    model: &Model,
    before: Scored,
) -> Result<Step, StageError> {
    let people = before.people;
    if let Weights::Counts(_) = people.weights() {
        let fault = StageError::new("a row of counted people cannot share one draw").at("play");
        return Err(fault.hint("use `play: {applicants: N}`, or give the counts as `weight`, under which `n` counts rows"));
    }
    let accepted = model.chances(people, before.scores)?;
    let chances = loans.chances(people)?;
    // Both are drawn for everyone, so that a person has the same luck under every policy compared.
    let draw = |(accepted, chance): (&f64, &f64)| {
        let succeeds = luck.outcomes.uniform() >= 1.0 - chance;
        (luck.decisions.uniform() >= 1.0 - accepted).then_some(succeeds)
    };
    let outcomes = Vec::from_iter(accepted.iter().zip(&chances).map(draw));
    let after = |(value, outcome): (&f64, &Option<bool>)| {
        outcome.map_or(*value, |succeeds| loans.after(*value, succeeds))
    };
    let values = Vec::from_iter(loans.values(people)?.iter().zip(&outcomes).map(after));
    let profit =
        |outcome: &Option<bool>| outcome.map_or(0.0, |succeeds| loans.profit(succeeds.into()));
    let metrics = [
        loans.summarise(
            "selection_rate",
            people,
            outcomes.iter().map(|outcome| outcome.is_some().into()),
        ),
        loans.summarise("profit", people, outcomes.iter().map(profit)),
    ];
    loans.finish(round, before, &values, metrics.concat())
}
