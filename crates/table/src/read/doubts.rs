//! Warnings on a table that was read as its settings say, but perhaps not as they were meant.

use super::{Columns, DEFAULT_MISSING, Diagnostics, ReadOptions, text::amounts};
use crate::Array;

/// Warns of amounts and of markers of a missing value that stayed text, in the columns that `types` leaves open.
pub fn warn(columns: &Columns, options: &ReadOptions, diagnostics: &mut Diagnostics) {
    let mut notes = diagnostics.notes.iter();
    let noted = notes.find(|(topic, _)| topic == "format");
    let format = noted.map(|(_, format)| format.clone()).unwrap_or_default();
    if options.orient.is_some() && !format.ends_with("JSON") {
        diagnostics.warn("the file is not JSON, so `orient` had no effect");
    }
    if options.fill_merged.is_some() && !format.ends_with("xlsx") {
        diagnostics.warn("the file is no workbook, so `fill_merged` had no effect");
    }
    // `missing: []` says in so many words that `NA` is a value.
    let dropped_defaults = matches!(options.missing.as_deref(), Some([_, ..]))
        && (format.ends_with("delimited text") || format.ends_with("xlsx"));
    for (name, column) in columns {
        let (Array::Text(cells), None) = (column.array(), options.types.get(name)) else {
            continue;
        };
        if let Some(example) = amounts::example(cells) {
            diagnostics.amounts.push(name.clone());
            diagnostics.warn(format!(
                "column `{name}` holds amounts such as `{example}`, and was read as text; set `types: {{{name}: number}}` to read them without their sign, or confirm with `text`"
            ));
        }
        if dropped_defaults
            && let Some(marker) = cells
                .iter()
                .flatten()
                .find(|cell| DEFAULT_MISSING.contains(cell))
        {
            diagnostics.warn(format!(
                "column `{name}` has `{marker}`, which was read as a value because `missing` replaces the usual markers; write `also_missing` in its place to keep them, or confirm with `types: {{{name}: text}}`"
            ));
        }
    }
}
