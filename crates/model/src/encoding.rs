//! From a population's features to a model's inputs.
//!
//! Features and levels are found by name, so a model also scores data that another `prepare` coded.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::{ModelError, Scale, settings::Scaling};
use effortlab_doubt::{Doubt, DoubtName};
use effortlab_methods::learn::dataset::{Input, Inputs, Layout};
use effortlab_numeric::{matrix::Matrix, weights::Weights};
use effortlab_table::population::Feature;
use effortlab_table::population::{FeatureKind, Population, PopulationError};
use effortlab_table::{Column, Table};
use itertools::Itertools;
use std::collections::HashSet;

/// Something about how a model reads some people.
pub enum Finding {
    Doubt(Doubt),
    /// It changes no result, or is what the model's own library does. It may quote a cell.
    Note(String),
}

/// `(value − offset) / spread`, or 0 for a column that was constant.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Affine {
    pub offset: f64,
    pub spread: f64,
}

impl Affine {
    pub const IDENTITY: Self = Self {
        offset: 0.0,
        spread: 1.0,
    };

    pub fn fit(scaling: Scaling, values: &[f64], weights: &Weights) -> Self {
        let least = values.iter().copied().fold(f64::INFINITY, f64::min);
        let most = values.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let (offset, spread) = match (scaling, weights.mean(values)) {
            (Scaling::None, _) | (_, None) => (0.0, 1.0),
            (Scaling::Standard, Some(mean)) if least < most => {
                let squares =
                    Vec::from_iter(values.iter().map(|value| (value - mean) * (value - mean)));
                (
                    mean,
                    (weights.sum(&squares) / weights.total(values.len())).sqrt(),
                )
            }
            _ => (least, most - least),
        };
        Self { offset, spread }
    }

