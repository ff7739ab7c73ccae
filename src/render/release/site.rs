//! What the render of a chart asks its caller for.

use helm::{Capabilities, Lookup};
use jiff::Timestamp;
use serde_json::Value;

use super::notes::{Notes, Recorded};
use crate::api::KustomizationSync;
use crate::render::Error;

/// Where a release lives. Every call may block.
pub trait Site {
    fn sync(&self) -> &KustomizationSync;

    /// Whether the sync has applied a revision.
    fn has_applied(&self) -> bool;

    /// The notes that the last render left.
    fn notes(&self) -> Result<Option<Notes>, Error>;

    /// What Helm or Flux recorded, if either installed this release.
    fn recorded(&self) -> Result<Option<Recorded>, Error>;

    fn capabilities(&self) -> Result<Capabilities, Error>;

    /// Answers a template's `lookup`.
    fn lookup(&self, lookup: &Lookup) -> Result<Option<Value>, Error>;

    /// The live state of an object that the chart gives.
    fn live(&self, object: &Lookup) -> Result<Option<Value>, Error>;

    /// Tells what would call for another render.
    fn follow(&self, awaited: Awaited);
}

pub enum Awaited<'a> {
    /// A change to an object that is not the release's own, which was seen at this resourceVersion or not at all.
    Object(&'a Lookup, Option<&'a str>),
    /// A change to the kinds that the cluster serves.
    Kinds,
    /// The time to renew a certificate.
    Renewal(Timestamp),
}
