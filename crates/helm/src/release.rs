//! What a chart is told about the release that it is rendered for.

use crate::{Error, Result};

const MAX_NAME_LENGTH: usize = 53;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Release {
    pub name: String,
    pub namespace: String,
    pub revision: u32,
    pub is_upgrade: bool,
}

impl Release {
    /// What `helm template` calls a release that has no name.
    pub(crate) const DEFAULT_NAME: &str = "release-name";

    /// A first install.
    pub fn new(name: impl Into<String>, namespace: impl Into<String>) -> Self {
        Self { name: name.into(), namespace: namespace.into(), revision: 1, is_upgrade: false }
    }

    pub(crate) fn check(&self) -> Result<()> {
        let is_label = |label: &str| {
            let allowed = label.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
            allowed && !label.is_empty() && !label.starts_with('-') && !label.ends_with('-')
        };
        if self.name.len() <= MAX_NAME_LENGTH && self.name.split('.').all(is_label) {
            return Ok(());
        }
        Err(Error::Chart(format!(
            "{:?} cannot name a release; use up to {MAX_NAME_LENGTH} lower-case letters and digits, with - or . between",
            self.name
        )))
    }
}
