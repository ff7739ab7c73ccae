//! What one sibling wants, from what it has published or from a build on its behalf.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::sibling::{Sibling, declared, decode, fails_with, has_applied};
use crate::api::{ConditionType, KustomizationSync, KustomizationSyncSet, ObjectRef, Reason};
use crate::cluster::Error;
use crate::controller::services::Services;
use crate::controller::set::generators::{self, Outside};
use crate::controller::source::{BuildInputs, Referenced, Stakes, same_source};
use crate::engine::{Build, Failure};
use crate::plan::Owner;
use crate::plan::set::Generated;
use crate::source::{Request, Snapshot};

const FETCH_TIMEOUT: Duration = Duration::from_secs(30);

/// A build, or why there is none.
pub type Built = Result<Arc<Build>, Failure>;
/// The syncs of a set, or why there are none.
pub type Made = Result<Arc<Generated>, Failure>;
type Fetch = Arc<OnceCell<Result<Snapshot, Failure>>>;

/// Serves one search.
pub struct Wishes<'a> {
    services: &'a Arc<Services>,
    pruner: &'a KustomizationSync,
    /// What the pruning sync was built from. Absent when it is being deleted, or a working tree is previewed.
    ours: Option<&'a BuildInputs>,
    fetches: Mutex<HashMap<Request, Fetch>>,
    /// Syncs that state another ref, which turned out to lead to our revision.
    in_step: Mutex<HashSet<ObjectRef>>,
    /// Syncs whose own credentials have fetched the repository during this search.
    readers: Mutex<HashSet<ObjectRef>>,
}

impl<'a> Wishes<'a> {
    pub fn new(services: &'a Arc<Services>, pruner: &'a KustomizationSync, ours: Option<&'a BuildInputs>) -> Self {
        Self { services, pruner, ours, fetches: Mutex::default(), in_step: Mutex::default(), readers: Mutex::default() }
    }

    /// Whether a commit that we fetched may be built with this sync's spec.
    ///
    /// Anyone can create a sync that names a private repository's URL, and whether its build keeps one of our objects
    /// would tell them what is in the files. So the repository must be public, or the sync must have our credentials or
    /// have fetched with its own.
    fn may_read(&self, sync: &KustomizationSync) -> bool {
        let secret = self.pruner.spec.secret_ref();
        secret.is_none()
            || (secret == sync.spec.secret_ref() && sync.home_namespace() == self.pruner.home_namespace())
            || (self.services.claims.referenced_by(sync).is_some() && !fails_with(sync, Reason::FetchFailed))
            || self.readers.lock().contains(&sync.id())
    }

    fn follows_our_ref(&self, sync: &KustomizationSync) -> bool {
        same_source(sync, self.pruner) || self.in_step.lock().contains(&sync.id()) || self.has_pinned_us(sync)
    }

    /// Whether it is the set whose rollout has brought the pruning sync to its commit.
    fn has_pinned_us(&self, other: &KustomizationSync) -> bool {
        let is_pinned =
            self.pruner.spec.source.reference.as_ref().is_some_and(|it| it.commit.is_some() || it.digest.is_some());
        is_pinned
            && other.spec.stands_for_set
            && Owner::named_by(|key| self.pruner.label(key), None).is_some_and(|owner| owner.id() == other.id())
    }

    /// Whether the sync is built from our snapshot, with no fetch of its own.
    pub fn needs_no_fetch(&self, sync: &KustomizationSync) -> bool {
        self.ours.is_some() && self.follows_our_ref(sync) && self.may_read(sync)
    }

    /// At the commit that is being pruned for, or at the head of the sync's own ref if that is another.
    pub async fn now(&self, sync: &Arc<KustomizationSync>) -> Result<Built, Error> {
        conclusive(self.build_now(sync).await)
    }

    async fn build_now(&self, sync: &Arc<KustomizationSync>) -> Built {
        let referenced = self.referenced(sync).await?;
        let snapshot = self.snapshot_now(sync, &referenced).await?;
        self.build(sync, referenced, snapshot).await
    }

