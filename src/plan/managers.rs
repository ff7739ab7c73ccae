//! Who wrote which fields of a live object, and which of them we take over so that our next apply removes them.

mod defaults;
mod merge;

use std::collections::BTreeSet;
use std::sync::OnceLock;

use serde_json::{Value, json};

pub use self::defaults::{Defaults, is_content};
pub use self::merge::{Stale, other_versions, restate_in_own_version};
use super::fields::Step;
use super::{Apply, FieldPath, FieldSet, Ignored, Manifest, ignores_drift};
use crate::api::keys;

/// The commands of kubectl with which people edit. `kubectl-rollout` only restarts and pauses, and plugins such as
/// `kubectl-cnpg` give orders to their operators.
const BY_HAND: [&str; 13] = [
    "kubectl",
    "kubectl.exe",
    "kubectl-annotate",
    "kubectl-autoscale",
    "kubectl-client-side-apply",
    "kubectl-create",
    "kubectl-edit",
    "kubectl-expose",
    "kubectl-label",
    "kubectl-patch",
    "kubectl-replace",
    "kubectl-run",
    "kubectl-set",
];
/// Tools that deployed an object before we adopted it, and our own patches.
const PREDECESSORS: [&str; 8] = [
    "kubectl-client-side-apply",
    "kubectl-create",
    "kubectl-last-applied",
    "kubectl",
    "kustomize-controller",
    "argocd-controller",
    "argocd-application-controller",
    keys::FIELD_MANAGER,
];

/// They are predecessors only of a sync that renders the release. Another may want just a part of such an object.
const HELM: [&str; 3] = ["helm", "helm.exe", "helm-controller"];

/// Whether we applied the object, as opposed to its labels having been copied from one that we applied.
pub fn has_our_entry(object: &Value) -> bool {
    object["metadata"]["managedFields"].as_array().into_iter().flatten().any(is_ours)
}

fn is_ours(entry: &Value) -> bool {
    entry["manager"] == keys::FIELD_MANAGER && entry["operation"] == "Apply" && entry["subresource"].is_null()
}

/// What to take over besides the fields that git has dropped, which would stay if an earlier writer still owned them.
#[derive(Clone, Debug, Default)]
pub struct Take {
    /// What people added with kubectl.
    pub additions: bool,
    /// What the tool that deployed the object before us set.
    pub inheritance: bool,
    /// Helm counts as such a tool.
    pub succeeds_helm: bool,
    /// What anyone set beside these fields of a validation error, such as `spec.ports[1].name`.
    pub around: Vec<String>,
}

impl Take {
    /// What a write of `manifest` takes from `live`. `corrects` says whether the write also undoes drift.
    pub fn over(manifest: &Manifest, live: &Value, corrects: bool) -> Self {
        let hands_off = manifest.ignores_drift || ignores_drift(live) || manifest.markers.apply == Apply::Merge;
        Self { additions: corrects && !hands_off, inheritance: !has_our_entry(live) && !hands_off, ..Self::default() }
    }

    fn succeeds(&self, manager: &str) -> bool {
        PREDECESSORS.contains(&manager) || (self.succeeds_helm && HELM.contains(&manager))
    }
}

struct Entry<'a> {
    raw: &'a Value,
    manager: &'a str,
    fields: FieldSet,
}

impl<'a> Entry<'a> {
    fn parse(raw: &'a Value, live: &Value) -> Self {
        let mut fields = FieldSet::parse(&raw["fieldsV1"]);
        // Whoever applies `stringData` owns it under that name, although it is stored as `data`.
        if live["kind"] == "Secret" && live["apiVersion"] == "v1" {
            let stored = |path: FieldPath| match path.names().as_slice() {
                ["stringData", key] => FieldPath::of(&["data", key]),
                _ => path,
            };
            fields = FieldSet(fields.0.into_iter().map(stored).collect());
        }
        Self { raw, manager: raw["manager"].as_str().unwrap_or(""), fields }
    }

    /// `kubectl scale` writes a subresource.
    fn is_by_hand(&self) -> bool {
        BY_HAND.contains(&self.manager) && self.raw["subresource"].is_null()
    }
}

/// The managed fields of a live object.
pub struct Managers<'a> {
    live: &'a Value,
    our_entry: Option<&'a Value>,
    ours: FieldSet,
    others: Vec<Entry<'a>>,
    everyones: OnceLock<FieldSet>,
}

impl<'a> Managers<'a> {
    pub fn of(live: &'a Value) -> Self {
        let entries = live["metadata"]["managedFields"].as_array().into_iter().flatten();
        let our_entry = entries.clone().find(|raw| is_ours(raw));
        Self {
            live,
            our_entry,
            ours: our_entry.map(|raw| FieldSet::parse(&raw["fieldsV1"])).unwrap_or_default(),
            others: entries.filter(|raw| !is_ours(raw)).map(|raw| Entry::parse(raw, live)).collect(),
            everyones: OnceLock::new(),
        }
    }

