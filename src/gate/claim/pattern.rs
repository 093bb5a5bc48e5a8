//! Tests of a pattern among several values: their order, or their trend.

use super::settings::{Movement, Order, Trend};
use super::{Case, CaseResult, Estimates, describe, exceeds, grouped};
use crate::report::number::significant;
use crate::report::verdict::Comparison;
use crate::table::Value;
use crate::table::select::SelectError;

/// The values along one column, in that column's order.
type Series = Vec<(Value, f64)>;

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
    outcomes(values, &order.of, &across, &expected, |rankings| {
        if let (Some(levels), [(_, series)]) = (&order.is, rankings) {
            let value = |level: &Value| {
                let hint = "list in `is` only what the selection holds";
                value_at(series, level).ok_or_else(|| {
                    SelectError::new(format!("no row has `{}: {level}`", order.of), hint)
                })
            };
            let listed = levels.iter().map(value).collect::<Result<Vec<f64>, _>>()?;
            return Ok((
                listed
                    .windows(2)
                    .all(|pair| exceeds(pair[1], pair[0], within)),
                ranking(series, within),
            ));
        }
        let [(_, first), _, ..] = rankings else {
            return Err(too_few(&across.join(", ")));
        };
        let mut pairs = rankings
            .iter()
            .enumerate()
            .flat_map(|(index, one)| rankings[index + 1..].iter().map(move |other| (one, other)));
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
                ranking(first, within),
                describe(&rankings[0].0)
            ),
        };
        Ok((swapped.is_some() == order.changes_with.is_some(), found))
    })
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
    outcomes(values, &trend.along, &trend.across, &expected, |series| {
        let [rise, fall] = [(1.0, "rise"), (-1.0, "fall")].map(|(sign, word)| {
            let moves = series
                .iter()
                .filter_map(|(case, series)| Some((case, largest_step(series, sign)?)));
            let largest = moves.max_by(|(_, one), (_, other)| one.size().total_cmp(&other.size()));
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
        Ok((
            (rise.0, fall.0) == (rises, falls),
            format!("{} and {}", rise.1, fall.1),
        ))
    })
}

/// Applies `test` to each set of series, one series per combination of the `across` columns. `test` returns whether it holds, and a description.
fn outcomes(
    values: &Estimates,
    along: &str,
    across: &[String],
    expected: &str,
    test: impl Fn(&[(Case, Series)]) -> Result<(bool, String), SelectError>,
) -> Result<Vec<CaseResult>, SelectError> {
    let is_across = |column: &str| across.iter().any(|name| name == column);
    let mut outcomes = Vec::new();
    for (case, cells) in grouped(
        &values.cells,
        |cell| &cell.0,
        |column| column != along && !is_across(column),
    ) {
        let mut finding = Comparison {
            expected: expected.to_owned(),
            ..Comparison::default()
        };
        if let Some((place, _)) = cells.iter().find(|(_, estimate)| estimate.mean.is_none()) {
            finding.found = format!("an undefined value at {}", describe(place));
        } else {
            let mut all_series = Vec::new();
            for (name, cells) in grouped(cells, |cell| &cell.0, is_across) {
                let points = cells.iter().filter_map(|(case, estimate)| {
                    let (_, level) = case.iter().find(|(column, _)| column == along)?;
                    Some((level.clone(), estimate.mean?))
                });
                let series: Series = points.collect();
                if series.len() < 2 {
                    return Err(too_few(along));
                }
                all_series.push((name, series));
            }
            let (holds, found) = test(&all_series)?;
            (finding.holds, finding.found) = (Some(holds), found);
        }
        outcomes.push(CaseResult { case, finding });
    }
    Ok(outcomes)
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
