//! Why a render failed.

use memory::Shortage;

use super::{ReadSet, Render};

/// The step that failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    Build,
    Decryption,
    Substitution,
    /// A remote base, a remote file or a chart could not be fetched.
    Fetch,
    /// A chart lacks the signature that the spec asks for.
    Verification,
}

/// A failed render. Its message holds no secret value.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub(super) kind: ErrorKind,
    pub(super) message: String,
    pub(super) transient: bool,
    pub(super) read_set: ReadSet,
}

impl Error {
    pub(super) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), transient: false, read_set: ReadSet::default() }
    }

    /// The cluster did not give what a chart needs.
    pub fn of_cluster(message: String, transient: bool) -> Self {
        Self { transient, ..Self::new(ErrorKind::Build, message) }
    }

    /// Puts what is at fault in front.
    pub(super) fn about(self, subject: impl std::fmt::Display) -> Self {
        Self { message: format!("{subject}: {}", self.message), ..self }
    }

    /// Takes the place of the outcome of a render that ran out of memory.
    pub(super) fn short_of_memory(shortage: Shortage, outcome: Result<Render, Self>) -> Self {
        let cause = shortage.to_string();
        let (message, read_set) = match outcome {
            // This message also says where the build had got to.
            Err(error) if error.message.contains(&cause) => (error.message, error.read_set),
            Err(Self { read_set, .. }) | Ok(Render { read_set, .. }) => (cause, read_set),
        };
        Self { kind: ErrorKind::Build, message, transient: matches!(shortage, Shortage::Busy { .. }), read_set }
    }

    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Whether the same render could succeed later.
    pub fn is_transient(&self) -> bool {
        self.transient
    }

    /// What was read up to the failure. Unless it is transient, it recurs while this holds.
    pub fn read_set(&self) -> &ReadSet {
        &self.read_set
    }
}

impl From<crate::source::Error> for Error {
    fn from(error: crate::source::Error) -> Self {
        let is_refused = error.kind() == crate::source::ErrorKind::Signature;
        let kind = if is_refused { ErrorKind::Verification } else { ErrorKind::Fetch };
        Self { transient: error.is_transient(), ..Self::new(kind, error.to_string()) }
    }
}

impl From<kustomize::Error> for Error {
    /// The build's message adds the file and the chain of kustomizations to a failure of the host.
    fn from(error: kustomize::Error) -> Self {
        let message = error.to_string();
        match error.host_error().and_then(|cause| cause.downcast_ref::<Self>()) {
            Some(cause) => Self { message, ..cause.clone() },
            None => Self::new(ErrorKind::Build, message),
        }
    }
}
