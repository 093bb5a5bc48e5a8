//! How long a run has left, by how long each stage's tasks have taken so far.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use effortlab_engine::{Event, Plan, TaskId};

/// A shorter run is over before the estimate is of use.
const QUIET: Duration = Duration::from_secs(2);
const TASK_QUIET: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Default)]
struct Stage {
    left: usize,
    /// The tasks that were computed, and their time in all.
    computed: u32,
    seconds: f64,
}

#[derive(Default)]
pub struct Forecast {
    stages: Vec<Stage>,
    running: HashMap<TaskId, Instant>,
    started: Option<Instant>,
    /// After how long each running task next says what it has left.
    next_told: HashMap<TaskId, Duration>,
}

impl Forecast {
    pub fn update(&mut self, plan: &Plan, event: &Event<'_>) {
        match *event {
            Event::RunStarted { needed } => {
                (self.stages, self.started) = (
                    vec![Stage::default(); plan.pipeline.stages.len()],
                    Some(Instant::now()),
                );
                for (_, task) in plan.tasks().filter(|(id, _)| needed[*id]) {
                    self.stages[task.stage].left += 1;
                }
            }
            Event::Started(id) => drop(self.running.insert(id, Instant::now())),
            Event::Finished(id, _) => {
                let stage = &mut self.stages[plan.task(id).stage];
                stage.left = stage.left.saturating_sub(1);
                self.next_told.remove(&id);
                if let Some(since) = self.running.remove(&id) {
                    stage.computed += 1;
                    stage.seconds += since.elapsed().as_secs_f64();
                }
            }
            _ => {}
        }
    }

    /// Such as `, about 2m 10s left`, or nothing.
    pub fn phrase(&self) -> String {
        let elapsed = self
            .started
            .map(|started| started.elapsed())
            .filter(|elapsed| *elapsed > QUIET);
        let running = self
            .running
            .values()
            .map(|since| since.elapsed().as_secs_f64())
            .sum();
        let left =
            elapsed.and_then(|elapsed| seconds_left(&self.stages, running, elapsed.as_secs_f64()));
        let Some(seconds) = left
            .map(|seconds| seconds.round() as u64)
            .filter(|seconds| *seconds > 0)
        else {
            return String::new();
        };
        format!(", {}", about(seconds))
    }

    /// How long one task has left, if that is long. It is told again each time that the task has run twice as long.
    pub fn of_task(&mut self, id: TaskId, done: u64, total: u64) -> Option<String> {
        let elapsed = self.running.get(&id)?.elapsed();
        let left = elapsed.as_secs_f64() * total.saturating_sub(done) as f64 / done as f64;
        let due = self.next_told.entry(id).or_insert(TASK_QUIET);
        (elapsed > *due && done > 0 && left > TASK_QUIET.as_secs_f64()).then(|| {
            *due = 2 * elapsed;
            about(left as u64)
        })
    }
}

fn about(seconds: u64) -> String {
    let step = if seconds < 60 {
        1
    } else if seconds < 600 {
        10
    } else {
        60
    };
    format!(
        "about {} left",
        humantime::format_duration(Duration::from_secs(seconds / step * step))
    )
}

/// The work that is left, at the pace so far. A stage that has not begun is taken to be like the others.
fn seconds_left(stages: &[Stage], running: f64, elapsed: f64) -> Option<f64> {
    let computed: u32 = stages.iter().map(|stage| stage.computed).sum();
    let done: f64 = stages.iter().map(|stage| stage.seconds).sum();
    let each = |stage: &Stage| match stage.computed {
        0 => done / f64::from(computed),
        count => stage.seconds / f64::from(count),
    };
    let work: f64 = stages
        .iter()
        .map(|stage| stage.left as f64 * each(stage))
        .sum();
    (done > 0.0).then(|| (work - running).max(0.0) * elapsed / (done + running))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_stage_goes_at_its_own_pace() {
        let stage = |left, computed, seconds| Stage {
            left,
            computed,
            seconds,
        };
        // On two cores, four fits of 5 s and their four audits of 1 s took 12 s. Six more of each take 18 s.
        assert_eq!(
            seconds_left(&[stage(6, 4, 20.0), stage(6, 4, 4.0)], 0.0, 12.0),
            Some(18.0)
        );
        assert_eq!(seconds_left(&[stage(6, 0, 0.0)], 3.0, 3.0), None);
    }
}
