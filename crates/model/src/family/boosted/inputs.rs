//! From a population's raw columns to the inputs that a library's model was trained on.

use std::collections::BTreeMap;

use itertools::{Itertools, izip};
use serde::Deserialize;
use serde_json::Value as Json;

use super::import::Imported;
use crate::{ModelError, actions::action_set};
use effortlab_methods::recourse::{ActionSet, Norm};
use effortlab_methods::trees::Movable;
use effortlab_table::distinct::{Distinct, finite_numbers};
use effortlab_table::{Column, ColumnType, Table, Value, population::Population};
use effortlab_text::listing::listing;

#[derive(Debug)]
pub struct Inputs {
    inputs: Vec<Input>,
    /// Lists of categories for which the file names no column.
    pandas_categories: Vec<Vec<Value>>,
}

#[derive(Debug)]
struct Input {
    name: String,
    is_categorical: bool,
    categories: Option<Vec<Value>>,
    /// One that no tree splits on need not be in the data.
    is_used: bool,
}

/// An input, as one population supplies it.
struct Source<'a> {
    input: &'a Input,
    name: String,
    column: Column,
    categories: Option<&'a [Value]>,
}

fn values(written: &[Json]) -> Vec<Value> {
    let value = |json| Value::deserialize(json).unwrap_or_default();
    written.iter().map(value).collect()
}

impl Inputs {
    pub fn new(
        imported: &Imported,
        names: Option<&[String]>,
        categories: &BTreeMap<String, Vec<Value>>,
    ) -> Result<Self, ModelError> {
        let count = imported.inputs.len();
        let fault = |problem| ModelError::setting("model.features", problem);
        let in_file: Option<Vec<String>> = imported
            .inputs
            .iter()
            .map(|input| input.name.clone())
            .collect();
        let Some(names) = names
            .or(in_file.as_deref())
            .filter(|names| names.len() == count && names.iter().all_unique())
        else {
            return Err(fault(format!(
                "must list the {count} different columns that the model was trained on, in their order"
            )));
        };
        for (name, own) in names.iter().zip(in_file.iter().flatten()) {
            if name != own && in_file.iter().flatten().contains(name) {
                return Err(fault(format!(
                    "lists `{name}` where the model has `{own}`; keep the model's order"
                )));
            }
        }
        if let Some(stray) = categories
            .keys()
            .find(|key| !names.iter().any(|name| is_named(key, name)))
        {
            let hint = effortlab_text::suggest::hint(stray, names.iter().map(String::as_str));
            let problem = format!("names `{stray}`, which the model does not read; {hint}");
            return Err(ModelError::setting("model.categories", problem));
        }
        let (mut inputs, used) = (Vec::new(), imported.ensemble.used_inputs());
        for (name, read, is_used) in izip!(names, &imported.inputs, used) {
            let stated = categories.iter().find(|(key, _)| is_named(key, name));
            let in_file = read.categories.as_deref().map(values);
            if let (Some((_, stated)), Some(in_file)) = (stated, &in_file) {
                require_same_codes(name, stated, in_file)?;
            }
            inputs.push(Input {
                name: name.clone(),
                is_categorical: read.is_categorical,
                categories: stated.map(|(_, stated)| stated.clone()).or(in_file),
                is_used,
            });
        }
        let lists = imported.pandas_categories.iter();
        Ok(Self {
            inputs,
            pandas_categories: lists.map(|list| values(list)).collect(),
        })
    }

