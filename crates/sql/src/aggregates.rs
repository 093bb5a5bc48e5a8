//! The statistics that SQLite lacks: variances and quantiles.

use rusqlite::functions::{Aggregate, Context};
use rusqlite::{Connection, Result};

use super::math::{PURE, argument, refusal};

/// A function of a group's values, sorted, and of its second argument.
type Statistic = fn(&[f64], f64) -> f64;

const STATISTICS: [(&str, i32, Statistic); 8] = [
    ("var_pop", 1, |values, _| variance(values, 0)),
    ("var_samp", 1, |values, _| variance(values, 1)),
    ("variance", 1, |values, _| variance(values, 1)),
    ("stddev_pop", 1, |values, _| variance(values, 0).sqrt()),
    ("stddev_samp", 1, |values, _| variance(values, 1).sqrt()),
    ("stddev", 1, |values, _| variance(values, 1).sqrt()),
    ("median", 1, |values, _| quantile(values, 0.5)),
    ("percentile_cont", 2, quantile),
];

/// NaN, and so null, for a sample of one.
fn variance(values: &[f64], lost_freedom: usize) -> f64 {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    let squares = values.iter().map(|x| (x - mean) * (x - mean));
    squares.sum::<f64>() / (values.len() - lost_freedom) as f64
}

/// Interpolates linearly, as NumPy does by default.
fn quantile(sorted: &[f64], share: f64) -> f64 {
    let position = share * (sorted.len() - 1) as f64;
    let (low, high) = (sorted[position as usize], sorted[position.ceil() as usize]);
    match low == high {
        true => low,
        false => low + position.fract() * (high - low),
    }
}

pub(super) fn register(connection: &Connection) -> Result<()> {
    STATISTICS
        .into_iter()
        .try_for_each(|(name, arguments, statistic)| {
            connection.create_aggregate_function(name, arguments, PURE, Sorted { name, statistic })
        })
}

struct Sorted {
    name: &'static str,
    statistic: Statistic,
}

#[derive(Default)]
struct Group {
    values: Vec<f64>,
    share: Option<f64>,
}

impl Aggregate<Group, Option<f64>> for Sorted {
    fn init(&self, _: &mut Context<'_>) -> Result<Group> {
        Ok(Group::default())
    }

    fn step(&self, context: &mut Context<'_>, group: &mut Group) -> Result<()> {
        let name = self.name;
        if context.len() > 1 {
            let share = argument(context, 1, name)?.unwrap_or(f64::NAN);
            if !(0.0..=1.0).contains(&share) || *group.share.get_or_insert(share) != share {
                return Err(refusal(
                    name,
                    "takes one number from 0 to 1 as its second argument",
                ));
            }
        }
        group.values.extend(argument(context, 0, name)?);
        Ok(())
    }

    fn finalize(&self, _: &mut Context<'_>, group: Option<Group>) -> Result<Option<f64>> {
        let Group { mut values, share } = group.unwrap_or_default();
        values.sort_unstable_by(f64::total_cmp);
        Ok((!values.is_empty()).then(|| (self.statistic)(&values, share.unwrap_or_default())))
    }
}
