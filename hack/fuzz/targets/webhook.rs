//! No headers make the webhook check panic, and none pass it without the token.

#![no_main]

use std::hash::{BuildHasher, RandomState};

use http::HeaderMap;
use jiff::Timestamp;
use kusync::server::webhook::proof::Proof;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (head, body) = text.split_once("\n\n").unwrap_or((text, ""));
    let fields = head.lines().filter_map(|line| line.split_once(": "));
    let headers: HeaderMap =
        fields.filter_map(|(name, value)| Some((name.parse().ok()?, value.parse().ok()?))).collect();
    // New for each input, or the fuzzer would learn it from the comparisons.
    let token = format!("whsec_{:016x}", RandomState::new().hash_one(0));
    for mut check in
        Proof::all_in(&headers, Timestamp::UNIX_EPOCH).into_iter().filter_map(|proof| proof.start(token.as_bytes()))
    {
        check.update(body.as_bytes());
        assert!(!check.passes());
    }
});
