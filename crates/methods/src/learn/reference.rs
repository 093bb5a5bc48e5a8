//! Made-up rows with scikit-learn's and CVXPY's answers, from `tests/fixtures/learn/make.py`.

#[path = "../../../../tests/fixtures/learn/reference.rs"]
mod file;

pub use file::{assert_close, entry};

use super::dataset::{Dataset, Input, Inputs, Layout};
use effortlab_numeric::matrix::Matrix;

/// Three numbers and a category of four levels, the first of them blank.
pub fn dataset(classifies: bool) -> (Layout, Dataset) {
    let (numbers, levels): (Vec<[f64; 3]>, Vec<u32>) = (entry("numbers"), entry("levels"));
    let layout = Layout::new(&[
        Input::Number,
        Input::Number,
        Input::Number,
        Input::Category(3),
    ]);
    let dataset = Dataset {
        inputs: Inputs {
            numbers: Matrix::from_fn(3, numbers.len(), |number, person| numbers[person][number]),
            codes: levels.iter().map(|level| 3 + level).collect(),
        },
        labels: entry(if classifies { "favourable" } else { "labels" }),
        groups: Matrix::zeros(0, numbers.len()),
        ..Dataset::default()
    };
    (layout, dataset)
}

/// The parameters of a model of [`dataset`] as its peers hold them, without the blank slot.
pub fn without_blanks(parameters: &[f64], first_units: usize) -> Vec<f64> {
    let kept = (0..parameters.len()).filter(|at| *at >= 7 * first_units || at % 7 != 3);
    kept.map(|at| parameters[at]).collect()
}
