//! Finds the groups behind a gap, a deviation or a ratio, with their own values, sizes and intervals.

use std::collections::HashMap;

use super::estimates::{Estimated, Estimates};
use super::{Case, phrase::Phrases};
use crate::verdict::GroupValue;
use effortlab_note::Clause;
use effortlab_table::metrics;
use effortlab_table::select::{Selection, identity};

/// The columns that a group's row shares with the row that compares the groups.
const MEASURE: [&str; 4] = ["metric", "at", "round", "attribute"];

/// Looks up groups in the tables behind one selection.
pub(super) struct GroupFinder<'a> {
    values: &'a Estimates,
    selection: &'a Selection,
    phrases: Phrases,
    /// By gathered part, made when first needed.
    indices: HashMap<usize, GroupIndex>,
}

/// The rows of one table that give a group's own value, by the values in [`MEASURE`] and by group.
type GroupIndex = HashMap<(Vec<Option<String>>, String), usize>;

impl<'a> GroupFinder<'a> {
    pub fn new(values: &'a Estimates, selection: &'a Selection) -> Self {
        Self {
            values,
            selection,
            phrases: Phrases::of(values),
            indices: HashMap::new(),
        }
    }

    /// Which of the cell's rows is furthest off, if it has several, and the groups behind that row.
    /// The groups can differ from seed to seed, so they are never averaged.
    pub fn behind(&mut self, cell: &Estimated, is_too_high: bool) -> (String, Vec<GroupValue>) {
        let (values, selection) = (self.values, self.selection);
        let wants_largest =
            !selection.max_over.is_empty() || (selection.min_over.is_empty() && is_too_high);
        let sign = if wants_largest { -1.0 } else { 1.0 };
        let ranked = (cell.rows.iter())
            .filter_map(|&row| Some((sign * values.value(row, &selection.column).number()?, row)));
        let Some((_, worst)) = ranked.min_by(|left, right| left.0.total_cmp(&right.0)) else {
            return Default::default();
        };
        let groups = self.groups(worst);
        if groups.is_empty() {
            return Default::default();
        }
        let labels = |row: [usize; 2]| -> Case {
            let measure = MEASURE.map(|column| (column.to_owned(), values.value(row, column)));
            [&values.gathered.parts[row[0]].labels[..], &measure].concat()
        };
        let all = Vec::from_iter(cell.rows.iter().copied().map(labels));
        let mut place = labels(worst);
        place.retain(|label| all.iter().any(|other| !other.contains(label)));
        (self.phrases.case(&place), groups)
    }

    fn groups(&mut self, row: [usize; 2]) -> Vec<GroupValue> {
        let (values, [part, _]) = (self.values, row);
        let text = |column| values.value(row, column).to_string();
        let statistic = text("statistic");
        if !["gap", "deviation", "ratio", "group"].contains(&statistic.as_str()) {
            return Vec::new();
        }
        let index = (self.indices.entry(part)).or_insert_with(|| group_index(values, part));
        let clauses = values.note(row).0;
        let named = clauses.into_iter().filter_map(|clause| match clause {
            Clause::Highest(name) => Some(("highest", name)),
            Clause::Lowest(name) => Some(("lowest", name)),
            Clause::Furthest(name) => Some(("furthest", name)),
            Clause::Reference(name) if statistic == "ratio" => Some(("reference", name)),
            _ => None,
        });
        let own = Some(("group", text("group"))).filter(|(_, name)| !name.is_empty());
        let described = own.into_iter().chain(named).map(|(role, name)| {
            let found = index.get(&(measure(values, row), name.clone()));
            let number = |column| values.value([part, *found?], column).number();
            GroupValue {
                role,
                value: number("value"),
                n: number("n").map(|n| n as usize),
                low: number("low"),
                high: number("high"),
                name,
            }
        });
        described.collect()
    }
}

fn group_index(values: &Estimates, part: usize) -> GroupIndex {
    let text = |row, column| values.value([part, row], column).to_string();
    (0..values.gathered.parts[part].table.rows())
        .filter(|&row| text(row, "statistic") == "group")
        .map(|row| ((measure(values, [part, row]), text(row, "group")), row))
        .collect()
}

fn measure(values: &Estimates, row: [usize; 2]) -> Vec<Option<String>> {
    let segments = metrics::segment_columns(&values.gathered.parts[row[0]].table);
    let columns = MEASURE.into_iter().chain(segments.map(|(name, _)| name));
    identity(&Vec::from_iter(
        columns.map(|column| values.value(row, column)),
    ))
}
