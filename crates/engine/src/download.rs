//! Downloading a data file. The caller checks its digest before anything is stored.

use std::time::{Duration, Instant};
use std::{io::Read, sync::atomic::Ordering};

use ureq::http::{Method, Response};

use super::{Event, Options};
use effortlab_store::web::{Backoff, Client, WebError};
use effortlab_text::address;

/// The largest file that is downloaded, since it is held in memory.
const MAX_BYTES: u64 = 16 << 30;
const TIMEOUT: Duration = Duration::from_secs(20);
/// How long to pause in all for a busy host, and for one that says when to come back.
const BACKOFF: Duration = Duration::from_secs(15);
const RETRY_AFTER: Duration = Duration::from_secs(300);

#[derive(Debug, thiserror::Error)]
pub(super) enum DownloadError {
    /// The file may not be there, so `optional` applies. It does to no other variant.
    #[error("cannot download {address}: {cause}")]
    Unreachable { address: String, cause: String },
    #[error("cannot download {address}: {cause}; the host is there, so run again later")]
    Busy { address: String, cause: WebError },
    #[error("cannot download {address}: {cause}")]
    Setup { address: String, cause: WebError },
    #[error("the download of {address} broke off after {bytes} bytes: {cause}; run again")]
    Incomplete {
        address: String,
        bytes: usize,
        cause: String,
    },
}

/// The host's answer with the file, once it is no longer busy.
fn request(
    client: &Client,
    url: &str,
    options: &Options,
) -> Result<Response<ureq::Body>, DownloadError> {
    let address = address::public(url);
    let unreachable = |cause: String| DownloadError::Unreachable {
        address: address::public(url),
        cause,
    };
    let parsed = url
        .parse()
        .map_err(|_| unreachable("the address is not valid".into()))?;
    let (mut unasked, mut asked, mut was_busy) =
        (Backoff::new(BACKOFF), Backoff::new(RETRY_AFTER), false);
    loop {
        let (cause, retry_after) = match client.send(&Method::GET, &parsed, &[], None) {
            Ok(response) if response.status() == 200 => return Ok(response),
            Ok(response) => {
                return Err(unreachable(format!(
                    "it answered with status {}",
                    response.status().as_u16()
                )));
            }
            Err(cause @ WebError::Busy { retry_after, .. }) => (cause, retry_after),
            Err(cause @ WebError::Setup(_)) => return Err(DownloadError::Setup { address, cause }),
            Err(cause) if was_busy => (cause, None),
            Err(cause) => return Err(unreachable(cause.to_string())),
        };
        let backoff = if retry_after.is_some() {
            &mut asked
        } else {
            &mut unasked
        };
        let is_cancelled = || options.cancel.load(Ordering::Relaxed);
        let Some(pause) = backoff.pause(retry_after).filter(|_| !is_cancelled()) else {
            return Err(DownloadError::Busy { address, cause });
        };
        if !std::mem::replace(&mut was_busy, true) {
            (options.observer)(Event::Notice(format!("waiting for {address}: {cause}")));
        }
        let started = Instant::now();
        while started.elapsed() < pause && !is_cancelled() {
            std::thread::sleep(Duration::from_millis(20));
        }
    }
}

pub(super) fn fetch(url: &str, name: &str, options: &Options) -> Result<Vec<u8>, DownloadError> {
    let _span =
        tracing::info_span!(target: "effortlab::transfer", "download", name = %address::public(url))
            .entered();
    let client = Client::new(TIMEOUT, None);
    let mut response = request(&client, url, options)?;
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
            Err(error) => break Some(client.explain(&error.into()).to_string()),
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
            address: address::public(url),
            bytes: bytes.len(),
            cause,
        }),
        None => Ok(bytes),
    }
}
