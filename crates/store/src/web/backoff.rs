//! How long to pause before a request is tried again.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, SystemTime};

const FIRST_PAUSE: Duration = Duration::from_millis(40);
const MAX_PAUSE: Duration = Duration::from_secs(8);

/// Exponential backoff with jitter, so that clients that failed together do not return together.
pub(super) struct Backoff {
    next: Duration,
    left: Duration,
}

impl Backoff {
    /// The pauses add up to at most `budget`.
    pub fn new(budget: Duration) -> Self {
        Self {
            next: FIRST_PAUSE,
            left: budget,
        }
    }

    /// The next pause, which is no shorter than the server `asked`; `None` once the budget does not allow it.
    pub fn pause(&mut self, asked: Duration) -> Option<Duration> {
        let jitter = (RandomState::new().hash_one(()) % 1024) as f64 / 2048.0;
        let pause = (self.next.mul_f64(0.5 + jitter)).saturating_add(asked);
        self.next = (self.next * 2).min(MAX_PAUSE);
        self.left = self.left.checked_sub(pause)?;
        Some(pause)
    }
}

/// The value of `Retry-After`, which is seconds or a date.
pub(super) fn retry_after(value: &str) -> Option<Duration> {
    if let Ok(seconds) = value.trim().parse() {
        return Some(Duration::from_secs(seconds));
    }
    let date = chrono::DateTime::parse_from_rfc2822(value.trim()).ok()?;
    let date = Duration::from_secs(date.timestamp().try_into().ok()?);
    Some(date.saturating_sub(SystemTime::UNIX_EPOCH.elapsed().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_grow_differ_and_keep_to_the_budget() {
        let pauses = || {
            let mut backoff = Backoff::new(Duration::from_secs(10));
            Vec::from_iter(std::iter::from_fn(|| backoff.pause(Duration::ZERO)))
        };
        let first = pauses();
        assert!(first.is_sorted() && first != pauses());
        assert!((4..=10).contains(&first.iter().sum::<Duration>().as_secs()));
        let mut backoff = Backoff::new(Duration::from_secs(10));
        assert!(backoff.pause(Duration::from_secs(3)) > Some(Duration::from_secs(3)));
        assert_eq!(backoff.pause(Duration::MAX), None);
    }

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let seconds = |value| retry_after(value).map(|wait| wait.as_secs());
        assert_eq!(seconds(" 120"), Some(120));
        assert!(seconds("Fri, 01 Jan 2900 00:00:00 GMT") > Some(1 << 34));
        assert_eq!(seconds("Thu, 01 Jan 1970 00:00:05 GMT"), Some(0));
        assert_eq!(seconds("soon"), None);
    }
}
