//! How well scores rank and how well they are calibrated: two statistics of a group that are no mean over its people.

use rayon::prelude::*;

use super::{Cell, Means, Row, Rules, Sample, bootstrap::Stream, weighted::Mass};
use crate::fairness::measures;
use effortlab_note::Reason;
use effortlab_numeric::{random::Random, weights::Weights};

/// A row that has a label.
#[derive(Clone, Copy)]
struct Scored {
    score: f64,
    label: f64,
    weight: f64,
    /// The sum of the squared weights of its people: a count is that many people of weight 1.
    squares: f64,
}

/// The people of each class whose places in the order are taken to vary as much as they can.
const UNSEEN: f64 = 3.0;

/// A value, and how to draw a plausible true one.
type Estimate = Result<(f64, Box<dyn Fn(&mut Random) -> f64 + Sync>), Reason>;

impl Sample<'_> {
    /// The area under the ROC curve, for scores of which higher is better and labels of 0 and 1.
    pub fn auc(&self, scores: &[f64], labels: &[f64], rules: &Rules) -> Vec<Row> {
        self.of_scores(scores, labels, rules, auc)
    }

    /// The expected calibration error over `bins` of equal width, for scores from 0 to 1.
    pub fn calibration(
        &self,
        scores: &[f64],
        labels: &[f64],
        bins: usize,
        rules: &Rules,
    ) -> Vec<Row> {
        self.of_scores(scores, labels, rules, |rows| calibration(rows, bins))
    }

    fn of_scores(
        &self,
        scores: &[f64],
        labels: &[f64],
        rules: &Rules,
        estimate: impl Fn(&mut [Scored]) -> Estimate,
    ) -> Vec<Row> {
        let cell = |members: &[usize], stream: Stream| {
            let known =
                Vec::from_iter(members.iter().copied().filter(|row| !labels[*row].is_nan()));
            let weights = self.weights.take(known.iter().copied());
            let scored = |(at, row): (usize, &usize)| {
                let weight = weights.of(at);
                let squares = if matches!(weights, Weights::Sampling(_)) {
                    weight * weight
                } else {
                    weight
                };
                Scored {
                    score: scores[*row],
                    label: labels[*row],
                    weight,
                    squares,
                }
            };
            let found = match (members, &known[..]) {
                ([], _) => Err(Reason::Nobody),
                (_, []) => Err(Reason::NoLabel),
                _ => estimate(&mut Vec::from_iter(known.iter().enumerate().map(scored))),
            };
            let n = weights.size(known.len());
            let drawn = rules.intervals.zip(found.as_ref().ok()).filter(|_| n > 1);
            Cell {
                n,
                variance: None,
                mass: Mass::of(&weights, known.len()),
                draws: drawn.map(|(intervals, (_, draw))| intervals.repeat(stream, draw)),
                mean: found.map(|(value, _)| value),
            }
        };
        let cells = |(index, grouping): (usize, &super::Grouping)| {
            let mut members = vec![Vec::new(); grouping.names.len()];
            (grouping.groups.iter().enumerate())
                .for_each(|(row, group)| members[*group as usize].push(row));
            let groups = members.iter().enumerate();
            groups
                .map(|(group, rows)| cell(rows, Stream::group(0, index, group)))
                .collect()
        };
        let means = Means {
            overall: cell(&Vec::from_iter(0..scores.len()), Stream::overall(0)),
            by_grouping: self.groupings.iter().enumerate().map(cells).collect(),
            part: 0,
            is_mean: false,
            is_share: false,
        };
        self.rows(means, rules)
    }
}

/// Its draws are those of a share among as many people as give it DeLong's variance.
fn auc(rows: &mut [Scored]) -> Estimate {
    rows.par_sort_by(|a, b| a.score.total_cmp(&b.score));
    let by_label = |rows: &[Scored], part: fn(&Scored) -> f64| {
        [0.0, 1.0].map(|label| {
            rows.iter()
                .filter(|row| row.label == label)
                .map(part)
                .sum::<f64>()
        })
    };
    let totals = by_label(rows, |row| row.weight);
    if totals.contains(&0.0) {
        return Err(Reason::OneClass);
    }
    // For each score and label: the share of the other label that it is rightly ordered against, its weight, and its squares.
    let (mut placements, mut below) = (Vec::new(), [0.0; 2]);
    for tied in rows.chunk_by(|a, b| a.score == b.score) {
        let (weights, squares) = (
            by_label(tied, |row| row.weight),
            by_label(tied, |row| row.squares),
        );
        let passed = |label: usize| (below[label] + weights[label] / 2.0) / totals[label];
        placements.push(([1.0 - passed(1), passed(0)], weights, squares));
        below = [below[0] + weights[0], below[1] + weights[1]];
    }
    let total = placements
        .iter()
        .map(|(shares, weights, _)| shares[1] * weights[1])
        .sum::<f64>();
    let area = (total / totals[1]).clamp(0.0, 1.0);
    let squares = by_label(rows, |row| row.squares);
    // A few people of one class may show no spread, so each class's variance counts some more with the most that is possible.
    let sizes = [0, 1].map(|label| totals[label] * totals[label] / squares[label]);
    let smaller = sizes[0].min(sizes[1]);
    let middling = (area * smaller + 0.5) / (smaller + 1.0);
    let variance = |label: usize| {
        let terms = placements.iter().map(|(shares, _, squares)| {
            squares[label] * (shares[label] - area) * (shares[label] - area)
        });
        let seen = terms.sum::<f64>() / squares[label];
        (sizes[label] * seen + UNSEEN * middling * (1.0 - middling))
            / (sizes[label] - 1.0 + UNSEEN)
            / sizes[label]
    };
    let people = middling * (1.0 - middling) / (variance(0) + variance(1));
    let [right, wrong] = [area, 1.0 - area].map(|share| Mass::of_people(share * people + 0.5));
    let draw = move |random: &mut Random| right.draw_share(wrong, random);
    Ok((area, Box::new(draw)))
}

