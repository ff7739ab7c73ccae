//! What a prune left in place, and what each of those objects waits for.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::leftover::{Decision, Leftover, RecheckOn};
use crate::api::{ObjectRef, Reason};
use crate::cluster::{self, Interest, Notices, Resource, Trigger};
use crate::engine::failure::Failure;
use crate::engine::objects::binding_advice;
use crate::engine::outcome::Progress;
use crate::engine::scope::Scope;
use crate::engine::view::View;
use crate::plan::{Id, Ledger, Verdict, count, summarise};

/// Objects that a message names.
const NAMED: usize = 10;

/// Generated objects that are still referred to. They outlast a build, so that a commit does not survey them all again.
#[derive(Default)]
pub struct Retained {
    /// Each with a watch on one object that refers to it.
    pub referrers: HashMap<Id, Interest>,
    /// Those whose referrer may have gone, so that they need another look.
    pub unconfirmed: HashSet<Id>,
    /// Those that a prune has begun to look at again. If it is cancelled, the next one must.
    pub surveyed: HashSet<Id>,
}

impl Retained {
    /// Whether the object is known to be in use.
    pub fn is_settled(&self, id: &Id) -> bool {
        self.referrers.contains_key(id) && !self.unconfirmed.contains(id) && !self.surveyed.contains(id)
    }
}

#[derive(Default)]
pub struct Remains {
    /// Held objects, each with a watch on one object that would go with it.
    occupied: HashMap<Id, Interest>,
    moving: BTreeMap<Id, ObjectRef>,
    /// The owners whose next change can end a move.
    pub awaited: BTreeSet<ObjectRef>,
    terminating: BTreeSet<Id>,
    /// Each with the object of a later wave that it waits for.
    behind: BTreeMap<Id, Id>,
    pub failed: BTreeMap<Id, cluster::Error>,
    pub undecided: bool,
    /// Only time can change a decision.
    pub awaits_time: bool,
}

impl Remains {
    /// What is left after a prune that ended with these leftovers. Watches that are still needed are kept.
    pub fn replace(&mut self, leftovers: &[Leftover], retained: &mut Retained, view: &View) {
        let mut earlier = std::mem::take(self).occupied;
        for leftover in leftovers {
            let id = &leftover.id;
            match &leftover.recheck_on {
                Some(RecheckOn::Departure(kind, other)) => {
                    let interest = self.listen(earlier.remove(id), kind, other, view);
                    self.occupied.insert(id.clone(), interest);
                }
                Some(RecheckOn::Declarer(owner)) => _ = self.awaited.insert(owner.clone()),
                Some(RecheckOn::Time) => self.awaits_time = true,
                None => {}
            }
            let watched = retained.referrers.remove(id);
            match &leftover.decision {
                Decision::Judged(Verdict::Forget | Verdict::Hold(_)) => {}
                Decision::Judged(Verdict::Terminating) => _ = self.terminating.insert(id.clone()),
                Decision::Judged(Verdict::Delete | Verdict::Release) | Decision::Undecided => self.undecided = true,
                Decision::Behind(blocker) => _ = self.behind.insert(id.clone(), blocker.clone()),
                Decision::Failed(error) => _ = self.failed.insert(id.clone(), error.clone()),
                Decision::Moving(receiver) => {
                    self.awaited.insert(receiver.clone());
                    self.moving.insert(id.clone(), receiver.clone());
                }
                Decision::InUse(kind, referrer) => {
                    if watched.as_ref().is_none_or(|interest| interest.id() != referrer) {
                        retained.unconfirmed.insert(id.clone());
                    }
                    retained.referrers.insert(id.clone(), self.listen(watched, kind, referrer, view));
                }
            }
        }
    }

    /// A watch on the `other` object that keeps a leftover. It may have gone before a new watch began, so the prune
    /// then looks once more.
    fn listen(&mut self, watched: Option<Interest>, kind: &Resource, other: &ObjectRef, view: &View) -> Interest {
        watched.filter(|interest| interest.id() == other).unwrap_or_else(|| {
            self.awaits_time = true;
            // The templates of the other referrers never change.
            let trigger = if other.is("batch", "CronJob") { Trigger::AnyChange } else { Trigger::Deletion };
            view.scope.cluster.signals.listen(kind, other.clone(), trigger, &view.spawner.inbox)
        })
    }

    /// The leftovers that this news may have freed.
    pub fn affected(&self, retained: &Retained, notices: &Notices, ledger: &Ledger) -> Vec<Id> {
        let watches = retained.referrers.iter().chain(&self.occupied);
        let freed = watches.filter(|(_, other)| notices.signalled.contains(other.id())).map(|(id, _)| id);
        let written = notices.members.keys().filter(|id| ledger.get(id).is_some_and(|row| row.leaving.is_some()));
        freed.chain(written).cloned().collect()
    }

    /// Whether nothing is on its way out but what waits for this hook.
    pub fn awaits_only(&self, hook: &Id) -> bool {
        self.terminating.is_empty() && self.behind.values().all(|blocker| blocker == hook)
    }

    /// Whether something is still ours to delete or to hand over, once others have done their part.
    pub fn awaits_others(&self, retained: &Retained) -> bool {
        !retained.referrers.is_empty() || !self.moving.is_empty() || !self.behind.is_empty()
    }

    /// What admission said is withheld if members can hold secret values: it may quote the object, whose secret values the latest
    /// build no longer knows.
    pub fn progress(&self, retained: &Retained, scope: &Scope) -> Progress {
        let describe = |(id, error): (&Id, &cluster::Error)| match scope.policy.has_secrets
            && error.is_denied_by_admission()
        {
            true => format!(
                "cannot prune {id}: an admission webhook or policy denied the request (its reason could quote a secret and is withheld)"
            ),
            false => format!("cannot prune {id}: {error}"),
        };
        let failures = self.failed.iter().map(describe);
        match self.failed.iter().find(|(_, error)| error.lacks_rights()) {
            Some((id, _)) => {
                let message = format!("{}. {}", summarise(failures, 3), binding_advice(&scope.account, id, "admin"));
                Progress::Failed(Failure::transient(Reason::Forbidden, message))
            }
            None if !self.failed.is_empty() => {
                Progress::Failed(Failure::transient(Reason::PruneFailed, summarise(failures, NAMED)))
            }
            None if self.undecided => Progress::Working(CHECKING.into()),
            None => Progress::Done(self.remark(retained)),
        }
    }

    fn remark(&self, retained: &Retained) -> Option<String> {
        let moving = self.moving.iter().map(|(id, to)| format!("{id} stays for the sync {}/{}", to.namespace, to.name));
        let terminating = self.terminating.iter().map(|id| format!("{id} is being deleted"));
        let behind = self.behind.iter().map(|(id, later)| format!("{id} is deleted once {later} has gone"));
        let in_use = (!retained.referrers.is_empty())
            .then(|| format!("{} still in use", count(retained.referrers.len(), "older generated object")));
        let remarks: Vec<_> = moving.chain(terminating).chain(behind).chain(in_use).collect();
        (!remarks.is_empty()).then(|| summarise(remarks.into_iter(), 3))
    }
}

pub const CHECKING: &str = "Checking that what left git is safe to delete";
