//! Reads and replaces a file whole. What is read may be a pipe, as in `--set data=<(zcat rows.gz)`, but it must end.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::Path;
use std::time::{Duration, Instant};

/// The most that is read from a pipe, or beyond the size that a file claims to have.
pub const MAX_PIPE_BYTES: u64 = 512 << 20;

/// How long a named pipe may lack a writer, which a script may have started only just before.
const WRITER_WAIT: Duration = Duration::from_secs(2);

/// Puts a finished file in its place, in one step. On Windows, `persist` would be denied while somebody reads the old one.
pub fn replace(path: &Path, with: tempfile::NamedTempFile) -> io::Result<File> {
    let (file, temporary) = with.keep()?;
    fs::rename(&temporary, path).inspect_err(|_| drop(fs::remove_file(&temporary)))?;
    Ok(file)
}

/// A text file as it was before git checked it out with CRLF. Any other file has no such form.
pub fn before_checkout(bytes: &[u8]) -> Option<Vec<u8>> {
    let text = str::from_utf8(bytes).ok()?;
    let has_only_crlf = text.matches('\n').count() == text.matches("\r\n").count();
    let text = (has_only_crlf && text.contains('\n')).then(|| text.replace("\r\n", "\n"))?;
    (!text.contains(['\0', '\r'])).then(|| text.into_bytes())
}

/// A file of any size, or a pipe of up to [`MAX_PIPE_BYTES`].
pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    read_at_most(path, fs::metadata(path)?.len() + MAX_PIPE_BYTES)
}

/// A file or a pipe. One that is longer than `limit` is an error of the kind `FileTooLarge`.
pub fn read_at_most(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let metadata = fs::metadata(path)?;
    let (mut file, is_pipe) = open(path, &metadata)?;
    let too_large = || {
        let message = format!(
            "it has not ended after {} MiB; save the data in a file first",
            limit >> 20
        );
        io::Error::new(ErrorKind::FileTooLarge, message)
    };
    if metadata.len() > limit {
        return Err(too_large());
    }
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(metadata.len() as usize)?;
    let started = Instant::now();
    while file.by_ref().take(limit).read_to_end(&mut bytes)? == 0 && is_pipe {
        if started.elapsed() > WRITER_WAIT {
            return Err(io::Error::other("it is a pipe that nothing writes to"));
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    match bytes.len() as u64 == limit && file.read(&mut [0])? > 0 {
        true => Err(too_large()),
        false => Ok(bytes),
    }
}

/// The open file, and whether it is a pipe.
#[cfg(unix)]
fn open(path: &Path, metadata: &fs::Metadata) -> io::Result<(File, bool)> {
    use rustix::fs::{Mode, OFlags};
    use std::os::unix::fs::FileTypeExt;

    let kind = metadata.file_type();
    if (kind.is_char_device() || kind.is_block_device()) && path != Path::new("/dev/null") {
        return Err(io::Error::other("it is a device, not a file"));
    } else if !kind.is_fifo() {
        return Ok((File::open(path)?, false));
    }
    // A plain `open` would wait for a writer, perhaps for ever.
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let pipe = rustix::fs::open(path, flags, Mode::empty())?;
    rustix::fs::fcntl_setfl(&pipe, OFlags::empty())?;
    Ok((pipe.into(), true))
}

#[cfg(not(unix))]
fn open(path: &Path, _: &fs::Metadata) -> io::Result<(File, bool)> {
    Ok((File::open(path)?, false))
}
