//! Who is in which group, and whom each measure counts.

use std::borrow::Cow;

use indexmap::{IndexMap, IndexSet};

use super::Atoms;
use crate::metrics::Metric;
use crate::population::{Population, Segment};

/// A metric's name, and the bits of its `at`.
pub(super) type Measure = (String, Option<u64>);

pub(super) fn measure(metric: &str, at: Option<f64>) -> Measure {
    (metric.to_owned(), at.map(f64::to_bits))
}

/// The name under which an attribute's groups within a segment are an attribute of their own. The segments are the groups of one too.
fn attribute_within(segment: &Segment, attribute: Option<&String>) -> Option<String> {
    Some(attribute.map_or("\0".to_owned(), |attribute| {
        format!("{attribute}\0{segment}")
    }))
}

/// The rows, with those of segments written as rows of such attributes.
pub(super) fn without_segments(rows: &[Metric]) -> Cow<'_, [Metric]> {
    let mut rows = Cow::Borrowed(rows);
    for at in 0..rows.len() {
        if !rows[at].segment.is_whole() {
            let row = &mut rows.to_mut()[at];
            if row.attribute.is_none() {
                (row.statistic, row.group) = ("group".into(), Some(row.segment.to_string()));
            }
            row.attribute = attribute_within(&row.segment, row.attribute.as_ref());
        }
    }
    rows
}

/// The people behind one round of metrics, in atoms: those who share all their groups.
#[derive(Default)]
pub struct Headcount {
    /// Each attribute's groups.
    pub(super) attributes: IndexMap<Option<String>, IndexMap<String, Atoms>>,
    /// The segment that an attribute divides, unless it divides everybody.
    pub(super) wholes: IndexMap<Option<String>, Atoms>,
    /// How many people each atom has.
    pub(super) members: Vec<f64>,
    /// How many of each atom's people a measure counts.
    pub(super) counted: IndexMap<Measure, Vec<f64>>,
    /// Each row of the population: its atom, and how many people it is.
    rows: Vec<(usize, f64)>,
}

impl Headcount {
    /// The atoms of a population, which may be divided into `segments` too.
    pub fn of(people: &Population, segments: &[(Segment, Vec<usize>)]) -> Self {
        let mut segment_of = vec![0; people.len()];
        for (segment, (_, rows)) in (0..).zip(segments) {
            rows.iter().for_each(|row| segment_of[*row] = segment);
        }
        let (attributes, mut this) = (&people.roles().attributes, Self::default());
        let (mut atoms, mut groups) = (IndexSet::<Vec<u32>>::new(), Vec::new());
        for (row, segment) in segment_of.into_iter().enumerate() {
            groups.clear();
            groups.extend((0..attributes.len()).map(|attribute| people.groups(attribute)[row]));
            groups.push(segment);
            let known = atoms.get_index_of(&groups);
            let atom = known.unwrap_or_else(|| atoms.insert_full(groups.clone()).0);
            this.rows.push((atom, people.weights().size_of(row) as f64));
        }
        for (at, attribute) in attributes.iter().enumerate() {
            let mut groups = vec![Atoms::new(); attribute.groups.len()];
            for (atom, of_atom) in atoms.iter().enumerate() {
                groups[of_atom[at] as usize].push(atom);
            }
            let groups = attribute.groups.iter().cloned().zip(groups).collect();
            this.attributes.insert(Some(attribute.name.clone()), groups);
        }
        for (at, (segment, _)) in (0..).zip(segments) {
            let is_within = |atom: &usize| atoms[*atom][attributes.len()] == at;
            let whole = Atoms::from_iter((0..atoms.len()).filter(is_within));
            for (index, attribute) in attributes.iter().enumerate() {
                let mut groups = vec![Atoms::new(); attribute.groups.len()];
                whole
                    .iter()
                    .for_each(|atom| groups[atoms[*atom][index] as usize].push(*atom));
                let name = attribute_within(segment, Some(&attribute.name));
                this.attributes.insert(
                    name.clone(),
                    attribute.groups.iter().cloned().zip(groups).collect(),
                );
                this.wholes.insert(name, whole.clone());
            }
            let segments = this.attributes.entry(attribute_within(segment, None));
            segments.or_default().insert(segment.to_string(), whole);
        }
        this.members = vec![0.0; atoms.len()];
        this.members = this.by_atom(std::iter::repeat(1.0));
        for (metric, label) in [("equal_opportunity", 1.0), ("false_positive_rate", 0.0)] {
            let counts = people.labels().iter().map(|own| f64::from(*own == label));
            this.count(metric, None, counts);
        }
        this
    }

