//! Puts in the parameters and the keys of names, and turns the syntax whose meaning is ours into calls of our functions.

use std::collections::{BTreeMap, HashSet};
use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    self, BinaryOperator, CastKind, DataType, Expr, Function, FunctionArg, FunctionArgExpr,
    FunctionArguments, GroupByExpr, Ident, OrderByExpr, Query, Select, Spanned, UnaryOperator,
    VisitMut, VisitorMut, WindowType,
};
use effortlab_table::Value;
use itertools::Itertools;

use super::nodes::{binary, call, joined};
use super::{Keys, proceed, visited};
use crate::{SqlError, functions::Target};

struct Lowering<'a> {
    keys: &'a Keys,
    parameters: &'a BTreeMap<String, Value>,
    /// The keys of the inputs' columns.
    columns: HashSet<String>,
}

pub fn lower(tree: &mut Query, query: &crate::Query, keys: &Keys) -> Result<(), SqlError> {
    let columns = query
        .inputs
        .iter()
        .flat_map(|(_, table)| table.names())
        .map(|name| keys.of(name))
        .collect();
    visited(tree.visit(&mut Lowering {
        keys,
        parameters: query.parameters,
        columns,
    }))
}

/// What a cast to this type gives.
pub(super) fn target(written: &DataType) -> Result<Target, SqlError> {
    let name = written.to_string().to_ascii_lowercase();
    let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    Ok(match name.as_str() {
        "date" => Target::Date,
        "time" => Target::Time,
        "timestamp" | "datetime" | "timestamp without time zone" => Target::Timestamp,
        "timestamptz" | "timestamp with time zone" => Target::ZonedTimestamp,
        "bool" | "boolean" => Target::Flag,
        "numeric" | "decimal" => Target::Real,
        _ if has(&["numeric", "dec"]) => {
            return Err(SqlError::new(
                "numbers have no fixed count of decimals",
                "write `round(cast(x as real), 2)`",
            ));
        }
        _ if has(&["int"]) && !has(&["interval"]) => Target::Integer,
        _ if has(&["real", "float", "double"]) => Target::Real,
        _ if has(&["char", "text", "string", "clob"]) => Target::Text,
        _ => {
            let hint = "the types are `integer`, `real`, `text`, `boolean`, `date`, `time`, `timestamp` and `timestamptz`";
            return Err(SqlError::new(format!("there is no type `{name}`"), hint));
        }
    })
}

fn is_comparison(expression: &Expr) -> bool {
    use BinaryOperator::*;
    matches!(
        expression,
        Expr::BinaryOp {
            op: Lt | LtEq | Gt | GtEq | Eq | NotEq,
            ..
        }
    )
}

fn text(expression: &Expr) -> Option<&str> {
    match expression {
        Expr::Value(ast::ValueWithSpan {
            value: ast::Value::SingleQuotedString(text),
            ..
        }) => Some(text),
        _ => None,
    }
}

fn quoted_name(text: &str, expression: &Expr) -> SqlError {
    SqlError::new(
        format!("`'{text}'` is text, the same in every row"),
        format!("for the column, write `\"{text}\"`"),
    )
    .at(expression.span())
}

/// Refuses to group or to order by a constant.
fn require_key(key: &Expr) -> Result<(), SqlError> {
    match (key, text(key)) {
        (_, Some(text)) => Err(quoted_name(text, key)),
        (
            Expr::Value(ast::ValueWithSpan {
                value: ast::Value::Placeholder(name),
                span,
            }),
            _,
        ) => Err(SqlError::new(
            format!("`{name}` is a value, and cannot name a column"),
            "choose the column with `case`",
        )
        .at(*span)),
        _ => Ok(()),
    }
}

/// Makes a division, in any parentheses, one that drops the remainder.
fn truncate(expression: &mut Expr) {
    match expression {
        Expr::Nested(inner) => truncate(inner),
        Expr::BinaryOp {
            op: op @ BinaryOperator::Divide,
            ..
        } => *op = BinaryOperator::DuckIntegerDivide,
        _ => {}
    }
}

