//! What follows from published sums, by exact Gaussian elimination.

use std::collections::BTreeMap;

/// Factors are whole numbers modulo this prime, so that nothing is rounded.
const PRIME: u64 = (1 << 31) - 1;

/// A weighted sum of unknowns: each one's number, and its factor, which is never 0.
type Sum = BTreeMap<usize, u64>;

/// The sums that a reader knows, and those that the reader must not be able to work out.
#[derive(Default)]
pub(super) struct Disclosure {
    /// The known sums by their first unknown, whose factor is 1.
    known: BTreeMap<usize, Sum>,
    /// What is still unknown of each secret.
    secrets: Vec<Sum>,
}

fn inverse(factor: u64) -> u64 {
    // Fermat's little theorem, by repeated squaring.
    let (mut result, mut square) = (1, factor);
    for bit in 0..31 {
        if (PRIME - 2) >> bit & 1 == 1 {
            result = result * square % PRIME;
        }
        square = square * square % PRIME;
    }
    result
}

fn add(sum: &mut Sum, unknown: usize, factor: u64) {
    let total = sum.entry(unknown).or_default();
    *total = (*total + factor) % PRIME;
    if *total == 0 {
        sum.remove(&unknown);
    }
}

fn sum_of(terms: impl IntoIterator<Item = (usize, i64)>) -> Sum {
    let mut sum = Sum::new();
    for (unknown, factor) in terms {
        add(&mut sum, unknown, factor.rem_euclid(PRIME as i64) as u64);
    }
    sum
}

impl Disclosure {
    /// What is left of `sum` once all known sums are taken out. It is empty if the sum follows from them.
    fn remainder(&self, mut sum: Sum) -> Sum {
        let mut next = 0;
        while let Some((&unknown, &factor)) = sum.range(next..).next() {
            for (&other, &times) in self.known.get(&unknown).into_iter().flatten() {
                add(&mut sum, other, (PRIME - factor) * times % PRIME);
            }
            next = unknown + 1;
        }
        sum
    }

    /// Keeps a sum from following, unless it does already.
    pub fn protect(&mut self, terms: impl IntoIterator<Item = (usize, i64)>) {
        let rest = self.remainder(sum_of(terms));
        self.secrets.extend((!rest.is_empty()).then_some(rest));
    }

    /// Makes all the `sums` known, or none if a secret would then follow, and tells which.
    ///
    /// A refused sum never follows from later ones, since the secret would follow with it.
    pub fn publish(
        &mut self,
        sums: impl IntoIterator<Item = impl IntoIterator<Item = (usize, i64)>>,
    ) -> bool {
        let sums = Vec::from_iter(sums.into_iter().map(Vec::from_iter));
        Self::publish_to(std::slice::from_mut(self), &sums)
    }

    /// As [`Self::publish`], to all of these readers or to none.
    pub fn publish_to(readers: &mut [Self], sums: &[Vec<(usize, i64)>]) -> bool {
        let trials = Vec::from_iter(readers.iter_mut().map(|reader| reader.learn(sums)));
        let mut rests = trials.iter().flat_map(|(_, rests)| rests);
        let is_safe = rests.all(|(_, rest)| !rest.is_empty());
        for (reader, (added, rests)) in readers.iter_mut().zip(trials) {
            if is_safe {
                (rests.into_iter()).for_each(|(at, rest)| reader.secrets[at] = rest);
            } else {
                (added.iter()).for_each(|first| drop(reader.known.remove(first)));
            }
        }
        is_safe
    }

    /// Adds the sums. It gives the first unknowns of those that were news, and what would be left of each secret that they touch.
    fn learn(&mut self, sums: &[Vec<(usize, i64)>]) -> (Vec<usize>, Vec<(usize, Sum)>) {
        let mut added = Vec::new();
        for terms in sums {
            let mut rest = self.remainder(sum_of(terms.iter().copied()));
            if let Some((&first, &factor)) = rest.first_key_value() {
                let scale = inverse(factor);
                rest.values_mut()
                    .for_each(|one| *one = *one * scale % PRIME);
                self.known.insert(first, rest);
                added.push(first);
            }
        }
        let secrets = self.secrets.iter().enumerate();
        let touched = secrets.filter(|(_, sum)| added.iter().any(|first| sum.contains_key(first)));
        let rests = Vec::from_iter(touched.map(|(at, sum)| (at, self.remainder(sum.clone()))));
        (added, rests)
    }
}
