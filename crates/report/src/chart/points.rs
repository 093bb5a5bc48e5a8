//! Figures whose marks are estimates: lines, bars, scatter plots, heat maps and given density curves.

use std::collections::{BTreeMap, HashMap, HashSet};

use itertools::Itertools;

use super::{Chart, ChartData, Corner, Direction, GatherFn, KeyedPoint, Kind, titled_axis};
use crate::csv_file::CsvFile;
use crate::figure::{Axis, Coordinate, Point};
use crate::labels::{self, Style, push_new};
use crate::statistic::{Statistic, Uncertainty};
use crate::{MAX_CELLS, math, suppress, too_large};
use effortlab_table::Value;
use effortlab_table::select::{Cell, Estimate, SelectError, Selected, Selection, identity};
use effortlab_table::shown::{Mean, Shown};
use effortlab_text::number;

/// More labels than this could not be read, and placing them takes quadratic time.
const MAX_LABELS: usize = 1000;

/// One mark's numbers.
struct Pair {
    key: Vec<Value>,
    main: Estimate,
    across: Option<Estimate>,
}

impl Pair {
    /// Its estimates, that along `x` first.
    fn estimates(&self) -> impl Iterator<Item = &Estimate> {
        self.across.iter().chain([&self.main])
    }
}

/// The chart's points, axes, data file and caption.
pub(super) fn chart_data(
    chart: &Chart,
    selected: &Selected,
    gather: GatherFn,
    style: Style,
) -> Result<ChartData, SelectError> {
    let keys = chart.keys();
    let first_along = keys.len() - chart.along.len();
    let mut notes = style.selection_notes(&chart.main, selected, &keys);
    let statistic = chart.statistic();
    let mut y = titled_axis(statistic.title(style.measure(&chart.main, selected), style));
    let mut interval = labels::interval(&[selected]);
    let cells_of = |selection: &Selection, selected: &Selected, notes: &mut Vec<String>| {
        let gathered = gather(&selection.from)?;
        statistic.cells((selection, selected), gathered, &keys, style, notes)
    };
    let cells = cells_of(&chart.main, selected, &mut notes)?;
    let across = match &chart.across {
        Some(across) => Some((across, across.select(gather(&across.from)?)?)),
        None => None,
    };
    let mut pairs = match &across {
        Some((across, across_selected)) => {
            for note in style.selection_notes(across, across_selected, &keys) {
                push_new(&mut notes, note);
            }
            interval = labels::interval(&[selected, across_selected]);
            let is_incomplete = !selected.absent.is_empty() || !across_selected.absent.is_empty();
            let of_across = cells_of(across, across_selected, &mut notes)?;
            pair(&keys, cells, of_across, is_incomplete, style)?
        }
        None => {
            let alone = |cell: Cell| Pair {
                key: cell.key,
                main: cell.content,
                across: None,
            };
            cells.into_iter().map(alone).collect()
        }
    };
    let sides = across
        .iter()
        .map(|(_, selected)| selected)
        .chain([selected]);
    let hidden = remove_people(&mut pairs, &keys, sides);
    notes.extend(suppress::withheld(hidden, "point", style));
    if pairs.len() > MAX_CELLS {
        return Err(too_large(pairs.len()));
    }
    let labelled = &chart.settings.point_labels;
    if !labelled.is_empty() {
        if pairs.len() > MAX_LABELS {
            return Err(SelectError::new(
                format!(
                    "{} points would have labels, and the limit is {MAX_LABELS}",
                    pairs.len()
                ),
                "narrow `where`, or remove `point_labels`",
            ));
        }
        notes.push(format!(
            "Beside each point, where there is room: {}.",
            style.columns(labelled)
        ));
    }
    let label = |pair: &Pair| {
        let position = |column: &String| keys.iter().position(|key| key == column);
        let values = labelled
            .iter()
            .filter_map(position)
            .map(|at| pair.key[at].clone());
        style.levels(labelled, &Vec::from_iter(values), false)
    };
    let encoder = |position: usize, is_discrete: bool| {
        let column = &keys[position];
        let shown = pairs.iter().map(|pair| identity([&pair.key[position]]));
        let shown: HashSet<_> = shown.collect();
        let mut levels = selected.levels(column);
        levels.retain(|level| shown.contains(&identity([level])));
        AxisEncoder::of(column, &levels, is_discrete, style)
    };
    let x = match &across {
        Some((across, selected)) => {
            AxisEncoder::numeric(statistic.title(style.measure(across, selected), style))
        }
        None => encoder(
            first_along,
            matches!(chart.kind, Kind::Bars | Kind::Heatmap),
        ),
    };
    let rows = (chart.kind == Kind::Heatmap).then(|| encoder(first_along + 1, true));

    let estimates: Vec<&Estimate> = pairs.iter().flat_map(Pair::estimates).collect();
    let shows_intervals = estimates
        .iter()
        .any(|estimate| statistic.interval(estimate).is_some());
    let coordinate = |estimate: &Estimate| Coordinate {
        value: estimate.mean,
        range: match shows_intervals {
            true => statistic.interval(estimate),
            false => estimate
                .mean
                .zip(statistic.plus_minus(estimate))
                .map(|(mean, std_dev)| (mean - std_dev, mean + std_dev)),
        },
    };
    let place = |pair: &Pair| {
        let x = pair
            .across
            .as_ref()
            .map_or_else(|| x.coordinate(&pair.key[first_along]), coordinate);
        let (y, shade) = match &rows {
            Some(rows) => (rows.coordinate(&pair.key[first_along + 1]), pair.main.mean),
            None => (coordinate(&pair.main), None),
        };
        let point = Point {
            x,
            y,
            shade,
            tooltip: tooltip(&keys, pair, style),
            label: label(pair),
        };
        KeyedPoint {
            key: pair.key.clone(),
            point,
            on_pareto_front: false,
        }
    };
    let mut points: Vec<KeyedPoint> = pairs.iter().map(place).collect();
    require_positive(chart, &points)?;
    if let Some(corner) = chart.settings.pareto {
        mark_pareto_front(&mut points, chart.facets.len(), corner);
    }

    let repeats = match statistic.is_of_mean() {
        true => statistic.repeats(&estimates, style),
        false => labels::repeats(selected, &estimates),
    };
    let interval = shows_intervals.then_some(interval);
    notes.splice(0..0, uncertainty(chart.kind, statistic, repeats, interval));
    notes.extend(labels::undefined_notes(&estimates));
    notes.extend(labels::value_notes(&estimates));
    if let Some(rows) = rows {
        y = rows.axis;
    }
    Ok(ChartData {
        kind: chart.kind,
        x: x.axis,
        y,
        csv: csv(chart, &pairs, &points),
        shown: shown(chart, &pairs),
        points,
        notes,
    })
}

