//! Requests to a remote: bounded in size and time, and tried again while that may help.

use std::io::Read;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use bytes::Bytes;
use ureq::http::{HeaderMap, Method};
use url::Url;

use super::{MAX_METADATA_BYTES, RemoteError, Result, Timeout};
use crate::web::{self, Backoff, CaBundle, Client, WebError};

pub(super) struct Requests {
    client: Client,
    /// How long one request may pause in all, for a broken connection and for a busy server.
    budgets: [Duration; 2],
    paused_micros: AtomicU64,
}

pub(super) struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        web::header(&self.headers, name)
    }

    pub fn length(&self) -> Option<u64> {
        self.header("content-length")?.parse().ok()
    }
}

impl Requests {
    pub fn new(timeout: Timeout, bundle: Option<CaBundle>) -> Self {
        let [wait, broken, busy] = match timeout {
            Timeout::Short => [3.0, 0.3, 15.0],
            Timeout::Long => [30.0, 5.0, 120.0],
        }
        .map(Duration::from_secs_f64);
        Self {
            client: Client::new(wait, bundle),
            budgets: [broken, busy],
            paused_micros: AtomicU64::new(0),
        }
    }

    /// The time that all requests so far have spent in backoff.
    pub fn paused(&self) -> Duration {
        Duration::from_micros(self.paused_micros.load(Ordering::Relaxed))
    }

    /// An answer is cut off after `limit` bytes and one more, so that it fails its check.
    pub fn send(&self, method: &Method, url: &Url, body: &[u8], limit: u64) -> Result<Reply> {
        let [mut broken, mut busy] = self.budgets.map(Backoff::new);
        loop {
            let error = match self.send_once(method, url, body, limit) {
                Ok(reply) => return Ok(reply),
                Err(error) => error,
            };
            tracing::info!(target: "effortlab::transfer", %error, "request failed");
            let pause = match &error {
                WebError::Broken(_) => broken.pause(None),
                WebError::Busy { retry_after, .. } => busy.pause(*retry_after),
                WebError::Setup(cause) => return Err(RemoteError::Setup(cause.clone())),
                WebError::Unreachable(_) => None,
            };
            let pause = pause.ok_or_else(|| RemoteError::Unavailable(error.to_string()))?;
            self.paused_micros
                .fetch_add(pause.as_micros() as u64, Ordering::Relaxed);
            std::thread::sleep(pause);
        }
    }

    fn send_once(
        &self,
        method: &Method,
        url: &Url,
        body: &[u8],
        limit: u64,
    ) -> std::result::Result<Reply, WebError> {
        // The client times out a silent connection. This deadline also ends a very slow one, and grows with the size.
        const MIN_BYTES_PER_SECOND: u64 = 64 << 10;
        const MAX_PAGE_BYTES: u64 = 1 << 16;
        let expected = (body.len() as u64).saturating_add(if limit == MAX_METADATA_BYTES {
            0
        } else {
            limit
        });
        let deadline = self.client.timeout * 2
            + Duration::from_secs((expected / MIN_BYTES_PER_SECOND).min(1 << 20));
        let (head, mut body) = self
            .client
            .send(method, url, body, Some(deadline))?
            .into_parts();
        let (status, mut bytes) = (head.status.as_u16(), Vec::new());
        let limit = if status == 200 {
            limit.saturating_add(1)
        } else {
            MAX_PAGE_BYTES
        };
        let read = body.as_reader().take(limit).read_to_end(&mut bytes);
        read.map_err(|error| self.client.explain(&error.into()))?;
        Ok(Reply {
            status,
            headers: head.headers,
            body: bytes.into(),
        })
    }
}
