//! The measures, each as one number per person. A NaN label is a missing one.

use super::effort::{BestMoves, Goal};
use effortlab_note::Reason;

/// A measure's number for each person.
#[derive(Debug, Clone, PartialEq)]
pub struct PerPerson {
    /// NaN for a person whom the measure does not count.
    pub values: Vec<f64>,
    /// Whether every value is 0 or 1 by nature.
    pub is_share: bool,
    /// The least and the greatest value that an amount can have by nature, if there are such.
    pub range: Option<[f64; 2]>,
    /// Why the mean is undefined in a group where nobody counts.
    pub nobody: Reason,
    /// If decisions are chances, each person's chance of being one whom the measure counts.
    pub counted: Option<Vec<f64>>,
}

impl PerPerson {
    /// A quantity, for the people who have one.
    pub fn amount(nobody: Reason, values: impl Iterator<Item = Option<f64>>) -> Self {
        let values = values.map(|value| value.unwrap_or(f64::NAN)).collect();
        Self {
            values,
            is_share: false,
            range: None,
            nobody,
            counted: None,
        }
    }

    /// Each person's chance of being one whom the measure counts.
    pub fn chances_of_counting(&self) -> impl Iterator<Item = f64> {
        let chance = |row: usize| self.counted.as_ref().map_or(1.0, |chances| chances[row]);
        let values = self.values.iter().enumerate();
        values.map(move |(row, value)| if value.is_nan() { 0.0 } else { chance(row) })
    }

    /// The chance of a yes, for the people whom the question concerns.
    fn chance(nobody: Reason, chances: impl Iterator<Item = Option<f64>>) -> Self {
        Self {
            is_share: true,
            ..Self::amount(nobody, chances)
        }
    }

    /// Says that the values lie from 0 to 1, if they are errors of chances against labels of 0 and 1.
    fn of_chances(mut self, predictions: &[f64], labels: &[f64]) -> Self {
        let are_chances = predictions
            .iter()
            .all(|chance| (0.0..=1.0).contains(chance));
        self.range = (are_chances
            && labels
                .iter()
                .all(|label| label.is_nan() || [0.0, 1.0].contains(label)))
        .then_some([0.0, 1.0]);
        self
    }

    /// Counts each person by a chance.
    fn among(mut self, chances: impl Iterator<Item = f64>) -> Self {
        let chances = Vec::from_iter(chances);
        for (value, _) in self
            .values
            .iter_mut()
            .zip(&chances)
            .filter(|(_, chance)| **chance == 0.0)
        {
            *value = f64::NAN;
        }
        self.counted = chances
            .iter()
            .any(|chance| chance.fract() != 0.0)
            .then_some(chances);
        self
    }

    /// Yes or no, for the people whom the question concerns.
    pub fn share(nobody: Reason, answers: impl Iterator<Item = Option<bool>>) -> Self {
        Self::chance(nobody, answers.map(|answer| answer.map(f64::from)))
    }
}

fn known(label: f64) -> Option<f64> {
    (!label.is_nan()).then_some(label)
}

/// Whether the label is the favourable one.
pub fn base_rate(labels: &[f64]) -> PerPerson {
    PerPerson::share(
        Reason::NoLabel,
        labels.iter().map(|&label| Some(known(label)? == 1.0)),
    )
}

/// The label itself.
pub fn mean_label(labels: &[f64]) -> PerPerson {
    PerPerson::amount(Reason::NoLabel, labels.iter().map(|&label| known(label)))
}

/// The prediction itself.
pub fn mean_prediction(predictions: &[f64]) -> PerPerson {
    PerPerson::amount(Reason::Nobody, predictions.iter().copied().map(Some))
}

fn residuals(predictions: &[f64], labels: &[f64]) -> impl Iterator<Item = Option<f64>> {
    predictions
        .iter()
        .zip(labels)
        .map(|(prediction, &label)| Some(prediction - known(label)?))
}

/// The absolute error.
pub fn absolute_error(predictions: &[f64], labels: &[f64]) -> PerPerson {
    PerPerson::amount(
        Reason::NoLabel,
        residuals(predictions, labels).map(|error| Some(error?.abs())),
    )
    .of_chances(predictions, labels)
}

/// The squared error.
pub fn squared_error(predictions: &[f64], labels: &[f64]) -> PerPerson {
    PerPerson::amount(
        Reason::NoLabel,
        residuals(predictions, labels).map(|error| Some(error? * error?)),
    )
    .of_chances(predictions, labels)
}

/// The negative logarithm of the chance that was given to the label. As in scikit-learn, no chance is taken for 0 or 1.
pub fn log_loss(chances: &[f64], labels: &[f64]) -> PerPerson {
    let loss = |(&chance, &label): (&f64, &f64)| {
        let given = if known(label)? == 1.0 {
            chance
        } else {
            1.0 - chance
        };
        Some(-libm::log(given.clamp(f64::EPSILON, 1.0 - f64::EPSILON)))
    };
    PerPerson::amount(Reason::NoLabel, chances.iter().zip(labels).map(loss))
}