    fn by_atom(&self, chances: impl Iterator<Item = f64>) -> Vec<f64> {
        let mut sizes = vec![0.0; self.members.len()];
        for ((atom, people), chance) in self.rows.iter().zip(chances) {
            sizes[*atom] += people * chance;
        }
        sizes
    }

    /// Records each row's chance of being one whom a metric counts. Without that, a metric's `n` says how many it counts.
    pub fn count(&mut self, metric: &str, at: Option<f64>, chances: impl Iterator<Item = f64>) {
        let sizes = self.by_atom(chances);
        self.counted.insert(measure(metric, at), sizes);
    }

    /// What the rows of one attribute tell by themselves, given each one's `size`. Each group is an atom, and the last
    /// atom holds those whom `overall` counts and no group does.
    pub(super) fn of_rows(rows: &[&Metric], size: impl Fn(&Metric) -> f64) -> Self {
        let groups = IndexSet::<_>::from_iter(rows.iter().filter_map(|row| row.group.as_ref()));
        let (rest, mut this) = (groups.len(), Self::default());
        for row in rows {
            let atom = match &row.group {
                Some(group) => groups.get_index_of(group),
                None => (row.statistic == "overall").then_some(rest),
            };
            if let Some(atom) = atom {
                let sizes = this.counted.entry(measure(&row.metric, row.at));
                let known = &mut sizes.or_insert_with(|| vec![0.0; rest + 1])[atom];
                *known = known.max(size(row));
            }
        }
        // A group has somebody, even if no measure counts them.
        this.members = [vec![1.0; rest], vec![0.0]].concat();
        for sizes in this.counted.values_mut() {
            sizes[rest] = (sizes[rest] - sizes[..rest].iter().sum::<f64>()).max(0.0);
            for (most, size) in this.members.iter_mut().zip(&*sizes) {
                *most = most.max(*size);
            }
        }
        let attribute = rows.iter().find_map(|row| row.attribute.clone());
        let groups = groups
            .into_iter()
            .cloned()
            .zip((0..).map(|atom| vec![atom]));
        this.attributes.insert(attribute, groups.collect());
        this
    }

    /// How many of each atom's people a metric counts if only its `rows` tell: each group's `n`, spread evenly.
    pub(super) fn spread<'a>(&self, rows: impl Iterator<Item = &'a Metric>) -> Vec<f64> {
        let mut sizes = self.members.clone();
        for row in rows.filter(|row| row.statistic == "group") {
            if let Some((atoms, n)) = self.group(row, row.group.as_ref()).zip(row.n) {
                let members: f64 = atoms.iter().map(|atom| self.members[*atom]).sum();
                for &atom in atoms {
                    sizes[atom] = sizes[atom].min(self.members[atom] * n as f64 / members);
                }
            }
        }
        sizes
    }

    /// Whether it knows every group that these rows name.
    pub fn has_groups_of(&self, rows: &[Metric]) -> bool {
        let rows = without_segments(rows);
        let mut divided = rows.iter().filter(|row| row.group.is_some());
        divided.all(|row| self.group(row, row.group.as_ref()).is_some())
    }

    /// A group of the attribute that `row` is about.
    pub(super) fn group(&self, row: &Metric, name: Option<&String>) -> Option<&Atoms> {
        self.attributes.get(&row.attribute)?.get(name?)
    }
}
