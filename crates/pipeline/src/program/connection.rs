//! A process that keeps running, and answers one message after another.
//!
//! | from | line | followed by |
//! |---|---|---|
//! | effortlab | `N …` | as many parts as there are numbers, of those lengths |
//! | the process | `effortlab reply N …` | the same |
//!
//! Whatever else it prints goes to its log. It exits when its input ends.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use bytes::Bytes;
use itertools::Itertools;

use super::process::{platform, spawn};
use super::{POLL_INTERVAL, ProgramError, Supervisor, Termination, Timeout};
use super::{sigcont::is_interrupted, trail::Trail};

pub(super) const READY: &str = "effortlab ready";
const REPLY: &str = "effortlab reply ";

/// How long a process has to exit by itself once its input has ended.
const EXIT_WAIT: Duration = Duration::from_secs(2);
const MAX_LINE_BYTES: u64 = 1 << 20;
const MAX_PART_BYTES: u64 = 64 << 30;

/// A process that leads a group of its own.
pub(super) trait Process: Send {
    fn has_exited(&mut self) -> bool;
    /// Stops what is left of the group, and gives the process's status.
    fn stop(self: Box<Self>) -> Option<ExitStatus>;
}

impl Process for Child {
    fn has_exited(&mut self) -> bool {
        platform::has_exited(self)
    }

    fn stop(self: Box<Self>) -> Option<ExitStatus> {
        Some(
            platform::wait(*self, &|| Some(Termination::Cancelled))
                .ok()?
                .0,
        )
    }
}

/// Waits for a process to exit, and tells whether it did in time.
pub(super) fn exits_within(process: &mut dyn Process, limit: Duration) -> bool {
    let started = Instant::now();
    while !process.has_exited() {
        if started.elapsed() > limit {
            return false;
        }
        std::thread::sleep(
            (started.elapsed() / 8).clamp(Duration::from_micros(500), POLL_INTERVAL),
        );
    }
    true
}

/// When the clock started, and the time allowed.
pub(super) type Deadline = Option<(Instant, Timeout)>;

pub(super) struct Connection {
    process: Option<Box<dyn Process>>,
    /// Threads do the writing and reading, so that a pipe which nobody serves cannot outlast a time limit.
    requests: Option<mpsc::Sender<Vec<Bytes>>>,
    replies: mpsc::Receiver<io::Result<Vec<Bytes>>>,
    pub trail: Trail,
}

