//! What may leave this machine. Remotes, archives, locks, pages, summaries and logs all ask here.
//!
//! Privacy follows the data. A stage's `share` consents to its own outputs, but an output that repeats something
//! private stays private: only the source can release that.

use std::collections::HashSet;

use std::collections::BTreeMap;

use serde_json::Value as Json;

use super::{Config, OutputRef, Plan, Share, SourceFile, Task, TaskId};
use effortlab_pipeline::kind::{Repeats, Shape};
use effortlab_pipeline::language::{Faults, Node};
use effortlab_table::Value;
use effortlab_table::suppress::{HANDFUL, Unsized};
use effortlab_text::address;

/// What stands in place of a message that may quote private data.
pub const WITHHELD: &str =
    "withheld, since it may quote private data; a run on your own machine prints it";

/// What of one task may leave.
#[derive(Debug, Default)]
pub struct Privacy {
    /// For each output, whether it is shared.
    outputs: Vec<bool>,
    /// Whether its notes, warnings, errors and log are. They can quote anything that the task reads or makes.
    messages: bool,
}

impl SourceFile {
    /// Whether anybody can have the file, as it has a web address with no user, password or query. A bucket is read with the user's credentials.
    fn is_public(&self) -> bool {
        let is_open = |url| address::is_web(url) && address::secrets(url) == [None, None];
        self.source.url.as_deref().is_some_and(is_open)
    }
}

impl Config {
    /// Whether the stage says `share: true`.
    pub fn shares_all(&self) -> bool {
        matches!(self.common.share, Some(Share::All(true)))
    }

    /// Whether the stage's own `share` names an output, by itself or with all.
    pub(crate) fn consents_to(&self, output: &str) -> bool {
        match &self.common.share {
            Some(Share::Only(names)) => names.iter().any(|name| name == output),
            _ => self.shares_all(),
        }
    }
}

impl Plan {
    /// The privacy of a task, given that of the tasks before it.
    pub(crate) fn derive_privacy(&self, id: TaskId) -> Privacy {
        let config = &self.task(id).config;
        let has_shared_inputs = self.inputs(id).all(|source| self.is_shared(source));
        let is_public = config.common.share.is_none()
            && has_shared_inputs
            && !config.runs_program
            && config.sources.iter().all(SourceFile::is_public);
        let is_shared = |source: OutputRef| {
            let output = self.output(source);
            let needs_naming = output.repeats == Repeats::InputsAndProgram && config.shares_all();
            is_public
                || config.consents_to(&output.name)
                    && !needs_naming
                    && self.repeated(source).all(|input| self.is_shared(input))
        };
        Privacy {
            outputs: self.outputs(id).map(is_shared).collect(),
            messages: is_public
                || config.shares_all() && has_shared_inputs && self.outputs(id).all(is_shared),
        }
    }

    /// The inputs that can be read back from an output.
    fn repeated(&self, source: OutputRef) -> impl Iterator<Item = OutputRef> {
        let (task, repeats) = (self.task(source.task), self.output(source).repeats);
        let direct = task.inputs.iter().map(|(port, input)| (port, *input));
        let gathered = (task.gathers.iter())
            .flat_map(|(place, all)| all.outputs().map(move |input| (place, input)));
        let is_repeated = move |(place, input): &(&String, OutputRef)| match repeats {
            Repeats::Nothing => false,
            Repeats::Files => self.task(input.task).config.is_part,
            Repeats::Input(own) => *place == own,
            Repeats::Inputs | Repeats::InputsAndProgram => true,
        };
        let repeated = direct.chain(gathered).filter(is_repeated);
        repeated.map(|(_, input)| input)
    }

    /// Whether an output may leave this machine.
    pub fn is_shared(&self, source: OutputRef) -> bool {
        self.task(source.task).privacy.outputs[source.output]
    }

    /// Whether a task's record may leave, with one or more of its outputs.
    pub fn shares_any(&self, id: TaskId) -> bool {
        self.task(id).privacy.outputs.contains(&true)
    }

    /// Whether a task's notes, warnings and log may leave with its record.
    pub fn shares_messages(&self, id: TaskId) -> bool {
        self.task(id).privacy.messages
    }

