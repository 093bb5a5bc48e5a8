//! A round in which people are drawn, decided and moved one after the other.

use std::collections::HashMap;

use super::loans::{Loans, Luck};
use super::queue::Queue;
use crate::measurement::{rounds::Scored, simulation::Step, summary};
use effortlab_methods::fairness::thresholds::{Cell, OneOutcome, Solver, Steps};
use effortlab_methods::fairness::{Interrupted, measures::PerPerson, statistics::Grouping};
use effortlab_model::{Model, ModelError};
use effortlab_note::Reason;
use effortlab_numeric::weights::Weights;
use effortlab_pipeline::kind::StageError;
use effortlab_table::{metrics::Metric, population::Population};

/// The people of one row who have come to one value.
struct State {
    row: usize,
    value: f64,
    /// Signed so that higher is better.
    score: f64,
    chance: f64,
    /// The states after a failure and after a success, once known.
    next: [Option<usize>; 2],
}

/// Everybody, by group and score.
struct Pool<'a> {
    loans: &'a Loans<'a>,
    model: &'a Model,
    people: &'a Population,
    states: Vec<State>,
    known: HashMap<(usize, u64), usize>,
    /// How many people each state has.
    queue: Queue,
    /// Those that the rule is fitted on again, if it is.
    cells: Vec<Vec<Cell>>,
}

pub fn play(
    loans: &Loans,
    (round, luck): (usize, &mut Luck),
    count: u64,
    model: &Model,
    before: Scored,
) -> Result<Step, StageError> {
    let people = before.people;
    if matches!(people.weights(), Weights::Sampling(_)) || people.len() == 0 {
        let fault = StageError::new(
            "applicants are drawn from whole people, and sampling weights or an empty table give none",
        );
        return Err(fault
            .at("play")
            .hint("use `play: sampled`, or give whole numbers as `count`"));
    }
    let mut pool = Pool::new(loans, model, before)?;
    let sizes = Vec::from_iter(
        pool.cells
            .iter()
            .map(|cells| cells.iter().map(|cell| cell.mass).sum::<f64>()),
    );
    let expected = |cells: &Vec<Cell>| cells.iter().map(|cell| cell.mass * cell.chance).sum();
    let successes = Vec::from_iter(pool.cells.iter().map(expected));
    let (everybody, mut solver) = (sizes.iter().sum::<f64>(), Solver::default());
    if let Some(policy) = model.policy() {
        let steps = policy.steps_for(people)?.0.into_iter();
        solver.steps = steps
            .map(|steps| steps.cloned().unwrap_or_default())
            .collect();
    }
    let refitted = model
        .policy()
        .filter(|_| loans.settings.retrain)
        .map(|policy| policy.criterion);
    if refitted.is_none() {
        pool.cells.clear();
    }
    let (rounds, before_round) = (loans.settings.rounds as u64, round as u64 - 1);
    // By group, then whether accepted, then whether they would succeed.
    let (mut tallies, mut is_stale) = (vec![[[0.0; 2]; 2]; sizes.len()], true);
    for applicant in 0..count {
        if applicant % 1024 == 0 {
            (loans.context).progress(before_round * count + applicant, rounds * count);
            if loans.context.cancelled() {
                return Err(Interrupted.into());
            }
        }
        if let Some(criterion) = refitted.filter(|_| is_stale) {
            let name =
                |group: usize| people.roles().attributes[loans.attribute].groups[group].clone();
            solver
                .solve(criterion, &pool.cells)
                .map_err(|OneOutcome(group)| ModelError::OneOutcome(name(group)))?;
        }
        let [u, v, w] = [(); 3].map(|()| luck.outcomes.uniform());
        let group = locate(&sizes, u * everybody);
        let person = (v * sizes[group]).floor().min(sizes[group] - 1.0);
        let at = (pool.queue.find(group, person))
            .ok_or_else(|| StageError::new("the counts add up to too many people").at("data"))?;
        let State { score, chance, .. } = pool.states[at];
        let accepted = solver.steps.get(group).map_or_else(
            || model.chance(model.benefit(score)),
            |steps: &Steps| steps.at(score),
        );
        luck.applicants += 1;
        let is_accepted = luck.applicants <= loans.settings.accept_first
            || luck.decisions.uniform() >= 1.0 - accepted;
        let succeeds = w >= 1.0 - chance;
        tallies[group][usize::from(is_accepted)][usize::from(succeeds)] += 1.0;
        is_stale = is_accepted && pool.advance(group, at, succeeds)?;
    }
    let counted = |(at, state)| (state, pool.queue.count(at));
    let mut states: Vec<(&State, f64)> = pool.states.iter().enumerate().map(counted).collect();
    states.retain(|(_, count)| *count > 0.0);
    states.sort_by(|(a, _), (b, _)| a.row.cmp(&b.row).then(a.value.total_cmp(&b.value)));
    let values = Vec::from_iter(states.iter().map(|(state, _)| state.value));
    let counts = Vec::from_iter(states.iter().map(|(_, count)| *count));
    let divided = people
        .take(&Vec::from_iter(states.iter().map(|(state, _)| state.row)))
        .with_weights(&counts)?;
    let metrics = metrics(loans, people, &tallies, &sizes, &successes);
    loans.finish(
        round,
        Scored {
            people: &divided,
            ..before
        },
        &values,
        metrics,
    )
}

