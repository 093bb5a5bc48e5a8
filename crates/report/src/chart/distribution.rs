//! Histograms and estimated densities of a column's values.

use std::collections::{HashMap, HashSet};

use super::density::{Density, GRID_POINTS};
use super::{Chart, ChartData, Direction, KeyedPoint, Kind, titled_axis};
use super::{bins::Bins, sorted::Sorted};
use crate::figure::{Coordinate, Point};
use crate::{MAX_CELLS, csv_file::CsvFile, labels::Style, too_large};
use effortlab_numeric::weights::Weights;
use effortlab_table::select::{REPEATS, SelectError, Selected, identity};
use effortlab_table::{Digest, Value, shown::Shown, suppress};
use effortlab_text::number::counted;

/// The defined values of one series.
struct Sample {
    key: Vec<Value>,
    values: Vec<Value>,
    weights: Weights,
    /// The total of `weights`.
    weight: f64,
    /// The fewest values that a bar, or a stretch of a curve, may stand for.
    least: usize,
}

/// The chart's curves or bins, axes, data file and caption.
pub(super) fn chart_data(
    chart: &Chart,
    selected: &Selected,
    style: Style,
) -> Result<ChartData, SelectError> {
    let keys = chart.keys();
    let column = &chart.main.column;
    let mut notes = style.selection_notes(&chart.main, selected, &keys);
    let samples = samples(selected, &keys, style, &mut notes)?;
    let pooled = REPEATS
        .into_iter()
        .filter(|name| selected.varies(name) && !keys.iter().any(|key| key == name));
    notes.extend(pooled.map(|name| format!("The rows of all {name}s are pooled.")));

    let is_weighted = samples
        .iter()
        .any(|sample| sample.weights != Weights::Equal);
    notes.extend(is_weighted.then(|| "Each row counts by its weight.".to_owned()));

    let is_text = samples
        .iter()
        .flat_map(|sample| &sample.values)
        .any(|value| matches!(value, Value::Text(_) | Value::Bool(_)));
    let (kind, measured): (_, &[&str]) = match (chart.kind, is_text) {
        (Kind::Histogram, true) if chart.settings.dash.is_empty() => {
            (Kind::Bars, &[column, "count", "share"])
        }
        (Kind::Histogram, false) => (Kind::Histogram, &["from", "to", "count", "share"]),
        (_, false) => (Kind::Density, &[column, "density"]),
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
        levels = shown_levels(selected.levels(column), &samples);
        x.categories = levels
            .iter()
            .map(|level| style.level(column, level))
            .collect();
    }
    let size = samples.len() * levels.len().max(chart.settings.bins.unwrap_or(GRID_POINTS));
    if size > MAX_CELLS {
        return Err(too_large(size));
    }

    let measured = measured.iter().map(|name| (*name).to_owned());
    let mut csv_file = CsvFile::new(keys.iter().cloned().chain(measured));
    let mut points = Vec::new();
    let mut withholds = false;
    // Groups are compared on the same bins, unless each panel has its own range.
    let shared = if chart.settings.free.contains(&Direction::X) {
        chart.facets.len()
    } else {
        0
    };
    for together in samples
        .chunk_by(|left, right| identity(&left.key[..shared]) == identity(&right.key[..shared]))
    {
        let all = numbers(together.iter().flat_map(|sample| &sample.values));
        let bins = match together.iter().map(|sample| sample.least).max() {
            Some(least @ 2..) => {
                let sizes = together.iter().flat_map(|sample| {
                    let rows = (0..sample.values.len())
                        .filter(|row| sample.values[*row].number().is_some());
                    rows.map(|row| sample.weights.size_of(row) as f64)
                });
                let sorted = Sorted::new(&all, &Weights::Counts(sizes.collect()));
                Bins::without_tails(&sorted, chart.settings.bins, least)
            }
            _ => Bins::covering(&all, chart.settings.bins),
        };
        for sample in together {
            let shapes = match kind {
                Kind::Bars => sample.bars(&levels),
                Kind::Histogram => sample.bins(&bins),
                _ => sample.density(),
            };
            let shown: usize = shapes.iter().map(|shape| shape.count).sum();
            withholds |= sample.least > 1 && shown < sample.size();
            for shape in shapes {
                let height = shape.height.map_or(Value::Null, Value::Float);
                let cells = shape.cells.into_iter().chain([height]);
                csv_file.push(sample.key.iter().cloned().chain(cells));
                let point = Point {
                    x: shape.x,
                    y: shape.height.map(Coordinate::exact).unwrap_or_default(),
                    ..Point::default()
                };
                points.push(KeyedPoint {
                    key: sample.key.clone(),
                    point,
                    on_pareto_front: false,
                });
            }
            if points.len() > MAX_CELLS {
                return Err(too_large(points.len()));
            }
        }
    }
    if withholds {
        let parts = match kind {
            Kind::Density => "the curve, where it rests on",
            _ => "bars and tails of",
        };
        let least = style.suppress;
        notes.push(format!("Suppressed: {parts} fewer than {least} people."));
    }
    let y_title = match kind {
        Kind::Density => {
            notes.insert(
                0,
                "Gaussian kernel estimate with Silverman's bandwidth.".to_owned(),
            );
            "density"
        }
        _ if chart.settings.color.is_empty() && is_weighted => "weighted share",
        _ if chart.settings.color.is_empty() => "share of rows",
        _ => "share within each group",
    };
    let csv = csv_file.finish();
    Ok(ChartData {
        kind,
        x,
        y: titled_axis(y_title.to_owned()),
        points,
        shown: Shown {
            distribution: Some(Digest::of(csv.as_bytes())),
            ..Shown::default()
        },
        csv,
        notes,
    })
}

