//! The penalties on scores as they are: demographic parity, equal opportunity, equalized odds and equal recourse.
//!
//! Each is the sum over groups of the distance between the group's mean of some value and everybody's.

use super::{FairnessTerm, Network};
use crate::learn::{dataset::Dataset, penalty::Penalty};
use crate::recourse::Norm;
use effortlab_numeric::{real::Real, special::sigmoid};

impl FairnessTerm {
    /// The penalty. `lambda` times its derivative joins `deltas`, by the log-odds, and `gradient`, by the weights directly.
    pub(super) fn baseline<T: Real>(
        &self,
        network: &Network<T>,
        (batch, log_odds): (&Dataset, &[f64]),
        deltas: &mut [f64],
        gradient: &mut [T],
    ) -> f64 {
        let mut add = |value: &dyn Fn(f64) -> (f64, f64), counts: &dyn Fn(usize) -> bool| {
            let counted = (0..log_odds.len()).filter(|person| counts(*person));
            let values = Vec::from_iter(counted.map(|person| (person, value(log_odds[person]))));
            let attributes = self.groups.iter().enumerate();
            attributes
                .map(|(attribute, groups)| self.gaps(batch, (attribute, *groups), &values, deltas))
                .sum::<f64>()
        };
        let score = |log_odds| {
            let score = sigmoid(log_odds);
            (score, score * (1.0 - score))
        };
        let has_label = |label: f64| move |person: usize| batch.labels[person] == label;
        match self.penalty {
            Penalty::DemographicParity => add(&score, &|_| true),
            Penalty::EqualOpportunity => add(&score, &has_label(1.0)),
            Penalty::EqualizedOdds => add(&score, &has_label(1.0)) + add(&score, &has_label(0.0)),
            _ => {
                let (length, slopes) = self.dual_norm(&T::doubles(&network.parameters));
                if length == 0.0 {
                    return 0.0;
                }
                let boundary = self.boundary();
                let distance = |log_odds: f64| ((boundary - log_odds) / length, -1.0 / length);
                let penalty = add(&distance, &|person| log_odds[person] < boundary);
                for (slot, slope) in self.slots.iter().zip(slopes) {
                    gradient[*slot] -= T::of(self.lambda * penalty / length * slope);
                }
                penalty
            }
        }
    }

    /// One attribute's part. `values` has the people who count, each with their value and its derivative.
    fn gaps(
        &self,
        batch: &Dataset,
        (attribute, groups): (usize, usize),
        values: &[(usize, (f64, f64))],
        deltas: &mut [f64],
    ) -> f64 {
        let group_of = |person: usize| batch.groups[(attribute, person)] as usize;
        let (mut sizes, mut totals) = (vec![0.0; groups], vec![0.0; groups]);
        for (person, (value, _)) in values {
            sizes[group_of(*person)] += batch.weights.of(*person);
            totals[group_of(*person)] += batch.weights.of(*person) * value;
        }
        let everybody: f64 = sizes.iter().sum();
        let mean = totals.iter().sum::<f64>() / everybody;
        let gap = |(size, total): (&f64, &f64)| {
            if *size > 0.0 {
                total / size - mean
            } else {
                0.0
            }
        };
        let gaps = Vec::from_iter(sizes.iter().zip(&totals).map(gap));
        let signs = Vec::from_iter(
            gaps.iter()
                .map(|gap| if *gap == 0.0 { 0.0 } else { gap.signum() }),
        );
        let shared = signs.iter().sum::<f64>() / everybody;
        for (person, (_, derivative)) in values {
            let by_value = signs[group_of(*person)] / sizes[group_of(*person)] - shared;
            deltas[*person] += self.lambda * batch.weights.of(*person) * by_value * derivative;
        }
        gaps.iter().map(|gap| gap.abs()).sum()
    }

