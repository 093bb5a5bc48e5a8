//! `effortlab debug`.

use std::path::PathBuf;

use itertools::Itertools;

use super::session::{self, DEFAULT_FILE, Session};
use super::{Exit, Failure, flags::Flags, print};
use effortlab_engine::{Plan, Run, TaskId};
use effortlab_pipeline::kind::Kinds;
use effortlab_pipeline::program::KEPT_FOLDER;
use effortlab_store::remote::Timeout;
use effortlab_text::suggest;

/// Run one task in the foreground, where breakpoint() works, and keep its folder
#[derive(clap::Args)]
#[command(
    allow_missing_positional = true,
    after_help = "\
Examples:
  effortlab debug summary
  effortlab debug study.yaml 'fit[method=ours, seed=3]'"
)]
pub struct Debug {
    /// The pipeline
    #[arg(default_value = DEFAULT_FILE)]
    file: PathBuf,
    /// STAGE, or STAGE[AXIS=LABEL, …] with enough axes to tell its tasks apart
    #[arg(required = true)]
    task: String,
    #[command(flatten)]
    flags: Flags,
}

impl Debug {
    pub fn execute(self, kinds: &Kinds) -> Result<Exit, Failure> {
        let session = Session::open(&self.file, &self.flags.params, kinds)?;
        let (plan, task) = (&session.plan, find(&session.plan, &self.task)?);
        let before = Vec::from_iter(plan.dependencies(task));
        let options = session.options(&self.flags, Timeout::Short)?;
        let mut run = Run::execute(plan.clone(), &before, options);
        session::report_failures(&run);
        session::completed(&run)?;
        let (outputs, kept) = run.debug(task);
        session::completed(&run)?;
        match &outputs {
            Ok(outputs) => {
                let sizes = outputs.iter().map(|(name, table)| {
                    format!("`{name}` ({})", print::counted(table.rows(), "row"))
                });
                print::message(format_args!(
                    "{} gave {}; nothing was stored",
                    plan.name(task),
                    sizes.format(", ")
                ));
            }
            Err(error) => print::fault(&plan.fault(task, error)),
        }
        if let Some(kept) = kept {
            print::message(format_args!(
                "its folder is kept in {}",
                kept.join(KEPT_FOLDER).display()
            ));
        }
        Ok(if outputs.is_ok() {
            Exit::Success
        } else {
            Exit::Failed
        })
    }
}

/// The one task that has this name, or these labels.
fn find(plan: &Plan, written: &str) -> Result<TaskId, Failure> {
    let (stage, labels) = written.split_once('[').unwrap_or((written, ""));
    let tasks = plan.targets(&[stage.trim().to_owned()])?;
    let wanted = labels
        .trim_end()
        .trim_end_matches(']')
        .split(',')
        .filter(|label| !label.trim().is_empty());
    let matches = |id: &TaskId| {
        wanted.clone().all(|label| {
            let (axis, text) = label.split_once('=').unwrap_or_default();
            plan.task(*id)
                .point
                .iter()
                .any(|own| *own.axis == *axis.trim() && own.text == text.trim())
        })
    };
    let found = Vec::from_iter(tasks.iter().copied().filter(matches));
    match (
        tasks.iter().find(|id| plan.name(**id) == written),
        &found[..],
    ) {
        (Some(task), _) | (None, [task]) => Ok(*task),
        (None, []) => {
            let names = Vec::from_iter(tasks.iter().map(|id| plan.name(*id)));
            Err(Failure::usage(format!(
                "there is no task `{written}`; {}",
                suggest::hint(written, names.iter().map(String::as_str))
            )))
        }
        (None, [first, ..]) => Err(Failure::usage(format!(
            "`{written}` stands for {} tasks; name one, such as '{}'",
            found.len(),
            plan.name(*first)
        ))),
    }
}
