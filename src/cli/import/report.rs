//! What an import says about all that did not carry over.

use std::collections::BTreeSet;

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use super::batch::Item;
use super::draft::Gap;
use super::flux::SOURCE_KINDS;
use super::original::{Identity, Original};
use super::tool::Tool;
use crate::cli::{Error, HOME, Result, term};
use crate::plan::count;

/// Many originals share a cause, so each is told once, with the originals that have it.
#[derive(Default)]
pub struct Report {
    syncs: usize,
    gaps: IndexMap<Gap, IndexSet<String>>,
    refused: IndexMap<String, IndexSet<String>>,
    /// The namespaces whose default ServiceAccount a sync acts as.
    accounts: BTreeSet<String>,
}

impl Report {
    /// Gives the manifest of the sync or the set, unless the original is refused.
    pub fn add(&mut self, item: Item) -> Option<Value> {
        let original = item.identity.to_string();
        match item.draft.and_then(|draft| Ok((draft.manifest()?, draft))) {
            Ok((manifest, draft)) => {
                self.syncs += 1;
                self.accounts.extend(item.namespace.filter(|_| draft.sync.spec.service_account_name == "kusync"));
                for gap in draft.into_gaps() {
                    self.gaps.entry(gap).or_default().insert(original.clone());
                }
                Some(manifest)
            }
            Err(error) => {
                self.refused.entry(error.to_string()).or_default().insert(original);
                None
            }
        }
    }

    pub fn note(&mut self, original: &Identity, why: impl Into<String>) {
        self.gaps.entry(Gap::harmless(&original.kind, why)).or_default().insert(original.to_string());
    }

    /// Names the tool's objects that become no sync, and are no source of one.
    pub fn name_leftovers<'a>(&mut self, tool: Tool, originals: impl Iterator<Item = &'a Original>) {
        let others = originals.filter(|one| tool.owns(&one.object) && tool.subject_of(&one.object).is_none());
        for identity in others.map(Original::identity) {
            let remedy = match identity.kind.as_str() {
                _ if SOURCE_KINDS.iter().any(|kind| identity.is(*kind)) => continue,
                "Receiver" => "use spec.source.webhook",
                "AppProject" => "limit a sync through the rights of its ServiceAccount",
                _ => "it still needs its own controller",
            };
            self.note(&identity, format!("has no equivalent; {remedy}"));
        }
    }

    /// `done` is what became of the syncs.
    pub fn finish(self, done: &str) -> Result {
        let list = |names: &IndexSet<String>| Vec::from_iter(names.iter().cloned()).join(", ");
        for (gap, originals) in &self.gaps {
            term::warn(format!("{gap}\nin {}", list(originals)));
        }
        let unbound: IndexSet<_> = self.accounts.into_iter().filter(|namespace| namespace != HOME).collect();
        if !unbound.is_empty() {
            term::warn(format!(
                "a sync acts as the ServiceAccount kusync of its namespace, which outside the controller's has no \
                 rights until you bind some; bind what its objects need, or use --sync-namespace {HOME}\nin {}",
                list(&unbound)
            ));
        }
        for (cause, originals) in &self.refused {
            let verb = if originals.len() == 1 { "is" } else { "are" };
            term::error(&format!("{} {verb} not imported: {cause}", list(originals)));
        }
        match self.refused.values().map(IndexSet::len).sum() {
            0_usize => Ok(()),
            refused => Err(Error::new(format!("{} {done}, {refused} not imported", count(self.syncs, "sync")))),
        }
    }
}
