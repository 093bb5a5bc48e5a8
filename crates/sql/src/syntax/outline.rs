//! The faults that show without any data: in the syntax, and in the names of tables, parameters and functions.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{self, Expr, Ident, Query, TableFactor, Visit, Visitor};
use effortlab_table::Value;
use effortlab_text::suggest;

use super::{lower::target, names::no_table, nodes::joined};
use super::{parse, proceed, replaced, visited, with_deep_stack};
use crate::SqlError;

/// The tables and parameters that a query names.
#[derive(Default)]
pub struct Outline {
    tables: Vec<Ident>,
    /// The names that `with` gives.
    steps: Vec<String>,
    parameters: Vec<Ident>,
}

impl Outline {
    pub fn of(text: &str) -> Result<Self, SqlError> {
        with_deep_stack(|| Self::of_tree(&parse(text)?))
    }

    pub(crate) fn of_tree(tree: &Query) -> Result<Self, SqlError> {
        let mut outline = Self::default();
        visited(tree.visit(&mut outline)).map(|()| outline)
    }

    /// Whether the query has the parameter `:name`.
    pub fn has_parameter(&self, name: &str) -> bool {
        self.parameters
            .iter()
            .any(|own| own.value.strip_prefix(':') == Some(name))
    }

    /// Whether the query reads a table of this name.
    pub fn reads(&self, name: &str) -> bool {
        self.tables
            .iter()
            .any(|own| own.value.eq_ignore_ascii_case(name))
    }

    /// An error for each table and parameter that is not among these.
    pub fn unknown_names(
        &self,
        inputs: &[&str],
        parameters: &BTreeMap<String, Value>,
    ) -> Vec<SqlError> {
        let known = || {
            inputs
                .iter()
                .copied()
                .chain(self.steps.iter().map(String::as_str))
        };
        let tables = self
            .tables
            .iter()
            .filter(|table| !known().any(|name| name.eq_ignore_ascii_case(&table.value)));
        let tables = tables.map(|table| no_table(table, known()));
        let unknown = |written: &Ident| {
            let hint = match written.value.strip_prefix(':') {
                Some(name) if parameters.contains_key(name) => return None,
                Some(name) => match suggest::nearest(name, parameters.keys().map(String::as_str)) {
                    Some(near) => format!("did you mean `:{near}`?"),
                    None => format!("add `parameters: {{{name}: …}}`"),
                },
                None => "write a parameter as `:name`".to_owned(),
            };
            Some(
                SqlError::new(
                    format!("`{}` is not among `parameters`", written.value),
                    hint,
                )
                .at(written.span),
            )
        };
        tables
            .chain(self.parameters.iter().filter_map(unknown))
            .collect()
    }
}

impl Visitor for Outline {
    type Break = SqlError;

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<SqlError> {
        let steps = query.with.iter().flat_map(|with| &with.cte_tables);
        self.steps
            .extend(steps.map(|step| step.alias.name.value.clone()));
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, table: &TableFactor) -> ControlFlow<SqlError> {
        if let TableFactor::Table { name, args, .. } = table {
            if let Some(arguments) = args {
                proceed(replaced::check(&joined(name), arguments.args.len()))?;
            }
            self.tables.push(joined(name));
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expression: &Expr) -> ControlFlow<SqlError> {
        match expression {
            Expr::Value(ast::ValueWithSpan {
                value: ast::Value::Placeholder(name),
                span,
            }) => {
                self.parameters.push(Ident::with_span(*span, name));
            }
            Expr::Function(call) => {
                let arguments = match &call.args {
                    ast::FunctionArguments::List(list) => list.args.len(),
                    _ => 0,
                };
                proceed(replaced::check(&joined(&call.name), arguments))?;
            }
            Expr::Cast { data_type, .. } => {
                proceed(
                    target(data_type)
                        .map(drop)
                        .map_err(|error| error.at(ast::Spanned::span(expression))),
                )?;
            }
            _ => proceed(replaced::check_operator(expression))?,
        }
        ControlFlow::Continue(())
    }
}
