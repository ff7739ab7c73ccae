//! Reads known fields out of YAML as Helm does: names match in any case, and a number or a boolean passes for text.

use std::collections::BTreeMap;

use yaml::{Error, Node, Value};

/// The fields of a map. Null is a map without any.
#[derive(Clone, Copy)]
pub struct Fields<'a>(Option<&'a Node>);

impl<'a> Fields<'a> {
    pub fn of(node: Option<&'a Node>, what: &str) -> Result<Self, Error> {
        match node.filter(|node| !node.is_null()) {
            Some(node) if node.as_map().is_none() => Err(wrong(node, what, "a map")),
            node => Ok(Self(node)),
        }
    }

    pub fn get(self, name: &str) -> Option<&'a Node> {
        // Helm reads the keys in sorted order, and the last one wins.
        let named = self.0?.entries().iter().filter(|(key, _)| key.text.eq_ignore_ascii_case(name));
        named.max_by_key(|(key, _)| &key.text).map(|(_, value)| value).filter(|value| !value.is_null())
    }

    pub fn map(self, name: &str) -> Result<Self, Error> {
        Self::of(self.get(name), name)
    }

    pub fn text(self, name: &str) -> Result<String, Error> {
        self.get(name).map_or(Ok(String::new()), |node| text(node, name))
    }

    pub fn flag(self, name: &str) -> Result<bool, Error> {
        let Some(node) = self.get(name) else { return Ok(false) };
        match node.as_scalar().map(yaml::Scalar::old_value) {
            Some(Ok(Value::Bool(flag))) => Ok(flag),
            _ => Err(wrong(node, name, "true or false")),
        }
    }

    pub fn list<T>(self, name: &str, read: impl Fn(&'a Node) -> Result<T, Error>) -> Result<Vec<T>, Error> {
        let Some(node) = self.get(name) else { return Ok(Vec::new()) };
        node.as_list().ok_or_else(|| wrong(node, name, "a list"))?.items.iter().map(read).collect()
    }

    pub fn text_map(self, name: &str) -> Result<BTreeMap<String, String>, Error> {
        let entries = self.map(name)?.0.map_or(&[][..], Node::entries);
        entries.iter().map(|(key, value)| Ok((key.text.to_string(), text(value, &key.text)?))).collect()
    }
}

pub fn text(node: &Node, name: &str) -> Result<String, Error> {
    Ok(match node.as_scalar().ok_or_else(|| wrong(node, name, "text"))?.old_value()? {
        Value::Null => String::new(),
        Value::Bool(flag) => flag.to_string(),
        Value::Int(number) => number.to_string(),
        // So `appVersion: 1.10` is "1.1", as in Helm, which keeps single precision.
        Value::Float(number) => yaml::format_float((number as f32).to_string().parse().unwrap_or(number)),
        Value::Str(text) => text.into_owned(),
    })
}

fn wrong(node: &Node, name: &str, wanted: &str) -> Error {
    Error::new(node.line(), format!("{name} must be {wanted}, not {}", node.describe()))
}
