//! How an original is stopped, so that it writes nothing and deleting it leaves its objects.

use serde_json::{Value, json};

use super::tool::Subject;

/// With this finalizer, which can have a suffix, deleting an Application deletes its objects.
const CASCADE: &str = "resources-finalizer.argocd.argoproj.io";
/// Argo CD's controller passes over an Application with this annotation.
pub const SKIP: &str = "argocd.argoproj.io/skip-reconcile";

fn finalizers(metadata: &Value) -> impl Iterator<Item = &str> {
    metadata["finalizers"].as_array().into_iter().flatten().filter_map(Value::as_str)
}

pub fn cascades(metadata: &Value) -> bool {
    finalizers(metadata).any(|name| name.starts_with(CASCADE))
}

/// For a merge patch. It is null if there are none, since a parent Application never finds an empty list in sync.
pub fn other_finalizers(metadata: &Value) -> Value {
    let others: Vec<_> = finalizers(metadata).filter(|name| !name.starts_with(CASCADE)).collect();
    if others.is_empty() { Value::Null } else { others.into() }
}

pub fn stop(subject: Subject, object: &mut Value) {
    let change = match subject {
        Subject::Kustomization | Subject::HelmRelease => json!({"spec": {"suspend": true}}),
        Subject::Application => for_application(object),
        Subject::ApplicationSet => {
            let template = for_application(&object["spec"]["template"]);
            json!({"spec": {"syncPolicy": {"preserveResourcesOnDeletion": true}, "template": template}})
        }
    };
    json_patch::merge(object, &change);
}

fn for_application(application: &Value) -> Value {
    let mut change = json!({"metadata": {"annotations": {SKIP: "true"}}});
    if cascades(&application["metadata"]) {
        change["metadata"]["finalizers"] = other_finalizers(&application["metadata"]);
    }
    let policy = &application["spec"]["syncPolicy"];
    if policy.get("automated").is_some() {
        let has_more = policy.as_object().is_some_and(|policy| policy.len() > 1);
        change["spec"]["syncPolicy"] = if has_more { json!({"automated": null}) } else { Value::Null };
    }
    change
}

pub fn is_stopped(subject: Subject, object: &Value) -> bool {
    let mut stopped = object.clone();
    stop(subject, &mut stopped);
    stopped == *object
}
