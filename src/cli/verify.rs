//! `effortlab cache verify`.

use std::path::{Path, PathBuf};
use std::{sync::Arc, time::SystemTime};

use itertools::Itertools;
use serde::Serialize;

use super::session::{self, DEFAULT_FILE, Session};
use super::{Exit, Failure, flags::Flags, print, project::Project};
use effortlab_engine::{Reuse, Run, TaskId};
use effortlab_pipeline::kind::Kinds;
use effortlab_store::remote::{Remote, Timeout};
use effortlab_store::{Evictions, Record, Store};
use effortlab_table::Digest;
use effortlab_text::printable;

/// Check every file of the cache and the remote, recompute results, or evict wrong ones
///
/// Damaged files are removed, from the remote only with --push. With --push an eviction also reaches
/// everyone who uses the remote, at their next run.
#[derive(clap::Args)]
pub struct Verify {
    /// The pipeline whose results to recompute
    #[arg(default_value = DEFAULT_FILE)]
    file: PathBuf,
    /// Compute a random sample of N cached tasks again, or `all`, and compare
    #[arg(long, value_name = "N", value_parser = sample_size)]
    recompute: Option<usize>,
    /// Evict a record, given its id or its task's key, or a prefix of at least 8 digits
    #[arg(long, value_name = "ID")]
    evict: Vec<String>,
    /// Evict everything that a producer has computed so far; `cache stats` lists the producers
    #[arg(long, value_name = "NAME")]
    evict_producer: Vec<String>,
    #[command(flatten)]
    flags: Flags,
}

fn sample_size(text: &str) -> Result<usize, &'static str> {
    if text == "all" {
        Ok(usize::MAX)
    } else {
        text.parse().map_err(|_| "give a number, or `all`")
    }
}

#[derive(Default, Serialize)]
struct Findings {
    checked: usize,
    damaged: Vec<String>,
    evicted: usize,
    recomputed: usize,
    wrong: Vec<Discrepancy>,
}

#[derive(Serialize)]
struct Discrepancy {
    task: String,
    outputs: Vec<String>,
    producer: String,
    record: Digest,
}

impl Verify {
    pub fn execute(self, kinds: &Kinds) -> Result<Exit, Failure> {
        let project = Project::around(self.file.parent().unwrap_or(Path::new("")))?;
        let store = self.flags.caches.store(&project);
        let remote = self.flags.caches.remote(&project, Timeout::Long)?;
        let report = store.verify()?;
        let damaged = report
            .damaged
            .iter()
            .map(|path| format!("{} (removed)", path.display()))
            .collect();
        let mut findings = Findings {
            checked: report.checked,
            damaged,
            ..Findings::default()
        };
        let mut records: Vec<Record> = store.records().map(|encoded| encoded.record).collect();
        if let Some(remote) = &remote {
            records.extend(inspect(remote, &store, &mut findings)?);
        }
        if !(self.evict.is_empty() && self.evict_producer.is_empty()) {
            let evictions = self.evictions(&records)?;
            findings.evicted = evictions.records.len();
            store.evict(&evictions)?;
            match &remote {
                Some(remote) if remote.writable => remote.sync_evictions(&store)?,
                _ => print::message(
                    "the eviction holds on this machine; run again with --remote URL --push to tell your team",
                ),
            }
        }
        if let Some(size) = self.recompute {
            self.recompute(size, kinds, &mut findings)?;
        }
        if self.flags.json {
            print::json(&findings)?;
        } else {
            print::data(printable::lines(&findings.describe()).as_bytes())?;
        }
        Ok(if !findings.wrong.is_empty() {
            Exit::Gate
        } else if !findings.damaged.is_empty() {
            Exit::Failed
        } else {
            Exit::Success
        })
    }

