//! Each group's difference from the reference with controls held equal: its coefficient in a least-squares fit, with HC1 errors.
//!
//! The fit takes each group's means out of the value and the controls, so its time does not grow with the number of groups.

use effortlab_note::{Clause, Reason, Undefined};
use effortlab_numeric::matrix::{Matrix, add_multiple};
use effortlab_numeric::{normal, simd::vectorised, sum::dot};

use super::{Finding, Grouping, Row, Rules, Sample, Statistic};
use crate::fairness::measures::PerPerson;
use crate::learn::cholesky::Cholesky;

/// A column that is held equal.
#[derive(Clone)]
pub enum Control {
    Numbers(Vec<f64>),
    /// Each person's level, and how many levels there are.
    Levels(Vec<u32>, usize),
}

/// HC1 errors are too small in a group of fewer people, or with fewer expected to have the rarer answer.
const LEAST_PEOPLE: f64 = 30.0;
const LEAST_OF_AN_ANSWER: f64 = 10.0;

impl Control {
    /// How many columns it adds to the fit.
    pub fn width(&self) -> usize {
        match self {
            Self::Numbers(_) => 1,
            Self::Levels(_, levels) => levels.saturating_sub(1),
        }
    }

    /// The same for some of the people.
    pub fn take(&self, rows: &[usize]) -> Self {
        match self {
            Self::Numbers(values) => Self::Numbers(rows.iter().map(|row| values[*row]).collect()),
            Self::Levels(codes, levels) => {
                Self::Levels(rows.iter().map(|row| codes[*row]).collect(), *levels)
            }
        }
    }
}

/// The sums over one group.
#[derive(Clone, Default)]
struct Group {
    weight: f64,
    squared_weights: f64,
    people: f64,
    /// The means of the controls, and last that of the value.
    means: Vec<f64>,
    /// The sum of squared weighted residuals, alone and times each centred control.
    noise: f64,
    noise_by_control: Vec<f64>,
}

/// Takes a person's group, weight and number of people, and their controls followed by their value.
type Visit<'a> = &'a mut dyn FnMut(usize, f64, f64, &mut [f64]);

struct Fit {
    groups: Vec<Group>,
    slopes: Vec<f64>,
    /// The centred controls' products, as they are and factorised.
    products: Matrix,
    factors: Cholesky,
    /// The same, with each person's squared weighted residual as their weight.
    noise: Matrix,
    /// HC1's correction for the degrees of freedom.
    correction: f64,
}

fn add_outer(total: &mut Matrix, weight: f64, values: &[f64]) {
    vectorised(
        #[inline(always)]
        || {
            for (at, value) in values.iter().enumerate() {
                add_multiple(total.row_mut(at), weight * value, values);
            }
        },
    );
}

impl Fit {
    fn new(
        measure: &PerPerson,
        controls: &[Control],
        sample: &Sample,
        grouping: &Grouping,
    ) -> Self {
        let width: usize = controls.iter().map(Control::width).sum();
        let each = |visit: Visit| {
            let mut cells = Vec::with_capacity(width + 1);
            for (row, chance) in measure
                .chances_of_counting()
                .enumerate()
                .filter(|(_, chance)| *chance > 0.0)
            {
                cells.clear();
                for control in controls {
                    match control {
                        Control::Numbers(values) => cells.push(values[row]),
                        Control::Levels(codes, levels) => cells.extend(
                            (1..*levels).map(|level| f64::from(codes[row] as usize == level)),
                        ),
                    }
                }
                cells.push(measure.values[row]);
                let people = sample.weights.size_of(row) as f64;
                visit(
                    grouping.groups[row] as usize,
                    sample.weights.of(row) * chance,
                    people,
                    &mut cells,
                );
            }
        };
        let empty = Group {
            means: vec![0.0; width + 1],
            noise_by_control: vec![0.0; width],
            ..Group::default()
        };
        let (mut groups, mut sizes) = (vec![empty; grouping.names.len()], vec![0.0; width + 1]);
        each(&mut |group, weight, people, cells| {
            let group = &mut groups[group];
            group.weight += weight;
            group.squared_weights += weight * weight / people;
            group.people += people;
            // A running mean stays exact for a control that is constant in the group.
            for (mean, cell) in group.means.iter_mut().zip(&*cells) {
                *mean += weight / group.weight * (cell - *mean);
            }
            sizes
                .iter_mut()
                .zip(&*cells)
                .for_each(|(size, cell)| *size += weight * cell * cell);
        });
        let mut all = Matrix::zeros(width + 1, width + 1);
        each(&mut |group, weight, _, cells| {
            add_multiple(cells, -1.0, &groups[group].means);
            add_outer(&mut all, weight, cells);
        });
        let varies = |at: usize| all[(at, at)] > 1e-24 * sizes[at];
        let products = Matrix::from_fn(width, width, |row, column| {
            if varies(row) && varies(column) {
                all[(row, column)]
            } else {
                0.0
            }
        });
        let factors = Cholesky::new(&products, 1e-10);
        let slopes = factors.solve(&all.row(width)[..width]);
        let mut noise = Matrix::zeros(width, width);
        each(&mut |group, weight, people, cells| {
            let group = &mut groups[group];
            add_multiple(cells, -1.0, &group.means);
            let (controls, value) = (&cells[..width], cells[width]);
            let squared = (weight * (value - dot(controls, &slopes))).powi(2) / people;
            group.noise += squared;
            add_multiple(&mut group.noise_by_control, squared, controls);
            add_outer(&mut noise, squared, controls);
        });
        let people: f64 = groups.iter().map(|group| group.people).sum();
        let fitted = groups.iter().filter(|group| group.people > 0.0).count() + factors.root.rows();
        Self {
            groups,
            slopes,
            products,
            factors,
            noise,
            correction: people / (people - fitted as f64),
        }
    }

