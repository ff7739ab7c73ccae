//! The ways to write a remote base.

use std::path::{Path, PathBuf};
use std::time::Duration;

use percent_encoding::percent_decode_str;

use super::directory::clean;

/// A repository at a ref.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Remote {
    /// What git would clone.
    pub url: String,
    /// A branch, a tag or a commit; none for the remote's HEAD.
    pub reference: Option<String>,
    pub timeout: Duration,
    pub submodules: bool,
}

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(27);

impl Remote {
    /// The repository and the directory in it, relative to its root. None if the text is not a git address.
    pub fn parse(text: &str) -> Option<(Self, PathBuf)> {
        let (address, query) = text.split_once('?').unwrap_or((text, ""));
        let (host, path) = split_host(strip_ignoring_case(address, "git::").unwrap_or(address))?;
        let (repository, dir) = split_path(path, host == "file://").filter(|(repository, _)| !repository.is_empty())?;
        let dir = Some(clean(Path::new(dir.trim_start_matches('/')))).filter(|dir| !dir.starts_with(".."))?;
        let remote = Self {
            url: host + repository,
            reference: parameter(query, "ref").or_else(|| parameter(query, "version")),
            timeout: parameter(query, "timeout").and_then(|text| timeout(&text)).unwrap_or(DEFAULT_TIMEOUT),
            submodules: !matches!(
                parameter(query, "submodules").as_deref(),
                Some("0" | "f" | "F" | "false" | "False" | "FALSE")
            ),
        };
        Some((remote, dir))
    }
}

pub fn is_http(text: &str) -> bool {
    ["http://", "https://"].iter().any(|scheme| strip_ignoring_case(text, scheme).is_some())
}

/// Whether the URL's path ends as that of a manifest does.
pub fn names_a_file(url: &str) -> bool {
    let path = url.split(['?', '#']).next().unwrap_or(url);
    [".yaml", ".yml", ".json"].iter().any(|extension| path.ends_with(extension))
}

/// Whether an http(s) URL is so clearly a repository that trying it as a file would waste a request.
pub fn names_a_repository(url: &str) -> bool {
    let (address, query) = url.split_once('?').unwrap_or((url, ""));
    let Some((host, path)) = split_host(address) else { return false };
    let marked = path.contains("//") || path.contains("_git/") || path.split('/').any(|part| part.ends_with(".git"));
    !names_a_file(url) && (marked || host == "https://github.com/" && parameter(query, "ref").is_some())
}

/// The URL without what may be a credential: the user part and the query.
pub fn display(url: &str) -> String {
    let url = url.split('?').next().unwrap_or(url);
    let Some((scheme, rest)) = url.split_once("://") else { return url.to_owned() };
    let authority = rest.split('/').next().unwrap_or(rest);
    format!("{scheme}://{}", &rest[authority.rfind('@').map_or(0, |at| at + 1)..])
}

fn strip_ignoring_case<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    text.split_at_checked(prefix.len()).filter(|(start, _)| start.eq_ignore_ascii_case(prefix)).map(|(_, rest)| rest)
}

/// The scheme, user and host, up to and with the separator, and the path after it.
fn split_host(address: &str) -> Option<(String, &str)> {
    let mut schemes = ["ssh://", "https://", "http://", "file://"].into_iter();
    let (scheme, rest) =
        schemes.find_map(|scheme| Some((scheme, strip_ignoring_case(address, scheme)?))).unwrap_or(("", address));
    if scheme == "file://" {
        return Some((scheme.to_owned(), rest));
    }
    let is_user = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
    };
    let (user, rest) = rest.split_at(rest.find('@').filter(|&at| is_user(&rest[..at])).map_or(0, |at| at + 1));
    let github = strip_ignoring_case(rest, "github.com").is_some_and(|rest| rest.starts_with(['/', ':']));
    if scheme.is_empty() && user.is_empty() && !github {
        return None;
    }
    let (host, path) = rest.split_at(rest.find(|c| c == '/' || c == ':' && scheme.is_empty())? + 1);
    let host = match (github, scheme == "ssh://" || !user.is_empty()) {
        (true, true) => format!("{user}github.com:"),
        (true, false) => "https://github.com/".to_owned(),
        (false, _) => format!("{scheme}{user}{host}"),
    };
    Some((host, path))
}

/// The repository's part of a path, and the directory's.
fn split_path(path: &str, local: bool) -> Option<(&str, &str)> {
    let end_of_segment = |start: usize| path[start..].find('/').map_or(path.len(), |slash| start + slash);
    let end = if let Some(marker) = path.find("_git/") {
        end_of_segment(marker + "_git/".len())
    } else if let Some(marker) = path.find("//") {
        marker
    } else if let Some(marker) = path.find(".git") {
        marker + ".git".len()
    } else if local {
        path.len()
    } else {
        end_of_segment(path.find('/')? + 1)
    };
    Some(path.split_at(end))
}

fn parameter(query: &str, name: &str) -> Option<String> {
    let (_, value) = query.split('&').filter_map(|pair| pair.split_once('=')).find(|(key, _)| *key == name)?;
    let value = percent_decode_str(&value.replace('+', " ")).decode_utf8_lossy().into_owned();
    Some(value).filter(|value| !value.is_empty())
}

/// Seconds, or a duration such as `1m30s`.
fn timeout(text: &str) -> Option<Duration> {
    let seconds = text.parse().ok().map(Duration::from_secs);
    seconds.or_else(|| text.parse::<jiff::SignedDuration>().ok()?.try_into().ok()).filter(|time| !time.is_zero())
}
