//! Drafts the report, and its appendix.

use itertools::Itertools;

use super::audit::{Audit, ERRORS, MOVES, Subject};
use super::yaml::{Block, quoted};
use super::{Draft, stated};

const LABELS: [(&str, &str); 13] = [
    ("base_rate", "Base rate"),
    ("demographic_parity", "Selection rate"),
    ("impact_ratio", "Impact ratio"),
    ("error_rate", "Error rate"),
    ("equal_opportunity", "True positive rate"),
    ("false_positive_rate", "False positive rate"),
    ("auc", "AUC"),
    ("mean_label", "Mean outcome"),
    ("mean_prediction", "Mean prediction"),
    ("mae", "Mean absolute error"),
    ("equal_improvability", "Can get accepted"),
    ("equal_recourse", "Effort needed"),
    ("no_recourse", "No way to get accepted"),
];

/// The sections of one report stage.
struct Sections<'a> {
    audit: &'a Audit<'a>,
    block: Block,
    /// The metrics that its tables show.
    shown: Vec<&'a str>,
    /// The statistics that head a column, each with its label.
    statistics: Vec<(&'a str, &'a str)>,
}

impl<'a> Sections<'a> {
    fn heading(&mut self, title: String, text: &str) {
        self.block.line(format!("  - title: {}", quoted(&title)));
        if !text.is_empty() {
            self.block.line(format!("    text: {}", quoted(text)));
        }
    }

    fn table(&mut self, from: &str, layout: &str, conditions: String, metrics: &[&'a str]) {
        self.shown.extend(metrics);
        let metrics = metrics.iter().map(|metric| quoted(metric)).join(", ");
        self.block.line(format!(
            "    table: {{from: {from}, {layout}, where: {{{conditions}, metric: [{metrics}]}}}}"
        ));
    }

    /// Each group's own values.
    fn groups(&mut self, from: &str, attribute: &str, metrics: &[&'a str], sizes: bool) {
        let whole = if from == "outcomes" {
            String::new()
        } else {
            self.audit.whole()
        };
        let layout = format!(
            "rows: group, columns: metric{}",
            if sizes { ", sizes: true" } else { "" }
        );
        self.table(
            from,
            &layout,
            format!("attribute: {}, statistic: group{whole}", quoted(attribute)),
            metrics,
        );
    }

    /// Each group of every attribute against its reference.
    fn comparisons(&mut self, from: &str, statistic: &'a str, metric: &'a str) {
        self.statistics.push((
            statistic,
            if statistic == "ratio" {
                "Change in the ratio"
            } else {
                "Difference"
            },
        ));
        let conditions = format!(
            "{}, statistic: {statistic}, group: {{not: null}}{}",
            self.audit.judged(),
            self.audit.whole()
        );
        self.table(
            from,
            "rows: [attribute, group], columns: statistic",
            conditions,
            &[metric],
        );
    }

    fn rates(&mut self, name: &str) {
        let (audit, mut metrics) = (self.audit, self.audit.main_metrics());
        let mut text = match audit.classifies {
            Some(true) => {
                "The base rate is the share with the favourable outcome, among those whose outcome is known."
            }
            _ => "",
        };
        if audit.subject == Subject::Trained {
            self.heading(format!("Outcomes in the data, by {name}"), text);
            self.groups("outcomes", name, &[metrics.remove(0)], true);
            text = "These are the held-out people, on whom the model was not trained.";
        }
        let title = match audit.subject {
            Subject::Outcomes => "Outcomes",
            _ if audit.rate().is_some() => "Selection",
            _ => "Predictions",
        };
        self.heading(format!("{title} by {name}"), text);
        self.groups("audit", name, &metrics, true);
    }

    /// The settings of the stage, after its own `head`.
    fn finish(self, mut head: Block) -> Block {
        head.line("labels:");
        for label in ["attribute: Attribute", "group: Group", "n: People"] {
            head.line(format!("  {label}"));
        }
        for (statistic, label) in self.statistics.iter().unique() {
            head.line(format!("  statistic={statistic}: {label}"));
        }
        for (metric, label) in LABELS
            .into_iter()
            .filter(|(metric, _)| self.shown.contains(metric))
        {
            head.line(format!("  metric={metric}: {label}"));
        }
        head.line("sections:");
        head.append(self.block);
        head
    }
}

impl Audit<'_> {
    pub(super) fn write_reports(&self, draft: &mut Draft) {
        draft.stage("summary", "report", self.summary());
        let appendix = self.appendix();
        if !appendix.shown.is_empty() {
            let mut head = Block::default();
            head.line("appendix: true");
            draft.stage("appendix", "report", appendix.finish(head));
        }
    }

    fn sections(&self) -> Sections<'_> {
        Sections {
            audit: self,
            block: Block::default(),
            shown: Vec::new(),
            statistics: Vec::new(),
        }
    }

