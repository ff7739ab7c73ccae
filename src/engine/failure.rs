//! Why an owner is not making progress.

use std::fmt;

use crate::api::Reason;
use crate::cluster;

#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    pub reason: Reason,
    pub message: String,
    /// A retry could succeed with the same revision and spec.
    pub transient: bool,
}

impl Failure {
    pub fn transient(reason: Reason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into(), transient: true }
    }

    pub fn lasting(reason: Reason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into(), transient: false }
    }

    /// A failed request of the controller's own.
    pub fn request(doing: &str, error: &cluster::Error) -> Self {
        Self::transient(Reason::ApplyFailed, format!("cannot {doing}: {error}"))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}
