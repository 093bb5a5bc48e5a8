//! Drafts the measures, the report and the claim.

use itertools::Itertools;

use super::groups::{self, Attribute};
use super::yaml::{Block, quoted};
use super::{Draft, HELD_OUT};

/// Whose decisions are audited.
#[derive(Clone, Copy, PartialEq)]
pub enum Subject {
    /// The user's model, or a column of its scores or decisions. It selects people or only predicts a number.
    Scores { selects: bool },
    /// A model that the pipeline trains.
    Trained,
    /// Nobody's: the file has only the outcomes.
    Outcomes,
}

pub struct Audit {
    pub subject: Subject,
    /// Whether the label has two classes, if there is one.
    pub classifies: Option<bool>,
    /// Whether there are features for the effort measures.
    pub has_features: bool,
    /// Whether the model can score people who have improved a feature.
    pub has_moves: bool,
    pub attributes: Vec<Attribute>,
    pub intersections: Vec<String>,
}

const LABELS: [(&str, &str); 11] = [
    ("base_rate", "Base rate"),
    ("demographic_parity", "Selection rate"),
    ("impact_ratio", "Impact ratio"),
    ("error_rate", "Error rate"),
    ("equal_opportunity", "True positive rate"),
    ("false_positive_rate", "False positive rate"),
    ("mean_label", "Mean outcome"),
    ("mean_prediction", "Mean prediction"),
    ("mae", "Mean absolute error"),
    ("equal_improvability", "Can get accepted"),
    ("equal_recourse", "Effort needed"),
];
const MOVES: [&str; 2] = ["equal_improvability", "equal_recourse"];
const ERRORS: [&str; 3] = ["error_rate", "equal_opportunity", "false_positive_rate"];

impl Audit {
    pub fn write(&self, draft: &mut Draft) {
        if self.subject == Subject::Trained {
            let mut outcomes = Block::default();
            outcomes.line("data: people # everybody, and no model");
            outcomes.line("intervals: {level: 0.95}");
            outcomes.line(format!("measures: [{}]", self.outcome_metrics().join(", ")));
            draft.stage("outcomes", "evaluate", outcomes);
        }
        draft.stage("audit", "evaluate", self.measures());
        draft.stage("summary", "report", self.report());
        if let Some(rate) = self.rate() {
            let names = self.attributes.iter().map(|attribute| &attribute.name);
            let names = names.map(|name| quoted(name)).join(", ");
            let verb = match self.subject {
                Subject::Outcomes => "has the favourable outcome",
                Subject::Trained => "is selected by the stand-in model",
                Subject::Scores { .. } => "is selected",
            };
            draft.text += &format!(
                "# `effortlab check` fails while a claim does not hold, or rests on a line under `unconfirmed`.
claims:
  - name: Every group large enough to judge {verb} at four fifths of the highest rate, or more
    value:
      from: audit
      where: {{metric: {rate}, statistic: ratio, group: null, attribute: [{names}]}}
      every: [attribute]
    at_least: 0.8
"
            );
        }
        draft.text.truncate(draft.text.trim_end().len() + 1);
    }

