//! Repository addresses in the spellings that git accepts.

use std::fmt;

use percent_encoding::percent_decode_str;
use url::Url;

use super::Error;

pub const SSH_PORT: u16 = 22;

/// `Display` leaves out the user and the query of an HTTP URL, which may be tokens.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Location {
    Http(Url),
    Ssh(SshAddress),
    Local(String),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct SshAddress {
    pub user: Option<String>,
    /// In lower case, and without the brackets of an IPv6 address.
    pub host: String,
    pub port: Option<u16>,
    /// As the server's git gets it: relative to the user's home unless it starts with a slash.
    pub path: String,
}

impl Location {
    /// Errors never repeat `text`, since a URL that does not parse may still hold a password.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let text = text.trim();
        if text.is_empty() || text.contains(char::is_control) {
            return Err(Error::invalid("the URL is empty or holds a control character"));
        }
        let Some((scheme, rest)) = text.split_once("://") else {
            return Self::parse_short(text);
        };
        let parse = || Url::parse(text).map_err(|cause| Error::invalid(format!("the URL is malformed: {cause}")));
        match scheme.to_ascii_lowercase().as_str() {
            "http" | "https" => Ok(Self::Http(parse()?)),
            "ssh" | "git+ssh" | "ssh+git" => {
                let url = parse()?;
                if url.password().is_some() {
                    return Err(password_in_url());
                }
                let path = decode(url.path());
                let path = path.strip_prefix('/').filter(|path| path.starts_with('~')).unwrap_or(&path);
                Self::ssh(&decode(url.username()), url.host_str().unwrap_or_default(), url.port(), path)
            }
            "file" => Ok(Self::Local(decode(rest))),
            _ => Err(Error::invalid("the URL's scheme is not supported; use https://, ssh:// or user@host:path")),
        }
    }

    /// As in git, `[user@]host:path` is SSH unless a slash comes before the colon.
    fn parse_short(text: &str) -> Result<Self, Error> {
        let head = text.split('/').next().unwrap_or_default();
        if !head.contains(':') {
            return Ok(Self::Local(text.to_owned()));
        }
        let (user, rest) = text.split_once('@').filter(|_| head.contains('@')).unwrap_or(("", text));
        if user.contains(':') {
            return Err(password_in_url());
        }
        let (host, path) = rest.split_once("]:").or_else(|| rest.split_once(':')).unwrap_or_default();
        Self::ssh(user, host, None, path)
    }

    fn ssh(user: &str, host: &str, port: Option<u16>, path: &str) -> Result<Self, Error> {
        let host = host.trim_matches(['[', ']']).to_ascii_lowercase();
        if host.is_empty() || path.trim_matches('/').is_empty() {
            return Err(Error::invalid("an SSH URL needs a host and a path, as in git@example.com:team/shop.git"));
        }
        // Programs on both sides would read a leading dash as an option.
        if [user, &host, path].iter().any(|part| part.starts_with('-') || part.contains(char::is_control))
            || !host.chars().all(|c| c.is_ascii_alphanumeric() || "-._:".contains(c))
        {
            return Err(Error::invalid("the SSH URL's user, host or path holds a character that is not allowed"));
        }
        let user = (!user.is_empty()).then(|| user.to_owned());
        Ok(Self::Ssh(SshAddress { user, host, port, path: path.to_owned() }))
    }

    /// Like [`Location::parse`], for a URL from a spec or a repository, where a password does not belong.
    pub fn parse_public(text: &str) -> Result<Self, Error> {
        match Self::parse(text)? {
            Self::Http(url) if url.password().is_some() => Err(password_in_url()),
            location => Ok(location),
        }
    }

    pub fn host_and_port(&self) -> Option<(&str, u16)> {
        match self {
            Self::Http(url) => Some((url.host_str()?.trim_matches(['[', ']']), url.port_or_known_default()?)),
            Self::Ssh(address) => Some((&address.host, address.port.unwrap_or(SSH_PORT))),
            Self::Local(_) => None,
        }
    }

    fn path(&self) -> &str {
        match self {
            Self::Http(url) => url.path(),
            Self::Ssh(SshAddress { path, .. }) | Self::Local(path) => path,
        }
    }

    /// The URL that a relative one such as `../other.git` stands for, with this repository as its directory.
    pub fn join(&self, relative: &str) -> String {
        let mut segments: Vec<&str> = self.path().split('/').filter(|segment| !segment.is_empty()).collect();
        for segment in relative.split('/') {
            match segment {
                "" | "." => {}
                ".." => drop(segments.pop()),
                name => segments.push(name),
            }
        }
        let path = format!("{}{}", if self.path().starts_with('/') { "/" } else { "" }, segments.join("/"));
        match self {
            Self::Http(url) => {
                let mut url = url.clone();
                url.set_path(&path);
                url.into()
            }
            Self::Ssh(address) => SshAddress { path, ..address.clone() }.to_string(),
            Self::Local(_) => path,
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Http(url) => write!(f, "{}{}", url.origin().ascii_serialization(), url.path()),
            Self::Ssh(address) => address.fmt(f),
            Self::Local(path) => f.write_str(path),
        }
    }
}

