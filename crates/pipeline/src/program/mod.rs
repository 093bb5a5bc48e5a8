//! Runs outside programs, for the `command` stage and for command models.
//!
//! A program gets a scratch folder that holds copies of its declared files, and sees only the declared
//! environment variables beside a few basic ones. What is not declared, and so not in a task's key,
//! then cannot change the result unnoticed.

mod process;
mod scratch;
mod server;
mod settings;
mod sigcont;

pub use process::Invocation;
pub use scratch::{Scratch, files_of, inside, is_files};
pub use server::Server;
pub use settings::{
    DeclaredFile, Timeout, check, check_run, copies, sources, undeclared_scripts, untracked,
};
#[cfg(unix)]
pub use sigcont::SIGCONT_RECEIVED;

use itertools::Itertools;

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
    /// What the program printed before it failed.
    pub fn log(&self) -> &str {
        if let Self::Failed { log, .. } = self {
            log
        } else {
            ""
        }
    }
}

fn last_lines(log: &str) -> String {
    const SHOWN: usize = 20;
    match log.trim_end() {
        "" => String::new(),
        log => format!("; it last printed:\n{}", log.lines().tail(SHOWN).join("\n")),
    }
}
