//! Logistic regression and multi-layer perceptrons, under an optional penalty.

use std::sync::{Arc, atomic::Ordering};

use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::actions::EncodedActions;
use crate::fit::{Fit, Learns, Runtime, Stream, Trained, Training, dataset};
use crate::predict::{Predict, Search, Stored};
use crate::{ModelError, decision::Accept, encoding::Encoding, error::Faults};
use crate::{
    choices::Choice,
    encoding::Affine,
    settings::{Scale, Scaling},
};
use effortlab_doubt::{Doubt, DoubtName};
use effortlab_methods::learn::network::{
    self, Activations, BLOCK, Epochs, FairnessTerm, Network, NetworkScorer, Objective,
};
use effortlab_methods::learn::{FitError, penalty::Penalty};
use effortlab_methods::learn::{dataset::Dataset, penalty::Kernel};
use effortlab_methods::recourse::{ActionSet, Move};
use effortlab_numeric::special::sigmoid;
use effortlab_numeric::{matrix::Matrix, random::Random, real::Real, simd::map_in_place};
use effortlab_table::population::{Population, UnitClass};

const MAX_LAYERS: usize = 1000;

/// Gradient descent from weights near 1 copes badly with inputs beyond this.
const UNSCALED: f64 = 1000.0;

/// Logistic regression, fitted to convergence, or by `optimizer` if that is written.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub struct Logistic {
    /// Strength of the L1 regularization term, 0 or more. The mean loss of `n` people gains `l1 · ‖w‖₁ / n`, so this is scikit-learn's `1 / C`.
    #[serde(default)]
    l1: f64,
    /// Likewise `l2 · ‖w‖² / 2n`. Under `optimizer`, `n` is the batch size.
    #[serde(default)]
    l2: f64,
    /// Which scores a classifier accepts, such as `{at_least: 0.7}` or `{share: 0.3}`. Default `{at_least: 0.5}`.
    #[serde(default)]
    accept: Option<Accept>,
}

impl Fit for Logistic {
    fn has_l1(&self) -> bool {
        self.l1 != 0.0
    }

    fn learns(&self) -> Learns {
        Learns::Classification
    }

    fn accept(&self) -> Option<Accept> {
        self.accept
    }

    fn check(&self, faults: &mut Faults) {
        faults.not_negative("model.l1", self.l1);
        faults.not_negative("model.l2", self.l2);
    }

    fn fit(&self, training: &Training) -> Result<Trained, ModelError> {
        if training.optimizer.is_some() {
            return train::<f64>(training, &[], self.l2, self.accept);
        }
        let Problem {
            encoding,
            datasets,
            objective,
        } = Problem::new(training, training.scale, self.l2, self.accept)?;
        let mut network = Network::new(&encoding.layout(), &[])?;
        let history = network::fit_logistic(
            &mut network,
            datasets.each_ref(),
            (&objective, self.l1),
            training.progress,
        )?;
        let is_separable = history.last().is_some_and(|last| last.objective < 1e-8);
        let note = "the features separate the labels, so no weights are the best, and the scores are near 0 and 1; `model.l2` tempers them";
        Ok(Trained {
            history,
            notes: Vec::from_iter(is_separable.then(|| ("fit", note.to_owned()))),
            ..Trained::new(NetworkModel {
                encoding,
                network,
                classifies: true,
            })
        })
    }

    fn load(&self, stored: Stored, runtime: Runtime) -> Result<Arc<dyn Predict>, ModelError> {
        NetworkModel::<f64>::load(&stored, &[], runtime)
    }

    fn uses_optimizer(&self) -> bool {
        true
    }
}

/// A multi-layer perceptron with ReLU units, trained until its objective stops falling, or by `optimizer` if that is written: a classifier if the label has a `favourable` value, else a regressor.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub struct Mlp {
    /// The width of each hidden layer, such as `[100]` or `[64, 64]`.
    #[serde(default = "hundred_units")]
    hidden: Vec<usize>,
    /// Strength of the L2 regularization term, 0 or more. The loss gains `l2 · ‖w‖² / (2 · batch size)`.
    #[serde(default)]
    l2: f64,
    /// Which scores a classifier accepts, such as `{at_least: 0.7}` or `{share: 0.3}`. Default `{at_least: 0.5}`.
    #[serde(default)]
    accept: Option<Accept>,
    /// The floating-point type of the weights and activations, in training and in scoring. Default `double`.
    #[serde(default)]
    precision: Precision,
}

