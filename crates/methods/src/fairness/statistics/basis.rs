//! What a metric is computed from, for any part of the people.

use std::borrow::Cow;
use std::sync::Arc;

use super::{Row, Rules, Sample, Statistic};
use crate::fairness::measures::{self, PerPerson};

/// Each person's score, and their label or NaN.
#[derive(Clone)]
pub struct Scores {
    pub scores: Arc<[f64]>,
    pub labels: Arc<[f64]>,
}

/// The numbers behind one metric, and how they are summarised.
#[derive(Clone)]
pub enum Basis {
    /// By their mean.
    Mean(PerPerson),
    /// By the worse disparity of two means.
    Worst([PerPerson; 2]),
    /// By each group's mean over the highest.
    Impact(PerPerson),
    /// By the area under the ROC curve.
    Auc(Scores),
    /// By the calibration error in so many bins.
    Calibration(Scores, usize),
    /// By the mean label (side 0) or score (side 1) in one bin.
    Bin {
        of: Scores,
        bin: usize,
        bins: usize,
        side: usize,
    },
}

fn pick<T: FromIterator<f64>>(values: &[f64], rows: &[usize]) -> T {
    rows.iter().map(|row| values[*row]).collect()
}

impl PerPerson {
    /// The measure for some of the people.
    pub fn take(&self, rows: &[usize]) -> Self {
        Self {
            values: pick(&self.values, rows),
            counted: self.counted.as_ref().map(|chances| pick(chances, rows)),
            ..*self
        }
    }
}

impl Scores {
    fn take(&self, rows: &[usize]) -> Self {
        Self {
            scores: pick(&self.scores, rows),
            labels: pick(&self.labels, rows),
        }
    }
}

impl Basis {
    /// The same for some of the people.
    pub fn take(&self, rows: &[usize]) -> Self {
        match self {
            Self::Mean(values) => Self::Mean(values.take(rows)),
            Self::Worst(parts) => Self::Worst(parts.each_ref().map(|part| part.take(rows))),
            Self::Impact(rates) => Self::Impact(rates.take(rows)),
            Self::Auc(scores) => Self::Auc(scores.take(rows)),
            Self::Calibration(scores, bins) => Self::Calibration(scores.take(rows), *bins),
            &Self::Bin {
                ref of,
                bin,
                bins,
                side,
            } => Self::Bin {
                of: of.take(rows),
                bin,
                bins,
                side,
            },
        }
    }

    /// The numbers whose means it takes. For a statistic of scores they are the labels, which say who counts.
    pub fn parts(&self) -> Cow<'_, [PerPerson]> {
        match self {
            Self::Mean(values) | Self::Impact(values) => std::slice::from_ref(values).into(),
            Self::Worst(parts) => parts[..].into(),
            Self::Auc(of) | Self::Calibration(of, _) => {
                vec![measures::mean_label(&of.labels)].into()
            }
            Self::Bin {
                of,
                bin,
                bins,
                side,
            } => {
                let [labels, scores] = measures::in_bin(&of.scores, &of.labels, *bin, *bins);
                vec![if *side == 0 { labels } else { scores }].into()
            }
        }
    }
}

impl Sample<'_> {
    /// Every statistic of one metric.
    pub fn statistics(&self, basis: &Basis, rules: &Rules) -> Vec<Row> {
        match basis {
            Basis::Mean(values) => self.summarise(values, rules),
            Basis::Worst(parts) => self.summarise_worst(parts, rules),
            Basis::Impact(rates) => self.impact_ratios(rates, rules),
            Basis::Auc(of) => self.auc(&of.scores, &of.labels, rules),
            Basis::Calibration(of, bins) => self.calibration(&of.scores, &of.labels, *bins, rules),
            Basis::Bin { .. } => {
                let mut rows = self.summarise(&basis.parts()[0], rules);
                rows.retain(|row| matches!(row.statistic, Statistic::Overall | Statistic::Group));
                rows
            }
        }
    }
}
