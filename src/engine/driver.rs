//! The engine itself: it holds the ledger and the members, and passes news and observations between them and the stages.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use tokio::time::Instant;

use super::aim::Aim;
use super::causes::HealthWait;
use super::desired::Desired;
use super::drift::{Drift, Suspicion};
use super::failure::Failure;
use super::handover::Lookout;
use super::hooks::{self, Hooks, Others};
use super::jobs::{Chore, Spawner};
use super::members::{Intake, Members, Observation};
use super::objects::explain;
use super::outcome::{Outcome, Progress};
use super::parent::Parent;
use super::prune::{Prune, Resolution};
use super::record::{Listing, Record};
use super::relabel::relabel;
use super::releases::Adoption;
use super::report::{HoldReport, MemberReport};
use super::rollout::Rollout;
use super::scope::Scope;
use super::stored::Stored;
use super::target::{Permit, Purpose, Target};
use super::view::View;
use super::watches::Watches;
use crate::api::{ObjectRef, Revision};
use crate::cluster::{Home, Notices, Resource, Sighting};
use crate::plan::{Fate, Id, Ledger, runs_to_an_end};

/// The target that is in force.
struct Goal {
    target: Target,
    desired: Arc<Desired>,
}

pub struct Engine {
    scope: Arc<Scope>,
    ledger: Ledger,
    record: Record,
    members: Members,
    watches: Watches,
    /// News of objects that a request is under way for. Whether it is of our own write shows once that has ended.
    deferred: HashMap<Id, Sighting>,
    aim: Aim,
    goal: Option<Goal>,
    /// What an earlier process last applied in full.
    applied_before: Option<Revision>,
    relabel: Chore<()>,
    adoption: Adoption,
    hooks: Hooks,
    rollout: Rollout,
    drift: Drift,
    prune: Prune,
    health_wait: HealthWait,
    lookout: Lookout,
    permit: Permit,
    outcomes: Vec<Outcome>,
}

impl Engine {
    pub fn new(scope: Scope, home: Arc<Home>, parent: Arc<Parent>, stored: Stored, applied: Option<Revision>) -> Self {
        Self {
            scope: Arc::new(scope),
            ledger: stored.ledger,
            record: Record::new(home, parent, stored.versions),
            members: Members::default(),
            watches: Watches::default(),
            deferred: HashMap::new(),
            aim: Aim::None,
            goal: None,
            applied_before: applied,
            relabel: Chore::default(),
            adoption: Adoption::default(),
            hooks: Hooks::default(),
            rollout: Rollout::default(),
            drift: Drift::default(),
            prune: Prune::default(),
            health_wait: HealthWait::default(),
            lookout: Lookout::default(),
            permit: Permit::Wait,
            outcomes: Vec::new(),
        }
    }

    /// Changes the account, the rules, or the credentials for the same cluster.
    pub fn rescope(&mut self, scope: Scope, spawner: &Spawner) {
        let has_new_account = scope.account != self.scope.account;
        if !Arc::ptr_eq(&scope.cluster, &self.scope.cluster) {
            self.watches = Watches::default();
            self.prune.forget_watches();
            self.adoption.forget_watches();
        }
        self.scope = Arc::new(scope);
        self.follow_kinds(spawner);
        self.reassess(self.members.ids());
        self.drift.reconsider();
        self.rollout.reconsider();
        self.prune.reconsider();
        if has_new_account {
            self.suspect_all();
        }
    }

    /// Sets what to bring about. Writes for the earlier target that have not started are not made.
    pub fn aim(&mut self, mut target: Target, spawner: &Spawner) {
        if target.purpose == Purpose::Teardown {
            target.build = Arc::new(hooks::last_build(self.ledger.hooks()));
        }
        match &mut self.goal {
            Some(goal) if Arc::ptr_eq(&goal.target.build, &target.build) && goal.target.purpose == target.purpose => {
                if goal.target.revision != target.revision {
                    self.prune.follow_revision();
                }
                goal.target = target;
                self.aim = Aim::None;
            }
            _ => self.aim = Aim::at(target, false, &self.scope, spawner),
        }
    }

    /// Checks everything again, although no watch has reported anything.
    pub fn check_everything(&mut self) {
        self.suspect_all();
        self.rollout.reconsider();
        self.prune.check_everything();
        self.adoption.check();
        self.lookout.look_again();
    }

