//! Which rows of a metrics table to withhold.

use std::cmp::Reverse;
use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;

use super::headcount::{Headcount, Measure, measure, without_segments};
use super::links::{self, Link, Totals};
use super::{Atoms, Disclosure, is_few, small_sets};
use crate::metrics::Metric;
use effortlab_note::{Clause, Suppressed};

/// What to assume of a value that has no `n`.
#[derive(Clone, Copy, PartialEq)]
pub enum Unsized {
    /// It is not about people.
    Shown,
    /// A group's value may be one person's.
    OnePerson,
}

/// What is known of the people behind the rows.
pub type People<'a> = Result<&'a Headcount, Unsized>;

fn is_comparison(row: &Metric) -> bool {
    row.group.is_none() && matches!(&*row.statistic, "gap" | "ratio" | "deviation")
}

/// Whether a row gives a value but not how many people it is about. A comparison takes that from its groups.
pub fn lacks_size(row: &Metric) -> bool {
    row.value.is_some() && row.n.is_none() && !is_comparison(row)
}

/// Blanks the rows that are [`withheld`], and tells whether there were any.
pub fn apply(rows: &mut [Metric], least: usize, people: People) -> bool {
    let reasons = withheld(rows, least, people);
    let hidden = rows.iter().zip(&reasons).filter(|(_, why)| why.is_some());
    let touched: HashSet<_> = hidden.map(|(row, _)| row.metric.clone()).collect();
    for (row, reason) in rows.iter_mut().zip(reasons) {
        if let Some(reason) = reason.filter(|_| !row.note.is_suppressed()) {
            row.withhold(reason);
        } else if is_comparison(row) && touched.contains(&row.metric) {
            // A search's bounds on a comparison may be those of a hidden group.
            let is_bound =
                |clause: &Clause| matches!(clause, Clause::AtLeast(_) | Clause::AtMost(_));
            row.note.0.retain(|clause| !is_bound(clause));
        }
    }
    !touched.is_empty()
}

/// For each row, why it is withheld: it is about fewer than `least` people, or with the others it would give such a value away.
///
/// Without a headcount, nothing says how the groups of two attributes overlap. A metric that withholds anything then shows no group.
pub fn withheld(rows: &[Metric], least: usize, people: People) -> Vec<Option<Suppressed>> {
    let mut reasons = vec![None; rows.len()];
    if least < 2 {
        return reasons;
    }
    let rows = &*without_segments(rows);
    let rounds = (0..rows.len()).into_group_map_by(|at| rows[*at].round);
    for round in rounds.values() {
        let of_round = round.iter().map(|at| &rows[*at]);
        let divided = of_round.filter(|row| row.attribute.is_some() || row.group.is_some());
        let mut attributes = Vec::from_iter(divided.map(|row| &row.attribute).unique());
        if attributes.is_empty() || people.is_ok() {
            attributes = vec![&None];
        }
        for attribute in &attributes {
            let is_among = |row: &Metric| {
                let is_of_everybody = row.attribute.is_none() && row.group.is_none();
                people.is_ok() || is_of_everybody || row.attribute == **attribute
            };
            let places = Vec::from_iter(round.iter().filter(|at| is_among(&rows[**at])));
            let among = Vec::from_iter(places.iter().map(|at| &rows[**at]));
            let found = match people {
                Ok(headcount) => Round::new(&among, headcount, least).withheld(),
                Err(rule) => {
                    let headcount = Headcount::of_rows(&among, |row| size(row, rule));
                    Round::new(&among, &headcount, least).withheld()
                }
            };
            for (at, reason) in places.into_iter().zip(found) {
                reasons[*at] = reasons[*at].take().or(reason);
            }
        }
        if attributes.len() > 1 {
            let is_divided = |at: &&usize| rows[**at].statistic != "overall";
            let hidden = round.iter().filter(|at| reasons[**at].is_some());
            let touched: HashSet<_> = hidden.map(|at| &rows[*at].metric).collect();
            for &at in round.iter().filter(is_divided) {
                if touched.contains(&rows[at].metric) {
                    reasons[at].get_or_insert(Suppressed::Discloses);
                }
            }
        }
    }
    reasons
}

/// How many people a row is about, as far as the row tells.
fn size(row: &Metric, rule: Unsized) -> f64 {
    match row.n {
        Some(n) => n as f64,
        None if row.note.is_suppressed() => f64::from(row.group.is_some()),
        None if row.group.is_some() && rule == Unsized::OnePerson => 1.0,
        None => f64::INFINITY,
    }
}

/// A sum of unknowns: each one's number, and its factor.
type Terms = Vec<(usize, i64)>;

