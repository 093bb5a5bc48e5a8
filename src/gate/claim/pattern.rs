//! Tests of a pattern among several values: their order, or their trend.

use indexmap::IndexSet;
use itertools::Itertools;

use super::estimates::{Estimated, Estimates};
use super::settings::{Movement, Order, Trend};
use super::{Case, CaseResult, agree, describe, exceeds, grouped};
use crate::report::number::significant;
use crate::report::verdict::Comparison;
use crate::table::Value;
use crate::table::select::{SelectError, Selection};

/// The values along one column, in that column's order.
type Series = Vec<(Value, f64)>;

/// What a test makes of one set of series.
struct Tested {
    holds: bool,
    /// Whether it would fail whatever further values were added.
    is_refuted: bool,
    found: String,
}

/// One outcome per combination of the columns that the order does not compare.
pub(super) fn order(
    order: &Order,
    values: &Estimates,
    within: f64,
) -> Result<Vec<CaseResult>, SelectError> {
    let across: Vec<String> = order
        .changes_with
        .iter()
        .chain(&order.same_across)
        .cloned()
        .collect();
    let expected = match (&order.is, across.first()) {
        (Some(levels), _) => levels
            .iter()
            .map(Value::to_string)
            .collect::<Vec<_>>()
            .join(" < "),
        (_, Some(column)) if order.changes_with.is_some() => {
            format!("an order of {} that changes with {column}", order.of)
        }
        _ => format!("one order of {} for every {}", order.of, across.join(", ")),
    };
    outcomes(
        values,
        &order.of,
        &across,
        &expected,
        |rankings, is_whole| {
            if let (Some(levels), [(_, series)]) = (&order.is, rankings) {
                let unknown = |level: &&Value| value_at(series, level).is_none();
                if let Some(level) = levels.iter().find(unknown).filter(|_| is_whole) {
                    return Err(SelectError::new(
                        format!("no row has `{}: {level}`", order.of),
                        "list in `is` only what the selection holds",
                    ));
                }
                let listed =
                    Vec::from_iter(levels.iter().filter_map(|level| value_at(series, level)));
                let holds = (listed.windows(2)).all(|pair| exceeds(pair[1], pair[0], within));
                return Ok(Tested {
                    holds,
                    is_refuted: !holds,
                    found: ranking(series, within),
                });
            }
            if is_whole && rankings.len() < 2 {
                return Err(too_few(&across.join(", ")));
            }
            let mut pairs = rankings.iter().enumerate().flat_map(|(index, one)| {
                rankings[index + 1..].iter().map(move |other| (one, other))
            });
            let swapped = pairs.find(|((_, one), (_, other))| disagree(one, other, within));
            let found = match swapped {
                Some(((one_case, one), (other_case, other))) => {
                    let (one, other) = (ranking(one, within), ranking(other, within));
                    format!(
                        "{one} at {}, but {other} at {}",
                        describe(one_case),
                        describe(other_case)
                    )
                }
                None => format!(
                    "no two swap places; {} at {}",
                    ranking(&rankings[0].1, within),
                    describe(&rankings[0].0)
                ),
            };
            Ok(Tested {
                holds: swapped.is_some() == order.changes_with.is_some(),
                is_refuted: swapped.is_some() && order.same_across.is_some(),
                found,
            })
        },
    )
}

