//! From data to pixels, with round ticks.

use super::Axis;
use effortlab_text::number;

/// The range that an axis shows, and its ticks.
#[derive(Clone, Debug)]
pub struct Scale {
    /// The ends of the axis; their logarithms on a logarithmic one.
    start: f64,
    end: f64,
    logarithmic: bool,
    pub ticks: Vec<(f64, String)>,
}

/// The least and the greatest of the finite `values`.
pub fn extent(values: impl Iterator<Item = f64>) -> Option<(f64, f64)> {
    values
        .filter(|value| value.is_finite())
        .map(|value| (value, value))
        .reduce(|(least, greatest), (value, _)| (least.min(value), greatest.max(value)))
}

impl Scale {
    /// A scale that covers `values` with about `tick_count` ticks. With `from_zero`, it reaches zero.
    pub fn covering(axis: &Axis, values: &[f64], from_zero: bool, tick_count: usize) -> Self {
        if !axis.categories.is_empty() {
            let ticks = axis.categories.iter().enumerate();
            return Self {
                start: -0.5,
                end: axis.categories.len() as f64 - 0.5,
                logarithmic: false,
                ticks: ticks
                    .map(|(index, name)| (index as f64, name.clone()))
                    .collect(),
            };
        }
        let values = &axis
            .range
            .map_or_else(|| [values, &axis.lines].concat(), Vec::from);
        let mut scale = match axis.logarithmic {
            true => Self::logarithmic(values, tick_count),
            false => Self::linear(
                values,
                from_zero && axis.range.is_none(),
                axis.range.is_none(),
                tick_count,
            ),
        };
        if let Some([low, high]) = axis.range {
            [scale.start, scale.end] = [low, high].map(|end| {
                if axis.logarithmic {
                    libm::log10(end)
                } else {
                    end
                }
            });
            let slack = |end: f64| 1e-9 * end.abs();
            scale
                .ticks
                .retain(|(value, _)| (low - slack(low)..=high + slack(high)).contains(value));
        }
        scale
    }

    /// Where `value` lies, from 0 at the start of the axis to 1 at its end.
    pub fn fraction(&self, value: f64) -> f64 {
        let position = match self.logarithmic {
            true => libm::log10(value.max(f64::MIN_POSITIVE)),
            false => value,
        };
        // Halved, so that the widest range cannot overflow.
        ((position / 2.0 - self.start / 2.0) / (self.end / 2.0 - self.start / 2.0)).clamp(0.0, 1.0)
    }

    fn linear(values: &[f64], from_zero: bool, are_data: bool, tick_count: usize) -> Self {
        let zero = from_zero.then_some(0.0);
        let (mut least, mut greatest) =
            extent(values.iter().copied().chain(zero)).unwrap_or((0.0, 1.0));
        (least, greatest) = (least.clamp(-1e300, 1e300), greatest.clamp(-1e300, 1e300));
        // Rounding noise must not be stretched into a trend.
        if greatest - least <= 1e-9 * greatest.abs().max(least.abs()) + 1e-300 {
            let reach = if greatest.abs() < 1e-290 {
                1.0
            } else {
                0.1 * greatest.abs()
            };
            least -= if from_zero { 0.0 } else { reach };
            greatest += reach;
        }
        let margin = 0.04 * (greatest - least);
        let start = if from_zero && least == 0.0 {
            0.0
        } else {
            least - margin
        };
        let end = greatest + margin;

        let mut step = round_step((end - start) / tick_count as f64);
        if are_data && greatest - least >= 1.0 && values.iter().all(|value| value.fract() == 0.0) {
            step = step.max(1.0);
        }
        let decimals = (-number::magnitude(step * 1.001)).max(0) as usize;
        let is_plain = decimals <= 6 && end.abs().max(start.abs()) < 1e7;
        let ticks = ((start / step).ceil() as i64..=(end / step).floor() as i64).map(|multiple| {
            let value = multiple as f64 * step;
            let label = match is_plain {
                true => number::fixed(value, decimals),
                false => number::significant(value, 12),
            };
            (value, label.replacen('-', "−", 1))
        });
        Self {
            start,
            end,
            logarithmic: false,
            ticks: ticks.collect(),
        }
    }

    fn logarithmic(values: &[f64], tick_count: usize) -> Self {
        let logarithms = values
            .iter()
            .filter(|&&value| value > 0.0)
            .map(|&value| libm::log10(value));
        let (least, greatest) = extent(logarithms).unwrap_or((0.0, 1.0));
        let margin = (0.04 * (greatest - least)).max((0.8 - (greatest - least)) / 2.0);
        let (start, end) = (least - margin, greatest + margin);
        let multiples: &[f64] = if end - start < 2.1 {
            &[1.0, 2.0, 5.0]
        } else {
            &[1.0]
        };
        let stride = ((end - start) / tick_count as f64).ceil().max(1.0) as usize;
        let ticks = (start.floor() as i32..=end.ceil() as i32)
            .step_by(stride)
            .flat_map(|power| {
                multiples
                    .iter()
                    .map(move |first| first * libm::exp10(f64::from(power)))
            })
            .filter(|&value| (start..=end).contains(&libm::log10(value)))
            .map(|value| (value, number::significant(value, 1)));
        Self {
            start,
            end,
            logarithmic: true,
            ticks: ticks.collect(),
        }
    }
}

/// The step of 1, 2 or 5 times a power of ten that is nearest to `rough`.
fn round_step(rough: f64) -> f64 {
    let power = libm::exp10(f64::from(number::magnitude(rough)));
    power
        * match rough / power {
            ..1.5 => 1.0,
            ..3.2 => 2.0,
            ..7.1 => 5.0,
            _ => 10.0,
        }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(values: &[f64], from_zero: bool, logarithmic: bool) -> Vec<String> {
        let axis = Axis {
            logarithmic,
            ..Axis::default()
        };
        let scale = Scale::covering(&axis, values, from_zero, 5);
        scale.ticks.into_iter().map(|(_, label)| label).collect()
    }

    #[test]
    fn ticks_are_round() {
        assert_eq!(
            labels(&[0.05, 0.4], false, false),
            ["0.1", "0.2", "0.3", "0.4"]
        );
        assert_eq!(labels(&[0.0, 1.0, 2.0], false, false), ["0", "1", "2"]);
        assert_eq!(labels(&[6.5, 6.8], true, false)[0], "0");
        assert_eq!(
            labels(&[0.001, 1.0], false, true),
            ["0.001", "0.01", "0.1", "1"]
        );
    }

    #[test]
    fn any_values_get_a_few_ticks_and_finite_places() {
        let cases: [&[f64]; 6] = [
            &[],
            &[0.0],
            &[-3.0],
            &[1.0, 1.0 + 1e-15],
            &[f64::MIN, f64::MAX],
            &[5e-324],
        ];
        for values in cases {
            for (from_zero, logarithmic) in [(false, false), (true, false), (false, true)] {
                let scale = Scale::covering(
                    &Axis {
                        logarithmic,
                        ..Axis::default()
                    },
                    values,
                    from_zero,
                    5,
                );
                assert!(
                    (1..12).contains(&scale.ticks.len()),
                    "{values:?}: {scale:?}"
                );
                assert!(
                    values
                        .iter()
                        .all(|&value| scale.fraction(value).is_finite())
                );
            }
        }
    }
}
