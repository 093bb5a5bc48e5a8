//! Histograms and estimated densities of a column's values.

use super::{Chart, ChartData, Direction, KeyedPoint, Kind, titled_axis};
use crate::report::csv_file::CsvFile;
use crate::report::figure::{Coordinate, Mark, Point};
use crate::report::labels::Style;
use crate::report::number::{self, counted};
use crate::report::{MAX_CELLS, too_large};
use crate::table::Value;
use crate::table::select::{Cell, REPEATS, SelectError, Selected, identity};

/// The points at which a density is estimated.
const GRID_POINTS: usize = 161;

/// The chart's curves or bins, axes, data file and caption.
pub(super) fn chart_data(
    chart: &Chart,
    selected: &Selected,
    style: Style,
) -> Result<ChartData, SelectError> {
    let keys = chart.keys();
    let column = &chart.main.column;
    let mut notes = style.selection_notes(&chart.main, selected, &keys);
    let samples = usable(selected.samples(&keys)?, style, &mut notes);
    let pooled = REPEATS
        .into_iter()
        .filter(|name| selected.varies(name) && !keys.iter().any(|key| key == name));
    notes.extend(pooled.map(|name| format!("The rows of all {name}s are pooled.")));

    let is_text = samples
        .iter()
        .flat_map(|sample| &sample.content)
        .any(|value| matches!(value, Value::Text(_) | Value::Bool(_)));
    let (mark, measured): (_, &[&str]) = match (chart.kind, is_text) {
        (Kind::Histogram, true) if chart.settings.dash.is_empty() => {
            (Mark::Bars, &[column, "count", "share"])
        }
        (Kind::Histogram, false) => (Mark::Histogram, &["from", "to", "count", "share"]),
        (_, false) => (Mark::Area, &[column, "density"]),
        (_, true) => {
            let hint = "a histogram without `dash` shows the share of each value";
            return Err(SelectError::new(
                format!("`{column}` does not hold numbers"),
                hint,
            ));
        }
    };
    let mut x = titled_axis(style.column(column));
    let mut levels = Vec::new();
    if is_text {
        levels = selected.levels(column);
        levels.retain(|level| !level.is_null());
        x.categories = levels
            .iter()
            .map(|level| style.level(column, level))
            .collect();
    }
    let size = samples.len() * levels.len().max(chart.settings.bins.unwrap_or(GRID_POINTS));
    if size > MAX_CELLS {
        return Err(too_large(size));
    }

    let mut csv_file = CsvFile::new(
        keys.iter()
            .cloned()
            .chain(measured.iter().map(|name| (*name).to_owned())),
    );
    let mut points = Vec::new();
    // Groups are compared on the same bins, unless each panel has its own range.
    let shared = if chart.settings.free.contains(&Direction::X) {
        chart.facets.len()
    } else {
        0
    };
    for together in samples
        .chunk_by(|left, right| identity(&left.key[..shared]) == identity(&right.key[..shared]))
    {
        let bins = Bins::covering(
            &numbers(together.iter().flat_map(|sample| &sample.content)),
            chart.settings.bins,
        );
        for sample in together {
            let shapes = match mark {
                Mark::Bars => shares(&sample.content, &levels),
                Mark::Histogram => bins.fill(&numbers(&sample.content)),
                _ => density(numbers(&sample.content)),
            };
            for Shape { x, height, cells } in shapes {
                csv_file.push(
                    sample
                        .key
                        .iter()
                        .cloned()
                        .chain(cells)
                        .chain([Value::Float(height)]),
                );
                let point = Point {
                    x,
                    y: Coordinate::exact(height),
                    ..Point::default()
                };
                points.push(KeyedPoint {
                    key: sample.key.clone(),
                    point,
                    on_pareto_front: false,
                });
            }
        }
    }
    let y_title = match mark {
        Mark::Area => {
            notes.insert(
                0,
                "Gaussian kernel estimate with Silverman's bandwidth.".to_owned(),
            );
            "density"
        }
        _ if chart.settings.color.is_empty() => "share of rows",
        _ => "share within each group",
    };
    Ok(ChartData {
        mark,
        x,
        y: titled_axis(y_title.to_owned()),
        points,
        csv: csv_file.finish(),
        notes,
    })
}

/// The samples without their missing values, and without those too small to show. Both are counted in `notes`.
fn usable(
    mut samples: Vec<Cell<Vec<Value>>>,
    style: Style,
    notes: &mut Vec<String>,
) -> Vec<Cell<Vec<Value>>> {
    let mut missing = 0;
    for sample in &mut samples {
        missing += sample.content.len();
        sample
            .content
            .retain(|value| !value.is_null() && value.number().is_none_or(f64::is_finite));
        missing -= sample.content.len();
    }
    if missing > 0 {
        notes.push(format!(
            "Left out: {}.",
            counted(missing, "undefined value")
        ));
    }
    let (before, least) = (samples.len(), style.suppress.max(1));
    samples.retain(|sample| sample.content.len() >= least);
    if samples.len() < before {
        notes.push(format!(
            "Not shown: {} with fewer than {}.",
            counted(before - samples.len(), "group"),
            counted(least, "value")
        ));
    }
    samples
}

fn numbers<'a>(values: impl IntoIterator<Item = &'a Value>) -> Vec<f64> {
    values.into_iter().filter_map(Value::number).collect()
}

/// A bar, a bin or a point of a curve, with the cells that describe its place in the data file.
struct Shape {
    x: Coordinate,
    height: f64,
    cells: Vec<Value>,
}