    /// Lifts the holds that stand at the commit which `approval` names. Returns how many there were.
    pub fn approve(&mut self, approval: &str) -> usize {
        self.prune.reconsider();
        self.ledger.approve(approval)
    }

    /// Takes in what has happened: requests that have ended, and the news of the watches.
    pub fn absorb(&mut self, notices: Notices, spawner: &Spawner) {
        // A check in CEL can take a while, and must not hold up the other tasks of this thread.
        match self.scope.policy.health.is_empty() {
            true => self.take_in(notices, spawner),
            false => tokio::task::block_in_place(|| self.take_in(notices, spawner)),
        }
    }

    fn take_in(&mut self, mut notices: Notices, spawner: &Spawner) {
        if notices.rewound {
            return self.record.distrust();
        }
        if self.record.collect(&mut self.ledger) {
            self.follow_kinds(spawner);
        }
        self.collect_requests();
        if let Some((request, desired)) = self.aim.advance(&self.scope, &self.ledger, spawner) {
            self.enforce(request.target, desired, request.is_repeated, spawner);
        }
        self.deferred.extend(std::mem::take(&mut notices.members));
        let occupied = self.occupied();
        notices.members = self.deferred.extract_if(|id, _| !occupied.contains(id)).collect();
        self.deferred.shrink_to(occupied.len());
        self.adoption.notice(&notices);
        self.hooks.notice(&notices);
        self.rollout.notice(&notices);
        self.prune.notice(&notices, &self.ledger);
        self.notice_members(notices);
    }

    fn collect_requests(&mut self) {
        let Some(goal) = &self.goal else { return };
        let mut intake = Intake { scope: &self.scope, desired: &goal.desired, ledger: &mut self.ledger };
        for mut write in self.rollout.collect(&mut self.outcomes) {
            write.observation.complete(&self.watches);
            self.drift.overwritten(&write.id);
            self.lookout.notice(&write.observation);
            self.members.learn(write.observation, &mut intake);
            if write.needs_check {
                self.drift.suspect(write.id, Suspicion::Written);
            }
        }
        for mut observation in self.drift.collect(&mut self.outcomes, |id| goal.desired.contains(id)) {
            observation.complete(&self.watches);
            // The rollout must report that someone else has the object.
            if matches!(observation, Observation::Disowned(_)) {
                self.rollout.reconsider();
            }
            self.lookout.notice(&observation);
            self.members.learn(observation, &mut intake);
        }
        let resolutions = self.prune.collect(&mut self.outcomes);
        self.resolve(resolutions);
    }

    /// Puts a target in force: notes in the ledger what it wants, and guards what is applied already.
    fn enforce(&mut self, target: Target, desired: Desired, is_repeated: bool, spawner: &Spawner) {
        let released = self.goal.as_ref().map(|goal| &goal.target.revision);
        let previous = released.or(self.applied_before.as_ref()).map(Revision::id);
        if !is_repeated {
            self.hooks = Hooks::follow(&mut self.ledger, &desired, target.purpose);
            self.adoption.restart(target.build.release.as_ref(), &desired, &self.ledger);
        }
        if target.purpose != Purpose::Guard {
            self.ledger.want(desired.manifests(), previous);
            target.build.roster.iter().for_each(|roster| roster.enter(&mut self.ledger, target.revision.id()));
            self.record.relist(Listing::Widen);
        }
        if is_repeated {
            self.rollout.rediscovered();
        } else {
            // A ledger without uids is also what a lost one looks like, but then something was applied before.
            let is_first = self.applied_before.is_none() && self.ledger.rows().all(|(_, row)| row.uid.is_none());
            self.rollout.restart(is_first);
            self.prune.restart();
            self.health_wait = HealthWait::NotWaiting;
        }
        self.members.enforce(&desired, &self.ledger);
        self.lookout.look_again();
        self.drift.retain(|id| desired.contains(id));
        self.goal = Some(Goal { target, desired: Arc::new(desired) });
        self.follow_kinds(spawner);
        self.reassess(self.members.ids());
    }

