//! A remote that is any static web host.

use std::time::Duration;

use ureq::http::Method;
use url::Url;

use super::backend::{Backend, Found};
use super::requests::{Reply, Requests};
use super::{RemoteError, Result, Timeout};

pub(super) struct Host {
    requests: Requests,
    base: Url,
}

impl Host {
    pub fn new(base: Url, timeout: Timeout) -> Self {
        Self {
            requests: Requests::new(timeout, None),
            base,
        }
    }

    fn request(&self, method: &Method, name: &str, limit: u64) -> Result<Reply> {
        let mut url = self.base.clone();
        url.set_path(&format!(
            "{}/{name}",
            self.base.path().trim_end_matches('/')
        ));
        let reply = self.requests.send(method, &url, &[], limit)?;
        match reply.status {
            200 | 403 | 404 | 410 => Ok(reply),
            401 => Err(RemoteError::Refused(
                "status 401; check the credentials in the address".into(),
            )),
            status => Err(RemoteError::Unavailable(format!(
                "it answered with status {status}"
            ))),
        }
    }
}

/// No file of a store starts with a tag. The content type tells nothing, as hosts guess it from the name.
fn is_page(body: &[u8]) -> bool {
    let start = effortlab_text::encoding::decode(&body[..body.len().min(256)], None);
    start.text.trim_start().starts_with('<')
}

fn read_only() -> Result<()> {
    Err(RemoteError::Setup("a web host is read-only".into()))
}

impl Backend for Host {
    fn get(&self, name: &str, limit: u64) -> Result<Found> {
        let reply = self.request(&Method::GET, name, limit)?;
        Ok(match reply.status {
            200 if is_page(&reply.body) => Found::Ambiguous(
                "it answers with a web page; check the address, and that it needs no sign-in"
                    .into(),
            ),
            200 => Found::Blob(reply.body),
            403 => Found::Ambiguous(
                "access was refused (status 403); check the address, and any credentials in it"
                    .into(),
            ),
            _ => Found::Missing,
        })
    }

    fn size(&self, name: &str) -> Result<Option<u64>> {
        let reply = self.request(&Method::HEAD, name, 0)?;
        Ok(reply.length().filter(|_| reply.status == 200))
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

    fn paused(&self) -> Duration {
        self.requests.paused()
    }
}
