use itertools::iproduct;
use linfa::traits::Fit;
use ndarray::{Array1, Array2};
use serde::Deserialize;

use super::{objective::Workspace, *};
use crate::learn::dataset::{Dataset, Input};
use crate::learn::penalty::Kernel;
use crate::learn::penalty::{self, Penalty};
use crate::learn::reference::{assert_close, dataset, entry, without_blanks};
use crate::recourse::{Action, ActionSet, Norm};
use effortlab_numeric::weights::Weights;

const CLASSIFIER: Objective = Objective {
    classifies: true,
    l2: 0.0,
    fairness: None,
};

pub(super) const OF_IMPROVABILITY: [Penalty; 4] = [
    Penalty::Covariance,
    Penalty::Kde,
    Penalty::Loss,
    Penalty::Bounded,
];

pub(super) fn penalised(term: FairnessTerm) -> Objective {
    Objective {
        fairness: Some(term),
        ..CLASSIFIER
    }
}

fn optimizer(rate: f64, epochs: usize, batch: usize) -> Optimizer {
    Optimizer {
        rate,
        epochs,
        batch,
        weight_decay: 0.0,
    }
}

/// A random network whose scores are centred, so that about half are rejected.
pub(super) fn centred<T: Real>(layout: &Layout, hidden: &[usize], batch: &Dataset) -> Network<T> {
    let mut network = Network::zeros(layout, hidden).unwrap();
    network.randomise(&mut Random::stream(3, 0));
    let centre = sum(&network.outputs(&batch.inputs)) / batch.labels.len() as f64;
    *network.parameters.last_mut().unwrap() -= T::of(centre);
    network
}

/// The central difference of `function` in the parameter `at`.
pub(super) fn difference(
    network: &Network,
    at: usize,
    nudge: f64,
    function: impl Fn(&Network) -> f64,
) -> f64 {
    let [down, up] = [-nudge, nudge].map(|nudge| {
        let mut nudged = network.clone();
        nudged.parameters[at] += nudge;
        function(&nudged)
    });
    (up - down) / (2.0 * nudge)
}

pub(super) fn evaluate(
    objective: &Objective,
    network: &Network,
    batch: &Dataset,
) -> (f64, Vec<f64>, Workspace) {
    let (mut space, mut gradient) = (Workspace::default(), vec![0.0; network.parameters.len()]);
    let terms = objective.evaluate(network, batch, &mut space, &mut gradient);
    (terms.objective, gradient, space)
}

pub(super) fn train<T: Real>(
    (layout, rows): &(Layout, Dataset),
    hidden: &[usize],
    objective: &Objective,
    optimizer: &Optimizer,
) -> Result<(Network<T>, Vec<Epoch>), FitError> {
    let mut network = Network::zeros(layout, hidden)?;
    let history = fit(
        &mut network,
        [rows; 2],
        objective,
        Some(optimizer),
        &mut Random::stream(1, 0),
        &|_, _| true,
    )?;
    Ok((network, history))
}

#[test]
fn loss_and_gradient_agree_with_scikit_learn() {
    #[derive(Deserialize)]
    struct Case {
        classifies: bool,
        parameters: Vec<f64>,
        loss: f64,
        gradient: Vec<f64>,
    }
    for mut case in entry::<Vec<Case>>("networks") {
        let (layout, dataset) = dataset(case.classifies);
        let mut network = Network::new(&layout, &[9, 8]).unwrap();
        (0..9).for_each(|unit| case.parameters.insert(7 * unit + 3, 0.0));
        network.parameters.copy_from_slice(&case.parameters);
        let objective = Objective {
            classifies: case.classifies,
            l2: 3.0,
            fairness: None,
        };
        let (loss, gradient, _) = evaluate(&objective, &network, &dataset);
        assert_close(&[loss], &[case.loss], 1e-12);
        assert_close(&without_blanks(&gradient, 9), &case.gradient, 1e-12);
    }
}

