//! Binomial random numbers, in time that does not grow with the number of trials.

use super::random::Random;

impl Random {
    /// The number of successes in a whole number of `trials`.
    pub fn binomial(&mut self, trials: f64, chance: f64) -> f64 {
        if chance > 0.5 {
            trials - self.binomial(trials, 1.0 - chance)
        } else if trials * chance >= 10.0 {
            self.binomial_by_rejection(trials, chance)
        } else if trials * chance > 0.0 {
            self.binomial_by_inversion(trials, chance)
        } else {
            0.0
        }
    }

    fn binomial_by_inversion(&mut self, trials: f64, chance: f64) -> f64 {
        let odds = chance / (1.0 - chance);
        let mut mass = libm::exp(trials * libm::log1p(-chance));
        let (mut left, mut successes) = (self.uniform(), 0.0);
        while left > mass && mass > 0.0 && successes < trials {
            left -= mass;
            mass *= odds * (trials - successes) / (successes + 1.0);
            successes += 1.0;
        }
        successes
    }

    /// Hörmann's transformed rejection with a squeeze (BTRS), for a mean of 10 or more.
    fn binomial_by_rejection(&mut self, trials: f64, chance: f64) -> f64 {
        let deviation = (trials * chance * (1.0 - chance)).sqrt();
        let b = 1.15 + 2.53 * deviation;
        let a = -0.0873 + 0.0248 * b + 0.01 * chance;
        let mode = ((trials + 1.0) * chance).floor();
        loop {
            let (u, v) = (self.uniform() - 0.5, self.uniform());
            let margin = 0.5 - u.abs();
            let successes = ((2.0 * a / margin + b) * u + trials * chance + 0.5).floor();
            if !(0.0..=trials).contains(&successes) {
                continue;
            }
            if margin >= 0.07 && v <= 0.92 - 4.2 / b {
                return successes;
            }
            let height = v * (2.83 + 5.1 / b) * deviation / (a / (margin * margin) + b);
            let relative_mass = ln_factorial_ratio(mode, successes)
                + ln_factorial_ratio(trials - mode, trials - successes)
                + (successes - mode) * libm::log(chance / (1.0 - chance));
            if libm::log(height) <= relative_mass {
                return successes;
            }
        }
    }
}

/// `ln(a! / b!)`. For large numbers the difference of two logarithms would lose its digits, and the midpoint rule does better.
fn ln_factorial_ratio(a: f64, b: f64) -> f64 {
    if a.min(b) > 1e9 {
        (a - b) * libm::log((a + b + 1.0) / 2.0)
    } else {
        libm::lgamma(a + 1.0) - libm::lgamma(b + 1.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DRAWS: u32 = 20_000;

    /// The Kolmogorov–Smirnov distance that chance exceeds once in a thousand times.
    fn limit() -> f64 {
        1.95 / f64::from(DRAWS).sqrt()
    }

    fn share_at_most(trials: f64, chance: f64) -> impl Fn(f64) -> f64 {
        let mut random = Random::stream(0, 0);
        let mut draws = Vec::from_iter((0..DRAWS).map(|_| random.binomial(trials, chance)));
        draws.sort_by(f64::total_cmp);
        move |end| draws.partition_point(|draw| *draw <= end) as f64 / f64::from(DRAWS)
    }

    #[test]
    fn draws_follow_the_binomial_distribution() {
        for (trials, chance) in [(1, 0.3), (9, 0.9), (20, 0.5), (300, 0.03), (300, 0.7)] {
            let (trials, found) = (f64::from(trials), share_at_most(trials.into(), chance));
            let (mut mass, mut expected) = (libm::pow(1.0 - chance, trials), 0.0);
            for successes in (0..=trials as u32).map(f64::from) {
                expected += mass;
                assert!((found(successes) - expected).abs() < limit(), "{trials}");
                mass *= (trials - successes) / (successes + 1.0) * chance / (1.0 - chance);
            }
        }
    }

    #[test]
    fn very_many_trials_give_the_normal_distribution() {
        for (trials, chance) in [(1e15, 0.3), (1e15, 1e-9), (1e8, 0.5)] {
            let found = share_at_most(trials, chance);
            let deviation = (trials * chance * (1.0 - chance)).sqrt();
            for score in [-2.5, -1.0, 0.0, 0.5, 2.0] {
                let expected = 0.5 * libm::erfc(-score / 2f64.sqrt());
                assert!((found(trials * chance + score * deviation) - expected).abs() < limit());
            }
        }
    }

    #[test]
    fn a_certain_outcome_is_drawn_as_such() {
        let mut random = Random::stream(0, 0);
        let draws = [(7.0, 0.0), (7.0, 1.0), (0.0, 0.4)].map(|(n, p)| random.binomial(n, p));
        assert_eq!(draws, [0.0, 7.0, 0.0]);
    }
}
