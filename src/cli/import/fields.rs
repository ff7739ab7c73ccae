//! Reads an original field by field, so that whatever is left can be named.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::cli::{Context, Result};

/// What is still unread of a part of the original.
pub struct Fields {
    path: String,
    value: Value,
    /// What was inside a field that has been taken, and has no place in the type that it was taken as.
    unknown: Vec<String>,
}

impl Fields {
    pub fn new(path: impl Into<String>, value: Value) -> Self {
        Self { path: path.into(), value, unknown: Vec::new() }
    }

    pub fn name(&self, field: &str) -> String {
        format!("{}.{field}", self.path)
    }

    /// Removes a field, given with dots. An empty value counts as absent, as it does in Go.
    pub fn take<T: DeserializeOwned + Serialize>(&mut self, field: &str) -> Result<Option<T>> {
        let value = field.split('.').try_fold(&mut self.value, |value, key| value.get_mut(key)).map(Value::take);
        let Some(value) = value.filter(|value| !value.is_null() && value != "") else { return Ok(None) };
        let taken = T::deserialize(&value).context(self.name(field))?;
        self.unknown.extend(lost(self.name(field), &value, &serde_json::to_value(&taken)?));
        Ok(Some(taken))
    }

    pub fn take_or_default<T: DeserializeOwned + Serialize + Default>(&mut self, field: &str) -> Result<T> {
        Ok(self.take(field)?.unwrap_or_default())
    }

    /// Removes a list of objects.
    pub fn take_each(&mut self, field: &str) -> Result<Vec<Self>> {
        let items: Vec<Value> = self.take_or_default(field)?;
        Ok(items.into_iter().map(|item| Self::new(self.name(field), item)).collect())
    }

    /// Removes a field and tells whether it asked for anything.
    pub fn discard(&mut self, field: &str) -> bool {
        self.take::<Value>(field).ok().flatten().is_some_and(|value| !asked(String::new(), &value).is_empty())
    }

    /// The paths of all that nothing has taken. Even `false` counts, since an unknown field may default to `true`.
    pub fn unread(self) -> Vec<String> {
        leaves(self.path, &self.value).into_iter().map(|(path, _)| path).chain(self.unknown).collect()
    }
}

/// The values in `value` that are not empty, with their paths. A list counts as one value.
fn leaves(path: String, value: &Value) -> Vec<(String, &Value)> {
    match value {
        Value::Object(map) => map.iter().flat_map(|(key, value)| leaves(format!("{path}.{key}"), value)).collect(),
        Value::Null => Vec::new(),
        Value::String(text) if text.is_empty() => Vec::new(),
        Value::Array(items) if items.is_empty() => Vec::new(),
        _ => vec![(path, value)],
    }
}

/// The paths of those that are not `false` either.
fn asked(path: String, value: &Value) -> Vec<String> {
    leaves(path, value).into_iter().filter(|(_, value)| **value != false).map(|(path, _)| path).collect()
}

/// The paths of what `given` asks for and `kept` has no field for.
fn lost(path: String, given: &Value, kept: &Value) -> Vec<String> {
    match (given, kept) {
        (_, Value::Null) => asked(path, given),
        (Value::Object(fields), _) => {
            fields.iter().flat_map(|(key, value)| lost(format!("{path}.{key}"), value, &kept[key])).collect()
        }
        (Value::Array(given), Value::Array(kept)) => {
            given.iter().zip(kept).flat_map(|(given, kept)| lost(path.clone(), given, kept)).collect()
        }
        _ => Vec::new(),
    }
}
