//! The scheduler against a fake runner, without threads or files. Results arrive in the order of their requests.

use std::collections::HashSet;

use super::*;
use effortlab_store::StoredOutput;

/// Tasks are letters. A task's key is its letter in lower case, so `a` and `A` have equal keys.
#[derive(Default)]
struct Fake {
    names: Vec<char>,
    cached: &'static str,
    /// What the remote has, if there is one.
    remote: Option<&'static str>,
    fallbacks: &'static str,
    failing: &'static str,
    /// These lack optional data.
    missing: &'static str,
    /// These give a new result each time.
    unrepeatable: &'static str,
    wrong_columns: &'static str,
    early: &'static str,
    waiting: &'static str,
    unneeded: &'static str,
    /// These can do without absent dependencies.
    gathering: &'static str,
    /// The run is cancelled while this task computes.
    cancel_in: Option<char>,
    is_cancelled: bool,
    in_flight: VecDeque<(TaskId, TaskResult)>,
    started: String,
    asked_remote: String,
    max_in_flight: usize,
    outcomes: HashMap<TaskId, Outcome>,
}

fn record(content: &str) -> Record {
    let digest = Digest::of(content.as_bytes());
    Record {
        key: digest,
        outputs: vec![StoredOutput {
            name: "out".into(),
            digest,
            ..StoredOutput::default()
        }],
        id: digest,
        ..Record::default()
    }
}

impl Runner for Fake {
    fn cancelled(&self) -> bool {
        self.is_cancelled
    }

    fn outcome(&self, id: TaskId) -> Option<&Outcome> {
        self.outcomes.get(&id)
    }

    fn key(&mut self, id: TaskId) -> Result<Digest, TaskError> {
        Ok(Digest::of(&[self.names[id].to_ascii_lowercase() as u8]))
    }

    fn lookup(&mut self, id: TaskId, _: Digest) -> Lookup {
        let key = self.names[id].to_ascii_lowercase();
        match self.remote {
            _ if self.cached.contains(key) => Lookup::Hit(record("").into()),
            Some(remote) => {
                let found = remote.contains(key).then(|| record(""));
                self.asked_remote.push(self.names[id]);
                self.in_flight.push_back((id, TaskResult::Fetched(found)));
                Lookup::Fetching
            }
            None => Lookup::Miss,
        }
    }

    fn fallback(&mut self, id: TaskId) -> Option<Record> {
        self.fallbacks.contains(self.names[id]).then(|| record(""))
    }

    fn start(&mut self, id: TaskId, _: Digest) {
        let (name, error) = (self.names[id], StageError::new("no luck"));
        self.started.push(name);
        let result = match name {
            _ if self.failing.contains(name) => Err(TaskError::Failed(error)),
            _ if self.missing.contains(name) => Err(TaskError::Missing {
                name: name.into(),
                optional: true,
                error,
            }),
            _ if self.unrepeatable.contains(name) => Ok(record(&self.started)),
            _ => Ok(record("")),
        };
        self.in_flight.push_back((id, TaskResult::Computed(result)));
        self.max_in_flight = self.max_in_flight.max(self.in_flight.len());
    }

    fn wait(&mut self) -> (TaskId, TaskResult) {
        let (id, result) = self.in_flight.pop_front().expect("it would wait for ever");
        self.is_cancelled |= self.cancel_in == Some(self.names[id]);
        (id, result)
    }

    fn classify(&mut self, _: TaskId, error: TaskError) -> Outcome {
        match error {
            TaskError::Missing { name, .. } => Outcome::Skipped(Skip::absent(&name)),
            other => Outcome::Failed(other.error().into()),
        }
    }

    fn check_columns(&mut self) -> Vec<(TaskId, StageError)> {
        let wrong = self.ids(self.wrong_columns).into_iter();
        wrong.map(|id| (id, StageError::new("no column"))).collect()
    }

    fn finish(&mut self, id: TaskId, outcome: Outcome) {
        let earlier = self.outcomes.insert(id, outcome);
        assert!(earlier.is_none(), "{} finished twice", self.names[id]);
    }
}

