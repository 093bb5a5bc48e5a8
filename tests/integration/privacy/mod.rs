//! Nothing private leaves the machine, and no suppressed value follows from those shown.

mod folders;
mod handfuls;
#[cfg(unix)]
mod marks;
mod reports;
mod secrets;
mod solving;

use std::io::{Cursor, Read};
use std::path::Path;

use rand_chacha::ChaCha8Rng;
use rand_core::{Rng, SeedableRng};

use crate::project::files_below;

/// Seeded choices.
struct Dice(ChaCha8Rng);

impl Dice {
    fn new(seed: usize) -> Self {
        Self(ChaCha8Rng::seed_from_u64(seed as u64))
    }

    fn below(&mut self, limit: usize) -> usize {
        self.0.next_u32() as usize % limit
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }
}

/// A file's content as text: every entry of a zip file, and every cell of a Parquet file.
fn decoded(bytes: Vec<u8>) -> String {
    let mut text = String::from_utf8_lossy(&bytes).into_owned();
    if bytes.starts_with(b"PK") {
        let mut zip = zip::ZipArchive::new(Cursor::new(bytes)).unwrap();
        for index in 0..zip.len() {
            let (mut entry, mut content) = (zip.by_index(index).unwrap(), Vec::new());
            entry.read_to_end(&mut content).unwrap();
            text += &decoded(content);
        }
    } else if bytes.starts_with(b"PAR1") {
        let table = effortlab_table::parquet::decode(bytes.into()).unwrap();
        for (_, column) in table.columns() {
            for row in 0..table.rows() {
                let blob = column.blob(row).map(String::from_utf8_lossy);
                text += &format!("\n{} {}", column.value(row), blob.unwrap_or_default());
            }
        }
    }
    text
}

/// All that a file, or the files below a folder, can be read to say.
fn all_of(path: &Path) -> String {
    let files = match path {
        _ if path.is_dir() => files_below(path),
        _ => Vec::from_iter(path.exists().then(|| path.to_owned())),
    };
    let contents = files.into_iter().map(|file| std::fs::read(file).unwrap());
    contents.map(decoded).collect()
}
