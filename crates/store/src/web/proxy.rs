//! Which proxy serves an address, by curl's rules.

use std::net::IpAddr;

use url::{Host, Url};

/// A proxy, and how messages name it.
#[derive(Clone, Debug)]
pub(super) struct Proxy {
    pub settings: ureq::Proxy,
    pub name: String,
}

/// The proxy that the variables choose for an address, if any.
pub(super) fn choose(
    url: &Url,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Option<Proxy>, String> {
    // curl does not read `HTTP_PROXY`, which a web server may set from a request's header.
    let names: &[&str] = match url.scheme() {
        "https" => &["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"],
        _ => &["http_proxy", "all_proxy", "ALL_PROXY"],
    };
    let first = |names: &[&'static str]| {
        let value = |name: &&'static str| Some((*name, variable(name).filter(|v| !v.is_empty())?));
        names.iter().find_map(value)
    };
    let exceptions = first(&["no_proxy", "NO_PROXY"]).unwrap_or_default().1;
    let Some((name, address)) = first(names).filter(|_| !is_excepted(url, &exceptions)) else {
        return Ok(None);
    };
    let name = format!(
        "the proxy {} of {name}",
        effortlab_text::address::public(&address)
    );
    match ureq::Proxy::new(address.trim()) {
        Ok(_) if address.starts_with("socks") => Err(format!(
            "{name} is a SOCKS proxy; name an HTTP proxy instead"
        )),
        Ok(settings) => Ok(Some(Proxy { settings, name })),
        Err(_) => Err(format!("{name} is not valid; write it as http://HOST:PORT")),
    }
}

fn is_excepted(url: &Url, exceptions: &str) -> bool {
    let mut entries = exceptions
        .split([',', ' ', '\t'])
        .filter(|entry| !entry.is_empty());
    entries.any(|entry| match url.host() {
        _ if entry == "*" => true,
        Some(Host::Domain(host)) => {
            let domain = format!(".{}", entry.trim_matches('.').to_lowercase());
            format!(".{}", host.trim_end_matches('.')).ends_with(&domain)
        }
        Some(Host::Ipv4(address)) => is_in_range(address.into(), entry),
        Some(Host::Ipv6(address)) => is_in_range(address.into(), entry),
        None => false,
    })
}

/// `range` is one address, or a network in CIDR notation.
fn is_in_range(address: IpAddr, range: &str) -> bool {
    let (network, length) = range.split_once('/').unwrap_or((range, "128"));
    let common = match (address, network.trim_matches(['[', ']']).parse()) {
        (_, Ok(network)) if address == network => 128,
        (IpAddr::V4(a), Ok(IpAddr::V4(b))) => (a.to_bits() ^ b.to_bits()).leading_zeros(),
        (IpAddr::V6(a), Ok(IpAddr::V6(b))) => (a.to_bits() ^ b.to_bits()).leading_zeros(),
        _ => return false,
    };
    length.parse().is_ok_and(|length| common >= length)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(url: &str, variables: &[(&str, &str)]) -> Result<Option<String>, String> {
        let variable = |name: &str| Some(variables.iter().find(|v| v.0 == name)?.1.to_owned());
        let proxy = choose(&url.parse().unwrap(), variable)?;
        Ok(proxy.map(|proxy| proxy.settings.host().to_owned()))
    }

    #[test]
    fn each_scheme_has_its_own_variable() {
        let set = [("HTTPS_PROXY", "secure:1"), ("HTTP_PROXY", "unread:1")];
        assert_eq!(chosen("https://a.test", &set), Ok(Some("secure".into())));
        assert_eq!(chosen("http://a.test", &set), Ok(None));
        let set = [
            ("ALL_PROXY", "any:1"),
            ("http_proxy", "plain:1"),
            ("https_proxy", ""),
        ];
        assert_eq!(chosen("https://a.test", &set), Ok(Some("any".into())));
        assert_eq!(chosen("http://a.test", &set), Ok(Some("plain".into())));
        let refusal = chosen("http://a.test", &[("all_proxy", "socks5://me:secret@p:1")]);
        assert!(refusal.is_err_and(|text| text.contains("SOCKS") && !text.contains("secret")));
    }

    #[test]
    fn exceptions_are_domains_addresses_and_networks() {
        let list = "localhost, .Lab.test  ample.test,10.0.0.0/8 , 192.0.2.7,fd00::/8,::1";
        for (host, is_direct) in [
            ("localhost:81", true),
            ("lab.test", true),
            ("s3.lab.test.", true),
            ("example.test", false),
            ("ample.test.org", false),
            ("10.200.0.1", true),
            ("11.0.0.1", false),
            ("192.0.2.7", true),
            ("192.0.2.6", false),
            ("[fd12::1]", true),
            ("[::1]", true),
            ("[fe80::1]", false),
        ] {
            let set = [("http_proxy", "p:1"), ("NO_PROXY", list)];
            let proxy = chosen(&format!("http://{host}"), &set).unwrap();
            assert_eq!(proxy.is_none(), is_direct, "{host}");
        }
    }
}
