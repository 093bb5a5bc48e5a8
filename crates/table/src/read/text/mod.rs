//! Delimited text: CSV, TSV and their relatives.
//!
//! A sample of rows gives the delimiter and the layout. The body is then typed in plain notation,
//! which is quick, and only the columns left as text are tried in other notations.

pub(super) mod amounts;
mod body;
mod cells;
mod decimal;
mod layout;
mod records;
mod sample;
pub(super) mod spellings;

use itertools::Itertools;
use rayon::prelude::*;

use self::body::{Body, ColumnRequest};
use self::cells::{ColumnBuilder, NullValues};
use self::decimal::{MarksSeen, ParsedColumn};
use self::records::{line_at, next_line};
use self::sample::Sample;
use super::names::{self, SelectedColumn};
use super::{Columns, Decimal, Delimiter, Diagnostics, ReadAs, ReadError, ReadOptions, limits};
use crate::{Array, doubt::About};
use crate::{Column, read::coerce};

/// Reads delimited text.
pub fn read(
    text: &str,
    options: &ReadOptions,
    diagnostics: &mut Diagnostics,
) -> Result<Columns, ReadError> {
    read_in_blocks(text, options, body::BLOCK_BYTES, diagnostics)
}

/// Reads delimited text in blocks of a given size.
pub(super) fn read_in_blocks(
    text: &str,
    options: &ReadOptions,
    block_bytes: usize,
    diagnostics: &mut Diagnostics,
) -> Result<Columns, ReadError> {
    // DOS programs end a file with Ctrl-Z.
    let text = text.trim_end_matches('\x1a');
    let sample = sample(text, options)?;
    diagnostics.note("delimiter", sample.delimiter.name());
    let null_values = NullValues::new(options);
    let layout = layout::find(text, &sample, &null_values, options, diagnostics)?;
    let unnamed = || vec![String::new(); layout.width];
    let chosen = names::choose(
        &layout.header.clone().unwrap_or_else(unnamed),
        options,
        diagnostics,
    )?;
    let end = layout::end_of_data(text, layout.start, sample.delimiter, options.footer)?;
    if options.fill_short_rows {
        // Filling can make the table far larger than the file.
        let size = (line_at(text, end) as u64).saturating_mul(8 * layout.width as u64);
        limits::check_size(size, limits::max_bytes(options, text.len()))?;
    }
    let body = Body {
        text: &text[..end],
        start: layout.start,
        delimiter: sample.delimiter,
        width: layout.width,
        header: layout.header.as_deref(),
        null_values: &null_values,
        fill_short_rows: options.fill_short_rows,
        block_bytes: block_bytes.max(block_bytes / 256 * layout.width),
    };
    let columns = typed_columns(&body, &chosen, options, diagnostics)?;
    for (name, column) in &columns {
        if let Some(about) = unlisted_marker(name, column, options) {
            diagnostics.doubt(name, about);
        }
    }
    // A margin of empty cells beside a spreadsheet's table is no column.
    let is_margin = |chosen: &SelectedColumn, column: &Column| {
        layout.header.is_some() && !chosen.named && column.missing() == column.len()
    };
    Ok(columns
        .into_iter()
        .zip(&chosen)
        .filter(|((_, column), chosen)| !is_margin(chosen, column))
        .map(|((name, column), _)| {
            (
                name,
                coerce::ints_if_possible(coerce::apply_null_values(column, options)),
            )
        })
        .collect())
}

/// Where the rows of data start in the text.
pub fn start_of_data(text: &str, options: &ReadOptions) -> Result<usize, ReadError> {
    let (sample, null_values) = (sample(text, options)?, NullValues::new(options));
    let unheard = &mut Diagnostics::default();
    Ok(layout::find(text, &sample, &null_values, options, unheard)?.start)
}

/// A text column of another format that `types` declares to be numbers, in any notation that text may have.
pub fn declared_numbers(
    name: &str,
    column: &Column,
    options: &ReadOptions,
    diagnostics: &mut Diagnostics,
) -> Result<Column, ReadError> {
    let mut columns = [(name.to_owned(), column.clone())];
    let parsed = decimal::parsed_columns(&mut columns, options, diagnostics)?;
    let marks_seen = MarksSeen::new(&parsed, false);
    decimal::resolve(
        &mut columns,
        parsed,
        &marks_seen,
        Delimiter::Tab,
        options,
        diagnostics,
    )?;
    let [(_, numbers)] = columns;
    Ok(numbers)
}

/// The first rows below the skipped lines, under the stated or the likeliest delimiter.
fn sample(text: &str, options: &ReadOptions) -> Result<Sample, ReadError> {
    let skipped = options.skip.unwrap_or(0).min(text.len());
    let mut start = (0..skipped).fold(0, |offset, _| next_line(text, offset));
    let mut delimiter = options.delimiter;
    // Excel takes its delimiter from a first line such as `sep=;`.
    let first_line = text[start..next_line(text, start)]
        .trim_end_matches(['\r', '\n'])
        .trim_matches('"');
    let stated = [
        Delimiter::Comma,
        Delimiter::Semicolon,
        Delimiter::Tab,
        Delimiter::Bar,
    ]
    .into_iter()
    .find(|known| first_line.strip_prefix("sep=").map(str::as_bytes) == Some(&[known.byte()]));
    if stated.is_some() {
        start = next_line(text, start);
        delimiter = delimiter.or(stated);
    }
    let mut sample = match delimiter {
        Some(delimiter) => Sample::take(text, start, delimiter),
        None => Sample::sniff(text, start)?,
    };
    if let (true, Some(header)) = (options.row_names, sample.rows.first_mut()) {
        header.cells.insert(0, "row_name".to_owned());
    }
    match sample.fault {
        // With a footer the fault may lie in it; if not, it is met again in the body.
        Some(fault) if options.footer.is_none() || sample.rows.is_empty() => {
            Err(fault.in_text(text))
        }
        _ => Ok(sample),
    }
}

