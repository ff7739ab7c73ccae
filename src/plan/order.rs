//! The order in which objects are applied. They are pruned in reverse.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::{Manifest, Phase, mentioned};
use crate::api::ObjectRef;

const RBAC: &str = "rbac.authorization.k8s.io";

/// Objects of one stage are applied concurrently, once those of the stage before have been written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// CRDs and Namespaces, which go before every wave.
    Foundation,
    /// What must exist for a Pod or a binding to be admitted and to start.
    Support,
    Bindings,
    Workloads,
    /// What intercepts requests, and would block them until its own backend runs.
    Admission,
}

impl Stage {
    pub fn of(id: &ObjectRef) -> Self {
        match (id.group.as_str(), id.kind.as_str()) {
            ("", "Namespace") | ("apiextensions.k8s.io", "CustomResourceDefinition") => Self::Foundation,
            ("", "ServiceAccount" | "ConfigMap" | "Secret" | "LimitRange" | "ResourceQuota")
            | (RBAC, "Role" | "ClusterRole")
            | ("scheduling.k8s.io", "PriorityClass")
            | ("storage.k8s.io", "StorageClass")
            | ("node.k8s.io", "RuntimeClass")
            | ("networking.k8s.io", "IngressClass") => Self::Support,
            (RBAC, _) => Self::Bindings,
            ("admissionregistration.k8s.io" | "apiregistration.k8s.io", _) => Self::Admission,
            _ => Self::Workloads,
        }
    }
}

/// An object's place: each wave is healthy before the next one starts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Wave(pub i32);

impl Wave {
    /// After CRDs and Namespaces, and before the first hook.
    pub const BEFORE_HOOKS: Self = Self(i32::MIN + 1);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Order {
    pub wave: Wave,
    pub stage: Stage,
}

impl Order {
    pub fn new(id: &ObjectRef, wave: Wave) -> Self {
        let stage = Stage::of(id);
        Self { wave: if stage == Stage::Foundation { Wave(i32::MIN) } else { wave }, stage }
    }
}

/// The waves of a build's objects. A generated ConfigMap or Secret comes with the first wave that refers to it: a
/// migration could not start without it, and nothing that runs already knows its name.
pub struct Waves(HashMap<String, Wave>);

impl Waves {
    pub fn new<'a>(manifests: impl Iterator<Item = &'a Manifest> + Clone) -> Self {
        let generated = manifests.clone().filter(|manifest| manifest.stated.is_generated());
        let last = generated.clone().map(|manifest| manifest.wave).max();
        let names: HashSet<_> = generated.map(|manifest| manifest.stated.name.clone()).collect();
        let mut first_use = HashMap::new();
        for manifest in manifests.filter(|manifest| Some(start_of(manifest)) < last) {
            for name in mentioned(&manifest.object(), &names) {
                let wave = first_use.entry(name).or_insert(start_of(manifest));
                *wave = start_of(manifest).min(*wave);
            }
        }
        Self(first_use)
    }

    pub fn of(&self, manifest: &Manifest) -> Wave {
        let first_use = self.0.get(&manifest.stated.name).filter(|_| manifest.stated.is_generated());
        first_use.map_or(manifest.wave, |wave| manifest.wave.min(*wave))
    }
}

/// The first wave in which an object needs what it refers to.
pub fn start_of(manifest: &Manifest) -> Wave {
    let is_early = |phase: &Phase| matches!(phase, Phase::PreInstall | Phase::PreUpgrade);
    let runs_first = manifest.markers.hook.as_ref().is_some_and(|hook| hook.phases.iter().any(is_early));
    if runs_first { Wave::BEFORE_HOOKS } else { manifest.wave }
}
