//! No text makes the template parser, the executor or a function panic, hang or overflow the stack.

#![no_main]

use template::{Host, Limits, MissingKey, Run, Templates, convert};

/// Makes nothing up, since keys take too long.
struct Plain;

impl Host for Plain {}

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let mut templates = Templates::new(&[]);
    let data = convert::from_yaml(b"{s: aab, 'n': 2, l: [1, a, ~], m: {a: {b: true}}}").expect("it is YAML");
    let limits = Limits { steps: 20_000, depth: 50, output: 1 << 20, memory: 8 << 20 };
    let outcome = templates
        .parse("t", text)
        .and_then(|()| Run::new(&templates, &Plain, limits, MissingKey::Zero).render("t", &data));
    let _ = outcome.map_err(|error| error.to_string());
});
