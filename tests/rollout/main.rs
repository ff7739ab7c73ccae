//! Rollouts in order, and a prune that never loses data, against a real control plane.

#[path = "../support/mod.rs"]
pub mod support;

mod afresh;
mod aggregated;
mod applying;
mod approvals;
mod containers;
mod deletion;
mod departures;
mod dependencies;
mod faults;
mod generated;
mod health;
mod hooks;
mod immutable;
mod jobs;
mod manifests;
mod moves;
mod order;
mod owned_claims;
mod ownership;
mod preflight;
mod prune;
mod steps;
mod true_health;
mod unblocked;
