//! The claims that have `significant`, for the first page: each one's verdict in a sentence, and a chart of its values.

use itertools::Itertools;
use maud::{Markup, html};

use super::verdicts::{badge, remark};
use effortlab_gate::verdict::{
    ClaimResult, Comparison, GroupValue, Shortfall, ShortfallTest, Verdict,
};
use effortlab_report::escape::markdown;
use effortlab_text::number::{digits_to_tell_apart, fixed, significant};

/// The metrics whose groups' values are shown as percentages, under their heading.
const RATES: [(&str, &str); 2] = [
    ("demographic_parity", "Selected"),
    ("base_rate", "Favourable"),
];

/// A chart of ratios does not widen for a larger one.
const MAX_RATIO: f64 = 1.15;

/// The names in one sentence. The chart has them all.
const MAX_NAMED: usize = 8;

/// One value of a claim.
struct Line<'a> {
    /// Its group, or its whole case if that says more.
    name: String,
    finding: &'a Comparison,
    test: &'a ShortfallTest,
}

impl Line<'_> {
    fn group(&self, role: &str) -> Option<&GroupValue> {
        self.finding.groups.iter().find(|group| group.role == role)
    }

    fn rate(&self) -> Option<&'static str> {
        RATES
            .iter()
            .find(|(metric, _)| *metric == self.test.metric)
            .map(|(_, heading)| *heading)
    }

    /// Its people, its group's own value, the value with its interval, and the p-value.
    fn cells(&self) -> [String; 4] {
        let (own, test) = (self.group("group"), self.test);
        let mean = own
            .and_then(|group| group.value)
            .map(|mean| match self.rate() {
                Some(_) => format!("{}%", fixed(100.0 * mean, 1)),
                None => significant(mean, 3),
            });
        let number = |value: f64| {
            if test.statistic == "ratio" {
                fixed(value, 2)
            } else {
                significant(value, 3)
            }
        };
        // A value that misses its limit never reads as the limit itself.
        let mut value = match (self.finding.found_value, self.finding.expected_value) {
            (Some(value), Some(limit)) if value != limit && number(value) == number(limit) => {
                significant(value, digits_to_tell_apart(value, limit))
            }
            (value, _) => value.map_or("–".to_owned(), number),
        };
        if let Some((low, high)) = test
            .low
            .zip(test.high)
            .filter(|_| test.outcome != Shortfall::Reference)
        {
            value += &format!(" ({} to {})", number(low), number(high));
        }
        let p = test.p.map(|p| match p {
            ..0.001 => "< 0.001".to_owned(),
            _ if fixed(p, 3) == fixed(test.alpha, 3) => {
                significant(p, digits_to_tell_apart(p, test.alpha))
            }
            _ => fixed(p, 3),
        });
        [
            own.and_then(|group| group.n).map(|n| n.to_string()),
            mean,
            Some(value),
            p,
        ]
        .map(Option::unwrap_or_default)
    }

    /// The class of its row, and its finding in words.
    fn outcome(&self) -> (&'static str, &'static str) {
        match self.test.outcome {
            Shortfall::Significant => ("short", "✗ fails"),
            Shortfall::CannotTell => ("unsure", "? cannot tell"),
            Shortfall::NoValue => ("unsure", "no value"),
            Shortfall::None => ("sound", "✓ meets it"),
            Shortfall::Reference => ("reference", "reference"),
        }
    }
}

fn lines(claim: &ClaimResult) -> Vec<Line<'_>> {
    let findings = claim
        .cells
        .iter()
        .flat_map(|cell| cell.findings.iter().map(move |finding| (cell, finding)));
    let lines = findings.filter_map(|(cell, finding)| {
        let test = finding
            .shortfall
            .as_ref()
            .filter(|test| !test.metric.is_empty())?;
        let place = cell.place(Some(finding));
        let name = if test.is_all_of(&place) {
            test.group.clone()
        } else {
            place
        };
        Some(Line {
            name,
            finding,
            test,
        })
    });
    lines.collect()
}

/// Whether the claim has values to chart.
pub fn is_charted(claim: &ClaimResult) -> bool {
    !lines(claim).is_empty()
}

