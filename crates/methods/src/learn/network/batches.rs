//! Minibatches in a fresh random order each epoch.
//!
//! For a small model, fetching people in random order takes as long as learning from them. So each
//! person is one record that touches as few cache lines as can be, and records are turned into
//! lanes four people by four fields at a time, in vector registers.

use std::ops::Range;

use super::Epochs;
use crate::learn::dataset::Dataset;
use effortlab_numeric::simd::{gather_quads, prefetch, vectorised};
use effortlab_numeric::{matrix::Matrix, random::Random, weights::Weights};

/// The people who are fetched at a time. A few dozen lanes fit the first-level cache.
pub const LANE: usize = 128;

const QUAD: usize = 4;

/// Records of this size in all stay in the second-level cache, and prefetching them only costs time.
const CACHED_BYTES: usize = 512 << 10;

/// One number for each of some people.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Lane(pub [f64; LANE]);

impl Lane {
    pub const ZERO: Self = Self([0.0; LANE]);
}

/// What lies where in a record. It starts with the numbers.
pub struct Fields {
    /// How many there are, padding included.
    pub count: usize,
    pub label: usize,
    /// Each attribute's. One that the model sees is among the numbers.
    pub groups: Vec<usize>,
    pub weight: Option<usize>,
    /// Each holds two categories' codes, for [`unpack`]. A last one without a partner is there twice.
    pub codes: Range<usize>,
    pub categories: usize,
}

/// The two codes in a field.
#[inline(always)]
pub fn unpack(field: f64) -> [usize; 2] {
    let bits = field.to_bits();
    [bits as u32 as usize, (bits >> 32) as usize]
}

/// The dataset, and their order in this epoch.
pub struct Batches {
    pub fields: Fields,
    /// One row, so that the records start on a cache line.
    records: Matrix,
    order: Vec<u32>,
    /// The state of a wyrand generator. A shuffle with ChaCha would take as long as a logistic epoch.
    state: u64,
}

impl Batches {
    pub fn new(dataset: &Dataset, epochs: &Epochs, random: &mut Random) -> Self {
        let (inputs, people) = (&dataset.inputs, dataset.labels.len());
        let (numbers, categories) = (inputs.numbers.rows(), inputs.categories());
        let mut columns: Vec<&[f64]> = (0..numbers)
            .map(|number| inputs.numbers.row(number))
            .collect();
        columns.push(&dataset.labels);
        let mut groups = Vec::new();
        for members in (0..dataset.groups.rows()).map(|attribute| dataset.groups.row(attribute)) {
            let field = columns.iter().position(|column| *column == members);
            groups.push(field.unwrap_or(columns.len()));
            columns.extend(field.is_none().then_some(members));
        }
        let weight = epochs.weights.values().map(|_| columns.len());
        columns.extend(epochs.weights.values());
        let codes = columns.len()..columns.len() + categories.div_ceil(2);
        let count = codes.end.next_multiple_of(QUAD);
        let mut records = Matrix::zeros(1, people * count);
        for (person, record) in records.row_mut(0).chunks_exact_mut(count).enumerate() {
            let (plain, packed) = record.split_at_mut(columns.len());
            for (field, column) in plain.iter_mut().zip(&columns) {
                *field = column[person];
            }
            let own = &inputs.codes[person * categories..][..categories];
            for (field, pair) in packed.iter_mut().zip(own.chunks(2)) {
                let (low, high) = (pair[0], pair[pair.len() - 1]);
                *field = f64::from_bits(u64::from(low) | u64::from(high) << 32);
            }
        }
        Self {
            fields: Fields {
                count,
                label: numbers,
                groups,
                weight,
                codes,
                categories,
            },
            records,
            order: epochs.rows(0.0),
            state: random.bits(),
        }
    }

    /// Makes these the rows of the next epoch.
    pub fn visit(&mut self, rows: Vec<u32>) {
        self.order = rows;
    }

    /// Starts an epoch. Each draw of 64 bits picks two positions, with a bias under `people² / 2^64`.
    pub fn shuffle(&mut self) {
        let (mut state, order) = (self.state, &mut self.order[..]);
        let mut left = order.len();
        while left > 1 {
            state = state.wrapping_add(0x2d35_8dcc_aa6c_78a5);
            let wide = u128::from(state) * u128::from(state ^ 0x8bb8_4b93_962e_acc9);
            let mut bits = (wide >> 64) as u64 ^ wide as u64;
            for _ in 0..2 {
                let scaled = u128::from(bits) * left as u128;
                (bits, left) = (scaled as u64, left - 1);
                order.swap(left, (scaled >> 64) as usize);
            }
        }
        self.state = state;
    }

    /// Fills `batch` with the people at these positions of the epoch's order.
    pub fn fill(&self, positions: Range<usize>, batch: &mut Dataset) {
        let (fields, people) = (&self.fields, positions.len());
        batch.inputs.numbers.reshape(fields.label, people);
        batch.groups.reshape(fields.groups.len(), people);
        batch.labels.resize(people, 0.0);
        batch.inputs.codes.resize(people * fields.categories, 0);
        let mut weights = fields.weight.map(|field| (field, vec![0.0; people]));
        let mut lanes = vec![Lane::ZERO; fields.count];
        for first in (0..people).step_by(LANE) {
            let (start, count) = (positions.start + first, LANE.min(people - first));
            vectorised(
                #[inline(always)]
                || self.fetch(start..start + count, &mut lanes),
            );
            let copy = |row: &mut [f64], field: usize| {
                row[first..][..count].copy_from_slice(&lanes[field].0[..count]);
            };
            for (number, row) in batch.inputs.numbers.rows_mut().enumerate() {
                copy(row, number);
            }
            copy(&mut batch.labels, fields.label);
            if let Some((field, weights)) = &mut weights {
                copy(weights, *field);
            }
            for (row, group) in batch.groups.rows_mut().zip(&fields.groups) {
                copy(row, *group);
            }
            for category in 0..fields.categories {
                let people = batch.inputs.codes[first * fields.categories..]
                    .chunks_exact_mut(fields.categories);
                for (codes, pair) in people.zip(&lanes[fields.codes.start + category / 2].0) {
                    codes[category] = unpack(*pair)[category % 2] as u32;
                }
            }
        }
        batch.weights = weights.map_or(Weights::Equal, |(_, weights)| Weights::Sampling(weights));
    }

    /// Spreads the records of at most [`LANE`] people over a lane for each field. The places after
    /// theirs are left with anybody's values.
    #[inline(always)]
    pub fn fetch(&self, positions: Range<usize>, lanes: &mut [Lane]) {
        let mut padded = [0; LANE];
        let people = &self.order[positions];
        let people: &[u32; LANE] = people.try_into().unwrap_or_else(|_| {
            padded[..people.len()].copy_from_slice(people);
            &padded
        });
        let records = self.records.row(0).as_chunks::<QUAD>().0;
        let quads = self.fields.count / QUAD;
        for (quad, lanes) in lanes.as_chunks_mut::<QUAD>().0[..quads]
            .iter_mut()
            .enumerate()
        {
            let lanes = lanes.each_mut().map(|lane| &mut lane.0);
            gather_quads(&records[quad..], quads, people, lanes);
        }
    }

    /// Prefetches the records of the people at these positions, if there are any.
    #[inline(always)]
    pub fn prefetch(&self, positions: Range<usize>) {
        let records = self.records.row(0);
        if size_of_val(records) <= CACHED_BYTES {
            return;
        }
        for person in self.order.get(positions).unwrap_or_default() {
            prefetch::<1, f64>(&records[*person as usize * self.fields.count]);
        }
    }
}
