//! The closed forms against plain sums, and the search against brute force on independently written formulas.

use super::policy::AttributeState;
use super::*;
use effortlab_numeric::normal::{cdf, pdf};
use effortlab_numeric::random::Random;

const FAIR: [Policy; 6] = [
    Policy::Dp,
    Policy::Be,
    Policy::Er,
    Policy::IlfcrPublished,
    Policy::Ei,
    Policy::Ilfcr,
];

/// The four starting points of Guldogan et al. 2023.
const SCENARIOS: [[f64; 4]; 4] = [
    [0.0, 1.0, 1.0, 0.5],
    [0.0, 0.5, 1.0, 1.0],
    [0.0, 0.5, 1.0, 0.5],
    [0.0, 2.0, 0.0, 1.0],
];

fn pair([first_mean, first_sd, mean, sd]: [f64; 4]) -> Pair {
    [
        Gaussian {
            mean: first_mean,
            sd: first_sd,
        },
        Gaussian { mean, sd },
    ]
}

fn environment(policy: Policy) -> Environment {
    Environment {
        policy,
        qualified: 0.2,
        max_error: 0.1,
        beta: 0.25,
    }
}

fn random_pair(random: &mut Random) -> Pair {
    pair([0.0, 0.4, 0.0, 0.4].map(|least| least + 1.5 * random.uniform()))
}

fn midpoint_sum(from: f64, to: f64, term: impl Fn(f64) -> f64) -> f64 {
    let width = (to - from) / 200_000.0;
    (0..200_000)
        .map(|step| width * term(from + (f64::from(step) + 0.5) * width))
        .sum()
}

#[test]
fn total_variation_is_half_the_area_between_the_densities() {
    for groups in SCENARIOS
        .into_iter()
        .chain([[3.0, 1.0, 2.0, 1.0 + 1e-13], [1.0, 2.0, 1.0, 2.0]])
        .map(pair)
    {
        let area = midpoint_sum(-20.0, 20.0, |x| {
            (groups[0].density(x) - groups[1].density(x)).abs()
        });
        assert!(
            (total_variation(groups) - 0.5 * area).abs() < 1e-8,
            "{groups:?}"
        );
        assert_eq!(
            total_variation(groups),
            total_variation([groups[1], groups[0]])
        );
    }
    assert_eq!(total_variation(pair([-1e6, 1e-6, 1e6, 1e-6])), 1.0);
}

#[test]
fn an_improved_group_has_the_moments_of_its_improved_members() {
    for (sd, z, beta) in [
        (1.0, 0.8, 0.25),
        (0.05, -2.0, 0.25),
        (6.0, 3.0, 0.25),
        (0.5, 20.0, 1.0),
    ] {
        let group = Gaussian { mean: 1.5, sd };
        let threshold = group.value_at(z);
        let moment = |power| {
            let gain = |x: f64| (threshold - x + beta).powi(-2);
            midpoint_sum(group.value_at(-9.0), threshold, |x| {
                (x + gain(x)).powi(power) * group.density(x)
            }) + midpoint_sum(threshold, group.value_at(21.0), |x| {
                x.powi(power) * group.density(x)
            })
        };
        let after = group.improved(z, beta);
        assert!((after.mean - moment(1)).abs() < 1e-6, "{group:?}");
        assert!(
            (after.sd - (moment(2) - moment(1).powi(2)).sqrt()).abs() < 1e-6,
            "{group:?}"
        );
    }
}

/// One choice of an attribute's thresholds.
#[derive(Clone, Copy, Debug, Default)]
struct Choice {
    disparity: f64,
    error: f64,
    distance: f64,
}

