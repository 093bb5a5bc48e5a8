//! Statistics as rows of a metrics table.

use effortlab_methods::fairness::statistics::{Finding, Grouping, Intervals, Row, Sample};
use effortlab_pipeline::kind::StageError;
use effortlab_table::{metrics::Metric, population::Population};

/// The population, in the form that the statistics take.
pub fn sample(people: &Population) -> Sample<'_> {
    let attributes = people.roles().attributes.iter().enumerate();
    let groupings = attributes.map(|(index, attribute)| Grouping {
        groups: people.groups(index),
        names: &attribute.groups,
        reference: attribute.reference,
        is_reference_found: false,
        unjudged: &attribute.unjudged,
    });
    Sample {
        groupings: groupings.collect(),
        weights: people.weights(),
    }
}

/// `heading` with a finding's columns filled in.
pub fn with_finding(heading: Metric, finding: Finding) -> Metric {
    Metric {
        value: finding.value,
        n: finding.n.map(|n| n as i64),
        low: finding.interval.map(|[low, _]| low),
        high: finding.interval.map(|[_, high]| high),
        p: finding.p,
        note: finding.note,
        ..heading
    }
}

/// The rows as those of the metric `name`, with their attributes and groups named.
pub fn metrics(name: &str, people: &Population, rows: Vec<Row>) -> Vec<Metric> {
    let named = |row: Row| {
        let attribute = row.grouping.map(|index| &people.roles().attributes[index]);
        let heading = Metric {
            metric: name.to_owned(),
            attribute: attribute.map(|attribute| attribute.name.clone()),
            statistic: row.statistic.name().to_owned(),
            group: attribute
                .zip(row.group)
                .map(|(attribute, group)| attribute.groups[group].clone()),
            ..Metric::default()
        };
        with_finding(heading, row.finding)
    };
    rows.into_iter().map(named).collect()
}

/// The faults in an `intervals` setting.
pub fn check_intervals(intervals: Option<Intervals>) -> Vec<StageError> {
    let mut faults = Vec::new();
    let Intervals {
        level, resamples, ..
    } = intervals.unwrap_or_default();
    if !(0.5..=0.999).contains(&level) {
        let fault = StageError::new(format!("`level` must lie from 0.5 to 0.999, not {level}"));
        faults.push(fault.at("intervals.level").hint("95% is written 0.95"));
    }
    if !(100..=1_000_000).contains(&resamples) {
        let message = format!("`resamples` must lie from 100 to 1,000,000, not {resamples}");
        faults.push(StageError::new(message).at("intervals.resamples"));
    }
    faults
}
