//! `effortlab plan`.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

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
            let reasons: Vec<String> = explanation
                .changes
                .iter()
                .map(ToString::to_string)
                .chain(explanation.reason.clone())
                .collect();
            let group = (
                plan.task(explanation.task).stage,
                explanation.action,
                printable::line(&reasons.join("; ")),
            );
            groups.entry(group).or_default().push(explanation.task);
        }
    }
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_key(|(_, tasks)| tasks[0]);
    let mut text = String::new();
    for ((stage, action, reason), tasks) in groups {
        let (count, stage) = (
            print::counted(tasks.len(), "task"),
            &plan.pipeline.stages[stage].name,
        );
        text += format!("{stage}: {count} {}: {reason}", verb(action)).trim_end_matches([':', ' ']);
        text += "\n";
        // The labels say nothing where the whole stage is meant.
        let first = plan.task(tasks[0]);
        if first.config.is_part || tasks.len() < plan.tasks_of(first.stage).len() {
            text.extend(
                tasks
                    .iter()
                    .take(NAMED)
                    .map(|task| format!("  {}\n", printable::line(&plan.name(*task)))),
            );
            text.extend(
                (tasks.len() > NAMED).then(|| format!("  and {} more\n", tasks.len() - NAMED)),
            );
        }
    }
    let totals: Vec<String> = totals
        .into_iter()
        .map(|(action, count)| format!("{count} {}", verb(action)))
        .collect();
    format!(
        "{text}{}: {}\n",
        print::counted(explanations.len(), "task"),
        totals.join(", ")
    )
}

/// Stage names hold only letters, digits, `_`, `-` and `/`, so they need no escaping.
fn render_graph(plan: &engine::Plan, graph: Graph) -> String {
    let nodes = plan
        .pipeline
        .stages
        .iter()
        .enumerate()
        .map(|(stage, entry)| {
            let tasks = plan.tasks_of(stage);
            let kind = tasks
                .first()
                .map_or("", |task| plan.task(*task).config.kind.name);
            let (name, times) = (
                &entry.name,
                if tasks.len() > 1 {
                    format!(" × {}", tasks.len())
                } else {
                    String::new()
                },
            );
            match graph {
                Graph::Dot => format!("  s{stage} [label=\"{name}\\n{kind}{times}\"];\n"),
                Graph::Mermaid => format!("  s{stage}[\"{name}<br>{kind}{times}\"]\n"),
            }
        });
    let edges = plan
        .stage_edges()
        .into_iter()
        .map(|(from, to)| match graph {
            Graph::Dot => format!("  s{from} -> s{to};\n"),
            Graph::Mermaid => format!("  s{from} --> s{to}\n"),
        });
    let body: String = nodes.chain(edges).collect();
    match graph {
        Graph::Dot => {
            format!("digraph pipeline {{\n  rankdir=LR;\n  node [shape=box];\n{body}}}\n")
        }
        Graph::Mermaid => format!("flowchart LR\n{body}"),
    }
}
