use crate::fairness::statistics::{Grouping, Intervals, Rules, Sample};
use crate::fairness::test_support::measure;
use effortlab_note::Reason;
use effortlab_numeric::{random::Random, weights::Weights};

/// The intervals of two groups' statistics: `overall`, each group, the gap, the deviation and the ratio.
fn intervals(
    values: Vec<f64>,
    is_share: bool,
    groups: &[u32],
    weights: &Weights,
    settings: Intervals,
) -> Vec<[f64; 2]> {
    let names = [String::new(), String::new()];
    let grouping = Grouping {
        groups,
        names: &names,
        reference: None,
        is_reference_found: false,
        unjudged: &[],
    };
    let sample = Sample {
        groupings: vec![grouping],
        weights,
    };
    let measure = measure(values, is_share, Reason::Nobody);
    let rows = sample.summarise(&measure, &Rules::new(0, Some(settings)));
    rows.iter()
        .map(|row| row.finding.interval.unwrap())
        .collect()
}

#[test]
fn large_counts_give_the_intervals_of_repeated_rows_up_to_resampling_error() {
    let (values, counts) = ([0.0, 1.0, 9.0, 0.5, 2.0, 30.0], [40, 17, 3, 25, 30, 5]);
    let groups = [0, 0, 0, 1, 1, 1];
    let rows = || (0..6).flat_map(|row| vec![row; counts[row]]);
    let settings = Intervals {
        level: 0.8,
        resamples: 10_000,
        seed: 0,
    };
    let weights = Weights::Counts(counts.map(|count| count as f64).into());
    let counted = intervals(values.into(), false, &groups, &weights, settings);
    let (values, groups): (Vec<f64>, Vec<u32>) =
        rows().map(|row| (values[row], groups[row])).unzip();
    let repeated = intervals(values, false, &groups, &Weights::Equal, settings);
    for (counted, repeated) in counted.iter().zip(repeated) {
        let is_near =
            |end: usize| (counted[end] - repeated[end]).abs() < 0.05 * (repeated[1] - repeated[0]);
        assert!(is_near(0) && is_near(1), "{counted:?}, not {repeated:?}");
    }
}

/// Draws a person's value and sampling weight, given their group's true mean.
type Design = fn(&mut Random, f64) -> (f64, f64);

fn unrelated_weight(random: &mut Random) -> f64 {
    libm::exp(0.8 * random.normal())
}

const DESIGNS: [(&str, bool, Design); 4] = [
    ("shares, log-normal weights", true, |random, truth| {
        (
            f64::from(random.uniform() < truth),
            unrelated_weight(random),
        )
    }),
    (
        "shares, 1s sampled five times as often",
        true,
        |random, truth| match random.uniform() < 5.0 * truth / (1.0 + 4.0 * truth) {
            true => (1.0, 0.2),
            false => (0.0, 1.0),
        },
    ),
    ("exponential, log-normal weights", false, |random, truth| {
        (
            -truth * libm::log(1.0 - random.uniform()),
            unrelated_weight(random),
        )
    }),
    (
        "exponential, large values sampled more often",
        false,
        |random, truth| {
            let value = -2.0 * truth * libm::log(1.0 - random.uniform());
            (value, 2.0 * libm::exp(-value / (2.0 * truth)))
        },
    ),
];

#[test]
fn intervals_of_sampling_weights_cover_the_truth() {
    let thorough = std::env::var_os("EFFORTLAB_TEST_THOROUGH").is_some();
    let (trials, resamples) = if thorough { (2000, 2000) } else { (200, 200) };
    for (name, is_share, design) in DESIGNS {
        let truths = [0.3, 0.3, 0.3, 0.0, 0.0, 1.0];
        let mut covered = [0.0; 6];
        for seed in 0..trials {
            let random = &mut Random::stream(seed, u64::MAX);
            let groups = Vec::from_iter((0..120).map(|_| random.below(2) as u32));
            let (values, weights): (Vec<f64>, Vec<f64>) =
                groups.iter().map(|_| design(random, 0.3)).unzip();
            let settings = Intervals {
                level: 0.95,
                resamples,
                seed,
            };
            let found = intervals(
                values,
                is_share,
                &groups,
                &Weights::sampling(&weights),
                settings,
            );
            for ((covered, [low, high]), truth) in covered.iter_mut().zip(found).zip(truths) {
                *covered += f64::from((low..=high).contains(&truth)) / trials as f64;
            }
        }
        println!("{name}: {covered:.3?}");
        // 0.90 is three standard errors below 0.95 for 200 trials. Always covering would be of no use either.
        assert!(
            covered.iter().all(|share| *share >= 0.90) && covered[0] < 0.999,
            "{name}: {covered:?}"
        );
    }
}
