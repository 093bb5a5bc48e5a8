//! Excel workbooks. A sheet is written out as delimited text, so that titles, second headers, totals
//! and numbers stored as text are handled once, in one place.

use std::io::Cursor;

use bytes::Bytes;
use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx};

use super::{Columns, Decimal, Delimiter, Diagnostics, MAX_COLUMNS, ReadError, ReadOptions, text};
use super::{limits, merged, numbers, unwind};
use crate::doubt::About;
use effortlab_text::listing::listing;

/// The member that makes a zip archive a workbook.
pub const WORKBOOK: &str = "xl/workbook.xml";

const FORMAT: &str = "an xlsx workbook";
const MAX_ROWS: usize = 1 << 20;

/// What stands in the text for a formula without a saved value.
const UNSAVED: &str = "#UNSAVED";

type Workbook = Xlsx<Cursor<Bytes>>;

/// Reads the named sheet, or the only one that holds a table.
pub fn read(
    content: Bytes,
    limit: u64,
    options: &ReadOptions,
    diagnostics: &mut Diagnostics,
) -> Result<Columns, ReadError> {
    let (sheet, mut lines, mut ranges) = unwind::catch_panic(FORMAT, || {
        let mut workbook = Xlsx::new(Cursor::new(content)).map_err(ReadError::damaged(FORMAT))?;
        let sheet = choose_sheet(&mut workbook, options.sheet.as_deref(), diagnostics)?;
        let lines = sheet_as_lines(&mut workbook, &sheet, options.decimal, limit)?;
        let ranges = workbook
            .merge_cells_by_sheet_name(&sheet)
            .map_err(ReadError::damaged(FORMAT))?;
        Ok((sheet, lines, ranges))
    })?;
    diagnostics.note("sheet", sheet);
    let options = ReadOptions {
        delimiter: Some(Delimiter::Tab),
        also_missing: [&options.also_missing[..], &[UNSAVED.to_owned()]].concat(),
        ..options.clone()
    };
    if !ranges.is_empty() && options.fill_merged != Some(false) {
        // Titles and headers are merged for their looks, and stay as they are.
        let (start, mut offset) = (text::start_of_data(&lines.join("\n"), &options)?, 0);
        let above = lines.iter().take_while(|line| {
            offset += line.len() + 1;
            offset <= start
        });
        let above = above.count();
        ranges.retain(|range| range.start.0 as usize >= above);
        for note in merged::fill_down(&mut lines, ranges, limit)? {
            diagnostics.note("merged cells", note);
        }
    }
    let rows = String::from_iter(lines.into_iter().map(|line| line + "\n"));
    let columns = text::read(&rows, &options, diagnostics)?;
    diagnostics.notes.retain(|(topic, _)| topic != "delimiter");
    for (name, _) in diagnostics
        .markers
        .clone()
        .iter()
        .filter(|(_, marker)| marker == UNSAVED)
    {
        diagnostics.doubt(name, About::UnsavedFormulas);
    }
    Ok(columns)
}

fn choose_sheet(
    workbook: &mut Workbook,
    wanted: Option<&str>,
    diagnostics: &mut Diagnostics,
) -> Result<String, ReadError> {
    if let Some(name) = wanted {
        let names = workbook.sheet_names();
        return names
            .iter()
            .find(|sheet| *sheet == name)
            .cloned()
            .ok_or_else(|| ReadError::NoSuchPart {
                setting: "sheet",
                name: name.to_owned(),
                choices: listing(&names),
            });
    }
    let (mut tables, mut notes) = (Vec::new(), Vec::new());
    for sheet in workbook.sheets_metadata().to_vec() {
        if sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible {
            match filled_columns(workbook, &sheet.name)? {
                0 => {}
                1 => notes.push(sheet.name),
                _ => tables.push(sheet.name),
            }
        }
    }
    if tables.is_empty() {
        tables = std::mem::take(&mut notes);
    }
    if tables.len() > 1 {
        return Err(ReadError::SeveralParts {
            setting: "sheet",
            choices: listing(&tables),
        });
    }
    let sheet = tables.pop().ok_or(ReadError::Empty)?;
    if !notes.is_empty() {
        diagnostics.note("sheets of one column, not read", listing(&notes));
    }
    Ok(sheet)
}

