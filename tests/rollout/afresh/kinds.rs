//! The kinds that are drawn from, and the choices that a manifest of each can make.

use serde::Deserialize;
use serde_json::Value;

#[derive(Clone, Deserialize)]
pub struct Kind {
    pub base: Value,
    #[serde(default)]
    pub choices: Vec<Choice>,
    /// The pointer to its Pod template.
    template: Option<String>,
}

/// Merge patches for the value at a pointer, of which a manifest has at most one.
#[derive(Clone, Deserialize)]
pub struct Choice {
    #[serde(default)]
    pub at: String,
    pub options: Vec<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Table {
    every_kind: Vec<Choice>,
    template: Vec<Choice>,
    kinds: Vec<Kind>,
    gadget_definition: Value,
}

static TABLE: std::sync::LazyLock<Table> =
    std::sync::LazyLock::new(|| serde_yaml::from_str(include_str!("kinds.yaml")).unwrap());

pub fn all() -> Vec<Kind> {
    let complete = |mut kind: Kind| {
        if let Some(template) = &kind.template {
            let placed = |choice: &Choice| Choice { at: format!("{template}{}", choice.at), ..choice.clone() };
            kind.choices.extend(TABLE.template.iter().map(placed));
        }
        kind.choices.extend(TABLE.every_kind.iter().cloned());
        kind
    };
    TABLE.kinds.iter().cloned().map(complete).collect()
}

pub fn gadget_definition() -> Value {
    TABLE.gadget_definition.clone()
}
