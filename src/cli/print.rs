//! Data goes to stdout, messages to stderr, and a closed pipe is no crash.

use std::io::{self, IsTerminal, Write};
use std::{borrow::Cow, fmt::Display};

use serde::Serialize;

use super::{Exit, Failure};
pub use crate::report::number::counted;
use crate::spec::Fault;

pub fn data(bytes: impl AsRef<[u8]>) -> Result<(), Failure> {
    let mut stdout = io::stdout().lock();
    match stdout
        .write_all(bytes.as_ref())
        .and_then(|()| stdout.flush())
    {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::failed(format!("cannot write the output: {error}")))
        }
        _ => Ok(()),
    }
}

pub fn json(value: &impl Serialize) -> Result<(), Failure> {
    let text =
        serde_json::to_string_pretty(value).map_err(|error| Failure::failed(error.to_string()))?;
    data(text + "\n")
}

/// Escapes the control characters that a terminal would interpret, except newlines.
pub fn escape_controls(text: &str) -> Cow<'_, str> {
    let acts = |c: char| c.is_control() && c != '\n';
    if !text.contains(acts) {
        return text.into();
    }
    let escape = |c: char| match acts(c) {
        true => c.escape_default().to_string(),
        false => c.to_string(),
    };
    text.chars().map(escape).collect()
}

pub fn message(text: impl Display) {
    drop(io::stderr().write_all(format!("{}\n", escape_controls(&text.to_string())).as_bytes()));
}

/// Prints why a command failed, and gives its exit code.
pub fn failure(failure: Failure) -> Exit {
    let faults = failure.faults.sorted();
    faults.iter().copied().for_each(fault);
    if faults.len() > 1 {
        message(format_args!("{} errors", faults.len()));
    }
    failure.exit
}

pub fn fault(fault: &Fault) {
    let colour = io::stderr().is_terminal()
        && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    drop(writeln!(io::stderr(), "{}\n", fault.render(colour)));
}