const ONE_JOB: Policy = Policy {
    jobs: Some(1),
    keep_going: false,
    reuse: &Reuse::All,
};
const KEEP_GOING: Policy = Policy {
    keep_going: true,
    ..ONE_JOB
};
const CLUSTER: Policy = Policy {
    jobs: None,
    ..ONE_JOB
};

impl Fake {
    fn ids(&self, names: &str) -> Vec<TaskId> {
        let id = |name| self.names.iter().position(|n| *n == name).unwrap();
        names.chars().map(id).collect()
    }

    /// Each word of `plan` is a task and then its dependencies: in `a b cab`, `c` depends on `a` and `b`.
    fn run(mut self, plan: &str, policy: Policy) -> Self {
        let (mut graph, mut tasks) = (DiGraph::new(), Vec::<TaskInfo>::new());
        for word in plan.split(' ') {
            let (name, before) = (word.chars().next().unwrap(), self.ids(&word[1..]));
            let node = graph.add_node(());
            for id in &before {
                let dependency = match self.gathering.contains(name) {
                    true => Dependency::Optional,
                    false => Dependency::Required,
                };
                graph.add_edge(NodeIndex::new(*id), node, dependency);
            }
            self.names.push(name);
            tasks.push(TaskInfo {
                needed: !self.unneeded.contains(name),
                early: self.early.contains(name),
                depth: before
                    .iter()
                    .map(|id| tasks[*id].depth + 1)
                    .max()
                    .unwrap_or(0),
                waits: self.waiting.contains(name),
            });
        }
        Scheduler::run(&graph, tasks, policy, &mut self);
        assert!(self.in_flight.is_empty());
        self
    }

    /// Each task's outcome as a word, in the order of the plan.
    fn summary(&self) -> String {
        let word = |id| match self.outcomes.get(&id) {
            None => "-",
            Some(Outcome::Skipped(Skip::Absent(_))) => "absent",
            Some(Outcome::Skipped(Skip::Blocked)) => "blocked",
            Some(Outcome::Skipped(Skip::Stopped)) => "stopped",
            Some(outcome) if outcome.mismatch().is_some() => "mismatch",
            Some(outcome) => outcome.status().word(),
        };
        Vec::from_iter((0..self.names.len()).map(word)).join(" ")
    }
}

/// A fake with these fields set.
macro_rules! fake {
    ($($field:ident: $value:expr),*) => { Fake { $($field: $value,)* ..Fake::default() } };
}

#[test]
fn a_chain_is_finished_before_the_next_starts_and_a_join_waits_for_both() {
    let fake = Fake::default().run("a b ca db ec fd gef", ONE_JOB);
    assert_eq!(fake.started, "acebdfg");
}

#[test]
fn early_tasks_all_finish_before_any_other_starts() {
    let fake = fake!(early: "bc").run("a b cb db", CLUSTER);
    assert_eq!(fake.started, "bcda");
}

#[test]
fn cached_and_unneeded_tasks_do_not_start() {
    let fake = fake!(cached: "ac", unneeded: "d").run("a ba cb dc", ONE_JOB);
    assert_eq!(fake.started, "b");
    assert_eq!(fake.summary(), "cached ran cached -");
}

#[test]
fn jobs_limit_programs_exactly_and_a_cluster_not_at_all() {
    let plan = "a b c d e f g h";
    let four = || Policy {
        jobs: Some(4),
        ..ONE_JOB
    };
    assert_eq!(Fake::default().run(plan, four()).max_in_flight, 6);
    assert_eq!(fake!(waiting: plan).run(plan, four()).max_in_flight, 4);
    assert_eq!(fake!(waiting: plan).run(plan, CLUSTER).max_in_flight, 8);
}

