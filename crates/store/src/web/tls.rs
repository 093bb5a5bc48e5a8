//! The certificates to trust, and what to do when a host's is not trusted.

use std::{path::PathBuf, sync::Arc};

use rustls::CertificateError;
use ureq::tls::{PemItem, RootCerts, TlsConfig};

/// A file of certificates that replace Mozilla's.
#[derive(Clone, Debug, PartialEq)]
pub struct CaBundle {
    /// The variable or setting that names it.
    pub setting: &'static str,
    pub path: PathBuf,
}

impl CaBundle {
    pub fn from_environment() -> Option<Self> {
        let setting = "SSL_CERT_FILE";
        let path = std::env::var_os(setting)
            .filter(|path| !path.is_empty())?
            .into();
        Some(Self { setting, path })
    }

    fn read(&self) -> Result<RootCerts, String> {
        let named = format!("{} names {}", self.setting, self.path.display());
        let pem = effortlab_text::file::read(&self.path)
            .map_err(|error| format!("{named}, which cannot be read: {error}"))?;
        let certificates = ureq::tls::parse_pem(&pem).filter_map(|item| match item {
            Ok(PemItem::Certificate(certificate)) => Some(certificate),
            _ => None,
        });
        match Vec::from_iter(certificates) {
            none if none.is_empty() => Err(format!(
                "{named}, which holds no certificate in the PEM format"
            )),
            some => Ok(some.into()),
        }
    }
}

pub(super) fn config(bundle: Option<&CaBundle>) -> Result<TlsConfig, String> {
    // The alternative, aws-lc, takes minutes to compile.
    #[allow(deprecated)]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(provider);
    Ok(match bundle {
        Some(bundle) => tls.root_certs(bundle.read()?).build(),
        None => tls.build(),
    })
}

pub(super) fn explain(error: &rustls::Error, bundle: Option<&CaBundle>) -> String {
    let rustls::Error::InvalidCertificate(fault) = error else {
        return format!("TLS failed: {error}");
    };
    match (fault, bundle) {
        (CertificateError::UnknownIssuer | CertificateError::BadSignature, None) => "its certificate is self-signed, or from an unknown authority; to trust it, set SSL_CERT_FILE to a PEM file with that certificate or its authority's".into(),
        (CertificateError::UnknownIssuer | CertificateError::BadSignature, Some(bundle)) => format!("its certificate is not signed by any in {}, which {} names", bundle.path.display(), bundle.setting),
        // That is what `openssl req -x509` makes by default.
        (CertificateError::Other(other), _) if format!("{other:?}").contains("CaUsedAsEndEntity") => "its certificate is self-signed and marked as an authority's, which cannot serve a host; make one with `-addext basicConstraints=critical,CA:FALSE`, and set SSL_CERT_FILE to it".into(),
        _ => format!("its certificate is not valid: {fault}"),
    }
}
