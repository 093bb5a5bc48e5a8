//! scikit-learn's trees, forests and boosted trees, over the encoded columns.

use bytes::{Buf, Bytes};
use serde::{Deserialize, Serialize};

use crate::predict::{Predict, Search, Stored};
use crate::{ModelError, actions::EncodedActions, encoding::Affine, encoding::Encoding};
use effortlab_methods::learn::FitError;
use effortlab_methods::recourse::{ActionSet, Move};
use effortlab_methods::trees::{
    Condition, Ensemble, Link, MAX_NODES, Movable, Problem, SourceNode, Split,
};
use effortlab_numeric::bisect::last_where;
use effortlab_table::population::Population;

/// A node is its input, or -1 for a leaf; its two children; and its threshold or value. All are little-endian.
const NODE_BYTES: usize = 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trees {
    /// The number of nodes in each tree.
    sizes: Vec<usize>,
    base: f64,
    link: Combination,
}

/// How the sum of the leaves becomes a score.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Combination {
    Identity,
    Sigmoid,
    Mean,
}

#[derive(Debug)]
pub struct Forest {
    trees: Trees,
    nodes: Bytes,
    encoding: Encoding,
    ensemble: Ensemble,
}

impl Trees {
    /// The ensemble, in which the inputs that have a scaling here are taken before it.
    fn ensemble(
        &self,
        mut nodes: &[u8],
        scalings: &[Option<Affine>],
    ) -> Result<Ensemble, ModelError> {
        let mut ensemble = Ensemble::new(scalings.len());
        ensemble.base = self.base;
        ensemble.link = match self.link {
            Combination::Identity => Link::Identity,
            Combination::Sigmoid => Link::Sigmoid(1.0),
            Combination::Mean => Link::Mean,
        };
        for size in &self.sizes {
            let own = size
                .checked_mul(NODE_BYTES)
                .and_then(|length| nodes.split_off(..length));
            let own = own.ok_or_else(|| ModelError::damaged("its trees are incomplete"))?;
            let describe = |at: u32| {
                let mut node = own.chunks_exact(NODE_BYTES).nth(at as usize)?;
                let (input, children) = (node.get_i32_le(), [node.get_u32_le(), node.get_u32_le()]);
                let value = node.get_f64_le();
                let Ok(input) = u32::try_from(input) else {
                    return Some(SourceNode::Leaf(value));
                };
                let limit = scalings.get(input as usize)?.map_or(value, |scaling| {
                    last_where(|raw| scaling.apply(raw) <= value)
                });
                let split = Split {
                    input,
                    condition: Condition::AtMost(limit),
                    holds_if_missing: false,
                };
                Some(SourceNode::Split(split, children))
            };
            ensemble
                .add_tree(0, *size, describe)
                .map_err(ModelError::damaged)?;
        }
        Ok(ensemble)
    }
}

impl Forest {
    pub fn new(trees: &Trees, nodes: &Bytes, encoding: &Encoding) -> Result<Self, ModelError> {
        Ok(Self {
            ensemble: trees.ensemble(nodes, &vec![None; encoding.column_names().len()])?,
            trees: trees.clone(),
            nodes: nodes.clone(),
            encoding: encoding.clone(),
        })
    }
}

/// The values of one person after another.
fn by_row(columns: &[Vec<f64>], people: usize) -> Vec<f64> {
    (0..people)
        .flat_map(|row| columns.iter().map(move |column| column[row]))
        .collect()
}

impl Predict for Forest {
    fn raw_scores(&self, people: &Population) -> Result<Vec<f64>, ModelError> {
        Ok(self
            .ensemble
            .scores(&by_row(&self.encoding.columns(people)?, people.len())))
    }

    /// Moves are made in the features' own units, so the thresholds of what can move are unscaled.
    fn search(&self, search: Search) -> Result<(ActionSet, Vec<Move>), ModelError> {
        let (people, names) = (search.people, self.encoding.column_names());
        let actions = EncodedActions::new(&self.encoding, people, search.norm)?;
        let (mut columns, mut movables) = (self.encoding.columns(people)?, Vec::new());
        let mut scalings = vec![None; columns.len()];
        for (action, (slot, scaling)) in actions.set.actions.iter().zip(&actions.inputs) {
            let input = names
                .iter()
                .position(|(_, own)| own == slot)
                .unwrap_or_default();
            columns[input].copy_from_slice(people.feature(action.feature));
            scalings[input] = Some(*scaling).filter(|scaling| *scaling != Affine::IDENTITY);
            movables.push(Movable {
                input,
                levels: None,
            });
        }
        let is_scaled = scalings.iter().any(Option::is_some);
        let unscaled = is_scaled
            .then(|| self.trees.ensemble(&self.nodes, &scalings))
            .transpose()?;
        let problem = Problem {
            ensemble: unscaled.as_ref().unwrap_or(&self.ensemble),
            actions: &actions.set,
            movables: &movables,
            query: search.query,
            accepts: &|score| search.accepts(score),
            prefers_low_scores: false,
            max_nodes: MAX_NODES,
            cancel: search.cancel,
        };
        let moves = problem.solve(&by_row(&columns, people.len()), people.features());
        Ok((actions.set, moves.ok_or(FitError::Interrupted)?))
    }

    fn store(&self) -> Stored {
        Stored::new(&self.trees, self.nodes.to_vec())
    }
}
