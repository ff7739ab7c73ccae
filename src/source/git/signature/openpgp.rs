//! OpenPGP keys and signatures. The library does the mathematics; expiry and revocation are left to its callers.

use pgp::composed::{Deserializable, DetachedSignature, SignedPublicKey};
use pgp::crypto::hash::HashAlgorithm;
use pgp::packet::{Signature, SignatureType};
use pgp::types::{KeyDetails, Tag, Timestamp, VerifyingKey};

use super::{mismatch, unlisted};
use crate::source::credentials::text;

pub type Key = SignedPublicKey;

const ARMOR: &str = "-----BEGIN PGP PUBLIC KEY BLOCK-----";

/// The keys that `gpg --export` wrote, with or without `--armor`, or several such files joined.
pub fn parse_keys(value: &[u8]) -> Option<Vec<Key>> {
    let armored = text(value);
    let mut keys = Vec::new();
    for block in armored.split(ARMOR).skip(1) {
        keys.extend(Key::from_string_many(&format!("{ARMOR}{block}\n")).ok()?.0.collect::<Result<Vec<_>, _>>().ok()?);
    }
    if keys.is_empty() {
        keys = Key::from_bytes_many(value).ok()?.collect::<Result<_, _>>().ok()?;
    }
    (!keys.is_empty()).then_some(keys)
}

pub fn verify(keys: &[Key], payload: &[u8], armored: &[u8]) -> Result<(), String> {
    let (detached, _) =
        DetachedSignature::from_armor_single(armored).map_err(|_| "has a malformed OpenPGP signature")?;
    let signature = &detached.signature;
    let fingerprint = signature.issuer_fingerprint().first().map(|fingerprint| format!("{fingerprint:X}"));
    let id = fingerprint.or_else(|| signature.issuer_key_id().first().map(hex::encode_upper));
    let signer = format!("OpenPGP key {}", id.unwrap_or_default());
    if matches!(signature.hash_alg(), Some(HashAlgorithm::Md5 | HashAlgorithm::Sha1 | HashAlgorithm::Ripemd160)) {
        return Err(format!("is signed by {signer} with a broken hash; sign it with SHA-256 or better"));
    }

    // A key may be listed twice, as before and after its revocation, so every copy has a say.
    let verdicts: Vec<_> = keys.iter().filter_map(|key| judge(key, signature, payload)).collect();
    let has = |verdict| verdicts.contains(&verdict);
    if has(Verdict::Mismatch) {
        Err(mismatch(&signer))
    } else if has(Verdict::Revoked) {
        Err(format!("is signed by {signer}, which is revoked"))
    } else if has(Verdict::Good) {
        Ok(())
    } else if has(Verdict::Expired) {
        Err(format!("is signed by {signer}, which has expired; extend the key and update the source.verify Secret"))
    } else {
        Err(unlisted(&signer))
    }
}

/// From best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    Good,
    Expired,
    Revoked,
    Mismatch,
}

/// `None` if neither the key nor one of its signing subkeys made the signature.
fn judge(key: &Key, signature: &Signature, payload: &[u8]) -> Option<Verdict> {
    let primary = &key.primary_key;
    let verdict = check(primary, signature, payload).or_else(|| {
        key.public_subkeys.iter().find_map(|subkey| {
            let verdict = check(&subkey.key, signature, payload)?;
            let signs = subkey.signatures.iter().any(|binding| binding.key_flags().sign());
            (signs && subkey.verify_bindings(primary).is_ok())
                .then(|| verdict.max(standing(&subkey.key, subkey.signatures.iter())))
        })
    })?;
    let details = &key.details;
    let direct = details.direct_signatures.iter().chain(&details.revocation_signatures);
    let on_users = details.users.iter().flat_map(|user| {
        user.signatures.iter().filter(|own| {
            own.typ() != Some(SignatureType::CertRevocation)
                && own.verify_certification(primary, Tag::UserId, &user.id).is_ok()
        })
    });
    Some(verdict.max(standing(primary, direct.filter(|own| own.verify_key(primary).is_ok()).chain(on_users))))
}

fn check(key: &impl VerifyingKey, signature: &Signature, payload: &[u8]) -> Option<Verdict> {
    let is_issuer = signature.issuer_fingerprint().contains(&&key.fingerprint())
        || signature.issuer_key_id().contains(&&key.legacy_key_id());
    is_issuer.then(|| if signature.verify(key, payload).is_ok() { Verdict::Good } else { Verdict::Mismatch })
}

/// What its owner's signatures say about a key today. The date in a commit's signature is the signer's to choose.
fn standing<'a>(key: &impl KeyDetails, own: impl Iterator<Item = &'a Signature> + Clone) -> Verdict {
    if own.clone().any(|own| matches!(own.typ(), Some(SignatureType::KeyRevocation | SignatureType::SubkeyRevocation)))
    {
        return Verdict::Revoked;
    }
    let latest = own.max_by_key(|own| own.created().map(Timestamp::as_secs));
    let lifetime = latest.and_then(|own| own.key_expiration_time()?.as_secs());
    let age = Timestamp::now().as_secs().saturating_sub(key.created_at().as_secs());
    if lifetime.is_some_and(|lifetime| age >= lifetime) { Verdict::Expired } else { Verdict::Good }
}
