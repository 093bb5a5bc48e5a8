//! Each group against the reference group: the ratio of their means, and a test of whether they differ.

use effortlab_note::{Clause, Reason};
use effortlab_numeric::{normal, student};

use super::disparity::{Member, divide};
use super::{Cell, Finding, Grouping, Means, Rules, Sample};
use crate::fairness::measures::PerPerson;

/// The normal quantile of a two-sided 95% interval.
const Z_95: f64 = 1.959_963_984_540_054;

impl Sample<'_> {
    /// Gives each grouping that has no reference the judged group whose rate is most surely the highest: the one whose
    /// Wilson interval starts highest, which a few lucky people cannot be. Without `rates`, that is the largest group.
    /// A group of fewer than `least` people is taken only if all are that small.
    pub fn refer_to_highest(&mut self, rates: Option<&PerPerson>, least: usize) {
        let rows = self.groupings.first().map_or(0, |first| first.groups.len());
        let everybody = || PerPerson::share(Reason::Nobody, (0..rows).map(|_| Some(true)));
        let measure = rates.cloned().unwrap_or_else(everybody);
        let means = Means::new(&measure, self, &Rules::default(), 0);
        for (grouping, cells) in self.groupings.iter_mut().zip(&means.by_grouping) {
            if grouping.reference.is_none() {
                let ends = grouping.judged().filter_map(|group| {
                    Some((
                        group,
                        (cells[group].n >= least, cells[group].wilson_start()?),
                    ))
                });
                let highest = ends.reduce(|best, next| if next.1 > best.1 { next } else { best });
                grouping.reference = highest.map(|(group, _)| group);
                grouping.is_reference_found = true;
            }
        }
    }
}

impl Cell {
    /// How many equally weighted people would know a share as well.
    fn effective_size(&self, share: f64) -> f64 {
        match self.variance {
            Some(variance) if variance > 0.0 => {
                (share * (1.0 - share) / variance).min(self.mass.people())
            }
            _ => self.mass.people(),
        }
    }

    fn wilson_start(&self) -> Option<f64> {
        let share = self.mean.ok()?;
        let pull = Z_95 * Z_95 / self.effective_size(share);
        let reach = (pull * (share * (1.0 - share) + pull / 4.0)).sqrt();
        Some((share + pull / 2.0 - reach) / (1.0 + pull))
    }
}

/// One group's mean over that of another, with its interval.
pub fn ratio(
    cells: &[Cell],
    names: &[String],
    [group, base]: [usize; 2],
    rules: &Rules,
) -> Finding {
    let ratio = || {
        let own = Member::new(&names[group], &cells[group])?;
        let other = Member::new(&names[base], &cells[base])?;
        let value = divide(own.mean, other.mean, other.name)?;
        let mut finding = Finding {
            value: Some(value),
            n: Some(own.cell.n),
            note: Clause::Reference(other.name.into()).into(),
            ..Finding::default()
        };
        let Some(intervals) = &rules.intervals else {
            return Ok(finding);
        };
        finding.interval = match (&own.cell.draws, &other.cell.draws) {
            _ if group == base => Some([1.0, 1.0]),
            (Some(own), Some(base)) => {
                let ratio = |(own, &base): (&f64, &f64)| {
                    if base > 0.0 {
                        own / base
                    } else {
                        f64::INFINITY
                    }
                };
                intervals.around(value, own.iter().zip(base).map(ratio).collect())
            }
            _ => None,
        };
        if finding.interval.is_none() {
            finding = finding.with(Clause::NoInterval);
        }
        Ok(finding)
    };
    ratio().unwrap_or_else(|missing| missing)
}

