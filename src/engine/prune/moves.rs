//! Whether an object that left one sync has only moved to another sync of the same repository.
//!
//! The other syncs may not have polled yet, may be suspended, and may not exist yet. So the sync that is about to prune
//! builds them itself, each with its own identity, and learns only which of its objects they want.

use std::collections::{HashMap, HashSet, VecDeque};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::TryStreamExt;

use super::RecheckOn;
use crate::api::{ConditionType, GitRef, KustomizationSync, ObjectRef, Reason, keys};
use crate::cluster::{Error, Resource};
use crate::controller::ledgers::Stored;
use crate::controller::services::{Services, applied_commit, concurrently, id_of, namespace_of};
use crate::controller::source::{BuildInputs, Built, Referenced, Slot};
use crate::engine::failure::Failure;
use crate::plan::Id;
use crate::source::{Request, Snapshot, repository_key};

/// How long the fetch and build of any sibling are waited for.
const BRIEF: Duration = Duration::from_secs(1);

/// The sync that prunes, and the commit that it prunes for.
pub struct Pruner<'a> {
    pub sync: &'a Arc<KustomizationSync>,
    /// Absent when the sync is being deleted, or a working tree is previewed.
    pub recipe: Option<&'a BuildInputs>,
    pub built: Option<&'a Arc<Built>>,
}

pub struct Candidate {
    pub id: Id,
    pub resource: Arc<Resource>,
    /// The last commit at which the pruning sync had it.
    pub after: Option<String>,
}

pub struct Receiver {
    pub sync: ObjectRef,
    pub recheck_on: Option<RecheckOn>,
}

struct Sibling {
    sync: Arc<KustomizationSync>,
    /// The sync whose build has this spec, if the cluster does not have it yet.
    declared_by: Option<Arc<KustomizationSync>>,
    /// The existing sync with which that chain of declarations begins.
    origin: Option<ObjectRef>,
}

impl Sibling {
    fn existing(sync: Arc<KustomizationSync>) -> Self {
        Self { sync, declared_by: None, origin: None }
    }

    async fn writable<'o>(&self, services: &Services, offers: Vec<&'o Candidate>) -> Result<Vec<&'o Candidate>, Error> {
        let check = |index: usize| {
            let offer = offers[index];
            async move {
                // The commit that creates a sync usually binds its ServiceAccount too.
                for sync in [Some(&self.sync), self.declared_by.as_ref()].into_iter().flatten() {
                    if services.acting_for(sync).may("patch", &offer.resource, &offer.id).await? {
                        return Ok::<_, Error>(Some(offer));
                    }
                }
                Ok(None)
            }
        };
        let allowed: Vec<_> = concurrently((0..offers.len()).collect(), check).try_collect().await?;
        Ok(allowed.into_iter().flatten().collect())
    }

    /// Whether a fetch or build that is slow can change the outcome. One that waits for a dead host can take minutes.
    async fn is_worth_waiting_for(&self, services: &Services, offers: &[Candidate], lent: bool) -> Result<bool, Error> {
        let applied_before =
            |offer: &Candidate| offer.after.is_some() && offer.after.as_deref() == applied_commit(&self.sync);
        // With our commit at hand only a remote base can hang, and that leaves a commit attempted but not applied.
        let status = self.sync.status.as_ref();
        let is_stuck = status.is_some_and(|status| status.last_attempted_revision != status.last_applied_revision);
        if fails_with(&self.sync, Reason::FetchFailed) && (is_stuck || !lent) && !offers.iter().any(applied_before) {
            return Ok(false);
        }
        let kinds =
            self.sync.metadata.annotations.as_ref().and_then(|annotations| annotations.get(keys::APPLYSET_KINDS));
        let declares_syncs = kinds.is_some_and(|kinds| kinds.contains("KustomizationSync.kusync.dev"));
        Ok(declares_syncs || !self.writable(services, offers.iter().collect()).await?.is_empty())
    }
}

/// Whether two syncs follow the same ref of the same repository. No ref stands for the branch that was last fetched.
pub fn same_source(one: &KustomizationSync, other: &KustomizationSync) -> bool {
    let stated = |sync: &KustomizationSync| sync.spec.source.reference.clone().unwrap_or_default();
    let followed = |sync: &KustomizationSync| {
        let fetched = sync.status.as_ref().and_then(|status| ref_name(status.last_attempted_revision.as_deref()?));
        let stated = Some(stated(sync)).filter(|stated| *stated != GitRef::default());
        stated.unwrap_or_else(|| GitRef { branch: fetched.map(Into::into), ..GitRef::default() })
    };
    (stated(one) == stated(other) || followed(one) == followed(other)) && same_repository(one, other)
}

