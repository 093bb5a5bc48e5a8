//! Cells of a sheet that are merged down their rows, as pandas writes an index of several levels.

use calamine::Dimensions;

use super::{ReadError, limits};

/// A row's tab-separated cells, with their quotes.
fn cells(line: &str) -> Vec<&str> {
    let mut quoted = false;
    let is_boundary = move |character: char| {
        quoted ^= character == '"';
        character == '\t' && !quoted
    };
    line.split(is_boundary).collect()
}

/// Repeats each range's value in the rows that it covers, within its first column. Empty rows stay empty.
/// It gives notes on what it did.
pub fn fill_down(
    lines: &mut [String],
    mut ranges: Vec<Dimensions>,
    limit: u64,
) -> Result<Vec<String>, ReadError> {
    ranges.sort_by_key(|range| range.start);
    let mut ranges = ranges.into_iter().peekable();
    // The ranges that reach this row: their column, last row and value.
    let mut open: Vec<(usize, u32, String)> = Vec::new();
    let (mut filled, mut size, mut across) = (0, 0, None);
    for (line, row) in lines.iter_mut().zip(0..) {
        open.retain(|(_, last, _)| row <= *last);
        let (mut own, carried) = (cells(line), open.len());
        let is_empty = own.iter().all(|cell| cell.is_empty());
        while let Some(range) = ranges.next_if(|range| range.start.0 == row) {
            let column = range.start.1 as usize;
            if let Some(value) = own.get(column).filter(|value| !value.is_empty()) {
                open.push((column, range.end.0, (*value).to_owned()));
                across = across.or((range.end.1 > range.start.1).then_some(row + 1));
            }
        }
        if open.len() > own.len() {
            return Err(ReadError::damaged("an xlsx workbook")(
                "its merged cells overlap",
            ));
        }
        if carried == 0 || is_empty {
            continue;
        }
        for (column, _, value) in &open[..carried] {
            own[*column] = value;
            size += value.len() as u64;
        }
        limits::check_size(size, limit)?;
        filled += carried;
        *line = own.join("\t");
    }
    let down = (filled > 0).then(|| format!("cells are merged down their rows, so their values were repeated in {filled} cells, and must not be added up"));
    let across = across.map(|row| format!("cells are merged across columns, first in row {row}, so each value was read in the first of its columns, and the others as missing"));
    Ok(down.into_iter().chain(across).collect())
}
