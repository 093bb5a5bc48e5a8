//! Which proxy serves an address, by curl's variables.

use http::Uri;
use hyper_util::client::proxy::matcher::Matcher;

use super::variable;

/// The variable that names a proxy, and its value.
pub(super) struct Proxy(&'static str, String);

impl Proxy {
    pub fn blame(&self, cause: &str) -> String {
        let address = effortlab_text::address::public(&self.1);
        format!("through the proxy {address} of {}, {cause}", self.0)
    }
}

pub(super) fn choose(address: &Uri) -> Result<Option<Proxy>, String> {
    // curl does not read `HTTP_PROXY`, which a web server may set from a request's header.
    let named = variable(match address.scheme_str() {
        Some("https") => &["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"],
        _ => &["http_proxy", "all_proxy", "ALL_PROXY"],
    });
    let Some(mut proxy) = named.map(|(name, value)| Proxy(name, value)) else {
        return Ok(None);
    };
    if !proxy.1.contains("://") {
        proxy.1.insert_str(0, "http://");
    }
    let (_, exceptions) = variable(&["no_proxy", "NO_PROXY"]).unwrap_or_default();
    let exceptions = exceptions.replace([' ', '\t'], ",").replace(['[', ']'], "");
    // The library takes an invalid proxy for none, so it judges only the exceptions.
    let matcher = Matcher::builder().all("http://proxy").no(exceptions);
    if matcher.build_lossy().intercept(address).is_none() {
        return Ok(None);
    }
    match !proxy.1.starts_with("http") || reqwest::Proxy::all(&proxy.1).is_err() {
        true => Err(proxy.blame("nothing can go; name an HTTP proxy, as http://HOST:PORT")),
        false => Ok(Some(proxy)),
    }
}

/// Chooses again at each redirect.
pub(super) fn by_variables() -> reqwest::Proxy {
    reqwest::Proxy::custom(|url| Some(choose(&url.as_str().parse().ok()?).ok()??.1))
}
