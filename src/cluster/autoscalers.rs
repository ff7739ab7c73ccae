//! Which workloads a HorizontalPodAutoscaler targets.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use k8s_openapi::api::autoscaling::v2::HorizontalPodAutoscaler;
use kube::runtime::watcher::Event;
use parking_lot::Mutex;
use serde_json::Value;

use super::watch::{News, WatchTask};
use super::{Api, Detail, MemberWatches, Resource, Rights, SharedTasks, Sight};
use crate::api::ObjectRef;
use crate::plan::Workload;

pub struct Autoscalers(Watched);

enum Watched {
    Everywhere(Arc<Watch>),
    /// For an identity that is limited to some namespaces. Each is watched while a [`Coverage`] includes it.
    ByNamespace {
        api: Api,
        members: Arc<MemberWatches>,
        watches: SharedTasks<String, Watch>,
    },
}

/// The watches on the autoscalers that concern one owner.
#[derive(Clone, Default)]
pub struct Coverage(Vec<Arc<Watch>>);

/// Watches HPAs and keeps their targets alone.
struct Watch {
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
    pub fn new(api: &Api, members: Arc<MemberWatches>, rights: Rights) -> Self {
        Self(match rights.watches_all {
            true => Watched::Everywhere(Arc::new(Watch::start(api, "", members))),
            false => Watched::ByNamespace { api: api.clone(), members, watches: SharedTasks::default() },
        })
    }

    /// Watches the autoscalers of these objects for as long as the result is held.
    pub fn cover<'a>(&self, objects: impl Iterator<Item = &'a ObjectRef>) -> Coverage {
        let (api, members, watches) = match &self.0 {
            Watched::Everywhere(watch) => return Coverage(vec![watch.clone()]),
            Watched::ByNamespace { api, members, watches } => (api, members, watches),
        };
        let namespaces: BTreeSet<_> = objects.filter(|id| could_scale(id)).map(|id| &id.namespace).collect();
        let watch = |namespace: &String| watches.share(namespace, || Watch::start(api, namespace, members.clone()));
        Coverage(namespaces.into_iter().map(watch).collect())
    }

    /// Whether an autoscaler targets the object. As long as none could be listed, any may.
    pub fn may_target(&self, id: &ObjectRef) -> bool {
        match &self.0 {
            Watched::Everywhere(watch) => watch.may_target(id),
            Watched::ByNamespace { watches, .. } => {
                could_scale(id) && watches.get(&id.namespace).is_none_or(|watch| watch.may_target(id))
            }
        }
    }
}

/// Whether its kind is one of the built-in ones that have replicas, or a custom one.
fn could_scale(id: &ObjectRef) -> bool {
    let is_custom = id.group.contains('.') && !id.group.ends_with(".k8s.io");
    !id.namespace.is_empty() && (id.group == "apps" || id.is("", "ReplicationController") || is_custom)
}

impl Coverage {
    /// Waits until the first lists have arrived or failed.
    pub async fn tried(&self) {
        for watch in &self.0 {
            watch.task.tried().await;
        }
    }

    /// Why some autoscalers have never been listed. Every member watch announces a change of this.
    pub fn blindness(&self) -> Option<Arc<str>> {
        self.0.iter().find_map(|watch| match watch.task.sight() {
            Sight::Failing(cause) if !watch.targets.lock().has_listed => Some(cause),
            _ => None,
        })
    }
}

impl Watch {
    fn start(api: &Api, namespace: &str, members: Arc<MemberWatches>) -> Self {
        let targets = Arc::new(Mutex::new(Targets::default()));
        let task =
            WatchTask::start_in(api, &Resource::of::<HorizontalPodAutoscaler>(), namespace, "", Detail::Whole, {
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

    fn may_target(&self, id: &ObjectRef) -> bool {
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
