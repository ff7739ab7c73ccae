//! What kubectl accepts is applied, and what it would refuse is explained.

use serde_json::{Value, json};

use crate::manifests::*;
use crate::steps::*;
use crate::support::{Admission, World, eventually, eventually_eq, root, run};

const POD: &str = "/spec/template/spec";

fn web(image: &str, pod: Value, container: Value) -> Value {
    let mut web = deployment("web", image).with(json!({"spec": {"replicas": 0, "template": {"spec": pod}}}));
    json_patch::merge(&mut web["spec"]["template"]["spec"]["containers"][0], &container);
    web
}

fn pod(world: &World, pointer: &str) -> Value {
    world.field("Deployment", "web", &format!("{POD}{pointer}"))
}

#[test]
fn aliases_and_defaults_follow_their_source_in_one_revision_even_under_a_full_quota() {
    let world = World::new();
    let first = web("app:latest", json!({"serviceAccountName": "old"}), json!({}));
    // An earlier tool that updates owns the defaults as well.
    let url = format!("{}?fieldManager=helm", world.path("Deployment", ""));
    world.request("POST", &url, "application/json", &first).unwrap();
    let sync = start(&world, json!({}), [first]);
    world.apply(object("v1", "ResourceQuota", "full").with(json!({"spec": {"hard": {"count/deployments.apps": 1}}})));
    eventually("the quota", || world.field("ResourceQuota", "full", "/status/used").is_object());
    let generation = || world.field("Deployment", "web", "/metadata/generation").as_u64().unwrap();
    let before = generation();

    write(&world, ".", [web("app:1", json!({}), json!({}))]);
    land(&world, &sync);
    assert_eq!([pod(&world, "/serviceAccountName"), pod(&world, "/serviceAccount")], [Value::Null, Value::Null]);
    assert_eq!(pod(&world, "/containers/0/imagePullPolicy"), "IfNotPresent");
    assert_eq!(generation(), before + 1);

    let mark = world.mark();
    write(&world, ".", [web("app:2", json!({}), json!({}))]);
    land(&world, &sync);
    eventually_eq("what a new tag costs", ["get", "patch"], || {
        let requests = world.requests_since(mark).into_iter().filter(|request| request.resource == "deployments");
        requests.map(|request| request.verb).collect::<Vec<_>>()
    });
}

#[test]
fn nulls_and_repeated_keys_are_applied_and_watched_for_drift() {
    let world = World::new();
    let env = |values: &[&str]| values.iter().map(|value| json!({"name": "A", "value": value})).collect::<Value>();
    let ports = json!([{"containerPort": 80, "name": "http"}, {"containerPort": 80, "name": "metrics"}]);
    let mut manifest = web("app:1", json!({}), json!({"env": env(&["one", "two"]), "ports": ports}));
    manifest["spec"]["template"]["spec"]["containers"][0]["resources"] =
        json!({"limits": {"cpu": null, "memory": "1Gi"}});
    let sync = start(&world, json!({}), [manifest.clone()]);
    assert_eq!(pod(&world, "/containers/0/resources/limits"), json!({"memory": "1Gi"}));
    assert_eq!(pod(&world, "/containers/0/env"), env(&["two"]));
    let names = || [0, 1].map(|index| pod(&world, &format!("/containers/0/ports/{index}/name")));
    assert_eq!(names(), ["http", "metrics"]);

    let first_port = format!("{POD}/containers/0/ports/0");
    let rename = json!({"op": "replace", "path": format!("{first_port}/name"), "value": "edited"});
    for edit in [rename, json!({"op": "remove", "path": first_port})] {
        world.patch_as("kubectl-edit", "Deployment", "web", json!([edit]));
        eventually_eq("the ports", ["http", "metrics"], names);
    }

    let containers = manifest["spec"]["template"]["spec"]["containers"].as_array_mut().unwrap();
    containers.push(json!({"name": "app", "image": "twin:1"}));
    write(&world, ".", [manifest]);
    push(&world, &sync);
    assert!(sync.wait_for_reason("Ready", "ApplyFailed").contains("Duplicate value"));
}

