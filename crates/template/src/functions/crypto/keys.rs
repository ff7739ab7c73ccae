//! Private keys: making, reading and writing them, and signing with them.

use p256::ecdsa::signature::{SignatureEncoding, Signer};
use p256::elliptic_curve::Generate;
use rand::RngExt;
use rand::rngs::StdRng;

use rsa::pkcs1::{DecodeRsaPrivateKey, EncodeRsaPrivateKey, EncodeRsaPublicKey};
use rsa::pkcs8::{DecodePrivateKey, EncodePrivateKey};

use super::SLOW_STEPS;
use crate::{Error, Result, limits};

/// Keys are read from values, and signing with a huge one would take minutes.
const MAX_KEY_BYTES: usize = 5000;
/// What making a key on an elliptic curve counts as.
pub const CURVE_STEPS: usize = SLOW_STEPS / 50;
/// What reading a key, and signing with it, counts as.
pub const READ_STEPS: usize = SLOW_STEPS / 5;

/// What making an RSA key counts as.
pub fn rsa_steps(bits: usize) -> usize {
    SLOW_STEPS * (bits / 2048).pow(3)
}

enum Private {
    Rsa(rsa::PrivateKey),
    P256(p256::SecretKey),
    P384(p384::SecretKey),
    Ed25519(ed25519_dalek::SigningKey),
}

pub struct Key {
    private: Private,
    /// As a certificate holds it.
    public: Vec<u8>,
}

fn failed<E>(_: E) -> Error {
    Error::new("the private key cannot be used")
}

/// A new key of the type that `genPrivateKey` was given.
pub fn generate(kind: &str, random: &mut StdRng) -> Result<String> {
    limits::spend(CURVE_STEPS)?;
    let key = match kind {
        "" | "rsa" => Key::rsa(4096, random),
        "ecdsa" => Key::new(Private::P256(p256::SecretKey::generate_from_rng(random))),
        "ed25519" => Key::new(Private::Ed25519(ed25519_dalek::SigningKey::from_bytes(&random.random()))),
        "dsa" => Err(Error::new("DSA keys are not supported; use rsa, ecdsa or ed25519")),
        _ => return Ok(format!("Unknown type {kind}")),
    };
    key?.to_pem()
}

pub fn to_pem(label: &str, der: &[u8]) -> String {
    pem::encode_config(&pem::Pem::new(label, der), pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF))
}

impl Key {
    fn new(private: Private) -> Result<Self> {
        let public = match &private {
            Private::Rsa(key) => key.to_public_key().to_pkcs1_der().map_err(failed)?.into_vec(),
            Private::P256(key) => key.public_key().to_sec1_bytes().into(),
            Private::P384(key) => key.public_key().to_sec1_bytes().into(),
            Private::Ed25519(key) => key.verifying_key().to_bytes().into(),
        };
        Ok(Self { private, public })
    }

    pub fn rsa(bits: usize, random: &mut StdRng) -> Result<Self> {
        limits::spend(rsa_steps(bits))?;
        Self::new(Private::Rsa(rsa::PrivateKey::new(random, bits).map_err(failed)?))
    }

    pub fn from_pem(text: &[u8]) -> Result<Self> {
        limits::spend(READ_STEPS)?;
        let read = |der: &[u8]| {
            let rsa = rsa::PrivateKey::from_pkcs1_der(der).ok().or_else(|| rsa::PrivateKey::from_pkcs8_der(der).ok());
            rsa.map(Private::Rsa)
                .or_else(|| p256::SecretKey::from_der(der).ok().map(Private::P256))
                .or_else(|| p384::SecretKey::from_der(der).ok().map(Private::P384))
                .or_else(|| ed25519_dalek::SigningKey::from_pkcs8_der(der).ok().map(Private::Ed25519))
        };
        let block = pem::parse(text).ok().filter(|block| block.contents().len() <= MAX_KEY_BYTES);
        let private = block.and_then(|block| read(block.contents()));
        Self::new(
            private.ok_or_else(|| Error::new("the private key is not an RSA, P-256, P-384 or Ed25519 key in PEM"))?,
        )
    }

    /// In the format that Sprig uses for each type.
    pub fn to_pem(&self) -> Result<String> {
        Ok(match &self.private {
            Private::Rsa(key) => to_pem("RSA PRIVATE KEY", key.to_pkcs1_der().map_err(failed)?.as_bytes()),
            Private::P256(key) => to_pem("EC PRIVATE KEY", &key.to_sec1_der().map_err(failed)?),
            Private::P384(key) => to_pem("EC PRIVATE KEY", &key.to_sec1_der().map_err(failed)?),
            Private::Ed25519(key) => {
                // OpenSSL cannot read the form that includes the public key.
                let alone = ed25519_dalek::pkcs8::KeypairBytes { secret_key: key.to_bytes(), public_key: None };
                to_pem("PRIVATE KEY", alone.to_pkcs8_der().map_err(failed)?.as_bytes())
            }
        })
    }
}

impl rcgen::PublicKeyData for Key {
    fn der_bytes(&self) -> &[u8] {
        &self.public
    }

    fn algorithm(&self) -> &'static rcgen::SignatureAlgorithm {
        match self.private {
            Private::Rsa(_) => &rcgen::PKCS_RSA_SHA256,
            Private::P256(_) => &rcgen::PKCS_ECDSA_P256_SHA256,
            Private::P384(_) => &rcgen::PKCS_ECDSA_P384_SHA384,
            Private::Ed25519(_) => &rcgen::PKCS_ED25519,
        }
    }
}

impl rcgen::SigningKey for Key {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, rcgen::Error> {
        fn sign<S: SignatureEncoding>(key: &impl Signer<S>, message: &[u8]) -> Result<Vec<u8>, rcgen::Error> {
            key.try_sign(message).map(|signature| signature.to_vec()).map_err(|_| rcgen::Error::RemoteKeyError)
        }
        match &self.private {
            Private::Rsa(key) => sign(&rsa::pkcs1v15::SigningKey::<sha2::Sha256>::new(key.clone()), message),
            Private::P256(key) => sign::<p256::ecdsa::DerSignature>(&p256::ecdsa::SigningKey::from(key), message),
            Private::P384(key) => sign::<p384::ecdsa::DerSignature>(&p384::ecdsa::SigningKey::from(key), message),
            Private::Ed25519(key) => sign(key, message),
        }
    }
}
