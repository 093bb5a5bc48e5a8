//! One model's statistics minus another's, on the same people.
//!
//! The variance of a difference comes from each person's influence under both models, as in DeLong's test, so what the models share cancels.
//!
//! A gap is the largest of several contrasts, and the data may not tell which. So the interval for a difference of gaps
//! holds for every contrast that may be the largest.

use effortlab_note::{Clause, Note};
use effortlab_numeric::{matrix::Matrix, student, weights::Weights};
use itertools::Itertools;

use super::adjusted::Control;
use super::basis::Basis;
use super::influence::{Estimate, Influences, Series};
use super::{Finding, Grouping, Row, Rules, Sample, Statistic};
use crate::fairness::measures::PerPerson;

/// One model's part in a comparison.
#[derive(Clone, Copy)]
pub struct Side<'a> {
    pub basis: &'a Basis,
    /// Its statistics.
    pub rows: &'a [Row],
}

/// A difference of gaps has no interval among more groups, since its time grows with their fourth power.
const MAX_GROUPS: usize = 24;

/// A contrast may be the largest if it is within this many standard errors of the one that was.
const PLAUSIBLE: f64 = 2.5;

/// Which estimate: that of one series, which is a model's part of the basis, in a group or over everybody.
type Place = (usize, Option<usize>);

/// A function of the estimates, with its derivative in each.
#[derive(Clone)]
struct Contrast {
    value: f64,
    slopes: Vec<(Place, f64)>,
}

impl Contrast {
    fn negated(mut self) -> Self {
        self.slopes
            .iter_mut()
            .for_each(|(_, slope)| *slope = -*slope);
        Self {
            value: -self.value,
            ..self
        }
    }

    fn minus(&self, other: &Self) -> Self {
        let slopes = [self.slopes.clone(), other.clone().negated().slopes].concat();
        Self {
            value: self.value - other.value,
            slopes,
        }
    }
}

/// The estimates of both models under one grouping, and how they vary together.
struct Joint {
    /// By series: each group's, and last the overall one.
    estimates: Vec<Vec<Option<Estimate>>>,
    /// By group: the products of its people's influences on each series' group estimate, and then on each overall one.
    products: Vec<Matrix>,
}

impl Joint {
    /// `series` come with their influences on the overall estimate.
    fn new(
        series: &[(Series, Influences)],
        weights: &Weights,
        grouping: Option<&Grouping>,
    ) -> Self {
        let groups = grouping.map_or(1, |grouping| grouping.names.len());
        let group_of = |row: usize| grouping.map_or(0, |grouping| grouping.groups[row] as usize);
        let own = Vec::from_iter(
            series
                .iter()
                .map(|(series, _)| series.influences(groups, group_of)),
        );
        let all = Vec::from_iter(own.iter().chain(series.iter().map(|(_, overall)| overall)));
        let (mut products, mut cells) = (
            vec![Matrix::zeros(all.len(), all.len()); groups],
            Vec::new(),
        );
        for row in 0..all[0].by_row.len() {
            cells.clear();
            cells.extend(all.iter().map(|one| one.by_row[row]));
            let (products, share) = (
                &mut products[group_of(row)],
                1.0 / weights.size_of(row) as f64,
            );
            for (total, cell) in products.rows_mut().zip(&cells) {
                total
                    .iter_mut()
                    .zip(&cells)
                    .for_each(|(total, other)| *total += share * cell * other);
            }
        }
        let estimates = own
            .iter()
            .zip(series)
            .map(|(own, (_, overall))| [&own.estimates[..], &overall.estimates].concat());
        Self {
            estimates: estimates.collect(),
            products,
        }
    }

    fn at(&self, (series, group): Place) -> Option<Estimate> {
        self.estimates[series][group.unwrap_or(self.products.len())]
    }

    fn mean(&self, place: Place) -> Option<Contrast> {
        Some(Contrast {
            value: self.at(place)?.value,
            slopes: vec![(place, 1.0)],
        })
    }

    fn ratio(&self, own: Place, base: Place) -> Option<Contrast> {
        let (over, under) = (self.at(own)?.value, self.at(base)?.value);
        let slopes = vec![(own, 1.0 / under), (base, -over / (under * under))];
        (under > 0.0).then(|| Contrast {
            value: over / under,
            slopes,
        })
    }

