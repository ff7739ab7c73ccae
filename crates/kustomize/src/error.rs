//! Why a build failed, and where.

use std::fmt::{self, Write};
use std::sync::Arc;

use super::HostError;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    pub file: Arc<str>,
    /// Counted from 1; 0 stands for the whole file.
    pub line: u32,
}

impl Location {
    pub(super) fn on_line(&self, line: u32) -> Self {
        Self { file: self.file.clone(), line }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write_printable(out, &self.file)?;
        if self.line > 0 { write!(out, ":{}", self.line) } else { Ok(()) }
    }
}

/// Names files, fields and objects, but never quotes a manifest's values.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, Default)]
struct Details {
    message: String,
    location: Option<Location>,
    /// The entries of kustomizations that led here, innermost first.
    chain: Vec<Location>,
    host: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    pub(super) fn new(message: impl Into<String>) -> Self {
        Self(Box::new(Details { message: message.into(), ..Details::default() }))
    }

    pub(super) fn host(doing: impl fmt::Display, cause: HostError) -> Self {
        Self(Box::new(Details { message: doing.to_string(), host: Some(cause.into()), ..Details::default() }))
    }

    pub(super) fn in_file(file: &Location, error: yaml::Error) -> Self {
        Self::new(error.message).at(file.on_line(if error.line > 0 { error.line } else { file.line }))
    }

    /// Places the error, or, if it has a place in another file, notes this one as the way there.
    pub(super) fn at(mut self, location: Location) -> Self {
        match self.0.chain.last().or(self.0.location.as_ref()) {
            None => self.0.location = Some(location),
            Some(last) if last.file != location.file => self.0.chain.push(location),
            Some(_) => {}
        }
        self
    }

    /// Puts what was being worked on in front of the message.
    pub(super) fn about(mut self, subject: impl fmt::Display) -> Self {
        self.0.message = format!("{subject}: {}", self.0.message);
        self
    }

    /// What the [`Host`](super::Host) answered, if that is why the build failed.
    pub fn host_error(&self) -> Option<&(dyn std::error::Error + Send + Sync + 'static)> {
        self.0.host.as_deref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        const SHOWN: usize = 12;
        let Details { message, location, chain, host } = &*self.0;
        if let Some(location) = location {
            write!(out, "{location}: ")?;
        }
        write_printable(out, message)?;
        if let Some(cause) = host {
            write!(out, ": {cause}")?;
        }
        for (position, link) in chain.iter().take(SHOWN).enumerate() {
            write!(out, "{}{link}", if position == 0 { " (from " } else { ", from " })?;
        }
        match chain.len() {
            0 => Ok(()),
            1..=SHOWN => out.write_char(')'),
            all => write!(out, " and {} more)", all - SHOWN),
        }
    }
}

impl std::error::Error for Error {}

impl From<memory::Shortage> for Error {
    fn from(shortage: memory::Shortage) -> Self {
        Self::new(shortage.to_string())
    }
}

/// A repository's text must not steer the terminal that shows it.
fn write_printable(out: &mut impl Write, text: &str) -> fmt::Result {
    text.chars().try_for_each(|c| if c.is_control() { write!(out, "{}", c.escape_debug()) } else { out.write_char(c) })
}

/// The candidate that `wanted` is most likely a misspelling of.
pub fn nearest<T: AsRef<str>>(wanted: &str, candidates: impl IntoIterator<Item = T>) -> Option<T> {
    // Each comparison is quadratic, and no name worth suggesting is longer.
    const LONGEST: usize = 253;
    let wanted = Some(wanted).filter(|wanted| wanted.len() <= LONGEST)?.to_lowercase();
    let allowed = (wanted.len() / 3).clamp(1, 6);
    let close = candidates.into_iter().filter(|name| name.as_ref().len().abs_diff(wanted.len()) <= allowed);
    let scored = close.take(2000).map(|name| (strsim::osa_distance(&wanted, &name.as_ref().to_lowercase()), name));
    scored.filter(|(distance, _)| *distance <= allowed).min_by_key(|(distance, _)| *distance).map(|(_, name)| name)
}

/// `; did you mean "x"?`, or nothing.
pub fn suggestion<T: AsRef<str>>(wanted: &str, candidates: impl IntoIterator<Item = T>) -> String {
    nearest(wanted, candidates).map(|name| format!("; did you mean {:?}?", name.as_ref())).unwrap_or_default()
}

/// Returns an [`Error`] with a formatted message.
macro_rules! fail {
    ($($message:tt)*) => {
        return Err($crate::Error::new(format!($($message)*)))
    };
}
pub(super) use fail;
