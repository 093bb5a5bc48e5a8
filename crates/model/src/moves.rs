//! Asks a model how people can move: for the best score, for acceptance within a budget, or with the least effort.

use super::{Model, ModelError, predict::Search};
use effortlab_methods::recourse::{Certainty, Norm, Query};
use effortlab_table::population::Population;

/// Everybody's counterfactual.
pub struct Moves {
    /// Every feature after the move, coded, by `[feature][row]`.
    pub features: Vec<Vec<f64>>,
    /// Of the least move: 0 for those already accepted, `None` for those who were found no recourse.
    pub efforts: Vec<Option<f64>>,
    pub certainty: Vec<Certainty>,
}

impl Moves {
    fn none(people: &Population) -> Self {
        Self {
            features: people.features().to_vec(),
            efforts: vec![None; people.len()],
            certainty: vec![Certainty::Exact; people.len()],
        }
    }

    /// Whether nobody can have a better move.
    pub fn is_exact(&self) -> bool {
        (self.certainty.iter()).all(|certainty| *certainty == Certainty::Exact)
    }

    /// Gives one person the features that they have in `source`.
    pub(super) fn set(&mut self, row: usize, source: &[Vec<f64>]) {
        for (own, source) in self.features.iter_mut().zip(source) {
            own[row] = source[row];
        }
    }
}

impl Model {
    /// Everybody's best move within the budget, and their score after it, which is never worse than before.
    /// The population says which features may move, and how.
    pub fn improve(
        &self,
        people: &Population,
        budget: f64,
        norm: Norm,
    ) -> Result<(Moves, Vec<f64>), ModelError> {
        let mut moves = self.moves(people, norm, Query::BestMove { budget })?;
        let before = self.predict(people)?;
        let mut scores = self.predict_with(people, &moves.features)?;
        // A move too small to matter can lose to rounding.
        for (row, (score, before)) in scores.iter_mut().zip(before).enumerate() {
            if self.benefit(*score) < self.benefit(before) {
                *score = before;
                moves.set(row, people.features());
            }
        }
        Ok((moves, scores))
    }

    /// A move within the budget for each of these rejected people, and whether it gets them accepted.
    pub fn any_moves(
        &self,
        people: &Population,
        budget: f64,
        norm: Norm,
    ) -> Result<(Moves, Vec<bool>), ModelError> {
        let moves = self.moves(people, norm, Query::AnyMove { budget })?;
        let scores = self.predict_with(people, &moves.features)?;
        Ok((moves, self.decisions(&scores)))
    }

    /// The least move that gets each person accepted.
    pub fn recourse(&self, people: &Population, norm: Norm) -> Result<Moves, ModelError> {
        let Some(groups) = self.by_threshold(people)? else {
            return match self.is_classifier() {
                true => self.moves(people, norm, Query::LeastEffort),
                false => Err(ModelError::NotAClassifier),
            };
        };
        let mut all = Moves::none(people);
        for (rows, model) in groups {
            let own = model.recourse(&people.take(&rows), norm)?;
            for (at, row) in rows.into_iter().enumerate() {
                (all.efforts[row], all.certainty[row]) = (own.efforts[at], own.certainty[at]);
                (all.features.iter_mut().zip(&own.features))
                    .for_each(|(all, own)| all[row] = own[at]);
            }
        }
        Ok(all)
    }

    /// These people's scores with other features.
    pub(super) fn predict_with(
        &self,
        people: &Population,
        features: &[Vec<f64>],
    ) -> Result<Vec<f64>, ModelError> {
        self.predict(&people.with_values(features.to_vec(), people.labels().to_vec())?)
    }

    /// Where a feature's unit differs by group, each class of people with equal units is searched alone.
    fn moves(&self, people: &Population, norm: Norm, query: Query) -> Result<Moves, ModelError> {
        let mut all = Moves::none(people);
        let mut search = |people: &Population, rows: &[usize]| {
            let (set, moves) = self.predictor.search(Search {
                people,
                norm,
                query,
                rule: self.rule,
                cancel: &self.cancel,
            })?;
            for (&row, found) in rows.iter().zip(moves) {
                (all.efforts[row], all.certainty[row]) = (found.effort, found.certainty);
                set.place(&mut all.features, row, &found);
            }
            Ok::<(), ModelError>(())
        };
        match people.unit_classes()? {
            Some(classes) => {
                (classes.iter()).try_for_each(|class| search(&class.people, &class.rows))?
            }
            None => search(people, &Vec::from_iter(0..people.len()))?,
        }
        Ok(all)
    }
}
