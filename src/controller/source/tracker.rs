//! Follows one sync's source: reads what its spec refers to, polls git, and builds in the background.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use prometheus::IntGauge;
use tokio::sync::oneshot;

use super::polls::{Subscriber, Subscription};
use super::{Attempt, BuildInputs, Builds, Built, Polls, Referenced, Slot};
use crate::api::{KustomizationSync, ObjectRef};
use crate::cluster::{Inbox, Interest, Signals, Trigger};
use crate::controller::services::{Services, applied_commit};
use crate::engine::failure::{Backoff, Failure, Schedule};
use crate::render::ReadSet;
use crate::source::{Request, Snapshot};

/// What a tracker works with during one pass.
pub struct TrackerContext<'a> {
    pub sync: &'a Arc<KustomizationSync>,
    pub services: &'a Services,
    pub polls: &'a Polls,
    pub signals: &'a Signals,
    pub inbox: &'a Arc<Inbox>,
    pub last_fetch: &'a IntGauge,
}

/// A finished build.
#[derive(Clone)]
pub enum Delivery {
    Latest(Box<BuildInputs>, Arc<Built>),
    /// The last applied commit, built because the latest one cannot be. It only serves to correct drift.
    LastGood(Arc<Built>),
}

/// One tracker serves one generation of a spec.
#[derive(Default)]
pub struct Tracker {
    interests: Option<Vec<Interest>>,
    referenced: Option<Result<Referenced, Failure>>,
    reread: Schedule,
    source: Option<Subscription>,
    /// The latest answer of git, or `None` while a fresh one is awaited.
    fetched: Option<Result<Snapshot, Failure>>,
    /// Remote bases on a moving ref, each with the revision that was built.
    remotes: Vec<(Subscription, String)>,
    rebuild: Schedule,
    /// The next build must not come from the cache.
    distrust_cache: bool,
    building: Option<oneshot::Receiver<(BuildInputs, Attempt)>>,
    built: Option<Result<(), Failure>>,
    read_set: ReadSet,
    last_good: Option<oneshot::Receiver<Arc<Built>>>,
}

impl Tracker {
    /// Why the latest commit is not available as a build.
    pub fn failure(&self) -> Option<&Failure> {
        fn of<T>(step: &Option<Result<T, Failure>>) -> Option<&Failure> {
            step.as_ref()?.as_ref().err()
        }
        of(&self.referenced).or(of(&self.fetched)).or(of(&self.built))
    }

    /// Whether a newer answer than the last delivery or failure is on its way.
    pub fn is_busy(&self) -> bool {
        matches!(self.referenced, Some(Ok(_))) && (self.fetched.is_none() || self.building.is_some())
    }

    /// The revision that git last gave.
    pub fn revision(&self) -> Option<&str> {
        Some(self.fetched.as_ref()?.as_ref().ok()?.revision())
    }

    pub fn next_due(&self) -> Option<Instant> {
        let can_build =
            self.building.is_none() && matches!((&self.referenced, &self.fetched), (Some(Ok(_)), Some(Ok(_))));
        self.reread.at().into_iter().chain(self.rebuild.at().filter(|_| can_build)).min()
    }

    /// The build that was delivered has turned out to be unusable.
    pub fn reject(&mut self, failure: Failure) {
        self.built = Some(Err(failure));
    }

    pub fn hurry(&self) {
        self.source.iter().for_each(Subscription::hurry);
    }

    /// Reads and fetches everything again, including what a build read that cannot be polled.
    pub fn refresh(&mut self) {
        self.reread.now();
        self.source.iter().for_each(Subscription::refresh);
        self.rebuild.now();
        self.distrust_cache |= self.read_set.is_volatile() || !self.remotes.is_empty();
    }

    pub fn notice(&mut self, signalled: &HashSet<ObjectRef>) {
        if self.interests.iter().flatten().any(|interest| signalled.contains(interest.id())) {
            self.reread.now();
        }
    }

    /// Does whatever is due, and hands over a build if one has finished. `has_members` is false after a restart.
    pub async fn advance(&mut self, around: &TrackerContext<'_>, has_members: bool) -> Option<Delivery> {
        if self.referenced.is_none() || self.reread.is_due() {
            self.read_referenced(around).await;
        }
        let referenced = self.referenced.clone()?.ok()?;
        self.follow_git(around, &referenced.request);
        let finished = self.collect(around);
        if let (Some(Ok(snapshot)), None, true) = (&self.fetched, &self.building, self.rebuild.is_due()) {
            let recipe =
                BuildInputs { sync: around.sync.clone(), referenced, snapshot: snapshot.clone(), borrowed: false };
            self.start_build(around, recipe);
            // What has just finished is out of date already.
            return None;
        }
        if self.failure().is_some() && !has_members {
            return self.fall_back(around, referenced);
        }
        finished
    }

