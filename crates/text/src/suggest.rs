//! The nearest valid name, for messages about a misspelt one.

use crate::listing::listing_up_to;
use std::collections::BTreeMap;
use unicode_normalization::UnicodeNormalization;

/// The candidate closest to `name`, if it is close enough to be a slip.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // The distance is quadratic in the length, and no slip is made in a name this long.
    if name.len() > 200 {
        return None;
    }
    let name = name.to_lowercase();
    let length = name.chars().count();
    let slack = length.div_ceil(3);
    let may_be_near = |c: &&str| c.len() <= 800 && c.chars().count().abs_diff(length) <= slack;
    let scored = (candidates.into_iter().filter(may_be_near))
        .map(|c| (strsim::osa_distance(&name, &c.to_lowercase()), c));
    scored
        .filter(|(distance, _)| *distance <= slack)
        .min_by_key(|pair| pair.0)
        .map(|pair| pair.1)
}

/// "did you mean `x`?", or else a list of what there is.
pub fn hint<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    const SHOWN: usize = 30;
    let candidates: Vec<&str> = candidates.into_iter().collect();
    match nearest(name, candidates.iter().copied()) {
        Some(near) => format!("did you mean `{near}`?"),
        None if candidates.is_empty() => "there are none to choose from".to_owned(),
        None => format!("choose from {}", listing_up_to(SHOWN, candidates)),
    }
}

/// Text without what a reader passes over: case, the encoding of accents, the shape of dashes and apostrophes, a closing full stop, spaces, underscores and hyphens.
pub fn folded(text: &str) -> String {
    let lowered = text.trim_end_matches('.').to_lowercase();
    let is_filler = |c: char| c.is_whitespace() || c == '_';
    let plain = |c: char| match c {
        '\u{2010}'..='\u{2015}' | '\u{2212}' => '-',
        '\u{2018}' | '\u{2019}' => '\'',
        c => c,
    };
    let words = lowered.nfkc().filter(|c| !is_filler(*c)).map(plain);
    // A hyphen between letters is spelling, and before a digit a sign or a range.
    words
        .filter(|c| {
            *c != '-'
                || text.contains(|c: char| c.is_ascii_digit())
                || !text.contains(char::is_alphabetic)
        })
        .collect()
}

/// Whether two different texts are likely meant as one: they fold alike, or are long words one slip apart.
pub fn are_lookalikes(one: &str, other: &str) -> bool {
    let (one, other) = (folded(one), folded(other));
    let is_word = |text: &str| {
        (5..=200).contains(&text.chars().count()) && text.chars().all(char::is_alphabetic)
    };
    one == other || is_word(&one) && is_word(&other) && strsim::osa_distance(&one, &other) == 1
}

/// The first two of these names that fold alike.
pub fn lookalikes(names: &[String]) -> Option<[&String; 2]> {
    let mut seen = BTreeMap::new();
    names
        .iter()
        .find_map(|name| Some([seen.insert(folded(name), name)?, name]))
}
