//! A set that is at work: it leads what its generators give, step by step, into its engine.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::feed::{Answer, Context, Feed};
use super::fleet::{Fleet, children_of};
use crate::api::{Reason, keys};
use crate::cluster::Notices;
use crate::controller::moves::Pruner;
use crate::controller::scope::scope_of;
use crate::controller::source::{Activity, BuildInputs};
use crate::controller::sync::approval::Approval;
use crate::controller::sync::journal::Journal;
use crate::controller::sync::peers::Peers;
use crate::controller::sync::requests::Requests;
use crate::controller::sync::status::Progress;
use crate::engine::{Engine, MemberReport, Parent, Permit, Policy, Purpose, Scope, Stored, Target};
use crate::plan::set::{Removals, Steps};

/// What a step has found.
pub struct Finding {
    pub progress: Progress,
    pub members: Option<MemberReport>,
    /// Requests are under way whose outcome will soon change `progress`.
    pub is_working: bool,
    /// Nothing is under way at all, so a request to reconcile has been answered.
    pub is_settled: bool,
}

pub struct Active {
    pub engine: Engine,
    pub feed: Feed,
    /// What the last complete answer gave.
    pub fleet: Option<Fleet>,
    inputs: Option<BuildInputs>,
    generation: Option<i64>,
    removals: Removals,
    requests: Requests,
    approval: Approval,
    children: Peers,
    others: Peers,
}

/// A set's syncs are in its own cluster. Their health holds up no removal: a renamed folder's new sync cannot be
/// healthy until the old one has gone.
fn scope(context: &Context) -> Scope {
    let spec = &context.sync.spec;
    let policy = Policy { corrects: true, prunes: spec.prune, timeout: spec.timeout.into(), ..Policy::default() };
    let services = &context.runtime.services;
    scope_of(services, context.sync, &services.at_home(context.sync), policy)
}

impl Active {
    pub fn new(context: &Context, parent: &Arc<Parent>, stored: Stored) -> Self {
        let (home, applied) = (context.runtime.services.home.clone(), context.sync.applied_revision().cloned());
        let handled = context.sync.status.as_ref().and_then(|status| status.last_handled_reconcile_at.as_deref());
        Self {
            engine: Engine::new(scope(context), home, parent.clone(), stored, applied),
            feed: Feed::new(context),
            fleet: None,
            inputs: None,
            generation: context.set.metadata.generation,
            removals: Removals::default(),
            requests: Requests::new(handled),
            approval: Approval::default(),
            children: Peers::default(),
            others: Peers::default(),
        }
    }

    pub fn step(
        &mut self,
        context: &Context,
        parent: &Arc<Parent>,
        steps: Steps,
        notices: Notices,
        journal: &mut Journal,
    ) -> Finding {
        let (services, spawner) = (&context.runtime.services, context.spawner);
        self.follow_requests(context);
        self.feed.notice(&notices.signalled);
        let has_turned = self.fleet.as_mut().is_some_and(|fleet| fleet.notice(&notices.signalled, &services.syncs));
        self.engine.absorb(notices, spawner);
        let answer = self.feed.advance(context);
        if let Some(answer) = &answer {
            self.take_answer(answer, steps, context);
        }
        if has_turned || answer.is_some() {
            self.aim(context);
        }
        let is_approved = self.approval.take(parent, &mut self.engine, journal, spawner);
        let activity = self.feed.activity();
        let is_complete = self.feed.failure().is_none() && activity != Activity::Changing;
        self.engine.advance(if is_complete && is_approved { Permit::Go } else { Permit::Wait }, spawner);
        self.others.listen_to(&self.engine.awaited(), services, spawner);
        let failure = self.approval.failure().or(self.engine.failure()).cloned();
        let is_working =
            activity == Activity::Changing || (failure.is_none() && (!is_approved || self.engine.is_working()));
        let members = self.fleet.as_ref().zip(self.engine.members()).map(|(fleet, members)| fleet.describe(members));
        let progress = match failure.or(self.feed.failure().cloned()) {
            Some(failure) => Progress::Failed(failure),
            None if !is_complete => Progress::Working(Reason::Progressing, "Asking the generators".into()),
            None => self.progress(members.as_ref()),
        };
        Finding { progress, members, is_working, is_settled: !is_working && activity == Activity::Idle }
    }

    fn follow_requests(&mut self, context: &Context) {
        if self.generation != context.set.metadata.generation {
            self.generation = context.set.metadata.generation;
            self.engine.rescope(scope(context), context.spawner);
            self.feed = Feed::new(context);
            // Turning `prune` on must judge the removals again, which only a new build does.
            self.fleet.iter_mut().for_each(Fleet::renew_build);
        }
        if self.requests.take_full_check(context.sync.annotation(keys::RECONCILE_AT)) {
            self.engine.check_everything();
            self.feed.refresh();
        }
        if self.requests.take_fetch(context.sync.annotation(keys::FETCH_AT)) {
            self.feed.hurry();
        }
    }

    fn take_answer(&mut self, answer: &Answer, steps: Steps, context: &Context) {
        let services = &context.runtime.services;
        let live = children_of(services, context.sync);
        let roster = self.removals.decide(&answer.generated, &live, &answer.closed);
        let fleet = Fleet::new(answer.generated.clone(), (steps, roster), &live, self.fleet.as_ref(), &services.syncs);
        self.children.listen_to(&fleet.ids(), services, context.spawner);
        self.fleet = Some(fleet);
        self.inputs.clone_from(&answer.inputs);
    }

    fn aim(&mut self, context: &Context) {
        let Some(fleet) = &self.fleet else { return };
        let revision = self.inputs.as_ref().map_or_else(|| fleet.digest(), BuildInputs::revision);
        let (services, sync) = (context.runtime.services.clone(), context.sync.clone());
        let moves = Arc::new(Pruner { services, sync, inputs: self.inputs.clone(), build: fleet.build.clone() });
        self.engine
            .aim(Target { build: fleet.build.clone(), revision, purpose: Purpose::Release, moves }, context.spawner);
    }

    fn progress(&self, members: Option<&MemberReport>) -> Progress {
        let is_healthy = members.is_some_and(|members| members.unhealthy.total == 0);
        match self.engine.progress().into() {
            done @ Progress::Done(_) => {
                self.fleet.as_ref().and_then(|fleet| fleet.obstacle(is_healthy)).unwrap_or(done)
            }
            other => other,
        }
    }

    pub fn due_times(&self) -> Vec<Instant> {
        let soak = self.fleet.as_ref().and_then(Fleet::soaks_until).and_then(|end| {
            let left = Duration::try_from(end.duration_since(jiff::Timestamp::now())).unwrap_or_default();
            Instant::now().checked_add(left + Duration::from_millis(1))
        });
        let own = [soak, self.approval.next_due(), Some(self.requests.next_full_check)];
        self.engine.due_times().chain(self.feed.due_times()).chain(own.into_iter().flatten()).collect()
    }
}
