//! Bounds on a pipeline, far above real use, that turn a runaway file into a quick refusal.

/// Bytes in one pipeline file.
pub const FILE_BYTES: u64 = 4 << 20;
/// Levels of lists and maps.
pub const NESTING: usize = 64;
/// Values in a file, or in one setting, once aliases and `$` values are expanded.
pub const VALUES: usize = 1_000_000;
/// Bytes of text, counted likewise.
pub const TEXT_BYTES: usize = 16 << 20;
/// Files that one pipeline includes, directly or not.
pub const INCLUDES: usize = 1_000;
/// Stages that follow one another, or params that refer to one another.
pub const CHAIN: usize = 1_000;
/// Tasks in a plan, and so values on an axis.
pub const TASKS: usize = 1_000_000;
/// Files and folders below a folder or a pattern.
pub const LISTED: usize = 100_000;
/// Connections between tasks.
pub const EDGES: usize = 20_000_000;
/// Values in the settings of all tasks together.
pub const PLAN_VALUES: usize = 50_000_000;