/// One outcome per combination of the columns that the trend does not compare.
pub(super) fn trend(
    trend: &Trend,
    values: &Estimates,
    within: f64,
) -> Result<Vec<CaseResult>, SelectError> {
    let (words, rises, falls) = match trend.is {
        Movement::Rising => ("a rise and no fall", true, false),
        Movement::Falling => ("a fall and no rise", false, true),
        Movement::Flat => ("no rise or fall", false, false),
        Movement::BothWays => ("both a rise and a fall", true, true),
    };
    let threshold = if within > 0.0 {
        format!(" of over {within}")
    } else {
        String::new()
    };
    let expected = format!("{words}{threshold} along {}", trend.along);
    outcomes(
        values,
        &trend.along,
        &trend.across,
        &expected,
        |series, _| {
            let [rise, fall] = [(1.0, "rise"), (-1.0, "fall")].map(|(sign, word)| {
                let moves = series
                    .iter()
                    .filter_map(|(case, series)| Some((case, largest_step(series, sign)?)));
                let largest =
                    moves.max_by(|(_, one), (_, other)| one.size().total_cmp(&other.size()));
                match largest.filter(|(_, step)| exceeds(step.high, step.low, 0.0)) {
                    Some((case, step)) => {
                        let place = if case.is_empty() {
                            String::new()
                        } else {
                            format!(" ({})", describe(case))
                        };
                        let text = format!(
                            "a {word} of {} from {}={} to {}{place}",
                            significant(step.size(), 3),
                            trend.along,
                            step.from,
                            step.to
                        );
                        (exceeds(step.high, step.low, within), text)
                    }
                    None => (false, format!("no {word}")),
                }
            });
            Ok(Tested {
                holds: (rise.0, fall.0) == (rises, falls),
                is_refuted: (rise.0 && !rises) || (fall.0 && !falls),
                found: format!("{} and {}", rise.1, fall.1),
            })
        },
    )
}

/// Applies `test` to each set of series, one series per combination of the `across` columns.
/// `test` is told whether the set is whole, or lacks the values of skipped tasks.
fn outcomes(
    values: &Estimates,
    along: &str,
    across: &[String],
    expected: &str,
    test: impl Fn(&[(Case, Series)], bool) -> Result<Tested, SelectError>,
) -> Result<Vec<CaseResult>, SelectError> {
    let is_across = |column: &str| across.iter().any(|name| name == column);
    let mut outcomes = Vec::new();
    for (case, mut cells) in grouped(
        &values.cells,
        |cell| &cell.case,
        |column| column != along && !is_across(column),
    ) {
        let mut finding = Comparison {
            expected: expected.to_owned(),
            ..Comparison::default()
        };
        let is_whole = !values.absent.iter().any(|task| agree(task, &case));
        let mut is_open = false;
        cells.retain(|cell| !cell.is_partial());
        if let Some(cell) = cells.iter().find(|cell| cell.estimate.mean.is_none()) {
            finding.found = format!("an undefined value at {}", describe(&cell.case));
        } else if cells.is_empty() {
            is_open = true;
        } else {
            let mut all_series = Vec::new();
            for (name, cells) in grouped(cells, |cell| &cell.case, is_across) {
                let points = cells.iter().filter_map(|cell| {
                    let (_, level) = cell.case.iter().find(|(column, _)| column == along)?;
                    Some((level.clone(), cell.estimate.mean?))
                });
                let series: Series = points.collect();
                if is_whole && series.len() < 2 {
                    return Err(too_few(along));
                }
                all_series.push((name, series));
            }
            let tested = test(&all_series, is_whole)?;
            (finding.holds, finding.found) = (Some(tested.holds), tested.found);
            is_open = !is_whole && !tested.is_refuted;
        }
        outcomes.push(CaseResult {
            case,
            relation: None,
            finding,
            is_open,
        });
    }
    Ok(outcomes)
}