fn ref_name(revision: &str) -> Option<&str> {
    revision.rsplit_once('@').map(|(name, _)| name)
}

fn fails_with(sync: &KustomizationSync, reason: Reason) -> bool {
    sync.condition(ConditionType::Synced).is_some_and(|synced| synced.reason == format!("{reason:?}"))
}

fn same_repository(one: &KustomizationSync, other: &KustomizationSync) -> bool {
    let (one, other) = (&one.spec.source.url, &other.spec.source.url);
    one == other || repository_key(one) == repository_key(other)
}

/// The sync that each offered object should wait for. A fetch gets less time than `patience`.
pub async fn find(
    services: &Services,
    pruner: &Pruner<'_>,
    offers: &[Candidate],
    patience: Duration,
) -> Result<HashMap<Id, Receiver>, Error> {
    if offers.is_empty() {
        return Ok(HashMap::new());
    }
    let mut receivers = claimants(services, pruner.sync, offers).await?;
    let mut by_name: HashMap<&str, Vec<&Candidate>> = HashMap::new();
    offers.iter().for_each(|offer| by_name.entry(&offer.id.name).or_default().push(offer));
    let mut search = Search::begin(services, pruner, patience.mul_f64(0.6)).await?;
    while let Some(sibling) = search.queue.pop_front() {
        let built = {
            let lent = search.lends_to(&sibling.sync);
            let mut build = pin!(search.build_now(&sibling.sync));
            match tokio::time::timeout(BRIEF, &mut build).await {
                Ok(built) => settled(built)?,
                Err(_) if sibling.is_worth_waiting_for(services, offers, lent).await? => settled(build.await)?,
                Err(_) => continue,
            }
        };
        let mut recheck_on = sibling.origin.clone().map(RecheckOn::Declarer);
        let claimed: Vec<&Candidate> = match &built {
            _ if !sibling.sync.spec.prune && id_of(&sibling.sync) == id_of(pruner.sync) => offers.iter().collect(),
            Ok(built) => {
                let origin = sibling.origin.clone().unwrap_or_else(|| id_of(&sibling.sync));
                search.add_declared(&sibling.sync, built, origin).await?;
                let offered = |id: &Id| by_name.get(id.name.as_str())?.iter().find(|offer| is_same(offer, id)).copied();
                built.manifests.iter().filter_map(|(manifest, _)| offered(&manifest.stated)).collect()
            }
            Err(failure) => {
                recheck_on = failure.transient.then_some(RecheckOn::Time).or(recheck_on);
                search.newly_broken_for(&sibling, failure, offers).await?
            }
        };
        for offer in sibling.writable(services, claimed).await? {
            if built.is_ok() || !receivers.contains_key(&offer.id) {
                receivers
                    .insert(offer.id.clone(), Receiver { sync: id_of(&sibling.sync), recheck_on: recheck_on.clone() });
            }
        }
    }
    Ok(receivers)
}

/// Syncs of other repositories that have tried to apply an offered object, and are waiting for it.
async fn claimants(
    services: &Services,
    us: &KustomizationSync,
    offers: &[Candidate],
) -> Result<HashMap<Id, Receiver>, Error> {
    let mut receivers = HashMap::new();
    for sync in services.syncs.state() {
        if !fails_with(&sync, Reason::OwnedByAnother) || same_repository(&sync, us) {
            continue;
        }
        let ledger = Stored::load(services, &sync).await.map_err(|failure| Error::other(failure.message))?.ledger;
        let wanted = offers.iter().filter(|offer| ledger.get(&offer.id).is_some_and(|row| row.leaving.is_none()));
        for offer in Sibling::existing(sync.clone()).writable(services, wanted.collect()).await? {
            receivers.insert(offer.id.clone(), Receiver { sync: id_of(&sync), recheck_on: None });
        }
    }
    Ok(receivers)
}

/// An API server that fails to give a Secret says nothing about the sibling, so nothing may be concluded from it.
fn settled(built: Result<Arc<Built>, Failure>) -> Result<Result<Arc<Built>, Failure>, Error> {
    match built {
        Err(failure) if failure.transient && failure.reason == Reason::SecretUnavailable => {
            Err(Error::other("another sync of this repository could not be built just now".into()))
        }
        other => Ok(other),
    }
}

fn is_same(offer: &Candidate, stated: &ObjectRef) -> bool {
    stated.is(&offer.id.group, &offer.id.kind)
        && (offer.id.namespace.is_empty() || offer.id.namespace == stated.namespace)
}

