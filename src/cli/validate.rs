//! `effortlab validate`.

use std::path::PathBuf;

use super::session::{DEFAULT_FILE, Session};
use super::{Exit, Failure, exit, flags::Flags, print};
use effortlab_pipeline::kind::Kinds;

/// Check a pipeline, and run nothing
#[derive(clap::Args)]
#[command(after_help = "Example:\n  effortlab validate study.yaml --profile full")]
pub struct Validate {
    /// The pipeline
    #[arg(default_value = DEFAULT_FILE)]
    file: PathBuf,
    #[command(flatten)]
    flags: Flags,
}

impl Validate {
    pub fn execute(self, kinds: &Kinds) -> Result<Exit, Failure> {
        let opened = Session::open(&self.file, &self.flags.params, kinds);
        if let (Err(failure), true) = (&opened, self.flags.json) {
            print::json(&serde_json::json!({"valid": false, "errors": failure.to_json()}))?;
        }
        let plan = opened?.plan;
        let (stages, claims) = (plan.pipeline.stages.len(), plan.pipeline.claims.len());
        let tasks = plan.len();
        if self.flags.json {
            let warnings = Vec::from_iter(plan.warnings.iter().map(|w| exit::fault_json(&w.fault)));
            print::json(
                &serde_json::json!({"valid": true, "stages": stages, "tasks": tasks, "claims": claims, "warnings": warnings}),
            )?;
        } else {
            let counts = [(stages, "stage"), (tasks, "task"), (claims, "claim")]
                .map(|(n, noun)| print::counted(n, noun));
            print::message(format_args!(
                "{} is valid: {}",
                self.file.display(),
                counts.join(", ")
            ));
        }
        Ok(Exit::Success)
    }
}
