//! Minibatches in a fresh random order each epoch.
//!
//! For a small model, fetching people in random order takes longer than learning from them. So each
//! person is one record that touches as few cache lines as can be, and records are turned into a
//! batch's rows four people by four fields at a time, which the compiler does in vector registers.

use crate::{
    learn::{inputs::Examples, matrix::Matrix},
    numeric::{random::Random, simd::vectorised},
};

const QUAD: usize = 4;

/// The bytes of records that stay in a core's own cache from one epoch to the next.
const CACHE: usize = 512 << 10;

/// The examples, and their order in this epoch.
pub struct Batches {
    /// One row of records. A record holds the numbers, the label, groups, and codes two to a field.
    records: Matrix,
    quads: usize,
    numbers: usize,
    categories: usize,
    /// Each attribute's field. One that the model sees is already among the numbers.
    groups: Vec<usize>,
    first_code: usize,
    /// The current batch, a row per field.
    fields: Matrix,
    order: Vec<u32>,
    /// The state of a wyrand generator. A shuffle with ChaCha would take as long as a logistic epoch.
    state: u64,
}

impl Batches {
    pub fn new(examples: &Examples, random: &mut Random) -> Self {
        let (inputs, people) = (&examples.inputs, examples.labels.len());
        let (numbers, categories) = (inputs.numbers.rows(), inputs.categories());
        let mut columns: Vec<&[f64]> = (0..numbers)
            .map(|number| inputs.numbers.row(number))
            .collect();
        columns.push(&examples.labels);
        let mut groups = Vec::new();
        for members in (0..examples.groups.rows()).map(|attribute| examples.groups.row(attribute)) {
            let field = columns.iter().position(|column| *column == members);
            groups.push(field.unwrap_or(columns.len()));
            columns.extend(field.is_none().then_some(members));
        }
        let quads = (columns.len() + categories.div_ceil(2)).div_ceil(QUAD);
        let mut records = Matrix::zeros(1, people * quads * QUAD);
        for (person, record) in records
            .row_mut(0)
            .chunks_exact_mut(quads * QUAD)
            .enumerate()
        {
            let (plain, packed) = record.split_at_mut(columns.len());
            plain
                .iter_mut()
                .zip(&columns)
                .for_each(|(field, column)| *field = column[person]);
            for (field, pair) in packed.iter_mut().zip(
                inputs
                    .codes
                    .get(person * categories..(person + 1) * categories)
                    .unwrap_or_default()
                    .chunks(2),
            ) {
                *field = f64::from_bits(
                    pair.iter()
                        .rfold(0, |bits, code| (bits << 32) | u64::from(*code)),
                );
            }
        }
        Self {
            records,
            quads,
            numbers,
            categories,
            groups,
            first_code: columns.len(),
            fields: Matrix::default(),
            order: (0..people as u32).collect(),
            state: random.bits(),
        }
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

    /// Fills `batch` with at most `size` people from position `start` of this epoch's order.
    pub fn fill(&mut self, start: usize, size: usize, batch: &mut Examples) {
        let people = size.min(self.order.len() - start);
        self.fetch(start, people);
        let field = |field: usize| &self.fields.row(field)[..people];
        batch.inputs.numbers.reshape(self.numbers, people);
        for (number, row) in batch.inputs.numbers.rows_mut().enumerate() {
            row.copy_from_slice(field(number));
        }
        field(self.numbers).clone_into(&mut batch.labels);
        batch.groups.reshape(self.groups.len(), people);
        for (group, row) in self.groups.iter().zip(batch.groups.rows_mut()) {
            row.copy_from_slice(field(*group));
        }
        batch.inputs.codes.resize(people * self.categories, 0);
        for category in 0..self.categories {
            let (pairs, shift) = (field(self.first_code + category / 2), 32 * (category % 2));
            for (codes, pair) in batch
                .inputs
                .codes
                .chunks_exact_mut(self.categories)
                .zip(pairs)
            {
                codes[category] = (pair.to_bits() >> shift) as u32;
            }
        }
    }

    /// Spreads some people's records over `fields`.
    fn fetch(&mut self, start: usize, people: usize) {
        self.fields
            .reshape(self.quads * QUAD, people.next_multiple_of(QUAD));
        let (fours, rest) = self.order[start..][..people].as_chunks::<QUAD>();
        let last: [u32; QUAD] = std::array::from_fn(|at| rest.get(at).copied().unwrap_or_default());
        let (records, quads) = (self.records.row(0).as_chunks::<QUAD>().0, self.quads);
        let mut rows = self
            .fields
            .rows_mut()
            .map(|row| row.as_chunks_mut::<QUAD>().0);
        // Asking for every record before using any lets their cache misses overlap.
        if size_of_val(records) > CACHE {
            let touched = fours.as_flattened().iter().fold(0, |bits, person| {
                bits | records[*person as usize * quads][0].to_bits()
            });
            std::hint::black_box(touched);
        }
        for quad in 0..quads {
            let [a, b, c, d] = std::array::from_fn(|_| rows.next().unwrap_or_default());
            let records = &records[quad..];
            vectorised(
                #[inline(always)]
                || {
                    for ((((four, a), b), c), d) in fours
                        .iter()
                        .zip(&mut *a)
                        .zip(&mut *b)
                        .zip(&mut *c)
                        .zip(&mut *d)
                    {
                        [*a, *b, *c, *d] = turn(records, quads, four);
                    }
                },
            );
            if !rest.is_empty() {
                let end = fours.len();
                [a[end], b[end], c[end], d[end]] = turn(records, quads, &last);
            }
        }
    }
}

/// Four fields of four people, a field to a row.
#[inline(always)]
fn turn(records: &[[f64; QUAD]], quads: usize, people: &[u32; QUAD]) -> [[f64; QUAD]; QUAD] {
    let (w, x) = (
        records[people[0] as usize * quads],
        records[people[1] as usize * quads],
    );
    let (y, z) = (
        records[people[2] as usize * quads],
        records[people[3] as usize * quads],
    );
    [
        [w[0], x[0], y[0], z[0]],
        [w[1], x[1], y[1], z[1]],
        [w[2], x[2], y[2], z[2]],
        [w[3], x[3], y[3], z[3]],
    ]
}