    /// What the first page says of the models.
    fn introduce(&self, head: &mut Block) {
        let mut sentences = Vec::new();
        for (model, (name, description)) in self.request.describe.iter().enumerate() {
            let subject = if self.has_challenger() {
                format!("The model “{name}”")
            } else {
                "The model".to_owned()
            };
            sentences.extend(
                (model < 2 && !description.is_empty())
                    .then(|| format!("{subject} is {description}.")),
            );
        }
        if self.has_errors() {
            head.line("numbers:");
            let outputs = [("auc", "audit"), ("versus_auc", "audit.versus")];
            for (name, from) in &outputs[..1 + usize::from(self.has_challenger())] {
                head.line(format!(
                    "  {name}: {{from: {from}, where: {{metric: auc, statistic: overall{}}}}}",
                    self.whole()
                ));
            }
            let [first, second] = self.names();
            let found = match self.has_challenger() {
                true => format!(
                    "The AUC is {{{{auc}}}} for {first} and {{{{versus_auc}}}} for {second}"
                ),
                false => "The model's AUC is {{auc}}".to_owned(),
            };
            sentences.insert(
                0,
                found + ", where 0.5 is no better than chance and 1 is a perfect ranking.",
            );
        }
        if !sentences.is_empty() {
            head.line(format!("text: {}", quoted(&sentences.join(" "))));
        }
    }

    fn summary(&self) -> Block {
        let (mut head, mut sections) = (Block::default(), self.sections());
        head.line("title: Fairness audit");
        head.line("definitions: true # states the outcome and the cut-off, as set above");
        self.introduce(&mut head);
        let ([first, second], controls) = (
            self.names(),
            stated::columns(&self.request.evaluate, "adjust"),
        );
        let compared = self.compared();
        if self.has_challenger() {
            let text = format!(
                "Each value is that of {second} minus that of {first}, on the same people and over the same reference group. Where an interval holds 0, the data do not show a change."
            );
            sections.heading(
                format!("Change in each group's ratio under {second}"),
                &text,
            );
            sections.comparisons("audit.difference", "ratio", compared);
            sections.heading(format!("Change over everybody under {second}"), "");
            let metrics = [
                &[compared][..],
                if self.has_errors() {
                    &["error_rate", "auc"]
                } else {
                    &[]
                },
            ]
            .concat();
            sections.table(
                "audit.difference",
                "columns: metric",
                format!("statistic: overall{}", self.whole()),
                &metrics,
            );
        }
        if !controls.is_empty() {
            let text = format!(
                "Each group's difference from its reference, among people who are alike in {}, by least squares. Where an interval does not hold 0, these do not account for the difference.",
                controls.join(", ")
            );
            sections.heading(
                self.titled("Differences with controls held equal", first),
                &text,
            );
            sections.comparisons("audit", "adjusted", compared);
            if self.has_challenger() {
                sections.heading(
                    self.titled("Differences with controls held equal", second),
                    "",
                );
                sections.comparisons("audit.versus", "adjusted", compared);
            }
        }
        if !self.has_challenger() {
            self.attributes.iter().for_each(|name| sections.rates(name));
            self.errors(&mut sections);
        }
        for name in self.attributes.iter().filter(|_| self.has_recourse()) {
            let text = "Among the rejected: the share who can get accepted with one unit of effort, the mean of the least effort among those who can get accepted at all, and the share who cannot.";
            sections.heading(self.titled(&format!("Recourse by {name}"), first), text);
            sections.groups("audit", name, &MOVES, false);
        }
        sections.finish(head)
    }

