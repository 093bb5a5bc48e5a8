use std::convert::Infallible;

use super::*;
use crate::numeric::random::Random;

const NORMS: [Norm; 3] = [Norm::Linf, Norm::L2, Norm::L1];

/// `slopes · move − bend · ‖move‖²`, which claims to be the given kind of terrain.
struct Hill {
    slopes: Vec<f64>,
    bend: f64,
    smooth: bool,
    last: Matrix,
}

impl Hill {
    fn new(random: &mut Random, bend: f64, smooth: bool) -> Self {
        Self {
            slopes: (0..3).map(|_| random.normal()).collect(),
            bend,
            smooth,
            last: Matrix::default(),
        }
    }

    fn height(&self, step: impl IntoIterator<Item = f64>) -> f64 {
        step.into_iter()
            .zip(&self.slopes)
            .map(|(change, slope)| change * (slope - self.bend * change))
            .sum()
    }
}

impl Landscape for Hill {
    type Error = Infallible;

    fn terrain(&self) -> Terrain<'_> {
        match self.smooth {
            true if self.bend == 0.0 => Terrain::Plane(&self.slopes),
            true => Terrain::Smooth,
            false => Terrain::Rough,
        }
    }

    fn appetite(&self) -> usize {
        50
    }

    fn heights(
        &mut self,
        people: &[u32],
        moves: &Matrix,
        heights: &mut Vec<f64>,
    ) -> Result<(), Infallible> {
        *heights = (0..people.len())
            .map(|at| self.height(moves.column(at)))
            .collect();
        self.last = moves.clone();
        Ok(())
    }

    fn add_slopes(&mut self, slopes: &mut Matrix) {
        *slopes = Matrix::from_fn(3, slopes.columns(), |feature, at| {
            self.slopes[feature] - 2.0 * self.bend * self.last[(feature, at)]
        });
    }
}

/// Three features between 0 and 3, of which the first `stepped` move in whole steps, and four people.
fn scene(random: &mut Random, norm: Norm, stepped: usize) -> (Freedom, Starts) {
    let movable = |feature| Movable {
        unit: [0.5, 1.0, 2.0][random.below(3)],
        step: (feature < stepped).then(|| [0.5, 1.0][random.below(2)]),
        min: 0.0,
        max: 3.0,
        may_rise: random.below(5) > 0,
        may_fall: random.below(5) > 0,
    };
    let freedom = Freedom {
        movables: (0..3).map(movable).collect(),
        norm,
    };
    let starts = Starts {
        people: (0..4).collect(),
        values: Matrix::from_fn(3, 4, |_, _| random.below(4) as f64),
        heights: vec![0.0; 4],
        budgets: (0..4).map(|_| 0.5 * (1 + random.below(6)) as f64).collect(),
    };
    (freedom, starts)
}

/// Every move of one person, whatever it costs; continuous features are sampled at every eighth.
fn every_move(freedom: &Freedom, starts: &Starts, at: usize) -> Vec<[f64; 3]> {
    let [first, second, third] = [0, 1, 2].map(|feature| {
        let (movable, value) = (freedom.movables[feature], starts.values[(feature, at)]);
        let changes = (-24..=24).map(|count| f64::from(count) * movable.step.unwrap_or(0.125));
        let allowed = changes.filter(|change| {
            (0.0..=3.0).contains(&(value + change))
                && (movable.may_rise || *change <= 0.0)
                && (movable.may_fall || *change >= 0.0)
        });
        allowed
            .map(|change| change / movable.unit)
            .collect::<Vec<f64>>()
    });
    let mut moves = Vec::new();
    for a in first {
        for b in &second {
            moves.extend(third.iter().map(|c| [a, *b, *c]));
        }
    }
    moves
}

/// Checks that the moves found are allowed, and returns how far each falls short of brute force.
fn shortfalls(freedom: &Freedom, hill: &mut Hill, starts: &Starts, exact: bool) -> Vec<f64> {
    let mut moves = Matrix::default();
    assert_eq!(freedom.best_moves(hill, starts, &mut moves), Ok(exact));
    let shortfall = |at: usize| {
        let budget = starts.budgets[at] + 1e-9;
        assert!(freedom.norm.of(moves.column(at)) <= budget);
        for ((movable, value), change) in freedom
            .movables
            .iter()
            .zip(starts.values.column(at))
            .zip(moves.column(at))
        {
            let change = change * movable.unit;
            assert!((-1e-12..=3.0 + 1e-12).contains(&(value + change)));
            assert!((movable.may_rise || change <= 0.0) && (movable.may_fall || change >= 0.0));
            assert!(
                movable
                    .step
                    .is_none_or(|step| (change / step).fract() == 0.0)
            );
        }
        let found = hill.height(moves.column(at));
        assert!(found >= 0.0);
        let affordable = every_move(freedom, starts, at)
            .into_iter()
            .filter(|step| freedom.norm.of(*step) <= budget);
        affordable.map(|step| hill.height(step)).fold(0.0, f64::max) - found
    };
    (0..starts.len()).map(shortfall).collect()
}

