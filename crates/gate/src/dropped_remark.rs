//! Keeps a lock passing where only a remark has gone.
//!
//! Release 0.1.0 searched trees by a heuristic, and said so in each row of improvability. The search is now exact, and
//! says nothing. Where the heuristic had found every move, the table differs from the locked one by that remark alone.

use itertools::Itertools;

use effortlab_note::Search;
use effortlab_table::{Column, Table};

/// The digests that these metrics would have with the remark, from each budget on. Smaller ones had few enough moves to try them all.
pub(super) fn former_digests(metrics: &Table) -> Vec<String> {
    let [Some(names), Some(budgets), Some(notes)] =
        ["metric", "at", "note"].map(|name| metrics.get(name))
    else {
        return Vec::new();
    };
    let remark = Search::BestMove.remark();
    let budget_of = |row: usize| {
        let is_searched = matches!(
            names.text(row),
            Some("equal_improvability" | "bounded_improvability")
        );
        let is_exact = !notes.text(row).unwrap_or_default().contains(remark);
        (is_searched && is_exact).then(|| budgets.value(row).number())?
    };
    let digest = |least: f64| {
        let note = |row: usize| {
            let added = (budget_of(row) >= Some(least)).then_some(remark);
            Some(notes.text(row).into_iter().chain(added).join("; "))
                .filter(|note| !note.is_empty())
        };
        let table = metrics
            .clone()
            .with_column("note", Column::texts((0..metrics.rows()).map(note)));
        table.ok().map(|table| table.digest().to_string())
    };
    let budgets = (0..metrics.rows())
        .filter_map(budget_of)
        .unique_by(|budget| budget.to_bits());
    budgets.filter_map(digest).collect()
}