    fn titled(&self, title: &str, model: &str) -> String {
        if self.has_challenger() {
            format!("{title}, under {model}")
        } else {
            title.to_owned()
        }
    }

    fn errors<'a>(&'a self, sections: &mut Sections<'a>) {
        for (at, name) in self
            .attributes
            .iter()
            .enumerate()
            .filter(|_| self.has_errors())
        {
            let text = "The true positive rate is the share selected among those with the favourable outcome, and the false positive rate the share among the rest.";
            sections.heading(
                self.titled(&format!("Errors by {name}"), self.names()[0]),
                if at == 0 { text } else { "" },
            );
            sections.groups("audit", name, &ERRORS, false);
        }
    }

    fn appendix(&self) -> Sections<'_> {
        let (mut sections, [first, second]) = (self.sections(), self.names());
        let (by, compared) = (
            stated::columns(&self.request.evaluate, "by"),
            self.compared(),
        );
        let models = [("audit", first), ("audit.versus", second)];
        let models = &models[..1 + usize::from(self.has_challenger())];
        let errors = if self.has_errors() { &ERRORS[..] } else { &[] };
        for (name, (from, model)) in self
            .attributes
            .iter()
            .cartesian_product(models)
            .filter(|_| self.has_challenger())
        {
            sections.heading(self.titled(&format!("Results by {name}"), model), "");
            sections.groups(from, name, &[&self.main_metrics(), errors].concat(), true);
        }
        for (name, (from, model)) in self
            .attributes
            .iter()
            .cartesian_product(models)
            .filter(|_| !by.is_empty())
        {
            sections.heading(
                self.titled(
                    &format!("Ratios by {name}, within each {}", by.join(" and ")),
                    model,
                ),
                "Each group's value over that of its reference.",
            );
            let layout = format!(
                "rows: [{}, group], columns: statistic, sizes: true",
                by.iter().map(|name| quoted(name)).join(", ")
            );
            let conditions = format!(
                "attribute: {}, statistic: ratio, group: {{not: null}}, {}: {{not: null}}",
                quoted(name),
                quoted(by[0])
            );
            sections.statistics.push(("ratio", "Ratio"));
            sections.table(from, &layout, conditions, &[compared]);
        }
        self.intersections
            .iter()
            .for_each(|name| sections.rates(name));
        for name in self.attributes.iter().filter(|_| self.rate().is_some()) {
            let text = "Each group's rate over that of the highest group, however small that is.";
            sections.heading(
                self.titled(&format!("Impact ratios by {name}"), first),
                text,
            );
            sections.groups("audit", name, &["impact_ratio"], true);
        }
        for (name, metric) in self
            .attributes
            .iter()
            .cartesian_product(self.further_metrics())
        {
            sections.heading(self.titled(&format!("{metric} by {name}"), first), "");
            sections.groups("audit", name, &[metric], true);
        }
        for name in self.attributes.iter().filter(|_| self.has_effort) {
            let text = "How far people could raise their score by becoming like somebody else in the data, within a budget of effort.";
            sections.heading(format!("Gain within an effort budget, by {name}"), text);
            sections.shown.push("bounded_effort");
            sections.block.line(format!("    lines: {{from: audit, x: at, color: group, x_label: Budget of effort, y_label: Gain, where: {{attribute: {}, statistic: group, metric: bounded_effort{}}}}}", quoted(name), self.whole()));
        }
        sections
    }
}
