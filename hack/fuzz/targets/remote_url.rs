//! A remote base's URL is split without a panic, and nothing in an SSH address can become an option.

#![no_main]

use kustomize::Remote;
use kusync::source::location::{Location, repository_key};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let remote = Remote::parse(text).map(|(remote, _)| remote.url);
    for url in remote.as_deref().into_iter().chain([text]) {
        repository_key(url);
        let Ok(location) = Location::parse_public(url) else { continue };
        location.join("../other.git");
        if let Location::Ssh(address) = location {
            assert!(!address.to_string().starts_with('-') && !address.host.starts_with('-'));
            assert!(!address.upload_pack_command().contains(char::is_control));
        }
    }
});