/// One person's log-odds, in the plainest way.
fn log_odds(network: &Network, inputs: &Inputs, person: usize, step: [f64; 2]) -> f64 {
    let mut values: Vec<f64> = inputs.numbers.column(person).collect();
    values.extend((3..7).map(|slot| f64::from(slot > 3 && inputs.codes[person] == slot)));
    values[0] += step[0];
    values[2] += step[1];
    for (depth, layer) in network.layers.iter().enumerate() {
        let active =
            Array1::from(values).mapv(|value| if depth == 0 { value } else { value.max(0.0) });
        let biases = Array1::from(network.parameters[layer.biases()].to_vec());
        values = (layer.view(&network.parameters).dot(&active) + biases).to_vec();
    }
    values[0]
}

fn score(network: &Network, batch: &Dataset, person: usize, step: [f64; 2]) -> f64 {
    1.0 / (1.0 + libm::exp(-log_odds(network, &batch.inputs, person, step)))
}

/// The objective of [`fairness`] as its formula reads, given the penalty.
fn with_loss(network: &Network, batch: &Dataset, penalty: f64) -> f64 {
    let people = batch.labels.len();
    let loss = |person: usize| {
        -libm::log((1.0 - batch.labels[person] - score(network, batch, person, [0.0; 2])).abs())
    };
    0.3 * (0..people).map(loss).sum::<f64>() / people as f64 + 0.7 * penalty
}

/// One attribute's penalty as its formula reads, from the rejected people's groups and improved scores.
fn by_formula(
    fairness: &FairnessTerm,
    groups: usize,
    everybody: &[f64],
    rejected: &[(f64, f64)],
) -> f64 {
    let mean = |only: Option<f64>, value: &dyn Fn(f64, f64) -> f64| {
        let chosen: Vec<f64> = rejected
            .iter()
            .filter(|(z, _)| only.is_none_or(|only| only == *z))
            .map(|(z, g)| value(*z, *g))
            .collect();
        (
            chosen.iter().sum::<f64>() / chosen.len() as f64,
            chosen.len() as f64,
        )
    };
    let smooth = |_, g: f64| {
        0.5 * libm::erfc((fairness.kernel.threshold - g) / fairness.kernel.bandwidth / 2f64.sqrt())
    };
    let surprise = |_, g: f64| -libm::log(g);
    let term = |group: f64| match fairness.penalty {
        Penalty::Covariance if groups == 2 && group == 0.0 => 0.0,
        Penalty::Covariance => {
            let (share, _) = mean(None, &|z, _| f64::from(z == group));
            mean(None, &|z, g| (f64::from(z == group) - share) * g)
                .0
                .powi(2)
        }
        Penalty::Kde => match (mean(Some(group), &smooth).0 - mean(None, &smooth).0).abs() {
            gap if gap <= 0.5 => gap * gap / 2.0,
            gap => 0.5 * (gap - 0.25),
        },
        Penalty::Loss => (mean(Some(group), &surprise).0 - mean(None, &surprise).0).abs(),
        _ => {
            let ((own, in_group), (all, in_all)) =
                (mean(Some(group), &surprise), mean(None, &surprise));
            let size = everybody.iter().filter(|z| **z == group).count() as f64;
            (in_group / size * own - in_all / everybody.len() as f64 * all).abs()
        }
    };
    (0..groups)
        .map(|group| group as f64)
        .filter(|group| rejected.iter().any(|(z, _)| z == group))
        .map(term)
        .sum()
}

pub(super) fn fairness(penalty: Penalty, groups: Vec<usize>) -> FairnessTerm {
    let free = Action {
        feature: 0,
        unit: 0.7,
        step: None,
        min: -1.0,
        max: 1.5,
        can_increase: true,
        can_decrease: true,
    };
    let action_set = ActionSet {
        actions: vec![
            free,
            Action {
                unit: 1.3,
                step: Some(0.5),
                ..free
            },
        ],
        norm: Norm::Linf,
    };
    FairnessTerm {
        penalty,
        lambda: 0.7,
        kernel: Kernel {
            threshold: 0.5,
            bandwidth: 0.05,
        },
        budget: 0.9,
        action_set,
        class_sets: Vec::new(),
        slots: vec![0, 2],
        groups,
    }
}

