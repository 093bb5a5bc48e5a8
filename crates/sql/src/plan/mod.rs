//! From a syntax tree to a plan in which every expression has its type.

mod calls;
mod comparisons;
mod input;
mod strict;

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, SchemaRef};
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, Result, TableReference, plan_datafusion_err};
use datafusion::datasource::{cte_worktable::CteWorkTable, provider_as_source};
use datafusion::logical_expr::expr::ScalarFunction;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::planner::{ContextProvider, ExprPlanner};
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{
    AggregateUDF, Expr, HigherOrderUDF, LogicalPlan, ScalarUDF, TableSource, WindowUDF,
};
use datafusion::optimizer::Analyzer;
use datafusion::sql::planner::{NullOrdering, ParserOptions, SqlToRel};
use datafusion::sql::sqlparser::ast;
use datafusion::{
    functions::datetime::planner::DatetimeFunctionPlanner,
    functions::unicode::planner::UnicodeFunctionPlanner,
};
use datafusion::{
    functions_aggregate::planner::AggregateFunctionPlanner,
    functions_window::planner::WindowFunctionPlanner,
};

use crate::functions::{FUNCTIONS, is_cast};
use crate::syntax::{self, Keys, Resolved, WrittenJoin};
use crate::{Query, SqlError};
use input::Input;

/// The most operations in a plan. A step of `with` is planned anew wherever it is read.
const MAX_OPERATIONS: usize = 20_000;

/// A query as it was written, with its types.
pub struct Plan {
    pub typed: LogicalPlan,
    /// The result's columns, in their own case.
    pub names: Vec<String>,
    pub joins: Vec<WrittenJoin>,
    pub keys: Keys,
}

impl Plan {
    pub fn of(mut tree: ast::Query, query: &Query) -> Result<Self, SqlError> {
        let keys = Keys::new(query.inputs);
        let Resolved { names, joins } = syntax::resolve(&mut tree, query.inputs, &keys)?;
        syntax::lower(&mut tree, query, &keys)?;

        let mut tables = HashMap::new();
        for (name, table) in query.inputs {
            tables.insert(
                keys.of(name),
                provider_as_source(Arc::new(Input::new(table, &keys))),
            );
        }
        let planners: Vec<Arc<dyn ExprPlanner>> = vec![
            Arc::new(calls::Calls),
            Arc::new(DatetimeFunctionPlanner),
            Arc::new(UnicodeFunctionPlanner),
            Arc::new(AggregateFunctionPlanner),
            Arc::new(WindowFunctionPlanner),
        ];
        let catalog = Catalog {
            tables,
            planners,
            options: ConfigOptions::new(),
        };
        let options = ParserOptions {
            enable_ident_normalization: false,
            collect_spans: true,
            default_null_ordering: NullOrdering::NullsLast,
            ..ParserOptions::new()
        };
        let plan = SqlToRel::new_with_options(&catalog, options)
            .sql_statement_to_plan(ast::Statement::Query(Box::new(tree)))?;
        let mut operations = 0;
        plan.apply_with_subqueries(|_| {
            operations += 1;
            match operations > MAX_OPERATIONS {
                true => Err(SqlError::new(
                    format!("the query has over {MAX_OPERATIONS} operations"),
                    "split it into several stages",
                )
                .into()),
                false => Ok(TreeNodeRecursion::Continue),
            }
        })?;
        // The analyser's own check would refuse the subqueries that the engine runs row by row.
        let coerced = Analyzer::new()
            .rules
            .iter()
            .try_fold(plan, |plan, rule| rule.analyze(plan, &catalog.options))?;
        Ok(Self {
            typed: strict::enforce(coerced)?,
            names,
            joins,
            keys,
        })
    }
}

/// The columns that a node's expressions can read.
pub fn schema_below(node: &LogicalPlan) -> DFSchema {
    merge_schema(&node.inputs())
}

/// Rewrites the parts of a node's expressions, from the leaves up. Its columns keep their names.
pub fn rewrite_expressions(
    node: LogicalPlan,
    mut rewrite: impl FnMut(Expr) -> Result<Transformed<Expr>>,
) -> Result<Transformed<LogicalPlan>> {
    let names = NamePreserver::new(&node);
    node.map_expressions(|whole| {
        let name = names.save(&whole);
        Ok(Transformed::yes(
            name.restore(whole.transform_up(&mut rewrite)?.data),
        ))
    })
}

/// An expression without its name, and without any cast.
pub fn uncast(expression: &Expr) -> &Expr {
    match expression {
        Expr::Alias(alias) => uncast(&alias.expr),
        Expr::Cast(cast) => uncast(&cast.expr),
        Expr::ScalarFunction(call @ ScalarFunction { args, .. })
            if is_cast(call)
                && let [only] = &args[..] =>
        {
            uncast(only)
        }
        other => other,
    }
}

/// The text that an expression spells out, whatever it is cast to.
pub fn written_text(expression: &Expr) -> Option<&str> {
    uncast(expression).as_literal()?.try_as_str()?
}

/// All that a query can name.
struct Catalog {
    tables: HashMap<String, Arc<dyn TableSource>>,
    planners: Vec<Arc<dyn ExprPlanner>>,
    options: ConfigOptions,
}

/// The names that are suggested for a misspelt one, in a fixed order.
fn names<T>(functions: &HashMap<String, T>) -> Vec<String> {
    itertools::sorted(functions.keys().filter(|name| !name.contains(' ')).cloned()).collect()
}

impl ContextProvider for Catalog {
    fn get_table_source(&self, name: TableReference) -> Result<Arc<dyn TableSource>> {
        self.tables
            .get(name.table())
            .cloned()
            .ok_or_else(|| plan_datafusion_err!("no such table: `{name}`"))
    }

    fn create_cte_work_table(&self, name: &str, schema: SchemaRef) -> Result<Arc<dyn TableSource>> {
        Ok(provider_as_source(Arc::new(CteWorkTable::new(
            name, schema,
        ))))
    }

    fn get_expr_planners(&self) -> &[Arc<dyn ExprPlanner>] {
        &self.planners
    }

    fn get_function_meta(&self, name: &str) -> Option<Arc<ScalarUDF>> {
        FUNCTIONS.scalar.get(name).cloned()
    }

    fn get_higher_order_meta(&self, _: &str) -> Option<Arc<HigherOrderUDF>> {
        None
    }

    fn get_aggregate_meta(&self, name: &str) -> Option<Arc<AggregateUDF>> {
        FUNCTIONS.aggregate.get(name).cloned()
    }

    fn get_window_meta(&self, name: &str) -> Option<Arc<WindowUDF>> {
        FUNCTIONS.window.get(name).cloned()
    }

    fn get_variable_type(&self, _: &[String]) -> Option<DataType> {
        None
    }

    fn options(&self) -> &ConfigOptions {
        &self.options
    }

    fn udf_names(&self) -> Vec<String> {
        names(&FUNCTIONS.scalar)
    }

    fn higher_order_function_names(&self) -> Vec<String> {
        Vec::new()
    }

    fn udaf_names(&self) -> Vec<String> {
        names(&FUNCTIONS.aggregate)
    }

    fn udwf_names(&self) -> Vec<String> {
        names(&FUNCTIONS.window)
    }
}
