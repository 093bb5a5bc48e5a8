use super::*;
use crate::fairness::test_support::measure;
use effortlab_note::Reason;
use effortlab_numeric::{random::Random, sum::mean};

const SKIP: f64 = f64::NAN;

/// People in the groups a, b, c…, with these values.
struct Fixture {
    measure: PerPerson,
    groups: Vec<u32>,
    names: Vec<String>,
}

impl Fixture {
    fn new(is_share: bool, by_group: &[&[f64]]) -> Self {
        let groups = (0..)
            .zip(by_group)
            .flat_map(|(group, values)| vec![group; values.len()]);
        Self {
            measure: measure(by_group.concat(), is_share, Reason::NoneRejected),
            groups: groups.collect(),
            names: ('a'..).take(by_group.len()).map(String::from).collect(),
        }
    }

    fn rows(&self, rules: Rules) -> Vec<Row> {
        sample_of(&self.groups, &self.names).summarise(&self.measure, &rules)
    }
}

fn sample_of<'a>(groups: &'a [u32], names: &'a [String]) -> Sample<'a> {
    let reference = Some(0);
    Sample {
        groupings: vec![Grouping {
            groups,
            names,
            reference,
            is_reference_found: false,
            unjudged: &[],
        }],
        weights: &Weights::Equal,
    }
}

fn find(rows: &[Row], statistic: Statistic, group: Option<usize>) -> &Finding {
    &rows
        .iter()
        .find(|row| row.statistic == statistic && row.group == group)
        .unwrap()
        .finding
}

const DISPARITIES: [Statistic; 3] = [Statistic::Gap, Statistic::Deviation, Statistic::Ratio];

#[test]
fn each_statistic_has_its_value_and_names_the_groups_behind_it() {
    let rows = Fixture::new(
        false,
        &[&[2.0, 2.0, SKIP], &[7.0, 9.0], &[0.0, 2.0, 1.0, 1.0]],
    )
    .rows(Rules::default());
    let stated = |statistic, group| {
        let finding = find(&rows, statistic, group);
        (
            finding.value.unwrap(),
            finding.n.unwrap(),
            finding.note.to_string(),
        )
    };
    assert_eq!(stated(Statistic::Overall, None), (3.0, 8, "".into()));
    assert_eq!(stated(Statistic::Group, Some(0)), (2.0, 2, "".into()));
    assert_eq!(
        stated(Statistic::Gap, None),
        (7.0, 8, "highest: b; lowest: c".into())
    );
    assert_eq!(
        stated(Statistic::Deviation, None),
        (5.0, 8, "furthest: b".into())
    );
    assert_eq!(
        stated(Statistic::Ratio, None),
        (0.125, 8, "highest: b; lowest: c".into())
    );
    assert_eq!(stated(Statistic::Ratio, Some(1)), (4.0, 2, "over a".into()));
}

#[test]
fn a_group_in_which_nobody_counts_is_undefined_and_so_is_every_comparison() {
    for (third, reason) in [
        (&[][..], Reason::Nobody),
        (&[SKIP; 3], Reason::NoneRejected),
    ] {
        let made = Fixture::new(true, &[&[1.0, 0.0], &[1.0, 1.0], third]);
        let rows = made.rows(Rules::default());
        assert_eq!(
            find(&rows, Statistic::Group, Some(2)),
            &Finding {
                n: Some(0),
                ..Finding::undefined(reason)
            }
        );
        for statistic in DISPARITIES {
            assert_eq!(
                find(&rows, statistic, None),
                &Finding::undefined(Undefined::InGroup {
                    group: "c".into(),
                    reason
                })
            );
        }
        let rows = made.rows(Rules::new(2, None));
        let gap = find(&rows, Statistic::Gap, None);
        assert_eq!(gap.value, Some(0.5));
        assert!(
            gap.note
                .to_string()
                .ends_with("left out, with fewer than 2: c")
        );
    }
}

#[test]
fn one_group_is_not_perfectly_fair() {
    let rows = Fixture::new(true, &[&[1.0, 0.0]]).rows(Rules::default());
    assert!(
        DISPARITIES
            .iter()
            .all(|&statistic| find(&rows, statistic, None).value.is_none())
    );
}

#[test]
fn a_ratio_of_zeros_or_of_negative_values_is_undefined() {
    for values in [[0.0, 0.0], [-1.0, 2.0], [-1.0, -2.0]] {
        let rows = Fixture::new(false, &[&values[..1], &values[1..]]).rows(Rules::default());
        assert_eq!(find(&rows, Statistic::Ratio, None).value, None);
        assert_eq!(find(&rows, Statistic::Ratio, Some(1)).value, None);
    }
}

#[test]
fn one_person_gives_a_warning_and_no_interval() {
    let rules = Rules::new(0, Some(Intervals::default()));
    let rows = Fixture::new(true, &[&[1.0, 1.0], &[1.0]]).rows(rules);
    for finding in [
        find(&rows, Statistic::Group, Some(1)),
        find(&rows, Statistic::Gap, None),
    ] {
        assert_eq!(finding.interval, None);
        assert!(finding.note.to_string().contains("rests on one person"));
    }
}

#[test]
fn a_share_of_none_still_has_an_interval() {
    let intervals = Intervals {
        resamples: 50_000,
        ..Intervals::default()
    };
    let rules = Rules::new(0, Some(intervals));
    let rows = Fixture::new(true, &[&[0.0; 30]]).rows(rules);
    let [low, high] = find(&rows, Statistic::Overall, None).interval.unwrap();
    // scipy.stats.beta.ppf(0.975, 0.85, 30.15)
    assert!(
        low == 0.0 && (high - 0.1058).abs() < 0.003,
        "{low} to {high}"
    );
}

