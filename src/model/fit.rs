//! Following a recipe.

use super::{
    Accept, BlackBox, Encoding, Fairness, Model, ModelError, ModelSettings, Recipe, Scorer,
    favourable, improve::Levers,
};
use crate::{
    fairness::effort::Benefit,
    learn::{
        Watch,
        inputs::Examples,
        linear::{Regression, Welfare},
        matrix::Matrix,
        network::{self, Constraint, Epoch, Network, Objective, Penalty},
        tree::{Growth, Tree},
    },
    numeric::random::Random,
    table::population::Population,
};

/// The seed's streams. Each job has its own, so that the held-out rows are the same for every model.
pub(super) enum Stream {
    Holdout,
    Descent,
    Folds,
}

/// Gradient descent from weights near 1 copes badly with inputs beyond this.
const UNSCALED: f64 = 1000.0;

/// The rows that a program must score before it is taken on.
const TRIAL_ROWS: usize = 1000;

/// A model, and how its fit went.
pub struct Fitted {
    pub model: Model,
    /// Empty unless `optimizer` trained it.
    pub history: Vec<Epoch>,
    pub warnings: Vec<String>,
    pub rows: Rows,
}

/// What a fit does with each row.
pub struct Rows {
    pub fitted: Vec<usize>,
    pub held_out: Vec<usize>,
}

impl Recipe {
    /// Draws the held-out rows. The fit gets those of the rest that have a label. Both keep their order.
    pub(super) fn rows(&self, people: &Population) -> Rows {
        let mut held = vec![false; people.len()];
        let count = (self.holdout * people.len() as f64).round() as usize;
        if count > 0 {
            let order = Random::stream(self.seed, Stream::Holdout as u64).permutation(people.len());
            order.iter().take(count).for_each(|row| held[*row] = true);
        }
        let (held_out, mut fitted): (Vec<usize>, Vec<usize>) =
            (0..people.len()).partition(|row| held[*row]);
        fitted.retain(|row| !people.labels()[*row].is_nan());
        Rows { fitted, held_out }
    }

    /// Fits the model, or takes on a column of scores. A program comes through [`Self::adopt_program`].
    pub fn fit(&self, people: &Population, watch: Watch) -> Result<Fitted, ModelError> {
        self.require_suitable(people)?;
        if let ModelSettings::Scores { column, accept } = &self.model {
            return self.adopt(Scorer::Column(column.clone()), *accept, people, people);
        }
        let rows = self.rows(people);
        if rows.fitted.is_empty() {
            return Err(ModelError::NothingToFit);
        }
        let mut held_out = rows.held_out.clone();
        held_out.retain(|row| !people.labels()[*row].is_nan());
        let training = people.take(&rows.fitted);
        let encoding = Encoding::fit(&training, &self.scale, self.use_groups)?;
        let constraint = self.constraint(&training, &encoding)?;
        let (layout, examples) = (
            encoding.layout(),
            examples_of(&training, &encoding, constraint.is_some())?,
        );
        let classifies = people.roles().is_classification();
        let warnings = self.warnings(&encoding, &examples, classifies);
        let (regression, labels) = (
            || Regression::new(&layout, &examples.inputs),
            &examples.labels,
        );
        let mut history = Vec::new();
        let scorer = match self.model {
            ModelSettings::Tree {
                max_depth,
                min_leaf,
            } => {
                let growth = Growth {
                    max_depth: max_depth.unwrap_or(usize::MAX),
                    min_leaf,
                };
                Scorer::Tree(encoding, Tree::fit(&layout, &examples, growth))
            }
            ModelSettings::Logistic { l2 } | ModelSettings::Mlp { l2, .. } => {
                let holdout = examples_of(&people.take(&held_out), &encoding, false)?;
                let mut network = Network::new(&layout, self.model.hidden())?;
                let mut random = Random::stream(self.seed, Stream::Descent as u64);
                let objective = Objective {
                    classifies,
                    l2,
                    constraint,
                };
                history = network::fit(
                    &mut network,
                    [&examples, &holdout],
                    &objective,
                    &self.optimizer,
                    &mut random,
                    watch,
                )?;
                Scorer::Network(encoding, network)
            }
            ModelSettings::Ridge { alpha } => {
                Scorer::Network(encoding, regression()?.ridge(labels, alpha)?)
            }
            ModelSettings::Lasso { alpha } => {
                Scorer::Network(encoding, regression()?.elastic_net(labels, alpha, 1.0)?)
            }
            ModelSettings::ElasticNet { alpha, l1_ratio } => Scorer::Network(
                encoding,
                regression()?.elastic_net(labels, alpha, l1_ratio)?,
            ),
            ModelSettings::Welfare {
                alpha,
                tau,
                benefit,
            } => {
                let welfare = Welfare {
                    alpha,
                    tau,
                    of_residual: benefit == Benefit::Residual,
                };
                Scorer::Network(encoding, regression()?.welfare(labels, welfare)?)
            }
            ModelSettings::Linear {} => {
                Scorer::Network(encoding, regression()?.ridge(labels, 0.0)?)
            }
            ModelSettings::Scores { .. } | ModelSettings::Command(_) => {
                return Err(ModelError::CannotRefit);
            }
        };
        let accept = classifies.then_some(Accept::AtLeast(0.5));
        let model = Model {
            recipe: self.clone(),
            accept,
            favourable: favourable(people).cloned(),
            scorer,
        };
        Ok(Fitted {
            model,
            history,
            warnings,
            rows,
        })
    }

