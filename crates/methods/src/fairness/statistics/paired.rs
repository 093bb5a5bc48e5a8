//! One model's statistics minus another's, on the same people.
//!
//! Each person has an *influence* on the mean of their group and on the overall mean, under each model. The products of
//! those give the variance of any difference, as in DeLong's test, and so what the models share cancels.
//!
//! A gap is the largest of several contrasts, and the data may not tell which. So the interval for a difference of gaps
//! holds for every contrast that may be the largest.

use effortlab_note::{Clause, Note};
use effortlab_numeric::{matrix::Matrix, student, weights::Weights};
use itertools::Itertools;

use super::adjusted::Control;
use super::basis::{Basis, Scores};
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

/// A mean or an AUC over some people.
#[derive(Clone, Copy)]
struct Estimate {
    value: f64,
    /// The effective number of people.
    people: f64,
    /// The variance of one person more on whom the models might disagree. Without it, full agreement would look certain.
    unseen: f64,
}

/// Estimates one part of a basis among `members`, and writes their influences.
fn estimate(
    basis: &Basis,
    part: &PerPerson,
    weights: &Weights,
    members: &[usize],
    influences: &mut [f64],
) -> Option<Estimate> {
    let counted = members
        .iter()
        .copied()
        .filter(|row| !part.values[*row].is_nan());
    let weight =
        |row: usize| weights.of(row) * part.counted.as_ref().map_or(1.0, |chances| chances[row]);
    let size = |rows: &mut dyn Iterator<Item = usize>| {
        let sums = rows.fold([0.0; 2], |[total, squares], row| {
            [
                total + weight(row),
                squares + weight(row).powi(2) / weights.size_of(row) as f64,
            ]
        });
        (sums[0] > 0.0).then(|| (sums[0], sums[0] * sums[0] / sums[1]))
    };
    let Basis::Auc(Scores { scores, labels }) = basis else {
        let (total, people) = size(&mut counted.clone())?;
        let value = counted
            .clone()
            .map(|row| weight(row) * part.values[row])
            .sum::<f64>()
            / total;
        counted.for_each(|row| influences[row] = weight(row) * (part.values[row] - value) / total);
        return Some(Estimate {
            value,
            people,
            unseen: f64::from(part.is_share) / (people * people),
        });
    };
    let class = |label: f64| size(&mut counted.clone().filter(|row| labels[*row] == label));
    let classes = [class(0.0)?, class(1.0)?];
    let sorted = Vec::from_iter(counted.sorted_by(|a, b| scores[*a].total_cmp(&scores[*b])));
    let (mut below, mut value) = ([0.0; 2], 0.0);
    for tied in sorted.chunk_by(|a, b| scores[*a] == scores[*b]) {
        let mut here = [0.0; 2];
        tied.iter()
            .for_each(|row| here[labels[*row] as usize] += weight(*row));
        let passed = [0, 1].map(|label| (below[label] + here[label] / 2.0) / classes[label].0);
        tied.iter()
            .for_each(|row| influences[*row] = [1.0 - passed[1], passed[0]][labels[*row] as usize]);
        value += passed[0] * here[1] / classes[1].0;
        below = [below[0] + here[0], below[1] + here[1]];
    }
    for row in sorted {
        influences[row] = weight(row) * (influences[row] - value) / classes[labels[row] as usize].0;
    }
    let people = classes[0].1.min(classes[1].1);
    Some(Estimate {
        value,
        people,
        unseen: 0.25 / (people * people),
    })
}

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
    fn new(bases: [&Basis; 2], weights: &Weights, grouping: Option<&Grouping>) -> Self {
        let parts = bases.map(Basis::parts);
        let series = Vec::from_iter(
            (0..2).flat_map(|model| parts[model].iter().map(move |part| (bases[model], part))),
        );
        let everybody = Vec::from_iter(0..parts[0][0].values.len());
        let mut members = vec![Vec::new(); grouping.map_or(1, |grouping| grouping.names.len())];
        for &row in &everybody {
            members[grouping.map_or(0, |grouping| grouping.groups[row] as usize)].push(row);
        }
        let mut influences = vec![vec![0.0; everybody.len()]; 2 * series.len()];
        let mut estimates = Vec::new();
        for (at, (basis, part)) in series.iter().enumerate() {
            let mut found = Vec::from_iter(
                members
                    .iter()
                    .map(|rows| estimate(basis, part, weights, rows, &mut influences[at])),
            );
            found.push(estimate(
                basis,
                part,
                weights,
                &everybody,
                &mut influences[series.len() + at],
            ));
            estimates.push(found);
        }
        let products = members.iter().map(|rows| {
            Matrix::from_fn(influences.len(), influences.len(), |one, other| {
                let product = |row: &usize| {
                    influences[one][*row] * influences[other][*row] / weights.size_of(*row) as f64
                };
                rows.iter().map(product).sum()
            })
        });
        Self {
            estimates,
            products: products.collect(),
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
        let places = || contrast.slopes.iter().map(|(place, _)| *place).unique();
        let slope = |wanted: Place| {
            contrast
                .slopes
                .iter()
                .filter(|(place, _)| *place == wanted)
                .map(|(_, slope)| slope)
                .sum::<f64>()
        };
        let slopes = Vec::from_iter(
            places()
                .map(|place| (place, slope(place)))
                .filter(|(_, slope)| *slope != 0.0),
        );
        let groups = match places().any(|(_, group)| group.is_none()) {
            true => Vec::from_iter(0..self.products.len()),
            false => places().filter_map(|(_, group)| group).unique().collect(),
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
            let (mut best_end, mut best_p) = (f64::NEG_INFINITY, 1.0_f64);
            for difference in more.iter().map(|more| more.minus(less)) {
                let (error, df) = self.error(&difference);
                (df >= 1.0 && error.is_finite()).then_some(())?;
                let reach = *reaches
                    .entry(df.to_bits())
                    .or_insert_with(|| student::quantile(1.0 - (1.0 - level) / 2.0 / tries, df));
                best_end = best_end.max(difference.value - reach * error);
                if difference.value > 0.0 {
                    best_p = best_p.min(2.0 * tries * student::cdf(-difference.value / error, df));
                }
            }
            (end, p) = (end.min(best_end), p.max(best_p));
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
    let mut rows = Vec::new();
    for (index, of_grouping) in sides[0]
        .rows
        .iter()
        .into_group_map_by(|row| row.grouping)
        .into_iter()
        .sorted_by_key(|(index, _)| *index)
    {
        let grouping = index.map(|index| &sample.groupings[index]);
        let joint = has_influences
            .then(|| Joint::new(sides.map(|side| side.basis), sample.weights, grouping));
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
