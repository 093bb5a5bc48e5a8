//! How many jobs to submit at once, under limits that only Slurm's refusals reveal.
//!
//! Slurm counts a whole array against a limit, and refuses all of it. So the array is halved after each refusal,
//! and doubled after each success. When not even one job fits, the next try waits for one of ours to end.

use std::time::{Duration, Instant};

const FIRST_PAUSE: Duration = Duration::from_secs(2);
const MAX_PAUSE: Duration = Duration::from_secs(30);

pub(super) struct Throttle {
    size: usize,
    /// The largest array that `MaxArraySize` may allow.
    max_size: usize,
    pause: Duration,
    not_before: Instant,
}

impl Throttle {
    pub fn new(now: Instant) -> Self {
        Self {
            size: usize::MAX,
            max_size: usize::MAX,
            pause: FIRST_PAUSE,
            not_before: now,
        }
    }

    /// How many jobs to try now.
    pub fn room(&self, now: Instant) -> usize {
        match now < self.not_before {
            true => 0,
            false => self.size.min(self.max_size),
        }
    }

    pub fn accepted(&mut self, jobs: usize) {
        self.size = self.size.max(jobs.saturating_mul(2));
        self.pause = FIRST_PAUSE;
    }

    pub fn queue_is_full(&mut self, jobs: usize, now: Instant) {
        self.size = jobs.div_ceil(2);
        if jobs == 1 {
            self.not_before = now + self.pause;
            self.pause = (self.pause * 2).min(MAX_PAUSE);
        }
    }

    pub fn array_is_too_large(&mut self, jobs: usize) {
        self.max_size = jobs.div_ceil(2);
    }

    /// Slurm takes a moment to free the job's place.
    pub fn job_ended(&mut self, now: Instant) {
        self.not_before = self.not_before.min(now + Duration::from_secs(1));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_the_room_in_few_tries_then_waits_longer_each_time() {
        let mut now = Instant::now();
        let (mut throttle, mut free, mut tries) = (Throttle::new(now), 10, 0);
        while let jobs @ 1.. = throttle.room(now).min(1000) {
            tries += 1;
            match jobs <= free {
                true => (throttle.accepted(jobs), free -= jobs).0,
                false => throttle.queue_is_full(jobs, now),
            }
        }
        assert!(free == 0 && tries < 20, "{tries}");
        now += FIRST_PAUSE;
        assert_eq!(throttle.room(now), 1);
        throttle.queue_is_full(1, now);
        assert_eq!(throttle.room(now + FIRST_PAUSE), 0);
        throttle.job_ended(now);
        assert_eq!(throttle.room(now + FIRST_PAUSE), 1);
    }
}
