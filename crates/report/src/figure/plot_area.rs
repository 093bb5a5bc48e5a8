//! Maps a panel's data coordinates to pixels.

use super::scale::Scale;

/// The rectangle that a panel's data is drawn in.
pub struct PlotArea {
    pub left: f64,
    pub right: f64,
    pub top: f64,
    pub bottom: f64,
    pub x_scale: Scale,
    pub y_scale: Scale,
    /// A heat map's rows read from the top, like a table's.
    pub downward: bool,
}

impl PlotArea {
    /// The pixel column of `value`.
    pub fn x(&self, value: f64) -> f64 {
        self.left + self.x_scale.fraction(value) * (self.right - self.left)
    }

    /// The pixel row of `value`.
    pub fn y(&self, value: f64) -> f64 {
        let distance = self.y_scale.fraction(value) * (self.bottom - self.top);
        if self.downward {
            self.top + distance
        } else {
            self.bottom - distance
        }
    }

    /// The pixel of a point in data coordinates.
    pub fn pixel(&self, (x, y): (f64, f64)) -> (f64, f64) {
        (self.x(x), self.y(y))
    }
}