    /// The metric that the four-fifths rule is about, unless amounts are predicted.
    fn rate(&self) -> Option<&'static str> {
        match self.subject {
            Subject::Scores { selects } => selects.then_some("demographic_parity"),
            _ if self.classifies != Some(true) => None,
            Subject::Trained => Some("demographic_parity"),
            Subject::Outcomes => Some("base_rate"),
        }
    }

    fn outcome_metrics(&self) -> Vec<&'static str> {
        match self.classifies {
            Some(true) => vec!["base_rate"],
            Some(false) => vec!["mean_label"],
            None => Vec::new(),
        }
    }

    /// The columns of each attribute's first table.
    fn main_metrics(&self) -> Vec<&'static str> {
        let of_model: &[&str] = match self.rate() {
            Some("base_rate") => &["impact_ratio"],
            Some(rate) => &[rate, "impact_ratio"],
            None if self.subject == Subject::Outcomes => &[],
            None => &["mean_prediction", "mae"],
        };
        [&self.outcome_metrics(), of_model].concat()
    }

    fn has_errors(&self) -> bool {
        self.subject != Subject::Outcomes && self.classifies == Some(true)
    }

    fn has_recourse(&self) -> bool {
        self.has_moves && self.rate() == Some("demographic_parity")
    }

    fn measures(&self) -> Block {
        let mut block = Block::default();
        let (lines, share): (&[&str], _) = match self.subject {
            Subject::Scores { .. } => (&["model: fit", "data: people"], 1.0),
            Subject::Trained => (
                &[
                    "model: fit",
                    "data: parts.test",
                    "peers: parts.train # the role models",
                ],
                HELD_OUT,
            ),
            Subject::Outcomes => (&["data: people"], 1.0),
        };
        lines.iter().for_each(|line| block.line(line));
        if self.has_features && self.subject != Subject::Trained {
            block.line("role_models: own-group # `any`, if the scores do not depend on the group");
        }
        if self.rate().is_some() {
            groups::min_group(&mut block, &self.attributes, share);
        }
        block.line("intervals: {level: 0.95}");
        if self.has_recourse() {
            block.line("actions: true # what each rejected person must change");
        }
        block.line("measures:");
        let errors = ERRORS.into_iter().filter(|_| self.has_errors());
        for metric in self.main_metrics().into_iter().chain(errors) {
            block.line(format!("  - {metric}"));
        }
        if self.has_features {
            block.line("  - effort_reward # the best gain, net of effort, from becoming like somebody else");
            block.line("  - bounded_effort: {at: [0.05, 0.1, 0.2, 0.4]} # the best gain within each budget");
        }
        if self.has_recourse() {
            block.line("  - equal_improvability: {at: [1]}");
            block.line("  - equal_recourse");
        } else if self.subject == Subject::Trained && self.classifies == Some(true) {
            block.line("  # Once some features are marked `improvable: true`:");
            block.line("  # - equal_improvability: {at: [1]}");
        }
        block
    }

    fn report(&self) -> Block {
        let mut block = Block::default();
        block.line("title: Fairness audit");
        block.line("definitions: true # states the outcome and the cut-off, as set above");
        let own = self.attributes.iter().map(|attribute| &attribute.name);
        let names = Vec::from_iter(own.chain(&self.intersections));
        if let Some(rate) = self.rate() {
            let (verb, noun) = match rate {
                "base_rate" => ("have the favourable outcome", "base rate"),
                _ => ("are selected", "selection rate"),
            };
            block.line("numbers:");
            block.line(format!("  rate: {{from: audit, where: {{metric: {rate}, statistic: overall}}, percent: true, decimals: 1}}"));
            for (index, name) in (1..).zip(&names) {
                block.line(format!("  ratio_{index}: {{from: audit, where: {{metric: {rate}, statistic: ratio, group: null, attribute: {}}}}}", quoted(name)));
            }
            block.line("text: >-");
            block.line(format!("  Of the people audited, {{{{rate}}}} {verb}. A group's impact ratio is its {noun} divided by the highest"));
            block.line("  group's. Under the four-fifths rule, a ratio below 0.8 is a sign of adverse impact. The brackets hold");
            block.line("  confidence intervals: where one spans 0.8, these data cannot settle the question.");
        }
        block.line("labels:");
        block.line("  group: Group");
        block.line("  n: People");
        let is_shown = |metric: &str| {
            self.main_metrics().contains(&metric)
                || self.has_errors() && ERRORS.contains(&metric)
                || self.has_recourse() && MOVES.contains(&metric)
        };
        for (metric, label) in LABELS.into_iter().filter(|(metric, _)| is_shown(metric)) {
            block.line(format!("  metric={metric}: {label}"));
        }
        block.line("sections:");
        for (index, name) in (1..).zip(&names) {
            self.main_sections(&mut block, name, index);
        }
        for Attribute { name, .. } in self.attributes.iter().filter(|_| self.has_errors()) {
            let text = "The true positive rate is the share selected among those with the favourable outcome, and the false positive rate the share among the rest.";
            section(&mut block, format!("Errors by {name}"), text);
            table(&mut block, "audit", name, &ERRORS, false);
        }
        for Attribute { name, .. } in self.attributes.iter().filter(|_| self.has_recourse()) {
            let text = "Among the rejected: the share who can get accepted with one unit of effort, and the mean of the least effort that gets a person accepted.";
            section(&mut block, format!("Recourse by {name}"), text);
            table(&mut block, "audit", name, &MOVES, false);
        }
        for Attribute { name, .. } in self.attributes.iter().filter(|_| self.has_features) {
            let text = "How far people could raise their score by becoming like somebody else in the data, within a budget of effort.";
            section(
                &mut block,
                format!("Gain within an effort budget, by {name}"),
                text,
            );
            block.line(format!("    lines: {{from: audit, x: at, color: group, x_label: Budget of effort, y_label: Gain, where: {{attribute: {}, statistic: group, metric: bounded_effort}}}}", quoted(name)));
        }
        block
    }

    fn main_sections(&self, block: &mut Block, name: &str, index: usize) {
        let base_rate = match self.classifies {
            Some(true) => "The base rate is the share with the favourable outcome.",
            _ => "",
        };
        let ratio = self
            .rate()
            .map(|_| format!("The lowest impact ratio is {{{{ratio_{index}}}}}."));
        let ratio = ratio.unwrap_or_default();
        let mut metrics = self.main_metrics();
        let title = match self.subject {
            Subject::Outcomes => format!("Outcomes by {name}"),
            _ if self.rate().is_some() => format!("Selection by {name}"),
            _ => format!("Predictions by {name}"),
        };
        let mut text = format!("{ratio} {base_rate}");
        if self.subject == Subject::Trained {
            section(block, format!("Outcomes in the data, by {name}"), base_rate);
            table(block, "outcomes", name, &[metrics.remove(0)], true);
            text = format!(
                "{ratio} These are the held-out people, on whom the model was not trained."
            );
        }
        section(block, title, text.trim());
        table(block, "audit", name, &metrics, true);
    }
}

fn section(block: &mut Block, title: String, text: &str) {
    block.line(format!("  - title: {}", quoted(&title)));
    if !text.is_empty() {
        block.line(format!("    text: {}", quoted(text)));
    }
}

fn table(block: &mut Block, stage: &str, attribute: &str, metrics: &[&str], sizes: bool) {
    let (attribute, metrics) = (quoted(attribute), metrics.join(", "));
    let sizes = if sizes { ", sizes: true" } else { "" };
    block.line(format!("    table: {{from: {stage}, rows: group, columns: metric{sizes}, where: {{attribute: {attribute}, statistic: group, metric: [{metrics}]}}}}"));
}