/// Whether two rows of values are equal, cell by cell.
fn rows_equal(left: &[Expr], right: &Expr) -> Result<Expr, SqlError> {
    let pairs = match right {
        Expr::Tuple(right) if right.len() == left.len() => left.iter().zip(right),
        _ => {
            return Err(
                SqlError::plain(format!("this is no row of {} values", left.len()))
                    .at(right.span()),
            );
        }
    };
    let cells = pairs.map(|(a, b)| binary(a.clone(), BinaryOperator::Eq, b.clone()));
    Ok(chain(cells, BinaryOperator::And))
}

fn chain(conditions: impl Iterator<Item = Expr>, op: BinaryOperator) -> Expr {
    conditions
        .tree_reduce(|a, b| binary(a, op.clone(), b))
        .unwrap_or(Expr::value(ast::Value::Boolean(false)))
}

fn negated_if(is_negated: bool, condition: Expr) -> Expr {
    match is_negated {
        true => Expr::UnaryOp {
            op: UnaryOperator::Not,
            expr: Box::new(condition),
        },
        false => condition,
    }
}

impl Lowering<'_> {
    /// Refuses a column's name in single quotes.
    fn require_unquoted(&self, operand: &Expr) -> Result<(), SqlError> {
        let name = text(operand).filter(|text| self.columns.contains(&self.keys.of(text)));
        name.map_or(Ok(()), |name| Err(quoted_name(name, operand)))
    }

    /// Refuses the slips that are valid in every type.
    fn check(&self, expression: &Expr) -> Result<(), SqlError> {
        match expression {
            Expr::BinaryOp { left, .. } if is_comparison(expression) && is_comparison(left) => {
                let hint = "write `a < x and x < b`, or `x between a and b`";
                Err(SqlError::new("comparisons do not chain", hint).at(expression.span()))
            }
            Expr::BinaryOp { left, right, .. }
                if is_comparison(expression) && matches!(**right, Expr::Value(_)) =>
            {
                self.require_unquoted(left)
            }
            Expr::InList { expr, list, .. }
                if list.iter().all(|item| matches!(item, Expr::Value(_))) =>
            {
                self.require_unquoted(expr)
            }
            Expr::Like { expr, pattern, .. } if matches!(**pattern, Expr::Value(_)) => {
                self.require_unquoted(expr)
            }
            Expr::IsNull(operand) | Expr::IsNotNull(operand) => self.require_unquoted(operand),
            Expr::Function(Function {
                args: FunctionArguments::List(list),
                over,
                ..
            }) => {
                if let Some(WindowType::WindowSpec(window)) = over {
                    window.partition_by.iter().try_for_each(require_key)?;
                }
                match &list.args[..] {
                    [FunctionArg::Unnamed(FunctionArgExpr::Expr(only))] => {
                        self.require_unquoted(only)
                    }
                    _ => Ok(()),
                }
            }
            _ => Ok(()),
        }
    }

    fn lowered(&self, expression: Expr) -> Result<Expr, SqlError> {
        Ok(match expression {
            Expr::Value(ast::ValueWithSpan {
                value: ast::Value::Placeholder(name),
                span,
            }) => {
                let value = match name
                    .strip_prefix(':')
                    .and_then(|name| self.parameters.get(name))
                {
                    Some(Value::Null) => ast::Value::Null,
                    Some(Value::Bool(flag)) => ast::Value::Boolean(*flag),
                    Some(Value::Int(whole)) => ast::Value::Number(whole.to_string(), false),
                    Some(Value::Float(x)) => ast::Value::Number(format!("{:?}", x + 0.0), false),
                    Some(text) => ast::Value::SingleQuotedString(text.to_string()),
                    None => {
                        return Err(
                            SqlError::plain(format!("`{name}` is not among `parameters`")).at(span),
                        );
                    }
                };
                Expr::Value(value.with_span(span))
            }
            Expr::Cast {
                kind,
                mut expr,
                data_type,
                format: None,
            } => {
                let target = target(&data_type)?;
                if target == Target::Integer {
                    truncate(&mut expr);
                }
                call(
                    &target.function(matches!(kind, CastKind::TryCast | CastKind::SafeCast)),
                    vec![*expr],
                )
            }
            Expr::TypedString(typed) => call(
                &target(&typed.data_type)?.function(false),
                vec![Expr::Value(typed.value)],
            ),
            Expr::Like {
                negated,
                any: false,
                expr,
                pattern,
                escape_char,
            } => {
                let like = call(
                    "like",
                    [expr, pattern]
                        .into_iter()
                        .chain(escape_char)
                        .map(|part| *part)
                        .collect(),
                );
                negated_if(negated, like)
            }
            Expr::BinaryOp {
                ref left,
                op,
                right,
            } if let Expr::Tuple(row) = &**left => match op {
                BinaryOperator::Eq | BinaryOperator::NotEq => {
                    negated_if(op == BinaryOperator::NotEq, rows_equal(row, &right)?)
                }
                _ => {
                    return Err(SqlError::new(
                        "rows of values take only `=`, `<>` and `in`",
                        "compare the columns one by one",
                    )
                    .at(left.span()));
                }
            },
            Expr::InList {
                ref expr,
                list,
                negated,
            } if let Expr::Tuple(row) = &**expr => {
                let each = list
                    .iter()
                    .map(|other| rows_equal(row, other))
                    .collect::<Result<Vec<_>, _>>()?;
                negated_if(negated, chain(each.into_iter(), BinaryOperator::Or))
            }
            // A subtraction cannot wrap around, or give a negative zero.
            Expr::UnaryOp {
                op: UnaryOperator::Minus,
                expr,
            } if !matches!(*expr, Expr::Interval(_) | Expr::Value(_)) => {
                let zero = Box::new(Expr::value(ast::Value::Number("0".to_owned(), false)));
                Expr::BinaryOp {
                    left: zero,
                    op: BinaryOperator::Minus,
                    right: expr,
                }
            }
            Expr::Function(mut function) if joined(&function.name).value == "percentile_cont" => {
                if let (Some(key), FunctionArguments::List(list)) =
                    (function.within_group.pop(), &mut function.args)
                {
                    if let (
                        [FunctionArg::Unnamed(FunctionArgExpr::Expr(share))],
                        Some(ast::OrderBySort::Desc),
                    ) = (&mut list.args[..], key.options.sort)
                    {
                        *share = binary(
                            Expr::value(ast::Value::Number("1".to_owned(), false)),
                            BinaryOperator::Minus,
                            share.clone(),
                        );
                    }
                    list.args
                        .insert(0, FunctionArg::Unnamed(FunctionArgExpr::Expr(key.expr)));
                }
                Expr::Function(function)
            }
            Expr::Function(function) if joined(&function.name).value == "pi" => {
                Expr::value(ast::Value::Number(std::f64::consts::PI.to_string(), false))
            }
            Expr::Function(mut function) if joined(&function.name).value == "ifnull" => {
                function.name = vec![Ident::new("coalesce")].into();
                Expr::Function(function)
            }
            other => other,
        })
    }
}

impl VisitorMut for Lowering<'_> {
    type Break = SqlError;

    fn pre_visit_ident(&mut self, name: &mut Ident) -> ControlFlow<SqlError> {
        name.value = self.keys.of(&name.value);
        // In quotes, DataFusion takes any name as it is.
        name.quote_style = name.value.starts_with('@').then_some('"');
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<SqlError> {
        match &select.group_by {
            GroupByExpr::Expressions(keys, _) => proceed(keys.iter().try_for_each(require_key)),
            GroupByExpr::All(_) => ControlFlow::Continue(()),
        }
    }

    fn pre_visit_order_by_expr(&mut self, sort: &mut OrderByExpr) -> ControlFlow<SqlError> {
        proceed(require_key(&sort.expr))
    }

    fn pre_visit_expr(&mut self, expression: &mut Expr) -> ControlFlow<SqlError> {
        proceed(self.check(expression))
    }

    fn post_visit_expr(&mut self, expression: &mut Expr) -> ControlFlow<SqlError> {
        let written = std::mem::replace(expression, Expr::value(ast::Value::Null));
        proceed(self.lowered(written).map(|lowered| *expression = lowered))
    }
}
