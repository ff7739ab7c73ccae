//! What goes wrong with a source, in words that are fit for a status.

use std::fmt::Display;
use std::io;
use std::time::Duration;

use crate::net;
pub(super) use crate::net::{quote, size};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// A URL, ref or Secret that makes no sense, or a server that does not speak git.
    Invalid,
    /// The policy does not allow the address.
    Refused,
    /// The server does not accept us, or we do not trust the server.
    Authentication,
    NotFound,
    TooLarge,
    Signature,
    /// The server is unreachable, slow, overloaded or broke off.
    Network,
    /// A mirror is damaged.
    Cache,
    /// The cache has no room.
    CacheFull,
}

/// A failure whose message names the cause and, where there is one, the remedy. It never holds a credential.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    retry_after: Option<Duration>,
    /// Whether a git server reported it in the protocol.
    from_server: bool,
}

impl Error {
    pub(super) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), retry_after: None, from_server: false }
    }

    pub(super) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub(super) fn network(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Network, message)
    }

    pub(super) fn authentication(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Authentication, message)
    }

    pub(super) fn cache(cause: impl Display) -> Self {
        Self::new(ErrorKind::Cache, format!("cannot write to the cache directory: {cause}"))
    }

    /// An artifact lacks a signature, which may yet be pushed.
    pub(super) fn unsigned(message: &str) -> Self {
        Self { retry_after: Some(Duration::ZERO), ..Self::new(ErrorKind::Signature, message) }
    }

    pub(super) fn broken_off(cause: impl Display) -> Self {
        net::Error::broken_off(cause).into()
    }

    /// `what` is the subject of the sentence, such as "the repository".
    pub(super) fn too_large(what: &str, limit: u64) -> Self {
        net::Error::too_large(what, limit).into()
    }

    /// A server's own account of a failure. The protocol has no error codes, so the words decide the kind.
    pub(super) fn from_server(words: &[u8]) -> Self {
        const MISSING: [&str; 5] =
            ["not our ref", "not found", "not be found", "does not exist", "not appear to be a git repository"];
        let words = quote(&String::from_utf8_lossy(words));
        let lower = words.to_lowercase();
        let kind = if MISSING.iter().any(|sign| lower.contains(sign)) {
            ErrorKind::NotFound
        } else if lower.contains("denied") || lower.contains("host key verification failed") {
            ErrorKind::Authentication
        } else {
            ErrorKind::Network
        };
        Self { from_server: true, ..Self::new(kind, format!("the server says: {words}")) }
    }

    /// Whether the server got the request and turned it down, in git's words or with an HTTP status.
    pub(super) fn is_refusal(&self) -> bool {
        self.from_server || matches!(self.kind, ErrorKind::Invalid | ErrorKind::NotFound | ErrorKind::Authentication)
    }

    pub(super) fn with_retry_after(self, pause: Duration) -> Self {
        Self { retry_after: Some(pause), ..self }
    }

    pub(super) fn context(self, doing: impl Display) -> Self {
        Self { message: format!("{doing}: {}", self.message), ..self }
    }

    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Whether trying again can help without anyone changing anything.
    pub fn is_transient(&self) -> bool {
        matches!(self.kind, ErrorKind::Network | ErrorKind::Cache | ErrorKind::CacheFull)
            || (self.kind == ErrorKind::Signature && self.retry_after.is_some())
    }

    /// How long the server asked to be left alone.
    pub fn retry_after(&self) -> Option<Duration> {
        self.retry_after
    }
}

impl From<net::Error> for Error {
    fn from(error: net::Error) -> Self {
        let kind = match error.kind() {
            net::ErrorKind::Invalid => ErrorKind::Invalid,
            net::ErrorKind::Refused => ErrorKind::Refused,
            net::ErrorKind::Authentication => ErrorKind::Authentication,
            net::ErrorKind::NotFound => ErrorKind::NotFound,
            net::ErrorKind::TooLarge => ErrorKind::TooLarge,
            net::ErrorKind::Network => ErrorKind::Network,
        };
        Self { retry_after: error.retry_after(), ..Self::new(kind, error.to_string()) }
    }
}

/// Transports are read through `io::Read`, so our errors travel inside its errors.
impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        io::Error::other(error)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(|other| net::Error::from(other).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_servers_words_become_one_harmless_line() {
        let error = Error::from_server(b"ERROR: Repository\r\n  not found.\x1b[2J\n");
        assert_eq!(error.to_string(), "the server says: ERROR: Repository not found. [2J");
        assert_eq!(error.kind(), ErrorKind::NotFound);
    }
}