impl Choice {
    fn new(policy: Policy, groups: Pair, decision: &Decision, tau: [f64; 2]) -> Self {
        let (chi, delta) = (decision.true_threshold, decision.budget);
        let u = [0, 1].map(|g| (tau[g] - groups[g].mean) / groups[g].sd);
        let quantity = |g: usize, k: f64| {
            let (Gaussian { mean, sd }, u) = (groups[g], u[g]);
            match policy {
                Policy::Erm => 0.0,
                Policy::Dp => 1.0 - cdf(u),
                Policy::Be => cdf(u) - cdf(u - delta / sd),
                Policy::Ei => (cdf(u) - cdf(u - delta / sd)) / cdf(u),
                Policy::Er => sd * (u + pdf(u) / cdf(u)),
                Policy::Ilfcr => (tau[g] - mean - k * sd).max(0.0),
                Policy::IlfcrPublished => (tau[g] - mean / sd + k) / cdf(u),
            }
        };
        let extreme = if policy == Policy::Ilfcr { -3.0 } else { 3.0 };
        let gaps = [extreme, u[0].min(u[1])].map(|k| (quantity(0, k) - quantity(1, k)).abs());
        let errors = [0, 1].map(|g| (cdf(groups[g].z_score(chi)) - cdf(u[g])).abs());
        Self {
            disparity: gaps[0].max(gaps[1]),
            error: 0.5 * (errors[0] + errors[1]),
            distance: (tau[0] - chi).powi(2) + (tau[1] - chi).powi(2),
        }
    }

    fn plus(self, other: Self) -> Self {
        Self {
            disparity: self.disparity + other.disparity,
            error: self.error + other.error,
            distance: self.distance + other.distance,
        }
    }
}

/// The choices on a grid that keep to the error limit, and those between two grid points that have no disparity.
fn grid(policy: Policy, groups: Pair, decision: &Decision) -> Vec<Choice> {
    let line =
        |g: usize| (0..=150).map(move |step| groups[g].value_at(f64::from(step) / 25.0 - 3.0));
    let mut choices = Vec::new();
    for first in line(0) {
        let at = |second| Choice::new(policy, groups, decision, [first, second]);
        let row: Vec<(f64, Choice)> = line(1)
            .map(|second| (second, at(second)))
            .filter(|(_, choice)| choice.error <= 0.1)
            .collect();
        choices.extend(row.iter().map(|point| point.1));
        for minimum in row
            .windows(3)
            .filter(|w| w[1].1.disparity <= w[0].1.disparity.min(w[2].1.disparity))
        {
            let (mut low, mut high) = (minimum[0].0, minimum[2].0);
            for _ in 0..70 {
                let third = (high - low) / 3.0;
                match at(low + third).disparity < at(high - third).disparity {
                    true => high -= third,
                    false => low += third,
                }
            }
            choices.push(at(low));
        }
    }
    choices
}

/// Drops each choice that another beats in error and disparity alike, unless it has no disparity and so may win a tie.
fn frontier(mut choices: Vec<Choice>) -> Vec<Choice> {
    choices.sort_by(|a, b| a.error.total_cmp(&b.error));
    let (mut disparity, mut distance) = (f64::INFINITY, f64::INFINITY);
    choices.retain(|choice| {
        let nearer = choice.disparity < 1e-10 && choice.distance < distance;
        let keep = choice.error <= 0.1 && (nearer || choice.disparity < disparity);
        if keep {
            disparity = disparity.min(choice.disparity);
            distance = if nearer { choice.distance } else { distance };
        }
        keep
    });
    choices
}

/// Returns whether brute force found a tie with which to compare the distance.
fn assert_beats_brute_force(policy: Policy, attributes: &[Pair]) -> bool {
    let decisions = environment(policy).round(attributes).unwrap();
    let (mut ours, mut alternatives) = (Choice::default(), vec![Choice::default()]);
    for (&groups, decision) in attributes.iter().zip(&decisions) {
        let choice = Choice::new(policy, groups, decision, decision.thresholds);
        assert!((choice.disparity - decision.disparity.unwrap()).abs() < 1e-9);
        assert!((choice.error - decision.error_rate).abs() < 1e-12);
        assert!((0..2).all(|g| groups[g].z_score(decision.thresholds[g]).abs() < 3.0 + 1e-12));
        ours = ours.plus(choice);
        let own = frontier(grid(policy, groups, decision));
        alternatives = frontier(
            alternatives
                .iter()
                .flat_map(|other| own.iter().map(|choice| other.plus(*choice)))
                .collect(),
        );
    }
    let case = format!("{policy:?} on {attributes:?}: {ours:?}");
    assert!(ours.error < 0.1 + 1e-12, "{case}");
    assert!(!alternatives.is_empty());
    let mut tied = false;
    for other in alternatives {
        assert!(
            ours.disparity < other.disparity + 1e-8,
            "{case} loses to {other:?}"
        );
        if other.disparity < 1e-10 {
            assert!(
                ours.distance < other.distance + 1e-7,
                "{case} is further than {other:?}"
            );
            tied = true;
        }
    }
    tied
}

