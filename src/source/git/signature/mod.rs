//! Signed commits and tags, with OpenPGP or SSH keys.

mod openpgp;

use std::collections::BTreeMap;

use ssh_key::{HashAlg, PublicKey, SshSig};

use super::object::header;
use super::{Error, ErrorKind};
use crate::source::credentials::text;
use crate::source::error::quote;

const OPENPGP: &[u8] = b"-----BEGIN PGP SIGNATURE-----";
const SSH: &[u8] = b"-----BEGIN SSH SIGNATURE-----";
const X509: &[u8] = b"-----BEGIN SIGNED MESSAGE-----";

/// The public keys whose signatures are trusted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signers {
    openpgp: Vec<openpgp::Key>,
    ssh: Vec<PublicKey>,
}

impl Signers {
    /// Each value holds OpenPGP public keys, or SSH public keys as in a `.pub` or an `allowed_signers` file.
    pub fn from_secret(data: &BTreeMap<String, Vec<u8>>) -> Result<Self, Error> {
        let mut signers = Self { openpgp: Vec::new(), ssh: Vec::new() };
        for (name, value) in data {
            if let Some(keys) = openpgp::parse_keys(value) {
                signers.openpgp.extend(keys);
                continue;
            }
            let value = text(value);
            for line in value.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')) {
                let key = parse_ssh_key(line)
                    .map_err(|cause| Error::invalid(format!("{name:?} in the source.verify Secret {cause}")))?;
                signers.ssh.push(key);
            }
        }
        if signers.openpgp.is_empty() && signers.ssh.is_empty() {
            return Err(Error::invalid("the source.verify Secret holds no OpenPGP or SSH public key"));
        }
        Ok(signers)
    }

    /// A commit's signature is its `gpgsig` header, and covers everything else.
    pub(super) fn verify_commit(&self, commit: &[u8]) -> Result<(), Error> {
        let (mut payload, mut signature) = (Vec::new(), Vec::new());
        let (mut in_headers, mut in_signature) = (true, false);
        for line in commit.split_inclusive(|&byte| byte == b'\n') {
            in_headers &= line != b"\n";
            let part = line.strip_prefix(if in_signature { &b" "[..] } else { b"gpgsig " }).filter(|_| in_headers);
            in_signature = part.is_some();
            match part {
                Some(part) => signature.extend_from_slice(part),
                None => payload.extend_from_slice(line),
            }
        }
        self.verify(&payload, &signature).map_err(|cause| rejected("commit", &cause))
    }

    /// A tag's signature ends its message. `None` if there is none.
    pub(super) fn verify_tag(&self, tag: &[u8], name: Option<&str>) -> Option<Result<(), Error>> {
        let mut line_starts = memchr::memrchr_iter(b'\n', tag).filter_map(|end| tag.split_at_checked(end + 1));
        let (payload, signature) =
            line_starts.find(|(_, rest)| [OPENPGP, SSH, X509].iter().any(|start| rest.starts_with(start)))?;
        // Anyone who can push could otherwise offer an old signed release under a newer name.
        let signed_name = String::from_utf8_lossy(header(payload, "tag").unwrap_or_default());
        let verdict = self.verify(payload, signature).and_then(|()| match name {
            Some(name) if name != signed_name => Err(format!("was signed under the name {:?}", quote(&signed_name))),
            _ => Ok(()),
        });
        Some(verdict.map_err(|cause| rejected("tag", &cause)))
    }

    /// The error continues a sentence that starts with "the commit".
    fn verify(&self, payload: &[u8], signature: &[u8]) -> Result<(), String> {
        if signature.is_empty() {
            Err("is not signed; sign it with a key that the source.verify Secret lists".into())
        } else if signature.starts_with(OPENPGP) {
            openpgp::verify(&self.openpgp, payload, signature)
        } else if signature.starts_with(SSH) {
            let signature = SshSig::from_pem(signature).map_err(|_| "has a malformed SSH signature")?;
            let signer = format!("SSH key {}", signature.public_key().fingerprint(HashAlg::Sha256));
            let key = self.ssh.iter().find(|key| key.key_data() == signature.public_key());
            key.ok_or_else(|| unlisted(&signer))?.verify("git", payload, &signature).map_err(|_| mismatch(&signer))
        } else {
            Err("has a signature that is neither OpenPGP nor SSH".into())
        }
    }
}

/// Options that narrow what a key may sign are refused, since passing over them would trust the key too far.
fn parse_ssh_key(line: &str) -> Result<PublicKey, &'static str> {
    let words: Vec<&str> = line.split_whitespace().collect();
    let mut pairs = words.windows(2).take(4).enumerate();
    let found = pairs.find_map(|(start, pair)| Some((start, PublicKey::from_openssh(&pair.join(" ")).ok()?)));
    let (start, key) = found.ok_or("is neither an OpenPGP public key nor a list of SSH public keys")?;
    let allows_git = |option: &str| {
        let namespaces = option.strip_prefix("namespaces=").map(|list| list.trim_matches('"'));
        namespaces.is_some_and(|list| !list.contains('=') && list.split(',').any(|name| name == "git"))
    };
    let mut options = words.iter().take(start).enumerate().filter(|(index, word)| *index > 0 || word.contains('='));
    if options.all(|(_, option)| allows_git(option)) {
        Ok(key)
    } else {
        Err("has an allowed_signers option other than namespaces=\"git\", which is not supported")
    }
}

fn unlisted(signer: &str) -> String {
    format!("is signed by {signer}, which the source.verify Secret does not list")
}

fn mismatch(signer: &str) -> String {
    format!("has a bad signature: its content is not what {signer} signed")
}

fn rejected(what: &str, cause: &str) -> Error {
    Error::new(ErrorKind::Signature, format!("the {what} {cause}"))
}
