//! The `effortlab` program.

use effortlab::stage::Registry;

fn main() -> std::process::ExitCode {
    effortlab::main(&Registry::builtin(), std::env::args_os())
}
