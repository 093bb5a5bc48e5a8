//! Published values beside a table's own. They come from claims, which are judged after the table is cached,
//! so such a table is stored with its parts and finished with the page.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::grid::Grid;
use crate::report::csv_file::CsvFile;
use crate::report::verdict::{CellResult, ClaimResult, Verdict};
use crate::report::{Exhibit, claims_named, number};
use crate::table::Value;
use crate::table::select::Filter;

/// A table that waits for its published values.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Draft {
    /// The claims' names, or their first words.
    pub(super) claims: Vec<String>,
    pub(super) grid: Grid,
    pub(super) csv: CsvFile,
    /// In the order of the CSV file's rows.
    pub(super) cells: Vec<DraftCell>,
}

/// What a claim's cell is matched by.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct DraftCell {
    /// Its row and column in the grid.
    pub position: (usize, usize),
    /// Its values in the table's rows and columns, and in those that `where` fixes.
    pub labels: Vec<(String, Value)>,
    pub mean: Option<f64>,
}

impl DraftCell {
    /// Whether `filter` could select this cell: no condition contradicts a label.
    fn agrees_with(&self, filter: &Filter) -> bool {
        filter.alternatives().iter().any(|alternative| {
            let mut labels = self.labels.iter();
            labels
                .all(|(column, value)| alternative.get(column).is_none_or(|one| one.admits(value)))
        })
    }

    fn shows(&self, claim: &CellResult) -> bool {
        (claim.findings.iter()).any(|finding| match (self.mean, finding.found_value) {
            (Some(own), Some(found)) => (own - found).abs() <= 1e-9 * own.abs().max(found.abs()),
            (own, found) => own == found,
        })
    }
}

impl Draft {
    /// The table with the value that each claim states beside the cell that it tests.
    pub fn finish(mut self, claims: &[ClaimResult]) -> Result<Exhibit, String> {
        let stated = self.stated(claims)?;
        // As many decimals as the source gives, since YAML drops a last zero.
        let values = stated.iter().flatten().map(|(value, _)| *value);
        let decimals = values.map(number::exact_decimals).max().unwrap_or(0);
        let mark = |verdict| match verdict {
            Verdict::Holds => None,
            Verdict::Fails | Verdict::NotReproduced => Some('≠'),
            Verdict::Uninformative => Some('*'),
            _ => Some('?'),
        };
        for (cell, stated) in self.cells.iter().zip(&stated) {
            let entry = &mut self.grid.rows[cell.position.0].1[cell.position.1];
            entry.published =
                stated.map(|(value, verdict)| (number::fixed(value, decimals), mark(verdict)));
        }
        let verdicts = stated.iter().flatten().map(|(_, verdict)| *verdict);
        let verdicts = Vec::from_iter(verdicts.sorted().dedup());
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
        if !verdicts.is_empty() {
            self.grid.notes.push(legend + ".");
        }
        let values = stated
            .iter()
            .map(|one| one.map_or(Value::Null, |one| one.0.into()));
        self.csv.add_column("published", values);
        let verdicts = (stated.iter()).map(|one| one.map(|one| one.1.to_string()));
        self.csv.add_column(
            "verdict",
            verdicts.map(|one| one.map_or(Value::Null, Value::Text)),
        );
        Ok(self.grid.exhibit(self.csv.finish()))
    }

    /// For each cell, its published value and the worst verdict on that.
    fn stated(&self, claims: &[ClaimResult]) -> Result<Vec<Option<(f64, Verdict)>>, String> {
        let mut stated: Vec<Option<(f64, Verdict)>> = vec![None; self.cells.len()];
        for prefix in &self.claims {
            let mut is_relevant = false;
            for claim in claims_named(claims, prefix)? {
                for result in &claim.cells {
                    let Some((value, filter)) = &result.target else {
                        continue;
                    };
                    let mut cells = self.cells.iter().zip(&mut stated).collect_vec();
                    cells.retain(|(cell, _)| cell.agrees_with(filter));
                    // A claim without findings lacks its data, and the table may lack those cells.
                    is_relevant |= !cells.is_empty() || result.findings.is_empty();
                    if cells.is_empty() || result.findings.is_empty() {
                        continue;
                    }
                    let name =
                        format!("`{}` [{}]", claim.name, result.place(None)).replace(" []", "");
                    cells.retain(|(cell, _)| cell.shows(result));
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
}
