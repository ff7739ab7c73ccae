//! OCI registries: artifacts as file trees, and their signatures.
//!
//! A `repository` is one `address` as one caller sees it. It asks through a `session`, which answers the registry's
//! `challenge` with the caller's `login`. An `artifact` is a `manifest` whose layers have been unpacked (`unpack`)
//! into a `tree`. `cosign` checks who signed it.

mod address;
mod artifact;
mod challenge;
mod cosign;
mod login;
mod manifest;
mod repository;
mod session;
mod tree;
mod unpack;

pub use address::is_oci;
pub(super) use address::{Address, web_url};
pub use artifact::Origin;
pub(super) use artifact::{Artifact, Registries};
pub(super) use cosign::Key;
pub(super) use login::{DockerConfig, Login};
pub(super) use manifest::CHART_LAYER;
pub(super) use repository::Repository;
pub(super) use unpack::{decompress, is_gzip};
