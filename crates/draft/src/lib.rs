//! Drafts a commented pipeline that audits a user's table, for `effortlab init --from`.

mod audit;
mod codes;
mod columns;
mod features;
mod groups;
mod names;
mod outcome;
mod recodes;
mod report;
mod request;
mod stages;
mod stated;
mod yaml;

pub use request::{Request, Settings};
pub use stages::draft;

use yaml::Block;

/// The share of the rows that a model trained here is measured on.
const HELD_OUT: f64 = 0.3;

/// A pipeline's text, and the guesses in it that change what the results mean.
#[derive(Default)]
pub struct Draft {
    /// The YAML.
    pub text: String,
    /// What the user should look over.
    pub assumptions: Vec<String>,
    is_confirmed: bool,
}

impl Draft {
    fn stage(&mut self, name: &str, kind: &str, block: Block) {
        self.text += &(block.stage(name, kind, self.is_confirmed) + "\n");
        self.assumptions.extend(block.remarks);
    }
}
