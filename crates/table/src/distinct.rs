//! A column seen as categories or as numbers, whichever type its file gave it.

use std::{cmp::Ordering, sync::Arc};

use rayon::prelude::*;

use super::column;
use super::lookup::{Codes, Lookup};
use super::{Array, Column, ColumnType, Value, number::Number};

/// A column's different values in sorted order, and which of them each row has.
pub struct Distinct {
    /// The values. Text sorts by code point, unless all of it spells numbers.
    pub values: Vec<Value>,
    /// The rows' codes in the order of appearance, and the index in `values` of each of those.
    unsorted: Arc<column::Codes>,
    places: Vec<u32>,
    /// The values as the column has them.
    cells: Column,
    column: Column,
}

impl Distinct {
    /// Finds the values of a column.
    pub fn of(column: &Column) -> Self {
        let codes = column.codes();
        let firsts = column.take(&codes.firsts);
        let order = order_of(&firsts);
        let cells = firsts.take(&order);
        let mut places = vec![0; order.len()];
        for (&old, new) in order.iter().zip(0..) {
            places[old] = new;
        }
        Self {
            values: cells.values().map(simplest).collect(),
            cells,
            column: column.clone(),
            unsorted: codes,
            places,
        }
    }

    /// Each row's index in `values`; `None` where the cell is missing.
    pub fn codes(&self) -> Vec<Option<u32>> {
        self.unsorted
            .per_row(|code| Some(self.places[code as usize]), None)
    }

    pub fn has_missing(&self) -> bool {
        self.per_row_or(&vec![false; self.values.len()], true)
            .contains(&true)
    }

    /// Maps each row to the item of its value, or else to `missing`.
    pub fn per_row_or<T: Copy>(&self, items: &[T], missing: T) -> Vec<T> {
        self.unsorted
            .per_row(|code| items[self.places[code as usize] as usize], missing)
    }

    /// For each value, its index in `declared`, if it has one.
    pub fn places_in(&self, declared: &[Value]) -> Vec<Option<usize>> {
        let lookup = Lookup::new(declared, Codes::Padded);
        self.values.iter().map(|value| lookup.find(value)).collect()
    }

    /// Maps each row to the item of its value.
    pub fn per_row<T: Copy>(&self, items: &[T]) -> std::vec::IntoIter<Option<T>> {
        let items = Vec::from_iter(items.iter().copied().map(Some));
        self.per_row_or(&items, None).into_iter()
    }

    /// For each value, whether it is among `listed`.
    pub fn are_in(&self, listed: &[Value]) -> Vec<bool> {
        self.places_in(listed).iter().map(Option::is_some).collect()
    }

    /// Maps each row to the cell of its value, in a column that has one for each value.
    pub fn spread(&self, per_value: &Column) -> Column {
        // The column itself needs no new digest, and no new place in the store. A NaN has no code.
        if per_value.kind() != ColumnType::Float && per_value.array() == self.cells.array() {
            return self.column.without_doubts();
        }
        let places = Vec::from_iter(0..self.values.len());
        per_value.take(&self.per_row_or(&places, usize::MAX))
    }

    /// The item of each value; or the first value that has none, after the first row that holds it.
    pub fn require<T>(
        &self,
        items: impl IntoIterator<Item = Option<T>>,
    ) -> Result<Vec<T>, (usize, &Value)> {
        let stray = |place: u32| {
            let row = self.codes().iter().position(|&code| code == Some(place));
            (row.unwrap_or(0), &self.values[place as usize])
        };
        let items = items.into_iter().zip(0..);
        items
            .map(|(item, place)| item.ok_or_else(|| stray(place)))
            .collect()
    }
}

/// The rows of a column of different values, from that of the least.
fn order_of(column: &Column) -> Vec<usize> {
    fn by_key<K: Copy + Send>(keys: &[K], order: impl Fn(&K, &K) -> Ordering + Sync) -> Vec<usize> {
        let mut rows = Vec::from_iter(keys.iter().copied().zip(0..));
        match rows.len() > 100_000 {
            true => rows.par_sort_unstable_by(|a, b| order(&a.0, &b.0)),
            false => rows.sort_unstable_by(|a, b| order(&a.0, &b.0)),
        }
        rows.into_iter().map(|(_, row)| row).collect()
    }
    match column.array() {
        Array::Float(cells) => by_key(cells.values(), f64::total_cmp),
        Array::Int(cells) => by_key(cells.values(), i64::cmp),
        _ => {
            let values = Vec::from_iter(column.values());
            let numbers: Option<Vec<Number>> = values.iter().map(Number::of).collect();
            let mut rows = Vec::from_iter(0..values.len());
            rows.sort_by(|&a, &b| {
                let by_size = numbers.as_ref().and_then(|n| n[a].order(n[b]));
                (by_size.filter(|order| order.is_ne()))
                    .unwrap_or_else(|| values[a].order(&values[b]))
            });
            rows
        }
    }
}

/// A whole number as an integer, so that 2.0 and 2 are one level.
fn simplest(value: Value) -> Value {
    match value {
        Value::Float(x) if x.fract() == 0.0 && x.abs() < 9e15 => Value::Int(x as i64),
        value => value,
    }
}

/// The finite number that a cell holds or spells.
pub fn number(cell: &Value) -> Option<f64> {
    let number = match cell {
        Value::Text(text) => text.parse().ok(),
        other => other.number(),
    };
    number.filter(|number| number.is_finite())
}

/// A column as finite numbers, NaN where missing; or the first row that holds anything else.
pub fn finite_numbers(column: &Column) -> Result<Vec<f64>, usize> {
    if let Some(numbers) = column.numbers() {
        let infinite = numbers.iter().position(|number| number.is_infinite());
        return infinite.map_or_else(|| Ok(numbers.into_owned()), Err);
    }
    let parse = |(row, cell): (usize, Value)| {
        if cell.is_null() {
            Ok(f64::NAN)
        } else {
            number(&cell).ok_or(row)
        }
    };
    column.values().enumerate().map(parse).collect()
}

/// The inverse of [`finite_numbers`]: NaN becomes a missing cell.
pub fn number_column(numbers: &[f64]) -> Column {
    Column::from_numbers(numbers.to_vec())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn padded_codes_sort_by_size_and_answer_to_their_numbers() {
        let distinct = Distinct::of(&Column::texts([
            Some("10"),
            Some("09"),
            None,
            Some("2"),
            Some("10"),
        ]));
        assert_eq!(distinct.values, ["2".into(), "09".into(), "10".into()]);
        assert_eq!(distinct.codes(), [Some(2), Some(1), None, Some(0), Some(2)]);
        assert_eq!(
            distinct.places_in(&[9.into(), 10.into()]),
            [None, Some(0), Some(1)]
        );
    }

    #[test]
    fn words_and_infinities_are_not_numbers() {
        assert_eq!(
            finite_numbers(&Column::texts([Some("01"), Some("nan")])),
            Err(1)
        );
        assert_eq!(
            finite_numbers(&Column::floats([1.0, 2.0, f64::INFINITY])),
            Err(2)
        );
    }
}
