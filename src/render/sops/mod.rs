//! Decrypting SOPS files with age or PGP keys, in memory.

mod cipher;
mod commented;
mod dotenv;
mod ini;
mod json;
mod keys;
mod metadata;
mod pgp;
mod tree;

use std::path::Path;

use self::cipher::Opener;
pub use self::keys::Keys;
use self::metadata::Metadata;
use self::tree::{Item, Tree, Walk};
use kustomize::Role;
use yaml::Node;

/// How every encrypted value starts.
const MARKER: &str = "ENC[AES256_GCM,data:";
/// Annotations that, with the value `disabled`, have an object applied with its ciphertext.
const OPT_OUTS: [&str; 2] = ["kusync.dev/decrypt", "kustomize.toolkit.fluxcd.io/decrypt"];

/// Why an encrypted file cannot be used. The messages follow the file's name.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("it is encrypted with SOPS; set spec.decryption.secretRef to a Secret that holds its age or PGP key")]
    NoKeys,
    #[error(
        "it is encrypted with SOPS, and the decryption Secret lacks the {kind} key for it (recipients: {recipients})"
    )]
    WrongKeys { kind: &'static str, recipients: String },
    #[error("it is encrypted with SOPS but not for age or PGP; add an age recipient with `sops rotate --add-age`")]
    OtherService,
    #[error("the encrypted value of `{0}` was changed or moved; restore the file and edit it with sops")]
    BadValue(String),
    #[error("its SOPS MAC does not match, so it was changed after encryption; restore the file and edit it with sops")]
    Changed,
    #[error("it is encrypted with SOPS but is not valid YAML at line {0}; restore the file and edit it with sops")]
    Damaged(u32),
    #[error("its key asks for the format {0:?}, which cannot hold its values; give the key another extension")]
    Unfit(Format),
    #[error(transparent)]
    Memory(#[from] memory::Shortage),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Yaml,
    Json,
    Dotenv,
    Ini,
}

impl Format {
    /// The format that a generator's key asks for by its end.
    fn of_key(key: &str) -> Option<Self> {
        match key.rsplit_once('.')?.1 {
            "yaml" | "yml" => Some(Self::Yaml),
            "json" | "dockerconfigjson" => Some(Self::Json),
            "env" => Some(Self::Dotenv),
            "ini" => Some(Self::Ini),
            _ => None,
        }
    }

    /// Only YAML has several documents. Of the other formats, sops prints the first.
    fn write(self, documents: &[Vec<Item>]) -> Result<String, Error> {
        let first = documents.first().map_or(&[][..], Vec::as_slice);
        let text = match self {
            Self::Yaml => Some(join(documents.iter().map(|document| commented::write(document)))?),
            Self::Json => json::write(first),
            Self::Dotenv => dotenv::write(first),
            Self::Ini => ini::write(first),
        };
        text.ok_or(Error::Unfit(self))
    }
}

fn join(documents: impl Iterator<Item = Result<String, Error>>) -> Result<String, Error> {
    Ok(documents.collect::<Result<Vec<_>, _>>()?.join("---\n"))
}

/// A decrypted file.
pub struct Plain {
    pub bytes: Vec<u8>,
    /// The values that were encrypted.
    pub values: Vec<Vec<u8>>,
}

/// A file that sops has encrypted.
struct Encrypted {
    format: Format,
    documents: Vec<Vec<Item>>,
    /// The same documents, if they are YAML or JSON.
    nodes: Vec<Node>,
}

impl Encrypted {
    /// `None` if it is not a SOPS file. The format is told from the content, since people give such files any extension.
    fn read(bytes: &[u8], with_comments: bool) -> Result<Option<Self>, Error> {
        if memchr::memmem::find(bytes, MARKER.as_bytes()).is_none() {
            return Ok(None);
        }
        let text = String::from_utf8_lossy(bytes);
        let text = if text.contains('\n') { text } else { text.replace('\r', "\n").into() };
        let text = text.trim_start_matches('\u{feff}');
        let flat = |format, document| Some(Self { format, documents: vec![document], nodes: Vec::new() });
        let is_mac = |line: &str, key: &str| {
            line.get(..key.len()).is_some_and(|start| start.eq_ignore_ascii_case(key)) && line.contains(MARKER)
        };
        if text.lines().any(|line| is_mac(line, "sops_mac=")) {
            return Ok(flat(Format::Dotenv, dotenv::read(text)?));
        }
        if text
            .lines()
            .skip_while(|&line| !line.trim_end().eq_ignore_ascii_case("[sops]"))
            .any(|line| is_mac(line, "mac"))
        {
            return Ok(flat(Format::Ini, ini::read(text)?));
        }
        let nodes = match yaml::parse(text.as_bytes()) {
            Ok(nodes) if nodes.iter().any(is_encrypted) => nodes,
            Err(error) if text.lines().any(|line| is_mac(line.trim_start_matches([' ', '\t', '"']), "mac")) => {
                return Err(Error::Damaged(error.line));
            }
            _ => return Ok(None),
        };
        let format = if text.trim_start().starts_with('{') && nodes.len() == 1 { Format::Json } else { Format::Yaml };
        let documents = match (with_comments && format == Format::Yaml).then(|| commented::read(text, &nodes)) {
            Some(Some(documents)) => documents,
            _ => nodes.iter().map(commented::read_values).collect::<Result<_, _>>()?,
        };
        Ok(Some(Self { format, documents, nodes }))
    }

    /// Decrypts the files that have a document which is `wanted`, and gives the secret values. Each document repeats
    /// the one MAC of its file, so files that were encrypted apart and then joined are checked apart.
    fn open(&mut self, keys: &Keys, wanted: impl Fn(usize) -> bool) -> Result<Vec<Vec<u8>>, Error> {
        let mut documents = Vec::new();
        for (position, document) in self.documents.iter_mut().enumerate() {
            documents.push((Metadata::take(document)?, wanted(position), document));
        }
        if !documents.iter().any(|(metadata, ..)| metadata.mac.starts_with(MARKER)) {
            return Err(Error::Changed);
        }
        let mut values = Vec::new();
        for file in documents.chunk_by_mut(|a, b| a.0.mac == b.0.mac) {
            let metadata = std::mem::take(&mut file[0].0);
            if metadata.mac.starts_with(MARKER) && file.iter().any(|(_, wanted, _)| *wanted) {
                let mut walk = Walk { opener: Opener::new(&metadata, keys)?, path: String::new(), values: &mut values };
                file.iter_mut().try_for_each(|(_, _, document)| walk.items(document, true))?;
                walk.opener.verify()?;
            }
        }
        Ok(values)
    }

    /// Whether this is how sops wraps a file of no known format: as JSON with the one key `data`.
    fn has_only_data(&self) -> bool {
        let [document] = &self.documents[..] else { return false };
        matches!(tree::entries(document).collect::<Vec<_>>()[..], [("data", Tree::Scalar(_))])
    }
}

/// Decrypts a file and checks its MAC; `None` if it is to stay as it is.
pub fn decrypt(role: Role, path: &Path, bytes: &[u8], keys: &Keys) -> Result<Option<Plain>, Error> {
    let is_manifest = matches!(role, Role::Resource | Role::Patch);
    let Some(mut file) = Encrypted::read(bytes, !is_manifest)? else { return Ok(None) };
    if is_manifest && !file.nodes.is_empty() {
        return decrypt_manifests(file, keys);
    }
    let values = file.open(keys, |_| true)?;
    let asked = if let Role::GeneratorFile(key) = role { Format::of_key(key) } else { None };
    let is_binary = file.format == Format::Json && path.extension().is_none_or(|extension| extension != "json");
    let bytes = if is_binary && file.has_only_data() {
        values.concat()
    } else {
        asked.unwrap_or(file.format).write(&file.documents)?.into_bytes()
    };
    Ok(Some(Plain { bytes, values }))
}

fn decrypt_manifests(mut file: Encrypted, keys: &Keys) -> Result<Option<Plain>, Error> {
    let wanted: Vec<bool> = file.nodes.iter().map(|node| is_encrypted(node) && !stays_encrypted(node)).collect();
    if !wanted.contains(&true) {
        return Ok(None);
    }
    let values = file.open(keys, |position| wanted[position])?;
    if file.format == Format::Json && file.has_only_data() {
        return Ok(Some(Plain { bytes: values.concat(), values }));
    }
    let documents = file.documents.iter().zip(&file.nodes).zip(wanted);
    let text = documents.map(|((opened, node), wanted)| match wanted {
        true => commented::write_values(opened),
        false => Ok(node.to_source()),
    });
    Ok(Some(Plain { bytes: join(text)?.into_bytes(), values }))
}

pub fn is_encrypted(object: &Node) -> bool {
    object.get("sops").is_some_and(|sops| sops.text_at("mac").starts_with(MARKER))
}

/// Whether the object is for something else to decrypt: the operator of SopsSecrets, or the application itself.
pub fn stays_encrypted(object: &Node) -> bool {
    let annotations = object.get("metadata").and_then(|metadata| metadata.get("annotations"));
    let opts_out = |key| annotations.is_some_and(|all| all.text_at(key).eq_ignore_ascii_case("disabled"));
    object.text_at("kind") == "SopsSecret" || OPT_OUTS.into_iter().any(opts_out)
}

/// Whether `value` is an encrypted value or a whole encrypted file.
pub fn is_ciphertext(value: &[u8]) -> bool {
    str::from_utf8(value).ok().and_then(cipher::Sealed::parse).is_some()
        || !matches!(Encrypted::read(value, false), Ok(None))
}
