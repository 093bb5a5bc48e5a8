//! Tests of a pattern among several values: their order, or their trend.

use indexmap::IndexSet;
use itertools::Itertools;

use super::estimates::{Estimated, Estimates};
use super::settings::{Movement, Order, Trend};
use super::{Case, CaseResult, agree, exceeds, grouped, phrase::Phrases};
use crate::verdict::Comparison;
use effortlab_table::Value;
use effortlab_table::select::{SelectError, Selection};
use effortlab_text::number::significant;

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
    let phrases = Phrases::of(values);
    let across = Vec::from_iter(order.changes_with.iter().chain(&order.same_across).cloned());
    let ranked = format!(
        "the ranking by {}",
        phrases.column(&order.of).trim_start_matches("the ")
    );
    let column = phrases.column(&across.concat());
    let expected = match &order.is {
        Some(levels) => levels.iter().join(" < "),
        None if order.changes_with.is_some() => format!("{ranked} to depend on {column}"),
        None => format!("{ranked} not to depend on {column}"),
    };
    let test = |rankings: &[(Case, Series)], is_whole: bool| {
        if let (Some(levels), [(_, series)]) = (&order.is, rankings) {
            let unknown = |level: &&Value| value_at(series, level).is_none();
            if let Some(level) = levels.iter().find(unknown).filter(|_| is_whole) {
                return Err(SelectError::new(
                    format!("no row has `{}: {level}`", order.of),
                    "list in `is` only what the selection holds",
                ));
            }
            let listed = Vec::from_iter(levels.iter().filter_map(|level| value_at(series, level)));
            let holds = (listed.windows(2)).all(|pair| exceeds(pair[1], pair[0], within));
            return Ok(Tested {
                holds,
                is_refuted: !holds,
                found: ranking(series, within),
            });
        }
        if is_whole && rankings.len() < 2 {
            return Err(too_few(&across.concat()));
        }
        let swapped = (rankings.iter().tuple_combinations()).find_map(|((here, one), (there, other))| {
            let [high, low] = swapped_levels(one, other, within)?;
            let [high_here, low_here, high_there, low_there] =
                [(one, high), (one, low), (other, high), (other, low)]
                    .map(|(series, level)| significant(value_at(series, level).unwrap_or(f64::NAN), 3));
            Some(format!(
                "{high} above {low} when {} ({high_here} against {low_here}), but below it when {} ({high_there} against {low_there})",
                phrases.case(here),
                phrases.case(there)
            ))
        });
        Ok(Tested {
            holds: swapped.is_some() == order.changes_with.is_some(),
            is_refuted: swapped.is_some() && order.same_across.is_some(),
            found: swapped.unwrap_or_else(|| {
                let (case, series) = &rankings[0];
                let (case, ranking) = (phrases.case(case), ranking(series, within));
                format!("that no two swap places; when {case}, the ranking is {ranking}")
            }),
        })
    };
    outcomes(values, &order.of, &across, &expected, test)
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
    let threshold = match within > 0.0 {
        true => format!(" of over {within}"),
        false => String::new(),
    };
    let phrases = Phrases::of(values);
    let along = phrases.column(&trend.along);
    let expected = format!("{words}{threshold} as {along} changes");
    let test = |series: &[(Case, Series)], _: bool| {
        let [rise, fall] = [(1.0, "rise"), (-1.0, "fall")].map(|(sign, word)| {
            let moves = series
                .iter()
                .filter_map(|(case, series)| Some((case, largest_step(series, sign)?)));
            let largest = moves.max_by(|(_, one), (_, other)| one.size().total_cmp(&other.size()));
            match largest.filter(|(_, step)| exceeds(step.high, step.low, 0.0)) {
                Some((case, step)) => {
                    let place = match case.is_empty() {
                        true => String::new(),
                        false => format!(" (where {})", phrases.case(case)),
                    };
                    let (size, Step { from, to, .. }) = (significant(step.size(), 3), &step);
                    let text =
                        format!("a {word} of {size} as {along} goes from {from} to {to}{place}");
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
    };
    outcomes(values, &trend.along, &trend.across, &expected, test)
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
            finding.found = format!(
                "an undefined value where {}",
                Phrases::of(values).case(&cell.case)
            );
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
            is_inexact: values.cells.iter().any(|cell| !cell.slack.is_none()),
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

/// Two levels of which the first is above the second in `one` and below it in `other`, by more than `within` in both.
fn swapped_levels<'a>(one: &'a Series, other: &Series, within: f64) -> Option<[&'a Value; 2]> {
    let shared = one
        .iter()
        .filter_map(|(level, value)| Some((level, *value, value_at(other, level)?)));
    let shared = Vec::from_iter(shared);
    let mut pairs = shared.iter().cartesian_product(&shared);
    let (high, low) = pairs
        .find(|(high, low)| exceeds(high.1, low.1, within) && exceeds(low.2, high.2, within))?;
    Some([high.0, low.0])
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
