//! Sets, through a real API server and real git.

#[path = "../support/mod.rs"]
pub mod support;

mod commands;
mod forges;
mod generators;
mod moves;
mod pull_requests;
mod removals;
mod steps;

use kusync::api::keys;
use serde_json::{Value, json};
use support::{World, config_map, eventually, eventually_eq};

const SET: &str = "KustomizationSyncSet";
const SYNC: &str = "KustomizationSync";

/// The set `apps` of a world.
struct TestSet<'a>(&'a World);

/// `spec` is a merge patch over a set with one sync for each directory in `apps/`.
fn set_manifest(world: &World, spec: Value) -> Value {
    let mut merged = json!({
        "source": {"url": world.repo.url},
        "interval": "1s",
        "generators": [{"directories": {"include": ["apps/*"]}}],
        "template": {"metadata": {"name": "{{ .name }}"}, "spec": {"path": "{{ .path }}", "wait": false}},
    });
    json_patch::merge(&mut merged, &spec);
    let metadata = world.sync_manifest("apps", json!({}))["metadata"].take();
    json!({"apiVersion": "kusync.dev/v1alpha1", "kind": SET, "metadata": metadata, "spec": merged})
}

/// Commits a directory with a ConfigMap of the same name for each name.
fn commit_apps(world: &World, names: &[&str]) -> String {
    names.iter().for_each(|name| _ = world.repo.write(&format!("apps/{name}/settings.yaml"), config_map(name, "one")));
    world.repo.commit()
}

impl<'a> TestSet<'a> {
    fn new(world: &'a World, spec: Value) -> Self {
        world.apply(set_manifest(world, spec));
        Self(world)
    }

    fn status(&self) -> Value {
        self.0.get(SET, "apps")["status"].take()
    }

    fn patch(&self, spec: Value) {
        self.0.patch(SET, "apps", json!({"spec": spec}));
    }

    fn annotate(&self, key: &str, value: &str) {
        self.0.patch(SET, "apps", json!({"metadata": {"annotations": {key: value}}}));
    }

    /// Waits until a condition of the current spec has this reason, and gives its message.
    #[track_caller]
    fn wait_for_reason(&self, kind: &str, reason: &str) -> String {
        eventually(&format!("{kind} of the set to have the reason {reason}"), || {
            let set = self.0.get(SET, "apps");
            let mut conditions = set["status"]["conditions"].as_array()?.iter();
            let found = conditions
                .find(|it| it["type"] == kind && it["observedGeneration"] == set["metadata"]["generation"])?;
            (found["reason"] == reason).then(|| found["message"].as_str().unwrap().to_owned())
        })
    }

    /// Waits until these are its syncs, and it is Ready.
    #[track_caller]
    fn wait_ready_with(&self, names: &[&str]) {
        eventually_eq("the syncs", names.to_vec(), || self.syncs());
        eventually_eq("the count", format!("{0}/{0}", names.len()), || self.status()["syncs"]["summary"].take());
        self.wait_for_reason("Ready", "Applied");
    }

    /// Asks the generators again, and waits for the answer. What has not happened by then is not going to.
    #[track_caller]
    fn reconcile(&self) {
        let token = fastrand::u64(..).to_string();
        self.annotate(keys::RECONCILE_AT, &token);
        eventually("the set to be reconciled", || self.status()["lastHandledReconcileAt"] == token);
    }

    fn syncs(&self) -> Vec<String> {
        let own =
            self.0.list(SYNC).into_iter().filter(|sync| sync["metadata"]["annotations"][keys::ELEMENT].is_string());
        own.map(|sync| sync["metadata"]["name"].as_str().unwrap().into()).collect()
    }
}

impl Drop for TestSet<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            for object in self.0.list(SET).into_iter().chain(self.0.list(SYNC)) {
                eprintln!("--- {}:\n{}", object["metadata"]["name"], serde_yaml::to_string(&object["status"]).unwrap());
            }
        }
    }
}

/// Waits until a ConfigMap has this value.
#[track_caller]
fn wait_for_value(world: &World, name: &str, value: &str) {
    eventually(&format!("{name} to be {value}"), || {
        world.exists("ConfigMap", name) && world.field("ConfigMap", name, "/data/key") == value
    });
}
