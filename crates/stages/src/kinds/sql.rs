//! The `sql` stage: a query on other stages' tables.

use std::collections::BTreeMap;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use effortlab_pipeline::kind::{
    Context, Input, Output, Outputs, Port, Shape, Stage, StageError, metrics,
};
use effortlab_pipeline::language::Verbatim;
use effortlab_sql::{self as sql, Limits, Query, SqlError};
use effortlab_table::{Value, population::Weighting};

/// Runs one `select` in SQLite's dialect: joins, derived columns, dates, reshaping and aggregates.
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
    /// The most steps that SQLite may take. The default is a billion, plus a thousand for each row of the inputs.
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
    /// Rows with the columns `metric` and `value`, and any others that metrics have. Claims, reports and locks read them as they do built-in metrics.
    Metrics,
}

impl Stage for Sql {
    const KIND: &'static str = "sql";
    const VERSION: u32 = 3;
    const PORTS: &'static [Port] = &[Port::many("inputs")];
    const EARLY: bool = true;
    const VERBATIM: &'static [Verbatim] = &[Verbatim::Query("query")];

    fn outputs(&self) -> Vec<Output> {
        vec![match self.output {
            Form::Table => Output::new("table", Shape::Table),
            Form::Metrics => Output::new("metrics", Shape::Metrics),
        }]
    }

    fn check(&self) -> Vec<StageError> {
        let inputs = Vec::from_iter(self.inputs.keys().map(String::as_str));
        let errors = sql::check(&self.query, &inputs, &self.parameters);
        let unused = self
            .parameters
            .keys()
            .filter(|name| !sql::has_parameter(&self.query, name));
        let unused = unused.map(|name| {
            StageError::new(format!("the query has no `:{name}`"))
                .at(format!("parameters.{name}"))
                .hint("use the parameter, without quotes, or remove it")
        });
        errors.into_iter().map(in_query).chain(unused).collect()
    }

    fn unread(&self) -> Vec<StageError> {
        let unread = |name: &String| {
            let is_unread = !sql::mentions(&self.query, name);
            StageError::idle(
                is_unread,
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
            cancel: &context.cancel,
        };
        let raise = |doubt| context.raise(doubt).map_err(|error| error.at("query"));
        raise(query.doubt())?;
        let mut answer = query.run().map_err(in_query)?;
        let lost;
        (answer.table, lost) = query.pass_doubts_on(answer.table);
        raise(lost)?;
        if !inputs.is_empty() {
            let mut rows = inputs
                .iter()
                .map(|(name, table)| format!("{name} {}", table.rows()));
            context.note("rows in", rows.join(", "));
        }
        answer
            .joins
            .iter()
            .for_each(|join| context.note("join", join));
        context.note("rows out", answer.table.rows());
        answer
            .warnings
            .into_iter()
            .for_each(|warning| context.warn(warning));
        let mut passed_on = Vec::new();
        for (name, table) in &inputs {
            match Weighting::of(table) {
                Some(weighting) if answer.table.get(&weighting.column).is_some() => {
                    passed_on.push(weighting)
                }
                Some(Weighting { column, .. }) if !sql::mentions(&self.query, &column) => context
                    .warn(format!(
                        "`{name}` is weighted by `{column}`, which the query does not name; \
                         use it in sums, or pass it on"
                    )),
                _ => {}
            }
        }
        Ok(vec![match self.output {
            Form::Table => match passed_on.into_iter().all_equal_value() {
                Ok(weighting) => {
                    context.note("weighted by", &weighting.column);
                    ("table".to_owned(), weighting.mark(answer.table))
                }
                Err(_) => ("table".to_owned(), answer.table),
            },
            Form::Metrics => {
                raise(answer.table.any_doubt())?;
                let table = metrics::conform(&answer.table).map_err(|error| error.at("output"))?;
                ("metrics".to_owned(), table)
            }
        }])
    }
}

fn in_query(error: SqlError) -> StageError {
    StageError {
        message: error.message,
        place: Some("query".to_owned()),
        hint: error.hint,
        offset: error.offset,
        doubt: None,
    }
}