#[test]
fn managed_fields_in_a_dropped_version_stop_nothing_and_stay_with_their_owners() {
    let world = World::new();
    let widgets = Widgets::of(&world.name);
    let mut definition = widgets.definition();
    definition["spec"]["versions"].as_array_mut().unwrap().iter_mut().for_each(|version| {
        version["schema"]["openAPIV3Schema"]["properties"]["spec"]["x-kubernetes-preserve-unknown-fields"] =
            true.into();
    });
    world.apply(definition.clone());
    let old = |name| widgets.widget(name).with(json!({"apiVersion": format!("{}/v2", widgets.group)}));
    let sync =
        start(&world, json!({}), [old("ours").with(json!({"spec": {"dropped": true}})), widgets.widget("shared")]);
    let theirs = old("shared").with(json!({"spec": {"size": null, "theirs": true}}));
    world.try_apply_as("operator", theirs.clone()).unwrap();
    definition["spec"]["versions"].as_array_mut().unwrap().pop();
    world.apply(definition);
    let probe =
        format!("{}?dryRun=All&fieldManager=probe", world.path(&widgets.kind, "shared").replace("/v2/", "/v1/"));
    eventually("the version to be gone", || {
        world.request("PATCH", &probe, "application/apply-patch+yaml", &widgets.widget("shared")).is_err()
    });

    write(&world, ".", ["ours", "shared"].map(|name| widgets.widget(name).with(json!({"spec": {"size": 2}}))));
    land(&world, &sync);
    let get = |name| {
        let path = world.path(&widgets.kind, name).replace("/v2/", "/v1/");
        world.request("GET", &path, "application/json", &Value::Null).unwrap()
    };
    assert_eq!(
        [&get("ours")["spec"], &get("shared")["spec"]],
        [&json!({"size": 2}), &json!({"size": 2, "theirs": true})]
    );
    let managers = get("shared")["metadata"]["managedFields"].to_string();
    assert!(managers.contains("operator") && !managers.contains("/v2"), "{managers}");
}

#[test]
fn a_change_that_admission_refuses_in_place_is_recreated_but_a_freeze_is_respected() {
    let world = World::new();
    let sync = start(&world, json!({}), ["fixed", "frozen"].map(|name| config_map(name, "one")));
    let uids = ["fixed", "frozen"].map(|name| uid(&world, "ConfigMap", name));
    let _webhook = Admission::start(&world, &["configmaps"], |review| {
        let is_change = review.object["data"] != review.old_object["data"];
        match (review.operation.as_str(), review.name.as_str()) {
            ("UPDATE", "fixed") if is_change => Err("keep it as it is".into()),
            ("UPDATE", "frozen") => Err("not today".into()),
            ("CREATE", _) if !review.object["metadata"]["resourceVersion"].is_null() => Err("no version yet".into()),
            _ => Ok(()),
        }
    });
    write(&world, ".", [config_map("fixed", "two")]);
    push(&world, &sync);
    assert!(wait_for_message(&sync, "Ready", "kusync.dev/recreate").contains("keep it as it is"));

    write(&world, ".", [config_map("fixed", "two").recreatable()]);
    land(&world, &sync);
    assert!(uid(&world, "ConfigMap", "fixed") != uids[0] && value(&world, "fixed") == "two");

    write(&world, ".", [config_map("frozen", "two").recreatable()]);
    push(&world, &sync);
    wait_for_message(&sync, "Ready", "not today");
    assert_eq!(uid(&world, "ConfigMap", "frozen"), uids[1]);
}

#[test]
fn a_service_is_not_recreated_for_a_port_that_another_has() {
    let world = World::new();
    let exposed = |name| service(name, &[80]).with(json!({"spec": {"type": "NodePort"}})).recreatable();
    let taken = world.apply(exposed("other"))["spec"]["ports"][0]["nodePort"].take();
    let sync = start(&world, json!({}), [exposed("web")]);
    let original = uid(&world, "Service", "web");
    write(&world, ".", [exposed("web").with(json!({"spec": {"ports": [{"port": 80, "nodePort": taken}]}}))]);
    push(&world, &sync);
    wait_for_message(&sync, "Ready", "already allocated");
    assert_eq!(uid(&world, "Service", "web"), original);
}

