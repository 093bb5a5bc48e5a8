//! From one number per person to what is reported: means by group, and how far apart they are.
//!
//! A value that does not exist is `None` with a note that says why. It is never 0, which would read
//! as perfect fairness.

mod adjusted;
mod basis;
mod bootstrap;
mod disparity;
mod impact;
mod influence;
mod paired;
mod pooled;
mod reference;
mod scores;
mod tally;
mod weighted;

#[cfg(test)]
mod comparison_tests;
#[cfg(test)]
mod coverage_tests;
#[cfg(test)]
mod tests;

use super::measures::PerPerson;
pub use adjusted::Control;
pub use basis::{Basis, Scores};
pub use bootstrap::Intervals;
use bootstrap::{Replicates, Stream};
use disparity::Disparity;
use effortlab_note::{Clause, Note, Reason, Undefined};
use effortlab_numeric::weights::Weights;
use itertools::Itertools;
pub use paired::{Side, differences};
use tally::{Tallies, Tally};
use weighted::Mass;

/// One way of dividing the people into groups.
#[derive(Clone, Copy)]
pub struct Grouping<'a> {
    /// Each person's group, as an index into `names`.
    pub groups: &'a [u32],
    /// The groups' names, for notes.
    pub names: &'a [String],
    /// The group that the others are compared with.
    pub reference: Option<usize>,
    /// Whether the reference was chosen by the data.
    pub is_reference_found: bool,
    /// The groups that are shown, and compared with no other.
    pub unjudged: &'a [usize],
}

impl Grouping<'_> {
    fn judged(&self) -> impl Iterator<Item = usize> {
        (0..self.names.len()).filter(|group| !self.unjudged.contains(group))
    }
}

/// The people whom statistics are computed over.
pub struct Sample<'a> {
    /// One for each protected attribute.
    pub groupings: Vec<Grouping<'a>>,
    /// How much each row counts.
    pub weights: &'a Weights,
}

/// How small groups and uncertainty are treated. A group's size is the number whom a measure counts:
/// people under counts, and otherwise rows. Under a lottery it is the expected number.
#[derive(Clone, Copy, Default)]
pub struct Rules {
    /// Gaps, deviations and ratios leave out smaller groups.
    pub min_group: usize,
    /// Whether and how to compute confidence intervals.
    pub intervals: Option<Intervals>,
}

impl Rules {
    pub fn new(min_group: usize, intervals: Option<Intervals>) -> Self {
        Self {
            min_group,
            intervals,
        }
    }

    fn level(&self) -> f64 {
        self.intervals.unwrap_or_default().level
    }
}

/// What a row reports.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Statistic {
    /// The mean within one group.
    Group,
    /// The mean over everyone.
    Overall,
    /// The largest group mean minus the smallest.
    Gap,
    /// The largest distance of a group mean from the overall mean.
    Deviation,
    /// The smallest group mean over the largest; with a group, its mean over the reference's.
    Ratio,
    /// A group's mean minus the reference's, with controls held equal.
    Adjusted,
}

impl Statistic {
    /// Its name in a metrics table.
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// A number with what is known about it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Finding {
    /// `None` if it is undefined.
    pub value: Option<f64>,
    /// How many people it rests on.
    pub n: Option<usize>,
    /// Its confidence interval.
    pub interval: Option<[f64; 2]>,
    /// The two-sided p-value of there being no difference, if it compares two things.
    pub p: Option<f64>,
    /// Why there is no value, or what to know about it.
    pub note: Note,
}

impl Finding {
    /// A value that does not exist.
    pub fn undefined(reason: impl Into<Undefined>) -> Self {
        Self::default().with(Clause::Undefined(reason.into()))
    }

    /// Adds a clause to the note.
    #[must_use]
    pub fn with(mut self, clause: Clause) -> Self {
        self.note.0.push(clause);
        self
    }
}

/// One reported statistic.
#[derive(Debug, Clone, PartialEq)]
pub struct Row {
    /// The index of the grouping; the overall mean has none.
    pub grouping: Option<usize>,
    /// What is reported.
    pub statistic: Statistic,
    /// The group, if the row is about one.
    pub group: Option<usize>,
    /// The number.
    pub finding: Finding,
}

