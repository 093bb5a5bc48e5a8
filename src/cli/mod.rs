//! The command line: a file per command. This is the only code that prints.

mod cache;
mod check;
mod diff;
mod exit;
mod init;
mod lock;
mod plan;
mod print;
mod progress;
mod project;
mod reference;
mod run;
mod schema;
mod session;
mod show;
mod validate;
mod verify;
mod worker;

use std::{ffi::OsString, process::ExitCode};

use clap::{CommandFactory, Parser, Subcommand};

use crate::stage::Registry;
use exit::{Exit, Failure};

const EXAMPLES: &str = "\
Examples:
  effortlab init                        start a project
  effortlab run                         run pipeline.yaml and write its report
  effortlab plan --set lambda=0.9       see what a change would rerun, and why
  effortlab show pipeline.yaml audit    print a stage's results
  effortlab check                       check the claims and the lock, as CI would

Exit codes: 0 success, 1 a task failed, 2 bad usage or pipeline, 3 the gate failed, 130 interrupted.";

/// Runs experiment pipelines on effort-based, long-term fairness, and computes nothing twice.
#[derive(Parser)]
#[command(name = "effortlab", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Log each task's steps and times; twice for more
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    verbose: u8,
}

#[derive(Subcommand)]
enum Command {
    Init(init::Init),
    Run(run::Run),
    Plan(plan::Plan),
    Validate(validate::Validate),
    Show(show::Show),
    Cache(cache::Cache),
    Schema(schema::Schema),
    Check(check::Check),
    Lock(lock::Lock),
    Diff(diff::Diff),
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
    fn execute(self, registry: &Registry) -> Result<Exit, Failure> {
        match self {
            Self::Init(command) => command.execute(),
            Self::Run(command) => command.execute(registry),
            Self::Plan(command) => command.execute(registry),
            Self::Validate(command) => command.execute(registry),
            Self::Show(command) => command.execute(registry),
            Self::Cache(command) => command.execute(registry),
            Self::Schema(command) => command.execute(registry),
            Self::Check(command) => command.execute(registry),
            Self::Lock(command) => command.execute(registry),
            Self::Diff(command) => command.execute(registry),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "effortlab", &mut script);
                print::data(&script).map(|()| Exit::Success)
            }
            Self::Worker(command) => command.execute(registry),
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
    let cli = match Cli::try_parse_from(arguments.into_iter().map(Into::into)) {
        Ok(cli) => cli,
        Err(error) => {
            drop(error.print());
            return if error.use_stderr() {
                Exit::Usage
            } else {
                Exit::Success
            }
            .into();
        }
    };
    if cli.verbose > 0 {
        let level = if cli.verbose == 1 {
            tracing::Level::INFO
        } else {
            tracing::Level::DEBUG
        };
        drop(
            tracing_subscriber::fmt()
                .with_max_level(level)
                .with_writer(std::io::stderr)
                .try_init(),
        );
    }
    let execute = || cli.command.execute(registry).unwrap_or_else(print::failure);
    // Planning recurses along the longest chain of stages, for which some systems' main stack is too small.
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new()
            .stack_size(crate::engine::STACK_BYTES)
            .spawn_scoped(scope, execute);
        thread
            .ok()
            .and_then(|thread| thread.join().ok())
            .unwrap_or(Exit::Failed)
            .into()
    })
}
