//! The model families. Each file or folder holds a family's settings, checks, fit and stored form.
//!
//! To add one, implement [`Fit`] for its settings and list it below.

mod black_box;
mod boosted;
mod command;
mod linear;
mod network;
mod python;
mod scores;
mod tree;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::fit::Fit;

macro_rules! families {
    ($($(#[$attribute:meta])* $name:ident($settings:ty),)*) => {
        /// The model family, by `type`, and its hyperparameters.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(tag = "type", rename_all = "kebab-case", deny_unknown_fields)]
        pub enum ModelSettings {
            $($(#[$attribute])* $name($settings),)*
        }

        impl ModelSettings {
            pub fn family(&self) -> &dyn Fit {
                match self {
                    $(Self::$name(settings) => settings,)*
                }
            }
        }
    };
}

families! {
    Linear(linear::Linear),
    Ridge(linear::Ridge),
    Lasso(linear::Lasso),
    #[serde(alias = "elastic_net")]
    ElasticNet(linear::ElasticNet),
    Welfare(linear::Welfare),
    Logistic(network::Logistic),
    Tree(tree::Tree),
    Mlp(network::Mlp),
    Scores(scores::Scores),
    Python(python::Python),
    Command(command::Command),
    Xgboost(boosted::Xgboost),
    Lightgbm(boosted::Lightgbm),
}
