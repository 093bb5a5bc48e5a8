use std::convert::Infallible;

use itertools::iproduct;

use super::*;
use effortlab_numeric::{matrix::Matrix, random::Random};

const NORMS: [Norm; 3] = [Norm::Linf, Norm::L2, Norm::L1];

/// `gradient · move − bend · ‖move‖²`, which claims to be the given shape.
struct Quadratic {
    gradient: Vec<f64>,
    bend: f64,
    differentiable: bool,
    costly: bool,
    last: Matrix,
}

impl Quadratic {
    fn new(random: &mut Random, bend: f64, differentiable: bool) -> Self {
        Self {
            gradient: (0..3).map(|_| random.normal()).collect(),
            bend,
            differentiable,
            costly: false,
            last: Matrix::default(),
        }
    }

    fn score(&self, step: impl IntoIterator<Item = f64>) -> f64 {
        step.into_iter()
            .zip(&self.gradient)
            .map(|(change, slope)| change * (slope - self.bend * change))
            .sum()
    }
}

impl ScoreFn for Quadratic {
    type Error = Infallible;

    fn shape(&self) -> Shape<'_> {
        match self.differentiable {
            true if self.bend == 0.0 => Shape::Linear(&self.gradient),
            true => Shape::Differentiable,
            false => Shape::BlackBox,
        }
    }

    fn batch_size(&self) -> usize {
        50
    }

    fn is_costly(&self) -> bool {
        self.costly
    }

    fn scores(
        &mut self,
        people: &[u32],
        moves: &Matrix,
        scores: &mut Vec<f64>,
    ) -> Result<(), Infallible> {
        *scores = (0..people.len())
            .map(|at| self.score(moves.column(at)))
            .collect();
        self.last = moves.clone();
        Ok(())
    }

    fn add_gradient(&mut self, gradient: &mut Matrix) {
        *gradient = Matrix::from_fn(3, gradient.columns(), |feature, at| {
            self.gradient[feature] - 2.0 * self.bend * self.last[(feature, at)]
        });
    }
}

/// Three features between 0 and 3, of which the first `stepped` move in whole steps, and four people.
fn random_problem(random: &mut Random, norm: Norm, stepped: usize) -> (ActionSet, StartPoints) {
    let action = |feature| Action {
        feature,
        unit: [0.5, 1.0, 2.0][random.below(3)],
        step: (feature < stepped).then(|| [0.5, 1.0][random.below(2)]),
        min: 0.0,
        max: 3.0,
        can_increase: random.below(5) > 0,
        can_decrease: random.below(5) > 0,
    };
    let action_set = ActionSet {
        actions: (0..3).map(action).collect(),
        norm,
    };
    let starts = StartPoints {
        people: (0..4).collect(),
        values: Matrix::from_fn(3, 4, |_, _| random.below(4) as f64),
        scores: vec![0.0; 4],
        budgets: (0..4).map(|_| 0.5 * (1 + random.below(6)) as f64).collect(),
    };
    (action_set, starts)
}

/// Every move of one person, whatever it costs; continuous features are sampled at every eighth.
fn every_move(action_set: &ActionSet, starts: &StartPoints, at: usize) -> Vec<[f64; 3]> {
    let [first, second, third] = [0, 1, 2].map(|feature| {
        let (action, value) = (action_set.actions[feature], starts.values[(feature, at)]);
        let changes = (-24..=24).map(|count| f64::from(count) * action.step.unwrap_or(0.125));
        let allowed = changes.filter(|change| {
            (0.0..=3.0).contains(&(value + change))
                && (action.can_increase || *change <= 0.0)
                && (action.can_decrease || *change >= 0.0)
        });
        allowed
            .map(|change| change / action.unit)
            .collect::<Vec<f64>>()
    });
    iproduct!(first, second, third).map(Into::into).collect()
}

/// The best moves, after a check that the search says whether it is `exact`.
#[track_caller]
fn best_moves(
    action_set: &ActionSet,
    model: &mut impl ScoreFn<Error = Infallible>,
    starts: &StartPoints,
    exact: bool,
) -> Matrix {
    let mut moves = Matrix::default();
    assert_eq!(action_set.best_moves(model, starts, &mut moves), Ok(exact));
    moves
}

/// The least efforts that bring the scores to `cut_off`, and whether they are exact.
fn least_efforts(
    action_set: &ActionSet,
    model: &mut impl ScoreFn<Error = Infallible>,
    starts: &StartPoints,
    cut_off: f64,
) -> (Vec<Option<f64>>, bool) {
    let accepts = |score| score >= cut_off;
    let Ok(found) = action_set.least_efforts(model, starts, accepts, &mut Matrix::default());
    found
}

