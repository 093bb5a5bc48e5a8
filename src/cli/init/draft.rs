//! Writes a commented pipeline for a user's table.

use super::Source;
use super::columns::{Acceptance, Grouping, Guess, Outcomes};
use crate::table::{Table, Value};

/// A pipeline's text, and the guesses in it that change what the results mean.
#[derive(Default)]
pub struct Draft {
    /// The YAML.
    pub text: String,
    /// What the user should look over.
    pub assumptions: Vec<String>,
}

/// Drafts a pipeline that loads `path` with the `load` settings, and audits a model of the table.
pub fn draft(
    table: &Table,
    source: &Source,
    path: &str,
    load: &serde_json::Map<String, serde_json::Value>,
) -> Result<Draft, String> {
    let label = source.label.as_deref().unwrap_or_default();
    let named: Vec<&str> = [label]
        .into_iter()
        .chain(source.group.iter().chain(&source.score).map(String::as_str))
        .collect();
    for (index, name) in named.iter().enumerate() {
        table.column(name).map_err(|error| error.to_string())?;
        if named[..index].contains(name) {
            return Err(format!(
                "the column `{name}` is named twice; each can have only one role"
            ));
        }
    }
    let mut draft = Draft::default();
    draft.line("# A first audit, drafted from the data's columns. Look over the lines marked CHECK, then: effortlab run");
    draft.line("version: 1\n\nstages:\n  file:\n    kind: load");
    draft.line(format!("    path: {}", quoted(path)));
    for (setting, value) in load {
        draft.line(format!(
            "    {setting}: {}",
            value.to_string().replace('$', "$$")
        ));
    }
    draft.line("\n  people:\n    kind: prepare\n    data: file");
    let favourable = draft.label(table, label, source.favourable.as_deref())?;
    let classifies = favourable.is_some();
    draft.groups(table, &source.group)?;
    draft.features(table, &named, source.score.as_deref())?;
    match &source.score {
        Some(score) => {
            let column = |name| table.column(name).map_err(|error| error.to_string());
            let (scores, labels) = (column(score)?, column(label)?);
            let accepted = favourable.map(|value| Acceptance::of(scores, labels, &value));
            draft.outside_model(score, accepted)
        }
        None => draft.own_model(label, classifies),
    }
    draft.measures(classifies, source.score.is_none());
    draft.report(&source.group, classifies);
    Ok(draft)
}

impl Draft {
    fn line(&mut self, line: impl AsRef<str>) {
        self.text.push_str(line.as_ref());
        self.text.push('\n');
    }

    fn assumption(&mut self, assumption: String) {
        self.line(format!("    # CHECK: {assumption}."));
        self.assumptions.push(assumption);
    }

    /// Writes the label, and gives its favourable value if the task is a classification.
    fn label(
        &mut self,
        table: &Table,
        name: &str,
        stated: Option<&str>,
    ) -> Result<Option<Value>, String> {
        let column = table.column(name).map_err(|error| error.to_string())?;
        let Some(Outcomes { favourable, others }) = Outcomes::of(name, column, stated)? else {
            self.assumption(format!(
                "a higher {} is taken to be better for a person",
                quoted(name)
            ));
            self.line(format!(
                "    # For a yes-or-no outcome, write {{column: {}, above: NUMBER}}.",
                quoted(name)
            ));
            self.line(format!("    label: {}", quoted(name)));
            return Ok(None);
        };
        if stated.is_none() {
            self.assumption(format!(
                "{} is taken as the outcome that people want, rather than {}",
                scalar(&favourable),
                list(&others)
            ));
        }
        let others = if others.len() > 1 {
            format!(", unfavourable: [{}]", list(&others))
        } else {
            String::new()
        };
        self.line(format!(
            "    label: {{column: {}, favourable: {}{others}}}",
            quoted(name),
            scalar(&favourable)
        ));
        Ok(Some(favourable))
    }

    fn groups(&mut self, table: &Table, names: &[String]) -> Result<(), String> {
        self.assumption(
            "the smallest group is taken as the protected one, and the largest as the reference"
                .to_owned(),
        );
        self.line("    groups:");
        for name in names {
            let column = table.column(name).map_err(|error| error.to_string())?;
            let Grouping {
                cut,
                smallest,
                largest,
            } = Grouping::of(name, column)?;
            let cut = cut.map_or(String::new(), |cut| {
                format!("cut: [{}], names: [lower, higher], ", Value::Float(cut))
            });
            let missing = if column.missing() > 0 {
                ", missing: {fill: unknown}"
            } else {
                ""
            };
            self.line(format!(
                "      {}: {{{cut}protected: {}, reference: {}{missing}}}",
                quoted(name),
                scalar(&smallest),
                scalar(&largest)
            ));
        }
        Ok(())
    }

