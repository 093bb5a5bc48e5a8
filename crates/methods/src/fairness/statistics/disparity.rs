//! Gaps, deviations and ratios. Each is the largest absolute value among some *contrasts* of means,
//! so one way of finding the worst, and one kind of interval, serves all three.

use super::bootstrap::{Intervals, Replicates, Stream};
use super::{Cell, Finding, Grouping, Means, Rules, Statistic};
use effortlab_note::{Clause, Note, Reason, Undefined};

#[derive(Clone, Copy, PartialEq)]
pub enum Disparity {
    Gap,
    Deviation,
    Ratio,
}

/// A group that takes part in a comparison.
#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub name: &'a str,
    pub mean: f64,
    pub cell: &'a Cell,
}

impl<'a> Member<'a> {
    /// The group, or what its absence makes of a statistic that needs it.
    pub fn new(name: &'a str, cell: &'a Cell) -> Result<Self, Finding> {
        match cell.mean {
            Ok(mean) => Ok(Self { name, mean, cell }),
            Err(reason) => Err(Finding::undefined(Undefined::InGroup {
                group: name.to_owned(),
                reason,
            })),
        }
    }
}

impl Disparity {
    pub fn statistic(self) -> Statistic {
        match self {
            Self::Gap => Statistic::Gap,
            Self::Deviation => Statistic::Deviation,
            Self::Ratio => Statistic::Ratio,
        }
    }

    /// The worst value over the parts, for the grouping at `index`.
    pub fn finding(
        self,
        parts: &[Means],
        index: usize,
        grouping: &Grouping,
        rules: &Rules,
    ) -> Finding {
        let names = grouping.names;
        let too_small =
            |part: &Means, group: usize| part.by_grouping[index][group].n < rules.min_group;
        let (left_out, kept): (Vec<usize>, Vec<usize>) = grouping
            .judged()
            .partition(|&group| parts.iter().any(|part| too_small(part, group)));
        let mut finding = self
            .among(parts, index, names, &kept, rules)
            .unwrap_or_else(|missing| missing);
        if !grouping.unjudged.is_empty() {
            let unjudged = grouping.unjudged.iter().map(|&group| names[group].clone());
            finding = finding.with(Clause::Unjudged(unjudged.collect()));
        }
        if left_out.is_empty() {
            return finding;
        }
        let groups = left_out.iter().map(|&group| names[group].clone()).collect();
        finding.with(Clause::LeftOut {
            least: rules.min_group,
            groups,
        })
    }

    fn among(
        self,
        parts: &[Means],
        index: usize,
        names: &[String],
        kept: &[usize],
        rules: &Rules,
    ) -> Result<Finding, Finding> {
        let mut members = Vec::new();
        let mut worst: Option<(f64, Note)> = None;
        for part in parts {
            let member =
                |&group: &usize| Member::new(&names[group], &part.by_grouping[index][group]);
            let compared: Vec<Member> = kept.iter().map(member).collect::<Result<_, _>>()?;
            let (value, who) = self.value(&compared, part)?;
            let is_worse = |&(before, _): &(f64, Note)| {
                if self == Self::Ratio {
                    value < before
                } else {
                    value > before
                }
            };
            if worst.as_ref().is_none_or(is_worse) {
                worst = Some((value, who));
            }
            members.push(compared);
        }
        let (value, who) = worst.ok_or_else(|| Finding::undefined(Reason::NoMeasure))?;
        let n = members.iter().flatten().map(|member| member.cell.n).sum();
        let mut finding = Finding {
            value: Some(value),
            n: Some(n),
            note: who,
            ..Finding::default()
        };
        if let Some(alone) = members.iter().flatten().find(|member| member.cell.n == 1) {
            finding = finding.with(Clause::OnePersonIn(alone.name.into()));
        }
        if let Some(intervals) = &rules.intervals {
            match self.interval(parts, index, &members, intervals) {
                Some([low, high]) => finding.interval = Some([low.min(value), high.max(value)]),
                None => finding = finding.with(Clause::NoInterval),
            }
        }
        Ok(finding)
    }

