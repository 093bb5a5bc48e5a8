//! Runs a program, and kills its whole process group on a timeout, an interruption or its own exit.

use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Dependency, Environment, POLL_INTERVAL, ProgramError, Scratch, Supervisor};
use super::{Termination, Timeout, sigcont::is_interrupted, states::stamp, trail::Trail};
use effortlab_table::Value;

/// The variable that has the tracer in a Python write its report.
pub(super) const TRACE_VARIABLE: &str = "EFFORTLAB_TRACE";

/// A run waits for a program whose output it needs for its keys, so one that hangs would stall it.
const OUTPUT_TIMEOUT: Timeout = Timeout(Duration::from_secs(120));

/// One run of a program.
pub struct Invocation<'a> {
    /// The program and its arguments.
    pub run: &'a [Value],
    /// The environment variables to pass on, beside the basic ones.
    pub env: &'a [String],
    /// How long it may take.
    pub timeout: Option<Timeout>,
    pub supervisor: &'a Arc<Supervisor>,
}

fn program_of(run: &[Value]) -> String {
    run.first().map(Value::to_string).unwrap_or_default()
}

impl Invocation<'_> {
    /// Runs the program in a scratch folder.
    pub fn run(&self, scratch: &Arc<Scratch>) -> Result<(), ProgramError> {
        self.run_with(scratch, self.supervisor.is_debugged())
            .map(drop)
    }

    /// The same, but never in the foreground. It tells whether the program printed this text.
    pub(super) fn prints(&self, scratch: &Arc<Scratch>, text: &str) -> Result<bool, ProgramError> {
        let trail = self.run_with(scratch, false)?;
        let log = trail
            .reader()
            .map_err(ProgramError::at_start(&trail.program))?;
        let mut lines = BufReader::new(log).split(b'\n').map_while(Result::ok);
        Ok(lines.any(|line| String::from_utf8_lossy(&line).contains(text)))
    }

    /// Runs a program that belongs to no task in any folder, and returns all of its standard output.
    pub fn output(
        environment: &Environment,
        run: &[Value],
        env: &[String],
        folder: &Path,
    ) -> Result<Vec<u8>, ProgramError> {
        let trail = Trail::new(environment, &program_of(run))?;
        let fault = ProgramError::at_start(&trail.program);
        let (mut file, mut printed) = (tempfile::tempfile().map_err(fault)?, Vec::new());
        let folder = std::path::absolute(Path::new(".").join(folder)).map_err(fault)?;
        let mut command = environment.command(&trail.program, &folder, env)?;
        command
            .args(run.iter().skip(1).map(Value::to_string))
            .stdin(Stdio::null());
        command
            .stdout(file.try_clone().map_err(fault)?)
            .stderr(trail.writer().map_err(fault)?);
        let child = spawn(&mut command, false).map_err(fault)?;
        wait(child, &trail, Some(OUTPUT_TIMEOUT), &|| false)?;
        (file.rewind().and_then(|()| file.read_to_end(&mut printed))).map_err(fault)?;
        Ok(printed)
    }

    fn run_with(&self, scratch: &Arc<Scratch>, is_foreground: bool) -> Result<Trail, ProgramError> {
        let (supervisor, (mut command, trail)) = (self.supervisor, self.prepare(scratch)?);
        let fault = ProgramError::at_start(&trail.program);
        if !is_foreground {
            command
                .stdin(Stdio::null())
                .stdout(trail.writer().map_err(fault)?);
            command.stderr(trail.writer().map_err(fault)?);
        }
        let child = spawn(&mut command, is_foreground).map_err(fault)?;
        let must_stop = || {
            supervisor.stream(&trail, false);
            supervisor.cancelled()
        };
        let ended = wait(
            child,
            &trail,
            self.timeout.filter(|_| !is_foreground),
            &must_stop,
        );
        supervisor.collect(&trail);
        ended.inspect_err(|_| supervisor.failed_in(scratch))?;
        Ok(trail)
    }

    /// The command, and the trail that it will leave. The executable and the files that its arguments name become dependencies.
    pub(super) fn prepare(&self, scratch: &Scratch) -> Result<(Command, Trail), ProgramError> {
        let (program, environment) = (program_of(self.run), &self.supervisor.environment);
        if self.supervisor.cancelled() {
            return Err(ProgramError::at_start(&program)(
                io::ErrorKind::Interrupted.into(),
            ));
        }
        let mut trail = Trail::new(environment, &program)?;
        let arguments = Vec::from_iter(self.run.iter().skip(1).map(Value::to_string));
        // A relative path can lead only to the program's own folder, whose files are in the key.
        let values = arguments.iter().map(|word| {
            word.split_once('=')
                .filter(|_| word.starts_with('-'))
                .map_or(&**word, |(_, value)| value)
        });
        let files = values
            .map(Path::new)
            .filter(|path| path.is_absolute() && path.is_file());
        trail.named = files.map(|path| (path.to_owned(), stamp(path))).collect();
        if Path::new(&program).is_absolute() || !program.contains(std::path::is_separator) {
            self.supervisor
                .depend_now_on(Dependency::Executable(program.clone()));
        }
        let mut command = environment.command(&program, scratch.path(), self.env)?;
        command.args(arguments).env(
            TRACE_VARIABLE,
            trail.tracer_settings(environment, scratch.path()),
        );
        Ok((command, trail))
    }
}

/// Starts a program, in a process group of its own unless it is to read the terminal.
pub(super) fn spawn(command: &mut Command, is_foreground: bool) -> io::Result<Child> {
    if !is_foreground {
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(command, 0);
    }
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

fn wait(
    child: Child,
    trail: &Trail,
    timeout: Option<Timeout>,
    cancelled: &(dyn Fn() -> bool + Sync),
) -> Result<(), ProgramError> {
    let (program, started) = (&trail.program, Instant::now());
    // The arguments, the environment and the output may hold secrets, so none is logged.
    let _span =
        tracing::info_span!(target: "effortlab::program", "program", name = %program).entered();
    tracing::debug!(target: "effortlab::program", %program, pid = child.id(), "started");
    let must_stop = || match timeout {
        _ if cancelled() => Some(Termination::Cancelled),
        Some(timeout) if started.elapsed() > timeout.0 => Some(Termination::TimedOut(timeout)),
        _ => None,
    };
    let (status, stopped) =
        platform::wait(child, &must_stop).map_err(ProgramError::at_start(program))?;
    tracing::info!(target: "effortlab::program", %program, %status, seconds = started.elapsed().as_secs_f64(), "exited");
    // A program that catches the signal may exit with 0 and half its work done.
    let termination = stopped
        .or_else(|| is_interrupted(cancelled).then_some(Termination::Cancelled))
        .or_else(|| (!status.success()).then_some(Termination::Status(status)));
    termination.map_or(Ok(()), |termination| {
        Err(ProgramError::Failed {
            program: program.clone(),
            termination,
            log: trail.tail(),
        })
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
    pub const GRACE: Duration = Duration::from_secs(1);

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

    /// Whether the program has ended. It is not reaped.
    pub fn has_exited(child: &mut Child) -> bool {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT | WaitIdOptions::NOHANG;
        !matches!(
            waitid(WaitId::Pid(Pid::from_child(child)), options),
            Ok(None)
        )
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

    pub fn has_exited(child: &mut Child) -> bool {
        !matches!(child.try_wait(), Ok(None))
    }
}