/// Checks that the moves found are allowed, and returns how far each falls short of brute force.
fn shortfalls(
    action_set: &ActionSet,
    quadratic: &mut Quadratic,
    starts: &StartPoints,
    exact: bool,
) -> Vec<f64> {
    let moves = best_moves(action_set, quadratic, starts, exact);
    let shortfall = |at: usize| {
        let budget = starts.budgets[at] + 1e-9;
        assert!(action_set.norm.of(moves.column(at)) <= budget);
        for ((action, value), change) in action_set
            .actions
            .iter()
            .zip(starts.values.column(at))
            .zip(moves.column(at))
        {
            let change = change * action.unit;
            assert!((-1e-12..=3.0 + 1e-12).contains(&(value + change)));
            assert!(
                (action.can_increase || change <= 0.0) && (action.can_decrease || change >= 0.0)
            );
            assert!(
                action
                    .step
                    .is_none_or(|step| (change / step).fract() == 0.0)
            );
        }
        let found = quadratic.score(moves.column(at));
        assert!(found >= 0.0);
        let affordable = every_move(action_set, starts, at)
            .into_iter()
            .filter(|step| action_set.norm.of(*step) <= budget);
        affordable
            .map(|step| quadratic.score(step))
            .fold(0.0, f64::max)
            - found
    };
    (0..starts.len()).map(shortfall).collect()
}

#[test]
fn exact_searches_are_never_beaten_by_brute_force() {
    let mut random = Random::stream(1, 0);
    for round in 0..240 {
        let (stepped, bend) = [(0, 0.0), (1, 0.0), (2, 0.0), (3, 0.0), (3, 0.4)][round % 5];
        let (action_set, starts) = random_problem(&mut random, NORMS[round % 3], stepped);
        let mut quadratic = Quadratic::new(&mut random, bend, true);
        let worst = shortfalls(&action_set, &mut quadratic, &starts, true)
            .into_iter()
            .fold(0.0, f64::max);
        assert!(worst < 1e-8, "round {round} is {worst} short");
    }
}

#[test]
fn inexact_searches_stay_within_the_rules_and_come_close() {
    let mut random = Random::stream(2, 0);
    for norm in NORMS {
        for (differentiable, stepped) in [(true, 0), (true, 1), (false, 0), (false, 1)] {
            let mut all = Vec::new();
            for _ in 0..8 {
                let (action_set, starts) = random_problem(&mut random, norm, stepped);
                let mut quadratic = Quadratic::new(&mut random, 0.2, differentiable);
                all.extend(shortfalls(&action_set, &mut quadratic, &starts, false));
            }
            // The best scores are about 1. Rounding toward no move can cost most of a whole step.
            let mean = all.iter().sum::<f64>() / all.len() as f64;
            assert!(
                mean < [0.02, 0.1][stepped],
                "{norm:?}, differentiable {differentiable}, {stepped} stepped: {mean} short"
            );
        }
    }
}

#[test]
fn least_whole_step_efforts_equal_brute_force() {
    let mut random = Random::stream(3, 0);
    let mut outcomes = [0; 2];
    for round in 0..120 {
        let (action_set, starts) = random_problem(&mut random, NORMS[round % 3], 3);
        let mut quadratic = Quadratic::new(&mut random, [0.0, 0.1][round % 2], true);
        let (efforts, exact) = least_efforts(&action_set, &mut quadratic, &starts, 1.5);
        assert!(exact);
        for (at, effort) in efforts.into_iter().enumerate() {
            let feasible = every_move(&action_set, &starts, at)
                .into_iter()
                .filter(|step| quadratic.score(*step) >= 1.5);
            assert_eq!(
                effort,
                feasible
                    .map(|step| action_set.norm.of(step))
                    .reduce(f64::min),
                "round {round}"
            );
            outcomes[usize::from(effort.is_some())] += 1;
        }
    }
    assert!(outcomes.iter().all(|count| *count > 50));
}

fn unbounded(norm: Norm, step: Option<f64>) -> (ActionSet, StartPoints) {
    let action = Action {
        feature: 0,
        unit: 1.0,
        step,
        min: f64::NEG_INFINITY,
        max: f64::INFINITY,
        can_increase: true,
        can_decrease: true,
    };
    let starts = StartPoints {
        people: vec![0],
        values: Matrix::zeros(3, 1),
        scores: vec![0.0],
        budgets: vec![0.3],
    };
    let actions = vec![action; 3];
    (ActionSet { actions, norm }, starts)
}

#[test]
fn the_least_effort_on_an_unbounded_linear_model_is_the_distance_over_the_dual_norm() {
    for (norm, dual) in [
        (Norm::Linf, Norm::L1),
        (Norm::L2, Norm::L2),
        (Norm::L1, Norm::Linf),
    ] {
        for (differentiable, tolerance) in [(true, 1e-12), (false, 0.05)] {
            let (action_set, starts) = unbounded(norm, None);
            let mut quadratic = Quadratic::new(&mut Random::stream(4, 0), 0.0, differentiable);
            let (efforts, exact) = least_efforts(&action_set, &mut quadratic, &starts, 70.0);
            let excess =
                efforts[0].unwrap() * dual.of(quadratic.gradient.iter().copied()) / 70.0 - 1.0;
            assert!(
                exact == differentiable && (-1e-12..tolerance).contains(&excess),
                "{norm:?}: {excess}"
            );
            let accepted = least_efforts(&action_set, &mut quadratic, &starts, 0.0);
            assert_eq!(accepted, (vec![Some(0.0)], true));
        }
    }
}

