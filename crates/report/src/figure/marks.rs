//! Draws the data of one panel.

use super::canvas::{Anchor, Canvas, text_width};
use super::palette::{ColorScale, GRID_COLOR, MUTED, dash_pattern, series_color};
use super::{Color, Figure, Kind, Paint, Panel, Point, Series, TextStyle, plot_area::PlotArea};
use effortlab_text::number;

/// The line of a Pareto front.
pub const FRONT_STYLE: Paint = Paint {
    dashes: &[4.0, 3.0],
    ..Paint::stroke(MUTED, 1.2)
};

const REFERENCE_STYLE: Paint = Paint {
    dashes: &[1.5, 2.5],
    ..Paint::stroke(MUTED, 1.4)
};

/// A line with more points than this is drawn without a marker on each.
const MAX_MARKERS: usize = 30;

/// The paint of a series' line.
pub fn line_style(color: Color, dash: usize) -> Paint {
    Paint::line(color, dash_pattern(dash))
}

/// The paint of a series' markers: hollow on a dashed line.
pub fn marker_style(color: Color, dash: usize) -> Paint {
    match dash {
        0 => Paint::fill(color),
        _ => Paint::fill(Color::WHITE).outlined(color, 1.2),
    }
}

/// Draws every series of `panel` into `plot`.
pub fn draw(
    canvas: &mut Canvas,
    figure: &Figure,
    panel: &Panel,
    plot: &PlotArea,
    shades: Option<&ColorScale>,
) {
    let across = figure
        .y
        .lines
        .iter()
        .map(|y| [(plot.left, plot.y(*y)), (plot.right, plot.y(*y))]);
    let upright = figure
        .x
        .lines
        .iter()
        .map(|x| [(plot.x(*x), plot.top), (plot.x(*x), plot.bottom)]);
    across
        .chain(upright)
        .for_each(|ends| canvas.path(&ends, REFERENCE_STYLE));
    if !panel.front.is_empty() {
        let front: Vec<_> = panel.front.iter().map(|&place| plot.pixel(place)).collect();
        canvas.path(&front, FRONT_STYLE);
    }
    let color_count = figure.color.levels.len().max(1);
    for series in &panel.series {
        let mut renderer = SeriesRenderer {
            canvas,
            plot,
            series,
            color: series_color(series.color, color_count),
        };
        match figure.kind {
            Kind::Lines => renderer.lines(),
            Kind::Density => renderer.areas(SeriesRenderer::pixels),
            Kind::Bars => renderer.bars(color_count),
            Kind::Scatter => renderer.scatter(),
            Kind::Histogram => renderer.areas(SeriesRenderer::steps),
            Kind::Heatmap => renderer.cells(shades),
        }
    }
}

/// Draws one series.
struct SeriesRenderer<'a> {
    canvas: &'a mut Canvas,
    plot: &'a PlotArea,
    series: &'a Series,
    color: Color,
}

impl<'a> SeriesRenderer<'a> {
    /// The segments of a line, which breaks at each undefined value.
    fn segments(&self) -> impl Iterator<Item = &'a [Point]> + use<'a> {
        let segments = self.series.points.split(|point| point.place().is_none());
        segments.filter(|segment| !segment.is_empty())
    }

    fn pixels(&self, points: &[Point]) -> Vec<(f64, f64)> {
        points
            .iter()
            .filter_map(Point::place)
            .map(|place| self.plot.pixel(place))
            .collect()
    }

    fn lines(&mut self) {
        for segment in self.segments() {
            let edge = |pick: fn((f64, f64)) -> f64| {
                let places = segment.iter().filter_map(move |point| {
                    let (x, y) = point.place()?;
                    Some((x, point.y.range.map_or(y, pick)))
                });
                places.map(|place| self.plot.pixel(place))
            };
            if let [alone] = segment {
                self.error_bars(alone);
            } else if segment.iter().any(|point| point.y.range.is_some()) {
                let band: Vec<_> = edge(|range| range.0)
                    .chain(edge(|range| range.1).rev())
                    .collect();
                self.canvas.polygon(&band, self.fill_style(0.16), "");
            }
            self.canvas.path(
                &self.pixels(segment),
                line_style(self.color, self.series.dash),
            );
            if self.series.points.len() <= MAX_MARKERS || segment.len() == 1 {
                self.markers(segment);
            }
        }
        self.crosses();
    }

    /// Draws the outline of each segment, and fills it down to zero.
    fn areas(&mut self, outline_of: impl Fn(&Self, &[Point]) -> Vec<(f64, f64)>) {
        let style = line_style(self.color, self.series.dash);
        for segment in self.segments() {
            let mut outline = outline_of(self, segment);
            if let (Some(&(left, _)), Some(&(right, _))) = (outline.first(), outline.last()) {
                self.canvas.path(&outline, style);
                outline.extend([(right, self.plot.y(0.0)), (left, self.plot.y(0.0))]);
                self.canvas.polygon(&outline, self.fill_style(0.18), "");
            }
        }
        self.crosses();
    }

