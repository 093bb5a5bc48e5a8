//! Runs a program, and kills its whole process group on a timeout, an interruption or its own exit.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use super::{POLL_INTERVAL, ProgramError, Scratch, Termination, Timeout, sigcont::is_interrupted};
use effortlab_table::Value;

/// What any program needs to start, to find its libraries, and to keep to the GPUs and cores that it was given. These are not part of a key.
const BASIC_VARIABLES: &[&str] = &[
    "PATH",
    "HOME",
    "USER",
    "LANG",
    "LC_ALL",
    "TMPDIR",
    "LD_LIBRARY_PATH",
    "DYLD_LIBRARY_PATH",
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "CUDA_VISIBLE_DEVICES",
    "CUDA_DEVICE_ORDER",
    "ROCR_VISIBLE_DEVICES",
    "GPU_DEVICE_ORDINAL",
    "ZE_AFFINITY_MASK",
    "OMP_NUM_THREADS",
    "SYSTEMROOT",
    "SYSTEMDRIVE",
    "WINDIR",
    "COMSPEC",
    "PATHEXT",
    "TEMP",
    "TMP",
    "USERNAME",
    "USERPROFILE",
    "PROCESSOR_ARCHITECTURE",
    "PROCESSOR_ARCHITEW6432",
    "APPDATA",
    "LOCALAPPDATA",
];
/// How much of the end of a program's output is kept.
const MAX_LOG_BYTES: u64 = 64 << 10;

/// One run of a program.
pub struct Invocation<'a> {
    /// The program and its arguments.
    pub run: &'a [Value],
    /// The environment variables to pass on, beside the basic ones.
    pub env: &'a [String],
    /// How long it may take.
    pub timeout: Option<Timeout>,
    /// Whether the user has interrupted the run.
    pub cancelled: &'a (dyn Fn() -> bool + Sync),
}

impl Invocation<'_> {
    /// Runs the program in a scratch folder, and returns what it printed.
    pub fn run(&self, scratch: &Scratch) -> Result<String, ProgramError> {
        self.run_in(scratch.path(), None)
    }

    /// Runs the program in any folder, and returns all of its standard output.
    pub fn output(&self, folder: &Path) -> Result<Vec<u8>, ProgramError> {
        let fault = self.start_fault();
        let (mut file, mut printed) = (tempfile::tempfile().map_err(fault)?, Vec::new());
        self.run_in(
            &std::path::absolute(Path::new(".").join(folder)).map_err(fault)?,
            Some(&file),
        )?;
        (file.rewind().and_then(|()| file.read_to_end(&mut printed))).map_err(fault)?;
        Ok(printed)
    }

    pub(super) fn program(&self) -> String {
        self.run.first().map(Value::to_string).unwrap_or_default()
    }

    pub(super) fn start_fault(&self) -> impl Fn(io::Error) -> ProgramError + Copy {
        |cause| ProgramError::Start {
            program: self.program(),
            cause,
        }
    }

    /// Returns the log, which has the standard output too unless that goes to `stdout`.
    fn run_in(&self, folder: &Path, stdout: Option<&File>) -> Result<String, ProgramError> {
        let (program, fault) = (self.program(), self.start_fault());
        // The arguments, the environment and the output may hold secrets, so none is logged.
        let _span =
            tracing::info_span!(target: "effortlab::program", "program", name = %program).entered();
        if (self.cancelled)() {
            return Err(fault(io::ErrorKind::Interrupted.into()));
        }
        // A file rather than a pipe: it needs no draining, and a leftover child that holds it open cannot block us.
        let mut output = tempfile::tempfile().map_err(fault)?;
        let stdout = stdout.unwrap_or(&output).try_clone().map_err(fault)?;
        let child = (self.start(folder, [Stdio::null(), stdout.into()], &output)).map_err(fault)?;
        let started = Instant::now();
        tracing::debug!(target: "effortlab::program", %program, pid = child.id(), "started");
        let must_stop = || match self.timeout {
            _ if (self.cancelled)() => Some(Termination::Cancelled),
            Some(timeout) if started.elapsed() > timeout.0 => Some(Termination::TimedOut(timeout)),
            _ => None,
        };
        let (status, stopped) = platform::wait(child, &must_stop).map_err(fault)?;
        tracing::info!(target: "effortlab::program", %program, %status, seconds = started.elapsed().as_secs_f64(), "exited");
        let log = tail(&mut output).map_err(fault)?;
        // A program that catches the signal may exit with 0 and half its work done.
        let termination = stopped
            .or_else(|| is_interrupted(self.cancelled).then_some(Termination::Cancelled))
            .or_else(|| (!status.success()).then_some(Termination::Status(status)));
        match termination {
            Some(termination) => Err(ProgramError::Failed {
                program,
                termination,
                log,
            }),
            None => Ok(log),
        }
    }

    pub(super) fn start(
        &self,
        folder: &Path,
        [stdin, stdout]: [Stdio; 2],
        log: &File,
    ) -> io::Result<Child> {
        let program = self.program();
        // Systems differ in which folder a relative path starts from, so it is made absolute.
        let has_folder = program.contains(std::path::is_separator);
        let mut command = Command::new(match &*program {
            _ if has_folder => folder.join(program),
            // A virtual environment there has no `python3`, which would start another Python or the Store's stub.
            "python3" if cfg!(windows) => "python".into(),
            _ => program.into(),
        });
        command
            .args(self.run.iter().skip(1).map(Value::to_string))
            .current_dir(folder)
            .stdin(stdin)
            .stdout(stdout)
            .stderr(log.try_clone()?);
        // Clearing the environment instead would make the standard library fork, which is slower.
        for (name, _) in std::env::vars_os() {
            // Windows ignores the case of a variable's name.
            let is =
                |known: &str| name == known || (cfg!(windows) && name.eq_ignore_ascii_case(known));
            let declared = self.env.iter().map(String::as_str);
            if !declared.chain(BASIC_VARIABLES.iter().copied()).any(is) {
                command.env_remove(name);
            }
        }
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        // A script that was just written is busy while a child being started by another thread still holds it open.
        for _ in 0..20 {
            match command.spawn() {
                Err(error) if error.kind() == io::ErrorKind::ExecutableFileBusy => {
                    std::thread::sleep(POLL_INTERVAL)
                }
                started => return started,
            }
        }
        command.spawn()
    }
}