/// The samples without their missing values, and without those too small to show. Both are counted in `notes`.
fn samples(
    selected: &Selected,
    keys: &[String],
    style: Style,
    notes: &mut Vec<String>,
) -> Result<Vec<Sample>, SelectError> {
    let (mut samples, mut missing) = (Vec::new(), 0);
    let mut weights = selected.weights(keys)?.into_iter().map(|cell| cell.content);
    let is_defined = |value: &Value| !value.is_null() && value.number().is_none_or(f64::is_finite);
    for mut cell in selected.samples(keys)? {
        let defined = (0..cell.content.len()).filter(|row| is_defined(&cell.content[*row]));
        let weights = weights.next().unwrap_or_default().take(defined);
        missing += cell.content.len();
        cell.content.retain(is_defined);
        missing -= cell.content.len();
        samples.push(Sample {
            key: cell.key,
            weight: weights.total(cell.content.len()),
            weights,
            values: cell.content,
            least: 1,
        });
    }
    if selected.has_rows_below(style.suppress) {
        // Ten seeds' rows of one person are not ten people.
        for (sample, copies) in samples.iter_mut().zip(selected.copies(keys)?) {
            sample.least = style.suppress.saturating_mul(copies.content);
        }
    }
    if missing > 0 {
        notes.push(format!(
            "Left out: {}.",
            counted(missing, "undefined value")
        ));
    }
    let (before, least) = (samples.len(), style.suppress.max(1));
    samples.retain(|sample| sample.size() >= least.max(sample.least));
    if samples.len() < before {
        notes.push(format!(
            "Not shown: {} with fewer than {}.",
            counted(before - samples.len(), "group"),
            counted(least, "value")
        ));
    }
    Ok(samples)
}

/// The `levels` that get a bar. Under suppression, a level's name is withheld unless some series shows its count.
fn shown_levels(mut levels: Vec<Value>, samples: &[Sample]) -> Vec<Value> {
    let common = samples.iter().flat_map(|sample| {
        let counts = sample.counts().into_iter();
        counts.filter_map(|(level, (count, _))| (count >= sample.least).then_some(level))
    });
    let common: HashSet<String> = common.collect();
    levels.retain(|level| !level.is_null() && common.contains(&level.to_string()));
    levels
}

fn numbers<'a>(values: impl IntoIterator<Item = &'a Value>) -> Vec<f64> {
    values.into_iter().filter_map(Value::number).collect()
}

/// A bar, a bin or a point of a curve, with the cells that describe its place in the data file.
struct Shape {
    x: Coordinate,
    /// `None` if it is suppressed.
    height: Option<f64>,
    /// How many values a bar or bin shows.
    count: usize,
    cells: Vec<Value>,
}

impl Sample {
    /// People under counts, and otherwise values.
    fn size(&self) -> usize {
        self.weights.size(self.values.len())
    }

    /// Each level's size and total weight.
    fn counts(&self) -> HashMap<String, (usize, f64)> {
        let mut counts = HashMap::new();
        for (row, value) in self.values.iter().enumerate() {
            let (count, weight) = counts.entry(value.to_string()).or_insert((0, 0.0));
            *count += self.weights.size_of(row);
            *weight += self.weights.of(row);
        }
        counts
    }

    /// A shape for each place, given with its cells, its size and its total weight. What no place holds is never shown.
    fn shares(&self, places: Vec<(Coordinate, Vec<Value>, (usize, f64))>) -> Vec<Shape> {
        let mut counts = Vec::from_iter(places.iter().map(|(.., (count, _))| *count));
        // Without a small place the rest has no name or range, and its size tells nothing.
        let has_small = counts.iter().any(|count| (1..self.least).contains(count));
        let rest = self.size().saturating_sub(counts.iter().sum());
        counts.extend(has_small.then_some(rest));
        let withheld = suppress::withheld_counts(&counts, self.least);
        let shape = |((x, mut cells, (count, weight)), is_withheld): ((_, Vec<_>, _), bool)| {
            let count = (!is_withheld).then_some(count);
            cells.push(count.map_or(Value::Null, |count| Value::Int(count as i64)));
            Shape {
                x,
                height: count.map(|_| weight / self.weight),
                count: count.unwrap_or(0),
                cells,
            }
        };
        places.into_iter().zip(withheld).map(shape).collect()
    }

    fn bars(&self, levels: &[Value]) -> Vec<Shape> {
        let counts = self.counts();
        let bar = |(position, level): (usize, &Value)| {
            let count = counts.get(&level.to_string()).copied().unwrap_or_default();
            (
                Coordinate::exact(position as f64),
                vec![level.clone()],
                count,
            )
        };
        self.shares(levels.iter().enumerate().map(bar).collect())
    }

    fn bins(&self, bins: &Bins) -> Vec<Shape> {
        let bin = |(edges, count): (&[f64], (usize, f64))| {
            let x = Coordinate {
                value: Some(edges[0].midpoint(edges[1])),
                range: Some((edges[0], edges[1])),
            };
            (x, vec![edges[0].into(), edges[1].into()], count)
        };
        let counts = bins.counts(&numbers(&self.values), &self.weights);
        self.shares(bins.edges.windows(2).zip(counts).map(bin).collect())
    }

    fn density(&self) -> Vec<Shape> {
        let density = Density::new(&numbers(&self.values), &self.weights);
        let curve = match self.least {
            least @ 2.. => density.curve_among(least),
            _ => density.curve(),
        };
        let point = |(x, height): (f64, Option<f64>)| Shape {
            x: Coordinate::exact(x),
            height,
            count: 0,
            cells: vec![x.into()],
        };
        curve.into_iter().map(point).collect()
    }
}