    async fn snapshot_now(&self, sync: &KustomizationSync, referenced: &Referenced) -> Result<Snapshot, Failure> {
        let ours = self.ours.map(|ours| &ours.snapshot);
        if let Some(ours) = ours.filter(|_| self.needs_no_fetch(sync)) {
            return Ok(ours.clone());
        }
        let head = self.fetch(referenced.request.clone()).await?;
        self.readers.lock().insert(sync.id());
        if ours.is_some_and(|ours| ours.revision() == head.revision()) {
            self.in_step.lock().insert(sync.id());
        }
        Ok(ours.filter(|_| self.follows_our_ref(sync)).cloned().unwrap_or(head))
    }

    /// What a set generates at the commit that is being pruned for, or at the head of its own ref if that is another.
    pub async fn generated_now(&self, set: &Arc<KustomizationSyncSet>) -> Result<Made, Error> {
        conclusive(self.generate(set, None).await)
    }

    /// What it generates at an earlier commit of ours, unless that tells nothing about it.
    pub async fn generated_at(&self, set: &Arc<KustomizationSyncSet>, commit: &str) -> Result<Option<Made>, Error> {
        let has_other_source = set.spec.source.is_some() && !self.needs_no_fetch(&set.as_sync());
        match self.earlier(commit).await?.filter(|_| !has_other_source) {
            Some(snapshot) => conclusive(self.generate(set, Some(snapshot)).await).map(Some),
            None => Ok(None),
        }
    }

    async fn generate(&self, set: &Arc<KustomizationSyncSet>, earlier: Option<Snapshot>) -> Made {
        let (sync, mut source) = (set.as_sync(), None);
        if set.spec.source.is_some() {
            let referenced = self.referenced(&sync).await?;
            let snapshot = match earlier {
                Some(snapshot) => snapshot,
                None => self.snapshot_now(&sync, &referenced).await?,
            };
            source = Some((referenced, snapshot));
        }
        let forecast = self.services.sets.forecast(set, source.as_ref().map(|(_, snapshot)| snapshot.commit()));
        let generate = || async {
            let clusters = generators::clusters(&self.services.home_api(&sync), set).await?;
            generators::generate_at(set, source, Outside { clusters, ..Outside::default() }).await.map(Arc::new)
        };
        forecast.get_or_try_init(generate).await.cloned()
    }

    /// An earlier commit of our repository, if it can still be had.
    async fn earlier(&self, commit: &str) -> Result<Option<Snapshot>, Error> {
        let Some(ours) = self.ours else { return Ok(None) };
        match self.fetch(ours.referenced.request.at(commit)).await {
            Err(failure) if failure.transient => Err(Error::other(failure.message)),
            fetched => Ok(fetched.ok()),
        }
    }

    /// The syncs that the sibling's parent had at an earlier commit, if that can be told.
    async fn family_at(&self, sibling: &Sibling, snapshot: &Snapshot) -> Result<Option<Vec<KustomizationSync>>, Error> {
        let declaration = sibling.declaration.as_ref();
        let set = declaration.and_then(|it| it.set.clone()).or_else(|| self.services.sets.get(&sibling.parent()?));
        if let Some(set) = set {
            let Some(Ok(generated)) = self.generated_at(&set, &snapshot.commit()).await? else { return Ok(None) };
            let own = generated.children.iter().filter(|child| *child.manifest.stated == sibling.sync.id());
            return Ok(Some(own.filter_map(|child| decode(&child.manifest)).collect()));
        }
        let parent = declaration.map(|it| it.by.clone()).or_else(|| self.services.syncs.get(&sibling.parent()?));
        match parent.filter(|parent| self.follows_our_ref(parent) && self.may_read(parent)) {
            Some(parent) => Ok(self.build_at(&parent, snapshot).await?.ok().map(|build| declared(&build))),
            None => Ok(None),
        }
    }

