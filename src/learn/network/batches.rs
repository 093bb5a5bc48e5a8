//! Minibatches in a fresh random order each epoch.

use crate::{learn::inputs::Examples, numeric::random::Random};

/// People whose records are read column by column while they are still in the nearest cache.
const RUN: usize = 128;

/// The examples, kept person after person so that drawing one touches as little memory as can be.
pub struct Batches<'a> {
    examples: &'a Examples,
    /// Each person's numbers, label and groups.
    records: Vec<f64>,
    order: Vec<u32>,
    /// The state of a wyrand generator. A shuffle with ChaCha would take longer than a logistic epoch.
    state: u64,
}

impl<'a> Batches<'a> {
    pub fn new(examples: &'a Examples, random: &mut Random) -> Self {
        let people = examples.labels.len();
        let width = examples.inputs.numbers.rows() + 1 + examples.groups.rows();
        let mut records = Vec::with_capacity(people * width);
        for (person, label) in examples.labels.iter().enumerate() {
            records.extend(examples.inputs.numbers.column(person));
            records.push(*label);
            records.extend(examples.groups.column(person));
        }
        Self {
            examples,
            records,
            order: (0..people as u32).collect(),
            state: random.bits(),
        }
    }

    /// Starts an epoch. Scaling 64 bits to a position is biased by under `2^-32`, so none is drawn twice.
    pub fn shuffle(&mut self) {
        let mut state = self.state;
        for last in (1..self.order.len()).rev() {
            state = state.wrapping_add(0x2d35_8dcc_aa6c_78a5);
            let wide = u128::from(state) * u128::from(state ^ 0x8bb8_4b93_962e_acc9);
            let bits = (wide >> 64) as u64 ^ wide as u64;
            let other = (u128::from(bits) * (last as u128 + 1)) >> 64;
            self.order.swap(last, other as usize);
        }
        self.state = state;
    }

    /// Fills `batch` with at most `size` people from position `start` of this epoch's order.
    pub fn fill(&self, start: usize, size: usize, batch: &mut Examples) {
        let people = &self.order[start..];
        let people = &people[..size.min(people.len())];
        let (numbers, attributes) = (
            self.examples.inputs.numbers.rows(),
            self.examples.groups.rows(),
        );
        let width = numbers + 1 + attributes;
        batch.inputs.numbers.reshape(numbers, people.len());
        batch.labels.resize(people.len(), 0.0);
        batch.groups.reshape(attributes, people.len());
        for (run, people) in people.chunks(RUN).enumerate() {
            let copy = |field: usize, target: &mut [f64]| {
                let records = &self.records[field..];
                for (cell, person) in target[run * RUN..].iter_mut().zip(people) {
                    *cell = records[*person as usize * width];
                }
            };
            (0..numbers).for_each(|number| copy(number, batch.inputs.numbers.row_mut(number)));
            copy(numbers, &mut batch.labels);
            (0..attributes).for_each(|attribute| {
                copy(numbers + 1 + attribute, batch.groups.row_mut(attribute))
            });
        }
        let (codes, categories) = (
            &self.examples.inputs.codes,
            self.examples.inputs.categories(),
        );
        if categories > 0 {
            batch.inputs.codes.resize(people.len() * categories, 0);
            for (target, person) in batch.inputs.codes.chunks_exact_mut(categories).zip(people) {
                target.copy_from_slice(&codes[*person as usize * categories..][..categories]);
            }
        }
    }
}
