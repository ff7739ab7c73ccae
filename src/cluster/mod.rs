//! The API server: discovery, requests and watches. Nothing here knows what a sync is.

mod autoscalers;
mod client;
mod discovery;
mod error;
mod handle;
mod inbox;
mod members;
mod pods;
mod seen;
mod signals;
mod warnings;
mod watch;

pub use autoscalers::Autoscalers;
pub use client::{Api, Connection, Detail, Effect, Lane, RequestHook};
pub use discovery::{Catalog, Discovery, Lookup, Resource};
pub use error::{Cause, Error};
pub use handle::{Cluster, Home};
pub use inbox::{Inbox, Notices, Sighting};
pub use members::{MemberWatch, MemberWatches};
pub use pods::pod_trouble;
pub use seen::{Digest, Seen, digest, object_ref};
pub use signals::{Interest, Signals, Trigger};
pub use warnings::with_warnings;
pub use watch::{Sight, with_backoff};