/// Removes and counts the suppressed points whose position, colour or panel would still show what somebody's row holds.
fn remove_people<'a>(
    pairs: &mut Vec<Pair>,
    keys: &[String],
    sides: impl Iterator<Item = &'a Selected<'a>>,
) -> usize {
    let before = pairs.len();
    for is_personal in sides.map(Selected::personal_values) {
        pairs.retain(|pair| {
            let mut labels = keys.iter().zip(&pair.key);
            !(pair.estimates().any(suppress::is_too_small)
                && labels.any(|(column, value)| is_personal(column, value)))
        });
    }
    before - pairs.len()
}

/// Maps a column's values to positions on a numeric or categorical axis.
struct AxisEncoder {
    axis: Axis,
    /// The position of each category; empty for a numeric axis.
    positions: HashMap<Vec<Option<String>>, usize>,
}

impl AxisEncoder {
    fn numeric(title: String) -> Self {
        Self {
            axis: titled_axis(title),
            positions: HashMap::new(),
        }
    }

    fn of(column: &str, levels: &[Value], is_discrete: bool, style: Style) -> Self {
        let mut encoder = Self::numeric(style.column(column));
        // A missing value among numbers is drawn as undefined. Renamed numbers are categories.
        let is_number = |level: &Value| match level {
            Value::Int(_) | Value::Float(_) => style.level(column, level) == level.to_string(),
            _ => level.is_null(),
        };
        if is_discrete || !levels.iter().all(is_number) {
            encoder.axis.categories = levels
                .iter()
                .map(|level| style.level(column, level))
                .collect();
            encoder.positions = levels
                .iter()
                .map(|level| identity([level]))
                .zip(0..)
                .collect();
        }
        encoder
    }

    fn coordinate(&self, value: &Value) -> Coordinate {
        let position = self
            .positions
            .get(&identity([value]))
            .map(|&position| position as f64);
        Coordinate {
            value: position
                .or(value.number())
                .filter(|number| number.is_finite()),
            range: None,
        }
    }
}

/// Joins the two coordinates of each point. One without the other is an error, unless tasks were skipped.
fn pair(
    keys: &[String],
    main: Vec<Cell>,
    across: Vec<Cell>,
    is_incomplete: bool,
    style: Style,
) -> Result<Vec<Pair>, SelectError> {
    let mut across: BTreeMap<_, _> = across
        .into_iter()
        .map(|cell| (identity(&cell.key), cell))
        .collect();
    let (mut pairs, mut unpaired) = (Vec::new(), None);
    for Cell { key, content } in main {
        match across.remove(&identity(&key)) {
            Some(cell) => pairs.push(Pair {
                key,
                main: content,
                across: Some(cell.content),
            }),
            None => unpaired = unpaired.or(Some((key, "x"))),
        }
    }
    match unpaired.or_else(|| across.into_values().next().map(|cell| (cell.key, "y"))) {
        Some((key, lacking)) if !is_incomplete => Err(SelectError::new(
            format!(
                "the point at {} has no `{lacking}`",
                math::plain(&style.levels(keys, &key, true))
            ),
            "make `x` and `y` select the same points",
        )),
        _ => Ok(pairs),
    }
}

