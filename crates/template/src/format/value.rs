//! One value under one verb.

use super::{Spec, number, quote};
use crate::limits::{self, Nesting};
use crate::{Object, Result, Value, text};

pub struct Printer<'a> {
    out: &'a mut Vec<u8>,
    spec: Spec,
    /// Inside the report of a verb that does not fit, where no `String` method is called.
    complaining: bool,
}

impl<'a> Printer<'a> {
    pub(super) fn new(out: &'a mut Vec<u8>, spec: Spec) -> Self {
        Self { out, spec, complaining: false }
    }

    pub fn argument(&mut self, value: &Value, verb: char) -> Result<()> {
        match (value, verb) {
            (Value::Nil, 'v' | 'T') => self.pad(b"<nil>"),
            (_, 'T') => self.pad(self.truncated(value.type_name().as_bytes())),
            (Value::Nil, _) | (_, 'p' | 'w') => self.complain(value, verb),
            _ => self.value(value, verb, Nesting::default()),
        }
    }

    /// As in `int=5`.
    pub fn with_type(&mut self, value: &Value) -> Result<()> {
        self.put(value.type_name())?;
        if value.is_nil() { Ok(()) } else { self.put("=").and_then(|()| self.argument(value, 'v')) }
    }

    fn complain(&mut self, value: &Value, verb: char) -> Result<()> {
        self.put(&format!("%!{verb}("))?;
        Printer { out: self.out, spec: self.spec, complaining: true }.with_type(value)?;
        self.put(")")
    }

    fn put(&mut self, text: &str) -> Result<()> {
        limits::append(self.out, text.as_bytes())
    }

    fn pad(&mut self, text: &[u8]) -> Result<()> {
        self.pad_with(text, if self.spec.zero { b'0' } else { b' ' })
    }

    fn pad_with(&mut self, text: &[u8], filler: u8) -> Result<()> {
        let missing = self.spec.width - text::chars(text).take(self.spec.width).count();
        let (before, after) = if self.spec.minus { (0, missing) } else { (missing, 0) };
        self.out.resize(self.out.len() + before, filler);
        limits::append(self.out, text)?;
        self.out.resize(self.out.len() + after, filler);
        Ok(())
    }

