//! Releases that Helm or Flux installed: reading their records, taking them over, and giving them back.
//!
//! An uninstall deletes whatever the record lists, and a running HelmRelease writes a deleted record again. So before
//! the first write the HelmRelease is suspended and the records are retired.

mod adoption;
mod read;
mod retire;

pub(super) use adoption::Adoption;
pub use read::{Found, find_release};
pub use retire::{Survey, hand_back, survey};
