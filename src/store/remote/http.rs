//! Requests to a remote, and the remote that is any static web host.

use std::time::Duration;

use bytes::Bytes;
use ureq::http::{Method, Request};
use url::Url;

use super::{Backend, MAX_METADATA_BYTES, RemoteError, Result};
use crate::store::web;

pub(super) struct Client {
    agent: ureq::Agent,
    timeout: Duration,
}

pub(super) struct Reply {
    pub status: u16,
    pub length: Option<u64>,
    pub body: Bytes,
}

impl Client {
    pub fn new(timeout: Duration) -> Self {
        Self {
            agent: web::agent(timeout),
            timeout,
        }
    }

    /// Sends one request. An answer is cut off after `limit` bytes and one more, so that it fails its check.
    pub fn send(&self, method: Method, url: &Url, body: &[u8], limit: u64) -> Result<Reply> {
        use std::io::Read;
        // The agent times out a silent connection. This deadline also ends a very slow one, and grows with the size.
        const MIN_BYTES_PER_SECOND: u64 = 64 << 10;
        let expected = body.len() as u64
            + if limit == MAX_METADATA_BYTES {
                0
            } else {
                limit
            };
        let deadline =
            self.timeout * 2 + Duration::from_secs((expected / MIN_BYTES_PER_SECOND).min(1 << 20));
        let failed = |error: ureq::Error| match error {
            ureq::Error::Io(_) | ureq::Error::Protocol(_) | ureq::Error::ConnectionFailed => {
                RemoteError::Transient(web::cause(&error))
            }
            _ => RemoteError::Unavailable(web::cause(&error)),
        };
        let has_body = method == Method::PUT;
        let request = Request::builder().method(method).uri(url.as_str());
        let response = if has_body {
            let request = request.body(body).map_err(|error| failed(error.into()))?;
            // A server may be silent for a while as it stores a large upload.
            let configured = self
                .agent
                .configure_request(request)
                .timeout_global(Some(deadline));
            self.agent.run(
                configured
                    .timeout_per_read(Some(deadline - self.timeout))
                    .build(),
            )
        } else {
            let request = request.body(()).map_err(|error| failed(error.into()))?;
            self.agent.run(
                self.agent
                    .configure_request(request)
                    .timeout_global(Some(deadline))
                    .build(),
            )
        };
        let mut response = response.map_err(failed)?;
        let status = response.status().as_u16();
        let length = response
            .headers()
            .get("content-length")
            .and_then(|v| v.to_str().ok()?.parse().ok());
        let limit = if status == 200 {
            limit.saturating_add(1)
        } else {
            1 << 16
        };
        let mut bytes = Vec::new();
        let read = response
            .body_mut()
            .as_reader()
            .take(limit)
            .read_to_end(&mut bytes);
        read.map_err(|error| failed(error.into()))?;
        match status {
            408 | 429 | 500.. => Err(RemoteError::Transient(format!(
                "it answered with status {status}"
            ))),
            _ => Ok(Reply {
                status,
                length,
                body: bytes.into(),
            }),
        }
    }
}

pub(super) struct Host {
    client: Client,
    base: Url,
}

impl Host {
    pub fn new(base: Url, timeout: Duration) -> Self {
        Self {
            client: Client::new(timeout),
            base,
        }
    }

    fn request(&self, method: Method, name: &str, limit: u64) -> Result<Option<Reply>> {
        let mut url = self.base.clone();
        url.set_path(&format!(
            "{}/{name}",
            self.base.path().trim_end_matches('/')
        ));
        let reply = self.client.send(method, &url, &[], limit)?;
        let signed_in = !url.username().is_empty() || url.query().is_some();
        match reply.status {
            200 => Ok(Some(reply)),
            404 | 410 => Ok(None),
            // Hosts backed by a bucket say this of any file that they lack.
            403 if !signed_in => Ok(None),
            status @ (401 | 403) => Err(RemoteError::Refused(format!(
                "status {status}; check the credentials in the address"
            ))),
            status => Err(RemoteError::Unavailable(format!(
                "it answered with status {status}"
            ))),
        }
    }
}

fn read_only() -> Result<()> {
    Err(RemoteError::Setup("a web host is read-only".into()))
}

impl Backend for Host {
    fn get(&self, name: &str, limit: u64) -> Result<Option<Bytes>> {
        Ok(self
            .request(Method::GET, name, limit)?
            .map(|reply| reply.body))
    }

    fn size(&self, name: &str) -> Result<Option<u64>> {
        Ok(self
            .request(Method::HEAD, name, 0)?
            .and_then(|reply| reply.length))
    }

    fn put(&self, _: &str, _: &[u8]) -> Result<()> {
        read_only()
    }

    fn delete(&self, _: &str) -> Result<()> {
        read_only()
    }

    fn list(&self, _: &str) -> Result<Option<Vec<String>>> {
        Ok(None)
    }
}