#[test]
fn each_class_moves_in_its_own_units() {
    let (layout, mut batch) = dataset(true);
    let people = batch.labels.len();
    let class = |person: usize| usize::from(person.is_multiple_of(3));
    batch.groups = Matrix::from_fn(2, people, |_, person| class(person) as f64);
    let mut term = fairness(Penalty::Loss, vec![2]);
    let units = [[0.7, 1.3], [0.3, 2.0]];
    for units in units {
        let mut set = term.action_set.clone();
        for (action, unit) in set.actions.iter_mut().zip(units) {
            (action.unit, action.step) = (unit, Some(0.25));
            (action.min, action.max) = (f64::NEG_INFINITY, f64::INFINITY);
        }
        term.class_sets.push(set);
    }
    term.action_set = term.class_sets[0].clone();
    let objective = penalised(term.clone());
    for hidden in [&[][..], &[4]] {
        let network = centred(&layout, hidden, &batch);
        // Every move of whole steps that the person's own units allow.
        let by_brute_force = |network: &Network| {
            let score = |person, step| score(network, &batch, person, step);
            let best = |person: usize| {
                let [a, b] = units[class(person)].map(|unit| (unit * term.budget / 0.25) as i32);
                let steps =
                    iproduct!(-a..=a, -b..=b).map(|(a, b)| [a, b].map(|n| 0.25 * f64::from(n)));
                let scores = steps.map(|step| score(person, step));
                (class(person) as f64, scores.fold(0.0, f64::max))
            };
            let rejected = (0..people).filter(|person| score(*person, [0.0; 2]) < 0.5);
            let improved = Vec::from_iter(rejected.map(best));
            let penalty = by_formula(&term, 2, batch.groups.row(0), &improved);
            with_loss(network, &batch, penalty)
        };
        let (value, gradient, _) = evaluate(&objective, &network, &batch);
        assert!((value - by_brute_force(&network)).abs() < 1e-12);
        for slot in [0, 2] {
            assert!(
                (gradient[slot] - difference(&network, slot, 1e-6, by_brute_force)).abs() < 1e-7
            );
        }
    }
}

#[test]
fn each_penalty_matches_its_formula_and_that_formulas_finite_differences() {
    let (layout, mut batch) = dataset(true);
    let people = batch.labels.len();
    // Two attributes; the second has four groups, of which one is empty.
    batch.groups = Matrix::from_fn(2, people, |attribute, person| match attribute {
        0 => f64::from(batch.inputs.numbers[(0, person)] > -0.4),
        _ => (person % 3) as f64,
    });
    for penalty in OF_IMPROVABILITY {
        for hidden in [&[][..], &[4], &[9, 8, 3]] {
            let network = centred(&layout, hidden, &batch);
            let fairness = fairness(penalty, vec![2, 4]);
            let objective = penalised(fairness.clone());
            let (value, gradient, space) = evaluate(&objective, &network, &batch);

            let rejected: Vec<usize> = (0..people)
                .filter(|person| log_odds(&network, &batch.inputs, *person, [0.0; 2]) < 0.0)
                .collect();
            assert!(rejected.len() > 10 && space.moves.view().iter().any(|change| *change != 0.0));
            let plainly = |network: &Network| {
                let of_attribute = |attribute: usize| {
                    let improved = rejected.iter().enumerate().map(|(at, &person)| {
                        let step = [0.7 * space.moves[(0, at)], 1.3 * space.moves[(1, at)]];
                        let group = batch.groups[(attribute, person)];
                        (group, score(network, &batch, person, step))
                    });
                    by_formula(
                        &fairness,
                        fairness.groups[attribute],
                        batch.groups.row(attribute),
                        &improved.collect::<Vec<_>>(),
                    )
                };
                with_loss(network, &batch, of_attribute(0) + of_attribute(1))
            };
            assert_close(&[value], &[plainly(&network)], 1e-13);
            let differences = (0..gradient.len()).map(|at| difference(&network, at, 1e-6, plainly));
            assert_close(&gradient, &Vec::from_iter(differences), 2e-9);
        }
    }
}

