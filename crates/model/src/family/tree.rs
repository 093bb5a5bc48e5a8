//! Decision trees.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::Faults;
use crate::fit::{Fit, Learns, Runtime, Trained, Training};
use crate::predict::{Predict, Search, Stored};
use crate::{ModelError, actions::EncodedActions, decision::Accept, encoding::Encoding};
use effortlab_methods::learn::{FitError, tree};
use effortlab_methods::recourse::{ActionSet, Move};
use effortlab_methods::trees::{Movable, Problem};
use effortlab_numeric::bisect::last_where;
use effortlab_table::population::Population;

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
    /// Which scores a classifier accepts, such as `{at_least: 0.7}` or `{share: 0.3}`. Default `{at_least: 0.5}`.
    #[serde(default)]
    accept: Option<Accept>,
}

fn one() -> usize {
    1
}

impl Fit for Tree {
    fn learns(&self) -> Learns {
        Learns::Either
    }

    fn accept(&self) -> Option<Accept> {
        self.accept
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

    /// Searches the tree as an ensemble of one, whose improvable inputs are not scaled.
    fn search(&self, search: Search) -> Result<(ActionSet, Vec<Move>), ModelError> {
        let (Self(encoding, tree), people) = (self, search.people);
        let actions = EncodedActions::new(encoding, people, search.norm)?;
        let mut inputs = encoding.encode(people)?;
        for (action, (slot, _)) in actions.set.actions.iter().zip(&actions.inputs) {
            inputs
                .numbers
                .row_mut(*slot)
                .copy_from_slice(people.feature(action.feature));
        }
        let unscaled = |number: usize, threshold: f64| {
            let moved = actions.inputs.iter().find(|(slot, _)| *slot == number);
            moved.map_or(threshold, |(_, scaling)| {
                last_where(|value| scaling.apply(value) <= threshold)
            })
        };
        let row = |person| {
            inputs
                .numbers
                .column(person)
                .chain(inputs.codes_of(person).iter().map(|code| f64::from(*code)))
        };
        let problem = Problem {
            ensemble: &tree
                .to_ensemble(&encoding.layout(), unscaled)
                .map_err(ModelError::damaged)?,
            actions: &actions.set,
            movables: &Vec::from_iter(actions.inputs.iter().map(|(input, _)| Movable {
                input: *input,
                levels: None,
            })),
            query: search.query,
            accepts: &|score| search.accepts(score),
            prefers_low_scores: false,
            max_nodes: u64::MAX,
            cancel: search.cancel,
        };
        let moves = problem.solve(
            &Vec::from_iter((0..people.len()).flat_map(row)),
            people.features(),
        );
        Ok((actions.set, moves.ok_or(FitError::Interrupted)?))
    }

    fn store(&self) -> Stored {
        Stored::new(&Description { tree: self }, Vec::new())
    }

    fn encoding(&self) -> Option<&Encoding> {
        Some(&self.0)
    }
}