    fn notice_members(&mut self, notices: Notices) {
        let Some(goal) = &self.goal else { return };
        let mut intake = Intake { scope: &self.scope, desired: &goal.desired, ledger: &mut self.ledger };
        for (id, sighting) in notices.members {
            if self.members.notice(&id, &sighting, &mut intake) {
                self.drift.suspect(id, Suspicion::Written);
            }
        }
        if notices.relisted {
            self.watches.notice_lists();
            self.reassess(self.members.ids());
        } else {
            self.reassess(notices.autoscaled.into_iter().collect());
        }
        let unwatched = self.watches.take_due_polls();
        if !unwatched.is_empty() {
            let polled = self.members.iter().filter(|it| it.wanted.resource().is_some_and(|it| unwatched.contains(it)));
            polled.for_each(|member| self.drift.suspect(member.wanted.id.clone(), Suspicion::Unwatched));
        }
    }

    /// Compares what the watches have with what was last checked. This makes no request.
    fn reassess(&mut self, ids: Vec<Id>) {
        let Some(goal) = self.goal.as_ref().filter(|_| !ids.is_empty()) else { return };
        let occupied = self.occupied();
        let mut intake = Intake { scope: &self.scope, desired: &goal.desired, ledger: &mut self.ledger };
        for id in ids.into_iter().filter(|id| !occupied.contains(id)) {
            if self.members.reassess(&id, &self.watches, &mut intake) {
                self.drift.suspect(id, Suspicion::Unconfirmed);
            }
        }
    }

    fn suspect_all(&mut self) {
        self.members.ids().into_iter().for_each(|id| self.drift.suspect(id, Suspicion::Unconfirmed));
    }

    /// Watches the kinds of the build and of the members, and every other kind in which a stray could be found.
    fn follow_kinds(&mut self, spawner: &Spawner) {
        let Some(goal) = &self.goal else { return };
        let wanted = goal.desired.objects.iter().chain(self.members.iter().map(|member| &member.wanted));
        let wanted = wanted.chain(goal.desired.hooks.iter().filter(|hook| runs_to_an_end(&hook.id)));
        let mut kinds: HashSet<_> = wanted.filter_map(|wanted| wanted.resource()).cloned().collect();
        let mut contents = self.record.parent.contents();
        contents.add(self.ledger.leaving().map(|(id, _)| &**id));
        for (kind, group) in &contents.kinds {
            if !kinds.iter().any(|watched| watched.is(group, kind)) {
                kinds.extend(goal.desired.catalog.find(group, kind, None).served().filter(|kind| kind.stored));
            }
        }
        let namespaces = |kind: &Resource| {
            let built = goal.desired.objects.iter().chain(&goal.desired.hooks).map(|wanted| &wanted.id);
            let ids = self.ledger.rows().map(|(id, _)| id).chain(built);
            contents.namespaces_of(&kind.group, &kind.kind, ids.map(|id| &**id))
        };
        self.watches.follow(&kinds, namespaces, &self.scope, &spawner.inbox);
        self.watches.autoscalers =
            self.scope.cluster.autoscalers().cover(goal.desired.objects.iter().map(|wanted| &*wanted.id));
    }

    /// Starts the requests that are due.
    pub fn advance(&mut self, permit: Permit, spawner: &Spawner) {
        self.permit = permit;
        if self.is_overtaken() {
            return;
        }
        let shard = self.scope.owner.shard.as_deref();
        if self.ledger.shard() == shard || self.relabel.run(spawner, || relabel(&self.scope, &self.ledger)).is_some() {
            self.ledger.set_shard(shard);
            // A record that needs no request is complete at once, which opens the gates of the stages.
            self.save(spawner);
            self.advance_stages(spawner);
        }
        self.save(spawner);
    }

