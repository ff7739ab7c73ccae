//! How each git host shows that it knows the token. Every comparison takes constant time.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use http::HeaderMap;
use jiff::Timestamp;
use sha2::Sha256;

/// Headers with the body's HMAC-SHA256 in hex, and what precedes it: GitHub, Gitea, Forgejo, Bitbucket, generic.
const DIGEST_HEADERS: [(&str, &str); 5] = [
    ("x-hub-signature-256", "sha256="),
    ("x-gitea-signature", ""),
    ("x-forgejo-signature", ""),
    ("x-hub-signature", "sha256="),
    ("x-signature", "sha256="),
];
const TIMESTAMP_TOLERANCE_SECONDS: u64 = 5 * 60;

pub enum Proof {
    Token(Vec<u8>),
    Digest(Vec<u8>),
    /// Gitea and Forgejo sign the payload before they put it in a form. GitHub signs the form.
    PayloadDigest(Vec<u8>),
    /// GitLab's signing token, which follows Standard Webhooks: the digest also covers an id and a time.
    Stamped {
        preamble: String,
        digests: Vec<Vec<u8>>,
    },
}

/// A proof being checked as the body arrives.
pub struct Check {
    mac: Hmac<Sha256>,
    covers: Covered,
    digests: Vec<Vec<u8>>,
}

enum Covered {
    Nothing,
    Body,
    Payload(FormPayload),
}

/// Decodes a form of the one field `payload`, which arrives in pieces.
#[derive(Default)]
struct FormPayload {
    in_value: bool,
    /// The start of an escape whose end has not arrived.
    pending: Vec<u8>,
}

impl FormPayload {
    fn decode(&mut self, mut piece: &[u8]) -> Vec<u8> {
        if !self.in_value {
            let Some(equals) = piece.iter().position(|&byte| byte == b'=') else { return Vec::new() };
            self.in_value = true;
            piece = &piece[equals + 1..];
        }
        let mut text = std::mem::take(&mut self.pending);
        text.extend(piece.iter().map(|&byte| if byte == b'+' { b' ' } else { byte }));
        let unfinished = text.iter().rev().take(2).position(|&byte| byte == b'%').map_or(0, |back| back + 1);
        self.pending = text.split_off(text.len() - unfinished);
        percent_encoding::percent_decode(&text).collect()
    }
}

/// The token in an `Authorization` header. With Basic it is the password, or the user if there is no password.
fn authorization(headers: &HeaderMap) -> Option<Vec<u8>> {
    let header = headers.get("authorization")?.as_bytes();
    let (scheme, value) = header.split_at(header.iter().position(|&byte| byte == b' ')?);
    if scheme.eq_ignore_ascii_case(b"bearer") {
        return Some(value.trim_ascii().to_vec());
    }
    let login = BASE64_STANDARD.decode(value.trim_ascii()).ok().filter(|_| scheme.eq_ignore_ascii_case(b"basic"))?;
    login.splitn(2, |&byte| byte == b':').filter(|part| !part.is_empty()).last().map(<[u8]>::to_vec)
}

impl Proof {
    /// At most one of each kind. A host may send several, and a proxy may add an `Authorization` of its own.
    pub fn all_in(headers: &HeaderMap, now: Timestamp) -> Vec<Self> {
        let value = |(name, prefix): (&str, &str)| headers.get(name)?.as_bytes().strip_prefix(prefix.as_bytes());
        let digest = DIGEST_HEADERS.into_iter().find_map(value).map(|digits| hex::decode(digits).unwrap_or_default());
        let is_form = value(("content-type", "application/x-www-form-urlencoded")).is_some();
        let payload_digest = digest.clone().filter(|_| is_form).map(Self::PayloadDigest);
        let token = value(("x-gitlab-token", "")).map(<[u8]>::to_vec).or_else(|| authorization(headers));
        let proofs = [digest.map(Self::Digest), payload_digest, token.map(Self::Token), Self::stamped(headers, now)];
        proofs.into_iter().flatten().collect()
    }

    fn stamped(headers: &HeaderMap, now: Timestamp) -> Option<Self> {
        let text = |name| headers.get(name)?.to_str().ok();
        let (id, time, signatures) = (text("webhook-id")?, text("webhook-timestamp")?, text("webhook-signature")?);
        let recent = time.parse().is_ok_and(|time| now.as_second().abs_diff(time) <= TIMESTAMP_TOLERANCE_SECONDS);
        let digests = signatures.split(' ').filter_map(|entry| BASE64_STANDARD.decode(entry.strip_prefix("v1,")?).ok());
        Some(Self::Stamped { preamble: format!("{id}.{time}."), digests: digests.filter(|_| recent).collect() })
    }

    pub fn start(self, token: &[u8]) -> Option<Check> {
        let keyed = |key: &[u8]| Hmac::<Sha256>::new_from_slice(key).ok();
        Some(match self {
            // Comparing digests of the two tokens hides the length of ours too.
            Self::Token(given) => {
                let digest = keyed(b"")?.chain_update(given).finalize().into_bytes().to_vec();
                Check { mac: keyed(b"")?.chain_update(token), covers: Covered::Nothing, digests: vec![digest] }
            }
            Self::Digest(digest) => Check { mac: keyed(token)?, covers: Covered::Body, digests: vec![digest] },
            Self::PayloadDigest(digest) => {
                Check { mac: keyed(token)?, covers: Covered::Payload(FormPayload::default()), digests: vec![digest] }
            }
            Self::Stamped { preamble, digests } => {
                let key = token.strip_prefix(b"whsec_").and_then(|encoded| BASE64_STANDARD.decode(encoded).ok());
                let key = key.as_deref().filter(|key| !key.is_empty()).unwrap_or(token);
                Check { mac: keyed(key)?.chain_update(preamble), covers: Covered::Body, digests }
            }
        })
    }
}

impl Check {
    pub fn update(&mut self, data: &[u8]) {
        match &mut self.covers {
            Covered::Nothing => {}
            Covered::Body => self.mac.update(data),
            Covered::Payload(form) => self.mac.update(&form.decode(data)),
        }
    }

    pub fn passes(self) -> bool {
        self.digests.iter().any(|digest| self.mac.clone().verify_slice(digest).is_ok())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_form_gives_the_same_payload_however_it_is_cut() {
        let form = b"payload=%7B%22a%22%3A+%22%2B%25%C3%A9%3D%22%7D";
        for length in 1..=form.len() {
            let mut decoder = FormPayload::default();
            let payload: Vec<u8> = form.chunks(length).flat_map(|piece| decoder.decode(piece)).collect();
            assert_eq!(payload, r#"{"a": "+%é="}"#.as_bytes(), "pieces of {length}");
        }
    }
}
