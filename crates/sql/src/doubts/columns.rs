//! Raises the doubts of the columns that a query uses, and hands on those of the columns that it only selects.

use datafusion::common::Result;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::{BinaryExpr, Distinct, Expr, LogicalPlan, Operator};
use effortlab_doubt::{Doubt, DoubtName};
use effortlab_table::date::{Date, Span};
use effortlab_table::{Array, Column, ColumnType, Table, doubt::Use};
use effortlab_text::suggest::are_lookalikes;
use itertools::Itertools;

use super::{Review, lineage::Flow};
use crate::functions::Target;
use crate::plan::written_text;
use crate::{SqlError, error::Place};

/// How an operation reads one of its operands.
#[derive(Clone, Copy, PartialEq)]
enum Reading {
    /// It asks whether two are the same.
    Matched,
    Ordered,
    /// It takes text as a number.
    Parsed,
    Calculated,
}

/// The operands that an expression reads, other than by handing them on.
fn operands(expression: &Expr) -> Vec<(&Expr, Reading)> {
    use {Operator::*, Reading::*};
    let reading = match expression {
        Expr::Alias(_) | Expr::Cast(_) => return Vec::new(),
        Expr::BinaryExpr(BinaryExpr {
            op: Lt | LtEq | Gt | GtEq,
            ..
        })
        | Expr::Between(_) => Ordered,
        Expr::BinaryExpr(BinaryExpr {
            op: Eq | NotEq | IsDistinctFrom | IsNotDistinctFrom,
            ..
        }) => Matched,
        Expr::InList(_)
        | Expr::InSubquery(_)
        | Expr::IsNull(_)
        | Expr::IsNotNull(_)
        | Expr::GroupingSet(_) => Matched,
        Expr::AggregateFunction(call) if call.func.name() == "count" => Matched,
        Expr::AggregateFunction(call) if ["min", "max"].contains(&call.func.name()) => Ordered,
        Expr::ScalarFunction(call) if ["least", "greatest"].contains(&call.name()) => Ordered,
        Expr::ScalarFunction(call)
            if [Target::Real, Target::Integer]
                .iter()
                .any(|target| call.name() == target.function(false)) =>
        {
            Parsed
        }
        Expr::WindowFunction(window) => {
            let of = &window.params;
            let keys = of.partition_by.iter().map(|key| (key, Matched));
            let sorts = of.order_by.iter().map(|sort| (&sort.expr, Ordered));
            return of
                .args
                .iter()
                .map(|value| (value, Calculated))
                .chain(keys)
                .chain(sorts)
                .collect();
        }
        _ => Calculated,
    };
    let mut all = Vec::new();
    drop(expression.apply_children(|operand| {
        all.push((operand, reading));
        Ok(TreeNodeRecursion::Continue)
    }));
    all
}

/// The texts that an expression compares a value with, and that value.
fn written_limits(expression: &Expr) -> Option<(&Expr, Vec<&str>, Reading)> {
    let all = operands(expression);
    let (limits, values): (Vec<_>, Vec<_>) = all
        .iter()
        .partition(|(operand, _)| written_text(operand).is_some());
    let limits = Vec::from_iter(limits.iter().filter_map(|(limit, _)| written_text(limit)));
    values
        .first()
        .filter(|_| !limits.is_empty())
        .map(|(value, reading)| (*value, limits, *reading))
}

fn texts(column: &Column) -> impl Iterator<Item = &str> {
    let cells = match (column.kind() == ColumnType::Text).then(|| column.array()) {
        Some(Array::Text(cells)) => Some(cells),
        _ => None,
    };
    cells.into_iter().flatten().flatten()
}

/// A written text that no cell is, though one nearly is.
fn lookalike(name: &str, column: &Column, written: &str) -> Option<Doubt> {
    if texts(column).contains(&written) {
        return None;
    }
    let near = texts(column)
        .unique()
        .find(|cell| are_lookalikes(written, cell))?;
    Some(DoubtName::LookalikeValue.doubt(
        format!("column `{name}` is never `{written}`, but has `{near}`"),
        "write the value as the data does",
    ))
}

/// Refuses to order dates letter by letter, where that is not their order in time.
fn require_order(name: &str, column: &Column, limits: &[&str]) -> Result<(), SqlError> {
    let has_offset = |text: &str| Date::parse(text).is_some_and(|date| date.offset.is_some());
    if texts(column).next().is_some_and(has_offset) {
        return Err(SqlError::new(
            format!(
                "`{name}` is text, since its times have different offsets, and would be ordered letter by letter"
            ),
            "`cast` it to `timestamptz` for the moment itself, or to `timestamp` or `date` for the local clock",
        ));
    }
    let Some((limit, date)) = limits
        .iter()
        .find_map(|limit| Some((limit, Date::parse(limit)?)))
    else {
        return Ok(());
    };
    let is_alike = |cell: &&str| {
        Date::parse(cell).is_some_and(|own| own.span == date.span && own.span != Span::Instant)
    };
    texts(column).find(|cell| !is_alike(cell)).map_or(Ok(()), |cell| {
        Err(SqlError::new(
            format!("`{name}` is text such as `{cell}`, and would be compared with `{limit}` letter by letter"),
            "make it a date with `cast(x as date)` or `to_date(x, '%d/%m/%Y')`, or list markers under `also_missing` in `load`",
        ))
    })
}

