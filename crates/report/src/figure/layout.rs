//! Arranges a figure's legend, panels and axes within a width.

use super::canvas::{Anchor, Canvas, text_width, truncated, wrapped};
use super::palette::{ColorScale, GRID_COLOR, MUTED};
use super::{Axis, Coordinate, Figure, Kind, Panel, Point, legend, marks, point_labels};
use super::{Color, Paint, TextStyle, plot_area::PlotArea, scale::Scale};

const LINE_HEIGHT: f64 = 15.0;
const MIN_PANEL_WIDTH: f64 = 170.0;
/// Room on the right of a panel for half of its last tick's label.
const GUTTER: f64 = 14.0;
/// The sine and cosine of the angle at which crowded labels are set.
const SLANT: f64 = std::f64::consts::FRAC_1_SQRT_2;

/// The drawing and its height.
pub fn draw(figure: &Figure, width: f64) -> (Canvas, f64) {
    let mut canvas = Canvas::default();
    let shades = ColorScale::covering(figure.points().filter_map(|point| point.shade));
    let legend_height = legend::draw(&mut canvas, figure, shades.as_ref(), width);
    let grid = Grid::new(figure, width);

    let mut top = legend_height;
    for row in figure.panels.chunks(grid.columns) {
        let titles: Vec<_> = row
            .iter()
            .map(|panel| wrapped(&panel.title, grid.plot_width / 1.08))
            .collect();
        let title_lines = titles.iter().map(Vec::len).max().unwrap_or(0);
        top += title_lines as f64 * LINE_HEIGHT + 6.0;
        let mut label_height = 0.0_f64;
        for (column, (panel, title)) in row.iter().zip(&titles).enumerate() {
            let plot = grid.plot(figure, panel, column, top);
            for (line, text) in title.iter().rev().enumerate() {
                let at = (
                    (plot.left + plot.right) / 2.0,
                    top - 7.0 - line as f64 * LINE_HEIGHT,
                );
                canvas.text(
                    at,
                    &truncated(text, grid.plot_width),
                    Anchor::Middle,
                    TextStyle::BOLD,
                );
            }
            draw_y_ticks(&mut canvas, &plot, grid.tick_width);
            label_height = label_height.max(draw_x_ticks(&mut canvas, &plot, &figure.x));
            marks::draw(&mut canvas, figure, panel, &plot, shades.as_ref());
            point_labels::draw(&mut canvas, panel, &plot);
        }
        for (line, text) in grid.y_title.iter().enumerate() {
            let at = (
                13.0 + line as f64 * LINE_HEIGHT,
                top + grid.plot_height / 2.0,
            );
            canvas.rotated_text(at, text, Anchor::Middle, 90, TextStyle::PLAIN);
        }
        top += grid.plot_height + label_height;
        let (left, right) = (grid.left(0), grid.left(row.len() - 1) + grid.plot_width);
        for text in wrapped(&figure.x.title, right - left) {
            top += LINE_HEIGHT;
            canvas.text(
                ((left + right) / 2.0, top),
                &text,
                Anchor::Middle,
                TextStyle::PLAIN,
            );
        }
        top += 12.0;
    }
    (canvas, top)
}

/// The dimensions that all panels share.
struct Grid {
    columns: usize,
    plot_width: f64,
    plot_height: f64,
    y_title: Vec<String>,
    tick_width: f64,
}

impl Grid {
    fn new(figure: &Figure, width: f64) -> Self {
        let count = figure.panels.len().max(1);
        let room = ((width - 30.0) / MIN_PANEL_WIDTH).max(1.0) as usize;
        let usual = if count == 4 { 2 } else { 3 };
        let columns = figure
            .panels_per_row
            .unwrap_or(usual)
            .clamp(1, room.min(count));
        let plot_height = match figure.kind {
            Kind::Heatmap => (figure.y.categories.len() as f64 * 26.0).clamp(78.0, 900.0),
            _ => (0.55 * width / columns as f64).clamp(140.0, 290.0),
        };
        let mut grid = Self {
            columns,
            plot_width: 0.0,
            plot_height,
            y_title: wrapped(&figure.y.title, plot_height + 20.0),
            tick_width: 0.0,
        };
        let ticks = figure
            .panels
            .iter()
            .flat_map(|panel| grid.y_scale(figure, panel).ticks);
        let widest = ticks
            .map(|(_, label)| text_width(&label))
            .fold(0.0, f64::max);
        grid.tick_width = widest.min(0.36 * width / columns as f64);
        let cell_width = (width - grid.title_width()) / columns as f64;
        grid.plot_width = (cell_width - grid.tick_width - 8.0 - GUTTER).max(20.0);
        grid
    }

    fn title_width(&self) -> f64 {
        self.y_title.len() as f64 * LINE_HEIGHT + 6.0
    }

