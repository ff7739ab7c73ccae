//! The annotations that keep the old tool off an object.

use serde_json::{Map, Value};

use super::{Predecessor, predecessors};
use crate::api::{Tool, keys};

/// Each annotation of a fence, with the tool that obeys it.
const FENCE: [(Tool, &str, &str); 4] = [
    // Flux neither writes nor deletes such an object.
    (Tool::Flux, keys::FLUX_RECONCILE, "disabled"),
    // Argo CD has no such marker. But it never finds a live hook out of sync, so it neither heals nor prunes one, and
    // a hook of an unknown phase never runs.
    (Tool::ArgoCd, keys::ARGO_HOOK, "TakenOver"),
    (Tool::ArgoCd, keys::ARGO_SYNC_OPTIONS, "Prune=false,Delete=false"),
    // This stops the deletion of an Application from cascading even where the sync options are the user's own.
    (Tool::ArgoCd, keys::HELM_RESOURCE_POLICY, "keep"),
];

fn annotation<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["annotations"][key].as_str()
}

/// Whether we set this annotation, and it still has our value.
pub fn is_fence(object: &Value, key: &str) -> bool {
    annotation(object, keys::FENCE).is_some_and(|listed| listed.split(',').any(|listed| listed == key))
        && FENCE.iter().any(|(_, known, value)| *known == key && annotation(object, key) == Some(value))
}

/// The keys of the fence that an object has.
pub(super) fn keys_on(object: &Value) -> impl Iterator<Item = &'static str> {
    FENCE.iter().map(|(_, key, _)| *key).filter(|key| is_fence(object, key))
}

/// A copy of a live object, as it would be without our fence.
pub fn without_fence(mut live: Value) -> Value {
    let ours: Vec<_> = keys_on(&live).chain([keys::FENCE, keys::TAKEN_FROM]).collect();
    if let Some(Value::Object(annotations)) = live.pointer_mut("/metadata/annotations") {
        annotations.retain(|key, _| !ours.contains(&key.as_str()));
    }
    live
}

/// Whether an object bears a tool's marks and has never been fenced.
pub fn lacks_fence(live: &Value) -> bool {
    annotation(live, keys::TAKEN_FROM).is_none()
        && Tool::ALL.iter().any(|tool| tool.detect(live, &Value::Null).is_some())
}

/// The annotations to merge into a live object so that its fence is whole, or `None` if it is or needs none. `stated`
/// gives its manifest, and `known` is what the ledger says it was taken from, which outlasts the object.
pub fn fence(live: &Value, stated: impl FnOnce() -> Value, known: &[Predecessor]) -> Option<Map<String, Value>> {
    if annotation(live, keys::TAKEN_FROM).is_none() && known.is_empty() && !lacks_fence(live) {
        return None;
    }
    let stated = stated();
    let predecessors = predecessors(live, &stated, known);
    if predecessors.is_empty() {
        return None;
    }
    let needed = FENCE.iter().filter(|(tool, key, value)| {
        predecessors.iter().any(|found| found.tool == *tool) && !is_users(live, &stated, key, value)
    });
    let mut wanted: Vec<_> = needed.map(|(_, key, value)| (*key, (*value).to_owned())).collect();
    let fence_keys: Vec<_> = wanted.iter().map(|(key, _)| *key).collect();
    wanted.push((keys::FENCE, fence_keys.join(",")));
    wanted.push((keys::TAKEN_FROM, predecessors.iter().map(Predecessor::spell).collect::<Vec<_>>().join(",")));
    wanted.retain(|(key, value)| annotation(live, key) != Some(value));
    (!wanted.is_empty()).then(|| wanted.into_iter().map(|(key, value)| (key.into(), value.into())).collect())
}

/// Whether git or a person has set the annotation, so that it must keep its value and its meaning.
fn is_users(live: &Value, stated: &Value, key: &str, fence_value: &str) -> bool {
    let set = |object| annotation(object, key).filter(|_| !is_fence(object, key));
    // Any other value than ours only switches Flux on again.
    set(stated).is_some()
        || set(live).is_some_and(|value| key != keys::FLUX_RECONCILE || value.eq_ignore_ascii_case(fence_value))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::plan::{Markers, forbids_prune, ignores_drift, recorded_predecessors};

    fn of_both_tools(annotations: Value) -> Value {
        let mut live = json!({"metadata": {"labels": {keys::FLUX_NAME: "shop", keys::FLUX_NAMESPACE: "gitops"}}});
        live["metadata"]["annotations"] = annotations;
        live["metadata"]["annotations"][keys::ARGO_TRACKING_ID] = "shop:/ConfigMap:shop/settings".into();
        live
    }

    fn fenced(mut live: Value, stated: &Value) -> Value {
        let annotations = fence(&live, || stated.clone(), &[]).unwrap();
        json_patch::merge(&mut live, &json!({"metadata": {"annotations": annotations}}));
        assert_eq!(fence(&live, || stated.clone(), &[]), None);
        live
    }

    #[test]
    fn our_fence_is_not_taken_for_a_wish() {
        let live = fenced(of_both_tools(json!({})), &Value::Null);
        assert_eq!(keys_on(&live).count(), FENCE.len());
        assert_eq!(annotation(&live, keys::TAKEN_FROM), Some("flux:gitops/shop,argocd:shop"));
        assert!(!forbids_prune(&live) && !ignores_drift(&live) && Markers::of(&live).hook.is_none());
        assert_eq!(without_fence(live), of_both_tools(json!({})));
    }

    #[test]
    fn a_wish_is_not_taken_for_our_fence() {
        let wishes = json!({keys::FLUX_RECONCILE: "disabled", keys::ARGO_SYNC_OPTIONS: "Prune=false,Delete=false"});
        let live = fenced(of_both_tools(wishes.clone()), &Value::Null);
        assert_eq!(keys_on(&live).collect::<Vec<_>>(), [keys::ARGO_HOOK, keys::HELM_RESOURCE_POLICY]);
        assert!(forbids_prune(&live) && ignores_drift(&live));

        let stated_later = json!({"metadata": {"annotations": wishes}});
        let live = fenced(fenced(of_both_tools(json!({})), &Value::Null), &stated_later);
        assert!(forbids_prune(&live) && ignores_drift(&live));
    }

    #[test]
    fn a_fence_that_was_switched_off_or_lost_comes_back() {
        let mut live = fenced(of_both_tools(json!({})), &Value::Null);
        let known = recorded_predecessors(&live);
        live["metadata"]["labels"].take();
        live["metadata"]["annotations"][keys::FLUX_RECONCILE] = "enabled".into();
        assert!(is_fence(&fenced(live, &Value::Null), keys::FLUX_RECONCILE));
        assert_eq!(fence(&json!({}), || Value::Null, &known).map(|fence| fence.len()), Some(FENCE.len() + 2));
        assert_eq!(fence(&json!({}), || Value::Null, &[]), None);
    }
}