impl Connection {
    /// Starts a program that speaks on its standard input and output.
    pub fn start(
        command: &mut Command,
        trail: Trail,
        is_debugged: bool,
    ) -> Result<Self, ProgramError> {
        let program = trail.program.clone();
        let fault = ProgramError::at_start(&program);
        if !is_debugged {
            command.stderr(trail.writer().map_err(fault)?);
        }
        let mut child =
            spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()), false).map_err(fault)?;
        let pipes = child.stdin.take().zip(child.stdout.take());
        let (requests, replies) = pipes.ok_or_else(|| fault(io::ErrorKind::BrokenPipe.into()))?;
        Self::new(Box::new(child), requests, replies, trail).map_err(fault)
    }

    pub fn new(
        process: Box<dyn Process>,
        mut input: impl Write + Send + 'static,
        output: impl Read + Send + 'static,
        trail: Trail,
    ) -> io::Result<Self> {
        let ((requests, unsent), (received, replies)) =
            (mpsc::channel::<Vec<Bytes>>(), mpsc::channel());
        let this = Self {
            process: Some(process),
            requests: Some(requests),
            replies,
            trail,
        };
        let (mut output, mut log) = (BufReader::new(output), this.trail.writer()?);
        std::thread::Builder::new().spawn(move || {
            unsent.into_iter().try_for_each(|parts| {
                input.write_all((parts.iter().map(Bytes::len).join(" ") + "\n").as_bytes())?;
                parts.iter().try_for_each(|part| input.write_all(part))
            })
        })?;
        std::thread::Builder::new().spawn(move || {
            loop {
                let reply = read_reply(&mut output, &mut log);
                let is_last = reply.is_err();
                if received.send(reply).is_err() || is_last {
                    break;
                }
            }
        })?;
        Ok(this)
    }

    /// Sends a message, and waits for the answer. After an error the process is gone.
    pub fn exchange(
        &mut self,
        parts: Vec<Bytes>,
        deadline: Deadline,
        supervisor: &Supervisor,
    ) -> Result<Vec<Bytes>, ProgramError> {
        drop(self.requests.as_ref().map(|requests| requests.send(parts)));
        let mut exited: Option<Instant> = None;
        let cause = loop {
            match self.replies.recv_timeout(POLL_INTERVAL) {
                Ok(Ok(reply)) => return Ok(reply),
                Ok(Err(cause)) => break cause,
                Err(RecvTimeoutError::Disconnected) => break io::Error::other("its output ended"),
                Err(RecvTimeoutError::Timeout) => supervisor.stream(&self.trail, false),
            }
            let stopped = match deadline {
                _ if supervisor.cancelled() => Some(Termination::Cancelled),
                Some((since, limit)) if since.elapsed() > limit.0 => {
                    Some(Termination::TimedOut(limit))
                }
                _ => None,
            };
            if let Some(termination) = stopped {
                self.end(Duration::ZERO);
                return Err(self.failure(termination));
            }
            // A child of its own may keep its output open. A reply that it wrote last gets a moment to arrive.
            if self
                .process
                .as_mut()
                .is_none_or(|process| process.has_exited())
                && exited.get_or_insert_with(Instant::now).elapsed() > EXIT_WAIT / 4
            {
                break io::Error::other("it ended");
            }
        };
        let termination = match self.end(EXIT_WAIT) {
            _ if is_interrupted(&|| supervisor.cancelled()) => Termination::Cancelled,
            Some(status) if !status.success() => Termination::Status(status),
            _ => Termination::NoReply(cause),
        };
        Err(self.failure(termination))
    }

    /// Ends the input, and then the process. Its status is given if it exited by itself.
    fn end(&mut self, patience: Duration) -> Option<ExitStatus> {
        self.requests = None;
        let mut process = self.process.take()?;
        let has_exited = exits_within(&mut *process, patience);
        process.stop().filter(|_| has_exited)
    }

    /// The same process with a new trail, for another task, unless it has ended.
    pub fn hand_on(&mut self, trail: Trail) -> Option<Self> {
        let (process, requests) = (self.process.take()?, self.requests.take());
        let replies = std::mem::replace(&mut self.replies, mpsc::channel().1);
        Some(Self {
            process: Some(process),
            requests,
            replies,
            trail,
        })
    }

    pub fn close(&mut self) {
        self.end(EXIT_WAIT);
    }

    fn failure(&self, termination: Termination) -> ProgramError {
        ProgramError::Failed {
            program: self.trail.program.clone(),
            termination,
            log: self.trail.tail(),
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.close();
    }
}

fn read_reply(output: &mut impl BufRead, log: &mut File) -> io::Result<Vec<Bytes>> {
    loop {
        let mut line = Vec::new();
        if output.take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? == 0 {
            return Err(io::Error::other("its output ended"));
        }
        // An earlier print may have left its line unfinished.
        let text = String::from_utf8_lossy(&line);
        let Some((_, lengths)) = text.rsplit_once(REPLY) else {
            log.write_all(text.replace(READY, "").trim_start_matches('\n').as_bytes())?;
            continue;
        };
        let read_part = |length: &str| {
            let length = length
                .parse()
                .ok()
                .filter(|length| *length <= MAX_PART_BYTES);
            let length = length.ok_or_else(|| {
                io::Error::other("the line before it has no length of at most 64 GiB")
            })?;
            let mut part = Vec::new();
            match output.take(length).read_to_end(&mut part)? as u64 == length {
                true => Ok(Bytes::from(part)),
                false => Err(io::Error::other("its output ended within one")),
            }
        };
        return lengths.trim().split(' ').map(read_part).collect();
    }
}
