//! Starts a worker afresh, and the messages that every worker understands.

use std::path::Path;

use bytes::Bytes;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value as Json, json};

use super::call::Code;
use crate::program::connection::Connection;
use crate::program::{ProgramError, Supervisor, process::TRACE_VARIABLE, trail::Trail};

pub(super) const PYTHON: &str = "python3";

const BOOTSTRAP: &str = "\
import sys
if sys.version_info < (3, 10):
    sys.exit('effortlab needs Python 3.10 or later, and %s is older' % sys.executable)
sys.path[:] = sys.argv[1:] + [entry for entry in sys.path if entry]
del sys.argv[1:]
from effortlab._worker.main import main
main()";

/// A worker's message.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Message {
    Done(Json),
    Failed(String),
    /// The user's code asks for the scores that the model of this name gives to a table.
    Score(String),
    /// Likewise for the chances of being accepted.
    Accepts(String),
    /// A debugger asks for a line of input.
    Input(()),
}

pub(super) fn start(
    env: &[String],
    is_debugged: bool,
    supervisor: &Supervisor,
) -> Result<Connection, ProgramError> {
    let environment = &supervisor.environment;
    let (own, trail) = (environment.folder(true)?, Trail::new(environment, PYTHON)?);
    let mut command = environment.command(PYTHON, own.path(), env)?;
    command.args(["-c", BOOTSTRAP]).arg(own.path());
    command.env(
        TRACE_VARIABLE,
        trail.tracer_settings(environment, own.path()),
    );
    // The order of a set, and that of a sum on several threads, must be the same in every run.
    for (name, value) in [
        ("PYTHONHASHSEED", "0"),
        ("OMP_NUM_THREADS", "1"),
        ("MPLBACKEND", "agg"),
    ] {
        let is_passed = name == "OMP_NUM_THREADS" || env.iter().any(|own| own == name);
        if !is_passed || std::env::var_os(name).is_none() {
            command.env(name, value);
        }
    }
    Connection::start(&mut command, trail, is_debugged)
}

/// The request that moves a worker to a folder, and has it import the code.
pub(super) fn enter(
    connection: &mut Connection,
    code: &Code,
    scratch: &Path,
    supervisor: &Supervisor,
) -> Json {
    let environment = &supervisor.environment;
    connection.trail.modules = Some(code.folder().to_owned());
    json!({
        "do": "enter",
        "scratch": scratch.to_string_lossy(),
        "base": environment.base.to_string_lossy(),
        "folder": environment.path_of(code.folder()).to_string_lossy(),
        "trace": connection.trail.tracer_settings(environment, scratch),
        "log": connection.trail.log_path().to_string_lossy(),
        "calls": code.calls(),
        "debug": supervisor.is_debugged(),
    })
}

/// A message as it is sent.
pub(super) fn pack(head: &Json, parts: Vec<Bytes>) -> Vec<Bytes> {
    [head.to_string().into()].into_iter().chain(parts).collect()
}

/// A message that was received, and its other parts.
pub(super) fn unpack(parts: Vec<Bytes>) -> Result<(Message, Vec<Bytes>), ProgramError> {
    let mut parts = parts.into_iter();
    let head = serde_json::from_slice(&parts.next().unwrap_or_default()).map_err(unreadable)?;
    Ok((head, parts.collect()))
}

pub(super) fn typed<T: DeserializeOwned>(result: Json) -> Result<T, ProgramError> {
    serde_json::from_value(result).map_err(unreadable)
}

fn unreadable(error: serde_json::Error) -> ProgramError {
    ProgramError::Python(format!("what Python gave back cannot be read: {error}"))
}
