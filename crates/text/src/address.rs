//! Addresses without their secrets.

use std::borrow::Cow;

/// What stands for a secret.
pub const HIDDEN: &str = "***";

pub fn is_web(address: &str) -> bool {
    matches!(address.split_once("://"), Some(("http" | "https", _)))
}

pub fn is_bucket(address: &str) -> bool {
    matches!(address.split_once("://"), Some(("s3" | "gs" | "az", _)))
}

/// An address without its user, password and query, any of which may be a secret.
pub fn public(address: &str) -> String {
    let (scheme, rest) = address.split_once("://").unwrap_or(("", address));
    let login = login(rest).filter(|_| scheme != "file");
    let rest = &rest[login.map_or(0, |login| login.len() + 1)..];
    let rest = rest.split(['?', '#']).next().unwrap_or_default();
    if scheme.is_empty() {
        rest.to_owned()
    } else {
        format!("{scheme}://{rest}")
    }
}

/// The user and password at the start of what follows `://`.
fn login(rest: &str) -> Option<&str> {
    // A password may hold any character, so all up to the last `@` counts, unless that is a host, a port and a path.
    let (before, _) = rest.rsplit_once('@')?;
    let Some((first, _)) = before.split_once('/') else {
        return Some(before);
    };
    let (_, after_colon) = first.rsplit_once(':')?;
    after_colon.parse::<u16>().is_err().then_some(before)
}

/// The parts of an address that may be secrets: its user and password, and its query.
pub fn secrets(address: &str) -> [Option<&str>; 2] {
    let rest = address.split_once("://").map_or(address, |(_, rest)| rest);
    let login = login(rest);
    let query = rest[login.map_or(0, str::len)..].split_once('?');
    [login, query.map(|(_, query)| query)]
}

/// A text with [`HIDDEN`] for the password or token of each address in it.
pub fn without_passwords(text: &str) -> Cow<'_, str> {
    let (mut clean, mut copied) = (String::new(), 0);
    for (at, separator) in text.match_indices("://") {
        let start = at + separator.len();
        let ends = |c: char| c.is_whitespace() || "\"'<>`\\".contains(c);
        let rest = text[start..].split(ends).next().unwrap_or_default();
        let rest = rest.split("://").next().unwrap_or_default();
        // On the web a user alone is a token. Elsewhere it is a name, as in `ssh://git@host`.
        let is_web = text[..at].ends_with("http") || text[..at].ends_with("https");
        let is_secret = |login: &&str| *login != HIDDEN && (is_web || login.contains(':'));
        if let Some(login) = login(rest).filter(is_secret) {
            clean.extend([&text[copied..start], HIDDEN]);
            copied = start + login.len();
        }
    }
    match copied {
        0 => text.into(),
        _ => (clean + &text[copied..]).into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_cut_from_addresses() {
        for (address, shown) in [
            ("https://me:p/a@ss@host/cache?sig=1", "https://host/cache"),
            ("https://token@host/cache", "https://host/cache"),
            ("https://host/@team/cache", "https://host/@team/cache"),
            ("https://host:8080/@team", "https://host:8080/@team"),
        ] {
            assert_eq!(public(address), shown);
        }
        assert_eq!(
            secrets("https://me:p?w@host/a?sig=1"),
            [Some("me:p?w"), Some("sig=1")]
        );
    }

    #[test]
    fn passwords_are_cut_from_any_text_once() {
        let text = r#"["postgres://me:p@ss@db/a","https://key@b,http://c"] ssh://git@d a@e"#;
        let clean = r#"["postgres://***@db/a","https://***@b,http://c"] ssh://git@d a@e"#;
        assert_eq!(without_passwords(text), clean);
        assert!(matches!(without_passwords(clean), Cow::Borrowed(_)));
    }
}
