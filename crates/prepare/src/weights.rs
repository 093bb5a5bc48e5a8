//! The settings `weight` and `count`.

use super::{Preparation, rows::Rows};
use effortlab_numeric::weights::Weights;
use effortlab_pipeline::kind::{Context, StageError};
use effortlab_table::population::{BadWeight, WeightKind, Weighting};
use effortlab_table::{Column, Table};

/// The weight column of the rows that are left.
pub struct WeightColumn {
    pub weighting: Weighting,
    pub column: Column,
    pub weights: Weights,
}

impl Preparation {
    /// The weighting that the settings declare.
    pub(super) fn weighting(&self) -> Option<Weighting> {
        let (kind, column) = match (&self.weight, &self.count) {
            (Some(column), _) => (WeightKind::Weight, column.clone()),
            (None, column) => (WeightKind::Count, column.clone()?),
        };
        Some(Weighting { column, kind })
    }

    pub(super) fn check_weights(&self) -> Option<StageError> {
        if self.weight.is_some() && self.count.is_some() {
            return Some(
                StageError::new("give `weight` or `count`, not both")
                    .at("count")
                    .hint("`count` is for rows of several identical people, and `weight` for sampled people"),
            );
        }
        self.other_role(&self.weighting()?.column)
    }

    fn other_role(&self, column: &str) -> Option<StageError> {
        let (role, place) = if self.features.contains_key(column) {
            ("a feature", format!("features.{column}"))
        } else {
            (self.label.as_ref()).filter(|label| label.0.column == column)?;
            ("the label", "label".to_owned())
        };
        let message = format!("`{column}` weights the rows, so it cannot be {role} too");
        Some(StageError::new(message).at(place))
    }

    /// Checks the weights, and drops the rows of weight 0. Without a setting, an input that has weights keeps them.
    pub(super) fn weigh(
        &self,
        input: &Table,
        rows: &mut Rows,
        context: &Context,
    ) -> Result<Option<WeightColumn>, StageError> {
        let Some(weighting) = self.weighting().or_else(|| Weighting::of(input)) else {
            return Ok(None);
        };
        let (name, kind) = (&weighting.column, weighting.kind);
        if let Some(fault) = self.other_role(name) {
            return Err(fault);
        }
        let setting: &str = kind.into();
        let place = self.weighting().map_or("data", |_| setting);
        let fix = "correct it, or drop such rows with `filter`";
        rows.require_present(name, place, fix)?;
        let cells = rows.column(name, place)?;
        let mut values = kind.read(&cells).map_err(|BadWeight { row, problem }| {
            let rule = match kind {
                WeightKind::Weight => "a weight is a number, 0 or more",
                WeightKind::Count => {
                    "a count is a whole number, 0 or more (`weight` takes fractions)"
                }
            };
            rows.fault(name, row, &cells.value(row), problem)
                .at(place)
                .hint(format!("{rule}; {fix}"))
        })?;
        if values.contains(&0.0) {
            let counts = Vec::from_iter(values.iter().map(|value| *value > 0.0));
            rows.retain(&counts, &format!("a {setting} above 0"), place, context)?;
            values.retain(|value| *value > 0.0);
        }
        let (column, weights) = (kind.column(&values), kind.weights(values));
        let meaning = match kind {
            WeightKind::Weight => "sampling weights, so `n` counts rows".to_owned(),
            WeightKind::Count => format!("{} people in all", weights.size(column.len())),
        };
        context.note(setting, format!("{name}: {meaning}"));
        Ok(Some(WeightColumn {
            weighting,
            column,
            weights,
        }))
    }
}

/// The weighted median of numbers, NaN where missing: midway between two if exactly half the weight lies on either side.
pub fn median(numbers: &[f64], weights: &Weights) -> Option<f64> {
    let weights = weights.where_known(numbers).on_grid(52);
    let known = numbers.iter().copied().filter(|number| !number.is_nan());
    let mut sorted = Vec::from_iter(known.zip(0..));
    sorted.sort_by(|a, b| a.0.total_cmp(&b.0));
    let half = weights.total(sorted.len()) / 2.0;
    let running = sorted.iter().scan(0.0, |total, &(number, row)| {
        *total += weights.of(row);
        Some((number, *total))
    });
    let (low, _) = running.clone().find(|(_, total)| *total >= half)?;
    let (high, _) = running.clone().find(|(_, total)| *total > half)?;
    Some(low.midpoint(high))
}