fn shares(sample: &[Value], levels: &[Value]) -> Vec<Shape> {
    let share = |(position, level): (usize, &Value)| {
        let count = sample.iter().filter(|value| value.matches(level)).count();
        Shape {
            x: Coordinate::exact(position as f64),
            height: count as f64 / sample.len() as f64,
            cells: vec![level.clone(), Value::Int(count as i64)],
        }
    };
    levels.iter().enumerate().map(share).collect()
}

/// Equally wide bins. Each holds its lower edge, and the last one its upper edge too.
struct Bins {
    edges: Vec<f64>,
}

impl Bins {
    fn covering(values: &[f64], count: Option<usize>) -> Self {
        let least = values.iter().copied().reduce(f64::min).unwrap_or(0.0);
        let greatest = values.iter().copied().reduce(f64::max).unwrap_or(0.0);
        let span = greatest - least;
        let is_whole =
            count.is_none() && span < 40.0 && values.iter().all(|value| value.fract() == 0.0);
        let (start, width, count) = match is_whole || span == 0.0 {
            true => (least - 0.5, 1.0, span as usize + 1),
            false => (
                least,
                span / count.unwrap_or(20) as f64,
                count.unwrap_or(20),
            ),
        };
        Self {
            edges: (0..=count)
                .map(|edge| start + edge as f64 * width)
                .collect(),
        }
    }

    fn fill(&self, values: &[f64]) -> Vec<Shape> {
        let inner_edges = &self.edges[1..self.edges.len() - 1];
        let mut counts = vec![0_i64; inner_edges.len() + 1];
        for value in values {
            counts[inner_edges.partition_point(|edge| edge <= value)] += 1;
        }
        let bin = |(edges, count): (&[f64], i64)| Shape {
            x: Coordinate {
                value: Some(edges[0].midpoint(edges[1])),
                range: Some((edges[0], edges[1])),
            },
            height: count as f64 / values.len() as f64,
            cells: vec![edges[0].into(), edges[1].into(), count.into()],
        };
        self.edges.windows(2).zip(counts).map(bin).collect()
    }
}

/// A Gaussian kernel estimate of a sample that is not empty, from three bandwidths below its least value to three above its greatest.
fn density(mut sample: Vec<f64>) -> Vec<Shape> {
    sample.sort_by(f64::total_cmp);
    let bandwidth = silverman(&sample);
    let (start, end) = (
        sample[0] - 3.0 * bandwidth,
        sample[sample.len() - 1] + 3.0 * bandwidth,
    );
    let scale = sample.len() as f64 * bandwidth * std::f64::consts::TAU.sqrt();
    let at = |step: usize| {
        let x = start + (end - start) * step as f64 / (GRID_POINTS - 1) as f64;
        // Beyond nine bandwidths a kernel adds less than rounding does.
        let edge = |offset: f64| sample.partition_point(|&value| value < x + offset * bandwidth);
        let distances = sample[edge(-9.0)..edge(9.0)]
            .iter()
            .map(|value| (x - value) / bandwidth);
        let height = distances.fold(0.0, |sum, distance| {
            sum + libm::exp(-0.5 * distance * distance)
        }) / scale;
        Shape {
            x: Coordinate::exact(x),
            height,
            cells: vec![x.into()],
        }
    };
    (0..GRID_POINTS).map(at).collect()
}

/// Silverman's rule of thumb, `0.9 · min(sd, IQR / 1.34) · n^(−1/5)`, ignoring a term that is zero.
fn silverman(sorted: &[f64]) -> f64 {
    let count = sorted.len() as f64;
    let mean = sorted.iter().sum::<f64>() / count;
    let squares: f64 = sorted
        .iter()
        .map(|value| (value - mean) * (value - mean))
        .sum();
    let deviation = (squares / (count - 1.0).max(1.0)).sqrt();
    let quantile = |share: f64| {
        let position = share * (count - 1.0);
        let (below, above) = (sorted[position as usize], sorted[position.ceil() as usize]);
        below + (above - below) * position.fract()
    };
    let spreads = [deviation, (quantile(0.75) - quantile(0.25)) / 1.34].into_iter();
    let fallback = libm::exp10(f64::from(number::magnitude(mean.abs().max(1.0)) - 1));
    let std_dev = spreads
        .filter(|&std_dev| std_dev > 1e-12 * mean.abs())
        .reduce(f64::min)
        .unwrap_or(fallback);
    0.9 * std_dev * libm::pow(count, -0.2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_density_has_silvermans_bandwidth_and_unit_area() {
        // The quartiles of 1 to 5 are 2 and 4, and 2 / 1.34 is less than the standard deviation, √2.5.
        let sample = vec![1.0, 2.0, 3.0, 4.0, 5.0];
        assert!((silverman(&sample) - 0.9 * (2.0 / 1.34) / 1.379_729_661_461_215).abs() < 1e-12);
        for sample in [sample, vec![7.0], vec![0.0; 9]] {
            let curve = density(sample);
            let step = curve[1].x.value.unwrap() - curve[0].x.value.unwrap();
            let area: f64 = curve.iter().map(|shape| shape.height * step).sum();
            assert!((area - 1.0).abs() < 0.005, "{area}");
        }
    }

    #[test]
    fn every_value_falls_in_one_bin() {
        let values = [0.0, 0.5, 1.0, 1.5, 2.0];
        let heights: Vec<f64> = Bins::covering(&values, Some(2))
            .fill(&values)
            .iter()
            .map(|bin| bin.height)
            .collect();
        assert_eq!(heights, [0.4, 0.6]);
        assert_eq!(
            Bins::covering(&[1.0, 3.0], None).edges,
            [0.5, 1.5, 2.5, 3.5]
        );
    }
}
