//! Decision trees.

use std::{convert::Infallible, sync::Arc};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::learn::{dataset::Inputs, network::BLOCK, tree};
use crate::model::actions::{EncodedActions, search_in_blocks};
use crate::model::fit::{Fit, Learns, Runtime, Trained, Training};
use crate::model::predict::{Predict, Search, Stored};
use crate::model::{ModelError, encoding::Encoding, error::Faults};
use crate::numeric::matrix::Matrix;
use crate::recourse::{ActionSet, ScoreFn, Solution};
use crate::table::population::Population;

/// A CART decision tree: a classifier if the label has a `favourable` value, else a regressor.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub struct Tree {
    /// Maximum depth of the tree; no limit if left out.
    #[serde(default)]
    max_depth: Option<usize>,
    /// Minimum number of rows in a leaf, at least 1; under `count`, of people.
    #[serde(default = "one")]
    min_leaf: usize,
}

fn one() -> usize {
    1
}

impl Fit for Tree {
    fn learns(&self) -> Learns {
        Learns::Either
    }

    fn check(&self, faults: &mut Faults) {
        faults.positive("model.min_leaf", self.min_leaf as f64);
    }

    fn fit(&self, training: &Training) -> Result<Trained, ModelError> {
        let (encoding, dataset) = training.encode()?;
        let stop = tree::StoppingRule {
            max_depth: self.max_depth.unwrap_or(usize::MAX),
            min_leaf: self.min_leaf,
        };
        let tree = tree::Tree::fit(&encoding.layout(), &dataset, stop, training.progress)?;
        Ok(Trained::new(TreeModel(encoding, tree)))
    }

    fn load(&self, stored: Stored, _: Runtime) -> Result<Arc<dyn Predict>, ModelError> {
        let Description::<TreeModel> { tree } = stored.read()?;
        match tree.1.fits(&tree.0.layout()) {
            true => Ok(Arc::new(tree)),
            false => Err(ModelError::damaged("its tree does not fit its inputs")),
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
struct TreeModel(Encoding, tree::Tree);

#[derive(Serialize, Deserialize)]
struct Description<T> {
    tree: T,
}

impl Predict for TreeModel {
    fn raw_scores(&self, people: &Population) -> Result<Vec<f64>, ModelError> {
        Ok(self.1.outputs(&self.0.encode(people)?))
    }

    fn search(&self, search: Search) -> Result<(ActionSet, Solution), ModelError> {
        let Self(encoding, tree) = self;
        search_in_blocks(encoding, search, |actions, inputs, rows| {
            let scores = tree.outputs(&inputs);
            let starts = actions.set.starts(search.people.features(), rows, scores);
            let values = starts.values.clone();
            let mut scorer = TreeScorer {
                tree,
                inputs,
                values,
                actions,
            };
            let accepts = |score| search.accepts(score);
            (search.query).solve(&actions.set, &mut scorer, starts, accepts)
        })
    }

    fn store(&self) -> Stored {
        Stored::new(&Description { tree: self }, Vec::new())
    }

    fn encoding(&self) -> Option<&Encoding> {
        Some(&self.0)
    }
}

/// A tree's score as a function of some people's moves.
struct TreeScorer<'a> {
    tree: &'a tree::Tree,
    inputs: Inputs,
    /// The improvable features before scaling, so that a moved value meets a threshold exactly as in `predict`.
    values: Matrix,
    actions: &'a EncodedActions,
}

impl ScoreFn for TreeScorer<'_> {
    type Error = Infallible;

    fn batch_size(&self) -> usize {
        BLOCK
    }

    fn scores(
        &mut self,
        people: &[u32],
        moves: &Matrix,
        scores: &mut Vec<f64>,
    ) -> Result<(), Infallible> {
        let mut moved = self.inputs.take(people);
        let actions = self.actions.set.actions.iter().zip(&self.actions.inputs);
        for (at, (action, (slot, scaling))) in actions.enumerate() {
            let cells = moved.numbers.row_mut(*slot).iter_mut();
            for ((cell, person), change) in cells.zip(people).zip(moves.row(at)) {
                *cell = scaling.apply(action.after(self.values[(at, *person as usize)], *change));
            }
        }
        *scores = self.tree.outputs(&moved);
        Ok(())
    }
}
