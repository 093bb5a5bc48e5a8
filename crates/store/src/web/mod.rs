//! The HTTP client behind remotes and downloads.

mod backoff;
mod client;
mod proxy;
mod tls;

pub use backoff::Backoff;
pub use client::{Client, WebError, header};
pub use tls::CaBundle;
