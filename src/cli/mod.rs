//! The command line: a file per command. This is the only code that prints.

mod archive;
mod cache;
mod check;
mod controls;
mod debug;
mod diff;
mod exit;
mod export;
mod flags;
mod forecast;
mod init;
mod lock;
mod lock_file;
mod logging;
mod package;
mod plan;
mod print;
mod progress;
mod project;
mod recording;
mod reference;
mod results;
mod run;
mod runs;
mod schema;
mod session;
mod show;
mod signals;
mod signing;
mod validate;
mod verify;
mod warnings;
mod worker;

use std::{ffi::OsString, path::PathBuf, process::ExitCode, sync::atomic::Ordering};

use clap::{CommandFactory, Parser, Subcommand};

use crate::stage::Registry;
use effortlab_pipeline::kind::Kinds;
use exit::{Exit, Failure};

const EXAMPLES: &str = "\
Examples:
  effortlab init                        start a project
  effortlab run                         run pipeline.yaml and write its report
  effortlab plan --set lambda=0.9       see what a change would rerun, and why
  effortlab show audit                  print a stage's results
  effortlab check                       check the claims and the lock, as CI would

Exit codes: 0 success, 1 a task failed, 2 bad usage or pipeline, 3 the gate failed, 130 interrupted.";

/// Runs experiment pipelines on effort-based, long-term fairness, and computes nothing twice.
#[derive(Parser)]
#[command(name = "effortlab", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Log tasks, transfers and jobs; -vv adds keys and cache lookups, and EFFORTLAB_LOG filters by topic
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    verbose: u8,
    /// Write a timeline of the command as Chrome trace JSON, which Perfetto opens
    #[arg(long, global = true, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Write each message, warning and error as a line of JSON
    #[arg(long, global = true)]
    events: bool,
}

#[derive(Subcommand)]
enum Command {
    Init(init::Init),
    Run(run::Run),
    Plan(plan::Plan),
    Validate(validate::Validate),
    Show(show::Show),
    Runs(runs::Runs),
    Debug(debug::Debug),
    Cache(cache::Cache),
    Schema(schema::Schema),
    Check(check::Check),
    Lock(lock::Lock),
    Diff(diff::Diff),
    Archive(archive::Archive),
    /// Print a shell's completion script
    #[command(
        after_help = "Example:\n  effortlab completions bash > ~/.local/share/bash-completion/completions/effortlab"
    )]
    Completions {
        shell: clap_complete::Shell,
    },
    #[command(hide = true)]
    Worker(worker::Worker),
}

impl Command {
    fn execute(self, kinds: &Kinds) -> Result<Exit, Failure> {
        match self {
            Self::Init(command) => command.execute(),
            Self::Run(command) => command.execute(kinds),
            Self::Plan(command) => command.execute(kinds),
            Self::Validate(command) => command.execute(kinds),
            Self::Show(command) => command.execute(kinds),
            Self::Runs(command) => command.execute(),
            Self::Debug(command) => command.execute(kinds),
            Self::Cache(command) => command.execute(kinds),
            Self::Schema(command) => command.execute(kinds),
            Self::Check(command) => command.execute(kinds),
            Self::Lock(command) => command.execute(kinds),
            Self::Diff(command) => command.execute(kinds),
            Self::Archive(command) => command.execute(kinds),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "effortlab", &mut script);
                print::data(&script).map(|()| Exit::Success)
            }
            Self::Worker(command) => command.execute(kinds),
        }
    }
}

/// Runs a command line, its first word the program's name, with these stage kinds.
///
/// This is all of the `effortlab` program. It handles Ctrl-C, and sizes rayon's global pool by `--jobs`
/// unless the caller already has.
pub fn main(
    registry: &Registry,
    arguments: impl IntoIterator<Item = impl Into<OsString>>,
) -> ExitCode {
    let kinds = &registry.0;
    let arguments: Vec<OsString> = arguments.into_iter().map(Into::into).collect();
    // A command line that cannot be parsed is reported as an event too.
    let as_events = arguments.iter().any(|word| word == "--events");
    print::AS_EVENTS.store(as_events, Ordering::Relaxed);
    let cli = match Cli::try_parse_from(&arguments) {
        Ok(cli) => cli,
        Err(error) => {
            print::usage(&error);
            return if error.use_stderr() {
                check::abandon(Cli::command(), &arguments);
                Exit::Usage
            } else {
                Exit::Success
            }
            .into();
        }
    };
    print::AS_EVENTS.store(cli.events, Ordering::Relaxed);
    let trace = match logging::start(cli.verbose, cli.trace.as_deref()) {
        Ok(trace) => trace,
        Err(failure) => {
            check::abandon(Cli::command(), &arguments);
            return print::failure(failure).into();
        }
    };
    if trace.is_some() {
        // From here on, Ctrl-C lets the command end and the trace be completed.
        signals::cancel_flag();
    }
    let (sender, ended) = std::sync::mpsc::channel();
    let execute = move || sender.send(cli.command.execute(kinds).unwrap_or_else(print::failure));
    let (exit, traced) = std::thread::scope(|scope| {
        // Planning recurses along the longest chain of stages, for which some systems' main stack is too small.
        let thread = std::thread::Builder::new()
            .name("main".into())
            .stack_size(effortlab_engine::STACK_BYTES)
            .spawn_scoped(scope, execute);
        let exit = signals::wait_for(&ended);
        let traced = trace.map_or(Ok(()), logging::Trace::finish);
        let Some(exit) = exit else {
            print::message(signals::INTERRUPTED);
            std::process::exit(Exit::Interrupted as i32);
        };
        // A panic has given its exit code already, and must not reach the scope.
        drop(thread.map(|thread| thread.join()));
        (exit, traced)
    });
    match (exit, traced.map_err(print::failure)) {
        (Exit::Success, Err(failed)) => failed.into(),
        _ => exit.into(),
    }
}
