//! Namespaces and CRDs, whose deletion takes other objects along.

use serde_json::json;

use crate::manifests::*;
use crate::steps::*;
use crate::support::{Api, TestSync, World, eventually};

/// Syncs a new Namespace, as `team/NAME.yaml`, with these objects in it.
fn with_namespace(world: &World, objects: impl IntoIterator<Item = serde_json::Value>) -> (TestSync, Api) {
    let team = world.within(&format!("{}-team", world.name));
    write(world, "team", objects.into_iter().map(|object| object.in_namespace(&team.namespace)));
    write(world, "team", [namespace(&team.namespace)]);
    (start(world, json!({}), []), team)
}

fn held_namespace(team: &Api) -> String {
    format!("Namespace/{}", team.namespace)
}

#[test]
fn a_namespace_goes_with_our_objects_and_what_kubernetes_made_for_them() {
    let world = World::new();
    let (sync, team) = with_namespace(&world, [deployment("web", "app:1"), service("web-service", &[80])]);
    eventually("Kubernetes to fill the namespace", || {
        ["Pod", "Endpoints", "EndpointSlice", "ConfigMap", "ServiceAccount", "Event"]
            .iter()
            .all(|kind| !team.list(kind).is_empty())
    });
    team.apply(config_map("istio-ca-root-cert", "injected"));
    world.repo.remove("team");
    land(&world, &sync);
    assert!(!is_alive(&world, "Namespace", &team.namespace));
    assert_eq!(sync.condition("PruneHeld")["status"], "False");
}

#[test]
fn a_namespace_is_held_for_as_long_as_someone_else_lives_in_it() {
    let world = World::new();
    let (sync, team) = with_namespace(&world, [config_map("ours", "one")]);
    team.apply(config_map("theirs", "one"));
    team.secret("password", &[("key", "one")]);
    world.repo.remove("team");
    land(&world, &sync);
    assert!(wait_held(&sync, &[&held_namespace(&team)])[0].contains("theirs"));
    assert!(!team.exists("ConfigMap", "ours"));

    team.delete("ConfigMap", "theirs");
    wait_for_message(&sync, "PruneHeld", "password");
    team.delete("Secret", "password");
    wait_deleted(&world, "Namespace", &team.namespace);
    sync.wait_for("PruneHeld", "False");
}

#[test]
fn a_namespace_is_held_with_what_is_held_or_kept_in_it() {
    let world = World::new();
    let kept = config_map("kept", "one").annotated("kusync.dev/prune", "disabled");
    let (sync, team) = with_namespace(&world, [claim("data"), kept]);
    world.repo.remove("team");
    let commit = land(&world, &sync);
    assert!(wait_held(&sync, &[&held_namespace(&team), "PersistentVolumeClaim/data"])[0].contains("kept"));
    team.delete("ConfigMap", "kept");
    wait_for_message(&sync, "PruneHeld", "would also delete PersistentVolumeClaim");
    approve(&sync, &commit);
    wait_deleted(&world, "Namespace", &team.namespace);
}

#[test]
fn an_empty_build_does_not_hide_who_else_lives_in_a_namespace() {
    let world = World::new();
    let (sync, team) = with_namespace(&world, [config_map("ours", "one")]);
    team.apply(config_map("theirs", "one"));
    world.repo.remove("team").remove("anchor.yaml").write("README.md", "Nothing");
    land(&world, &sync);
    assert!(wait_held(&sync, &["ConfigMap/anchor", "ConfigMap/ours", &held_namespace(&team)])[2].contains("theirs"));
}

#[test]
fn no_approval_deletes_a_namespace_or_crd_that_git_still_has_objects_in() {
    let world = World::new();
    let widgets = Widgets::of(&world.name);
    write(&world, ".", [widgets.definition(), widgets.widget("gear"), claim("data")]);
    let (sync, team) = with_namespace(&world, [config_map("wanted", "one")]);
    world
        .repo
        .remove(&format!("team/{}.yaml", team.namespace))
        .remove(&format!("{}.yaml", widgets.name))
        .remove("data.yaml");
    let commit = land(&world, &sync);
    let definition = format!("CustomResourceDefinition/{}", widgets.name);
    wait_held(&sync, &[&definition, &held_namespace(&team), "PersistentVolumeClaim/data"]);
    approve(&sync, &commit);
    wait_deleted(&world, "PersistentVolumeClaim", "data");
    let reasons = wait_held(&sync, &[&definition, &held_namespace(&team)]);
    assert!(reasons[0].contains("gear") && reasons[1].contains("wanted"), "{reasons:?}");
    assert!(is_alive(&world, "Namespace", &team.namespace) && is_alive(&world, &widgets.kind, "gear"));
}

#[test]
fn a_namespace_waits_for_an_object_in_it_whose_delete_is_refused() {
    let world = World::new();
    let (sync, team) = with_namespace(&world, [config_map("guarded", "one")]);
    world.apply(dead_webhook(&team.namespace));
    wait_guarded(&team, true);
    world.repo.remove("team");
    let commit = push(&world, &sync);
    sync.wait_for_reason("Ready", "PruneFailed");
    assert!(is_alive(&world, "Namespace", &team.namespace));
    world.delete("ValidatingWebhookConfiguration", &team.namespace);
    sync.wait_applied(&commit);
    assert!(!is_alive(&world, "Namespace", &team.namespace));
}

#[test]
fn a_namespace_that_the_account_cannot_see_into_is_held() {
    let world = World::new();
    let (tenant, team) = (tenant_admin(&world), format!("{}-team", world.name));
    let rules = json!([{"apiGroups": [""], "resources": ["namespaces"], "resourceNames": [team], "verbs": ["*"]}]);
    world.apply(role("ClusterRole", &team, rules));
    world.apply(binding(&team, "ClusterRole", &team, &tenant.namespace).with(json!({"kind": "ClusterRoleBinding"})));
    write(&world, ".", [namespace(&team), config_map("anchor", "one")]);
    let commit = world.repo.commit();
    let sync = world.sync_in(&tenant, "app", json!({}));
    sync.wait_applied(&commit);
    world.repo.remove(&format!("{team}.yaml"));
    let commit = land(&world, &sync);
    assert!(wait_held(&sync, &[&format!("Namespace/{team}")])[0].contains("cannot be seen"));
    approve(&sync, &commit);
    wait_deleted(&world, "Namespace", &team);
}

#[test]
fn a_crd_is_held_while_it_has_instances_that_do_not_go_with_it() {
    let world = World::new();
    let (widgets, tenant) = (Widgets::of(&world.name), world.tenant("other"));
    write(&world, "operator", [widgets.definition(), widgets.widget("ours")]);
    let sync = start(&world, json!({}), []);
    tenant.apply(widgets.widget("theirs"));
    world.repo.remove("operator");
    let commit = land(&world, &sync);
    assert!(wait_held(&sync, &[&format!("CustomResourceDefinition/{}", widgets.name)])[0].contains("theirs"));
    assert!(!world.exists(&widgets.kind, "ours") && tenant.exists(&widgets.kind, "theirs"));
    approve(&sync, &commit);
    wait_deleted(&world, "CustomResourceDefinition", &widgets.name);
}