/// How often 95% intervals hold the truth, over samples from groups with these true means: the
/// first group's mean, the overall mean, gap, deviation, ratio, the last group over the first, and
/// the worse gap of two independent samples.
fn coverage(
    is_share: bool,
    truths: &[f64],
    size: usize,
    (trials, resamples): (u64, usize),
) -> [f64; 7] {
    let overall = mean(truths).unwrap();
    let lowest = truths.iter().copied().fold(f64::INFINITY, f64::min);
    let highest = truths.iter().copied().fold(0.0, f64::max);
    let last = truths.len() - 1;
    let targets = [
        (Statistic::Group, Some(0), truths[0]),
        (Statistic::Overall, None, overall),
        (Statistic::Gap, None, highest - lowest),
        (
            Statistic::Deviation,
            None,
            (highest - overall).max(overall - lowest),
        ),
        (Statistic::Ratio, None, lowest / highest),
        (Statistic::Ratio, Some(last), truths[last] / truths[0]),
    ];
    let mut covered = [0.0; 7];
    for trial in 0..trials {
        let mut random = Random::stream(trial, u64::MAX);
        let groups: Vec<u32> = (0..size * truths.len())
            .map(|_| random.below(truths.len()) as u32)
            .collect();
        let mut sample = || {
            // Amounts are exponential: skewed, as efforts are.
            let value = |&group: &u32| match (truths[group as usize], random.uniform()) {
                (truth, uniform) if is_share => f64::from(u8::from(uniform < truth)),
                (truth, uniform) => -truth * (1.0 - uniform).ln(),
            };
            measure(groups.iter().map(value).collect(), is_share, Reason::Nobody)
        };
        let measures = [sample(), sample()];
        let names = vec![String::new(); truths.len()];
        let people = sample_of(&groups, &names);
        let intervals = Intervals {
            level: 0.95,
            resamples,
            seed: trial,
        };
        let rules = Rules::new(0, Some(intervals));
        let rows = people.summarise(&measures[0], &rules);
        let joint = people.summarise_worst(&measures, &rules);
        let findings = targets
            .iter()
            .map(|&(statistic, group, truth)| (find(&rows, statistic, group), truth));
        let findings = findings.chain([(find(&joint, Statistic::Gap, None), highest - lowest)]);
        for (covered, (finding, truth)) in covered.iter_mut().zip(findings) {
            let holds = |[low, high]: [f64; 2]| low - 1e-12 <= truth && truth <= high + 1e-12;
            *covered += f64::from(u8::from(finding.interval.is_some_and(holds))) / trials as f64;
        }
    }
    covered
}

const SCENARIOS: [(bool, &[f64], usize); 6] = [
    (true, &[0.4, 0.4], 50),
    (true, &[0.5, 0.3], 50),
    (true, &[0.3, 0.3, 0.3, 0.3], 50),
    (true, &[0.1, 0.05, 0.2], 50),
    (false, &[1.0, 1.0, 1.0], 25),
    (false, &[1.0, 2.0], 25),
];

#[test]
fn intervals_cover_the_truth_also_where_the_true_gap_is_zero() {
    let thorough = std::env::var_os("EFFORTLAB_TEST_THOROUGH").is_some();
    let effort = if thorough { (2000, 2000) } else { (200, 300) };
    for (is_share, truths, size) in SCENARIOS {
        let covered = coverage(is_share, truths, size, effort);
        println!("{truths:?}, about {size} each: {covered:.3?}");
        // 0.90 is three standard errors below 0.95 for 200 trials.
        // An interval that always covered would be of no use either.
        assert!(
            covered.iter().all(|&share| share >= 0.90),
            "{truths:?}: {covered:?}"
        );
        assert!(
            covered[0] < 0.999 && covered[5] < 0.999,
            "{truths:?}: {covered:?}"
        );
    }
}

#[test]
fn a_clear_gap_has_an_interval_that_excludes_zero() {
    let rules = Rules::new(0, Some(Intervals::default()));
    let rows = Fixture::new(
        true,
        &[&[1.0, 0.0].repeat(200), &[1.0, 0.0, 0.0, 0.0].repeat(100)],
    )
    .rows(rules);
    let [low, high] = find(&rows, Statistic::Gap, None).interval.unwrap();
    // 0.25 ± 1.96 × √(0.5 × 0.5 / 400 + 0.25 × 0.75 / 400)
    assert!(
        (low - 0.1852).abs() < 0.006 && (high - 0.3148).abs() < 0.006,
        "{low} to {high}"
    );
}

#[test]
fn intervals_cover_the_truth_with_too_many_groups_to_compare_in_pairs() {
    let unequal = Vec::from_iter((0..70).map(|group| 0.2 + f64::from(group % 2) * 0.6));
    for truths in [&[0.4; 70][..], &unequal] {
        let covered = coverage(true, truths, 40, (20, 200));
        assert!(
            [2, 4, 6].iter().all(|&statistic| covered[statistic] > 0.9),
            "{covered:?}"
        );
    }
    let (rare, common) = (
        [1.0, 0.0, 0.0, 0.0].repeat(100),
        [1.0, 1.0, 1.0, 0.0].repeat(100),
    );
    let rules = Rules::new(0, Some(Intervals::default()));
    let rows = Fixture::new(true, &[&rare[..], &common].repeat(35)).rows(rules);
    let [low, high] = find(&rows, Statistic::Gap, None).interval.unwrap();
    // Šidák's correction for 70 means gives 3.38 standard errors, to either side of both ends.
    let reach = 2.0 * 3.38 * (0.25_f64 * 0.75 / 400.0).sqrt();
    assert!(
        (0.5 - low - reach).abs() < 0.03 && (high - 0.5 - reach).abs() < 0.03,
        "{low} to {high}"
    );
}
