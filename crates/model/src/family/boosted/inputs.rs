//! From a population's raw columns to the inputs that a library's model was trained on.

use std::collections::BTreeMap;

use itertools::{Itertools, izip};
use serde::Deserialize;
use serde_json::Value as Json;

use super::import::Imported;
use crate::encoding::Finding;
use crate::{ModelError, actions::action_set};
use effortlab_doubt::DoubtName;
use effortlab_methods::recourse::{ActionSet, Norm};
use effortlab_methods::trees::Movable;
use effortlab_table::distinct::{Distinct, finite_numbers};
use effortlab_table::{Column, ColumnType, Value, population::Population};
use effortlab_table::{population::Feature, read::DEFAULT_MISSING};
use effortlab_text::listing::listing;
use effortlab_text::suggest::folded;
use std::cell::OnceCell;
use std::collections::HashMap;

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
    may_hide_categories: bool,
    greatest_code: Option<usize>,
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
                may_hide_categories: read.may_hide_categories,
                greatest_code: read.greatest_code,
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
        let attributes = &people.roles().attributes;
        // A column of groups will not do, since `map` and `cut` replace the values that the model was trained on.
        let holds_groups = |name: &str| attributes.iter().any(|each| each.column == name);
        let columns = table.columns().filter(|(name, _)| !holds_groups(name));
        let by_name = columns.into_group_map_by(|(name, _)| name.replace(' ', "_"));
        let columns = (self.inputs.iter())
            .map(|input| input.find(&by_name))
            .collect::<Result<Vec<_>, _>>()?;
        let lacking = self
            .inputs
            .iter()
            .zip(&columns)
            .filter(|(input, column)| input.is_used && column.is_none());
        if let lacking @ [_, ..] = &Vec::from_iter(lacking.map(|(input, _)| &input.name))[..] {
            return Err(ModelError::LacksInputs(listing(lacking)));
        }
        let (lists, mut sources) = (self.pandas_lists(&columns)?, Vec::new());
        for (input, column, listed) in izip!(&self.inputs, columns, lists) {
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

    /// Each input's list among those for which the file names no column. pandas' ordered categories are numbers to
    /// LightGBM, and a categorical input may have been plain numbers, so only the codes and the data can tell.
    fn pandas_lists(
        &self,
        columns: &[Option<(&str, &Column)>],
    ) -> Result<Vec<Option<&Vec<Value>>>, ModelError> {
        let (inputs, lists) = (&self.inputs, &self.pandas_categories);
        let stated = inputs
            .iter()
            .filter(|input| input.categories.is_some())
            .count();
        let is_text = |at: usize| {
            columns[at].is_some_and(|(_, cells)| {
                cells.numbers().is_none() && cells.missing() < cells.len()
            })
        };
        let distinct = Vec::from_iter(columns.iter().map(|_| OnceCell::new()));
        let fits = |at: usize, list: Option<usize>| {
            let (input, Some(list)) = (&inputs[at], list.map(|list| &lists[list])) else {
                return inputs[at].categories.is_none() && !is_text(at);
            };
            let holds_it = |(_, cells): (&str, &Column)| {
                let found = places(distinct[at].get_or_init(|| Distinct::of(cells)), list);
                match input.is_categorical {
                    true => found.is_empty() || found.iter().any(Option::is_some),
                    false => found.iter().all(Option::is_some),
                }
            };
            input
                .greatest_code
                .is_some_and(|code| code < list.len().max(1))
                && (input.categories.is_some() || is_text(at) || columns[at].is_none_or(holds_it))
        };
        // A list of 0, 1, … changes no value.
        let effect = |(at, list): (usize, &Option<usize>)| {
            let list =
                &lists[list.filter(|_| inputs[at].is_used && inputs[at].categories.is_none())?];
            list.iter()
                .zip(0..)
                .any(|(value, code)| value.number() != Some(f64::from(code)))
                .then_some(list)
        };
        let is_plain = inputs.iter().filter(|input| input.is_categorical).count() == lists.len()
            && inputs
                .iter()
                .enumerate()
                .all(|(at, input)| input.is_categorical || !is_text(at));
        let dealt = |ways: Vec<Option<usize>>| {
            Ok(ways.into_iter().map(|list| Some(&lists[list?])).collect())
        };
        let mut next = 0..;
        let by_type = Vec::from_iter(
            inputs
                .iter()
                .map(|input| input.is_categorical.then(|| next.next()).flatten()),
        );
        match super::pandas::assignments(inputs.len(), lists.len(), fits) {
            _ if lists.is_empty() => Ok(vec![None; inputs.len()]),
            Some([first, last])
                if first
                    .iter()
                    .enumerate()
                    .map(effect)
                    .eq(last.iter().enumerate().map(effect)) =>
            {
                dealt(first)
            }
            _ if lists.len() <= stated => Ok(vec![None; inputs.len()]),
            // A column in which the model knows no value is refused later, by its name.
            None if is_plain
                && by_type.iter().zip(inputs).all(|(list, input)| {
                    list.is_none_or(|list| input.greatest_code < Some(lists[list].len()))
                }) =>
            {
                dealt(by_type)
            }
            _ => {
                let problem = format!(
                    "must give the categories of the {} columns that pandas held as such, as the file does not say which they are. It lists {}",
                    lists.len(),
                    lists.iter().map(listing).join("; then ")
                );
                Err(ModelError::setting("model.categories", problem))
            }
        }
    }

    /// Refuses a column in which the model knows no value at all, as when its categories are another column's.
    pub fn require_known_categories(&self, people: &Population) -> Result<(), ModelError> {
        for source in self.sources(people)?.iter().flatten() {
            let (distinct, Some(categories)) = (Distinct::of(&source.column), source.categories)
            else {
                continue;
            };
            if !distinct.values.is_empty()
                && places(&distinct, categories).iter().all(Option::is_none)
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

    pub fn findings(&self, people: &Population) -> Vec<Finding> {
        let sources = self.sources(people).into_iter().flatten().flatten();
        let is_idle = |feature: &&Feature| {
            feature.improvable.is_some()
                && !self
                    .inputs
                    .iter()
                    .any(|input| is_named(&feature.name, &input.name))
        };
        let idle = people.roles().features.iter().filter(is_idle);
        let note = |feature: &Feature| {
            Finding::Note(format!(
                "`{}` is improvable, but no input of the model, so changing it changes no score",
                feature.name
            ))
        };
        sources
            .filter_map(|source| source.finding())
            .chain(idle.map(note))
            .collect()
    }

    pub fn unknown_levels(&self, people: &Population, feature: &Feature) -> Vec<usize> {
        let mut sources = self.sources(people).into_iter().flatten().flatten();
        let levels = Column::from_values(feature.levels().unwrap_or_default());
        let codes = sources
            .find(|source| source.name == feature.name)
            .and_then(|source| source.encode(&levels).ok());
        codes.into_iter().flatten().positions(f64::is_nan).collect()
    }
}

/// The code of each value. pandas keeps the spaces around a category, which `load` drops.
fn places(distinct: &Distinct, categories: &[Value]) -> Vec<Option<usize>> {
    let exact = distinct.places_in(categories).into_iter();
    let bare = distinct.places_in(&Vec::from_iter(categories.iter().map(trimmed)));
    exact
        .zip(bare)
        .map(|(exact, bare)| exact.or(bare))
        .collect()
}

fn trimmed(value: &Value) -> Value {
    match value {
        Value::Text(text) => text.trim().into(),
        other => other.clone(),
    }
}

/// LightGBM writes a space in a name as an underscore.
fn is_named(column: &str, input: &str) -> bool {
    let written = |byte| if byte == b' ' { b'_' } else { byte };
    column == input || column.bytes().map(written).eq(input.bytes())
}

impl Input {
    /// Its column, among those that are listed by their names with underscores for spaces.
    fn find<'a>(
        &self,
        by_name: &HashMap<String, Vec<(&'a str, &'a Column)>>,
    ) -> Result<Option<(&'a str, &'a Column)>, ModelError> {
        let alike = by_name
            .get(&self.name.replace(' ', "_"))
            .into_iter()
            .flatten();
        let columns = alike
            .copied()
            .filter(|(name, _)| is_named(name, &self.name));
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
            let codes = places(&distinct, categories);
            let code =
                |place: Option<Option<usize>>| place.flatten().map_or(f64::NAN, |code| code as f64);
            return Ok(distinct.per_row(&codes).map(code).collect());
        }
        // The libraries compare an infinite number as any other.
        let floats = cells
            .numbers()
            .filter(|_| cells.kind() == ColumnType::Float);
        let numbers = floats
            .map_or_else(|| finite_numbers(cells), |floats| Ok(floats.into_owned()))
            .map_err(|row| ModelError::NotAnInput {
                name: self.name.clone(),
                value: cells.value(row).to_string(),
            })?;
        match self.input.is_categorical && numbers.iter().any(|code| code.fract().abs() > 0.0) {
            true => Err(self.mismatch("whole numbers, which are the codes of its categories")),
            false => Ok(numbers),
        }
    }

    fn finding(&self) -> Option<Finding> {
        let name = &self.name;
        let doubt = |name: DoubtName, message: String, cure: String| {
            Some(Finding::Doubt(name.doubt(message, cure)))
        };
        let Some(categories) = self.categories else {
            return doubt(
                DoubtName::UnlistedCategories,
                format!("the model's file does not list the categories of `{name}`, whose codes need not be its numbers"),
                format!("say what the codes 0, 1, … stood for, as in `categories: {{{name}: [1, 2, 3]}}` under `model`"),
            )
            .filter(|_| self.input.is_categorical && self.input.may_hide_categories);
        };
        let distinct = Distinct::of(&self.column);
        let (codes, bare) = (
            places(&distinct, categories),
            Vec::from_iter(categories.iter().map(|value| trimmed(value).to_string())),
        );
        let is_absent = |code: &usize| !codes.contains(&Some(*code));
        let mut absent = (0..categories.len()).filter(is_absent);
        if let Some(marker) = absent
            .clone()
            .map(|code| &bare[code])
            .find(|value| DEFAULT_MISSING.contains(&value.as_str()) && !value.is_empty())
            .filter(|_| self.column.missing() > 0)
        {
            return doubt(
                DoubtName::MissingIsACategory,
                format!(
                    "the model knows `{marker}` as a category of `{name}`, which `load` reads as missing"
                ),
                format!(
                    "write `missing: []` in `load`, or `missing: {{fill: \"{marker}\"}}` for this feature if no cell is missing otherwise"
                ),
            );
        }
        if let Some(code) = absent.find(|code| {
            codes
                .iter()
                .flatten()
                .any(|used| bare[*used] == bare[*code])
        }) {
            return doubt(
                DoubtName::LookalikeValue,
                format!(
                    "the model has two categories `{}` of `{name}`, which differ only in the spaces that `load` drops from text files",
                    bare[code]
                ),
                "give the data as Parquet, which keeps them".to_owned(),
            );
        }
        let unseen = Vec::from_iter(
            distinct
                .values
                .iter()
                .zip(&codes)
                .filter(|(_, code)| code.is_none())
                .map(|(value, _)| value.to_string()),
        );
        let known: HashMap<String, &String> =
            bare.iter().map(|value| (folded(value), value)).collect();
        let count = distinct
            .per_row(&codes)
            .filter(|code| *code == Some(None))
            .count();
        let text = |value| {
            format!(
                "`{name}` has values that the model never saw, such as `{value}`, in {count} of {} rows, which are scored as missing",
                self.column.len()
            )
        };
        match unseen
            .iter()
            .find_map(|value| Some((value, known.get(&folded(value))?)))
        {
            Some((value, own)) => doubt(
                DoubtName::UnseenLevel,
                text(value),
                format!("`recode` it to `{own}` in `prepare`"),
            ),
            None => Some(Finding::Note(text(unseen.first()?))),
        }
    }
}
