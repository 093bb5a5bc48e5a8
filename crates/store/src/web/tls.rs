//! The certificates to trust, and what to do when a host's is not trusted.

use std::{path::PathBuf, sync::Arc};

use rustls::pki_types::{CertificateDer, pem::PemObject};
use rustls::{CertificateError, ClientConfig, RootCertStore};

/// A file of certificates that replace Mozilla's.
#[derive(Clone, Debug)]
pub(crate) struct CaBundle {
    /// The variable or setting that names it.
    pub setting: &'static str,
    pub path: PathBuf,
}

impl CaBundle {
    pub fn named_by(variable: &'static str) -> Option<Self> {
        let (setting, path) = super::variable(&[variable])?;
        let path = path.into();
        Some(Self { setting, path })
    }

    fn read(&self) -> Result<RootCertStore, String> {
        let named = format!("{} names {}", self.setting, self.path.display());
        let pem = effortlab_text::file::read(&self.path)
            .map_err(|error| format!("{named}, which cannot be read: {error}"))?;
        let mut roots = RootCertStore::empty();
        match roots.add_parsable_certificates(CertificateDer::pem_slice_iter(&pem).flatten()) {
            (0, _) => Err(format!(
                "{named}, which holds no certificate in the PEM format"
            )),
            _ => Ok(roots),
        }
    }
}

/// A bundle that cannot be read trusts nobody, which [`explain`] then says.
pub(super) fn config(bundle: Option<&CaBundle>) -> ClientConfig {
    let roots = match bundle {
        Some(bundle) => bundle.read().unwrap_or_else(|_| RootCertStore::empty()),
        None => webpki_roots::TLS_SERVER_ROOTS.iter().cloned().collect(),
    };
    #[allow(deprecated)]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    (ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions())
        .expect("ring has ciphers for the default versions")
        .with_root_certificates(roots)
        .with_no_client_auth()
}

pub(super) fn explain(error: &rustls::Error, bundle: Option<&CaBundle>) -> String {
    let rustls::Error::InvalidCertificate(fault) = error else {
        return format!("TLS failed: {error}");
    };
    if let Some(Err(unreadable)) = bundle.map(CaBundle::read) {
        return unreadable;
    }
    match (fault, bundle) {
        (CertificateError::UnknownIssuer | CertificateError::BadSignature, None) => "its certificate is self-signed, or from an unknown authority; to trust it, set SSL_CERT_FILE to a PEM file with that certificate or its authority's".into(),
        (CertificateError::UnknownIssuer | CertificateError::BadSignature, Some(bundle)) => format!("its certificate is not signed by any in {}, which {} names", bundle.path.display(), bundle.setting),
        // That is what `openssl req -x509` makes by default.
        (CertificateError::Other(other), _) if format!("{other:?}").contains("CaUsedAsEndEntity") => "its certificate is self-signed and marked as an authority's, which cannot serve a host; make one with `-addext basicConstraints=critical,CA:FALSE`, and set SSL_CERT_FILE to it".into(),
        _ => format!("its certificate is not valid: {fault}"),
    }
}
