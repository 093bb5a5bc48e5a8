//! A remote in an S3 bucket, on AWS or any compatible server.

use std::time::Duration;

use bytes::Bytes;
use rusty_s3::{S3Action, UrlStyle, actions::ListObjectsV2};
use ureq::http::Method;
use url::Url;

use super::http::{Client, Reply};
use super::{Backend, MAX_METADATA_BYTES, RemoteError, Result, aws::Account};

/// How long a signed address stays valid, which also covers a clock that is a little off.
const SIGNATURE_LIFETIME: Duration = Duration::from_secs(900);
/// S3's size limit for one request.
const MAX_UPLOAD_BYTES: u64 = 5 << 30;

pub(super) struct Bucket {
    client: Client,
    bucket: rusty_s3::Bucket,
    account: Account,
    /// Empty, or ending in `/`.
    prefix: String,
}

impl Bucket {
    pub fn new(address: &Url, timeout: Duration) -> std::result::Result<Self, String> {
        let name = address.host_str().ok_or("write it as s3://BUCKET/FOLDER")?;
        if !address.username().is_empty() {
            return Err(
                "put the keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, not in the address"
                    .into(),
            );
        }
        let account = Account::find()?;
        let amazon = format!("https://s3.{}.amazonaws.com", account.region);
        // Amazon's certificate does not cover a host name made from a bucket with dots.
        let by_host = account.endpoint.is_none() && !name.contains('.');
        let style = if by_host {
            UrlStyle::VirtualHost
        } else {
            UrlStyle::Path
        };
        let bucket = Url::parse(account.endpoint.as_deref().unwrap_or(&amazon))
            .ok()
            .and_then(|url| {
                rusty_s3::Bucket::new(url, style, name.to_owned(), account.region.clone()).ok()
            })
            .ok_or("the endpoint in AWS_ENDPOINT_URL must be an http:// or https:// address")?;
        let path = percent_encoding::percent_decode_str(address.path()).decode_utf8_lossy();
        let prefix = path
            .split('/')
            .filter(|part| !part.is_empty())
            .map(|part| format!("{part}/"))
            .collect();
        Ok(Self {
            client: Client::new(timeout),
            bucket,
            account,
            prefix,
        })
    }

    fn credentials(&self) -> Option<&rusty_s3::Credentials> {
        self.account.credentials.as_ref()
    }

    fn key(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }

    fn request<'a>(
        &self,
        method: Method,
        action: &impl S3Action<'a>,
        body: &[u8],
        limit: u64,
    ) -> Result<Option<Reply>> {
        let url = action.sign(SIGNATURE_LIFETIME);
        let reply = self.client.send(method, &url, body, limit)?;
        let status = reply.status;
        if (200..300).contains(&status) {
            return Ok(Some(reply));
        }
        // Only the code is taken from an error page: the rest of it may repeat the key and the signature.
        let page = String::from_utf8_lossy(&reply.body);
        let code = page.split_once("<Code>").map_or("", |(_, rest)| rest);
        let code: String = code
            .chars()
            .take_while(char::is_ascii_alphanumeric)
            .take(60)
            .collect();
        let answer = format!("{status} {code}").trim_end().to_owned();
        Err(match status {
            404 if code == "NoSuchBucket" => {
                RemoteError::Unavailable(format!("there is no bucket `{}`", self.bucket.name()))
            }
            404 => return Ok(None),
            401 | 403 if self.account.credentials.is_none() => RemoteError::Refused(
                "no credentials were found; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE".into(),
            ),
            _ if matches!(status, 401 | 403) || code.contains("Token") => RemoteError::Refused(format!(
                "the credentials were not accepted ({answer}); check {}",
                self.account.origin
            )),
            _ => RemoteError::Unavailable(format!("it answered {answer}; check AWS_REGION and the endpoint")),
        })
    }
}

impl Backend for Bucket {
    fn get(&self, name: &str, limit: u64) -> Result<Option<Bytes>> {
        let key = self.key(name);
        let action = self.bucket.get_object(self.credentials(), &key);
        let reply = self.request(Method::GET, &action, &[], limit)?;
        Ok(reply.map(|reply| reply.body))
    }

    fn size(&self, name: &str) -> Result<Option<u64>> {
        let key = self.key(name);
        let action = self.bucket.head_object(self.credentials(), &key);
        let reply = self.request(Method::HEAD, &action, &[], 0)?;
        Ok(reply.and_then(|reply| reply.length))
    }

    fn put(&self, name: &str, bytes: &[u8]) -> Result<()> {
        if bytes.len() as u64 > MAX_UPLOAD_BYTES {
            return Err(RemoteError::Unavailable(
                "an artifact is over the limit of 5 GiB for S3".into(),
            ));
        }
        let key = self.key(name);
        let action = self.bucket.put_object(self.credentials(), &key);
        let stored = self.request(Method::PUT, &action, bytes, MAX_METADATA_BYTES)?;
        stored
            .map(drop)
            .ok_or_else(|| RemoteError::Unavailable("it answered 404 to an upload".into()))
    }

    fn delete(&self, name: &str) -> Result<()> {
        let key = self.key(name);
        let action = self.bucket.delete_object(self.credentials(), &key);
        self.request(Method::DELETE, &action, &[], MAX_METADATA_BYTES)
            .map(drop)
    }

    fn list(&self, folder: &str) -> Result<Option<Vec<String>>> {
        let (mut names, mut next) = (Vec::new(), None);
        loop {
            let mut action = self.bucket.list_objects_v2(self.credentials());
            action.with_prefix(self.key(&format!("{folder}/")));
            if let Some(token) = next {
                action.with_continuation_token(token);
            }
            let reply = match self.request(Method::GET, &action, &[], MAX_METADATA_BYTES) {
                // A public bucket often allows reading alone.
                Err(RemoteError::Refused(_)) if self.account.credentials.is_none() => {
                    return Ok(None);
                }
                reply => reply?,
            };
            let Some(reply) = reply else {
                return Ok(Some(names));
            };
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
}