/// A floating-point type.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(inline)]
enum Precision {
    /// 32 bits, PyTorch's default. A large network takes half the memory, and about half the time.
    Single,
    /// 64 bits.
    #[default]
    Double,
}

fn hundred_units() -> Vec<usize> {
    vec![100]
}

impl Fit for Mlp {
    fn is_random(&self) -> bool {
        true
    }

    fn learns(&self) -> Learns {
        Learns::Either
    }

    fn accept(&self) -> Option<Accept> {
        self.accept
    }

    fn check(&self, faults: &mut Faults) {
        faults.not_negative("model.l2", self.l2);
        let empty = "has a layer without units; leave that layer out";
        faults.require(!self.hidden.contains(&0), "model.hidden", empty);
        let deep = format!("may have at most {MAX_LAYERS} layers");
        faults.require(self.hidden.len() <= MAX_LAYERS, "model.hidden", deep);
        let linear =
            "can be `single` only with a hidden layer; leave it out, or add one to `hidden`";
        let honoured = self.precision == Precision::Double || !self.hidden.is_empty();
        faults.require(honoured, "model.precision", linear);
    }

    fn fit(&self, training: &Training) -> Result<Trained, ModelError> {
        match self.precision {
            Precision::Single => train::<f32>(training, &self.hidden, self.l2, self.accept),
            Precision::Double => train::<f64>(training, &self.hidden, self.l2, self.accept),
        }
    }

    fn load(&self, stored: Stored, runtime: Runtime) -> Result<Arc<dyn Predict>, ModelError> {
        match self.precision {
            Precision::Single => NetworkModel::<f32>::load(&stored, &self.hidden, runtime),
            Precision::Double => NetworkModel::<f64>::load(&stored, &self.hidden, runtime),
        }
    }

    fn uses_optimizer(&self) -> bool {
        true
    }
}

/// What a fit minimises, and on which rows.
struct Problem {
    encoding: Encoding,
    /// The training rows, and those held out.
    datasets: [Dataset; 2],
    objective: Objective,
}

impl Problem {
    fn new(
        training: &Training,
        scale: &Scale,
        l2: f64,
        accept: Option<Accept>,
    ) -> Result<Self, ModelError> {
        let people = training.people;
        let encoding = Encoding::fit(people, scale, training.use_groups)?;
        let (mut train, classes) = (
            dataset(people, &encoding)?,
            people.unit_classes()?.unwrap_or_default(),
        );
        let threshold = accept
            .and_then(|accept| accept.rule().ok())
            .map_or(0.5, |rule| rule.threshold());
        let fairness = fairness_term(training, &encoding, &classes, threshold)?;
        if let Some(term) = &fairness {
            train.groups = groups_and_classes(people, term.groups.len(), &classes);
        }
        Ok(Self {
            datasets: [train, dataset(training.holdout, &encoding)?],
            encoding,
            objective: Objective {
                classifies: training.runtime.classifies,
                l2,
                fairness,
            },
        })
    }

    /// The doubt if a fixed number of steps is to cope with large inputs.
    fn unscaled(&self) -> Option<Doubt> {
        let numbers = &self.datasets[0].inputs.numbers;
        let is_large = |(_, slot): &(String, usize)| {
            *slot < numbers.rows()
                && numbers
                    .row(*slot)
                    .iter()
                    .any(|value| value.abs() > UNSCALED)
        };
        let (name, _) = self.encoding.column_names().into_iter().find(is_large)?;
        Some(DoubtName::UnscaledFeature.doubt(
            format!("`{name}` has values beyond {UNSCALED}, on which the steps of `optimizer` do not reach a good fit"),
            "remove `optimizer`, or set `scale: standard`",
        ))
    }
}

