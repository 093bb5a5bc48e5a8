//! Drafts the measures and the claim.

use itertools::Itertools;

use super::yaml::{Block, flow, quoted};
use super::{Draft, Request, stated};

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

pub struct Audit<'a> {
    pub request: &'a Request,
    pub subject: Subject,
    /// Whether the label has two classes, if there is one.
    pub classifies: Option<bool>,
    /// Whether the user has said which changes cost effort.
    pub has_effort: bool,
    /// Whether the model can score people who have improved a feature.
    pub has_moves: bool,
    pub attributes: Vec<String>,
    pub intersections: Vec<String>,
}

pub const MOVES: [&str; 3] = ["equal_improvability", "equal_recourse", "no_recourse"];
pub const ERRORS: [&str; 4] = [
    "error_rate",
    "equal_opportunity",
    "false_positive_rate",
    "auc",
];

impl Audit<'_> {
    pub fn write(&self, draft: &mut Draft) {
        if self.subject == Subject::Trained {
            let mut outcomes = Block::default();
            outcomes.line("data: people # everybody, and no model");
            outcomes.line("intervals: {level: 0.95}");
            outcomes.line(format!("measures: [{}]", self.outcome_metrics().join(", ")));
            draft.stage("outcomes", "evaluate", outcomes);
        }
        draft.stage("audit", "evaluate", self.measures());
        self.write_reports(draft);
        if let Some(rate) = self.rate() {
            let verb = match self.subject {
                Subject::Outcomes => "has the favourable outcome",
                Subject::Trained => "is selected by the stand-in model",
                Subject::Scores { .. } => "is selected",
            };
            draft.text += "# `effortlab check` fails while a claim does not hold, or rests on a line under `unconfirmed`.\nclaims:\n";
            let models = ["audit", "audit.versus"].into_iter().zip(self.names());
            for (from, model) in models.take(1 + usize::from(self.has_challenger())) {
                let mut name = format!(
                    "No group has a significant shortfall: none {verb} both significantly less often than its reference group and at under four fifths of its rate"
                );
                if self.has_challenger() {
                    name = format!(
                        "{}\n    source: {}",
                        quoted(&format!("{name}, under {model}")),
                        quoted(model)
                    );
                } else {
                    name = quoted(&name);
                }
                draft.text += &format!(
                    "  - name: {name}
    value:
      from: {from}
      where: {{metric: {rate}, statistic: ratio, group: {{not: null}}, {}{}}}
      every: [attribute, group]
    at_least: 0.8
    significant: 0.05 # corrected across the groups
",
                    self.judged(),
                    self.whole()
                );
            }
        }
        draft.text.truncate(draft.text.trim_end().len() + 1);
    }

    /// The metric that the four-fifths rule is about, unless amounts are predicted.
    pub(super) fn rate(&self) -> Option<&'static str> {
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
    pub(super) fn main_metrics(&self) -> Vec<&'static str> {
        let of_model: &[&str] = match self.rate() {
            Some("base_rate") => &[],
            Some(rate) => &[rate],
            None if self.subject == Subject::Outcomes => &[],
            None => &["mean_prediction", "mae"],
        };
        [&self.outcome_metrics(), of_model].concat()
    }

    pub(super) fn has_errors(&self) -> bool {
        self.subject != Subject::Outcomes && self.classifies == Some(true)
    }

    pub(super) fn has_recourse(&self) -> bool {
        self.has_moves && self.rate() == Some("demographic_parity")
    }

    /// The metric that groups are compared in.
    pub(super) fn compared(&self) -> &'static str {
        let amount = if self.subject == Subject::Outcomes {
            "mean_label"
        } else {
            "mean_prediction"
        };
        self.rate().unwrap_or(amount)
    }

    pub(super) fn has_challenger(&self) -> bool {
        !self.request.versus.is_empty()
    }

    /// The names of the model and the challenger.
    pub(super) fn names(&self) -> [&str; 2] {
        let name = |at: usize, usual| {
            self.request
                .describe
                .get(at)
                .map_or(usual, |(name, _)| name.as_str())
        };
        [name(0, "the champion"), name(1, "the challenger")]
    }

    /// The condition that selects the attributes, and not their intersections.
    pub(super) fn judged(&self) -> String {
        format!(
            "attribute: [{}]",
            self.attributes.iter().map(|name| quoted(name)).join(", ")
        )
    }

    /// The further conditions that select the rows about everybody, and no segment.
    pub(super) fn whole(&self) -> String {
        let by = stated::columns(&self.request.evaluate, "by");
        by.iter()
            .map(|name| format!(", {}: null", quoted(name)))
            .join("")
    }

    /// The stated measures that need only their name, and that no other table shows.
    pub(super) fn further_metrics(&self) -> Vec<&str> {
        let mut names = stated::columns(&self.request.evaluate, "measures");
        let shown = [
            &self.main_metrics()[..],
            &ERRORS,
            &MOVES,
            &["impact_ratio", "equalized_odds"],
        ]
        .concat();
        names.retain(|name| !shown.contains(name));
        names
    }

    fn measures(&self) -> Block {
        let (mut block, stated) = (Block::default(), &self.request.evaluate);
        let lines: &[&str] = match self.subject {
            Subject::Scores { .. } => &["model: fit", "data: people"],
            Subject::Trained if self.has_effort || self.has_recourse() => &[
                "model: fit",
                "data: parts.test",
                "peers: parts.train # the role models",
            ],
            Subject::Trained => &["model: fit", "data: parts.test"],
            Subject::Outcomes => &["data: people"],
        };
        lines.iter().for_each(|line| block.line(line));
        let drafted = [
            (self.has_challenger(), "versus", "challenger"),
            (
                true,
                "reference",
                "highest # for each attribute that names none under `groups`",
            ),
            (
                self.has_effort && self.subject != Subject::Trained,
                "role_models",
                "own-group # `any`, if the scores do not depend on the group",
            ),
            (true, "intervals", "{level: 0.95}"),
            (
                self.has_recourse(),
                "actions",
                "true # what each rejected person must change",
            ),
        ];
        for (_, name, value) in drafted
            .into_iter()
            .filter(|(is_wanted, name, _)| *is_wanted && !stated.contains_key(*name))
        {
            block.line(format!("{name}: {value}"));
        }
        for (name, value) in stated.iter().filter(|(name, _)| *name != "measures") {
            let is_list = ["by", "adjust"].contains(&name.as_str());
            let value = if is_list {
                &stated::items(stated, name).into()
            } else {
                value
            };
            block.line(format!("{}: {}", quoted(name), flow(value)));
        }
        let mut measures = Vec::from_iter(self.main_metrics().into_iter().map(|name| (name, "")));
        measures.extend(self.rate().map(|_| ("impact_ratio", "")));
        measures.extend(
            ERRORS
                .into_iter()
                .filter(|_| self.has_errors())
                .map(|name| (name, "")),
        );
        if self.has_effort {
            measures.push((
                "effort_reward",
                " # the best gain, net of effort, from becoming like somebody else",
            ));
            measures.push((
                "bounded_effort",
                ": {at: [0.05, 0.1, 0.2, 0.4]} # the best gain within each budget",
            ));
        }
        if self.has_recourse() {
            measures.extend([
                ("equal_improvability", ": {at: [1]}"),
                ("equal_recourse", ""),
            ]);
        }
        block.line("measures:");
        let own = stated::items(stated, "measures");
        for (name, rest) in measures {
            if !own
                .iter()
                .any(|measure| *measure == name || measure.get(name).is_some())
            {
                block.line(format!("  - {name}{rest}"));
            }
        }
        own.iter()
            .for_each(|measure| block.line(format!("  - {}", flow(measure))));
        block
    }
}
