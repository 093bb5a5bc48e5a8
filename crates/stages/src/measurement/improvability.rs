//! Who can get accepted by moving, and at what cost; with bounds where an exact search ran out of work.

use effortlab_methods::fairness::measures::PerPerson;
use effortlab_methods::fairness::statistics::{Row, Rules, Sample, Statistic};
use effortlab_methods::recourse::{Certainty, Norm};
use effortlab_model::{Model, Moves};
use effortlab_model::{changeable_groups, immobility};
use effortlab_note::Clause;
use effortlab_note::Search;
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
        note_unfinished(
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
        note_unfinished(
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

/// How many of the searches for what is `sought` ran out of work, in words, if any did.
pub fn unfinished(sought: &str, certainty: &[Certainty]) -> Option<String> {
    let (count, rows) = (
        certainty.iter().filter(|each| is_unfinished(each)).count(),
        certainty.len(),
    );
    (count > 0).then(|| {
        format!("the search for {sought} reached `model.max_nodes` in {count} of {rows} rows")
    })
}

pub fn note_unfinished(sought: &str, certainty: &[Certainty], context: &Context) {
    unfinished(sought, certainty).inspect(|text| context.note("unfinished", text));
}

/// Raises a doubt unless one of the budgets lets somebody move.
pub fn require_moves(
    people: &Population,
    budgets: &[f64],
    context: &Context,
) -> Result<(), StageError> {
    for name in changeable_groups(people) {
        context.note("protected, and improvable all the same", name);
    }
    let largest = budgets.iter().copied().reduce(f64::max);
    context.raise(largest.and_then(|budget| immobility(people, budget)))
}

/// A search that may have missed something, and what it proved all the same.
pub struct Inexact {
    pub search: Search,

    /// Each person's value at the other end of what the search left open, if that is known.
    pub other_end: Option<PerPerson>,
}

impl Inexact {
    /// The same for some of the people, or for all.
    pub fn among(&self, rows: Option<&[usize]>) -> Self {
        let take =
            |values: &PerPerson| rows.map_or_else(|| values.clone(), |rows| values.take(rows));
        Self {
            search: self.search,
            other_end: self.other_end.as_ref().map(take),
        }
    }

    /// Adds the search to the note of each row of `found`, with the bounds that follow from those of the groups' means.
    pub fn note(&self, rows: &mut [Row], sample: &Sample, found: &PerPerson) {
        // Nothing is left out here, so the bounds hold whichever groups a row compares.
        let means = |values| {
            let rows = sample.summarise(values, &Rules::default()).into_iter();
            rows.filter(|row| matches!(row.statistic, Statistic::Group | Statistic::Overall))
        };
        let pairs = self
            .other_end
            .iter()
            .flat_map(|other| means(found).zip(means(other)));
        let ranges =
            pairs.filter_map(|(own, other)| Some((own.finding.value?, other.finding.value?, own)));
        let ranges =
            Vec::from_iter(ranges.map(|(one, other, row)| (row, one.min(other), one.max(other))));
        for row in rows {
            row.finding.note.0.push(Clause::Inexact(self.search));
            let Some(value) = row.finding.value else {
                continue;
            };
            let is_mean = matches!(row.statistic, Statistic::Group | Statistic::Overall);
            let bearing = ranges.iter().filter(|(mean, ..)| {
                mean.grouping == row.grouping && (!is_mean || mean.group == row.group)
            });
            let widest = |width: fn(f64, f64) -> f64| {
                bearing
                    .clone()
                    .map(|(_, low, high)| width(*low, *high))
                    .reduce(f64::max)
            };
            let bounds = match row.statistic {
                _ if is_mean => bearing.clone().next().map(|(_, low, high)| (*low, *high)),
                Statistic::Adjusted => {
                    row.finding.note.0.push(Clause::EitherWay);
                    None
                }
                // All means are off in one direction, so a difference of two is off by no more than one of them.
                Statistic::Gap | Statistic::Deviation => widest(|low, high| high - low)
                    .map(|width| ((value - width).max(0.0), value + width)),
                _ => widest(|low, high| if low == high { 1.0 } else { high / low })
                    .filter(|factor| factor.is_finite())
                    .map(|factor| (value / factor, value * factor)),
            };
            row.finding.note.0.extend(match bounds {
                // The words of that search say that the value is the lower bound.
                Some((_, high)) if is_mean && self.search == Search::BestMove => {
                    vec![Clause::AtMost(high)]
                }
                Some((low, high)) => vec![Clause::AtLeast(low), Clause::AtMost(high)],
                None => Vec::new(),
            });
        }
    }
}
