//! The nearest valid name, for messages about a misspelt one.

use crate::listing::listing_up_to;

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
