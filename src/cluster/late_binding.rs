//! Which claims stay unbound on purpose, because their StorageClass makes no volume until a Pod needs it.

use std::collections::{HashMap, HashSet};

use kube::runtime::watcher::Event;
use serde_json::Value;

use crate::api::ObjectRef;
use crate::plan::{Health, unbound_claim};

/// The scheduler sets it once a Pod needs the claim.
const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";

#[derive(Default)]
pub(super) struct LateBinding {
    /// The names of the classes that wait for a consumer.
    classes: HashSet<String>,
    /// What the list of classes that is under way has shown of those.
    listed: HashSet<String>,
    /// The class of each claim that has neither a volume nor a consumer.
    unused: HashMap<ObjectRef, String>,
}

impl LateBinding {
    pub fn take_in_class(&mut self, event: Event<Value>) {
        let name = |class: &Value| class["metadata"]["name"].as_str().unwrap_or("").to_owned();
        let if_late = |class: &Value| (class["volumeBindingMode"] == "WaitForFirstConsumer").then(|| name(class));
        match event {
            Event::Init => self.listed.clear(),
            Event::InitApply(class) => self.listed.extend(if_late(&class)),
            Event::InitDone => self.classes = std::mem::take(&mut self.listed),
            // The mode of a class cannot change.
            Event::Apply(class) => self.classes.extend(if_late(&class)),
            Event::Delete(class) => _ = self.classes.remove(&name(&class)),
        }
    }

    pub fn take_in_claim(&mut self, id: &ObjectRef, claim: &Value) {
        let is_unused = claim["status"]["phase"] == "Pending"
            && claim["spec"]["volumeName"].as_str().is_none_or(str::is_empty)
            && claim["metadata"]["annotations"][SELECTED_NODE].is_null()
            && claim["metadata"]["deletionTimestamp"].is_null();
        match claim["spec"]["storageClassName"].as_str().filter(|_| is_unused) {
            Some(class) => _ = self.unused.insert(id.clone(), class.into()),
            None => self.forget(id),
        }
    }

    pub fn forget(&mut self, id: &ObjectRef) {
        self.unused.remove(id);
    }

    pub fn unused_claims(&self) -> impl Iterator<Item = &ObjectRef> {
        self.unused.keys()
    }

    /// `None` for anything but a claim whose health depends on its class.
    pub fn health(&self, id: &ObjectRef) -> Option<Health> {
        let waits = self.classes.contains(self.unused.get(id)?);
        Some(if waits { Health::Dormant("it awaits its first consumer".into()) } else { unbound_claim() })
    }
}