impl fmt::Display for SshAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let user = self.user.as_ref().map(|user| format!("{user}@")).unwrap_or_default();
        let host = if self.host.contains(':') { format!("[{}]", self.host) } else { self.host.clone() };
        match self.port {
            Some(port) => write!(f, "ssh://{user}{host}:{port}/{}", self.path.trim_start_matches('/')),
            None => write!(f, "{user}{host}:{}", self.path),
        }
    }
}

impl SshAddress {
    /// The command for the server's shell, with the path quoted as git quotes it.
    pub fn upload_pack_command(&self) -> String {
        format!("git-upload-pack '{}'", self.path.replace('\'', r"'\''").replace('!', r"'\!'"))
    }
}

/// A name that is the same for the HTTPS, SSH and scp spellings of one repository.
pub fn repository_key(url: &str) -> String {
    let Ok(location) = Location::parse(url) else {
        return url.to_owned();
    };
    let path = location.path().trim_end_matches('/');
    let path = path.strip_suffix(".git").unwrap_or(path).trim_end_matches('/');
    match location.host_and_port() {
        Some((host, _)) => format!("{host}/{}", path.trim_start_matches('/')),
        None => path.to_owned(),
    }
}

pub fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

fn password_in_url() -> Error {
    Error::invalid("the URL holds a password; put username and password in a Secret and name it in source.secretRef")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_repository_share_a_key() {
        for url in [
            "https://Example.com/team/shop.git",
            "https://me@example.com:8443/team/shop/",
            "ssh://git@example.com:2222/team/shop.git",
            "git@example.com:team/shop.git",
            "example.com:/team/shop",
        ] {
            assert_eq!(repository_key(url), "example.com/team/shop", "{url}");
        }
    }

    #[test]
    fn a_password_is_refused_and_not_repeated() {
        for url in ["https://me:hunter2@h/r", "ssh://me:hunter2@h/r", "me:hunter2@h:r", "https://me:hunter2@h:x/r"] {
            let message = Location::parse_public(url).err().expect(url).to_string();
            assert!(!message.contains("hunter2"), "{message}");
        }
        assert_eq!(Location::parse("https://token@h/r?key=1").unwrap().to_string(), "https://h/r");
    }

    #[test]
    fn nothing_in_an_ssh_url_becomes_an_option_or_a_command() {
        for url in ["ssh://-oX=y/r", "-oX@h:r", "git@h:--help", "git@h$(x):r", "git@h:", "ssh://h/a%0Ab"] {
            assert!(Location::parse(url).is_err(), "{url}");
        }
        let Ok(Location::Ssh(address)) = Location::parse("git@[::1]:it's; x") else { panic!() };
        assert_eq!(address.host, "::1");
        assert_eq!(address.upload_pack_command(), r"git-upload-pack 'it'\''s; x'");
    }

    #[test]
    fn relative_urls_start_from_the_repository() {
        for (base, expected) in [
            ("https://h/team/shop.git", "https://h/team/lib.git"),
            ("git@h:team/shop.git", "git@h:team/lib.git"),
            ("ssh://git@h:2222/team/shop/", "ssh://git@h:2222/team/lib.git"),
            ("file:///srv/shop", "/srv/lib.git"),
        ] {
            assert_eq!(Location::parse(base).unwrap().join("../lib.git"), expected);
        }
    }
}
