//! `dynamics: gaussian`.

use std::ops::RangeInclusive;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::measurement::simulation::one_round;
use effortlab_methods::fairness::Interrupted;
use effortlab_methods::fairness::gaussian::{
    Decision, Environment, Gaussian, Pair, Policy, total_variation,
};
use effortlab_pipeline::kind::{Context, Ordered, Output, Outputs, Shape, StageError};
use effortlab_table::metrics::{self, Metric};
use effortlab_table::{Column, Table, TableError};

const MAX_ATTRIBUTES: usize = 8;
const ROUNDS: RangeInclusive<f64> = 1.0..=1000.0;

const MEANS: RangeInclusive<f64> = -1e6..=1e6;
/// The range of a standard deviation, and of `beta`.
const SCALES: RangeInclusive<f64> = 1e-6..=1e6;

/// A density is drawn to 3.5 standard deviations from its mean, in tenths of one.
const CURVE_TENTHS: i32 = 35;

/// Two equally large groups have one Gaussian feature. In each round a policy sets a threshold for each, and the rejected improve.
/// It needs no data, and gives `metrics` and `densities` (`round`, `attribute`, `group`, `x`, `density`).
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GaussianDynamics {
    /// From 1 to 8 attributes, each with two named groups, as in `z: {low: {mean: 0, sd: 1}, high: {mean: 1, sd: 0.5}}`.
    attributes: Ordered<Ordered<Gaussian>>,
    /// What the thresholds should make equal.
    policy: Policy,
    /// How many rounds, from 1 to 1,000. Default 1.
    #[serde(default = "one_round")]
    rounds: usize,
    /// The share of people, counted from the top, who deserve to be accepted; from 0.001 to 0.999. Default 0.2.
    #[serde(default = "default_qualified")]
    qualified: f64,
    /// The most error that a policy may pay, summed over the attributes, as a share of `qualified`. At least 0. Default 0.5.
    #[serde(default = "default_error_allowance")]
    error_allowance: f64,
    /// Somebody `gap` below their threshold improves by `1 / (gap + beta)²`. From 0.000001 to 1,000,000. Default 0.25.
    #[serde(default = "default_beta")]
    beta: f64,
}

fn default_qualified() -> f64 {
    0.2
}

fn default_error_allowance() -> f64 {
    0.5
}

fn default_beta() -> f64 {
    0.25
}

fn require_range(value: f64, range: RangeInclusive<f64>, place: &str) -> Option<StageError> {
    let name = place.rsplit('.').next().unwrap_or(place);
    let (low, high) = (range.start(), range.end());
    let message = format!("`{name}` must be from {low} to {high}, not {value}");
    (!range.contains(&value)).then(|| StageError::new(message).at(place))
}

impl GaussianDynamics {
    pub fn outputs() -> Vec<Output> {
        vec![
            Output::new("metrics", Shape::Metrics),
            Output::new("densities", Shape::Table).derived(),
        ]
    }

    pub fn check(&self) -> Vec<StageError> {
        let ranges = [
            require_range(self.rounds as f64, ROUNDS, "rounds"),
            require_range(self.qualified, 0.001..=0.999, "qualified"),
            require_range(self.error_allowance, 0.0..=1e6, "error_allowance"),
            require_range(self.beta, SCALES, "beta"),
        ];
        let mut faults = Vec::from_iter(ranges.into_iter().flatten());
        if !(1..=MAX_ATTRIBUTES).contains(&self.attributes.len()) {
            let message = format!("there must be from 1 to {MAX_ATTRIBUTES} attributes");
            faults.push(StageError::new(message).at("attributes"));
        }
        for (attribute, groups) in self.attributes.iter() {
            let place = format!("attributes.{attribute}");
            if groups.len() != 2 {
                let message = format!("`{attribute}` must have two groups, not {}", groups.len());
                faults.push(
                    StageError::new(message)
                        .at(&place)
                        .hint("write `{low: {mean: 0, sd: 1}, high: {mean: 1, sd: 1}}`"),
                );
            }
            for (name, group) in groups.iter() {
                let place = |setting| format!("{place}.{name}.{setting}");
                faults.extend(require_range(group.mean, MEANS, &place("mean")));
                faults.extend(require_range(group.sd, SCALES, &place("sd")));
            }
        }
        faults
    }

