//! The scores that a program has given, so that it is not asked twice.

use std::collections::{HashMap, hash_map::Entry};

use rayon::prelude::*;

use crate::ModelError;
use effortlab_table::{Digest, Table, Value};

/// Past this many scores, about 1 GB, all are forgotten.
const MAX_SCORES: usize = 25_000_000;

#[derive(Debug, Default)]
pub struct ScoreCache {
    batches: HashMap<Digest, Vec<f64>>,
    /// By a row's hash, its place in `scores`.
    rows: HashMap<[u8; 16], u32>,
    scores: Vec<f64>,
}

impl ScoreCache {
    /// For a program that is launched for each batch. It may rely on getting whole batches, so only those are looked up.
    pub fn by_batch(
        &mut self,
        batch: &Table,
        score: impl FnOnce(&Table) -> Result<Option<Vec<f64>>, ModelError>,
    ) -> Result<Option<Vec<f64>>, ModelError> {
        self.make_room();
        Ok(match self.batches.entry(batch.digest()) {
            Entry::Occupied(known) => Some(known.get().clone()),
            Entry::Vacant(entry) => score(batch)?.map(|scores| entry.insert(scores).clone()),
        })
    }

    /// `score` gets each row that is new, once.
    pub fn by_row(
        &mut self,
        batch: &Table,
        score: impl FnOnce(&Table) -> Result<Vec<f64>, ModelError>,
    ) -> Result<Vec<f64>, ModelError> {
        self.make_room();
        let mut unknown = Vec::new();
        let place = |(row, hash)| {
            *self.rows.entry(hash).or_insert_with(|| {
                unknown.push(row);
                (self.scores.len() + unknown.len() - 1) as u32
            })
        };
        let places = Vec::from_iter(row_hashes(batch).into_iter().enumerate().map(place));
        if !unknown.is_empty() {
            let scores = score(&batch.take(&unknown)).inspect_err(|_| *self = Self::default())?;
            self.scores.extend(scores);
        }
        Ok(places
            .iter()
            .map(|place| self.scores[*place as usize])
            .collect())
    }

    fn make_room(&mut self) {
        if self.scores.len() + self.batches.values().map(Vec::len).sum::<usize>() > MAX_SCORES {
            *self = Self::default();
        }
    }
}

/// A whole number has one hash, whether or not others in its column have fractions.
fn row_hashes(table: &Table) -> Vec<[u8; 16]> {
    let key = *Digest::of_fields(table.names()).as_bytes();
    let hash = |bytes: &mut Vec<u8>, row| {
        bytes.clear();
        for (_, column) in table.columns() {
            let content = column
                .text(row)
                .map(str::as_bytes)
                .or_else(|| column.blob(row));
            let (tag, bits) = match content.ok_or_else(|| column.value(row)) {
                Ok(content) => (0, content.len() as u64),
                Err(Value::Int(whole)) => (1, whole as u64),
                Err(Value::Float(x)) if x == (x as i64) as f64 => (1, x as i64 as u64),
                Err(Value::Float(x)) => (2, x.to_bits()),
                Err(Value::Bool(flag)) => (3, flag.into()),
                Err(_) => (4, 0),
            };
            bytes.push(tag);
            bytes.extend(bits.to_le_bytes());
            bytes.extend(content.unwrap_or_default());
        }
        let hash = blake3::keyed_hash(&key, bytes);
        std::array::from_fn(|at| hash.as_bytes()[at])
    };
    (0..table.rows())
        .into_par_iter()
        .map_init(Vec::new, hash)
        .collect()
}