    fn require_suitable(&self, people: &Population) -> Result<(), ModelError> {
        if let Some(fault) = self.faults().into_iter().next() {
            return Err(fault);
        }
        let problem = match (&self.model, people.roles().is_classification()) {
            (model, _) if model.is_outside() => return Ok(()),
            _ if people.roles().label.is_none() => return Err(ModelError::NothingToFit),
            (ModelSettings::Tree { .. } | ModelSettings::Mlp { .. }, _)
            | (ModelSettings::Logistic { .. }, true) => return Ok(()),
            (ModelSettings::Logistic { .. }, false) => {
                "is a classifier, but the label is a number; give the label a `favourable` value in `prepare`"
            }
            (_, true) => {
                "is a regressor, but the label has a `favourable` value; use `logistic`, `tree` or `mlp`"
            }
            (_, false) => return Ok(()),
        };
        Err(ModelError::setting("model.type", problem))
    }

    /// Takes on a program, after seeing it score the first of these people.
    pub fn adopt_program(
        &self,
        program: BlackBox,
        people: &Population,
    ) -> Result<Fitted, ModelError> {
        let first: Vec<usize> = (0..people.len().min(TRIAL_ROWS)).collect();
        let (accept, trial) = (program.command.accept, people.take(&first));
        self.adopt(Scorer::Program(program), accept, people, &trial)
    }

    /// Takes on a model that was made elsewhere, after seeing it score `trial`, some or all of the people.
    fn adopt(
        &self,
        scorer: Scorer,
        accept: Option<Accept>,
        people: &Population,
        trial: &Population,
    ) -> Result<Fitted, ModelError> {
        if accept.is_none() && people.roles().is_classification() {
            return Err(ModelError::setting(
                "model",
                "must say which scores it accepts, such as `accept: {at_least: 0.5}` or `accept: {below: 0.08}`",
            ));
        }
        let model = Model {
            recipe: self.clone(),
            accept,
            favourable: None,
            scorer,
        };
        let scores = model.predict(trial)?;
        let accepted = scores.iter().filter(|score| model.accepts(**score)).count();
        let mut warnings = Vec::new();
        if accept.is_some() && !scores.is_empty() && (accepted == 0 || accepted == scores.len()) {
            warnings.push(format!(
                "`model.accept` accepts {accepted} of {} rows; check its limit against the scores",
                scores.len()
            ));
        }
        Ok(Fitted {
            model,
            history: Vec::new(),
            warnings,
            rows: self.rows(people),
        })
    }

    fn constraint(
        &self,
        people: &Population,
        encoding: &Encoding,
    ) -> Result<Option<Constraint>, ModelError> {
        let Fairness {
            penalty,
            lambda: Some(lambda),
            budget: Some(budget),
            norm,
            bandwidth,
        } = self.fairness
        else {
            return Ok(None);
        };
        let roles = people.roles();
        if penalty == Penalty::None {
            return Ok(None);
        }
        if !roles.is_classification() || roles.attributes.is_empty() {
            return Err(ModelError::setting(
                "fairness.penalty",
                "needs `groups` and a label with a `favourable` value; set them in `prepare`",
            ));
        }
        let (mut levers, numbers) = Levers::all(people, norm)?.seen_by(encoding, people)?;
        for (movable, (_, scaling)) in levers.freedom.movables.iter_mut().zip(&numbers) {
            *movable = movable.scaled(scaling.offset, scaling.spread);
        }
        Ok((lambda > 0.0).then(|| Constraint {
            penalty,
            lambda,
            bandwidth,
            budget,
            freedom: levers.freedom,
            slots: numbers.iter().map(|(slot, _)| *slot).collect(),
            groups: roles
                .attributes
                .iter()
                .map(|attribute| attribute.groups.len())
                .collect(),
        }))
    }

    fn warnings(&self, encoding: &Encoding, examples: &Examples, classifies: bool) -> Vec<String> {
        let mut warnings = Vec::new();
        if classifies
            && examples
                .labels
                .iter()
                .all(|label| *label == examples.labels[0])
        {
            warnings
                .push("every row that the classifier is fitted on has the same label".to_owned());
        }
        let numbers = &examples.inputs.numbers;
        let is_large = |slot: usize| {
            slot < numbers.rows() && numbers.row(slot).iter().any(|value| value.abs() > UNSCALED)
        };
        if self.model.is_trained_by_descent()
            && let Some((name, _)) = encoding
                .column_names()
                .into_iter()
                .find(|(_, slot)| is_large(*slot))
        {
            warnings.push(format!("`{name}` has values beyond {UNSCALED}, on which gradient descent does badly; set `scale: standard`"));
        }
        warnings
    }
}

fn examples_of(
    people: &Population,
    encoding: &Encoding,
    with_groups: bool,
) -> Result<Examples, ModelError> {
    let attributes = if with_groups {
        people.roles().attributes.len()
    } else {
        0
    };
    Ok(Examples {
        inputs: encoding.encode(people)?,
        labels: people.labels().to_vec(),
        groups: Matrix::from_fn(attributes, people.len(), |attribute, person| {
            f64::from(people.groups(attribute)[person])
        }),
    })
}
