//! How often each 95% interval holds the truth, on small, skewed and weighted groups.
//!
//! `EFFORTLAB_TEST_THOROUGH=1` runs enough trials for the table in `docs/concepts/statistics.md`.

use itertools::iproduct;
use rayon::prelude::*;

use super::*;
use crate::fairness::measures::{self, PerPerson};
use effortlab_note::Reason;
use effortlab_numeric::{normal, random::Random};

/// A measure whose true value is the same in both groups.
struct Scenario {
    name: &'static str,
    truth: f64,
    /// One person's score and label.
    draw: fn(&mut Random) -> [f64; 2],
    measure: fn(&Sample, &[f64], &[f64], &Rules) -> Vec<Row>,
}

fn chance(random: &mut Random, share: f64) -> f64 {
    f64::from(random.uniform() < share)
}

fn scenarios() -> Vec<Scenario> {
    let scenario = |name, truth, draw, measure| Scenario {
        name,
        truth,
        draw,
        measure,
    };
    let share = |all: &Sample, _: &[f64], labels: &[f64], rules: &Rules| {
        all.summarise(&measures::base_rate(labels), rules)
    };
    let amount = |all: &Sample, values: &[f64], _: &[f64], rules: &Rules| {
        all.summarise(
            &PerPerson::amount(Reason::Nobody, values.iter().copied().map(Some)),
            rules,
        )
    };
    let auc = |all: &Sample, scores: &[f64], labels: &[f64], rules: &Rules| {
        all.auc(scores, labels, rules)
    };
    let calibration = |all: &Sample, scores: &[f64], labels: &[f64], rules: &Rules| {
        all.calibration(scores, labels, 5, rules)
    };
    fn ranked(random: &mut Random, share: f64, distance: f64) -> [f64; 2] {
        let label = chance(random, share);
        [random.normal() + distance * label, label]
    }
    fn foreseen(random: &mut Random, excess: f64) -> [f64; 2] {
        let score = 0.8 * random.uniform();
        [score, chance(random, score + excess)]
    }
    let area = |distance: f64| normal::cdf(distance / 2.0_f64.sqrt());
    vec![
        scenario(
            "a share of 0.4",
            0.4,
            |random| [0.0, chance(random, 0.4)],
            share,
        ),
        scenario(
            "a share of 0.15",
            0.15,
            |random| [0.0, chance(random, 0.15)],
            share,
        ),
        scenario(
            "a share of 0.05",
            0.05,
            |random| [0.0, chance(random, 0.05)],
            share,
        ),
        scenario(
            "a normal amount",
            5.0,
            |random| [5.0 + random.normal(), 0.0],
            amount,
        ),
        scenario(
            "a log-normal amount",
            libm::exp(0.5),
            |random| [libm::exp(random.normal()), 0.0],
            amount,
        ),
        scenario(
            "a squared error",
            1.0,
            |random| [random.normal().powi(2), 0.0],
            amount,
        ),
        scenario(
            "an amount that is mostly 0",
            0.3,
            |random| {
                [
                    -chance(random, 0.3) * libm::log(1.0 - random.uniform()),
                    0.0,
                ]
            },
            amount,
        ),
        scenario(
            "profit with 5% defaults",
            0.45,
            |random| [1.0, chance(random, 0.95)],
            |all, accepted, labels, rules| {
                all.summarise(&measures::profit(accepted, labels, 10.0), rules)
            },
        ),
        scenario(
            "brier with 5% defaults",
            0.05 * 0.95 + 0.0004 / 3.0,
            |random| [0.93 + 0.04 * random.uniform(), chance(random, 0.95)],
            |all, scores, labels, rules| {
                all.summarise(&measures::squared_error(scores, labels), rules)
            },
        ),
        scenario(
            "auc with even classes",
            area(1.0),
            |random| ranked(random, 0.5, 1.0),
            auc,
        ),
        scenario(
            "auc with a class of 5%",
            area(1.0),
            |random| ranked(random, 0.95, 1.0),
            auc,
        ),
        scenario(
            "auc near 1, with a class of 10%",
            area(2.5),
            |random| ranked(random, 0.1, 2.5),
            auc,
        ),
        scenario(
            "calibration of right scores",
            0.0,
            |random| foreseen(random, 0.0),
            calibration,
        ),
        scenario(
            "calibration of scores that are 0.15 off",
            0.15,
            |random| foreseen(random, 0.15),
            calibration,
        ),
    ]
}

