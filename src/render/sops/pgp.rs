//! PGP private keys, and opening a data key with them.

use std::io::Read;

use pgp::composed::{DecryptionOptions, Deserializable, Message, SignedSecretKey, TheRing};
use pgp::types::Password;

pub type Key = SignedSecretKey;

const ARMOR: &str = "-----BEGIN PGP PRIVATE KEY BLOCK-----";

/// The keys that `gpg --export-secret-keys --armor` wrote, or several such files joined.
pub fn parse_keys(text: &str) -> Result<Vec<Key>, &'static str> {
    const MALFORMED: &str = "it is no PGP private key; export one with `gpg --export-secret-keys --armor`";
    let mut keys = Vec::new();
    for block in text.split(ARMOR).skip(1) {
        let armored = format!("{ARMOR}{block}\n");
        for key in Key::from_string_many(&armored).map_err(|_| MALFORMED)?.0 {
            keys.push(key.map_err(|_| MALFORMED)?);
        }
    }
    let is_locked = |key: &Key| {
        key.primary_key.secret_params().is_encrypted()
            && key.secret_subkeys.iter().all(|subkey| subkey.key.secret_params().is_encrypted())
    };
    match keys.iter().all(is_locked) {
        _ if keys.is_empty() => Err(MALFORMED),
        true => Err("it has a passphrase; remove that with `gpg --passwd`, and export it again"),
        false => Ok(keys),
    }
}

/// A reader of what `armored` holds, if it was encrypted to one of `keys`.
pub fn open<'a>(armored: &'a str, keys: &[Key]) -> Option<impl Read + use<'a>> {
    let no_password = Password::empty();
    let ring = TheRing {
        secret_keys: keys.iter().collect(),
        key_passwords: vec![&no_password],
        // GnuPG 2.3 and later use this mode for the keys that they made.
        decrypt_options: DecryptionOptions::new().enable_gnupg_aead(),
        ..TheRing::default()
    };
    Message::from_string(armored).ok()?.0.decrypt_the_ring(ring, true).ok()?.0.decompress().ok()
}
