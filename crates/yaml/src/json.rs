//! Between the tree and JSON.

use std::borrow::Cow;
use std::fmt::Write;

use serde_json::Value as Json;

use super::value::{format_json_float, reread_json};
use super::{Error, List, Node, Scalar, Style, Tag, Value, order};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum JsonStyle {
    /// Compact, with the values that kustomize's printed YAML holds.
    Printed,
    /// As Go's `json.Marshal` writes it, with `<`, `>` and `&` escaped.
    Go,
    /// As Go's `json.MarshalIndent` writes it, by two spaces.
    GoIndented,
}

impl Node {
    pub fn from_json(value: &Json) -> Self {
        let string = |text: &str| Scalar::string(text).styled(Style::Double);
        match value {
            Json::String(text) => string(text).into(),
            Json::Array(items) => {
                Self::List(List { items: items.iter().map(Self::from_json).collect(), ..List::default() })
            }
            Json::Object(fields) => fields.iter().map(|(key, value)| (string(key), Self::from_json(value))).collect(),
            Json::Null => Self::null(),
            Json::Bool(value) => Scalar::new(value.to_string(), Tag::Bool).into(),
            Json::Number(number) => Scalar::plain(number.to_string()).into(),
        }
    }

    /// The value that kustomize's printed YAML holds.
    pub fn to_json(&self) -> Result<Json, Error> {
        let text = self.to_json_text(JsonStyle::Printed)?;
        serde_json::from_str(&text).map_err(|error| Error::new(self.line(), error.to_string()))
    }

    /// The value by YAML 1.1, as Go's `YAMLToJSON` reads it: `yes` is true, a date stays text, keys become strings.
    pub fn to_old_json(&self) -> Result<Json, Error> {
        Ok(match self {
            Self::Scalar(scalar) => match scalar.old_value()? {
                Value::Null => Json::Null,
                Value::Bool(value) => value.into(),
                Value::Int(value) => serde_json::Number::from_i128(value).into(),
                Value::Float(value) if value.fract() == 0.0 && value.abs() < 1e18 => (value as i64).into(),
                Value::Float(value) => value.into(),
                Value::Str(text) => text.into(),
            },
            Self::List(list) => list.items.iter().map(Self::to_old_json).collect::<Result<_, _>>()?,
            Self::Map(map) => {
                let field = |(key, value): &(Scalar, Self)| Ok((key.old_key()?.into_string(), value.to_old_json()?));
                Json::Object(map.entries.iter().map(field).collect::<Result<_, Error>>()?)
            }
        })
    }

    /// Keys are sorted by their bytes.
    pub fn to_json_text(&self, style: JsonStyle) -> Result<String, Error> {
        let mut writer = Writer { out: String::new(), style };
        writer.node(self, 0, false)?;
        Ok(writer.out)
    }
}

struct Writer {
    out: String,
    style: JsonStyle,
}

impl Writer {
    fn node(&mut self, node: &Node, depth: usize, flow: bool) -> Result<(), Error> {
        match node {
            Node::Scalar(scalar) => match scalar.value(flow)? {
                Value::Null => self.out.push_str("null"),
                Value::Bool(value) => _ = write!(self.out, "{value}"),
                Value::Int(value) => _ = write!(self.out, "{value}"),
                Value::Float(value) if value == 0.0 && self.style == JsonStyle::Printed => self.out.push('0'),
                Value::Float(value) => self.out += &format_json_float(value),
                Value::Str(text) => self.string(text, scalar.line)?,
            },
            Node::List(list) => {
                self.out.push('[');
                for (position, item) in list.items.iter().enumerate() {
                    self.separate(position, depth + 1);
                    self.node(item, depth + 1, flow || list.flow)?;
                }
                self.close(']', node, depth);
            }
            Node::Map(map) => {
                self.out.push('{');
                for (position, (key, value)) in order::sorted(map, str::cmp)?.into_iter().enumerate() {
                    if depth > 0 {
                        key.check_key(flow || map.flow)?;
                    }
                    self.separate(position, depth + 1);
                    self.string(Cow::Borrowed(&key.text), key.line)?;
                    self.out.push_str(if self.style == JsonStyle::GoIndented { ": " } else { ":" });
                    self.node(value, depth + 1, flow || map.flow)?;
                }
                self.close('}', node, depth);
            }
        }
        Ok(())
    }

    fn separate(&mut self, position: usize, depth: usize) {
        if position > 0 {
            self.out.push(',');
        }
        if self.style == JsonStyle::GoIndented {
            self.out.push('\n');
            super::quoting::pad(&mut self.out, 2 * depth);
        }
    }

    fn close(&mut self, bracket: char, node: &Node, depth: usize) {
        if !node.is_empty() {
            self.separate(0, depth);
        }
        self.out.push(bracket);
    }

    fn string(&mut self, text: Cow<str>, line: u32) -> Result<(), Error> {
        // A control character takes six bytes. Short strings are paid for afterwards.
        let most = if text.len() > 1 << 20 { 6 * text.len() } else { 0 };
        memory::reserve(most).map_err(|shortage| Error::new(line, shortage.to_string()))?;
        let go = self.style != JsonStyle::Printed;
        let text = if go { text } else { reread_json(text, line)? };
        self.out.push('"');
        let mut done = 0;
        let escaped =
            |c| c < ' ' || c == '"' || c == '\\' || go && matches!(c, '<' | '>' | '&' | '\u{2028}' | '\u{2029}');
        for (position, found) in text.match_indices(escaped) {
            self.out.push_str(&text[done..position]);
            done = position + found.len();
            match found {
                "\"" | "\\" => self.out.extend(["\\", found]),
                "\n" => self.out.push_str("\\n"),
                "\r" => self.out.push_str("\\r"),
                "\t" => self.out.push_str("\\t"),
                "\x08" => self.out.push_str("\\b"),
                "\x0C" => self.out.push_str("\\f"),
                _ => found.chars().for_each(|c| _ = write!(self.out, "\\u{:04x}", u32::from(c))),
            }
        }
        self.out.push_str(&text[done..]);
        self.out.push('"');
        Ok(())
    }
}
