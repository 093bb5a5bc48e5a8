//! A share of people who each answer yes or no is known from how many give each answer.

use effortlab_numeric::weights::Weights;

use super::Sample;
use crate::fairness::measures::PerPerson;

/// How many people have 0, 1 and no value.
#[derive(Clone, Copy, Default)]
pub struct Tally([usize; 3]);

/// Of everybody, and of each group of each grouping.
pub struct Tallies {
    pub overall: Tally,
    pub by_grouping: Vec<Vec<Tally>>,
}

impl Tally {
    /// A row for each answer that somebody gave, with its count.
    pub fn rows(self) -> (Vec<f64>, Weights) {
        let rows = [0.0, 1.0, f64::NAN]
            .into_iter()
            .zip(self.0.map(|people| people as f64));
        let (answers, counts) = rows.filter(|(_, people)| *people > 0.0).unzip();
        (answers, Weights::Counts(counts))
    }
}

impl Tallies {
    /// `None` if a value is a chance, the rows have sampling weights, or there are no groups.
    pub fn of(measure: &PerPerson, sample: &Sample) -> Option<Self> {
        let is_between = |any, x: &f64| any | ((*x != 0.0) & (*x != 1.0) & !x.is_nan());
        if !measure.is_share
            || measure.counted.is_some()
            || matches!(sample.weights, Weights::Sampling(_))
            || measure.values.iter().fold(false, is_between)
        {
            return None;
        }
        let by_grouping = Vec::from_iter(sample.groupings.iter().map(|grouping| {
            let mut tallies = vec![Tally::default(); grouping.names.len()];
            for (row, (value, group)) in measure.values.iter().zip(grouping.groups).enumerate() {
                let answer = usize::from(*value == 1.0) + 2 * usize::from(value.is_nan());
                tallies[*group as usize].0[answer] += sample.weights.size_of(row);
            }
            tallies
        }));
        let first = by_grouping.first()?;
        let overall = Tally([0, 1, 2].map(|answer| first.iter().map(|own| own.0[answer]).sum()));
        Some(Self {
            overall,
            by_grouping,
        })
    }
}
