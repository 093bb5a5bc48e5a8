//! The HTTP client behind remotes and downloads, and addresses with their secrets removed.

use std::{sync::Arc, time::Duration};

use ureq::tls::{PemItem, RootCerts, TlsConfig};

/// A client with this timeout for connecting and for each read and write. It trusts the certificates in
/// the file that `SSL_CERT_FILE` names, or else Mozilla's.
pub fn agent(timeout: Duration) -> ureq::Agent {
    // The alternative, aws-lc, takes minutes to compile.
    #[allow(deprecated)]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let mut tls = TlsConfig::builder().unversioned_rustls_crypto_provider(provider);
    if let Some(pem) = std::env::var_os("SSL_CERT_FILE").and_then(|path| std::fs::read(path).ok()) {
        let certificates = ureq::tls::parse_pem(&pem).filter_map(|item| match item {
            Ok(PemItem::Certificate(certificate)) => Some(certificate),
            _ => None,
        });
        tls = tls.root_certs(RootCerts::from(certificates));
    }
    let limit = Some(timeout);
    ureq::Agent::config_builder()
        .tls_config(tls.build())
        .http_status_as_error(false)
        .user_agent(concat!("effortlab/", env!("CARGO_PKG_VERSION")))
        .max_idle_connections(16)
        .max_idle_connections_per_host(16)
        .timeout_resolve(limit)
        .timeout_connect(limit)
        .timeout_per_read(limit)
        .timeout_per_write(limit)
        .build()
        .into()
}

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

/// Why a request failed, without the address, which may hold a secret.
pub fn cause(error: &ureq::Error) -> String {
    match error {
        ureq::Error::Timeout(_) => "it did not answer in time".to_owned(),
        ureq::Error::Io(error) => error.to_string(),
        ureq::Error::HostNotFound => "its host was not found".to_owned(),
        ureq::Error::BodyExceedsLimit(_) => "it sent more than was expected".to_owned(),
        ureq::Error::Rustls(error) => format!("TLS failed: {error}"),
        ureq::Error::BadUri(_) | ureq::Error::Http(_) => "the address is not valid".to_owned(),
        _ => "the connection failed".to_owned(),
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
