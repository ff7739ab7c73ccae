//! One owner's subscriptions to the watches of its kinds, and which of those see nothing.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::scope::Scope;
use crate::api::ObjectRef;
use crate::cluster::{Inbox, MemberWatch, Resource, Seen, Sight};

/// A watch that is back within this time, as after a restart of the API server, is not worth a word or a poll.
pub(super) const BLINK: Duration = Duration::from_secs(5);
/// How often the members of a kind are read while its watch fails.
const POLL_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Watches(HashMap<Arc<Resource>, Subscription>);

struct Subscription {
    watch: MemberWatch,
    /// Whole objects are kept, for a health check in CEL.
    keeps_bodies: bool,
    /// Its first list has arrived or failed. This changes only as news is taken in, so it holds for a whole step.
    has_started: bool,
    outage: Option<Outage>,
}

struct Outage {
    since: Instant,
    next_poll: Instant,
}

impl Watches {
    /// Subscribes to these kinds and to no others.
    pub fn follow(&mut self, kinds: &HashSet<Arc<Resource>>, scope: &Scope, inbox: &Arc<Inbox>) {
        let needs_bodies = |kind: &Resource| scope.policy.health.covers(&kind.group, &kind.kind);
        self.0.retain(|kind, subscription| kinds.contains(kind) && subscription.keeps_bodies == needs_bodies(kind));
        for kind in kinds {
            self.0.entry(kind.clone()).or_insert_with(|| {
                let keeps_bodies = needs_bodies(kind);
                let watch = scope.cluster.watches.subscribe(kind, keeps_bodies, &scope.owner.applyset, inbox);
                Subscription { has_started: watch.sight() != Sight::Starting, watch, keeps_bodies, outage: None }
            });
        }
    }

    /// A watch has listed its kind, or its sight has changed.
    pub fn notice_lists(&mut self) {
        self.0.values_mut().for_each(|it| it.has_started |= it.watch.sight() != Sight::Starting);
    }

    /// Whether every watch has had its first list, or has failed to.
    pub fn have_started(&self) -> bool {
        self.0.values().all(|subscription| subscription.has_started)
    }

    pub fn has_started(&self, kind: &Resource) -> bool {
        self.0.get(kind).is_some_and(|subscription| subscription.has_started)
    }

    /// The object as the watch has it, if it carries the owner's label.
    pub fn get(&self, kind: &Resource, id: &ObjectRef) -> Option<Seen> {
        self.of(kind)?.get(id)
    }

    pub fn of(&self, kind: &Resource) -> Option<&MemberWatch> {
        self.0.get(kind).map(|subscription| &subscription.watch)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Arc<Resource>, &MemberWatch)> {
        self.0.iter().map(|(kind, subscription)| (kind, &subscription.watch))
    }

    /// Notes which watches fail, and returns the kinds whose members should be polled now.
    pub fn take_due_polls(&mut self) -> HashSet<Arc<Resource>> {
        let now = Instant::now();
        let mut due = HashSet::new();
        for (kind, subscription) in &mut self.0 {
            if !matches!(subscription.watch.sight(), Sight::Failing(_)) {
                subscription.outage = None;
                continue;
            }
            let outage = subscription.outage.get_or_insert(Outage { since: now, next_poll: now + BLINK });
            if outage.next_poll <= now {
                outage.next_poll = now + POLL_INTERVAL;
                due.insert(kind.clone());
            }
        }
        due
    }

    pub fn next_poll(&self) -> Option<Instant> {
        self.0.values().filter_map(|subscription| Some(subscription.outage.as_ref()?.next_poll)).min()
    }

    /// The kinds whose watch has been failing for longer than a blink, each with the cause.
    pub fn blind(&self) -> BTreeMap<&str, Arc<str>> {
        let lasting = self.0.iter().filter(|(_, it)| it.outage.as_ref().is_some_and(|it| it.since.elapsed() >= BLINK));
        let causes = lasting.filter_map(|(kind, subscription)| match subscription.watch.sight() {
            Sight::Failing(cause) => Some((kind.kind.as_str(), cause)),
            Sight::Starting | Sight::Live => None,
        });
        causes.collect()
    }
}
