//! Assembles the page from a run's cached tables and figures, its verdicts and its provenance.

use indexmap::IndexSet;
use itertools::Itertools;
use serde_json::Value as Json;

use super::provenance;
use crate::{Page, published, shortfalls, tested};
use effortlab_doubt::Standing;
use effortlab_engine::plan::Plan;
use effortlab_engine::{OutputRef, Run, TaskId, plan::Config};
use effortlab_gate::{CheckResult, verdict::ClaimResult};
use effortlab_pipeline::language::{Fault, Faults, Pipeline, matrix};
use effortlab_report::{Report, Section};

/// Whether the run got far enough to have a page: it made a report, or it judged claims with no task left out.
pub fn has_page(run: &Run) -> bool {
    let made_report = run
        .plan
        .tasks()
        .any(|(id, task)| task.config.is_report() && run.record(id).is_some());
    made_report
        || (!run.plan.pipeline.claims.is_empty() && (0..run.plan.len()).all(|id| run.has_ended(id)))
}

/// Whether every report was made, or skipped for lack of data, so that a table that none has is stale.
pub fn has_all_reports(run: &Run) -> bool {
    let mut reports = run.plan.tasks().filter(|(_, task)| task.config.is_report());
    reports.all(|(id, _)| run.has_ended(id))
}

impl Page {
    /// The page of a run with these verdicts. What is wrong with its reports is recorded.
    pub fn of(run: &Run, claims: &[ClaimResult], faults: &mut Faults) -> Self {
        let plan = &run.plan;
        let mut page = Page {
            name: plan.pipeline.name(),
            command: command(plan),
            claims: claims.to_vec(),
            definitions: super::definitions::of(plan),
            unconfirmed: plan.unconfirmed(),
            stages: provenance::stages(run),
            notes: notes(plan),
            ..Page::default()
        };
        let (mut missing, mut is_private) = (IndexSet::new(), false);
        for (stage, entry) in plan.pipeline.stages.iter().enumerate() {
            for &id in plan.tasks_of(stage) {
                let task = plan.task(id);
                if let Some(reason) = run.outcome(id).and_then(|outcome| outcome.absence()) {
                    missing.insert(format!("{reason}, so what needs it was skipped."));
                    continue;
                } else if !task.config.is_report() {
                    continue;
                }
                let report = if run.record(id).is_some() {
                    faults.keep(read_report(run, id))
                } else {
                    let name = &entry.name;
                    missing.insert(format!("the report `{name}` was not made in this run."));
                    Some(outline(&task.config))
                };
                if let Some(mut report) = report {
                    let mut errors = published::add_claims(&mut report, &page.claims);
                    errors.extend(tested::add_numbers(&mut report, &page.claims));
                    // The tasks of one report stage may well have the same titles.
                    if !task.point.is_empty() && plan.tasks_of(stage).len() > 1 {
                        let labels = matrix::describe(&task.point);
                        for section in &mut report.sections {
                            section.title += &format!(" ({labels})");
                        }
                        report.qualify_numbers(&labels);
                    }
                    errors.extend(page.reports.iter().find_map(|other| report.clash(other)));
                    let at_stage = |error| Fault::at(entry.head.span(), error);
                    faults.extend(errors.into_iter().map(at_stage));
                    is_private |= run.record(id).is_some()
                        && !plan.is_shared(OutputRef {
                            task: id,
                            output: 0,
                        });
                    if task.config.full_settings()["appendix"] == true {
                        page.reports.push(report);
                        page.appendices += 1;
                    } else {
                        page.reports
                            .insert(page.reports.len() - page.appendices, report);
                    }
                }
            }
        }
        page.claims.iter_mut().for_each(ClaimResult::redact);
        let shown = claims.iter().zip(&page.claims).map(|(whole, redacted)| {
            let is_of_metrics = whole.cells.iter().all(|cell| !cell.reads_private_rows);
            if is_private && is_of_metrics {
                whole
            } else {
                redacted
            }
        });
        page.charted = shown
            .filter(|claim| shortfalls::is_charted(claim))
            .cloned()
            .collect();
        page.missing = missing.into_iter().collect();
        page
    }

    /// The result of a check with the whole verdicts, of which the page has the redacted ones.
    pub fn into_check(self, claims: Vec<ClaimResult>) -> CheckResult {
        CheckResult {
            title: self.title().to_owned(),
            claims,
            unconfirmed: self.unconfirmed,
            missing: self.missing,
            name: self.name,
            ..CheckResult::default()
        }
    }
}

/// The reason for each doubt that a stage allows, then what has no effect or is objected to.
fn notes(plan: &Plan) -> Vec<String> {
    let mut notes = IndexSet::new();
    for (id, task) in plan.tasks() {
        let (stage, allowed) = (&plan.entry(id).name, task.config.common.allow.reasons());
        notes.extend(allowed.map(|(name, reason)| format!("{stage} allows `{name}`: {reason}")));
    }
    let remarks = plan
        .remarks
        .iter()
        .filter(|remark| !matches!(remark.standing, Standing::Allowed(_)));
    notes
        .into_iter()
        .chain(remarks.map(ToString::to_string))
        .collect()
}

fn read_report(run: &Run, task: TaskId) -> Result<Report, Fault> {
    Report::from_table(&run.table(OutputRef { task, output: 0 })?)
        .ok_or_else(|| Fault::new(format!("{} did not give a report", run.plan.name(task))))
}

/// The headings of a report that was not made. They keep their file names from another report's sections of the same titles.
fn outline(config: &Config) -> Report {
    let settings = config.full_settings();
    let title = |of: &Json| of["title"].as_str().unwrap_or_default().to_owned();
    let section = |of| Section {
        title: title(of),
        text: "Not made in this run.".to_owned(),
        exhibit: None,
    };
    let sections = settings["sections"].as_array().into_iter().flatten();
    Report {
        title: title(&settings),
        sections: sections.map(section).collect(),
        ..Report::default()
    }
}

/// The command that runs the pipeline from its own folder, quoted for a POSIX shell.
fn command(plan: &Plan) -> String {
    let Pipeline {
        path, overrides, ..
    } = &plan.pipeline;
    let file = path.file_name().unwrap_or_default().to_string_lossy();
    let mut words = vec!["effortlab", "run", &file];
    words.extend(overrides.profile.iter().flat_map(|one| ["--profile", one]));
    let sets = plan.shown_sets();
    words.extend(sets.iter().flat_map(|one| ["--set", one]));
    let is_safe = |c: char| c.is_alphanumeric() || "-_./=:,+".contains(c);
    let quoted = |word: &str| match word.chars().all(is_safe) {
        true => word.to_owned(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    };
    words.into_iter().map(quoted).join(" ")
}