    pub fn apply(self, value: f64) -> f64 {
        if self.spread == 0.0 {
            0.0
        } else {
            (value - self.offset) / self.spread
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Coding {
    Numeric(Affine),
    Ordinal {
        levels: Vec<String>,
        scaling: Affine,
    },
    /// A column for each of `levels`. The `baseline` and whatever was not seen in training are all zeros.
    OneHot {
        baseline: Option<String>,
        levels: Vec<String>,
        /// The levels of the prepared data that no training row had.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        untrained: Vec<String>,
    },
}

impl Coding {
    /// Of the levels that occur, with the first as the baseline unless every level is to have a column.
    fn one_hot(source: &Source, every_level: bool) -> Self {
        let (seen, untrained): (Vec<_>, Vec<_>) = source
            .levels
            .iter()
            .cloned()
            .zip(source.counts())
            .partition(|(_, count)| *count > 0);
        let mut levels = seen.into_iter().map(|(level, _)| level);
        let baseline = if every_level { None } else { levels.next() };
        Self::OneHot {
            baseline,
            levels: levels.collect(),
            untrained: untrained.into_iter().map(|(level, _)| level).collect(),
        }
    }

    /// A lone one-hot column is quicker as a number.
    fn input(&self) -> Input {
        match self {
            Self::OneHot { levels, .. } if levels.len() != 1 => Input::Category(levels.len()),
            _ => Input::Number,
        }
    }
}

/// A feature, or an attribute's groups, as one input.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Field {
    name: String,
    is_group: bool,
    coding: Coding,
}

/// A field's values in some population: numbers, or places among `levels`.
struct Source {
    values: Vec<f64>,
    levels: Vec<String>,
}

impl Source {
    fn feature(people: &Population, feature: usize) -> Result<Self, ModelError> {
        let (values, feature) = (people.feature(feature), &people.roles().features[feature]);
        let count = values.iter().filter(|value| value.is_nan()).count();
        if count > 0 {
            return Err(PopulationError::Missing {
                column: feature.name.clone(),
                count,
            }
            .into());
        }
        let levels = feature
            .levels()
            .unwrap_or_default()
            .iter()
            .map(ToString::to_string);
        Ok(Self {
            values: values.to_vec(),
            levels: levels.collect(),
        })
    }

    fn group(people: &Population, attribute: usize) -> Self {
        let values = people
            .groups(attribute)
            .iter()
            .map(|group| f64::from(*group));
        Self {
            values: values.collect(),
            levels: people.roles().attributes[attribute].groups.clone(),
        }
    }

    fn counts(&self) -> Vec<usize> {
        let mut counts = vec![0; self.levels.len()];
        self.values
            .iter()
            .for_each(|code| counts[*code as usize] += 1);
        counts
    }

    /// Where each of its levels stands among a model's.
    fn places(&self, known: &[String]) -> Vec<Option<usize>> {
        let known: HashMap<&String, usize> = known.iter().zip(0..).collect();
        self.levels
            .iter()
            .map(|level| known.get(level).copied())
            .collect()
    }
}

impl Field {
    fn source(&self, people: &Population) -> Result<Source, ModelError> {
        let roles = people.roles();
        let mismatch = |expected| ModelError::Mismatch {
            name: self.name.clone(),
            expected,
        };
        if self.is_group {
            let attribute = roles
                .attribute(&self.name)
                .map_err(|_| mismatch("one of the `groups`"))?;
            return Ok(Source::group(people, attribute));
        }
        let feature = roles
            .feature(&self.name)
            .map_err(|_| mismatch("a feature"))?;
        match (&self.coding, roles.features[feature].levels()) {
            (Coding::Numeric(_), Some(_)) => Err(mismatch("a numeric feature")),
            (Coding::Ordinal { .. }, None) => Err(mismatch("a feature with `levels`")),
            (Coding::OneHot { .. }, None) => Err(mismatch("a categorical feature")),
            _ => Source::feature(people, feature),
        }
    }

    /// Everybody's value of this input; for a category, their column counted from 1, or 0 for none.
    fn encode(&self, people: &Population) -> Result<Vec<f64>, ModelError> {
        let source = self.source(people)?;
        let values = source.values.iter();
        match &self.coding {
            Coding::Numeric(scaling) => Ok(values.map(|value| scaling.apply(*value)).collect()),
            Coding::Ordinal { levels, scaling } => {
                let places = source.places(levels);
                let unseen = |code: usize| ModelError::UnseenLevel {
                    name: self.name.clone(),
                    level: source.levels[code].clone(),
                };
                let place = |code: usize| places[code].ok_or_else(|| unseen(code));
                values
                    .map(|code| Ok(scaling.apply(place(*code as usize)? as f64)))
                    .collect()
            }
            Coding::OneHot { levels, .. } => {
                let places = source.places(levels);
                Ok(values
                    .map(|code| places[*code as usize].map_or(0.0, |place| place as f64 + 1.0))
                    .collect())
            }
        }
    }
}

/// A model's inputs, in the data's column order, and then its groups.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Encoding(Vec<Field>);

impl Encoding {
    /// Fits scaling and levels from these people alone.
    pub fn fit(people: &Population, scale: &Scale, use_groups: bool) -> Result<Self, ModelError> {
        let roles = people.roles();
        for (place, name) in scale.listed() {
            let unknown =
                |error| ModelError::setting(place, format!("lists what is not a feature: {error}"));
            if let FeatureKind::Categorical { .. } =
                roles.features[roles.feature(name).map_err(unknown)?].kind
            {
                return Err(ModelError::setting(
                    place,
                    format!(
                        "lists the categorical `{name}`, but one-hot columns are never scaled; leave it out"
                    ),
                ));
            }
        }
        let mut fields = Vec::new();
        for (at, feature) in roles.features.iter().enumerate() {
            let source = Source::feature(people, at)?;
            let scaling = Affine::fit(scale.of(&feature.name), &source.values, people.weights());
            if !(scaling.offset.is_finite() && scaling.spread.is_finite()) {
                return Err(ModelError::setting(
                    "scale",
                    format!(
                        "cannot scale `{}`, whose values are too large; rescale that column",
                        feature.name
                    ),
                ));
            }
            let coding = match feature.kind {
                FeatureKind::Numeric => Coding::Numeric(scaling),
                FeatureKind::Ordinal { .. } => Coding::Ordinal {
                    levels: source.levels,
                    scaling,
                },
                FeatureKind::Categorical { every_level, .. } => {
                    Coding::one_hot(&source, every_level)
                }
            };
            fields.push(Field {
                name: feature.name.clone(),
                is_group: false,
                coding,
            });
        }
        for (at, attribute) in roles.attributes.iter().enumerate().filter(|_| use_groups) {
            let is_feature = roles
                .features
                .iter()
                .any(|feature| feature.name == attribute.name && feature.levels().is_some());
            if !is_feature {
                let coding = Coding::one_hot(&Source::group(people, at), false);
                fields.push(Field {
                    name: attribute.name.clone(),
                    is_group: true,
                    coding,
                });
            }
        }
        Ok(Self(fields))
    }

    /// Whether a protected attribute is an input, other than as a feature.
    pub fn reads_groups(&self) -> bool {
        self.0.iter().any(|field| field.is_group)
    }

    pub fn layout(&self) -> Layout {
        let inputs = self.0.iter().map(|field| field.coding.input());
        Layout::new(&Vec::from_iter(inputs))
    }

    pub fn encode(&self, people: &Population) -> Result<Inputs, ModelError> {
        let layout = self.layout();
        let categories = layout.blanks.len();
        let mut inputs = Inputs {
            numbers: Matrix::zeros(layout.numbers, people.len()),
            codes: vec![0; categories * people.len()],
        };
        let mut category = 0;
        for (field, &(input, slot)) in self.0.iter().zip(&layout.inputs) {
            let values = field.encode(people)?;
            if input == Input::Number {
                inputs.numbers.row_mut(slot).copy_from_slice(&values);
                continue;
            }
            for (codes, column) in inputs.codes.chunks_exact_mut(categories).zip(values) {
                codes[category] = slot as u32 + column as u32;
            }
            category += 1;
        }
        Ok(inputs)
    }

    /// Everybody's value in each of the [columns](Self::column_names).
    pub fn columns(&self, people: &Population) -> Result<Vec<Vec<f64>>, ModelError> {
        let mut columns = Vec::new();
        for field in &self.0 {
            let values = field.encode(people)?;
            let Coding::OneHot { levels, .. } = &field.coding else {
                columns.push(values);
                continue;
            };
            let flags = |level| {
                values
                    .iter()
                    .map(|own| f64::from(*own == level as f64))
                    .collect()
            };
            columns.extend((1..=levels.len()).map(flags));
        }
        Ok(columns)
    }

    /// Those columns under their names.
    pub fn table(&self, people: &Population) -> Result<Table, ModelError> {
        let names = self.column_names().into_iter().map(|(name, _)| name);
        Ok(Table::new(names.zip(
            self.columns(people)?.into_iter().map(Column::floats),
        ))?)
    }

    /// How each of those columns is scaled.
    pub fn scalings(&self) -> impl Iterator<Item = Affine> {
        self.0.iter().flat_map(|field| match &field.coding {
            Coding::Numeric(scaling) | Coding::Ordinal { scaling, .. } => vec![*scaling],
            Coding::OneHot { levels, .. } => vec![Affine::IDENTITY; levels.len()],
        })
    }

    /// The numeric input behind one of these people's features, with its scaling, unless the model does not use it.
    pub fn numeric_input(
        &self,
        people: &Population,
        feature: usize,
    ) -> Result<Option<(usize, Affine)>, ModelError> {
        let name = &people.roles().features[feature].name;
        let mut fields = self.0.iter().zip(self.layout().inputs);
        let Some((field, (_, slot))) =
            fields.find(|(field, _)| !field.is_group && field.name == *name)
        else {
            return Ok(None);
        };
        let scaling = match &field.coding {
            Coding::Numeric(scaling) => *scaling,
            Coding::Ordinal { levels, scaling } if *levels == field.source(people)?.levels => {
                *scaling
            }
            _ => return Err(ModelError::OtherLevels(name.clone())),
        };
        Ok((scaling.spread != 0.0).then_some((slot, scaling)))
    }

    /// Each column's name and slot. A one-hot column is named `feature=level`.
    pub fn column_names(&self) -> Vec<(String, usize)> {
        let mut names = Vec::new();
        for (field, (input, slot)) in self.0.iter().zip(self.layout().inputs) {
            match &field.coding {
                Coding::OneHot { levels, .. } => {
                    let slots = slot + usize::from(input != Input::Number)..;
                    names.extend(
                        levels
                            .iter()
                            .map(|level| format!("{}={level}", field.name))
                            .zip(slots),
                    );
                }
                _ => names.push((field.name.clone(), slot)),
            }
        }
        names
    }

    /// The places of a categorical feature's levels that training never saw.
    pub fn unknown_levels(&self, feature: &Feature) -> Vec<usize> {
        let field = self
            .0
            .iter()
            .find(|field| !field.is_group && field.name == feature.name);
        let Some(Coding::OneHot {
            baseline, levels, ..
        }) = field.map(|field| &field.coding)
        else {
            return Vec::new();
        };
        let known: HashSet<&String> = levels.iter().chain(baseline).collect();
        feature
            .levels()
            .unwrap_or_default()
            .iter()
            .positions(|level| !known.contains(&level.to_string()))
            .collect()
    }

    /// Each category of which these people have levels that training never saw. One that the prepared data had, and
    /// only a split kept from training, is no doubt.
    pub fn unseen(&self, people: &Population) -> Vec<Finding> {
        let unseen = |field: &Field| {
            let Coding::OneHot {
                baseline,
                levels,
                untrained,
            } = &field.coding
            else {
                return None;
            };
            let source = field.source(people).ok()?;
            let is_unseen = |((level, count), place): &((&String, usize), Option<usize>)| {
                *count > 0 && place.is_none() && baseline.as_ref() != Some(level)
            };
            let found = source
                .levels
                .iter()
                .zip(source.counts())
                .zip(source.places(levels))
                .filter(is_unseen);
            let (names, counts): (Vec<&String>, Vec<usize>) =
                found.map(|(unseen, _)| unseen).unzip();
            let foreign = names.iter().find(|name| !untrained.contains(name));
            let text = format!(
                "`{}` has levels that the model never saw, such as `{}`, in {} of {} rows, which are encoded as all zeros",
                field.name,
                foreign.or(names.first())?,
                counts.iter().sum::<usize>(),
                people.len()
            );
            Some(match foreign {
                Some(_) => Finding::Doubt(DoubtName::UnseenLevel.doubt(
                    text,
                    "`recode` them in `prepare` to levels that it knows, or filter those rows out",
                )),
                None => Finding::Note(text),
            })
        };
        self.0.iter().filter_map(unseen).collect()
    }
}
