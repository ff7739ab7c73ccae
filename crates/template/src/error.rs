//! Why a template could not be parsed or executed, and where.

use std::fmt;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Messages name a value by its path and type. They never quote data, which may be a secret, unless the template
/// itself wrote the message.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    message: String,
    trace: Vec<Place>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    Syntax,
    Execution,
    /// The template's author stopped it, as with `fail`. The message is theirs.
    Raised,
    /// One of the [`Limits`](crate::Limits) was reached.
    Limit,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    /// The name under which the text was parsed.
    pub file: String,
    /// Counted from 1, as is the column.
    pub line: usize,
    pub column: usize,
    /// The start of the expression that stands there.
    pub expression: String,
}

/// How many callers an error remembers, besides the outermost.
const MAX_TRACE: usize = 6;

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Self::of(ErrorKind::Execution, message)
    }

    pub fn of(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details { kind, message: message.into(), trace: Vec::new() }))
    }

    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// Where it happened, then the calls that led there.
    pub fn trace(&self) -> &[Place] {
        &self.0.trace
    }

    pub(crate) fn at(mut self, place: Place) -> Self {
        let trace = &mut self.0.trace;
        trace.truncate(MAX_TRACE);
        if trace.last() != Some(&place) {
            trace.push(place);
        }
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Some((first, callers)) = self.trace().split_first() else { return f.write_str(self.message()) };
        write!(f, "{first}: ")?;
        if self.kind() != ErrorKind::Raised && !first.expression.is_empty() {
            write!(f, "at <{}>: ", first.expression)?;
        }
        f.write_str(self.message())?;
        callers.iter().try_for_each(|caller| {
            write!(f, "\n  called from {}", format!("{caller} {}", caller.expression).trim_end())
        })
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}

impl std::error::Error for Error {}
