//! Packs a folder, and unpacks it within limits.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use itertools::Itertools;
use zip::{CompressionMethod, ZipArchive, ZipWriter, write::SimpleFileOptions};

use super::{ArchiveError, Result, at, inside};

const MAX_FILES: usize = 500_000;
const MAX_BYTES: u64 = 32 << 30;
/// Beyond `ANY_RATIO_BYTES`, the content may be this many times the file's size. Tables of text reach about 20.
const MAX_RATIO: u64 = 100;
const ANY_RATIO_BYTES: u64 = 256 << 20;

fn open(file: &Path) -> Result<ZipArchive<io::BufReader<File>>> {
    // Opening a pipe would block.
    if !fs::metadata(file).map_err(at(file))?.is_file() {
        return Err(ArchiveError::Foreign);
    }
    Ok(ZipArchive::new(io::BufReader::new(
        File::open(file).map_err(at(file))?,
    ))?)
}

pub(super) fn has(file: &Path, name: &str) -> Result<bool> {
    Ok(open(file)?.index_for_name(name).is_some())
}

/// Judges the sizes that the file declares. No more than those is ever written.
fn check_limits(zip: &mut ZipArchive<io::BufReader<File>>, file: &Path) -> Result<()> {
    let too_large = |limit| Err(ArchiveError::TooLarge(limit));
    if zip.len() > MAX_FILES {
        return too_large(format!("{MAX_FILES} files"));
    }
    let mut total: u64 = 0;
    for index in 0..zip.len() {
        total = total.saturating_add(zip.by_index_raw(index)?.size());
    }
    let size = fs::metadata(file).map_err(at(file))?.len();
    if total > MAX_BYTES {
        too_large(format!("{} GiB, unpacked", MAX_BYTES >> 30))
    } else if total > size.saturating_mul(MAX_RATIO).max(ANY_RATIO_BYTES) {
        too_large(format!("{MAX_RATIO} times its own size, unpacked"))
    } else {
        Ok(())
    }
}

/// Every entry becomes a new plain file, a link too, so that none can lead a later one elsewhere.
pub(super) fn unpack(file: &Path, folder: &Path) -> Result<()> {
    let mut zip = open(file)?;
    check_limits(&mut zip, file)?;
    for index in 0..zip.len() {
        let entry = zip.by_index(index)?;
        let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
        let size = entry.size();
        let path = inside(folder, &name)?;
        if entry.is_dir() {
            continue;
        }
        let copy = || {
            fs::create_dir_all(path.parent().unwrap_or(folder))?;
            // The byte beyond the end makes the reader compare the checksum.
            let copied = io::copy(&mut entry.take(size + 1), &mut File::create_new(&path)?)?;
            match copied == size {
                true => Ok(()),
                false => Err(io::Error::other("it has another size than it declares")),
            }
        };
        copy().map_err(at(Path::new(&name)))?;
    }
    Ok(())
}

/// The files below a folder, each with its name in an archive, in the order of those names.
pub(super) fn entries(folder: &Path) -> Result<Vec<(String, PathBuf)>> {
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(folder).sort_by_file_name() {
        let entry = entry.map_err(|error| at(folder)(error.into()))?;
        let steps = entry.path().strip_prefix(folder).into_iter().flatten();
        let name = steps.map(|step| step.to_string_lossy()).join("/");
        if !entry.file_type().is_dir() {
            files.push((name.clone(), inside(folder, &name)?));
        }
    }
    Ok(files)
}

/// Packs the files, with no times, and gives the size.
pub(super) fn pack(folder: &Path, file: &Path) -> Result<u64> {
    let home = Path::new(".").join(file.parent().unwrap_or(Path::new("")));
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    let made = fs::create_dir_all(&home).and_then(|()| builder.prefix(".tmp-").tempfile_in(&home));
    let mut zip = ZipWriter::new(made.map_err(at(file))?);
    for (name, path) in entries(folder)? {
        let path = &path;
        let method = match name.ends_with(".parquet") {
            true => CompressionMethod::Stored,
            false => CompressionMethod::Deflated,
        };
        let is_large = fs::metadata(path).map_err(at(path))?.len() >= 1 << 31;
        zip.start_file(
            name,
            SimpleFileOptions::DEFAULT
                .compression_method(method)
                .large_file(is_large),
        )?;
        io::copy(&mut File::open(path).map_err(at(path))?, &mut zip).map_err(at(file))?;
    }
    let packed = zip.finish()?;
    check_limits(&mut open(packed.path())?, packed.path())?;
    let kept = effortlab_text::file::replace(file, packed);
    Ok(kept
        .and_then(|kept| kept.metadata())
        .map_err(at(file))?
        .len())
}
