//! Single precision against double.

use super::tests::{self, OF_IMPROVABILITY, centred, fairness};
use super::{objective::Workspace, *};
use crate::learn::reference::{assert_close, dataset};
use crate::learn::{dataset::Dataset, penalty::Penalty};

type Problem = ((Layout, Dataset), Objective);

/// Rows in two groups, and an objective for them.
fn problem(classifies: bool, penalty: Option<Penalty>) -> Problem {
    let (layout, mut rows) = dataset(classifies);
    rows.groups = Matrix::from_fn(1, rows.labels.len(), |_, person| (person % 2) as f64);
    let fairness = penalty.map(|penalty| fairness(penalty, vec![2]));
    let objective = Objective {
        classifies,
        l2: 0.1,
        fairness,
    };
    ((layout, rows), objective)
}

fn train<T: Real>(
    (rows, objective): &Problem,
    hidden: &[usize],
    (rate, epochs): (f64, usize),
) -> Result<Network<T>, FitError> {
    let optimizer = Optimizer {
        rate,
        epochs,
        batch: 90,
        weight_decay: 1e-3,
    };
    Ok(tests::train(rows, hidden, objective, &optimizer)?.0)
}

/// The gradient at the random start, shifted so that some are rejected, and last the objective and the penalty.
fn gradient<T: Real>(((layout, rows), objective): &Problem) -> Vec<f64> {
    let network = centred::<T>(layout, &[40, 30, 3], rows);
    let mut gradient = vec![T::zero(); network.parameters.len()];
    let terms = objective.evaluate(&network, rows, &mut Workspace::default(), &mut gradient);
    assert_eq!(terms.penalty > 0.0, objective.fairness.is_some());
    [
        &T::doubles(&gradient)[..],
        &[terms.objective, terms.penalty],
    ]
    .concat()
}

#[test]
fn the_objective_and_its_gradient_agree_within_a_millionth() {
    let penalties = OF_IMPROVABILITY.into_iter().chain([Penalty::EqualizedOdds]);
    for penalty in penalties.map(Some).chain([None]) {
        let problem = problem(true, penalty);
        assert_close(&gradient::<f32>(&problem), &gradient::<f64>(&problem), 1e-6);
    }
}

#[test]
fn outputs_after_twenty_steps_agree_within_a_ten_thousandth() {
    for (classifies, penalty) in [(false, None), (true, None), (true, Some(Penalty::Kde))] {
        let problem = problem(classifies, penalty);
        let single = train::<f32>(&problem, &[20, 12], (0.01, 20)).unwrap();
        let double = train::<f64>(&problem, &[20, 12], (0.01, 20)).unwrap();
        let inputs = &problem.0.1.inputs;
        assert_close(&single.outputs(inputs), &double.outputs(inputs), 1e-4);
        assert_ne!(single.outputs(inputs), double.outputs(inputs));
    }
}

#[test]
fn neither_threads_nor_company_change_a_bit() {
    let problem = problem(true, None);
    let [one, three] = [1, 3].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap();
        pool.install(|| train::<f32>(&problem, &[420, 420], (0.001, 2)).unwrap())
    });
    assert!(one == three);
    let inputs = &problem.0.1.inputs;
    let alone = (0..10).map(|person| one.outputs(&inputs.take(&[person]))[0]);
    assert_eq!(Vec::from_iter(alone), one.outputs(inputs)[..10]);
}

#[test]
fn a_decaying_weight_is_never_subnormal() {
    let (mut weight, mut adam) = ([0.03f32], adam::Adam::new(1, 0.01, 1e-4));
    for _ in 0..5000 {
        adam.step(&mut weight, &mut [0.0]);
        assert!(!weight[0].is_subnormal());
    }
    assert!(weight[0].abs() < 1e-10);
}

#[test]
fn numbers_beyond_its_range_are_an_error() {
    let mut problem = problem(true, None);
    let diverges = |result| matches!(result, Err(FitError::Diverged { .. }));
    assert!(diverges(train::<f32>(&problem, &[8, 8], (1e200, 5))));
    problem.0.1.inputs.numbers[(0, 0)] = 1e39;
    assert!(diverges(train::<f32>(&problem, &[8, 8], (0.01, 5))));
}
