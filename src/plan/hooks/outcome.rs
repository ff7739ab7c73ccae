//! When the object of a hook has done its work.

use serde_json::Value;

use crate::api::{ObjectRef, keys};
use crate::plan::{Health, health};

/// Whether objects of its kind run and end, as opposed to serving others that do.
pub fn runs_to_an_end(id: &ObjectRef) -> bool {
    id.is("batch", "Job") || id.is("", "Pod") || id.is("argoproj.io", "Workflow")
}

pub fn is_hook(live: &Value) -> bool {
    let annotations = &live["metadata"]["annotations"];
    // The fence against Argo CD passes a member off as a hook.
    let is_fenced = annotations[keys::FENCE].is_string();
    annotations[keys::HELM_HOOK].is_string() || (annotations[keys::ARGO_HOOK].is_string() && !is_fenced)
}

/// For a kind that [`runs_to_an_end`], `Current` means that it has ended well. A Pod that is ready has not.
pub fn hook_health(id: &ObjectRef, live: &Value) -> Health {
    if id.is("batch", "Job") {
        return match health(&id.group, &id.kind, live) {
            Health::Dormant(why) => Health::InProgress(why),
            other => other,
        };
    }
    match live["status"]["phase"].as_str() {
        Some("Succeeded") => Health::Current,
        Some("Failed" | "Error") => Health::Failed("it ended in failure".into()),
        _ => Health::waiting("not complete"),
    }
}
