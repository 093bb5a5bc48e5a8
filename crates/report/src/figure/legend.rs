//! The legend above a figure's panels, flowing over as many lines as it needs.

use super::canvas::{Anchor, Canvas, text_width, truncated};
use super::marks::{FRONT_STYLE, line_style, marker_style};
use super::palette::{ColorScale, MUTED, series_color};
use super::{Figure, Kind, Paint, TextStyle};
use effortlab_text::number;

const LINE_HEIGHT: f64 = 19.0;
const SWATCH_WIDTH: f64 = 24.0;

/// Places entries from left to right.
struct LegendLayout<'a> {
    canvas: &'a mut Canvas,
    width: f64,
    x: f64,
    y: f64,
}

impl LegendLayout<'_> {
    /// Starts a new line, with `title` at its head.
    fn begin(&mut self, title: &str) {
        self.y += LINE_HEIGHT;
        self.x = 4.0;
        if !title.is_empty() {
            let title = truncated(title, self.width * 0.85);
            self.canvas
                .text((self.x, self.y), &title, Anchor::Start, TextStyle::BOLD);
            self.x += 1.08 * text_width(&title) + 12.0;
        }
    }

    /// Writes `label` and returns the centre of the space for its swatch.
    fn entry(&mut self, label: &str) -> (f64, f64) {
        let label = truncated(label, self.width - SWATCH_WIDTH - 12.0);
        let width = SWATCH_WIDTH + 4.0 + text_width(&label);
        if self.x + width > self.width || self.y == 0.0 {
            self.begin("");
        }
        self.canvas.text(
            (self.x + SWATCH_WIDTH + 4.0, self.y),
            &label,
            Anchor::Start,
            TextStyle::PLAIN,
        );
        let centre = (self.x + SWATCH_WIDTH / 2.0, self.y - 4.0);
        self.x += width + 12.0;
        centre
    }

    fn stroke(&mut self, (x, y): (f64, f64), paint: Paint) {
        self.canvas.line(
            (x - SWATCH_WIDTH / 2.0, y),
            (x + SWATCH_WIDTH / 2.0, y),
            paint,
        );
    }
}

/// Draws the legend at the top of the canvas and returns its height.
pub fn draw(canvas: &mut Canvas, figure: &Figure, shades: Option<&ColorScale>, width: f64) -> f64 {
    let mut flow = LegendLayout {
        canvas,
        width,
        x: 0.0,
        y: 0.0,
    };
    if let Some(shades) = shades {
        color_bar(&mut flow, &figure.shade_title, shades);
    }
    if !figure.color.levels.is_empty() {
        flow.begin(&figure.color.title);
    }
    for (index, level) in figure.color.levels.iter().enumerate() {
        let color = series_color(index, figure.color.levels.len());
        let (x, y) = flow.entry(level);
        if figure.kind == Kind::Lines {
            flow.stroke((x, y), line_style(color, 0));
        }
        if matches!(figure.kind, Kind::Lines | Kind::Scatter) {
            flow.canvas
                .marker((x, y), index, marker_style(color, 0), "");
        } else {
            flow.canvas.rectangle(
                (x - 6.0, y - 6.0),
                (x + 10.0, y + 6.0),
                Paint::fill(color),
                "",
            );
        }
    }
    if !figure.dash.levels.is_empty() {
        flow.begin(&figure.dash.title);
    }
    for (index, level) in figure.dash.levels.iter().enumerate() {
        let centre = flow.entry(level);
        flow.stroke(centre, line_style(MUTED, index));
    }
    if figure.panels.iter().any(|panel| !panel.front.is_empty()) {
        let centre = flow.entry("Pareto front");
        flow.stroke(centre, FRONT_STYLE);
    }
    let is_undefined = |point: &&super::Point| match figure.kind {
        Kind::Heatmap => point.shade.is_none(),
        _ => point.place().is_none(),
    };
    let undefined = figure.points().filter(is_undefined).count();
    if undefined > 0 {
        let centre = flow.entry(&format!("{} ({undefined})", figure.cross_label));
        flow.canvas.cross(centre, MUTED, "");
    }
    flow.y + 10.0
}

fn color_bar(flow: &mut LegendLayout, title: &str, shades: &ColorScale) {
    const STEPS: u32 = 30;
    const STEP_WIDTH: f64 = 4.0;
    let [least, greatest] = [shades.least, shades.greatest].map(|end| number::significant(end, 3));
    let width = text_width(&least) + text_width(&greatest) + f64::from(STEPS) * STEP_WIDTH + 12.0;
    flow.begin(title);
    if flow.x + width > flow.width {
        flow.begin("");
    }
    let mut x = (flow.x + text_width(&least) + 6.0).round();
    flow.canvas
        .text((x - 5.0, flow.y), &least, Anchor::End, TextStyle::PLAIN);
    for step in 0..STEPS {
        let fraction = f64::from(step) / f64::from(STEPS - 1);
        let (fill, _) = shades.colors(shades.least + fraction * (shades.greatest - shades.least));
        let corners = ((x, flow.y - 10.0), (x + STEP_WIDTH + 0.5, flow.y + 2.0));
        flow.canvas
            .rectangle(corners.0, corners.1, Paint::fill(fill), "");
        x += STEP_WIDTH;
    }
    flow.canvas.text(
        (x + 5.0, flow.y),
        &greatest,
        Anchor::Start,
        TextStyle::PLAIN,
    );
    flow.x += width + 12.0;
}
