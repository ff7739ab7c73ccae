//! Drift against a real API server: what counts, how it is shown, and what is done about it.

#[path = "../support/mod.rs"]
pub mod support;

mod additions;
mod adoption;
mod autoscalers;
mod blindness;
mod edits;
mod fights;
mod ignore;
mod manifests;
mod quiet;
mod report;
mod scene;
mod secrets;
mod watches;
mod webhooks;
