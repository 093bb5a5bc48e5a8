//! Requests: bounded in size and time, and tried again while that may help.
//!
//! `object_store` sends its requests through here too. Its own retries know neither `Retry-After` nor S3's `RequestTimeout`,
//! and would wait as long for a server that is down as for one that is busy.

use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::{Method, Response, header::CONTENT_LENGTH};
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
};
use tokio::{runtime::Runtime, time::timeout};

use super::error::{WebError, causes};
use super::proxy;
use super::tls::{self, CaBundle};

/// The size limit of any answer but a blob.
const MAX_PAGE_BYTES: u64 = 64 << 20;
/// An upload, or an answer of a remote, that is slower than this counts as silent.
const MIN_BYTES_PER_SECOND: f64 = 65_536.0;

/// How long to wait for a server, and how often to retry.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Timeout {
    /// In a run, which can compute what it cannot fetch.
    Short,
    /// In a command whose whole purpose is the transfer.
    Long,
    /// For a data file, which nothing can replace.
    Download,
}

impl Timeout {
    /// How long a server may be silent. Then how long one request may pause in all: for broken connections, for a
    /// busy server, and for one that says when to come back.
    fn limits(self) -> [Duration; 4] {
        let seconds = match self {
            Self::Short => [3.0, 0.3, 15.0, 15.0],
            Self::Long => [30.0, 5.0, 120.0, 120.0],
            Self::Download => [20.0, 3.0, 15.0, 300.0],
        };
        seconds.map(Duration::from_secs_f64)
    }
}

/// Marks the request for a blob, which has at most this many bytes.
#[derive(Clone, Copy)]
pub(crate) struct Blob(pub u64);

/// What a client has been doing.
#[derive(Clone, Debug, Default)]
pub struct Activity {
    /// How much of the latest blob has come, and its length.
    pub received: u64,
    pub total: Option<u64>,
    /// The time spent in pauses between tries, and the cause of the last one.
    pub paused: Duration,
    pub cause: Option<String>,
}

#[derive(Clone, Debug)]
pub(crate) struct Client {
    timeout: Timeout,
    bundle: Option<CaBundle>,
    pool: Arc<OnceLock<reqwest::Result<reqwest::Client>>>,
    activity: Arc<Mutex<Activity>>,
}

/// Waits for requests. Their threads start with the first one.
pub(crate) fn block_on<T>(work: impl Future<Output = Result<T, WebError>>) -> Result<T, WebError> {
    static RUNTIME: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        builder.worker_threads(2).enable_all().build()
    });
    let failed = |error| WebError::Failed(format!("cannot start a thread: {error}"));
    RUNTIME.as_ref().map_err(failed)?.block_on(work)
}

impl Client {
    /// It trusts the certificates in `bundle`, or else those of `SSL_CERT_FILE`, or else Mozilla's.
    pub fn new(timeout: Timeout, bundle: Option<CaBundle>) -> Self {
        Self {
            timeout,
            bundle: bundle.or_else(|| CaBundle::named_by("SSL_CERT_FILE")),
            pool: Arc::default(),
            activity: Arc::default(),
        }
    }

    pub fn activity(&self) -> MutexGuard<'_, Activity> {
        self.activity.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The whole of a successful answer.
    pub async fn send(&self, request: HttpRequest) -> Result<Response<Bytes>, WebError> {
        let first = Duration::from_millis(40);
        let [_, mut broken, mut busy, mut asked] = self.timeout.limits().map(|left| (left, first));
        loop {
            let proxy = proxy::choose(request.uri()).map_err(WebError::Failed)?;
            let error = match (self.exchange(request.clone()).await, proxy) {
                (Ok(response), _) => return Ok(response),
                (Err(WebError::Broken(why)), Some(by)) => WebError::Broken(by.blame(&why)),
                (Err(WebError::Failed(why)), Some(by)) => WebError::Failed(by.blame(&why)),
                (Err(error), _) => error,
            };
            let ((left, next), least) = match error {
                WebError::Broken(_) => (&mut broken, Duration::ZERO),
                WebError::Busy(_, None) => (&mut busy, Duration::ZERO),
                WebError::Busy(_, Some(wait)) => (&mut asked, wait),
                _ => return Err(error),
            };
            // With jitter, clients that failed together do not return together.
            let jitter = (RandomState::new().hash_one(()) % 1024) as f64 / 2048.0;
            let pause = next.mul_f64(0.5 + jitter).saturating_add(least);
            *next = (*next * 2).min(Duration::from_secs(8));
            *left = left.checked_sub(pause).ok_or_else(|| error.clone())?;
            tracing::info!(target: "effortlab::transfer", %error, "request failed");
            self.activity().paused += pause;
            self.activity().cause = Some(error.to_string());
            tokio::time::sleep(pause).await;
        }
    }

