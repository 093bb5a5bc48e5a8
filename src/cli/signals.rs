//! Ctrl-C, `SIGTERM` and `SIGHUP`. Each asks the command to stop, which ends its programs and keeps its finished tasks.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use signal_hook::{consts::TERM_SIGNALS, flag};

use super::Exit;

pub const INTERRUPTED: &str =
    "interrupted; finished tasks are kept, and the next run goes on from them";

/// How long an interrupted command may take to stop. The engine gives up on its tasks well before.
const STOP_WAIT: Duration = Duration::from_secs(5);

static CANCEL: OnceLock<Arc<AtomicBool>> = OnceLock::new();

/// Set while there may be jobs on a cluster, which must be cancelled however long that takes.
pub static HAS_JOBS: AtomicBool = AtomicBool::new(false);

/// Set by the first signal. A second Ctrl-C or `SIGTERM` exits at once, which cannot corrupt the store.
pub fn cancel_flag() -> Arc<AtomicBool> {
    let install = || {
        let cancel = Arc::new(AtomicBool::new(false));
        for &signal in TERM_SIGNALS {
            let code = Exit::Interrupted as i32;
            drop(flag::register_conditional_shutdown(
                signal,
                code,
                Arc::clone(&cancel),
            ));
            drop(flag::register(signal, Arc::clone(&cancel)));
        }
        #[cfg(unix)]
        {
            use signal_hook::consts::{SIGCONT, SIGHUP};
            drop(flag::register(
                SIGCONT,
                Arc::clone(&effortlab_pipeline::program::SIGCONT_RECEIVED),
            ));
            // A closing terminal sends this twice, so a second one must not cut short the ending of programs.
            if !is_ignored(SIGHUP) {
                drop(flag::register(SIGHUP, Arc::clone(&cancel)));
            }
        }
        cancel
    };
    Arc::clone(CANCEL.get_or_init(install))
}

/// Whether the process was started with the signal ignored, as `nohup` does.
#[cfg(unix)]
#[allow(unsafe_code)]
fn is_ignored(signal: i32) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only writes the present one to it.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

/// Whether our parent is the process that `EFFORTLAB_CALLER` names, as the Python package does. Its end interrupts the command.
fn is_child_of_caller() -> bool {
    #[cfg(unix)]
    return std::env::var("EFFORTLAB_CALLER")
        .is_ok_and(|id| id == std::os::unix::process::parent_id().to_string());
    #[cfg(not(unix))]
    return false;
}

/// The command's exit code, or `None` if it was interrupted and has not stopped in time.
pub fn wait_for(command: &Receiver<Exit>) -> Option<Exit> {
    let (mut interrupted, has_caller) = (None, is_child_of_caller());
    while interrupted.is_none_or(|since: Instant| since.elapsed() < STOP_WAIT) {
        match command.recv_timeout(Duration::from_millis(100)) {
            Ok(exit) => return Some(exit),
            Err(RecvTimeoutError::Disconnected) => return Some(Exit::Failed),
            Err(RecvTimeoutError::Timeout) => {
                if has_caller && !is_child_of_caller() {
                    cancel_flag().store(true, Ordering::Relaxed);
                }
                let is_set = |flag: &AtomicBool| flag.load(Ordering::Relaxed);
                let is_due = CANCEL.get().is_some_and(|flag| is_set(flag)) && !is_set(&HAS_JOBS);
                interrupted = is_due.then(|| interrupted.unwrap_or_else(Instant::now));
            }
        }
    }
    None
}
