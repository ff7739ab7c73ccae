//! `-o json|yaml`, and syncs as manifests.

use serde::Serialize;
use serde_json::{Value, json};

use super::{Result, term};
use crate::api::{KustomizationSync, KustomizationSyncSpec, Source};

/// A format for other programs to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Json,
    Yaml,
}

impl Format {
    pub fn print(self, value: &impl Serialize) -> Result {
        term::data(match self {
            Self::Json => format!("{}\n", term::escape_json(&serde_json::to_string_pretty(value)?)),
            // Unlike serde_yaml, this quotes `yes` and `on`, which kubectl would read as booleans.
            Self::Yaml => yaml::to_yaml(&serde_json::to_value(value)?),
        })
    }

    /// Prints one value of a stream.
    pub fn print_next(self, value: &impl Serialize) -> Result {
        if self == Self::Yaml {
            term::data("---\n")?;
        }
        self.print(value)
    }
}

/// Objects as kubectl lists them.
pub fn list(items: &[impl Serialize]) -> Value {
    json!({"apiVersion": "v1", "kind": "List", "items": items})
}

/// A sync as one would commit it. Defaults are left out, except those that decide what is deleted or overwritten:
/// with `suspend: false` in git, for one, a parent sync would undo `kusync suspend`.
pub fn manifest_of(sync: &KustomizationSync) -> Result<Value> {
    let defaults = serde_json::to_value(KustomizationSyncSpec::new(Source::default()))?;
    let mut manifest = serde_json::to_value(sync)?;
    if let Some(Value::Object(spec)) = manifest.get_mut("spec") {
        spec.retain(|key, value| matches!(key.as_str(), "prune" | "drift") || defaults.get(key) != Some(value));
    }
    Ok(manifest)
}
