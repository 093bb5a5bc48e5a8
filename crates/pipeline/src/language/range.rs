//! An axis written as a range.

use serde::Deserialize;

use super::limits;
use effortlab_table::Value;

/// The keys of a range. A map with any other key is a map from labels to values.
pub const KEYS: [&str; 6] = ["from", "to", "step", "count", "scale", "toward"];

#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Scale {
    #[default]
    Linear,
    Geometric,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Range {
    from: f64,
    to: f64,
    /// Added to each value, or on a geometric scale multiplied with it.
    step: Option<f64>,
    count: Option<usize>,
    #[serde(default)]
    scale: Scale,
    /// On a geometric scale, it is the distance to this that changes by a constant factor.
    toward: Option<f64>,
}

impl Range {
    /// The values, rounded so that 12.7 is 12.7.
    pub fn values(&self) -> Result<Vec<Value>, String> {
        let geometric = self.scale == Scale::Geometric;
        let centre = self.toward.unwrap_or(0.0);
        let (first, last) = (self.from - centre, self.to - centre);
        if !(first.is_finite() && last.is_finite()) {
            return Err("a range needs finite ends".into());
        } else if geometric && first * last <= 0.0 {
            return Err(format!("a geometric range cannot reach or cross {centre}"));
        } else if !geometric && self.toward.is_some() {
            return Err("`toward` goes with `scale: geometric`".into());
        }
        let length = if geometric {
            libm::log(last / first)
        } else {
            last - first
        };
        let (stride, count) = match (self.step, self.count) {
            (Some(step), None) => {
                let stride = if geometric { libm::log(step) } else { step };
                if !(stride.is_finite() && stride != 0.0 && length / stride >= 0.0) {
                    return Err(format!(
                        "steps of {step} never lead from {} to {}",
                        self.from, self.to
                    ));
                }
                (stride, (length / stride + 1e-9).floor() + 1.0)
            }
            (None, Some(count @ 2..)) => (length / (count - 1) as f64, count as f64),
            (None, Some(_)) => return Err("a range's `count` must be at least 2".into()),
            _ => return Err("a range needs either `step` or `count`".into()),
        };
        if count > limits::TASKS as f64 {
            return Err(format!(
                "this range has more than the limit of {} values",
                limits::TASKS
            ));
        }
        let largest = self.from.abs().max(self.to.abs());
        let values = (0..count as usize).map(|index| match index as f64 * stride {
            0.0 => self.from,
            _ if self.count == Some(index + 1) => self.to,
            way if geometric => {
                let distance = first * libm::exp(way);
                let digits = if self.count.is_some() { 4 } else { 12 };
                let value = centre + rounded(distance, distance, digits);
                rounded(value, value.abs().max(centre.abs()), 14)
            }
            way => rounded(first + way, largest, 14),
        });
        let values: Vec<f64> = values.collect();
        let whole = values.iter().all(|x| x.fract() == 0.0 && x.abs() < 9e15);
        Ok(match whole {
            true => values.into_iter().map(|x| Value::Int(x as i64)).collect(),
            false => values.into_iter().map(Value::from).collect(),
        })
    }
}

/// `number`, to as many decimal places as leave `digits` significant ones in `magnitude`.
fn rounded(number: f64, magnitude: f64, digits: i32) -> f64 {
    let places = digits - 1 - libm::log10(magnitude.abs()).floor() as i32;
    format!("{number:.*}", places.clamp(0, 340) as usize)
        .parse()
        .unwrap_or(number)
        + 0.0
}