/// The syncs among a build's objects.
fn declared(built: &Built) -> impl Iterator<Item = KustomizationSync> {
    built.manifests.iter().filter(|(manifest, _)| manifest.stated.is_sync()).filter_map(|(manifest, _)| {
        let mut sync: KustomizationSync = serde_json::from_str(manifest.json()).ok()?;
        sync.metadata.namespace = Some(manifest.stated.namespace.clone());
        Some(sync)
    })
}

struct Search<'a> {
    services: &'a Services,
    pruner: &'a Pruner<'a>,
    fetched: HashMap<Request, Result<Snapshot, Failure>>,
    /// Declared syncs that were queued already.
    considered: HashSet<ObjectRef>,
    /// Syncs that state another ref, which turned out to lead to ours.
    in_step: HashSet<ObjectRef>,
    /// Syncs whose own credentials have fetched the repository.
    readers: HashSet<ObjectRef>,
    queue: VecDeque<Sibling>,
    fetch_timeout: Duration,
}

impl<'a> Search<'a> {
    async fn begin(services: &'a Services, pruner: &'a Pruner<'a>, fetch_timeout: Duration) -> Result<Self, Error> {
        let (fetched, considered, in_step, readers, queue) = Default::default();
        let mut search = Self { services, pruner, fetched, considered, in_step, readers, queue, fetch_timeout };
        let mut existing = services.syncs.state();
        existing.retain(|sync| sync.metadata.deletion_timestamp.is_none() && search.is_sibling(sync));
        // So that the same state always names the same receiver.
        existing.sort_by_cached_key(|sync| id_of(sync));
        search.queue = existing.into_iter().map(Sibling::existing).collect();
        if let Some(built) = pruner.built {
            search.add_declared(pruner.sync, built, id_of(pruner.sync)).await?;
        }
        Ok(search)
    }

    /// Whether a commit that we fetched may be built with this sync's spec. A build's outcome tells of the files, and
    /// anyone can name a URL.
    fn may_read(&self, sync: &KustomizationSync) -> bool {
        let (us, secret) = (self.pruner.sync, &self.pruner.sync.spec.source.secret_ref);
        secret.is_none()
            || (*secret == sync.spec.source.secret_ref && namespace_of(sync) == namespace_of(us))
            || self.readers.contains(&id_of(sync))
    }

    fn lends_to(&self, sync: &KustomizationSync) -> bool {
        self.pruner.recipe.is_some() && self.follows_our_ref(sync) && self.may_read(sync)
    }

    fn follows_our_ref(&self, sync: &KustomizationSync) -> bool {
        same_source(sync, self.pruner.sync) || self.in_step.contains(&id_of(sync))
    }

    fn is_sibling(&self, sync: &KustomizationSync) -> bool {
        let us = &self.pruner.sync.metadata;
        (sync.metadata.name != us.name || sync.metadata.namespace != us.namespace)
            && same_repository(sync, self.pruner.sync)
    }

    /// Whether a declared spec is not in force yet. The pruning sync's own next spec is a receiver like any other: a
    /// commit can move manifests and change `path` to match.
    fn is_news(&self, declared: &KustomizationSync) -> bool {
        let (id, us) = (id_of(declared), self.pruner.sync);
        if id == id_of(us) {
            return self.pruner.recipe.is_some() && declared.spec != us.spec;
        }
        self.is_sibling(declared) && self.services.sync(&id).is_none_or(|existing| existing.spec != declared.spec)
    }

    /// Queues the syncs that `declarer` is about to create or change.
    async fn add_declared(
        &mut self,
        declarer: &Arc<KustomizationSync>,
        built: &Built,
        origin: ObjectRef,
    ) -> Result<(), Error> {
        for sync in declared(built).collect::<Vec<_>>() {
            let id = id_of(&sync);

            // A spec names a ServiceAccount, so it counts only if its author could really apply it.
            if self.is_news(&sync)
                && self.considered.insert(id.clone())
                && self.services.acting_for(declarer).may("patch", &Resource::of::<KustomizationSync>(), &id).await?
            {
                let (declared_by, origin) = (Some(declarer.clone()), Some(origin.clone()));
                self.queue.push_back(Sibling { sync: Arc::new(sync), declared_by, origin });
            }
        }
        Ok(())
    }