/// The coverage of a group's value, the overall one, the gap, the deviation, the ratio and the ratio to the reference,
/// among the trials in which they are defined; and the mean width of the first.
fn coverage(
    scenario: &Scenario,
    size: usize,
    spread: f64,
    (trials, resamples): (u64, usize),
) -> ([f64; 6], f64) {
    let (groups, names) = (
        Vec::from_iter((0..2 * size as u32).map(|row| row % 2)),
        [String::new(), String::new()],
    );
    let truth = scenario.truth;
    let ratio = if truth > 0.0 { 1.0 } else { f64::NAN };
    let targets = [
        (Statistic::Group, Some(0), truth),
        (Statistic::Overall, None, truth),
        (Statistic::Gap, None, 0.0),
        (Statistic::Deviation, None, 0.0),
        (Statistic::Ratio, None, ratio),
        (Statistic::Ratio, Some(1), ratio),
    ];
    let trial = |seed: u64| {
        let random = &mut Random::stream(seed, u64::MAX);
        let (scores, labels): (Vec<f64>, Vec<f64>) = groups
            .iter()
            .map(|_| <(f64, f64)>::from((scenario.draw)(random)))
            .unzip();
        let weights = match spread {
            0.0 => Weights::Equal,
            _ => Weights::Sampling(
                groups
                    .iter()
                    .map(|_| libm::exp(spread * random.normal()))
                    .collect(),
            ),
        };
        let sample = Sample {
            groupings: vec![Grouping {
                groups: &groups,
                names: &names,
                reference: Some(0),
                is_reference_found: false,
                unjudged: &[],
            }],
            weights: &weights,
        };
        let rules = Rules::new(
            0,
            Some(Intervals {
                level: 0.95,
                resamples,
                seed,
            }),
        );
        let rows = (scenario.measure)(&sample, &scores, &labels, &rules);
        targets.map(|(statistic, group, truth)| {
            let row = rows
                .iter()
                .find(|row| row.statistic == statistic && row.group == group)?;
            let [low, high] = row.finding.interval.filter(|_| !truth.is_nan())?;
            assert!(low < high, "{}: {row:?}", scenario.name);
            Some((low - 1e-12 <= truth && truth <= high + 1e-12, high - low))
        })
    };
    let found: Vec<_> = (0..trials).into_par_iter().map(trial).collect();
    let mean = |at: usize, part: fn((bool, f64)) -> f64| {
        let defined = Vec::from_iter(found.iter().filter_map(|trial| trial[at]).map(part));
        // The few trials that have a ratio where most have none are no fair sample.
        effortlab_numeric::sum::mean(&defined)
            .filter(|_| 2 * defined.len() > found.len())
            .unwrap_or(1.0)
    };
    (
        std::array::from_fn(|at| mean(at, |(holds, _)| holds.into())),
        mean(0, |(_, width)| width),
    )
}

#[test]
fn every_interval_holds_the_truth_often_enough() {
    let thorough = std::env::var_os("EFFORTLAB_TEST_THOROUGH").is_some();
    // The quick run allows three of its standard errors under 0.93.
    let (effort, sizes, least) = if thorough {
        ((1000, 500), &[10, 20, 40, 100][..], 0.93)
    } else {
        ((150, 200), &[20][..], 0.868)
    };
    let mut short = Vec::new();
    for (scenario, spread) in iproduct!(&scenarios(), [0.0, 1.2]) {
        let mut line = format!("{}, weights of spread {spread}:", scenario.name);
        for size in sizes {
            let (covered, width) = coverage(scenario, *size, spread, effort);
            let (at, worst) = covered
                .into_iter()
                .enumerate()
                .min_by(|a, b| a.1.total_cmp(&b.1))
                .unwrap();
            line += &format!(
                "  {size}: {:.3} ({worst:.3} at {at}, width {width:.2})",
                covered[0]
            );
            short.extend((worst < least).then_some((scenario.name, spread, size, covered)));
        }
        println!("{line}");
    }
    assert!(short.is_empty(), "{short:.3?}");
}