/// How many columns of a sheet have cells, counted up to two. One column is a note, beside a table.
fn filled_columns(workbook: &mut Workbook, sheet: &str) -> Result<usize, ReadError> {
    let mut cells = workbook
        .worksheet_cells_reader(sheet)
        .map_err(ReadError::damaged(FORMAT))?;
    let mut first = None;
    while let Some(cell) = cells.next_cell().map_err(ReadError::damaged(FORMAT))? {
        let column = cell.get_position().1;
        if *cell.get_value() != DataRef::Empty && *first.get_or_insert(column) != column {
            return Ok(2);
        }
    }
    Ok(usize::from(first.is_some()))
}

/// Tab-separated text with a line for each row of the sheet, so that line numbers are row numbers.
fn sheet_as_lines(
    workbook: &mut Workbook,
    sheet: &str,
    decimal: Option<Decimal>,
    limit: u64,
) -> Result<Vec<String>, ReadError> {
    let mut cells = workbook
        .worksheet_cells_reader(sheet)
        .map_err(ReadError::damaged(FORMAT))?;
    // Each row's text, and the columns that it covers so far.
    let mut rows: Vec<(String, usize)> = Vec::new();
    let (mut width, mut size) = (0, 0);
    while let Some(cell) = cells
        .next_cell_with_formula_metadata()
        .map_err(ReadError::damaged(FORMAT))?
    {
        let unsaved =
            || (cell.formula.is_some() && cell.value == DataRef::Empty).then(|| UNSAVED.to_owned());
        let Some(written) = format_cell(&cell.value, decimal).or_else(unsaved) else {
            continue;
        };
        let (row, column) = (cell.pos.0 as usize, cell.pos.1 as usize);
        if row >= MAX_ROWS
            || column >= MAX_COLUMNS
            || rows.get(row).is_some_and(|(_, covered)| column < *covered)
        {
            return Err(ReadError::damaged(FORMAT)("its cells are out of order"));
        }
        rows.resize(rows.len().max(row + 1), Default::default());
        width = width.max(column + 1);
        size += written.len();
        limits::check_size((size + rows.len() * width) as u64, limit)?;
        let (line, covered) = &mut rows[row];
        line.extend(std::iter::repeat_n('\t', column + 1 - (*covered).max(1)));
        line.push_str(&written);
        *covered = column + 1;
    }
    let padded = |(line, covered): (String, usize)| line + &"\t".repeat(width - covered.max(1));
    Ok(rows.into_iter().map(padded).collect())
}

fn format_cell(cell: &DataRef, decimal: Option<Decimal>) -> Option<String> {
    let quoted =
        |text: &str| (!text.is_empty()).then(|| format!("\"{}\"", text.replace('"', "\"\"")));
    match cell {
        DataRef::Empty => None,
        DataRef::Int(whole) => Some(whole.to_string()),
        DataRef::Bool(flag) => Some(flag.to_string()),
        DataRef::Float(number) => Some(format_number(*number, decimal)),
        DataRef::DateTime(datetime) if datetime.is_duration() => {
            Some(format_number(datetime.as_f64(), decimal))
        }
        DataRef::DateTime(datetime) => Some(format_datetime(datetime)),
        DataRef::SharedString(text) => quoted(text),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            quoted(text)
        }
        DataRef::Error(error) => Some(error.to_string()),
    }
}

/// 1.234 is written 1.2340, so that it is never read as 1234.
fn format_number(number: f64, decimal: Option<Decimal>) -> String {
    let plain = crate::Value::Float(number).to_string();
    let ambiguous = plain.contains('.') && numbers::may_be_grouped(&plain);
    let clear = if ambiguous {
        format!("{plain}0")
    } else {
        plain
    };
    if decimal == Some(Decimal::Comma) {
        clear.replace('.', ",")
    } else {
        clear
    }
}

fn format_datetime(datetime: &ExcelDateTime) -> String {
    let (year, month, day, hour, minute, second, milli) = datetime.to_ymd_hms_milli();
    let date = format!("{year:04}-{month:02}-{day:02}");
    let mut time = format!("{hour:02}:{minute:02}:{second:02}");
    if milli > 0 {
        time = format!("{time}.{milli:03}");
    }
    match datetime.as_f64() {
        days if days < 1.0 => time,
        days if days.fract() == 0.0 => date,
        _ => format!("{date} {time}"),
    }
}
