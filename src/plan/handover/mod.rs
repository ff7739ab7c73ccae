//! Taking an object over from Flux or Argo CD, and giving it back.
//!
//! The old tool may go on running, and its Kustomization or Application may be deleted at any time. So each object that
//! bears its marks gets a *fence*: annotations in that tool's own words which keep it from writing or deleting the
//! object. The fence has a field manager of its own and is no part of the manifest.

mod back;
mod fence;
mod predecessor;

pub use back::{Heir, hand_back};
pub(super) use fence::is_fence;
pub use fence::{fence, lacks_fence, without_fence};
pub use predecessor::{Predecessor, predecessors, recorded_predecessors};
