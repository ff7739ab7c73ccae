//! From a spec to a build: referenced Secrets, polls, builds, and what each sync publishes of them.

mod builder;
mod builds;
mod claims;
mod inputs;
mod polls;
mod same;
mod tracker;

pub use builder::{BuildInputs, Builder};
pub use claims::Claims;
pub use inputs::{Referenced, read_data};
pub use polls::Polls;
pub use same::{same_repository, same_source};
pub use tracker::{Activity, Delivery, Tracker, TrackerContext};
