//! Algorithmic recourse: the move within a budget that raises a score most, and the least move that
//! gets somebody accepted.
//!
//! Moves are measured in units of budget: a feature's change divided by its `unit`.
//!
//! | score function | method | exact |
//! |---|---|---|
//! | linear | `linear`: closed form, or branch and bound for whole steps under L1 and L2 | yes, unless that search is cut short |
//! | any, with few whole-step moves | `exhaustive`: try them all | yes |
//! | trees | the module `ensemble` | yes, within a limit of work |
//! | differentiable | `gradient_ascent`: projected gradient ascent | no |
//! | black box | `coordinate_search`: one feature at a time, and joint moves, on a grid | no |

mod action;
mod best_move;
mod candidates;
mod coordinate_search;
mod exhaustive;
mod gradient_ascent;
mod least_effort;
mod linear;
mod query;
mod score_fn;
#[cfg(test)]
mod tests;

use action::Bounds;
pub use action::{Action, ActionSet, Norm, affords};
pub use least_effort::LARGEST_BUDGET;
pub use query::{Certainty, Move, Query};
pub use score_fn::{ScoreFn, Shape, StartPoints};
