//! Evenness and exposure indices, which compare each area's group composition with the population's.

use super::Index;
use effortlab_note::Reason;
use effortlab_numeric::weights::Weights;

/// The contingency table of areas by groups.
pub struct Census {
    /// By area and then by group, without the empty areas.
    counts: Vec<Vec<f64>>,
    group_sizes: Vec<f64>,
}

impl Census {
    /// Counts people, given the area, the group and the weight of each row.
    pub fn new(areas: &[u32], groups: &[u32], group_count: usize, weights: &Weights) -> Self {
        let mut residents: Vec<(u32, u32)> = areas.iter().copied().zip(0..).collect();
        residents.sort_unstable();
        let tally = |residents: &[(u32, u32)]| {
            let mut counts = vec![0.0; group_count];
            for &(_, row) in residents {
                counts[groups[row as usize] as usize] += weights.of(row as usize);
            }
            counts
        };
        let group_sizes = tally(&residents);
        Self {
            counts: residents.chunk_by(|a, b| a.0 == b.0).map(tally).collect(),
            group_sizes,
        }
    }

    /// Sums `term` over the areas, given the share of the protected group that lives there, the
    /// share of everybody else that does, and the protected share of its residents.
    fn sum(&self, protected: usize, term: impl Fn(f64, f64, f64) -> f64) -> Index {
        let (members, others) = (
            self.group_sizes[protected],
            all_but(&self.group_sizes, protected),
        );
        if members == 0.0 {
            return Err(Reason::NoneProtected);
        }
        if others == 0.0 {
            return Err(Reason::AllProtected);
        }
        let terms = self.counts.iter().map(|area| {
            let (own, rest) = (area[protected], all_but(area, protected));
            term(own / members, rest / others, own / (own + rest))
        });
        Ok(terms.sum())
    }

    /// Atkinson's index with the shape `beta`, in the form of Massey and Denton.
    pub fn atkinson(&self, protected: usize, beta: f64) -> Index {
        self.atkinson_over(protected, beta, 1.0)
    }

    /// Atkinson's index with its sum also divided by the number of areas, as Heidari et al. print it.
    pub fn atkinson_printed(&self, protected: usize, beta: f64) -> Index {
        self.atkinson_over(protected, beta, self.counts.len() as f64)
    }

    /// Written in the groups' own shares, the factor `P / (1 − P)` of the usual formula cancels.
    fn atkinson_over(&self, protected: usize, beta: f64, divisor: f64) -> Index {
        let overlap = self.sum(protected, |own, rest, _| {
            libm::pow(own, beta) * libm::pow(rest, 1.0 - beta)
        })?;
        Ok((1.0 - libm::pow(overlap / divisor, 1.0 / (1.0 - beta))).max(0.0))
    }

    /// The share of the protected group that would have to move for every area to be alike.
    pub fn dissimilarity(&self, protected: usize) -> Index {
        Ok((self.sum(protected, |own, rest, _| (own - rest).abs())? / 2.0).min(1.0))
    }

    /// The protected share of the area in which the average protected person lives.
    pub fn isolation(&self, protected: usize) -> Index {
        Ok(self.sum(protected, |own, _, share| own * share)?.min(1.0))
    }

    fn require_two_groups(&self) -> Result<(), Reason> {
        match self.group_sizes.iter().filter(|&&size| size > 0.0).count() {
            0 | 1 => Err(Reason::OneGroup),
            _ => Ok(()),
        }
    }

    /// The Gini index of segregation over all groups (Reardon and Firebaugh 2002).
    pub fn gini(&self) -> Index {
        self.require_two_groups()?;
        let mut differences = 0.0;
        for group in 0..self.group_sizes.len() {
            let mut areas: Vec<(f64, f64)> = self
                .counts
                .iter()
                .map(|area| (area[group], area.iter().sum()))
                .collect();
            areas.sort_by(|a, b| (a.0 / a.1).total_cmp(&(b.0 / b.1)));
            // In this order no absolute value is needed, and the sum over pairs is a running one.
            let (mut own_before, mut all_before) = (0.0, 0.0);
            for (own, all) in areas {
                differences += own * all_before - all * own_before;
                own_before += own;
                all_before += all;
            }
        }
        let mixed_pairs: f64 = (self.group_sizes.iter().enumerate())
            .map(|(group, size)| size * all_but(&self.group_sizes, group))
            .sum();
        Ok((differences / mixed_pairs).clamp(0.0, 1.0))
    }

    /// Theil's entropy index over all groups: how much less diverse the average person's area is
    /// than the whole.
    pub fn theil(&self) -> Index {
        self.require_two_groups()?;
        let within: f64 = self.counts.iter().map(|area| total_entropy(area)).sum();
        Ok((1.0 - within / total_entropy(&self.group_sizes)).max(0.0))
    }
}

/// The total of the other groups. Subtracting from everybody's could round a small weight away.
fn all_but(counts: &[f64], group: usize) -> f64 {
    (counts[..group].iter().chain(&counts[group + 1..])).fold(0.0, |total, count| total + count)
}

/// The entropy of a group composition, times the number of people.
fn total_entropy(counts: &[f64]) -> f64 {
    let all: f64 = counts.iter().sum();
    counts
        .iter()
        .filter(|&&count| count > 0.0)
        .map(|count| count * libm::log(all / count))
        .sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn indices(areas: &[u32], groups: &[u32]) -> [Index; 6] {
        let census = Census::new(areas, groups, 3, &Weights::Equal);
        [
            census.atkinson(0, 0.5),
            census.dissimilarity(0),
            census.gini(),
            census.theil(),
            census.isolation(0),
            census.atkinson_printed(0, 0.5),
        ]
    }

    #[test]
    fn the_indices_run_from_alike_areas_to_separate_ones() {
        let near = |found: [Index; 6], expected: [f64; 6]| {
            found
                .iter()
                .zip(expected)
                .all(|(found, expected)| (found.unwrap() - expected).abs() < 1e-12)
        };
        assert!(near(
            indices(&[0, 0, 1, 1], &[0, 1, 0, 1]),
            [0.0, 0.0, 0.0, 0.0, 0.5, 0.75]
        ));
        assert!(near(indices(&[0, 0, 1, 2], &[0, 0, 1, 2]), [1.0; 6]));
    }

    #[test]
    fn empty_areas_change_no_index() {
        let groups = [0, 1, 1, 0, 2, 0, 1];
        assert_eq!(
            indices(&[0, 0, 0, 1, 1, 2, 2], &groups),
            indices(&[3, 3, 3, 9, 9, 70, 70], &groups)
        );
    }

    #[test]
    fn a_population_of_one_group_has_no_index() {
        for groups in [[0, 0], [1, 1]] {
            assert!(indices(&[0, 1], &groups).iter().all(Result::is_err));
        }
    }
}
