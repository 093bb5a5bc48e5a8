//! A run's progress: bars on a terminal, and plain lines elsewhere.

use std::collections::{BTreeMap, HashMap};
use std::io::IsTerminal;
use std::sync::{Arc, Mutex, PoisonError, atomic::Ordering};
use std::time::{Duration, Instant};

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use itertools::Itertools;

use super::forecast::Forecast;
use super::print::{self, Line};
use super::warnings::Warnings;
use effortlab_engine::WITHHELD;
use effortlab_engine::{Event, Observer, Outcome, Plan, Status, TaskId};

pub fn observer(plan: Arc<Plan>, quiet: bool) -> Observer {
    let on_terminal = std::io::stderr().is_terminal()
        && !print::AS_EVENTS.load(Ordering::Relaxed)
        && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
    let display = Mutex::new(Display {
        plan,
        quiet,
        bars: (on_terminal && !quiet).then(Bars::new),
        started: Instant::now(),
        total: 0,
        counts: BTreeMap::new(),
        warnings: Warnings::default(),
        forecast: Forecast::default(),
    });
    Arc::new(move |event| {
        display
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .show(event)
    })
}

struct Display {
    plan: Arc<Plan>,
    quiet: bool,
    bars: Option<Bars>,
    started: Instant,
    total: usize,
    counts: BTreeMap<Status, usize>,
    warnings: Warnings,
    forecast: Forecast,
}

/// Claims and the report read results after the run has ended, which may bring more warnings.
impl Drop for Display {
    fn drop(&mut self) {
        self.warnings.summary().into_iter().for_each(print::message);
    }
}

impl Display {
    fn say(&self, line: Line, text: String) {
        match &self.bars {
            Some(bars) => bars.all.suspend(|| line.print(text)),
            None => line.print(text),
        }
    }

    /// A warning is given once, though every task of a sweep may raise it.
    fn warn(&mut self, text: String, task: Option<TaskId>) {
        if self.warnings.is_news(&text, task) {
            self.say(Line::Warning, text);
        }
    }

    fn show(&mut self, event: Event<'_>) {
        self.forecast.update(&self.plan, &event);
        if let Some(bars) = &mut self.bars {
            bars.update(&self.plan, &event);
            if let Event::Finished(..) = event {
                bars.overall.set_message(self.forecast.phrase());
            }
        }
        if let Event::RunEnded = event
            && let Some(summary) = self.warnings.summary()
        {
            self.say(Line::Message, summary);
        }
        match event {
            Event::RunStarted { needed } => {
                let tasks = needed.iter().filter(|is_needed| **is_needed).count();
                (self.total, self.started, self.counts) = (tasks, Instant::now(), BTreeMap::new())
            }
            Event::Finished(id, outcome) => self.finished(id, outcome),
            Event::Warning(text) => self.warn(text, None),
            Event::Printed(id, _) if print::is_public() && !self.plan.may_quote(id) => {
                self.warn(
                    format!("what {} prints is {WITHHELD}", self.plan.entry(id).name),
                    None,
                );
            }
            Event::Printed(id, line) => {
                self.say(Line::Log, format!("{} | {line}", self.plan.name(id)))
            }
            _ if self.quiet => {}
            Event::Notice(text) => self.say(Line::Message, text),
            Event::Progress { task, done, total } if self.bars.is_none() => {
                if let Some(left) = self.forecast.of_task(task, done, total) {
                    self.say(Line::Message, format!("{}: {left}", self.plan.name(task)));
                }
            }
            Event::Download {
                name,
                done: Some(0),
                ..
            } if self.bars.is_none() => self.say(Line::Message, format!("downloading {name}")),
            Event::RunEnded => {
                let counts = self
                    .counts
                    .iter()
                    .map(|(status, n)| format!("{n} {}", status.word()))
                    .join(", ");
                let tasks = print::counted(self.total, "task");
                let seconds = self.started.elapsed().as_secs_f64();
                let (done, total) = (self.total, self.total);
                let text = format!("{tasks}: {counts} ({seconds:.1} s)");
                self.say(Line::Progress { done, total }, text);
            }
            _ => {}
        }
    }

    fn finished(&mut self, id: TaskId, outcome: &Outcome) {
        let status = outcome.status();
        *self.counts.entry(status).or_default() += 1;
        if status == Status::Failed || status == Status::Ran && self.bars.is_none() && !self.quiet {
            let (done, total) = (self.counts.values().sum::<usize>(), self.total);
            let time = outcome
                .record()
                .map(|record| format!(" ({:.2} s)", record.seconds))
                .unwrap_or_default();
            let (word, name) = (status.word(), self.plan.name(id));
            let text = format!(
                "[{done}/{total}] {word} {name}{time}{}",
                self.forecast.phrase()
            );
            self.say(Line::Progress { done, total }, text);
        }
        for warning in outcome.record().iter().flat_map(|record| &record.warnings) {
            let is_withheld = print::is_public() && !self.plan.may_quote(id);
            let warning = if is_withheld { WITHHELD } else { warning };
            self.warn(
                format!("{}: {warning}", self.plan.source_of_warnings(id)),
                Some(id),
            );
        }
    }
}

struct Bars {
    all: MultiProgress,
    overall: ProgressBar,
    tasks: HashMap<TaskId, ProgressBar>,
    downloads: HashMap<String, ProgressBar>,
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar())
}

impl Bars {
    /// More running tasks than this would scroll the terminal.
    const SHOWN: usize = 12;

    fn new() -> Self {
        Self {
            all: MultiProgress::new(),
            overall: ProgressBar::hidden(),
            tasks: HashMap::new(),
            downloads: HashMap::new(),
        }
    }

    fn add(all: &MultiProgress, template: &str, name: &str) -> ProgressBar {
        let bar = ProgressBar::new(1)
            .with_style(style(template))
            .with_finish(indicatif::ProgressFinish::AndClear);
        all.add(bar.with_message(effortlab_text::printable::line(name)))
    }

    fn update(&mut self, plan: &Plan, event: &Event<'_>) {
        match *event {
            Event::RunStarted { needed } => {
                self.overall = Self::add(
                    &self.all,
                    "{bar:24.cyan} {pos}/{len} tasks, {elapsed}{msg}",
                    "",
                );
                self.overall
                    .set_length(needed.iter().filter(|is_needed| **is_needed).count() as u64);
                self.overall.enable_steady_tick(Duration::from_millis(250));
            }
            Event::Started(id) if self.tasks.len() < Self::SHOWN => {
                let bar = Self::add(&self.all, "{bar:24} {wide_msg}", &plan.name(id));
                bar.tick();
                self.tasks.insert(id, bar);
            }
            Event::Progress { task, done, total } => {
                self.tasks.get(&task).into_iter().for_each(|bar| {
                    if bar.position() == 0 && done > 0 {
                        bar.set_style(style("{bar:24} {msg}, {eta} left"));
                    }
                    bar.set_length(total);
                    bar.set_position(done);
                })
            }
            Event::Finished(id, _) => {
                self.tasks.remove(&id).inspect(|bar| self.all.remove(bar));
                self.overall.inc(1);
            }
            Event::Download {
                name,
                done: Some(done),
                total,
            } => {
                let new =
                    || Self::add(&self.all, "{bar:24} {bytes}/{total_bytes} {wide_msg}", name);
                let bar = self.downloads.entry(name.to_owned()).or_insert_with(new);
                bar.set_length(total.unwrap_or(done));
                bar.set_position(done);
            }
            Event::Download { name, .. } => drop(self.downloads.remove(name)),
            Event::RunEnded => self.overall.finish_and_clear(),
            _ => {}
        }
    }
}
