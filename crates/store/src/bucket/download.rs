//! Downloading one data file. The caller checks its digest before anything is stored.

use std::time::Duration;

use bytes::Bytes;
use object_store::client::HttpRequestBody;

use super::{Activity, Bucket};
use crate::web::{Blob, Timeout, WebError, block_on};

/// The largest file that is downloaded, since it is held in memory.
const MAX_BYTES: u64 = 16 << 30;

#[derive(Debug, thiserror::Error)]
pub enum DownloadError {
    /// The server says that it has no such file, or none for a user without credentials. No fault of a connection does.
    #[error("{0}")]
    Absent(String),
    #[error("{0}")]
    Failed(String),
}

/// The file at an address. `watch` sees the progress now and then, and tells whether to go on.
pub fn download(
    address: &str,
    mut watch: impl FnMut(&Activity) -> bool,
) -> Result<Bytes, DownloadError> {
    let invalid = || "the address is not valid".to_owned();
    let url = address
        .parse()
        .map_err(|_| DownloadError::Failed(invalid()))?;
    let bucket = Bucket::open(&url, Timeout::Download).map_err(DownloadError::Failed)?;
    let client = &bucket.account.client;
    let mut read = std::pin::pin!(async {
        if !bucket.is_web_host {
            return Ok(bucket.read("", MAX_BYTES, false).await?.1);
        }
        // A web address goes exactly as it is written, since a signature may cover it.
        let request = http::Request::get(url.as_str()).extension(Blob(MAX_BYTES));
        let request = request.body(HttpRequestBody::empty());
        let request = request.map_err(|_| WebError::Failed(invalid()))?;
        Ok(client.send(request).await?.into_body())
    });
    let watched = block_on(async {
        while watch(&{ client.activity().clone() }) {
            if let Ok(result) = tokio::time::timeout(Duration::from_millis(50), &mut read).await {
                return result;
            }
        }
        Err(WebError::Failed("interrupted".into()))
    });
    let is_anonymous = bucket.account.credentials.is_err();
    watched.map_err(|error| match &error {
        WebError::TooLarge => {
            DownloadError::Failed(format!("it is over the limit of {} GiB", MAX_BYTES >> 30))
        }
        _ if bucket.is_absence(&error) => DownloadError::Absent(error.to_string()),
        WebError::Refused(answer)
            if is_anonymous && (answer.status == 401 || answer.is_denial()) =>
        {
            DownloadError::Absent(bucket.explain(error).to_string())
        }
        _ => DownloadError::Failed(bucket.explain(error).to_string()),
    })
}
