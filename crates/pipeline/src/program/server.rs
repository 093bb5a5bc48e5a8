//! A program that keeps running, and answers one table after another over its standard input and output.
//!
//! | from | line | followed by |
//! |---|---|---|
//! | the program, once | `effortlab ready` | |
//! | effortlab | `N` | N bytes: an Arrow IPC stream |
//! | the program | `effortlab reply N` | the same |
//!
//! Whatever else it prints goes to its log. It exits when its input ends.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{ChildStdin, ChildStdout, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::process::{platform, tail};
use super::{Invocation, ProgramError, Scratch, Termination, Timeout};
use effortlab_table::read::{self, ReadOptions};
use effortlab_table::{Table, ipc};

const READY: &str = "effortlab ready";
const REPLY: &str = "effortlab reply ";

/// How long a program has to exit by itself once its input has ended.
const EXIT_WAIT: Timeout = Timeout(Duration::from_secs(2));
const MAX_LINE_BYTES: u64 = 1 << 20;
const MAX_REPLY_BYTES: u64 = 1 << 30;

/// When the clock started, and the time allowed.
type Deadline = Arc<Mutex<Option<(Instant, Timeout)>>>;

/// How the program ended, and why if it was stopped.
type Ended = (ExitStatus, Option<Termination>);

#[derive(Debug)]
pub struct Server {
    program: String,
    requests: Option<ChildStdin>,
    replies: BufReader<ChildStdout>,
    log: File,
    timeout: Option<Timeout>,
    deadline: Deadline,
    /// Waits for the program, and ends it at the deadline or on Ctrl-C.
    supervisor: Option<JoinHandle<io::Result<Ended>>>,
    _folder: Scratch,
}

impl Server {
    /// Whether a program that printed this is one.
    pub fn is_announced(log: &str) -> bool {
        log.contains(READY)
    }

    pub fn start(
        invocation: &Invocation,
        folder: Scratch,
        cancel: &Arc<AtomicBool>,
    ) -> Result<Self, ProgramError> {
        let fault = invocation.start_fault();
        let log = tempfile::tempfile().map_err(fault)?;
        let mut child = (invocation.start(folder.path(), [Stdio::piped(), Stdio::piped()], &log))
            .map_err(fault)?;
        let (requests, replies) = (child.stdin.take(), child.stdout.take());
        let deadline = Deadline::default();
        let (cancel, watched) = (Arc::clone(cancel), Arc::clone(&deadline));
        let must_stop = move || match *watched.lock().unwrap_or_else(PoisonError::into_inner) {
            _ if cancel.load(Ordering::Relaxed) => Some(Termination::Cancelled),
            Some((since, timeout)) if since.elapsed() > timeout.0 => {
                Some(Termination::TimedOut(timeout))
            }
            _ => None,
        };
        Ok(Self {
            program: invocation.program(),
            supervisor: Some(std::thread::spawn(move || {
                platform::wait(child, &must_stop)
            })),
            requests,
            replies: BufReader::new(
                replies.ok_or_else(|| fault(io::ErrorKind::BrokenPipe.into()))?,
            ),
            log,
            timeout: invocation.timeout,
            deadline,
            _folder: folder,
        })
    }

    /// Sends a table, and waits for the answer. After an error the program is gone.
    pub fn ask(&mut self, table: &Table) -> Result<Table, ProgramError> {
        let request = ipc::encode(table).map_err(|error| self.failure(io::Error::other(error)))?;
        set(&self.deadline, self.timeout);
        let (requests, deadline) = (&mut self.requests, &self.deadline);
        let (replies, log) = (&mut self.replies, &mut self.log);
        // The program may print before it has read everything, so neither side waits for the other.
        let reply = std::thread::scope(|scope| {
            scope.spawn(|| {
                let requests = requests.as_mut()?;
                (writeln!(requests, "{}", request.len())
                    .and_then(|()| requests.write_all(&request)))
                .ok()
            });
            read_reply(replies, log).inspect_err(|_| set(deadline, Some(EXIT_WAIT)))
        });
        set(&self.deadline, None);
        let reply = reply.map_err(|error| self.failure(error))?;
        match read::read(reply.into(), &ReadOptions::default()) {
            Ok((table, _)) => Ok(table),
            Err(cause) => Err(ProgramError::BadOutput {
                name: "reply".to_owned(),
                cause: cause.into(),
            }),
        }
    }

    fn end(&mut self) -> Option<Ended> {
        self.requests = None;
        set(&self.deadline, Some(EXIT_WAIT));
        self.supervisor.take()?.join().ok()?.ok()
    }

    fn failure(&mut self, cause: io::Error) -> ProgramError {
        let termination = match self.end() {
            Some((_, Some(Termination::Cancelled))) => Termination::Cancelled,
            Some((_, Some(Termination::TimedOut(limit)))) if Some(limit) == self.timeout => {
                Termination::TimedOut(limit)
            }
            Some((status, None)) if !status.success() => Termination::Status(status),
            _ => Termination::NoReply(cause),
        };
        ProgramError::Failed {
            program: self.program.clone(),
            termination,
            log: tail(&mut self.log).unwrap_or_default(),
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.end();
    }
}

fn set(deadline: &Deadline, timeout: Option<Timeout>) {
    *deadline.lock().unwrap_or_else(PoisonError::into_inner) =
        timeout.map(|timeout| (Instant::now(), timeout));
}

fn read_reply(replies: &mut impl BufRead, log: &mut File) -> io::Result<Vec<u8>> {
    loop {
        let mut line = Vec::new();
        if replies.take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? == 0 {
            return Err(io::Error::other("its output ended"));
        }
        // An earlier print may have left its line unfinished.
        let text = String::from_utf8_lossy(&line);
        let Some((_, length)) = text.rsplit_once(REPLY) else {
            log.write_all(text.replace(READY, "").trim_start_matches('\n').as_bytes())?;
            continue;
        };
        let length = length
            .trim()
            .parse()
            .ok()
            .filter(|length| *length <= MAX_REPLY_BYTES);
        let length = length
            .ok_or_else(|| io::Error::other("the line before it has no length of at most 1 GiB"))?;
        let mut reply = Vec::new();
        return match replies.take(length).read_to_end(&mut reply)? as u64 == length {
            true => Ok(reply),
            false => Err(io::Error::other("its output ended within one")),
        };
    }
}
