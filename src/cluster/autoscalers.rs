//! Which workloads a HorizontalPodAutoscaler targets.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use k8s_openapi::api::autoscaling::v2::HorizontalPodAutoscaler;
use kube::runtime::watcher::Event;
use parking_lot::Mutex;
use serde_json::Value;

use super::watch::{News, WatchTask};
use super::{Api, Detail, MemberWatches, Resource, Sight};
use crate::api::ObjectRef;
use crate::plan::Workload;

/// Watches every HPA and keeps its target alone.
pub struct Autoscalers {
    targets: Arc<Mutex<Targets>>,
    task: WatchTask,
}

#[derive(Default)]
struct Targets {
    by_uid: HashMap<String, Workload>,
    counts: HashMap<Workload, usize>,
    /// During a list: the HPAs that were known before it and have not been listed yet.
    unconfirmed: HashSet<String>,
    has_listed: bool,
}

impl Autoscalers {
    pub fn watch(api: &Api, members: Arc<MemberWatches>) -> Self {
        let targets = Arc::new(Mutex::new(Targets::default()));
        let task = WatchTask::start(api, &Resource::of::<HorizontalPodAutoscaler>(), "", Detail::Whole, {
            let targets = targets.clone();
            move |news| {
                let News::Objects(event) = news else { return members.announce_sight() };
                let changed = targets.lock().follow(event);
                for workload in changed {
                    members.announce_autoscaler(&workload.kind, &workload.namespace, &workload.name);
                }
            }
        });
        Self { targets, task }
    }

    /// Waits until the first list has arrived or failed.
    pub async fn tried(&self) {
        self.task.tried().await;
    }

    /// Unless it is live, [`Self::may_target`] may overlook an autoscaler. Every member watch announces a change of it.
    pub fn sight(&self) -> Sight {
        self.task.sight()
    }

    pub fn has_listed(&self) -> bool {
        self.targets.lock().has_listed
    }

    /// Whether an autoscaler targets the object. As long as none could be listed, any may.
    pub fn may_target(&self, id: &ObjectRef) -> bool {
        let targets = self.targets.lock();
        !targets.has_listed || (!targets.counts.is_empty() && targets.counts.contains_key(&Workload::of(id)))
    }
}

impl Targets {
    /// Returns the workloads that gained or lost an HPA.
    fn follow(&mut self, event: Event<Value>) -> Vec<Workload> {
        let uid = |object: &Value| object["metadata"]["uid"].as_str().unwrap_or("").to_owned();
        match event {
            Event::Init => {
                self.unconfirmed = self.by_uid.keys().cloned().collect();
                Vec::new()
            }
            Event::InitApply(object) | Event::Apply(object) => self.set(uid(&object), Workload::scaled_by(&object, "")),
            Event::Delete(object) => self.set(uid(&object), None),
            Event::InitDone => {
                self.has_listed = true;
                std::mem::take(&mut self.unconfirmed).into_iter().flat_map(|uid| self.set(uid, None)).collect()
            }
        }
    }

    fn set(&mut self, uid: String, target: Option<Workload>) -> Vec<Workload> {
        self.unconfirmed.remove(&uid);
        if self.by_uid.get(&uid) == target.as_ref() {
            return Vec::new();
        }
        let old = self.by_uid.remove(&uid);
        if let Some(old) = &old
            && let Some(count) = self.counts.remove(old).filter(|count| *count > 1)
        {
            self.counts.insert(old.clone(), count - 1);
        }
        if let Some(target) = &target {
            *self.counts.entry(target.clone()).or_default() += 1;
            self.by_uid.insert(uid, target.clone());
        }
        old.into_iter().chain(target).collect()
    }
}
