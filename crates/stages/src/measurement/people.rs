//! The `people` output: what the measures found for each person.

use super::simulation::PREFIX;
use effortlab_methods::fairness::effort::{BestMoves, Move};
use effortlab_table::population::{Population, Weighting};
use effortlab_table::{Column, Table, TableError};

pub struct PeopleTable<'a> {
    people: &'a Population,
    columns: Vec<(String, Column)>,
    /// With the name that its column has here.
    weighting: Option<Weighting>,
}

impl<'a> PeopleTable<'a> {
    /// Starts with only the round, and each of these rows' number from 1.
    fn numbered(
        people: &'a Population,
        rows: impl ExactSizeIterator<Item = usize>,
        round: Option<i64>,
    ) -> Self {
        let mut table = Self {
            people,
            columns: Vec::new(),
            weighting: None,
        };
        if let Some(round) = round {
            table.add("round", Column::ints(vec![round; rows.len()]));
        }
        table.add("row", Column::ints(rows.map(|row| row as i64 + 1)));
        table
    }

    /// Starts a table about these rows, which may repeat, with their numbers and kept columns. Those give way to the `later` names.
    pub fn of_rows(
        people: &'a Population,
        rows: &[usize],
        round: Option<i64>,
        later: &[&str],
    ) -> Self {
        let mut table = Self::numbered(people, rows.iter().copied(), round);
        for (name, column) in own_columns(people) {
            let suffix = if later.contains(&name) { "_" } else { "" };
            table.add(&format!("{name}{suffix}"), column.take(rows));
        }
        table
    }

    /// Starts with who each person is: their row from 1, kept columns, groups, label and weight.
    pub fn new(people: &'a Population, round: Option<i64>) -> Self {
        let mut table = Self::numbered(people, 0..people.len(), round);
        let roles = people.roles();
        let groups = (roles.attributes.iter()).map(|each| (&each.name, &each.column));
        let label = (roles.label.iter()).map(|label| (&label.column, &label.column));
        let named: Vec<(&String, &String)> = groups.chain(label).collect();
        for (name, column) in own_columns(people) {
            if !named
                .iter()
                .any(|(own, source)| *own == name && *source == name)
            {
                table.add(name, column.clone());
            }
        }
        for (name, source) in named {
            if let Some(column) = people.table().get(source) {
                table.add(name, column.clone());
            }
        }
        if let Some(Weighting { column, kind }) = &roles.weighting
            && let Some(cells) = people.table().get(column)
        {
            table.add(column, cells.clone());
            table.weighting = table.columns.last().map(|(name, _)| Weighting {
                column: name.clone(),
                kind: *kind,
            });
        }
        table
    }

    /// A name that the data already uses gets an underscore.
    pub fn add(&mut self, name: &str, column: Column) {
        let mut name = name.to_owned();
        while self.columns.iter().any(|(taken, _)| *taken == name) {
            name.push('_');
        }
        self.columns.push((name, column));
    }

    /// NaN becomes an empty cell.
    pub fn numbers(&mut self, name: &str, values: &[f64]) {
        self.add(name, Column::from_numbers(values.to_vec()));
    }

    /// Adds a column whose numbers come later, by [`Self::fill`], so that they need not be copied. Gives its place.
    pub fn reserve(&mut self, name: &str) -> usize {
        self.numbers(name, &[]);
        self.columns.len() - 1
    }

    pub fn fill(&mut self, place: usize, values: Vec<f64>) {
        self.columns[place].1 = Column::from_numbers(values);
    }

    pub fn flags(&mut self, name: &str, values: &[f64]) {
        self.add(name, Column::flags(values.len(), |row| values[row] == 1.0));
    }

    /// Each person's role model for the search's first goal, by row and by the kept columns.
    pub fn role_models(&mut self, found: &BestMoves, peers: &Population) {
        let moves: Vec<_> = (0..self.people.len())
            .map(|person| found.best(person, 0))
            .collect();
        let chosen: Vec<Option<usize>> = moves
            .iter()
            .map(|&best| Some(best?.peer? as usize))
            .collect();
        self.add(
            "role_model",
            Column::ints(chosen.iter().map(|peer| peer.map(|peer| peer as i64 + 1))),
        );
        // A row past the end is an empty cell.
        let rows: Vec<usize> = chosen
            .iter()
            .map(|peer| peer.unwrap_or(usize::MAX))
            .collect();
        for (name, column) in own_columns(peers) {
            self.add(&format!("role_model_{name}"), column.take(&rows));
        }
        let changes = self.changes(peers.features(), |person| chosen[person]);
        self.add("changes", changes);
        let of = |part: fn(Move) -> f64| Column::floats(moves.iter().map(|best| best.map(part)));
        self.add("effort", of(|best| best.effort));
        self.add("reward", of(|best| best.reward));
    }

    /// Each person's features and score after their best move.
    pub fn improvement(&mut self, features: &[Vec<f64>], scores: &[f64]) {
        self.numbers("improved_score", scores);
        self.add("improved_features", self.changes(features, Some));
    }

    /// The names of the features in which each person differs from their row of `after`.
    fn changes(&self, after: &[Vec<f64>], row_of: impl Fn(usize) -> Option<usize>) -> Column {
        let names = self.people.roles().features.iter().map(|each| &each.name);
        let features = Vec::from_iter(itertools::izip!(names, self.people.features(), after));
        let longest = features.iter().map(|(name, ..)| name.len() + 2).sum();
        Column::texts((0..self.people.len()).map(|person| {
            let row = row_of(person)?;
            let mut names = String::with_capacity(longest);
            for (name, own, after) in &features {
                if own[person] != after[row] && !own[person].is_nan() {
                    names.push_str(name);
                    names.push_str(", ");
                }
            }
            names.truncate(names.len().checked_sub(2)?);
            Some(names)
        }))
    }

    pub fn finish(self) -> Result<Table, TableError> {
        let table = Table::new(self.columns)?;
        Ok(match self.weighting {
            Some(weighting) => weighting.mark(table),
            None => table,
        })
    }
}

/// The kept columns that came with the data, not those that a simulation added.
fn own_columns(people: &Population) -> impl Iterator<Item = (&str, &Column)> {
    let kept = people.roles().kept.iter();
    kept.filter(|name| !name.starts_with(PREFIX))
        .filter_map(|name| Some((name.as_str(), people.table().get(name)?)))
}
