//! The SHA-256 of a manifest, a layer or a chart.

use std::fmt;
use std::io::{Read, Write};

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use super::Error;
use super::error::quote;

/// Written as `sha256:<hex>`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Digest([u8; 32]);

impl Digest {
    pub fn of(content: &[u8]) -> Self {
        Self(Sha256::digest(content).into())
    }

    pub fn parse(text: &str) -> Option<Self> {
        Self::from_hex(text.strip_prefix("sha256:")?)
    }

    pub(super) fn from_hex(digits: &str) -> Option<Self> {
        hex::FromHex::from_hex(digits).ok().map(Self)
    }

    pub fn hex(self) -> String {
        hex::encode(self.0)
    }

    /// Copies everything into a file of the cache, and gives the digest and the length of what it copied.
    pub(super) fn copy(mut from: impl Read, mut file: impl Write) -> Result<(Self, u64), Error> {
        let mut hash = Sha256::new();
        let mut length = 0;
        let mut buffer = [0; 32 << 10];
        loop {
            let count = from.read(&mut buffer)?;
            if count == 0 {
                return Ok((Self(hash.finalize().into()), length));
            }
            hash.update(&buffer[..count]);
            file.write_all(&buffer[..count]).map_err(Error::cache)?;
            length += count as u64;
        }
    }

    /// Fails unless this, the digest of `what` as it arrived, is the one that was promised.
    pub(super) fn must_be(self, promised: Self, what: &str) -> Result<(), Error> {
        if self == promised {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "the {what} has the digest {self}, but is listed with {promised}; it was damaged or replaced, so publish it again"
        )))
    }
}

impl TryFrom<String> for Digest {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        Self::parse(&text)
            .ok_or_else(|| Error::invalid(format!("digest {:?} is not sha256: and 64 hex digits", quote(&text))))
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> Self {
        digest.to_string()
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sha256:{}", self.hex())
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
