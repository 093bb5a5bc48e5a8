//! Distinguishes a program that exited by itself from one that was killed along with this process.
//!
//! Slurm ends a job by signalling its processes one by one, so a program can exit before our own `SIGTERM`
//! arrives. It would then seem to have failed or, if it exits with 0, to have finished with half its work done.
//! But Slurm first sends every process `SIGCONT`. After that signal, a program's exit is accepted only if no
//! interruption follows within `WAIT`. A run that was merely suspended and resumed is delayed by that, once.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

/// Slurm's two signals are milliseconds apart; the rest allows for a node under load.
const WAIT: Duration = Duration::from_secs(3);

/// For the handler of `SIGCONT` to set.
pub static SIGCONT_RECEIVED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// Whether the run is interrupted, waiting a little for that if `SIGCONT` was received.
pub(super) fn is_interrupted(cancelled: &dyn Fn() -> bool) -> bool {
    // Shared, because the first program to exit clears the flag.
    static DEADLINE: Mutex<Option<Instant>> = Mutex::new(None);
    let deadline = {
        let mut end = DEADLINE.lock().unwrap_or_else(PoisonError::into_inner);
        if SIGCONT_RECEIVED.swap(false, Ordering::Relaxed) {
            *end = Some(Instant::now() + WAIT);
        }
        *end
    };
    while !cancelled() && deadline.is_some_and(|end| Instant::now() < end) {
        std::thread::sleep(super::POLL_INTERVAL);
    }
    cancelled()
}
