//! Missing values and imputation. Nothing is dropped or imputed unless the pipeline says so.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{rows::present, weights::median};
use effortlab_numeric::weights::Weights;
use effortlab_pipeline::kind::{Context, StageError};
use effortlab_table::distinct::{Distinct, finite_numbers};
use effortlab_table::{Column, Value, select::Either};

/// A rule, or `{fill: VALUE}`.
pub type Missing = Either<Rule, Fill>;

/// How to handle missing values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "MissingRule")]
pub enum Rule {
    /// Fail, naming the column and the number of missing values.
    #[default]
    Error,
    /// Drop the row.
    Drop,
    /// Leave the cell missing. Among features, only outside models can use such rows.
    Keep,
    /// Impute the column's mean.
    Mean,
    /// Impute the column's median.
    Median,
    /// Impute the column's most frequent value; the smallest, if several tie.
    Mode,
}

/// Imputation with a constant.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Fill {
    /// The value.
    pub fill: Value,
}

/// The column with its missing cells filled, if the policy fills them.
pub fn impute(
    name: &str,
    column: Column,
    policy: &Missing,
    weights: &Weights,
    context: &Context,
) -> Result<Column, StageError> {
    let present = present(&column);
    let count = present.iter().filter(|&&present| !present).count();
    let imputed = match policy {
        _ if count == 0 => return Ok(column),
        Either::Short(Rule::Error | Rule::Drop) => return Ok(column),
        Either::Short(Rule::Keep) => {
            context.note(format!("{name} left missing"), format!("{count} cells"));
            return Ok(column);
        }
        Either::Short(rule) => statistic(*rule, &column, weights),
        Either::Full(Fill { fill }) => Some(fill.clone()).filter(|fill| !fill.is_null()),
    };
    let imputed = imputed.ok_or_else(|| {
        StageError::new(format!(
            "no value to fill column `{name}` with can be worked out from its cells"
        ))
        .hint("`mean` and `median` need a column of numbers; use `mode` or `{fill: VALUE}`")
    })?;
    context.note(format!("{name} filled"), format!("{count} cells"));
    context.quote(format!("{name} filled with"), &imputed);
    let cells = column
        .values()
        .zip(present)
        .map(|(cell, present)| if present { cell } else { imputed.clone() });
    Ok(Column::from_values(&cells.collect::<Vec<_>>()))
}

/// The mean, median or mode of a column's values.
pub fn statistic(rule: Rule, column: &Column, weights: &Weights) -> Option<Value> {
    match rule {
        Rule::Mean | Rule::Median if *weights != Weights::Equal => {
            weighted_centre(rule, column, weights).map(Value::Float)
        }
        Rule::Mean => mean(&sorted_numbers(column)?),
        Rule::Median => {
            let numbers = sorted_numbers(column)?;
            mean(numbers.get(numbers.len().checked_sub(1)? / 2..=numbers.len() / 2)?)
        }
        _ => mode(column, weights),
    }
}

fn sorted_numbers(column: &Column) -> Option<Vec<f64>> {
    let mut numbers = finite_numbers(column).ok()?;
    numbers.retain(|number| !number.is_nan());
    numbers.sort_by(f64::total_cmp);
    Some(numbers)
}

fn mean(numbers: &[f64]) -> Option<Value> {
    (!numbers.is_empty()).then(|| Value::Float(numbers.iter().sum::<f64>() / numbers.len() as f64))
}

fn weighted_centre(rule: Rule, column: &Column, weights: &Weights) -> Option<f64> {
    let mut numbers = finite_numbers(column).ok()?;
    if rule == Rule::Median {
        return median(&numbers, weights);
    }
    let weights = weights.where_known(&numbers);
    numbers.retain(|number| !number.is_nan());
    weights.mean(&numbers)
}

fn mode(column: &Column, weights: &Weights) -> Option<Value> {
    let distinct = Distinct::of(column);
    let (mut counts, weights) = (vec![0.0_f64; distinct.values.len()], weights.on_grid(52));
    for (row, code) in distinct.codes().iter().enumerate() {
        code.inspect(|&code| counts[code as usize] += weights.of(row));
    }
    let most_frequent = distinct
        .values
        .into_iter()
        .zip(counts)
        .min_by(|a, b| b.1.total_cmp(&a.1));
    most_frequent.map(|(value, _)| value)
}
