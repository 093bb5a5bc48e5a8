//! Data goes to stdout, messages to stderr, and a closed pipe is no crash.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use serde::Serialize;

use super::{Exit, Failure, exit::fault_json};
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
    let text = serde_json::to_string_pretty(value).map_err(Failure::failed)?;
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

/// Whether anybody may read what is printed, as in the log of a public repository's CI.
pub fn is_public() -> bool {
    std::env::var_os("EFFORTLAB_PUBLIC_LOG")
        .is_some_and(|value| !value.is_empty() && value != "false")
}

/// Whether `--events` was given.
pub static AS_EVENTS: AtomicBool = AtomicBool::new(false);

/// What a line on standard error is, for programs that read them under `--events`.
#[derive(Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Line {
    Message,
    Warning,
    Log,
    /// A task or the whole run has ended.
    Progress {
        done: usize,
        total: usize,
    },
    /// The fields are those of `validate --json`.
    Error(serde_json::Value),
}

impl Line {
    /// Prints the text on one line, whatever it holds.
    pub fn print(self, text: impl Display) {
        let text = text.to_string();
        let shown = match self {
            Self::Warning => printable::line(&format!("warning: {text}")),
            _ => printable::line(&text),
        };
        if !self.print_event(&shown) {
            drop(io::stderr().write_all((shown + "\n").as_bytes()));
        }
    }

    /// Prints one line of JSON if `--events` was given, and tells whether it was.
    fn print_event(self, text: &str) -> bool {
        let as_events = AS_EVENTS.load(Ordering::Relaxed);
        if as_events {
            let mut event = serde_json::json!(self);
            event["text"] = text.into();
            drop(io::stderr().write_all(format!("{event}\n").as_bytes()));
        }
        as_events
    }
}

pub fn message(text: impl Display) {
    Line::Message.print(text);
}

pub fn warning(text: impl Display) {
    Line::Warning.print(text);
}

/// Prints a refused command line, or the help that it asked for.
pub fn usage(error: &clap::Error) {
    let text = error.render().to_string();
    let text = text.trim_start_matches("error: ").trim_end();
    let fault = Fault::new(text.split("\n\n").next().unwrap_or(text));
    if !(error.use_stderr() && Line::Error(fault_json(&fault)).print_event(text)) {
        drop(error.print());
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
    if Line::Error(fault_json(fault)).print_event(&fault.render_bare()) {
        return;
    }
    let colour = io::stderr().is_terminal()
        && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    drop(writeln!(io::stderr(), "{}\n", fault.render(colour)));
}