    /// What one unit of budget can add to a linear model's log-odds, and its derivative by each improvable input's weight.
    fn dual_norm(&self, weights: &[f64]) -> (f64, Vec<f64>) {
        let units = self.action_set.units();
        let gain = |(slot, unit): (&usize, &f64)| weights[*slot] * unit;
        let gains = Vec::from_iter(self.slots.iter().zip(&units).map(gain));
        let dual = match self.action_set.norm {
            Norm::Linf => Norm::L1,
            Norm::L2 => Norm::L2,
            Norm::L1 => Norm::Linf,
        };
        let length = dual.of(gains.iter().copied());
        let slope = |(gain, unit): (&f64, f64)| match dual {
            Norm::L2 => unit * gain / length,
            Norm::Linf if gain.abs() < length => 0.0,
            _ => unit * gain.signum(),
        };
        (length, gains.iter().zip(units).map(slope).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::learn::network::tests::{centred, difference, evaluate, fairness, penalised};
    use crate::learn::{network::objective::Workspace, reference::dataset};
    use effortlab_numeric::{matrix::Matrix, weights::Weights};

    /// The penalty as the manual writes it, for one attribute of three groups and the units 0.7 and 1.3.
    fn by_formula(penalty: Penalty, norm: Norm, network: &Network, batch: &Dataset) -> f64 {
        let log_odds = network.outputs(&batch.inputs);
        let gaps = |value: &dyn Fn(f64) -> f64, counts: &dyn Fn(usize) -> bool| {
            let mean = |group: Option<usize>| {
                let rows = Vec::from_iter(
                    (0..log_odds.len())
                        .filter(|row| counts(*row) && group.is_none_or(|z| row % 3 == z)),
                );
                let values = Vec::from_iter(rows.iter().map(|row| value(log_odds[*row])));
                batch.weights.take(rows).mean(&values).unwrap()
            };
            (0..3)
                .map(|group| (mean(Some(group)) - mean(None)).abs())
                .sum::<f64>()
        };
        let among = |label: f64| gaps(&sigmoid, &|row| batch.labels[row] == label);
        let [a, b] = [0.7 * network.parameters[0], 1.3 * network.parameters[2]].map(f64::abs);
        let length = [a + b, libm::hypot(a, b), a.max(b)][norm as usize];
        match penalty {
            Penalty::DemographicParity => gaps(&sigmoid, &|_| true),
            Penalty::EqualOpportunity => among(1.0),
            Penalty::EqualizedOdds => among(1.0) + among(0.0),
            _ => gaps(&|log_odds| -log_odds / length, &|row| log_odds[row] < 0.0),
        }
    }

    #[test]
    fn each_penalty_is_its_formula_and_its_gradient_passes_finite_differences() {
        let (layout, mut batch) = dataset(true);
        let people = batch.labels.len();
        batch.groups = Matrix::from_fn(1, people, |_, person| (person % 3) as f64);
        let of_scores = [
            Penalty::DemographicParity,
            Penalty::EqualOpportunity,
            Penalty::EqualizedOdds,
        ];
        let cases = itertools::iproduct!(of_scores, [Norm::Linf], [&[][..], &[4]]);
        let of_recourse = itertools::iproduct!(
            [Penalty::Recourse],
            [Norm::Linf, Norm::L2, Norm::L1],
            [&[][..]]
        );
        for ((penalty, norm, hidden), is_weighted) in
            itertools::iproduct!(cases.chain(of_recourse), [false, true])
        {
            let weights = (0..people).map(|row| 0.5 + (row % 5) as f64 / 4.0);
            batch.weights = if is_weighted {
                Weights::Sampling(weights.collect())
            } else {
                Weights::Equal
            };
            let mut term = fairness(penalty, vec![3]);
            term.action_set.norm = norm;
            let (objective, network) = (penalised(term), centred(&layout, hidden, &batch));
            let mut gradient = vec![0.0; network.parameters.len()];
            let terms =
                objective.evaluate(&network, &batch, &mut Workspace::default(), &mut gradient);
            let value = |network: &Network| evaluate(&objective, network, &batch).0;
            let expected = by_formula(penalty, norm, &network, &batch);
            assert!(
                expected > 1e-3 && (terms.penalty - expected).abs() < 1e-12,
                "{penalty:?}"
            );
            // The weights of a category's baseline stay at 0, and have no gradient.
            for at in (0..gradient.len()).filter(|at| network.parameters[*at] != 0.0) {
                assert!(
                    (difference(&network, at, 1e-7, value) - gradient[at]).abs() < 1e-6,
                    "{penalty:?}, {norm:?}, {at}"
                );
            }
        }
    }
}
