//! What is synced: apps of a ConfigMap, a ServiceAccount, a Service and a Deployment.

use kusync::api::keys;
use serde_json::{Value, json};

use crate::support::{Repo, config_map, deployment};

pub const PER_APP: usize = 4;
pub const OVERLAY: &str = "overlay";
/// What `/data/key` of each ConfigMap is at first.
pub const SETTING: &str = "first";
/// The image of each Deployment, once it is built.
pub const IMAGE: &str = "example.com/app:2";

pub fn app(name: &str, setting: &str, image: &str) -> [Value; PER_APP] {
    let mut workload = deployment(name, image);
    let container = json!({
        "name": "app",
        "image": image,
        "ports": [{"name": "http", "containerPort": 8080}],
        "envFrom": [{"configMapRef": {"name": name}}],
        "resources": {"requests": {"cpu": "100m", "memory": "64Mi"}},
    });
    workload["spec"]["template"]["spec"] = json!({"serviceAccountName": name, "containers": [container]});
    let ports = json!({"selector": {"app": name}, "ports": [{"name": "http", "port": 80, "targetPort": "http"}]});
    [
        config_map(name, setting),
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}}),
        json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": ports}),
        workload,
    ]
}

pub fn yaml(value: &Value) -> String {
    serde_yaml::to_string(value).unwrap()
}

/// Writes one app of a base. Only one line depends on `setting`.
pub fn write_app(repo: &Repo, base: &str, index: usize, setting: &str) {
    let documents = app(&format!("app-{index}"), setting, "example.com/app:1").map(|object| yaml(&object));
    repo.write(&format!("{base}/app-{index}.yaml"), documents.join("---\n"));
}

pub fn write_base(repo: &Repo, base: &str, objects: usize) {
    let apps = 0..objects / PER_APP;
    apps.clone().for_each(|index| write_app(repo, base, index, SETTING));
    let files: Vec<_> = apps.map(|index| format!("app-{index}.yaml")).collect();
    repo.write(&format!("{base}/kustomization.yaml"), yaml(&json!({"resources": files})));
}

/// A kustomization that sets a prefix, a namespace, a label and an image on a base beside it.
pub fn overlay(base: &str, prefix: &str, namespace: &str) -> Value {
    json!({
        "resources": [format!("../{base}")],
        "namePrefix": prefix,
        "namespace": namespace,
        "labels": [{"pairs": {"environment": "production"}}],
        "images": [{"name": "example.com/app", "newTag": "2"}],
    })
}

/// Writes `base` and [`OVERLAY`].
pub fn write(repo: &Repo, objects: usize, namespace: &str) {
    write_base(repo, "base", objects);
    repo.write(&format!("{OVERLAY}/kustomization.yaml"), yaml(&overlay("base", "prod-", namespace)));
}

/// What [`OVERLAY`] calls the objects of an app.
pub fn name(index: usize) -> String {
    format!("prod-app-{index}")
}

/// An app as it is built, with labels like a member's.
pub fn built(name: &str, namespace: &str) -> [Value; PER_APP] {
    app(name, SETTING, IMAGE).map(|mut object| {
        object["metadata"]["namespace"] = namespace.into();
        object["metadata"]["labels"] = json!({
            "environment": "production",
            keys::PART_OF: "applyset-floor-v1",
            keys::SYNC_NAME: "floor",
            keys::SYNC_NAMESPACE: namespace,
            // Keeps them out of the controller's watches, as the objects of another tool would be.
            keys::SHARD: "floor",
        });
        object
    })
}
