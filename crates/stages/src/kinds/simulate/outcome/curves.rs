//! Outcome curves: a group's mean change at each selection rate, if it is accepted from the top.

use super::loans::Loans;
use effortlab_model::Model;
use effortlab_pipeline::kind::StageError;
use effortlab_table::{Column, Table, population::Population};

/// A row for each group and score, down to which people are accepted, after one for accepting nobody.
pub fn table(loans: &Loans, people: &Population, model: &Model) -> Result<Table, StageError> {
    let (values, chances) = (loans.values(people)?, loans.chances(people)?);
    let changes = Vec::from_iter(
        values
            .iter()
            .zip(chances)
            .map(|(value, chance)| loans.expected_change(*value, chance)),
    );
    // A cell's `chance` is then its mean change.
    let cells = model.cells(people, loans.attribute, &model.predict(people)?, &changes);
    let mut rows = Vec::new();
    for (group, cells) in people.roles().attributes[loans.attribute]
        .groups
        .iter()
        .zip(cells)
    {
        let (total, mut mass, mut change) =
            (cells.iter().map(|cell| cell.mass).sum::<f64>(), 0.0, 0.0);
        rows.push((group, None, 0.0, 0.0));
        for cell in cells {
            (mass, change) = (mass + cell.mass, change + cell.mass * cell.chance);
            rows.push((
                group,
                Some(model.benefit(cell.score)),
                mass / total,
                change / total,
            ));
        }
    }
    Ok(Table::new([
        ("group", Column::texts(rows.iter().map(|row| Some(row.0)))),
        ("score", Column::floats(rows.iter().map(|row| row.1))),
        (
            "selection_rate",
            Column::floats(rows.iter().map(|row| row.2)),
        ),
        ("mean_change", Column::floats(rows.iter().map(|row| row.3))),
    ])?)
}
