//! What the dynamics of the user's own share: they get the people, and give back columns.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde_json::Value as Json;

use crate::measurement::simulation::{PREFIX, Step};
use effortlab_doubt::DoubtName;
use effortlab_pipeline::kind::{Context, StageError};
use effortlab_table::{Column, Table, population::Population};
use effortlab_text::suggest::are_lookalikes;

/// A fault for each setting that has the name of something which the stage gives.
pub fn check_settings(settings: &BTreeMap<String, Json>, given: &[&str]) -> Vec<StageError> {
    let fault = |name: &&str| {
        let message = format!("`{name}` comes from the stage; give this setting another name");
        StageError::new(message).at(format!("settings.{name}"))
    };
    given
        .iter()
        .filter(|name| settings.contains_key(**name))
        .map(fault)
        .collect()
}

/// The people with the columns that a program wrote in place of theirs. A new column is kept, as state for later rounds.
pub fn apply(before: &Population, written: &Table, context: &Context) -> Result<Step, StageError> {
    if written.rows() != before.len() {
        let message = format!(
            "the program wrote {} rows for {} people",
            written.rows(),
            before.len()
        );
        return Err(
            StageError::new(message).hint("write every row, in the order in which they came")
        );
    }
    for name in written
        .names()
        .filter(|name| before.table().get(name).is_none())
    {
        let mut unwritten = before
            .table()
            .names()
            .filter(|own| written.get(own).is_none());
        context.raise(unwritten.find(|own| are_lookalikes(own, name)).map(|own| {
            DoubtName::MisspeltColumn.doubt(
                format!("the program wrote a new column `{name}`, and left `{own}` as it was"),
                format!("have it write `{own}`"),
            )
        }))?;
    }
    let mut table = before.table().clone();
    let mut roles = before.roles().clone();
    let mut moved = vec![false; before.len()];
    let is_fixed = |name: &str| {
        let roles = before.roles();
        roles.attributes.iter().any(|each| each.column == name)
            || roles.weighting.iter().any(|by| by.column == name)
    };
    for (name, column) in written
        .columns()
        .filter(|(name, _)| !name.starts_with(PREFIX) && *name != "__index_level_0__")
    {
        let Some(old) = before.table().get(name) else {
            roles.kept.push(name.to_owned());
            table = table.with_column(name, column.clone())?;
            continue;
        };
        // CSV may give a group's name back as a number.
        let differs = |row: &usize| {
            let (old, new) = (old.value(*row), column.value(*row));
            old != new && !old.matches(&new) && old.to_string() != new.to_string()
        };
        let rows = Vec::from_iter((0..before.len()).filter(differs));
        if let Some(row) = rows.first().filter(|_| is_fixed(name)) {
            let message = format!("the program changed `{name}` in row {}", row + 1);
            return Err(StageError::new(message)
                .hint("people keep their groups, their weight and their order"));
        } else if !rows.is_empty() {
            if 2 * rows.len() > before.len() && sorted(old) == sorted(column) {
                let message =
                    format!("the program gave back the values of `{name}` in another order");
                return Err(
                    StageError::new(message).hint("keep the rows in the order in which they came")
                );
            }
            table = table.with_column(name, column.clone())?;
            rows.into_iter().for_each(|row| moved[row] = true);
        }
    }
    Ok(Step::new(Population::new(roles, table)?, moved))
}

fn sorted(column: &Column) -> Vec<String> {
    (0..column.len())
        .map(|row| column.value(row).to_string())
        .sorted()
        .collect()
}