    /// Whether a page, a summary or a public log may repeat what a task said of its data.
    pub fn may_quote(&self, id: TaskId) -> bool {
        self.shares_messages(id) && !self.has_suppression
    }

    /// Whether the files that a task reads may leave: a shared output holds them, or all is shared and no program read them.
    pub fn shares_files(&self, id: TaskId) -> bool {
        let holds_them = |source| self.output(source).repeats == Repeats::Files;
        let task = self.task(id);
        (self.outputs(id)).any(|source| holds_them(source) && self.is_shared(source))
            || !task.config.runs_program && !task.privacy.outputs.contains(&false)
    }

    /// The outputs from which the files of these tasks can be read back.
    pub fn repeating_files(&self, tasks: &HashSet<TaskId>) -> HashSet<OutputRef> {
        let mut found = HashSet::new();
        for source in (0..self.len()).flat_map(|id| self.outputs(id)) {
            let holds_them = self.output(source).repeats == Repeats::Files;
            if holds_them && tasks.contains(&source.task)
                || self.repeated(source).any(|input| found.contains(&input))
            {
                found.insert(source);
            }
        }
        found
    }

    /// The least number of people behind a metric of this task: its own `suppress`, or a report's if that is larger.
    pub fn suppress(&self, id: TaskId) -> usize {
        self.task(id).config.suppress.max(self.report_suppress)
    }

    /// What to assume of a task's metrics that have no `n`. They may be people's if it reads rows, or runs a program.
    pub fn unsized_metrics(&self, id: TaskId) -> Unsized {
        let is_rows = |source| self.output(source).shape != Shape::Metrics;
        match self.task(id).config.runs_program || self.inputs(id).any(is_rows) {
            true => Unsized::OnePerson,
            false => Unsized::Shown,
        }
    }

    /// The least number of people behind a metric that a lock holds of this output.
    pub fn least_in_lock(&self, source: OutputRef) -> usize {
        if self.is_shared(source) { 0 } else { HANDFUL }
    }

    /// The least number of this output's rows behind a value that a claim shows to others. If it is 0, they may be quoted.
    pub fn least_in_claim(&self, source: OutputRef) -> usize {
        match self.output(source).shape {
            Shape::Metrics => 0,
            // No complementary cells are chosen among the claims.
            _ if self.has_suppression => usize::MAX,
            _ => self.least_in_lock(source),
        }
    }

    /// Each `--set`, with no secret in it.
    pub fn shown_sets(&self) -> Vec<String> {
        let without_secret = |set: &String| match set.split_once('=') {
            Some((name, value)) if self.is_secret(value) => format!("{name}={}", address::HIDDEN),
            _ => address::without_passwords(set).into_owned(),
        };
        self.pipeline
            .overrides
            .set
            .iter()
            .map(without_secret)
            .collect()
    }

    /// The value of each param, with no secret in it.
    pub fn shown_params(&self) -> BTreeMap<String, Json> {
        let shown = |node: &Node| {
            let is_secret = node.any(&|value| matches!(value, Value::Text(text) if self.is_secret(text) || address::without_passwords(text) != *text));
            if is_secret {
                address::HIDDEN.into()
            } else {
                node.read(&mut Faults::default()).unwrap_or_default()
            }
        };
        self.pipeline
            .params
            .iter()
            .map(|(name, node)| (name.clone(), shown(node)))
            .collect()
    }

    /// Whether a text, such as a param's value, is part of the password or query of an address, or holds one.
    fn is_secret(&self, text: &str) -> bool {
        let files = self.tasks().flat_map(|(_, task)| &task.config.sources);
        let mut secrets = (files.flat_map(|file| &file.source.url))
            .flat_map(|url| address::secrets(url).into_iter().flatten());
        let is_in_settings = |(_, task): (_, &Task)| {
            let settings = task.config.json.get();
            let clean = address::without_passwords(settings);
            clean.matches(text).count() < settings.matches(text).count()
        };
        self.tasks().any(is_in_settings)
            || secrets.any(|secret| {
                let mut words = secret.split([':', '&', '=']);
                !secret.is_empty() && text.contains(secret)
                    || words.any(|word| word == text)
                    || text.len() > 3 && secret.contains(text)
            })
    }
}
