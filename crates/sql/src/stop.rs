//! Why a query is stopped before its end.

use rusqlite::Error;

use super::SqlError;

/// The longest text, or row, that a query may read or make.
pub(super) const MAX_ROW_BYTES: i32 = 16 << 20;

/// Why reading a statement's rows stopped.
pub(super) enum ReadError {
    Sqlite(Error),
    Result(SqlError),
}

impl From<Error> for ReadError {
    fn from(error: Error) -> Self {
        Self::Sqlite(error)
    }
}

/// The error for a query that `needs` or `gives` too many bytes.
pub(super) fn too_large(verb: &str, limit: u64) -> SqlError {
    runaway(&format!("{verb} over {limit} bytes"), "max_bytes")
}

pub(super) fn runaway(what: &str, setting: &str) -> SqlError {
    let hint = format!(
        "look for a join without a condition or a recursion without an end, or raise `{setting}`"
    );
    SqlError::new(format!("the query {what}, which is its limit"), hint)
}
