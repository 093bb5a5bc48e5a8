//! Why a query gives no result, and where in it the fault lies.

use datafusion::arrow::error::ArrowError;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{DataFusionError, SchemaError, Span};
use datafusion::logical_expr::Expr;
use datafusion::sql::sqlparser::{parser::ParserError, tokenizer};
use effortlab_table::{ColumnType, Table, doubt::Use};
use effortlab_text::suggest;

/// Why a query gives no result.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct SqlError {
    pub message: String,
    pub hint: Option<String>,
    place: Place,
}

/// Where in the query something is written, as far as that is known.
#[derive(Clone, Debug, Default)]
pub struct Place {
    /// The line and the character in it, both from 1.
    position: Option<(u64, u64)>,
    /// The key of the column that stands there.
    column: Option<String>,
}

impl From<tokenizer::Span> for Place {
    fn from(span: tokenizer::Span) -> Self {
        Span::try_from_sqlparser_span(span).into()
    }
}

impl From<Option<Span>> for Place {
    fn from(span: Option<Span>) -> Self {
        Self {
            position: span.map(|span| (span.start.line, span.start.column)),
            column: None,
        }
    }
}

impl Place {
    /// Where the first column in these expressions is written.
    pub fn of<'a>(expressions: impl IntoIterator<Item = &'a Expr>) -> Self {
        let mut first = None;
        for expression in expressions {
            drop(expression.apply(|part| {
                if let (None, Expr::Column(column)) = (&first, part) {
                    first = Some(Self {
                        column: Some(column.name.clone()),
                        ..column.spans().first().into()
                    });
                }
                Ok(TreeNodeRecursion::Continue)
            }));
        }
        first.unwrap_or_default()
    }
}

impl SqlError {
    pub(crate) fn new(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self {
            hint: Some(hint.into()),
            ..Self::plain(message)
        }
    }

    pub(crate) fn plain(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            hint: None,
            place: Place::default(),
        }
    }

    /// The error at this place, unless it has one already.
    pub(crate) fn at(mut self, place: impl Into<Place>) -> Self {
        if self.place.position.is_none() {
            self.place = place.into();
        }
        self
    }

    /// The error with its likely cause, if it is about a column that was read as text and may have been meant as numbers.
    pub(crate) fn explained(self, inputs: &[(&str, &Table)]) -> Self {
        let is_it = |name: &str| {
            self.place
                .column
                .as_ref()
                .is_some_and(|key| key.eq_ignore_ascii_case(name))
        };
        let mut columns = inputs
            .iter()
            .flat_map(|(_, table)| table.columns())
            .filter(|(name, cells)| is_it(name) && cells.kind() == ColumnType::Text);
        match columns.find_map(|(_, cells)| cells.doubt(Use::Number)) {
            Some(doubt) => Self {
                message: format!("{}: {}", self.message, doubt.message),
                hint: Some(doubt.cure),
                place: self.place.clone(),
            },
            None => self,
        }
    }

    /// The byte of the query at which the fault lies.
    pub fn offset(&self, query: &str) -> Option<usize> {
        let (line, column) = self.place.position?;
        let before: usize = query
            .split_inclusive('\n')
            .take(line.checked_sub(1)? as usize)
            .map(str::len)
            .sum();
        let (within, _) = query[before..]
            .char_indices()
            .nth(column.checked_sub(1)? as usize)?;
        Some(before + within)
    }
}

impl From<SqlError> for DataFusionError {
    fn from(error: SqlError) -> Self {
        Self::External(Box::new(error))
    }
}

impl From<ArrowError> for SqlError {
    fn from(error: ArrowError) -> Self {
        DataFusionError::from(error).into()
    }
}

impl From<ParserError> for SqlError {
    fn from(error: ParserError) -> Self {
        let (ParserError::TokenizerError(text) | ParserError::ParserError(text)) = error else {
            return Self::new("the query nests too deeply", "name its steps with `with`");
        };
        // The parser gives the place only as the end of its message.
        let (cause, place) = text.rsplit_once(" at Line: ").unwrap_or((&text, ""));
        let place = place.split_once(", Column: ");
        Self {
            place: Place {
                position: place
                    .and_then(|(line, column)| line.parse().ok().zip(column.parse().ok())),
                column: None,
            },
            ..Self::new(
                format!(
                    "syntax error: {}",
                    cause.replacen("Expected:", "expected", 1)
                ),
                "a name that is a keyword or has a space needs double quotes, as `\"group\"` does",
            )
        }
    }
}

impl From<DataFusionError> for SqlError {
    fn from(errors: DataFusionError) -> Self {
        let error = errors.iter().next().unwrap_or(&errors);
        let place = Place::from(error.diagnostic().and_then(|diagnostic| diagnostic.span));
        let own = match error.find_root() {
            DataFusionError::External(own) if let Some(own) = own.downcast_ref::<Self>() => {
                own.clone()
            }
            DataFusionError::SchemaError(fault, _) => match &**fault {
                SchemaError::FieldNotFound {
                    field,
                    valid_fields,
                } => {
                    let hint =
                        suggest::hint(&field.name, valid_fields.iter().map(|column| column.name()));
                    Self::new(format!("no such column: `{}`", field.flat_name()), hint)
                        .at(field.spans().first())
                }
                SchemaError::AmbiguousReference { field } => Self::new(
                    format!("several tables have a column `{}`", field.name),
                    "write the table's name before it",
                ),
                other => Self::plain(other.to_string()),
            },
            DataFusionError::ResourcesExhausted(_) => Self::new(
                "the query needs more memory than `max_bytes`",
                "see that each join has its keys, or raise the limit",
            ),
            DataFusionError::NotImplemented(what) if what.contains("Subquery") => Self::new(
                "a subquery here cannot use the outer query's columns in this way",
                "write it as a join or a window function",
            ),
            DataFusionError::NotImplemented(what) if what.contains("retract_batch") => Self::new(
                "this aggregate cannot be taken over a frame that slides",
                "start the frame at `unbounded preceding`, or use `lag`",
            ),
            other => {
                let message = error.diagnostic().map_or_else(
                    || other.message().into_owned(),
                    |found| found.message.clone(),
                );
                let line = message.lines().next().unwrap_or_default();
                match line
                    .split_once("name and argument types '")
                    .and_then(|(_, call)| call.split_once('\''))
                {
                    Some((call, _)) => Self::new(
                        format!("the types in `{call}` do not fit"),
                        "`cast` the arguments",
                    ),
                    None => Self::plain(line),
                }
            }
        };
        own.at(place)
    }
}