#[test]
fn exact_searches_are_never_beaten_by_brute_force() {
    let mut random = Random::stream(1, 0);
    for round in 0..240 {
        let (stepped, bend) = [(0, 0.0), (1, 0.0), (2, 0.0), (3, 0.0), (3, 0.4)][round % 5];
        let (freedom, starts) = scene(&mut random, NORMS[round % 3], stepped);
        let mut hill = Hill::new(&mut random, bend, true);
        let worst = shortfalls(&freedom, &mut hill, &starts, true)
            .into_iter()
            .fold(0.0, f64::max);
        assert!(worst < 1e-8, "round {round} is {worst} short");
    }
}

#[test]
fn inexact_searches_stay_within_the_rules_and_come_close() {
    let mut random = Random::stream(2, 0);
    for norm in NORMS {
        for (smooth, stepped) in [(true, 0), (true, 1), (false, 0), (false, 1)] {
            let mut all = Vec::new();
            for _ in 0..8 {
                let (freedom, starts) = scene(&mut random, norm, stepped);
                all.extend(shortfalls(
                    &freedom,
                    &mut Hill::new(&mut random, 0.2, smooth),
                    &starts,
                    false,
                ));
            }
            // The best heights are about 1. Rounding toward no move can cost most of a whole step.
            let mean = all.iter().sum::<f64>() / all.len() as f64;
            assert!(
                mean < [0.02, 0.1][stepped],
                "{norm:?}, smooth {smooth}, {stepped} stepped: {mean} short"
            );
        }
    }
}

#[test]
fn least_whole_step_efforts_equal_brute_force() {
    let mut random = Random::stream(3, 0);
    let mut outcomes = [0; 2];
    for round in 0..120 {
        let (freedom, starts) = scene(&mut random, NORMS[round % 3], 3);
        let mut hill = Hill::new(&mut random, [0.0, 0.1][round % 2], true);
        let Ok((efforts, exact)) =
            freedom.least_efforts(&mut hill, &starts, |height| height >= 1.5);
        assert!(exact);
        for (at, effort) in efforts.into_iter().enumerate() {
            let enough = every_move(&freedom, &starts, at)
                .into_iter()
                .filter(|step| hill.height(*step) >= 1.5);
            assert_eq!(
                effort,
                enough.map(|step| freedom.norm.of(step)).reduce(f64::min),
                "round {round}"
            );
            outcomes[usize::from(effort.is_some())] += 1;
        }
    }
    assert!(outcomes.iter().all(|count| *count > 50));
}

fn unbounded(norm: Norm, step: Option<f64>) -> (Freedom, Starts) {
    let movable = Movable {
        unit: 1.0,
        step,
        min: f64::NEG_INFINITY,
        max: f64::INFINITY,
        may_rise: true,
        may_fall: true,
    };
    let starts = Starts {
        people: vec![0],
        values: Matrix::zeros(3, 1),
        heights: vec![0.0],
        budgets: vec![0.3],
    };
    (
        Freedom {
            movables: vec![movable; 3],
            norm,
        },
        starts,
    )
}

#[test]
fn the_least_effort_on_an_open_plane_is_the_distance_over_the_dual_norm() {
    for (norm, dual) in [
        (Norm::Linf, Norm::L1),
        (Norm::L2, Norm::L2),
        (Norm::L1, Norm::Linf),
    ] {
        for (smooth, tolerance) in [(true, 1e-12), (false, 0.05)] {
            let (freedom, starts) = unbounded(norm, None);
            let mut hill = Hill::new(&mut Random::stream(4, 0), 0.0, smooth);
            let Ok((efforts, exact)) =
                freedom.least_efforts(&mut hill, &starts, |height| height >= 70.0);
            let excess = efforts[0].unwrap() * dual.of(hill.slopes.iter().copied()) / 70.0 - 1.0;
            assert!(
                exact == smooth && (-1e-12..tolerance).contains(&excess),
                "{norm:?}: {excess}"
            );
            assert_eq!(
                freedom.least_efforts(&mut hill, &starts, |height| height >= 0.0),
                Ok((vec![Some(0.0)], true))
            );
        }
    }
}

#[test]
fn a_budget_buys_its_last_whole_step_despite_rounding() {
    let (freedom, starts) = unbounded(Norm::Linf, Some(0.1));
    for smooth in [true, false] {
        let (mut hill, mut moves) = (
            Hill::new(&mut Random::stream(5, 0), 0.0, smooth),
            Matrix::default(),
        );
        assert_eq!(freedom.best_moves(&mut hill, &starts, &mut moves), Ok(true));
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
        let (freedom, starts) = unbounded(norm, Some(1.0));
        let starts = Starts {
            budgets: vec![budget],
            ..starts
        };
        let mut hill = Hill::new(&mut Random::stream(6, 0), 0.1, false);
        assert_eq!(
            freedom.best_moves(&mut hill, &starts, &mut Matrix::default()),
            Ok(exact)
        );
    }
}
