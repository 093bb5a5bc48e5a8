//! A remote in an S3 bucket, on AWS or any compatible server.

mod account;
mod multipart;

use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use rusty_s3::{S3Action, UrlStyle, actions::ListObjectsV2};
use ureq::http::Method;
use url::Url;

use super::backend::{Backend, Found};
use super::requests::{Reply, Requests};
use super::{MAX_METADATA_BYTES, RemoteError, Result, Timeout};
use account::Account;

/// How long a signed address stays valid, which covers its retries and a clock that is a little off.
const SIGNATURE_LIFETIME: Duration = Duration::from_secs(900);

pub(super) struct Bucket {
    requests: Requests,
    /// In the region that the server last named.
    located: RwLock<Arc<rusty_s3::Bucket>>,
    account: Account,
    /// Empty, or ending in `/`.
    prefix: String,
}

fn locate(name: &str, region: &str, endpoint: Option<&str>) -> Option<rusty_s3::Bucket> {
    let domain = if region.starts_with("cn-") {
        "amazonaws.com.cn"
    } else {
        "amazonaws.com"
    };
    let amazon = format!("https://s3.{region}.{domain}");
    // Amazon's certificate does not cover a host name made from a bucket with dots.
    let style = match endpoint.is_none() && !name.contains('.') {
        true => UrlStyle::VirtualHost,
        false => UrlStyle::Path,
    };
    let url = Url::parse(endpoint.unwrap_or(&amazon)).ok()?;
    rusty_s3::Bucket::new(url, style, name.to_owned(), region.to_owned()).ok()
}

/// An element of an error page, if it is a plain word. The rest of the page may repeat the key and the signature.
fn element(reply: &Reply, tag: &str) -> String {
    let page = String::from_utf8_lossy(&reply.body);
    word(page.split_once(tag).map_or("", |(_, rest)| rest))
}

fn word(text: &str) -> String {
    let is_plain = |c: &char| c.is_ascii_alphanumeric() || *c == '-';
    text.chars().take_while(is_plain).take(60).collect()
}

fn error_code(reply: &Reply) -> String {
    element(reply, "<Code>")
}

fn is_missing(reply: &Reply) -> bool {
    reply.status == 404 && error_code(reply) != "NoSuchBucket"
}

/// Without `ListBucket`, AWS says this of a missing key too. The answer to `HEAD` has no code.
fn is_denied(reply: &Reply) -> bool {
    reply.status == 403 && ["AccessDenied", ""].contains(&&*error_code(reply))
}

impl Bucket {
    pub fn new(address: &Url, timeout: Timeout) -> std::result::Result<Self, String> {
        let name = address.host_str().ok_or("write it as s3://BUCKET/FOLDER")?;
        if !address.username().is_empty() {
            return Err(
                "put the keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, not in the address"
                    .into(),
            );
        }
        let account = Account::find(|name| std::env::var(name).ok(), std::env::home_dir())?;
        let bucket = locate(name, &account.region, account.endpoint.as_deref())
            .ok_or("the endpoint, in AWS_ENDPOINT_URL or the AWS profile, must be an http:// or https:// address")?;
        let path = percent_encoding::percent_decode_str(address.path()).decode_utf8_lossy();
        let folders = path.split('/').filter(|part| !part.is_empty());
        Ok(Self {
            requests: Requests::new(timeout, account.bundle.clone()),
            located: RwLock::new(Arc::new(bucket)),
            account,
            prefix: folders.map(|part| format!("{part}/")).collect(),
        })
    }

    fn located(&self) -> Arc<rusty_s3::Bucket> {
        Arc::clone(&self.located.read().unwrap_or_else(PoisonError::into_inner))
    }

    fn credentials(&self) -> Option<&rusty_s3::Credentials> {
        self.account.credentials.as_ref()
    }

    fn key(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }

    /// Sends a request to the address that `sign` gives, and again if the bucket turns out to be in another region.
    fn request(
        &self,
        method: &Method,
        body: &[u8],
        limit: u64,
        sign: impl Fn(&rusty_s3::Bucket) -> Url,
    ) -> Result<Reply> {
        let bucket = self.located();
        let reply = self.requests.send(method, &sign(&bucket), body, limit)?;
        if ![301, 307, 400].contains(&reply.status) {
            return Ok(reply);
        }
        let region =
            (reply.header("x-amz-bucket-region")).map_or_else(|| element(&reply, "<Region>"), word);
        let is_news = !region.is_empty() && region != bucket.region();
        let moved =
            is_news.then(|| locate(bucket.name(), &region, self.account.endpoint.as_deref()));
        let Some(moved) = moved.flatten().map(Arc::new) else {
            return Ok(reply);
        };
        tracing::info!(target: "effortlab::transfer", region, "the bucket is in another region");
        *self.located.write().unwrap_or_else(PoisonError::into_inner) = Arc::clone(&moved);
        self.requests.send(method, &sign(&moved), body, limit)
    }

    /// A request that must succeed.
    fn write(
        &self,
        method: &Method,
        body: &[u8],
        sign: impl Fn(&rusty_s3::Bucket) -> Url,
    ) -> Result<Reply> {
        match self.request(method, body, MAX_METADATA_BYTES, sign)? {
            reply if (200..300).contains(&reply.status) => Ok(reply),
            reply => Err(self.error(&reply)),
        }
    }