fn in_words(mut names: Vec<String>) -> Option<String> {
    if names.len() > MAX_NAMED {
        let more = names.split_off(MAX_NAMED - 1).len();
        names.push(format!("{more} more"));
    }
    let last = names.pop()?;
    Some(if names.is_empty() {
        last
    } else {
        format!("{} and {last}", names.join(", "))
    })
}

fn sentence(claim: &ClaimResult) -> String {
    let mut limits = lines(claim)
        .into_iter()
        .filter_map(|line| line.finding.expected_value);
    let limit = limits
        .all_equal_value()
        .map_or("the limit".to_owned(), |limit| {
            format!("the limit of {}", significant(limit, 6))
        });
    let short = claim.shortfalls(Shortfall::Significant);
    let verb = if short.len() == 1 { "misses" } else { "miss" };
    let verdict = match in_words(short) {
        Some(names) => format!("{names} {verb} {limit}, and the difference is significant."),
        None if claim.verdict().is_met() => {
            format!("No group has a significant shortfall against {limit}.")
        }
        None => "The claim could not be judged.".to_owned(),
    };
    // A ratio far above 1 is the reference group's own shortfall, which the claim does not test.
    let is_far_ahead = |line: &Line| {
        line.test.statistic == "ratio"
            && line
                .test
                .low
                .zip(line.finding.expected_value)
                .is_some_and(|(low, limit)| limit < 1.0 && low * limit > 1.0)
    };
    let ahead = lines(claim)
        .into_iter()
        .filter(is_far_ahead)
        .map(|line| format!("{} ({})", line.name, line.test.attribute));
    let remarks = [
        (
            "The data cannot tell for",
            claim.shortfalls(Shortfall::CannotTell),
        ),
        (
            "The value is undefined or withheld for",
            claim.shortfalls(Shortfall::NoValue),
        ),
        (
            "The reference group would itself miss the limit against",
            ahead.collect(),
        ),
    ];
    let remarks = remarks
        .into_iter()
        .filter_map(|(start, names)| Some(format!(" {start} {}.", in_words(names)?)));
    verdict + &remarks.collect::<String>()
}

/// The verdict in a sentence, after the claim's source.
pub fn verdict(claim: &ClaimResult) -> Markup {
    let is_guessed = claim.verdict() == Verdict::Holds
        && claim.cells.iter().any(|cell| !cell.guesses.is_empty());
    html! {
        div.verdict {
            p {
                @if is_guessed { (badge(Verdict::NotTested, "unconfirmed")) } @else { (badge(claim.verdict(), &claim.verdict().to_string())) }
                " " @if !claim.source.is_empty() { strong { (claim.source) ": " } } (sentence(claim))
            }
            @for (_, reason) in claim.reasons() { p.reason { (reason) } }
            @for one in claim.remarks() { (remark(one)) }
        }
    }
}

fn headings(lines: &[Line]) -> [&'static str; 4] {
    let own = lines
        .iter()
        .map(Line::rate)
        .all_equal_value()
        .ok()
        .flatten();
    let are_ratios = lines.iter().all(|line| line.test.statistic == "ratio");
    [
        "People",
        own.unwrap_or("Mean"),
        if are_ratios { "Ratio" } else { "Value" },
        "p",
    ]
}

fn legend(lines: &[Line]) -> String {
    let references = lines.iter().filter_map(|line| {
        Some(format!(
            "{} ({})",
            line.group("reference")?.name,
            line.test.attribute
        ))
    });
    let references = in_words(references.unique().collect());
    let mut text = references.map_or(String::new(), |names| {
        format!("Each ratio divides a group's value by that of its reference: {names}. ")
    });
    if let Some(level) = lines.iter().find_map(|line| line.test.level) {
        text += &format!(
            "Ranges are {}% confidence intervals. ",
            significant(100.0 * level, 6)
        );
    }
    let alpha = lines.first().map_or(0.0, |line| line.test.alpha);
    text + &format!(
        "A group fails if it misses the limit and its p is under {alpha}, after Holm's correction for testing them all. It meets the limit if its whole interval does."
    )
}

