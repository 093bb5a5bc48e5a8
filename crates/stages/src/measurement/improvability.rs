//! Who can get accepted by moving, and at what cost; with bounds where an exact search ran out of work.

use effortlab_methods::fairness::measures::PerPerson;
use effortlab_methods::fairness::statistics::{Row, Rules, Sample, Statistic};
use effortlab_methods::recourse::{Certainty, Norm};
use effortlab_model::{Model, Moves};
use effortlab_note::Clause;
use effortlab_pipeline::kind::{Context, StageError};
use effortlab_table::population::Population;

/// Each person's chance of being accepted after moving within a budget.
pub struct Improved {
    pub budget: f64,
    pub accepted: Vec<f64>,
    /// With those for whom the search did not finish, if there are any.
    pub accepted_at_most: Option<Vec<f64>>,
    pub exact: bool,
}

impl Improved {
    /// From everybody's best move, which it gives too, with their scores.
    pub fn by_best_moves(
        model: &Model,
        people: &Population,
        (budget, norm): (f64, Norm),
        context: &Context,
    ) -> Result<(Self, Moves, Vec<f64>), StageError> {
        let (moves, scores) = model.improve(people, budget, norm)?;
        warn_of_unfinished(
            &format!("the best score within {budget}"),
            &moves.certainty,
            context,
        );
        Ok((
            Self::new(budget, model.chances(people, &scores)?, &moves.certainty),
            moves,
            scores,
        ))
    }

    /// From the first move that gets each rejected person accepted, which is far quicker to find.
    pub fn by_any_moves(
        model: &Model,
        (people, accepted): (&Population, &[f64]),
        (budget, norm): (f64, Norm),
        context: &Context,
    ) -> Result<Self, StageError> {
        let rejected = Vec::from_iter((0..people.len()).filter(|row| accepted[*row] == 0.0));
        let (moves, is_in) = model.any_moves(&people.take(&rejected), budget, norm)?;
        warn_of_unfinished(
            &format!("a move within {budget}"),
            &moves.certainty,
            context,
        );
        let (mut accepted, mut certainty) =
            (accepted.to_vec(), vec![Certainty::Exact; people.len()]);
        for (at, row) in rejected.into_iter().enumerate() {
            (accepted[row], certainty[row]) = (is_in[at].into(), moves.certainty[at]);
        }
        Ok(Self::new(budget, accepted, &certainty))
    }

    fn new(budget: f64, accepted: Vec<f64>, certainty: &[Certainty]) -> Self {
        let pairs = || accepted.iter().zip(certainty);
        let at_most = Vec::from_iter(
            pairs().map(|(is_in, certainty)| is_in.max(is_unfinished(certainty).into())),
        );
        Self {
            budget,
            exact: at_most == accepted && !certainty.contains(&Certainty::Heuristic),
            accepted_at_most: (at_most != accepted).then_some(at_most),
            accepted,
        }
    }
}

fn is_unfinished(certainty: &Certainty) -> bool {
    matches!(certainty, Certainty::Unfinished { .. })
}

/// Each person's least effort at its lowest, if the search did not finish for some.
pub fn lowest_efforts(moves: &Moves) -> Option<Vec<Option<f64>>> {
    let lowest = |(effort, certainty): (&Option<f64>, &Certainty)| match certainty {
        Certainty::Unfinished { least_effort } => Some(*least_effort),
        _ => *effort,
    };
    let efforts = moves.efforts.iter().zip(&moves.certainty).map(lowest);
    moves
        .certainty
        .iter()
        .any(is_unfinished)
        .then(|| efforts.collect())
}

pub fn warn_of_unfinished(sought: &str, certainty: &[Certainty], context: &Context) {
    if let count @ 1.. = certainty.iter().filter(|each| is_unfinished(each)).count() {
        context.warn(format!(
            "the search for {sought} reached `model.max_nodes` in {count} of {} rows, so it may have missed moves, and the metrics' notes say by how much; raise that in `train`",
            certainty.len()
        ));
    }
}

/// Each person's value at one end of what a search left open, and the clause that states the mean of those.
pub type Bound = (fn(f64) -> Clause, PerPerson);

/// Adds its bound to the note of each mean.
pub fn note_bounds(rows: &mut [Row], sample: &Sample, (clause, bound): &Bound) {
    for (row, bound) in rows
        .iter_mut()
        .zip(sample.summarise(bound, &Rules::default()))
    {
        let is_mean = matches!(row.statistic, Statistic::Group | Statistic::Overall);
        if let (true, Some(_), Some(bound)) = (is_mean, row.finding.value, bound.finding.value) {
            row.finding.note.0.push(clause(bound));
        }
    }
}
