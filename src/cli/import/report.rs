//! What an import gives, and what it says about that.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use kube::ResourceExt;
use serde_json::Value;

use super::draft::{Draft, Gap};
use super::original::Identity;
use super::tool::Tool;
use crate::api::KustomizationSync;
use crate::cli::connect::shell_word;
use crate::cli::{Error, HOME, Result, output, term};
use crate::plan::count;

/// The syncs, and all that did not carry over.
#[derive(Default)]
pub struct Report {
    syncs: Vec<KustomizationSync>,
    /// The originals whose deletion would take their objects along, changed so that it does not.
    disarmed: Vec<Value>,
    /// Many originals share a gap, so each is told once, with the originals that have it.
    gaps: IndexMap<Gap, Vec<String>>,
    refused: Vec<String>,
}

impl Report {
    pub fn add(&mut self, original: &Identity, draft: Result<Draft>, disarmed: Option<Value>) {
        let finished = draft.and_then(Draft::finish).and_then(|(sync, gaps)| {
            let same = |other: &KustomizationSync| {
                (other.namespace(), other.name_any()) == (sync.namespace(), sync.name_any())
            };
            match self.syncs.iter().any(same) {
                true => Err(Error::new(
                    "another sync has this name and namespace; import one cluster's objects at a time, or rename one",
                )),
                false => Ok((sync, gaps)),
            }
        });
        match finished {
            Ok((sync, gaps)) => {
                self.syncs.push(sync);
                self.disarmed.extend(disarmed);
                gaps.into_iter().for_each(|gap| self.gaps.entry(gap).or_default().push(original.to_string()));
            }
            Err(error) => self.refused.push(format!("{original} is not imported: {error}")),
        }
    }

    /// What to commit in the originals' place. A parent deletes an original that leaves git before a sync of the same
    /// commit has adopted anything, so one that would cascade stays for now.
    pub fn manifests(&self) -> Result<Vec<Value>> {
        self.syncs.iter().map(output::manifest_of).chain(self.disarmed.iter().cloned().map(Ok)).collect()
    }

    /// Names the tool's objects that are neither imported nor a source of something that is.
    pub fn name_leftovers(&mut self, tool: Tool, objects: &[Value]) {
        for identity in objects.iter().map(Identity::of).filter(|identity| identity.group.ends_with(tool.domain())) {
            let remedy = match identity.kind.as_str() {
                "Kustomization" | "Application" | "GitRepository" | "ArtifactGenerator" => continue,
                "Receiver" => "use spec.source.webhook",
                "ApplicationSet" => "import the Applications that it made from the cluster",
                "AppProject" => "limit a sync through the rights of its ServiceAccount",
                _ => "it still needs its own controller",
            };
            let gap = Gap::harmless(&identity.kind, format!("has no equivalent; {remedy}"));
            self.gaps.entry(gap).or_default().push(identity.to_string());
        }
    }

    pub fn finish(self) -> Result {
        for (gap, originals) in &self.gaps {
            term::warn(format!("{gap}\nin {}", originals.join(", ")));
        }
        if !self.disarmed.is_empty() {
            let kept: Vec<_> = self.disarmed.iter().map(|original| Identity::of(original).to_string()).collect();
            term::warn(format!(
                "these originals are printed too, changed so that deleting them leaves their objects; commit them \
                 along with the syncs, and remove each once its sync is Ready:\n{}",
                kept.join(", ")
            ));
        }
        let unbound = self.syncs.iter().filter(|sync| sync.spec.service_account_name == "kusync");
        let namespaces: BTreeSet<_> = unbound.filter_map(ResourceExt::namespace).filter(|name| name != HOME).collect();
        for namespace in namespaces.iter().map(|namespace| shell_word(namespace)) {
            term::warn(format!(
                "syncs in {namespace} act as its ServiceAccount kusync, which has no rights until you bind it:\n\
                 kubectl create clusterrolebinding kusync-{namespace} --clusterrole=cluster-admin \
                 --serviceaccount={namespace}:kusync"
            ));
        }
        self.refused.iter().for_each(|refusal| term::error(refusal));
        match self.refused.len() {
            0 => Ok(()),
            refused => Err(Error::new(format!("{} printed, {refused} not imported", count(self.syncs.len(), "sync")))),
        }
    }
}
