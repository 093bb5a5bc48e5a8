//! The state of the repository in which a run starts.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::{thread::JoinHandle, time::Duration};

/// A run that has nothing to do is over by then, and never starts git.
const PATIENCE: Duration = Duration::from_millis(500);

/// The commit, and whether the tree is clean.
type State = Option<(String, bool)>;

/// Asks git early in a long run, since its user may commit before it ends.
pub struct Probe {
    wanted: Sender<()>,
    thread: Option<JoinHandle<State>>,
}

impl Probe {
    pub fn start(pipeline: &Path) -> Self {
        let (wanted, asked) = mpsc::channel();
        let pipeline = PathBuf::from(pipeline);
        let ask = move || {
            (asked.recv_timeout(PATIENCE) != Err(RecvTimeoutError::Disconnected))
                .then(|| state(&pipeline))?
        };
        Self {
            wanted,
            thread: std::thread::Builder::new().spawn(ask).ok(),
        }
    }

    pub fn finish(self) -> State {
        let _ = self.wanted.send(());
        self.thread?.join().ok()?
    }
}

/// A file that git does not track makes the tree unclean only if it is the pipeline.
fn state(pipeline: &Path) -> State {
    let folder = Path::new(".").join(pipeline.parent()?);
    let git = |arguments: &[&str]| {
        let mut command = Command::new("git");
        command
            .args(["--no-optional-locks", "--literal-pathspecs"])
            .args(arguments);
        let output = command
            .current_dir(&folder)
            .stdin(Stdio::null())
            .output()
            .ok()?;
        output
            .status
            .success()
            .then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
    };
    let revision = git(&["rev-parse", "--verify", "HEAD"])?;
    let is_tracked = git(&[
        "ls-files",
        "--error-unmatch",
        "--",
        pipeline.file_name()?.to_str()?,
    ])
    .is_some();
    Some((
        revision,
        is_tracked && git(&["status", "--porcelain", "--untracked-files=no"])?.is_empty(),
    ))
}
