//! Why a request failed. No error holds an address or a page, either of which may repeat a secret.

use std::{error::Error, time::Duration};

use http::response::Parts;
use object_store::RetryError;

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum WebError {
    /// The connection failed or broke, which is worth a few quick tries.
    #[error("{0}")]
    Broken(String),
    /// The server is there, and wants to be asked later.
    #[error("it answered with status {0}{pause}", pause = .1.map_or(String::new(), |wait| format!(", and asks for a pause of {} s", wait.as_secs())))]
    Busy(u16, Option<Duration>),
    #[error("it answered {0}")]
    Refused(Refusal),
    #[error("it is larger than the limit")]
    TooLarge,
    #[error("{0}")]
    Failed(String),
}

/// An answer that another try would not change.
#[derive(Clone, Debug, derive_more::Display)]
#[display("{}", format!("{status} {code}").trim_end())]
pub(crate) struct Refusal {
    pub status: u16,
    /// The service's own name for it, if any.
    pub code: String,
    region: String,
    /// Whether it is the answer about a blob. That of a service for tokens says nothing of one.
    is_of_blob: bool,
}

impl Refusal {
    /// The region in which S3 says that the bucket is.
    pub fn moved_to(&self) -> Option<&str> {
        (matches!(self.status, 301 | 307 | 400) && !self.region.is_empty()).then_some(&self.region)
    }

    pub fn lacks_bucket(&self) -> bool {
        matches!(&*self.code, "NoSuchBucket" | "ContainerNotFound")
    }

    pub fn lacks_blob(&self) -> bool {
        matches!(self.status, 404 | 410) && !self.lacks_bucket() && !self.is_denial()
    }

    pub fn may_lack_blob(&self) -> bool {
        self.lacks_blob() || self.is_denial()
    }

    /// Whether the request is not allowed. AWS says so of a missing key too, to one who may not list. The answer to `HEAD` has no code.
    pub fn is_denial(&self) -> bool {
        matches!(
            (self.status, &*self.code),
            (
                403,
                "" | "AccessDenied" | "AuthorizationFailure" | "AuthorizationPermissionMismatch"
            ) | (404, "ResourceNotFound")
        )
    }
}

impl WebError {
    /// The server's answer about a blob, if that is what this is.
    pub fn of_blob(&self) -> Option<&Refusal> {
        match self {
            Self::Refused(answer) if answer.is_of_blob => Some(answer),
            _ => None,
        }
    }

    /// The error of an answer that is no success.
    pub(super) fn of(head: &Parts, page: &[u8], is_of_blob: bool) -> Self {
        let header = |name: &str| head.headers.get(name)?.to_str().ok();
        let page = String::from_utf8_lossy(page);
        let word = |name, tag: &str| {
            let text = header(name).or_else(|| Some(page.split_once(tag)?.1));
            let is_plain = |c: &char| c.is_ascii_alphanumeric() || *c == '-';
            String::from_iter(text.unwrap_or("").chars().take_while(is_plain).take(60))
        };
        let (status, code) = (head.status.as_u16(), word("x-ms-error-code", "<Code>"));
        let pause = header("retry-after").and_then(retry_after);
        // GitHub's rate limits answer 403 as well as 429.
        let is_limited = pause.is_some() || header("x-ratelimit-remaining") == Some("0");
        match status {
            408 | 429 | 500 | 502.. => Self::Busy(status, pause),
            403 if is_limited => Self::Busy(status, pause),
            400 if code == "RequestTimeout" => Self::Busy(status, pause),
            _ => Self::Refused(Refusal {
                status,
                code,
                region: word("x-amz-bucket-region", "<Region>"),
                is_of_blob,
            }),
        }
    }
}

/// The value of `Retry-After`, which is seconds or a date.
fn retry_after(value: &str) -> Option<Duration> {
    let seconds = value.trim().parse().ok().or_else(|| {
        let date = chrono::DateTime::parse_from_rfc2822(value.trim()).ok()?;
        let now = std::time::UNIX_EPOCH.elapsed().ok()?.as_secs();
        Some(u64::try_from(date.timestamp()).ok()?.saturating_sub(now))
    });
    seconds.map(Duration::from_secs)
}

/// An error and its causes, the outermost first.
pub(super) fn causes<'a>(
    error: &'a (dyn Error + 'static),
) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    // An I/O error skips the error that it wraps.
    std::iter::successors(Some(error), |error| {
        match error.downcast_ref::<std::io::Error>() {
            Some(wrapper) => wrapper.get_ref().map(|inner| inner as _),
            None => (*error).source(),
        }
    })
}

impl From<object_store::Error> for WebError {
    fn from(error: object_store::Error) -> Self {
        let ours = causes(&error).find_map(|cause| cause.downcast_ref::<Self>());
        let answer = causes(&error).find_map(|cause| cause.downcast_ref::<RetryError>()?.status());
        ours.cloned().unwrap_or_else(|| match answer {
            Some(status) => Self::Failed(format!("it reported an error inside a {status}")),
            None => Self::Failed(causes(&error).last().unwrap_or(&error).to_string()),
        })
    }
}