/// A row for each value, with its interval drawn against the limit. `all` the charts of one statistic share their scale.
pub fn chart(claim: &ClaimResult, all: &[ClaimResult]) -> Markup {
    let (alike, lines) = (Vec::from_iter(all.iter().flat_map(lines)), lines(claim));
    let is_ratio = headings(&lines)[2] == "Ratio";
    let parity = if is_ratio { 1.0 } else { 0.0 };
    let alike = alike.iter().filter(|line| {
        lines.iter().any(|own| {
            own.test.statistic == line.test.statistic && own.test.metric == line.test.metric
        })
    });
    // A small group's ratio or interval may run off the chart, and must not squeeze the others.
    let shown = |value: f64| {
        if is_ratio {
            value.min(MAX_RATIO)
        } else {
            value
        }
    };
    let values = alike.flat_map(|line| {
        [
            line.finding.found_value.map(shown),
            line.finding.expected_value,
        ]
    });
    let (least, most) = values
        .flatten()
        .fold((parity, parity), |(least, most), value: f64| {
            (value.min(least), value.max(most))
        });
    let margin = ((most - least) * 0.25).max(f64::MIN_POSITIVE);
    let (start, end) = (least - margin, most + margin);
    let is_off_the_chart = lines
        .iter()
        .any(|line| line.finding.found_value > Some(end));
    let x = |value: f64| {
        format!(
            "{}%",
            fixed(100.0 * ((value - start) / (end - start)).clamp(0.0, 1.0), 1)
        )
    };
    let limits = Vec::from_iter(
        lines
            .iter()
            .filter_map(|line| line.finding.expected_value)
            .all_equal_value(),
    );
    html! {
        figure.shortfalls {
            figcaption { "Each group against the limit" @if !claim.source.is_empty() { ": " (claim.source) } }
            table {
                thead { tr {
                    th scope="col" { "Group" }
                    @for heading in headings(&lines) { th.number scope="col" { (heading) } }
                    th.plot { svg role="img" aria-label="The limit, and equality" {
                        @for limit in &limits { text x=(x(*limit)) y="14" { (significant(*limit, 3)) } }
                        @if limits != [parity] { text x=(x(parity)) y="14" { (parity) } }
                    } }
                    th scope="col" { "Finding" }
                } }
                @for (attribute, lines) in &lines.iter().chunk_by(|line| &line.test.attribute) { tbody {
                    @if !attribute.is_empty() { tr.attribute { th colspan="7" scope="rowgroup" { (attribute) } } }
                    @for line in lines {
                        @let (class, words) = line.outcome();
                        tr class=(class) {
                            th scope="row" { (line.name) }
                            @for cell in line.cells() { td.number { (cell) } }
                            td.plot { svg aria-hidden="true" {
                                line.parity x1=(x(parity)) x2=(x(parity)) y1="0" y2="100%" {}
                                @if let Some(limit) = line.finding.expected_value { line.limit x1=(x(limit)) x2=(x(limit)) y1="0" y2="100%" {} }
                                @if let Some((low, high)) = line.test.low.zip(line.test.high) { line.range x1=(x(low)) x2=(x(high)) y1="50%" y2="50%" {} }
                                @if let Some(value) = line.finding.found_value { circle.beyond[value > end] cx=(x(value)) cy="50%" r="3.5" {} }
                            } }
                            td { (words) }
                        }
                    }
                } }
            }
            p.notes { (legend(&lines)) " The dashed line is the limit." @if is_off_the_chart { " A hollow point lies beyond the chart." } " The claim tested: “" (claim.name) "”." }
        }
    }
}

/// The sentence and the table, as blocks of Markdown.
pub fn markdown_blocks(claim: &ClaimResult) -> [String; 3] {
    let lines = lines(claim);
    let mut table = format!(
        "| Attribute | Group | {} | Finding |\n|:--|:--|--:|--:|--:|--:|:--|\n",
        headings(&lines).join(" | ")
    );
    for line in &lines {
        let names = [line.test.attribute.clone(), line.name.clone()];
        let cells = names
            .into_iter()
            .chain(line.cells())
            .map(|cell| markdown(&cell));
        table += &format!("| {} | {} |\n", cells.format(" | "), line.outcome().1);
    }
    let source = if claim.source.is_empty() {
        String::new()
    } else {
        format!("{}: ", claim.source)
    };
    [
        format!("**{}**", markdown(&(source + &sentence(claim)))),
        table,
        markdown(&legend(&lines)),
    ]
}
