//! The keys of a `verify` Secret.

use std::collections::BTreeMap;

use super::credentials::text;
use super::{Error, git, oci};

/// The public keys whose signatures are trusted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signers {
    /// A Secret that cosign made also holds a private key and a password, which are an error only for git.
    pub(super) git: Result<git::Signers, Error>,
    pub(super) cosign: Vec<oci::Key>,
}

impl Signers {
    /// Each value holds OpenPGP or SSH public keys, for git, or cosign public keys, for a registry.
    pub fn from_secret(data: &BTreeMap<String, Vec<u8>>) -> Result<Self, Error> {
        let mut cosign = Vec::new();
        let mut others = BTreeMap::new();
        for (name, value) in data {
            let pem = text(value);
            if pem.contains("-----BEGIN PUBLIC KEY-----") {
                let keys = oci::Key::parse_all(pem.as_bytes());
                cosign.extend(keys.map_err(|cause| Error::invalid(format!("{name:?} in the verify Secret {cause}")))?);
            } else {
                others.insert(name.clone(), value.clone());
            }
        }
        match git::Signers::from_secret(&others) {
            Err(error) if cosign.is_empty() => {
                Err(Error::invalid(format!("{error}; for a registry it needs a cosign.pub")))
            }
            git => Ok(Self { git, cosign }),
        }
    }
}
