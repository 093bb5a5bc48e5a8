//! `effortlab run`.

use std::{collections::BTreeMap, path::PathBuf};

use serde::Serialize;

use super::results;
use super::session::{self, DEFAULT_FILE, Session};
use super::{Exit, Failure, flags::Flags, print};
use effortlab_engine::{self as engine, Outcome, Plan, Reuse, Skip, Status, TaskId};
use effortlab_gate::verdict::tally_text;
use effortlab_page::PAGE_FILE;
use effortlab_page::ResultsFolder;
use effortlab_pipeline::kind::Kinds;
use effortlab_pipeline::language::Pipeline;
use effortlab_store::remote::Timeout;
use effortlab_table::Digest;

/// Run what is not cached, and write the reports
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  effortlab run
  effortlab run audit
  effortlab run study.yaml fit --set budget=2 --jobs 4
  effortlab run --remote s3://lab/cache --push")]
pub struct Run {
    /// The pipeline
    #[arg(default_value = DEFAULT_FILE)]
    file: PathBuf,
    /// Run only these stages, and what they need
    stages: Vec<String>,
    /// Where to write the reports [default: results/NAME at the project's root]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Run the named stages, or all, even if they are cached
    #[arg(long)]
    force: bool,
    /// Name this run, which keeps its results from `cache gc`
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    flags: Flags,
}

impl Run {
    pub fn execute(self, kinds: &Kinds) -> Result<Exit, Failure> {
        let (file, stages) = session::file_and_stages(self.file, self.stages);
        let name = Pipeline::name_of(&file, self.flags.params.profile().as_deref());
        // An earlier report would go on showing verdicts that this run has not borne out.
        let withdraw = |why: &str| {
            let folder = self
                .out
                .clone()
                .unwrap_or_else(|| results::default_folder(&file, &name, &self.flags.params.set));
            drop(ResultsFolder::new(&folder, &file).withdraw(&format!("{name}: {why}")));
        };
        let session = Session::open(&file, &self.flags.params, kinds)
            .inspect_err(|_| withdraw("the pipeline was refused"))?;
        let targets = session.plan.targets(&stages)?;
        let mut options = session.options(&self.flags, Timeout::Short)?;
        if self.force {
            options.reuse = Reuse::Force(targets.iter().copied().collect());
        }
        let mut recording = session.recording(&stages, self.name);
        let run = session.run(&targets, options);
        let controls = match effortlab_page::has_page(&run) {
            true => session.run_controls(&run, &self.flags),
            false => Vec::new(),
        };
        let folder = self.out.clone().unwrap_or_else(|| session.results());
        let has_page = !run.interrupted() && effortlab_page::has_page(&run);
        if !has_page && (run.interrupted() || run.count(Status::Failed) > 0) {
            withdraw("the run did not finish");
        } else if !has_page && stages.is_empty() {
            withdraw("the pipeline has no report and no claim");
        }
        if self.flags.json {
            let report = has_page.then(|| folder.join(PAGE_FILE).display().to_string());
            let mut result = serde_json::json!({"tasks": tasks(&run), "report": report, "unconfirmed": session.plan.unconfirmed()});
            for (control, run) in session.gate.controls.iter().zip(&controls) {
                result["controls"][&control.name] = serde_json::json!(tasks(run));
            }
            print::json(&result)?;
        }
        let published = has_page
            .then(|| session.publish(&run, &controls, &folder, (&self.flags, recording.take())));
        if let Some(recording) = recording {
            recording.finish(&run, &[], &[], &[])?;
        }
        ([&run].into_iter().chain(&controls)).try_for_each(session::completed)?;
        if let Some(page) = published
            .transpose()?
            .filter(|page| !page.claims.is_empty() && !self.flags.quiet)
        {
            print::message(format_args!("claims: {}", tally_text(&page.claims)));
        }
        let plan = std::sync::Arc::clone(&session.plan);
        drop((run, controls, session));
        // Freeing a large plan takes a tenth of a run that has nothing to do, and the process need not wait for it.
        drop(std::thread::Builder::new().spawn(|| drop(plan)));
        Ok(Exit::Success)
    }
}

/// A task's stage and axes, as every JSON output names them.
#[derive(Serialize)]
pub struct TaskName<'a> {
    stage: &'a str,
    axes: BTreeMap<&'a str, &'a str>,
}

impl<'a> TaskName<'a> {
    pub fn new(plan: &'a Plan, id: TaskId) -> Self {
        let axes = plan
            .task(id)
            .point
            .iter()
            .map(|binding| (&*binding.axis, binding.text.as_str()));
        Self {
            stage: &plan.entry(id).name,
            axes: axes.collect(),
        }
    }
}

#[derive(Serialize)]
pub struct TaskReport<'a> {
    #[serde(flatten)]
    task: TaskName<'a>,
    status: Status,
    outputs: BTreeMap<&'a str, Digest>,
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<Digest>,
    /// The stage's own computing time, whenever and wherever it ran.
    #[serde(skip_serializing_if = "Option::is_none")]
    seconds: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    producer: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notes: Vec<&'a (String, String)>,
    warnings: &'a [String],
    /// Why it failed or was skipped.
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
}

/// Every task of a run, for `--json`.
pub fn tasks(run: &engine::Run) -> Vec<TaskReport<'_>> {
    let finished = run.outcomes().map(|(id, outcome)| {
        let record = outcome.record();
        let is_withheld = print::is_public() && !run.plan.may_quote(id);
        let quoted = record.filter(|_| !is_withheld);
        TaskReport {
            task: TaskName::new(&run.plan, id),
            status: outcome.status(),
            outputs: record
                .iter()
                .flat_map(|r| &r.outputs)
                .map(|s| (s.name.as_str(), s.digest))
                .collect(),
            key: record.map(|record| record.key),
            seconds: record.map(|record| record.seconds),
            producer: record.map(|record| record.producer.as_str()),
            notes: quoted.map_or(Vec::new(), |record| {
                record.notes.iter().chain(&record.quotes).collect()
            }),
            warnings: quoted.map_or(&[], |record| &record.warnings),
            reason: match outcome {
                Outcome::Done { .. } => None,
                Outcome::Failed(_) if is_withheld => Some(engine::WITHHELD.into()),
                Outcome::Failed(error) => Some(error.to_string()),
                Outcome::Skipped(Skip::Absent(reason)) => Some(reason.to_string()),
                Outcome::Skipped(Skip::Blocked) => Some("a task before it failed".into()),
                Outcome::Skipped(Skip::Stopped) => Some("the run was stopped".into()),
            },
        }
    });
    finished.collect()
}
