//! Digests, passwords and encryption.

pub mod certificates;
mod keys;
mod master_password;

use aes::Aes256;
use base64::Engine;
use cipher::block_padding::{NoPadding, Pkcs7};
use cipher::{BlockModeDecrypt, BlockModeEncrypt, KeyIvInit};
use rand::RngExt;
use rand::rngs::StdRng;
use sha2::Digest;

use super::encoding::{BASE64, decode_base64};
use super::random::make_up_text;
use super::{Args, Function, ok, pure, stateful};
use crate::Param::{String as Text, Uint32};
use crate::{Error, Made, Result, Run, Value, limits};

pub const TABLE: &[Function] = &[
    pure("sha1sum", &[Text], digest::<sha1::Sha1>),
    pure("sha256sum", &[Text], digest::<sha2::Sha256>),
    pure("sha512sum", &[Text], digest::<sha2::Sha512>),
    pure("adler32sum", &[Text], |a| ok(adler2::adler32_slice(a.text(0)).to_string())),
    stateful("bcrypt", &[Text], |run, a| make_up_text(run, a, |random| bcrypt(a.text(0), random))),
    stateful("htpasswd", &[Text, Text], |run, a| match a.utf8(0) {
        user if user.contains(':') => ok(format!("invalid username: {user}")),
        user => make_up_text(run, a, |random| Ok(format!("{user}:{}", bcrypt(a.text(1), random)?))),
    }),
    stateful("derivePassword", &[Uint32, Text, Text, Text, Text], master_password::derive),
    stateful("genPrivateKey", &[Text], |run, a| make_up_text(run, a, |random| keys::generate(&a.utf8(0), random))),
    stateful("encryptAES", &[Text, Text], encrypt),
    pure("decryptAES", &[Text, Text], decrypt),
];

/// What hashing a password or making a key counts as. That is less than it takes, so that a chart can make some dozens.
const SLOW_STEPS: usize = 100_000;
const STAND_IN: &str = "stand-in";
const BLOCK: usize = 16;

/// See [`Request::stand_in`](crate::Request::stand_in).
pub fn stand_in(function: &str, args: &[Value]) -> Option<Result<Made>> {
    let text = || STAND_IN.to_owned();
    let certificate = || Made::Certificate { cert: text(), key: text(), expires: jiff::Timestamp::UNIX_EPOCH };
    let (steps, made) = match function {
        "bcrypt" | "htpasswd" => (SLOW_STEPS, Made::Text(text())),
        "genPrivateKey" if matches!(args.first()?.as_str()?, "" | "rsa") => (keys::rsa_steps(4096), Made::Text(text())),
        "genPrivateKey" => (keys::CURVE_STEPS, Made::Text(text())),
        "genCA" | "genSelfSignedCert" | "genSignedCert" => (keys::rsa_steps(2048), certificate()),
        "genCAWithKey" | "genSelfSignedCertWithKey" | "genSignedCertWithKey" => (keys::READ_STEPS, certificate()),
        _ => return None,
    };
    Some(limits::spend(steps).map(|()| made))
}

fn digest<D: Digest>(args: Args) -> Result<Value> {
    limits::spend(5 + args.text(0).len() / 16)?;
    ok(hex::encode(D::digest(args.text(0))))
}

fn bcrypt(password: &[u8], random: &mut StdRng) -> Result<String> {
    if password.len() > 72 {
        return Ok("failed to encrypt string with bcrypt: bcrypt: password length exceeds 72 bytes".to_owned());
    }
    limits::spend(SLOW_STEPS)?;
    let hash = bcrypt::hash_with_salt(password, 10, random.random()).map_err(|_| Error::new("bcrypt failed"))?;
    Ok(hash.format_for_version(bcrypt::Version::TwoA))
}

/// Sprig takes the password itself, cut or filled with zeros.
fn aes_key(password: &[u8]) -> [u8; 32] {
    std::array::from_fn(|position| password.get(position).copied().unwrap_or(0))
}

fn encrypt(run: &mut Run, args: Args) -> Result<Value> {
    let plain = args.text(1);
    if plain.is_empty() {
        return ok("");
    }
    limits::spend(plain.len() / 8)?;
    make_up_text(run, args, |random| {
        let vector: [u8; BLOCK] = random.random();
        let cipher = cbc::Encryptor::<Aes256>::new(&aes_key(args.text(0)).into(), &vector.into());
        Ok(BASE64.encode([&vector[..], &cipher.encrypt_padded_vec::<Pkcs7>(plain)].concat()))
    })
}

fn decrypt(args: Args) -> Result<Value> {
    if args.text(1).is_empty() {
        return ok("");
    }
    limits::spend(args.text(1).len() / 8)?;
    let data = decode_base64(args.text(1))?;
    let plain = data.split_first_chunk::<BLOCK>().and_then(|(vector, blocks)| {
        let cipher = cbc::Decryptor::<Aes256>::new(&aes_key(args.text(0)).into(), vector.into());
        let mut plain = cipher.decrypt_padded_vec::<NoPadding>(blocks).ok()?;
        plain.truncate(plain.len().checked_sub(usize::from(*plain.last()?))?);
        Some(plain)
    });
    plain.map(Value::from).ok_or_else(|| Error::new("the text was not encrypted with this password"))
}
