//! How many tasks of a stage go into one job.
//!
//! A job has seconds of overhead, so short tasks are batched. Their duration is not known in advance, so a
//! stage's first few tasks run as single-task probes, and the rest are batched once a probe has finished.

use std::time::{Duration, Instant};

/// How many of a stage's tasks run as probes.
const PROBES: usize = 4;
/// The target duration of a batch. If no probe finishes within it, the stage's tasks get a job each.
const TARGET_DURATION: Duration = Duration::from_secs(60);
const MAX_BATCH: usize = 50;

#[derive(Default)]
pub(super) struct BatchSizer {
    probes: usize,
    first_probe: Option<Instant>,
    slowest: Option<Duration>,
}

impl BatchSizer {
    pub fn observe(&mut self, took: Duration) {
        self.slowest = self.slowest.max(Some(took));
    }

    /// Forgets the probes, after their submission failed.
    pub fn reset_probes(&mut self) {
        (self.probes, self.first_probe) = (0, None);
    }

    /// The size of the next batch, or `None` to wait for a probe.
    /// `limit` is the time limit of one task, so a batch is kept to a quarter of it.
    pub fn next_size(&mut self, limit: Option<Duration>) -> Option<usize> {
        if let Some(slowest) = self.slowest {
            let room = limit.map_or(TARGET_DURATION, |limit| TARGET_DURATION.min(limit / 4));
            return Some((room.div_duration_f64(slowest) as usize).clamp(1, MAX_BATCH));
        }
        self.probes += 1;
        (self.probes <= PROBES
            || self.first_probe.get_or_insert_with(Instant::now).elapsed() > TARGET_DURATION)
            .then_some(1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_few_tasks_go_alone_and_then_the_slowest_sets_the_size() {
        let mut sizer = BatchSizer::default();
        assert_eq!(
            [(); 5].map(|()| sizer.next_size(None)),
            [Some(1), Some(1), Some(1), Some(1), None]
        );
        sizer.observe(Duration::from_millis(1));
        assert_eq!(sizer.next_size(None), Some(50));
        sizer.observe(Duration::from_secs(10));
        assert_eq!(sizer.next_size(None), Some(6));
        assert_eq!(sizer.next_size(Some(Duration::from_secs(120))), Some(3));
        sizer.observe(Duration::from_secs(600));
        assert_eq!(sizer.next_size(None), Some(1));
    }
}
