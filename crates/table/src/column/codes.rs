//! Numbering a column's different values in the order in which they appear.

use std::{collections::HashMap, hash::Hash, sync::Arc};

use arrow_array::{Array as _, Int64Array};

use super::{Array, Column, ColumnType, primitive};

/// Whole numbers that span no more than this are their own keys.
const MAX_SPAN: u64 = 1 << 16;

/// Each row has a small key, and each key a code. Most columns have such keys already, and are not copied.
pub(crate) struct Codes {
    /// The first row of each different value. A code is a place in this list.
    pub firsts: Vec<usize>,
    keys: Int64Array,
    least_key: i64,
    of_keys: Vec<Option<u32>>,
}

impl Codes {
    /// For each row, the item of its code, or `missing`.
    pub fn per_row<T: Copy>(&self, item: impl Fn(u32) -> T, missing: T) -> Vec<T> {
        let items = Vec::from_iter(self.of_keys.iter().map(|code| code.map_or(missing, &item)));
        let of_key = |key: i64| items[key.wrapping_sub(self.least_key) as usize];
        match self.keys.null_count() {
            0 => self.keys.values().iter().map(|key| of_key(*key)).collect(),
            _ => (self.keys.iter())
                .map(|key| key.map_or(missing, of_key))
                .collect(),
        }
    }

    /// Of keys that stand for the values `of_keys`, of which there are `count`. It stops once it has met them all.
    fn of_keys(keys: &Int64Array, least_key: i64, of_keys: &[Option<u32>], count: usize) -> Self {
        let (mut firsts, mut codes) = (Vec::new(), vec![None; count]);
        for (row, key) in keys.iter().enumerate() {
            if firsts.len() == count {
                break;
            }
            if let Some(value) = key.and_then(|key| of_keys[key.wrapping_sub(least_key) as usize]) {
                codes[value as usize].get_or_insert_with(|| {
                    firsts.push(row);
                    firsts.len() as u32 - 1
                });
            }
        }
        let of_keys = of_keys
            .iter()
            .map(|value| codes[(*value)? as usize])
            .collect();
        Self {
            firsts,
            keys: keys.clone(),
            least_key,
            of_keys,
        }
    }

    fn by_hash<K: Hash + Eq>(cells: impl Iterator<Item = Option<K>>) -> Self {
        let (mut firsts, mut codes) = (Vec::new(), HashMap::with_hasher(ahash::RandomState::new()));
        let keys = primitive(cells.enumerate().map(|(row, cell)| {
            Some(*codes.entry(cell?).or_insert_with(|| {
                firsts.push(row);
                firsts.len() as i64 - 1
            }))
        }));
        let of_keys = (0..firsts.len() as u32).map(Some).collect();
        Self {
            firsts,
            keys,
            least_key: 0,
            of_keys,
        }
    }

    fn of(array: &Array) -> Self {
        match array {
            Array::Float(cells) => Self::by_hash(
                (cells.iter()).map(|cell| cell.filter(|x| !x.is_nan()).map(f64::to_bits)),
            ),
            Array::Int(cells) => {
                let widen = |(least, most): (i64, i64), x: &i64| (least.min(*x), most.max(*x));
                let (least, most) = cells.values().iter().fold((i64::MAX, i64::MIN), widen);
                match most.abs_diff(least) {
                    span if span < MAX_SPAN.min(cells.len() as u64) => {
                        let values = Vec::from_iter((0..=span as u32).map(Some));
                        Self::of_keys(cells, least, &values, values.len())
                    }
                    _ => Self::by_hash(cells.iter()),
                }
            }
            Array::Bool(cells) => Self::by_hash(cells.iter()),
            Array::Text(cells) => Self::by_hash(cells.iter()),
            Array::Bytes(cells) => Self::by_hash(cells.iter()),
            Array::Temporal(cells) => Self::by_hash(cells.ticks().iter()),
        }
    }
}

impl Column {
    pub(crate) fn codes(&self) -> Arc<Codes> {
        let is_text = self.kind() == ColumnType::Text;
        match self.indexed() {
            (values, Some(keys)) if is_text && values.len() <= 8 * keys.len() => {
                let known = values.codes();
                Arc::new(Codes::of_keys(
                    keys,
                    0,
                    &known.per_row(Some, None),
                    known.firsts.len(),
                ))
            }
            (values, None) if is_text => Arc::clone(
                values
                    .cells
                    .codes
                    .get_or_init(|| Arc::new(Codes::of(values.array()))),
            ),
            _ => Arc::new(Codes::of(self.array())),
        }
    }
}