/// A measure of the user's own, with NaN for those whom it does not count.
pub fn own(values: Vec<f64>, is_share: bool) -> PerPerson {
    PerPerson {
        values,
        is_share,
        range: None,
        nobody: Reason::Nobody,
        counted: None,
    }
}

/// The same under a lottery, from each person's value if they are rejected and if they are accepted.
pub fn own_by_lottery(
    [if_rejected, if_accepted]: [&[f64]; 2],
    accepted: &[f64],
    is_share: bool,
) -> PerPerson {
    let mixed = |row: usize| {
        let outcomes = [
            (1.0 - accepted[row], if_rejected[row]),
            (accepted[row], if_accepted[row]),
        ];
        match outcomes.map(|(chance, value)| known(value).map(|value| (chance, value))) {
            [Some((_, low)), Some((chance, high))] => (low + chance * (high - low), 1.0),
            [Some((chance, value)), None] | [None, Some((chance, value))] => (value, chance),
            [None, None] => (f64::NAN, 0.0),
        }
    };
    let (values, counted): (Vec<f64>, Vec<f64>) = (0..accepted.len()).map(mixed).unzip();
    own(values, is_share).among(counted.into_iter())
}

/// By how much the prediction is too high, where it is.
pub fn positive_residual(predictions: &[f64], labels: &[f64]) -> PerPerson {
    let excess = residuals(predictions, labels).map(|error| error.filter(|&error| error > 0.0));
    PerPerson::amount(Reason::NoneAboveLabel, excess)
}

/// By how much the prediction is too low, where it is.
pub fn negative_residual(predictions: &[f64], labels: &[f64]) -> PerPerson {
    let shortfall =
        residuals(predictions, labels).map(|error| Some(-error.filter(|&error| error < 0.0)?));
    PerPerson::amount(Reason::NoneBelowLabel, shortfall)
}

/// Whether the decision differs from the label. Here and below, `accepted` has each person's chance of that.
pub fn error_rate(accepted: &[f64], labels: &[f64]) -> PerPerson {
    let wrong = |(accepted, &label): (&f64, &f64)| Some((known(label)? - accepted).abs());
    PerPerson::chance(Reason::NoLabel, accepted.iter().zip(labels).map(wrong))
}

/// Whether the person is accepted.
pub fn acceptance(accepted: &[f64]) -> PerPerson {
    PerPerson::chance(Reason::Nobody, accepted.iter().copied().map(Some))
}

/// Whether the person is accepted, among those with the favourable label or those with the other.
/// It counts nobody if the decision settles who has a label, as it does at a lender.
pub fn acceptance_given(favourable: bool, accepted: &[f64], labels: &[f64]) -> PerPerson {
    let of_labelled = || {
        accepted
            .iter()
            .zip(labels)
            .filter(|(_, label)| !label.is_nan())
    };
    for (decision, reason) in [
        (1.0, Reason::OnlyAcceptedHaveLabels),
        (0.0, Reason::OnlyRejectedHaveLabels),
    ] {
        let is_settled =
            of_labelled().next().is_some() && of_labelled().all(|(own, _)| *own == decision);
        if is_settled && accepted.iter().any(|own| *own != decision) {
            return PerPerson::chance(reason, accepted.iter().map(|_| None));
        }
    }
    let (wanted, nobody) = if favourable {
        (1.0, Reason::NoneFavourable)
    } else {
        (0.0, Reason::NoneUnfavourable)
    };
    let answers = accepted
        .iter()
        .zip(labels)
        .map(|(&accepted, &label)| (label == wanted).then_some(accepted));
    PerPerson::chance(nobody, answers)
}

/// Whether an accepted person has the favourable label.
pub fn precision(accepted: &[f64], labels: &[f64]) -> PerPerson {
    let nobody = Reason::NoneAcceptedWithLabel;
    PerPerson::chance(nobody, labels.iter().map(|label| known(*label)))
        .among(accepted.iter().copied())
}

/// What a lender makes on a person: 1 on a favourable one who is accepted, and `−loss` on any other.
pub fn profit(accepted: &[f64], labels: &[f64], loss: f64) -> PerPerson {
    let profit = |(accepted, &label): (&f64, &f64)| {
        Some(accepted * (known(label)? - loss * (1.0 - label)) + 0.0)
    };
    PerPerson {
        range: Some([-loss, 1.0]),
        ..PerPerson::amount(Reason::NoLabel, accepted.iter().zip(labels).map(profit))
    }
}