    pub(super) fn ours(&self) -> &FieldSet {
        &self.ours
    }

    /// Shows the object's shape: which lists have keys, and which values are owned as a whole.
    pub(super) fn everyones(&self) -> &FieldSet {
        let others = self.others.iter().flat_map(|entry| &entry.fields.0);
        self.everyones.get_or_init(|| FieldSet(others.chain(&self.ours.0).cloned().collect()))
    }

    /// The fields that were written through the `scale` subresource.
    pub(super) fn scaled(&self) -> impl Iterator<Item = &FieldPath> {
        self.others.iter().filter(|entry| entry.raw["subresource"] == "scale").flat_map(|entry| &entry.fields.0)
    }

    /// Who else wrote the field last. Nobody is recorded for removing one, or for reordering a list.
    pub fn writer(&self, path: &FieldPath) -> Option<&'a str> {
        if path.get(self.live)?.is_array() && self.ours.has_below(path) {
            return None;
        }
        let unit = self.everyones().atom_above(path).unwrap_or_else(|| path.clone());
        let writers =
            self.others.iter().filter(|entry| entry.fields.0.contains(&unit) || entry.fields.has_below(&unit));
        writers.max_by_key(|entry| entry.raw["time"].as_str()).map(|entry| entry.manager)
    }

    /// Whether the live value is on record as the result of our own write.
    pub fn is_ours_alone(&self, path: &FieldPath) -> bool {
        let unit = self.everyones().atom_above(path).unwrap_or_else(|| path.clone());
        path.get(self.live).is_some() && self.ours.0.contains(&unit) && self.writer(path).is_none()
    }

    /// The values and list items that go if `body` is applied after this takeover, and that the apply alone would leave.
    pub fn removals(&self, body: &Value, ignored: &Ignored, take: &Take) -> Vec<FieldPath> {
        let owned = self.others.iter().flat_map(|entry| entry.fields.0.iter().map(move |path| (entry, path)));
        let (taken, left): (Vec<_>, Vec<_>) =
            owned.partition(|(entry, path)| self.takes(entry, path, body, ignored, take));
        let [taken, left] = [taken, left].map(|owned| owned.into_iter().map(|(_, path)| path).collect::<BTreeSet<_>>());
        let mut found: Vec<FieldPath> = Vec::new();
        for path in taken.difference(&left) {
            if !found.last().is_some_and(|last| path.0.starts_with(&last.0))
                && path.get(body).is_none()
                && path.get(self.live).is_some()
                && path.names().last() != Some(&keys::LAST_APPLIED)
                && (matches!(path.0.last(), Some(Step::Key(_))) || !self.everyones().has_below(path))
            {
                found.push((*path).clone());
            }
        }
        found
    }

    /// The `managedFields` in which our entry has taken over from others, or `None` if there is nothing to take.
    pub fn take_over(&self, body: &Value, ignored: &Ignored, take: &Take) -> Option<Vec<Value>> {
        let mut ours = self.ours.clone();
        let mut changed = false;
        let mut entries = Vec::new();
        for entry in &self.others {
            let (taken, left): (Vec<_>, Vec<_>) =
                entry.fields.0.iter().partition(|path| self.takes(entry, path, body, ignored, take));
            if taken.is_empty() {
                entries.push(entry.raw.clone());
                continue;
            }
            changed = true;
            ours.0.extend(taken.into_iter().cloned());
            if !left.is_empty() {
                entries.push(with_fields(entry.raw, &FieldSet(left.into_iter().cloned().collect())));
            }
        }
        // Dropping a count that we alone own would reset it, so it is disowned while an autoscaler has it.
        changed |= ignored.disowns_replicas() && ours.0.remove(&FieldPath::of(&["spec", "replicas"]));
        changed.then(|| {
            entries.push(self.our_entry.map_or_else(|| our_entry(body, &ours), |entry| with_fields(entry, &ours)));
            entries
        })
    }

    fn takes(&self, entry: &Entry, path: &FieldPath, body: &Value, ignored: &Ignored, take: &Take) -> bool {
        if !entry.raw["subresource"].is_null() || !self.is_comparable(entry, path, body) {
            return false;
        }
        let is_predecessor = take.succeeds(entry.manager);
        // The apply itself takes a stated field whose value differs.
        if path.get(body).is_some() {
            return take.inheritance && is_predecessor && !ignored.covers(path, self.live);
        }
        // A stale shard label hides a member from its watch. On a sync the label chooses the shard.
        if path.names() == ["metadata", "labels", keys::SHARD] {
            return self.live["kind"] != "KustomizationSync" && self.live["kind"] != "KustomizationSyncSet";
        }
        if self.is_dropped(entry, path, body) {
            // An update shares a field with us only if it set the value before we did. Another apply still wants it.
            let yields =
                is_predecessor || entry.is_by_hand() || (entry.raw["operation"] == "Update" && !self.stays(path));
            return yields && !ignored.covers(path, self.live);
        }
        let is_unwanted = |entry: &Entry| {
            (take.additions && entry.is_by_hand()) || (take.inheritance && take.succeeds(entry.manager))
        };
        if take.around.iter().any(|field| is_around(path, field)) {
            return self
                .is_removable(path, body, ignored, |other| other.manager == entry.manager || is_unwanted(other));
        }
        is_unwanted(entry) && self.is_removable(path, body, ignored, is_unwanted)
    }

    /// Whether git stated the field until now, or stated something that the field is only a default of.
    fn is_dropped(&self, entry: &Entry, path: &FieldPath, body: &Value) -> bool {
        let takes_along = |part: FieldPath| match part.0.last() {
            Some(Step::Key(_)) => self.ours.0.contains(&part),
            _ if matches!(part.names().as_slice(), [_] | [.., "labels" | "annotations"]) => false,
            _ => self.ours.below(&part).any(|ours| entry.fields.0.contains(ours)),
        };
        self.ours.0.contains(path) || path.prefixes().find(|part| part.get(body).is_none()).is_some_and(takes_along)
    }

    /// Whether a field that git does not state may go. In a list item that git does not have, it goes only with an item
    /// that an `unwanted` writer added: a sidecar cannot lose just its image.
    fn is_removable(
        &self,
        path: &FieldPath,
        body: &Value,
        ignored: &Ignored,
        unwanted: impl Fn(&Entry) -> bool,
    ) -> bool {
        let is_foreign_item =
            |part: &FieldPath| matches!(part.0.last(), Some(Step::Key(_))) && part.get(body).is_none();
        let items: Vec<_> = path.prefixes().filter(is_foreign_item).collect();
        let added =
            |item: &&FieldPath| self.others.iter().any(|entry| unwanted(entry) && entry.fields.0.contains(item));
        let unit = if items.is_empty() { Some(path) } else { items.iter().find(added) };
        unit.is_some_and(|unit| !self.stays(unit) && !ignored.covers(unit, self.live))
    }

    /// Paths can differ between API versions, so one of another version counts only if it also leads somewhere in ours.
    fn is_comparable(&self, entry: &Entry, path: &FieldPath, body: &Value) -> bool {
        let version = &self.our_entry.unwrap_or(body)["apiVersion"];
        entry.raw["apiVersion"] == *version || (self.live["apiVersion"] == *version && path.get(self.live).is_some())
    }

    /// What is never removed, whoever added it: removing it would unprotect, restart, resume, rescale or unbind the object.
    fn stays(&self, path: &FieldPath) -> bool {
        let protections = [
            keys::FLUX_PRUNE,
            keys::FLUX_RECONCILE,
            keys::FLUX_APPLY,
            keys::ARGO_SYNC_OPTIONS,
            keys::HELM_RESOURCE_POLICY,
            // They lead to the records of a release that Flux keeps in another namespace.
            keys::FLUX_HELM_NAME,
            keys::FLUX_HELM_NAMESPACE,
        ];
        match path.names().as_slice() {
            ["status", ..] | ["metadata", "finalizers" | "ownerReferences", ..] => true,
            ["spec", "suspend"] => self.live["apiVersion"].as_str().is_some_and(|it| it.starts_with(keys::PREFIX)),
            ["spec", "replicas" | "volumeName" | "claimRef", ..] => true,
            ["metadata", "labels" | "annotations", key] => {
                key.starts_with(keys::PREFIX) || protections.contains(key) || *key == keys::DEPLOYMENT_REVISION
            }
            [.., "annotations", key] => *key == "kubectl.kubernetes.io/restartedAt",
            _ => false,
        }
    }
}

/// A validation error counts list items in the merged object, so only the names can be compared.
fn is_around(path: &FieldPath, invalid_field: &str) -> bool {
    let names = names_in(invalid_field);
    // Directly under `spec` are the fields of many writers, so there it is the field itself.
    let Some(around) = names.get(..names.len().saturating_sub(1).max(2)) else { return false };
    // Validation spells some fields as Go does, with a capital.
    let own = path.names();
    own.len() >= around.len() && own.iter().zip(around).all(|(own, invalid)| own.eq_ignore_ascii_case(invalid))
}

fn names_in(invalid_field: &str) -> Vec<&str> {
    invalid_field.split('.').filter_map(|step| step.split('[').next()).collect()
}

fn our_entry(body: &Value, fields: &FieldSet) -> Value {
    json!({
        "manager": keys::FIELD_MANAGER, "operation": "Apply", "apiVersion": body["apiVersion"], "fieldsType": "FieldsV1",
        "fieldsV1": fields.to_json(),
    })
}

fn with_fields(entry: &Value, fields: &FieldSet) -> Value {
    let mut entry = entry.clone();
    entry["fieldsV1"] = fields.to_json();
    entry
}
