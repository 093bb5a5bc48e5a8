//! Runs a subquery that DataFusion cannot turn into a join, once for each set of outer values that it reads.

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, PoisonError};

use datafusion::arrow::array::{ArrayRef, new_empty_array};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, DFSchema, Result, ScalarValue};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, Subquery, lit};

use super::{Engine, meter::Meter};
use crate::plan::{rewrite_expressions, schema_below};
use crate::{SqlError, functions::Scalar, syntax::with_deep_stack};

/// What planning a subquery again costs, beside its rows.
const STEPS_PER_RUN: u64 = 20_000;

/// What a query asks of a subquery's rows.
#[derive(Clone, Copy, PartialEq)]
enum Asked {
    Value,
    Exists,
    Contains,
}

struct Repeated {
    engine: Engine,
    meter: Meter,
    plan: LogicalPlan,
    asked: Asked,
    /// The outer query's columns that it reads.
    outer: Vec<Column>,
    known: Mutex<Known>,
}

/// The values that a subquery gave for each set of outer values.
#[derive(Default)]
struct Known {
    values: HashMap<Vec<ScalarValue>, HashSet<ScalarValue>>,
    bytes: u64,
}

/// The plan with a call for each subquery of the operations that cannot be planned as they are.
pub(super) fn as_calls(plan: LogicalPlan, engine: &Engine, meter: &Meter) -> Result<LogicalPlan> {
    let mut count = 0;
    let mut call = |subquery: Subquery, asked, sought: Expr| -> Result<Expr> {
        count += 1;
        let kind = match asked {
            Asked::Value => subquery.subquery.schema().field(0).data_type().clone(),
            _ => DataType::Boolean,
        };
        let repeated = Repeated::new(subquery, asked, engine, meter)?;
        let outer = repeated.outer.iter().cloned().map(Expr::Column);
        let arguments = std::iter::once(sought).chain(outer).collect();
        let kernel = move |cells: &[ArrayRef], kind: &DataType| {
            with_deep_stack(|| Ok(repeated.answers(cells, kind)?))
        };
        Ok(Scalar::new(
            format!("subquery {count}"),
            move |_| Ok(kind.clone()),
            kernel,
        )
        .call(arguments))
    };
    let negated = |is_negated, answer: Expr| if is_negated { !answer } else { answer };
    let rewritten = plan.transform_up(|node| {
        let has_subquery = node
            .clone()
            .map_subqueries(|own| Ok(Transformed::yes(own)))?
            .transformed;
        if !has_subquery || engine.physical(&node).is_ok() {
            return Ok(Transformed::no(node));
        }
        let node = rewrite_expressions(node, |part| {
            Ok(Transformed::yes(match part {
                Expr::ScalarSubquery(subquery) => call(subquery, Asked::Value, lit(true))?,
                Expr::Exists(test) => {
                    negated(test.negated, call(test.subquery, Asked::Exists, lit(true))?)
                }
                Expr::InSubquery(test) if test.subquery.subquery.schema().fields().len() == 1 => {
                    negated(
                        test.negated,
                        call(test.subquery, Asked::Contains, *test.expr)?,
                    )
                }
                other => return Ok(Transformed::no(other)),
            }))
        })?;
        node.map_data(|node| match node {
            // The builder fetches the columns that a key reads and the `select` lacks.
            LogicalPlan::Sort(sort) => LogicalPlanBuilder::from(sort.input)
                .sort_with_limit(sort.expr, sort.fetch)?
                .build(),
            other => Ok(other),
        })
    });
    Ok(rewritten?.data)
}

