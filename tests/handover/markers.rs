//! What the annotations of Flux, Argo CD and Helm ask for.

use kusync::api::keys;
use serde_json::{Value, json};

use crate::support::{World, config_map, eventually, eventually_eq};
use crate::{annotated, merged};

const NEVER_SYNCED: [(&str, &str, &str); 8] = [
    ("uninstall", keys::HELM_HOOK, "pre-delete"),
    ("tidy", keys::HELM_HOOK, "post-delete, post-rollback,pre-rollback"),
    ("probe", keys::HELM_HOOK, "test"),
    ("alarm", keys::ARGO_HOOK, "SyncFail"),
    ("backup", keys::ARGO_HOOK, "PreDelete,PostDelete"),
    ("skipped", keys::ARGO_HOOK, "Skip"),
    ("ignored", keys::FLUX_APPLY, "Ignore"),
    ("ignored-too", keys::FLUX_APPLY, "ignore"),
];

fn write(world: &World, name: &str, key: &str, value: &str) {
    world.repo.write(&format!("{name}.yaml"), annotated(config_map(name, "one"), key, value));
}

#[test]
fn what_belongs_to_no_ordinary_sync_is_never_created() {
    let world = World::new();
    NEVER_SYNCED.iter().for_each(|(name, key, value)| write(&world, name, key, value));
    write(&world, "mixed", keys::HELM_HOOK, "pre-delete,pre-install");
    let commit = world.repo.commit();
    world.sync(json!({})).wait_applied(&commit);
    for (name, ..) in NEVER_SYNCED {
        assert!(!world.exists("ConfigMap", name), "{name}");
    }
    assert!(world.exists("ConfigMap", "mixed"));
}

#[test]
fn a_member_is_released_once_it_is_ignored_or_if_helm_would_keep_it_but_a_hook_is_removed() {
    let world = World::new();
    for name in ["stays", "uninstall", "skipped", "ignored"] {
        write(&world, name, "plain", "yes");
    }
    write(&world, "kept", keys::HELM_RESOURCE_POLICY, "keep");
    let commit = world.repo.commit();
    let sync = world.sync(json!({}));
    sync.wait_applied(&commit);

    NEVER_SYNCED.iter().for_each(|(name, key, value)| write(&world, name, key, value));
    sync.wait_applied(&world.repo.remove("kept.yaml").commit());
    eventually("the prune", || !world.exists("ConfigMap", "uninstall"));
    for name in ["skipped", "ignored", "kept"] {
        eventually(name, || world.get("ConfigMap", name)["metadata"]["labels"][keys::PART_OF].is_null());
    }
}

#[test]
fn if_not_present_is_created_when_absent_and_otherwise_only_labelled() {
    let world = World::new();
    let secret = |name: &str, text: &str| {
        let secret =
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {"key": text}});
        annotated(secret, keys::FLUX_APPLY, "IfNotPresent")
    };
    let value = |name| world.field("Secret", name, "/data/key");
    let commit =
        |text| world.repo.write("a.yaml", secret("filled", text)).write("b.yaml", secret("new", text)).commit();
    world.try_apply_as("kustomize-controller", secret("filled", "one")).unwrap();
    world.patch_as("operator", "Secret", "filled", json!({"data": {"key": "cmVhbA=="}}));
    let first = commit("one");
    let sync = world.sync(json!({}));
    sync.wait_applied(&first);
    sync.wait_applied(&commit("two"));
    assert_eq!([value("filled"), value("new")], ["cmVhbA==", "b25l"]);
    assert_eq!(world.get("Secret", "filled")["metadata"]["labels"][keys::SYNC_NAME], "app");

    world.delete("Secret", "new");
    eventually_eq("the absent Secret", "dHdv", || value("new"));
    world.repo.remove("a.yaml").commit();
    eventually("the prune", || !world.exists("Secret", "filled"));
}

#[test]
fn merge_keeps_additions_and_force_recreates() {
    let world = World::new();
    let forces = [("flux", keys::FLUX_FORCE, "enabled"), ("argo", keys::ARGO_SYNC_OPTIONS, "Force=true,Replace=true")];
    let commit = |text| {
        for (name, key, value) in forces {
            let frozen = merged(config_map(name, text), json!({"immutable": true}));
            world.repo.write(&format!("{name}.yaml"), annotated(frozen, key, value));
        }
        world.repo.commit()
    };
    write(&world, "merged", keys::FLUX_APPLY, "Merge");
    let first = commit("one");
    let sync = world.sync(json!({}));
    sync.wait_applied(&first);
    world.patch_as("kubectl-edit", "ConfigMap", "merged", json!({"data": {"key": "edited", "added": "x"}}));
    eventually_eq("the correction", json!({"key": "one", "added": "x"}), || {
        world.field("ConfigMap", "merged", "/data")
    });
    sync.wait_applied(&commit("two"));
    assert_eq!(forces.map(|(name, ..)| world.field("ConfigMap", name, "/data/key")), ["two"; 2].map(Value::from));
}
