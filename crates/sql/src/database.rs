//! An SQLite database in memory that holds a query's inputs, and allows nothing but reading them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use rusqlite::config::DbConfig;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::{Connection, Error, ErrorCode, OpenFlags, Statement, limits::Limit};

use super::inputs::{self, Lookup, Names, quoted};
use super::stop::{MAX_ROW_BYTES, ReadError, runaway, too_large};
use super::{Query, SqlError, aggregates, dates, explain::explain, math, tokens::Token};
use effortlab_table::Table;

/// How many steps pass between two looks at the limits and at Ctrl-C.
const POLL_STEPS: u16 = 1_000;

/// With temporary files, which [`connect`] keeps in memory, SQLite sorts in runs that fit the processor's cache.
const WITH_FILES: &str = "pragma temp_store = file";
/// A sort that outgrows such a file has to do without, which takes longer and gives the same order.
const WITHOUT_FILES: &str = "pragma temp_store = memory";
const MAX_FILE_BYTES: u64 = 1 << 30;

/// The memory that all running queries may use, as SQLite counts its use only for the whole process.
static ALLOWED_BYTES: AtomicU64 = AtomicU64::new(0);

pub(super) struct Database<'a> {
    connection: Connection,
    query: &'a Query<'a>,
    tokens: &'a [Token<'a>],
    /// The steps of the latest statement.
    steps: Arc<AtomicU64>,
    has_unreadable_date: Arc<AtomicBool>,
    /// Whether a statement was stopped by Ctrl-C, or for memory that other queries may have a part in. Another run might not be.
    pub was_cut_short: bool,
    /// Its part of [`ALLOWED_BYTES`].
    allowed_bytes: u64,
}

impl Drop for Database<'_> {
    fn drop(&mut self) {
        ALLOWED_BYTES.fetch_sub(self.allowed_bytes, Relaxed);
    }
}

impl<'a> Database<'a> {
    pub fn open(
        query: &'a Query<'a>,
        tokens: &'a [Token<'a>],
        lookups: Vec<Lookup>,
    ) -> Result<Self, SqlError> {
        let explain = |error| explain(error, tokens, query.inputs);
        let connection = connect().map_err(explain)?;
        let allowed_bytes = query.limits.bytes.min(1 << 50);
        ALLOWED_BYTES.fetch_add(allowed_bytes, Relaxed);
        let mut database = Self {
            connection,
            query,
            tokens,
            steps: Arc::default(),
            has_unreadable_date: Arc::default(),
            was_cut_short: false,
            allowed_bytes,
        };
        database.fill(&lookups).map_err(explain)?;
        Ok(database)
    }

    fn fill(&mut self, lookups: &[Lookup]) -> rusqlite::Result<()> {
        let connection = &mut self.connection;
        math::register(connection)?;
        aggregates::register(connection)?;
        dates::register(connection, &self.has_unreadable_date)?;
        let cancel = Arc::clone(self.query.cancel);
        connection.progress_handler(POLL_STEPS.into(), Some(move || cancel.load(Relaxed)))?;
        connection.execute_batch("pragma page_size = 16384; pragma journal_mode = off; begin")?;
        let names = Names::of(self.tokens);
        for (name, table) in self.query.inputs {
            inputs::load(connection, name, table, &names)?;
        }
        connection.execute_batch("commit")?;
        // Left to itself, SQLite may index the larger side of a join.
        for (input, keys) in lookups {
            // Without a journal, a write that fails cannot be tried again.
            let fits = 2 * inputs::size(input.1) < MAX_FILE_BYTES;
            connection.execute_batch(if fits { WITH_FILES } else { WITHOUT_FILES })?;
            inputs::index(connection, *input, keys, &names)?;
        }
        connection.execute_batch(WITH_FILES)?;
        connection.execute_batch("analyze")?;
        connection.authorizer(Some(authorize))
    }

    /// Prepares a statement, binds the query's parameters, and lets `read` step through it within the limits.
    pub fn select<T>(
        &mut self,
        text: &str,
        max_steps: u64,
        read: impl Fn(&mut Statement) -> Result<T, ReadError>,
    ) -> Result<T, SqlError> {
        let result = match self.attempt(text, max_steps, &read) {
            Err(ReadError::Sqlite(error))
                if error.sqlite_error_code() == Some(ErrorCode::DiskFull) =>
            {
                (self.give_up_temporary_files())
                    .map_err(ReadError::from)
                    .and_then(|()| self.attempt(text, max_steps, &read))
            }
            other => other,
        };
        result.map_err(|error| match error {
            ReadError::Result(error) => error,
            ReadError::Sqlite(error)
                if error.sqlite_error_code() != Some(ErrorCode::OperationInterrupted) =>
            {
                explain(error, self.tokens, self.query.inputs)
            }
            _ if self.query.cancel.load(Relaxed) => {
                self.was_cut_short = true;
                SqlError {
                    message: "interrupted".to_owned(),
                    hint: None,
                    offset: None,
                }
            }
            _ if self.steps() > max_steps => {
                runaway(&format!("has taken {max_steps} steps"), "max_steps")
            }
            _ => {
                self.was_cut_short = true;
                too_large("needs", self.query.limits.bytes)
            }
        })
    }

    fn attempt<T>(
        &mut self,
        text: &str,
        max_steps: u64,
        read: impl Fn(&mut Statement) -> Result<T, ReadError>,
    ) -> Result<T, ReadError> {
        self.steps.store(0, Relaxed);
        let (steps, cancel) = (Arc::clone(&self.steps), Arc::clone(self.query.cancel));
        let must_stop = move || {
            steps.fetch_add(POLL_STEPS.into(), Relaxed) >= max_steps
                || cancel.load(Relaxed)
                || memory_used() > ALLOWED_BYTES.load(Relaxed)
        };
        (self.connection).progress_handler(POLL_STEPS.into(), Some(must_stop))?;
        let mut statement = self.connection.prepare(text)?;
        for index in 1..=statement.parameter_count() {
            // One that is left unbound would be null.
            let written = statement.parameter_name(index).unwrap_or("?");
            let value =
                (written.strip_prefix(':')).and_then(|name| self.query.parameters.get(name));
            let value = value.ok_or_else(|| Error::InvalidParameterName(written.to_owned()))?;
            statement.raw_bind_parameter(index, inputs::parameter(value))?;
        }
        read(&mut statement)
    }

    fn give_up_temporary_files(&mut self) -> rusqlite::Result<()> {
        (self.connection).authorizer(None::<fn(AuthContext) -> Authorization>)?;
        self.connection.execute_batch(WITHOUT_FILES)?;
        self.connection.authorizer(Some(authorize))
    }

    /// The steps that the latest statement took.
    pub fn steps(&self) -> u64 {
        self.steps.load(Relaxed)
    }

    /// A warning, if a date function was given something that it cannot read.
    pub fn unreadable_dates(&self) -> Option<String> {
        let warning = "a date function was given a value or modifier that it cannot read, \
            or a number such as 2026, which to it is a day BC; dates are written `2026-03-31`, with or without a time";
        (self.has_unreadable_date.load(Relaxed)).then(|| warning.to_owned())
    }
}

