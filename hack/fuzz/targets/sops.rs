//! Decryption never panics, and no error quotes a value. `run.sh` makes the key, and files whose values hold `marker`.

#![no_main]

use std::path::Path;
use std::sync::LazyLock;

use kustomize::Role;
use kusync::render::sops::{Keys, decrypt};

static KEYS: LazyLock<Keys> = LazyLock::new(|| {
    let mut keys = Keys::default();
    keys.add_age(std::env::var("SOPS_AGE_KEY").expect("SOPS_AGE_KEY is set").as_bytes()).expect("it is an age key");
    keys
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Err(error) = decrypt(Role::Resource, Path::new("file"), bytes, &KEYS) {
        assert!(!error.to_string().contains("marker") || String::from_utf8_lossy(bytes).contains("marker"));
    }
});
