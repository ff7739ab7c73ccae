//! Git: fetching, signatures, and a commit as a file tree.
//!
//! [`Mirrors::fetch`] asks a server for its refs (`protocol`, over a `transport`), picks one (`selector`), and, if the
//! `mirror` of that repository lacks the commit, receives what is missing into a `store`. libgit2 indexes and reads
//! the packs. The conversation with the server is ours, because libgit2's has no protocol version 2, and takes
//! certificates, host keys and timeouts from the whole process rather than from one source.
//!
//! Every call blocks.

mod commit;
mod mirror;
mod mirrors;
mod object;
mod protocol;
mod receiver;
mod selector;
mod signature;
mod snapshot;
mod store;
mod submodule;
mod transport;
mod user;

pub use commit::CommitInfo;
pub use mirrors::Mirrors;
pub use object::ObjectId;
pub use signature::Signers;
pub use snapshot::Snapshot;

use super::{Credentials, Error, ErrorKind, Reference, Request};
