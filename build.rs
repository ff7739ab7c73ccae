//! Link options that depend on the target.

use std::env;

/// The loader has to patch some 90,000 addresses in a position-independent kusync, which takes longer than rendering
/// a small chart. So the command line tool is linked at a fixed address. The static binary of the image stays
/// position-independent: a controller starts once, and is the one that listens on the network.
fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let has = |name: &str, word: &str| env::var(name).is_ok_and(|list| list.split(',').any(|each| each == word));
    if has("CARGO_CFG_TARGET_OS", "linux") && !has("CARGO_CFG_TARGET_FEATURE", "crt-static") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
