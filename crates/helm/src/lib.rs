//! What `helm template` does, byte for byte, as a library without I/O.
//!
//! Load a [`Chart`], gather [`Values`] and call [`render`]. All that a render learns from outside comes through its
//! [`Host`], and the result says what that was.

mod capabilities;
mod chart;
mod engine;
mod error;
mod fields;
mod glob;
mod host;
mod manifest;
mod release;
mod rendered;
mod values;
mod version;

pub use capabilities::{Capabilities, KubeVersion};
pub use chart::{Chart, Dependency, Folder, Import, MAX_CHART_BYTES, Maintainer, Metadata, unpack};
pub use engine::{Job, release_name, render, render_before_exit};
pub use error::{Error, HostError, Result};
pub use host::{Host, Lookup, Offline, Reads};
pub use manifest::{DeletePolicy, Hook, HookEvent, Manifest, documents};
pub use release::Release;
pub use rendered::{CrdFile, Rendered, Selection};
pub use template::{Limits, Made, Request};
pub use values::{SetAs, Values};

/// What follows the last `/`.
fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
