//! Values to the YAML tree, which prints them.

use base64::Engine;
use yaml::{Node, Scalar, Style};

use super::{json_scalar, json_substitute, to_text};
use crate::limits::{self, Nesting};
use crate::time::Time;
use crate::value::memory::Held;
use crate::{Error, Result, Value, text};

/// As `sigs.k8s.io/yaml` writes it, which goes through JSON. The last line break is included.
pub fn to_yaml(value: &Value) -> Result<String> {
    let builder = Builder { held: Held::new(0) };
    builder
        .through_json(value, Nesting::default())?
        .to_yaml()
        .map_err(|_| Error::new("a string holds a control character"))
}

/// As go-yaml v3 writes it.
pub fn to_pretty_yaml(value: &Value) -> Result<String> {
    let builder = Builder { held: Held::new(0) };
    Ok(builder.direct(value, Nesting::default())?.to_pretty_yaml())
}

struct Builder {
    /// The memory of the tree, and of the text that it will become.
    held: Held,
}

type Convert = fn(&Builder, &Value, Nesting) -> Result<Node>;

impl Builder {
    fn through_json(&self, value: &Value, nesting: Nesting) -> Result<Node> {
        match json_substitute(value).as_ref().unwrap_or(value) {
            Value::String(text) => self.string(text, nesting).map(Node::from),
            Value::List(list) => self.list(list, nesting, Self::through_json),
            Value::Map(map) => self.map(map.borrow().iter(), nesting, Self::through_json),
            Value::Object(object) => {
                self.map(object.json_fields().iter().map(|(name, value)| (name, value)), nesting, Self::through_json)
            }
            scalar => Ok(Scalar::plain(json_scalar(scalar)?).into()),
        }
    }

    fn direct(&self, value: &Value, nesting: Nesting) -> Result<Node> {
        let plain = |text: &str| Ok(Scalar::untyped(text).into());
        match value {
            Value::Nil => plain("null"),
            Value::Float(real) if real.is_nan() => plain(".nan"),
            Value::Float(real) if real.is_infinite() => plain(if *real < 0.0 { "-.inf" } else { ".inf" }),
            Value::String(bytes) if std::str::from_utf8(bytes).is_err() => self.binary(bytes, nesting),
            Value::String(text) | Value::Number(text) => self.string(text, nesting).map(Node::from),
            Value::Bytes(bytes) => {
                limits::reserve_items(bytes.len())?;
                self.list(&bytes.iter().copied().map(Value::Byte).collect::<Vec<_>>(), nesting, Self::direct)
            }
            Value::List(list) => self.list(list, nesting, Self::direct),
            Value::Map(map) => self.map(map.borrow().iter(), nesting, Self::direct),
            Value::Object(object) => match json_substitute(value) {
                Some(Value::String(text)) if value.as_object::<Time>().is_some() => plain(&text.to_text()),
                Some(substitute) => self.direct(&substitute, nesting),
                None => {
                    let fields = object.fields();
                    let mut node = self.map(
                        fields.iter().map(|(name, value)| (name.to_lowercase(), value)),
                        nesting,
                        Self::direct,
                    )?;
                    // Fields keep their order.
                    node.as_map_mut().into_iter().for_each(|map| map.flow = true);
                    Ok(node)
                }
            },
            _ => plain(&to_text(value)?.to_text()),
        }
    }

    fn string(&self, bytes: &[u8], nesting: Nesting) -> Result<Scalar> {
        let lines = 1 + bytes.len() / 80 + memchr::memchr_iter(b'\n', bytes).count();
        limits::spend(bytes.len() / 16)?;
        limits::hold(&self.held, 2 * bytes.len() + lines * 2 * nesting.0)?;
        let scalar = match std::str::from_utf8(bytes) {
            Ok(text) => Scalar::string(text),
            Err(_) => Scalar::string(text::chars(bytes).collect::<String>()),
        };
        Ok(scalar.styled(Style::Double))
    }

    /// Base64, in lines of 70 characters if it fills one.
    fn binary(&self, bytes: &[u8], nesting: Nesting) -> Result<Node> {
        let encoded = base64::engine::general_purpose::STANDARD.encode(bytes);
        let end: &[u8] = if encoded.len() < 70 { b"" } else { b"\n" };
        let lines: Vec<u8> = encoded.as_bytes().chunks(70).flat_map(|line| [line, end].concat()).collect();
        Ok(Scalar { tag: yaml::Tag::Binary, ..self.string(&lines, nesting)? }.into())
    }

    fn member(&self, value: &Value, nesting: Nesting, convert: Convert) -> Result<Node> {
        limits::hold(&self.held, 2 * size_of::<Node>() + 2 * nesting.0)?;
        convert(self, value, nesting.inside()?)
    }

    fn list(&self, items: &[Value], nesting: Nesting, convert: Convert) -> Result<Node> {
        let items = items.iter().map(|item| self.member(item, nesting, convert)).collect::<Result<_>>()?;
        Ok(Node::List(yaml::List { items, ..yaml::List::default() }))
    }

    fn map<'a>(
        &self,
        entries: impl Iterator<Item = (impl AsRef<[u8]>, &'a Value)>,
        nesting: Nesting,
        convert: Convert,
    ) -> Result<Node> {
        entries
            .map(|(key, value)| Ok((self.string(key.as_ref(), nesting)?, self.member(value, nesting, convert)?)))
            .collect()
    }
}