    fn steps(&self, bins: &[Point]) -> Vec<(f64, f64)> {
        let mut outline = Vec::new();
        for point in bins {
            if let Some(((left, right), height)) = point.x.range.zip(point.y.value) {
                outline
                    .extend([(left, height), (right, height)].map(|place| self.plot.pixel(place)));
            }
        }
        if let (Some(&(left, _)), Some(&(right, _))) = (outline.first(), outline.last()) {
            outline.insert(0, (left, self.plot.y(0.0)));
            outline.push((right, self.plot.y(0.0)));
        }
        outline
    }

    fn bars(&mut self, bars_per_category: usize) {
        let category_width = (self.plot.x(0.5) - self.plot.x(-0.5)).abs();
        let width = (0.8 * category_width / bars_per_category as f64).min(56.0);
        let offset = (self.series.color as f64 - (bars_per_category - 1) as f64 / 2.0) * width;
        let base = self.plot.y(0.0);
        for point in &self.series.points {
            let Some(category) = point.x.value else {
                continue;
            };
            let centre = self.plot.x(category) + offset;
            let Some(value) = point.y.value else {
                self.canvas
                    .cross((centre, base - 8.0), self.color, &point.tooltip);
                continue;
            };
            // The outline keeps a bar of height zero visible, and so apart from a missing one.
            let style = Paint::fill(self.color).outlined(self.color, 1.0);
            let half = (width / 2.0 - 1.0).max(0.2);
            self.canvas.rectangle(
                (centre - half, base),
                (centre + half, self.plot.y(value)),
                style,
                &point.tooltip,
            );
            if let Some((low, high)) = point.y.range {
                let (low, high, cap) = (self.plot.y(low), self.plot.y(high), (half / 2.0).min(4.0));
                let style = Paint::stroke(TextStyle::PLAIN.color, 1.1);
                self.canvas.line((centre, low), (centre, high), style);
                for end in [low, high] {
                    self.canvas
                        .line((centre - cap, end), (centre + cap, end), style);
                }
            }
        }
    }

    fn scatter(&mut self) {
        for point in &self.series.points {
            self.error_bars(point);
        }
        self.markers(&self.series.points);
        self.crosses();
    }

    fn cells(&mut self, shades: Option<&ColorScale>) {
        let decimals =
            number::decimals_for(self.series.points.iter().filter_map(|point| point.shade));
        for point in &self.series.points {
            let Some((x, y)) = point.place() else {
                continue;
            };
            let from = self.plot.pixel((x - 0.5, y - 0.5));
            let to = self.plot.pixel((x + 0.5, y + 0.5));
            let centre = self.plot.pixel((x, y));
            let style = |fill| Paint::fill(fill).outlined(Color::WHITE, 1.0);
            let Some((value, shades)) = point.shade.zip(shades) else {
                self.canvas
                    .rectangle(from, to, style(GRID_COLOR), &point.tooltip);
                self.canvas.cross(centre, MUTED, &point.tooltip);
                continue;
            };
            let (fill, text_color) = shades.colors(value);
            self.canvas.rectangle(from, to, style(fill), &point.tooltip);
            let label = number::fixed(value, decimals);
            if text_width(&label) + 2.0 <= (to.0 - from.0).abs() && (to.1 - from.1).abs() >= 14.0 {
                let style = TextStyle {
                    color: text_color,
                    size: 11.0,
                    is_bold: false,
                };
                self.canvas
                    .text((centre.0, centre.1 + 4.0), &label, Anchor::Middle, style);
            }
        }
    }

    fn error_bars(&mut self, point: &Point) {
        let Some((x, y)) = point.place() else { return };
        let style = Paint {
            stroke_opacity: 0.4,
            ..Paint::stroke(self.color, 1.0)
        };
        let across = point.x.range.map(|(low, high)| ((low, y), (high, y)));
        let upright = point.y.range.map(|(low, high)| ((x, low), (x, high)));
        for (from, to) in across.into_iter().chain(upright) {
            self.canvas
                .line(self.plot.pixel(from), self.plot.pixel(to), style);
        }
    }

    fn markers(&mut self, points: &[Point]) {
        let style = marker_style(self.color, self.series.dash);
        for point in points {
            if let Some(place) = point.place() {
                self.canvas.marker(
                    self.plot.pixel(place),
                    self.series.color,
                    style,
                    &point.tooltip,
                );
            }
        }
    }

    /// Marks each undefined point on an axis line, where it cannot be taken for a value, at whichever coordinate it does have.
    fn crosses(&mut self) {
        let stagger = 2.0 * (self.series.color % 8) as f64;
        for point in self
            .series
            .points
            .iter()
            .filter(|point| point.place().is_none())
        {
            let x = point.x.value.map_or(self.plot.left, |x| self.plot.x(x));
            let y = point.y.value.map_or(self.plot.bottom, |y| self.plot.y(y));
            self.canvas
                .cross((x + stagger, y), self.color, &point.tooltip);
        }
    }

    fn fill_style(&self, fill_opacity: f32) -> Paint {
        Paint {
            fill_opacity,
            ..Paint::fill(self.color)
        }
    }
}