pub(super) fn tail(output: &mut File) -> io::Result<String> {
    let skipped = output.seek(SeekFrom::End(0))?.saturating_sub(MAX_LOG_BYTES);
    output.seek(SeekFrom::Start(skipped))?;
    let mut bytes = Vec::new();
    output.take(MAX_LOG_BYTES).read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    Ok(if skipped > 0 {
        format!("[{skipped} earlier bytes left out]\n{text}")
    } else {
        text.into_owned()
    })
}

#[cfg(unix)]
pub(super) mod platform {
    use std::io;
    use std::process::{Child, ExitStatus};
    use std::sync::mpsc::{self, RecvTimeoutError};
    use std::time::Duration;

    use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};

    use super::{POLL_INTERVAL, Termination};

    /// How long a program has to clean up between `SIGTERM` and `SIGKILL`.
    const GRACE: Duration = Duration::from_secs(1);

    /// Waits for the program while another thread watches for a reason to stop it, then ends its process group.
    pub fn wait(
        mut child: Child,
        must_stop: &(dyn Fn() -> Option<Termination> + Sync),
    ) -> io::Result<(ExitStatus, Option<Termination>)> {
        let group = Pid::from_child(&child);
        // Signalling fails only if the group is already gone.
        let signal = move |signal| kill_process_group(group, signal).unwrap_or_default();
        let (running, ended) = mpsc::channel::<()>();
        let stopped = std::thread::scope(|scope| {
            let watcher = scope.spawn(move || {
                while ended.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                    if let Some(reason) = must_stop() {
                        signal(Signal::TERM);
                        let _ = ended.recv_timeout(GRACE);
                        signal(Signal::KILL);
                        return Some(reason);
                    }
                }
                None
            });
            // The program is not reaped until the last signal is sent, so its id cannot pass to another process.
            let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
            let _ = rustix::io::retry_on_intr(|| waitid(WaitId::Pid(group), options));
            drop(running);
            watcher.join().unwrap_or(Some(Termination::Cancelled))
        });
        signal(Signal::KILL);
        Ok((child.wait()?, stopped))
    }
}

#[cfg(not(unix))]
pub(super) mod platform {
    use std::io;
    use std::process::{Child, Command, ExitStatus};
    use std::time::Duration;

    use super::{POLL_INTERVAL, Termination};

    /// Polls the program. There are no process groups here, so `taskkill` ends its tree where that exists.
    pub fn wait(
        mut child: Child,
        must_stop: &(dyn Fn() -> Option<Termination> + Sync),
    ) -> io::Result<(ExitStatus, Option<Termination>)> {
        let mut pause = Duration::from_millis(1);
        loop {
            if let Some(status) = child.try_wait()? {
                return Ok((status, None));
            }
            if let Some(reason) = must_stop() {
                let _ = Command::new("taskkill")
                    .args(["/T", "/F", "/PID", &child.id().to_string()])
                    .output();
                let _ = child.kill();
                return Ok((child.wait()?, Some(reason)));
            }
            std::thread::sleep(pause);
            pause = (pause * 2).min(POLL_INTERVAL);
        }
    }
}
