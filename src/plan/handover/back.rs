//! Gives an object back to the tool that it was taken from.

use json_patch::jsonptr::PointerBuf;
use serde_json::{Value, json};

use super::{fence, recorded_predecessors};
use crate::api::{Tool, keys};
use crate::plan::{FieldSet, Labelled, Owner, labelled};

const OUR_MANAGERS: [&str; 2] = [keys::FIELD_MANAGER, keys::FENCE_MANAGER];

/// The entry of the managed fields that ours become.
#[derive(Clone, Copy)]
pub struct Heir {
    pub manager: &'static str,
    pub operation: &'static str,
}

impl From<Tool> for Heir {
    fn from(tool: Tool) -> Self {
        match tool {
            // Flux makes the entry of this name its own.
            Tool::Flux => Self { manager: "before-first-apply", operation: "Update" },
            Tool::ArgoCd => Self { manager: "argocd-controller", operation: "Apply" },
        }
    }
}

/// The JSON patch that lifts the fence and leaves no label or managed fields of ours, or `None` if the object is not
/// ours to give. What we applied goes to the tool that the fence names, and to `heir` where there is no fence.
pub fn hand_back(live: &Value, owner: &Owner, heir: impl Into<Heir>) -> Option<Value> {
    let recorded = recorded_predecessors(live);
    match labelled(live, owner) {
        Labelled::Us => {}
        // It was fenced, and its turn to be applied never came.
        Labelled::Nobody if !recorded.is_empty() => {}
        _ => return None,
    }
    let metadata = &live["metadata"];
    // On a sync the label chooses its shard.
    let labels = owner.labels().map(|(key, _)| key).into_iter();
    let labels = labels.filter(|key| *key != keys::SHARD || live["kind"] != "KustomizationSync");
    let annotations = fence::keys_on(live).chain([keys::FENCE, keys::TAKEN_FROM]);
    let marks = labels.map(|key| ("labels", key)).chain(annotations.map(|key| ("annotations", key)));
    let removals = marks.filter(|(field, key)| !metadata[field][key].is_null()).map(
        |(field, key)| json!({"op": "remove", "path": PointerBuf::from_tokens(["metadata", field, key]).as_str()}),
    );
    let entries = bequeath(live, recorded.first().map_or(heir.into(), |predecessor| predecessor.tool.into()));
    let replacements = [("managedFields", entries.into()), ("resourceVersion", metadata["resourceVersion"].clone())]
        .map(|(field, value): (_, Value)| json!({"op": "add", "path": format!("/metadata/{field}"), "value": value}));
    Some(removals.chain(replacements).collect())
}

/// The managed fields, with ours under a name whose fields the tool removes once they leave git.
fn bequeath(live: &Value, Heir { manager, operation }: Heir) -> Vec<Value> {
    let is_ours = |entry: &Value| OUR_MANAGERS.iter().any(|ours| entry["manager"] == *ours);
    let is_heirs = |entry: &Value| entry["manager"] == manager && entry["operation"] == operation;
    let entries = live["metadata"]["managedFields"].as_array().into_iter().flatten().cloned();
    let (mut merged, mut others): (Vec<_>, Vec<_>) =
        entries.partition(|entry| entry["subresource"].is_null() && (is_ours(entry) || is_heirs(entry)));
    merged.retain(|entry| entry["manager"] != keys::FENCE_MANAGER);
    // Paths belong to an API version, and our apply has most of them.
    merged.sort_by_key(|entry| !(is_ours(entry) && entry["operation"] == "Apply"));
    if let Some(first) = merged.first() {
        let fields = FieldSet(merged.iter().flat_map(|entry| FieldSet::parse(&entry["fieldsV1"]).0).collect());
        let mut entry = first.clone();
        json_patch::merge(&mut entry, &json!({"manager": manager, "operation": operation}));
        entry["fieldsV1"] = fields.to_json();
        others.push(entry);
    }
    // The API server takes an empty list to mean no change, and one empty entry to mean none.
    if others.is_empty() { vec![json!({})] } else { others }
}
