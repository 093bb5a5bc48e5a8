//! One SQL query on tables, run by DataFusion in memory.
//!
//! The query sees its inputs and parameters and nothing else, and runs on one thread, so equal ones give equal bits.
//!
//! | step | module |
//! |---|---|
//! | parse the text, and resolve its names | `syntax` |
//! | give it types, with our own `functions` | `plan` |
//! | run it within its limits | `execute` |
//! | find what could make its result mislead | `doubts` |

mod doubts;
mod error;
mod execute;
mod expression;
mod functions;
mod operator;
mod plan;
mod syntax;

use std::collections::BTreeMap;
use std::sync::{Arc, atomic::AtomicBool};

use effortlab_doubt::Doubt;
use effortlab_table::{Table, Value, population::Roles};

pub use error::SqlError;
pub use expression::evaluate;
pub use syntax::Outline;

use execute::Engine;
use plan::Plan;

/// A query with all that it reads.
pub struct Query<'a> {
    pub text: &'a str,
    pub inputs: &'a [(&'a str, &'a Table)],
    pub parameters: &'a BTreeMap<String, Value>,
    pub limits: Limits,
    pub cancel: &'a Arc<AtomicBool>,
}

/// Where a runaway query is stopped.
#[derive(Clone, Copy)]
pub struct Limits {
    /// The memory that the query may work in, and likewise the size of the result.
    pub bytes: u64,
    /// The rows that all operations may give together, which count the same on every machine.
    pub steps: u64,
}

/// A query's result, with what its author should know about it.
pub struct Answer {
    /// The rows, with their weighting and the doubts that travel on.
    pub table: Table,
    /// The roles of the first population that the query reads.
    pub roles: Option<Roles>,
    /// How the keys of each join match.
    pub joins: Vec<String>,
    /// The doubts that bear on the result itself.
    pub doubts: Vec<Doubt>,
}

impl Limits {
    /// Far above what joining and aggregating these tables takes, and far below what their product does.
    pub fn for_inputs(inputs: &[(&str, &Table)]) -> Self {
        let tables = || inputs.iter().map(|(_, table)| *table);
        Self {
            bytes: (1 << 30) + 10 * tables().map(|table| table.memory() as u64).sum::<u64>(),
            steps: 1_000_000_000 + 1_000 * tables().map(|table| table.rows() as u64).sum::<u64>(),
        }
    }
}

impl Query<'_> {
    pub fn run(&self) -> Result<Answer, SqlError> {
        syntax::with_deep_stack(|| {
            let plan = Plan::of(syntax::parse(self.text)?, self)?;
            let engine = Engine::new(self)?;
            let table = engine.table(&plan)?;
            Ok(doubts::review(self, &plan, &engine, table)?)
        })
        .map_err(|error| error.explained(self.inputs))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The program ends on Ctrl-C even if a task does not, so only here does it show that the query stops.
    #[test]
    fn a_cancelled_query_stops() {
        let query = Query {
            text: "with recursive n(x) as (values (1) union all select x + 1 from n) select count(*) from n",
            inputs: &[],
            parameters: &BTreeMap::new(),
            limits: Limits {
                bytes: 1 << 30,
                steps: u64::MAX,
            },
            cancel: &Arc::new(AtomicBool::new(true)),
        };
        assert_eq!(query.run().err().unwrap().message, "interrupted");
    }
}
