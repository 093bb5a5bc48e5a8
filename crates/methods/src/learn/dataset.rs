//! Encoded features: numbers, and categories stored as codes instead of one-hot columns.

use serde::{Deserialize, Serialize};

use effortlab_numeric::{matrix::Matrix, real::Real, weights::Weights};

/// One input of a model.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Input {
    Number,
    /// A category with this many one-hot columns.
    Category(usize),
}

/// Where each input's weights lie among a unit's *slots*: first the numbers, then each category.
///
/// A category has a *blank* slot before those of its one-hot columns. It stands for "all zeros" and
/// its weight is always 0, so that every person has exactly one slot per category and no loop branches.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Layout {
    /// The inputs in the data's order, each with its slot; for a category, the blank one.
    pub inputs: Vec<(Input, usize)>,
    pub numbers: usize,
    /// Each category's blank slot.
    pub blanks: Vec<usize>,
    pub slots: usize,
}

impl Layout {
    pub fn new(inputs: &[Input]) -> Self {
        let numbers = inputs
            .iter()
            .filter(|input| **input == Input::Number)
            .count();
        let mut layout = Self {
            numbers,
            slots: numbers,
            ..Self::default()
        };
        for &input in inputs {
            let slot = match input {
                Input::Number => layout.inputs.len() - layout.blanks.len(),
                Input::Category(columns) => {
                    let blank = layout.slots;
                    layout.blanks.push(blank);
                    layout.slots += 1 + columns;
                    blank
                }
            };
            layout.inputs.push((input, slot));
        }
        layout
    }

    /// Sets the blanks among one unit's slots to zero.
    #[inline]
    pub(super) fn clear_blanks<T: Real>(&self, slots: &mut [T]) {
        for blank in &self.blanks {
            slots[*blank] = T::zero();
        }
    }

    /// The number of columns that the inputs would have if one-hot encoded.
    pub fn width(&self) -> usize {
        self.slots - self.blanks.len()
    }
}

/// The inputs of some people.
#[derive(Clone, Debug, Default)]
pub struct Inputs {
    /// A row per numeric input and a column per person.
    pub numbers: Matrix,
    /// Person after person, the slot of each category.
    pub codes: Vec<u32>,
}

impl Inputs {
    pub fn people(&self) -> usize {
        self.numbers.columns()
    }

    /// The number of categorical inputs.
    pub fn categories(&self) -> usize {
        self.codes.len() / self.people().max(1)
    }

    pub fn codes_of(&self, person: usize) -> &[u32] {
        let categories = self.categories();
        &self.codes[person * categories..][..categories]
    }

    /// The given people, who may repeat.
    pub fn take(&self, people: &[u32]) -> Self {
        let mut taken = Self::default();
        taken.numbers.gather(&self.numbers, people);
        if !self.codes.is_empty() {
            for person in people {
                taken
                    .codes
                    .extend_from_slice(self.codes_of(*person as usize));
            }
        }
        taken
    }

    /// Everybody, in runs of at most `size`, for work that is done a block at a time.
    pub fn blocks(&self, size: usize) -> Vec<Vec<u32>> {
        let people = self.people() as u32;
        let starts = (0..people).step_by(size);
        starts
            .map(|start| (start..people).take(size).collect())
            .collect()
    }
}

/// What every fit takes.
#[derive(Clone, Debug, Default)]
pub struct Dataset {
    pub inputs: Inputs,
    /// For a classifier, 1 is favourable and 0 is not.
    pub labels: Vec<f64>,
    /// For a penalty: a row per protected attribute, with the index of each person's group.
    pub groups: Matrix,
    /// How much each row counts.
    pub weights: Weights,
}

#[cfg(test)]
impl Dataset {
    /// Dataset with numeric inputs only, a list per person.
    pub fn from_rows(rows: &[Vec<f64>], labels: &[f64]) -> (Layout, Self) {
        let numbers = Matrix::from_fn(rows[0].len(), rows.len(), |input, person| {
            rows[person][input]
        });
        let layout = Layout::new(&vec![Input::Number; numbers.rows()]);
        let inputs = Inputs {
            numbers,
            codes: Vec::new(),
        };
        let dataset = Self {
            inputs,
            labels: labels.to_vec(),
            groups: Matrix::zeros(0, rows.len()),
            weights: Weights::Equal,
        };
        (layout, dataset)
    }
}
