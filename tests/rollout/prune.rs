//! The everyday prune: when it runs, what stops it, and what it leaves.

use serde_json::json;

use crate::manifests::*;
use crate::steps::*;
use crate::support::{Admission, ClusterOptions, World, eventually, eventually_eq};

#[test]
fn an_ordinary_manifest_is_deleted_once_its_successor_is_healthy() {
    let world = World::new();
    let sync = start(&world, json!({"wait": true}), [config_map("old", "one")]);
    world.repo.remove("old.yaml");
    write(&world, ".", [deployment("new", "app:1")]);
    let commit = push(&world, &sync);
    wait_for_message(&sync, "Ready", "prune");
    sync.reconcile();
    assert!(world.exists("ConfigMap", "old"));

    run_pods(&world, &sync);
    sync.wait_applied(&commit);
    assert!(!world.exists("ConfigMap", "old"));
    assert_eq!(sync.condition("PruneHeld")["status"], "False");
    assert_eq!(world.metric("kusync_pruned_objects_total", &sync), Some(1.0));
}

#[test]
fn what_an_empty_build_held_also_waits_for_health() {
    let world = World::new();
    let sync = start(&world, json!({"wait": true}), []);
    world.repo.remove("anchor.yaml").write("README.md", "Nothing yet");
    land(&world, &sync);
    wait_held(&sync, &["ConfigMap/anchor"]);
    write(&world, ".", [deployment("new", "app:1")]);
    push(&world, &sync);
    wait_for_message(&sync, "Ready", "new");
    sync.reconcile();
    assert!(world.exists("ConfigMap", "anchor"));
    run_pods(&world, &sync);
    assert!(!world.exists("ConfigMap", "anchor"));
}

#[test]
fn a_refused_delete_blocks_nothing_else_of_its_wave_and_is_retried_after_a_restart() {
    let world = World::new();
    let sync = start(&world, json!({}), [config_map("guarded", "one"), config_map("plain", "one")]);
    world.apply(dead_webhook(&world.name));
    wait_guarded(&world, true);
    world.repo.remove("guarded.yaml").remove("plain.yaml");
    push(&world, &sync);
    assert!(sync.wait_for_reason("Ready", "PruneFailed").contains("guarded"));
    assert!(!world.exists("ConfigMap", "plain"));

    write(&world, ".", [config_map("anchor", "two")]);
    let commit = push(&world, &sync);
    eventually_eq("the next commit", "two", || value(&world, "anchor"));
    world.controller.restart();
    sync.reconcile();
    world.delete("ValidatingWebhookConfiguration", &world.name);
    sync.wait_applied(&commit);
    assert!(!world.exists("ConfigMap", "guarded"));
}

#[test]
fn a_delete_that_is_stuck_on_a_finalizer_blocks_nothing_else_of_its_wave_and_stays_in_view() {
    let world = World::new();
    let stuck = config_map("stuck", "one").with(json!({"metadata": {"finalizers": ["example.com/wait"]}}));
    let sync = start(&world, json!({"wait": true}), [stuck, config_map("plain", "one")]);
    world.repo.remove("stuck.yaml").remove("plain.yaml");
    land(&world, &sync);
    assert!(!world.exists("ConfigMap", "plain") && !is_alive(&world, "ConfigMap", "stuck"));
    write(&world, ".", [config_map("anchor", "two")]);
    land(&world, &sync);
    assert!(sync.wait_for("Ready", "True")["message"].to_string().contains("stuck is being deleted"));

    // Back in git before it has gone.
    write(&world, ".", [config_map("stuck", "two")]);
    let commit = push(&world, &sync);
    wait_for_message(&sync, "Ready", "created again");
    world.patch("ConfigMap", "stuck", json!({"metadata": {"finalizers": null}}));
    sync.wait_applied(&commit);
    assert_eq!(value(&world, "stuck"), "two");
}

#[test]
fn an_object_that_was_made_again_under_the_same_name_is_not_deleted() {
    let world = World::new();
    let sync = start(&world, json!({}), [config_map("plain", "one"), config_map("forged", "one")]);
    world.controller.kill();
    for (name, manager) in [("plain", "kubectl"), ("forged", "kusync")] {
        let labels = world.field("ConfigMap", name, "/metadata/labels");
        world.delete("ConfigMap", name);
        world.try_apply_as(manager, config_map(name, "theirs").with(json!({"metadata": {"labels": labels}}))).unwrap();
    }
    let commit = world.repo.remove("plain.yaml").remove("forged.yaml").commit();
    world.controller.start();
    sync.wait_applied(&commit);
    wait_held(&sync, &["ConfigMap/forged"]);
    assert_eq!([value(&world, "plain"), value(&world, "forged")], ["theirs", "theirs"]);
}

