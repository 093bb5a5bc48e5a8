//! Tells a program that ended from one that was ended together with us.
//!
//! Slurm ends a job by signalling its processes one by one, so a program can be gone before our own `SIGTERM`
//! arrives. It would then seem to have failed or, if it exits with 0, to have finished with half its work done.
//! But Slurm first sends every process `SIGCONT`. After that signal, an ending counts only once a wait has
//! brought no interruption. A run that was merely suspended loses that wait, once.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

/// Slurm's two signals are milliseconds apart; the rest allows for a node under load.
const WAIT: Duration = Duration::from_secs(3);

/// For the handler of `SIGCONT` to set.
pub static FOREWARNED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// Whether the run is interrupted, or turns out to be after a forewarning.
pub(super) fn is_interrupted(cancelled: &dyn Fn() -> bool) -> bool {
    // Shared, because the first program to end takes the flag.
    static DOUBT_ENDS: Mutex<Option<Instant>> = Mutex::new(None);
    let doubt_ends = {
        let mut end = DOUBT_ENDS.lock().unwrap_or_else(PoisonError::into_inner);
        if FOREWARNED.swap(false, Ordering::Relaxed) {
            *end = Some(Instant::now() + WAIT);
        }
        *end
    };
    while !cancelled() && doubt_ends.is_some_and(|end| Instant::now() < end) {
        std::thread::sleep(super::process::CHECK_EVERY);
    }
    cancelled()
}
