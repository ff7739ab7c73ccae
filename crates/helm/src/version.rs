//! Versions of charts and of Kubernetes, which may start with `v` and leave numbers out.

use dialect::range::{Range, loose_version};

pub fn is_valid(version: &str) -> bool {
    loose_version(version).is_some()
}

/// False too if either cannot be read.
pub fn is_within(version: &str, range: &str) -> bool {
    loose_version(version).zip(Range::parse(range)).is_some_and(|(version, range)| range.contains(&version))
}