/// The rows of one round, and what is known of each measure in them.
struct Round<'a> {
    rows: &'a [&'a Metric],
    people: &'a Headcount,
    least: usize,
    everybody: Atoms,
    /// How many of each atom's people a measure counts, and its link.
    measures: IndexMap<Measure, (Vec<f64>, Link)>,
    totals: IndexSet<Measure>,
}

fn sources(row: &Metric) -> Vec<Measure> {
    match links::sources(&row.metric) {
        Some(names) => names.map(|name| measure(name, None)).into(),
        None => vec![measure(&row.metric, row.at)],
    }
}

impl<'a> Round<'a> {
    fn new(rows: &'a [&'a Metric], people: &'a Headcount, least: usize) -> Self {
        let all = IndexSet::<_>::from_iter(rows.iter().flat_map(|row| sources(row)));
        let describe = |own: &Measure| {
            let is_own = |row: &&Metric| measure(&row.metric, row.at) == *own;
            let spread = || people.spread(rows.iter().copied().filter(is_own));
            let sizes = people.counted.get(own).cloned().unwrap_or_else(spread);
            (own.clone(), (sizes, links::link(own, all.iter())))
        };
        let measures = IndexMap::from_iter(all.iter().map(describe));
        let sums = (measures.values()).flat_map(|(_, link)| link.sums.iter().chain(&link.beside));
        Self {
            rows,
            people,
            least,
            everybody: (0..people.members.len()).collect(),
            totals: sums.flatten().map(|(total, _)| total.clone()).collect(),
            measures,
        }
    }

    /// The `totals` of these people as a sum of unknowns, of which there is one for each total and atom.
    fn terms(&self, totals: &Totals, atoms: &[usize]) -> Terms {
        let of_total = |(total, factor): &(Measure, i64)| {
            let (own, factor) = (self.totals.get_index_of(total).unwrap_or(0), *factor);
            let term = move |atom: &usize| (atom * self.totals.len() + own, factor);
            atoms.iter().map(term)
        };
        totals.iter().flat_map(of_total).collect()
    }

    /// The sums that must not follow: a measure's over too few whom it counts, and all that it tells of too few people.
    fn secrets(&self) -> Vec<Terms> {
        let divisions = self.people.attributes.values();
        let divisions = Vec::from_iter(divisions.map(|groups| groups.values().collect()));
        let small = |sizes: &[f64]| {
            let size = |atoms: &[usize]| atoms.iter().map(|atom| sizes[*atom]).sum();
            small_sets(sizes.len(), &divisions, size, self.least)
        };
        let (few, mut secrets) = (small(&self.people.members), Vec::new());
        for (sizes, link) in self.measures.values() {
            let counted = small(sizes);
            let own = link.sums.iter().cartesian_product(&counted);
            let all = (link.sums.iter().chain(&link.beside)).cartesian_product(&few);
            secrets.extend(own.chain(all).map(|(sum, set)| self.terms(sum, set)));
        }
        secrets.into_iter().unique().collect()
    }

    /// What readers may know beforehand: nothing, everybody's label, or where a measure counts nobody.
    ///
    /// Each needs its own protection. One who knows more can solve for more, but has some secrets already that the others must not get.
    fn readers(&self) -> Vec<Vec<Terms>> {
        let each = |totals: &Totals, atoms: &mut dyn Iterator<Item = usize>| {
            let is_used = totals.iter().all(|(one, _)| self.totals.contains(one));
            Vec::from_iter(
                atoms
                    .filter(|_| is_used)
                    .map(|atom| self.terms(totals, &[atom])),
            )
        };
        let (members, mut empty) = (&self.people.members, Vec::new());
        for total in &self.totals {
            let mut atoms = members.iter().positions(|size| *size == 0.0);
            empty.extend(each(&vec![(total.clone(), 1)], &mut atoms));
        }
        let mut by_label = empty.clone();
        for (counting, other) in links::by_label() {
            let sizes = self.people.counted.get(&counting).into_iter().flatten();
            let mut atoms = sizes.zip(members).positions(|(size, all)| size == all);
            by_label.extend(each(&other, &mut atoms));
        }
        let mut by_count = by_label.clone();
        for (sizes, link) in self.measures.values() {
            for sum in &link.sums {
                by_count.extend(each(sum, &mut sizes.iter().positions(|size| *size == 0.0)));
            }
        }
        let labels = links::labels(self.measures.keys());
        by_label.extend(each(&labels, &mut (0..members.len())));
        [empty, by_label, by_count].into_iter().unique().collect()
    }

    /// The sets of people that a row compares, and those whose values it gives away.
    fn cells(&self, row: &Metric) -> [Vec<&Atoms>; 2] {
        let named = row.note.0.iter().filter_map(Clause::group);
        let named = named.filter_map(|name| self.people.group(row, Some(name)));
        let mut given = Vec::from_iter(named);
        given.extend(self.people.group(row, row.group.as_ref()));
        if row.group.is_some() {
            return [given.clone(), given];
        } else if row.statistic == "overall" {
            return [vec![&self.everybody], vec![&self.everybody]];
        }
        let is_left_out = |name: &String| {
            let mut clauses = row.note.0.iter();
            clauses
                .any(|one| matches!(one, Clause::LeftOut { groups, .. } | Clause::Unjudged(groups) if groups.contains(name)))
        };
        let groups = self.people.attributes.get(&row.attribute).into_iter();
        let compared = groups.flatten().filter(|(name, _)| !is_left_out(name));
        let compared = Vec::from_iter(compared.map(|(_, atoms)| atoms));
        if given.is_empty() {
            given.clone_from(&compared);
        }
        let whole = self
            .people
            .wholes
            .get(&row.attribute)
            .unwrap_or(&self.everybody);
        given.extend((!matches!(&*row.statistic, "gap" | "ratio")).then_some(whole));
        [compared, given]
    }

    /// Whether the row's measure counts too few of these people. That it counts nobody in a large group discloses no small set.
    fn is_small(&self, row: &Metric, atoms: &Atoms) -> bool {
        let size = |sizes: &[f64]| atoms.iter().map(|atom| sizes[*atom]).sum::<f64>();
        let mut counted = (sources(row).into_iter()).map(|own| size(&self.measures[&own].0));
        counted.any(|counted| is_few(counted, self.least))
            || is_few(size(&self.people.members), self.least)
    }

    /// Why a row is too small in itself.
    fn small(&self, row: &Metric) -> Option<Suppressed> {
        let is_too_few = |people: usize| is_few(people as f64, self.least);
        let has_small_group =
            |clause: &Clause| matches!(clause, Clause::SmallGroup(people) if is_too_few(*people));
        let own = match &row.group {
            Some(_) => self.people.group(row, row.group.as_ref()),
            None => (row.statistic == "overall").then_some(&self.everybody),
        };
        let [compared, _] = self.cells(row);
        if row.note.0.iter().any(has_small_group) {
            Some(Suppressed::GroupFewerThan(self.least))
        } else if row.n.is_some_and(|n| is_too_few(n as usize))
            || own.is_some_and(|own| self.is_small(row, own))
        {
            let is_mean = matches!(&*row.statistic, "group" | "overall");
            Some(match is_mean {
                true => Suppressed::FewerThan(self.least),
                false => Suppressed::Discloses,
            })
        } else {
            let is_hidden = compared.into_iter().any(|atoms| self.is_small(row, atoms));
            (is_hidden || row.note.is_suppressed()).then_some(Suppressed::Discloses)
        }
    }

    fn withheld(&self) -> Vec<Option<Suppressed>> {
        let mut reasons = Vec::from_iter(self.rows.iter().map(|row| self.small(row)));
        let secrets = self.secrets();
        if secrets.is_empty() {
            return reasons;
        }
        let mut readers = Vec::from_iter(self.readers().into_iter().map(|known| {
            let mut reader = Disclosure::default();
            reader.publish(known);
            secrets.iter().for_each(|sum| reader.protect(sum.clone()));
            reader
        }));
        // What comes first is the likeliest to stay: gaps and ratios, then the groups from the largest down.
        let priority = |at: &usize| {
            let row = self.rows[*at];
            let rank = match &*row.statistic {
                _ if row.value.is_none() => 4,
                "gap" | "ratio" if row.group.is_none() => 0,
                "group" => 1,
                "overall" => 2,
                _ => 3,
            };
            (rank, Reverse(row.n.filter(|_| rank == 1)))
        };
        let open = reasons.iter().positions(Option::is_none);
        for at in open.sorted_by_key(priority) {
            let (row, mut sums) = (self.rows[at], Vec::new());
            let [compared, given] = self.cells(row);
            for (own, atoms) in sources(row).iter().cartesian_product(given) {
                let link = &self.measures[own].1;
                let totals = link.sums.iter().chain(&link.beside);
                sums.extend(totals.map(|totals| self.terms(totals, atoms)));
            }
            // A comparison's `n` is that of all its groups together.
            let together = Atoms::from_iter(compared.into_iter().flatten().copied().unique());
            for own in sources(row) {
                let beside = self.measures[&own].1.beside.iter();
                sums.extend(beside.map(|totals| self.terms(totals, &together)));
            }
            reasons[at] =
                (!Disclosure::publish_to(&mut readers, &sums)).then_some(Suppressed::Discloses);
        }
        reasons
    }
}
