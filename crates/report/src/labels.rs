//! Display labels for columns and values, and the captions of tables and figures.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::math;
use effortlab_note::Note;
use effortlab_table::Value;
use effortlab_table::select::{Estimate, REPEATS, Selected, Selection, VALUE};
use effortlab_text::number::{counted, significant};

/// How many different notes of the values a figure's caption repeats.
const MAX_NOTES: usize = 4;

/// The settings that all of a report's tables and figures share.
#[derive(Clone, Copy)]
pub struct Style<'a> {
    /// Words to show, by column name, by value, or by `COLUMN=VALUE`.
    pub labels: &'a BTreeMap<String, String>,
    /// Values about fewer people than this are withheld.
    pub suppress: usize,
    /// The means of people's rows that would give those values away.
    pub complements: Option<&'a effortlab_table::suppress::Complements>,
    /// Whether `\( … \)` in the author's text is a formula.
    pub math: bool,
    /// Notes something that was asked for, and cannot be shown.
    pub idle: &'a dyn Fn(String),
}

impl Style<'_> {
    /// The author's own text, with its formulas marked if the report has `math`.
    pub fn authored(&self, text: &str) -> String {
        let marked = self.math.then(|| math::mark(text).ok()).flatten();
        marked.unwrap_or_else(|| math::literal(text))
    }

    /// The heading of a column.
    pub fn column(&self, column: &str) -> String {
        match self.labels.get(column) {
            Some(label) => self.authored(label),
            None if column == "at" => "δ".to_owned(),
            None => math::literal(column),
        }
    }

    /// The headings of several columns as one.
    pub fn columns(&self, columns: &[String]) -> String {
        columns.iter().map(|column| self.column(column)).join(", ")
    }

    /// The word for a value in `column`.
    pub fn level(&self, column: &str, value: &Value) -> String {
        let text = value.to_string();
        let label = self
            .labels
            .get(&format!("{column}={text}"))
            .or_else(|| self.labels.get(&text));
        match (label, column) {
            (Some(label), _) => self.authored(label),
            (None, "group" | "attribute") if value.is_null() => "all".to_owned(),
            _ if value.is_null() => "none".to_owned(),
            // These names are ours, not the user's.
            (None, "metric") => math::literal(&text.replace('_', " ")),
            _ => math::literal(&text),
        }
    }

    /// The words for a combination of values. With `standalone`, a bare number gets its column's name.
    pub fn levels(&self, columns: &[String], values: &[Value], standalone: bool) -> String {
        let words = columns.iter().zip(values).map(|(column, value)| {
            let word = self.level(column, value);
            let is_bare = word == value.to_string() && !matches!(value, Value::Text(_));
            match is_bare && (standalone || columns.len() > 1) {
                true => format!("{} = {word}", self.column(column)),
                false => word,
            }
        });
        words.collect::<Vec<_>>().join(", ")
    }

    /// What the selected numbers measure, as far as all of them agree: "error rate", "equal improvability (gap)".
    pub fn measure(&self, selection: &Selection, selected: &Selected) -> String {
        let word = |column: &str| {
            selected
                .constant(column)
                .map(|value| self.level(column, &value))
        };
        let column = self.column(&selection.column);
        let statistic = selected
            .constant("statistic")
            .map(|statistic| statistic.to_string());
        let mut qualifiers = Vec::new();
        if matches!(statistic.as_deref(), Some(name) if name != "group" && name != "overall") {
            qualifiers.extend(word("statistic"));
        }
        qualifiers.extend(word("at").map(|at| format!("{} = {at}", self.column("at"))));
        let name = match word("metric") {
            Some(metric) if selection.column == VALUE => metric,
            Some(metric) => format!("{metric}: {column}"),
            None if selection.column == VALUE && !qualifiers.is_empty() => qualifiers.remove(0),
            None => column,
        };
        match qualifiers.is_empty() {
            true => name,
            false => format!("{name} ({})", qualifiers.join(", ")),
        }
    }

    /// Each metric with its statistic and budget, unless `keys` show those or all metrics share them: "equal improvability: gap, δ = 1".
    fn qualified_metrics(&self, selected: &Selected, keys: &[String]) -> Vec<String> {
        let is_hidden =
            |column: &&str| selected.varies(column) && !keys.iter().any(|key| key == column);
        let hidden: Vec<&str> = ["statistic", "at"].into_iter().filter(is_hidden).collect();
        let is_withheld = self.suppress > 1 && selected.has_people();
        if hidden.is_empty() || is_withheld {
            return Vec::new();
        }
        let qualified = selected
            .split("metric")
            .into_iter()
            .filter_map(|(metric, of_metric)| {
                let words = hidden.iter().filter_map(|&column| {
                    Some(self.levels(&[column.to_owned()], &[of_metric.constant(column)?], true))
                });
                let words = words.collect::<Vec<_>>().join(", ");
                (!metric.is_null() && !words.is_empty())
                    .then(|| format!("{}: {words}", self.level("metric", &metric)))
            });
        qualified.collect()
    }

    /// Sentences on what the selection fixes without `keys` showing it, what it reduces to one value, and what is missing.
    pub fn selection_notes(
        &self,
        selection: &Selection,
        selected: &Selected,
        keys: &[String],
    ) -> Vec<String> {
        let mut fixed = Vec::new();
        let is_personal = selected.personal_values();
        for (column, _) in selection.filter.mentions() {
            let is_shown = keys.contains(&column)
                || ["metric", "statistic", "at", "stage"].contains(&column.as_str());
            // Bounds in `where` may have kept one person, whose value this would be.
            let is_safe = |value: &Value| self.suppress <= 1 || !is_personal(&column, value);
            if let Some(value) = selected
                .constant(&column)
                .filter(|v| !is_shown && is_safe(v))
            {
                push_new(
                    &mut fixed,
                    format!("{} = {}", self.column(&column), self.level(&column, &value)),
                );
            }
        }
        let said = [
            ("", self.qualified_metrics(selected, keys).join("; ")),
            ("for ", fixed.join(", ")),
            ("the largest value over ", self.columns(&selection.max_over)),
            (
                "the smallest value over ",
                self.columns(&selection.min_over),
            ),
            ("averaged over ", self.columns(&selection.mean_over)),
        ];
        let said = said.into_iter().filter(|(_, what)| !what.is_empty());
        let mut notes: Vec<String> = said
            .map(|(words, what)| sentence(&format!("{words}{what}")))
            .collect();
        note_absent(&mut notes, selected);
        notes
    }
}

