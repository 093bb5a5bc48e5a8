//! What a library's model file holds, and why one may be refused.

use serde_json::Value as Json;

use effortlab_methods::trees::{DamagedTree, Ensemble};

#[derive(Debug)]
pub struct Imported {
    pub ensemble: Ensemble,
    pub inputs: Vec<Input>,
    /// The categories of each of pandas' categorical columns, in the inputs' order. LightGBM does not say which those are.
    pub pandas_categories: Vec<Vec<Json>>,
    /// The boosting iterations that are used, and those in the file.
    pub iterations: [usize; 2],
}

/// One column that the model was trained on.
#[derive(Debug)]
pub struct Input {
    /// `None` if it was trained on a bare array.
    pub name: Option<String>,
    pub is_categorical: bool,
    /// The values that the codes 0, 1, … stand for, if the file says so.
    pub categories: Option<Vec<Json>>,
    /// Whether the file would not show it if its codes stood for other values.
    pub may_hide_categories: bool,
    /// If all its values in training could be codes, the greatest.
    pub greatest_code: Option<usize>,
}

#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    #[error("it is {found}, not {expected}; {fix}")]
    OtherFormat {
        found: &'static str,
        expected: &'static str,
        fix: &'static str,
    },
    #[error("it is damaged or cut short: {0}; save the model again")]
    Damaged(String),
    #[error("{0} is not supported; audit it through `model: {{type: command}}`")]
    Unsupported(String),
    #[error("`iterations` must be from 1 to the {0} that it has")]
    Iterations(usize),
}

impl From<DamagedTree> for ImportError {
    fn from(tree: DamagedTree) -> Self {
        Self::Damaged(tree.to_string())
    }
}

pub(super) fn damaged(why: impl ToString) -> ImportError {
    ImportError::Damaged(why.to_string())
}

/// What a file is, from its first bytes, if it is none that can be read here.
pub(super) fn describe(content: &[u8]) -> &'static str {
    match content.trim_ascii_start() {
        [] => "empty",
        [0x80, 2..=5, ..] => "a pickle",
        [b'{', b'L', ..] => "a model of XGBoost",
        [b'b', b'i', b'n', b'f', ..] => "in the binary format that XGBoost had before version 2.1",
        [b'{' | b'[', ..] => "JSON of another kind",
        [b't', b'r', b'e', b'e', ..] => "a model of LightGBM",
        _ => "in an unknown format",
    }
}

/// The iterations to use, of the `total` in a file.
pub(super) fn iterations(wanted: Option<usize>, total: usize) -> Result<usize, ImportError> {
    match wanted {
        Some(wanted) if !(1..=total).contains(&wanted) => Err(ImportError::Iterations(total)),
        _ => Ok(wanted.unwrap_or(total)),
    }
}

/// Refuses a field that is not among the `known`, since it might change a score.
pub(super) fn require_known<'a>(
    fields: impl IntoIterator<Item = &'a str>,
    known: &str,
) -> Result<(), ImportError> {
    let unknown = fields
        .into_iter()
        .filter(|field| !known.split(' ').any(|known| known == *field));
    match unknown.min() {
        Some(field) => Err(ImportError::Unsupported(format!("the field `{field}`"))),
        None => Ok(()),
    }
}
