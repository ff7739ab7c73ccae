//! The stage that comes before the first write of a Helm release, and keeps Helm and Flux off it afterwards.

use tokio::time::Instant;

use super::retire::{Survey, discard, retire, survey};
use crate::api::ObjectRef;
use crate::cluster::{Interest, Notices, Trigger};
use crate::engine::desired::Desired;
use crate::engine::failure::Failure;
use crate::engine::jobs::Chore;
use crate::engine::view::View;
use crate::plan::{Adopted, Ledger, ReleaseId};

#[derive(Default)]
enum Phase {
    #[default]
    Done,
    Surveying(ReleaseId, Chore<Option<Survey>>),
    /// It starts once the ledger is stored, so that going back knows what to undo.
    Retiring(Adopted, Chore<()>),
    /// The release has been deleted, and its records follow.
    Discarding(Adopted, Chore<()>),
}

#[derive(Default)]
pub(in crate::engine) struct Adoption {
    phase: Phase,
    /// The release, once it is known to be one that Helm installed.
    adopted: Option<Adopted>,
    /// On its record and its HelmReleases, which someone may revive.
    interests: Vec<Interest>,
    left_behind: Vec<ObjectRef>,
}

impl Adoption {
    /// Starts over for a new build. A release that Helm never had costs a request only when it gains an object.
    pub fn restart(&mut self, release: Option<&ReleaseId>, desired: &Desired, ledger: &Ledger) {
        let is_new = |id| ledger.get(id).is_none_or(|row| row.uid.is_none());
        let may_be_helms = ledger.adopted().is_some() || desired.objects.iter().any(|wanted| is_new(&wanted.id));
        self.adopted = ledger.adopted().cloned();
        let release = release.filter(|_| may_be_helms);
        self.phase = release.map_or(Phase::Done, |release| Phase::Surveying(release.clone(), Chore::default()));
    }

    /// Makes sure again that Helm cannot see the release.
    pub fn check(&mut self) {
        if let Some(adopted) = self.adopted.as_ref().filter(|_| self.is_done() || self.failure().is_some()) {
            self.phase = Phase::Surveying(adopted.release.clone(), Chore::default());
        }
    }

    /// Lets go of the watches on the HelmReleases. The check that follows starts new ones.
    pub fn forget_watches(&mut self) {
        self.interests.clear();
        self.check();
    }

    pub fn notice(&mut self, notices: &Notices) {
        if self.interests.iter().any(|interest| notices.signalled.contains(interest.id())) {
            self.check();
        }
    }

    pub fn advance(&mut self, view: &View) {
        let (scope, desired) = (view.scope.clone(), view.desired.clone());
        match &mut self.phase {
            Phase::Done => {}
            Phase::Surveying(release, chore) => {
                let release = release.clone();
                let start = || async move { survey(&scope, &desired, &release).await };
                if let Some(found) = chore.run(view.spawner, start) {
                    self.enter(found, view);
                }
            }
            Phase::Retiring(adopted, chore) if view.is_recorded && view.ledger.adopted() == Some(adopted) => {
                let adopted = adopted.clone();
                let start = || async move { retire(&scope, &desired.catalog, &adopted).await };
                if chore.run(view.spawner, start).is_some() {
                    self.phase = Phase::Done;
                }
            }
            Phase::Retiring(..) => {}
            Phase::Discarding(adopted, chore) => {
                let adopted = adopted.clone();
                if chore.run(view.spawner, || async move { discard(&scope, &adopted).await }).is_some() {
                    self.phase = Phase::Done;
                }
            }
        }
    }

    fn enter(&mut self, found: Option<Survey>, view: &View) {
        self.phase = Phase::Done;
        self.left_behind.clear();
        let Some(Survey { adopted, record, is_live, left_behind }) = found else { return };
        self.left_behind = left_behind;
        self.listen(&record, &adopted.installers, view);
        if is_live || !adopted.installers.is_empty() {
            self.phase = Phase::Retiring(adopted.clone(), Chore::default());
            view.spawner.inbox.wake();
        }
        self.adopted = Some(adopted);
    }

    fn listen(&mut self, record: &ObjectRef, installers: &[ObjectRef], view: &View) {
        let ids = || std::iter::once(record).chain(installers);
        if self.interests.iter().map(Interest::id).eq(ids()) {
            return;
        }
        let listen = |id: &ObjectRef| {
            let kind = view.desired.catalog.find(&id.group, &id.kind, None).served()?;
            Some(view.scope.cluster.signals.listen(&kind, id.clone(), Trigger::AnyChange, &view.spawner.inbox))
        };
        self.interests = ids().filter_map(listen).collect();
    }

    /// Call this once the owner's deletion has removed every member.
    pub fn discard(&mut self, view: &View) {
        if let Some(adopted) = self.adopted.take() {
            self.interests.clear();
            self.phase = Phase::Discarding(adopted, Chore::default());
            self.advance(view);
        }
    }

    /// What the ledger should say.
    pub fn adopted(&self) -> Option<&Adopted> {
        self.adopted.as_ref()
    }

    /// Whether members may be written.
    pub fn is_done(&self) -> bool {
        matches!(self.phase, Phase::Done)
    }

    pub fn is_working(&self) -> bool {
        !self.is_done() && self.failure().is_none()
    }

    pub fn failure(&self) -> Option<&Failure> {
        match &self.phase {
            Phase::Done => None,
            Phase::Surveying(_, chore) => chore.failure(),
            Phase::Retiring(_, chore) | Phase::Discarding(_, chore) => chore.failure(),
        }
    }

    pub fn next_due(&self) -> Option<Instant> {
        match &self.phase {
            Phase::Done => None,
            Phase::Surveying(_, chore) => chore.next_due(),
            Phase::Retiring(_, chore) | Phase::Discarding(_, chore) => chore.next_due(),
        }
    }

    pub fn left_behind(&self) -> &[ObjectRef] {
        &self.left_behind
    }
}
