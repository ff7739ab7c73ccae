//! `derivePassword`, which follows the Master Password algorithm.

use hmac::{Hmac, KeyInit, Mac};

use crate::functions::{Args, ok};
use crate::{Error, Result, Run, Value, limits};

const SCOPE: &[u8] = b"com.lyndir.masterpassword";
const SCRYPT_BYTES: usize = 32 << 20;

/// The patterns of each type of password. A letter stands for a class of characters.
fn patterns(kind: &str) -> Option<&'static str> {
    Some(match kind {
        "maximum" => "anoxxxxxxxxxxxxxxxxx axxxxxxxxxxxxxxxxxno",
        "long" => {
            "CvcvnoCvcvCvcv CvcvCvcvnoCvcv CvcvCvcvCvcvno CvccnoCvcvCvcv CvccCvcvnoCvcv CvccCvcvCvcvno CvcvnoCvccCvcv \
             CvcvCvccnoCvcv CvcvCvccCvcvno CvcvnoCvcvCvcc CvcvCvcvnoCvcc CvcvCvcvCvccno CvccnoCvccCvcv CvccCvccnoCvcv \
             CvccCvccCvcvno CvcvnoCvccCvcc CvcvCvccnoCvcc CvcvCvccCvccno CvccnoCvcvCvcc CvccCvcvnoCvcc CvccCvcvCvccno"
        }
        "medium" => "CvcnoCvc CvcCvcno",
        "short" => "Cvcn",
        "basic" => "aaanaaan aannaaan aaannaaa",
        "pin" => "nnnn",
        _ => return None,
    })
}

fn class(letter: u8) -> &'static [u8] {
    match letter {
        b'C' => b"BCDFGHJKLMNPQRSTVWXYZ",
        b'v' => b"aeiou",
        b'c' => b"bcdfghjklmnpqrstvwxyz",
        b'a' => b"AEIOUaeiouBCDFGHJKLMNPQRSTVWXYZbcdfghjklmnpqrstvwxyz",
        b'n' => b"0123456789",
        b'o' => b"@&%?,=[]_:-+*$#!'^~;()/.",
        _ => b"AEIOUaeiouBCDFGHJKLMNPQRSTVWXYZbcdfghjklmnpqrstvwxyz0123456789!@#$%^&*()",
    }
}

/// The arguments are the counter, the type, the master password, the user and the site.
pub fn derive(run: &mut Run, args: Args) -> Result<Value> {
    let Some(patterns) = patterns(&args.utf8(1)) else {
        return ok([b"cannot find password template ", args.text(1)].concat());
    };
    limits::spend(2 * super::SLOW_STEPS)?;
    if run.host.accepts_stand_in() {
        return ok(super::STAND_IN);
    }
    limits::reserve(SCRYPT_BYTES)?;
    let seed = seed(args).ok_or_else(|| Error::new("the password cannot be derived"))?;
    let patterns: Vec<&str> = patterns.split(' ').collect();
    let classes = patterns[usize::from(seed[0]) % patterns.len()].bytes().map(class);
    ok(classes.zip(&seed[1..]).map(|(class, byte)| class[usize::from(*byte) % class.len()]).collect::<Vec<u8>>())
}

fn seed(args: Args) -> Option<[u8; 32]> {
    let scoped = |name: &[u8]| [SCOPE, &(name.len() as u32).to_be_bytes(), name].concat();
    let mut key = [0; 64];
    scrypt::scrypt(args.text(2), &scoped(args.text(3)), &scrypt::Params::new(15, 8, 2).ok()?, &mut key).ok()?;
    let mac = Hmac::<sha2::Sha256>::new_from_slice(&key).ok()?.chain_update(scoped(args.text(4)));
    Some(mac.chain_update((args.int(0) as u32).to_be_bytes()).finalize().into_bytes().into())
}