/// Replaces the columns that a subquery takes from outside. `between` has those of the queries between it and there.
fn bind(
    plan: LogicalPlan,
    between: &DFSchema,
    value: &mut dyn FnMut(&Column) -> Option<Expr>,
) -> Result<Transformed<LogicalPlan>> {
    plan.transform_up(|node| {
        let mut scope = schema_below(&node);
        scope.merge(between);
        let mut node = node
            .map_subqueries(|inner| bind(inner, &scope, value))?
            .data;
        if let LogicalPlan::Subquery(inner) = &mut node {
            inner.outer_ref_columns = inner.subquery.all_out_ref_exprs();
        }
        rewrite_expressions(node, |part| match &part {
            Expr::OuterReferenceColumn(_, column) if !between.has_column(column) => {
                Ok(Transformed::yes(value(column).unwrap_or(part)))
            }
            _ => Ok(Transformed::no(part)),
        })
    })
}

impl Repeated {
    fn new(subquery: Subquery, asked: Asked, engine: &Engine, meter: &Meter) -> Result<Self> {
        let rows = LogicalPlanBuilder::from(subquery.subquery);
        let plan = match asked {
            Asked::Value => rows.limit(0, Some(2))?,
            Asked::Exists => rows.limit(0, Some(1))?.project([lit(true)])?,
            Asked::Contains => rows,
        };
        let mut outer = Vec::new();
        let plan = bind(plan.build()?, &DFSchema::empty(), &mut |column| {
            outer.extend((!outer.contains(column)).then(|| column.clone()));
            None
        })?;
        Ok(Self {
            engine: engine.clone(),
            meter: meter.clone(),
            plan: plan.data,
            asked,
            outer,
            known: Mutex::default(),
        })
    }

    /// The distinct values that it gives, in this type.
    fn run(&self, outer: &[ScalarValue], kind: &DataType) -> Result<HashSet<ScalarValue>> {
        self.meter.spend(STEPS_PER_RUN)?;
        let plan = bind(self.plan.clone(), &DFSchema::empty(), &mut |column| {
            Some(lit(outer
                [self.outer.iter().position(|own| own == column)?]
            .clone()))
        })?;
        let (mut values, mut rows) = (HashSet::new(), 0);
        self.engine.metered(&plan.data, &self.meter, |batch| {
            rows += batch.num_rows();
            let cells = datafusion::arrow::compute::cast(batch.column(0), kind)?;
            for row in 0..cells.len() {
                values.insert(ScalarValue::try_from_array(&cells, row)?);
            }
            Ok(())
        })?;
        if self.asked == Asked::Value && rows > 1 {
            let hint = "aggregate it, or end it with `order by … limit 1`";
            return Err(SqlError::new(
                "a subquery that stands for a value gives more than one row",
                hint,
            )
            .into());
        }
        Ok(values)
    }

    /// The answer for each row, whose first cell is the value that `in` looks for, and whose others are the outer values.
    fn answers(&self, cells: &[ArrayRef], kind: &DataType) -> Result<ArrayRef> {
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        let given = if self.asked == Asked::Value {
            kind
        } else {
            cells[0].data_type()
        };
        let null = ScalarValue::try_new_null(given)?;
        let answer = |row| {
            let cell = |cells: &ArrayRef| ScalarValue::try_from_array(cells, row);
            let outer = cells[1..].iter().map(cell).collect::<Result<Vec<_>>>()?;
            if !known.values.contains_key(&outer) {
                if known.bytes > self.engine.limits.bytes {
                    *known = Known::default();
                }
                let values = self.run(&outer, given)?;
                known.bytes += values
                    .iter()
                    .chain(&outer)
                    .map(|value| value.size() as u64)
                    .sum::<u64>();
                known.values.insert(outer.clone(), values);
            }
            let (values, sought) = (&known.values[&outer], cell(&cells[0])?);
            Ok(match self.asked {
                Asked::Value => values.iter().next().unwrap_or(&null).clone(),
                _ if values.is_empty() => false.into(),
                _ if sought.is_null() => ScalarValue::Boolean(None),
                _ if values.contains(&sought) => true.into(),
                _ => (!values.contains(&null)).then_some(false).into(),
            })
        };
        match (0..cells[0].len())
            .map(answer)
            .collect::<Result<Vec<_>>>()?
        {
            none if none.is_empty() => Ok(new_empty_array(kind)),
            answers => ScalarValue::iter_to_array(answers),
        }
    }
}
