//! What the API server and its controllers do to an object is not drift.

use kusync::api::keys;
use serde_json::json;

use crate::manifests::{object, service, web, with};
use crate::scene::Scene;
use crate::support::{World, config_map, eventually, eventually_eq};

#[test]
fn normalised_defaulted_and_empty_values_are_written_once() {
    let resources = json!({"requests": {"cpu": 0.5, "memory": "2048Mi"}, "limits": {"cpu": "1000m"}});
    let container = json!({"resources": resources, "ports": [{"containerPort": 80}], "env": [], "args": []});
    let mut deployment = with(web(container), json!({"metadata": {"annotations": {}}, "status": {}}));
    deployment["spec"]["template"]["metadata"]["creationTimestamp"] = json!(null);
    deployment["spec"]["template"]["spec"]["hostNetwork"] = json!(false);
    let claim = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1024Mi"}}});
    let templates = json!([{"metadata": {"name": "data"}, "spec": claim}]);
    let stateful = with(web(json!({})), json!({"kind": "StatefulSet", "spec": {"volumeClaimTemplates": templates}}));
    let policy = json!({"spec": {"podSelector": {}, "ingress": [], "egress": [{"ports": [{"port": 53}]}]}});
    let scene = Scene::new(&[
        deployment,
        stateful,
        with(service(), json!({"spec": {"type": "NodePort", "clusterIP": ""}})),
        object("networking.k8s.io/v1", "NetworkPolicy", "closed", policy),
        object("v1", "Secret", "token", json!({"stringData": {"token": "text", "empty": ""}})),
        object("v1", "ResourceQuota", "quota", json!({"spec": {"hard": {"pods": 1000}}})),
    ]);
    for kind in ["Deployment", "StatefulSet"] {
        eventually("the workload's controller", || scene.field(kind, "web", "/status/observedGeneration").is_number());
    }
    scene.assert_never_drifted();
    scene.controller.restart();
    scene.assert_never_drifted();
}

#[test]
fn an_aggregated_role_keeps_the_rules_that_it_is_given() {
    let world = World::new();
    let (name, labels) = (world.name.clone(), json!({"aggregate-to": world.name}));
    let role = |name: &str, fields| object("rbac.authorization.k8s.io/v1", "ClusterRole", name, fields);
    let rules = json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]);
    let whole =
        role(&name, json!({"aggregationRule": {"clusterRoleSelectors": [{"matchLabels": labels}]}, "rules": []}));
    let part = role(&format!("{name}-part"), json!({"metadata": {"labels": labels}, "rules": rules}));
    let scene = Scene::within(world, &[whole, part], json!({}));
    eventually_eq("the aggregated rules", rules, || scene.field("ClusterRole", &name, "/rules"));
    scene.assert_never_drifted();
}

#[test]
fn a_placeholder_bundle_is_left_to_the_injector() {
    let world = World::new();
    let (kind, name) = ("ValidatingWebhookConfiguration", world.name.clone());
    let configuration = |timeout: u32| {
        let webhook = json!({
            "name": "idle.example.com",
            "clientConfig": {"url": "https://127.0.0.1/", "caBundle": "Cg=="},
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "timeoutSeconds": timeout,
        });
        object("admissionregistration.k8s.io/v1", kind, &name, json!({"webhooks": [webhook]}))
    };
    let scene = Scene::within(world, &[configuration(5)], json!({}));
    let (pointer, bundle) = ("/webhooks/0/clientConfig/caBundle", "LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCg==");
    scene.patch_as("cainjector", kind, &name, json!([{"op": "replace", "path": pointer, "value": bundle}]));
    scene.assert_never_drifted();
    scene.commit(&[configuration(6)]);
    assert_eq!(scene.field(kind, &name, pointer), bundle);
}

#[test]
fn what_the_control_plane_maintains_is_left_to_it_even_if_an_export_states_it() {
    let exported = json!({"metadata": {"annotations": {keys::DEPLOYMENT_REVISION: "7"}}});
    let spec =
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}, "volumeName": ""});
    let claim = object("v1", "PersistentVolumeClaim", "data", json!({"spec": spec}));
    let scene = Scene::new(&[with(web(json!({})), exported), claim]);
    scene.patch_as("a-binder", "PersistentVolumeClaim", "data", json!({"spec": {"volumeName": "disk"}}));
    eventually_eq("the revision", "1", || {
        scene.get("Deployment", "web")["metadata"]["annotations"][keys::DEPLOYMENT_REVISION].take()
    });
    scene.assert_never_drifted();
}

#[test]
fn a_status_that_keeps_changing_costs_no_request() {
    let scene = Scene::new(&[service(), config_map("last", "git")]);
    scene.sync.reconcile();
    let mark = scene.mark();
    for count in 0..50 {
        let condition = json!({
            "type": "Busy", "status": "True", "reason": "Counting", "message": count.to_string(),
            "lastTransitionTime": "2020-01-01T00:00:00Z",
        });
        scene.set_status("Service", "web", json!({"conditions": [condition]}));
    }
    scene.patch("ConfigMap", "last", json!({"data": {"key": "hand"}}));
    scene.corrected("data.key");
    let mut requests = scene.requests_since(mark);
    requests.retain(|request| request.name != "last" && request.resource != "events" && request.verb != "watch");
    // The one status write that tells of the correction may not be in the log yet.
    assert!(
        requests.len() <= 1 && requests.iter().all(|request| request.resource == "kustomizationsyncs/status"),
        "{requests:#?}"
    );
}

#[test]
fn a_workload_is_not_checked_when_only_its_status_changes() {
    let scene = Scene::new(&[web(json!({})), config_map("last", "git")]);
    eventually_eq("the Deployment's Pods", 1, || scene.field("Deployment", "web", "/status/updatedReplicas"));
    scene.sync.reconcile();
    let mark = scene.mark();
    for count in 1..=30 {
        scene.set_status("Deployment", "web", json!({"collisionCount": count}));
    }
    scene.patch("ConfigMap", "last", json!({"data": {"key": "hand"}}));
    scene.corrected("data.key");
    assert!(
        scene.requests_since(mark).iter().all(|request| request.resource != "deployments" || request.verb == "watch")
    );
}