impl Row {
    /// What tells it from the other rows of its metric.
    pub fn key(&self) -> (Option<usize>, Statistic, Option<usize>) {
        (self.grouping, self.statistic, self.group)
    }
}

/// The mean of one set of people.
struct Cell {
    n: usize,
    mass: Mass,
    mean: Result<f64, Reason>,
    /// The variance of that mean, with no correction for its degree of freedom. An AUC has only draws.
    variance: Option<f64>,
    draws: Option<Replicates>,
}

impl Cell {
    fn new(
        measure: &PerPerson,
        (mut values, counted): (Vec<f64>, Option<Vec<f64>>),
        weights: &Weights,
        rules: &Rules,
        stream: Stream,
    ) -> Self {
        let members = weights.size(values.len());
        let known = |chances: Vec<f64>| {
            let known = chances
                .into_iter()
                .zip(&values)
                .filter(|(_, value)| !value.is_nan());
            Vec::from_iter(known.map(|(chance, _)| chance))
        };
        let (counted, weights) = (counted.map(known), weights.where_known(&values));
        values.retain(|value| !value.is_nan());
        let n = match &counted {
            Some(chances) if !chances.is_empty() => {
                let people = chances.iter().enumerate();
                let expected = people.map(|(row, chance)| chance * weights.size_of(row) as f64);
                (expected.sum::<f64>().round() as usize).max(1)
            }
            _ => weights.size(values.len()),
        };
        let weights = match (counted, &weights) {
            (None, _) => weights,
            (Some(chances), Weights::Sampling(own)) if own.iter().any(|weight| *weight != 1.0) => {
                Weights::Sampling(weights.times(&chances).into_owned())
            }
            (Some(chances), _) => Weights::Counts(weights.times(&chances).into_owned()),
        };
        let mean = match weights.mean(&values) {
            None if members == 0 => Err(Reason::Nobody),
            None => Err(measure.nobody),
            Some(mean) if !mean.is_finite() => Err(Reason::Overflow),
            Some(mean) => Ok(mean),
        };
        let intervals = rules.intervals.filter(|_| mean.is_ok());
        let draws = intervals.and_then(|intervals| {
            intervals.draws(
                &values,
                &weights,
                (
                    measure.is_share,
                    measure.range.or_else(|| range_if_equal(&values, measure)),
                ),
                stream,
            )
        });
        let variance = mean.ok().map(|mean| {
            let squares = values.iter().enumerate().map(|(row, value)| {
                let weight = weights.of(row);
                let times = if matches!(weights, Weights::Sampling(_)) {
                    weight
                } else {
                    1.0
                };
                times * weight * (value - mean) * (value - mean)
            });
            squares.sum::<f64>() / weights.total(values.len()).powi(2)
        });
        Self {
            n,
            variance,
            mass: Mass::of(&weights, values.len()),
            mean,
            draws,
        }
    }

    fn finding(&self, rules: &Rules) -> Finding {
        let finding = match self.mean {
            Err(reason) => Finding::undefined(reason),
            Ok(mean) => Finding {
                value: Some(mean),
                interval: (rules.intervals.zip(self.draws.as_ref()))
                    .and_then(|(intervals, draws)| intervals.around(mean, draws.clone())),
                note: Note(Vec::from_iter((self.n == 1).then_some(Clause::OnePerson))),
                ..Finding::default()
            },
        };
        Finding {
            n: Some(self.n),
            ..finding
        }
    }
}

/// The range of everybody's values, if those of one group are all equal and so show none.
fn range_if_equal(values: &[f64], measure: &PerPerson) -> Option<[f64; 2]> {
    let everybody = measure
        .values
        .iter()
        .copied()
        .filter(|value| !value.is_nan());
    values
        .iter()
        .all_equal()
        .then(|| everybody.minmax().into_option())?
        .map(Into::into)
}

/// One measure's means, over everyone and by each grouping.
struct Means {
    overall: Cell,
    by_grouping: Vec<Vec<Cell>>,
    /// Tells the measures of one joint statistic apart, for their random numbers.
    part: usize,
    /// Whether the overall value is the mean of the groups'.
    is_mean: bool,
    is_share: bool,
}

