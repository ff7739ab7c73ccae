//! What a cluster shows of how far a move has come.

use serde_json::Value;

use super::folder::{self, ADOPTED, Folder};
use crate::cli::Result;
use crate::cli::connect::Flags;
use crate::cli::import::original::{Identity, Original};
use crate::cli::import::tool::Tool;
use crate::cli::import::{cluster, stop};

pub struct Live {
    tool: Tool,
    syncs: Vec<Value>,
    /// The old tool's objects.
    pub originals: Vec<Value>,
}

impl Live {
    pub async fn read(tool: Tool, flags: &Flags) -> Result<Self> {
        let connection = flags.connect().await?;
        let mut live = Self { tool, syncs: Vec::new(), originals: Vec::new() };
        for kind in ["KustomizationSync", "KustomizationSyncSet"] {
            live.syncs.extend(cluster::list(&connection, ("kusync.dev", kind), None).await?.unwrap_or_default());
        }
        for subject in tool.subjects() {
            live.originals.extend(cluster::list(&connection, subject.kind(), None).await?.unwrap_or_default());
        }
        Ok(live)
    }

    /// Whether the syncs of `folder` are for this cluster.
    pub fn serves(&self, folder: &Folder) -> bool {
        self.syncs.iter().any(|sync| folder.key_of(sync).is_some())
    }

    /// Why the original must stay in git, or `None` if its syncs have taken over and deleting it deletes nothing more.
    pub fn obstacle(&self, folder: &Folder, original: &Original) -> Option<&'static str> {
        let identity = original.identity();
        let written = folder.syncs_of(&identity);
        let is_marked = |sync: &Value| sync["metadata"]["annotations"][ADOPTED] == "true";
        if written.is_empty() || written.iter().any(|sync| folder::is_suspended(&sync.object)) {
            return Some("it has no running sync");
        }
        if !self.serves(folder) {
            let are_marked = written.iter().all(|sync| is_marked(&sync.object));
            return (!are_marked).then_some("its sync is not in this cluster");
        }
        for sync in written.iter().map(|sync| &sync.object) {
            let Some(live) = self.syncs.iter().find(|live| folder.key_of(live) == folder.key_of(sync)) else {
                return Some("its sync is not in this cluster");
            };
            if !is_marked(sync) && !is_ready(live) {
                return Some("its sync is not Ready");
            }
            // The syncs of an Application with several sources each leave the objects of the others.
            if !is_marked(sync) && written.len() == 1 && !live["status"]["leftBehind"][0].is_null() {
                return Some("its sync leaves objects behind; see its status.leftBehind");
            }
        }
        self.runs(&identity).then_some("it is not yet suspended in the cluster")
    }

    /// Whether the original, or an Application that it has made, still runs.
    fn runs(&self, original: &Identity) -> bool {
        let is_its = |object: &&Value| {
            let (live, owner) = (Identity::of(object), &object["metadata"]["ownerReferences"][0]);
            let is_made = owner["kind"] == original.kind && owner["name"] == original.name;
            let is_same = live.kind == original.kind && live.name == original.name;
            (is_same || is_made) && (original.namespace.is_none() || live.namespace == original.namespace)
        };
        self.originals.iter().filter(is_its).any(|object| self.is_running(object))
    }

    pub fn is_running(&self, object: &Value) -> bool {
        self.tool.subject_of(object).is_some_and(|subject| !stop::is_stopped(subject, object))
    }
}

fn is_ready(sync: &Value) -> bool {
    let mut conditions = sync["status"]["conditions"].as_array().into_iter().flatten();
    let is_current = sync["status"]["observedGeneration"] == sync["metadata"]["generation"];
    is_current && !folder::is_suspended(sync) && conditions.any(|it| it["type"] == "Ready" && it["status"] == "True")
}
