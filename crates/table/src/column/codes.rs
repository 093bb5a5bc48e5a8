//! Numbering a column's different values in the order in which they appear.

use std::{collections::HashMap, hash::Hash, sync::Arc};

use itertools::Itertools;

use super::{Array, Column, ColumnType};

/// Whole numbers that span no more than this are looked up in a list, not hashed.
const MAX_SPAN: u64 = 1 << 16;

pub(crate) struct Codes {
    /// The first row of each different value.
    pub firsts: Vec<usize>,
    /// Each row's index in `firsts`; `None` where the cell is missing.
    pub of_rows: Vec<Option<u32>>,
}

impl Column {
    pub(crate) fn codes(&self) -> Arc<Codes> {
        let is_text = self.kind() == ColumnType::Text;
        match self.indexed() {
            (values, Some(keys)) if is_text && values.len() <= 8 * keys.len() => {
                let known = values.codes();
                let of_key =
                    |key: Option<i64>| known.of_rows[key? as usize].map(|code| code as usize);
                Arc::new(by_list(keys.iter().map(of_key), known.firsts.len()))
            }
            (values, None) if is_text => Arc::clone(
                values
                    .cells
                    .codes
                    .get_or_init(|| Arc::new(of(values.array()))),
            ),
            _ => Arc::new(of(self.array())),
        }
    }
}

fn of(array: &Array) -> Codes {
    match array {
        Array::Float(cells) => {
            by_hash((cells.iter()).map(|cell| cell.filter(|x| !x.is_nan()).map(f64::to_bits)))
        }
        Array::Int(cells) => match cells.values().iter().minmax().into_option() {
            Some((least, most)) if most.abs_diff(*least) < MAX_SPAN => by_list(
                cells
                    .iter()
                    .map(|cell| Some(cell?.abs_diff(*least) as usize)),
                most.abs_diff(*least) as usize + 1,
            ),
            _ => by_hash(cells.iter()),
        },
        Array::Bool(cells) => by_list(cells.iter().map(|cell| cell.map(usize::from)), 2),
        Array::Text(cells) => by_hash(cells.iter()),
        Array::Bytes(cells) => by_hash(cells.iter()),
        Array::Temporal(cells) => by_hash(cells.ticks().iter()),
    }
}

/// `code_of` gives a key's code, and takes the one that it is offered if the key is new.
fn numbered<K>(
    keys: impl Iterator<Item = Option<K>>,
    mut code_of: impl FnMut(K, u32) -> u32,
) -> Codes {
    let mut firsts = Vec::new();
    let of_row = |(row, key): (usize, Option<K>)| {
        let code = code_of(key?, firsts.len() as u32);
        if code as usize == firsts.len() {
            firsts.push(row);
        }
        Some(code)
    };
    let of_rows = keys.enumerate().map(of_row).collect();
    Codes { firsts, of_rows }
}

fn by_hash<K: Hash + Eq>(keys: impl Iterator<Item = Option<K>>) -> Codes {
    let mut codes = HashMap::with_hasher(ahash::RandomState::new());
    numbered(keys, |key, next| *codes.entry(key).or_insert(next))
}

fn by_list(keys: impl Iterator<Item = Option<usize>>, count: usize) -> Codes {
    let mut codes = vec![None; count];
    numbered(keys, |key, next| *codes[key].get_or_insert(next))
}
