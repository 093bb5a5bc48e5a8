//! One SQL query on tables, run by SQLite in memory.
//!
//! The query sees its inputs and parameters and nothing else, so equal ones give equal bits.

mod aggregates;
mod casts;
mod comparisons;
mod database;
mod dates;
mod division;
mod doubts;
mod explain;
mod inputs;
mod joins;
mod math;
mod mixed_types;
mod quoting;
mod result;
mod stop;
mod tokens;
mod undefined;

use std::collections::BTreeMap;
use std::sync::{Arc, atomic::AtomicBool};

use database::Database;
use effortlab_table::{Column, Table, Value};
use tokens::{Kind, Token};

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
    /// The memory that SQLite may work in, and likewise the size of the result.
    pub bytes: u64,
    /// Instructions of SQLite's virtual machine, which count the same on every machine.
    pub steps: u64,
}

/// A query's result, with what its author should know about it.
pub struct Answer {
    pub table: Table,
    /// How the keys of each join match.
    pub joins: Vec<String>,
    pub warnings: Vec<String>,
}

/// Why a query gives no result.
#[derive(Debug)]
pub struct SqlError {
    pub message: String,
    pub hint: Option<String>,
    /// The byte of the query at which the fault lies.
    pub offset: Option<usize>,
}

impl SqlError {
    fn new(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            hint: Some(hint.into()),
            offset: None,
        }
    }

    fn at(mut self, token: &Token) -> Self {
        self.offset = Some(token.start);
        self
    }
}

impl Limits {
    /// Far above what joining and aggregating these tables takes, and far below what their product does.
    pub fn for_inputs(inputs: &[(&str, &Table)]) -> Self {
        let tables = || inputs.iter().map(|(_, table)| *table);
        Self {
            bytes: (1 << 30) + 10 * tables().map(inputs::size).sum::<u64>(),
            steps: 1_000_000_000 + 1_000 * tables().map(|table| table.rows() as u64).sum::<u64>(),
        }
    }
}

/// The faults that show without any data: in the syntax, the names of tables, and the parameters.
pub fn check(text: &str, inputs: &[&str], parameters: &BTreeMap<String, Value>) -> Vec<SqlError> {
    let tokens = tokens::split(text);
    let mut errors = Vec::new();
    let one_select = "write one `select`; name its steps with `with`";
    match tokens.first() {
        Some(first) if first.is_any(&["select", "with", "values"]) => {}
        Some(first) => return vec![SqlError::new("a query can only read", one_select).at(first)],
        None => return vec![SqlError::new("the query is empty", one_select)],
    }
    let mut after_end = tokens.iter().skip_while(|token| !token.is(";"));
    if let Some(second) = after_end.find(|token| !token.is(";")) {
        return vec![SqlError::new("a second statement starts here", one_select).at(second)];
    }
    for token in tokens.iter().filter(|token| token.kind == Kind::Parameter) {
        let message = format!("`{}` is not among `parameters`", token.text);
        match token.text.strip_prefix(':') {
            Some(name) if parameters.contains_key(name) => {}
            Some(name) => {
                let hint = match effortlab_text::suggest::nearest(
                    name,
                    parameters.keys().map(String::as_str),
                ) {
                    Some(near) => format!("did you mean `:{near}`?"),
                    None => format!("add `parameters: {{{name}: …}}`"),
                };
                errors.push(SqlError::new(message, hint).at(token));
            }
            None => errors.push(SqlError::new(message, "write a parameter as `:name`").at(token)),
        }
    }
    errors.extend(casts::unknown_types(&tokens));
    errors.extend(database::check_syntax(text, &tokens, inputs));
    errors
}

/// Whether the query has the parameter `:name`.
pub fn has_parameter(text: &str, name: &str) -> bool {
    let is_it = |token: &Token| token.kind == Kind::Parameter && token.text[1..] == *name;
    tokens::split(text).iter().any(is_it)
}

/// Whether the query has this name in it, as it must to read a table of that name.
pub fn mentions(text: &str, name: &str) -> bool {
    tokens::split(text).iter().any(|token| token.may_name(name))
}

impl Query<'_> {
    /// Runs a query that has passed [`check`].
    pub fn run(&self) -> Result<Answer, SqlError> {
        let tokens = tokens::split(self.text);
        let joins = joins::find(self, &tokens);
        let mut database = Database::open(self, &tokens, joins::lookups(&joins))?;
        let (table, mut warnings) = self.select(&mut database)?;
        let rows: usize = self.inputs.iter().map(|(_, table)| table.rows()).sum();
        let counting_steps = 10 * database.steps() + 300 * rows as u64 + 10_000_000;
        warnings.extend(database.unreadable_dates());
        warnings.extend(division::warning(self, &tokens, &mut database, &table)?);
        let mut notes = Vec::new();
        for join in &joins {
            let (note, of_join) = join.describe(self, &mut database, counting_steps)?;
            notes.push(note);
            warnings.extend(of_join);
        }
        drop(database);
        warnings.extend(undefined::warnings(self, &tokens, &table)?);
        warnings.extend(quoting::warnings(self, &tokens));
        warnings.extend(mixed_types::warnings(self, &tokens));
        warnings.extend(casts::warnings(self, &tokens));
        Ok(Answer {
            table,
            joins: notes,
            warnings,
        })
    }

    fn select(&self, database: &mut Database) -> Result<(Table, Vec<String>), SqlError> {
        database.select(self.text, self.limits.steps, |statement| {
            result::collect(statement, self.limits.bytes)
        })
    }

    /// The line of the query that a token is on, from 1.
    fn line_of(&self, token: &Token) -> usize {
        self.text[..token.start].matches('\n').count() + 1
    }

    /// The inputs' columns that the token at `index` may mean, unless the query gives something else that name.
    fn columns_named(&self, tokens: &[Token], index: usize) -> Vec<&Column> {
        let Some(name) = tokens.get(index).and_then(Token::name) else {
            return Vec::new();
        };
        let is_other = tokens
            .get(index + 1)
            .is_some_and(|next| next.is_any(&["(", "."]));
        if is_other || tokens::aliases(tokens, index).next().is_some() {
            return Vec::new();
        }
        let columns = self
            .inputs
            .iter()
            .filter_map(|(_, table)| column(table, &name));
        columns.collect()
    }
}

/// A column by name, whose case SQL ignores.
fn column<'a>(table: &'a Table, name: &str) -> Option<&'a Column> {
    let found = table
        .columns()
        .find(|(own, _)| own.eq_ignore_ascii_case(name));
    found.map(|(_, column)| column)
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
