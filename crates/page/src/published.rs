//! A report's references to claims: its headlines, and the published values beside its tables' cells.

use itertools::Itertools;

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
            Some(Err(error)) => errors.push(format!("`published` in `{}`: {error}", section.title)),
            None => {}
        }
    }
    errors
}

/// Whether `words` are the claim's name, or its first words: "Table 2" names "Table 2, German credit" but not "Table 20".
pub fn is_named(claim: &ClaimResult, words: &str) -> bool {
    let rest = claim.name.strip_prefix(words).filter(|_| !words.is_empty());
    rest.is_some_and(|rest| {
        // Nor does it name "Table 2.1".
        let continues_word = |text: &str| text.starts_with(char::is_alphanumeric);
        !words.ends_with(char::is_alphanumeric)
            || !continues_word(rest.strip_prefix('.').unwrap_or(rest))
    })
}

/// The claims that `words` name, of which there must be one at least.
fn claims_named<'a>(
    claims: &'a [ClaimResult],
    words: &str,
) -> Result<Vec<&'a ClaimResult>, String> {
    let named = Vec::from_iter(claims.iter().filter(|claim| is_named(claim, words)));
    if named.is_empty() {
        let hint =
            effortlab_text::suggest::hint(words, claims.iter().map(|claim| claim.name.as_str()));
        return Err(format!("no claim's name starts with `{words}`; {hint}"));
    }
    Ok(named)
}

/// The table with the value that each claim states beside the cell that it tests.
fn finish(draft: Draft, claims: &[ClaimResult]) -> Result<Exhibit, String> {
    let stated = stated(&draft, claims)?;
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
                let Some((value, filter)) = &result.target else {
                    continue;
                };
                let mut cells = draft.cells.iter().zip(&mut stated).collect_vec();
                cells.retain(|(cell, _)| cell.agrees_with(filter));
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
        (Some(own), Some(found)) => (own - found).abs() <= 1e-9 * own.abs().max(found.abs()),
        (own, found) => own == found,
    })
}
