//! What follows from published sums, by exact Gaussian elimination.

use std::collections::BTreeMap;

use itertools::Itertools;

/// Factors are whole numbers modulo this prime, so that nothing is rounded.
const PRIME: u64 = (1 << 31) - 1;

/// A weighted sum of unknowns: each one's number, in order, and its factor, which is never 0.
type Sum = Vec<(usize, u64)>;

/// The sums that a reader knows, and those that the reader must not be able to work out.
#[derive(Default)]
pub(super) struct Disclosure {
    /// The known sums by their first unknown, whose factor is 1.
    known: BTreeMap<usize, Sum>,
    /// What is still unknown of the secrets, by their first unknown. Only a known sum that starts with it can bring one nearer.
    secrets: BTreeMap<usize, Vec<Sum>>,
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

fn sum_of(terms: impl IntoIterator<Item = (usize, i64)>) -> Sum {
    let term = |(unknown, factor): (usize, i64)| (unknown, factor.rem_euclid(PRIME as i64) as u64);
    let terms = terms.into_iter().map(term).sorted();
    let joined = terms.coalesce(|one, next| match one.0 == next.0 {
        true => Ok((one.0, (one.1 + next.1) % PRIME)),
        false => Err((one, next)),
    });
    joined.filter(|(_, factor)| *factor != 0).collect()
}

impl Disclosure {
    /// What is left of `sum` once no known sum starts as it does, with its first unknown. It is `None` if the sum follows from them.
    fn remainder(&self, sum: Sum) -> Option<(usize, Sum)> {
        let (start, _) = *sum.first()?;
        if !self.known.contains_key(&start) {
            return Some((start, sum));
        }
        // Every factor from the start on, so that taking a known sum out costs only that sum's length.
        let add = |factors: &mut Vec<u64>, sum: &Sum, times: u64| {
            let end = sum.last().map_or(0, |(last, _)| last + 1 - start);
            factors.resize(end.max(factors.len()), 0);
            for (unknown, factor) in sum {
                factors[unknown - start] = (factors[unknown - start] + factor * times) % PRIME;
            }
        };
        let (mut factors, mut at) = (Vec::new(), 0);
        add(&mut factors, &sum, 1);
        loop {
            at += factors[at..].iter().position(|factor| *factor != 0)?;
            let Some(known) = self.known.get(&(start + at)) else {
                let rest = (start..).zip(factors).filter(|(_, factor)| *factor != 0);
                return Some((start + at, rest.collect()));
            };
            let times = PRIME - factors[at];
            add(&mut factors, known, times);
        }
    }

    fn keep(&mut self, (first, secret): (usize, Sum)) {
        self.secrets.entry(first).or_default().push(secret);
    }

    /// Keeps a sum from following, unless it does already.
    pub fn protect(&mut self, terms: impl IntoIterator<Item = (usize, i64)>) {
        if let Some(rest) = self.remainder(sum_of(terms)) {
            self.keep(rest);
        }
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
        let added = Vec::from_iter(readers.iter_mut().map(|reader| reader.learn(sums)));
        let left = |(reader, added): (&Self, &Vec<usize>)| -> Option<Vec<_>> {
            let touched = added.iter().filter_map(|first| reader.secrets.get(first));
            touched
                .flatten()
                .map(|secret| reader.remainder(secret.clone()))
                .collect()
        };
        let Some(rests): Option<Vec<_>> = readers.iter().zip(&added).map(left).collect() else {
            for (reader, added) in readers.iter_mut().zip(added) {
                added
                    .iter()
                    .for_each(|first| drop(reader.known.remove(first)));
            }
            return false;
        };
        for ((reader, added), rests) in readers.iter_mut().zip(added).zip(rests) {
            added
                .iter()
                .for_each(|first| drop(reader.secrets.remove(first)));
            rests.into_iter().for_each(|rest| reader.keep(rest));
        }
        true
    }

    /// Adds the sums, and gives the first unknowns of those that were news.
    fn learn(&mut self, sums: &[Vec<(usize, i64)>]) -> Vec<usize> {
        let mut added = Vec::new();
        for terms in sums {
            if let Some((first, mut rest)) = self.remainder(sum_of(terms.iter().copied())) {
                let scale = inverse(rest[0].1);
                (rest.iter_mut()).for_each(|(_, one)| *one = *one * scale % PRIME);
                self.known.insert(first, rest);
                added.push(first);
            }
        }
        added
    }
}
