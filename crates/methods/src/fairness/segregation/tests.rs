use super::clustering::{Sample, clustering};
use super::distance::Space;
use crate::fairness::effort::Change;
use crate::fairness::test_support::{self, no_progress, pick, take};
use effortlab_numeric::{random::Random, weights::Weights};

struct Fixture {
    changes: Vec<Change>,
    features: Vec<Vec<f64>>,
    labels: Vec<f64>,
    groups: Vec<u32>,
}

impl Fixture {
    fn new(random: &mut Random, rows: usize) -> Self {
        let features: Vec<_> = (0..=random.below(5))
            .map(|_| test_support::feature(random))
            .collect();
        Self {
            changes: features.iter().map(|(change, _)| change.clone()).collect(),
            features: test_support::columns(random, &features, rows),
            labels: (0..rows)
                .map(|_| pick(random, &[0.0, 1.0, 1.0, 2.5, f64::NAN]))
                .collect(),
            groups: test_support::groups(random, 3, rows),
        }
    }

    fn space(&self) -> Space<'_> {
        self.weighted(&Weights::Equal)
    }

    fn weighted<'a>(&'a self, weights: &'a Weights) -> Space<'a> {
        Space::new(
            &self.changes,
            &self.features,
            &self.labels,
            &self.groups,
            weights,
        )
    }

    /// The whole matrix, straight from the definition.
    fn distances(&self) -> Vec<Vec<f64>> {
        let columns = || self.features.iter().chain([&self.labels]);
        let sorted = [0, 1, 2].map(|group| {
            columns()
                .map(|all| test_support::sorted_within(all, &self.groups, group))
                .collect::<Vec<_>>()
        });
        let distance = |from: usize, to: usize| {
            let costs = |group: u32| -> Vec<(f64, f64)> {
                let changes = self.changes.iter().chain([&Change::Up]);
                (changes.zip(columns()).zip(&sorted[group as usize]))
                    .filter(|((_, column), _)| !(column[from] + column[to]).is_nan())
                    .filter_map(|((change, column), peers)| {
                        test_support::cost(change, peers, column[from], column[to])
                    })
                    .collect()
            };
            let passed = |group: u32| {
                let count: f64 = costs(group).iter().map(|cost| cost.0).sum();
                count.abs() / sorted[group as usize][0].len() as f64
            };
            let ranked = passed(self.groups[from]).max(passed(self.groups[to]));
            costs(self.groups[from])
                .iter()
                .fold(ranked, |total, cost| total + cost.1)
        };
        let rows = 0..self.groups.len();
        rows.clone()
            .map(|from| rows.clone().map(|to| distance(from, to)).collect())
            .collect()
    }
}

#[test]
fn areas_and_clustering_equal_brute_force() {
    for seed in 0..60 {
        let random = &mut Random::stream(seed, 0);
        let rows = if seed % 10 == 0 {
            200
        } else {
            4 + random.below(30)
        };
        let fixture = Fixture::new(random, rows);
        let (space, distances) = (fixture.space(), fixture.distances());

        let focal: Vec<u32> = (0..rows as u32)
            .filter(|&row| row == 3 || random.below(3) > 0)
            .collect();
        let nearest = distances.iter().map(|from| {
            *focal
                .iter()
                .min_by(|&&a, &&b| from[a as usize].total_cmp(&from[b as usize]))
                .unwrap()
        });
        assert_eq!(
            space.nearest(&focal, &no_progress).unwrap(),
            Some(nearest.collect()),
            "seed {seed}"
        );

        // The protected group need not be one of those that give the ranks.
        let protected: Vec<bool> = (0..rows)
            .map(|row| row == 0 || row > 1 && random.below(2) == 0)
            .collect();
        let total = |counts: &dyn Fn(usize, usize) -> bool| -> f64 {
            itertools::iproduct!(0..rows, 0..rows)
                .filter(|&(i, j)| counts(i, j))
                .map(|(i, j)| (-distances[i][j]).exp())
                .sum()
        };
        let members = protected.iter().filter(|&&member| member).count() as f64;
        let even = members / (rows * rows) as f64 * total(&|_, _| true);
        let denominator = total(&|i, _| protected[i]) / members - even;
        let expected = (total(&|i, j| protected[i] && protected[j]) / members - even) / denominator;
        let found = clustering(&space, &protected, None, &no_progress).unwrap();
        assert_eq!(found.is_ok(), denominator > 0.0, "seed {seed}");
        let Ok(found) = found else { continue };
        assert!(
            (found.value - expected).abs() < 1e-9,
            "seed {seed}: {found:?}, not {expected}"
        );
        assert_eq!(found.error, 0.0);
    }
}

