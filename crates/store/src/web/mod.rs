//! The one HTTP client, behind remotes and downloads.

mod client;
mod error;
mod proxy;
mod tls;

pub use client::{Activity, Timeout};
pub(crate) use client::{Blob, Client, block_on};
pub(crate) use error::{Refusal, WebError};
pub(crate) use tls::CaBundle;

/// The first of these variables that is set and not empty.
pub(crate) fn variable(names: &[&'static str]) -> Option<(&'static str, String)> {
    let value = |name: &&'static str| Some((*name, std::env::var(name).ok()?.trim().to_owned()));
    (names.iter().filter_map(value)).find(|(_, value)| !value.is_empty())
}
