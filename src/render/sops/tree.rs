//! Encrypted YAML and JSON documents.

use std::borrow::Cow;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::cipher::{Kind, Metadata, Opener, Sealed};
use super::keys::Wrapped;
use super::{Error, Keys, MARKER};
use yaml::{Node, Scalar, Style, Tag, Value};

/// Where the values stand that say which object a document is. Every message about it needs them.
const IDENTITY: [&str; 4] = ["apiVersion:", "kind:", "metadata:name:", "metadata:namespace:"];

pub fn is_encrypted(document: &Node) -> bool {
    mac(document).starts_with(MARKER)
}

fn mac(document: &Node) -> &str {
    document.get("sops").map_or("", |sops| sops.text_at("mac"))
}

/// Decrypts in place, and gives the secret values. Each document repeats the one MAC of its file, so files that were
/// encrypted apart and then joined are checked apart.
pub fn decrypt(documents: &mut Vec<Node>, keys: &Keys) -> Result<Vec<Vec<u8>>, Error> {
    let mut values = Vec::new();
    for file in documents.chunk_by_mut(|a, b| mac(a) == mac(b)) {
        let Some(sops) = file.first().filter(|first| is_encrypted(first)).and_then(|first| first.get("sops")) else {
            continue;
        };
        let metadata = metadata(sops);
        let mut walk = Walk { opener: Opener::new(&metadata, keys)?, path: String::new(), values: &mut values };
        for document in file {
            document.as_map_mut().map(|map| map.remove("sops"));
            walk.node(document)?;
        }
        walk.opener.verify()?;
    }
    // sops writes its metadata even into an empty document.
    documents.retain(|document| !document.is_empty());
    Ok(values)
}

fn items<'a>(node: &'a Node, key: &str) -> &'a [Node] {
    node.get(key).map_or(&[], Node::items)
}

fn metadata(sops: &Node) -> Metadata {
    let wrapped =
        |key: &Node| Wrapped { recipient: key.text_at("recipient").into(), armored: key.text_at("enc").into() };
    let groups = Some(items(sops, "key_groups")).filter(|groups| !groups.is_empty());
    let groups = groups.unwrap_or(std::slice::from_ref(sops));
    Metadata {
        groups: groups.iter().map(|group| items(group, "age").iter().map(wrapped).collect()).collect(),
        threshold: sops.text_at("shamir_threshold").parse().ok(),
        last_modified: sops.text_at("lastmodified").into(),
        mac: sops.text_at("mac").into(),
        mac_only_encrypted: sops.text_at("mac_only_encrypted") == "true",
    }
}

struct Walk<'a> {
    opener: Opener<'a>,
    path: String,
    values: &'a mut Vec<Vec<u8>>,
}

impl Walk<'_> {
    /// The loader has bounded the depth.
    fn node(&mut self, node: &mut Node) -> Result<(), Error> {
        match node {
            Node::Map(map) => map.entries.iter_mut().try_for_each(|(key, value)| {
                let parent = self.path.len();
                self.path.extend([key.text.as_str(), ":"]);
                self.node(value)?;
                self.path.truncate(parent);
                Ok(())
            }),
            Node::List(list) => {
                // A comment inside a list is stored as one more item.
                list.items.retain(|item| Sealed::parse(item.text()).is_none_or(|sealed| sealed.kind != Kind::Comment));
                list.items.iter_mut().try_for_each(|item| self.node(item))
            }
            Node::Scalar(scalar) => self.scalar(scalar),
        }
    }

    fn scalar(&mut self, scalar: &mut Scalar) -> Result<(), Error> {
        let Some(sealed) = Sealed::parse(&scalar.text) else {
            self.opener.pass(mac_text(scalar).as_bytes());
            return Ok(());
        };
        let plain = self.opener.open(&sealed, &self.path)?;
        let opened = match (str::from_utf8(&plain), sealed.kind) {
            (Ok(text), Kind::Bool) => Scalar::plain(text.to_lowercase()),
            (Ok(text), Kind::Literal) => Scalar::plain(text),
            // Quoted, so that it is still a string to a reader of YAML 1.1.
            (Ok(text), _) => Scalar::string(text).styled(Style::Double),
            (Err(_), _) => Scalar::new(BASE64_STANDARD.encode(&plain), Tag::Binary),
        };
        if sealed.kind != Kind::Bool && !IDENTITY.contains(&self.path.as_str()) {
            self.values.push(plain);
        }
        *scalar = Scalar { line: scalar.line, ..opened };
        Ok(())
    }
}

/// The MAC covers a value as sops prints it after reading it, not as the file spells it.
fn mac_text(scalar: &Scalar) -> Cow<'_, str> {
    match scalar.direct_value() {
        Ok(Value::Null) => "".into(),
        Ok(Value::Bool(true)) => "True".into(),
        Ok(Value::Bool(false)) => "False".into(),
        Ok(Value::Int(number)) => number.to_string().into(),
        Ok(Value::Float(number)) => number.to_string().into(),
        Ok(Value::Str(text)) => text,
        Err(_) => scalar.text.as_str().into(),
    }
}
