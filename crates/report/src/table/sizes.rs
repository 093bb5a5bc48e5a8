//! A table's column of sample sizes.

use std::collections::HashMap;

use super::grid::{Entry, Grid};
use crate::labels::Style;
use effortlab_table::Value;
use effortlab_table::select::{Cell, identity};

/// Ends each row of `grid`, whose labels are `rows`, with the most people that any of its cells counts.
pub fn add(grid: &mut Grid, rows: &[Vec<Value>], cells: &[Cell], style: Style) {
    let width = rows.first().map_or(0, Vec::len);
    let mut sizes = HashMap::new();
    for cell in cells {
        let size = sizes.entry(identity(&cell.key[..width])).or_insert(None);
        *size = cell.content.people.max(*size);
    }
    for (row, (_, entries)) in rows.iter().zip(&mut grid.rows) {
        let size = sizes.get(&identity(row)).copied().flatten();
        entries.push(Entry {
            mean: size.map(|size| size.to_string()),
            word: size.map_or("–", |_| "").to_owned(),
            ..Entry::default()
        });
    }
    let mut heading =
        vec![String::new(); grid.headings.first().map_or(0, Vec::len).saturating_sub(1)];
    heading.push(style.column("n"));
    grid.headings.push(heading);
}
