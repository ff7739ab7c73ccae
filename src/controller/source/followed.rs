//! What the render of a chart read of the cluster and the clock, and when that calls for another.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use crate::api::ObjectRef;
use crate::cluster::{Cluster, Inbox, Interest, Resource, Trigger};

/// Changes come in bursts, and discovery lags behind a new definition.
const SETTLING: Duration = Duration::from_secs(1);
/// The bounds of the wait for a renewal. A render works it out anew.
const RENEWAL_BOUNDS: (Duration, Duration) = (Duration::from_secs(5), Duration::from_secs(86_400));

#[derive(Clone, Default)]
pub struct Followed {
    pub cluster: Option<Arc<Cluster>>,
    /// Each with the resourceVersion that was seen. One without a name stands for all of its kind.
    pub objects: Vec<(Resource, ObjectRef, Option<String>)>,
    pub renewal: Option<Timestamp>,
}

/// Listens for what the last build follows.
#[derive(Default)]
pub struct Follower {
    interests: Vec<Interest>,
    changed_at: Option<Instant>,
    renewal: Option<Instant>,
}

impl Follower {
    pub fn follow(&mut self, followed: &Followed, inbox: &Arc<Inbox>) {
        self.renewal = followed.renewal.map(|at| {
            let left = Duration::try_from(at.duration_since(Timestamp::now())).unwrap_or_default();
            Instant::now() + left.clamp(RENEWAL_BOUNDS.0, RENEWAL_BOUNDS.1)
        });
        if let Some(cluster) = &followed.cluster {
            for (resource, id, version) in &followed.objects {
                if self.interests.iter().all(|interest| interest.id() != id) {
                    let interest = cluster.signals.listen(resource, id.clone(), Trigger::AnyChange, inbox);
                    interest.saw(version.as_deref());
                    // A watch that was running already does not tell what has changed since the object was read.
                    if interest.is_live() && !id.name.is_empty() {
                        self.changed_at.get_or_insert_with(Instant::now);
                    }
                    self.interests.push(interest);
                }
            }
        }
        self.interests.retain(|interest| followed.objects.iter().any(|(_, id, _)| id == interest.id()));
    }

    pub fn notice(&mut self, signalled: &HashSet<ObjectRef>) {
        if self.interests.iter().any(|interest| signalled.contains(interest.id())) {
            self.changed_at.get_or_insert_with(Instant::now);
        }
    }

    pub fn next_due(&self) -> Option<Instant> {
        self.changed_at.map(|at| at + SETTLING).into_iter().chain(self.renewal).min()
    }

    /// Whether to build again now. It says so once.
    pub fn take_due(&mut self) -> bool {
        let is_due = self.next_due().is_some_and(|at| at <= Instant::now());
        if is_due {
            self.changed_at = None;
            self.renewal = None;
        }
        is_due
    }
}
