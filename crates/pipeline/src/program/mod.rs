//! Runs outside programs and the user's own Python.
//!
//! A program gets a scratch folder that holds copies of its declared files, and sees only the declared
//! environment variables beside a few basic ones. What else it uses is found as it runs, and recorded with its result.
//!
//! | lasts for | type |
//! |---|---|
//! | a run | [`Environment`], with the warm Python workers and the states of dependencies |
//! | a task | [`Supervisor`] |
//! | a process | an [`Invocation`], a [`Server`] or a [`python::Worker`] |

mod connection;
mod dependency;
mod environment;
mod process;
pub mod python;
mod scratch;
mod server;
mod sigcont;
mod states;
mod supervisor;
mod timeout;
mod trail;

pub use dependency::{Dependencies, Dependency};
pub use environment::{Environment, Package};
pub use process::Invocation;
pub use scratch::{Scratch, files_of, inside, is_files};
pub use server::{Server, decode, encode};
#[cfg(unix)]
pub use sigcont::SIGCONT_RECEIVED;
pub use supervisor::{Audience, KEPT_FOLDER, KEPT_LOG, Supervisor};
pub use timeout::Timeout;

use std::sync::{Mutex, MutexGuard, PoisonError};

use itertools::Itertools;

use environment::find_on_path;

use effortlab_table::{TableError, read::ReadError};

/// How often a running program is checked for its time limit and an interruption.
const POLL_INTERVAL: std::time::Duration = std::time::Duration::from_millis(25);

/// Why a program gave no result.
#[derive(Debug, thiserror::Error)]
pub enum ProgramError {
    #[error(
        "`{program}` could not be started: {cause}; a program is found on PATH, by an absolute path, or as `./NAME` among `files`"
    )]
    Start {
        program: String,
        cause: std::io::Error,
    },
    #[error("`{program}` {termination}{}", last_lines(log))]
    Failed {
        program: String,
        termination: Termination,
        log: String,
    },
    /// An exception with its traceback, or a mistake in how the user's Python is called.
    #[error("{0}")]
    Python(String),
    #[error("the program ended without writing `{0}` in its working folder")]
    NoOutput(String),
    #[error("the program's `{name}` cannot be read: {cause}")]
    BadOutput { name: String, cause: Box<ReadError> },
    #[error("`{0}` is not a path inside the program's working folder")]
    Outside(String),
    #[error("`{name}` in the program's working folder: {cause}")]
    Io { name: String, cause: std::io::Error },
    #[error(transparent)]
    Table(#[from] TableError),
}

/// How a program ended unsuccessfully.
#[derive(Debug, thiserror::Error)]
pub enum Termination {
    #[error("failed with {0}")]
    Status(std::process::ExitStatus),
    #[error("was stopped after {0}; raise `timeout` if it needs longer")]
    TimedOut(Timeout),
    #[error("gave no reply: {0}")]
    NoReply(std::io::Error),
    #[error("was interrupted")]
    Cancelled,
}

impl ProgramError {
    fn at_start(program: &str) -> impl Fn(std::io::Error) -> Self + Copy {
        |cause| Self::Start {
            program: program.to_owned(),
            cause,
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn last_lines(log: &str) -> String {
    const SHOWN: usize = 20;
    match log.trim_end() {
        "" => String::new(),
        log => format!("; it last printed:\n{}", log.lines().tail(SHOWN).join("\n")),
    }
}