    fn features(
        &mut self,
        table: &Table,
        with_role: &[&str],
        score: Option<&str>,
    ) -> Result<(), String> {
        self.assumption("every feature is taken to be one that people can change, at a cost, in either direction".to_owned());
        self.line("    # Add `effort: fixed` where they cannot, or `effort: only-up` for age or education.");
        self.line("    # Give ordered values their order, as in `levels: [low, middle, high]`.");
        self.line("    # Remove whatever is not known when the decision is made.\n    features:");
        let mut kept: Vec<Value> = score.map(Value::from).into_iter().collect();
        let (mut features, mut gaps) = (0, 0);
        for (name, column) in table
            .columns()
            .filter(|(name, _)| !with_role.contains(name))
        {
            let settings = match Guess::of(name, column) {
                Guess::Numeric => String::new(),
                Guess::TwoLevels(levels) => format!(" {{levels: [{}]}}", list(&levels)),
                Guess::Categorical => " {categorical: true}".to_owned(),
                Guess::Id => {
                    kept.push(name.into());
                    continue;
                }
                Guess::Unusable(reason) => {
                    self.line(format!("      # {} is left out: {reason}.", quoted(name)));
                    continue;
                }
            };
            self.line(format!("      {}:{settings}", quoted(name)));
            (features, gaps) = (features + 1, gaps + column.missing());
        }
        if features == 0 {
            return Err("no column is left that could be a feature".to_owned());
        }
        if gaps > 0 {
            self.assumption(format!(
                "{gaps} missing cells are filled with their column's median or most common value"
            ));
            self.line("    missing: median # or: drop");
        }
        if !kept.is_empty() {
            self.line(format!(
                "    keep: [{}] # carried along, but no features",
                list(&kept)
            ));
        }
        Ok(())
    }

    fn own_model(&mut self, label: &str, classifies: bool) {
        self.line("\n  parts:\n    kind: split\n    data: people\n    train: 0.7");
        if classifies {
            self.line(format!("    stratify: [{}]", quoted(label)));
        }
        self.line("\n  # To audit your own model instead, keep its column of scores and write `model: {type: scores, column: NAME}`.");
        self.line("  fit:\n    kind: train\n    data: parts.train");
        self.line(if classifies {
            "    model: {type: logistic}\n    optimizer: {epochs: 100, weight_decay: 1e-4}"
        } else {
            "    model: {type: ridge, alpha: 1}"
        });
        self.line("    scale: standard");
        self.line("\n  audit:\n    kind: evaluate\n    model: fit\n    data: parts.test\n    peers: parts.train # the role models");
    }

    fn outside_model(&mut self, score: &str, accepted: Option<Acceptance>) {
        self.line("\n  fit:\n    kind: train\n    data: people");
        let mut accept = String::new();
        if let Some(Acceptance { is_risk, limit }) = accepted {
            let (words, key) = match is_risk {
                true => ("below", "below"),
                false => ("of at least", "at_least"),
            };
            self.assumption(format!(
                "scores {words} {limit} are taken as accepted; write your own rule under `accept`"
            ));
            accept = format!(", accept: {{{key}: {limit}}}");
        }
        self.line(format!(
            "    model: {{type: scores, column: {}{accept}}}",
            quoted(score)
        ));
        self.line("\n  audit:\n    kind: evaluate\n    model: fit\n    data: people");
    }

    fn measures(&mut self, classifies: bool, can_rescore: bool) {
        self.line("    intervals: {level: 0.95}\n    measures:");
        self.line(if classifies {
            "      - error_rate\n      - demographic_parity # the share accepted\n      - equal_opportunity # the same, among those with the favourable label"
        } else {
            "      - mae # the mean absolute error\n      - mean_prediction"
        });
        self.line("      - effort_reward # the best gain, net of effort, from becoming like somebody else");
        self.line("      - bounded_effort: {at: [0.05, 0.1, 0.2, 0.4]} # the best gain within each budget");
        if classifies && can_rescore {
            self.line("      # Once some features are marked `improvable: true`:\n      # - equal_improvability: {at: [1]}");
        }
    }

    fn report(&mut self, attributes: &[String], classifies: bool) {
        let metrics = if classifies {
            "error_rate, demographic_parity, equal_opportunity"
        } else {
            "mae, mean_prediction"
        };
        self.line("\n  summary:\n    kind: report\n    title: Fairness audit\n    sections:");
        for name in attributes {
            let only = format!("attribute: {}, statistic: group", quoted(name));
            self.line(format!(
                "      - title: {}",
                quoted(&format!("Outcomes and effort by {name}"))
            ));
            self.line(format!("        table:\n          from: audit\n          rows: [group]\n          columns: [metric]\n          where: {{{only}, metric: [{metrics}, effort_reward]}}"));
            self.line(format!(
                "      - title: {}",
                quoted(&format!("Gain within an effort budget, by {name}"))
            ));
            self.line(format!("        lines: {{from: audit, x: at, color: group, where: {{{only}, metric: bounded_effort}}}}"));
        }
        if classifies {
            self.line("\n# `effortlab check` fails while a claim does not hold.\nclaims:");
            self.line("  - name: Every group is accepted at over four fifths of the highest rate");
            self.line("    value: {from: audit, where: {metric: demographic_parity, statistic: ratio, group: null}, every: [attribute]}");
            self.line("    above: 0.8");
        }
    }
}

/// Text as YAML that reads back as the same text, in a key or a value.
fn quoted(text: &str) -> String {
    let is_word = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_.-/".contains(c));
    let is_keyword = ["true", "false", "null"]
        .iter()
        .any(|word| text.eq_ignore_ascii_case(word));
    if is_word && !is_keyword {
        return text.to_owned();
    }
    let escaped = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        '$' => "$$".to_owned(),
        _ if c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}') => {
            format!("\\u{:04x}", u32::from(c))
        }
        _ => c.to_string(),
    };
    format!("\"{}\"", text.chars().map(escaped).collect::<String>())
}

fn scalar(value: &Value) -> String {
    if let Value::Text(text) = value {
        quoted(text)
    } else {
        value.to_string()
    }
}

fn list(values: &[Value]) -> String {
    values.iter().map(scalar).collect::<Vec<_>>().join(", ")
}
