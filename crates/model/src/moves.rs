//! Asks a model how people can move: for the best score, for acceptance within a budget, or with the least effort.

use super::{Model, ModelError, predict::Search};
use crate::{actions::action_set, choices::Choice};
use effortlab_methods::recourse::affords;
use effortlab_methods::recourse::{Certainty, Norm, Query};
use effortlab_table::population::Population;
use itertools::{Itertools, iproduct, izip};

/// Each combination of levels takes a search of its own.
const MAX_COMBINATIONS: usize = 4096;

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

    /// Gives one person the move of somebody in `source`.
    fn copy(&mut self, row: usize, source: &Self, at: usize) {
        (self.efforts[row], self.certainty[row]) = (source.efforts[at], source.certainty[at]);
        (self.features.iter_mut().zip(&source.features))
            .for_each(|(own, theirs)| own[row] = theirs[at]);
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
                true if self.predictor.gives_chances() => Err(ModelError::Randomised),
                true => self.moves(people, norm, Query::LeastEffort),
                false => Err(ModelError::NotAClassifier),
            };
        };
        let mut all = Moves::none(people);
        for (rows, model) in groups {
            let own = model.recourse(&people.take(&rows), norm)?;
            (rows.iter().enumerate()).for_each(|(at, row)| all.copy(*row, &own, at));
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
        let Some(classes) = people.unit_classes()? else {
            return self.moves_with_choices(people, norm, query);
        };
        let mut all = Moves::none(people);
        for class in classes {
            let own = self.moves_with_choices(&class.people, norm, query)?;
            (class.rows.iter().enumerate()).for_each(|(at, row)| all.copy(*row, &own, at));
        }
        Ok(all)
    }

    /// Tries each combination of the improvable categories' levels, and searches the numbers with what is left.
    fn moves_with_choices(
        &self,
        people: &Population,
        norm: Norm,
        query: Query,
    ) -> Result<Moves, ModelError> {
        let (choices, mut best) = (
            Choice::all(people.roles()),
            self.moves_of_numbers(people, norm, query)?,
        );
        if choices.is_empty() {
            return Ok(best);
        }
        let count = choices.iter().fold(1_usize, |count, choice| {
            count.saturating_mul(choice.levels.len())
        });
        if count > MAX_COMBINATIONS {
            return Err(ModelError::TooManyChoices {
                count,
                limit: MAX_COMBINATIONS,
            });
        }
        let own_levels = |row| {
            Vec::from_iter(
                choices
                    .iter()
                    .map(|choice| choice.level(people.features(), row)),
            )
        };
        let own_levels = Vec::from_iter((0..people.len()).map(own_levels));
        let unknown = Vec::from_iter(
            choices
                .iter()
                .map(|choice| self.predictor.unknown_levels(people, choice.features[0])),
        );
        let mut scores = self.predict_with(people, &best.features)?;
        for targets in choices
            .iter()
            .map(|choice| 0..choice.levels.len())
            .multi_cartesian_product()
        {
            let cost = |row: usize| {
                let parts = izip!(&choices, &own_levels[row], &targets, &unknown).map(
                    |(choice, own, to, unknown)| match own {
                        // A missing level stays missing, which the first level stands for.
                        None => (*to == 0).then_some(None),
                        Some(own) if own == to => Some(None),
                        Some(own) => choice
                            .cost(*own, *to)
                            .filter(|_| !unknown.contains(to))
                            .map(Some),
                    },
                );
                let parts =
                    Vec::from_iter(parts.collect::<Option<Vec<_>>>()?.into_iter().flatten());
                let cost = norm.of(parts.iter().copied());
                let is_worth_it = match query {
                    Query::LeastEffort => best.efforts[row].is_none_or(|effort| cost < effort),
                    Query::AnyMove { .. } if self.accepts(scores[row]) => false,
                    Query::AnyMove { budget } | Query::BestMove { budget } => affords(budget, cost),
                };
                (is_worth_it && !parts.is_empty()).then_some((cost.to_bits(), row))
            };
            for (cost, rows) in (0..people.len())
                .filter_map(cost)
                .into_group_map()
                .into_iter()
                .sorted()
            {
                let (cost, movers) = (f64::from_bits(cost), people.take(&rows));
                let mut features = movers.features().to_vec();
                for ((at, row), (index, choice)) in
                    iproduct!(rows.iter().enumerate(), choices.iter().enumerate())
                {
                    let values = choice.features.iter().zip(&choice.levels[targets[index]]);
                    values
                        .filter(|_| own_levels[*row][index].is_some())
                        .for_each(|(feature, value)| features[*feature][at] = *value);
                }
                let movers = movers.with_values(features, movers.labels().to_vec())?;
                let mut found = self.moves_of_numbers(&movers, norm, query.after(norm, cost))?;
                let found_scores = self.predict_with(&movers, &found.features)?;
                for (at, row) in rows.into_iter().enumerate() {
                    let in_all = |effort: f64| norm.of([cost, effort]);
                    found.efforts[at] = found.efforts[at].map(in_all);
                    let certainty = best.certainty[row].and(found.certainty[at], in_all);
                    let is_better = match query {
                        Query::LeastEffort => found.efforts[at].is_some_and(|effort| {
                            best.efforts[row].is_none_or(|best| effort < best)
                        }),
                        Query::AnyMove { .. } => self.accepts(found_scores[at]),
                        Query::BestMove { .. } => {
                            self.benefit(found_scores[at]) > self.benefit(scores[row])
                        }
                    };
                    if is_better {
                        best.copy(row, &found, at);
                        scores[row] = found_scores[at];
                    }
                    best.certainty[row] = certainty;
                }
            }
        }
        if let Query::LeastEffort = query {
            for (certainty, effort) in best.certainty.iter_mut().zip(&best.efforts) {
                if matches!((*certainty, effort), (Certainty::Unfinished { least_effort }, Some(effort)) if *effort <= least_effort)
                {
                    *certainty = Certainty::Exact;
                }
            }
        }
        Ok(best)
    }

    fn moves_of_numbers(
        &self,
        people: &Population,
        norm: Norm,
        query: Query,
    ) -> Result<Moves, ModelError> {
        let mut all = Moves::none(people);
        if self.score_column().is_none() && action_set(people, norm)?.actions.is_empty() {
            let decisions = self.decisions(&self.predict(people)?);
            all.efforts = decisions.iter().map(|is_in| is_in.then_some(0.0)).collect();
            return Ok(all);
        }
        let (set, moves) = self.predictor.search(Search {
            people,
            norm,
            query,
            rule: self.rule,
            cancel: &self.supervisor.cancel,
        })?;
        for (row, found) in moves.iter().enumerate() {
            (all.efforts[row], all.certainty[row]) = (found.effort, found.certainty);
            set.place(&mut all.features, row, found);
        }
        Ok(all)
    }
}
