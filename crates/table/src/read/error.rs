//! Why a file was refused. Each message names the place, the cause and the setting that settles it.

/// A file that cannot be read, or that could be read in more than one way.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("the file holds no rows; check that its export or download finished")]
    Empty,
    #[error("the file is damaged, or is not {format}: {cause}; export or download it again")]
    Damaged { format: &'static str, cause: String },
    #[error("the file is {found}, which cannot be read; {fix}")]
    Unsupported {
        found: &'static str,
        fix: &'static str,
    },
    #[error("the file unpacks to more than {limit} bytes; if that is right, raise `max_bytes`")]
    TooLarge { limit: u64 },
    #[error("the file has {found} columns, and at most {limit} are read; check `delimiter`")]
    TooManyColumns { found: usize, limit: usize },
    #[error("there are several {setting}s ({choices}); name one with `{setting}`")]
    SeveralParts {
        setting: &'static str,
        choices: String,
    },
    #[error("there is no {setting} `{name}`; set `{setting}` to one of {choices}")]
    NoSuchPart {
        setting: &'static str,
        name: String,
        choices: String,
    },
    #[error("`{0}` is not a known encoding; try utf-8, utf-16le, windows-1252 or shift_jis")]
    UnknownEncoding(String),
    #[error(
        "line {line} is not valid {tried} text; save the file as UTF-8, or add its encoding to the `load` stage: {choices}"
    )]
    Encoding {
        line: usize,
        tried: &'static str,
        choices: String,
    },
    #[error(
        "line {line}: a cell opens with a quote that is not closed at the cell's end; close it, and double any quote inside the cell (\"\")"
    )]
    Quote { line: usize },
    #[error("both a {0} and a {1} split every row evenly; say which is meant with `delimiter`")]
    AmbiguousDelimiter(&'static str, &'static str),
    #[error(
        "line {line} has {found} cells where the table has {expected}, split at each {delimiter}; mend the line, or set {fix}"
    )]
    Ragged {
        line: usize,
        found: usize,
        expected: usize,
        delimiter: &'static str,
        fix: &'static str,
    },
    #[error(
        "line {line} could be a header or a row of data; say which with `header: true` or `header: false`"
    )]
    AmbiguousHeader { line: usize },
    #[error(
        "line {line} could be a title or an incomplete row; set `skip` to the number of lines above the table, which may be 0"
    )]
    AmbiguousStart { line: usize },
    #[error(
        "lines {upper} and {lower} could each be the header; set `skip: {skip}` if it is line {lower}, or `skip_after_header: {after}` if it is line {upper} (`skip_after_header: {}` if line {lower} is data)", after - 1
    )]
    SecondHeader {
        upper: usize,
        lower: usize,
        skip: usize,
        after: usize,
    },
    #[error(
        "the last row, line {line}, starts with `{word}` and looks like totals; drop it with `footer: 1`, or keep it with `footer: 0`"
    )]
    Totals { line: usize, word: String },
    #[error("`columns` lists {given} names, but the file has {found} columns; list one for each")]
    ColumnCount { given: usize, found: usize },
    #[error("`{setting}` names the column `{name}`, which the file lacks; {hint}")]
    NoSuchColumn {
        setting: &'static str,
        name: String,
        hint: String,
    },
    #[error(
        "column `{column}`, row {row}: `{value}` depends on the decimal mark; set `decimal: \".\"` or `decimal: \",\"`, or read the column as text with `types`"
    )]
    AmbiguousNumber {
        column: String,
        row: usize,
        value: String,
    },
    #[error(
        "column `{column}`, row {row}: `{value}` is not a number; list it under `also_missing`, or take the column out of `types`"
    )]
    NotANumber {
        column: String,
        row: usize,
        value: String,
    },
    #[error(
        "column `{column}`, row {row}: `{value}` is not in `{unit}`, as other cells are; convert the column to one unit"
    )]
    MixedUnits {
        column: String,
        row: usize,
        value: String,
        unit: String,
    },
    #[error(
        "the JSON's outer keys could name columns or rows; say which with `orient: columns` or `orient: index`"
    )]
    AmbiguousOrient,
    #[error("the JSON is not a table in its layout: {0}; check `orient`")]
    JsonLayout(String),
    #[error("line {line}: {cause}; {fix}")]
    Json {
        line: usize,
        cause: String,
        fix: &'static str,
    },
    #[error(
        "column `{column}` has the type {found}, which cannot be read; leave it out with `select`"
    )]
    UnsupportedType { column: String, found: String },
    #[error(
        "column `{0}` has a date that is infinite, or over 262,000 years away; make it missing before the export, or leave the column out with `select`"
    )]
    FarDate(String),
    #[error(
        "the file uses a part of Parquet that is not read here ({0}); write it again with pyarrow's defaults"
    )]
    ParquetFeature(String),
    #[error(transparent)]
    Table(#[from] crate::TableError),
}

impl ReadError {
    /// Wraps a decoding library's error.
    pub(super) fn damaged<E: ToString>(format: &'static str) -> impl Fn(E) -> Self {
        move |cause| Self::Damaged {
            format,
            cause: cause.to_string(),
        }
    }
}
