//! The label: a number to predict, or an outcome that is favourable or not.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::limit::{Limit, are_of_one_kind, judge_cells};
use super::listed;
use super::{missing::Rule, rows::Rows};
use effortlab_pipeline::kind::{Context, StageError};
use effortlab_table::distinct::{Distinct, number_column};
use effortlab_table::doubt::Use;
use effortlab_table::lookup::{Codes, Lookup};
use effortlab_table::population::{Classes, Label};
use effortlab_table::select::{Either, OneOrMany};
use effortlab_table::{Column, Value, number::Bounds};
use effortlab_text::listing::listing;

/// The target variable. With `favourable` or a threshold the task is binary classification; otherwise it is regression.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LabelSettings {
    /// The column.
    pub column: String,
    /// The value of the favourable outcome (the positive class), or a list of them.
    favourable: Option<OneOrMany<Value>>,
    /// The values of the negative class. Required if there are several; a value in neither list is an error.
    unfavourable: Option<OneOrMany<Value>>,
    /// Numbers or dates greater than this are favourable.
    above: Option<Limit>,
    /// This number or date and greater ones are favourable.
    at_least: Option<Limit>,
    /// Numbers or dates less than this are favourable.
    below: Option<Limit>,
    /// This number or date and lesser ones are favourable.
    at_most: Option<Limit>,
    /// For rows without a label: `keep` (they count in every measure that needs none), `drop` or `error`.
    #[serde(default = "keep")]
    pub missing: Rule,
}

fn keep() -> Rule {
    Rule::Keep
}

/// A label written in full, or as just its column's name.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(from = "Either<String, LabelSettings>")]
#[schemars(with = "Either<String, LabelSettings>", inline)]
pub struct LabelSpec(pub LabelSettings);

impl From<Either<String, LabelSettings>> for LabelSpec {
    fn from(written: Either<String, LabelSettings>) -> Self {
        Self(match written {
            Either::Short(column) => LabelSettings {
                column,
                missing: keep(),
                ..LabelSettings::default()
            },
            Either::Full(settings) => settings,
        })
    }
}

impl LabelSettings {
    fn bounds(&self) -> Bounds<&Limit> {
        Bounds([&self.above, &self.at_least, &self.below, &self.at_most].map(Option::as_ref))
    }

    /// What the column is used as.
    pub fn used_as(&self) -> Use {
        if self.favourable.is_some() {
            Use::Category
        } else {
            Use::Number
        }
    }

    /// Validates the settings.
    pub fn check(&self) -> Option<StageError> {
        let (favourable, others) = (self.favourable.as_deref(), self.unfavourable.as_deref());
        let unfavourable = Lookup::new(others.unwrap_or_default(), Codes::AsWritten);
        let message = match favourable {
            _ if !matches!(self.missing, Rule::Keep | Rule::Drop | Rule::Error) => {
                "a label is never filled in: `missing` is `keep`, `drop` or `error`"
            }
            _ if !are_of_one_kind(self.bounds().limits()) => {
                "a threshold must be a finite number, unless all are dates"
            }
            Some(_) if self.bounds().is_set() => "give `favourable` or a threshold, not both",
            Some(values) if values.is_empty() || values.iter().any(Value::is_null) => {
                "`favourable` needs a value"
            }
            Some(values) if values.iter().any(|value| unfavourable.has(value)) => {
                "a value is both favourable and unfavourable"
            }
            None if others.is_some() => "`unfavourable` needs `favourable`",
            _ => return None,
        };
        Some(StageError::new(message).at("label"))
    }

    /// The label's role and column. Two values stay as they are; thresholds and lists become 1 and 0.
    pub fn build(&self, rows: &Rows, context: &Context) -> Result<(Label, Column), StageError> {
        let bounds = self.bounds();
        let (classes, column) = match &self.favourable {
            Some(favourable) => self
                .by_value(favourable, rows, context)
                .map(|(classes, column)| (Some(classes), column))?,
            None if bounds.is_set() => {
                let outcomes = judge_cells(
                    rows,
                    (&self.column, "label"),
                    bounds.limits(),
                    "a threshold needs numbers; use `favourable` for text",
                    |cell| i64::from(cell.is_within(&bounds)),
                )?;
                context.note(
                    "label",
                    format!(
                        "1 where {} is {}",
                        self.column,
                        bounds.phrases().join(" and ")
                    ),
                );
                (Some(binary_classes()), Column::ints(outcomes))
            }
            None => {
                let fix = format!(
                    "for a classification, write `label: {{column: {}, favourable: VALUE}}`",
                    self.column
                );
                let numbers = rows.numbers(&self.column, "label", &fix)?;
                (
                    None,
                    rows.column(&self.column, "label")?
                        .unless_changed(number_column(&numbers)),
                )
            }
        };
        if column.missing() > 0 {
            context.note("without a label", format!("{} rows", column.missing()));
        }
        if classes.is_some() && Distinct::of(&column).values.len() == 1 {
            context.note("outcomes", "every labelled row has the same one");
        }
        Ok((
            Label {
                column: self.column.clone(),
                classes,
            },
            column,
        ))
    }

    fn by_value(
        &self,
        favourable: &[Value],
        rows: &Rows,
        context: &Context,
    ) -> Result<(Classes, Column), StageError> {
        let distinct = Distinct::of(&rows.column(&self.column, "label")?);
        let outcomes = [favourable, self.unfavourable.as_deref().unwrap_or_default()].concat();
        listed::check(&self.column, &outcomes, &distinct, context)
            .map_err(|error| error.at("label"))?;
        let is_favourable = distinct.are_in(favourable);
        let (mut positives, mut others) = (Vec::new(), Vec::new());
        for (value, is_favourable) in distinct.values.iter().zip(&is_favourable) {
            match is_favourable {
                true => positives.push(value),
                false => others.push(value),
            }
        }
        let unfavourable =
            (self.unfavourable.as_deref()).map(|listed| Lookup::new(listed, Codes::Padded));
        let is_expected = |value: &Value| match &unfavourable {
            Some(listed) => listed.has(value),
            None => others.len() == 1,
        };
        if !others.iter().all(|value| is_expected(value)) {
            let holds = format!(
                "column `{}` holds {}",
                self.column,
                listing(&distinct.values)
            );
            let fault = if positives.is_empty() {
                StageError::new(format!(
                    "no row has the favourable value {}: {holds}",
                    listing(favourable)
                ))
            } else {
                StageError::new(format!("a classification has two outcomes, but {holds}"))
                    .hint("list every value under `favourable` or `unfavourable`, or use `recode` or `filter`")
            };
            return Err(fault.at("label"));
        }

        let classes = match (positives.as_slice(), others.as_slice()) {
            ([positive], [other]) => Classes {
                favourable: (*positive).clone(),
                other: Some((*other).clone()),
            },
            _ => binary_classes(),
        };
        let places = Vec::from_iter(is_favourable.into_iter().map(usize::from));
        let outcomes = Column::from_values(&classes.in_code_order()).take(&places);
        Ok((classes, distinct.spread(&outcomes)))
    }
}

fn binary_classes() -> Classes {
    Classes {
        favourable: Value::Int(1),
        other: Some(Value::Int(0)),
    }
}