#[test]
fn the_thresholds_beat_brute_force_with_one_two_and_three_attributes() {
    let mut random = Random::stream(1, 0);
    let mut starts = SCENARIOS.map(pair).to_vec();
    starts.extend((0..12).map(|_| random_pair(&mut random)));
    for (count, cases) in [(1, 16), (2, 8), (3, 1)] {
        let mut ties = 0;
        for attributes in starts.windows(count).take(cases) {
            ties += FAIR
                .iter()
                .filter(|&&policy| assert_beats_brute_force(policy, attributes))
                .count();
        }
        assert!(
            ties > 0 || count == 3,
            "no case with {count} attributes tests the rule for ties"
        );
    }
}

/// Under `dp`, every way of spending all the allowed error on closing the gaps leaves the same disparity.
#[test]
fn ties_along_the_error_limit_go_to_the_nearest_thresholds() {
    for attributes in [
        vec![pair(SCENARIOS[2])],
        vec![pair(SCENARIOS[0]), pair(SCENARIOS[1])],
    ] {
        let decisions = environment(Policy::Dp).round(&attributes).unwrap();
        let start: f64 = attributes
            .iter()
            .map(|&groups| {
                let state = AttributeState::new(&environment(Policy::Dp), groups);
                state.disparity_at(state.true_zs)
            })
            .sum();
        let left: f64 = decisions
            .iter()
            .filter_map(|decision| decision.disparity)
            .sum();
        assert!((left - (start - 0.2)).abs() < 1e-8);
        // At the nearest point, the marginal squared distance per unit of error is equal at every threshold (Lagrange).
        let rates: Vec<f64> = attributes
            .iter()
            .zip(&decisions)
            .flat_map(|(groups, decision)| {
                [0, 1].map(|g| {
                    (decision.thresholds[g] - decision.true_threshold).abs()
                        / groups[g].density(decision.thresholds[g])
                })
            })
            .collect();
        assert!(
            rates
                .iter()
                .all(|rate| (rate / rates[0] - 1.0).abs() < 1e-3),
            "{rates:?}"
        );
    }
}

/// The expected values come from an independent NumPy calculation, to three decimals.
#[test]
fn three_rounds_agree_with_an_independent_calculation() {
    let expected = [
        [0.298, 0.203, 0.227, 0.210, 0.299, 0.202, 0.203],
        [0.270, 0.129, 0.163, 0.137, 0.530, 0.099, 0.058],
        [0.386, 0.245, 0.287, 0.106, 0.300, 0.103, 0.104],
        [0.050, 0.068, 0.060, 0.081, 0.392, 0.046, 0.047],
    ];
    for (start, row) in SCENARIOS.into_iter().zip(expected) {
        for (policy, expected) in [Policy::Erm].into_iter().chain(FAIR).zip(row) {
            let end = (0..3).fold(pair(start), |groups, _| {
                environment(policy).round(&[groups]).unwrap()[0].after
            });
            let found = total_variation(end);
            assert!(
                (found - expected).abs() < 0.01,
                "{policy:?} from {start:?}: {found}"
            );
        }
    }
}

#[test]
fn the_true_threshold_passes_the_qualified_and_erm_makes_no_error() {
    let groups = pair(SCENARIOS[0]);
    let decision = environment(Policy::Erm).round(&[groups]).unwrap()[0];
    let passed = groups.map(|group| 1.0 - cdf(group.z_score(decision.true_threshold)));
    assert!((passed[0] + passed[1] - 0.4).abs() < 1e-14);
    assert_eq!((decision.error_rate, decision.disparity), (0.0, None));
}

#[test]
fn an_infeasible_true_threshold_needs_some_error() {
    let far_apart = [pair([0.0, 1.0, 50.0, 1.0])];
    let strict = Environment {
        max_error: 0.0,
        ..environment(Policy::Ei)
    };
    let refused = strict.round(&far_apart).unwrap_err();
    assert!((refused.least - 0.5 * cdf(-3.0)).abs() < 1e-12);
    assert!(environment(Policy::Ei).round(&far_apart).unwrap()[0].error_rate < 0.1 + 1e-12);
}
