//! Puts each point's label beside it, where it covers the least. A label without room is left out.

use super::canvas::{Anchor, Canvas, text_width, truncated};
use super::{Panel, TextStyle, plot_area::PlotArea};

const FONT_SIZE: f64 = 10.0;
/// The room between a marker's centre and its label.
const GAP: f64 = 5.0;
/// The most square pixels of a label that may cover other labels and markers.
const MAX_OVERLAP: f64 = 20.0;
/// The sides of a point that are tried, in order of preference.
const SIDES: [(f64, f64); 8] = [
    (1.0, -1.0),
    (-1.0, -1.0),
    (1.0, 1.0),
    (-1.0, 1.0),
    (1.0, 0.0),
    (-1.0, 0.0),
    (0.0, -1.0),
    (0.0, 1.0),
];

/// Left, top, right and bottom.
type Bounds = [f64; 4];

fn around((x, y): (f64, f64), (half_width, half_height): (f64, f64)) -> Bounds {
    [
        x - half_width,
        y - half_height,
        x + half_width,
        y + half_height,
    ]
}

fn overlap(a: &Bounds, b: &Bounds) -> f64 {
    let along = |axis: usize| (a[axis + 2].min(b[axis + 2]) - a[axis].max(b[axis])).max(0.0);
    along(0) * along(1)
}

/// Draws the labels of `panel`'s points.
pub fn draw(canvas: &mut Canvas, panel: &Panel, plot: &PlotArea) {
    let labelled = panel.points().filter(|point| !point.label.is_empty());
    let labelled = Vec::from_iter(
        labelled.filter_map(|point| Some((plot.pixel(point.place()?), &point.label))),
    );
    let mut taken = Vec::from_iter(labelled.iter().map(|(at, _)| around(*at, (4.0, 4.0))));
    let frame = [
        plot.left,
        plot.top - GAP,
        plot.right + 2.0 * GAP,
        plot.bottom,
    ];
    for ((x, y), label) in labelled {
        let label = truncated(label, (plot.right - plot.left) / 2.0);
        let half = (text_width(&label) * FONT_SIZE / 24.0, FONT_SIZE / 2.0);
        let candidates = SIDES.map(|(right, down)| {
            let gap = if right * down == 0.0 { GAP } else { 0.8 * GAP };
            let centre = (x + right * (gap + half.0), y + down * (gap + half.1));
            let bounds = around(centre, half);
            let outside = overlap(&bounds, &bounds) - overlap(&bounds, &frame);
            let covered: f64 = taken.iter().map(|other| overlap(&bounds, other)).sum();
            ((covered + 4.0 * outside).round(), centre)
        });
        let best = candidates.into_iter().min_by(|a, b| a.0.total_cmp(&b.0));
        // Overprinted, neither label could be read.
        let Some((_, centre)) = best.filter(|(cost, _)| *cost <= MAX_OVERLAP) else {
            continue;
        };
        taken.push(around(centre, half));
        let style = TextStyle {
            size: FONT_SIZE,
            ..TextStyle::PLAIN
        };
        canvas.text((centre.0, centre.1 + 3.6), &label, Anchor::Middle, style);
    }
}