    fn advance_stages(&mut self, spawner: &Spawner) {
        let Some(goal) = &self.goal else { return };
        let may_change = self.may_change();
        let mut view = View {
            scope: &self.scope,
            target: &goal.target,
            desired: &goal.desired,
            ledger: &self.ledger,
            is_recorded: self.record.is_saved(&self.ledger),
            members: &self.members,
            watches: &self.watches,
            occupied: self.occupied(),
            barrier: self.hooks.barrier(),
            spawner,
        };
        if may_change {
            self.adoption.advance(&view);
        }
        let may_change = may_change && self.adoption.is_done();
        if may_change && self.hooks.is_decided() {
            self.rollout.advance(&view, &mut self.outcomes);
            view.occupied.extend(self.rollout.occupied().cloned());
            if self.rollout.needs_discovery() {
                self.aim = Aim::at(goal.target.clone(), true, &self.scope, spawner);
            }
        }
        let was_released = self.applied_before.is_some() || self.adoption.adopted().is_some();
        let others = Others { rollout: &self.rollout, prune: &self.prune, was_released };
        if may_change && self.hooks.advance(&view, &others, &mut self.outcomes) {
            view.barrier = self.hooks.barrier();
            self.rollout.reconsider();
            self.prune.restart();
            spawner.inbox.wake();
        }
        self.lookout.advance(&view, self.rollout.is_working());
        self.drift.advance(&view, |id| self.rollout.awaits_deletion_of(id));
        view.occupied.extend(self.drift.occupied().cloned());
        let awaits_health = self.scope.policy.waits || !self.rollout.is_done() || !self.hooks.is_done();
        self.health_wait.advance(awaits_health, &self.members, &self.scope, spawner);
        let goes_on = goal.target.build.roster.is_some() && self.rollout.has_stopped();
        if may_change && (self.rollout.is_done() || goes_on) && self.hooks.allows_prune() {
            let had_judged = self.prune.has_judged_all();
            let resolutions = self.prune.advance(&view, self.drift.is_working(), &mut self.outcomes);
            let is_clear =
                !self.prune.awaits_others() && !resolutions.iter().any(|it| matches!(it, Resolution::Hold { .. }));
            if self.prune.has_judged_all() && goal.target.purpose == Purpose::Teardown {
                match self.hooks.is_done() {
                    true if is_clear && self.ledger.held().next().is_none() => self.adoption.discard(&view),
                    // The hooks of a deletion wait for this.
                    false if !had_judged => spawner.inbox.wake(),
                    _ => {}
                }
            }
            self.resolve(resolutions);
        } else {
            self.prune.pause();
        }
        self.ledger.set_hooks(self.hooks.log());
        self.adoption.adopted().into_iter().for_each(|adopted| self.ledger.set_adopted(adopted));
    }

    /// Starts no request on a member. Returns true once those under way have ended and the ledger is saved, or cannot be.
    pub fn wind_down(&mut self, spawner: &Spawner) -> bool {
        self.permit = Permit::Wait;
        self.save(spawner);
        self.occupied().is_empty() && !self.record.is_saving()
    }

    fn save(&mut self, spawner: &Spawner) {
        let more_to_come = self.rollout.occupied().chain(self.prune.occupied()).next().is_some();
        self.record.advance(&mut self.ledger, &self.scope.owner, more_to_come, spawner);
    }

    /// Enters in the ledger what a prune has decided, unless the object has come back to git meanwhile.
    fn resolve(&mut self, resolutions: Vec<Resolution>) {
        let Some(goal) = &self.goal else { return };
        for resolution in resolutions {
            match resolution {
                Resolution::Forget(id) if !goal.desired.contains(&id) => self.ledger.forget(&id),
                Resolution::Forget(_) => {}
                Resolution::Hold { id, uid, hold } => {
                    self.ledger.set_fate(&id, &uid, Fate::Held(hold), goal.target.revision.id());
                }
                Resolution::Lift(id) => {
                    self.ledger.edit_known(&id, |row| row.leaving.iter_mut().for_each(|it| it.fate = Fate::Undecided));
                }
                Resolution::SearchedAll => self.record.relist(Listing::Narrow),
            }
        }
    }

    fn occupied(&self) -> HashSet<Id> {
        self.rollout.occupied().chain(self.drift.occupied()).chain(self.prune.occupied()).cloned().collect()
    }

    /// Whether the rollout and the prune may go on.
    fn may_change(&self) -> bool {
        self.permit == Permit::Go && self.target().is_some_and(|target| target.purpose != Purpose::Guard)
    }

    /// The latest target, once it is in force.
    pub fn target(&self) -> Option<&Target> {
        self.goal.as_ref().filter(|_| matches!(self.aim, Aim::None)).map(|goal| &goal.target)
    }

    /// The revision of the target that is in force, even if a newer one is about to be.
    pub fn revision(&self) -> Option<&Revision> {
        self.goal.as_ref().map(|goal| &goal.target.revision)
    }

    /// Whether some target is in force, so that members are guarded.
    pub fn is_guarding(&self) -> bool {
        self.goal.is_some()
    }

    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    pub fn scope(&self) -> &Arc<Scope> {
        &self.scope
    }

