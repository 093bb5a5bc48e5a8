//! How many tasks of a stage go into one job.
//!
//! A job costs the cluster seconds, so short tasks travel together. Nothing says in advance how long a stage's
//! tasks take, so the first few go alone, and the rest follow as soon as one of those has shown it.

use std::time::{Duration, Instant};

/// Tasks that go alone to measure their stage.
const PROBES: usize = 4;
/// The work that a packed job aims at. A stage that has shown nothing after this long counts as slow.
const JOB: Duration = Duration::from_secs(60);
const LARGEST_PACK: usize = 50;

#[derive(Default)]
pub(super) struct Pace {
    probes: usize,
    first_probe: Option<Instant>,
    slowest: Option<Duration>,
}

impl Pace {
    pub fn observe(&mut self, took: Duration) {
        self.slowest = self.slowest.max(Some(took));
    }

    /// Forgets the probes, as they never reached the cluster.
    pub fn withdraw(&mut self) {
        (self.probes, self.first_probe) = (0, None);
    }

    /// The size of the next job, or `None` to hold the stage's tasks back for now.
    /// The time limit is a task's, so a pack is kept to a quarter of it.
    pub fn next_pack(&mut self, limit: Option<Duration>) -> Option<usize> {
        if let Some(slowest) = self.slowest {
            let room = limit.map_or(JOB, |limit| JOB.min(limit / 4));
            return Some((room.div_duration_f64(slowest) as usize).clamp(1, LARGEST_PACK));
        }
        self.probes += 1;
        (self.probes <= PROBES || self.first_probe.get_or_insert_with(Instant::now).elapsed() > JOB)
            .then_some(1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_few_tasks_go_alone_and_then_the_slowest_sets_the_size() {
        let mut pace = Pace::default();
        assert_eq!(
            [(); 5].map(|()| pace.next_pack(None)),
            [Some(1), Some(1), Some(1), Some(1), None]
        );
        pace.observe(Duration::from_millis(1));
        assert_eq!(pace.next_pack(None), Some(50));
        pace.observe(Duration::from_secs(10));
        assert_eq!(pace.next_pack(None), Some(6));
        assert_eq!(pace.next_pack(Some(Duration::from_secs(120))), Some(3));
        pace.observe(Duration::from_secs(600));
        assert_eq!(pace.next_pack(None), Some(1));
    }
}
