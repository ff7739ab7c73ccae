//! Signatures that `cosign sign --key` makes. The transparency log plays no part, as in Flux when keys are given.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use pkcs8::SubjectPublicKeyInfoRef;
use pkcs8::der::Encode;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer, alg_id};
use serde::Deserialize;
use serde_json::Value;

use super::Repository;
use super::manifest::Descriptor;
use crate::net::Deadline;
use crate::source::{Digest, Error, ErrorKind};

const BUNDLE_LAYER: &str = "application/vnd.dev.sigstore.bundle";
const SIGNATURE_ANNOTATION: &str = "dev.cosignproject.cosign/signature";
const IN_TOTO: &str = "application/vnd.in-toto+json";
/// The same key may sign attestations, such as a report of what is wrong with the artifact. They are no approval.
const SIGNATURE_PREDICATE: &str = "https://sigstore.dev/cosign/sign/v1";
const PAYLOAD_LIMIT: u64 = 1 << 20;
/// Of each format, the newest so many are looked at.
const SIGNATURE_LIMIT: usize = 100;

/// A trusted public key: ECDSA on P-256 or P-384, or RSA.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    /// The DER of its algorithm's identifier.
    algorithm: Vec<u8>,
    bits: Vec<u8>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Bundle {
    dsse_envelope: Envelope,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope {
    payload: String,
    payload_type: String,
    signatures: Vec<EnvelopeSignature>,
}

#[derive(Deserialize)]
struct EnvelopeSignature {
    sig: String,
}

/// A claim that someone has signed the artifact.
struct Signature {
    message: Vec<u8>,
    base64: Vec<String>,
}

impl Key {
    /// Every `PUBLIC KEY` block of `pem`. The error continues a sentence that starts with the name of the value.
    pub fn parse_all(pem: &[u8]) -> Result<Vec<Self>, &'static str> {
        let parse = |der: SubjectPublicKeyInfoDer| {
            let info = SubjectPublicKeyInfoRef::try_from(der.as_ref()).ok()?;
            let key =
                Self { algorithm: info.algorithm.to_der().ok()?, bits: info.subject_public_key.as_bytes()?.into() };
            // cosign 3 uses Ed25519 in its prehashed form, which ring cannot check.
            let is_known = key.schemes().any(|scheme| scheme.public_key_alg_id() != alg_id::ED25519);
            is_known.then_some(key)
        };
        let keys = SubjectPublicKeyInfoDer::pem_slice_iter(pem).map(|der| parse(der.ok()?));
        keys.collect::<Option<_>>().ok_or("is not a whole ECDSA P-256 or P-384, or RSA public key")
    }

    /// A signature does not say which hash or padding it uses, so each that suits the key is tried.
    fn schemes(&self) -> impl Iterator<Item = &'static dyn SignatureVerificationAlgorithm> {
        #[expect(deprecated, reason = "ring is the provider that the crate links")]
        let all = rustls::crypto::ring::default_provider().signature_verification_algorithms.all;
        all.iter().copied().filter(|scheme| self.algorithm.ends_with(&scheme.public_key_alg_id()))
    }

    fn made(&self, signature: &Signature) -> bool {
        let mut candidates = signature.base64.iter().filter_map(|text| BASE64_STANDARD.decode(text).ok());
        candidates.any(|bytes| {
            self.schemes().any(|scheme| scheme.verify_signature(&self.bits, &signature.message, &bytes).is_ok())
        })
    }
}

/// Succeeds if one of `keys` has signed `subject`, in either format.
pub fn verify(repository: &Repository, subject: Digest, keys: &[Key], deadline: Deadline) -> Result<(), Error> {
    if keys.is_empty() {
        let message = "the verify Secret holds no cosign public key; add the cosign.pub of the signer";
        return Err(Error::new(ErrorKind::Signature, message));
    }
    let mut search = Search { repository, subject, keys, deadline, saw_signature: false };
    if search.bundles()? || search.simple_signatures()? {
        return Ok(());
    }
    let message = match search.saw_signature {
        true => "the artifact is signed, but by no key that the verify Secret lists",
        false => "the artifact is not signed; run cosign sign with a key that the verify Secret lists",
    };
    Err(Error::unsigned(message))
}

