//! Runs the tasks that claims need under their controls.

use std::collections::HashSet;
use std::sync::Arc;

use super::session::{self, Session};
use super::{flags::Flags, print, progress};
use effortlab_engine::{Options, Reuse, Run, Status, TaskId};
use effortlab_gate::Control;

impl Session {
    /// A run for each control, after the pipeline's own `run`. A failure ends them, except with `--keep-going`.
    pub fn run_controls(&self, run: &Run, flags: &Flags) -> Vec<Run> {
        let mut runs: Vec<Run> = Vec::new();
        for control in &self.gate.controls {
            let has_failed = |run: &Run| run.count(Status::Failed) > 0 && !flags.keep_going;
            if run.interrupted() || runs.iter().chain([run]).any(has_failed) {
                break;
            }
            if !flags.quiet {
                print::message(format_args!("control: {}", control.name));
            }
            let options = control_options(control, run, flags);
            runs.push(session::execute(&control.plan, &control.targets, options));
        }
        runs
    }
}

/// The options of `run`, for a control. What `run` computes anew, the control does too, but only in its own tasks.
pub fn control_options(control: &Control, run: &Run, flags: &Flags) -> Options {
    let counterparts = |tasks: &HashSet<TaskId>| {
        let stages: HashSet<&str> = tasks.iter().map(|&id| &*run.plan.entry(id).name).collect();
        let own = control.own_tasks.iter().copied();
        own.filter(|&id| stages.contains(&*control.plan.entry(id).name))
            .collect()
    };
    Options {
        reuse: match &run.options.reuse {
            Reuse::All => Reuse::All,
            Reuse::Force(tasks) => Reuse::Force(counterparts(tasks)),
            Reuse::Recompute(tasks) => Reuse::Recompute(counterparts(tasks)),
        },
        observer: progress::observer(Arc::clone(&control.plan), flags.quiet),
        ..run.options.clone()
    }
}