    async fn exchange(&self, request: HttpRequest) -> Result<Response<Bytes>, WebError> {
        let pool = self.pool.get_or_init(|| {
            let builder = reqwest::Client::builder();
            // Elsewhere, an upload that stalls ends at its deadline.
            #[cfg(target_os = "linux")]
            let builder = builder.tcp_user_timeout(self.timeout.limits()[0]);
            builder
                .tls_backend_preconfigured(tls::config(self.bundle.as_ref()))
                .proxy(proxy::by_variables())
                .user_agent(concat!("effortlab/", env!("CARGO_PKG_VERSION")))
                // A query may be a secret.
                .referer(false)
                .build()
        });
        let pool = pool.as_ref().map_err(|error| self.explain(error))?;
        let (head, body) = request.into_parts();
        let (started, blob) = (Instant::now(), head.extensions.get::<Blob>());
        // S3 can take minutes to join the parts of an upload, and sends a space now and then.
        let [silence, slack] = match (&head.method, self.timeout.limits()[0]) {
            (&Method::POST, _) => [60, 900].map(Duration::from_secs),
            (_, silence) if self.timeout == Timeout::Download => [silence, Duration::MAX],
            (_, silence) => [silence, 2 * silence],
        };
        let time_for = |bytes: usize| Duration::from_secs_f64(bytes as f64 / MIN_BYTES_PER_SECOND);
        let sending = time_for(body.content_length());
        let late = || WebError::Failed("it did not answer in time".into());

        let is_read = head.method.is_safe();
        let request = pool.request(head.method.clone(), head.uri.to_string());
        let request = request
            .headers(head.headers)
            .body(reqwest::Body::wrap(body));
        let request = request.build().map_err(|error| self.explain(&error))?;
        let (url, wait) = (request.url().clone(), silence * if is_read { 1 } else { 2 });
        let answer = timeout(wait + sending, pool.execute(request)).await;
        let mut answer = (answer.map_err(|_| late())?).map_err(|error| self.explain(&error))?;
        if !is_read && *answer.url() != url {
            return Err(WebError::Failed("it redirects what is sent to it".into()));
        }

        let (total, mut bytes) = (answer.content_length(), Vec::new());
        let limit = blob.filter(|_| answer.status().is_success());
        let limit = limit.map_or(MAX_PAGE_BYTES, |blob| blob.0);
        while let Some(chunk) = (timeout(silence, answer.chunk()).await.map_err(|_| late())?)
            .map_err(|_| WebError::Broken(format!("it broke off after {} bytes", bytes.len())))?
        {
            bytes.extend_from_slice(&chunk);
            if total.unwrap_or(0).max(bytes.len() as u64) > limit {
                return Err(WebError::TooLarge);
            } else if started.elapsed() > slack.saturating_add(sending + time_for(bytes.len())) {
                return Err(late());
            }
            let mut activity = self.activity();
            (activity.received, activity.total) = (bytes.len() as u64, total);
        }
        let (mut answer, _) = Response::<reqwest::Body>::from(answer).into_parts();
        if !answer.status.is_success() {
            return Err(WebError::of(&answer, &bytes, blob.is_some()));
        }
        // `object_store` needs a length, which an answer in chunks lacks.
        (answer.headers.entry(CONTENT_LENGTH)).or_insert(bytes.len().into());
        Ok(Response::from_parts(answer, bytes.into()))
    }

    fn explain(&self, error: &reqwest::Error) -> WebError {
        let root = causes(error).last().unwrap_or(error);
        match root.downcast_ref() {
            Some(fault) => WebError::Failed(tls::explain(fault, self.bundle.as_ref())),
            None if error.is_builder() => WebError::Failed("the address is not valid".into()),
            None if error.is_redirect() => WebError::Failed("it redirects without end".into()),
            None if error.is_timeout() => WebError::Failed("it did not answer in time".into()),
            None if root.is::<reqwest::Error>() => WebError::Broken("the connection failed".into()),
            None => WebError::Broken(format!("the connection failed: {root}")),
        }
    }
}

#[async_trait::async_trait]
impl HttpService for Client {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        // The library does not retry an error of this kind.
        let failed = |error| HttpError::new(HttpErrorKind::Unknown, error);
        Ok(self.send(request).await.map_err(failed)?.map(Into::into))
    }
}

impl HttpConnector for Client {
    fn connect(&self, _: &object_store::ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}
