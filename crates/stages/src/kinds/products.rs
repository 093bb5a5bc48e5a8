//! The outputs that a `command` or `python` stage declares.

use std::collections::{BTreeMap, BTreeSet};

use effortlab_pipeline::kind::{Input, StageError};
use effortlab_table::Table;
use effortlab_table::population::{Population, Roles};

/// There must be an output, and none may share a name with an input or a file, which could be mistaken for it.
pub fn check_names<F>(
    files: impl Iterator<Item = String>,
    inputs: &BTreeMap<String, Input>,
    outputs: &[(String, F)],
) -> Vec<StageError> {
    let top = |name: String| name.split('/').next().unwrap_or_default().to_lowercase();
    let (mut taken, mut faults) = (BTreeSet::from_iter(files.map(top)), Vec::new());
    if outputs.is_empty() {
        faults.push(
            StageError::new("the stage has no output")
                .at("outputs")
                .hint("declare one, as in `outputs: {result: table}`"),
        );
    }
    let inputs = inputs.keys().map(|name| ("inputs", name));
    for (section, name) in inputs.chain(outputs.iter().map(|(name, _)| ("outputs", name))) {
        let is_valid = !name.is_empty()
            && name
                .chars()
                .all(|c| c.is_alphanumeric() || "_-".contains(c));
        let is_free = ["", ".parquet", ".csv", ".roles.json"]
            .iter()
            .all(|suffix| taken.insert(name.to_lowercase() + suffix));
        if !is_valid || !is_free {
            let reason = if is_valid {
                "is already the name of a file, an input or an output"
            } else {
                "must be made of letters, digits, `_` and `-`"
            };
            faults.push(
                StageError::new(format!("`{name}` {reason}")).at(format!("{section}.{name}")),
            );
        }
    }
    faults
}

/// A table with the roles of the input populations, which must all have the same.
pub fn population(table: Table, roles: &[Roles]) -> Result<Table, StageError> {
    let [roles] = roles else {
        return Err(StageError::new("a population takes its roles from the input populations, and there are none, or they differ")
            .hint("declare a `table`, and pass it through `prepare`"));
    };
    let label = roles.label.iter().map(|label| &label.column);
    let features = roles.features.iter().map(|feature| &feature.name);
    let groups = roles.attributes.iter().map(|attribute| &attribute.column);
    let weights = roles.weighting.iter().map(|weighting| &weighting.column);
    let with_role: BTreeSet<&String> =
        itertools::chain!(label, features, groups, weights, &roles.round).collect();
    // pandas writes its row index as a column with this name once rows have been filtered.
    let columns = table
        .columns()
        .filter(|(name, _)| *name != "__index_level_0__");
    let table = Table::new(columns.map(|(name, column)| (name, column.clone())))?;
    let kept = table
        .names()
        .map(String::from)
        .filter(|name| !with_role.contains(name))
        .collect();
    Ok(Population::new(
        Roles {
            kept,
            ..roles.clone()
        },
        table,
    )?
    .into_table())
}
