//! Plans, keys, scheduling and executors. It knows no stage kind by name, and nothing of fairness.

mod batch;
mod cached;
mod columns;
mod debug;
mod dependencies;
mod download;
mod event;
mod execute;
pub mod explain;
mod fingerprint;
mod inventory;
mod key;
mod memory;
mod options;
mod outcome;
pub mod plan;
mod pool;
mod private_rows;
pub mod replay;
mod request;
mod restore;
mod rounds;
mod run;
mod scheduler;
pub mod share;
pub mod slurm;
mod sources;

pub use event::{Event, Observer};
pub use inventory::{Archived, Inventory, PrivateFile, Results};
pub use key::{Change, KeyInputs};
pub use options::{Options, Reuse, SlurmSettings};
pub use outcome::{Outcome, Skip, Status};
pub use plan::privacy::WITHHELD;
pub use plan::{Gathering, OutputRef, Plan, TaskId};
pub use pool::STACK_BYTES;
pub use run::Run;