    async fn referenced(&self, sync: &KustomizationSync) -> Result<Arc<Referenced>, Failure> {
        if sync.metadata.uid.is_some() && self.services.syncs.decoding_error(&sync.id()).is_some() {
            return Err(Failure::lasting(Reason::InvalidSpec, "the sync cannot be decoded"));
        }
        match self.services.claims.referenced_by(sync) {
            Some(published) => Ok(published),
            None => Referenced::read(&self.services.home_api(sync), sync, &self.services.builder.sources)
                .await
                .map(Arc::new),
        }
    }

    async fn build(&self, sync: &Arc<KustomizationSync>, referenced: Arc<Referenced>, snapshot: Snapshot) -> Built {
        let inputs = BuildInputs { sync: sync.clone(), referenced, snapshot };
        let surroundings = self.services.surroundings(sync, Stakes::Shown);
        self.services.claims.at(&self.services.builder, inputs, surroundings).await.result.clone()
    }

    async fn build_at(&self, sync: &Arc<KustomizationSync>, snapshot: &Snapshot) -> Result<Built, Error> {
        conclusive(async { self.build(sync, self.referenced(sync).await?, snapshot.clone()).await }.await)
    }

    async fn fetch(&self, request: Request) -> Result<Snapshot, Failure> {
        let fetch = self.fetches.lock().entry(request.clone()).or_default().clone();
        fetch.get_or_init(|| self.services.builder.fetch(request, FETCH_TIMEOUT)).await.clone()
    }

    /// Of these earlier commits, those at which a sibling that fails now was still working.
    pub async fn worked_at(
        &self,
        sibling: &Sibling,
        failure: &Failure,
        commits: &HashSet<Option<String>>,
    ) -> Result<HashSet<Option<String>>, Error> {
        let sync = &sibling.sync;
        // That our fetch for it failed says nothing against a sync whose own fetches work. And nothing at all is known
        // of one that cannot be decoded.
        let unfetched = failure.transient && failure.reason == Reason::FetchFailed && !self.needs_no_fetch(sync);
        if (unfetched && !fails_with(sync, Reason::FetchFailed)) || failure.reason == Reason::InvalidSpec {
            return Ok(commits.clone());
        }
        let mut worked_at = HashSet::new();
        for commit in commits {
            let by_status = sync.is(ConditionType::Synced) || has_applied(sync, commit.as_deref());
            let worked = match commit.as_deref().filter(|_| self.follows_our_ref(sync)) {
                Some(commit) => self.built_at(sibling, commit).await?.unwrap_or(by_status),
                None => by_status,
            };
            worked_at.extend(worked.then(|| commit.clone()));
        }
        Ok(worked_at)
    }

    /// Whether the sibling built, or had yet to be declared, at an earlier commit; `None` if a build cannot tell.
    async fn built_at(&self, sibling: &Sibling, commit: &str) -> Result<Option<bool>, Error> {
        let Some(snapshot) = self.earlier(commit).await? else { return Ok(None) };
        let mut then = sibling.sync.clone();
        if let Some(family) = self.family_at(sibling, &snapshot).await? {
            let Some(earlier) = family.into_iter().find(|earlier| earlier.id() == sibling.sync.id()) else {
                return Ok(Some(true));
            };
            if earlier.spec.service_account_name == then.spec.service_account_name {
                then = Arc::new(earlier);
            }
        }
        if !self.may_read(&then) {
            return Ok(None);
        }
        Ok(match self.build_at(&then, &snapshot).await? {
            Ok(_) => Some(true),
            Err(failure) => (!failure.transient).then_some(false),
        })
    }
}

/// An API server that fails to give a Secret says nothing about the sibling, so nothing may be concluded from it.
fn conclusive<T>(built: Result<T, Failure>) -> Result<Result<T, Failure>, Error> {
    match built {
        Err(failure) if failure.transient && failure.reason == Reason::SecretUnavailable => {
            Err(Error::other("another sync of this repository could not be built just now".into()))
        }
        other => Ok(other),
    }
}
