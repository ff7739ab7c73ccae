//! An object as its strings and numbers, each under a path that also finds it in the live object.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use helm::Lookup;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::render::{Error, ErrorKind, Rendered};

/// An object of a render.
pub struct Flat {
    pub id: Lookup,
    pub leaves: Leaves,
}

/// A list's items go by their names, if they have any, and a Secret's `stringData` counts as `data`.
pub type Leaves = BTreeMap<String, Leaf>;
/// Reads the live state of an object of the render.
pub type ReadLive<'a> = &'a dyn Fn(&Lookup) -> Result<Option<std::rc::Rc<Leaves>>, Error>;

pub struct Leaf {
    /// For a Secret's data it is decoded, if that gives text.
    pub text: String,
    pointer: String,
    form: Form,
}

enum Form {
    Text,
    Base64,
    Number,
}

impl Flat {
    /// `namespace` is that of an object that states none.
    pub fn new(rendered: &Rendered, namespace: &str) -> Result<Self, Error> {
        let object = parse(rendered)?;
        Ok(Self { id: id_of(&object, namespace), leaves: leaves(&object) })
    }

    pub fn is_secret(&self) -> bool {
        self.id.kind == "Secret"
    }
}

impl Leaf {
    /// Puts `text` in the leaf's place, in the object that it was taken from.
    pub fn write(&self, object: &mut Value, text: &str) {
        let Some(place) = object.pointer_mut(&self.pointer) else { return };
        match self.form {
            Form::Text => *place = text.into(),
            Form::Base64 => *place = BASE64_STANDARD.encode(text).into(),
            Form::Number => text.parse().into_iter().for_each(|number| *place = Value::Number(number)),
        }
    }
}

pub fn parse(rendered: &Rendered) -> Result<Value, Error> {
    let fault = |_| format!("{}: the object nests more than 127 levels deep", rendered.origin.source);
    serde_json::from_str(&rendered.json).map_err(|error| Error::new(ErrorKind::Build, fault(error)))
}

pub fn id_of(object: &Value, namespace: &str) -> Lookup {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let stated = object["metadata"]["namespace"].as_str().filter(|stated| !stated.is_empty());
    Lookup {
        api_version: text(&object["apiVersion"]),
        kind: text(&object["kind"]),
        namespace: stated.unwrap_or(namespace).into(),
        name: text(&object["metadata"]["name"]),
    }
}

/// Names an object in the notes, whatever the version of its API.
pub fn name_of(id: &Lookup) -> String {
    let group = id.api_version.rsplit_once('/').map_or("", |(group, _)| group);
    format!("{}.{group}/{}/{}", id.kind, id.namespace, id.name)
}

pub fn leaves(object: &Value) -> Leaves {
    let mut found = Leaves::new();
    gather(object, "", "", &mut found);
    if object["kind"] != "Secret" {
        return found;
    }
    let as_data = |(path, leaf): (String, Leaf)| match (path.strip_prefix("/stringData/"), decode(&leaf.text)) {
        (Some(key), _) => (format!("/data/{key}"), leaf),
        (None, Some(text)) if path.starts_with("/data/") => (path, Leaf { text, form: Form::Base64, ..leaf }),
        (None, _) => (path, leaf),
    };
    found.into_iter().map(as_data).collect()
}

fn gather(value: &Value, path: &str, pointer: &str, found: &mut Leaves) {
    let leaf = |text, form| Leaf { text, pointer: pointer.into(), form };
    match value {
        Value::String(text) => _ = found.insert(path.into(), leaf(text.clone(), Form::Text)),
        Value::Number(number) => _ = found.insert(path.into(), leaf(number.to_string(), Form::Number)),
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                let name = item["name"].as_str().map_or_else(|| index.to_string(), Into::into);
                gather(item, &format!("{path}/{name}"), &format!("{pointer}/{index}"), found);
            }
        }
        Value::Object(fields) => {
            for (key, field) in fields {
                let escaped = key.replace('~', "~0").replace('/', "~1");
                gather(field, &format!("{path}/{key}"), &format!("{pointer}/{escaped}"), found);
            }
        }
        Value::Null | Value::Bool(_) => {}
    }
}

/// The text that `encoded` is the base64 of.
pub fn decode(encoded: &str) -> Option<String> {
    String::from_utf8(BASE64_STANDARD.decode(encoded.replace(['\r', '\n'], "")).ok()?).ok()
}

/// Stands for its parts in the notes.
pub fn digest<T: AsRef<[u8]>>(parts: impl IntoIterator<Item = T>) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.as_ref().len() as u64).to_le_bytes());
        hasher.update(part);
    }
    hex::encode(&hasher.finalize()[..16])
}
