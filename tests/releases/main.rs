//! Charts as syncs, their hooks and their adoption, against a real control plane, Gitea and helm.

#[path = "../support/mod.rs"]
pub mod support;

#[path = "../source/registry/publisher.rs"]
pub mod publisher;

mod adoption;
mod charts;
mod real_charts;