    fn evictions(&self, records: &[Record]) -> Result<Evictions, Failure> {
        let mut evictions = Evictions::default();
        for start in &self.evict {
            let is_named = |record: &&Record| {
                [record.id, record.key]
                    .iter()
                    .any(|hash| hash.to_string().starts_with(start))
            };
            let named: Vec<&Record> = records.iter().filter(is_named).collect();
            if start.len() < 8
                || named.is_empty()
                || named.iter().any(|record| record.key != named[0].key)
            {
                return Err(Failure::usage(format!(
                    "`{start}` does not name one record; `run --json` gives each task's key"
                )));
            }
            evictions
                .records
                .extend(named.iter().flat_map(|record| record.ids()));
        }
        for producer in &self.evict_producer {
            let theirs = records.iter().filter(|record| record.producer == *producer);
            if theirs.clone().next().is_none() {
                let known = records.iter().map(|record| &*record.producer);
                return Err(Failure::usage(format!(
                    "no record is by `{producer}`; {}",
                    effortlab_text::suggest::hint(producer, known.sorted().dedup())
                )));
            }
            // Listing them too covers a producer whose clock is ahead.
            evictions.records.extend(theirs.flat_map(Record::ids));
            evictions.producers.insert(producer.clone(), Record::now());
        }
        Ok(evictions)
    }

    fn recompute(
        &self,
        size: usize,
        kinds: &Kinds,
        findings: &mut Findings,
    ) -> Result<(), Failure> {
        let session = Session::open(&self.file, &self.flags.params, kinds)?;
        let mut options = session.options(&self.flags, Timeout::Long)?;
        let cached = Run::from_cache(Arc::clone(&session.plan), options.clone());
        // Another sample each time, so that repeated checks cover more.
        let salt = format!("{:?}", SystemTime::now());
        let with_rank = |(id, _)| {
            // A shared result whose private data is not here cannot be computed.
            let mut before = cached.plan.dependencies(id);
            before.try_for_each(|before| cached.record(before).map(drop))?;
            Some((
                Digest::of_fields([salt.as_bytes(), cached.record(id)?.key.as_bytes()]),
                id,
            ))
        };
        let mut sample: Vec<(Digest, TaskId)> = cached.outcomes().filter_map(with_rank).collect();
        sample.sort();
        sample.dedup_by_key(|(rank, _)| *rank);
        let sample: Vec<TaskId> = sample.into_iter().take(size).map(|(_, id)| id).collect();
        (options.reuse, options.update_manifest) =
            (Reuse::Recompute(sample.iter().copied().collect()), false);
        let run = session.run(&sample, options);
        session::completed(&run)?;
        findings.recomputed = sample.len();
        for (id, found) in run
            .outcomes()
            .filter_map(|(id, outcome)| Some((id, outcome.mismatch()?)))
        {
            let (outputs, producer) = (found.outputs.clone(), found.earlier.producer.clone());
            findings.wrong.push(Discrepancy {
                task: run.plan.name(id),
                outputs,
                producer,
                record: found.earlier.id,
            });
        }
        Ok(())
    }
}

/// Checks a remote's files, and gives its records.
fn inspect(
    remote: &Remote,
    store: &Store,
    findings: &mut Findings,
) -> Result<Vec<Record>, Failure> {
    remote.sync_evictions(store)?;
    let Some(records) = remote.records()? else {
        print::message(format_args!(
            "{} cannot be listed; its files are checked as they are fetched",
            remote.name
        ));
        return Ok(Vec::new());
    };
    for record in &records {
        findings.checked += 1 + record.outputs.len();
    }
    let action = if remote.writable {
        "removed"
    } else {
        "--push removes it"
    };
    for name in remote.verify(&records)? {
        let file = format!("{}/{name} ({action})", remote.name);
        findings.damaged.push(file);
    }
    Ok(records)
}

impl Findings {
    fn describe(&self) -> String {
        let mut text = String::new();
        for file in &self.damaged {
            text += &format!("damaged: {file}\n");
        }
        for wrong in &self.wrong {
            let (task, producer) = (&wrong.task, &wrong.producer);
            text += &format!(
                "wrong: {task} gave another `{}` than the record by {producer}\n",
                wrong.outputs.join("`, `")
            );
            text += &format!(
                "  the new result replaces it here; for the remote, add --push and --evict {} or --evict-producer {producer}\n",
                wrong.record.short()
            );
        }
        text += &format!(
            "{} checked, {} damaged",
            print::counted(self.checked, "file"),
            self.damaged.len()
        );
        if self.recomputed > 0 {
            text += &format!(
                "; {} recomputed, {} wrong",
                print::counted(self.recomputed, "task"),
                self.wrong.len()
            );
        }
        if self.evicted > 0 {
            text += &format!("; {} evicted", print::counted(self.evicted, "record"));
        }
        text + "\n"
    }
}
