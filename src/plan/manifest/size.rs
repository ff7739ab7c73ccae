//! How much room an object takes in etcd, which a dry run never reaches.

use serde_json::Value;

use super::is_built_in;
use crate::api::ObjectRef;

/// etcd's limit on a request, unless its operator has raised it.
pub const ETCD_LIMIT: usize = 1536 * 1024;

/// The bytes that are stored for the object, at the least.
pub fn stored_size(id: &ObjectRef, object: &Value) -> usize {
    if is_built_in(&id.group) && !id.is_definition() {
        return object.as_object().into_iter().flatten().map(|(name, value)| protobuf_size(id, name, value)).sum();
    }
    let json = object.to_string();
    // Go writes each of these as an escape of six characters.
    json.len() + 5 * json.matches(['<', '>', '&']).count()
}

/// Protobuf stores no field names, and bytes as they are.
fn protobuf_size(id: &ObjectRef, name: &str, value: &Value) -> usize {
    let is_base64 = name == "binaryData" || (name == "data" && id.is("", "Secret"));
    let has_keys = matches!(name, "data" | "binaryData" | "labels" | "annotations");
    match value {
        _ if name == "fieldsV1" => value.to_string().len(),
        Value::String(text) => text.len() + 2,
        Value::Array(items) => items.iter().map(|item| protobuf_size(id, "", item)).sum(),
        Value::Object(entries) if has_keys => {
            let size = |text: &str| if is_base64 { (text.len() / 4 * 3).saturating_sub(2) } else { text.len() };
            entries.iter().map(|(key, value)| key.len() + 6 + value.as_str().map_or(0, size)).sum()
        }
        Value::Object(fields) => fields.iter().map(|(name, value)| protobuf_size(id, name, value)).sum(),
        _ => 0,
    }
}
