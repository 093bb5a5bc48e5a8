//! What a report shows of its claims' tests: their numbers in its text, and marks in its tables.

use itertools::Itertools;

use crate::claim_names::claims_named;
use effortlab_gate::verdict::{CellResult, ClaimResult, Comparison, Shortfall};
use effortlab_report::table::{Draft, DraftCell, SIGNIFICANCE_MARKS};
use effortlab_report::{Report, named};
use effortlab_table::select::display_value;

/// The comparisons of these claims that have a test.
fn tested<'a>(claims: &[&'a ClaimResult]) -> Vec<(&'a CellResult, &'a Comparison)> {
    let cells = claims.iter().flat_map(|claim| &claim.cells);
    let findings = cells.flat_map(|cell| cell.findings.iter().map(move |finding| (cell, finding)));
    findings
        .filter(|(_, finding)| finding.test.is_some() || finding.shortfall.is_some())
        .collect()
}

fn lack_data(claims: &[&ClaimResult]) -> bool {
    claims
        .iter()
        .flat_map(|claim| &claim.cells)
        .any(|cell| cell.lacks_data)
}

/// Adds the numbers of the report's `tests`, and puts them into its text. Returns what is wrong with them.
pub fn add_numbers(report: &mut Report, claims: &[ClaimResult]) -> Vec<String> {
    let mut errors = Vec::new();
    for (name, test) in &report.tests {
        let named = claims_named(claims, &test.claim).unwrap_or_else(|error| {
            errors.push(format!("`tests.{name}`: {error}"));
            Vec::new()
        });
        let mut found = tested(&named);
        found.retain(|(cell, finding)| {
            test.case
                .iter()
                .all(|(column, value)| cell.level(finding, column) == Some(display_value(value)))
        });
        let numbers = match found[..] {
            [(_, finding)] => Some(match (&finding.test, &finding.shortfall) {
                (Some(test), _) => [
                    finding.difference,
                    test.low,
                    test.high,
                    test.p,
                    Some(test.alpha),
                ],
                (_, test) => test.as_ref().map_or([None; 5], |test| {
                    [
                        finding.found_value,
                        test.low,
                        test.high,
                        test.p,
                        Some(test.alpha),
                    ]
                }),
            }),
            [] if named.is_empty() || lack_data(&named) => None,
            _ => {
                let cases = tested(&named)
                    .iter()
                    .take(5)
                    .map(|(cell, finding)| cell.place(Some(finding)))
                    .join("; ");
                let cure = if cases.is_empty() {
                    "give the claim a `test`".to_owned()
                } else {
                    format!("choose one with `case`, among {cases}")
                };
                errors.push(format!(
                    "`tests.{name}` must name one tested comparison, and names {}; {cure}",
                    found.len()
                ));
                None
            }
        };
        report.numbers.extend(test.texts(name, numbers));
    }
    let texts = report
        .headlines
        .iter_mut()
        .flat_map(|headline| [&mut headline.title, &mut headline.text]);
    let texts = texts
        .chain(report.sections.iter_mut().map(|section| &mut section.text))
        .chain([&mut report.text]);
    for text in texts.filter(|_| !report.tests.is_empty()) {
        *text = named::replace(text, |name| {
            report
                .numbers
                .get(name)
                .cloned()
                .unwrap_or_else(|| format!("{{{{{name}}}}}"))
        });
    }
    errors
}

/// Whether a table's number and a claim's are the same, up to rounding.
pub fn is_same(shown: f64, found: f64) -> bool {
    (shown - found).abs() <= 1e-9 * shown.abs().max(found.abs())
}

/// Whether a comparison is about this cell: their labels agree, and the cell shows its value or its difference.
fn is_about(cell: &DraftCell, result: &CellResult, finding: &Comparison) -> bool {
    let agrees = |(column, value): &(String, _)| {
        result
            .level(finding, column)
            .is_none_or(|own| own == display_value(value))
    };
    let is_shown = |number: Option<f64>| {
        cell.mean
            .zip(number)
            .is_some_and(|(own, found)| is_same(own, found))
    };
    cell.agrees_with(&result.selects)
        && cell.labels.iter().all(agrees)
        && (is_shown(finding.found_value) || is_shown(finding.difference))
}

/// Marks the cells whose tests are significant, and says in the notes what the mark means.
pub fn add_marks(draft: &mut Draft, claims: &[ClaimResult]) -> Result<(), String> {
    for (words, mark) in draft.significance.clone().iter().zip(SIGNIFICANCE_MARKS) {
        let (named, mut meanings) = (claims_named(claims, words)?, Vec::new());
        for (result, finding) in tested(&named) {
            let (is_significant, meaning) = match (&finding.test, &finding.shortfall) {
                (Some(test), _) => {
                    let correction = if test.p_unadjusted.is_some() {
                        ", after Holm's correction"
                    } else {
                        ""
                    };
                    (
                        test.p.is_some_and(|p| p < test.alpha),
                        format!(
                            "p < {} in a t-test over {}s{correction}",
                            test.alpha, test.over
                        ),
                    )
                }
                (_, Some(test)) => (
                    test.outcome == Shortfall::Significant,
                    format!(
                        "a shortfall with p < {}, after Holm's correction",
                        test.alpha
                    ),
                ),
                _ => continue,
            };
            for at in Vec::from_iter(
                draft
                    .cells
                    .iter()
                    .positions(|cell| is_about(cell, result, finding)),
            ) {
                meanings.push(meaning.clone());
                if is_significant {
                    draft.mark(at, mark);
                }
            }
        }
        match (&meanings[..], &named[..]) {
            ([], _) if lack_data(&named) => {}
            ([], _) => {
                return Err(format!(
                    "no claim named `{words}` has a `test` of a number that the table shows; the two must select the same rows and seeds"
                ));
            }
            (_, named) => draft.note(format!(
                "{mark} {}, of “{}”.",
                meanings.iter().unique().format(" or "),
                if let [claim] = named {
                    &claim.name
                } else {
                    words
                }
            )),
        }
    }
    Ok(())
}
