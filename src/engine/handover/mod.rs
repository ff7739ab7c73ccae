//! The requests of a handover from Flux or Argo CD. [`crate::plan`] decides what they say.

mod back;
mod left_behind;
mod lookout;
mod writes;

pub use back::{give_back, hand_back};
pub use left_behind::{LeftBehind, left_behind};
pub(super) use lookout::Lookout;
