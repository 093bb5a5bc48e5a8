//! `weight` and `count`, through every stage.

mod equivalence;
mod peers;
mod reports;
mod settings;

use crate::metrics::Rows;

/// Numbers may differ by rounding, and text not at all.
#[track_caller]
fn assert_same_rows(name: &str, [left, right]: [Rows; 2], columns: impl Fn(&str) -> bool) {
    assert!(
        !left.0.is_empty() && left.0.len() == right.0.len(),
        "{name}"
    );
    for (left, right) in left.0.iter().zip(&right.0) {
        let is_same = |(column, cell): (&String, &String)| match (
            cell.parse::<f64>(),
            right[column].parse::<f64>(),
        ) {
            _ if !columns(column) => true,
            (Ok(a), Ok(b)) => (a - b).abs() <= 1e-7 * a.abs().max(1.0),
            _ => *cell == right[column],
        };
        assert!(left.iter().all(is_same), "{name}:\n{left:?}\n{right:?}");
    }
}
