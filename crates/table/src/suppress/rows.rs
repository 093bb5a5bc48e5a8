//! Which means of people's rows a report withholds so that its small ones do not follow from the rest.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

use indexmap::IndexSet;
use itertools::Itertools;

use super::{Atoms, Disclosure, is_few, small_sets};
use crate::select::{Cell, Person, SelectError, Selected, identity};

/// The stages and the column that a selection reads.
type Source = (Vec<String>, String);

/// A cell's rows, as positions of a gathered part and of its row.
type Rows = Vec<[usize; 2]>;

/// The complementary cells of all the tables and figures of one report.
#[derive(Default)]
pub struct Complements(HashMap<Source, HashSet<Rows>>);

impl Complements {
    /// Looks over the `selections`, each with the columns that it shows separately.
    pub fn of(selections: &[(Selected, Vec<String>)], least: usize) -> Self {
        let of_people = selections.iter().filter(|(rows, _)| rows.has_people());
        let by_source = of_people.into_group_map_by(|(selected, _)| selected.source());
        let withheld = |(source, tables): (Source, Vec<&(Selected, Vec<String>)>)| {
            // A selection that gives no answer shows nothing, and its error is raised where it is built.
            let cells = tables.iter().flat_map(|(rows, keys)| rows.sources(keys));
            let everybody = tables[0].0.everybody();
            (source, withheld(&everybody, cells.collect(), least))
        };
        Self(by_source.into_iter().map(withheld).collect())
    }

    /// For each cell of [`Selected::estimates`], whether it is one of them. The list is empty if none can be.
    pub fn among(&self, selected: &Selected, keys: &[String]) -> Result<Vec<bool>, SelectError> {
        let Some(withheld) = self.0.get(&selected.source()) else {
            return Ok(Vec::new());
        };
        let cells = selected.sources(keys)?.into_iter();
        Ok(cells.map(|cell| withheld.contains(&cell.content)).collect())
    }
}

/// The cells to withhold. The tables' totals may be known from elsewhere, so they count as shown unless they give a small cell away.
fn withheld(everybody: &[Person], tables: Vec<Vec<Cell<Rows>>>, least: usize) -> HashSet<Rows> {
    // Each cell in turn splits the atoms that it cuts through.
    let mut labels: HashMap<_, _> = everybody.iter().map(|one| (one.row, one.copy)).collect();
    let mut next = everybody.len();
    for cell in tables.iter().flatten() {
        let mut split = HashMap::new();
        for row in &cell.content {
            labels.entry(*row).and_modify(|label| {
                *label = *split.entry(*label).or_insert_with(|| {
                    next += 1;
                    next
                });
            });
        }
    }
    let (mut numbers, mut atoms) = (IndexSet::new(), Vec::<(usize, usize)>::new());
    for person in everybody {
        let (atom, is_new) = numbers.insert_full(labels[&person.row]);
        atoms.extend(is_new.then_some((person.copy, 0)));
        atoms[atom].1 += person.people;
    }
    let atoms_of = |rows: &Rows| {
        let own = rows.iter().map(|row| labels.get(row));
        Atoms::from_iter(
            own.filter_map(|label| numbers.get_index_of(label?))
                .unique(),
        )
    };
    let size = |set: &[usize]| {
        let by_copy = set.iter().map(|atom| atoms[*atom]).into_grouping_map();
        by_copy.sum().into_values().min().unwrap_or(0) as f64
    };
    let of_table =
        |cells: &Vec<Cell<Rows>>| Vec::from_iter(cells.iter().map(|cell| atoms_of(&cell.content)));
    let sets = Vec::from_iter(tables.iter().map(of_table));

    let mut totals = BTreeMap::<_, Atoms>::new();
    for (atom, (copy, _)) in atoms.iter().enumerate() {
        totals.entry((0, *copy, 0, vec![])).or_default().push(atom);
    }
    for (table, (cells, sets)) in tables.iter().zip(&sets).enumerate() {
        for (cell, set) in cells.iter().zip(sets).filter(|(c, _)| c.key.len() > 1) {
            for (column, level) in cell.key.iter().enumerate() {
                let margin = totals.entry((1, table, column, identity([level])));
                margin.or_default().extend(set);
            }
        }
    }
    let mut divisions = Vec::from_iter(sets.iter().map(|sets| Vec::from_iter(sets.iter())));
    divisions.push(totals.values().collect());

    let mut disclosure = Disclosure::default();
    let terms = |set: &Atoms| Vec::from_iter(set.iter().map(|atom| (*atom, 1)));
    for set in small_sets(atoms.len(), &divisions, size, least) {
        disclosure.protect(terms(&set));
    }
    let mut is_shown = |set: &Atoms| !is_few(size(set), least) && disclosure.publish([terms(set)]);
    for total in totals.values() {
        is_shown(total);
    }
    let cells = tables.into_iter().flatten().zip(sets.iter().flatten());
    let cells = cells.sorted_by_cached_key(|(_, set)| Reverse(size(set) as usize));
    let hidden = cells.filter(|(_, set)| !is_shown(set));
    hidden.map(|(cell, _)| cell.content).collect()
}
