//! TOML. It is written in the layout of `BurntSushi/toml`, which no library here has.

use super::to_text;
use crate::limits::{self, Nesting};
use crate::{Element, Error, List, Result, Str, Type, Value, time};

pub fn from_toml(text: &[u8]) -> Result<Value> {
    limits::spend(50 + text.len())?;
    limits::reserve(text.len().saturating_mul(200))?;
    let text = String::from_utf8_lossy(text);
    let table = text.parse().map_err(|error: ::toml::de::Error| Error::new(format!("toml: {}", error.message())))?;
    Ok(read(::toml::Value::Table(table), text.contains("[[")))
}

/// `sections` says that a list of tables was probably written as `[[name]]`, which gives it another type.
fn read(value: ::toml::Value, sections: bool) -> Value {
    const TABLES: &Type = &Type::plain("[]map[string]interface {}", Element::Other);
    match value {
        ::toml::Value::String(text) => text.into(),
        ::toml::Value::Integer(whole) => Value::Int64(whole),
        ::toml::Value::Float(real) => real.into(),
        ::toml::Value::Boolean(truth) => truth.into(),
        ::toml::Value::Datetime(moment) => {
            let text = moment.to_string();
            let layouts = ["2006-01-02T15:04:05Z07:00", "2006-01-02T15:04:05", "2006-01-02", "15:04:05"];
            layouts.iter().find_map(|layout| time::parse(layout.as_bytes(), &text)).map_or(text.into(), Value::object)
        }
        ::toml::Value::Array(items) => {
            let tables = sections && !items.is_empty() && items.iter().all(::toml::Value::is_table);
            let items = items.into_iter().map(|item| read(item, sections)).collect();
            List::typed(if tables { TABLES } else { Type::LIST }, items).into()
        }
        ::toml::Value::Table(table) => {
            Value::Map(table.into_iter().map(|(key, value)| (key, read(value, sections))).collect())
        }
    }
}

pub fn to_toml(value: &Value) -> Result<Value> {
    let mut writer = Writer { out: Vec::new() };
    match shape(value)? {
        Shape::Absent if value.is_nil() => return Err(Error::new("the value is not set, so it cannot become TOML")),
        Shape::Absent if value.as_list().is_none() => {}
        Shape::Table => writer.table(value, b"", Nesting::default())?,
        Shape::Tables => return Err(Error::new("toml: top-level values must be Go maps or structs")),
        _ => writer.inline(value, Nesting::default())?,
    }
    Ok(writer.out.into())
}

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Absent,
    Inline,
    Table,
    Tables,
}

fn shape(value: &Value) -> Result<Shape> {
    let shallow = |value: &Value| match value {
        Value::Nil => Shape::Absent,
        Value::List(list) if list.is_nil() => Shape::Absent,
        Value::Map(map) if map.is_nil() => Shape::Absent,
        Value::Map(_) => Shape::Table,
        Value::Object(object) if object.json_value().is_none() && object.integer().is_none() => Shape::Table,
        _ => Shape::Inline,
    };
    let items = value.as_list().map_or(&[][..], |list| list);
    limits::spend(items.len() / 4)?;
    if items.iter().any(|item| shallow(item) == Shape::Absent) {
        return Err(Error::new("toml: cannot encode array with nil element"));
    }
    Ok(if !items.is_empty() && items.iter().all(|item| shallow(item) == Shape::Table) {
        Shape::Tables
    } else {
        shallow(value)
    })
}

/// The entries of a table, with those that are tables last.
fn entries(table: &Value) -> Result<Vec<(Str, Value, Shape)>> {
    let entries = match table {
        Value::Object(object) => object.fields().into_iter().map(|(name, value)| (name.into(), value)).collect(),
        _ => table.as_map().map(crate::Map::entries).unwrap_or_default(),
    };
    let mut shaped: Vec<_> = entries
        .into_iter()
        .map(|(key, value)| shape(&value).map(|shape| (key, value, shape)))
        .collect::<Result<_>>()?;
    limits::spend(shaped.len())?;
    shaped.sort_by_key(|entry| matches!(entry.2, Shape::Table | Shape::Tables));
    Ok(shaped)
}

struct Writer {
    out: Vec<u8>,
}