    /// Whether the target would write or delete anything.
    pub fn has_changes(&self) -> bool {
        let is_undecided = |fate: &Fate| *fate == Fate::Undecided;
        self.goal.iter().flat_map(|goal| &goal.desired.objects).any(|wanted| wanted.is_pending(&self.ledger))
            || !self.hooks.is_done()
            || self.ledger.leaving().any(|(_, row)| row.leaving.as_ref().is_some_and(|it| is_undecided(&it.fate)))
    }

    /// The revision of the target, once all of it is written.
    pub fn applied(&self) -> Option<&Revision> {
        let target = self.target().filter(|target| target.purpose == Purpose::Release);
        target
            .filter(|_| self.may_change() && self.rollout.is_done() && self.hooks.is_done())
            .map(|target| &target.revision)
    }

    /// Why the target that was last aimed at can never be put in force. The earlier one stays.
    pub fn take_rejection(&mut self) -> Option<Failure> {
        self.aim.take_rejection()
    }

    /// Why the engine cannot do its own part, whatever the target.
    pub fn failure(&self) -> Option<&Failure> {
        self.record.failure().or(self.relabel.failure()).or(self.aim.failure())
    }

    pub fn progress(&self) -> Progress {
        if let Some(failure) = self.failure().or(self.adoption.failure()) {
            return Progress::Failed(failure.clone());
        }
        let progress = match self.rollout.progress(&self.scope, &self.members) {
            Progress::Done(_) if self.target().is_none() => Progress::Working("Applying".into()),
            Progress::Done(_) if self.hooks.allows_prune() => self.prune.progress(&self.scope),
            other => other,
        };
        let progress = self.hooks.progress(progress, self.ledger.held().next().is_some());
        // A member that the account may no longer read is not known to be as git says.
        match (progress, explain(&self.scope.account, self.drift.forbidden().as_slice())) {
            (Progress::Done(_), Some(failure)) => Progress::Failed(failure),
            (progress, _) => progress,
        }
    }

    /// Whether requests are under way or about to be, whose outcome will change what there is to report.
    pub fn is_working(&self) -> bool {
        let is_starting = !self.watches.have_started();
        let is_pruning = self.rollout.is_done() && self.hooks.allows_prune() && self.prune.is_working();
        let is_changing = match self.adoption.is_done() {
            true => self.rollout.is_working() || self.hooks.is_working() || is_pruning,
            false => self.adoption.is_working(),
        };
        is_starting
            || (self.may_change() && is_changing)
            || self.drift.is_working()
            || self.record.is_saving()
            || self.relabel.is_working()
            || self.lookout.is_working()
            || matches!(self.aim, Aim::Discovering { .. })
    }

    /// Whether another process has written the ledger, or the cluster was restored to an earlier state. The engine
    /// must then be made again from what is stored.
    pub fn is_overtaken(&self) -> bool {
        self.record.is_overtaken()
    }

    /// Whether something is still this owner's to delete or to hand over, once others have done their part.
    pub fn awaits_others(&self) -> bool {
        self.prune.awaits_others()
    }

    /// The other owners whose next change may let this one go on. Signal their ids in the [`Notices`].
    pub fn awaited(&self) -> BTreeSet<ObjectRef> {
        self.rollout.rivals().into_iter().chain(self.prune.awaited().cloned()).collect()
    }

    pub fn has_members(&self) -> bool {
        !self.members.is_empty()
    }

    pub fn members(&self) -> Option<MemberReport> {
        let desired = &self.goal.as_ref()?.desired;
        let report =
            MemberReport::new(&self.scope, desired, &self.members, &self.watches, &self.drift, &self.health_wait);
        Some(report.with_left_behind(self.lookout.found(), self.adoption.left_behind()))
    }

    pub fn holds(&self) -> HoldReport {
        HoldReport::new(&self.ledger)
    }

    pub fn take_outcomes(&mut self) -> Vec<Outcome> {
        std::mem::take(&mut self.outcomes)
    }

    /// The times at which something falls due. One that has passed waits for news, not for the clock.
    pub fn due_times(&self) -> impl Iterator<Item = Instant> {
        let times = [
            self.aim.next_due(),
            self.record.next_due(),
            self.relabel.next_due(),
            self.adoption.next_due(),
            self.rollout.next_due(),
            self.prune.next_due(),
            self.watches.next_poll(),
            self.health_wait.next_due(self.scope.policy.timeout),
        ];
        times.into_iter().flatten().chain(self.drift.due_times()).chain(self.hooks.due_times())
    }
}
