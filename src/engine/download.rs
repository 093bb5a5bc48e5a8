//! Downloading a data file. The caller checks its digest before anything is stored.

use std::{io::Read, sync::atomic::Ordering, time::Duration};

use super::{Event, Options};
use crate::store::web;

/// The largest file that is downloaded, since it is held in memory.
const MAX_BYTES: u64 = 16 << 30;
const TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Debug, thiserror::Error)]
pub(super) enum DownloadError {
    #[error("cannot download {address}: {cause}")]
    Unreachable { address: String, cause: String },
    #[error("the download of {address} broke off after {bytes} bytes: {cause}; run again")]
    Incomplete {
        address: String,
        bytes: usize,
        cause: String,
    },
}

pub(super) fn fetch(url: &str, name: &str, options: &Options) -> Result<Vec<u8>, DownloadError> {
    let _span =
        tracing::info_span!(target: "effortlab::transfer", "download", name = %web::public(url))
            .entered();
    let unreachable = |cause| DownloadError::Unreachable {
        address: web::public(url),
        cause,
    };
    let mut response = web::agent(TIMEOUT)
        .get(url)
        .call()
        .map_err(|error| unreachable(web::cause(&error)))?;
    if response.status() != 200 {
        return Err(unreachable(format!(
            "it answered with status {}",
            response.status().as_u16()
        )));
    }
    let total = response.body().content_length();
    let (mut body, mut bytes) = (response.body_mut().as_reader(), Vec::new());
    let failure = loop {
        (options.observer)(Event::Download {
            name,
            done: Some(bytes.len() as u64),
            total,
        });
        match body.by_ref().take(1 << 18).read_to_end(&mut bytes) {
            Ok(0) => break None,
            Ok(_) if options.cancel.load(Ordering::Relaxed) => {
                break Some("interrupted".to_owned());
            }
            Ok(_) if total.unwrap_or(0).max(bytes.len() as u64) > MAX_BYTES => {
                break Some(format!("it is over the limit of {} GiB", MAX_BYTES >> 30));
            }
            Ok(_) => {}
            Err(error) => break Some(web::cause(&error.into())),
        }
    };
    (options.observer)(Event::Download {
        name,
        done: None,
        total,
    });
    tracing::info!(target: "effortlab::transfer", file = name, bytes = bytes.len(), failure, "download ended");
    match failure {
        Some(cause) => Err(DownloadError::Incomplete {
            address: web::public(url),
            bytes: bytes.len(),
            cause,
        }),
        None => Ok(bytes),
    }
}
