//! The bins of a histogram of numbers.

use super::sorted::Sorted;
use effortlab_numeric::weights::Weights;
use effortlab_text::number;

const DEFAULT_COUNT: usize = 20;

/// Equally wide bins. Each holds its lower edge, and the last one its upper edge too.
pub struct Bins {
    pub edges: Vec<f64>,
    /// The least and the greatest value that is counted.
    range: (f64, f64),
}

impl Bins {
    /// Bins over all `values`: by default, one per whole number if there are few.
    pub fn covering(values: &[f64], count: Option<usize>) -> Self {
        let least = values.iter().copied().reduce(f64::min).unwrap_or(0.0);
        let greatest = values.iter().copied().reduce(f64::max).unwrap_or(0.0);
        Self::between(least, greatest, values, count)
    }

    /// Bins whose ends give away no value that fewer than `least` of the values share: such tails are cut off at a round number.
    pub fn without_tails(sorted: &Sorted, count: Option<usize>, least: usize) -> Self {
        let values = &sorted.values;
        let Some(last) = sorted.size(0..values.len()).checked_sub(1) else {
            return Self::covering(values, count);
        };
        let depth = (least - 1).min(last / 2);
        let (low, high) = (sorted.of_person(depth), sorted.of_person(last - depth));
        let spread = [high - low, low.abs(), 1.0].into_iter().find(|x| *x > 0.0);
        let mut unit = libm::exp10(f64::from(number::magnitude(spread.unwrap_or(1.0) / 2.0)));
        if values.iter().all(|value| value.fract() == 0.0) {
            unit = unit.max(1.0);
        }
        let is_shared =
            |end: f64| sorted.size(sorted.below(end)..sorted.below(end.next_up())) >= least;
        let start = match is_shared(low) {
            true => low,
            false => ((low / unit).ceil() - 1.0) * unit,
        };
        let end = match is_shared(high) {
            true => high,
            false => ((high / unit).floor() + 1.0) * unit,
        };
        Self::between(start, end, values, count)
    }

    fn between(least: f64, greatest: f64, values: &[f64], count: Option<usize>) -> Self {
        let span = greatest - least;
        let is_whole =
            count.is_none() && span < 40.0 && values.iter().all(|value| value.fract() == 0.0);
        let count = count.unwrap_or(DEFAULT_COUNT);
        let (start, width, count) = match is_whole || span == 0.0 {
            true => (least - 0.5, 1.0, span as usize + 1),
            false => (least, span / count as f64, count),
        };
        Self {
            edges: Vec::from_iter((0..=count).map(|edge| start + edge as f64 * width)),
            range: (least, greatest),
        }
    }

    /// How many of `values` each bin holds, and their total weight.
    pub fn counts(&self, values: &[f64], weights: &Weights) -> Vec<(usize, f64)> {
        let inner_edges = &self.edges[1..self.edges.len() - 1];
        let mut counts = vec![(0, 0.0); inner_edges.len() + 1];
        let range = self.range.0..=self.range.1;
        for (row, value) in values
            .iter()
            .enumerate()
            .filter(|(_, value)| range.contains(*value))
        {
            let (count, weight) = &mut counts[inner_edges.partition_point(|edge| edge <= value)];
            *count += weights.size_of(row);
            *weight += weights.of(row);
        }
        counts
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_value_falls_in_one_bin() {
        let values = [0.0, 0.5, 1.0, 1.5, 2.0];
        assert_eq!(
            Bins::covering(&values, Some(2)).counts(&values, &Weights::Equal),
            [(2, 2.0), (3, 3.0)]
        );
        assert_eq!(
            Bins::covering(&[1.0, 3.0], None).edges,
            [0.5, 1.5, 2.5, 3.5]
        );
    }

    #[test]
    fn an_end_is_a_value_only_if_enough_share_it() {
        let values = [12.5, 12.5, 12.5, 20.0, 33.3, 47.7, 48.1, 987_654.0];
        let bins = Bins::without_tails(&Sorted::new(&values, &Weights::Equal), Some(1), 3);
        assert_eq!(
            (&bins.edges[..], bins.counts(&values, &Weights::Equal)),
            (&[12.5, 50.0][..], vec![(7, 7.0)])
        );
    }
}
