//! The `sql` stage: a query on other stages' tables.

use std::collections::BTreeMap;

use itertools::{Itertools, chain};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use effortlab_pipeline::kind::{
    Context, Input, Output, Outputs, Port, Shape, Stage, StageError, metrics,
};
use effortlab_pipeline::language::Verbatim;
use effortlab_sql::{Answer, Limits, Outline, Query, SqlError};
use effortlab_table::population::{Population, Roles, Weighting};
use effortlab_table::{Table, Value, doubt::Use};

/// Runs one `select`: joins, derived columns, dates, reshaping and aggregates.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Sql {
    /// The tables, by the names that the query gives them.
    #[serde(default)]
    inputs: BTreeMap<String, Input>,
    /// The query. It can read only its inputs and parameters.
    query: String,
    /// A number, text or flag for each `:name` in the query.
    #[serde(default)]
    parameters: BTreeMap<String, Value>,
    /// What the result is. Default `table`.
    #[serde(default)]
    output: Form,
    /// The most memory that the query may work in, and the largest result. The default is 1 GiB plus 10 times the size of the inputs.
    #[serde(skip_serializing)]
    max_bytes: Option<u64>,
    /// The most steps that the query may take, a step being about one row in one operation. The default is a billion, plus a thousand for each row of the inputs.
    #[serde(skip_serializing)]
    max_steps: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
enum Form {
    /// Any rows and columns.
    #[default]
    Table,
    /// People, with the roles that they had in the first population that the query reads. Other columns are kept.
    Population,
    /// Rows with the columns `metric` and `value`, and any others that metrics have. Claims, reports and locks read them as they do built-in metrics.
    Metrics,
}

impl Stage for Sql {
    const KIND: &'static str = "sql";
    const VERSION: u32 = 4;
    const PORTS: &'static [Port] = &[Port::many("inputs")];
    const EARLY: bool = true;
    const VERBATIM: &'static [Verbatim] = &[Verbatim::Query("query")];

    fn outputs(&self) -> Vec<Output> {
        vec![match self.output {
            Form::Table => Output::new("table", Shape::Table).derived(),
            Form::Population => Output::new("population", Shape::Population),
            Form::Metrics => Output::new("metrics", Shape::Metrics),
        }]
    }

    fn check(&self) -> Vec<StageError> {
        let outline = match Outline::of(&self.query) {
            Ok(outline) => outline,
            Err(error) => return vec![self.in_query(error)],
        };
        let inputs = Vec::from_iter(self.inputs.keys().map(String::as_str));
        let unknown = outline.unknown_names(&inputs, &self.parameters);
        let unused = self
            .parameters
            .keys()
            .filter(|name| !outline.has_parameter(name));
        let unused = unused.map(|name| {
            StageError::new(format!("the query has no `:{name}`"))
                .at(format!("parameters.{name}"))
                .hint("use the parameter, without quotes, or remove it")
        });
        unknown
            .into_iter()
            .map(|error| self.in_query(error))
            .chain(unused)
            .collect()
    }

    fn unread(&self) -> Vec<StageError> {
        let outline = Outline::of(&self.query);
        let unread = |name: &String| {
            StageError::idle(
                outline.as_ref().is_ok_and(|outline| !outline.reads(name)),
                &[&format!("inputs.{name}")],
                "the query does not name it",
            )
        };
        self.inputs.keys().flat_map(unread).collect()
    }

    fn run(&self, context: &Context) -> Result<Outputs, StageError> {
        let inputs = Vec::from_iter(context.inputs_below("inputs"));
        let usual = Limits::for_inputs(&inputs);
        let query = Query {
            text: &self.query,
            inputs: &inputs,
            parameters: &self.parameters,
            limits: Limits {
                bytes: self.max_bytes.unwrap_or(usual.bytes),
                steps: self.max_steps.unwrap_or(usual.steps),
            },
            cancel: &context.supervisor.cancel,
        };
        let raise = |doubt| context.raise(doubt).map_err(|error| error.at("query"));
        let Answer {
            table,
            roles,
            joins,
            doubts,
        } = query.run().map_err(|error| self.in_query(error))?;
        doubts.into_iter().map(Some).try_for_each(raise)?;
        if !inputs.is_empty() {
            let mut rows = inputs
                .iter()
                .map(|(name, table)| format!("{name} {}", table.rows()));
            context.note("rows in", rows.join(", "));
        }
        joins.iter().for_each(|join| context.note("join", join));
        context.note("rows out", table.rows());
        if let Some(weighting) = Weighting::of(&table) {
            context.note("weighted by", weighting.column);
        }
        let used_as =
            |uses: &[Use]| table.doubt(table.names().cartesian_product(uses.iter().copied()));
        Ok(vec![match self.output {
            Form::Table => ("table".to_owned(), table),
            Form::Population => {
                raise(used_as(&[Use::People, Use::Unweighted]))?;
                (
                    "population".to_owned(),
                    population(&table, roles).map_err(|error| error.at("output"))?,
                )
            }
            Form::Metrics => {
                raise(used_as(&[Use::Number]))?;
                (
                    "metrics".to_owned(),
                    metrics::conform(&table).map_err(|error| error.at("output"))?,
                )
            }
        }])
    }
}

impl Sql {
    fn in_query(&self, error: SqlError) -> StageError {
        StageError {
            offset: error.offset(&self.query),
            message: error.message,
            place: Some("query".to_owned()),
            hint: error.hint,
            doubt: None,
        }
    }
}

/// A result with the roles of the people whom it was made of.
fn population(table: &Table, roles: Option<Roles>) -> Result<Table, StageError> {
    let mut roles = roles.ok_or_else(|| {
        StageError::new("the query reads no population whose roles its rows could have")
            .hint("remove `output`, and pass the table through `prepare`")
    })?;
    roles.weighting = Weighting::of(table);
    let with_roles = chain!(
        roles.label.iter().map(|label| &label.column),
        roles.attributes.iter().map(|attribute| &attribute.column),
        roles.features.iter().map(|feature| &feature.name),
        roles.weighting.iter().map(|weighting| &weighting.column),
        &roles.round,
    );
    let with_roles = Vec::from_iter(with_roles.map(String::as_str));
    if let Some(gone) = with_roles.iter().find(|name| table.get(name).is_none()) {
        return Err(
            StageError::new(format!("the result lacks `{gone}`, which has a role"))
                .hint("select it too; or remove `output`, and pass the table through `prepare`"),
        );
    }
    roles.kept = table
        .names()
        .filter(|name| !with_roles.contains(name))
        .map(String::from)
        .collect();
    let columns = table.columns().map(|(name, column)| (name, column.clone()));
    Ok(Population::new(roles, Table::new(columns)?)?.into_table())
}