/// The part that holds `position`, of parts with these sizes.
fn locate(sizes: &[f64], mut position: f64) -> usize {
    let mut last = 0;
    for (at, size) in sizes.iter().enumerate().filter(|(_, size)| **size > 0.0) {
        last = at;
        if position < *size {
            break;
        }
        position -= size;
    }
    last
}

impl<'a> Pool<'a> {
    fn new(
        loans: &'a Loans,
        model: &'a Model,
        Scored { people, scores }: Scored<'a>,
    ) -> Result<Self, StageError> {
        let (values, chances) = (loans.values(people)?, loans.chances(people)?);
        let cells = model.cells(people, loans.attribute, scores, &chances);
        let mut pool = Self {
            loans,
            model,
            people,
            states: Vec::new(),
            known: HashMap::new(),
            queue: Queue::new(cells.len()),
            cells,
        };
        for row in 0..people.len() {
            pool.add(
                row,
                [
                    values[row],
                    scores[row],
                    chances[row],
                    people.weights().of(row),
                ],
            );
        }
        Ok(pool)
    }

    fn add(&mut self, row: usize, [value, score, chance, count]: [f64; 4]) -> usize {
        let group = self.people.groups(self.loans.attribute)[row] as usize;
        let score = self.model.benefit(score);
        let at = self.states.len();
        self.queue.add(group, score, count);
        self.known.insert((row, value.to_bits()), at);
        self.states.push(State {
            row,
            value,
            score,
            chance,
            next: [None; 2],
        });
        at
    }

    /// Moves one person after their loan, and says whether that changed anything.
    fn advance(&mut self, group: usize, from: usize, succeeds: bool) -> Result<bool, StageError> {
        let State {
            row, value, next, ..
        } = self.states[from];
        let value = self.loans.after(value, succeeds);
        let to = match next[usize::from(succeeds)]
            .or_else(|| self.known.get(&(row, value.to_bits())).copied())
        {
            Some(known) => known,
            None => {
                let moved = self
                    .loans
                    .with_values(&self.people.take(&[row]), &[value])?;
                let score = self.model.predict(&moved)?[0];
                let chance = self.loans.chances(&moved)?[0];
                self.add(row, [value, score, chance, 0.0])
            }
        };
        self.states[from].next[usize::from(succeeds)] = Some(to);
        for (at, change) in [(from, -1.0), (to, 1.0)].into_iter().filter(|_| from != to) {
            self.queue.change(group, at, change);
            let (State { score, chance, .. }, Some(cells)) =
                (&self.states[at], self.cells.get_mut(group))
            else {
                continue;
            };
            let (score, chance) = (*score, *chance);
            let place = cells.partition_point(|cell| cell.score > score);
            if cells.get(place).is_none_or(|cell| cell.score != score) {
                cells.insert(
                    place,
                    Cell {
                        score,
                        mass: 0.0,
                        chance,
                    },
                );
            }
            let cell = &mut cells[place];
            cell.mass += change;
            // A cell whose people all have one chance keeps it exactly.
            if chance != cell.chance && cell.mass > 0.0 {
                cell.chance += change * (chance - cell.chance) / cell.mass;
            }
        }
        Ok(from != to)
    }
}

