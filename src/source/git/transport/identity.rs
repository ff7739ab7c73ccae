//! Opens the private SSH key of a Secret.
//!
//! Deriving a key from a passphrase cannot be interrupted, and the formats allow hours and terabytes of it. So the
//! cost that a key states is checked first.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use pkcs8::EncryptedPrivateKeyInfoRef;
use pkcs8::pkcs5::pbes2::Kdf;
use russh::keys::PrivateKey;

use crate::source::{Credentials, Error};

const BCRYPT_ROUNDS: u32 = 1000;
const PBKDF2_ITERATIONS: u32 = 2_000_000;
/// Its memory, times the number of passes.
const SCRYPT_BYTES: u128 = 128 << 20;
/// Signing takes time that grows with the cube of this. A key of this size is under 10 KiB.
const RSA_BITS: u32 = 16_384;
const KEY_BYTES: usize = 12 << 10;

/// The library's errors are left out, since they may quote the key.
pub fn private_key(credentials: &Credentials) -> Result<PrivateKey, Error> {
    let Some((pem, passphrase)) = credentials.identity() else {
        return Err(Error::authentication(
            "SSH needs a private key; name a Secret with identity and known_hosts in source.secretRef",
        ));
    };
    let no_key = || Error::invalid("the Secret's identity is not an ed25519, ECDSA or RSA private key");
    // The library gets this block alone, so that it opens the very bytes that were checked.
    let block = pem.lines().skip_while(|line| !line.starts_with("-----BEGIN") || !line.contains("PRIVATE KEY"));
    let block: Vec<&str> = block.take_while(|line| !line.starts_with("-----END")).collect();
    let (armor, body): (Vec<&str>, Vec<&str>) = block.into_iter().partition(|line| line.contains(['-', ':']));
    let bytes = BASE64_STANDARD.decode(body.into_iter().map(str::trim).collect::<String>()).map_err(|_| no_key())?;
    let too_large = || Error::invalid(format!("the Secret's identity is larger than an RSA key of {RSA_BITS} bits"));
    if bytes.len() > KEY_BYTES {
        return Err(too_large());
    }
    if let Some(cost) = excess(&bytes) {
        return Err(Error::invalid(format!(
            "the Secret's identity takes over {cost} to open; encrypt it anew with ssh-keygen -p -a 100"
        )));
    }
    let pem = format!("{}\n{}", armor.join("\n"), BASE64_STANDARD.encode(bytes));
    let decode = |passphrase| russh::keys::decode_secret_key(&pem, passphrase);
    let key = decode(None).or_else(|error| {
        let encrypted = matches!(error, russh::keys::Error::KeyIsEncrypted) || pem.contains("ENCRYPTED");
        match passphrase {
            _ if !encrypted => Err(no_key()),
            None => Err(Error::invalid("the Secret's identity is encrypted; put its passphrase in the key password")),
            Some(_) => decode(passphrase)
                .map_err(|_| Error::invalid("the Secret's password is not the passphrase of its identity")),
        }
    })?;
    if key.key_data().rsa().is_some_and(|rsa| rsa.key_size() > RSA_BITS) { Err(too_large()) } else { Ok(key) }
}

/// The limit that the key is over, if any.
fn excess(key: &[u8]) -> Option<String> {
    if let Ok(key) = PrivateKey::from_bytes(key) {
        let slow = matches!(key.kdf(), ssh_key::Kdf::Bcrypt { rounds, .. } if *rounds > BCRYPT_ROUNDS);
        return slow.then(|| format!("{BCRYPT_ROUNDS} rounds"));
    }
    match &EncryptedPrivateKeyInfoRef::try_from(key).ok()?.encryption_algorithm.pbes2()?.kdf {
        Kdf::Pbkdf2(kdf) => {
            (kdf.iteration_count > PBKDF2_ITERATIONS).then(|| format!("{PBKDF2_ITERATIONS} iterations"))
        }
        Kdf::Scrypt(kdf) => {
            let bytes =
                128 * u128::from(kdf.cost_parameter) * u128::from(kdf.block_size) * u128::from(kdf.parallelization);
            (bytes > SCRYPT_BYTES).then(|| format!("{} MiB", SCRYPT_BYTES >> 20))
        }
        _ => None,
    }
}