#[test]
fn the_preflight_names_an_object_too_large_for_etcd_and_a_number_that_needs_quotes() {
    let world = World::new();
    let widgets = Widgets::of(&world.name);
    let mut definition = widgets.definition();
    definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["text"] = json!({"type": "string"});
    let sized = |bytes: usize| widgets.widget("large").with(json!({"text": "x".repeat(bytes)}));
    let sync = start(&world, json!({}), [definition, sized(1_500_000)]);
    write(&world, ".", [sized(1_600_000), config_map("anchor", "two")]);
    push(&world, &sync);
    assert!(wait_for_message(&sync, "Ready", "etcd").contains("large.yaml"));
    assert_eq!(value(&world, "anchor"), "one");

    write(&world, ".", [sized(1)]);
    world.repo.write("ports.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ports\ndata:\n  http: 8080\n");
    push(&world, &sync);
    let message = wait_for_message(&sync, "Ready", "data.http must be a string; quote it");
    assert!(message.contains("ports.yaml:6") && !message.contains("valueUnstructured"), "{message}");
}

#[test]
fn the_advice_for_a_kind_that_admin_does_not_cover_works_as_given() {
    let world = World::new();
    let (tenant, widgets) = (tenant_admin(&world), Widgets::of(&world.name));
    world.apply(widgets.definition());
    let class = object("scheduling.k8s.io/v1", "PriorityClass", &world.name).with(json!({"value": 1}));
    write(&world, ".", [widgets.widget("custom"), object("v1", "ResourceQuota", "quota"), class]);
    let commit = world.repo.commit();
    let sync = world.sync_in(&tenant, "app", json!({}));
    let message = wait_for_message(&sync, "Ready", "--resource=widget.");
    assert!(!message.contains("--clusterrole=admin"), "{message}");
    let command = message.split_once("run: ").unwrap().1;
    run(world.command("/bin/sh").env("PATH", root().join(".tools/bin")).args(["-c", command]));
    sync.wait_applied(&commit);
}

#[test]
fn another_writers_field_gives_way_if_the_server_names_it_and_is_never_a_reason_to_recreate() {
    let world = World::new();
    let budget = |spec| object("policy/v1", "PodDisruptionBudget", "budget").with(json!({"spec": spec})).recreatable();
    let balanced = service("web", &[80]).with(json!({"spec": {"type": "LoadBalancer"}}));
    let sync = start(&world, json!({}), [balanced, budget(json!({}))]);
    world.patch_as("a-firewall", "Service", "web", json!({"spec": {"loadBalancerSourceRanges": ["10.0.0.0/8"]}}));
    world.patch_as("an-operator", "PodDisruptionBudget", "budget", json!({"spec": {"minAvailable": 1}}));
    let original = uid(&world, "PodDisruptionBudget", "budget");
    write(&world, ".", [service("web", &[80])]);
    land(&world, &sync);
    assert_eq!(world.field("Service", "web", "/spec/type"), "ClusterIP");

    write(&world, ".", [budget(json!({"maxUnavailable": 1}))]);
    push(&world, &sync);
    wait_for_message(&sync, "Ready", "minAvailable");
    assert_eq!(uid(&world, "PodDisruptionBudget", "budget"), original);
}

#[test]
fn a_null_that_we_once_applied_and_that_was_filled_in_for_good_is_no_drift() {
    let world = World::new();
    let _default_class = Admission::start(&world, &["persistentvolumeclaims"], |review| {
        if review.operation == "CREATE" {
            review.object["spec"]["storageClassName"] = "standard".into();
        }
        Ok(())
    });
    let mut data = claim("data");
    data["spec"]["storageClassName"] = Value::Null;
    let sync = start(&world, json!({}), [data]);
    let ours = "/metadata/managedFields/0/fieldsV1/f:spec/f:storageClassName";
    world.patch("PersistentVolumeClaim", "data", json!([{"op": "add", "path": ours, "value": {}}]));
    let mark = world.mark();
    sync.reconcile();
    assert_eq!(sync.condition("Drifted")["status"], "False");
    assert!(world.member_writes_since(mark).is_empty());
}
