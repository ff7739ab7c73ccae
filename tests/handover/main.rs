//! Taking objects over from Flux and Argo CD in any order, giving them back, and those tools' markers.

#[path = "../support/mod.rs"]
pub mod support;

mod argocd;
mod flux;
mod markers;
mod rules;

use kusync::api::keys;
use serde_json::{Value, json};
use support::{World, kusync_binary, run};

fn merged(mut base: Value, patch: Value) -> Value {
    json_patch::merge(&mut base, &patch);
    base
}

fn annotated(object: Value, key: &str, value: &str) -> Value {
    merged(object, json!({"metadata": {"annotations": {key: value}}}))
}

/// What `kusync import` gives for one original in the cluster, with the sync made for the world's controller.
fn import(world: &World, args: &[&str]) -> Vec<Value> {
    let mut command = world.command(kusync_binary());
    command.arg("import").args(args).args(["-o", "json", "--sync-namespace", &world.name]);
    let mut list: Value = serde_json::from_str(&run(&mut command)).unwrap();
    let for_test =
        json!({"metadata": {"labels": {keys::SHARD: world.name}}, "spec": {"interval": "1s", "wait": false}});
    json_patch::merge(&mut list["items"][0], &for_test);
    serde_json::from_value(list["items"].take()).unwrap()
}

#[track_caller]
fn assert_no_trace_of_ours(object: &Value) {
    let metadata = &object["metadata"];
    let marks = json!([metadata["labels"], metadata["annotations"], metadata["managedFields"]]).to_string();
    for trace in ["kusync", keys::PART_OF, keys::FLUX_RECONCILE, keys::ARGO_HOOK, keys::HELM_RESOURCE_POLICY] {
        assert!(!marks.contains(trace), "{trace} in {marks}");
    }
}