impl Review<'_> {
    /// The doubts about what one node reads.
    pub(super) fn doubts_of_uses(&self, node: &LogicalPlan, below: &Flow) -> Result<Vec<Doubt>> {
        let (expressions, mut doubts) = (node.expressions(), Vec::new());
        let every_column = Vec::from_iter(node.schema().columns().into_iter().map(Expr::Column));
        let mut uses: Vec<(&Expr, Reading)> = match node {
            LogicalPlan::Sort(sort) => sort
                .expr
                .iter()
                .map(|key| (&key.expr, Reading::Ordered))
                .collect(),
            LogicalPlan::Aggregate(groups) => groups
                .group_expr
                .iter()
                .map(|key| (key, Reading::Matched))
                .collect(),
            LogicalPlan::Distinct(Distinct::All(_)) | LogicalPlan::Subquery(_) => every_column
                .iter()
                .map(|key| (key, Reading::Matched))
                .collect(),
            LogicalPlan::Filter(_) | LogicalPlan::Join(_) => expressions
                .iter()
                .map(|key| (key, Reading::Matched))
                .collect(),
            _ => Vec::new(),
        };
        let ordered = |value: &Expr, name: &str, column: &Column, limits: &[&str]| {
            require_order(name, column, limits).map_err(|error| error.at(Place::of([value])))
        };
        for expression in &expressions {
            expression.apply(|part| {
                uses.extend(operands(part));
                let Some((value, limits, reading)) = written_limits(part) else {
                    return Ok(TreeNodeRecursion::Continue);
                };
                let columns = self.copied(value, below);
                for (name, column) in &columns {
                    match reading {
                        Reading::Ordered => ordered(value, name, column, &limits)?,
                        Reading::Matched if columns.len() == 1 => doubts.extend(
                            limits
                                .iter()
                                .find_map(|limit| lookalike(name, column, limit)),
                        ),
                        _ => {}
                    }
                }
                Ok(TreeNodeRecursion::Continue)
            })?;
        }
        for (value, reading) in uses {
            for (name, column) in self.copied(value, below) {
                let is_number = match reading {
                    Reading::Matched => false,
                    Reading::Ordered => ordered(value, name, column, &[]).map(|()| true)?,
                    Reading::Parsed => true,
                    Reading::Calculated => column.kind() != ColumnType::Text,
                };
                doubts.extend(column.doubt(if is_number {
                    Use::Number
                } else {
                    Use::Category
                }));
            }
        }
        if matches!(
            node,
            LogicalPlan::Aggregate(_) | LogicalPlan::Window(_) | LogicalPlan::Limit(_)
        ) {
            doubts.extend(
                below
                    .inputs
                    .iter()
                    .filter_map(|input| self.query.inputs[*input].1.doubt([])),
            );
        }
        Ok(doubts)
    }

    /// The result with the doubts of the columns that it repeats, and any doubt about rows that none of them takes on.
    pub(super) fn pass_doubts_on(
        &self,
        table: Table,
        result: &Flow,
    ) -> Result<(Table, Vec<Doubt>)> {
        let inputs = || {
            result
                .inputs
                .iter()
                .map(|input| self.query.inputs[*input].1)
        };
        // Whatever is made of rows that a join dropped or repeated is in the same doubt.
        let of_people = inputs()
            .flat_map(Table::columns)
            .flat_map(|(_, column)| column.doubts());
        let of_people = Vec::from_iter(
            of_people
                .map(|doubt| &doubt.about)
                .filter(|about| about.bears_on(Use::People))
                .dedup(),
        );
        let columns = table
            .columns()
            .zip(&result.columns)
            .map(|((name, column), origin)| {
                let copied = origin
                    .copies
                    .iter()
                    .filter_map(|source| self.cells(*source));
                (
                    name,
                    column
                        .clone()
                        .with_doubts(copied.flat_map(|(_, cells)| cells.doubts()).cloned()),
                )
            });
        let table = Table::new(columns).map_err(|error| SqlError::plain(error.to_string()))?;
        let is_taken_on = |doubt: &Doubt| {
            table
                .columns()
                .flat_map(|(_, column)| column.doubts())
                .any(|own| own.about.name() == doubt.name)
        };
        let left_behind = inputs()
            .filter_map(|input| input.doubt([]))
            .filter(|doubt| !is_taken_on(doubt))
            .collect();
        Ok((
            of_people.into_iter().fold(table, Table::doubted),
            left_behind,
        ))
    }
}
