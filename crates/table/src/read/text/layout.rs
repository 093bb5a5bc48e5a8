//! Finds the header and the first and last rows of data, among titles, second headers and totals.

use super::cells::NullValues;
use super::records::{Records, line_at};
use super::sample::{Row, Sample};
use crate::read::{Delimiter, Diagnostics, ReadError, ReadOptions, numbers::looks_numeric};

/// Where the table lies in the text.
pub struct Layout {
    /// The number of columns.
    pub width: usize,
    /// The cells of the header, if there is one.
    pub header: Option<Vec<String>>,
    /// Where the data starts.
    pub start: usize,
}

/// Works out the layout from the first rows, as far as the settings leave it open.
pub fn find(
    text: &str,
    sample: &Sample,
    null_values: &NullValues,
    options: &ReadOptions,
    diagnostics: &mut Diagnostics,
) -> Result<Layout, ReadError> {
    let detector = LayoutDetector {
        text,
        sample,
        null_values,
        options,
        width: width(sample, options)?,
    };
    let titles = if options.skip.is_some() {
        0
    } else {
        detector.titles()
    };
    detector.check_last_title(titles)?;
    let header = detector.header(titles)?;
    let first = header.unwrap_or(titles);
    let rows = &sample.rows;
    // With no header to mark where the table starts, any row of several cells may be data.
    let ambiguous = rows[..first].iter().position(|row| row.cells.len() > 1);
    if let (None, Some(row)) = (header, ambiguous) {
        return Err(ReadError::AmbiguousStart {
            line: detector.line(row),
        });
    }
    if first > 0 {
        diagnostics.note("lines above the table, ignored", detector.line(first) - 1);
    }
    let Some(header) = header else {
        diagnostics.note("header", "none");
        return Ok(Layout {
            width: detector.width,
            header: None,
            start: rows[first].start,
        });
    };
    if !detector.fits(&rows[header]) {
        return Err(detector.ragged(header));
    }
    diagnostics.note("header", format!("line {}", detector.line(header)));
    let last_skipped = header.saturating_add(options.skip_after_header.unwrap_or(0));
    let mut names = rows[header].cells.clone();
    names.resize(detector.width, String::new());
    let start = rows.get(last_skipped).ok_or(ReadError::Empty)?.end;
    Ok(Layout {
        width: detector.width,
        header: Some(names),
        start,
    })
}

/// The number of columns, not counting empty ones at the end of every row.
fn width(sample: &Sample, options: &ReadOptions) -> Result<usize, ReadError> {
    let first = sample.rows.first().ok_or(ReadError::Empty)?;
    let length = if options.fill_short_rows {
        sample
            .rows
            .iter()
            .map(|row| row.cells.len())
            .max()
            .unwrap_or(1)
    } else if sample.is_a_table() {
        sample.usual_length().0
    } else {
        first.cells.len()
    };
    let usual = sample.rows.iter().filter(|row| row.cells.len() == length);
    let used = usual.map(Row::used).max().unwrap_or(length);
    match options.columns.as_ref().map(Vec::len) {
        Some(given) if (used..=length).contains(&given) => Ok(given),
        Some(given) => Err(ReadError::ColumnCount { given, found: used }),
        None => Ok(used),
    }
}

struct LayoutDetector<'a> {
    text: &'a str,
    sample: &'a Sample,
    null_values: &'a NullValues,
    options: &'a ReadOptions,
    width: usize,
}

