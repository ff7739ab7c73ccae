//! The exact content of a source at one moment.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The digits of an id that people read and type.
const SHORT_DIGITS: usize = 7;

/// A digest, and the name that led to it: `main@sha1:<commit>` for git, `v1@sha256:<hash>` for an OCI artifact or a
/// chart. A pinned digest has no name.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Revision(String);

impl Revision {
    /// `digest` is `ALGORITHM:HEX`.
    pub fn new(name: Option<&str>, digest: &str) -> Self {
        Self(name.map_or_else(|| digest.into(), |name| format!("{name}@{digest}")))
    }

    /// Stands in where a sync has applied nothing, so that an approval still has something to name.
    pub fn none() -> Self {
        Self::new(None, &format!("sha1:{}", "0".repeat(40)))
    }

    /// The branch, tag or version.
    pub fn name(&self) -> Option<&str> {
        self.0.rsplit_once('@').map(|(name, _)| name)
    }

    /// `ALGORITHM:HEX`.
    pub fn digest(&self) -> &str {
        self.0.rsplit_once('@').map_or(&self.0, |(_, digest)| digest)
    }

    /// The hex digits alone. For git this is the commit id.
    pub fn id(&self) -> &str {
        self.0.rsplit_once(':').map_or(&self.0, |(_, id)| id)
    }

    /// The name and the first digits of the id: `main@5c27b27`.
    pub fn short(&self) -> String {
        let id = self.id().get(..SHORT_DIGITS).unwrap_or(self.id());
        self.name().map_or_else(|| id.into(), |name| format!("{name}@{id}"))
    }

    /// Whether a person means this revision by `text`: a revision, a digest or an id, in full or cut short.
    pub fn is_named_by(&self, text: &str) -> bool {
        let digits = text.trim().rsplit([':', '@']).next().unwrap_or("").to_ascii_lowercase();
        digits.len() >= SHORT_DIGITS && self.id().starts_with(&digits)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<&str> for Revision {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_revision_of_git_or_of_a_registry_comes_apart_the_same_way() {
        let commit = Revision::from("team@2/main@sha1:5c27b27aa");
        assert_eq!((commit.name(), commit.digest(), commit.id()), (Some("team@2/main"), "sha1:5c27b27aa", "5c27b27aa"));
        assert_eq!(Revision::new(Some("v1"), "sha256:0123456789").short(), "v1@0123456");
        assert_eq!(Revision::new(None, "sha256:0123456789").short(), "0123456");
    }

    #[test]
    fn seven_digits_name_a_revision_and_fewer_do_not() {
        let revision = Revision::from("main@sha1:5c27b27aa");
        for text in ["5c27b27", " 5C27B27A\n", "main@5c27b27", "sha1:5c27b27aa", revision.as_str()] {
            assert!(revision.is_named_by(text), "{text}");
        }
        for text in ["", "5c27b2", "main", "5c27b28"] {
            assert!(!revision.is_named_by(text), "{text}");
        }
    }
}
