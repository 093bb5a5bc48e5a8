//! One request, through the right proxy and after its redirects.

use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use ureq::http::{HeaderMap, Method, Request, Response};
use url::Url;

use super::tls::{self, CaBundle};
use super::{backoff, proxy};

const MAX_REDIRECTS: usize = 10;

/// Why a request failed. No variant holds the address, which may hold a secret.
#[derive(Clone, Debug, thiserror::Error)]
pub enum WebError {
    /// A variable on this machine is wrong.
    #[error("{0}")]
    Setup(String),
    /// The connection broke, which is worth a few quick tries.
    #[error("{0}")]
    Broken(String),
    /// The server is there, and wants to be asked later.
    #[error("it answered with status {status}{}", asked(*.retry_after))]
    Busy {
        status: u16,
        retry_after: Option<Duration>,
    },
    #[error("{0}")]
    Unreachable(String),
}

fn asked(wait: Option<Duration>) -> String {
    wait.map_or(String::new(), |wait| {
        format!(", and asks for a pause of {} s", wait.as_secs())
    })
}

pub struct Client {
    /// For connecting, and for each read and write.
    pub timeout: Duration,
    bundle: Option<CaBundle>,
    /// For plain addresses, and for those that need the certificates.
    agents: [OnceLock<Result<ureq::Agent, WebError>>; 2],
}

pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

impl Client {
    /// It trusts the certificates in `bundle`, or else those of `SSL_CERT_FILE`, or else Mozilla's.
    pub fn new(timeout: Duration, bundle: Option<CaBundle>) -> Self {
        Self {
            timeout,
            bundle: bundle.or_else(CaBundle::from_environment),
            agents: Default::default(),
        }
    }

    fn agent(&self, uses_tls: bool) -> Result<&ureq::Agent, WebError> {
        let make = || {
            let tls = tls::config(self.bundle.as_ref().filter(|_| uses_tls));
            let limit = Some(self.timeout);
            let config = ureq::Agent::config_builder()
                .tls_config(tls.map_err(WebError::Setup)?)
                .http_status_as_error(false)
                // Each hop has its own proxy.
                .max_redirects(0)
                .user_agent(concat!("effortlab/", env!("CARGO_PKG_VERSION")))
                .max_idle_connections(16)
                .max_idle_connections_per_host(16)
                .timeout_resolve(limit)
                .timeout_connect(limit)
                .timeout_per_read(limit)
                .timeout_per_write(limit);
            Ok(config.build().into())
        };
        let agent = self.agents[usize::from(uses_tls)].get_or_init(make);
        agent.as_ref().map_err(Clone::clone)
    }

    /// Sends a request, and follows the redirects of one that only reads. `deadline` limits each exchange as a whole.
    pub fn send(
        &self,
        method: &Method,
        url: &Url,
        body: &[u8],
        deadline: Option<Duration>,
    ) -> Result<Response<ureq::Body>, WebError> {
        let mut url = url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let response = self.exchange(method, &url, body, deadline)?;
            let (status, headers) = (response.status().as_u16(), response.headers());
            let retry_after = header(headers, "retry-after")
                .and_then(|value| backoff::retry_after(value, SystemTime::now()));
            // GitHub's rate limits answer 403 as well as 429.
            let is_limited =
                retry_after.is_some() || header(headers, "x-ratelimit-remaining") == Some("0");
            match (status, header(headers, "location")) {
                (408 | 429 | 500 | 502.., _) => {
                    return Err(WebError::Busy {
                        status,
                        retry_after,
                    });
                }
                (403, _) if is_limited => {
                    return Err(WebError::Busy {
                        status,
                        retry_after,
                    });
                }
                (301..=303 | 307 | 308, Some(next)) if method.is_safe() => {
                    url = (url.join(next)).map_err(|_| {
                        WebError::Unreachable("it redirects to an invalid address".into())
                    })?;
                }
                _ => return Ok(response),
            }
        }
        Err(WebError::Unreachable("it redirects without end".into()))
    }

    fn exchange(
        &self,
        method: &Method,
        url: &Url,
        body: &[u8],
        deadline: Option<Duration>,
    ) -> Result<Response<ureq::Body>, WebError> {
        let proxy = proxy::choose(url, |name| std::env::var(name).ok()).map_err(WebError::Setup)?;
        let route = proxy.as_ref().map(|proxy| proxy.settings.clone());
        let is_secure = |proxy: &ureq::Proxy| proxy.protocol() == ureq::ProxyProtocol::Https;
        let agent = self.agent(url.scheme() == "https" || route.as_ref().is_some_and(is_secure))?;
        let request = Request::builder().method(method).uri(url.as_str());
        let request = request
            .body(())
            .map_err(|error| self.explain(&error.into()))?;
        let configured = agent
            .configure_request(request)
            .proxy(route)
            .timeout_global(deadline);
        let response = match *method {
            // A server may be silent for a while as it stores a large upload.
            Method::PUT | Method::POST => {
                agent.run(configured.timeout_per_read(deadline).build().map(|()| body))
            }
            _ => agent.run(configured.build()),
        };
        response.map_err(|error| {
            let with_proxy = |cause: String| match &proxy {
                Some(proxy) => format!("through {}, {cause}", proxy.name),
                None => cause,
            };
            match self.explain(&error) {
                WebError::Broken(cause) => WebError::Broken(with_proxy(cause)),
                other => WebError::Unreachable(with_proxy(other.to_string())),
            }
        })
    }

    pub fn explain(&self, error: &ureq::Error) -> WebError {
        let of_tls = |error| tls::explain(error, self.bundle.as_ref());
        WebError::Unreachable(match error {
            ureq::Error::Io(error) => {
                match error.get_ref().and_then(|inner| inner.downcast_ref()) {
                    Some(error) => of_tls(error),
                    None => return WebError::Broken(error.to_string()),
                }
            }
            ureq::Error::Protocol(_) | ureq::Error::ConnectionFailed => {
                return WebError::Broken("the connection failed".into());
            }
            ureq::Error::Rustls(error) => of_tls(error),
            ureq::Error::Timeout(_) => "it did not answer in time".into(),
            ureq::Error::HostNotFound => "its host was not found".into(),
            ureq::Error::ConnectProxyFailed(reason) => {
                format!("the connection was refused: {reason}")
            }
            ureq::Error::BadUri(_) | ureq::Error::Http(_) => "the address is not valid".into(),
            _ => "the connection failed".into(),
        })
    }
}