/// Trains by minibatches. Without an `optimizer`, the features and a numeric label are standardised for it.
fn train<T: Real>(
    training: &Training,
    hidden: &[usize],
    l2: f64,
    accept: Option<Accept>,
) -> Result<Trained, ModelError> {
    let (people, classifies, is_fixed) = (
        training.people,
        training.runtime.classifies,
        training.optimizer.is_some(),
    );
    let standard = training.scale.or_standard(people);
    let mut problem = Problem::new(
        training,
        if is_fixed { training.scale } else { &standard },
        l2,
        accept,
    )?;
    let label = (!is_fixed && !classifies)
        .then(|| Affine::fit(Scaling::Standard, people.labels(), people.weights()));
    for (scaling, dataset) in label.iter().cycle().zip(&mut problem.datasets) {
        dataset
            .labels
            .iter_mut()
            .for_each(|label| *label = scaling.apply(*label));
    }
    let optimizer = training.optimizer.cloned().unwrap_or_default();
    let epochs = Epochs::new(
        people.weights(),
        people.len(),
        [optimizer.epochs, optimizer.batch],
    );
    let sampling = (is_fixed && epochs.is_sampled()).then(|| {
        format!("each epoch visits a sample of {} of the {} people, so the fit takes fewer steps than on repeated rows; check in its `history` that it has converged", epochs.length, people.weights().size(people.len()))
    });
    let mut network = Network::<T>::zeros(&problem.encoding.layout(), hidden)?;
    let random = &mut Random::stream(training.seed, Stream::Descent as u64);
    let history = network::fit(
        &mut network,
        problem.datasets.each_ref(),
        &problem.objective,
        training.optimizer,
        random,
        training.progress,
    )?;
    if let Some(Affine { offset, spread }) = label {
        network.rescale_output(offset, spread);
    }
    Ok(Trained {
        history,
        rule: None,
        doubts: Vec::from_iter(problem.unscaled().filter(|_| is_fixed)),
        notes: Vec::from_iter(sampling.map(|note| ("counts", note))),
        predictor: Arc::new(NetworkModel {
            encoding: problem.encoding,
            network,
            classifies,
        }),
    })
}

/// Each person's group in each attribute, and in a last row their class if there are any.
fn groups_and_classes(people: &Population, attributes: usize, classes: &[UnitClass]) -> Matrix {
    let mut all = Matrix::zeros(attributes + usize::from(!classes.is_empty()), people.len());
    for attribute in 0..attributes {
        for (person, group) in people.groups(attribute).iter().enumerate() {
            all.row_mut(attribute)[person] = f64::from(*group);
        }
    }
    for (class, index) in classes.iter().zip(0..) {
        for person in &class.rows {
            all.row_mut(attributes)[*person] = f64::from(index);
        }
    }
    all
}

fn fairness_term(
    training: &Training,
    encoding: &Encoding,
    classes: &[UnitClass],
    threshold: f64,
) -> Result<Option<FairnessTerm>, ModelError> {
    let (settings, roles) = (training.fairness, training.people.roles());
    let Some(lambda) = settings
        .lambda
        .filter(|_| settings.penalty != Penalty::None)
    else {
        return Ok(None);
    };
    if !roles.is_classification() || roles.attributes.is_empty() {
        return Err(ModelError::setting(
            "fairness.penalty",
            "needs `groups` and a label with a `favourable` value; set them in `prepare`",
        ));
    }
    if settings.penalty == Penalty::Recourse && !classes.is_empty() {
        return Err(ModelError::UnitByGroup(
            roles.group_units[0].feature.clone(),
        ));
    }
    if let (true, Some(choice)) = (
        settings.penalty.uses_action_set(),
        Choice::all(roles).first(),
    ) {
        let problem = format!(
            "moves only numbers and ordered levels, but `{}` is an improvable category; give it `levels`",
            roles.features[choice.features[0]].name
        );
        return Err(ModelError::setting("fairness.penalty", problem));
    }
    let scaled = |people| {
        if !settings.penalty.uses_action_set() {
            return Ok(Default::default());
        }
        let EncodedActions { mut set, inputs } =
            EncodedActions::new(encoding, people, settings.norm)?;
        for (action, (_, scaling)) in set.actions.iter_mut().zip(&inputs) {
            *action = action.scaled(scaling.offset, scaling.spread);
        }
        Ok::<_, ModelError>((set, inputs))
    };
    let (set, inputs) = scaled(
        classes
            .first()
            .map_or(training.people, |class| &class.people),
    )?;
    let class_sets = classes
        .iter()
        .map(|class| scaled(&class.people).map(|(set, _)| set));
    let class_sets = class_sets.collect::<Result<_, _>>()?;
    Ok((lambda > 0.0).then(|| FairnessTerm {
        penalty: settings.penalty,
        lambda,
        kernel: Kernel {
            threshold,
            bandwidth: settings.bandwidth,
        },
        budget: settings.budget.unwrap_or(0.0),
        action_set: set,
        class_sets,
        slots: inputs.iter().map(|(slot, _)| *slot).collect(),
        groups: Vec::from_iter(roles.attributes.iter().map(|each| each.groups.len())),
    }))
}

