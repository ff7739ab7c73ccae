//! The proxy variables, read as Go programs such as kubectl read them.
//!
//! ureq's own reading sends every scheme to one proxy, and its `NO_PROXY` knows neither domains nor address ranges.

use std::net::IpAddr;

use ureq::{Proxy, ProxyProtocol};
use url::Url;

use super::Error;

/// The URL of the proxy for `url`, if there is one.
pub fn proxy_for(url: &Url) -> Option<String> {
    choose(url, |name| std::env::var(name).ok())
}

fn choose(url: &Url, environment: impl Fn(&str) -> Option<String>) -> Option<String> {
    let variable = |prefix: &str| {
        let name = format!("{prefix}_proxy");
        [name.to_uppercase(), name].iter().filter_map(|name| environment(name)).find(|value| !value.is_empty())
    };
    let proxy = variable(url.scheme()).or_else(|| variable("all"))?;
    let (host, port) = (url.host_str()?.trim_matches(['[', ']']), url.port_or_known_default()?);
    let exceptions = variable("no").unwrap_or_default().to_lowercase();
    let mut exceptions = exceptions.split([',', ' ']).chain(["localhost", "127.0.0.0/8", "::1"]);
    (!exceptions.any(|entry| covers(entry, host, port))).then_some(proxy)
}

fn covers(entry: &str, host: &str, port: u16) -> bool {
    if let Some((network, length)) = entry.split_once('/') {
        let (difference, width) = match (network.parse(), host.parse()) {
            (Ok(IpAddr::V4(a)), Ok(IpAddr::V4(b))) => (u128::from(a.to_bits() ^ b.to_bits()), 32),
            (Ok(IpAddr::V6(a)), Ok(IpAddr::V6(b))) => (a.to_bits() ^ b.to_bits(), 128),
            _ => return false,
        };
        return length.parse().is_ok_and(|length: u32| length <= width - (128 - difference.leading_zeros()));
    }
    let name = entry.strip_suffix(&format!(":{port}")).unwrap_or(entry).trim_matches(['[', ']']);
    let domain = name.trim_start_matches(['*', '.']);
    entry == "*" || name == host || (!domain.is_empty() && host.strip_suffix(domain).is_some_and(|s| s.ends_with('.')))
}

/// The error leaves out the URL, which may hold the proxy's password.
pub fn parse(proxy: &str) -> Result<Proxy, Error> {
    let proxy = Proxy::new(proxy).ok().filter(|p| matches!(p.protocol(), ProxyProtocol::Http | ProxyProtocol::Https));
    proxy.ok_or_else(|| Error::invalid("HTTPS_PROXY, HTTP_PROXY or ALL_PROXY is not an http:// or https:// URL"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_scheme_picks_the_proxy_and_no_proxy_exempts_domains_and_ranges() {
        let environment = |name: &str| match name {
            "https_proxy" => Some("secure".into()),
            "ALL_PROXY" => Some("other".into()),
            "NO_PROXY" => Some("corp.test, .svc,10.0.0.0/8,alt.test:8443,fd00::/8".into()),
            _ => None,
        };
        for (url, expected) in [
            ("https://git.test/", Some("secure")),
            ("http://git.test/", Some("other")),
            ("https://corp.test/", None),
            ("https://git.corp.test/", None),
            ("https://xcorp.test/", Some("secure")),
            ("https://gitea.git.svc/", None),
            ("https://10.200.0.1/", None),
            ("https://11.0.0.1/", Some("secure")),
            ("https://[fd12::1]/", None),
            ("https://alt.test:8443/", None),
            ("https://alt.test/", Some("secure")),
            ("http://127.0.0.1:3000/", None),
        ] {
            assert_eq!(choose(&url.parse().unwrap(), environment).as_deref(), expected, "{url}");
        }
    }
}