    /// For each input, its column and categories, unless it is unused.
    fn sources(&self, people: &Population) -> Result<Vec<Option<Source<'_>>>, ModelError> {
        let table = people.unlabelled();
        let columns = (self.inputs.iter())
            .map(|input| input.find(&table, people))
            .collect::<Result<Vec<_>, _>>()?;
        let lacking = self
            .inputs
            .iter()
            .zip(&columns)
            .filter(|(input, column)| input.is_used && column.is_none());
        if let lacking @ [_, ..] = &Vec::from_iter(lacking.map(|(input, _)| &input.name))[..] {
            return Err(ModelError::LacksInputs(listing(lacking)));
        }
        // pandas' ordered categories are numbers to LightGBM, and show only by holding text here.
        let has_categories = |(input, column): (&Input, &Option<(&str, &Column)>)| {
            input.is_categorical
                || input.categories.is_some()
                || column.is_some_and(|(_, cells)| cells.kind() == ColumnType::Text)
        };
        let coded = Vec::from_iter(self.inputs.iter().zip(&columns).map(has_categories));
        let stated = self
            .inputs
            .iter()
            .filter(|input| input.categories.is_some())
            .count();
        let lists = match self.pandas_categories.len() {
            count if count == coded.iter().filter(|is_coded| **is_coded).count() => {
                &self.pandas_categories[..]
            }
            count if count <= stated => &[],
            count => {
                let problem = format!(
                    "must give the categories of the {count} columns that pandas held as such, as the file does not say which they are. It lists {}",
                    self.pandas_categories.iter().map(listing).join("; then ")
                );
                return Err(ModelError::setting("model.categories", problem));
            }
        };
        let (mut lists, mut sources) = (lists.iter(), Vec::new());
        for (input, column, is_coded) in izip!(&self.inputs, columns, coded) {
            let listed = is_coded.then(|| lists.next()).flatten();
            if let (Some(stated), Some(listed)) = (&input.categories, listed) {
                require_same_codes(&input.name, stated, listed)?;
            }
            let column = column.filter(|_| input.is_used);
            sources.push(column.map(|(name, column)| Source {
                input,
                name: name.to_owned(),
                column: column.clone(),
                categories: input.categories.as_ref().or(listed).map(Vec::as_slice),
            }));
        }
        Ok(sources)
    }

    /// Refuses a column in which the model knows no value at all, as when its categories are another column's.
    pub fn require_known_categories(&self, people: &Population) -> Result<(), ModelError> {
        for source in self.sources(people)?.iter().flatten() {
            let (distinct, Some(categories)) = (Distinct::of(&source.column), source.categories)
            else {
                continue;
            };
            if !distinct.values.is_empty()
                && distinct.places_in(categories).iter().all(Option::is_none)
            {
                let problem = format!(
                    "must say what the codes of `{}` stood for: the data has {}, and none is among the model's {}",
                    source.name,
                    listing(&distinct.values),
                    listing(categories)
                );
                return Err(ModelError::setting("model.categories", problem));
            }
        }
        Ok(())
    }

    /// Everybody's inputs, row after row.
    pub fn rows(&self, people: &Population) -> Result<Vec<f64>, ModelError> {
        let width = self.inputs.len();
        let mut rows = vec![f64::NAN; width * people.len()];
        for (at, source) in self.sources(people)?.iter().enumerate() {
            if let Some(source) = source {
                let cells = rows.iter_mut().skip(at).step_by(width);
                cells
                    .zip(source.encode(&source.column)?)
                    .for_each(|(cell, value)| *cell = value);
            }
        }
        Ok(rows)
    }

    /// The actions that can change the score, and the input behind each.
    pub fn actions(
        &self,
        people: &Population,
        norm: Norm,
    ) -> Result<(ActionSet, Vec<Movable>), ModelError> {
        let (mut set, sources, mut movables) =
            (action_set(people, norm)?, self.sources(people)?, Vec::new());
        for action in std::mem::take(&mut set.actions) {
            let feature = &people.roles().features[action.feature];
            let mut used = sources
                .iter()
                .enumerate()
                .filter_map(|(at, source)| Some((at, source.as_ref()?)));
            let Some((input, source)) = used.find(|(_, source)| source.name == feature.name) else {
                continue;
            };
            let levels = match feature.levels() {
                Some(levels) => Some(source.encode(&Column::from_values(levels))?),
                None if source.input.is_categorical || source.categories.is_some() => {
                    return Err(source.mismatch(
                        "a feature with `levels`, since it is improvable and categorical",
                    ));
                }
                None => None,
            };
            set.actions.push(action);
            movables.push(Movable { input, levels });
        }
        Ok((set, movables))
    }

    /// The columns of these people that the model reads.
    pub fn columns(&self, people: &Population) -> Vec<String> {
        let sources = self.sources(people).into_iter().flatten().flatten();
        sources.map(|source| source.name).collect()
    }

    pub fn reads_more_than_features(&self, people: &Population) -> bool {
        self.columns(people)
            .iter()
            .any(|name| people.roles().feature(name).is_err())
    }

    pub fn warnings(&self, people: &Population) -> Vec<String> {
        let sources = self.sources(people).into_iter().flatten().flatten();
        let mut warnings = Vec::from_iter(sources.filter_map(|source| source.warning()));
        for feature in &people.roles().features {
            let is_input = |input: &Input| is_named(&feature.name, &input.name);
            if feature.improvable.is_some() && !self.inputs.iter().any(is_input) {
                warnings.push(format!("`{}` is improvable, but no input of the model, so changing it changes no score", feature.name));
            }
        }
        warnings
    }
}