#[test]
fn a_budget_buys_its_last_whole_step_despite_rounding() {
    let (action_set, starts) = unbounded(Norm::Linf, Some(0.1));
    for differentiable in [true, false] {
        let mut quadratic = Quadratic::new(&mut Random::stream(5, 0), 0.0, differentiable);
        let moves = best_moves(&action_set, &mut quadratic, &starts, true);
        assert!(
            moves
                .view()
                .iter()
                .all(|change| (change.abs() - 0.3).abs() < 1e-12)
        );
    }
}

#[test]
fn every_move_is_tried_only_up_to_the_limit() {
    // 15³ moves are few enough and 17³ are not, unless the norm rules most of them out.
    for (norm, budget, exact) in [
        (Norm::Linf, 7.0, true),
        (Norm::Linf, 8.0, false),
        (Norm::L1, 8.0, true),
        (Norm::L1, 1e9, false),
    ] {
        let (action_set, mut starts) = unbounded(norm, Some(1.0));
        starts.budgets = vec![budget];
        let mut quadratic = Quadratic::new(&mut Random::stream(6, 0), 0.1, false);
        best_moves(&action_set, &mut quadratic, &starts, exact);
    }
}

/// 1 where every listed feature has changed by an amount in its range, else 0.
struct Conjunction(Vec<(usize, std::ops::RangeInclusive<f64>)>);

impl ScoreFn for Conjunction {
    type Error = Infallible;

    fn batch_size(&self) -> usize {
        50
    }

    fn scores(
        &mut self,
        people: &[u32],
        moves: &Matrix,
        scores: &mut Vec<f64>,
    ) -> Result<(), Infallible> {
        let holds = |at: usize| {
            (self.0.iter()).all(|(feature, range)| range.contains(&moves[(*feature, at)]))
        };
        *scores = (0..people.len()).map(|at| f64::from(holds(at))).collect();
        Ok(())
    }
}

#[test]
fn a_rule_with_several_conditions_is_crossed_by_a_joint_move() {
    let (up, down) = (0.5..=f64::INFINITY, f64::NEG_INFINITY..=-0.5);
    // The number of improvable features, and the rule. With 9 a full grid is too large.
    for (features, rule) in [
        (2, vec![(0, up.clone()), (1, up.clone())]),
        (3, vec![(0, up.clone()), (1, down.clone()), (2, up.clone())]),
        (9, vec![(2, down), (7, up.clone())]),
        (
            9,
            Vec::from_iter((0..9).map(|feature| (feature, up.clone()))),
        ),
    ] {
        for norm in NORMS {
            let (mut action_set, mut starts) = unbounded(norm, None);
            action_set.actions.resize(features, action_set.actions[0]);
            starts.values = Matrix::zeros(features, 1);
            let least = norm.of(vec![0.5; rule.len()]);
            let mut model = Conjunction(rule.clone());
            let (efforts, _) = least_efforts(&action_set, &mut model, &starts, 1.0);
            let excess = efforts[0].unwrap() / least - 1.0;
            assert!(
                (-1e-12..2e-3).contains(&excess),
                "{features}, {norm:?}: {excess}"
            );
        }
    }
    let (action_set, mut starts) = unbounded(Norm::Linf, None);
    starts.budgets = vec![1.0];
    let mut window = Conjunction(vec![(0, 0.4..=0.6), (2, -0.3..=-0.2)]);
    let moves = best_moves(&action_set, &mut window, &starts, false);
    assert_eq!(Vec::from_iter(moves.column(0)), [0.5, 0.0, -0.25]);
}

#[test]
fn gradient_ascent_finds_the_same_moves_as_twenty_steps_for_everybody() {
    let mut random = Random::stream(7, 0);
    for (_, stepped, costly) in iproduct!(0..200, 0..3, [false, true]) {
        let (action_set, starts) = random_problem(&mut random, Norm::Linf, stepped);
        // Bent so little that some people stop in a corner, while others circle the peak.
        let mut quadratic = Quadratic::new(&mut random, 0.1, true);
        quadratic.costly = costly;
        let Ok(found) = gradient_ascent::search(&action_set, &mut quadratic, &starts);
        let bounds = Bounds::new(&action_set, &starts);
        for at in 0..starts.len() {
            let (mut point, mut best) = ([0.0; 3], [0.0; 3]);
            for step in 1..=20 {
                let size = 0.5 / f64::from(step).sqrt() * starts.budgets[at];
                for (feature, change) in point.iter_mut().enumerate() {
                    let slope = quadratic.gradient[feature] - 2.0 * quadratic.bend * *change;
                    *change = (*change + size.copysign(slope))
                        .clamp(bounds.low[(feature, at)], bounds.high[(feature, at)]);
                }
                let whole = [0, 1, 2].map(|at| action_set.actions[at].truncate(point[at]));
                if quadratic.score(whole) > quadratic.score(best) {
                    best = whole;
                }
            }
            assert_eq!(found.column(at).collect::<Vec<f64>>(), best);
        }
    }
}
