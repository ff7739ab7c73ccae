//! What the annotations of an object ask of us, in our words or in those of Flux, Argo CD and Helm.

mod hook;

use serde_json::Value;

pub use self::hook::{DeletePolicy, Hook, Phase};
use super::Wave;
use super::handover::is_fence;
use crate::api::keys;

/// Whether and how a manifest wants to be written.
#[derive(Clone, Debug, Default)]
pub struct Markers {
    pub apply: Apply,
    pub hook: Option<Box<Hook>>,
}

/// The values of Flux's `ssa` marker.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Apply {
    #[default]
    Override,
    /// What people add stays.
    Merge,
    /// It is created if it is absent, and otherwise only labelled.
    IfNotPresent,
    /// It is never written or deleted. Argo CD calls this the hook `Skip`.
    Ignore,
}

impl Markers {
    pub fn of(object: &Value) -> Self {
        Self { apply: Apply::of(object), hook: Hook::of(object).map(Box::new) }
    }

    /// Whether an ordinary sync applies the object.
    pub fn is_synced(&self) -> bool {
        self.apply != Apply::Ignore && self.hook.as_ref().is_none_or(|hook| hook.is_part_of_sync())
    }
}

impl Apply {
    fn of(object: &Value) -> Self {
        let says = |value| marked(object, keys::FLUX_APPLY, value);
        if says("Ignore") || hook::is_skipped(object) {
            Self::Ignore
        } else if says("IfNotPresent") {
            Self::IfNotPresent
        } else if says("Merge") {
            Self::Merge
        } else {
            Self::Override
        }
    }
}

pub(super) fn check(object: &Value) -> Result<(), String> {
    // A misspelt value would silently leave an object unprotected.
    for (key, allowed) in [
        (keys::PRUNE, ["disabled", "enabled"]),
        (keys::DRIFT, ["ignore", "correct"]),
        (keys::RECREATE, ["enabled", "disabled"]),
    ] {
        if annotation(object, key).is_some_and(|value| !allowed.contains(&value)) {
            return Err(format!("the annotation {key} must be {} or {}", allowed[0], allowed[1]));
        }
    }
    Ok(())
}

/// Whether a manifest asks to be deleted and created again when an immutable field changes. Our word wins.
pub(super) fn recreates(object: &Value) -> bool {
    match annotation(object, keys::RECREATE) {
        Some(value) => value == "enabled",
        None => {
            marked(object, keys::FLUX_FORCE, "enabled")
                || list(object, keys::ARGO_SYNC_OPTIONS).any(|option| option == "Force=true")
        }
    }
}

pub(super) fn wave(object: &Value) -> Result<Wave, String> {
    let stated = [keys::WAVE, keys::ARGO_WAVE].into_iter().find_map(|key| Some((key, annotation(object, key)?)));
    let Some((key, value)) = stated else { return Ok(Wave::default()) };
    let wave: i16 = value
        .trim()
        .parse()
        .map_err(|_| format!("the annotation {key} must be a whole number from -32768 to 32767"))?;
    Ok(Wave(wave.into()))
}

/// Whether a manifest or a live object asks never to be deleted.
pub fn forbids_prune(object: &Value) -> bool {
    let forbids = |option| matches!(option, "Prune=false" | "Prune=confirm" | "Delete=false" | "Delete=confirm");
    marked(object, keys::PRUNE, "disabled")
        || marked(object, keys::FLUX_PRUNE, "disabled")
        || marked(object, keys::FLUX_RECONCILE, "disabled")
        || marked(object, keys::HELM_RESOURCE_POLICY, "keep")
        || list(object, keys::ARGO_SYNC_OPTIONS).any(forbids)
        || Apply::of(object) == Apply::Ignore
}

/// Whether a manifest or a live object asks never to be corrected.
pub fn ignores_drift(object: &Value) -> bool {
    marked(object, keys::DRIFT, "ignore")
        || marked(object, keys::FLUX_RECONCILE, "disabled")
        || matches!(Apply::of(object), Apply::IfNotPresent | Apply::Ignore)
}

/// An annotation that the user set. Those of our fence speak to another tool, not to us.
fn annotation<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["annotations"][key].as_str().filter(|_| !is_fence(object, key))
}

/// The items of an annotation that is a list with commas.
fn list<'a>(object: &'a Value, key: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    annotation(object, key).unwrap_or("").split(',').map(str::trim).filter(|item| !item.is_empty())
}

/// Flux reads its markers from labels too, and people carry the habit over to ours.
fn marked(object: &Value, key: &str, value: &str) -> bool {
    let found = [annotation(object, key), object["metadata"]["labels"][key].as_str()];
    found.into_iter().flatten().any(|found| found.trim().eq_ignore_ascii_case(value))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    pub(super) fn annotated(pairs: &[(&str, &str)]) -> Value {
        json!({"metadata": {"annotations": pairs.iter().copied().collect::<Value>()}})
    }

    #[test]
    fn what_is_never_applied_is_never_deleted_either() {
        for marker in [(keys::FLUX_APPLY, "ignore"), (keys::ARGO_HOOK, "Skip")] {
            let object = annotated(&[marker]);
            assert!(!Markers::of(&object).is_synced() && forbids_prune(&object), "{marker:?}");
        }
    }

    #[test]
    fn force_means_recreate_unless_our_own_word_says_otherwise() {
        for marker in [(keys::FLUX_FORCE, "Enabled"), (keys::ARGO_SYNC_OPTIONS, "Replace=true, Force=true")] {
            assert!(recreates(&annotated(&[marker])), "{marker:?}");
            assert!(!recreates(&annotated(&[marker, (keys::RECREATE, "disabled")])), "{marker:?}");
        }
        assert!(!recreates(&annotated(&[(keys::ARGO_SYNC_OPTIONS, "Replace=true")])));
    }
}
