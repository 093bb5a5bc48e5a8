//! Protected attributes, each of which partitions the rows into groups.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::limit::{Cell, Limit, are_of_one_kind, judge_cells};
use super::listed;
use super::missing::{Missing, Rule};
use super::rows::Rows;
use effortlab_doubt::DoubtName;
use effortlab_pipeline::kind::{Context, Ordered, StageError};
use effortlab_table::doubt::Use;
use effortlab_table::population::Attribute;
use effortlab_table::select::{Either, OneOrMany};
use effortlab_table::{Column, ColumnType, Value, distinct::Distinct, lookup::denotes};
use effortlab_text::listing::listing;
use effortlab_text::suggest::lookalikes;

const MAX_GROUPS: usize = 1000;
/// The code of a row whose cell is missing.
const NO_GROUP: usize = usize::MAX;

/// One protected attribute. By default each value in the column of that name is a group.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct GroupSettings {
    /// The column, if it is not named like the attribute.
    column: Option<String>,
    /// Increasing bin edges for a column of numbers or dates. A value on an edge falls in the lower bin.
    cut: Option<OneOrMany<Limit>>,
    /// Names for the groups of a `cut`, lowest first: one more than there are cuts.
    names: Option<Vec<Value>>,
    /// Each group's name with its value or values, as in `{women: [A92, A95]}`.
    map: Option<Ordered<OneOrMany<Value>>>,
    /// The group of every value that `map` leaves out. Without it, such a value is an error.
    other: Option<Value>,
    /// Earlier attributes to intersect. Each combination that occurs is a group, named like `F & young`.
    of: Option<Vec<String>>,
    /// The protected group, which segregation indices compare with everybody else.
    protected: Option<Value>,
    /// The reference group, with which each other group is compared. An intersection takes those of its parts.
    reference: Option<Value>,
    /// Groups that are shown but compared with no other, such as `[Unknown]`. An intersection takes those of its parts.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unjudged: Vec<Value>,
    /// For rows without a value: `error`, `drop`, or `{fill: NAME}` to put them in the group of that name.
    /// The default is `drop` if the stage's `missing` is, and else `error`.
    missing: Option<Missing>,
}

/// A protected attribute's groups, and the group of each row.
pub struct Grouping {
    /// The groups' names.
    pub names: Vec<String>,
    /// Each row's group.
    pub codes: Vec<usize>,
    /// The data's own column, if its cells are those names.
    source: Option<Column>,
}

impl Grouping {
    /// Each row's group by name.
    pub fn column(&self) -> Column {
        let names = || Column::texts(self.names.iter().map(Some)).take(&self.codes);
        self.source.clone().unwrap_or_else(names)
    }
}

