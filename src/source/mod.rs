//! Git: fetching, credentials, signatures, and a commit as a file tree.
//!
//! [`Sources::fetch`] asks a server for its refs (`protocol`, over a `transport`), picks one (`request`), and, if the
//! `mirror` of that repository lacks the commit, receives what is missing into a `store`. libgit2 indexes and reads
//! the packs. The conversation with the server is ours, because libgit2's has no protocol version 2, and takes
//! certificates, host keys and timeouts from the whole process rather than from one source.
//!
//! Every call blocks.

mod cache;
mod credentials;
mod deadline;
mod error;
mod location;
mod mirror;
mod object;
mod policy;
mod protocol;
mod request;
mod signature;
mod snapshot;
mod store;
mod submodule;
mod transport;
mod user;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use cache::{Config, Limits, Sources};
pub use credentials::Credentials;
pub use error::{Error, ErrorKind};
pub use location::repository_key;
pub use object::ObjectId;
pub use policy::Policy;
pub use request::{Reference, Request};
pub use signature::Signers;
pub use snapshot::Snapshot;
pub use transport::proxy_for;

/// Our locks guard caches that are whole between statements, so a panic in one sync need not spread to the others.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