    async fn read_referenced(&mut self, around: &TrackerContext<'_>) {
        if self.interests.is_none() {
            let mut interests = Vec::new();
            for (resource, id) in Referenced::objects(around.sync) {
                interests.push(around.signals.listen(&resource, id, Trigger::AnyChange, around.inbox));
            }
            self.interests = Some(interests);
        }
        let read = Referenced::read(&around.services.acting_for(around.sync), around.sync).await;
        match &read {
            Err(failure) if failure.transient => self.reread.retry(Backoff::LONGEST),
            _ => self.reread.rest(),
        }
        if self.referenced.as_ref() != Some(&read) {
            self.rebuild.now();
        }
        if read.is_err() {
            (self.source, self.fetched, self.remotes) = (None, None, Vec::new());
        }
        self.referenced = Some(read);
    }

    fn follow_git(&mut self, around: &TrackerContext, request: &Request) {
        if self.source.as_ref().is_none_or(|source| source.request() != request) {
            self.source = Some(subscribe(around, request, Some(around.last_fetch.clone())));
        }
        let latest = self.source.as_ref().and_then(Subscription::latest);
        if latest != self.fetched {
            self.last_good = None;
            self.rebuild.now();
        }
        self.fetched = latest;
        let moved = |(remote, built): &(Subscription, String)| {
            remote.latest().is_some_and(|now| now.is_ok_and(|now| now.revision() != built))
        };
        if self.building.is_none() && self.remotes.iter().any(moved) {
            self.distrust_cache = true;
            self.rebuild.now();
        }
    }

    fn start_build(&mut self, around: &TrackerContext, recipe: BuildInputs) {
        self.rebuild.begin();
        let (builds, again) = (around.services.builds.clone(), std::mem::take(&mut self.distrust_cache));
        self.building = Some(in_background(around.inbox, async move {
            let attempt = match verify(&recipe).await {
                Ok(()) => builds.build(recipe.clone(), Slot::Latest, again).await,
                Err(failure) => Attempt { result: Err(failure), read_set: ReadSet::default() },
            };
            Some((recipe, attempt))
        }));
    }

    fn collect(&mut self, around: &TrackerContext) -> Option<Delivery> {
        let (recipe, Attempt { result, read_set }) = self.building.as_mut()?.try_recv().ok()?;
        self.building = None;
        // A poll may know an older revision than the build has just fetched, so each starts afresh.
        let follow =
            |remote: &crate::render::Followed| (subscribe(around, &remote.request, None), remote.revision.clone());
        self.remotes = read_set.remotes().iter().map(follow).collect();
        self.read_set = read_set;
        match &result {
            _ if self.rebuild.is_due() => {}
            Err(failure) if failure.transient => {
                // Only a fetch replaces a damaged mirror.
                self.hurry();
                self.rebuild.retry(Duration::from(around.sync.spec.interval).max(Backoff::LONGEST));
            }
            _ => self.rebuild.rest(),
        }
        self.built = Some(result.as_ref().map(|_| ()).map_err(Clone::clone));
        Some(Delivery::Latest(Box::new(recipe), result.ok()?))
    }

    fn fall_back(&mut self, around: &TrackerContext, referenced: Referenced) -> Option<Delivery> {
        let request = referenced.request_at(applied_commit(around.sync)?);
        let (builds, sync): (Arc<Builds>, _) = (around.services.builds.clone(), around.sync.clone());
        let last_good = self.last_good.get_or_insert_with(|| {
            in_background(around.inbox, async move {
                let snapshot = builds.fetch(request, sync.spec.timeout.into()).await.ok()?;
                builds
                    .build(BuildInputs { sync, referenced, snapshot, borrowed: false }, Slot::Earlier, false)
                    .await
                    .result
                    .ok()
            })
        });
        last_good.try_recv().ok().map(Delivery::LastGood)
    }
}

fn subscribe(around: &TrackerContext, request: &Request, last_fetch: Option<IntGauge>) -> Subscription {
    let spec = &around.sync.spec;
    let subscriber = Subscriber { inbox: around.inbox.clone(), interval: spec.interval.into(), last_fetch, awaits: 0 };
    around.polls.subscribe(request, spec.timeout.into(), subscriber)
}

fn in_background<T: Send + 'static>(
    inbox: &Arc<Inbox>,
    work: impl Future<Output = Option<T>> + Send + 'static,
) -> oneshot::Receiver<T> {
    let ((sender, receiver), inbox) = (oneshot::channel(), inbox.clone());
    tokio::spawn(async move {
        if work.await.is_some_and(|result| sender.send(result).is_ok()) {
            inbox.wake();
        }
    });
    receiver
}

/// Checks the signature, if the spec asks for one.
pub async fn verify(recipe: &BuildInputs) -> Result<(), Failure> {
    let (snapshot, Some(signers)) = (recipe.snapshot.clone(), recipe.referenced.signers.clone()) else { return Ok(()) };
    Ok(tokio::task::spawn_blocking(move || snapshot.verify(&signers)).await??)
}
