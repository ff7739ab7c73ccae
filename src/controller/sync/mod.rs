//! One KustomizationSync: its source, its engine, its dealings with other syncs, and its status.

mod active;
mod dependencies;
mod journal;
mod link;
mod peers;
mod publisher;
mod requests;
mod state;
pub mod status;

pub use state::State;
