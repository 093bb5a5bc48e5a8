//! How often the intervals of `adjusted` and of paired differences hold the truth, and how often a fair rule looks unfair.

use effortlab_note::Reason;
use effortlab_numeric::{normal, random::Random, weights::Weights};

use super::{Basis, Control, Grouping, Row, Rules, Sample, Scores, Side, Statistic, differences};
use crate::fairness::measures::{self, PerPerson};

const TRIALS: usize = 1000;

/// Three standard errors under 95%, since it has to hold for the lowest of many rows.
const LEAST_COVERAGE: f64 = 0.929;

struct People {
    groups: Vec<u32>,
    names: Vec<String>,
    weights: Weights,
}

impl People {
    fn new(sizes: &[usize], is_weighted: bool, random: &mut Random) -> Self {
        let groups = Vec::from_iter(
            (0..)
                .zip(sizes)
                .flat_map(|(group, size)| std::iter::repeat_n(group, *size)),
        );
        let weights = Vec::from_iter(groups.iter().map(|_| libm::exp(0.7 * random.normal())));
        Self {
            names: (0..sizes.len()).map(|group| group.to_string()).collect(),
            weights: if is_weighted {
                Weights::sampling(&weights)
            } else {
                Weights::Equal
            },
            groups,
        }
    }

    fn sample(&self, reference: Option<usize>) -> Sample<'_> {
        let grouping = Grouping {
            groups: &self.groups,
            names: &self.names,
            reference,
            is_reference_found: false,
            unjudged: &[],
        };
        Sample {
            groupings: vec![grouping],
            weights: &self.weights,
        }
    }

    fn draw(&self, mut value: impl FnMut(usize) -> f64) -> Vec<f64> {
        self.groups
            .iter()
            .map(|group| value(*group as usize))
            .collect()
    }
}

/// The lowest coverage of any row, given how to draw the rows and each one's true value.
fn coverage(name: &str, trial: impl Fn(&mut Random) -> Vec<Row>, truth: impl Fn(&Row) -> f64) {
    let (mut random, mut tallies) = (Random::stream(1, 0), Vec::<[f64; 2]>::new());
    for _ in 0..TRIALS {
        let rows = trial(&mut random);
        tallies.resize(rows.len(), [0.0; 2]);
        for (row, tally) in rows.iter().zip(&mut tallies) {
            if let Some([low, high]) = row.finding.interval {
                *tally = [
                    tally[0] + f64::from((low..=high).contains(&truth(row))),
                    tally[1] + 1.0,
                ];
            }
        }
    }
    assert!(
        tallies
            .iter()
            .all(|[_, given]| *given > 0.9 * TRIALS as f64),
        "{name}: {tallies:?}"
    );
    let lowest = tallies
        .iter()
        .map(|[held, given]| held / given)
        .fold(1.0, f64::min);
    println!("{name}: {lowest:.3}");
    assert!(lowest >= LEAST_COVERAGE, "{name}: {tallies:?}");
}

fn paired(people: &People, bases: [Basis; 2]) -> Vec<Row> {
    let (sample, rules) = (people.sample(Some(0)), Rules::default());
    let rows = bases
        .each_ref()
        .map(|basis| sample.statistics(basis, &rules));
    differences(
        &sample,
        [0, 1].map(|at| Side {
            basis: &bases[at],
            rows: &rows[at],
        }),
        &[],
        &rules,
    )
}

/// A statistic of groups of equal size that have these true values.
fn statistic(row: &Row, values: [f64; 3]) -> f64 {
    let (overall, least, most) = (
        values.iter().sum::<f64>() / 3.0,
        values.into_iter().fold(1.0, f64::min),
        values.into_iter().fold(0.0, f64::max),
    );
    match (row.statistic, row.group) {
        (Statistic::Group, Some(group)) => values[group],
        (Statistic::Ratio, Some(group)) => values[group] / values[0],
        (Statistic::Ratio, None) => least / most,
        (Statistic::Gap, _) => most - least,
        (Statistic::Deviation, _) => (most - overall).max(overall - least),
        _ => overall,
    }
}