fn typed_columns(
    body: &Body,
    chosen: &[SelectedColumn],
    options: &ReadOptions,
    diagnostics: &mut Diagnostics,
) -> Result<Columns, ReadError> {
    let wanted = |column: &SelectedColumn| ColumnRequest {
        position: column.position,
        as_text: options.types.get(&column.name) == Some(&ReadAs::Text),
    };
    let rows = body.read(&chosen.iter().map(wanted).collect::<Vec<_>>())?;
    if rows.empty > 0 {
        diagnostics.note("empty rows dropped", rows.empty);
    }
    if rows.headers > 0 {
        diagnostics.note("repeated headers dropped", rows.headers);
    }
    let mut collected = rows.columns;
    let mixed = Vec::from_iter(collected.iter().positions(ColumnBuilder::is_mixed));
    for (index, column) in as_text(body, chosen, &mixed)? {
        collected[index] = column;
    }
    for (column, chosen) in collected.iter().zip(chosen) {
        for marker in &column.null_values_seen {
            diagnostics.note(format!("`{marker}` read as missing in"), &chosen.name);
            diagnostics
                .markers
                .push((chosen.name.clone(), marker.clone()));
        }
    }
    let plain_point = collected.iter().any(|column| column.proves_point);
    let comma_is_set = options.decimal == Some(Decimal::Comma);
    let is_ambiguous =
        |column: &ColumnBuilder| column.has_fractions() && (comma_is_set || !column.proves_point);
    let ambiguous = Vec::from_iter(collected.iter().positions(is_ambiguous));
    let mut suspect = Vec::from_iter((0..chosen.len()).filter(|&index| {
        collected[index].has_fractions()
            && collected[index].spellings.may_collide()
            && !options.types.contains_key(&chosen[index].name)
    }));
    let finish = |(column, chosen): (ColumnBuilder, &SelectedColumn)| {
        (chosen.name.clone(), column.into_column())
    };
    let mut columns: Columns = collected.into_par_iter().zip(chosen).map(finish).collect();

    let mut parsed_columns = decimal::parsed_columns(&mut columns, options, diagnostics)?;
    let marks_seen = MarksSeen::new(&parsed_columns, plain_point);
    // Where commas may be the decimal mark, 1.234 may mean 1234, so the original text is parsed again.
    let comma_is_likely =
        marks_seen.comma || (body.delimiter == Delimiter::Semicolon && !marks_seen.point);
    let is_read_again = comma_is_set || (options.decimal.is_none() && comma_is_likely);
    suspect.retain(|index| !is_read_again || ambiguous.binary_search(index).is_err());
    for (index, texts) in as_text(body, chosen, &suspect)? {
        let (name, numbers) = &columns[index];
        spellings::doubt_collision(name, &texts.into_column(), numbers, diagnostics);
    }
    if is_read_again {
        for (index, column) in as_text(body, chosen, &ambiguous)? {
            columns[index].1 = column.into_column();
            parsed_columns[index] = ParsedColumn::of(&columns[index].0, &columns[index].1, options);
        }
    } else if options.decimal.is_none() && !ambiguous.is_empty() {
        diagnostics.decimal = Some(Decimal::Point);
        diagnostics
            .depend_on_decimal
            .extend(ambiguous.iter().map(|&index| columns[index].0.clone()));
    }
    decimal::resolve(
        &mut columns,
        parsed_columns,
        &marks_seen,
        body.delimiter,
        options,
        diagnostics,
    )?;
    Ok(columns)
}

/// Collects some of the chosen columns once more, as text.
fn as_text(
    body: &Body,
    chosen: &[SelectedColumn],
    indices: &[usize],
) -> Result<Vec<(usize, ColumnBuilder)>, ReadError> {
    if indices.is_empty() {
        return Ok(Vec::new());
    }
    let wanted = |&index: &usize| ColumnRequest {
        position: chosen[index].position,
        as_text: true,
    };
    let rows = body.read(&indices.iter().map(wanted).collect::<Vec<_>>())?;
    Ok(indices.iter().copied().zip(rows.columns).collect())
}

/// The doubt about a usual marker that stayed text, because a list under `missing` replaced the usual ones.
/// `missing: []` says in so many words that there is no marker.
fn unlisted_marker(name: &str, column: &Column, options: &ReadOptions) -> Option<About> {
    let (Array::Text(cells), Some([_, ..]), None) = (
        column.array(),
        options.missing.as_deref(),
        options.types.get(name),
    ) else {
        return None;
    };
    let marker = cells
        .iter()
        .flatten()
        .find(|cell| super::DEFAULT_MISSING.contains(cell))?;
    Some(About::UnlistedMarker(marker.to_owned()))
}