/// Which of so many bins from 0 to 1 holds a score. As in scikit-learn, an edge belongs to the bin below it.
pub fn bin(score: f64, bins: usize) -> usize {
    let nearest_edge = (score * bins as f64).round();
    let is_above = score > nearest_edge / bins as f64;
    (nearest_edge as usize + usize::from(is_above)).clamp(1, bins) - 1
}

/// The label and the score of those in one bin who have a label.
pub fn in_bin(scores: &[f64], labels: &[f64], wanted: usize, bins: usize) -> [PerPerson; 2] {
    let nobody = Reason::EmptyBin;
    let counted = |(&score, &label): (&f64, &f64)| {
        known(label)
            .filter(|_| bin(score, bins) == wanted)
            .map(|label| (score, label))
    };
    let pairs = || scores.iter().zip(labels).map(counted);
    [
        PerPerson::share(nobody, pairs().map(|pair| Some(pair?.1 == 1.0))),
        PerPerson::amount(nobody, pairs().map(|pair| Some(pair?.0))),
    ]
}

/// Whether a rejected person would be accepted after their best move, with the same luck in any lottery.
pub fn equal_improvability(accepted: &[f64], accepted_after: &[f64]) -> PerPerson {
    let answers = (accepted.iter().zip(accepted_after))
        .map(|(now, after)| Some((after - now).max(0.0) / (1.0 - now)));
    PerPerson::chance(Reason::NoneRejected, answers).among(accepted.iter().map(|now| 1.0 - now))
}

/// Whether a person is rejected and would be accepted after their best move.
pub fn bounded_improvability(accepted: &[f64], accepted_after: &[f64]) -> PerPerson {
    let answers =
        (accepted.iter().zip(accepted_after)).map(|(now, after)| Some((after - now).max(0.0)));
    PerPerson::chance(Reason::Nobody, answers)
}

/// The least change that gets a rejected person accepted, where there is one.
pub fn recourse(accepted: &[f64], least_changes: &[Option<f64>]) -> PerPerson {
    PerPerson::amount(Reason::NoneWithRecourse, least_changes.iter().copied())
        .among(accepted.iter().map(|now| 1.0 - now))
}

/// Whether no change gets a rejected person accepted.
pub fn no_recourse(accepted: &[f64], least_changes: &[Option<f64>]) -> PerPerson {
    let answers = least_changes.iter().map(|least| Some(least.is_none()));
    PerPerson::share(Reason::NoneRejected, answers).among(accepted.iter().map(|now| 1.0 - now))
}

/// What each person's best move for the search's goal at `index` is worth.
pub fn best_move(found: &BestMoves, people: usize, index: usize, goal: Goal) -> PerPerson {
    let nobody = match goal {
        Goal::Reward(_) => Reason::RewardOutOfReach,
        _ => Reason::NotSearched,
    };
    PerPerson::amount(
        nobody,
        (0..people).map(|person| Some(goal.value(&found.best(person, index)?))),
    )
}

/// Whether each person has a move at all for the search's goal at `index`.
pub fn reachable(found: &BestMoves, people: usize, index: usize) -> PerPerson {
    let answer = |person| {
        found
            .covers(person)
            .then(|| found.best(person, index).is_some())
    };
    PerPerson::share(Reason::NotSearched, (0..people).map(answer))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn counted(measure: PerPerson) -> Vec<Option<f64>> {
        measure.values.into_iter().map(known).collect()
    }

    #[test]
    fn a_row_without_a_label_counts_only_where_none_is_needed() {
        let (accepted, labels) = ([1.0, 0.0, 1.0], [0.0, 0.0, f64::NAN]);
        assert_eq!(
            counted(error_rate(&accepted, &labels)),
            [Some(1.0), Some(0.0), None]
        );
        assert_eq!(
            counted(acceptance_given(false, &accepted, &labels)),
            [Some(1.0), Some(0.0), None]
        );
        assert_eq!(counted(base_rate(&labels)), [Some(0.0), Some(0.0), None]);
        assert_eq!(
            counted(acceptance(&accepted)),
            [Some(1.0), Some(0.0), Some(1.0)]
        );
    }

    #[test]
    fn improvability_is_conditional_on_rejection_and_its_bounded_form_is_not() {
        let (now, after) = ([1.0, 0.0, 0.0], [1.0, 1.0, 0.0]);
        assert_eq!(
            counted(equal_improvability(&now, &after)),
            [None, Some(1.0), Some(0.0)]
        );
        assert_eq!(
            counted(bounded_improvability(&now, &after)),
            [Some(0.0), Some(1.0), Some(0.0)]
        );
        let least = [Some(0.0), Some(2.5), None];
        assert_eq!(counted(recourse(&now, &least)), [None, Some(2.5), None]);
        assert_eq!(
            counted(no_recourse(&now, &least)),
            [None, Some(0.0), Some(1.0)]
        );
    }
}
