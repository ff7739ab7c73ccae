//! Helm's and Argo CD's hooks: objects that are created at some point in the life of a release.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{annotation, list};
use crate::api::keys;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hook {
    /// Empty if it names only phases that neither tool knows, and so never runs.
    pub phases: BTreeSet<Phase>,
    /// Within a phase, lower weights run first.
    pub weight: i32,
    /// Never empty.
    pub delete_policies: BTreeSet<DeletePolicy>,
}

/// When a hook runs. Argo CD's `PreSync` is both `PreInstall` and `PreUpgrade`, and `PostSync` likewise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    PreInstall,
    PreUpgrade,
    /// Along with the ordinary objects.
    Sync,
    PostInstall,
    PostUpgrade,
    SyncFail,
    PreRollback,
    PostRollback,
    PreDelete,
    PostDelete,
    Test,
}

/// When the object of a hook is deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DeletePolicy {
    BeforeCreation,
    Succeeded,
    Failed,
}

impl Hook {
    /// As in Argo CD, its own annotation wins over Helm's where it names a phase.
    pub(super) fn of(object: &Value) -> Option<Self> {
        // Helm 2 marked CRDs so. They are ordinary objects.
        let helm: Vec<_> = list(object, keys::HELM_HOOK).filter(|name| *name != "crd-install").collect();
        if is_skipped(object) || (helm.is_empty() && list(object, keys::ARGO_HOOK).next().is_none()) {
            return None;
        }
        let mut phases = argo_phases(object);
        if phases.is_empty() {
            phases.extend(helm.into_iter().filter_map(helm_phase));
        }
        let policies = list(object, keys::ARGO_HOOK_DELETE_POLICY).chain(list(object, keys::HELM_HOOK_DELETE_POLICY));
        let mut delete_policies: BTreeSet<_> = policies.filter_map(delete_policy).collect();
        if delete_policies.is_empty() {
            delete_policies.insert(DeletePolicy::BeforeCreation);
        }
        // Both tools take a weight that is no number for 0.
        let weight = |key| annotation(object, key)?.trim().parse().ok();
        let weight = weight(keys::ARGO_WAVE).or_else(|| weight(keys::HELM_HOOK_WEIGHT)).unwrap_or(0);
        Some(Self { phases, weight, delete_policies })
    }

    /// Whether it runs when a revision is applied, as opposed to on a failure, a rollback, a deletion or a test.
    pub fn is_part_of_sync(&self) -> bool {
        use Phase::{PostInstall, PostUpgrade, PreInstall, PreUpgrade, Sync};
        self.phases.iter().any(|phase| matches!(phase, PreInstall | PreUpgrade | Sync | PostInstall | PostUpgrade))
    }
}

/// `Skip` counts only where no phase stands beside it.
pub(super) fn is_skipped(object: &Value) -> bool {
    list(object, keys::ARGO_HOOK).any(|name| name == "Skip") && argo_phases(object).is_empty()
}

fn argo_phases(object: &Value) -> BTreeSet<Phase> {
    let phases = |name| -> &[Phase] {
        match name {
            "PreSync" => &[Phase::PreInstall, Phase::PreUpgrade],
            "Sync" => &[Phase::Sync],
            "PostSync" => &[Phase::PostInstall, Phase::PostUpgrade],
            "SyncFail" => &[Phase::SyncFail],
            "PreDelete" => &[Phase::PreDelete],
            "PostDelete" => &[Phase::PostDelete],
            _ => &[],
        }
    };
    list(object, keys::ARGO_HOOK).flat_map(phases).copied().collect()
}

fn helm_phase(name: &str) -> Option<Phase> {
    Some(match name.to_ascii_lowercase().as_str() {
        "pre-install" => Phase::PreInstall,
        "pre-upgrade" => Phase::PreUpgrade,
        "post-install" => Phase::PostInstall,
        "post-upgrade" => Phase::PostUpgrade,
        "pre-rollback" => Phase::PreRollback,
        "post-rollback" => Phase::PostRollback,
        "pre-delete" => Phase::PreDelete,
        "post-delete" => Phase::PostDelete,
        "test" | "test-success" => Phase::Test,
        _ => return None,
    })
}

/// Helm writes `hook-succeeded` where Argo CD writes `HookSucceeded`.
fn delete_policy(name: &str) -> Option<DeletePolicy> {
    Some(match name.replace('-', "").to_ascii_lowercase().as_str() {
        "beforehookcreation" => DeletePolicy::BeforeCreation,
        "hooksucceeded" => DeletePolicy::Succeeded,
        "hookfailed" => DeletePolicy::Failed,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::super::Markers;
    use super::super::tests::annotated;
    use super::*;

    #[test]
    fn a_hook_is_part_of_a_sync_only_if_one_of_its_phases_is() {
        let is_synced = |pairs: &[(&str, &str)]| Markers::of(&annotated(pairs)).is_synced();
        for phases in ["pre-delete", "post-delete", "Pre-Rollback, post-rollback", "test", "test-failure", "misspelt"] {
            assert!(!is_synced(&[(keys::HELM_HOOK, phases)]), "{phases}");
        }
        for phases in ["SyncFail", "PreDelete", "PostDelete,SyncFail", "Skip", "Skip,PostDelete"] {
            assert!(!is_synced(&[(keys::ARGO_HOOK, phases), (keys::HELM_HOOK, "pre-install")]), "{phases}");
        }
        for phases in ["pre-delete,post-upgrade", "crd-install", ""] {
            assert!(is_synced(&[(keys::HELM_HOOK, phases)]), "{phases}");
        }
        for phases in ["Sync", "SyncFail, PostSync", "Skip,PreSync"] {
            assert!(is_synced(&[(keys::ARGO_HOOK, phases), (keys::HELM_HOOK, "test")]), "{phases}");
        }
    }

    #[test]
    fn weight_and_delete_policies_are_read_in_either_spelling() {
        let helm = [
            (keys::HELM_HOOK, "pre-upgrade, pre-install"),
            (keys::HELM_HOOK_WEIGHT, "-5"),
            (keys::HELM_HOOK_DELETE_POLICY, "hook-failed,hook-succeeded"),
        ];
        let argo = [
            (keys::ARGO_HOOK, "PreSync"),
            (keys::ARGO_WAVE, "-5"),
            (keys::ARGO_HOOK_DELETE_POLICY, "HookSucceeded, HookFailed"),
        ];
        let expected = Hook {
            phases: [Phase::PreInstall, Phase::PreUpgrade].into(),
            weight: -5,
            delete_policies: [DeletePolicy::Succeeded, DeletePolicy::Failed].into(),
        };
        assert_eq!(Hook::of(&annotated(&helm)), Some(expected.clone()));
        assert_eq!(Hook::of(&annotated(&argo)), Some(expected));
        let plain = Hook::of(&annotated(&helm[..1])).unwrap();
        assert_eq!((plain.weight, plain.delete_policies), (0, [DeletePolicy::BeforeCreation].into()));
    }
}