    fn truncated<'t>(&self, text: &'t [u8]) -> &'t [u8] {
        self.spec.precision.map_or(text, |most| &text[..text::pieces(text).take(most).map(|piece| piece.1.len()).sum()])
    }

    fn value(&mut self, value: &Value, verb: char, nesting: Nesting) -> Result<()> {
        let printed = match value {
            Value::Nil => Some(self.put(if self.spec.go_syntax { "interface {}(nil)" } else { "<nil>" })),
            Value::Bool(truth) => matches!(verb, 't' | 'v').then(|| self.pad(if *truth { b"true" } else { b"false" })),
            Value::Int(whole) | Value::Int64(whole) => self.integer((*whole).into(), verb),
            Value::Uint64(whole) => self.unsigned(*whole, verb),
            Value::Byte(whole) => self.unsigned((*whole).into(), verb),
            Value::Float(real) => {
                number::float(*real, verb, self.spec).map(|text| self.pad_with(text.as_bytes(), b' '))
            }
            Value::String(text) | Value::Number(text) => self.string(text, verb),
            Value::Bytes(bytes) if matches!(verb, 's' | 'q' | 'x' | 'X') => self.string(bytes, verb),
            Value::Bytes(bytes) => Some(self.list("[]byte", bytes.iter().copied().map(Value::Byte), verb, nesting)),
            Value::List(list) if self.spec.go_syntax && list.is_nil() => Some(self.typed_nil(value)),
            Value::Map(map) if self.spec.go_syntax && map.is_nil() => Some(self.typed_nil(value)),
            Value::List(list) => Some(self.list(value.type_name(), list.iter().cloned(), verb, nesting)),
            Value::Map(map) => Some(self.map(map, verb, nesting)),
            Value::Object(object) => self.object(&**object, verb, nesting),
        };
        printed.unwrap_or_else(|| self.complain(value, verb))
    }

    fn typed_nil(&mut self, value: &Value) -> Result<()> {
        self.put(&format!("{}(nil)", value.type_name()))
    }

    fn unsigned(&mut self, whole: u64, verb: char) -> Option<Result<()>> {
        if self.spec.go_syntax && verb == 'v' {
            return Printer::new(self.out, Spec { sharp: true, ..self.spec }).integer(whole.into(), 'x');
        }
        self.integer(whole.into(), verb)
    }

    fn integer(&mut self, whole: i128, verb: char) -> Option<Result<()>> {
        let c =
            || u32::try_from(whole).ok().and_then(char::from_u32).unwrap_or(char::REPLACEMENT_CHARACTER).to_string();
        Some(match verb {
            'c' => self.pad(c().as_bytes()),
            'q' => self.pad(&quote::quoted(c().as_bytes(), b'\'', self.spec.plus)),
            _ => self.pad_with(number::integer(whole, verb, self.spec)?.as_bytes(), b' '),
        })
    }

    fn string(&mut self, text: &[u8], verb: char) -> Option<Result<()>> {
        let shown = self.truncated(text);
        let verb = if verb == 'v' && self.spec.go_syntax { 'q' } else { verb };
        if matches!(verb, 'q' | 'x' | 'X')
            && let Err(error) = quote::make_room(text)
        {
            return Some(Err(error));
        }
        Some(match verb {
            'v' | 's' => self.pad(shown),
            'q' if self.spec.sharp && quote::can_be_raw(shown) => self.pad(&[b"`", shown, b"`"].concat()),
            'q' => self.pad(&quote::quoted(shown, b'"', self.spec.plus)),
            'x' => self.pad(self.hex(text).as_bytes()),
            'X' => self.pad(self.hex(text).to_ascii_uppercase().as_bytes()),
            _ => return None,
        })
    }

    fn hex(&self, bytes: &[u8]) -> String {
        let mut out = String::new();
        for (position, byte) in bytes.iter().take(self.spec.precision.unwrap_or(usize::MAX)).enumerate() {
            if self.spec.space && position > 0 {
                out.push(' ');
            }
            if self.spec.sharp && (self.spec.space || position == 0) {
                out += "0x";
            }
            out.extend([byte >> 4, byte & 15].into_iter().filter_map(|digit| char::from_digit(digit.into(), 16)));
        }
        out
    }

    /// Prints members between brackets, or in Go's syntax between braces after the type's name.
    fn enclosed<T>(
        &mut self,
        type_name: &str,
        [open, close]: [&str; 2],
        members: impl Iterator<Item = T>,
        mut print: impl FnMut(&mut Self, T) -> Result<()>,
    ) -> Result<()> {
        let [name, open, separator, close] =
            if self.spec.go_syntax { [type_name, "{", ", ", "}"] } else { ["", open, " ", close] };
        self.put(name)?;
        self.put(open)?;
        for (position, member) in members.enumerate() {
            self.put(if position > 0 { separator } else { "" })?;
            print(self, member)?;
        }
        self.put(close)
    }

    fn list(&mut self, name: &str, items: impl Iterator<Item = Value>, verb: char, nesting: Nesting) -> Result<()> {
        self.enclosed(name, ["[", "]"], items, |printer, item| printer.value(&item, verb, nesting.inside()?))
    }

    fn map(&mut self, map: &crate::Map, verb: char, nesting: Nesting) -> Result<()> {
        self.enclosed(map.go_type().name, ["map[", "]"], map.borrow().iter(), |printer, (key, value)| {
            printer.value(&Value::String(key.clone()), verb, nesting)?;
            printer.put(":")?;
            printer.value(value, verb, nesting.inside()?)
        })
    }

    fn object(&mut self, object: &dyn Object, verb: char, nesting: Nesting) -> Option<Result<()>> {
        if !self.complaining
            && !self.spec.go_syntax
            && let Some(printed) = object.text().and_then(|text| self.string(text.as_bytes(), verb))
        {
            return Some(printed);
        }
        if let Some(whole) = object.integer() {
            return self.integer(whole.into(), verb);
        }
        let name = object.type_name().trim_start_matches('*');
        let pointer = self.put(if name == object.type_name() { "" } else { "&" });
        Some(pointer.and_then(|()| {
            self.enclosed(name, ["{", "}"], object.fields().into_iter(), |printer, (name, value)| {
                if printer.spec.field_names || printer.spec.go_syntax {
                    printer.put(&format!("{name}:"))?;
                }
                printer.value(&value, verb, nesting.inside()?)
            })
        }))
    }
}