    /// At the commit that is being pruned for, or at the head of the sync's own ref if that is another.
    async fn build_now(&mut self, sync: &Arc<KustomizationSync>) -> Result<Arc<Built>, Failure> {
        let ours = self.pruner.recipe.map(|recipe| &recipe.snapshot);
        let lent = ours.filter(|_| self.follows_our_ref(sync));
        if let Some(ours) = lent.filter(|_| self.may_read(sync)) {
            return self.build(sync, ours.clone(), Slot::Latest).await;
        }
        let request = Referenced::read(&self.services.acting_for(sync), sync).await?.request;
        let snapshot = self.fetch(request).await?;
        self.readers.insert(id_of(sync));
        if ours.is_some_and(|ours| ours.revision() == snapshot.revision()) {
            self.in_step.insert(id_of(sync));
        }
        self.build(sync, lent.cloned().unwrap_or(snapshot), Slot::Latest).await
    }

    async fn build(
        &self,
        sync: &Arc<KustomizationSync>,
        snapshot: Snapshot,
        slot: Slot,
    ) -> Result<Arc<Built>, Failure> {
        if let Some(kept) = self.services.builds.peek(sync, slot, &snapshot) {
            return kept;
        }
        let referenced = Referenced::read(&self.services.acting_for(sync), sync).await?;
        let borrowed = self.pruner.recipe.is_none_or(|ours| ours.referenced.request != referenced.request);
        let recipe = BuildInputs { sync: sync.clone(), referenced, snapshot, borrowed };
        self.services.builds.build(recipe, slot, false).await.result
    }

    async fn fetch(&mut self, request: Request) -> Result<Snapshot, Failure> {
        if let Some(known) = self.fetched.get(&request) {
            return known.clone();
        }
        let result = self.services.builds.fetch(request.clone(), self.fetch_timeout).await;
        self.fetched.insert(request, result.clone());
        result
    }

    /// The offers whose departure may be what broke a sibling, which then cannot say whether it wants them.
    async fn newly_broken_for<'o>(
        &mut self,
        sibling: &Sibling,
        failure: &Failure,
        offers: &'o [Candidate],
    ) -> Result<Vec<&'o Candidate>, Error> {
        // That our fetch for it failed says nothing against a sync whose own fetches work.
        let unfetched = failure.transient && failure.reason == Reason::FetchFailed;
        if unfetched && !self.lends_to(&sibling.sync) && !fails_with(&sibling.sync, Reason::FetchFailed) {
            return Ok(offers.iter().collect());
        }
        let mut worked_at = HashSet::new();
        for after in offers.iter().map(|offer| offer.after.as_deref()).collect::<HashSet<_>>() {
            let synced = sibling.sync.is(ConditionType::Synced);
            let worked = match after.filter(|_| self.follows_our_ref(&sibling.sync)) {
                Some(commit) => {
                    self.worked_at(sibling, commit).await?.unwrap_or(synced || applied_commit(&sibling.sync) == after)
                }
                None => synced,
            };
            worked_at.extend(worked.then_some(after));
        }
        Ok(offers.iter().filter(|offer| worked_at.contains(&offer.after.as_deref())).collect())
    }

    /// Whether the sibling built, or had yet to be declared, at an earlier commit; `None` if a build cannot tell.
    async fn worked_at(&mut self, sibling: &Sibling, commit: &str) -> Result<Option<bool>, Error> {
        let Some(ours) = self.pruner.recipe else { return Ok(None) };
        let snapshot = match self.fetch(ours.referenced.request_at(commit)).await {
            Ok(snapshot) => snapshot,
            Err(failure) if failure.transient => return Err(Error::other(failure.message)),
            Err(_) => return Ok(None),
        };
        let mut then = sibling.sync.clone();
        let declarer = sibling.declared_by.clone().or_else(|| self.labelled_owner(&sibling.sync));
        if let Some(declarer) = declarer.filter(|declarer| self.follows_our_ref(declarer) && self.may_read(declarer))
            && let Ok(built) = settled(self.build(&declarer, snapshot.clone(), Slot::Earlier).await)?
        {
            let Some(earlier) = declared(&built).find(|earlier| id_of(earlier) == id_of(&sibling.sync)) else {
                return Ok(Some(true));
            };
            if earlier.spec.service_account_name == then.spec.service_account_name {
                then = Arc::new(earlier);
            }
        }
        if !self.may_read(&then) {
            return Ok(None);
        }
        Ok(match settled(self.build(&then, snapshot, Slot::Earlier).await)? {
            Ok(_) => Some(true),
            Err(failure) => (!failure.transient).then_some(false),
        })
    }

    fn labelled_owner(&self, sync: &KustomizationSync) -> Option<Arc<KustomizationSync>> {
        let label = |key: &str| sync.metadata.labels.as_ref()?.get(key).map(String::as_str);
        let namespace = label(keys::SYNC_NAMESPACE).unwrap_or(namespace_of(sync));
        self.services.sync(&ObjectRef::sync(namespace, label(keys::SYNC_NAME)?))
    }
}
