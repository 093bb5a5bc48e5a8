//! A download as the user sees it: its progress, its pauses, and Ctrl-C.

use std::sync::atomic::Ordering;

use bytes::Bytes;

use super::{Event, Options};
use effortlab_store::bucket::{Activity, DownloadError, download};
use effortlab_text::address;

pub(super) fn fetch(url: &str, name: &str, options: &Options) -> Result<Bytes, DownloadError> {
    let address = address::public(url);
    let _span =
        tracing::info_span!(target: "effortlab::transfer", "download", name = %address).entered();
    let (mut has_paused, mut total) = (false, None);
    let result = download(url, |activity: &Activity| {
        if let Some(cause) = activity.cause.as_ref().filter(|_| !has_paused) {
            has_paused = true;
            (options.observer)(Event::Notice(format!("waiting for {address}: {cause}")));
        }
        total = activity.total;
        let done = Some(activity.received);
        (options.observer)(Event::Download { name, done, total });
        !options.cancel.load(Ordering::Relaxed)
    });
    let done = None;
    (options.observer)(Event::Download { name, done, total });
    let (bytes, failure) = (
        result.as_ref().map_or(0, Bytes::len),
        result.as_ref().err().map(ToString::to_string),
    );
    tracing::info!(target: "effortlab::transfer", file = name, bytes, failure, "download ended");
    result
}
