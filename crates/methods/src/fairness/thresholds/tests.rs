//! The rules beside a linear program over every cell's chance, solved by the simplex method.

use super::*;
use effortlab_numeric::random::Random;

/// The most that `objective · a` can be for `a ≥ 0` with `row · a ≤ limit` in each constraint. Every limit is at least 0.
fn simplex(objective: &[f64], constraints: &[(Vec<f64>, f64)]) -> f64 {
    let (width, height) = (objective.len(), constraints.len());
    let slack = |at: usize| (0..height).map(move |other| f64::from(other == at));
    let mut rows = Vec::from_iter(constraints.iter().enumerate().map(|(at, (row, limit))| {
        Vec::from_iter(row.iter().copied().chain(slack(at)).chain([*limit]))
    }));
    rows.push(
        objective
            .iter()
            .map(|gain| -gain)
            .chain(vec![0.0; height + 1])
            .collect(),
    );
    let (mut basis, last) = (Vec::from_iter(width..width + height), width + height);
    // Bland's rule, which cannot cycle.
    while let Some(column) = (0..last).find(|column| rows[height][*column] < -1e-11) {
        let ratio = |row: &usize| (rows[*row][last].max(0.0) / rows[*row][column], basis[*row]);
        let candidates = (0..height).filter(|row| rows[*row][column] > 1e-9);
        let chosen = candidates
            .min_by(|a, b| ratio(a).partial_cmp(&ratio(b)).unwrap())
            .unwrap();
        let pivot = Vec::from_iter(rows[chosen].iter().map(|cell| cell / rows[chosen][column]));
        for row in &mut rows {
            let factor = row[column];
            row.iter_mut()
                .zip(&pivot)
                .for_each(|(cell, own)| *cell -= factor * own);
        }
        (rows[chosen], basis[chosen]) = (pivot, column);
    }
    rows[height][last]
}

fn groups(random: &mut Random) -> Vec<Vec<Cell>> {
    let mut group = |_| {
        let count = 2 + random.below(5);
        let cell = |at: usize| Cell {
            score: -(at as f64),
            mass: 0.01 * (1 + random.below(9)) as f64,
            // The first keeps the group from having only one outcome.
            chance: if at == 0 {
                0.3 + 0.6 * random.uniform()
            } else {
                random.below(6) as f64 / 5.0
            },
        };
        (0..count).map(cell).collect()
    };
    let mut all = Vec::from_iter((0..4).map(&mut group));
    all.truncate(2 + random.below(3));
    all
}

#[test]
fn each_rule_earns_what_the_linear_program_does_and_meets_its_constraint() {
    let shares: [fn(&Cell) -> f64; 3] = [
        |c| c.mass,
        |c| c.mass * c.chance,
        |c| c.mass * (1.0 - c.chance),
    ];
    let mut solver = Solver::default();
    for seed in 0..400 {
        let random = &mut Random::stream(seed, 0);
        let groups = groups(random);
        let (rule, equalised) = [
            (Rule::MaxProfit, &shares[..0]),
            (Rule::DemographicParity, &shares[..1]),
            (Rule::EqualOpportunity, &shares[1..2]),
            (Rule::EqualizedOdds, &shares[1..]),
        ][seed as usize % 4];
        let (loss, tolerance) = (
            [0.5, 1.0, 1.5, 4.0][random.below(4)],
            [0.0, 0.0, 0.05, 0.3][random.below(4)],
        );
        let all = Vec::from_iter(
            groups
                .iter()
                .enumerate()
                .flat_map(|(group, cells)| cells.iter().map(move |cell| (group, cell))),
        );
        let mut constraints = Vec::new();
        for at in 0..all.len() {
            // No chance is above 1, or above that of the next higher score.
            let higher = at
                .checked_sub(1)
                .filter(|higher| all[*higher].0 == all[at].0);
            let row = (0..all.len())
                .map(|other| f64::from(other == at) - f64::from(Some(other) == higher));
            constraints.push((row.collect(), f64::from(higher.is_none())));
        }
        for (share, a, b) in itertools::iproduct!(equalised, 0..groups.len(), 0..groups.len()) {
            let sign = |group: usize| f64::from(group == a) - f64::from(group == b);
            let row = all.iter().map(|(group, cell)| {
                sign(*group) * share(cell) / groups[*group].iter().map(share).sum::<f64>()
            });
            constraints.push((Vec::from_iter(row), tolerance));
        }
        let criterion = |rule| Criterion {
            rule,
            loss,
            tolerance,
        };
        solver.solve(criterion(rule), &groups).unwrap();
        let chances = Vec::from_iter(
            all.iter()
                .map(|(group, cell)| solver.steps[*group].at(cell.score)),
        );
        let times_chances = |row: &[f64]| row.iter().zip(&chances).map(|(a, b)| a * b).sum::<f64>();
        assert!(
            constraints
                .iter()
                .all(|(row, limit)| times_chances(row) <= limit + 1e-9),
            "{seed}"
        );
        let profits = Vec::from_iter(all.iter().map(|(_, cell)| cell.profit(loss)));
        let (ours, best) = (times_chances(&profits), simplex(&profits, &constraints));
        assert!((ours - best).abs() < 1e-9, "{seed}: {ours}, not {best}");

        let single = criterion(Rule::SingleThreshold);
        solver.solve(single, &groups).unwrap();
        let with = |chance: &dyn Fn(usize, f64) -> f64| {
            all.iter()
                .map(|(group, cell)| chance(*group, cell.score) * cell.profit(loss))
                .sum::<f64>()
        };
        let best = (-7..=1)
            .map(|cut| with(&|_, score| f64::from(score >= f64::from(cut))))
            .fold(0.0, f64::max);
        assert!(
            (with(&|group, score| solver.steps[group].at(score)) - best).abs() < 1e-12,
            "{seed}"
        );
    }
}

#[test]
fn of_equal_profits_the_lowest_rate_wins() {
    let cells = [(3.0, 0.9), (2.0, 0.5), (1.0, 0.1)].map(|(score, chance)| Cell {
        score,
        mass: 1.0,
        chance,
    });
    let mut solver = Solver::default();
    for rule in [
        Rule::MaxProfit,
        Rule::SingleThreshold,
        Rule::DemographicParity,
        Rule::EqualOpportunity,
        Rule::EqualizedOdds,
    ] {
        let criterion = Criterion {
            rule,
            loss: 1.0,
            tolerance: 0.0,
        };
        solver
            .solve(criterion, &[cells.to_vec(), cells.to_vec()])
            .unwrap();
        assert_eq!(solver.steps[0].0, [(3.0, 1.0), (1.0, 0.0)], "{rule:?}");
        assert_eq!(
            [9.0, 2.9, -9.0].map(|score| solver.steps[0].at(score)),
            [1.0, 0.0, 0.0]
        );
    }
}
