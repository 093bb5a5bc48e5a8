//! Improvable categories. A person has one level of each, so a move picks a level where it would shift a number.

use effortlab_table::population::{
    ChangeCost, Direction, Dummies, Effort, Feature, FeatureKind, Roles,
};

/// A categorical feature, or the flags that stand for one.
pub struct Choice<'a> {
    /// Its places among the features.
    pub features: Vec<usize>,
    /// For each level, the values of those features.
    pub levels: Vec<Vec<f64>>,
    all: &'a [Feature],
}

impl<'a> Choice<'a> {
    pub fn all(roles: &'a Roles) -> Vec<Self> {
        let all = &roles.features[..];
        let categorical = all
            .iter()
            .enumerate()
            .filter_map(|(at, feature)| match &feature.kind {
                FeatureKind::Categorical { levels, .. } if feature.improvable.is_some() => {
                    Some(Self {
                        features: vec![at],
                        levels: (0..levels.len()).map(|level| vec![level as f64]).collect(),
                        all,
                    })
                }
                _ => None,
            });
        // The roles may come from another program.
        let is_sound = |set: &&Dummies| {
            set.features.len() > 1 && set.features.iter().all(|at| *at < all.len())
        };
        let flags = roles.dummies.iter().filter(is_sound).map(
            |Dummies {
                 features,
                 has_baseline,
             }| {
                let level = |on: usize| {
                    (0..features.len())
                        .map(|flag| f64::from(flag == on))
                        .collect()
                };
                Self {
                    features: features.clone(),
                    levels: (0..features.len() + usize::from(*has_baseline))
                        .map(level)
                        .collect(),
                    all,
                }
            },
        );
        categorical.chain(flags).collect()
    }

    /// A row's level, unless it is missing.
    pub fn level(&self, features: &[Vec<f64>], row: usize) -> Option<usize> {
        let own = || self.features.iter().map(|at| &features[*at][row]);
        self.levels.iter().position(|level| own().eq(level))
    }

    /// What a change takes of the budget, unless it is forbidden.
    pub fn cost(&self, from: usize, to: usize) -> Option<f64> {
        let first = &self.all[self.features[0]];
        match &first.kind {
            _ if from == to => Some(0.0),
            FeatureKind::Categorical {
                cost: ChangeCost::Constant(cost),
                ..
            } => Some(cost / first.unit),
            FeatureKind::Categorical {
                cost: ChangeCost::Matrix(costs),
                ..
            } => Some((*costs.get(from)?.get(to)?)? / first.unit),
            _ => {
                let [old, new] =
                    [from, to].map(|level| self.features.get(level).map(|at| &self.all[*at]));
                let forbids = |flag: Option<&Feature>, only| {
                    flag.is_some_and(|flag| {
                        flag.improvable == Some(only) || flag.effort == Effort::Fixed
                    })
                };
                // A flag that may only be given up leads to the baseline, if there is one.
                let may_leave = new.is_none() || self.levels.len() == self.features.len();
                let improved = new
                    .into_iter()
                    .chain(old.filter(|_| may_leave))
                    .find(|flag| flag.improvable.is_some())?;
                (!forbids(old, Direction::Up) && !forbids(new, Direction::Down))
                    .then(|| 1.0 / improved.unit)
            }
        }
    }

    /// The least that any change costs.
    pub fn cheapest(&self) -> f64 {
        let pairs = itertools::iproduct!(0..self.levels.len(), 0..self.levels.len());
        let costs = pairs
            .filter(|(from, to)| from != to)
            .filter_map(|(from, to)| self.cost(from, to));
        costs.fold(f64::INFINITY, f64::min)
    }
}