impl GroupSettings {
    /// The column that the groups come from, unless they are an intersection.
    pub fn source<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        self.of
            .is_none()
            .then(|| self.column.as_deref().unwrap_or(name))
    }

    /// What the column is used as.
    pub fn used_as(&self) -> Use {
        if self.cut.is_some() {
            Use::Number
        } else {
            Use::Category
        }
    }

    /// The policy for missing values, given the stage's.
    pub fn policy(&self, stage_policy: &Missing) -> Missing {
        let inherited = if *stage_policy == Either::Short(Rule::Drop) {
            Rule::Drop
        } else {
            Rule::Error
        };
        self.missing.clone().unwrap_or(Either::Short(inherited))
    }

    /// The first invalid setting, with the reason; `earlier` are the attributes listed before this one.
    pub fn check(&self, earlier: &[&str]) -> Option<(&'static str, String)> {
        let ways = [self.cut.is_some(), self.map.is_some(), self.of.is_some()];
        let cuts = self.cut.as_deref().unwrap_or_default();
        let different = |names: &Vec<Value>| names.iter().map(Value::to_string).all_unique();
        let lists = self.map.iter().flat_map(|map| map.iter());
        let mapped = lists.flat_map(|(_, values)| values.iter());
        let fault = |place, message: &str| Some((place, message.to_owned()));
        if ways.iter().filter(|&&set| set).count() > 1
            || (self.of.is_some() && self.column.is_some())
        {
            fault(
                "",
                "give only one of `cut`, `map` and `of`; `of` takes no `column`",
            )
        } else if self.cut.is_some()
            && (cuts.is_empty()
                || !cuts.is_sorted_by(Limit::precedes)
                || !are_of_one_kind(cuts.iter()))
        {
            fault(
                ".cut",
                "`cut` needs finite numbers in rising order, or dates",
            )
        } else if self.names.is_some() && self.cut.is_none() {
            fault(
                ".names",
                "`names` goes with `cut`; to name a column's values, use `map: {NAME: VALUE}`",
            )
        } else if self
            .names
            .as_ref()
            .is_some_and(|names| names.len() != cuts.len() + 1 || !different(names))
        {
            fault(
                ".names",
                &format!(
                    "this `cut` makes {} groups, and each needs a name of its own",
                    cuts.len() + 1
                ),
            )
        } else if self.other.is_some() && self.map.is_none() {
            fault(".other", "`other` goes with `map`")
        } else if !mapped.map(Value::to_string).all_unique() {
            fault(".map", "a value is listed twice")
        } else if matches!(self.missing, Some(Either::Short(rule)) if !matches!(rule, Rule::Error | Rule::Drop))
        {
            fault(
                ".missing",
                "a group is never guessed: use `error`, `drop` or `{fill: NAME}`",
            )
        } else if self.of.as_ref().is_some_and(|parts| parts.len() < 2) {
            fault(".of", "an intersection needs at least two attributes")
        } else {
            let unknown = self
                .of
                .iter()
                .flatten()
                .find(|part| !earlier.contains(&part.as_str()))?;
            let hint = effortlab_text::suggest::hint(unknown, earlier.iter().copied());
            fault(
                ".of",
                &format!("`{unknown}` is not an attribute listed above this one; {hint}"),
            )
        }
    }

    /// Assigns each row to a group; `earlier` are the attributes listed before this one.
    pub fn build(
        &self,
        name: &str,
        rows: &Rows,
        earlier: &BTreeMap<&str, Grouping>,
        context: &Context,
    ) -> Result<Grouping, StageError> {
        let place = format!("groups.{name}");
        let grouping = match self.source(name) {
            None => {
                let parts = self.of.iter().flatten();
                let parts = parts.filter_map(|part| earlier.get(part.as_str()));
                intersect(&Vec::from_iter(parts))
            }
            Some(column) => {
                let (mut names, mut codes) = self.assign_groups(column, &place, rows, context)?;
                let imputed = match &self.missing {
                    Some(Either::Full(policy)) if codes.contains(&NO_GROUP) => {
                        let count = codes.iter().filter(|code| **code == NO_GROUP).count();
                        context.note(
                            format!("missing {name} put in group {}", policy.fill),
                            format!("{count} rows"),
                        );
                        intern(&mut names, &policy.fill)
                    }
                    // Under any other policy, no missing values are left by now.
                    _ => 0,
                };
                codes
                    .iter_mut()
                    .for_each(|code| *code = if *code == NO_GROUP { imputed } else { *code });
                let cells = rows.column(column, &place)?;
                let is_named =
                    self.cut.is_none() && self.map.is_none() && cells.kind() == ColumnType::Text;
                Grouping {
                    source: (is_named && cells.missing() == 0).then(|| cells.without_doubts()),
                    names,
                    codes,
                }
            }
        };
        if grouping.names.len() > MAX_GROUPS {
            let message = format!(
                "`{name}` has {} groups, and at most {MAX_GROUPS} are allowed",
                grouping.names.len()
            );
            return Err(StageError::new(message)
                .at(place)
                .hint("divide the column with `cut` or `map`"));
        }
        if let Some(twice) = grouping.names.iter().duplicates().next() {
            return Err(StageError::new(format!(
                "two groups of `{name}` would both be named `{twice}`"
            ))
            .at(place)
            .hint("give one of them another name with `map` or `recode`"));
        }
        if let Some([first, second]) =
            lookalikes(&grouping.names).filter(|_| self.of.is_none() && self.map.is_none())
        {
            let doubt = DoubtName::LookalikeGroups.doubt(
                format!("`{name}` has the groups `{first}` and `{second}`, which differ only in how they are typed"),
                "join them with `map` or `recode`, or keep them apart with `map`",
            );
            context.raise(doubt).map_err(|error| error.at(&place))?;
        }
        let mut sizes = vec![0_usize; grouping.names.len()];
        grouping.codes.iter().for_each(|&code| sizes[code] += 1);
        for empty in sizes.iter().positions(|size| *size == 0) {
            let group = &grouping.names[empty];
            context.note(format!("empty group of {name}"), group);
        }
        if grouping.names.len() == 1 {
            context.note(name, "only one group, so there is nothing to compare");
        }
        Ok(grouping)
    }

    /// The attribute whose groups are in `column`. `earlier` are those listed before it, with their rows' groups.
    pub fn attribute(
        &self,
        [name, column]: [&str; 2],
        grouping: &Grouping,
        earlier: &[(Attribute, &Grouping)],
        context: &Context,
    ) -> Result<Attribute, StageError> {
        let groups = &grouping.names;
        let find = |setting: &str, wanted: &Value| {
            // `7` is the group of that name, even where there is also `007`.
            let found =
                (groups.iter().position(|group| *group == wanted.to_string())).or_else(|| {
                    groups
                        .iter()
                        .position(|group| denotes(wanted, &group.as_str().into()))
                });
            found.ok_or_else(|| {
                StageError::new(format!("`{name}` has no group `{wanted}`"))
                    .at(format!("groups.{name}.{setting}"))
                    .hint(format!("its groups are {}", listing(groups)))
            })
        };
        let mut reference = self
            .reference
            .as_ref()
            .map(|one| find("reference", one))
            .transpose()?;
        let mut unjudged = Vec::new();
        for wanted in &self.unjudged {
            // Next month's data may well have nobody unknown. A misspelt name only leaves its group judged.
            match find("unjudged", wanted) {
                Ok(group) => unjudged.push(group),
                Err(_) => context.note(format!("unjudged in {name}, but absent"), wanted),
            }
        }
        let parts = Vec::from_iter(
            earlier
                .iter()
                .filter(|(part, _)| self.of.iter().flatten().any(|own| *own == part.name)),
        );
        if !parts.is_empty() {
            let rows = || (0..grouping.codes.len()).unique_by(|row| grouping.codes[*row]);
            let is_unjudged = |row: &usize| {
                parts
                    .iter()
                    .any(|(part, of)| part.unjudged.contains(&of.codes[*row]))
            };
            let is_reference = |row: &usize| {
                parts
                    .iter()
                    .all(|(part, of)| part.reference == Some(of.codes[*row]))
            };
            unjudged.extend(rows().filter(is_unjudged).map(|row| grouping.codes[row]));
            reference =
                reference.or_else(|| rows().find(is_reference).map(|row| grouping.codes[row]));
        }
        if let Some(group) = reference.filter(|group| unjudged.contains(group)) {
            let message = format!(
                "`{}` cannot be both the reference and unjudged",
                groups[group]
            );
            return Err(StageError::new(message).at(format!("groups.{name}.reference")));
        }
        Ok(Attribute {
            name: name.to_owned(),
            column: column.to_owned(),
            groups: groups.clone(),
            protected: self
                .protected
                .as_ref()
                .map(|one| find("protected", one))
                .transpose()?,
            reference,
            unjudged: unjudged.into_iter().sorted().dedup().collect(),
        })
    }

    fn assign_groups(
        &self,
        column: &str,
        place: &str,
        rows: &Rows,
        context: &Context,
    ) -> Result<(Vec<String>, Vec<usize>), StageError> {
        if let Some(cuts) = &self.cut {
            let group = |cell: Cell| {
                cuts.partition_point(|cut| cell.compare(cut).is_some_and(Ordering::is_gt))
            };
            let codes = judge_cells(
                rows,
                (column, place),
                cuts.iter(),
                "`cut` needs numbers; use `map` for text",
                group,
            )?;
            let names = self.names.as_ref().map_or_else(
                || interval_names(cuts),
                |names| names.iter().map(Value::to_string).collect(),
            );
            return Ok((
                names,
                codes
                    .into_iter()
                    .map(|code| code.unwrap_or(NO_GROUP))
                    .collect(),
            ));
        }
        let distinct = Distinct::of(&rows.column(column, place)?);
        let Some(map) = &self.map else {
            let names = distinct.values.iter().map(Value::to_string).collect();
            let groups = Vec::from_iter(0..distinct.values.len());
            return Ok((names, distinct.per_row_or(&groups, NO_GROUP)));
        };
        let mut names: Vec<String> = map.iter().map(|(group, _)| group.clone()).collect();
        let (listed, group_of): (Vec<Value>, Vec<usize>) = map
            .iter()
            .enumerate()
            .flat_map(|(group, (_, values))| values.iter().map(move |value| (value.clone(), group)))
            .unzip();
        listed::check(column, &listed, &distinct, context)
            .map_err(|error| error.at(format!("{place}.map")))?;
        let other = self.other.as_ref().map(|other| intern(&mut names, other));
        let places = distinct.places_in(&listed).into_iter();
        let groups = places.map(|found| found.map(|found| group_of[found]).or(other));
        let groups = distinct.require(groups).map_err(|(row, value)| {
            rows.fault(column, row, value, "is in no group")
                .at(format!("{place}.map"))
                .hint("add it to `map`, or name a group for the rest with `other`")
        })?;
        Ok((names, distinct.per_row_or(&groups, NO_GROUP)))
    }
}

