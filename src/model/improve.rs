//! Putting a model and a population to the best-move search.

use std::convert::Infallible;

use rayon::prelude::*;

use super::{Encoding, Model, ModelError, Norm, Scorer, black_box, encoding::Affine};
use crate::{
    learn::{
        inputs::Inputs,
        matrix::Matrix,
        moves::{Freedom, Landscape, Movable, Starts, Terrain},
        network::{BLOCK, Pass, Surface},
        tree::Tree,
    },
    numeric::special::sigmoid,
    table::population::{Direction, Population},
};

/// Where everybody's best move takes them.
pub struct Improvement {
    /// What the model gives the moved people; never worse than before.
    pub scores: Vec<f64>,
    /// Every feature after the move, coded, by `[feature][row]`.
    pub features: Vec<Vec<f64>>,
    /// If not, a better move may exist, and the scores are a lower bound.
    pub exact: bool,
}

/// The least effort that gets each person accepted.
pub struct Recourse {
    /// 0 for those accepted as they are, `None` for those with no way in.
    pub efforts: Vec<Option<f64>>,
    /// If not, a smaller move may exist, and the efforts are an upper bound.
    pub exact: bool,
}

/// Improvable features, and the moves that they allow.
#[derive(Clone)]
pub(super) struct Levers {
    pub features: Vec<usize>,
    pub freedom: Freedom,
}

impl Levers {
    pub fn all(people: &Population, norm: Norm) -> Result<Self, ModelError> {
        let improvable = people
            .roles()
            .features
            .iter()
            .enumerate()
            .filter_map(|(at, feature)| {
                let direction = feature.improvable?;
                let movable = Movable {
                    unit: feature.unit,
                    step: feature.step,
                    min: feature.min.unwrap_or(f64::NEG_INFINITY),
                    max: feature.max.unwrap_or(f64::INFINITY),
                    may_rise: direction != Direction::Down,
                    may_fall: direction != Direction::Up,
                };
                Some((at, movable))
            });
        let (features, movables): (Vec<usize>, _) = improvable.unzip();
        if features.is_empty() {
            return Err(ModelError::NothingImprovable);
        }
        Ok(Self {
            features,
            freedom: Freedom { movables, norm },
        })
    }

    /// Those that can change a score, each with its numeric input and scaling.
    pub fn seen_by(
        self,
        encoding: &Encoding,
        people: &Population,
    ) -> Result<(Self, Vec<(usize, Affine)>), ModelError> {
        let freedom = Freedom {
            movables: Vec::new(),
            norm: self.freedom.norm,
        };
        let (mut seen, mut numbers) = (
            Self {
                features: Vec::new(),
                freedom,
            },
            Vec::new(),
        );
        for (feature, movable) in self.features.into_iter().zip(self.freedom.movables) {
            if let Some(number) = encoding.number_behind(people, feature)? {
                seen.features.push(feature);
                seen.freedom.movables.push(movable);
                numbers.push(number);
            }
        }
        Ok((seen, numbers))
    }

    /// These rows as a landscape that holds just them knows them. Their budgets are left to the search.
    fn starts(&self, people: &Population, rows: &[u32], heights: Vec<f64>) -> Starts {
        let value =
            |lever: usize, at: usize| people.feature(self.features[lever])[rows[at] as usize];
        Starts {
            people: (0..rows.len() as u32).collect(),
            values: Matrix::from_fn(self.features.len(), rows.len(), value),
            heights,
            budgets: vec![0.0; rows.len()],
        }
    }

    /// Every feature of these people after a move each.
    fn apply(
        &self,
        people: &Population,
        moves: impl IntoIterator<Item = impl IntoIterator<Item = f64>>,
    ) -> Vec<Vec<f64>> {
        let mut features = people.features().to_vec();
        for (row, step) in moves.into_iter().enumerate() {
            for ((feature, movable), change) in
                self.features.iter().zip(&self.freedom.movables).zip(step)
            {
                features[*feature][row] = movable.after(features[*feature][row], change);
            }
        }
        features
    }
}

/// Something to find out about each person on any landscape.
trait Search: Sync {
    type Finding: Send;

