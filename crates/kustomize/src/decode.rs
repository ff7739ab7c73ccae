//! Reads configuration out of a tree by the rules of Go's JSON decoder, with the line of every fault.
//!
//! Field names ignore case, the last of a repeated key wins, and null stands for the empty value.

use std::collections::BTreeMap;

use compact_str::CompactString;

use super::error::suggestion;
use yaml::{Error, Node, Scalar, Style, Value};

pub type Decoded<T> = Result<T, Error>;

/// kustomize reads each sort of file with a different degree of care.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// YAML 1.1. Unknown fields are refused, and nothing becomes a string.
    Kustomization,
    /// YAML 1.1. Unknown fields are refused, and a number or boolean may stand for a string.
    Strict,
    /// The same, but unknown fields are ignored.
    Lenient,
    /// Lenient, with the typing of a manifest.
    Plugin,
}

pub trait Decode: Sized {
    /// `name` is the field, for messages.
    fn decode(node: &Node, dialect: Dialect, name: &str) -> Decoded<Self>;
}

/// A type that is written as a map.
pub trait Record: Sized {
    fn read(fields: &mut Fields) -> Decoded<Self>;
}

pub struct Fields<'a> {
    pub node: &'a Node,
    dialect: Dialect,
    asked: Vec<&'static str>,
}

impl<'a> Fields<'a> {
    pub fn get<T: Decode>(&mut self, name: &'static str) -> Decoded<T> {
        match self.raw(name) {
            Some(node) => T::decode(node, self.dialect, name),
            None => T::decode(&Node::null(), self.dialect, name),
        }
    }

    pub fn raw(&mut self, name: &'static str) -> Option<&'a Node> {
        self.asked.push(name);
        self.node.entries().iter().rfind(|(key, _)| key.text.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }
}

/// Reads a map through a function, for a shape that needs no type of its own.
pub fn record<T>(
    node: &Node,
    dialect: Dialect,
    name: &str,
    read: impl FnOnce(&mut Fields) -> Decoded<T>,
) -> Decoded<T> {
    if node.as_map().is_none() && !node.is_null() {
        return Err(mismatch(node, name, "a map"));
    }
    let mut fields = Fields { node, dialect, asked: Vec::with_capacity(8) };
    let record = read(&mut fields)?;
    let known = |key: &Scalar| fields.asked.iter().any(|name| key.text.eq_ignore_ascii_case(name));
    match node.entries().iter().find(|(key, _)| !known(key)) {
        Some((key, _)) if matches!(dialect, Dialect::Kustomization | Dialect::Strict) => {
            let hint = suggestion(&key.text, &fields.asked);
            Err(Error::new(key.line, format!("unknown field {:?} in {name}{hint}", key.text)))
        }
        _ => Ok(record),
    }
}

impl<T: Record> Decode for T {
    fn decode(node: &Node, dialect: Dialect, name: &str) -> Decoded<Self> {
        record(node, dialect, name, T::read)
    }
}

fn mismatch(node: &Node, name: &str, wanted: &str) -> Error {
    Error::new(node.line(), format!("{name} must be {wanted}, not {}", node.describe()))
}

fn value<'a>(node: &'a Node, dialect: Dialect, name: &str, wanted: &str) -> Decoded<Value<'a>> {
    let scalar = node.as_scalar().ok_or_else(|| mismatch(node, name, wanted))?;
    if dialect == Dialect::Plugin { scalar.value(false) } else { scalar.old_value() }
}

impl Decode for String {
    fn decode(node: &Node, dialect: Dialect, name: &str) -> Decoded<Self> {
        match value(node, dialect, name, "a string")? {
            Value::Bool(_) | Value::Int(_) | Value::Float(_) if dialect == Dialect::Kustomization => {
                Err(Error::new(node.line(), format!("{name} must be a string; put the value in quotes")))
            }
            value => Ok(value.to_text().into_owned()),
        }
    }
}

impl Decode for CompactString {
    fn decode(node: &Node, dialect: Dialect, name: &str) -> Decoded<Self> {
        String::decode(node, dialect, name).map(Self::from)
    }
}

impl Decode for bool {
    fn decode(node: &Node, dialect: Dialect, name: &str) -> Decoded<Self> {
        match value(node, dialect, name, "true or false")? {
            Value::Null => Ok(false),
            Value::Bool(value) => Ok(value),
            _ => Err(Error::new(node.line(), format!("{name} must be true or false, without quotes"))),
        }
    }
}

impl Decode for i64 {
    fn decode(node: &Node, dialect: Dialect, name: &str) -> Decoded<Self> {
        let number = match value(node, dialect, name, "a whole number")? {
            Value::Null => Some(0),
            Value::Int(value) => value.try_into().ok(),
            Value::Float(value) if value.fract() == 0.0 && value.abs() < 1e18 => Some(value as i64),
            _ => None,
        };
        number.ok_or_else(|| Error::new(node.line(), format!("{name} must be a whole number, without quotes")))
    }
}

impl<T: Decode> Decode for Option<T> {
    fn decode(node: &Node, dialect: Dialect, name: &str) -> Decoded<Self> {
        if node.is_null() { Ok(None) } else { T::decode(node, dialect, name).map(Some) }
    }
}

impl<T: Decode> Decode for Vec<T> {
    fn decode(node: &Node, dialect: Dialect, name: &str) -> Decoded<Self> {
        if node.is_null() {
            return Ok(Vec::new());
        }
        let list = node.as_list().ok_or_else(|| mismatch(node, name, "a list"))?;
        let name = ["an entry of ", name].concat();
        let mut items = Vec::with_capacity(list.items.len().min(1024));
        for item in &list.items {
            memory::reserve(0).map_err(|shortage| yaml::Error::new(item.line(), shortage.to_string()))?;
            items.push(T::decode(item, dialect, &name)?);
        }
        Ok(items)
    }
}

pub type Pairs = BTreeMap<String, String>;

impl Decode for Pairs {
    fn decode(node: &Node, dialect: Dialect, name: &str) -> Decoded<Self> {
        if node.as_map().is_none() && !node.is_null() {
            return Err(mismatch(node, name, "a map"));
        }
        let entry = |(key, value): &(Scalar, Node)| {
            let key = if dialect == Dialect::Plugin { key.text.clone() } else { key.old_key()? };
            let value = String::decode(value, dialect, &format!("{name}.{key}"))?;
            Ok((key.into_string(), value))
        };
        node.entries().iter().map(entry).collect()
    }
}

/// A string that is a path or YAML in its own right, so that faults in it need a line.
#[derive(Clone, Debug, Default)]
pub struct Text {
    pub text: String,
    /// Where the text starts.
    pub line: u32,
}

impl Decode for Text {
    fn decode(node: &Node, dialect: Dialect, name: &str) -> Decoded<Self> {
        let block = node.as_scalar().is_some_and(|scalar| matches!(scalar.style, Style::Literal | Style::Folded));
        Ok(Self { text: String::decode(node, dialect, name)?, line: node.line() + u32::from(block) })
    }
}

/// A value and the line it starts on.
#[derive(Clone, Debug)]
pub struct Placed<T> {
    pub value: T,
    pub line: u32,
}

impl<T: Decode> Decode for Placed<T> {
    fn decode(node: &Node, dialect: Dialect, name: &str) -> Decoded<Self> {
        Ok(Self { value: T::decode(node, dialect, name)?, line: node.line() })
    }
}
