//! The limits that keep a small file from filling the memory.

use std::sync::atomic::{AtomicU64, Ordering};

use super::{MAX_COLUMNS, ReadError, ReadOptions};

/// The most that `packed` bytes may unpack to. Real tables shrink by a factor of 5 to 30.
pub fn max_bytes(options: &ReadOptions, packed: usize) -> u64 {
    let default = (packed as u64).saturating_mul(100).max(512 << 20);
    options.max_bytes.unwrap_or(default)
}

/// Fails if a size in bytes is above the limit.
#[inline]
pub fn check_size(size: u64, limit: u64) -> Result<(), ReadError> {
    match size > limit {
        true => Err(ReadError::TooLarge { limit }),
        false => Ok(()),
    }
}

/// The room that the columns of one file share.
pub struct Room {
    pub limit: u64,
    taken: AtomicU64,
}

impl Room {
    pub fn new(limit: u64) -> Self {
        let taken = AtomicU64::new(0);
        Self { limit, taken }
    }

    pub fn take(&self, bytes: u64) -> Result<(), ReadError> {
        let before = self.taken.fetch_add(bytes, Ordering::Relaxed);
        check_size(before.saturating_add(bytes), self.limit)
    }
}

/// Fails if a file has too many columns.
#[inline]
pub fn check_width(found: usize) -> Result<(), ReadError> {
    let limit = MAX_COLUMNS;
    match found > limit {
        true => Err(ReadError::TooManyColumns { found, limit }),
        false => Ok(()),
    }
}
