//! Plain JSON from the two forms in which XGBoost saves: JSON with numbers that it lacks, and UBJSON.

use std::io::Write;

use super::import::{ImportError, damaged};

/// The greatest 32-bit float, which stands for infinity.
const HUGE: &str = "3.40282346e38";

/// A model is nested seven deep.
const MAX_DEPTH: usize = 32;

/// The text with `null` for NaN, and a huge number for infinity.
pub fn from_text(text: &str) -> Vec<u8> {
    let (mut json, mut rest, mut is_quoted) =
        (Vec::with_capacity(text.len()), text.as_bytes(), false);
    loop {
        let (put, taken): (&[u8], usize) = match rest {
            [] => return json,
            [b'\\', _, ..] => (&rest[..2], 2),
            [b'N', b'a', b'N', ..] if !is_quoted => (b"null", 3),
            [b'I', ..] if !is_quoted && rest.starts_with(b"Infinity") => (HUGE.as_bytes(), 8),
            [first, ..] => {
                is_quoted ^= *first == b'"';
                (&rest[..1], 1)
            }
        };
        json.extend_from_slice(put);
        rest = &rest[taken..];
    }
}

/// The same from UBJSON.
pub fn from_binary(content: &[u8]) -> Result<Vec<u8>, ImportError> {
    let mut reader = Binary {
        rest: content,
        json: Vec::new(),
    };
    let read = reader.take().and_then(|[marker]| reader.value(marker, 0));
    read.map(|()| reader.json)
        .ok_or_else(|| damaged("it is no whole UBJSON"))
}

struct Binary<'a> {
    rest: &'a [u8],
    json: Vec<u8>,
}

impl Binary<'_> {
    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.rest.split_off(..N)?.try_into().ok()
    }

    fn skips(&mut self, marker: u8) -> bool {
        self.rest.first() == Some(&marker) && self.take::<1>().is_some()
    }

    fn whole(&mut self, marker: u8) -> Option<i64> {
        Some(match marker {
            b'i' => i8::from_be_bytes(self.take()?).into(),
            b'U' | b'C' => u8::from_be_bytes(self.take()?).into(),
            b'I' => i16::from_be_bytes(self.take()?).into(),
            b'l' => i32::from_be_bytes(self.take()?).into(),
            b'L' => i64::from_be_bytes(self.take()?),
            // XGBoost's own markers, for unsigned numbers.
            b'u' => u16::from_be_bytes(self.take()?).into(),
            b'm' => u32::from_be_bytes(self.take()?).into(),
            b'M' => u64::from_be_bytes(self.take()?).try_into().ok()?,
            _ => return None,
        })
    }

    /// Each item takes at least a byte.
    fn length(&mut self) -> Option<usize> {
        let [marker] = self.take()?;
        usize::try_from(self.whole(marker)?)
            .ok()
            .filter(|length| *length <= self.rest.len())
    }

    fn value(&mut self, marker: u8, depth: usize) -> Option<()> {
        let number = match marker {
            b'{' | b'[' if depth < MAX_DEPTH => return self.container(marker, depth),
            b'S' => {
                let length = self.length()?;
                let text = std::str::from_utf8(self.rest.split_off(..length)?).ok()?;
                return serde_json::to_writer(&mut self.json, text).ok();
            }
            b'T' | b'F' => return write!(self.json, "{}", marker == b'T').ok(),
            b'Z' => f64::NAN,
            b'd' => f32::from_be_bytes(self.take()?).into(),
            b'D' => f64::from_be_bytes(self.take()?),
            _ => {
                let whole = self.whole(marker)?;
                return write!(self.json, "{whole}").ok();
            }
        };
        serde_json::to_writer(
            &mut self.json,
            &number.clamp(f32::MIN.into(), f32::MAX.into()),
        )
        .ok()
    }

    fn container(&mut self, opening: u8, depth: usize) -> Option<()> {
        let closing = if opening == b'{' { b'}' } else { b']' };
        let of_all = if self.skips(b'$') {
            Some(self.take()?)
        } else {
            None
        };
        let count = if self.skips(b'#') {
            Some(self.length()?)
        } else {
            None
        };
        // Items of these types would take no bytes.
        if matches!(of_all, Some([b'T' | b'F' | b'Z'])) {
            return None;
        }
        self.json.push(opening);
        for done in 0.. {
            if count.map_or_else(|| self.skips(closing), |count| done == count) {
                break;
            }
            self.json.extend((done > 0).then_some(b','));
            if opening == b'{' {
                self.value(b'S', depth)?;
                self.json.push(b':');
            }
            let [marker] = of_all.or_else(|| self.take())?;
            self.value(marker, depth + 1)?;
        }
        self.json.push(closing);
        Some(())
    }
}