fn tooltip(keys: &[String], pair: &Pair, style: Style) -> String {
    let word = |estimate: &Estimate| {
        estimate
            .mean
            .map_or("undefined".to_owned(), |mean| number::significant(mean, 4))
    };
    let numbers = pair.estimates().map(word).join(", ");
    format!("{}: {numbers}", style.levels(keys, &pair.key, true))
}

fn require_positive(chart: &Chart, points: &[KeyedPoint]) -> Result<(), SelectError> {
    for &direction in chart.settings.log.iter() {
        let coordinate = |keyed: &KeyedPoint| match direction {
            Direction::X => keyed.point.x.value,
            Direction::Y => keyed.point.y.value,
        };
        if let Some(value) = points
            .iter()
            .filter_map(coordinate)
            .find(|&value| value <= 0.0)
        {
            let message = format!(
                "a logarithmic axis cannot show {}",
                number::significant(value, 4)
            );
            return Err(SelectError::new(
                message,
                "remove `log`, or leave the value out with `where`",
            ));
        }
    }
    Ok(())
}

/// Marks, panel by panel, the points that no other point dominates.
fn mark_pareto_front(points: &mut [KeyedPoint], facet_count: usize, best: Corner) {
    let (x_sign, y_sign) = match best {
        Corner::LowerLeft => (1.0, 1.0),
        Corner::LowerRight => (-1.0, 1.0),
        Corner::UpperLeft => (1.0, -1.0),
        Corner::UpperRight => (-1.0, -1.0),
    };
    let mut costs: Vec<(usize, (f64, f64))> = (points.iter().enumerate())
        .filter_map(|(index, keyed)| {
            keyed
                .point
                .place()
                .map(|(x, y)| (index, (x * x_sign + 0.0, y * y_sign + 0.0)))
        })
        .collect();
    costs.sort_by(|(_, left), (_, right)| {
        left.0.total_cmp(&right.0).then(left.1.total_cmp(&right.1))
    });
    let mut last_on_front: HashMap<_, (f64, f64)> = HashMap::new();
    for (index, cost) in costs {
        let last = last_on_front
            .entry(identity(&points[index].key[..facet_count]))
            .or_insert(cost);
        if cost == *last || cost.1 < last.1 {
            *last = cost;
            points[index].on_pareto_front = true;
        }
    }
}

/// The sentence on what the marks and their bands or error bars stand for.
fn uncertainty(
    kind: Kind,
    statistic: Statistic,
    repeats: Option<String>,
    interval: Option<String>,
) -> Option<String> {
    let marks = match kind {
        Kind::Lines => "bands",
        Kind::Bars | Kind::Scatter => "error bars",
        _ => return repeats.map(|repeats| format!("Mean over {repeats}.")),
    };
    match (repeats, interval) {
        (Some(repeats), _) if statistic.uncertainty == Some(Uncertainty::Se) => Some(format!(
            "Mean over {repeats}; {marks} show ± one standard error."
        )),
        (Some(repeats), _) if statistic.uncertainty == Some(Uncertainty::Ci) => Some(format!(
            "Mean over {repeats}; {marks} show its {}.",
            statistic.interval_name()
        )),
        (Some(repeats), Some(interval)) => Some(format!(
            "Mean over {repeats}; {marks} show {interval}, its bounds averaged likewise."
        )),
        (Some(repeats), None) => Some(format!(
            "Mean over {repeats}; {marks} show ± one population standard deviation."
        )),
        (None, Some(interval)) => Some(format!("The {marks} show {interval}.")),
        (None, None) => None,
    }
}

fn shown(chart: &Chart, pairs: &[Pair]) -> Shown {
    let mut means = Vec::new();
    for pair in pairs {
        let mean = |axis, estimate: &Estimate| Mean {
            key: pair.key.clone(),
            axis,
            value: estimate.mean,
        };
        match &pair.across {
            Some(across) => means.extend([mean(Some('x'), across), mean(Some('y'), &pair.main)]),
            None => means.push(mean(None, &pair.main)),
        }
    }
    Shown {
        keys: chart.keys(),
        means,
        ..Shown::default()
    }
}

fn csv(chart: &Chart, pairs: &[Pair], points: &[KeyedPoint]) -> String {
    let prefixes: &[&str] = if chart.across.is_some() {
        &["x_", "y_"]
    } else {
        &[""]
    };
    let (has_front, statistic) = (chart.settings.pareto.is_some(), chart.statistic());
    let mut header = chart.keys();
    header.extend(prefixes.iter().flat_map(|each| statistic.csv_header(each)));
    header.extend(has_front.then(|| "pareto".to_owned()));
    let mut csv_file = CsvFile::new(header);
    for (pair, keyed) in pairs.iter().zip(points) {
        let mut row = pair.key.clone();
        row.extend(pair.estimates().flat_map(|one| statistic.csv_cells(one)));
        row.extend(has_front.then_some(Value::Bool(keyed.on_pareto_front)));
        csv_file.push(row);
    }
    csv_file.finish()
}
