//! JSON takes up to a hundred times as much memory once it is parsed, and its parser cannot be stopped halfway.

/// The first node of a `BTreeMap` of names and values, which has room for eleven.
const MAP: usize = 650;
/// A value, with its share of the unused room in its list or map.
const VALUE: usize = 64;

/// About how much memory `json` takes as a `serde_json::Value`.
pub fn json_weight(json: &[u8]) -> usize {
    let (mut weight, mut quoted, mut escaped) = (json.len(), false, false);
    for &byte in json {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => quoted = !quoted,
            _ if quoted => {}
            b'{' => weight += MAP,
            b'[' => weight += 2 * VALUE,
            b',' | b':' => weight += VALUE,
            _ => {}
        }
    }
    weight
}
