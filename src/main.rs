//! The `effortlab` command.

fn main() {}