#[allow(unsafe_code)]
fn memory_used() -> u64 {
    // SAFETY: the call takes no argument and reads a counter under SQLite's own lock. `rusqlite` does not wrap it.
    unsafe { libsqlite3_sys::sqlite3_memory_used() }.unsigned_abs()
}

fn connect() -> rusqlite::Result<Connection> {
    // Under `memdb` the temporary files are in memory too, so they count towards the limit and no row reaches the disk.
    let connection =
        Connection::open_with_flags_and_vfs(":memory:", OpenFlags::default(), "memdb")?;
    // By default SQLite takes a misspelt "column" for the text 'column'.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
    connection.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
    connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, MAX_ROW_BYTES)?;
    Ok(connection)
}

/// Allows a `select` of the inputs, without what depends on the time, on chance or on the connection.
fn authorize(context: AuthContext) -> Authorization {
    const REFUSED_FUNCTIONS: [&str; 9] = [
        "random",
        "current_",
        "sqlite_",
        "load_extension",
        "changes",
        "total_changes",
        "last_insert_rowid",
        "fts",
        "rtree",
    ];
    let starts = |name: &str, prefixes: &[&str]| {
        let name = name.to_ascii_lowercase();
        prefixes.iter().any(|prefix| name.starts_with(prefix))
    };
    let is_allowed = match context.action {
        AuthAction::Select | AuthAction::Recursive => true,
        AuthAction::Function { function_name } => !starts(function_name, &REFUSED_FUNCTIONS),
        AuthAction::Read { table_name, .. } => {
            !starts(table_name, &["sqlite_", "pragma_", "dbstat"])
        }
        _ => false,
    };
    match is_allowed {
        true => Authorization::Allow,
        false => Authorization::Deny,
    }
}

/// A fault in the syntax, or a table that is not among `inputs`.
pub(super) fn check_syntax(text: &str, tokens: &[Token], inputs: &[&str]) -> Option<SqlError> {
    let prepare = || {
        let mut connection = connect()?;
        for name in inputs {
            connection.execute_batch(&format!("create table {} (unknown)", quoted(name)))?;
        }
        connection.authorizer(Some(authorize))?;
        connection.prepare(text).map(drop)
    };
    let empty = Table::default();
    let inputs = Vec::from_iter(inputs.iter().map(|name| (*name, &empty)));
    let error = explain(prepare().err()?, tokens, &inputs);
    // The columns are not known yet, so any other fault may follow from that.
    let certain = [
        "syntax error",
        "unrecognized token",
        "incomplete input",
        "no such table",
        "not authorized",
    ];
    (certain.iter().any(|sign| error.message.contains(sign))).then_some(error)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A newer SQLite may bring more such functions.
    #[test]
    fn every_function_that_sqlite_calls_nondeterministic_is_refused() {
        let mut connection = connect().unwrap();
        let deterministic = libsqlite3_sys::SQLITE_DETERMINISTIC;
        let listing = format!(
            "select name, narg from pragma_function_list where type = 's' and not flags & {deterministic}"
        );
        let mut statement = connection.prepare(&listing).unwrap();
        let rows = statement.query_map([], |row| Ok((row.get(0)?, row.get(1)?)));
        let functions: Vec<(String, i32)> = rows.unwrap().map(Result::unwrap).collect();
        drop(statement);
        assert!(functions.iter().any(|(name, _)| name == "random"));
        connection.authorizer(Some(authorize)).unwrap();
        // Those of full-text search, if it is compiled, work only on its own tables.
        let of_search = [
            "match",
            "snippet",
            "offsets",
            "matchinfo",
            "optimize",
            "bm25",
            "highlight",
        ];
        for (name, arguments) in functions {
            let arguments = vec!["1"; arguments.max(0) as usize].join(",");
            let call = format!("select {}({arguments})", quoted(&name));
            let error = connection
                .prepare(&call)
                .err()
                .map(|error| error.to_string());
            let is_refused = error.is_some_and(|error| error.contains("not authorized"));
            assert!(is_refused || of_search.contains(&name.as_str()), "{call}");
        }
    }
}
