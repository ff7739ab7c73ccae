//! One KustomizationSyncSet: its generators, the syncs that it makes of them, their rollout, and its status.

mod active;
mod feed;
mod fleet;
pub mod generators;
mod inquiry;
pub mod once;
pub mod pulls;
mod state;

pub use state::State;
