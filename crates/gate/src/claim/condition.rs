//! A claim's `when`.

use super::reader::SelectionReader;
use super::settings::{ClaimSettings, Condition, Relation};
use effortlab_doubt::DoubtName;
use effortlab_table::Value;
use effortlab_table::select::{ScalarOr, SelectError};
use effortlab_text::suggest::folded;

impl Condition {
    /// Whether the values that are present meet it; `None` if skipped tasks leave it none.
    pub(super) fn is_met(
        &self,
        claim: &ClaimSettings,
        reader: &mut SelectionReader,
    ) -> Result<Option<bool>, SelectError> {
        let values = match &self.value {
            ScalarOr::Scalar(value) => {
                let doubt = match &self.is {
                    Some(wanted) if is_mistyped(value, wanted) => Some(format!(
                        "`when` compares `{value}` with `{wanted}`, which differ in their type or only in their spelling"
                    )),
                    _ => None,
                };
                reader.doubts.extend(doubt.map(|message| {
                    DoubtName::UndefinedCondition.doubt(
                        message,
                        "write both alike: as a number, as true or false, or in quotes",
                    )
                }));
                vec![value.clone()]
            }
            ScalarOr::Map(selection) => {
                let cells = reader
                    .read(&claim.with_default_from(selection), &[], &[])?
                    .cells;
                reader.doubts.extend(reader.inexact.take());
                if cells.iter().any(|cell| cell.estimate.mean.is_none()) {
                    let message = "the value of `when` is undefined, so nothing says whether the claim applies";
                    reader.doubts.insert(DoubtName::UndefinedCondition.doubt(
                        message,
                        "test something that always has a value, such as `column: n`",
                    ));
                }
                let means = cells.iter().map(|cell| cell.estimate.mean);
                Vec::from_iter(means.map(|mean| mean.map_or(Value::Null, Value::Float)))
            }
        };
        Ok((!values.is_empty()).then(|| values.iter().all(|value| self.admits(value))))
    }

    fn admits(&self, value: &Value) -> bool {
        let meets = |relation: Relation, bound: Option<f64>| {
            bound.is_none_or(|bound| {
                (value.number()).is_some_and(|number| relation.holds(number, bound, 0.0))
            })
        };
        let is_wanted = match &self.is {
            Some(wanted) => wanted.matches(value),
            None => self.at_least.or(self.at_most).is_some() || Value::Bool(true).matches(value),
        };
        is_wanted
            && meets(Relation::AtLeast, self.at_least)
            && meets(Relation::AtMost, self.at_most)
    }
}

/// Whether text such as `yes` or `"3.10"` meets a flag or a number, or `Prod` meets `prod`.
fn is_mistyped(value: &Value, wanted: &Value) -> bool {
    !wanted.matches(value)
        && match (value, wanted) {
            (Value::Text(one), Value::Text(other)) => folded(one) == folded(other),
            (Value::Text(_), _) => true,
            (_, Value::Text(text)) => {
                value.number().is_some() && text.parse().ok() == value.number()
            }
            _ => false,
        }
}