#[test]
fn the_estimate_of_clustering_misses_by_about_its_stated_error() {
    let random = &mut Random::stream(1, 0);
    let groups = test_support::groups(random, 2, 500);
    let mut column = || {
        groups
            .iter()
            .map(|&group| random.normal() + f64::from(group))
            .collect()
    };
    let (features, labels) = (vec![column(), column()], column());
    let fixture = Fixture {
        changes: vec![Change::Both, Change::Up],
        features,
        labels,
        groups,
    };
    let protected: Vec<bool> = fixture.groups.iter().map(|&group| group == 1).collect();
    // The weights rise with a feature, so an estimate that left them out would miss.
    let rising = Vec::from_iter(fixture.features[0].iter().map(|value| libm::exp(*value)));
    for weights in [Weights::Equal, Weights::sampling(&rising)] {
        let space = fixture.weighted(&weights);
        let index = |sample| {
            clustering(&space, &protected, sample, &no_progress)
                .unwrap()
                .unwrap()
        };
        let exact = index(None).value;
        let covered = (0..200)
            .map(|seed| index(Some(Sample { size: 50, seed })))
            .filter(|estimate| (estimate.value - exact).abs() <= 1.96 * estimate.error)
            .count();
        // Three standard errors of the count around 95% of 200.
        assert!(
            (181..=199).contains(&covered),
            "{covered} of 200 intervals cover the exact index"
        );
    }
}

#[test]
fn without_focal_points_or_a_second_group_there_is_no_answer() {
    let fixture = Fixture::new(&mut Random::stream(0, 0), 5);
    assert_eq!(fixture.space().nearest(&[], &no_progress), Ok(None));
    for member in [true, false] {
        assert!(
            clustering(&fixture.space(), &[member; 5], None, &no_progress)
                .unwrap()
                .is_err()
        );
    }
}

#[test]
fn counts_give_the_areas_and_clustering_of_repeated_rows() {
    for seed in 0..40 {
        let random = &mut Random::stream(seed, 0);
        let size = if seed % 20 == 0 { 150 } else { 20 };
        let fixture = Fixture::new(random, size);
        let (counts, rows) = test_support::counts(random, size);
        let repeated = Fixture {
            changes: fixture.changes.clone(),
            features: Vec::from_iter(fixture.features.iter().map(|column| take(column, &rows))),
            labels: take(&fixture.labels, &rows),
            groups: take(&fixture.groups, &rows),
        };
        let counts = Weights::Counts(counts);
        let (counted, repeated) = (fixture.weighted(&counts), repeated.space());

        let focal = [1, 4, 9, 16];
        let first_copy = |row: u32| rows.partition_point(|own| *own < row as usize) as u32;
        let nearest = counted.nearest(&focal, &no_progress).unwrap().unwrap();
        let nearest = take(&nearest, &rows).into_iter().map(first_copy).collect();
        assert_eq!(
            repeated.nearest(&focal.map(first_copy), &no_progress),
            Ok(Some(nearest))
        );

        let protected = Vec::from_iter((0..size).map(|row| row % 3 == 0));
        let index = |space: &Space, protected: &[bool]| {
            let found = clustering(space, protected, None, &no_progress).unwrap();
            found.map_or(f64::MAX, |found| found.value)
        };
        let difference = index(&counted, &protected) - index(&repeated, &take(&protected, &rows));
        assert!(difference.abs() < 1e-9, "seed {seed}: {difference}");
    }
}