#[test]
fn an_object_that_is_protected_while_the_prune_is_under_way_is_kept() {
    let world = World::new();
    let sync = start(&world, json!({}), [config_map("first", "one").in_wave(1), config_map("second", "one")]);
    let api = (*world).clone();
    let _webhook = Admission::start(&world, &["configmaps"], move |review| {
        if review.operation == "DELETE" && review.name == "first" {
            api.patch("ConfigMap", "second", json!({}).annotated("kusync.dev/prune", "disabled"));
        }
        Ok(())
    });
    world.repo.remove("first.yaml").remove("second.yaml");
    land(&world, &sync);
    assert!(!world.exists("ConfigMap", "first") && is_alive(&world, "ConfigMap", "second"));
}

#[test]
fn objects_marked_in_git_or_in_the_cluster_are_kept_and_released() {
    let world = World::new();
    let in_git = config_map("in-git", "one").annotated("kusync.dev/prune", "disabled");
    let sync = start(&world, json!({}), [in_git, config_map("live", "one")]);
    world.patch_as("kubectl-annotate", "ConfigMap", "live", json!({}).annotated("kusync.dev/prune", "disabled"));
    // Neither a check for drift nor a later apply may remove the mark.
    sync.reconcile();
    write(&world, ".", [config_map("live", "two")]);
    land(&world, &sync);
    world.repo.remove("in-git.yaml").remove("live.yaml");
    land(&world, &sync);
    for name in ["in-git", "live"] {
        assert!(is_alive(&world, "ConfigMap", name) && owner(&world, "ConfigMap", name).is_null(), "{name}");
    }
    assert_eq!(sync.condition("PruneHeld")["status"], "False");
}

#[test]
fn nothing_is_deleted_or_held_until_prune_is_turned_on() {
    let world = World::new();
    let sync = start(&world, json!({"prune": false}), [config_map("old", "one"), claim("data")]);
    world.repo.remove("old.yaml").remove("data.yaml");
    let commit = land(&world, &sync);
    sync.reconcile();
    assert!(world.exists("ConfigMap", "old"));
    wait_held(&sync, &[]);

    sync.patch(json!({"prune": true}));
    sync.wait_applied(&commit);
    assert!(!world.exists("ConfigMap", "old"));
    wait_held(&sync, &["PersistentVolumeClaim/data"]);
}

#[test]
fn a_new_api_version_or_a_namespace_on_a_cluster_scoped_object_deletes_nothing() {
    let world = World::new();
    let (widgets, mark) = (Widgets::of(&world.name), world.mark());
    let cluster_role = role("ClusterRole", &world.name, json!([]));
    let objects = [widgets.definition(), widgets.widget("gear"), cluster_role.clone().in_namespace("one")];
    let sync = start(&world, json!({}), objects);
    let uids = || (uid(&world, &widgets.kind, "gear"), uid(&world, "ClusterRole", &world.name));
    let before = uids();
    let mut definition = widgets.definition();
    definition["spec"]["versions"][0]["served"] = false.into();
    let gear = widgets.widget("gear").with(json!({"apiVersion": format!("{}/v2", widgets.group)}));
    write(&world, ".", [definition, gear, cluster_role.clone().in_namespace("two")]);
    land(&world, &sync);
    write(&world, ".", [cluster_role]);
    land(&world, &sync);
    sync.reconcile();
    sync.wait_ready();
    assert_eq!((uids(), written(&world, mark, "delete")), (before, vec![]));
}

#[test]
fn a_kind_that_turns_out_to_be_cluster_scoped_leaves_nothing_to_prune() {
    let world = World::new();
    let widgets = Widgets::of(&world.name);
    let commit = world.repo.write("gear.yaml", widgets.widget("gear")).commit();
    let sync = world.sync(json!({}));
    wait_for_message(&sync, "Ready", "install its CRD");
    world.apply(widgets.definition().with(json!({"spec": {"scope": "Cluster"}})));
    sync.wait_applied(&commit);
    assert!(world.exists(&widgets.kind, "gear"));
}

