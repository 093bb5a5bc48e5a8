//! Unpacks gzip and zip, within a limit on the unpacked size.

use std::io::{self, Cursor, Read};

use bytes::Bytes;
use zip::ZipArchive;

use super::{ReadError, limits};
use effortlab_text::listing::listing;

const ZIP: &str = "a zip archive";

/// An opened zip archive.
pub type Archive = ZipArchive<Cursor<Bytes>>;

/// The content of a gzip file.
pub fn gunzip(packed: &[u8], limit: u64) -> Result<Bytes, ReadError> {
    unpack(flate2::bufread::MultiGzDecoder::new(packed), "gzip", limit)
}

/// Opens a zip archive.
pub fn open_zip(packed: Bytes) -> Result<Archive, ReadError> {
    ZipArchive::new(Cursor::new(packed)).map_err(ReadError::damaged(ZIP))
}

/// The name and content of the wanted member, or of the only one that can be a table.
pub fn member(
    archive: &mut Archive,
    wanted: Option<&str>,
    limit: u64,
) -> Result<(String, Bytes), ReadError> {
    let names: Vec<String> = archive.file_names().flatten().map(String::from).collect();
    let tables: Vec<&String> = names.iter().filter(|name| !is_auxiliary(name)).collect();
    let name = match (wanted, tables.as_slice()) {
        (Some(name), _) if names.iter().any(|other| other == name) => name,
        (Some(name), _) => {
            return Err(ReadError::NoSuchPart {
                setting: "member",
                name: name.to_owned(),
                choices: listing(&tables),
            });
        }
        (None, []) => return Err(ReadError::Empty),
        (None, [only]) => only.as_str(),
        (None, _) => {
            return Err(ReadError::SeveralParts {
                setting: "member",
                choices: listing(&tables),
            });
        }
    };
    let file = archive.by_name(name).map_err(ReadError::damaged(ZIP))?;
    limits::check_size(file.size(), limit)?;
    Ok((name.to_owned(), unpack(file, ZIP, limit)?))
}

/// Checks the size of everything in an archive, by unpacking it: declared sizes can be wrong.
pub fn check_size(archive: &mut Archive, limit: u64) -> Result<(), ReadError> {
    let mut left = limit;
    for index in 0..archive.len() {
        let file = archive.by_index(index).map_err(ReadError::damaged(ZIP))?;
        let size = io::copy(&mut file.take(left.saturating_add(1)), &mut io::sink())
            .map_err(ReadError::damaged(ZIP))?;
        left = left
            .checked_sub(size)
            .ok_or(ReadError::TooLarge { limit })?;
    }
    Ok(())
}

/// Folders, and the files that archivers and publishers put beside the data.
fn is_auxiliary(name: &str) -> bool {
    let name = name.to_lowercase();
    let file = name.rsplit('/').next().unwrap_or_default();
    file.is_empty()
        || name.starts_with("__macosx/")
        || file.ends_with(".pdf")
        || [".", "readme", "licen"]
            .iter()
            .any(|start| file.starts_with(start))
}

fn unpack(reader: impl Read, format: &'static str, limit: u64) -> Result<Bytes, ReadError> {
    let mut content = Vec::new();
    reader
        .take(limit.saturating_add(1))
        .read_to_end(&mut content)
        .map_err(ReadError::damaged(format))?;
    limits::check_size(content.len() as u64, limit)?;
    Ok(content.into())
}