    /// A contrast's standard error and degrees of freedom.
    fn error(&self, contrast: &Contrast) -> (f64, f64) {
        let mut slopes = contrast.slopes.clone();
        slopes.sort_by_key(|((series, group), _)| (*group, *series));
        slopes.dedup_by(|(place, slope), (first, total)| {
            *total += if place == first { *slope } else { 0.0 };
            place == first
        });
        slopes.retain(|(_, slope)| *slope != 0.0);
        let groups = match slopes.first() {
            Some(((_, None), _)) => Vec::from_iter(0..self.products.len()),
            _ => slopes
                .iter()
                .filter_map(|((_, group), _)| *group)
                .dedup()
                .collect(),
        };
        let (mut variance, mut people) = (0.0, f64::MAX);
        for group in groups {
            let terms = slopes
                .iter()
                .filter(|((_, own), _)| own.is_none_or(|own| own == group));
            let terms = terms.map(|((series, own), slope)| {
                (series + own.map_or(self.estimates.len(), |_| 0), slope)
            });
            let pairs = terms.clone().cartesian_product(terms);
            variance += pairs
                .map(|((one, a), (other, b))| a * b * self.products[group][(one, other)])
                .sum::<f64>();
        }
        for (estimate, slope) in slopes
            .iter()
            .filter_map(|(place, slope)| Some((self.at(*place)?, slope)))
        {
            variance += slope * slope * estimate.unseen;
            people = people.min(estimate.people);
        }
        let people = people.min(1e9);
        (
            (variance.max(0.0) * people / (people - 1.0)).sqrt(),
            people - 1.0,
        )
    }

    /// The contrasts of one model whose largest is a row's value, or that value negated if `true` comes with them.
    fn contrasts(
        &self,
        model: usize,
        side: Side,
        row: &Row,
        (reference, compared): (Option<usize>, &[usize]),
    ) -> Option<(Vec<Contrast>, bool)> {
        let parts = self.estimates.len() / 2;
        let (first, series) = (model * parts, model * parts..(model + 1) * parts);
        let members = series
            .cartesian_product(compared)
            .map(|(series, group)| (series, Some(*group)));
        let pairs = members
            .clone()
            .cartesian_product(members.clone())
            .filter(|(a, b)| a.0 == b.0 && a.1 != b.1);
        let is_impact = matches!(side.basis, Basis::Impact(_));
        (row.group.is_some() && !is_impact || compared.len() <= MAX_GROUPS).then_some(())?;
        Some(match (row.statistic, row.group) {
            (Statistic::Group, _) if is_impact => {
                let ratios = members.filter_map(|base| self.ratio((first, row.group), base));
                (ratios.map(Contrast::negated).collect(), true)
            }
            (Statistic::Group | Statistic::Overall, group) => {
                (vec![self.mean((first, group))?], false)
            }
            (Statistic::Ratio, Some(_)) => (
                vec![self.ratio((first, row.group), (first, reference))?],
                false,
            ),
            (Statistic::Ratio, None) => (
                pairs
                    .filter_map(|(a, b)| Some(self.ratio(a, b)?.negated()))
                    .collect(),
                true,
            ),
            (Statistic::Gap, _) => (
                pairs
                    .filter_map(|(a, b)| Some(self.mean(a)?.minus(&self.mean(b)?)))
                    .collect(),
                false,
            ),
            (Statistic::Deviation, _) => {
                let above = members
                    .filter_map(|own| Some(self.mean(own)?.minus(&self.mean((own.0, None))?)));
                (
                    above
                        .flat_map(|above| [above.clone().negated(), above])
                        .collect(),
                    false,
                )
            }
            (Statistic::Adjusted, _) => return None,
        })
    }

    fn plausible(&self, mut contrasts: Vec<Contrast>) -> Option<Vec<Contrast>> {
        let largest = contrasts
            .iter()
            .max_by(|a, b| a.value.total_cmp(&b.value))?
            .clone();
        contrasts.retain(|own| {
            own.value == largest.value
                || largest.value - own.value <= PLAUSIBLE * self.error(&largest.minus(own)).0
        });
        Some(contrasts)
    }

    /// The lower end for the largest of `more` minus the largest of `less`, and the p-value of its not being above 0.
    ///
    /// It has to hold for whichever of `less` is truly the largest. Any of `more` will do, at Bonferroni's price.
    fn lower_end(&self, more: &[Contrast], less: &[Contrast], level: f64) -> Option<(f64, f64)> {
        let (mut end, mut p, tries) = (f64::INFINITY, 0.0_f64, more.len() as f64);
        let mut reaches = std::collections::HashMap::new();
        for less in less {
            let (mut best_end, mut best) = (f64::NEG_INFINITY, (0.0, 1.0));
            for difference in more.iter().map(|more| more.minus(less)) {
                let (error, df) = self.error(&difference);
                (df >= 1.0 && error.is_finite()).then_some(())?;
                let reach = *reaches
                    .entry(df.to_bits())
                    .or_insert_with(|| student::quantile(1.0 - (1.0 - level) / 2.0 / tries, df));
                best_end = best_end.max(difference.value - reach * error);
                if difference.value > 0.0 && difference.value / error > best.0 {
                    best = (difference.value / error, df);
                }
            }
            (end, p) = (
                end.min(best_end),
                p.max((2.0 * tries * student::cdf(-best.0, best.1)).min(1.0)),
            );
        }
        Some((end, p))
    }

