//! What the engine asks about the other owners of objects in its cluster.

use futures::future::BoxFuture;

use super::Failure;
use crate::api::ObjectRef;
use crate::plan::Ledger;

pub trait Neighbours: Send + Sync {
    /// The ledger of another owner, or `None` if that owner does not exist.
    fn ledger_of<'a>(&'a self, owner: &'a ObjectRef) -> BoxFuture<'a, Result<Option<Ledger>, Failure>>;
}
