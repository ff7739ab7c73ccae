//! Decrypting SOPS files with age keys, in memory.

mod cipher;
mod dotenv;
mod json;
mod keys;
mod tree;

use std::path::Path;

pub use self::keys::Keys;
use yaml::Node;

/// How every encrypted value starts.
const MARKER: &str = "ENC[AES256_GCM,data:";

/// Why an encrypted file cannot be used. The messages follow the file's name.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("it is encrypted with SOPS; set spec.decryption.secretRef to a Secret that holds its age key")]
    NoKeys,
    #[error("it is encrypted with SOPS, and the decryption Secret lacks the age key for it (recipients: {0})")]
    WrongKeys(String),
    #[error("it is encrypted with SOPS but not for age; add an age recipient with `sops rotate --add-age`")]
    NotAge,
    #[error("the encrypted value of `{0}` was changed or moved; restore the file and edit it with sops")]
    BadValue(String),
    #[error("its SOPS MAC does not match, so it was changed after encryption; restore the file and edit it with sops")]
    Changed,
    #[error(
        "it is in SOPS's INI format, which is not supported; encrypt it with `--input-type binary --output-type binary`"
    )]
    Ini,
    #[error("it is encrypted with SOPS but is not valid YAML at line {0}; restore the file and edit it with sops")]
    Damaged(u32),
}

/// A decrypted file.
#[derive(Default)]
pub struct Plain {
    pub bytes: Vec<u8>,
    /// The values that were encrypted.
    pub values: Vec<Vec<u8>>,
}

/// Decrypts a file and checks its MAC; `None` if it is not a SOPS file. The format is told from the content, since
/// people give encrypted files any extension.
pub fn decrypt(path: &Path, bytes: &[u8], keys: &Keys) -> Result<Option<Plain>, Error> {
    if memchr::memmem::find(bytes, MARKER.as_bytes()).is_none() {
        return Ok(None);
    }
    let text = String::from_utf8_lossy(bytes);
    let text = text.trim_start_matches('\u{feff}');
    let is_mac = |line: &str, key: &str| line.strip_prefix(key).is_some_and(|rest| rest.contains(MARKER));
    if text.lines().any(|line| is_mac(line, "sops_mac=")) {
        return dotenv::decrypt(text, keys).map(Some);
    }
    if text.lines().skip_while(|&line| line != "[sops]").any(|line| is_mac(line, "mac")) {
        return Err(Error::Ini);
    }
    let mut documents = match yaml::parse(text.as_bytes()) {
        Ok(documents) if documents.iter().any(tree::is_encrypted) => documents,
        Err(error) if text.lines().any(|line| is_mac(line.trim_start_matches([' ', '\t', '"']), "mac")) => {
            return Err(Error::Damaged(error.line));
        }
        _ => return Ok(None),
    };
    let values = tree::decrypt(&mut documents, keys)?;
    // sops wraps a binary file in JSON, as the one key `data`.
    let is_json = text.trim_start().starts_with('{');
    let named_json = path.extension().is_some_and(|extension| extension == "json");
    let bytes = match documents.as_slice() {
        [Node::Map(map)]
            if is_json && !named_json && matches!(&*map.entries, [(key, Node::Scalar(_))] if key.text == "data") =>
        {
            values.concat()
        }
        [document] if is_json => json::print(document).into_bytes(),
        _ => documents.iter().map(Node::to_source).collect::<Vec<_>>().join("---\n").into_bytes(),
    };
    Ok(Some(Plain { bytes, values }))
}

/// Whether `value` is an encrypted value or a whole encrypted file.
pub fn is_ciphertext(value: &[u8]) -> bool {
    str::from_utf8(value).ok().and_then(cipher::Sealed::parse).is_some()
        || decrypt(Path::new(""), value, &Keys::default()).is_err()
}
