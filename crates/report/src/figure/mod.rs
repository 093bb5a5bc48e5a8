//! Figures as SVG, PDF and PNG. A [`Figure`] holds numbers and names only; its layout is worked out for a given width,
//! so that a phone gets its own arrangement instead of a shrunken one.

mod canvas;
mod export;
mod layout;
mod legend;
mod marks;
mod paint;
mod palette;
mod plot_area;
mod point_labels;
mod scale;
mod svg;

use effortlab_table::select::SelectError;

pub use canvas::{Anchor, Canvas, text_width, truncated};
pub use export::ExportSettings;
pub use paint::{Color, Paint, TextStyle};
pub use palette::{MUTED, series_color};

/// The size of a figure's text, in pixels.
const FONT_SIZE: f64 = 12.0;
/// The width of a figure in its own file and on a wide screen, in pixels.
pub const WIDE: f64 = 760.0;
/// The width of a figure on a phone.
pub const NARROW: f64 = 350.0;

/// The kinds of figure, by how their points are drawn.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// Joined in order, with a band for each point's range.
    Lines,
    /// Joined in order and filled down to zero.
    Density,
    /// Side by side within each category, with error bars.
    Bars,
    /// Separate points, with error bars both ways.
    Scatter,
    /// Steps, each as wide as the range of its point's `x`.
    Histogram,
    /// A grid of cells coloured by `shade`.
    Heatmap,
}

/// A figure: one panel per facet, with shared axes and legend.
#[derive(Clone, Debug)]
pub struct Figure {
    pub title: String,
    pub kind: Kind,
    pub x: Axis,
    pub y: Axis,
    pub color: LegendGroup,
    pub dash: LegendGroup,
    /// What the shades of a heat map measure.
    pub shade_title: String,
    /// What a cross in place of a value stands for.
    pub cross_label: &'static str,
    pub panels: Vec<Panel>,
    /// How many panels stand side by side when there is room.
    pub panels_per_row: Option<usize>,
}

/// The horizontal or vertical axis.
#[derive(Clone, Debug, Default)]
pub struct Axis {
    pub title: String,
    /// If there are any, a coordinate is an index into these.
    pub categories: Vec<String>,
    pub logarithmic: bool,
    /// Whether each panel has a range of its own.
    pub free: bool,
    /// Its ends, if they are stated.
    pub range: Option<[f64; 2]>,
    /// The values that have a reference line.
    pub lines: Vec<f64>,
}

/// What the colours, or the dashes, stand for.
#[derive(Clone, Debug, Default)]
pub struct LegendGroup {
    pub title: String,
    pub levels: Vec<String>,
}

/// One facet.
#[derive(Clone, Debug, Default)]
pub struct Panel {
    pub title: String,
    pub series: Vec<Series>,
    /// The Pareto front from left to right, if one is drawn.
    pub front: Vec<(f64, f64)>,
}

/// The points that share a colour and a dash.
#[derive(Clone, Debug, Default)]
pub struct Series {
    pub color: usize,
    pub dash: usize,
    pub points: Vec<Point>,
}

/// One mark's position.
#[derive(Clone, Debug, Default)]
pub struct Point {
    pub x: Coordinate,
    pub y: Coordinate,
    /// The value of a heat map's cell.
    pub shade: Option<f64>,
    /// Shown on hover.
    pub tooltip: String,
    /// Written beside the point.
    pub label: String,
}

/// A coordinate, which may be undefined, with its uncertainty.
#[derive(Clone, Copy, Debug, Default)]
pub struct Coordinate {
    pub value: Option<f64>,
    pub range: Option<(f64, f64)>,
}

impl Coordinate {
    /// A defined coordinate with no uncertainty.
    pub fn exact(value: f64) -> Self {
        Self {
            value: Some(value),
            range: None,
        }
    }
}

impl Point {
    /// Both coordinates, if both are defined.
    pub fn place(&self) -> Option<(f64, f64)> {
        self.x.value.zip(self.y.value)
    }
}

impl Panel {
    /// The points of all its series.
    pub fn points(&self) -> impl Iterator<Item = &Point> {
        self.series.iter().flat_map(|series| &series.points)
    }
}

impl Figure {
    /// The error in a stated range or a reference line. A value outside the range would be drawn on its edge.
    pub fn check_axes(&self) -> Result<(), SelectError> {
        for (name, axis) in [("x", &self.x), ("y", &self.y)] {
            let mut stated = axis.range.iter().flatten().chain(&axis.lines).peekable();
            let fault = |message: String, hint| Err(SelectError::new(message, hint));
            if stated.peek().is_some() && !axis.categories.is_empty() {
                return fault(
                    format!("the axis `{name}` holds categories, and so takes no range or line"),
                    "remove it",
                );
            } else if stated.any(|value| !value.is_finite() || axis.logarithmic && *value <= 0.0) {
                return fault(
                    format!(
                        "the range and the lines of `{name}` must be finite, and above 0 on a logarithmic axis"
                    ),
                    "correct them",
                );
            }
            let Some([low, high]) = axis.range else {
                continue;
            };
            let values = self.points().filter_map(|point| {
                if name == "x" {
                    point.x.value
                } else {
                    point.y.value
                }
            });
            if low >= high {
                return fault(
                    format!("`{name}_range` must rise"),
                    "give its lower end first",
                );
            } else if let Some(value) = values
                .chain(axis.lines.iter().copied())
                .find(|value| !(low..=high).contains(value))
            {
                return fault(
                    format!("{value} lies outside `{name}_range`"),
                    "widen the range, or leave that out with `where`",
                );
            }
        }
        Ok(())
    }

    /// The figure as an SVG document `width` pixels wide.
    pub fn to_svg(&self, width: f64) -> String {
        let (canvas, height) = layout::draw(self, width);
        canvas.finish(width, height, &self.title)
    }

    fn points(&self) -> impl Iterator<Item = &Point> {
        self.panels.iter().flat_map(Panel::points)
    }
}
