//! Servers that a test starts on the loopback address, and that end with it.

pub mod azure;
pub mod s3;
#[cfg(unix)]
pub mod slurm;
pub mod web;

use std::{
    net::TcpListener,
    process::{Child, Command, Stdio},
    sync::atomic::{AtomicU16, Ordering},
};

/// A process that is ended, by its id, when this is dropped.
pub struct Daemon(Child);

impl Daemon {
    #[track_caller]
    pub fn start(command: &mut Command) -> Self {
        let started = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let program = command.get_program().display();
        Self(started.unwrap_or_else(|error| panic!("cannot start {program}: {error}")))
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A loopback port that nothing listens on. It is given out once, and lies below those that the system
/// hands to other tests' servers, so it stays free.
pub fn free_port() -> u16 {
    static TAKEN: AtomicU16 = AtomicU16::new(0);
    let first = 20_000 + (std::process::id() % 100) as u16 * 100;
    std::iter::repeat_with(|| first + TAKEN.fetch_add(1, Ordering::Relaxed))
        .find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .unwrap()
}