#[test]
fn a_kind_whose_crd_serves_no_version_is_remembered_until_the_crd_is_gone() {
    let world = World::new();
    let widgets = Widgets::of(&world.name);
    world.apply(widgets.definition());
    let sync = start(&world, json!({}), [widgets.widget("gear")]);
    let mut hidden = widgets.definition();
    (0..2).for_each(|index| hidden["spec"]["versions"][index]["served"] = false.into());
    world.apply(hidden);
    let path = format!("/apis/{}/v2/widgets", widgets.group);
    eventually("the kind to be hidden", || world.request("GET", &path, "application/json", &json!(null)).is_err());
    world.repo.remove("gear.yaml");
    let commit = push(&world, &sync);
    assert!(sync.wait_for_reason("Ready", "PruneFailed").contains("gear"));
    world.apply(widgets.definition());
    sync.wait_applied(&commit);
    assert!(!world.exists(&widgets.kind, "gear"));
}

/// On a cluster of its own, since no Namespace can be deleted while a group is down.
#[test]
fn a_group_that_does_not_answer_is_not_forgotten_and_other_kinds_go_on() {
    let world = World::private(ClusterOptions { controller_manager: false, ..ClusterOptions::default() });
    world.controller.start();
    let widgets = Widgets::of(&world.name);
    world.apply(widgets.definition());
    let objects = [widgets.widget("staying"), widgets.widget("leaving"), config_map("old", "one"), namespace("empty")];
    let sync = start(&world, json!({}), objects);
    let services = ["v1", "v2"].map(|version| format!("{version}.{}", widgets.group));
    let labels = json!({"kube-aggregator.kubernetes.io/automanaged": null});
    let spec = json!({"service": {"namespace": world.name, "name": "nobody"}, "insecureSkipTLSVerify": true});
    for name in &services {
        world.patch("APIService", name, json!({"metadata": {"labels": labels}, "spec": spec}));
    }
    eventually("discovery to be stale", || {
        world.request("GET", "/apis", "application/json", &json!(null)).unwrap().to_string().matches("Stale").count()
            == 2
    });

    world.repo.remove("leaving.yaml").remove("old.yaml").remove("empty.yaml");
    write(&world, ".", [config_map("anchor", "two")]);
    let commit = push(&world, &sync);
    assert!(sync.wait_for_reason("Ready", "PruneFailed").contains("leaving"));
    assert!(value(&world, "anchor") == "two" && !world.exists("ConfigMap", "old"));
    assert!(wait_held(&sync, &["Namespace/empty"])[0].contains(&widgets.group));
    world.controller.restart();
    sync.reconcile();
    assert!(sync.get()["metadata"]["annotations"].to_string().contains(&widgets.kind));

    // The API server registers the CRD's versions again.
    services.iter().for_each(|name| world.delete("APIService", name));
    sync.wait_applied(&commit);
    assert!(!world.exists(&widgets.kind, "leaving") && world.exists(&widgets.kind, "staying"));
    wait_deleted(&world, "Namespace", "empty");
}

#[test]
fn deleting_an_old_object_by_hand_frees_what_its_successor_needs() {
    let world = World::new();
    let sync = start(&world, json!({}), [service("old", &[80])]);
    let address = world.field("Service", "old", "/spec/clusterIP");
    write(&world, ".", [service("new", &[80]).with(json!({"spec": {"clusterIP": address}}))]);
    world.repo.remove("old.yaml");
    let commit = push(&world, &sync);
    wait_for_message(&sync, "Ready", "already allocated");
    world.delete("Service", "old");
    sync.wait_applied(&commit);
    assert!(world.exists("Service", "new") && !world.exists("Service", "old"));
}

#[test]
fn an_object_that_the_account_could_never_write_leaves_nothing_to_prune() {
    let world = World::new();
    write(&world, ".", [config_map("anchor", "one"), config_map("trespasser", "one").in_namespace(&world.name)]);
    world.repo.commit();
    let sync = world.sync_in(&tenant_admin(&world), "app", json!({}));
    sync.wait_for_reason("Ready", "Forbidden");
    world.repo.remove("trespasser.yaml");
    land(&world, &sync);
    assert_eq!(sync.get()["metadata"]["annotations"]["applyset.kubernetes.io/additional-namespaces"], "");
}

#[test]
fn a_finished_prune_and_a_standing_hold_cost_no_requests() {
    let world = World::new();
    let team = world.within(&format!("{}-team", world.name));
    write(&world, "old", [namespace(&team.namespace), claim("data")]);
    let sync = start(&world, json!({}), []);
    team.apply(config_map("theirs", "one"));
    world.repo.remove("old");
    land(&world, &sync);
    sync.wait_for("PruneHeld", "True");
    eventually("three polls of git without a request", || {
        let (mark, polls) = (world.mark(), world.repo.requests().len());
        eventually("three polls", || world.repo.requests().len() >= polls + 3);
        world.requests_since(mark).iter().all(|request| request.verb == "watch")
    });
}
