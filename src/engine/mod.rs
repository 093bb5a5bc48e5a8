//! Plans, keys, scheduling and executors. It knows no stage kind by name, and nothing of fairness.

mod columns;
mod crew;
mod download;
mod event;
pub mod explain;
mod key;
mod memory;
mod order;
mod outcome;
pub mod plan;
mod run;
mod schedule;
pub mod share;
pub mod slurm;
mod sources;
mod survey;

pub use crew::STACK_BYTES;
pub use event::{Event, Observer};
pub use key::{Change, Ingredients};
pub use outcome::{Outcome, Skip, Status};
pub use plan::{Gathering, OutputRef, Plan, TaskId};
pub use run::{Options, Reuse, Run};
