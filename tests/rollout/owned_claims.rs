//! Objects whose deletion would have the garbage collector delete a volume.

use serde_json::{Value, json};

use crate::manifests::*;
use crate::steps::*;
use crate::support::World;

fn owned_by(object: Value, owner: &Value) -> Value {
    let metadata = &owner["metadata"];
    let reference = json!({
        "apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": metadata["name"], "uid": metadata["uid"],
    });
    object.with(json!({"metadata": {"ownerReferences": [reference]}}))
}

#[test]
fn an_object_that_owns_a_claim_at_any_depth_is_held_until_it_is_approved() {
    let world = World::new();
    let widgets = Widgets::of(&world.name);
    write(&world, "databases", ["near", "far", "set", "stateless"].map(|name| widgets.widget(name)));
    write(&world, "databases", (0..30).map(|number| config_map(&format!("plain-{number}"), "one")));
    let sync = start(&world, json!({}), [widgets.definition()]);

    // What an operator would make.
    let widget = |name| world.get(&widgets.kind, name);
    world.apply(owned_by(claim("near-data"), &widget("near")));
    let instance = world.apply(owned_by(widgets.widget("instance"), &widget("far")));
    let settings = world.apply(owned_by(config_map("between", "one"), &instance));
    world.apply(owned_by(claim("far-data"), &settings));
    let policy = json!({"spec": {"replicas": 0, "persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"}}});
    world.apply(owned_by(stateful_set("nodes").with(policy), &widget("set")));
    world.apply(owned_by(stateful_set("keeps-claims"), &widget("stateless")));

    let mark = world.mark();
    world.repo.remove("databases");
    let commit = land(&world, &sync);
    let reasons = wait_held(&sync, &["Widget/far", "Widget/near", "Widget/set"]);
    for (reason, data) in reasons.iter().zip(["far-data", "near-data", "nodes"]) {
        assert!(reason.contains(data), "{reason}");
    }
    wait_deleted(&world, &widgets.kind, "stateless");
    assert!(is_alive(&world, "PersistentVolumeClaim", "far-data"));
    let lists = world.requests_since(mark).into_iter().filter(|request| request.verb == "list").count();
    assert!(lists < 20, "{lists} lists for 34 objects");

    approve(&sync, &commit);
    wait_deleted(&world, &widgets.kind, "far");
}

#[test]
fn a_tenant_that_may_not_see_claims_still_prunes() {
    let world = World::new();
    let tenant = world.tenant("tenant");
    tenant.apply(role("Role", "maps", json!([{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["*"]}])));
    tenant.apply(binding("maps", "Role", "maps", &tenant.namespace));
    write(&world, ".", [config_map("stays", "one"), config_map("goes", "one")]);
    let commit = world.repo.commit();
    let sync = world.sync_in(&tenant, "app", json!({}));
    sync.wait_applied(&commit);
    world.repo.remove("goes.yaml");
    land(&world, &sync);
    wait_deleted(&tenant, "ConfigMap", "goes");
}
