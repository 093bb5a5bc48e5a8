//! `effortlab plan`.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use itertools::Itertools;
use serde::Serialize;

use super::session::{self, DEFAULT_FILE, Session};
use super::{Exit, Failure, flags::Flags, print, run::TaskName};
use effortlab_engine::explain::{self, Action, Explanation};
use effortlab_engine::{self as engine, Run};
use effortlab_pipeline::kind::Kinds;
use effortlab_store::remote::Timeout;
use effortlab_text::printable;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Graph {
    /// For Graphviz
    Dot,
    /// For Markdown pages
    Mermaid,
}

/// Show what a run would compute, and why
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  effortlab plan --set lambda=0.9
  effortlab plan --graph dot | dot -Tsvg > graph.svg")]
pub struct Plan {
    /// The pipeline
    #[arg(default_value = DEFAULT_FILE)]
    file: PathBuf,
    /// Consider only these stages, and what they need
    stages: Vec<String>,
    /// Print the graph of stages instead
    #[arg(long, value_enum, conflicts_with = "json")]
    graph: Option<Graph>,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Serialize)]
struct Entry<'a> {
    #[serde(flatten)]
    task: TaskName<'a>,
    #[serde(flatten)]
    explanation: &'a Explanation,
    /// That of its result, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<effortlab_table::Digest>,
}

impl Plan {
    pub fn execute(mut self, kinds: &Kinds) -> Result<Exit, Failure> {
        let (file, stages) = session::file_and_stages(self.file, self.stages);
        let session = Session::open(&file, &self.flags.params, kinds)?;
        let plan = &session.plan;
        if let Some(graph) = self.graph {
            return print::data(render_graph(plan, graph)).map(|()| Exit::Success);
        }
        let targets = plan.targets(&stages)?;
        self.flags.caches.push = Some(false);
        let options = session.options(&self.flags, Timeout::Short)?;
        let cached = Run::from_cache(Arc::clone(plan), options);
        cached.warn_of_caches();
        let explanations = explain::explain(&cached, &targets);
        if self.flags.json {
            let entries: Vec<Entry> = explanations
                .iter()
                .map(|explanation| Entry {
                    task: TaskName::new(plan, explanation.task),
                    explanation,
                    key: cached.record(explanation.task).map(|record| record.key),
                })
                .collect();
            print::json(&BTreeMap::from([("tasks", entries)]))?;
        } else {
            print::data(printable::lines(&render_text(plan, &explanations)))?;
        }
        Ok(Exit::Success)
    }
}

fn verb(action: Action) -> &'static str {
    match action {
        Action::Run => "will run",
        Action::MayRun => "may run",
        Action::Fetch => "on the remote",
        Action::Cached => "cached",
        Action::Skip => "skipped",
        Action::Fail => "will fail",
    }
}

/// The tasks that are not cached, grouped by stage and reason, then the totals.
fn render_text(plan: &engine::Plan, explanations: &[Explanation]) -> String {
    const NAMED: usize = 8;
    let mut totals: BTreeMap<Action, usize> = BTreeMap::new();
    let mut groups: BTreeMap<(usize, Action, String), Vec<usize>> = BTreeMap::new();
    for explanation in explanations {
        *totals.entry(explanation.action).or_default() += 1;
        if explanation.action != Action::Cached {
            let changes = explanation.changes.iter().map(ToString::to_string);
            let reasons = changes.chain(explanation.reason.clone()).join("; ");
            let group = (
                plan.task(explanation.task).stage,
                explanation.action,
                printable::line(&reasons),
            );
            groups.entry(group).or_default().push(explanation.task);
        }
    }
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_key(|(_, tasks)| tasks[0]);
    let mut text = String::new();
    for ((stage, action, reason), tasks) in groups {
        let count = print::counted(tasks.len(), "task");
        let stage = &plan.pipeline.stages[stage].name;
        text += format!("{stage}: {count} {}: {reason}", verb(action)).trim_end_matches([':', ' ']);
        text += "\n";
        // The labels say nothing where the whole stage is meant.
        let first = plan.task(tasks[0]);
        if first.config.is_part || tasks.len() < plan.tasks_of(first.stage).len() {
            for &task in tasks.iter().take(NAMED) {
                text += &format!("  {}\n", printable::line(&plan.name(task)));
            }
            if tasks.len() > NAMED {
                text += &format!("  and {} more\n", tasks.len() - NAMED);
            }
        }
    }
    let totals = totals
        .into_iter()
        .map(|(action, count)| format!("{count} {}", verb(action)))
        .join(", ");
    let tasks = print::counted(explanations.len(), "task");
    format!("{text}{tasks}: {totals}\n")
}

/// Stage names hold only letters, digits, `_`, `-` and `/`, so they need no escaping.
fn render_graph(plan: &engine::Plan, graph: Graph) -> String {
    let mut body = String::new();
    for (stage, entry) in plan.pipeline.stages.iter().enumerate() {
        let (name, tasks) = (&entry.name, plan.tasks_of(stage));
        let kind = tasks
            .first()
            .map_or("", |task| plan.task(*task).config.kind.name);
        let times = match tasks.len() {
            0 | 1 => String::new(),
            count => format!(" × {count}"),
        };
        body += &match graph {
            Graph::Dot => format!("  s{stage} [label=\"{name}\\n{kind}{times}\"];\n"),
            Graph::Mermaid => format!("  s{stage}[\"{name}<br>{kind}{times}\"]\n"),
        };
    }
    for (from, to) in plan.stage_edges() {
        body += &match graph {
            Graph::Dot => format!("  s{from} -> s{to};\n"),
            Graph::Mermaid => format!("  s{from} --> s{to}\n"),
        };
    }
    match graph {
        Graph::Dot => {
            format!("digraph pipeline {{\n  rankdir=LR;\n  node [shape=box];\n{body}}}\n")
        }
        Graph::Mermaid => format!("flowchart LR\n{body}"),
    }
}
