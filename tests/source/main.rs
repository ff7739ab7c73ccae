//! Sources, signatures, webhooks and tenants, against real git, OpenSSH and GnuPG on loopback.

#[path = "../support/mod.rs"]
pub mod support;

mod cache;
mod charts;
mod faults;
mod files;
pub mod fixtures;
mod https;
mod net;
mod refs;
mod registry;
mod signatures;
mod ssh;
mod submodules;
mod syncs;
mod user;
mod webhooks;
