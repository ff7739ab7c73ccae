//! JSON as Go writes it.

use std::fmt::Write;

use super::{json_scalar, json_substitute};
use crate::limits::{self, Nesting};
use crate::{Result, Value, text};

#[derive(Clone, Copy, PartialEq)]
pub enum JsonLayout {
    Compact,
    Indented,
    /// Compact, with `<`, `>` and `&` left as they are.
    Raw,
}

pub fn write_json(value: &Value, layout: JsonLayout) -> Result<String> {
    let mut writer = Writer { out: String::new(), layout };
    writer.value(value, Nesting::default())?;
    Ok(writer.out)
}

struct Writer {
    out: String,
    layout: JsonLayout,
}

impl Writer {
    fn value(&mut self, value: &Value, nesting: Nesting) -> Result<()> {
        limits::reserve(self.out.len())?;
        match json_substitute(value).as_ref().unwrap_or(value) {
            Value::String(text) => self.string(text),
            Value::List(list) => self.members(['[', ']'], list.iter().map(|item| (None, item)), nesting),
            Value::Map(map) => {
                self.members(['{', '}'], map.borrow().iter().map(|(key, value)| (Some(&**key), value)), nesting)
            }
            Value::Object(object) => {
                let fields = object.json_fields();
                self.members(['{', '}'], fields.iter().map(|(name, value)| (Some(name.as_bytes()), value)), nesting)
            }
            scalar => json_scalar(scalar).map(|text| self.out += &text),
        }
    }

    fn members<'a>(
        &mut self,
        [open, close]: [char; 2],
        members: impl Iterator<Item = (Option<&'a [u8]>, &'a Value)>,
        nesting: Nesting,
    ) -> Result<()> {
        self.out.push(open);
        let start = self.out.len();
        for (key, value) in members {
            self.out.extend((self.out.len() > start).then_some(','));
            self.new_line(nesting.0 + 1);
            if let Some(key) = key {
                self.string(key)?;
                self.out += if self.layout == JsonLayout::Indented { ": " } else { ":" };
            }
            self.value(value, nesting.inside()?)?;
        }
        if self.out.len() > start {
            self.new_line(nesting.0);
        }
        self.out.push(close);
        Ok(())
    }

    fn new_line(&mut self, depth: usize) {
        if self.layout == JsonLayout::Indented {
            self.out.push('\n');
            self.out.extend(std::iter::repeat_n("  ", depth));
        }
    }

    fn string(&mut self, text: &[u8]) -> Result<()> {
        crate::format::quote::make_room(text)?;
        self.out.push('"');
        for (c, bytes) in text::pieces(text) {
            match c {
                '"' | '\\' => self.out.extend(['\\', c]),
                '\n' => self.out += "\\n",
                '\r' => self.out += "\\r",
                '\t' => self.out += "\\t",
                '\x08' => self.out += "\\b",
                '\x0C' => self.out += "\\f",
                '<' | '>' | '&' if self.layout == JsonLayout::Raw => self.out.push(c),
                '\u{FFFD}' if !text::is_invalid(bytes) => self.out.push(c),
                '\0'..' ' | '<' | '>' | '&' | '\u{2028}' | '\u{2029}' | '\u{FFFD}' => {
                    _ = write!(self.out, "\\u{:04x}", u32::from(c));
                }
                _ => self.out.push(c),
            }
        }
        self.out.push('"');
        Ok(())
    }
}
