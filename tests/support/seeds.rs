//! Which seeds a generated test runs.

use std::env;
use std::ops::Range;

/// Those of `KUSYNC_SEEDS=1000..21000`, or else `quick`.
pub fn seeds(quick: Range<u64>) -> Range<u64> {
    let Ok(given) = env::var("KUSYNC_SEEDS") else { return quick };
    let (first, end) = given.split_once("..").expect("KUSYNC_SEEDS is a range such as 0..1000");
    first.parse().unwrap()..end.parse().unwrap()
}
