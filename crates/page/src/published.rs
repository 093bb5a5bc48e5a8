//! A report's references to claims: its headlines, and the published values beside its tables' cells.

use itertools::Itertools;

use crate::{claim_names::claims_named, tested};
use effortlab_gate::verdict::{CellResult, ClaimResult, Verdict};
use effortlab_report::table::{Draft, DraftCell, Published};
use effortlab_report::{Exhibit, Report};

/// Puts the claims' published values into the tables. Returns what is wrong with the report's references to claims.
pub fn add_claims(report: &mut Report, claims: &[ClaimResult]) -> Vec<String> {
    let names = report
        .headlines
        .iter()
        .flat_map(|headline| &headline.claims);
    let mut errors = Vec::from_iter(names.filter_map(|name| claims_named(claims, name).err()));
    for section in &mut report.sections {
        let Some(Exhibit::Table { draft, .. }) = &mut section.exhibit else {
            continue;
        };
        match draft.take().map(|draft| finish(*draft, claims)) {
            Some(Ok(finished)) => section.exhibit = Some(finished),
            Some(Err(error)) => {
                errors.push(format!("{} in `{}`: {}", error.0, section.title, error.1))
            }
            None => {}
        }
    }
    errors
}

/// The table with the value that each claim states beside the cell that it tests.
fn finish(mut draft: Draft, claims: &[ClaimResult]) -> Result<Exhibit, (&'static str, String)> {
    tested::add_marks(&mut draft, claims).map_err(|error| ("`significance`", error))?;
    let stated = stated(&draft, claims).map_err(|error| ("`published`", error))?;
    let mark = |verdict| match verdict {
        Verdict::Holds => None,
        Verdict::Fails | Verdict::NotReproduced => Some('≠'),
        Verdict::Uninformative => Some('*'),
        _ => Some('?'),
    };
    let verdicts = stated.iter().flatten().map(|(_, verdict)| *verdict);
    let verdicts: Vec<Verdict> = verdicts.sorted().dedup().collect();
    let marked = |sign| {
        verdicts
            .iter()
            .filter(move |verdict| mark(**verdict) == Some(sign))
    };
    let mut legend = "In parentheses: the published value".to_owned();
    if marked('≠').next().is_some() {
        legend += "; ≠ where ours does not match it";
    }
    if marked('*').next().is_some() {
        legend += "; * where ours matches it, but would under the control too";
    }
    if marked('?').next().is_some() {
        legend += &format!("; ? where the comparison is {}", marked('?').join(" or "));
    }
    let published = |(value, verdict): (f64, Verdict)| Published {
        value,
        mark: mark(verdict),
        verdict: verdict.to_string(),
    };
    let published: Vec<_> = stated.into_iter().map(|one| one.map(published)).collect();
    Ok(draft.finish(&published, (!verdicts.is_empty()).then(|| legend + ".")))
}

/// For each cell, its published value and the worst verdict on that.
fn stated(draft: &Draft, claims: &[ClaimResult]) -> Result<Vec<Option<(f64, Verdict)>>, String> {
    let mut stated: Vec<Option<(f64, Verdict)>> = vec![None; draft.cells.len()];
    for prefix in &draft.claims {
        let mut is_relevant = false;
        for claim in claims_named(claims, prefix)? {
            for result in &claim.cells {
                let Some(value) = &result.target else {
                    continue;
                };
                let mut cells = draft.cells.iter().zip(&mut stated).collect_vec();
                cells.retain(|(cell, _)| cell.agrees_with(&result.selects));
                // A claim without findings lacks its data, and the table may lack those cells.
                is_relevant |= !cells.is_empty() || result.findings.is_empty();
                if cells.is_empty() || result.findings.is_empty() {
                    continue;
                }
                let name = format!("`{}` [{}]", claim.name, result.place(None)).replace(" []", "");
                cells.retain(|(cell, _)| shows(cell, result));
                if cells.is_empty() {
                    return Err(format!(
                        "the claim {name} tests another number than the table shows"
                    ));
                }
                for (_, slot) in cells {
                    let (known, verdict) = slot.unwrap_or((*value, result.verdict));
                    if known != *value {
                        return Err(format!(
                            "the claim {name} states {value}, and another {known} for the same cell"
                        ));
                    }
                    *slot = Some((known, verdict.min(result.verdict)));
                }
            }
        }
        if !is_relevant {
            return Err(format!(
                "no claim named `{prefix}` is `near` a number for a cell of the table"
            ));
        }
    }
    Ok(stated)
}

fn shows(cell: &DraftCell, claim: &CellResult) -> bool {
    (claim.findings.iter()).any(|finding| match (cell.mean, finding.found_value) {
        (Some(own), Some(found)) => tested::is_same(own, found),
        (own, found) => own == found,
    })
}
