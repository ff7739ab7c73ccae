//! The namespace that an owner asks to have created. It is no member: several owners can share it, and none prunes it.

use k8s_openapi::api::core::v1::Namespace;
use serde_json::json;

use super::scope::Scope;
use crate::api::ObjectRef;
use crate::cluster::{Effect, Resource};

/// Creates the namespace if it is missing. If that fails, the writes into it say that it does not exist.
pub(super) async fn ensure(scope: &Scope, name: &str) {
    let namespaces = Resource::of::<Namespace>();
    // An account that is confined to the namespace may not be allowed to read it.
    if let Ok(Some(_)) = scope.cluster.api.get(&namespaces, &ObjectRef::new("", "Namespace", "", name)).await {
        return;
    }
    match scope.api.create(&namespaces, "", &json!({"metadata": {"name": name}}), Effect::Write).await {
        Err(error) if !error.is_conflict() => tracing::warn!(namespace = name, %error, "cannot create the namespace"),
        _ => {}
    }
}
