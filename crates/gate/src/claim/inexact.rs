//! What a value from a search that may miss its goal still proves.

use effortlab_doubt::{Doubt, DoubtName};
use effortlab_table::select::{Selection, VALUE};
use effortlab_text::number::significant;

use super::{
    ClaimSettings,
    estimates::{Estimated, Estimates, Slack},
    settings::Relation,
};

/// It stands for a bound that is not known, and leaves room for a claim's arithmetic.
const UNBOUNDED: f64 = 1e150;

impl Slack {
    /// The most of any of the `rows`, which holds for their mean and for their extremes.
    pub fn of(values: &Estimates, rows: &[[usize; 2]], selection: &Selection) -> Self {
        let of_row = |&row: &[usize; 2]| {
            let value = values.value(row, VALUE).number()?;
            let (low, high) = values
                .note(row)
                .range(value, &values.value(row, "statistic").to_string())?;
            match selection.column.as_str() {
                VALUE => Some((value - low, (high - value).min(UNBOUNDED))),
                "low" | "high" => Some((UNBOUNDED, UNBOUNDED)),
                _ => None,
            }
        };
        rows.iter()
            .filter_map(of_row)
            .fold(Self::default(), |most, (below, above)| Self {
                below: most.below.max(below),
                above: most.above.max(above),
            })
    }

    pub fn is_none(self) -> bool {
        self == Self::default()
    }
}

/// Whether a comparison that `holds`, or does not, could go the other way within the slack of its sides.
pub(super) fn could_turn(
    claim: &ClaimSettings,
    relation: Relation,
    [value, reference]: [&Estimated; 2],
    holds: bool,
) -> bool {
    let (Some(found), Some(other)) = (value.estimate.mean, reference.estimate.mean) else {
        return false;
    };
    if value.slack.is_none() && reference.slack.is_none() {
        return false;
    }
    let [one, another] =
        [other - reference.slack.below, other + reference.slack.above].map(|end| claim.scaled(end));
    // The value and its target where their difference is least, and where it is greatest.
    let ends = [
        (found - value.slack.below, one.max(another)),
        (found + value.slack.above, one.min(another)),
    ];
    if claim.test.is_some() {
        // A p-value is safe only from a slack that can do nothing but widen the difference.
        let worst = ends[usize::from(matches!(relation, Relation::Below | Relation::AtMost))];
        return !holds || relation == Relation::Near || worst != (found, claim.scaled(other));
    }
    let spans_target =
        relation == Relation::Near && ends[0].0 <= ends[0].1 && ends[1].0 >= ends[1].1;
    !holds && spans_target
        || ends.iter().any(|&(found, target)| {
            relation.holds(found, target, claim.within.unwrap_or(0.0)) != holds
        })
}

/// The doubt in a verdict that rests on the first inexact one of these values.
pub(super) fn doubt(values: &Estimates) -> Option<Doubt> {
    let cell = values.cells.iter().find(|cell| !cell.slack.is_none())?;
    let (&row, search) = cell
        .rows
        .iter()
        .find_map(|row| Some((row, values.note(*row).search()?)))?;
    let range = match cell.estimate.mean.filter(|_| cell.slack.above < UNBOUNDED) {
        Some(mean) => {
            let [low, high] = [(mean - cell.slack.below).max(0.0), mean + cell.slack.above]
                .map(|end| significant(end, 4));
            format!("may lie anywhere from {low} to {high}")
        }
        None => "may be larger or smaller".to_owned(),
    };
    Some(DoubtName::InexactSearch.doubt(
        format!(
            "`{}` comes {search}, and the true value {range}",
            values.value(row, "metric")
        ),
        "raise `model.max_nodes` if the model has trees, or claim only what holds over that range",
    ))
}