impl Means {
    fn new(measure: &PerPerson, sample: &Sample, rules: &Rules, part: usize) -> Self {
        let tallies = Tallies::of(measure, sample);
        let tallied = |tally: Tally, stream| {
            let (answers, counts) = tally.rows();
            Cell::new(measure, (answers, None), &counts, rules, stream)
        };
        let cells = |(index, grouping): (usize, &Grouping)| {
            if let Some(tallies) = &tallies {
                let cell = |(group, tally): (usize, &Tally)| {
                    tallied(*tally, Stream::group(part, index, group))
                };
                return tallies.by_grouping[index]
                    .iter()
                    .enumerate()
                    .map(cell)
                    .collect();
            }
            let divide = |values: &Vec<f64>| {
                let mut by_group = vec![Vec::new(); grouping.names.len()];
                for (&value, &group) in values.iter().zip(grouping.groups) {
                    by_group[group as usize].push(value);
                }
                by_group
            };
            let by_group = divide(&measure.values);
            let counted = measure.counted.as_ref().map(divide);
            let weights = sample.weights.by_group(grouping.groups, by_group.len());
            let cell = |(group, values): (usize, _)| {
                let counted = counted.as_ref().map(|counted| counted[group].clone());
                let stream = Stream::group(part, index, group);
                Cell::new(measure, (values, counted), &weights[group], rules, stream)
            };
            by_group.into_iter().enumerate().map(cell).collect()
        };
        let overall = if let Some(tallies) = &tallies {
            tallied(tallies.overall, Stream::overall(part))
        } else {
            let all = (measure.values.clone(), measure.counted.clone());
            Cell::new(measure, all, sample.weights, rules, Stream::overall(part))
        };
        Self {
            overall,
            by_grouping: sample.groupings.iter().enumerate().map(cells).collect(),
            part,
            is_mean: true,
            is_share: measure.is_share,
        }
    }
}

impl Sample<'_> {
    /// Every statistic of one measure.
    pub fn summarise(&self, measure: &PerPerson, rules: &Rules) -> Vec<Row> {
        self.rows(Means::new(measure, self, rules, 0), rules)
    }

    fn rows(&self, means: Means, rules: &Rules) -> Vec<Row> {
        let means = [means];
        let overall = means[0].overall.finding(rules);
        let mut rows = vec![Row {
            grouping: None,
            statistic: Statistic::Overall,
            group: None,
            finding: overall,
        }];
        for (index, grouping) in self.groupings.iter().enumerate() {
            let row = |statistic, group, finding| Row {
                grouping: Some(index),
                statistic,
                group,
                finding,
            };
            let cells = &means[0].by_grouping[index];
            let groups = cells.iter().enumerate();
            rows.extend(
                groups.map(|(group, cell)| row(Statistic::Group, Some(group), cell.finding(rules))),
            );
            rows.extend(disparities(&means, index, grouping, rules));
            if let Some(reference) = grouping.reference {
                rows.extend(grouping.judged().map(|group| {
                    let finding = grouping.against_reference(
                        cells,
                        [group, reference],
                        means[0].is_share,
                        rules,
                    );
                    row(Statistic::Ratio, Some(group), finding)
                }));
            }
        }
        rows
    }

    /// The worst gap, deviation and ratio of several measures on different people, as equalized odds
    /// takes them from the two labels.
    pub fn summarise_worst(&self, measures: &[PerPerson], rules: &Rules) -> Vec<Row> {
        let means = measures
            .iter()
            .enumerate()
            .map(|(part, measure)| Means::new(measure, self, rules, part));
        let means: Vec<Means> = means.collect();
        let groupings = self.groupings.iter().enumerate();
        groupings
            .flat_map(|(index, grouping)| disparities(&means, index, grouping, rules))
            .collect()
    }
}

fn disparities(means: &[Means], index: usize, grouping: &Grouping, rules: &Rules) -> [Row; 3] {
    [Disparity::Gap, Disparity::Deviation, Disparity::Ratio].map(|disparity| Row {
        grouping: Some(index),
        statistic: disparity.statistic(),
        group: None,
        finding: disparity.finding(means, index, grouping, rules),
    })
}
