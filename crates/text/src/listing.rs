//! Lists of names for messages.

use std::fmt::Display;

const MAX_LISTED: usize = 12;

/// The first few items in backticks, and how many more there are.
pub fn listing<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    listing_up_to(MAX_LISTED, items)
}

pub(crate) fn listing_up_to<T: Display>(most: usize, items: impl IntoIterator<Item = T>) -> String {
    let mut items = items.into_iter();
    let shown = Vec::from_iter(items.by_ref().take(most).map(|item| format!("`{item}`")));
    match items.count() {
        0 if shown.is_empty() => "none".to_owned(),
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
