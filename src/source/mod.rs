//! Where files come from: a [`Request`] becomes a [`Snapshot`].
//!
//! Every call blocks.

mod cache;
mod credentials;
mod error;
mod git;
mod location;
mod request;
mod snapshot;

pub use cache::{Config, Limits, Sources};
pub use credentials::Credentials;
pub use error::{Error, ErrorKind};
pub use git::{ObjectId, Signers};
pub use location::repository_key;
pub use request::{Reference, Request};
pub use snapshot::Snapshot;

pub use crate::net::Policy;