impl LayoutDetector<'_> {
    fn line(&self, row: usize) -> usize {
        line_at(self.text, self.sample.rows[row].start)
    }

    fn fits(&self, row: &Row) -> bool {
        row.cells.len() >= self.width && row.used() <= self.width
    }

    fn ragged(&self, row: usize) -> ReadError {
        let cells = &self.sample.rows[row].cells;
        let lacks_one_name =
            cells.len() + 1 == self.width && !cells.iter().any(|cell| looks_numeric(cell));
        let fix = match row == 0 && lacks_one_name && !self.options.row_names {
            true => {
                "`row_names: true` if each row starts with its name, as from R's `write.table` (`write.csv` needs no setting); otherwise set `delimiter`, or `skip` to the number of lines above the table"
            }
            false => "`delimiter`, or `skip` to the number of lines above the table",
        };
        ReadError::Ragged {
            line: self.line(row),
            found: cells.len(),
            expected: self.width,
            delimiter: self.sample.delimiter.name(),
            fix,
        }
    }

    /// How many rows at the top are too short or too empty to belong to the table.
    fn titles(&self) -> usize {
        let rows = &self.sample.rows;
        let fullest = rows.iter().map(Row::filled).max().unwrap_or(0);
        let is_title = |row: &&Row| {
            let opens_line =
                row.used() <= 2 && !looks_numeric(&row.cells[0]) && !row.cells[0].is_empty();
            let is_sparse =
                row.filled() <= 2 && 2 * row.filled() < fullest + usize::from(opens_line);
            !self.fits(row) || is_sparse
        };
        rows.iter().take_while(is_title).count().min(rows.len() - 1)
    }

    /// Refuses to ignore a row that touches the table and nearly fits it: it may be a damaged header.
    fn check_last_title(&self, titles: usize) -> Result<(), ReadError> {
        let rows = &self.sample.rows;
        let Some(last) = titles.checked_sub(1) else {
            return Ok(());
        };
        let row = &rows[last];
        let nearly_fits = !self.fits(row) && 2 * row.cells.len() >= self.width;
        if nearly_fits && row.end == rows[titles].start && !row.cells[0].starts_with(['#', '`']) {
            return Err(self.ragged(last));
        }
        Ok(())
    }

    /// The header's index among the rows, if there is one.
    fn header(&self, top: usize) -> Result<Option<usize>, ReadError> {
        let options = self.options;
        if options.header == Some(false) {
            return Ok(None);
        }
        if options.skip_after_header.is_some()
            || (options.header.is_some() && options.skip.is_some())
        {
            return Ok(Some(top));
        }
        let rows = &self.sample.rows[top..];
        let numeric = self.numeric_columns(rows);
        // A header may name some columns by number; a second one must be clearly unlike the data.
        let above_data = match self.looks_like_header(&rows[0], &numeric, 1) {
            true => {
                1 + rows[1..]
                    .iter()
                    .take_while(|row| self.looks_like_header(row, &numeric, 3))
                    .take_while(|row| !self.is_suppressed_data(row, &numeric))
                    .count()
            }
            false => 0,
        };
        let ambiguous = || {
            Err(ReadError::AmbiguousHeader {
                line: self.line(top),
            })
        };
        if let (Some(names), None) = (&options.columns, options.header) {
            let repeats_names = names
                .iter()
                .zip(&rows[0].cells)
                .all(|(a, b)| a.eq_ignore_ascii_case(b));
            return match (repeats_names, above_data) {
                (true, _) => Ok(Some(top)),
                (false, 0) => Ok(None),
                (false, _) => ambiguous(),
            };
        }
        match above_data {
            0 if options.header == Some(true) => Ok(Some(top)),
            0 => match (numeric.is_empty(), self.first_row_recurs(rows, &numeric)) {
                (true, false) => Ok(Some(top)),
                (false, true) => Ok(None),
                _ => ambiguous(),
            },
            1 => Ok(Some(top)),
            _ => self.pick_header(top, above_data, &numeric).map(Some),
        }
    }

    /// The columns whose lower rows nearly all hold numbers.
    fn numeric_columns(&self, rows: &[Row]) -> Vec<usize> {
        let lower = || rows[rows.len() / 2..].iter().filter(|row| self.fits(row));
        let is_numeric = |&column: &usize| {
            let cells = || {
                lower()
                    .map(|row| &row.cells[column])
                    .filter(|cell| !self.null_values.has(cell))
            };
            4 * cells().filter(|cell| looks_numeric(cell)).count() > 3 * cells().count()
        };
        (0..self.width).filter(is_numeric).collect()
    }

    /// Whether a row has words where the table has numbers, at least `ratio` times as many as it has numbers.
    fn looks_like_header(&self, row: &Row, numeric: &[usize], ratio: usize) -> bool {
        let cells = numeric.iter().filter_map(|&column| row.cells.get(column));
        let (numbers, words): (Vec<_>, Vec<_>) = cells
            .filter(|cell| !self.null_values.has(cell))
            .partition(|cell| looks_numeric(cell));
        !words.is_empty() && words.len() >= ratio * numbers.len()
    }

    /// Whether a row has only the marks that statistical offices print for withheld or capped numbers, and is no rule of dashes.
    fn is_suppressed_data(&self, row: &Row, numeric: &[usize]) -> bool {
        const MARKS: [&str; 13] = [
            "(x)",
            "(d)",
            "(s)",
            "(z)",
            "(b)",
            "(na)",
            "[x]",
            "[c]",
            "[z]",
            "n",
            "x",
            "suppressed",
            "withheld",
        ];
        let is_sign = |cell: &str| cell.chars().all(|c| "-–—*.:…".contains(c));
        let is_mark = |cell: &String| {
            is_sign(cell)
                || self.null_values.has(cell)
                || MARKS.iter().any(|mark| cell.eq_ignore_ascii_case(mark))
                || looks_numeric(
                    cell.trim_start_matches(['<', '>'])
                        .trim_end_matches(['+', '-']),
                )
        };
        numeric
            .iter()
            .filter_map(|&column| row.cells.get(column))
            .all(is_mark)
            && !row.cells.iter().all(|cell| is_sign(cell))
    }

    /// Whether most words of the first row come again in their columns, as categories do.
    fn first_row_recurs(&self, rows: &[Row], numeric: &[usize]) -> bool {
        let first = &rows[0].cells;
        let words = || {
            (0..first.len()).filter(|column| {
                numeric.binary_search(column).is_err() && !first[*column].is_empty()
            })
        };
        let recurs = |&column: &usize| {
            rows[1..]
                .iter()
                .any(|row| &row.cells != first && row.cells.get(column) == first.get(column))
        };
        2 * words().filter(recurs).count() > words().count()
    }

    /// The last of several header-like rows, if it has more distinct names than each of the others.
    fn pick_header(&self, top: usize, count: usize, numeric: &[usize]) -> Result<usize, ReadError> {
        let rows = &self.sample.rows;
        let lowest = top + count - 1;
        let best = distinct_names(&rows[lowest]);
        let is_candidate = |&row: &usize| {
            distinct_names(&rows[row]) >= best && rows[row].cells != rows[lowest].cells
        };
        let Some(upper) = (top..lowest).find(is_candidate) else {
            return Ok(lowest);
        };
        // Below two headers, a row with only marks such as `-` and `**` for numbers is data that was withheld.
        let has_words = |&row: &usize| {
            let mut cells = numeric
                .iter()
                .filter_map(|&column| rows[row].cells.get(column));
            cells.any(|cell| cell.chars().filter(|c| c.is_alphabetic()).count() > 1)
        };
        let lower = (upper + 1..=lowest).rfind(has_words).unwrap_or(upper + 1);
        Err(ReadError::SecondHeader {
            upper: self.line(upper),
            lower: self.line(lower),
            skip: self.line(lower) - 1,
            after: lower - upper,
        })
    }
}

