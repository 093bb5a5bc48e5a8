//! Different texts that are read as one number, as the codes `250.1` and `250.10` are.

use std::collections::HashMap;

use crate::doubt::About;
use crate::{Column, Value, read::Diagnostics};

/// How a column's numbers are written. It shows, without their text, whether two could be the same.
#[derive(Clone, Copy)]
pub struct Spellings {
    fewest_decimals: usize,
    /// The most decimals of a number that ends in a zero.
    padded_decimals: usize,
    /// Whether some cell is like `12E3`. Programs put a sign in an exponent, and ids do not.
    has_bare_exponent: bool,
}

impl Default for Spellings {
    fn default() -> Self {
        Self {
            fewest_decimals: usize::MAX,
            padded_decimals: 0,
            has_bare_exponent: false,
        }
    }
}

impl Spellings {
    /// Those of a block of whole numbers.
    pub const WHOLE: Self = Self {
        fewest_decimals: 0,
        padded_decimals: 0,
        has_bare_exponent: false,
    };

    /// Adds a number.
    #[inline]
    pub fn add(&mut self, cell: &str) {
        let bytes = cell.as_bytes();
        let digits = bytes
            .iter()
            .rev()
            .take_while(|byte| byte.is_ascii_digit())
            .count();
        let before = &bytes[..bytes.len() - digits];
        let decimals = if matches!(before.last(), Some(b'.' | b',')) {
            digits
        } else {
            0
        };
        self.has_bare_exponent |= matches!(before.last(), Some(b'e' | b'E'));
        // Python writes its smallest numbers with an exponent, and then no others like them.
        if !matches!(before, [.., b'e' | b'E', b'-' | b'+']) {
            self.fewest_decimals = self.fewest_decimals.min(decimals);
        }
        if cell.ends_with('0') {
            self.padded_decimals = self.padded_decimals.max(decimals);
        }
    }

    /// Adds another block's.
    pub fn merge(&mut self, other: Self) {
        self.fewest_decimals = self.fewest_decimals.min(other.fewest_decimals);
        self.padded_decimals = self.padded_decimals.max(other.padded_decimals);
        self.has_bare_exponent |= other.has_bare_exponent;
    }

    /// Whether one number may be written in two ways.
    pub fn may_collide(self) -> bool {
        self.has_bare_exponent || self.padded_decimals > self.fewest_decimals
    }
}

/// Records a doubt if two different cells of `texts` are one number in `numbers`.
pub fn doubt_collision(
    name: &str,
    texts: &Column,
    numbers: &Column,
    diagnostics: &mut Diagnostics,
) {
    let mut spellings = Spellings::default();
    let cells = || (0..texts.len()).filter_map(|row| Some((row, texts.text(row)?)));
    cells().for_each(|(_, text)| spellings.add(text));
    if !spellings.may_collide() {
        return;
    }
    let mut seen = HashMap::with_hasher(ahash::RandomState::new());
    for (row, text) in cells() {
        let bits = match numbers.value(row) {
            Value::Float(number) => number.to_bits(),
            Value::Int(whole) => whole as u64,
            _ => continue,
        };
        let first = *seen.entry(bits).or_insert(text);
        if first != text {
            let (spellings, number) = ([first, text].map(String::from), numbers.value(row));
            return diagnostics.doubt(name, About::MergedCodes { spellings, number });
        }
    }
}