    /// The interval and the p-value of one row's difference.
    fn test(
        &self,
        sides: [Side; 2],
        grouping: Option<&Grouping>,
        row: &Row,
        rules: &Rules,
    ) -> Option<([f64; 2], f64)> {
        let of_model = |model: usize| {
            let side = sides[model];
            let left_out = side
                .rows
                .iter()
                .filter(|own| own.key() == row.key())
                .flat_map(|own| &own.finding.note.0);
            let is_compared = |group: &usize| {
                let is_named = |clause: &Clause| matches!(clause, Clause::LeftOut { groups, .. } if grouping.is_some_and(|of| groups.contains(&of.names[*group])));
                let has_ratio = |own: &Row| {
                    own.key() == (row.grouping, row.statistic, Some(*group))
                        && own.finding.value.is_some()
                };
                match side.basis {
                    Basis::Impact(_) => side.rows.iter().any(has_ratio),
                    _ => !left_out.clone().any(is_named),
                }
            };
            let has_others = row.group.is_none() || matches!(side.basis, Basis::Impact(_));
            let judged = grouping
                .filter(|_| has_others)
                .into_iter()
                .flat_map(Grouping::judged);
            let (contrasts, is_negated) = self.contrasts(
                model,
                side,
                row,
                (
                    grouping.and_then(|of| of.reference),
                    &Vec::from_iter(judged.filter(is_compared)),
                ),
            )?;
            Some((self.plausible(contrasts)?, is_negated))
        };
        let ((first, is_negated), (second, _)) = (of_model(0)?, of_model(1)?);
        let (more, less) = if is_negated {
            (first, second)
        } else {
            (second, first)
        };
        let (low, p_above) = self.lower_end(&more, &less, rules.level())?;
        let (high, p_below) = self.lower_end(&less, &more, rules.level())?;
        Some(([low + 0.0, 0.0 - high], p_above.min(p_below)))
    }
}

/// The adjusted rows of the difference in each person's value, which is a difference of adjusted rows if both models count the same people.
fn adjusted(sample: &Sample, sides: [Side; 2], controls: &[Control], rules: &Rules) -> Vec<Row> {
    match sides.map(|side| side.basis) {
        [Basis::Mean(first), Basis::Mean(second)]
            if !controls.is_empty()
                && first.chances_of_counting().eq(second.chances_of_counting()) =>
        {
            let values = second
                .values
                .iter()
                .zip(&first.values)
                .map(|(second, first)| second - first);
            let change = PerPerson {
                values: values.collect(),
                is_share: false,
                ..first.clone()
            };
            sample.adjusted(&change, controls, rules)
        }
        _ => Vec::new(),
    }
}

/// For each row that both sides have, the second's value minus the first's.
pub fn differences(
    sample: &Sample,
    sides: [Side; 2],
    controls: &[Control],
    rules: &Rules,
) -> Vec<Row> {
    let adjusted = adjusted(sample, sides, controls, rules);
    let has_influences = !matches!(sides[0].basis, Basis::Calibration(..));
    let (mut rows, mut series) = (Vec::new(), Vec::new());
    for side in sides.iter().filter(|_| has_influences) {
        for part in side.basis.parts().iter() {
            let own = Series::new(side.basis, part, sample.weights);
            let overall = own.influences(1, |_| 0);
            series.push((own, overall));
        }
    }
    for (index, of_grouping) in sides[0]
        .rows
        .iter()
        .into_group_map_by(|row| row.grouping)
        .into_iter()
        .sorted_by_key(|(index, _)| *index)
    {
        let grouping = index.map(|index| &sample.groupings[index]);
        let joint = has_influences.then(|| Joint::new(&series, sample.weights, grouping));
        for row in of_grouping {
            let Some(other) = sides[1].rows.iter().find(|other| other.key() == row.key()) else {
                continue;
            };
            let findings = [&row.finding, &other.finding];
            let [Some(first), Some(second)] = findings.map(|finding| finding.value) else {
                let finding = findings[usize::from(row.finding.value.is_some())].clone();
                rows.push(Row { finding, ..*row });
                continue;
            };
            let tested = match row.statistic {
                Statistic::Adjusted => {
                    let same = adjusted.iter().find(|own| own.key() == row.key());
                    same.and_then(|own| own.finding.interval.zip(own.finding.p))
                }
                _ => joint
                    .as_ref()
                    .and_then(|joint| joint.test(sides, grouping, row, rules)),
            };
            let value = second - first;
            let is_kept = |clause: &&Clause| {
                matches!(
                    clause,
                    Clause::Reference(_)
                        | Clause::Against(_)
                        | Clause::LeftOut { .. }
                        | Clause::Unjudged(_)
                )
            };
            let mut clauses = Vec::new();
            for clause in findings
                .iter()
                .flat_map(|finding| &finding.note.0)
                .filter(is_kept)
            {
                clauses.extend((!clauses.contains(clause)).then(|| clause.clone()));
            }
            clauses.extend(tested.is_none().then_some(Clause::NoPairedInterval));
            let finding = Finding {
                value: Some(value),
                n: row.finding.n.min(other.finding.n),
                interval: tested.map(|([low, high], _)| [low.min(value), high.max(value)]),
                p: tested.map(|(_, p)| p),
                note: Note(clauses),
            };
            rows.push(Row { finding, ..*row });
        }
    }
    rows
}
