//! What an attempt does before its first write.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use crate::api::keys;
use crate::cluster::{Detail, Resource, object_ref};
use crate::engine::desired::Wanted;
use crate::engine::scope::Scope;
use crate::engine::view::View;
use crate::plan::Id;

/// Fewer objects of a kind than this are read one by one.
const FEWEST_TO_LIST: usize = 20;
/// A kind is listed if at least one in this many of its members changes.
const SHARE_TO_LIST: usize = 5;
/// What does not fit is read one by one.
const MOST_BYTES: usize = 8 << 20;

/// Live objects that were read in bulk. A write needs the live object, and reading each one, for the dry run and again
/// for the write, would double the requests of a large commit.
#[derive(Default)]
pub struct Prefetched(HashMap<Id, (u64, Box<str>)>);

impl Prefetched {
    /// The object as JSON, if the watch confirms that it has not been written since it was read.
    pub fn get(&self, wanted: &Wanted, view: &View) -> Option<Box<str>> {
        let (version, text) = self.0.get(&wanted.id)?;
        let seen = view.watches.get(wanted.resource()?, &wanted.id)?;
        (seen.version == *version && *version != 0).then(|| text.clone())
    }
}

/// The kinds that are worth a list, each with the uids of the objects that will be written.
pub fn worth_listing(pending: &[Arc<Wanted>], view: &View) -> HashMap<Arc<Resource>, HashMap<Id, Box<str>>> {
    let mut kinds: HashMap<Arc<Resource>, HashMap<Id, Box<str>>> = HashMap::new();
    for wanted in pending {
        let uid = view.ledger.get(&wanted.id).and_then(|row| row.uid.clone());
        if let (Some(kind), Some(uid)) = (wanted.resource(), uid) {
            kinds.entry(kind.clone()).or_default().insert(wanted.id.clone(), uid);
        }
    }
    kinds.retain(|kind, changing| {
        let members = || view.desired.objects.iter().filter(|wanted| wanted.id.is(&kind.group, &kind.kind)).count();
        changing.len() >= FEWEST_TO_LIST && changing.len() * SHARE_TO_LIST >= members()
    });
    kinds
}

/// Lists as the controller, since the account may have rights in some namespaces only. Only objects that the account
/// itself applied are kept.
pub async fn prefetch(scope: &Scope, kinds: HashMap<Arc<Resource>, HashMap<Id, Box<str>>>) -> Prefetched {
    let selector = format!("{}={}", keys::PART_OF, scope.owner.applyset);
    let mut prefetched = Prefetched::default();
    let mut bytes = 0;
    for (kind, uids) in kinds {
        let keep = |live: Value| {
            let metadata = &live["metadata"];
            let (id, uid) = uids.get_key_value(&object_ref(&kind, &live))?;
            let version = metadata["resourceVersion"].as_str()?.parse().ok().filter(|_| metadata["uid"] == **uid)?;
            let text = with_type(live, &kind).to_string();
            bytes += text.len();
            prefetched.0.insert(id.clone(), (version, text.into()));
            (bytes > MOST_BYTES).then_some(())
        };
        // After a failure each write reads its own object.
        if let Ok(Some(())) = scope.cluster.api.find(&kind, "", &selector, Detail::Whole, keep).await {
            break;
        }
    }
    prefetched
}

/// The items of a list of a built-in kind do not state their type.
fn with_type(mut live: Value, kind: &Resource) -> Value {
    live["apiVersion"] = kind.api_version().into();
    live["kind"] = kind.kind.as_str().into();
    live
}