#[test]
fn the_logistic_short_cut_gives_the_general_objective_and_gradient() {
    let random = &mut Random::stream(1, 0);
    let penalties = [Penalty::None].into_iter().chain(OF_IMPROVABILITY);
    for (categories, penalty) in iproduct!(0..10, penalties) {
        let layout =
            Layout::new(&[vec![Input::Number; 3], vec![Input::Category(4); categories]].concat());
        let blanks = layout.blanks.iter().cycle().take(400 * categories);
        let dataset = Dataset {
            inputs: Inputs {
                codes: blanks
                    .map(|blank| (blank + random.below(5)) as u32)
                    .collect(),
                numbers: Matrix::from_fn(3, 400, |_, _| random.normal()),
            },
            labels: (0..400).map(|_| random.below(2) as f64).collect(),
            groups: Matrix::from_fn(2, 400, |attribute, _| random.below(2 + attribute) as f64),
            ..Dataset::default()
        };
        let mut fairness = fairness(penalty, vec![2, 4]);
        fairness.action_set.actions[0].can_decrease = false;
        let objective = Objective {
            l2: 0.5,
            fairness: (penalty != Penalty::None).then_some(fairness),
            ..CLASSIFIER
        };
        let mut network = Network::new(&layout, &[]).unwrap();
        let mut batches = batches::Batches::new(
            &dataset,
            &Epochs::new(&dataset.weights, 400, [1, 1]),
            random,
        );
        let mut short_cut = logistic::Logistic::new(&objective, &network).unwrap();
        for positions in [0..400, 10..266, 399..400, 3..50] {
            network.randomise(random);
            batches.shuffle();
            let (mut batch, mut gradient) = (Dataset::default(), vec![0.0; layout.slots + 1]);
            batches.fill(positions.clone(), &mut batch);
            let (value, expected, _) = evaluate(&objective, &network, &batch);
            let terms = short_cut.evaluate(&network, &batches, positions, &mut gradient);
            assert_close(&[terms.objective], &[value], 1e-14);
            assert_close(&gradient, &expected, 1e-14);
        }
    }
}

#[test]
fn the_cross_entropy_of_many_people_does_not_overflow() {
    let (mut loss, zeros) = (loss::CrossEntropy::new(), vec![0.0; 100_000]);
    loss.add(&zeros, &zeros, 1.0, &mut zeros.clone());
    assert_close(&[loss.total() / 1e5], &[std::f64::consts::LN_2], 1e-15);
}

#[test]
fn the_kde_penalty_is_linear_in_a_large_gap() {
    let members = [0.0, 0.0, 0.0, 1.0];
    let attribute = penalty::Membership {
        groups: 2,
        everybody: &members,
        rejected: &members,
        row_weights: None,
    };
    let value = Penalty::Kde.measure(
        &[-9.0, -9.0, -9.0, 9.0],
        &[attribute],
        Kernel {
            threshold: 0.5,
            bandwidth: 0.01,
        },
        &mut [0.0; 4],
        &mut Matrix::default(),
    );
    assert_close(&[value], &[0.25 * 0.25 / 2.0 + 0.5 * (0.75 - 0.25)], 1e-15);
}

#[test]
fn a_batch_with_nobody_rejected_or_one_group_has_no_penalty() {
    let (layout, mut batch) = dataset(true);
    batch.groups = Matrix::zeros(1, batch.labels.len());
    for bias in [5.0, -5.0] {
        let mut network = Network::new(&layout, &[]).unwrap();
        network
            .parameters
            .copy_from_slice(&[0.1, 0.1, 0.1, 0.0, 0.1, 0.1, 0.1, bias]);
        let (_, plain, _) = evaluate(&CLASSIFIER, &network, &batch);
        for penalty in OF_IMPROVABILITY {
            let objective = penalised(fairness(penalty, vec![2]));
            let expected: Vec<f64> = plain.iter().map(|slope| 0.3 * slope).collect();
            assert_close(&evaluate(&objective, &network, &batch).1, &expected, 1e-14);
        }
    }
}

