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
    let Some(proxy) = named.map(|(name, value)| Proxy(name, value)) else {
        return Ok(None);
    };
    let (_, exceptions) = variable(&["no_proxy", "NO_PROXY"]).unwrap_or_default();
    let route = |proxy: &str| {
        let exceptions = exceptions.replace([' ', '\t'], ",").replace(['[', ']'], "");
        let matcher = Matcher::builder().all(proxy).no(exceptions).build();
        matcher.intercept(address)
    };
    // The library takes an invalid proxy for none, so a valid one shows whether the address is an exception.
    match route(&proxy.1) {
        Some(_) if !proxy.1.starts_with("socks") => Ok(Some(proxy)),
        None if route("http://proxy").is_none() => Ok(None),
        _ => Err(proxy.blame("nothing can go; name an HTTP proxy, as http://HOST:PORT")),
    }
}

/// Chooses again at each redirect.
pub(super) fn by_variables() -> reqwest::Proxy {
    reqwest::Proxy::custom(|url| Some(choose(&url.as_str().parse().ok()?).ok()??.1))
}
