//! Segregation indices, over areas or over distances in feature space.

pub mod areas;
pub mod clustering;
pub mod distance;
mod tile;
mod weighted_tile;

use effortlab_note::Reason;
use effortlab_numeric::weights::Weights;

/// An index, or the reason why it has no value.
pub type Index = Result<f64, Reason>;

/// The share of the protected group whose prediction is above the cut-off.
pub fn centralization(
    predictions: &[f64],
    protected: &[bool],
    weights: &Weights,
    cutoff: f64,
) -> Index {
    let members = || (0..predictions.len()).filter(|row| protected[*row]);
    let above = Vec::from_iter(members().map(|row| f64::from(predictions[row] > cutoff)));
    weights
        .take(members())
        .mean(&above)
        .ok_or(Reason::NoneProtected)
}

#[cfg(test)]
mod tests;
