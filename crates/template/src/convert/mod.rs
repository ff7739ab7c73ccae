//! Between values and YAML, JSON and TOML, as Helm converts them.

mod json_reader;
mod json_writer;
mod toml;
mod yaml_reader;
mod yaml_writer;

use base64::Engine;
use serde_json::Value as Json;

pub(crate) use self::json_reader::parse_json;
pub(crate) use self::json_writer::{JsonLayout, write_json};
pub(crate) use self::toml::{from_toml, to_toml};
pub(crate) use self::yaml_reader::read_yaml;
pub use self::yaml_reader::{from_node, from_yaml};
pub(crate) use self::yaml_writer::to_pretty_yaml;
pub use self::yaml_writer::to_yaml;
pub use crate::format::to_text;
use crate::limits::{self, Nesting};
use crate::{Error, List, Map, Result, Value};

/// Whole numbers become `int64` if `integers` is set, as in Kubernetes objects, and otherwise `float64`.
pub fn from_json(json: &Json, integers: bool) -> Value {
    match json {
        Json::Null => Value::Nil,
        Json::Bool(value) => Value::Bool(*value),
        Json::Number(number) if integers && let Some(whole) = number.as_i64() => Value::Int64(whole),
        Json::Number(number) => Value::Float(number.as_f64().unwrap_or_default()),
        Json::String(text) => text.as_str().into(),
        Json::Array(items) => Value::List(items.iter().map(|item| from_json(item, integers)).collect()),
        Json::Object(fields) => {
            Value::Map(fields.iter().map(|(key, value)| (key.as_str(), from_json(value, integers))).collect())
        }
    }
}

/// As Go's `json.Marshal` writes it.
pub fn to_json(value: &Value) -> Result<String> {
    write_json(value, JsonLayout::Compact)
}

/// A copy that shares no map with the original.
pub fn deep_copy(value: &Value) -> Result<Value> {
    copy(value, Nesting::default())
}

fn copy(value: &Value, nesting: Nesting) -> Result<Value> {
    limits::reserve(0)?;
    let member = |value: &Value| copy(value, nesting.inside()?);
    Ok(match value {
        Value::List(list) if !list.is_empty() => {
            List::typed(list.go_type(), list.iter().map(member).collect::<Result<_>>()?).into()
        }
        Value::Map(map) if !map.is_nil() => {
            let entries = map.borrow();
            let copied = entries.iter().map(|(key, value)| Ok((key.clone(), member(value)?)));
            copied.collect::<Result<Map>>()?.with_type(map.go_type()).into()
        }
        _ => value.clone(),
    })
}

/// What Go's JSON encoder writes in place of the value, if that is something else.
fn json_substitute(value: &Value) -> Option<Value> {
    match value {
        Value::List(list) if list.is_nil() => Some(Value::Nil),
        Value::Map(map) if map.is_nil() => Some(Value::Nil),
        Value::Bytes(bytes) => Some(base64::engine::general_purpose::STANDARD.encode(bytes).into()),
        Value::Object(object) => object.integer().map(Value::Int64).or_else(|| object.json_value()),
        _ => None,
    }
}

/// A value that is a number or a boolean, as JSON writes it.
fn json_scalar(value: &Value) -> Result<String> {
    match value {
        Value::Nil => Ok("null".to_owned()),
        Value::Float(real) if real.is_finite() => Ok(yaml::format_json_float(*real)),
        Value::Float(_) => Err(Error::new("JSON has no infinity or NaN")),
        _ => Ok(to_text(value)?.to_string()),
    }
}
