//! Plans, keys, scheduling and executors. It knows no stage kind by name, and nothing of fairness.

mod cached;
mod columns;
mod download;
mod event;
pub mod explain;
mod key;
mod memory;
mod outcome;
pub mod plan;
mod pool;
mod request;
mod run;
mod schedule;
pub mod share;
pub mod slurm;
mod sources;

pub use event::{Event, Observer};
pub use key::{Change, KeyInputs};
pub use outcome::{Outcome, Skip, Status};
pub use plan::{Gathering, OutputRef, Plan, TaskId};
pub use pool::STACK_BYTES;
pub use run::{Options, Reuse, Run};
