//! Versions of charts and of Kubernetes, which may start with `v` and leave numbers out.

use dialect::range::Range;
use semver::Version;

fn parse(text: &str) -> Option<Version> {
    let text = text.strip_prefix('v').unwrap_or(text);
    let (numbers, suffix) = text.split_at(text.find(['-', '+']).unwrap_or(text.len()));
    let mut numbers: Vec<u64> = numbers.split('.').map(|number| number.parse().ok()).collect::<Option<_>>()?;
    numbers.resize(numbers.len().max(3), 0);
    let [major, minor, patch] = numbers[..] else { return None };
    Version::parse(&format!("{major}.{minor}.{patch}{suffix}")).ok()
}

pub fn is_valid(version: &str) -> bool {
    parse(version).is_some()
}

/// False too if either cannot be read.
pub fn is_within(version: &str, range: &str) -> bool {
    parse(version).zip(Range::parse(range)).is_some_and(|(version, range)| range.contains(&version))
}
