//! Formats that are often taken for readable tables: how each starts, what it is and what to do.

use super::{ReadError, ReadOptions};

const UNPACK: &str = "unpack it, or use gzip";
const RAW_FILE: &str = "download the raw file instead";
const FROM_SPSS: &str = "save it from SPSS or PSPP as Stata (.dta) or CSV, or in Python run `pandas.read_spss(FILE).to_parquet(\"data.parquet\")`";
const FROM_SAS: &str = "export it with PROC EXPORT as CSV or Stata (.dta), or in Python run `pandas.read_sas(FILE, encoding=\"latin-1\").to_parquet(\"data.parquet\")`";
const FROM_RDS: &str = "in R, run `write.csv(readRDS(FILE), \"data.csv\", row.names = FALSE)`";
const FROM_RDATA: &str =
    "in R, `load` it and run `write.csv(TABLE, \"data.csv\", row.names = FALSE)`";
const FROM_PANDAS: &str = "read it with pandas, and save the table with `to_parquet`";

const SIGNATURES: &[(&[u8], &str, &str)] = &[
    (
        b"\xd0\xcf\x11\xe0",
        "an old or password-protected Excel workbook",
        "save it as plain xlsx or CSV",
    ),
    (b"%PDF", "a PDF", "export the table as CSV"),
    (b"\x28\xb5\x2f\xfd", "packed with zstd", UNPACK),
    (
        b"\xfd7zXZ",
        "packed with xz, as R's .rda files often are",
        UNPACK,
    ),
    (
        b"BZh91AY",
        "packed with bzip2, as R's .rda files often are",
        UNPACK,
    ),
    (
        b"version https://git-lfs",
        "a Git LFS pointer",
        "fetch the data with `git lfs pull`",
    ),
    (b"<!doctype html", "a web page", RAW_FILE),
    (b"<html", "a web page", RAW_FILE),
    (b"$FL2", "an SPSS file (.sav)", FROM_SPSS),
    (b"$FL3", "a compressed SPSS file (.zsav)", FROM_SPSS),
    (
        b"\0\0\0\0\0\0\0\0\0\0\0\0\xc2\xea\x81\x60",
        "a SAS data set (.sas7bdat)",
        FROM_SAS,
    ),
    (
        b"HEADER RECORD*******LIB",
        "a SAS transport file (.xpt)",
        FROM_SAS,
    ),
    (b"X\n\0\0\0", "an R object (.rds)", FROM_RDS),
    (b"RDX2\nX\n", "an R workspace (.RData)", FROM_RDATA),
    (b"RDX3\nX\n", "an R workspace (.RData)", FROM_RDATA),
    (b"\x80\x04\x95", "a Python pickle", FROM_PANDAS),
    (b"\x80\x05\x95", "a Python pickle", FROM_PANDAS),
    (b"\x89HDF\r\n", "an HDF5 file", FROM_PANDAS),
    (b"FEA1\0", "a Feather file of version 1", FROM_PANDAS),
    (
        b"SQLite format 3\0",
        "a SQLite database",
        "export the table as CSV",
    ),
];

/// Fails if the first bytes announce such a format.
pub fn reject(content: &[u8]) -> Result<(), ReadError> {
    let start = content.trim_ascii_start();
    let starts_with = |magic: &[u8]| {
        start
            .get(..magic.len())
            .is_some_and(|head| head.eq_ignore_ascii_case(magic))
    };
    let head = &content[..content.len().min(512)];
    let (found, fix) = match SIGNATURES.iter().find(|(magic, ..)| starts_with(magic)) {
        Some(&(_, found, fix)) => (found, fix),
        None if content.get(257..262) == Some(b"ustar") => {
            ("a tar archive", "unpack it, or use zip")
        }
        None if memchr::memmem::find(head, b"ASCII SPSS PORT FILE").is_some() => (
            "an SPSS portable file (.por)",
            "save it from SPSS or PSPP as Stata (.dta) or CSV",
        ),
        None => return Ok(()),
    };
    Err(ReadError::Unsupported { found, fix })
}

/// Fails on an ARFF file, unless the settings say how to read its rows as plain text.
pub fn reject_arff(text: &str, options: &ReadOptions) -> Result<(), ReadError> {
    let mut lines = text.lines().map(str::trim_start);
    let first = lines.find(|line| !line.is_empty() && !line.starts_with('%'));
    let word = first.and_then(|line| line.split_whitespace().next());
    let is_described =
        options.columns.is_some() || options.skip.is_some() || options.header.is_some();
    match word.is_some_and(|word| word.eq_ignore_ascii_case("@relation")) && !is_described {
        true => Err(ReadError::Unsupported {
            found: "in Weka's ARFF format",
            fix: "save it from Weka as CSV, or in Python run `pandas.DataFrame(scipy.io.arff.loadarff(FILE)[0]).to_parquet(\"data.parquet\")`",
        }),
        false => Ok(()),
    }
}