/// LightGBM writes a space in a name as an underscore.
fn is_named(column: &str, input: &str) -> bool {
    column == input || column.replace(' ', "_") == input
}

impl Input {
    /// Its column. One of groups will not do, since `map` and `cut` replace the values that the model was trained on.
    fn find<'a>(
        &self,
        table: &'a Table,
        people: &Population,
    ) -> Result<Option<(&'a str, &'a Column)>, ModelError> {
        let attributes = &people.roles().attributes;
        let holds_groups = |name: &str| attributes.iter().any(|each| each.column == name);
        let columns = table
            .columns()
            .filter(|(name, _)| is_named(name, &self.name) && !holds_groups(name));
        match Vec::from_iter(columns)[..] {
            [(first, _), (second, _), ..] if self.is_used => Err(ModelError::AmbiguousInput(
                [first, second].map(str::to_owned),
            )),
            ref found => Ok(found.first().copied()),
        }
    }
}

/// Refuses stated categories that give a value another code than the file does.
fn require_same_codes(name: &str, stated: &[Value], in_file: &[Value]) -> Result<(), ModelError> {
    let is_moved = |(code, value): &(usize, &Value)| {
        in_file
            .iter()
            .position(|own| own == *value)
            .is_some_and(|own| own != *code)
    };
    match stated.iter().enumerate().find(is_moved) {
        Some((_, value)) => {
            let problem = format!(
                "gives `{value}` of `{name}` another code than the model's file, which has {}; keep that order, or leave it out",
                listing(in_file)
            );
            Err(ModelError::setting("model.categories", problem))
        }
        None => Ok(()),
    }
}

impl Source<'_> {
    fn mismatch(&self, expected: &'static str) -> ModelError {
        let name = self.name.clone();
        ModelError::Mismatch { name, expected }
    }

    /// Cells as the library reads them. A category that training never saw is missing.
    fn encode(&self, cells: &Column) -> Result<Vec<f64>, ModelError> {
        if let Some(categories) = self.categories {
            let distinct = Distinct::of(cells);
            let places = distinct.places_in(categories);
            let code =
                |place: Option<Option<usize>>| place.flatten().map_or(f64::NAN, |code| code as f64);
            return Ok(distinct.per_row(&places).map(code).collect());
        }
        let numbers = finite_numbers(cells).map_err(|row| ModelError::NotAnInput {
            name: self.name.clone(),
            value: cells.value(row).to_string(),
        })?;
        match self.input.is_categorical && numbers.iter().any(|code| code.fract().abs() > 0.0) {
            true => Err(self.mismatch("whole numbers, which are the codes of its categories")),
            false => Ok(numbers),
        }
    }

    fn warning(&self) -> Option<String> {
        let name = &self.name;
        let Some(categories) = self.categories else {
            return self.input.is_categorical.then(|| format!(
                "the model's file does not list the categories of `{name}`, so its numbers are taken as the codes; \
                 `model.categories` says what the codes 0, 1, … stood for"
            ));
        };
        let distinct = Distinct::of(&self.column);
        let places = distinct.places_in(categories);
        let unseen = &distinct.values[places.iter().position(Option::is_none)?];
        let count = distinct
            .per_row(&places)
            .filter(|place| *place == Some(None))
            .count();
        Some(format!(
            "`{name}` has values that the model never saw, such as `{unseen}`, in {count} of {} rows; they are scored as missing",
            self.column.len()
        ))
    }
}
