//! Seeded random numbers whose sequence never changes.
//!
//! The steps from raw bits to numbers are written out here rather than taken from `rand`, which
//! is free to change them between versions. They are NumPy's, for both generators.

use rand_chacha::ChaCha8Rng;
use rand_core::{Rng as _, SeedableRng};
use rand_mt::Mt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The random number generator.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Rng {
    /// ChaCha with eight rounds.
    #[default]
    Chacha,
    /// The same sequence as `numpy.random.RandomState(seed)`, to reproduce results made with NumPy.
    Numpy,
    /// NumPy's, seeded as OpenAI Gym did before 0.22: through the SHA-512 of the seed's digits.
    Gym,
}

#[derive(Clone)]
enum Generator {
    Chacha(Box<ChaCha8Rng>),
    Twister(Box<Mt>),
}

/// A seeded source of random numbers.
#[derive(Clone)]
pub struct Random {
    generator: Generator,
    /// The polar method makes normals in pairs.
    spare_normal: Option<f64>,
}

impl Random {
    /// Starts a generator. NumPy takes a seed of over 32 bits only as `[low, high]`, and so do we.
    pub fn new(rng: Rng, seed: u64) -> Self {
        let twister = match (rng, u32::try_from(seed)) {
            (Rng::Chacha, _) => return Self::stream(seed, 0),
            (Rng::Gym, _) => {
                let hash = <sha2::Sha512 as sha2::Digest>::digest(seed.to_string());
                Mt::new_with_key(
                    hash.as_chunks().0[..2]
                        .iter()
                        .map(|word| u32::from_le_bytes(*word)),
                )
            }
            (Rng::Numpy, Ok(seed)) => Mt::new(seed),
            (Rng::Numpy, Err(_)) => Mt::new_with_key([seed as u32, (seed >> 32) as u32]),
        };
        Self {
            generator: Generator::Twister(Box::new(twister)),
            spare_normal: None,
        }
    }

    /// One of a seed's independent ChaCha streams, for parallel work or for draws that must not
    /// affect each other.
    pub fn stream(seed: u64, stream: u64) -> Self {
        let mut key = [0; 32];
        key[..8].copy_from_slice(&seed.to_le_bytes());
        let mut chacha = ChaCha8Rng::from_seed(key);
        chacha.set_stream(stream);
        Self {
            generator: Generator::Chacha(Box::new(chacha)),
            spare_normal: None,
        }
    }

    fn next_u32(&mut self) -> u32 {
        match &mut self.generator {
            Generator::Chacha(chacha) => chacha.next_u32(),
            Generator::Twister(twister) => twister.next_u32(),
        }
    }

    /// 64 random bits.
    pub fn bits(&mut self) -> u64 {
        (u64::from(self.next_u32()) << 32) | u64::from(self.next_u32())
    }

    /// A uniform number in `[0, 1)`.
    pub fn uniform(&mut self) -> f64 {
        let high = u64::from(self.next_u32() >> 5);
        let low = u64::from(self.next_u32() >> 6);
        ((high << 26) | low) as f64 / (1u64 << 53) as f64
    }

    /// A standard normal number, by the polar method. Each pair is returned in NumPy's order, second first.
    pub fn normal(&mut self) -> f64 {
        if let Some(spare) = self.spare_normal.take() {
            return spare;
        }
        loop {
            let first = 2.0 * self.uniform() - 1.0;
            let second = 2.0 * self.uniform() - 1.0;
            let square = first * first + second * second;
            if square < 1.0 && square > 0.0 {
                let scale = (-2.0 * libm::log(square) / square).sqrt();
                self.spare_normal = Some(scale * first);
                return scale * second;
            }
        }
    }

    /// A uniform integer in `0..limit`; 0 if `limit` is 0.
    pub fn below(&mut self, limit: usize) -> usize {
        if limit <= 1 {
            return 0;
        }
        let largest = (limit - 1) as u64;
        let mask = u64::MAX >> largest.leading_zeros();
        loop {
            let drawn = if largest > u64::from(u32::MAX) {
                self.bits()
            } else {
                u64::from(self.next_u32())
            };
            if drawn & mask <= largest {
                return (drawn & mask) as usize;
            }
        }
    }

    /// Puts the items in random order.
    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.below(last + 1));
        }
    }

    /// The numbers from 0 to `length − 1` in random order.
    pub fn permutation(&mut self, length: usize) -> Vec<usize> {
        let mut order: Vec<usize> = (0..length).collect();
        self.shuffle(&mut order);
        order
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numpy_permutation_is_numpys() {
        let order = Random::new(Rng::Numpy, 4194).permutation(649);
        assert_eq!(order[..8], [149, 55, 321, 281, 528, 291, 221, 82]);
    }

    /// From `RandomState(7)`: `rand(2)`, `randn(3)`, `randint(0, 10, 5)`, `randint(0, 2**40)`.
    #[test]
    fn numpy_draws_are_numpys() {
        let mut random = Random::new(Rng::Numpy, 7);
        assert_eq!(random.uniform(), 0.07630828937395717);
        assert_eq!(random.uniform(), 0.7799187922401146);
        for expected in [1.690525703800356, -0.4659373705408328, 0.0328201636785844] {
            assert!((random.normal() - expected).abs() < 1e-15);
        }
        assert_eq!([(); 5].map(|()| random.below(10)), [8, 9, 8, 7, 6]);
        assert_eq!(random.below(1 << 40), 295_789_249_968);
    }

    #[test]
    fn seeds_and_streams_differ_and_repeat() {
        let first = |seed, stream| Random::stream(seed, stream).bits();
        assert_eq!(first(1, 0), Random::new(Rng::Chacha, 1).bits());
        assert_ne!(first(1, 0), first(2, 0));
        assert_ne!(first(1, 0), first(1, 1));
    }
}
