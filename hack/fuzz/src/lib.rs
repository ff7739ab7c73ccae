//! The modules that parse outside input, compiled alone: instrumenting the whole crate would take many times longer.
//! None of them can reach a file or the network.

#![allow(dead_code, unused_imports, reason = "the rest of the crate is what uses these")]

#[path = "../../../src/kustomize/mod.rs"]
pub mod kustomize;
#[path = "../../../src/manifest/mod.rs"]
pub mod manifest;
#[path = "../../../src/net/error.rs"]
pub mod net;
#[path = "../../../src/server/webhook/proof.rs"]
pub mod proof;
pub mod render;
pub mod source;
