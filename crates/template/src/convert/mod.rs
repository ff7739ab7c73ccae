//! Between values and YAML, JSON and TOML, as Helm converts them.

use serde_json::Value as Json;
use yaml::Node;

use crate::{Error, Result, Str, Value};

/// The first document of the text, as `sigs.k8s.io/yaml` reads it: YAML 1.1, with every number a `float64`.
pub fn from_yaml(text: &[u8]) -> Result<Value> {
    yaml::parse_config(text).map_err(invalid)?.map_or(Ok(Value::Nil), |node| from_node(&node))
}

/// Likewise for a document that is already parsed.
pub fn from_node(node: &Node) -> Result<Value> {
    Ok(from_json(&node.to_old_json().map_err(invalid)?, false))
}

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

/// As `sigs.k8s.io/yaml` writes it, with the last line break.
pub fn to_yaml(_value: &Value) -> Result<String> {
    Err(Error::new("values cannot be written yet"))
}

/// As Go's `json.Marshal` writes it.
pub fn to_json(value: &Value) -> Result<String> {
    to_yaml(value)
}

/// As `%v` prints it.
pub fn to_text(value: &Value) -> Result<Str> {
    to_yaml(value).map(Str::from)
}

/// A copy that shares no map with the original.
pub fn deep_copy(value: &Value) -> Result<Value> {
    to_yaml(value).map(Value::from)
}

fn invalid(error: yaml::Error) -> Error {
    Error::new(error.to_string())
}