    fn left(&self, column: usize) -> f64 {
        let margin = self.tick_width + 8.0;
        self.title_width() + margin + column as f64 * (margin + self.plot_width + GUTTER)
    }

    fn y_scale(&self, figure: &Figure, panel: &Panel) -> Scale {
        let from_zero = matches!(figure.kind, Kind::Bars | Kind::Density | Kind::Histogram);
        let values = coordinates(figure, panel, &figure.y, |point| point.y);
        Scale::covering(
            &figure.y,
            &values,
            from_zero,
            (self.plot_height / 45.0).max(4.0) as usize,
        )
    }

    fn plot(&self, figure: &Figure, panel: &Panel, column: usize, top: f64) -> PlotArea {
        let values = coordinates(figure, panel, &figure.x, |point| point.x);
        let tick_count = (self.plot_width / 70.0).max(4.0) as usize;
        PlotArea {
            left: self.left(column),
            right: self.left(column) + self.plot_width,
            top,
            bottom: top + self.plot_height,
            x_scale: Scale::covering(&figure.x, &values, false, tick_count),
            y_scale: self.y_scale(figure, panel),
            downward: figure.kind == Kind::Heatmap,
        }
    }
}

/// Every number that `axis` must cover in `panel`.
fn coordinates(
    figure: &Figure,
    panel: &Panel,
    axis: &Axis,
    pick: fn(&Point) -> Coordinate,
) -> Vec<f64> {
    let panels = if axis.free {
        std::slice::from_ref(panel)
    } else {
        &figure.panels
    };
    let coordinates = panels.iter().flat_map(Panel::points).map(pick);
    coordinates
        .flat_map(|Coordinate { value, range }| {
            let (low, high) = range.unzip();
            [value, low, high]
        })
        .flatten()
        .collect()
}

fn draw_y_ticks(canvas: &mut Canvas, plot: &PlotArea, label_width: f64) {
    let ticks = &plot.y_scale.ticks;
    let stride = (ticks.len() as f64 * 13.0 / (plot.bottom - plot.top))
        .ceil()
        .max(1.0) as usize;
    for (value, label) in ticks.iter().step_by(stride) {
        let y = plot.y(*value);
        if !plot.downward {
            let color = if *value == 0.0 {
                Color::hex(0xafb6be)
            } else {
                GRID_COLOR
            };
            canvas.line((plot.left, y), (plot.right, y), Paint::stroke(color, 1.0));
        }
        canvas.text(
            (plot.left - 6.0, y + 4.0),
            &truncated(label, label_width),
            Anchor::End,
            TextStyle::PLAIN,
        );
    }
    if !plot.downward {
        let frame = [
            (plot.left, plot.top),
            (plot.left, plot.bottom),
            (plot.right, plot.bottom),
        ];
        canvas.path(&frame, Paint::stroke(MUTED, 1.0));
    }
}

/// Draws the labels horizontally if they fit, else rotated, and returns the height that they take.
fn draw_x_ticks(canvas: &mut Canvas, plot: &PlotArea, axis: &Axis) -> f64 {
    let ticks = &plot.x_scale.ticks;
    let gaps = ticks
        .windows(2)
        .map(|pair| plot.x(pair[1].0) - plot.x(pair[0].0));
    let room = gaps.fold(plot.right - plot.left, f64::min).max(0.01);
    let labels: Vec<_> = ticks
        .iter()
        .map(|(_, label)| wrapped(label, room - 4.0))
        .collect();
    let widest = labels
        .iter()
        .flatten()
        .map(|line| text_width(line))
        .fold(0.0, f64::max);
    let line_count = labels.iter().map(Vec::len).max().unwrap_or(1);
    let slanted = !axis.categories.is_empty() && (widest > room - 2.0 || line_count > 3);
    let stride = (if slanted { 15.0 } else { widest + 2.0 } / room)
        .ceil()
        .max(1.0) as usize;

    let mut height = 0.0_f64;
    for ((value, label), lines) in ticks.iter().zip(&labels).step_by(stride) {
        let x = plot.x(*value);
        canvas.line(
            (x, plot.bottom),
            (x, plot.bottom + 4.0),
            Paint::stroke(MUTED, 1.0),
        );
        if slanted {
            let label = truncated(label, (x / SLANT).min(150.0));
            canvas.rotated_text(
                (x + 3.0, plot.bottom + 13.0),
                &label,
                Anchor::End,
                45,
                TextStyle::PLAIN,
            );
            height = height.max(text_width(&label) * SLANT + 14.0);
            continue;
        }
        for (line, text) in lines.iter().enumerate() {
            let drop = 17.0 + line as f64 * 14.0;
            canvas.text(
                (x, plot.bottom + drop),
                text,
                Anchor::Middle,
                TextStyle::PLAIN,
            );
            height = height.max(drop + 2.0);
        }
    }
    height
}
