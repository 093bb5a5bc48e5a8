//! Populations: tables of people whose columns have roles.
//!
//! The table holds raw values, as `show` and outside programs need them. [`Population`] adds the
//! coded view that the methods work on.

mod coding;
mod merge;
mod roles;
mod segments;
mod units;
mod weighting;

pub use roles::{
    Attribute, ChangeCost, Classes, Direction, Dummies, Effort, Feature, FeatureKind, Label, Roles,
};
pub use segments::Segment;
pub use units::{GroupUnits, UnitClass};
pub use weighting::{BadWeight, WeightKind, Weighting};

use itertools::Itertools;
use rayon::prelude::*;

use super::distinct::{Distinct, number_column};
use super::{Column, Table, TableError};
use effortlab_numeric::weights::Weights;

const ROLES_KEY: &str = "effortlab.roles";

/// Why a table cannot serve as a population.
#[derive(Debug, thiserror::Error)]
pub enum PopulationError {
    #[error(
        "the input is a plain table, not a population; pass it through a `prepare` stage first"
    )]
    NoRoles,
    #[error("the population's roles cannot be read: {0}")]
    BadRoles(#[from] serde_json::Error),
    #[error("there is no {role} `{name}`; {hint}")]
    Unknown {
        role: &'static str,
        name: String,
        hint: String,
    },
    #[error("the population has no column `{name}`; list it under `keep` in `prepare` ({hint})")]
    NotKept { name: String, hint: String },
    #[error("column `{column}`, row {row}: `{value}` is not {expected}")]
    Unexpected {
        column: String,
        row: usize,
        value: String,
        expected: &'static str,
    },
    #[error("column `{column}` is missing in {count} rows; drop or fill them in `prepare`")]
    Missing { column: String, count: usize },
    #[error("column `{column}`, row {row}: the weight {problem}")]
    BadWeight {
        column: String,
        row: usize,
        problem: &'static str,
    },
    #[error("the column `{0}`, which weights the rows, is gone; pass it on with the others")]
    NoWeights(String),
    #[error(transparent)]
    Table(#[from] TableError),
}

/// People with their features, groups and labels.
#[derive(Clone, Debug)]
pub struct Population {
    table: Table,
    roles: Roles,
    features: Vec<Vec<f64>>,
    groups: Vec<Vec<u32>>,
    labels: Vec<f64>,
    weights: Weights,
}

impl Roles {
    /// The roles that a table carries.
    pub fn of(table: &Table) -> Result<Self, PopulationError> {
        let written = table.metadata().get(ROLES_KEY);
        Ok(serde_json::from_str(
            written.ok_or(PopulationError::NoRoles)?,
        )?)
    }

    /// The table, carrying these roles.
    pub(crate) fn mark(&self, table: Table) -> Table {
        // Roles hold nothing that JSON cannot.
        table.with_metadata(ROLES_KEY, serde_json::to_string(self).unwrap_or_default())
    }
}

/// Codes several columns, side by side if they are long. The error is that of the first.
fn per_column<R: Sync, T: Send>(
    table: &Table,
    roles: &[R],
    code: impl Fn(&R) -> Result<T, PopulationError> + Send + Sync,
) -> Result<Vec<T>, PopulationError> {
    match table.rows() > 100_000 {
        true => Vec::from_par_iter(roles.par_iter().map(code))
            .into_iter()
            .collect(),
        false => roles.iter().map(code).collect(),
    }
}

impl Population {
    /// Gives roles to a table of raw columns. Rows of weight 0 are dropped, so that they count nowhere.
    pub fn new(roles: Roles, table: Table) -> Result<Self, PopulationError> {
        let features = per_column(&table, &roles.features, |feature| {
            coding::coded(&table, &feature.name, feature.levels(), "one of its levels")
        });
        let groups = per_column(&table, &roles.attributes, |attribute| {
            coding::code_groups(&table, attribute)
        });
        let people = Self {
            features: features?,
            groups: groups?,
            labels: match &roles.label {
                Some(Label { column, classes }) => {
                    let levels = classes.as_ref().map(Classes::in_code_order);
                    coding::coded(&table, column, levels.as_deref(), "one of the two outcomes")?
                }
                None => vec![f64::NAN; table.rows()],
            },
            table: roles.mark(table),
            roles,
            weights: Weights::Equal,
        };
        people.weighted()
    }

    /// With the weights that its table has.
    fn weighted(mut self) -> Result<Self, PopulationError> {
        let Some(Weighting { column, kind }) = self.roles.weighting.clone() else {
            return Ok(self);
        };
        let Some(cells) = self.table.get(&column) else {
            return Err(PopulationError::NoWeights(column));
        };
        let values = kind.read(cells).map_err(|bad| PopulationError::BadWeight {
            column,
            row: bad.row + 1,
            problem: bad.problem,
        })?;
        if values.contains(&0.0) {
            self = self.take(&values.iter().positions(|value| *value > 0.0).collect_vec());
        }
        self.weights = kind.weights(values);
        Ok(self)
    }

    /// Reads a table that carries its roles.
    pub fn from_table(table: &Table) -> Result<Self, PopulationError> {
        Self::new(Roles::of(table)?, table.clone())
    }

    /// The raw columns, with the roles as metadata.
    pub fn table(&self) -> &Table {
        &self.table
    }

    /// The population as an artifact.
    pub fn into_table(self) -> Table {
        self.table
    }

    /// What each column is for.
    pub fn roles(&self) -> &Roles {
        &self.roles
    }

    /// The number of rows. Under counts, a row is several people.
    pub fn len(&self) -> usize {
        self.labels.len()
    }

    /// One feature: numbers as they are, levels as their indices, NaN where missing.
    pub fn feature(&self, feature: usize) -> &[f64] {
        &self.features[feature]
    }

    /// Every feature, by `[feature][row]`.
    pub fn features(&self) -> &[Vec<f64>] {
        &self.features
    }

    /// Each person's group index for one attribute.
    pub fn groups(&self, attribute: usize) -> &[u32] {
        &self.groups[attribute]
    }

    /// The labels: 1 and 0 for a classification, NaN where there is none.
    pub fn labels(&self) -> &[f64] {
        &self.labels
    }

    /// How much each row counts. Whatever is summed or counted over rows must use these.
    pub fn weights(&self) -> &Weights {
        &self.weights
    }

    /// The same rows of a weighted population, with other numbers in its weight column.
    pub fn with_weights(mut self, values: &[f64]) -> Result<Self, PopulationError> {
        if let Some(Weighting { column, kind }) = &self.roles.weighting {
            self.table = self.table.with_column(column, kind.column(values))?;
        }
        self.weighted()
    }

    /// Keeps a feature's moves from `min` to `max`, within the bounds that it has. The table's roles stay as they are.
    pub fn narrow_moves(&mut self, feature: usize, min: f64, max: f64) {
        let feature = &mut self.roles.features[feature];
        feature.min = Some(min.max(feature.min.unwrap_or(f64::MIN)));
        feature.max = Some(max.min(feature.max.unwrap_or(f64::MAX)));
    }

    /// Makes the data's ranges those of these rows alone, or else widens them to those of `others` too.
    pub fn set_data_ranges(&mut self, others: Option<&Roles>) {
        for (feature, values) in self.roles.features.iter().zip(&self.features) {
            let Some(range) = self.roles.data_ranges.get_mut(&feature.name) else {
                continue;
            };
            let both = others.map(|others| {
                [
                    &range[..],
                    others
                        .data_ranges
                        .get(&feature.name)
                        .map_or(&[], |theirs| theirs),
                ]
                .concat()
            });
            let known = both
                .as_ref()
                .unwrap_or(values)
                .iter()
                .copied()
                .filter(|value| !value.is_nan());
            *range = known.minmax().into_option().map_or(*range, Into::into);
        }
    }

    /// What to tell the user if `division`, such as a split, deals out rows that hold several people.
    pub fn whole_rows_note(&self, division: &str) -> Option<String> {
        let people = self.weights.size(self.len());
        (people > self.len()).then(|| format!(
            "{division} keeps each row whole, with all the people that its `count` stands for, so it divides the {} rows and not the {people} people",
            self.len()
        ))
    }

    /// Fails if any feature has a missing value.
    pub fn require_complete(&self) -> Result<(), PopulationError> {
        for (feature, values) in self.roles.features.iter().zip(&self.features) {
            let count = values.iter().filter(|value| value.is_nan()).count();
            if count > 0 {
                return Err(PopulationError::Missing {
                    column: feature.name.clone(),
                    count,
                });
            }
        }
        Ok(())
    }

    /// Any column as numbers, NaN where missing.
    pub fn numbers(&self, column: &str) -> Result<Vec<f64>, PopulationError> {
        self.column(column)?;
        coding::numbers(&self.table, column)
    }

    /// Any column as its sorted values and each person's index into them.
    pub fn categories(&self, column: &str) -> Result<(Vec<String>, Vec<u32>), PopulationError> {
        let distinct = Distinct::of(self.column(column)?);
        let names = distinct.values.iter().map(ToString::to_string).collect();
        let codes = Vec::from_iter(0..distinct.values.len() as u32);
        Ok((
            names,
            coding::complete(column, distinct.per_row_or(&codes, coding::MISSING))?,
        ))
    }

    fn column(&self, name: &str) -> Result<&Column, PopulationError> {
        self.table
            .get(name)
            .ok_or_else(|| PopulationError::NotKept {
                name: name.to_owned(),
                hint: effortlab_text::suggest::hint(name, self.table.names()),
            })
    }

    /// The raw columns that a model may see: all but the label and the round.
    pub fn unlabelled(&self) -> Table {
        let hidden = [
            self.roles.label.as_ref().map(|label| &label.column),
            self.roles.round.as_ref(),
        ];
        let mut columns = self.table.columns.clone();
        columns.retain(|(name, _)| !hidden.contains(&Some(name)));
        Table {
            columns,
            ..Table::default()
        }
    }

    /// The given people, in the given order. Every row must exist, and may repeat.
    pub fn take(&self, rows: &[usize]) -> Self {
        fn pick<T: Copy>(values: &[T], rows: &[usize]) -> Vec<T> {
            rows.iter().map(|&row| values[row]).collect()
        }
        Self {
            table: self.table.take(rows),
            roles: self.roles.clone(),
            features: self
                .features
                .iter()
                .map(|values| pick(values, rows))
                .collect(),
            groups: self.groups.iter().map(|codes| pick(codes, rows)).collect(),
            labels: pick(&self.labels, rows),
            weights: self.weights.take(rows.iter().copied()),
        }
    }

    /// The same people, in the same groups, with other coded features and labels.
    pub fn with_values(
        &self,
        features: Vec<Vec<f64>>,
        labels: Vec<f64>,
    ) -> Result<Self, PopulationError> {
        let mut table = self.table.clone();
        for (feature, values) in self.roles.features.iter().zip(&features) {
            let raw = coding::raw(&feature.name, feature.levels(), values)?;
            let raw = table.column(&feature.name)?.unless_changed(raw);
            table = table.with_column(&feature.name, raw)?;
        }
        if let Some(Label { column, classes }) = &self.roles.label {
            let levels = classes.as_ref().map(Classes::in_code_order);
            let raw = coding::raw(column, levels.as_deref(), &labels)?;
            let raw = table.column(column)?.unless_changed(raw);
            table = table.with_column(column, raw)?;
        }
        Ok(Self {
            table,
            roles: self.roles.clone(),
            features,
            groups: self.groups.clone(),
            labels,
            weights: self.weights.clone(),
        })
    }

    /// These people's features and labels, with the groups of `members`: some rows of `others` that share every group.
    ///
    /// A kept column comes from the members too if they agree in it, or if it has an attribute's name.
    pub fn in_groups_of(&self, others: &Self, members: &[usize]) -> Result<Self, PopulationError> {
        let (mut moved, rows) = (self.clone(), vec![members[0]; self.len()]);
        let attributes = &self.roles.attributes;
        let is_shared = |name: &&String| {
            let agree = |column: &Column| {
                members
                    .iter()
                    .all(|row| column.value(*row) == column.value(members[0]))
            };
            attributes.iter().any(|attribute| attribute.name == **name)
                || others.table.get(name).is_some_and(agree)
        };
        let kept = self.roles.kept.iter().filter(is_shared);
        for name in attributes
            .iter()
            .map(|attribute| &attribute.column)
            .chain(kept)
        {
            if let Some(column) = others.table.get(name) {
                moved.table = moved.table.with_column(name, column.take(&rows))?;
            }
        }
        for (own, theirs) in moved.groups.iter_mut().zip(&others.groups) {
            own.fill(theirs[members[0]]);
        }
        Ok(moved)
    }

    /// Adds a kept column of numbers, or replaces one.
    pub fn with_numbers(&self, column: &str, values: &[f64]) -> Result<Self, PopulationError> {
        let mut roles = self.roles.clone();
        if !roles.kept.iter().any(|kept| kept == column) {
            if self.table.get(column).is_some() {
                return Err(TableError::Repeated(column.to_owned()).into());
            }
            roles.kept.push(column.to_owned());
        }
        let table = self
            .table
            .clone()
            .with_column(column, number_column(values))?
            .with_metadata(ROLES_KEY, serde_json::to_string(&roles)?);
        Ok(Self {
            table,
            roles,
            ..self.clone()
        })
    }

    /// The rounds of a simulation one below the other, numbered from 0 in a new first column.
    pub fn stack_rounds(rounds: &[Self]) -> Result<Self, PopulationError> {
        let first = rounds.first().ok_or(PopulationError::NoRoles)?;
        let mut roles = first.roles.clone();
        let mut table = Table::stack(&rounds.iter().map(|round| round.table.clone()).collect_vec());
        table
            .columns
            .retain(|(name, _)| roles.round.as_ref() != Some(name));
        let mut name = "round".to_owned();
        while table.get(&name).is_some() {
            name.push('_');
        }
        let numbers = rounds
            .iter()
            .zip(0..)
            .flat_map(|(round, number)| vec![number; round.len()]);
        table
            .columns
            .insert(0, (name.clone(), Column::ints(numbers)));
        roles.round = Some(name);
        Self::new(roles, table)
    }

    /// The population of each round, in order; itself if it has no rounds.
    pub fn rounds(&self) -> Vec<Self> {
        let name = self.roles.round.as_ref();
        let Some(column) = name.and_then(|name| self.table.get(name)) else {
            return vec![self.clone()];
        };
        let distinct = Distinct::of(column);
        let mut rows = vec![Vec::new(); distinct.values.len()];
        for (row, round) in distinct.codes().iter().enumerate() {
            round
                .iter()
                .for_each(|&round| rows[round as usize].push(row));
        }
        let roles = Roles {
            round: None,
            ..self.roles.clone()
        };
        // Roles hold only text and numbers, which always serialize.
        let written = serde_json::to_string(&roles).unwrap_or_default();
        let one_round = |rows: &Vec<usize>| {
            let mut round = self.take(rows);
            round.table.columns.retain(|(own, _)| Some(own) != name);
            Self {
                table: round.table.with_metadata(ROLES_KEY, &written),
                roles: roles.clone(),
                ..round
            }
        };
        rows.iter().map(one_round).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Value;

    fn people() -> Population {
        let texts =
            |cells: [&str; 3]| Column::texts(cells.map(|cell| (!cell.is_empty()).then_some(cell)));
        let sex = Feature {
            name: "sex".into(),
            kind: FeatureKind::Ordinal {
                levels: vec!["M".into(), "F".into()],
            },
            effort: Effort::Both,
            improvable: None,
            step: Some(1.0),
            min: Some(0.0),
            max: Some(1.0),
            unit: 1.0,
        };
        let roles = Roles {
            label: Some(Label {
                column: "y".into(),
                classes: Some(Classes {
                    favourable: "good".into(),
                    other: Some("bad".into()),
                }),
            }),
            attributes: vec![Attribute {
                name: "sex".into(),
                column: "sex_group".into(),
                groups: vec!["F".into(), "M".into()],
                protected: Some(0),
                reference: None,
                unjudged: Vec::new(),
            }],
            features: vec![sex],
            ..Roles::default()
        };
        let table = Table::new([
            ("sex", texts(["F", "M", "F"])),
            ("sex_group", texts(["F", "M", "F"])),
            ("y", texts(["bad", "good", ""])),
        ]);
        Population::new(roles, table.unwrap()).unwrap()
    }

    #[test]
    fn codes_follow_the_roles() {
        let people = Population::from_table(people().table()).unwrap();
        assert_eq!(people.feature(0), [1.0, 0.0, 1.0]);
        assert_eq!(people.groups(0), [0, 1, 0]);
        assert_eq!(people.labels()[..2], [0.0, 1.0]);
        assert!(people.labels()[2].is_nan());
        assert_eq!(
            people.unlabelled().names().collect::<Vec<_>>(),
            ["sex", "sex_group"]
        );
    }

    #[test]
    fn people_keep_their_group_when_features_change() {
        let moved = people()
            .with_values(vec![vec![0.0; 3]], vec![1.0; 3])
            .unwrap();
        let moved = Population::from_table(moved.table()).unwrap();
        assert_eq!(
            moved.table().column("sex").unwrap().value(0),
            Value::from("M")
        );
        assert_eq!(
            moved.table().column("y").unwrap().value(2),
            Value::from("good")
        );
        assert_eq!(moved.groups(0), [0, 1, 0]);
        assert!(
            people()
                .with_values(vec![vec![0.5; 3]], vec![1.0; 3])
                .is_err()
        );
    }

    #[test]
    fn rounds_come_back_as_they_were_stacked() {
        let rounds = [people(), people().take(&[2, 2, 1])]
            .map(|round| round.with_numbers("score", &[0.1, 0.2, 0.3]).unwrap());
        let stacked = Population::stack_rounds(&rounds).unwrap();
        let back = Population::from_table(stacked.table()).unwrap().rounds();
        assert_eq!(back.len(), 2);
        assert!(
            back.iter()
                .zip(&rounds)
                .all(|(a, b)| a.table() == b.table())
        );
    }
}