/// Adds a sentence for each reason why a selected task has no output.
pub fn note_absent(notes: &mut Vec<String>, selected: &Selected) {
    for task in &selected.absent {
        let reason = task.reason.trim_end_matches('.');
        push_new(notes, format!("Incomplete: {reason}."));
    }
}

/// Adds `item` unless it is there already.
pub fn push_new<T: PartialEq>(items: &mut Vec<T>, item: T) {
    if !items.contains(&item) {
        items.push(item);
    }
}

/// "5 seeds", or "3 to 5 seeds" if the estimates differ; `None` if nothing was repeated.
pub fn repeats(selected: &Selected, estimates: &[&Estimate]) -> Option<String> {
    let counts = || {
        estimates
            .iter()
            .filter(|estimate| estimate.mean.is_some())
            .map(|estimate| estimate.repeats())
    };
    let (fewest, most) = (counts().min()?, counts().max().filter(|&most| most > 1)?);
    let varying: Vec<&str> = REPEATS
        .into_iter()
        .filter(|column| selected.varies(column))
        .collect();
    let most_counted = match varying[..] {
        // Only the baseline of a difference was repeated.
        [] => counted(most, "run"),
        [_, _] => format!("{most} pairs of seed and fold"),
        _ => counted(most, &varying.concat()),
    };
    Some(if fewest == most {
        most_counted
    } else {
        format!("{fewest} to {most_counted}")
    })
}

/// "the 95% confidence interval", for the intervals of these selections.
pub fn interval(selections: &[&Selected]) -> String {
    let levels = selections.iter().flat_map(|one| one.confidence_levels());
    let levels = levels.map(|level| format!("{}% ", significant(100.0 * level, 6)));
    format!("the {}confidence interval", levels.unique().join("or "))
}

/// Sentences that count the undefined estimates, and the undefined values that were left out of means.
pub fn undefined_notes(estimates: &[&Estimate]) -> Vec<String> {
    let undefined = estimates
        .iter()
        .filter(|estimate| estimate.mean.is_none() && !estimate.is_suppressed())
        .count();
    let defined = estimates.iter().filter(|estimate| estimate.mean.is_some());
    let skipped: usize = defined.map(|estimate| estimate.undefined).sum();
    let mut notes = Vec::new();
    if undefined > 0 {
        notes.push(format!(
            "{undefined} of {} {} undefined.",
            counted(estimates.len(), "value"),
            if undefined == 1 { "is" } else { "are" }
        ));
    }
    if skipped > 0 {
        notes.push(format!(
            "Left out of the means: {}.",
            counted(skipped, "undefined value")
        ));
    }
    notes
}

/// The estimates' own notes as sentences, those of undefined values first.
pub fn value_notes(estimates: &[&Estimate]) -> Vec<String> {
    let mut ordered = estimates.to_vec();
    ordered.sort_by_key(|estimate| estimate.undefined == 0);
    // One value's note may repeat another's, and add to it.
    let mut said = std::collections::HashSet::new();
    let notes = ordered
        .iter()
        .flat_map(|one| &one.notes)
        .filter_map(|note| {
            let mut clauses = note.0.clone();
            clauses.retain(|clause| !clause.names_groups() && said.insert(clause.to_string()));
            (!clauses.is_empty()).then(|| sentence(&math::literal(&Note(clauses).to_string())))
        });
    let mut notes = Vec::from_iter(notes.take(MAX_NOTES + 1));
    if let Some(excess) = notes.get_mut(MAX_NOTES) {
        *excess = "The CSV file has more notes.".to_owned();
    }
    notes
}

/// An estimate's notes as sentences. The groups behind a gap are named only on request, since they can differ between repeats.
pub fn note_sentences(estimate: &Estimate, name_groups: bool) -> impl Iterator<Item = String> {
    estimate.notes.iter().filter_map(move |note| {
        let mut clauses = note.0.clone();
        clauses.retain(|clause| name_groups || !clause.names_groups());
        (!clauses.is_empty()).then(|| sentence(&math::literal(&Note(clauses).to_string())))
    })
}

/// `text` with a capital and a full stop.
fn sentence(text: &str) -> String {
    let mut characters = text.trim_end_matches('.').chars();
    let first = characters.next().map(|first| first.to_ascii_uppercase());
    first.into_iter().chain(characters).chain(['.']).collect()
}