    /// The value for one part, and the groups behind it.
    fn value(self, members: &[Member], part: &Means) -> Result<(f64, Note), Finding> {
        let mut sorted = members.to_vec();
        sorted.sort_by(|a, b| a.mean.total_cmp(&b.mean));
        let [lowest, .., highest] = sorted[..] else {
            return Err(Finding::undefined(Reason::NothingToCompare));
        };
        let pair = if lowest.mean == highest.mean {
            Clause::AllEqual.into()
        } else {
            Note(vec![
                Clause::Highest(highest.name.into()),
                Clause::Lowest(lowest.name.into()),
            ])
        };
        match self {
            Self::Gap => Ok((highest.mean - lowest.mean, pair)),
            Self::Ratio => Ok((divide(lowest.mean, highest.mean, highest.name)?, pair)),
            Self::Deviation => {
                let overall = part.overall.mean.map_err(Finding::undefined)?;
                let distance = |member: Member| (member.mean - overall).abs();
                let furthest = if distance(lowest) > distance(highest) {
                    lowest
                } else {
                    highest
                };
                Ok((
                    distance(furthest),
                    Clause::Furthest(furthest.name.into()).into(),
                ))
            }
        }
    }

    fn interval(
        self,
        parts: &[Means],
        index: usize,
        members: &[Vec<Member>],
        intervals: &Intervals,
    ) -> Option<[f64; 2]> {
        let mut overall = Vec::new();
        if self == Self::Deviation {
            for part in parts {
                let cells = part.by_grouping[index].iter();
                let groups = cells
                    .filter_map(|cell| Some((cell.mass, cell.mean.ok()?, cell.draws.as_ref())));
                overall.push(match part.is_mean {
                    true => intervals.pooled(groups, Stream::sizes(part.part, index)),
                    // These are independent of the groups' draws, which only widens the interval.
                    false => part.overall.draws.clone()?,
                });
            }
        }
        // Unlike the ratio, its contrast is bounded, and only changes its sign if the groups swap.
        let contrast = |a: f64, b: f64| match (self, a.max(0.0), b.max(0.0)) {
            (Self::Ratio, a, b) if a == b => 0.0,
            (Self::Ratio, a, b) => (a - b) / (a + b),
            _ => a - b,
        };
        let draws = members.iter().map(|members| {
            members
                .iter()
                .map(|member| member.cell.draws.as_ref())
                .collect()
        });
        let draws: Vec<Vec<&Replicates>> = draws.collect::<Option<_>>()?;
        let groups = draws.first()?.len();
        let contrasts = if self == Self::Deviation || groups <= MAX_PAIRWISE_GROUPS {
            let mut pairs: Vec<[&Replicates; 2]> = Vec::new();
            for (part, draws) in draws.iter().enumerate() {
                for (position, &own) in draws.iter().enumerate() {
                    match overall.get(part) {
                        Some(overall) => pairs.push([own, overall]),
                        None => pairs.extend(draws[..position].iter().map(|&other| [own, other])),
                    }
                }
            }
            let of_pair = |[left, right]: [&Replicates; 2]| {
                left.iter()
                    .zip(right)
                    .map(|(&a, &b)| contrast(a, b))
                    .collect()
            };
            intervals.simultaneous(pairs.into_iter().map(of_pair))
        } else {
            // Wherever the means lie in their own simultaneous intervals, the highest and the lowest lie in these.
            let means = intervals.simultaneous(draws.concat().into_iter().cloned());
            let extremes = |means: &[[f64; 2]]| {
                let end = |side: usize| means.iter().map(move |interval| interval[side]);
                let highest = [0, 1].map(|side| end(side).fold(f64::MIN, f64::max));
                let lowest = [0, 1].map(|side| end(side).fold(f64::MAX, f64::min));
                [
                    contrast(highest[0], lowest[1]).max(0.0),
                    contrast(highest[1], lowest[0]),
                ]
            };
            means.chunks(groups).map(extremes).collect()
        };
        // The largest absolute contrast lies between the furthest that any interval stays from 0 and the furthest that any reaches.
        let [low, high] = contrasts
            .into_iter()
            .fold([0.0_f64; 2], |largest, [low, high]| {
                [
                    largest[0].max(low).max(-high),
                    largest[1].max(high).max(-low),
                ]
            });
        high.is_finite().then(|| match self {
            Self::Ratio => {
                [high, low].map(|contrast| ((1.0 - contrast) / (1.0 + contrast)).max(0.0))
            }
            _ => [low, high],
        })
    }
}

/// Comparing every pair of groups takes quadratic time. Beyond this many, a wider interval comes from each group's own.
const MAX_PAIRWISE_GROUPS: usize = 64;

pub fn divide(numerator: f64, denominator: f64, denominator_name: &str) -> Result<f64, Finding> {
    if numerator < 0.0 || denominator < 0.0 {
        Err(Finding::undefined(Reason::NegativeRatio))
    } else if denominator == 0.0 {
        Err(Finding::undefined(Undefined::ZeroIn(
            denominator_name.to_owned(),
        )))
    } else {
        Ok(numerator / denominator)
    }
}
