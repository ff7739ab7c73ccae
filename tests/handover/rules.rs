//! Flux's kustomize-controller, by the rules that it documents. The CRDs are the real ones.

use std::sync::Once;

use kusync::api::keys;
use serde_json::{Value, json};

use crate::merged;
use crate::support::{World, run, tool};

const MANAGER: &str = "kustomize-controller";
const KIND: &str = "Kustomization";
pub const NAME: &str = "shop";

/// The Kustomization `shop`, which applies a world's repository to its namespace and prunes.
pub struct Flux<'a>(&'a World);

impl<'a> Flux<'a> {
    pub fn new(world: &'a World) -> Self {
        static INSTALLED: Once = Once::new();
        INSTALLED.call_once(|| {
            let args = ["install", "--export", "--components=source-controller,kustomize-controller"];
            let install = run(world.command(tool("flux")).args(args));
            let wanted = ["name: gitrepositories.source", "name: kustomizations.kustomize"];
            let definitions = install.split("\n---\n").filter(|text| wanted.iter().any(|name| text.contains(name)));
            definitions.for_each(|definition| world.apply_yaml(definition));
        });
        world.apply(json!({
            "apiVersion": "source.toolkit.fluxcd.io/v1",
            "kind": "GitRepository",
            "metadata": {"name": NAME},
            "spec": {"url": world.repo.url, "ref": {"branch": "main"}, "interval": "1m"},
        }));
        let source = json!({"kind": "GitRepository", "name": NAME});
        let kustomization = json!({
            "apiVersion": "kustomize.toolkit.fluxcd.io/v1",
            "kind": KIND,
            "metadata": {"name": NAME},
            "spec": {"interval": "10m", "prune": true, "targetNamespace": world.name, "sourceRef": source},
        });
        world.try_apply_as(MANAGER, kustomization).unwrap();
        Self(world)
    }

    /// One run over objects of the core group.
    pub fn apply(&self, objects: &[Value]) {
        let world = self.0;
        let mut entries = Vec::new();
        for object in objects {
            let (kind, name) = (object["kind"].as_str().unwrap(), object["metadata"]["name"].as_str().unwrap());
            entries.push(json!({"id": format!("{}_{name}__{kind}", world.name), "v": "v1"}));
            match world.find(kind, name) {
                Some(live) if is_disabled(&live) => continue,
                Some(live) => self.take_over_unnamed_entry(kind, name, &live),
                None => {}
            }
            let labels = json!({keys::FLUX_NAME: NAME, keys::FLUX_NAMESPACE: world.name});
            world.try_apply_as(MANAGER, merged(object.clone(), json!({"metadata": {"labels": labels}}))).unwrap();
        }
        world.set_status(KIND, NAME, json!({"inventory": {"entries": entries}}));
    }

    fn take_over_unnamed_entry(&self, kind: &str, name: &str, live: &Value) {
        let mut entries = live["metadata"]["managedFields"].as_array().unwrap().clone();
        let Some(unnamed) = entries.iter().position(|entry| entry["manager"] == "before-first-apply") else { return };
        let mut entry = merged(entries.remove(unnamed), json!({"manager": MANAGER, "operation": "Apply"}));
        if let Some(own) = entries.iter().position(|entry| entry["manager"] == MANAGER) {
            entry = merged(entries.remove(own), entry);
        }
        entries.push(entry);
        self.0.patch(kind, name, json!([{"op": "replace", "path": "/metadata/managedFields", "value": entries}]));
    }

    /// What the parent does with a commit whose manifests take the Kustomization's place.
    pub fn parent_applies(&self, manifests: &[Value]) {
        manifests.iter().for_each(|manifest| _ = self.0.try_apply_as(MANAGER, manifest.clone()).unwrap());
        if !manifests.iter().any(|manifest| manifest["kind"] == KIND) {
            self.delete();
        }
    }

    fn delete(&self) {
        let world = self.0;
        let kustomization = world.get(KIND, NAME);
        let spec = &kustomization["spec"];
        let cascades = spec["suspend"] != true && spec["prune"] == true && spec["deletionPolicy"] != "Orphan";
        for entry in kustomization["status"]["inventory"]["entries"].as_array().unwrap().iter().filter(|_| cascades) {
            let id: Vec<_> = entry["id"].as_str().unwrap().split('_').collect();
            let live = world.get(id[3], id[1]);
            if live["metadata"]["labels"][keys::FLUX_NAME] == NAME && !is_disabled(&live) {
                world.delete(id[3], id[1]);
            }
        }
        world.delete(KIND, NAME);
    }
}

fn is_disabled(live: &Value) -> bool {
    live["metadata"]["annotations"][keys::FLUX_RECONCILE] == "disabled"
}
