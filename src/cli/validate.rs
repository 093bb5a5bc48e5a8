//! `effortlab validate`.

use std::path::PathBuf;

use super::session::{DEFAULT_FILE, Session};
use super::{Exit, Failure, exit, flags::Flags, print};
use effortlab_doubt::Standing;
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
        let (tasks, idle) = (plan.len(), plan.remarks_that_are(Standing::Idle));
        if self.flags.json {
            let warnings = Vec::from_iter(idle.map(|remark| exit::fault_json(&remark.fault)));
            print::json(
                &serde_json::json!({"valid": true, "stages": stages, "tasks": tasks, "claims": claims, "warnings": warnings}),
            )?;
        } else {
            for remark in idle {
                let place = remark
                    .fault
                    .places
                    .first()
                    .map(|(span, _)| format!("{span}: "));
                print::message(format_args!("note: {}{remark}", place.unwrap_or_default()));
            }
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
