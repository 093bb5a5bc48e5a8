//! Equalized odds: every group's false and true positive rates lie in one square, as wide as the tolerance.
//!
//! A group reaches a point under its hull by mixing a threshold with a lottery.

use super::hull::{Axis, Hull};
use super::{Criterion, Steps};

pub fn solve(
    hulls: &[Hull],
    Criterion {
        loss, tolerance, ..
    }: Criterion,
    steps: &mut [Steps],
) {
    let groups = || hulls.iter().filter(|hull| !hull.blocks.is_empty());
    let highest = |hull: &Hull, x: f64| hull.convert(Axis::Failures, x, Axis::Successes);
    // A group's best point in the square whose lowest rates are `x` and `y`.
    let point = |hull: &Hull, x: f64, y: f64| {
        let least = |y: f64| hull.convert(Axis::Successes, y.min(1.0), Axis::Failures);
        let own = hull
            .best_false_rate(loss)
            .min(least(y + tolerance))
            .max(least(y));
        let own = own.max(x).min(x + tolerance);
        (own, highest(hull, own).min(y + tolerance))
    };
    let everybody: f64 = groups().map(|hull| hull.total(Axis::People)).sum();
    let profit = |x: f64, y: f64| {
        let of_group = |hull: &Hull| {
            let (x, y) = point(hull, x, y);
            y * hull.total(Axis::Successes) - loss * x * hull.total(Axis::Failures)
        };
        groups().map(of_group).sum::<f64>() / everybody
    };
    let best_y = |x: f64| {
        let top = groups()
            .map(|hull| highest(hull, x + tolerance))
            .fold(1.0, f64::min);
        if tolerance == 0.0 {
            top
        } else {
            peak(top, |y| profit(x, y))
        }
    };
    let x = peak(1.0, |x| profit(x, best_y(x)));
    let y = best_y(x);
    for (hull, steps) in hulls
        .iter()
        .zip(steps)
        .filter(|(hull, _)| !hull.blocks.is_empty())
    {
        let (x, y) = point(hull, x, y);
        let above_lottery = highest(hull, x) - x;
        let share = if above_lottery > 1e-12 {
            ((y - x) / above_lottery).clamp(0.0, 1.0)
        } else {
            1.0
        };
        hull.accept(
            Axis::Failures,
            x,
            |filled| share * filled + (1.0 - share) * x,
            steps,
        );
    }
}

/// The lowest point from 0 to `high` at which a concave, piecewise linear function is greatest, by ternary search.
fn peak(mut high: f64, function: impl Fn(f64) -> f64) -> f64 {
    let mut low = 0.0;
    while high - low > 1e-15 {
        let third = (high - low) / 3.0;
        match function(low + third) >= function(high - third) - 4e-16 {
            true => high -= third,
            false => low += third,
        }
    }
    low
}
