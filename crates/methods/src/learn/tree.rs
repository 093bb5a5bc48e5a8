//! CART trees. On labels of 0 and 1 the squared error is half the Gini impurity, so one algorithm
//! grows regression and classification trees alike, and a leaf's mean is its favourable share.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::dataset::{Dataset, Input, Inputs, Layout};
use super::{FitError, ProgressFn};
use crate::trees::{self, DamagedTree, Ensemble, SourceNode, Split};
use effortlab_numeric::sum::{dot, sum};
use effortlab_numeric::weights::Weights;

/// Splits whose gains differ by less than this share of a node's squared error are tied: the same
/// split by two features adds the same labels in two orders.
const TIE: f64 = 1e-12;

/// The test at a split. Those for whom it holds take the second branch.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Condition {
    Above { number: usize, threshold: f64 },
    Is { category: usize, slot: u32 },
}

impl Condition {
    fn holds(&self, inputs: &Inputs, person: usize) -> bool {
        match *self {
            Self::Above { number, threshold } => inputs.numbers[(number, person)] > threshold,
            Self::Is { category, slot } => inputs.codes_of(person)[category] == slot,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Node {
    Leaf(f64),
    /// The position of the first branch; the second follows it.
    Split(Condition, usize),
}

/// When to stop splitting.
#[derive(Clone, Copy, Debug)]
pub struct StoppingRule {
    pub max_depth: usize,
    /// People under counts, and otherwise rows.
    pub min_leaf: usize,
}

/// A fitted tree, its root first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tree(Vec<Node>);

impl Tree {
    /// Grows a tree. Of tied splits it takes the first input, and then the lowest threshold.
    pub fn fit(
        layout: &Layout,
        dataset: &Dataset,
        stop: StoppingRule,
        progress: ProgressFn,
    ) -> Result<Self, FitError> {
        let all_weights = dataset.weights.on_grid(52);
        let mut nodes = vec![Node::Leaf(0.0)];
        let mut open = vec![(0, 0, (0..dataset.labels.len()).collect::<Vec<usize>>())];
        while let Some((at, depth, people)) = open.pop() {
            if !progress(0, 1) {
                return Err(FitError::Interrupted);
            }
            let labels: Vec<f64> = people
                .iter()
                .map(|person| dataset.labels[*person])
                .collect();
            let weights = all_weights.take(people.iter().copied());
            let weight = weights.total(people.len());
            let is_pure = labels.iter().all(|label| *label == labels[0]);
            let mean = match labels.first() {
                // Multiplying by a weight and dividing again may not give the label back.
                Some(label) if is_pure && weights != Weights::Equal => *label,
                _ => weights.sum(&labels) / weight,
            };
            nodes[at] = Node::Leaf(mean);
            if depth >= stop.max_depth || is_pure {
                continue;
            }
            let residuals: Vec<f64> = labels.iter().map(|label| label - mean).collect();
            let weighted = weights.times(&residuals);
            let node = Splitting {
                inputs: &dataset.inputs,
                people: &people,
                tie: TIE * dot(&weighted, &residuals),
                total: sum(&weighted),
                residuals: &weighted,
                weights,
                weight,
                min_leaf: stop.min_leaf.max(1),
            };
            if let Some(condition) = node.best(layout) {
                let (yes, no) = people
                    .iter()
                    .partition(|person| condition.holds(&dataset.inputs, **person));
                nodes[at] = Node::Split(condition, nodes.len());
                open.extend([
                    (nodes.len(), depth + 1, no),
                    (nodes.len() + 1, depth + 1, yes),
                ]);
                nodes.extend([Node::Leaf(0.0); 2]);
            }
        }
        Ok(Self(nodes))
    }

    /// Whether a tree that was read from elsewhere leads everybody to a leaf.
    pub fn fits(&self, layout: &Layout) -> bool {
        let sound = |(at, node): (usize, &Node)| match *node {
            Node::Leaf(_) => true,
            Node::Split(_, first) if first <= at || first >= self.0.len() - 1 => false,
            Node::Split(Condition::Above { number, .. }, _) => number < layout.numbers,
            Node::Split(Condition::Is { category, .. }, _) => category < layout.blanks.len(),
        };
        !self.0.is_empty() && self.0.iter().enumerate().all(sound)
    }

    /// The same tree, on the numbers and then the categories' codes. `threshold` may rewrite one for a number.
    pub fn to_ensemble(
        &self,
        layout: &Layout,
        threshold: impl Fn(usize, f64) -> f64,
    ) -> Result<Ensemble, DamagedTree> {
        let describe = |at: usize| {
            let (input, condition, children) = match *self.0.get(at)? {
                Node::Leaf(mean) => return Some(SourceNode::Leaf(mean)),
                Node::Split(
                    Condition::Above {
                        number,
                        threshold: own,
                    },
                    first,
                ) => (
                    number,
                    trees::Condition::AtMost(threshold(number, own)),
                    [first, first + 1],
                ),
                Node::Split(Condition::Is { category, slot }, first) => (
                    layout.numbers + category,
                    trees::Condition::OneOf([slot].into()),
                    [first + 1, first],
                ),
            };
            let split = Split {
                input: input as u32,
                condition,
                holds_if_missing: true,
            };
            Some(SourceNode::Split(split, children))
        };
        let mut ensemble = Ensemble::new(layout.numbers + layout.blanks.len());
        ensemble.add_tree(0, self.0.len(), describe)?;
        Ok(ensemble)
    }

    /// The mean label of each person's leaf.
    pub fn outputs(&self, inputs: &Inputs) -> Vec<f64> {
        let leaf = |person| {
            let mut at = 0;
            loop {
                match self.0[at] {
                    Node::Leaf(mean) => return mean,
                    Node::Split(condition, first) => {
                        at = first + usize::from(condition.holds(inputs, person))
                    }
                }
            }
        };
        (0..inputs.people()).map(leaf).collect()
    }
}

/// The people in one node, with their labels less its mean, times their weights.
struct Splitting<'a> {
    inputs: &'a Inputs,
    people: &'a [usize],
    residuals: &'a [f64],
    total: f64,
    weights: Weights,
    weight: f64,
    tie: f64,
    min_leaf: usize,
}

type Candidate = (f64, Condition);

impl Splitting<'_> {
    fn best(&self, layout: &Layout) -> Option<Condition> {
        // Small nodes are not worth sharing between threads.
        let per_thread = 1 + 4096 / self.people.len();
        let inputs = layout.inputs.par_iter().with_min_len(per_thread);
        let candidates: Vec<Option<Candidate>> = inputs
            .map(|&(input, slot)| match input {
                Input::Number => match self.weights.values() {
                    Some(weights) => {
                        self.best_threshold(slot, weights.iter().copied(), |weight| weight)
                    }
                    None => self.best_threshold(slot, std::iter::repeat(()), |()| 1.0),
                },
                Input::Category(columns) => self.best_level(
                    layout.blanks.partition_point(|blank| *blank < slot),
                    slot,
                    columns,
                ),
            })
            .collect();
        self.first_best(candidates.into_iter().flatten())
            .map(|(_, condition)| condition)
    }

    fn first_best(&self, candidates: impl Iterator<Item = Candidate>) -> Option<Candidate> {
        candidates.reduce(|best, next| {
            if next.0 > best.0 + self.tie {
                next
            } else {
                best
            }
        })
    }

    /// The fall in squared error from splitting off `rows` rows of this weight, whose residuals add up to `total`.
    fn gain(&self, rows: usize, weight: f64, total: f64) -> Option<f64> {
        let (others, rest) = (self.weight - weight, self.total - total);
        let smaller = match self.weights {
            Weights::Counts(_) => weight.min(others) as usize,
            _ => rows.min(self.people.len() - rows),
        };
        (smaller >= self.min_leaf).then(|| total * total / weight + rest * rest / others)
    }

    /// `W` is `()` for unweighted rows, which then have less to sort.
    fn best_threshold<W: Copy>(
        &self,
        number: usize,
        weights: impl Iterator<Item = W>,
        as_number: impl Fn(W) -> f64,
    ) -> Option<Candidate> {
        let values = self.inputs.numbers.row(number);
        let mut sorted: Vec<(f64, (f64, W))> = self
            .people
            .iter()
            .map(|person| values[*person])
            .zip(self.residuals.iter().copied().zip(weights))
            .collect();
        sorted.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (mut weight, mut total) = (0.0, 0.0);
        self.first_best(sorted.windows(2).enumerate().filter_map(|(before, pair)| {
            let ((low, (residual, own)), (high, _)) = (pair[0], pair[1]);
            weight += as_number(own);
            total += residual;
            // Between neighbouring floats the midpoint may round up to the higher one.
            let threshold = Some(low.midpoint(high))
                .filter(|middle| *middle < high)
                .unwrap_or(low);
            let gain = self
                .gain(before + 1, weight, total)
                .filter(|_| low < high)?;
            Some((gain, Condition::Above { number, threshold }))
        }))
    }

    fn best_level(&self, category: usize, blank: usize, columns: usize) -> Option<Candidate> {
        let mut levels = vec![(0, 0.0, 0.0); 1 + columns];
        for (at, (person, residual)) in self.people.iter().zip(self.residuals).enumerate() {
            let (count, weight, total) =
                &mut levels[self.inputs.codes_of(*person)[category] as usize - blank];
            *count += 1;
            *weight += self.weights.of(at);
            *total += residual;
        }
        self.first_best(levels.iter().enumerate().skip(1).filter_map(
            |(level, &(count, weight, total))| {
                Some((
                    self.gain(count, weight, total)?,
                    Condition::Is {
                        category,
                        slot: (blank + level) as u32,
                    },
                ))
            },
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::learn::reference::{assert_close, dataset, entry};

    fn grow(layout: &Layout, dataset: &Dataset, max_depth: usize, min_leaf: usize) -> Tree {
        let stop = StoppingRule {
            max_depth,
            min_leaf,
        };
        Tree::fit(layout, dataset, stop, &|_, _| true).unwrap()
    }

    fn split(number: usize, threshold: f64, first: usize) -> Node {
        Node::Split(Condition::Above { number, threshold }, first)
    }

    #[test]
    fn trees_agree_with_scikit_learn() {
        #[derive(Deserialize)]
        struct Case {
            classifies: bool,
            max_depth: usize,
            min_leaf: usize,
            outputs: Vec<f64>,
        }
        for case in entry::<Vec<Case>>("trees") {
            let (layout, dataset) = dataset(case.classifies);
            let tree = grow(&layout, &dataset, case.max_depth, case.min_leaf);
            assert!(tree.fits(&layout));
            assert_close(&tree.outputs(&dataset.inputs), &case.outputs, 1e-12);
        }
    }

    #[test]
    fn ties_go_to_the_first_input_and_then_the_lowest_threshold() {
        let rows = [0.0, 1.0, 2.0, 3.0].map(|x| vec![x, -x]);
        let (layout, dataset) = Dataset::from_rows(&rows, &[0.1, 0.7, 0.7, 0.1]);
        let tree = grow(&layout, &dataset, usize::MAX, 1);
        assert_eq!(tree.0[0], split(0, 0.5, 1));
    }

    #[test]
    fn a_split_that_gains_nothing_can_lead_to_one_that_does() {
        let near = 1f64.next_up();
        let rows = [
            [0.0, near],
            [0.0, near.next_up()],
            [1.0, near],
            [1.0, near.next_up()],
        ]
        .map(Vec::from);
        let (layout, dataset) = Dataset::from_rows(&rows, &[0.0, 1.0, 1.0, 0.0]);
        let tree = grow(&layout, &dataset, usize::MAX, 1);
        assert_eq!(tree.outputs(&dataset.inputs), dataset.labels);
    }

    #[test]
    fn a_tree_that_loops_or_points_nowhere_does_not_fit() {
        let layout = Layout::new(&[Input::Number]);
        for (number, first) in [(0, 0), (0, 2), (1, 1)] {
            let root = split(number, 0.0, first);
            assert!(!Tree(vec![root, Node::Leaf(0.0), Node::Leaf(1.0)]).fits(&layout));
        }
    }
}
