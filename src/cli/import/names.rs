//! Names for syncs that come together in one namespace.

use std::collections::HashSet;

use sha2::{Digest, Sha256};

/// The name of a sync becomes a label value.
const MAX_NAME: usize = 63;

/// Any text as the name of a sync.
pub fn slug(text: &str) -> String {
    let lower = text.to_lowercase();
    let words = lower.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    fitted(words.collect::<Vec<_>>().join("-"))
}

fn fitted(name: String) -> String {
    match name.len() > MAX_NAME {
        true => {
            format!("{}-{:.8}", format!("{name:.54}").trim_end_matches(['-', '.']), hex::encode(Sha256::digest(&name)))
        }
        false => name,
    }
}

/// The names that are taken, each with its namespace.
#[derive(Default)]
pub struct Names(HashSet<(Option<String>, String)>);

impl Names {
    pub fn reserve(&mut self, namespace: Option<&str>, name: &str) -> bool {
        self.0.insert((namespace.map(String::from), name.into()))
    }

    /// Takes the first of `wanted` that is free, or else the last with a number.
    pub fn take(&mut self, namespace: Option<&str>, wanted: &[String]) -> String {
        let last = wanted.last().cloned().unwrap_or_default();
        let numbered = (2..).map(|number| format!("{last}-{number}"));
        let mut candidates = wanted.iter().cloned().chain(numbered).map(fitted);
        candidates.find(|name| self.reserve(namespace, name)).unwrap_or_default()
    }
}