    fn error(&self, reply: &Reply) -> RemoteError {
        let (status, code, origin) = (reply.status, error_code(reply), &self.account.origin);
        let answer = format!("{status} {code}").trim_end().to_owned();
        match status {
            404 if code == "NoSuchBucket" => RemoteError::Unavailable(format!("there is no bucket `{}`", self.located().name())),
            401 | 403 if self.account.credentials.is_none() => RemoteError::Refused(
                "no credentials were found; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE".into(),
            ),
            _ if is_denied(reply) => RemoteError::Refused(format!("it answered {answer}; check what the bucket's policy allows to {origin}")),
            _ if matches!(status, 401 | 403) || code.contains("Token") => RemoteError::Refused(format!("the credentials were not accepted ({answer}); check {origin}")),
            _ => RemoteError::Unavailable(format!("it answered {answer}; check AWS_REGION and the endpoint")),
        }
    }
}

impl Backend for Bucket {
    fn get(&self, name: &str, limit: u64) -> Result<Found> {
        let (key, keys) = (self.key(name), self.credentials());
        match self.request(&Method::GET, &[], limit, |bucket| {
            bucket.get_object(keys, &key).sign(SIGNATURE_LIFETIME)
        })? {
            reply if reply.status == 200 => Ok(Found::Blob(reply.body)),
            reply if is_missing(&reply) => Ok(Found::Missing),
            reply if is_denied(&reply) => Ok(Found::Ambiguous(self.error(&reply).to_string())),
            reply => Err(self.error(&reply)),
        }
    }

    fn size(&self, name: &str) -> Result<Option<u64>> {
        let (key, keys) = (self.key(name), self.credentials());
        match self.request(&Method::HEAD, &[], 0, |bucket| {
            bucket.head_object(keys, &key).sign(SIGNATURE_LIFETIME)
        })? {
            reply if reply.status == 200 => Ok(reply.length()),
            reply if is_missing(&reply) || is_denied(&reply) => Ok(None),
            reply => Err(self.error(&reply)),
        }
    }

    fn put(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let (key, keys) = (self.key(name), self.credentials());
        if bytes.len() as u64
            >= self
                .account
                .multipart_threshold
                .clamp(1, multipart::MAX_REQUEST_BYTES)
        {
            return self.put_in_parts(&key, bytes);
        }
        self.write(&Method::PUT, bytes, |bucket| {
            bucket.put_object(keys, &key).sign(SIGNATURE_LIFETIME)
        })
        .map(drop)
    }

    fn delete(&self, name: &str) -> Result<()> {
        let (key, keys) = (self.key(name), self.credentials());
        match self.request(&Method::DELETE, &[], MAX_METADATA_BYTES, |bucket| {
            bucket.delete_object(keys, &key).sign(SIGNATURE_LIFETIME)
        })? {
            reply if (200..300).contains(&reply.status) || is_missing(&reply) => Ok(()),
            reply => Err(self.error(&reply)),
        }
    }

    fn list(&self, folder: &str) -> Result<Option<Vec<String>>> {
        let (mut names, mut next) = (Vec::new(), None::<String>);
        loop {
            let reply = self.request(&Method::GET, &[], MAX_METADATA_BYTES, |bucket| {
                let mut action = bucket.list_objects_v2(self.credentials());
                action.with_prefix(self.key(&format!("{folder}/")));
                if let Some(token) = &next {
                    action.with_continuation_token(token);
                }
                action.sign(SIGNATURE_LIFETIME)
            })?;
            match reply.status {
                200 => {}
                _ if is_denied(&reply) => return Ok(None),
                _ if is_missing(&reply) => return Ok(Some(names)),
                _ => return Err(self.error(&reply)),
            }
            let page = ListObjectsV2::parse_response(&String::from_utf8_lossy(&reply.body))
                .map_err(|_| RemoteError::Unavailable("its listing is not what S3 sends".into()))?;
            // Servers differ in whether they escape the slashes.
            let unescaped = |key: &str| {
                percent_encoding::percent_decode_str(key)
                    .decode_utf8_lossy()
                    .into_owned()
            };
            names.extend(page.contents.iter().map(|object| unescaped(&object.key)));
            next = page
                .next_continuation_token
                .filter(|token| !token.is_empty());
            if next.is_none() {
                return Ok(Some(names));
            }
        }
    }

    fn paused(&self) -> Duration {
        self.requests.paused()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_region_chooses_amazons_host_and_leaves_another_endpoint_alone() {
        for (name, region, endpoint, address) in [
            (
                "lab",
                "eu-west-2",
                None,
                "https://lab.s3.eu-west-2.amazonaws.com/",
            ),
            (
                "a.b",
                "cn-north-1",
                None,
                "https://s3.cn-north-1.amazonaws.com.cn/a.b/",
            ),
            (
                "lab",
                "eu-west-2",
                Some("https://s3.lab.test"),
                "https://s3.lab.test/lab/",
            ),
        ] {
            assert_eq!(
                locate(name, region, endpoint).unwrap().base_url().as_str(),
                address
            );
        }
        assert_eq!(word("x.evil.test/"), "x");
    }
}
