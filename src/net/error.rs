//! What goes wrong with a request, in words that are fit for a status.

use std::fmt::Display;
use std::io;
use std::time::Duration;

/// The most characters of someone else's text that a message quotes.
const QUOTE_LIMIT: usize = 300;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// A URL, header or certificate that makes no sense, or a request that the server calls bad.
    Invalid,
    /// The policy does not allow the address.
    Refused,
    /// The server does not accept us, or we do not trust the server.
    Authentication,
    NotFound,
    TooLarge,
    /// The server is unreachable, slow, overloaded or broke off.
    Network,
}

/// Its message holds no header, no body, and no more of a URL than the scheme, host and port.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    retry_after: Option<Duration>,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), retry_after: None }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub fn network(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Network, message)
    }

    pub(super) fn refused(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Refused, message)
    }

    pub(super) fn authentication(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Authentication, message)
    }

    pub fn broken_off(cause: impl Display) -> Self {
        Self::network(format!("the connection broke off: {cause}"))
    }

    /// `what` is the subject of the sentence, such as "the file".
    pub fn too_large(what: &str, limit: u64) -> Self {
        Self::new(ErrorKind::TooLarge, format!("{what} is larger than the limit of {}", size(limit)))
    }

    pub fn with_retry_after(self, retry_after: Option<Duration>) -> Self {
        Self { retry_after, ..self }
    }

    pub fn context(self, doing: impl Display) -> Self {
        Self { message: format!("{doing}: {}", self.message), ..self }
    }

    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Whether trying again can help without anyone changing anything.
    pub fn is_transient(&self) -> bool {
        self.kind == ErrorKind::Network
    }

    /// How long the server asked to be left alone.
    pub fn retry_after(&self) -> Option<Duration> {
        self.retry_after
    }
}

/// Answers are read through `io::Read`, so our errors travel inside its errors.
impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        io::Error::other(error)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(|other| match other.kind() {
            io::ErrorKind::UnexpectedEof => Self::broken_off("the answer is incomplete"),
            _ => Self::broken_off(other),
        })
    }
}

/// Text from a server or a repository as one short line with no control characters.
pub fn quote(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    words.flat_map(|word| std::iter::once(' ').chain(word.chars())).skip(1).take(QUOTE_LIMIT).collect()
}

/// A limit in the largest unit that divides it, such as `64 MiB`.
pub fn size(bytes: u64) -> String {
    let unit = [(30, "GiB"), (20, "MiB"), (10, "KiB")].into_iter().find(|(shift, _)| bytes.is_multiple_of(1 << shift));
    let (shift, name) = unit.unwrap_or((0, "bytes"));
    format!("{} {name}", bytes >> shift)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quote_is_short() {
        assert_eq!(quote(&"é".repeat(10_000)).chars().count(), QUOTE_LIMIT);
    }
}
