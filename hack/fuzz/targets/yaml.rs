//! The loader never panics, and what the emitters print reads back as the same value.

#![no_main]

use serde_json::Value;
use yaml::{Embedded, Node, parse};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = std::str::from_utf8(bytes).ok().and_then(Embedded::parse).map(|document| document.to_source());
    for document in parse(bytes).unwrap_or_default().iter().filter(|document| document.as_map().is_some()) {
        let _ = document.to_old_json();
        let source = document.to_source();
        let Ok(value) = document.to_json() else { continue };
        assert_eq!(read(&source), value, "to_source gave {source:?}");
        // kustomize prints the key `<<` bare, and so do we.
        if !value.to_string().contains("\"<<\":") {
            let printed = document.to_yaml().expect("what has a value can be printed");
            assert_eq!(read(&printed), value, "to_yaml gave {printed:?}");
        }
    }
});

fn read(yaml: &str) -> Value {
    let value = parse(yaml.as_bytes()).and_then(|documents| documents.first().map(Node::to_json).transpose());
    value.unwrap_or_else(|error| panic!("{error} in {yaml:?}")).unwrap_or_default()
}
