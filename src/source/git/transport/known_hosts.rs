//! What a `known_hosts` file says about one host.

use hmac::{Hmac, KeyInit, Mac};
use russh::keys::PublicKeyOrCertificate;
use sha1::Sha1;
use ssh_key::known_hosts::{Entry, HostPatterns, Marker};
use ssh_key::public::KeyData;
use ssh_key::{Algorithm, Certificate, HashAlg};

use crate::source::Error;
use crate::source::location::SSH_PORT;

pub struct KnownHost {
    host: String,
    /// The command that prints the host's keys, for error messages.
    remedy: String,
    keys: Vec<KeyData>,
    authorities: Vec<KeyData>,
    revoked: Vec<KeyData>,
}

impl KnownHost {
    /// Like OpenSSH, passes over lines that it cannot read.
    pub fn find(known_hosts: &str, host: &str, port: u16) -> Result<Self, Error> {
        let (name, remedy) = match port {
            SSH_PORT => (host.to_owned(), format!("ssh-keyscan {host}")),
            _ => (format!("[{host}]:{port}"), format!("ssh-keyscan -p {port} {host}")),
        };
        let mut known = Self { host: host.to_owned(), remedy, keys: vec![], authorities: vec![], revoked: vec![] };
        let lines = known_hosts.lines().filter(|line| !line.trim_start().starts_with('#'));
        for entry in lines.filter_map(|line| line.parse::<Entry>().ok()) {
            let list = match entry.marker() {
                None => &mut known.keys,
                Some(Marker::CertAuthority) => &mut known.authorities,
                Some(Marker::Revoked) => &mut known.revoked,
            };
            list.extend(names(entry.host_patterns(), &name).then(|| entry.public_key().key_data().clone()));
        }
        if known.keys.is_empty() && known.authorities.is_empty() {
            return Err(known.distrust(&format!("the host key of {name} is unknown")));
        }
        Ok(known)
    }

    /// Whether we could check a host key of this kind. Asking for no other makes one known key of several enough.
    pub fn has_key_for(&self, algorithm: &Algorithm) -> bool {
        self.keys.iter().any(|key| key.algorithm() == *algorithm || (key.is_rsa() && algorithm.clone().is_rsa()))
    }

    pub fn has_authority(&self) -> bool {
        !self.authorities.is_empty()
    }

    pub fn check(&self, presented: &PublicKeyOrCertificate) -> Result<(), Error> {
        let (key, certified) = match presented {
            PublicKeyOrCertificate::PublicKey { key, .. } => (key.key_data(), false),
            PublicKeyOrCertificate::Certificate(certificate) => (certificate.public_key(), self.accepts(certificate)),
        };
        let fingerprint = key.fingerprint(HashAlg::Sha256);
        if self.revoked.contains(key) {
            Err(self.distrust(&format!("the server's host key {fingerprint} is revoked")))
        } else if certified || self.keys.contains(key) {
            Ok(())
        } else {
            Err(self.distrust(&format!("the server's host key {fingerprint} does not match the known one")))
        }
    }

    fn accepts(&self, certificate: &Certificate) -> bool {
        let authorities = self.authorities.iter().filter(|key| !self.revoked.contains(key));
        let fingerprints: Vec<_> = authorities.map(|key| key.fingerprint(HashAlg::Sha256)).collect();
        certificate.cert_type().is_host()
            && certificate.critical_options().is_empty()
            && certificate.valid_principals().iter().any(|principal| wildcard_match(principal, &self.host))
            && certificate.validate(&fingerprints).is_ok()
    }

    pub fn distrust(&self, cause: &str) -> Error {
        let remedy = &self.remedy;
        Error::authentication(format!("{cause}; check the output of `{remedy}` and put it in the Secret's known_hosts"))
    }
}

fn names(patterns: &HostPatterns, name: &str) -> bool {
    match patterns {
        HostPatterns::HashedName { salt, hash } => {
            Hmac::<Sha1>::new_from_slice(salt).is_ok_and(|mac| mac.chain_update(name).verify_slice(hash).is_ok())
        }
        HostPatterns::Patterns(patterns) => {
            let mut denied = patterns.iter().filter_map(|pattern| pattern.strip_prefix('!'));
            patterns.iter().any(|pattern| wildcard_match(pattern, name))
                && !denied.any(|pattern| wildcard_match(pattern, name))
        }
    }
}

/// `*` stands for any characters and `?` for one.
fn wildcard_match(pattern: &str, name: &str) -> bool {
    if !pattern.contains(['*', '?']) {
        return pattern.eq_ignore_ascii_case(name);
    }
    let expression = regex::escape(&pattern.to_ascii_lowercase()).replace(r"\*", ".*").replace(r"\?", ".");
    regex::Regex::new(&format!("^{expression}$")).is_ok_and(|expression| expression.is_match(name))
}
