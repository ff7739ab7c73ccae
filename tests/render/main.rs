//! Rendering, against the real kustomize, helm, sops, age and flux, and through the controller.

#[path = "../support/mod.rs"]
pub mod support;

mod command;
mod controller;
mod fixture;
mod helm;
mod ignore;
mod imported;
mod memory;
mod operators;
mod overlay;
mod read_set;
mod remotes;
mod sops;
mod substitute;
mod tools;