    /// A finding per person, and whether all are exact. `accepts` judges a height.
    fn run<L: Landscape>(
        &self,
        freedom: &Freedom,
        landscape: &mut L,
        starts: Starts,
        accepts: impl Fn(f64) -> bool,
    ) -> Result<(Vec<Self::Finding>, bool), L::Error>;
}

struct BestMove {
    budget: f64,
}

impl Search for BestMove {
    type Finding = Vec<f64>;

    fn run<L: Landscape>(
        &self,
        freedom: &Freedom,
        landscape: &mut L,
        mut starts: Starts,
        _: impl Fn(f64) -> bool,
    ) -> Result<(Vec<Vec<f64>>, bool), L::Error> {
        starts.budgets.fill(self.budget);
        let mut moves = Matrix::default();
        let exact = freedom.best_moves(landscape, &starts, &mut moves)?;
        Ok((
            (0..moves.columns())
                .map(|at| moves.column(at).collect())
                .collect(),
            exact,
        ))
    }
}

struct LeastEffort;

impl Search for LeastEffort {
    type Finding = Option<f64>;

    fn run<L: Landscape>(
        &self,
        freedom: &Freedom,
        landscape: &mut L,
        starts: Starts,
        accepts: impl Fn(f64) -> bool,
    ) -> Result<(Vec<Option<f64>>, bool), L::Error> {
        freedom.least_efforts(landscape, &starts, accepts)
    }
}

impl Model {
    /// Everybody's best move within the budget. The population says which features may move, and how.
    pub fn improve(
        &self,
        people: &Population,
        budget: f64,
        norm: Norm,
    ) -> Result<Improvement, ModelError> {
        let (levers, moves, exact) = self.search(people, norm, &BestMove { budget })?;
        let mut features = levers.apply(people, moves);
        let before = self.predict(people)?;
        let mut scores =
            self.predict(&people.with_values(features.clone(), people.labels().to_vec())?)?;
        // A move too small to matter can lose to rounding.
        for (row, (score, before)) in scores.iter_mut().zip(before).enumerate() {
            if self.benefit(*score) < self.benefit(before) {
                *score = before;
                levers
                    .features
                    .iter()
                    .for_each(|feature| features[*feature][row] = people.feature(*feature)[row]);
            }
        }
        Ok(Improvement {
            scores,
            features,
            exact,
        })
    }

    /// The size of the least move that gets each person accepted.
    pub fn recourse(&self, people: &Population, norm: Norm) -> Result<Recourse, ModelError> {
        if !self.is_classifier() {
            return Err(ModelError::NotAClassifier);
        }
        let (_, efforts, exact) = self.search(people, norm, &LeastEffort)?;
        Ok(Recourse { efforts, exact })
    }

    fn search<S: Search>(
        &self,
        people: &Population,
        norm: Norm,
        search: &S,
    ) -> Result<(Levers, Vec<S::Finding>, bool), ModelError> {
        match &self.scorer {
            Scorer::Column(_) => Err(ModelError::CannotMove),
            Scorer::Program(_) => {
                let (levers, rows) = (
                    Levers::all(people, norm)?,
                    Vec::from_iter(0..people.len() as u32),
                );
                let mut soundings = Soundings {
                    model: self,
                    people,
                    levers: &levers,
                };
                let starts = levers.starts(people, &rows, soundings.benefits(people)?);
                // Turning a benefit once more gives the score back.
                let accepts = |benefit| self.accepts(self.benefit(benefit));
                let (findings, exact) =
                    search.run(&levers.freedom, &mut soundings, starts, accepts)?;
                Ok((levers, findings, exact))
            }
            Scorer::Network(encoding, network) => {
                in_blocks(encoding, people, norm, |levers, numbers, inputs, rows| {
                    let (mut plain, mut moved) = (Pass::default(), Pass::default());
                    network.run(&inputs, &mut plain);
                    let (slots, sizes): (Vec<usize>, Vec<f64>) = (numbers
                        .iter()
                        .zip(&levers.freedom.movables))
                    .map(|((slot, scaling), movable)| (*slot, movable.unit / scaling.spread))
                    .unzip();
                    let mut surface =
                        Surface::new(network, &plain.entry, &slots, &sizes, &mut moved);
                    let starts = levers.starts(people, rows, plain.output().to_vec());
                    search.run(&levers.freedom, &mut surface, starts, |log_odds| {
                        self.accepts(sigmoid(log_odds))
                    })
                })
            }
            Scorer::Tree(encoding, tree) => {
                in_blocks(encoding, people, norm, |levers, numbers, inputs, rows| {
                    let starts = levers.starts(people, rows, tree.outputs(&inputs));
                    let mut terraces = Terraces {
                        tree,
                        inputs,
                        values: starts.values.clone(),
                        movables: &levers.freedom.movables,
                        numbers,
                    };
                    search.run(&levers.freedom, &mut terraces, starts, |score| {
                        self.accepts(score)
                    })
                })
            }
        }
    }
}

