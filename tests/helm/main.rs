//! Templates and charts, against the real helm.

#[path = "../support/mod.rs"]
pub mod support;

mod charts;
mod templates;
