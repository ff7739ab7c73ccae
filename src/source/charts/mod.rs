//! Helm charts from HTTP repositories and OCI registries, as archives.
//!
//! [`Chart::fetch`] finds the wanted `version` in a repository's `index` (an `outline` of which is read as a
//! stream) or among a registry's tags, and pulls it (`pull`) into the cache.

mod chart;
mod identity;
mod index;
mod offer;
mod outline;
mod pull;
mod version;

pub use chart::Chart;
pub(super) use pull::Charts;
pub(super) use version::Wanted;