#[test]
fn a_difference_of_rates_is_covered_whether_or_not_groups_tie() {
    let cut_offs = [
        [[0.0, 0.0, 0.0], [0.0, 0.0, 0.0]],
        [[0.0, 0.0, 0.0], [0.5, 0.0, -0.3]],
        [[0.6, 0.0, -0.2], [0.5, 0.1, 0.1]],
    ];
    for (size, is_weighted, limits) in itertools::iproduct!([30, 200], [false, true], cut_offs) {
        let trial = |random: &mut Random| {
            let people = People::new(&[size; 3], is_weighted, random);
            let merit = people.draw(|_| 0.96 * random.normal());
            let bases = limits.map(|limits| {
                let luck = people.draw(|group| limits[group] + 0.28 * random.normal());
                let accepted = merit
                    .iter()
                    .zip(luck)
                    .map(|(merit, luck)| f64::from(merit + luck > 0.0));
                Basis::Mean(measures::acceptance(&Vec::from_iter(accepted)))
            });
            paired(&people, bases)
        };
        let [first, second] = limits.map(|limits| limits.map(normal::cdf));
        coverage(
            &format!("rates {size} {is_weighted} {limits:?}"),
            trial,
            |row| statistic(row, second) - statistic(row, first),
        );
    }
}

#[test]
fn a_difference_of_aucs_is_covered() {
    for (size, is_weighted) in itertools::iproduct!([50, 200], [false, true]) {
        let trial = |random: &mut Random| {
            let people = People::new(&[size; 3], is_weighted, random);
            let (labels, shared) = (
                people.draw(|_| f64::from(random.normal() > 0.5)),
                people.draw(|_| 0.8 * random.normal()),
            );
            let bases = [1.0, 1.4].map(|apart| {
                let scores = labels
                    .iter()
                    .zip(&shared)
                    .map(|(label, shared)| apart * label + shared + 0.6 * random.normal());
                Basis::Auc(Scores {
                    scores: scores.collect(),
                    labels: labels[..].into(),
                })
            });
            paired(&people, bases)
        };
        let [first, second] = [1.0, 1.4].map(|apart| [normal::cdf(apart / 2_f64.sqrt()); 3]);
        coverage(&format!("auc {size} {is_weighted}"), trial, |row| {
            statistic(row, second) - statistic(row, first)
        });
    }
}

#[test]
fn an_adjusted_difference_is_covered() {
    for (size, is_weighted, is_share) in
        itertools::iproduct!([70, 300], [false, true], [false, true])
    {
        let trial = |random: &mut Random| {
            let people = People::new(&[600, size], is_weighted, random);
            let control = people.draw(|group| normal::cdf(random.normal() - group as f64));
            let means = control
                .iter()
                .zip(&people.groups)
                .map(|(control, group)| 0.4 + 0.5 * control - 0.1 * f64::from(*group));
            let values = means.map(|mean| {
                Some(if is_share {
                    f64::from(normal::cdf(random.normal()) < mean)
                } else {
                    mean * (1.0 + random.normal())
                })
            });
            let measure = PerPerson {
                is_share,
                ..PerPerson::amount(Reason::Nobody, values)
            };
            people.sample(Some(0)).adjusted(
                &measure,
                &[Control::Numbers(control)],
                &Rules::default(),
            )
        };
        coverage(
            &format!("adjusted {size} {is_weighted} {is_share}"),
            trial,
            |_| -0.1,
        );
    }
}

#[test]
fn a_fair_coin_seldom_gives_a_significant_shortfall() {
    let sizes: [&[usize]; 3] = [&[2000, 300, 300, 34, 19], &[40; 8], &[60, 60]];
    for (sizes, rate, is_weighted) in itertools::iproduct!(sizes, [0.1, 0.7], [false, true]) {
        let mut random = Random::stream(2, 0);
        let fails = (0..TRIALS).filter(|_| {
            let people = People::new(sizes, is_weighted, &mut random);
            let rates = measures::acceptance(
                &people.draw(|_| f64::from(normal::cdf(random.normal()) < rate)),
            );
            let mut sample = people.sample(None);
            sample.refer_to_highest(Some(&rates), 0);
            // Holm's method rejects nothing unless its first step does.
            let rows = sample.summarise(&rates, &Rules::default());
            rows.iter()
                .filter_map(|row| row.finding.p)
                .any(|p| p * ((sizes.len() - 1) as f64) < 0.05)
        });
        let share = fails.count() as f64 / TRIALS as f64;
        println!("coin {sizes:?} {rate} {is_weighted}: {share}");
        assert!(share <= 0.05, "{sizes:?} {rate} {is_weighted}: {share}");
    }
}
