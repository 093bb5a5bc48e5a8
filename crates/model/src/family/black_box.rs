//! The search for moves under a model of which only the scores are known.

use crate::predict::{Predict, Search};
use crate::{ModelError, actions::action_set, decision::benefit};
use effortlab_methods::recourse::{ActionSet, Move, Query, ScoreFn};
use effortlab_numeric::matrix::Matrix;
use effortlab_table::population::Population;

/// The most rows that a program gets at once.
pub const BATCH: usize = 250_000;

/// `serves` says whether the program keeps running between batches.
pub fn search(
    model: &dyn Predict,
    search: Search,
    serves: bool,
) -> Result<(ActionSet, Vec<Move>), ModelError> {
    let Search { people, query, .. } = search;
    let actions = action_set(people, search.norm)?;
    let mut scorer = ProgramScorer {
        model,
        search,
        actions: &actions,
        stops_at_acceptance: match query {
            Query::BestMove { .. } => false,
            Query::AnyMove { .. } => true,
            Query::LeastEffort => serves,
        },
    };
    let rows = Vec::from_iter(0..people.len() as u32);
    let starts = actions.starts(people.features(), &rows, scorer.benefits(people)?);
    let accepts = |signed| search.accepts(benefit(search.rule, signed));
    let moves = query.solve(&actions, &mut scorer, starts, accepts)?;
    Ok((actions, moves))
}

/// Its scores are signed so that higher is better.
struct ProgramScorer<'a> {
    model: &'a dyn Predict,
    search: Search<'a>,
    actions: &'a ActionSet,
    stops_at_acceptance: bool,
}

impl ProgramScorer<'_> {
    fn benefits(&self, people: &Population) -> Result<Vec<f64>, ModelError> {
        let signed = |score| benefit(self.search.rule, score);
        Ok(self.model.scores(people)?.into_iter().map(signed).collect())
    }
}

impl ScoreFn for ProgramScorer<'_> {
    type Error = ModelError;

    /// The last person's candidates come on top of this, and should not spill into a batch of their own.
    fn batch_size(&self) -> usize {
        BATCH * 9 / 10
    }

    fn scores(
        &mut self,
        people: &[u32],
        moves: &Matrix,
        scores: &mut Vec<f64>,
    ) -> Result<(), ModelError> {
        let rows = Vec::from_iter(people.iter().map(|row| *row as usize));
        let people = self.search.people.take(&rows);
        let moves = (0..moves.columns()).map(|at| moves.column(at));
        let features = self.actions.apply(people.features(), moves);
        *scores = self.benefits(&people.with_values(features, people.labels().to_vec())?)?;
        Ok(())
    }

    fn is_enough(&self, score: f64) -> bool {
        self.stops_at_acceptance && self.search.accepts(benefit(self.search.rule, score))
    }
}