/// Searches a model of ours a block of people at a time, on all threads.
fn in_blocks<F: Send>(
    encoding: &Encoding,
    people: &Population,
    norm: Norm,
    search: impl Fn(&Levers, &[(usize, Affine)], Inputs, &[u32]) -> Result<(Vec<F>, bool), Infallible>
    + Sync,
) -> Result<(Levers, Vec<F>, bool), ModelError> {
    let inputs = encoding.encode(people)?;
    let (levers, numbers) = Levers::all(people, norm)?.seen_by(encoding, people)?;
    let blocks = inputs.blocks(BLOCK).into_par_iter();
    let blocks: Vec<(Vec<F>, bool)> = blocks
        .map(|rows| search(&levers, &numbers, inputs.take(&rows), &rows))
        .collect::<Result<_, _>>()?;
    let exact = blocks.iter().all(|(_, exact)| *exact);
    Ok((
        levers,
        blocks
            .into_iter()
            .flat_map(|(findings, _)| findings)
            .collect(),
        exact,
    ))
}

/// A tree's scores around some people.
struct Terraces<'a> {
    tree: &'a Tree,
    inputs: Inputs,
    /// The movable features before scaling, so that a moved value meets a threshold exactly as in `predict`.
    values: Matrix,
    movables: &'a [Movable],
    numbers: &'a [(usize, Affine)],
}

impl Landscape for Terraces<'_> {
    type Error = Infallible;

    fn terrain(&self) -> Terrain<'_> {
        Terrain::Rough
    }

    fn appetite(&self) -> usize {
        BLOCK
    }

    fn heights(
        &mut self,
        people: &[u32],
        moves: &Matrix,
        heights: &mut Vec<f64>,
    ) -> Result<(), Infallible> {
        let mut moved = self.inputs.take(people);
        for (lever, (movable, (slot, scaling))) in
            self.movables.iter().zip(self.numbers).enumerate()
        {
            for ((cell, person), change) in moved
                .numbers
                .row_mut(*slot)
                .iter_mut()
                .zip(people)
                .zip(moves.row(lever))
            {
                *cell =
                    scaling.apply(movable.after(self.values[(lever, *person as usize)], *change));
            }
        }
        *heights = self.tree.outputs(&moved);
        Ok(())
    }
}

/// A program's scores around some people, turned so that higher is better.
struct Soundings<'a> {
    model: &'a Model,
    people: &'a Population,
    levers: &'a Levers,
}

impl Soundings<'_> {
    fn benefits(&self, people: &Population) -> Result<Vec<f64>, ModelError> {
        let scores = self.model.predict(people)?;
        Ok(scores
            .into_iter()
            .map(|score| self.model.benefit(score))
            .collect())
    }
}

impl Landscape for Soundings<'_> {
    type Error = ModelError;

    fn terrain(&self) -> Terrain<'_> {
        Terrain::Rough
    }

    /// The last person's trials come on top of this, and should not spill into a batch of their own.
    fn appetite(&self) -> usize {
        black_box::BATCH * 9 / 10
    }

    fn heights(
        &mut self,
        people: &[u32],
        moves: &Matrix,
        heights: &mut Vec<f64>,
    ) -> Result<(), ModelError> {
        let people = self
            .people
            .take(&people.iter().map(|row| *row as usize).collect::<Vec<_>>());
        let features = self
            .levers
            .apply(&people, (0..moves.columns()).map(|at| moves.column(at)));
        *heights = self.benefits(&people.with_values(features, people.labels().to_vec())?)?;
        Ok(())
    }
}