/// The index of a group, which is appended if it is new.
fn intern(names: &mut Vec<String>, group: &Value) -> usize {
    let group = group.to_string();
    names
        .iter()
        .position(|name| *name == group)
        .unwrap_or_else(|| {
            names.push(group);
            names.len() - 1
        })
}

/// The default names of the groups that `cuts` make.
pub fn interval_names(cuts: &[impl std::fmt::Display]) -> Vec<String> {
    let lowest = cuts.first().map(|cut| format!("up to {cut}"));
    let between = cuts
        .windows(2)
        .map(|pair| format!("over {} to {}", pair[0], pair[1]));
    lowest
        .into_iter()
        .chain(between)
        .chain(cuts.last().map(|cut| format!("over {cut}")))
        .collect()
}

fn intersect(parts: &[&Grouping]) -> Grouping {
    let rows = parts.first().map_or(0, |part| part.codes.len());
    let mut members: BTreeMap<Vec<usize>, Vec<usize>> = BTreeMap::new();
    for row in 0..rows {
        members
            .entry(parts.iter().map(|part| part.codes[row]).collect())
            .or_default()
            .push(row);
    }
    let mut grouping = Grouping {
        names: Vec::new(),
        codes: vec![0; rows],
        source: None,
    };
    let name = |combination: &[usize], bracketed: bool| {
        let own = parts
            .iter()
            .zip(combination)
            .map(|(part, code)| &part.names[*code]);
        let mut own = own.map(|name| match bracketed && name.contains('&') {
            true => format!("({name})"),
            false => name.clone(),
        });
        own.join(" & ")
    };
    // `A & B` with `C` must not become one group with `A` and `B & C`.
    let uses = members
        .keys()
        .map(|combination| name(combination, false))
        .counts();
    for (combination, rows) in members {
        rows.into_iter()
            .for_each(|row| grouping.codes[row] = grouping.names.len());
        let collides = uses[&name(&combination, false)] > 1;
        grouping.names.push(name(&combination, collides));
    }
    grouping
}