struct Search<'a> {
    repository: &'a Repository,
    subject: Digest,
    keys: &'a [Key],
    deadline: Deadline,
    saw_signature: bool,
}

impl Search<'_> {
    /// cosign 3's format: a Sigstore bundle in a manifest that refers to the artifact.
    fn bundles(&mut self) -> Result<bool, Error> {
        let mut referrers = self.repository.referrers(self.subject, self.deadline)?;
        // The listed type is only a hint: cosign itself lists bundles under the type of their empty config.
        referrers
            .sort_by_key(|referrer| referrer.artifact_type.as_ref().is_some_and(|kind| kind.starts_with(BUNDLE_LAYER)));
        for referrer in referrers.iter().rev().take(SIGNATURE_LIMIT) {
            let Some(manifest) = unless_broken(self.repository.manifest(referrer.digest, self.deadline))? else {
                continue;
            };
            if let [layer] = manifest.layers()
                && layer.media_type.starts_with(BUNDLE_LAYER)
                && let Some(bundle) = self.read(layer)?
                && self.accepts(bundled_signature(&bundle, self.subject))
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The older format: a layer for each signature, under a tag that is named after the artifact.
    fn simple_signatures(&mut self) -> Result<bool, Error> {
        let manifest = self.repository.tagged(&format!("sha256-{}.sig", self.subject.hex()), self.deadline)?;
        for layer in manifest.iter().flat_map(|manifest| manifest.layers()).rev().take(SIGNATURE_LIMIT) {
            if let Some(base64) = layer.annotation(SIGNATURE_ANNOTATION)
                && let Some(payload) = self.read(layer)?
                && self.accepts(simple_signature(payload, base64, self.subject))
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn read(&self, layer: &Descriptor) -> Result<Option<Vec<u8>>, Error> {
        let mut content = Vec::new();
        Ok(unless_broken(self.repository.layer(layer, PAYLOAD_LIMIT, &mut content, self.deadline))?.map(|()| content))
    }

    fn accepts(&mut self, signature: Option<Signature>) -> bool {
        self.saw_signature |= signature.is_some();
        signature.is_some_and(|signature| self.keys.iter().any(|key| key.made(&signature)))
    }
}

/// One missing or malformed referrer must not hide a good signature beside it.
fn unless_broken<T>(outcome: Result<T, Error>) -> Result<Option<T>, Error> {
    match outcome {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Invalid | ErrorKind::TooLarge) => {
            Ok(None)
        }
        outcome => outcome.map(Some),
    }
}

/// `None` unless the bundle is a signature of `subject`.
fn bundled_signature(bundle: &[u8], subject: Digest) -> Option<Signature> {
    let Envelope { payload, payload_type, signatures } = serde_json::from_slice::<Bundle>(bundle).ok()?.dsse_envelope;
    let payload = BASE64_STANDARD.decode(payload).ok()?;
    let statement: Value = serde_json::from_slice(&payload).ok()?;
    let names_subject = statement["subject"].as_array()?.iter().any(|named| named["digest"]["sha256"] == subject.hex());
    // DSSE signs the type and the payload, each after its length.
    let head = format!("DSSEv1 {} {payload_type} {} ", payload_type.len(), payload.len());
    (payload_type == IN_TOTO && statement["predicateType"] == SIGNATURE_PREDICATE && names_subject).then(|| Signature {
        message: [head.into_bytes(), payload].concat(),
        base64: signatures.into_iter().take(SIGNATURE_LIMIT).map(|signature| signature.sig).collect(),
    })
}

/// `None` unless the payload is about `subject`.
fn simple_signature(payload: Vec<u8>, base64: &str, subject: Digest) -> Option<Signature> {
    let claim: Value = serde_json::from_slice(&payload).ok()?;
    (claim["critical"]["image"]["docker-manifest-digest"] == subject.to_string())
        .then(|| Signature { message: payload, base64: vec![base64.into()] })
}
