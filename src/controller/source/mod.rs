//! From a spec to a build: referenced Secrets, polls of git, and the cache of builds.

mod builds;
mod inputs;
mod polls;
mod tracker;

pub use builds::{Attempt, BuildInputs, Builds, Built, Slot};
pub use inputs::{Referenced, read_data};
pub use polls::Polls;
pub use tracker::{Delivery, Tracker, TrackerContext, verify};