impl Grouping<'_> {
    /// A group's ratio with its test. One under `min_group` is not tested.
    pub(super) fn against_reference(
        &self,
        cells: &[Cell],
        [group, reference]: [usize; 2],
        is_share: bool,
        rules: &Rules,
    ) -> Finding {
        if self.judged().count() < 2 {
            return Finding::undefined(Reason::NothingToCompare);
        }
        let finding = ratio(cells, self.names, [group, reference], rules);
        if group == reference {
            return finding;
        } else if cells[group].n < rules.min_group {
            return finding.with(Clause::LeftOut {
                least: rules.min_group,
                groups: vec![self.names[group].clone()],
            });
        }
        let p = finding
            .value
            .and_then(|_| p_value([&cells[group], &cells[reference]], is_share));
        Finding {
            p: p.map(|p| self.allow_for_choice(p)),
            ..finding
        }
    }

    /// The p-value of a comparison with a reference that the data chose, which could have been any pair of groups.
    pub(super) fn allow_for_choice(&self, p: f64) -> f64 {
        match self.is_reference_found {
            true => (p * (self.judged().count() as f64 / 2.0).max(1.0)).min(1.0),
            false => p,
        }
    }
}

/// The two-sided p-value of two cells having the same true mean.
fn p_value(cells: [&Cell; 2], is_share: bool) -> Option<f64> {
    let means = [cells[0].mean.ok()?, cells[1].mean.ok()?];
    if is_share {
        return Some(fisher([0, 1].map(|side| {
            let people = cells[side].effective_size(means[side]).round().max(1.0);
            let yes = (means[side] * people).round();
            [yes, people - yes]
        })));
    }
    let distance = (means[0] - means[1]).abs();
    let p = match cells.map(|cell| cell.variance) {
        [Some(one), Some(other)] => {
            // Welch's test.
            let df = cells.map(|cell| cell.mass.people() - 1.0);
            let [one, other] = [one * (df[0] + 1.0) / df[0], other * (df[1] + 1.0) / df[1]];
            let df = (one + other).powi(2) / (one * one / df[0] + other * other / df[1]);
            match one + other == 0.0 {
                true => f64::from(distance == 0.0),
                false => 2.0 * student::cdf(-distance / (one + other).sqrt(), df),
            }
        }
        _ => {
            let spread = |side: usize| {
                let draws = cells[side].draws.as_ref()?;
                let squares = draws.iter().map(|draw| (draw - means[side]).powi(2));
                Some(squares.sum::<f64>() / draws.len() as f64)
            };
            2.0 * normal::cdf(-distance / (spread(0)? + spread(1)?).sqrt())
        }
    };
    p.is_finite().then_some(p.min(1.0))
}

/// From this variance of a cell, the normal approximation takes the place of the exact sum.
const MAX_EXACT_VARIANCE: f64 = 1e8;

/// Fisher's exact test, two-sided: the chance of the tables with these margins that are no likelier than this one.
fn fisher([[a, b], [c, d]]: [[f64; 2]; 2]) -> f64 {
    let (row, column, all) = (a + b, a + c, a + b + c + d);
    let variance = row * (all - row) * column * (all - column) / (all * all * (all - 1.0));
    if variance > MAX_EXACT_VARIANCE {
        return 2.0 * normal::cdf(-(a - row * column / all).abs() / variance.sqrt());
    }
    // The chance of `k + 1` in the first cell, over that of `k`.
    let step = |k: f64| (row - k) * (column - k) / ((k + 1.0) * (all - row - column + k + 1.0));
    let mode = ((row + 1.0) * (column + 1.0) / (all + 2.0)).floor();
    let upwards = std::iter::successors(Some((mode, 1.0)), |&(k, chance)| {
        Some((k + 1.0, chance * step(k)))
    });
    let downwards = std::iter::successors(Some((mode, 1.0)), |&(k, chance)| {
        Some((k - 1.0, chance / step(k - 1.0)))
    });
    let is_possible = |(_, chance): &(f64, f64)| *chance > f64::MIN_POSITIVE;
    let tables = Vec::from_iter(
        upwards
            .take_while(is_possible)
            .chain(downwards.skip(1).take_while(is_possible)),
    );
    let seen = tables
        .iter()
        .find(|(k, _)| *k == a)
        .map_or(0.0, |(_, chance)| *chance);
    let chances = || tables.iter().map(|(_, chance)| *chance);
    // Two tables that are equally likely must not be told apart by rounding.
    let extreme = chances().filter(|chance| *chance <= seen * (1.0 + 1e-9));
    (extreme.sum::<f64>() / chances().sum::<f64>()).min(1.0) + 0.0
}
