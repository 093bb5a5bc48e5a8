//! The user's own Python, run by warm workers. `python/effortlab/_worker` is the other side.

mod call;
#[cfg(target_os = "linux")]
mod fork;
mod idle;
mod launch;
mod pickle;
#[cfg(target_os = "linux")]
mod pool;
mod worker;

pub use call::{Call, Code};
pub(super) use idle::Idle;
pub use pickle::{Pickle, has_pickle, pickle_in, with_pickle};
pub use worker::{Question, Worker};

#[cfg(target_os = "linux")]
pub(super) use pool::Pool;

/// Only on Linux is it safe to fork a process that has loaded numerical libraries. Elsewhere each worker starts afresh.
#[cfg(not(target_os = "linux"))]
#[derive(Default)]
pub(super) struct Pool;

#[cfg(not(target_os = "linux"))]
impl Pool {
    fn fork(&self, _: &Code, _: &super::Supervisor) -> Option<super::connection::Connection> {
        None
    }
}