    /// The difference and its standard error, unless the controls alone tell the two groups apart.
    fn difference(&self, own: &Group, base: &Group) -> Option<(f64, f64)> {
        let width = self.slopes.len();
        let apart = Vec::from_iter(
            own.means
                .iter()
                .zip(&base.means)
                .map(|(own, base)| own - base),
        );
        let lever = self.factors.solve(&apart[..width]);
        let is_reached = |at: usize| {
            let spread = (self.products[(at, at)] / (own.weight + base.weight)).sqrt();
            (dot(self.products.row(at), &lever) - apart[at]).abs()
                <= 1e-6 * (apart[at].abs() + spread)
        };
        (0..width).all(is_reached).then(|| {
            let alone = |group: &Group| group.noise / (group.weight * group.weight);
            let shared = |group: &Group| dot(&lever, &group.noise_by_control) / group.weight;
            let of_slopes: f64 = (0..width)
                .map(|at| lever[at] * dot(self.noise.row(at), &lever))
                .sum();
            let variance =
                alone(own) + alone(base) - 2.0 * (shared(own) - shared(base)) + of_slopes;
            (
                apart[width] - dot(&apart[..width], &self.slopes),
                (self.correction * variance.max(0.0)).sqrt(),
            )
        })
    }
}

/// Whether the normal approximation holds for the difference of these two.
fn are_large(groups: [&Group; 2], is_share: bool) -> bool {
    let total = |group: &Group| group.weight * group.means[group.means.len() - 1];
    let share = (total(groups[0]) + total(groups[1])) / (groups[0].weight + groups[1].weight);
    groups.iter().all(|group| {
        let people = group.weight * group.weight / group.squared_weights;
        people + 1e-9 >= LEAST_PEOPLE
            && (!is_share || people * share.min(1.0 - share) >= LEAST_OF_AN_ANSWER)
    })
}

impl Sample<'_> {
    /// A row for each judged group beside the reference.
    pub fn adjusted(&self, measure: &PerPerson, controls: &[Control], rules: &Rules) -> Vec<Row> {
        let (mut rows, reach) = (Vec::new(), normal::quantile(0.5 + rules.level() / 2.0));
        for (index, grouping) in self.groupings.iter().enumerate() {
            let Some(reference) = grouping.reference else {
                continue;
            };
            let fit = Fit::new(measure, controls, self, grouping);
            let finding = |group: usize| {
                let (own, base) = (&fit.groups[group], &fit.groups[reference]);
                if let Some(&empty) = [group, reference]
                    .iter()
                    .find(|at| fit.groups[**at].people == 0.0)
                {
                    let (group, reason) = (grouping.names[empty].clone(), measure.nobody);
                    return Finding::undefined(Undefined::InGroup { group, reason });
                }
                let (value, error) = match fit.difference(own, base) {
                    Some((value, _)) if !value.is_finite() => {
                        return Finding::undefined(Reason::Overflow);
                    }
                    Some(found) => found,
                    None => return Finding::undefined(Reason::NoOverlap),
                };
                let finding = Finding {
                    value: Some(value),
                    n: Some(own.people as usize),
                    note: Clause::Against(grouping.names[reference].clone()).into(),
                    ..Finding::default()
                };
                // A fit with no residual, beyond rounding, shows no spread.
                let has_spread = error.is_finite() && error > 1e-12 * value.abs();
                match has_spread && are_large([own, base], measure.is_share) {
                    true => Finding {
                        interval: Some([value - reach * error, value + reach * error]),
                        p: Some(grouping.allow_for_choice(2.0 * normal::cdf(-value.abs() / error))),
                        ..finding
                    },
                    false => finding.with(Clause::NoInterval),
                }
            };
            rows.extend(
                grouping
                    .judged()
                    .filter(|group| *group != reference)
                    .map(|group| Row {
                        grouping: Some(index),
                        statistic: Statistic::Adjusted,
                        group: Some(group),
                        finding: finding(group),
                    }),
            );
        }
        rows
    }
}