impl Writer {
    fn put(&mut self, parts: &[&[u8]]) -> Result<()> {
        parts.iter().try_for_each(|part| limits::append(&mut self.out, part))
    }

    fn blank_line(&mut self) {
        self.out.extend((!self.out.is_empty()).then_some(b'\n'));
    }

    /// `path` is the table's dotted name, with a dot at its end.
    fn table(&mut self, table: &Value, path: &[u8], nesting: Nesting) -> Result<()> {
        let indent = b"  ".repeat(nesting.0);
        for (key, value, shape) in entries(table)? {
            let (key, inner) = (quote_key(&key)?, nesting.inside()?);
            limits::spend_on_bytes(path.len())?;
            let path = [path, &key, b"."].concat();
            let name = &path[..path.len() - 1];
            match shape {
                Shape::Absent => {}
                Shape::Inline => {
                    self.put(&[&indent, &key, b" = "])?;
                    self.inline(&value, inner)?;
                    self.put(&[b"\n"])?;
                }
                Shape::Table => {
                    if nesting.0 == 0 {
                        self.blank_line();
                    }
                    self.put(&[&indent, b"[", name, b"]\n"])?;
                    self.table(&value, &path, inner)?;
                }
                Shape::Tables => {
                    for item in value.as_list().map_or(&[][..], |list| list) {
                        self.blank_line();
                        self.put(&[&indent, b"[[", name, b"]]\n"])?;
                        self.table(item, &path, inner)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn inline(&mut self, value: &Value, nesting: Nesting) -> Result<()> {
        match value {
            Value::String(text) => self.put(&[&quote(text)?]),
            Value::Float(real) if !real.is_finite() => self.put(&[real.to_string().to_lowercase().as_bytes()]),
            Value::Float(real) => {
                let text = yaml::format_float(*real);
                self.put(&[text.as_bytes(), if text.contains(['.', 'e']) { b"" } else { b".0" }])
            }
            Value::Bytes(bytes) => self.array(bytes.iter().copied().map(Value::Byte), nesting),
            Value::List(list) => shape(value).and_then(|_| self.array(list.iter().cloned(), nesting)),
            _ if shape(value)? == Shape::Table => self.inline_table(value, nesting),
            Value::Object(object) => match object.json_value() {
                Some(moment) if value.type_name() == time::Time::TYPE_NAME => self.put(&[&to_text(&moment)?]),
                _ => self.put(&[&quote(&to_text(value)?)?]),
            },
            _ => self.put(&[&to_text(value)?]),
        }
    }

    fn array(&mut self, items: impl Iterator<Item = Value>, nesting: Nesting) -> Result<()> {
        self.put(&[b"["])?;
        for (position, item) in items.enumerate() {
            self.put(&[if position > 0 { b", " } else { b"" }])?;
            self.inline(&item, nesting.inside()?)?;
        }
        self.put(&[b"]"])
    }

    fn inline_table(&mut self, table: &Value, nesting: Nesting) -> Result<()> {
        let entries = entries(table)?;
        self.put(&[b"{"])?;
        for (position, (key, value, _)) in entries.iter().enumerate().filter(|(_, entry)| entry.2 != Shape::Absent) {
            self.put(&[&quote_key(key)?, b" = "])?;
            self.inline(value, nesting.inside()?)?;
            self.put(&[if position + 1 < entries.len() { b", " } else { b"" }])?;
        }
        self.put(&[b"}"])
    }
}

fn quote_key(key: &[u8]) -> Result<Vec<u8>> {
    let bare = !key.is_empty() && key.iter().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-'));
    if bare { Ok(key.to_vec()) } else { quote(key) }
}

fn quote(text: &[u8]) -> Result<Vec<u8>> {
    crate::format::quote::make_room(text)?;
    let mut out = vec![b'"'];
    for &byte in text {
        match b"\"\\\x08\t\n\x0C\r".iter().position(|special| *special == byte) {
            Some(position) => out.extend([b'\\', b"\"\\btnfr"[position]]),
            None if byte.is_ascii_control() => out.extend(format!("\\u{byte:04x}").bytes()),
            None => out.push(byte),
        }
    }
    out.push(b'"');
    Ok(out)
}
