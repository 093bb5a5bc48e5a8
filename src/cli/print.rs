//! Data goes to stdout, messages to stderr, and a closed pipe is no crash.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use serde::Serialize;

use super::{Exit, Failure};
use effortlab_engine::plan::Warning;
use effortlab_pipeline::language::Fault;
pub use effortlab_text::number::counted;
use effortlab_text::printable;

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
    // Written as JSON's escapes, these read back the same, but no terminal or CI runner acts on them.
    let mut escaped = String::with_capacity(text.len() + 1);
    for c in text.chars() {
        let ends_command = c == '[' && (escaped.ends_with("##") || escaped.ends_with("##vso"));
        match ends_command || (c != '\n' && printable::is_active(c)) {
            true => escaped += &format!("\\u{:04x}", u32::from(c)),
            false => escaped.push(c),
        }
    }
    data(escaped + "\n")
}

/// Text of several lines, on which no terminal or CI runner acts.
pub fn escape_controls(text: &str) -> String {
    printable::lines(text)
}

/// Prints one line, whatever the text holds.
pub fn message(text: impl Display) {
    drop(io::stderr().write_all((printable::line(&text.to_string()) + "\n").as_bytes()));
}

/// Prints a plan's warnings, each with its line.
pub fn warnings(warnings: &[Warning]) {
    const SHOWN: usize = 50;
    for warning in warnings.iter().take(SHOWN) {
        let place = warning.fault.places.first();
        let place = place.map_or(String::new(), |(span, _)| format!("{span}: "));
        message(format_args!("warning: {place}{warning}"));
    }
    if warnings.len() > SHOWN {
        let more = warnings.len() - SHOWN;
        message(format_args!(
            "and {more} more, which `validate --json` lists"
        ));
    }
}

/// Prints why a command failed, and gives its exit code.
pub fn failure(failure: Failure) -> Exit {
    let faults = failure.faults.sorted();
    faults.iter().copied().for_each(fault);
    if failure.faults.is_full() {
        message(format_args!(
            "{} errors; the checking stopped there",
            faults.len()
        ));
    } else if faults.len() > 1 {
        message(format_args!("{} errors", faults.len()));
    }
    failure.exit
}

pub fn fault(fault: &Fault) {
    let colour = io::stderr().is_terminal()
        && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    drop(writeln!(io::stderr(), "{}\n", fault.render(colour)));
}
