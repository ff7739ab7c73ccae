//! What a trip through JSON leaves of a tree. kustomize makes such trips in the middle of a build, and the text and
//! quoting that come back decide what later patches and replacements do.

use std::borrow::Cow;

use compact_str::ToCompactString;

use super::quoting::Traits;
use super::value::format_json_float;
use super::{Error, Node, Scalar, Style, Tag, Value, format_float, order};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Trip {
    /// Written as YAML, converted to JSON, decoded with every number a float, and written as YAML again.
    Patched,
    /// The same, for a value that was read as YAML 1.1, whose keys become strings.
    PatchValue,
    /// Decoded directly, written as JSON, and read as YAML.
    ListItem,
}

impl Node {
    /// As an object is after a JSON patch.
    pub fn reencode_as_patched(&mut self) -> Result<(), Error> {
        reencode(self, Trip::Patched, true, false)
    }

    /// As the value of a JSON patch's operation is once it is in the object.
    pub fn reencode_as_patch_value(&mut self) -> Result<(), Error> {
        reencode(self, Trip::PatchValue, true, false)
    }

    /// As an item of a `List` object is once it stands alone.
    pub fn reencode_as_list_item(&mut self) -> Result<(), Error> {
        reencode(self, Trip::ListItem, false, false)
    }
}

fn reencode(node: &mut Node, trip: Trip, outermost: bool, flow: bool) -> Result<(), Error> {
    let becomes_flow = trip == Trip::ListItem || node.is_empty();
    match node {
        Node::Scalar(scalar) => reencode_scalar(scalar, trip, flow)?,
        Node::List(list) => {
            let flow = std::mem::replace(&mut list.flow, becomes_flow) || flow;
            list.items.iter_mut().try_for_each(|item| reencode(item, trip, false, flow))?;
        }
        Node::Map(map) => {
            let flow = std::mem::replace(&mut map.flow, becomes_flow) || flow;
            for (key, value) in &mut map.entries {
                if trip == Trip::PatchValue {
                    key.text = key.old_key()?;
                } else if !outermost {
                    key.check_key(flow)?;
                }
                (key.tag, key.style) = (Tag::Str, string_style(&key.text, trip));
                reencode(value, trip, false, flow)?;
            }
            if trip == Trip::PatchValue {
                map.sort_keeping_last();
            } else if !map.entries.is_sorted_by(|a, b| a.0.text < b.0.text) {
                order::sorted(map, str::cmp)?;
                map.entries.sort_by(|a, b| a.0.text.cmp(&b.0.text));
            }
        }
    }
    Ok(())
}

impl Scalar {
    /// As go-yaml v3 writes the value that it has read from this: `0x1F` is 31, and a string has no needless quotes.
    pub fn as_go_value(&self) -> Self {
        match self.direct_value() {
            _ if self.tag == Tag::Binary => self.clone(),
            Ok(Value::Str(text)) if self.tag == Tag::Timestamp => Self::plain(text),
            Ok(Value::Str(text)) => Self::string(&*text).styled(string_style(&text, Trip::Patched)),
            Ok(Value::Null) => Self::plain("null"),
            Ok(Value::Float(number)) => Self::plain(format_float(number)),
            Ok(value) => Self::plain(value.to_text()),
            Err(_) => self.clone(),
        }
    }

    /// A key as a string, after YAML 1.1 has typed it: `on` becomes `true`.
    pub fn old_key(&self) -> Result<compact_str::CompactString, Error> {
        Ok(match self.old_value()? {
            Value::Null => return Err(Error::new(self.line, "a key is null; quote it")),
            value => value.to_text().into(),
        })
    }
}

impl Value<'_> {
    /// The value where Go's YAML library needs a string.
    pub fn to_text(&self) -> Cow<'_, str> {
        match self {
            Value::Null => Cow::Borrowed(""),
            Value::Bool(value) => Cow::Owned(value.to_string()),
            Value::Int(value) => Cow::Owned(value.to_string()),
            // Go rounds to single precision here.
            Value::Float(value) => Cow::Owned(format_float((*value as f32).to_string().parse().unwrap_or(*value))),
            Value::Str(text) => Cow::Borrowed(text),
        }
    }
}

fn reencode_scalar(scalar: &mut Scalar, trip: Trip, flow: bool) -> Result<(), Error> {
    let value = match trip {
        Trip::Patched => scalar.value(flow)?,
        Trip::PatchValue => scalar.old_value()?,
        Trip::ListItem => scalar.direct_value()?,
    };
    let (text, string) = match value {
        Value::Str(Cow::Borrowed(_)) => (None, true),
        Value::Str(Cow::Owned(text)) => (Some(text.into()), true),
        Value::Null => (Some("null".into()), false),
        Value::Bool(value) => (Some(value.to_compact_string()), false),
        Value::Int(value) if trip == Trip::ListItem || value.abs() < 1_000_000 => {
            (Some(value.to_compact_string()), false)
        }
        Value::Int(value) => (Some(format_float(value as f64).into()), false),
        Value::Float(value) if trip == Trip::ListItem => (Some(format_json_float(value).into()), false),
        Value::Float(value) => (Some(format_float(value).into()), false),
    };
    let text = text.unwrap_or_else(|| std::mem::take(&mut scalar.text));
    let style = if string { string_style(&text, trip) } else { Style::Plain };
    let typed = if string { Scalar::string(text) } else { Scalar::plain(text) };
    *scalar = Scalar { style, line: scalar.line, ..typed };
    Ok(())
}

fn string_style(text: &str, trip: Trip) -> Style {
    match (trip, Traits::of(text)) {
        (Trip::ListItem, _) => Style::Double,
        (_, traits) if traits.block_in_v3() && text.contains('\n') => Style::Literal,
        (_, traits) => traits.style(text),
    }
}
