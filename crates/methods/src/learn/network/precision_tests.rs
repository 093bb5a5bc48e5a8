//! Single precision against double.

use super::{objective::Workspace, tests::fairness, *};
use crate::learn::reference::{assert_close, dataset};
use crate::learn::{dataset::Dataset, penalty::Penalty};

/// Rows in two groups, and an objective for them.
fn problem(classifies: bool, penalty: Option<Penalty>) -> (Layout, Dataset, Objective) {
    let (layout, mut rows) = dataset(classifies);
    rows.groups = Matrix::from_fn(1, rows.labels.len(), |_, person| (person % 2) as f64);
    let fairness = penalty.map(|penalty| fairness(penalty, vec![2]));
    (
        layout,
        rows,
        Objective {
            classifies,
            l2: 0.1,
            fairness,
        },
    )
}

fn train<T: Real>(
    (layout, rows, objective): &(Layout, Dataset, Objective),
    hidden: &[usize],
    (rate, epochs): (f64, usize),
) -> Result<Network<T>, FitError> {
    let mut network = Network::zeros(layout, hidden)?;
    let optimizer = Optimizer {
        rate,
        epochs,
        batch: 90,
        weight_decay: 1e-3,
    };
    let random = &mut Random::stream(1, 0);
    fit(
        &mut network,
        [rows; 2],
        objective,
        &optimizer,
        random,
        &|_, _| true,
    )?;
    Ok(network)
}

/// The gradient at the random start, shifted so that some are rejected, and last the objective and the penalty.
fn gradient<T: Real>((layout, rows, objective): &(Layout, Dataset, Objective)) -> Vec<f64> {
    let mut network = Network::<T>::zeros(layout, &[40, 30, 3]).unwrap();
    network.randomise(&mut Random::stream(3, 0));
    let centre = sum(&network.outputs(&rows.inputs)) / rows.labels.len() as f64;
    *network.parameters.last_mut().unwrap() -= T::of(centre);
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
    let penalties = [
        Penalty::Covariance,
        Penalty::Kde,
        Penalty::Loss,
        Penalty::Bounded,
        Penalty::EqualizedOdds,
    ];
    for penalty in penalties.map(Some).into_iter().chain([None]) {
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
        let inputs = &problem.1.inputs;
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
    let inputs = &problem.1.inputs;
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
    problem.1.inputs.numbers[(0, 0)] = 1e39;
    assert!(diverges(train::<f32>(&problem, &[8, 8], (0.01, 5))));
}
