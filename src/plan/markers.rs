//! What the annotations of an object ask of us, in our words or in those of Flux, Argo CD and Helm.

use serde_json::Value;

use super::Wave;
use crate::api::keys;

/// How a manifest wants to be written.
#[derive(Clone, Debug, Default)]
pub struct Markers {}

impl Markers {
    pub fn of(_object: &Value) -> Self {
        Self {}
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

pub(super) fn recreates(object: &Value) -> bool {
    annotation(object, keys::RECREATE) == Some("enabled")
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

fn annotation<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["annotations"][key].as_str()
}

/// Flux reads its markers from labels too, and people carry the habit over to ours.
fn marked(object: &Value, key: &str, values: &[&str]) -> bool {
    let found = ["annotations", "labels"].into_iter().filter_map(|field| object["metadata"][field][key].as_str());
    found.into_iter().any(|found| values.iter().any(|value| found.eq_ignore_ascii_case(value)))
}

/// Whether a manifest or a live object asks never to be deleted, in our words, Flux's or Argo CD's.
pub fn forbids_prune(object: &Value) -> bool {
    let mut options = annotation(object, keys::ARGO_SYNC_OPTIONS).unwrap_or("").split(',');
    marked(object, keys::PRUNE, &["disabled"])
        || marked(object, keys::FLUX_PRUNE, &["disabled"])
        || marked(object, keys::FLUX_RECONCILE, &["disabled"])
        || options.any(|option| matches!(option.trim(), "Prune=false" | "Prune=confirm" | "Delete=false"))
}

/// Whether a manifest or a live object asks never to be corrected, in our words or Flux's.
pub fn ignores_drift(object: &Value) -> bool {
    marked(object, keys::DRIFT, &["ignore"])
        || marked(object, keys::FLUX_RECONCILE, &["disabled"])
        || marked(object, keys::FLUX_APPLY, &["IfNotPresent", "Ignore"])
}