/// What became of the applicants, who count once for each time that they were drawn.
///
/// An `n` counts people: no more than the group's `sizes`, or among those who succeed than its expected `successes`.
fn metrics(
    loans: &Loans,
    people: &Population,
    tallies: &[[[f64; 2]; 2]],
    sizes: &[f64],
    successes: &[f64],
) -> Vec<Metric> {
    let kinds = itertools::iproduct!(0..tallies.len(), 0..2, 0..2)
        .filter(|(group, a, s)| tallies[*group][*a][*s] > 0.0);
    let groups = Vec::from_iter(kinds.clone().map(|(group, ..)| group as u32));
    let counts = kinds.clone().map(|(group, a, s)| tallies[group][a][s]);
    let weights = Weights::Counts(counts.collect());
    let mut sample = summary::sample(people);
    sample.groupings = vec![Grouping {
        groups: &groups,
        ..sample.groupings[loans.attribute]
    }];
    sample.weights = &weights;
    let summarise = |name: &str, is_share, value: &dyn Fn(f64, f64) -> Option<f64>| {
        let values = PerPerson::amount(
            Reason::NoneDrawn,
            kinds.clone().map(|(_, a, s)| value(a as f64, s as f64)),
        );
        let mut rows = sample.summarise(
            &PerPerson { is_share, ..values },
            &loans.settings.simulation().rules,
        );
        rows.iter_mut()
            .for_each(|row| row.grouping = row.grouping.map(|_| loans.attribute));
        summary::metrics(name, people, rows)
    };
    let selection = summarise("selection_rate", true, &|accepted, _| Some(accepted));
    let profit = summarise("profit", false, &|accepted, success| {
        Some(accepted * loans.profit(success))
    });
    let totals = |name: &str, means: &[Metric]| {
        let total = |mean: &Metric| {
            let times_n = |value: Option<f64>| Some((value? * mean.n? as f64 * 1e6).round() / 1e6);
            Metric {
                metric: name.to_owned(),
                value: times_n(mean.value),
                low: times_n(mean.low),
                high: times_n(mean.high),
                ..mean.clone()
            }
        };
        Vec::from_iter(
            means
                .iter()
                .filter(|row| matches!(&*row.statistic, "overall" | "group"))
                .map(total),
        )
    };
    let true_positives = summarise("true_positive_rate", true, &|accepted, success| {
        (success == 1.0).then_some(accepted)
    });
    let groups = &people.roles().attributes[loans.attribute].groups;
    let of_people = |mut rows: Vec<Metric>, most: &[f64]| {
        for row in &mut rows {
            let group = groups
                .iter()
                .position(|name| Some(name) == row.group.as_ref());
            let most = group.map_or_else(|| most.iter().sum(), |group| most[group]);
            row.n = row.n.map(|draws| draws.min((most.round() as i64).max(1)));
        }
        rows
    };
    let of_all = [
        totals("loans", &selection),
        totals("total_profit", &profit),
        selection,
        profit,
    ];
    [
        of_people(of_all.concat(), sizes),
        of_people(true_positives, successes),
    ]
    .concat()
}
