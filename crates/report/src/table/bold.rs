//! Which cells of a table are the best.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::labels::Style;
use effortlab_table::select::{Cell, Filter, OneOrMany, SelectError, identity};
use effortlab_text::{number, suggest};

/// Sets the best mean in bold, and any that reads the same.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Bold {
    /// Which end is best.
    best: Best,
    /// Cells are compared if they differ only in these of the table's `rows` and `columns`.
    among: OneOrMany<String>,
    /// The cells that this rule is for, by their rows and columns. Default: all.
    #[serde(default, rename = "where")]
    filter: Filter,
}

/// An end of a range of values.
#[derive(Clone, Copy, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Best {
    Lowest,
    Highest,
}

impl Bold {
    /// The errors in a table whose cells are told apart by `keys`.
    pub fn check(&self, keys: &[String]) -> Vec<SelectError> {
        let named =
            (self.among.iter().cloned()).chain(self.filter.mentions().map(|(name, _)| name));
        let fault = |name: String| {
            SelectError::new(
                format!("`bold` names `{name}`, which is not among the table's rows and columns"),
                suggest::hint(&name, keys.iter().map(String::as_str)),
            )
        };
        named
            .filter(|name| !keys.contains(name))
            .map(fault)
            .collect()
    }

    /// The positions of the cells to set in bold, and a sentence that explains them.
    pub fn apply(
        &self,
        cells: &[Cell],
        keys: &[String],
        decimals: usize,
        style: Style,
    ) -> (Vec<usize>, Option<String>) {
        let mut rivals: HashMap<_, Vec<(usize, f64)>> = HashMap::new();
        for (index, cell) in cells.iter().enumerate() {
            let labels = Vec::from_iter(keys.iter().cloned().zip(cell.key.iter().cloned()));
            if let Some(mean) = cell.content.mean.filter(|_| self.filter.admits(&labels)) {
                let shared = labels.iter().filter(|(name, _)| !self.among.contains(name));
                let group = rivals.entry(identity(shared.map(|(_, value)| value)));
                group.or_default().push((index, mean));
            }
        }
        let (word, better): (_, fn(f64, f64) -> f64) = match self.best {
            Best::Lowest => ("lowest", f64::min),
            Best::Highest => ("highest", f64::max),
        };
        let mut bold = Vec::new();
        for group in rivals.into_values().filter(|group| group.len() > 1) {
            let best = group.iter().map(|(_, mean)| *mean).reduce(better);
            let best = best.map(|best| number::fixed(best, decimals));
            let tied = group
                .iter()
                .filter(|(_, mean)| Some(number::fixed(*mean, decimals)) == best);
            bold.extend(tied.map(|(index, _)| *index));
        }
        if bold.is_empty() {
            (style.idle)("`bold` has no effect: it finds no two values to compare".to_owned());
            return (bold, None);
        }
        let conditions = self.filter.alternatives().iter().flatten();
        let named = conditions.flat_map(|(column, condition)| {
            condition
                .wanted()
                .map(move |value| style.level(column, value))
        });
        let scope = match Vec::from_iter(named).join(", ") {
            named if !named.is_empty() => format!(", for {named}"),
            _ if self.filter.mentions().next().is_some() => ", for some values".to_owned(),
            _ => String::new(),
        };
        let among = style.columns(&self.among);
        (
            bold,
            Some(format!("In bold: the {word} by {among}{scope}.")),
        )
    }
}
