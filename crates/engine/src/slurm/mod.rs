//! Running tasks as Slurm job arrays. Slurm does all the scheduling; this only submits, watches and retries.
//!
//! The driver writes each job a file of work items, in a folder of the store that every node sees.
//! The worker stores its results as any run does and appends a line per task to a file that the driver reads.
//! So finished work survives the driver, and nothing depends on Slurm's accounting.

mod batch;
mod commands;
mod driver;
mod state;
mod submit;
mod throttle;
pub mod worker;

pub(super) use driver::Driver;
