//! Doubts: findings that could make a result wrong, each with a name and a cure.
//!
//! A doubt stops the work that it bears on, unless the pipeline allows it by its name, with a reason.

mod allow;
mod name;

use std::fmt;

pub use allow::{Allow, Reason, Standing};
pub use name::DoubtName;

/// One finding, as it is raised.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Doubt {
    pub name: DoubtName,
    /// The cause.
    pub message: String,
    /// The line or the step that settles it.
    pub cure: String,
}

impl DoubtName {
    /// A doubt of this name.
    pub fn doubt(self, message: impl Into<String>, cure: impl Into<String>) -> Doubt {
        Doubt {
            name: self,
            message: message.into(),
            cure: cure.into(),
        }
    }

    /// How to allow the doubt, if a pipeline can.
    pub fn allow_hint(self) -> Option<String> {
        let hint = || format!("if this is meant, add `allow: {{{self}: REASON}}`");
        self.can_be_allowed().then(hint)
    }
}

/// One line: the cause, the cure and how to allow it.
impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}; {}", self.message, self.cure)?;
        self.name
            .allow_hint()
            .iter()
            .try_for_each(|hint| write!(f, "; {hint}"))
    }
}
