//! Segregation indices, over areas or over distances in feature space.

pub mod areas;
pub mod clustering;
pub mod distance;
mod tile;

/// An index, or the reason why it has no value.
pub type Index = Result<f64, &'static str>;

const NOBODY_PROTECTED: &str = "nobody is in the protected group";
const EVERYBODY_PROTECTED: &str = "everybody is in the protected group";

/// The share of the protected group whose prediction is above the cut-off.
pub fn centralization(predictions: &[f64], protected: &[bool], cutoff: f64) -> Index {
    let members = || {
        predictions
            .iter()
            .zip(protected)
            .filter(|(_, member)| **member)
    };
    let above = members()
        .filter(|(prediction, _)| **prediction > cutoff)
        .count();
    match members().count() {
        0 => Err(NOBODY_PROTECTED),
        size => Ok(above as f64 / size as f64),
    }
}

#[cfg(test)]
mod tests;
