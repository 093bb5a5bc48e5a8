//! A measure of the user's own: the mean of an expression.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use effortlab_methods::fairness::measures::{self, PerPerson};
use effortlab_pipeline::kind::{Context, StageError};
use effortlab_table::{Column, ColumnType, Table, Value, population::Population};

/// The mean of an SQL expression over the population's columns, `prediction`, `accepted` and `favourable`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Mean {
    /// The metric's name.
    pub name: String,
    /// Each person's number, such as `greatest(0.7 - prediction, 0)`. A condition gives a share, and a null leaves the person out.
    of: String,
    /// The condition on who counts, such as `favourable and not accepted`. Default: everybody.
    #[serde(default)]
    among: Option<String>,
    /// The value of each `:name` in the two expressions.
    #[serde(default)]
    parameters: BTreeMap<String, Value>,
}

impl Mean {
    /// `scores` and `accepted` are empty where there is no model, or no classifier.
    pub fn per_person(
        &self,
        people: &Population,
        [scores, accepted]: [&[f64]; 2],
        context: &Context,
    ) -> Result<PerPerson, StageError> {
        let flags = |values: &[f64]| {
            Column::bools(
                values
                    .iter()
                    .map(|value| (!value.is_nan()).then_some(*value == 1.0)),
            )
        };
        let mut table = people.table().clone();
        for attribute in &people.roles().attributes {
            if let (None, Some(column)) = (table.get(&attribute.name), table.get(&attribute.column))
            {
                table = table.clone().with_column(&attribute.name, column.clone())?;
            }
        }
        if people.roles().is_classification() {
            table = self.with(table, "favourable", flags(people.labels()))?;
        }
        if !scores.is_empty() {
            table = self.with(table, "prediction", Column::floats(scores.iter().copied()))?;
        }
        if accepted.iter().all(|chance| chance.fract() == 0.0) {
            let table = if accepted.is_empty() {
                table
            } else {
                self.with(table, "accepted", flags(accepted))?
            };
            let (values, is_share) = self.values(&table, context)?;
            return Ok(measures::own(values, is_share));
        }
        // Under a lottery each person has both outcomes, by their chances.
        let [rejected, taken] = [0.0, 1.0].map(|outcome| {
            let table = self.with(
                table.clone(),
                "accepted",
                flags(&vec![outcome; accepted.len()]),
            )?;
            self.values(&table, context)
        });
        let ((rejected, is_share), (taken, _)) = (rejected?, taken?);
        Ok(measures::own_by_lottery(
            [&rejected, &taken],
            accepted,
            is_share,
        ))
    }

    /// The table with one of our columns, unless an expression could mean the data's own of that name.
    fn with(&self, table: Table, name: &str, column: Column) -> Result<Table, StageError> {
        let texts = [&self.of].into_iter().chain(&self.among);
        let mut words =
            texts.flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && c != '_'));
        let own = table
            .columns()
            .find(|(own, _)| own.eq_ignore_ascii_case(name));
        match own {
            None => Ok(table.with_column(name, column)?),
            Some((_, own))
                if own.numbers() == column.numbers()
                    || !words.any(|word| word.eq_ignore_ascii_case(name)) =>
            {
                Ok(table)
            }
            Some(_) => Err(StageError::new(format!(
                "`{name}` could be the data's own column, or the one that `mean` adds"
            ))
            .hint("give the data's column another name, in an `sql` stage before `prepare`")),
        }
    }

    /// Each person's number, or NaN if they do not count; and whether the numbers are answers to a condition.
    fn values(&self, table: &Table, context: &Context) -> Result<(Vec<f64>, bool), StageError> {
        let evaluate = |setting: &str, text: &str, table: &Table| {
            let found =
                effortlab_sql::evaluate(text, table, &self.parameters, &context.supervisor.cancel);
            let (column, doubts) = found.map_err(|error| StageError {
                offset: error.offset(text),
                hint: error.hint.clone(),
                ..StageError::new(&error.message).at(format!("mean.{setting}"))
            })?;
            doubts
                .into_iter()
                .try_for_each(|doubt| context.raise(doubt))?;
            Ok::<_, StageError>(column)
        };
        let mut rows = Vec::from_iter(0..table.rows());
        if let Some(among) = &self.among {
            let counts = evaluate("among", among, table)?;
            if counts.kind() != ColumnType::Bool {
                return Err(
                    StageError::new("`among` must be a condition, such as `income > 0`")
                        .at("mean.among"),
                );
            }
            rows.retain(|row| counts.value(*row) == Value::Bool(true));
        }
        // Only those who count are computed, so that `among` can guard a division.
        let counted = (rows.len() < table.rows()).then(|| table.take(&rows));
        let column = evaluate("of", &self.of, counted.as_ref().unwrap_or(table))?;
        let is_share = column.kind() == ColumnType::Bool;
        let numbers = column
            .numbers()
            .filter(|numbers| !numbers.iter().any(|number| number.is_infinite()));
        let numbers = numbers.ok_or_else(|| {
            StageError::new("`of` must give each person a finite number, or be a condition")
                .at("mean.of")
        })?;
        let mut values = vec![f64::NAN; table.rows()];
        rows.iter()
            .zip(&*numbers)
            .for_each(|(row, number)| values[*row] = *number);
        Ok((values, is_share))
    }
}