    pub fn run(&self, context: &Context) -> Result<Outputs, StageError> {
        let environment = Environment {
            policy: self.policy,
            qualified: self.qualified,
            max_error: self.error_allowance * self.qualified,
            beta: self.beta,
        };
        let mut pairs: Vec<Pair> = self
            .attributes
            .iter()
            .map(|(_, groups)| [groups[0].1, groups[1].1])
            .collect();
        let mut record = Record::default();
        for round in 0..self.rounds {
            if context.cancelled() {
                return Err(Interrupted.into());
            }
            let decisions = environment.round(&pairs).map_err(|error| {
                StageError::new(format!("in round {round}, {error}"))
                    .at("error_allowance")
                    .hint("raise `error_allowance`")
            })?;
            for (((name, groups), pair), decision) in
                self.attributes.iter().zip(&mut pairs).zip(&decisions)
            {
                let subject = Subject::new(round, name, groups);
                record.add_groups(subject, *pair);
                record.add_decision(subject, decision);
                *pair = decision.after;
            }
            context.progress(round as u64 + 1, self.rounds as u64);
        }
        for ((name, groups), pair) in self.attributes.iter().zip(pairs) {
            record.add_groups(Subject::new(self.rounds, name, groups), pair);
        }
        Ok(vec![
            ("metrics".to_owned(), metrics::table(&record.metrics)),
            ("densities".to_owned(), record.densities()?),
        ])
    }
}

/// One attribute in one round.
#[derive(Clone, Copy)]
struct Subject<'a> {
    round: i64,
    attribute: &'a str,
    groups: [&'a str; 2],
}

impl<'a> Subject<'a> {
    fn new(round: usize, attribute: &'a str, groups: &'a Ordered<Gaussian>) -> Self {
        Self {
            round: round as i64,
            attribute,
            groups: [0, 1].map(|z| groups[z].0.as_str()),
        }
    }
}

/// The outputs as they grow.
#[derive(Default)]
struct Record<'a> {
    metrics: Vec<Metric>,
    curves: Vec<(Subject<'a>, &'a str, Gaussian)>,
}

impl<'a> Record<'a> {
    fn add(&mut self, subject: Subject, metric: &str, group: Option<&str>, value: f64) {
        self.metrics.push(Metric {
            metric: metric.to_owned(),
            round: Some(subject.round),
            attribute: Some(subject.attribute.to_owned()),
            statistic: group.map_or("overall", |_| "group").to_owned(),
            group: group.map(str::to_owned),
            value: Some(value),
            ..Metric::default()
        });
    }

    fn add_groups(&mut self, subject: Subject<'a>, pair: Pair) {
        self.add(subject, "total_variation", None, total_variation(pair));
        for (name, group) in subject.groups.into_iter().zip(pair) {
            self.add(subject, "mean", Some(name), group.mean);
            self.add(subject, "sd", Some(name), group.sd);
            self.curves.push((subject, name, group));
        }
    }

    fn add_decision(&mut self, subject: Subject, decision: &Decision) {
        self.add(subject, "true_threshold", None, decision.true_threshold);
        self.add(subject, "budget", None, decision.budget);
        for (name, threshold) in subject.groups.into_iter().zip(decision.thresholds) {
            self.add(subject, "threshold", Some(name), threshold);
        }
        self.add(subject, "error_rate", None, decision.error_rate);
        if let Some(disparity) = decision.disparity {
            self.add(subject, "disparity", None, disparity);
        }
    }

    fn densities(&self) -> Result<Table, TableError> {
        let mut points = Vec::new();
        for (subject, name, group) in &self.curves {
            for tenths in -CURVE_TENTHS..=CURVE_TENTHS {
                let x = group.value_at(f64::from(tenths) / 10.0);
                let (attribute, density) = (Some(subject.attribute), group.density(x));
                points.push((subject.round, attribute, Some(name), x, density));
            }
        }
        Table::new([
            ("round", Column::ints(points.iter().map(|row| row.0))),
            ("attribute", Column::texts(points.iter().map(|row| row.1))),
            ("group", Column::texts(points.iter().map(|row| row.2))),
            ("x", Column::floats(points.iter().map(|row| row.3))),
            ("density", Column::floats(points.iter().map(|row| row.4))),
        ])
    }
}
