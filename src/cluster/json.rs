//! Reads the API server's JSON.

use serde::de::DeserializeOwned;

use super::{Error, digest};

/// serde refuses to go deeper than 128 levels, whereas the API server stores 10,000.
const DEEPEST: usize = 120;

/// What is nested too deep is replaced by a digest of it, so the rest can be read and a change still shows.
pub(super) fn decode<T: DeserializeOwned>(text: &[u8]) -> Result<T, Error> {
    // serde's own message can quote the text, so only the position is kept.
    serde_json::from_slice(text)
        .or_else(|_| serde_json::from_slice(&without_depths(text)))
        .map_err(|error| Error::other(format!("the API server's answer cannot be read at column {}", error.column())))
}

fn without_depths(text: &[u8]) -> Vec<u8> {
    let mut shallow = Vec::new();
    let mut copied = 0;
    let mut depth = 0usize;
    let mut in_string = false;
    let mut bytes = text.iter().enumerate();
    while let Some((at, byte)) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => in_string = !in_string,
            b'{' | b'[' if !in_string => {
                depth += 1;
                if depth == DEEPEST + 1 {
                    shallow.extend(&text[copied..at]);
                    copied = at;
                }
            }
            b'}' | b']' if !in_string => {
                if depth == DEEPEST + 1 {
                    // This shape is valid in managedFields too, which are sometimes written back.
                    let digest = digest(&String::from_utf8_lossy(&text[copied..=at]));
                    shallow.extend(format!(r#"{{"f:nested too deep {digest:x}":{{}}}}"#).bytes());
                    copied = at + 1;
                }
                depth = depth.saturating_sub(1);
            }
            _ => {}
        }
    }
    shallow.extend(&text[copied..]);
    shallow
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    #[test]
    fn an_object_of_any_depth_keeps_its_name_and_shows_a_change_at_the_bottom() {
        let read = |leaf: &str| {
            let nest = format!("{}{leaf}{}", r#"{"a\"}":["#.repeat(5000), "]}".repeat(5000));
            decode::<Value>(format!(r#"{{"spec":{nest},"metadata":{{"name":"deep"}}}}"#).as_bytes()).unwrap()
        };
        assert_eq!(read("1")["metadata"]["name"], "deep");
        assert_eq!(read("1"), read("1"));
        assert_ne!(read("1"), read("2"));
        assert!(!decode::<Value>(b"{\"hunter2").unwrap_err().message.contains("hunter2"));
    }
}
