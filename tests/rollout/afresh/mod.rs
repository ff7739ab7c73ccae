//! After a commit from one manifest to another, the object equals what creating the second afresh gives.
//!
//! Each seed draws one such pair. `KUSYNC_SEEDS=0..2000` runs more of them.

mod kinds;
mod pairs;

use std::ops::Range;

use serde_json::{Value, json};

use self::pairs::{Pair, as_kubectl_reads};
use crate::steps::{push, start};
use crate::support::{Api, ClusterOptions, TestSync, World, eventually};

/// The seeds that share a sync and its two commits.
const BATCH: usize = 250;
const THEIRS: &str = "example.com/theirs";

fn seeds() -> Range<u64> {
    let range = std::env::var("KUSYNC_SEEDS").unwrap_or("0..150".into());
    let (first, end) = range.split_once("..").expect("KUSYNC_SEEDS is a range, such as 0..2000");
    first.parse().unwrap()..end.parse().unwrap()
}

#[test]
fn a_changed_object_equals_one_created_afresh() {
    // Without the controller manager, nothing but kusync writes the objects.
    let world = World::private(ClusterOptions { controller_manager: false, ..ClusterOptions::default() });
    world.controller.start();
    world.apply(kinds::gadget_definition());
    let empty = world.tenant("empty");
    let seeds: Vec<_> = seeds().collect();
    let mut faults = Vec::new();
    for batch in seeds.chunks(BATCH) {
        let pairs: Vec<_> = batch.iter().map(|seed| Pair::draw(*seed, &empty)).collect();
        faults.extend(run(&world, &pairs));
    }
    assert!(faults.is_empty(), "{} of {} seeds fail:\n{}", faults.len(), seeds.len(), faults.join("\n\n"));
}

fn run(world: &World, pairs: &[Pair]) -> Vec<String> {
    let sync = start(world, json!({"interval": "1h", "prune": false}), []);
    commit(world, &sync, pairs, |pair| &pair.before);
    let kept_uids: Vec<_> = pairs.iter().map(|pair| prepare(world, pair)).collect();
    commit(world, &sync, pairs, |pair| &pair.after);
    let mut faults: Vec<_> = pairs.iter().zip(kept_uids).filter_map(|(pair, uid)| fault(world, pair, uid)).collect();

    let mark = world.mark();
    sync.reconcile();
    faults.extend(world.member_writes_since(mark).iter().map(|write| format!("{} was written again", write.name)));
    let drifted = ["drift", "lastCorrectedDrift"].map(|list| sync.status()[list].take());
    faults.extend(drifted.iter().filter_map(Value::as_array).flatten().map(|found| format!("false drift: {found}")));
    sync.delete();
    world.repo.remove("objects.yaml");
    faults
}

fn commit(world: &World, sync: &TestSync, pairs: &[Pair], side: fn(&Pair) -> &Value) {
    let objects: Vec<_> = pairs.iter().map(|pair| side(pair).to_string()).collect();
    world.repo.write("objects.yaml", objects.join("\n---\n"));
    let commit = push(world, sync);
    eventually("the commit to be applied", || {
        let synced = sync.condition("Synced");
        if let Some(message) = synced["message"].as_str().filter(|_| synced["reason"] == "ApplyFailed") {
            let named = pairs.iter().filter(|pair| message.contains(&format!("/seed-{} ", pair.seed)));
            panic!("{}", named.map(|pair| pair.report(message)).collect::<Vec<_>>().join("\n"));
        }
        sync.status()["lastAppliedRevision"].as_str().is_some_and(|revision| revision.ends_with(&commit))
    });
}

/// Has another tool annotate the object. Gives its uid if `kubectl replace` could make the change in place.
fn prepare(api: &Api, pair: &Pair) -> Option<Value> {
    let path = pairs::path(api, &pair.after, true);
    let mut theirs = json!({"apiVersion": pair.before["apiVersion"], "kind": pair.before["kind"]});
    theirs["metadata"] = json!({"name": pair.before["metadata"]["name"], "annotations": {THEIRS: "kept"}});
    let patch = format!("{}?fieldManager=another-tool", pairs::path(api, &pair.before, true));
    let live = api.request("PATCH", &patch, "application/merge-patch+json", &theirs).unwrap();
    let mut replacement = as_kubectl_reads(&pair.after);
    replacement["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"].clone();
    let replaced = api.request("PUT", &format!("{path}?dryRun=All"), "application/json", &replacement);
    // It accepts this one, but leaves the Service headless.
    let needs_an_address = live["spec"]["clusterIP"] == "None" && pair.fresh["spec"]["clusterIP"] != "None";
    (replaced.is_ok() && !needs_an_address).then(|| live["metadata"]["uid"].clone())
}

fn fault(api: &Api, pair: &Pair, kept_uid: Option<Value>) -> Option<String> {
    let live = api.request("GET", &pairs::path(api, &pair.after, true), "application/json", &Value::Null).unwrap();
    let differences = json_patch::diff(&comparable(&live), &comparable(&pair.fresh));
    let fault = if !differences.0.is_empty() {
        format!("to equal a fresh one, it needs {differences}")
    } else if live["metadata"]["uid"] != *kept_uid.as_ref()? {
        "it was replaced without need".into()
    } else if live["metadata"]["annotations"][THEIRS] != "kept" {
        "it lost another tool's annotation".into()
    } else {
        return None;
    };
    Some(pair.report(&fault))
}

/// The object without what the cluster allocates and what marks it as someone's.
fn comparable(object: &Value) -> Value {
    let mut object = object.clone();
    object["status"].take();
    let [labels, annotations] = ["labels", "annotations"].map(|field| {
        let mut entries = object["metadata"][field].as_object().cloned().unwrap_or_default();
        entries.retain(|key, _| key.starts_with("drawn"));
        entries
    });
    object["metadata"] = json!({"labels": labels, "annotations": annotations});
    forget_allocated(&mut object);
    object
}

fn forget_allocated(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            let is_allocated =
                |name: &str| name.ends_with("controller-uid") || name.to_lowercase().ends_with("nodeport");
            fields.retain(|name, value| {
                !is_allocated(name) && name != "clusterIPs" && (name != "clusterIP" || value == "None")
            });
            fields.values_mut().for_each(forget_allocated);
        }
        Value::Array(items) => items.iter_mut().for_each(forget_allocated),
        _ => {}
    }
}