/// A fitted network. Without hidden layers it is a linear or logistic model.
#[derive(Debug)]
pub struct NetworkModel<T> {
    pub encoding: Encoding,
    pub network: Network<T>,
    /// Whether its output is log-odds, and its score their chance.
    pub classifies: bool,
}

/// The parameters follow as little-endian numbers of the model's precision.
#[derive(Serialize, Deserialize)]
struct Description {
    network: Encoding,
}

impl<T: Real> NetworkModel<T> {
    pub fn load(
        stored: &Stored,
        hidden: &[usize],
        runtime: Runtime,
    ) -> Result<Arc<dyn Predict>, ModelError> {
        let Description { network: encoding } = stored.read()?;
        let mut network = Network::<T>::zeros(&encoding.layout(), hidden)?;
        if stored.parameters.len() != size_of_val(network.parameters()) {
            return Err(ModelError::damaged("its parameters do not fit its layers"));
        }
        T::read_bytes(network.parameters_mut(), &stored.parameters);
        Ok(Arc::new(Self {
            encoding,
            network,
            classifies: runtime.classifies,
        }))
    }
}

impl<T: Real> Predict for NetworkModel<T> {
    fn raw_scores(&self, people: &Population) -> Result<Vec<f64>, ModelError> {
        let mut scores = self.network.outputs(&self.encoding.encode(people)?);
        if self.classifies {
            map_in_place(&mut scores, sigmoid);
        }
        Ok(scores)
    }

    /// Searches a block of people at a time, on all threads.
    fn search(&self, search: Search) -> Result<(ActionSet, Vec<Move>), ModelError> {
        let (people, encoding) = (search.people, &self.encoding);
        let inputs = encoding.encode(people)?;
        let actions = EncodedActions::new(encoding, people, search.norm)?;
        let scaled = actions.inputs.iter().zip(&actions.set.actions);
        let (slots, sizes): (Vec<usize>, Vec<f64>) = scaled
            .map(|((slot, scaling), action)| (*slot, action.unit / scaling.spread))
            .unzip();
        let solve = |rows: Vec<u32>| {
            if search.cancel.load(Ordering::Relaxed) {
                return Err(FitError::Interrupted);
            }
            let (mut plain, mut moved) = (Activations::default(), Activations::default());
            self.network.run(&inputs.take(&rows), &mut plain);
            let mut scorer = NetworkScorer::new(
                &self.network,
                &plain.first_layer,
                &slots,
                &sizes,
                &mut moved,
            );
            let log_odds = plain.output().into_owned();
            let starts = actions.set.starts(people.features(), &rows, log_odds);
            let accepts = |output| {
                search.accepts(if self.classifies {
                    sigmoid(output)
                } else {
                    output
                })
            };
            let Ok(moves) = (search.query).solve(&actions.set, &mut scorer, starts, accepts);
            Ok(moves)
        };
        let blocks = inputs.blocks(BLOCK).into_par_iter();
        let moves = blocks.map(solve).collect::<Result<Vec<_>, _>>()?;
        Ok((actions.set, moves.into_iter().flatten().collect()))
    }

    fn store(&self) -> Stored {
        let bytes = T::to_bytes(self.network.parameters());
        let network = self.encoding.clone();
        Stored::new(&Description { network }, bytes)
    }

    fn encoding(&self) -> Option<&Encoding> {
        Some(&self.encoding)
    }

    fn coefficients(&self) -> Vec<(String, f64)> {
        if !self.network.is_linear() {
            return Vec::new();
        }
        let (mut slots, parameters) = (self.encoding.column_names(), self.network.parameters());
        slots.push(("(intercept)".to_owned(), parameters.len() - 1));
        let slots = slots.into_iter();
        slots
            .map(|(name, slot)| (name, parameters[slot].double()))
            .collect()
    }
}
