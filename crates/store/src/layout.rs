//! Where each sort of file lives, in a cache folder and on a remote alike.
//!
//! A name is only ever made from a hash that we computed or parsed, so nothing read from a remote can
//! lead outside the store. Everything is under `v1/`: another version's data is never read or deleted.

use std::{fmt::Display, path::Path};

/// A variant's name is that of its folder, and so part of the stored format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(prefix = "v1/", serialize_all = "lowercase")]
pub enum Area {
    /// Parquet files, by the hash of their bytes.
    Objects,
    /// Task results, by key.
    Records,
    /// The keys of a task's results under different found dependencies, by the task's own key.
    Variants,
    /// Downloaded data files, by SHA-256.
    Sources,
    /// The key of a shared task, by the hash of all the settings that lead to it.
    Recipes,
    /// The keys of each pipeline's last run.
    Manifests,
    /// The records of each large pipeline's last run, if that had nothing to do.
    Indexes,
    /// The keys behind each lock file.
    Locked,
    /// The keys that runs in progress use.
    Running,
    Evictions,
    /// The signatures of a record, recipe or list of evictions, by its checksum.
    Signatures,
    /// Work items of cluster jobs, with their results and logs.
    Jobs,
    /// The record of each run of a pipeline.
    Runs,
    /// What those records keep, by the hash of its bytes.
    RunFiles,
}

impl Area {
    pub fn folder(self) -> &'static str {
        self.into()
    }

    /// A file's name below the root. The large areas are spread over 256 folders.
    pub fn name(self, hash: &impl Display) -> String {
        let (folder, hash) = (self.folder(), hash.to_string());
        let shard = hash.get(..2).unwrap_or_default();
        match self {
            Self::Objects => [folder, "/", shard, "/", &hash, ".parquet"].concat(),
            Self::Records | Self::Variants | Self::Recipes | Self::Signatures => {
                [folder, "/", shard, "/", &hash].concat()
            }
            _ => [folder, "/", &hash].concat(),
        }
    }

    /// Whether effortlab gives a file of this area the `name`, which is a path below the root.
    pub fn has_name(self, name: &Path) -> bool {
        let stem = name.file_stem().and_then(|stem| stem.to_str());
        let stem = stem.unwrap_or_default();
        let is_hex = |text: &str| text.bytes().all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'f'));
        let is_number = |text: &str| text.parse::<usize>().is_ok();
        if self == Self::Jobs {
            // `effortlab-HASH/ARRAY/JOB.json`, with the job's answers and log beside it.
            let below = name.strip_prefix(self.folder()).unwrap_or(name);
            let steps: Vec<_> = below.iter().filter_map(|step| step.to_str()).collect();
            let extension = name.extension().unwrap_or_default();
            return matches!(steps[..], [run, array, _]
                if run.strip_prefix("effortlab-").is_some_and(is_hex) && is_number(array))
                && is_number(stem)
                && ["json", "answers", "log"]
                    .iter()
                    .any(|one| extension == *one);
        }
        let is_hash = stem.len() == 64 && is_hex(stem);
        (is_hash || self == Self::Evictions && stem == "index")
            && name == Path::new(&self.name(&stem))
    }
}
