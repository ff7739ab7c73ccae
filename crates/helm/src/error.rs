//! Why a chart cannot be loaded or rendered.

/// A failure of the caller's I/O.
pub type HostError = Box<dyn std::error::Error + Send + Sync>;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The chart's files, or what it asks of the release and the cluster.
    #[error("{0}")]
    Chart(String),
    /// The values, or what a schema says of them. The message names a value by its path, and never quotes it.
    #[error("{0}")]
    Values(String),
    /// A template, or the YAML that it gave.
    #[error("{0}")]
    Template(String),
    #[error("{doing}: {cause}")]
    Host { doing: String, cause: HostError },
    /// The process's memory budget has no room.
    #[error(transparent)]
    Memory(#[from] memory::Shortage),
}

impl Error {
    /// Puts the file or flag that is at fault in front.
    #[must_use]
    pub fn about(self, subject: impl std::fmt::Display) -> Self {
        match self {
            Self::Chart(message) => Self::Chart(format!("{subject}: {message}")),
            Self::Values(message) => Self::Values(format!("{subject}: {message}")),
            Self::Template(message) => Self::Template(format!("{subject}: {message}")),
            Self::Host { doing, cause } => Self::Host { doing: format!("{subject}: {doing}"), cause },
            Self::Memory(_) => self,
        }
    }
}
