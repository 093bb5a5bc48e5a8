//! Linear regression: least squares, ridge, lasso, elastic net and welfare-constrained.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::network::NetworkModel;
use crate::fit::{Fit, Learns, Runtime, Trained, Training};
use crate::predict::{Predict, Stored};
use crate::{ModelError, error::Faults};
use effortlab_methods::learn::linear::{self, Regression};
use effortlab_methods::learn::network::Network;
use effortlab_methods::{fairness::effort::Benefit, learn::FitError};

/// What tells the linear regressors apart. They are stored and scored alike.
trait Regressor {
    fn check(&self, _faults: &mut Faults) {}

    fn solve(&self, regression: &Regression) -> Result<Network, FitError>;
}

impl<R: Regressor> Fit for R {
    fn learns(&self) -> Learns {
        Learns::Regression
    }

    fn check(&self, faults: &mut Faults) {
        Regressor::check(self, faults);
    }

    fn fit(&self, training: &Training) -> Result<Trained, ModelError> {
        let (encoding, dataset) = training.encode()?;
        let network = self.solve(&Regression::new(&encoding.layout(), &dataset)?)?;
        Ok(Trained::new(NetworkModel {
            encoding,
            network,
            classifies: false,
        }))
    }

    fn load(&self, stored: Stored, runtime: Runtime) -> Result<Arc<dyn Predict>, ModelError> {
        NetworkModel::<f64>::load(&stored, &[], runtime)
    }
}

/// Ordinary least squares. With collinear columns, the minimum-norm solution.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub struct Linear {}

impl Regressor for Linear {
    fn solve(&self, regression: &Regression) -> Result<Network, FitError> {
        regression.ridge(0.0)
    }
}

/// Ridge regression: minimises `‖y − ŷ‖² + alpha · ‖w‖²`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub struct Ridge {
    /// Strength of the L2 regularization term, 0 or more.
    #[serde(default = "one")]
    alpha: f64,
}

impl Regressor for Ridge {
    fn check(&self, faults: &mut Faults) {
        faults.not_negative("model.alpha", self.alpha);
    }

    fn solve(&self, regression: &Regression) -> Result<Network, FitError> {
        regression.ridge(self.alpha)
    }
}

/// The lasso: minimises `‖y − ŷ‖² / 2n + alpha · ‖w‖₁`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub struct Lasso {
    /// Strength of the L1 regularization term, 0 or more.
    #[serde(default = "one")]
    alpha: f64,
}

impl Regressor for Lasso {
    fn check(&self, faults: &mut Faults) {
        faults.not_negative("model.alpha", self.alpha);
    }

    fn solve(&self, regression: &Regression) -> Result<Network, FitError> {
        regression.elastic_net(self.alpha, 1.0)
    }
}

/// The elastic net: minimises `‖y − ŷ‖² / 2n + alpha · (l1_ratio · ‖w‖₁ + (1 − l1_ratio) · ‖w‖² / 2)`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub struct ElasticNet {
    /// Strength of the regularization, 0 or more.
    #[serde(default = "one")]
    alpha: f64,
    /// The mix of the two terms, from 0 (L2 only) to 1 (L1 only).
    #[serde(default = "half")]
    l1_ratio: f64,
}

impl Regressor for ElasticNet {
    fn check(&self, faults: &mut Faults) {
        faults.not_negative("model.alpha", self.alpha);
        faults.share("model.l1_ratio", self.l1_ratio);
    }

    fn solve(&self, regression: &Regression) -> Result<Network, FitError> {
        regression.elastic_net(self.alpha, self.l1_ratio)
    }
}

/// Welfare-constrained regression: least squares subject to `mean(benefit^alpha) ≥ tau`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub struct Welfare {
    /// Risk aversion, above 0 and at most 1. The lower, the more the worst off count.
    #[serde(default = "one")]
    alpha: f64,
    /// Lower bound on the mean welfare.
    tau: f64,
    /// How a person's benefit is computed from a prediction.
    #[serde(default)]
    benefit: Benefit,
}

impl Regressor for Welfare {
    fn check(&self, faults: &mut Faults) {
        let in_range = self.alpha > 0.0 && self.alpha <= 1.0;
        faults.range("model.alpha", self.alpha, in_range, "above 0 and at most 1");
        faults.range("model.tau", self.tau, true, "finite");
    }

    fn solve(&self, regression: &Regression) -> Result<Network, FitError> {
        regression.welfare(linear::Welfare {
            alpha: self.alpha,
            tau: self.tau,
            of_residual: self.benefit == Benefit::Residual,
        })
    }
}

fn one() -> f64 {
    1.0
}

fn half() -> f64 {
    0.5
}