/// How many different names a row gives, not counting placeholders such as `X1` or `Column2`.
fn distinct_names(row: &Row) -> usize {
    let is_placeholder = |name: &str| {
        let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let stems = ["x", "v", "var", "col", "column", "column ", "unnamed: "];
        stem.len() < name.len() && stems.iter().any(|known| stem.eq_ignore_ascii_case(known))
    };
    let mut names: Vec<&String> = row.cells.iter().filter(|cell| !cell.is_empty()).collect();
    names.sort();
    names.dedup();
    let placeholders = names.iter().filter(|name| is_placeholder(name)).count();
    // Real data has columns called x1 and x2 as well, so they count unless they are the majority.
    if placeholders >= 4 && 2 * placeholders > names.len() {
        names.len() - placeholders
    } else {
        names.len()
    }
}

/// Where the data ends: above the `footer` rows, or at the end unless the last row looks like totals.
pub fn end_of_data(
    text: &str,
    start: usize,
    delimiter: Delimiter,
    footer: Option<usize>,
) -> Result<usize, ReadError> {
    const TOTALS: [&str; 7] = [
        "total",
        "totals",
        "grand total",
        "sum",
        "summe",
        "gesamt",
        "totale",
    ];
    let is_blank = |c: char| c.is_whitespace() || c == '"' || c == char::from(delimiter.byte());
    let last_row = |end: usize| {
        let filled = text[start..end].trim_end_matches(is_blank);
        start
            + filled
                .rfind(['\n', '\r'])
                .map_or(0, |line_end| line_end + 1)
    };
    if let Some(rows) = footer {
        let ends = std::iter::successors(Some(text.len()), |&end| {
            (end > start).then(|| last_row(end))
        });
        return Ok(ends.take(rows.saturating_add(1)).last().unwrap_or(start));
    }
    let last = last_row(text.len());
    let mut cells = Vec::new();
    // A fault here is a line inside a quoted cell, or is reported when the rows are read.
    let _ = Records::new(text, last, delimiter).read(&mut cells);
    let word = cells
        .iter()
        .map(|cell| cell.raw)
        .find(|cell| !cell.is_empty())
        .unwrap_or_default();
    let is_total = TOTALS
        .iter()
        .any(|total| word.trim_end_matches(':').eq_ignore_ascii_case(total));
    if is_total {
        return Err(ReadError::Totals {
            line: line_at(text, last),
            word: word.to_owned(),
        });
    }
    Ok(text.len())
}
