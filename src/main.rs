//! The `effortlab` program.

use effortlab::stage::Registry;

/// With glibc's allocator, a sweep's heap fragments by several kilobytes for each finished task.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    effortlab::main(&Registry::builtin(), std::env::args_os())
}
