//! The `recode` setting of a draft.

use itertools::Itertools;

use crate::yaml::{Block, quoted};
use effortlab_table::{Column, Value, distinct::Distinct};
use effortlab_text::listing::listing;

/// The entries of `recode`, which several guesses add to.
#[derive(Default)]
pub struct Recodes {
    pub block: Block,
    pub is_used: bool,
}

impl Recodes {
    /// Replaces values of a column with others, which are YAML.
    pub fn add<'a>(&mut self, name: &str, pairs: impl Iterator<Item = (Value, &'a str)>) {
        let mut pairs = pairs.map(|(old, new)| format!("{}: {new}", quoted(&old.to_string())));
        self.block
            .line(format!("  {}: {{{}}}", quoted(name), pairs.join(", ")));
        self.is_used = true;
    }

    /// Makes special codes missing, and gives how many cells have one.
    pub fn blank(&mut self, name: &str, column: &Column, codes: &[Value], decides: bool) -> usize {
        if codes.is_empty() {
            return 0;
        }
        let distinct = Distinct::of(column);
        let cells = distinct
            .per_row(&distinct.places_in(codes))
            .flatten()
            .flatten()
            .count();
        let text = format!(
            "in `{name}`, special codes are read as no value: {}, in {cells} of {} rows",
            listing(codes),
            column.len()
        );
        if decides {
            self.block.guess(text)
        } else {
            self.block.remark(text)
        }
        self.add(name, codes.iter().map(|code| (code.clone(), "null")));
        cells
    }
}