/// Puts the values in the direction of a trend along `along`: numbers by size, whatever order `where` lists them in.
/// Text has no size, so it keeps the selection's order, which for an axis must be that of the pipeline.
pub(super) fn orient(
    values: &mut Estimates,
    selection: &Selection,
    along: &str,
) -> Result<(), SelectError> {
    let level = |cell: &Estimated| {
        let found = cell.case.iter().find(|(column, _)| column == along);
        found.map_or(Value::Null, |(_, level)| level.clone())
    };
    let levels = Vec::from_iter(values.cells.iter().map(level));
    if levels.iter().any(Value::is_null) {
        return Err(SelectError::new(
            format!("some rows have no `{along}`, so they have no place in a trend along it"),
            format!("leave them out with `{along}: {{not: null}}` in `where`"),
        ));
    }
    let size = |level: &Value| match level {
        Value::Text(text) => text.parse().ok().map(Value::Float),
        number => Some(number.clone()),
    };
    if levels.iter().all(|level| size(level).is_some()) {
        let size = |cell: &Estimated| size(&level(cell)).unwrap_or_default();
        (values.cells).sort_by(|left, right| size(left).order(&size(right)));
        return Ok(());
    }
    let labels = values.gathered.parts.iter().flat_map(|part| &part.labels);
    let declared = labels.filter(|(axis, _)| axis == along);
    let declared = IndexSet::<_>::from_iter(declared.map(|(_, label)| label.to_string()));
    let is_listed = (selection.filter.alternatives().iter())
        .filter_map(|alternative| alternative.get(along))
        .any(|condition| condition.wanted().next().is_some());
    let position = |cell: &&Estimated| declared.get_index_of(&level(cell).to_string());
    let series = grouped(&values.cells, |cell| &cell.case, |column| column != along);
    if is_listed && !(series.iter()).all(|(_, cells)| cells.iter().map(position).is_sorted()) {
        return Err(SelectError::new(
            format!(
                "`where` lists `{along}` in another order than the pipeline ({}), so the trend has two directions",
                declared.iter().join(", ")
            ),
            format!(
                "list it in the pipeline's order, or rank it with `order: {{of: {along}, is: […]}}`"
            ),
        ));
    }
    Ok(())
}

/// A test on one value could never fail, or never hold.
fn too_few(column: &str) -> SelectError {
    SelectError::new(
        format!("`{column}` has only one value here, so there is nothing to compare"),
        "widen `where`",
    )
}

fn value_at(series: &Series, level: &Value) -> Option<f64> {
    series
        .iter()
        .find(|(known, _)| known.matches(level))
        .map(|(_, value)| *value)
}

/// Whether any two levels rank in opposite order in `one` and `other`, by more than `within` in both.
fn disagree(one: &Series, other: &Series, within: f64) -> bool {
    let shared: Vec<(f64, f64)> = one
        .iter()
        .filter_map(|(level, value)| Some((*value, value_at(other, level)?)))
        .collect();
    (shared.iter()).any(|first| {
        shared
            .iter()
            .any(|second| exceeds(first.0, second.0, within) && exceeds(second.1, first.1, within))
    })
}

/// "tree (0.1) < linear (0.3) ≈ mlp (0.3)".
fn ranking(series: &Series, within: f64) -> String {
    let mut sorted: Vec<_> = series.iter().collect();
    sorted.sort_by(|left, right| left.1.total_cmp(&right.1));
    let step = |(index, (level, value)): (usize, &&(Value, f64))| {
        let sign = match index.checked_sub(1) {
            Some(previous) if exceeds(*value, sorted[previous].1, within) => " < ",
            Some(_) => " ≈ ",
            None => "",
        };
        format!("{sign}{level} ({})", significant(*value, 3))
    };
    sorted.iter().enumerate().map(step).collect()
}

/// A change between two points of a series, negated if need be so that `high` exceeds `low`.
struct Step<'a> {
    from: &'a Value,
    to: &'a Value,
    low: f64,
    high: f64,
}

impl Step<'_> {
    fn size(&self) -> f64 {
        self.high - self.low
    }
}

/// The largest change in the direction of `sign` from any point to a later one, so that small steps add up.
fn largest_step(series: &Series, sign: f64) -> Option<Step<'_>> {
    let (mut lowest, rest) = series.split_first()?;
    let moves = rest.iter().map(|point| {
        let step = Step {
            from: &lowest.0,
            to: &point.0,
            low: sign * lowest.1,
            high: sign * point.1,
        };
        if step.size() <= 0.0 {
            lowest = point;
        }
        step
    });
    moves.reduce(|largest, step| {
        if step.size() > largest.size() {
            step
        } else {
            largest
        }
    })
}