/// Noise in any bin adds to the error, so a plain bootstrap would find every model miscalibrated. Draws below the value
/// take off all of a resample's noise, and those above it add the part that works against each bin's own error.
fn calibration(rows: &mut [Scored], bins: usize) -> Estimate {
    let total: f64 = rows.iter().map(|row| row.weight).sum();
    // By bin: the residuals' sum, their variance as seen, and their variance if the scores are right.
    let mut sums = vec![[0.0; 3]; bins];
    for row in rows.iter() {
        let [residual, seen, expected] = &mut sums[measures::bin(row.score, bins)];
        let miss = row.label - row.score;
        *residual += row.weight * miss;
        *seen += row.squares * miss * miss;
        *expected += row.squares * row.score * (1.0 - row.score);
    }
    let error = sums
        .iter()
        .map(|[residual, ..]| residual.abs())
        .sum::<f64>()
        / total;
    let spreads = Vec::from_iter(
        sums.iter()
            .map(|[_, seen, expected]| seen.max(*expected).sqrt() / total),
    );
    let draw = move |random: &mut Random| {
        let is_below = random.bits() & 1 == 0;
        let noise = spreads.iter().map(|spread| spread * random.normal());
        match is_below {
            true => (error - noise.map(f64::abs).sum::<f64>()).max(0.0),
            false => (error + noise.sum::<f64>().abs()).min(1.0),
        }
    };
    Ok((error, Box::new(draw)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fairness::statistics::Intervals;

    /// The share of 200 samples of `rows` people whose 95% interval holds `truth`. `person` draws a score and a label.
    fn coverage(
        truth: f64,
        rows: usize,
        person: impl Fn(&mut Random) -> (f64, f64),
        measure: impl Fn(&Sample, &[f64], &[f64], &Rules) -> Vec<Row>,
    ) -> f64 {
        let covers = |seed: &u64| {
            let random = &mut Random::stream(*seed, 7);
            let (scores, labels): (Vec<f64>, Vec<f64>) = (0..rows).map(|_| person(random)).unzip();
            let weights = match seed % 2 {
                0 => Weights::Equal,
                _ => Weights::sampling(&Vec::from_iter((0..rows).map(|_| 0.2 + random.uniform()))),
            };
            let sample = Sample {
                groupings: Vec::new(),
                weights: &weights,
            };
            let intervals = Intervals {
                resamples: 400,
                seed: *seed,
                ..Intervals::default()
            };
            let rules = Rules::new(0, Some(intervals));
            let found = measure(&sample, &scores, &labels, &rules);
            let [low, high] = found[0].finding.interval.unwrap();
            (low..=high).contains(&truth)
        };
        (0..200).filter(covers).count() as f64 / 200.0
    }

    /// A uniform score, with a label whose chance is `share` of it.
    fn person(share: f64) -> impl Fn(&mut Random) -> (f64, f64) {
        move |random| {
            let score = random.uniform();
            (score, f64::from(random.uniform() < share * score))
        }
    }

    #[test]
    fn intervals_hold_the_true_area_and_the_true_error() {
        for rows in [40, 400] {
            let area = coverage(5.0 / 6.0, rows, person(1.0), |sample, s, y, rules| {
                sample.auc(s, y, rules)
            });
            assert!((0.9..0.99).contains(&area), "{rows} rows: {area}");
            for (share, error) in [(1.0, 0.0), (0.6, 0.2)] {
                let found = coverage(error, rows, person(share), |sample, s, y, rules| {
                    sample.calibration(s, y, 5, rules)
                });
                assert!(found >= 0.92, "{rows} rows, an error of {error}: {found}");
            }
        }
    }
}
