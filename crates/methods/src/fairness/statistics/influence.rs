//! Each person's influence on a mean or an AUC. The products of influences give the variance of any function of such estimates.

use effortlab_numeric::weights::Weights;

use super::basis::Basis;
use crate::fairness::measures::PerPerson;

/// A mean or an AUC over some people.
#[derive(Clone, Copy)]
pub struct Estimate {
    pub value: f64,
    /// The effective number of people.
    pub people: f64,
    /// The variance of one person more on whom two models might disagree. Without it, full agreement would look certain.
    pub unseen: f64,
}

/// A row that a measure counts.
struct Counted {
    row: usize,
    value: f64,
    weight: f64,
    /// The sum of the squared weights of its people.
    squares: f64,
    score: f64,
}

/// One model's numbers for one part of a basis.
pub struct Series {
    /// For an AUC they are in the order of their scores, and their values are labels.
    counted: Vec<Counted>,
    rows: usize,
    is_auc: bool,
    is_share: bool,
}

/// The estimate in each group, and each row's influence on that of its own.
pub struct Influences {
    pub estimates: Vec<Option<Estimate>>,
    pub by_row: Vec<f64>,
}

impl Series {
    pub fn new(basis: &Basis, part: &PerPerson, weights: &Weights) -> Self {
        let scores = if let Basis::Auc(of) = basis {
            Some(&of.scores)
        } else {
            None
        };
        let rows = part
            .chances_of_counting()
            .enumerate()
            .filter(|(_, chance)| *chance > 0.0);
        let mut counted = Vec::from_iter(rows.map(|(row, chance)| {
            let weight = weights.of(row) * chance;
            let squares = weight * weight / weights.size_of(row) as f64;
            Counted {
                row,
                value: part.values[row],
                weight,
                squares,
                score: scores.map_or(0.0, |scores| scores[row] + 0.0),
            }
        }));
        counted.sort_by(|a, b| a.score.total_cmp(&b.score));
        Self {
            counted,
            rows: part.values.len(),
            is_auc: scores.is_some(),
            is_share: part.is_share,
        }
    }

    /// The estimates in so many groups, given each row's.
    pub fn influences(&self, groups: usize, group_of: impl Fn(usize) -> usize) -> Influences {
        let class = |one: &Counted| if self.is_auc { one.value as usize } else { 0 };
        // By group and class: the weight, its squares, and the weighted sum of the values.
        let mut sums = vec![[[0.0; 3]; 2]; groups];
        for one in &self.counted {
            let [weight, squares, _] = &mut sums[group_of(one.row)][class(one)];
            (*weight, *squares) = (*weight + one.weight, *squares + one.squares);
        }
        // A person's value in an AUC is the share of the other class that they are rightly ordered against.
        let (mut by_row, mut below, mut tied) = (
            vec![0.0; self.rows],
            vec![[0.0; 2]; groups],
            vec![[0.0; 2]; groups],
        );
        for equals in self
            .counted
            .chunk_by(|a, b| self.is_auc && a.score == b.score)
        {
            equals
                .iter()
                .for_each(|one| tied[group_of(one.row)][class(one)] += one.weight);
            for one in equals {
                let (group, other) = (group_of(one.row), 1 - class(one));
                let passed =
                    || (below[group][other] + tied[group][other] / 2.0) / sums[group][other][0];
                by_row[one.row] = match (self.is_auc, other) {
                    (false, _) => one.value,
                    (true, 0) => passed(),
                    (true, _) => 1.0 - passed(),
                };
                sums[group][class(one)][2] += one.weight * by_row[one.row];
            }
            for one in equals {
                let group = group_of(one.row);
                below[group][class(one)] += std::mem::take(&mut tied[group][class(one)]);
            }
        }
        let estimate = |classes: &[[f64; 3]; 2]| {
            let classes = &classes[..1 + usize::from(self.is_auc)];
            let people = classes
                .iter()
                .map(|[weight, squares, _]| weight * weight / squares)
                .fold(f64::MAX, f64::min);
            let most = if self.is_auc {
                0.25
            } else {
                f64::from(self.is_share)
            };
            let estimate = Estimate {
                value: classes[0][2] / classes[0][0],
                people,
                unseen: most / (people * people),
            };
            classes
                .iter()
                .all(|[weight, ..]| *weight > 0.0)
                .then_some(estimate)
        };
        let estimates = Vec::from_iter(sums.iter().map(estimate));
        for one in &self.counted {
            let (group, value) = (group_of(one.row), by_row[one.row]);
            by_row[one.row] = estimates[group].map_or(0.0, |own| {
                one.weight * (value - own.value) / sums[group][class(one)][0]
            });
        }
        Influences { estimates, by_row }
    }
}
