//! Random claims on random results, against an evaluator that loops over a plain array.
//!
//! Every value is a multiple of a power of two and every mean is over one, two or four, so the arithmetic is exact.

use std::sync::Arc;

use itertools::{Itertools, iproduct};

use super::{ClaimSettings, tests::settings};
use crate::verdict::Verdict;
use effortlab_numeric::random::Random;
use effortlab_table::{Absent, Column, Gathered, Part, Table, Value};

/// Two axes and a column, each with the levels 0 to 3. There are two seeds besides.
const COLUMNS: [&str; 3] = ["data", "method", "at"];
const LEVELS: usize = 4;

type Results = [[[[f64; 2]; LEVELS]; LEVELS]; LEVELS];

/// A level for each column; that of a column which is not quantified is never read.
type Position = [usize; 3];

/// What a selection does with a column.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Role {
    Pinned(usize),
    Every,
    Some,
    Mean,
    Max,
    /// The column of the order or trend.
    Pattern,
    /// In a reference: the level that the value has.
    Like,
}

#[derive(Debug)]
enum Test {
    /// Each with its key, and a number or a reference's roles.
    Comparisons(Vec<(&'static str, Result<f64, [Role; 3]>)>),
    Trend(&'static str),
    Order,
}

#[derive(Debug)]
struct Claim {
    /// The levels that `where` lists for each column, in the order written.
    listed: [Vec<usize>; 3],
    roles: [Role; 3],
    test: Test,
    within: f64,
    times: f64,
    plus: f64,
}

fn pick<T: Clone>(random: &mut Random, choices: &[T]) -> T {
    choices[random.below(choices.len())].clone()
}

impl Claim {
    fn random(random: &mut Random) -> Self {
        let listed = [(); 3].map(|()| {
            let count = pick(random, &[2, 2, LEVELS]);
            random.permutation(LEVELS)[..count].to_vec()
        });
        let mut roles = [(); 3].map(|()| {
            let pinned = Role::Pinned(random.below(LEVELS));
            pick(
                random,
                &[
                    pinned,
                    pinned,
                    Role::Every,
                    Role::Some,
                    Role::Mean,
                    Role::Max,
                ],
            )
        });
        // What a reference does with a column that the value does not range over.
        let free =
            [(); 3].map(|()| pick(random, &[Role::Every, Role::Some, Role::Some, Role::Max]));
        let test = match random.below(5) {
            0 => Test::Trend(pick(random, &["rising", "falling", "flat", "both-ways"])),
            1 => Test::Order,
            _ => {
                let mut keys = ["near", "above", "below", "at_least", "at_most"];
                random.shuffle(&mut keys);
                let count = 1 + random.below(2);
                let comparisons = keys[..count].iter().map(|&key| {
                    let reference = std::array::from_fn(|column| {
                        let pinned = Role::Pinned(random.below(LEVELS));
                        match roles[column] {
                            Role::Every | Role::Some => pick(random, &[Role::Like, pinned]),
                            _ => pick(random, &[pinned, Role::Mean, free[column], free[column]]),
                        }
                    });
                    let number = random.below(5) as f64 / 4.0;
                    (
                        key,
                        pick(random, &[Ok(number), Err(reference), Err(reference)]),
                    )
                });
                Test::Comparisons(comparisons.collect())
            }
        };
        if !matches!(test, Test::Comparisons(_)) {
            roles[random.below(3)] = Role::Pattern;
        }
        Self {
            listed,
            roles,
            test,
            within: pick(random, &[0.0, 0.125, 0.25]),
            times: pick(random, &[1.0, 1.0, 0.5, -1.0]),
            plus: pick(random, &[0.0, 0.0, 0.25, 1.0]),
        }
    }

    fn references(&self) -> Vec<[Role; 3]> {
        match &self.test {
            Test::Comparisons(all) => all.iter().filter_map(|(_, other)| other.err()).collect(),
            _ => Vec::new(),
        }
    }

    fn pattern_column(&self) -> usize {
        (self.roles.iter().position(|&role| role == Role::Pattern)).unwrap()
    }

    fn yaml(&self) -> String {
        let with_role = |all: &[[Role; 3]], role| {
            let columns = (0..3).filter(|&column| all.iter().any(|roles| roles[column] == role));
            columns.map(|column| COLUMNS[column]).join(", ")
        };
        let selection = |roles: [Role; 3]| {
            let mut conditions = (0..3).map(|column| match roles[column] {
                Role::Pinned(level) => format!("{}: {level}", COLUMNS[column]),
                _ => format!("{}: {:?}", COLUMNS[column], self.listed[column]),
            });
            let [every, mean, max] =
                [Role::Every, Role::Mean, Role::Max].map(|role| with_role(&[roles], role));
            format!(
                "{{from: audit, where: {{{}}}, every: [{every}], mean_over: [{mean}], max_over: [{max}]}}",
                conditions.join(", ")
            )
        };
        let Self {
            within,
            times,
            plus,
            ..
        } = self;
        let test = match &self.test {
            Test::Comparisons(all) => {
                let mut tests = all.iter().map(|(key, other)| {
                    let other = other.map_or_else(selection, |number| number.to_string());
                    match *key {
                        "near" => format!("near: {other}, within: {within}"),
                        _ => format!("{key}: {other}"),
                    }
                });
                format!("{}, times: {times}, plus: {plus}", tests.join(", "))
            }
            Test::Trend(shape) => {
                let along = COLUMNS[self.pattern_column()];
                format!("trend: {{along: {along}, is: {shape}}}, within: {within}")
            }
            Test::Order => {
                let (of, is) = (
                    COLUMNS[self.pattern_column()],
                    &self.listed[self.pattern_column()],
                );
                format!("order: {{of: {of}, is: {is:?}}}, within: {within}")
            }
        };
        let some = with_role(
            &[&self.references()[..], &[self.roles]].concat(),
            Role::Some,
        );
        format!(
            "{{name: claim, value: {}, some: [{some}], {test}}}",
            selection(self.roles)
        )
    }

    /// Every position that differs from `start` only in the columns for which `varies` is true.
    fn positions(&self, start: Position, varies: impl Fn(usize) -> bool) -> Vec<Position> {
        let [first, second, third] = [0, 1, 2].map(|column| match varies(column) {
            true => self.listed[column].clone(),
            false => vec![start[column]],
        });
        iproduct!(first, second, third)
            .map(Position::from)
            .collect()
    }

    /// The largest value first, then the mean.
    fn number(&self, results: &Results, roles: [Role; 3], at: Position) -> f64 {
        let at = std::array::from_fn(|column| match roles[column] {
            Role::Pinned(level) => level,
            _ => at[column],
        });
        let averaged = self.positions(at, |column| roles[column] == Role::Mean);
        let largest = iproduct!(&averaged, 0..2).map(|(&at, seed)| {
            let candidates = self.positions(at, |column| roles[column] == Role::Max);
            let values = candidates.iter().map(|&[a, b, c]| results[a][b][c][seed]);
            values.fold(f64::MIN, f64::max)
        });
        largest.sum::<f64>() / (2 * averaged.len()) as f64
    }

    fn passes_at(&self, results: &Results, at: Position) -> bool {
        let series = |levels: &[usize]| {
            let value = |&level| {
                let mut at = at;
                at[self.pattern_column()] = level;
                self.number(results, self.roles, at)
            };
            levels.iter().map(value).collect_vec()
        };
        match &self.test {
            Test::Comparisons(all) => all.iter().all(|&(key, other)| {
                let found = self.number(results, self.roles, at);
                let others = other.map_or_else(
                    |roles| {
                        let each = self.positions(at, |column| roles[column] == Role::Every);
                        each.iter()
                            .map(|&at| self.number(results, roles, at))
                            .collect()
                    },
                    |number| vec![number],
                );
                let mut targets = others.iter().map(|other| other * self.times + self.plus);
                targets.all(|target| match key {
                    "near" => (found - target).abs() <= self.within,
                    "above" => found > target,
                    "below" => found < target,
                    "at_least" => found >= target,
                    _ => found <= target,
                })
            }),
            Test::Trend(shape) => {
                let levels = self.listed[self.pattern_column()].iter().copied().sorted();
                let values = series(&levels.collect_vec());
                let steps = || {
                    values
                        .iter()
                        .tuple_combinations()
                        .map(|(early, late)| late - early)
                };
                let rises = steps().any(|step| step > self.within);
                let falls = steps().any(|step| -step > self.within);
                *shape
                    == match (rises, falls) {
                        (true, false) => "rising",
                        (false, true) => "falling",
                        (false, false) => "flat",
                        (true, true) => "both-ways",
                    }
            }
            Test::Order => (series(&self.listed[self.pattern_column()]).windows(2))
                .all(|pair| pair[1] - pair[0] > self.within),
        }
    }

    /// Whether it holds at all positions of the value's `every` that `is_judged` accepts.
    fn holds(&self, results: &Results, is_judged: impl Fn(&Position) -> bool) -> bool {
        let sides = [&self.references()[..], &[self.roles]].concat();
        let is_some = |column: usize| sides.iter().any(|roles| roles[column] == Role::Some);
        let every = self.positions([0; 3], |column| self.roles[column] == Role::Every);
        every.into_iter().filter(is_judged).all(|at| {
            (self.positions(at, is_some).into_iter()).any(|at| self.passes_at(results, at))
        })
    }

    /// The real verdict, with the tasks of one data set skipped.
    fn verdict(&self, results: &Results, missing: Option<usize>) -> Verdict {
        let mut gathered = Gathered::default();
        for (data, method, seed) in iproduct!(0..LEVELS, 0..LEVELS, 0..2) {
            let labels = [("data", data), ("method", method), ("seed", seed)];
            let labels = labels.map(|(axis, label)| (axis.to_owned(), Value::Int(label as i64)));
            let (labels, reason) = (labels.to_vec(), "no file".to_owned());
            let values = Column::floats(results[data][method].map(|seeds| seeds[seed]));
            let table =
                Table::new([("at", Column::ints([0, 1, 2, 3])), ("value", values)]).unwrap();
            match missing == Some(data) {
                true => gathered.absent.push(Absent { labels, reason }),
                false => gathered.parts.push(Part { labels, table }),
            }
        }
        let (mut claim, gathered): (ClaimSettings, _) =
            (settings(&self.yaml()), Arc::new(gathered));
        claim.allow = settings("{self-comparison: Two random selections may well be the same.}");
        assert_eq!(claim.check(), [], "{}", self.yaml());
        let cell = claim.evaluate(&Vec::new(), &|_| Ok(gathered.clone()), 0);
        let cell = cell.unwrap_or_else(|error| panic!("{error}: {}", self.yaml()));
        cell.verdict
    }
}

fn random_results(random: &mut Random) -> Results {
    let mut results = Results::default();
    for value in results
        .as_flattened_mut()
        .as_flattened_mut()
        .as_flattened_mut()
    {
        *value = random.below(5) as f64 / 4.0;
    }
    results
}

#[test]
fn verdicts_equal_those_of_a_naive_evaluator() {
    let (mut random, mut held) = (Random::stream(1, 0), 0);
    for _ in 0..600 {
        let (claim, results) = (Claim::random(&mut random), random_results(&mut random));
        let holds = claim.holds(&results, |_| true);
        let expected = if holds {
            Verdict::Holds
        } else {
            Verdict::Fails
        };
        assert_eq!(claim.verdict(&results, None), expected, "{}", claim.yaml());
        held += usize::from(holds);
    }
    assert!((100..500).contains(&held), "{held} hold");
}

#[test]
fn a_missing_data_set_excuses_only_what_it_could_change() {
    let (mut random, mut refuted) = (Random::stream(2, 0), 0);
    for _ in 0..600 {
        let (claim, mut results) = (Claim::random(&mut random), random_results(&mut random));
        let missing = claim.listed[0][0];
        let verdict = claim.verdict(&results, Some(missing));
        let reads_it =
            |roles: &[Role; 3]| !matches!(roles[0], Role::Pinned(level) if level != missing);
        if claim
            .references()
            .iter()
            .chain([&claim.roles])
            .any(reads_it)
        {
            assert_ne!(verdict, Verdict::Holds, "{}", claim.yaml());
            refuted += usize::from(verdict == Verdict::Fails);
        }
        let is_like_with_like = (claim.references().iter()).all(|roles| roles[0] == Role::Like);
        if claim.roles[0] == Role::Every && is_like_with_like {
            let others_hold = claim.holds(&results, |at| at[0] != missing);
            assert_eq!(verdict == Verdict::Fails, !others_hold, "{}", claim.yaml());
        }
        for _ in 0..10 {
            results[missing] = random_results(&mut random)[missing];
            let expected = if claim.holds(&results, |_| true) {
                Verdict::Holds
            } else {
                Verdict::Fails
            };
            assert!(
                [expected, Verdict::NotTested].contains(&verdict),
                "{}",
                claim.yaml()
            );
        }
    }
    assert!(refuted > 50, "{refuted} fail");
}
