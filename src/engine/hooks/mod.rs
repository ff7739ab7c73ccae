//! Runs Helm's and Argo CD's hooks: before, among and after the waves of a release, and around a deletion.

mod occasion;
mod stage;
mod turn;
mod visit;

pub use occasion::{follow, last_build, look};
pub(super) use stage::{Hooks, Others};
