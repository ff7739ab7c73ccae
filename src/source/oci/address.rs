//! `oci://host/name`: where a repository is.

use std::fmt;
use std::net::IpAddr;

use url::Url;

use crate::source::Error;
use crate::source::error::quote;

/// The schemes of a registry, and what each stands for.
const SCHEMES: [(&str, &str); 2] = [("oci://", "https://"), ("oci+http://", "http://")];
const DOCKER_HUB: &str = "registry-1.docker.io";

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Address {
    /// The root of the registry.
    pub registry: Url,
    /// Such as `team/shop`.
    pub name: String,
}

pub fn is_oci(url: &str) -> bool {
    web_url(url).is_some()
}

/// An `oci://` URL with the scheme that it is reached by.
pub fn web_url(url: &str) -> Option<String> {
    SCHEMES.iter().find_map(|(oci, web)| Some(format!("{web}{}", url.trim().strip_prefix(oci)?)))
}

impl Address {
    pub fn parse(text: &str) -> Result<Self, Error> {
        match Self::parse_tagged(text)? {
            (address, None) => Ok(address),
            _ => Err(Error::invalid(
                "the URL ends in a tag or a digest; put that in ref.tag or ref.digest, or in the chart's version",
            )),
        }
    }

    /// Also gives what follows the name: a tag, or a digest. Errors never repeat `text`, which may hold a password.
    pub fn parse_tagged(text: &str) -> Result<(Self, Option<String>), Error> {
        let url = web_url(text).ok_or_else(|| Error::invalid("the URL does not start with oci://"))?;
        let url = Url::parse(&url).map_err(|cause| Error::invalid(format!("the URL is malformed: {cause}")))?;
        if !url.username().is_empty() || url.password().is_some() || url.query().or(url.fragment()).is_some() {
            return Err(Error::invalid(
                "an oci:// URL holds only a host and a name; put credentials in a Secret and name it in secretRef",
            ));
        }
        let (rest, digest) = split(url.path().trim_matches('/'), '@');
        let (name, tag) = split(rest, ':');
        if !name.split('/').all(is_component) {
            return Err(Error::invalid(format!(
                "{:?} is not the name of a repository; write it in lower case, as in oci://example.com/team/shop",
                quote(name)
            )));
        }
        let root = format!("{}://{}", url.scheme(), canonical_host(url.authority()));
        let registry = Url::parse(&root).map_err(|cause| Error::invalid(format!("the URL is malformed: {cause}")))?;
        let is_official = registry.authority() == DOCKER_HUB && !name.contains('/');
        let name = if is_official { format!("library/{name}") } else { name.to_owned() };
        Ok((Self { registry, name }, digest.or(tag).map(Into::into)))
    }

    /// The same registry without TLS, if it is on this machine, where nobody can listen in.
    pub fn plain_fallback(&self) -> Option<Url> {
        let host = self.registry.host_str()?.trim_matches(['[', ']']);
        let is_loopback = host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
        Url::parse(&format!("http://{}", self.registry.authority()))
            .ok()
            .filter(|url| is_loopback && *url != self.registry)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scheme = if self.registry.scheme() == "http" { "oci+http" } else { "oci" };
        write!(f, "{scheme}://{}/{}", self.registry.authority(), self.name)
    }
}

/// Docker Hub has three names, of which one serves the API.
pub fn canonical_host(host: &str) -> &str {
    if matches!(host, "docker.io" | "index.docker.io") { DOCKER_HUB } else { host }
}

pub fn is_tag(tag: &str) -> bool {
    (1..=128).contains(&tag.len())
        && !tag.starts_with(['.', '-'])
        && tag.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}

fn is_component(text: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    text.starts_with(is_plain) && text.ends_with(is_plain) && text.chars().all(|c| is_plain(c) || "._-".contains(c))
}

fn split(text: &str, at: char) -> (&str, Option<&str>) {
    text.split_once(at).map_or((text, None), |(head, tail)| (head, Some(tail)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_are_read_as_docker_reads_them() {
        for (text, expected) in [
            ("oci://Registry.Example.com:443/team/shop/", "oci://registry.example.com/team/shop"),
            ("oci://docker.io/shop", "oci://registry-1.docker.io/library/shop"),
            ("oci+http://[::1]:5000/a/b__c", "oci+http://[::1]:5000/a/b__c"),
        ] {
            assert_eq!(Address::parse(text).unwrap().to_string(), expected);
        }
        assert_eq!(Address::parse_tagged("oci://h:5/a:1_b").unwrap().1.unwrap(), "1_b");
        assert_eq!(Address::parse_tagged("oci://h/a:1@sha256:f").unwrap().1.unwrap(), "sha256:f");
    }

    #[test]
    fn what_is_no_repository_is_refused_without_repeating_a_password() {
        for text in
            ["oci://h", "oci://h/Shop", "oci://h/a//b", "oci://h/a:v1", "oci://me:hunter2@h/a", "oci://h/a?hunter2"]
        {
            assert!(!Address::parse(text).err().expect(text).to_string().contains("hunter2"));
        }
    }

    #[test]
    fn only_loopback_falls_back_to_plain_http() {
        let falls_back = |host| Address::parse(&format!("oci://{host}/a")).unwrap().plain_fallback().is_some();
        assert!(["localhost:5000", "127.0.0.2", "[::1]:5000"].into_iter().all(falls_back));
        assert!(!["localhost.example.com", "10.0.0.7:5000", "registry.local"].into_iter().any(falls_back));
    }
}