#[test]
fn a_failure_blocks_its_descendants_and_stops_the_rest_unless_told_to_keep_going() {
    let run = |policy| fake!(failing: "a").run("a ba cb d", policy).summary();
    assert_eq!(run(ONE_JOB), "failed blocked blocked stopped");
    assert_eq!(run(KEEP_GOING), "failed blocked blocked ran");
    assert_eq!(run(CLUSTER), "failed blocked blocked ran");
}

#[test]
fn missing_data_skips_descendants_but_not_a_gather_or_a_task_with_a_fallback() {
    let fake = fake!(missing: "a", gathering: "d", fallbacks: "e");
    let fake = fake.run("a b cab dab ea fe", ONE_JOB);
    assert_eq!(fake.summary(), "absent ran absent ran fetched ran");
}

#[test]
fn neither_a_gather_nor_a_fallback_hides_a_failure() {
    let fake = fake!(failing: "a", gathering: "b", fallbacks: "c").run("a ba ca", KEEP_GOING);
    assert_eq!(fake.summary(), "failed blocked blocked");
}

#[test]
fn equal_keys_are_computed_once_whether_they_meet_or_follow_each_other() {
    for plan in ["a A bA", "a b Ab"] {
        let fake = Fake::default().run(plan, ONE_JOB);
        assert_eq!(fake.started, "ab");
        assert_eq!(fake.outcomes[&fake.ids("A")[0]].status(), Status::Cached);
    }
}

#[test]
fn a_duplicate_takes_over_from_a_task_that_failed() {
    let fake = fake!(failing: "a").run("a A", KEEP_GOING);
    assert_eq!(fake.summary(), "failed ran");
}

#[test]
fn a_remote_hit_is_fetched_and_a_remote_miss_is_computed_once() {
    let fake = fake!(cached: "a", remote: Some("b")).run("a ba cb Cb", ONE_JOB);
    assert_eq!(fake.summary(), "cached fetched ran cached");
    assert_eq!([fake.asked_remote, fake.started], ["bc", "c"]);
}

#[test]
fn cancelling_keeps_results_that_arrive_and_starts_nothing_more() {
    let fake = fake!(cancel_in: Some('a'), failing: "b", cached: "d").run("a b c da", CLUSTER);
    assert_eq!(fake.summary(), "ran stopped ran stopped");
    let fake = fake!(cancel_in: Some('a')).run("a b", ONE_JOB);
    assert_eq!(fake.summary(), "ran stopped");
    assert_eq!(fake.started, "a");
}

#[test]
fn a_forced_task_consults_no_cache() {
    let reuse = &Reuse::Force(HashSet::from([0]));
    let fake = fake!(cached: "ab", remote: Some("a")).run("a ba", Policy { reuse, ..ONE_JOB });
    assert_eq!(fake.summary(), "ran cached");
    assert_eq!(fake.asked_remote, "");
}

#[test]
fn recomputing_compares_with_the_cached_or_remote_result_or_else_with_a_second_run() {
    let reuse = &Reuse::Recompute((0..6).collect());
    let fake = fake!(cached: "ab", remote: Some("cd"), unrepeatable: "bdf");
    let fake = fake.run("a b c d e f", Policy { reuse, ..ONE_JOB });
    assert_eq!(fake.summary(), "ran mismatch ran mismatch ran mismatch");
    assert_eq!(fake.started, "abcdeeff");
}

#[test]
fn a_wrong_column_fails_a_waiting_ready_or_queued_task_before_it_starts() {
    let fake = fake!(early: "ab", wrong_columns: "cde").run("a ba ca db ed fe g", KEEP_GOING);
    assert_eq!(fake.summary(), "ran ran failed failed failed blocked ran");
    assert_eq!(fake.started, "abg");
}

#[test]
fn a_wrong_column_fails_a_fetching_task_once_whatever_the_remote_answers() {
    for remote in ["b", "bc"] {
        let fake = fake!(early: "ab", cached: "a", remote: Some(remote), wrong_columns: "c");
        let fake = fake.run("a ba ca dc", KEEP_GOING);
        assert_eq!(fake.summary(), "cached fetched failed blocked");
    }
}