#[test]
fn logistic_training_converges_to_linfas_fit() {
    let (_, Dataset { inputs, labels, .. }) = dataset(true);
    let columns = Array2::from_shape_fn((labels.len(), 6), |(person, column)| match column {
        0..3 => inputs.numbers[(column, person)],
        _ => f64::from(inputs.codes[person] as usize == column + 1),
    });
    let data = linfa::Dataset::new(
        columns.clone(),
        labels
            .iter()
            .map(|label| *label == 1.0)
            .collect::<Array1<bool>>(),
    );
    let peer = linfa_logistic::LogisticRegression::default()
        .alpha(2.0)
        .gradient_tolerance(1e-9)
        .fit(&data)
        .unwrap();
    // linfa calls the larger class positive.
    let sign = if peer.labels().pos.class { 1.0 } else { -1.0 };
    let expected: Vec<f64> = peer
        .params()
        .iter()
        .chain(&[peer.intercept()])
        .map(|weight| sign * weight)
        .collect();
    let objective = Objective {
        l2: 2.0,
        ..CLASSIFIER
    };
    let optimizer = optimizer(0.02, 1000, 1000);
    let (network, history) = train(&dataset(true), &[], &objective, &optimizer).unwrap();
    assert_close(&without_blanks(&network.parameters, 1), &expected, 1e-5);
    assert_close(
        &[history[999].loss],
        &[history[998].holdout_loss.unwrap()],
        1e-12,
    );
}

#[test]
fn adam_follows_its_definition() {
    let (mut ours, mut adam) = ([0.8], adam::Adam::new(1, 0.1, 0.01));
    let (mut plain, mut first, mut second) = (0.8, 0.0, 0.0);
    for step in 1..=20 {
        let slope = libm::sin(f64::from(step)) * 1e-3;
        adam.step(&mut ours, &mut [slope]);
        let slope = slope + 0.01 * plain;
        first = 0.9 * first + 0.1 * slope;
        second = 0.999 * second + 0.001 * slope * slope;
        plain -= 0.1 * (first / (1.0 - 0.9f64.powi(step)))
            / ((second / (1.0 - 0.999f64.powi(step))).sqrt() + 1e-8);
        assert_close(&ours, &[plain], 1e-12);
    }
}

#[test]
fn an_epoch_draws_everybody_once_and_whole_in_a_new_order() {
    let (_, mut dataset) = dataset(false);
    dataset.labels = (0..90).map(f64::from).collect();
    dataset.groups = Matrix::from_fn(2, 90, |attribute, person| (person % (attribute + 2)) as f64);
    let mut batches = batches::Batches::new(
        &dataset,
        &Epochs::new(&dataset.weights, 90, [1, 1]),
        &mut Random::stream(1, 0),
    );
    let orders = [(); 2].map(|()| {
        batches.shuffle();
        let (mut order, mut batch) = (Vec::new(), Dataset::default());
        for start in [0, 40, 80] {
            batches.fill(start..90.min(start + 40), &mut batch);
            let people: Vec<u32> = batch.labels.iter().map(|label| *label as u32).collect();
            let (inputs, mut groups) = (dataset.inputs.take(&people), Matrix::default());
            groups.gather(&dataset.groups, &people);
            assert_eq!(
                (batch.inputs.numbers.view(), &batch.inputs.codes),
                (inputs.numbers.view(), &inputs.codes)
            );
            assert_eq!(batch.groups.view(), groups.view());
            order.extend(people);
        }
        order
    });
    assert_ne!(orders[0], orders[1]);
    for mut order in orders {
        order.sort_unstable();
        assert!(order.into_iter().eq(0..90));
    }
}

