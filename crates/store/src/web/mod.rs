//! The HTTP client behind remotes and downloads, and addresses with their secrets removed.

mod backoff;
mod client;
mod proxy;
mod tls;

pub use backoff::Backoff;
pub use client::{Client, WebError, header};
pub use tls::CaBundle;

/// An address without its user, password and query, any of which may be a secret.
pub fn public(address: &str) -> String {
    let (scheme, rest) = address.split_once("://").unwrap_or(("", address));
    // A password may hold any character, so all up to the last `@` goes, unless this is a plain path.
    let rest = match rest.rsplit_once('@') {
        Some((before, after))
            if scheme != "file" && (before.contains(':') || !before.contains('/')) =>
        {
            after
        }
        _ => rest,
    };
    let rest = rest.split(['?', '#']).next().unwrap_or_default();
    if scheme.is_empty() {
        rest.to_owned()
    } else {
        format!("{scheme}://{rest}")
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn secrets_are_cut_from_addresses() {
        assert_eq!(
            super::public("https://me:p/a@ss@host/cache?sig=1"),
            "https://host/cache"
        );
        assert_eq!(
            super::public("https://token@host/cache"),
            "https://host/cache"
        );
        assert_eq!(
            super::public("https://host/@team/cache"),
            "https://host/@team/cache"
        );
    }
}
