//! Checking every file of the store against its hash.

use std::{collections::HashSet, fs, path::PathBuf};

use serde::Serialize;

use super::{Area, Evictions, Store, StoreError, files, sha256};
use effortlab_table::Digest;

/// What a check found.
#[derive(Debug, Default, Serialize)]
pub struct VerifyReport {
    pub checked: usize,
    /// These were removed, so that the next run fetches or computes them again.
    pub damaged: Vec<PathBuf>,
}

impl Store {
    /// Checks each object's bytes, each record's checksum, and that each object holds what its record says.
    pub fn verify(&self) -> Result<VerifyReport, StoreError> {
        let mut report = VerifyReport::default();
        let mut confirmed: HashSet<(Digest, Digest)> = HashSet::new();
        for area in [Area::Objects, Area::Sources, Area::Evictions, Area::Records] {
            for file in self
                .folder
                .list_area(area)
                .into_iter()
                .filter(|f| !f.is_temporary())
            {
                let bytes = match fs::read(&file.path) {
                    Err(error) if error.kind() == std::io::ErrorKind::NotFound => continue,
                    read => read.map_err(files::failed("read", &file.path))?,
                };
                let valid = match area {
                    Area::Objects => file.hash() == Some(Digest::of(&bytes)),
                    Area::Sources => file.stem() == sha256(&bytes),
                    Area::Evictions => Evictions::decode(&bytes).is_some(),
                    _ => file.record().is_some_and(|encoded| {
                        encoded.record.outputs.iter().all(|stored| {
                            let pair = (stored.object, stored.digest);
                            let holds = confirmed.contains(&pair)
                                || !matches!(self.table(stored), Err(StoreError::Damaged(_)));
                            confirmed.extend(holds.then_some(pair));
                            holds
                        })
                    }),
                };
                report.checked += 1;
                if !valid {
                    files::remove(&file.path)?;
                    report.damaged.push(file.path);
                }
            }
        }
        Ok(report)
    }
}