#[test]
fn a_fit_that_diverges_says_so() {
    for (hidden, rate) in [
        (&[][..], 1e6),
        (&[], 1e308),
        (&[8, 8], 1e6),
        (&[8, 8], 1e200),
    ] {
        for classifies in [true, false] {
            let objective = Objective {
                classifies,
                ..CLASSIFIER
            };
            let (rows, optimizer) = (dataset(classifies), optimizer(rate, 5, 16));
            let error = train::<f64>(&rows, hidden, &objective, &optimizer).unwrap_err();
            assert!(error.to_string().contains("diverged"), "{error}");
        }
    }
}

#[test]
fn a_persons_output_is_the_same_in_any_company() {
    let (layout, dataset) = dataset(true);
    let mut network = Network::new(&layout, &[300, 21, 3]).unwrap();
    network.randomise(&mut Random::stream(1, 0));
    let people: Vec<u32> = (0..BLOCK as u32 + 3).map(|at| at * 7 % 90).collect();
    let alone: Vec<f64> = (0..90)
        .map(|person| network.outputs(&dataset.inputs.take(&[person]))[0])
        .collect();
    let expected: Vec<f64> = people
        .iter()
        .map(|person| alone[*person as usize])
        .collect();
    assert_eq!(network.outputs(&dataset.inputs.take(&people)), expected);
}

#[test]
fn weighted_objectives_are_those_of_repeated_rows_and_match_their_finite_differences() {
    let classifiers = OF_IMPROVABILITY.map(|penalty| penalised(fairness(penalty, vec![3])));
    for objective in classifiers
        .into_iter()
        .chain([CLASSIFIER, Objective::default()])
    {
        let (layout, mut batch) = dataset(objective.classifies);
        let counts = Vec::from_iter((0..90).map(|row| 1 + row * row % 7));
        let rows = Vec::from_iter((0..90).flat_map(|row| vec![row as u32; counts[row]]));
        batch.groups = Matrix::from_fn(1, 90, |_, row| (row % 3) as f64);
        batch.weights =
            Weights::Counts(counts.iter().map(|count| *count as f64).collect()).with_mean_one();
        let repeated = Dataset {
            inputs: batch.inputs.take(&rows),
            labels: rows.iter().map(|row| batch.labels[*row as usize]).collect(),
            groups: Matrix::from_fn(1, rows.len(), |_, at| f64::from(rows[at] % 3)),
            weights: Weights::Equal,
        };
        for hidden in [&[][..], &[4]] {
            let network = centred(&layout, hidden, &batch);
            let (value, gradient, _) = evaluate(&objective, &network, &batch);
            let (expected, their_gradient, _) = evaluate(&objective, &network, &repeated);
            assert_close(&[value], &[expected], 1e-12);
            assert_close(&gradient, &their_gradient, 1e-12);
            let value = |network: &Network| evaluate(&objective, network, &batch).0;
            let differences =
                Vec::from_iter((0..gradient.len()).map(|at| difference(&network, at, 1e-6, value)));
            let units = hidden.first().copied().unwrap_or(1);
            assert_close(
                &without_blanks(&gradient, units),
                &without_blanks(&differences, units),
                1e-7,
            );
        }
    }
}

#[test]
fn minibatches_of_one_row_still_honour_its_weight() {
    let (layout, mut rows) = Dataset::from_rows(&[vec![0.0], vec![0.0]], &[0.0, 1.0]);
    rows.weights = Weights::sampling(&[1.0, 3.0]);
    let (inputs, optimizer) = (rows.inputs.clone(), optimizer(0.005, 2000, 1));
    let (network, history) = train::<f64>(&(layout, rows), &[], &CLASSIFIER, &optimizer).unwrap();
    assert_close(&network.outputs(&inputs), &[libm::log(3.0); 2], 0.02);
    let entropy = -0.25 * libm::log(0.25) - 0.75 * libm::log(0.75);
    assert_close(&[history[1999].holdout_loss.unwrap()], &[entropy], 1e-4);
}
