//! Gathers the answers of all siblings at once, and names a receiver for each candidate that has one.

use std::collections::{HashMap, HashSet};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::TryStreamExt;
use futures::future::{BoxFuture, try_join_all};

use super::sibling::{Declaration, Sibling, declared, fails_with, was_failing_before};
use super::whereabouts::Whereabouts;
use super::wishes::Wishes;
use crate::api::{KustomizationSync, ObjectRef, Reason};
use crate::cluster::{Error, Resource};
use crate::controller::services::Services;
use crate::controller::source::{BuildInputs, same_repository};
use crate::engine::{Build, Candidate, Moves, Receiver, Waiting, concurrently};
use crate::plan::Id;
use crate::plan::moves::{self, Wants};

/// How long any sibling is waited for. After that, only one whose answer can matter is.
const BRIEF: Duration = Duration::from_secs(1);

/// The sync that prunes, at the revision that it prunes for.
pub struct Pruner {
    pub services: Arc<Services>,
    pub sync: Arc<KustomizationSync>,
    /// Absent when the sync is being deleted, or a working tree is previewed.
    pub inputs: Option<BuildInputs>,
    pub build: Arc<Build>,
}

/// What a sibling had to say.
struct Reply {
    sibling: Sibling,
    id: ObjectRef,
    parent: Option<ObjectRef>,
    said: Said,
}

enum Said {
    Wants(Wants, Arc<Build>),
    Broken { worked_at: HashSet<Option<String>>, transient: bool },
}

struct Search<'a> {
    pruner: &'a Pruner,
    /// With its latest status, which tells the branch that it follows.
    us: &'a KustomizationSync,
    wishes: Wishes<'a>,
    whereabouts: Whereabouts<'a>,
    candidates: &'a [Candidate],
    names: HashSet<&'a str>,
    last_commits: HashSet<Option<String>>,
    waiting: &'a Waiting,
}

impl Moves for Pruner {
    fn receivers<'a>(
        &'a self,
        candidates: &'a [Candidate],
        waiting: &'a Waiting,
    ) -> BoxFuture<'a, Result<HashMap<Id, Receiver>, Error>> {
        Box::pin(async move {
            let latest = self.services.syncs.get(&self.sync.id()).filter(|latest| latest.spec == self.sync.spec);
            let us = latest.as_ref().unwrap_or(&self.sync);
            let search = Search {
                pruner: self,
                us,
                wishes: Wishes::new(&self.services, us, self.inputs.as_ref()),
                whereabouts: Whereabouts::new(&self.services, us),
                candidates,
                names: candidates.iter().map(|candidate| candidate.id.name.as_str()).collect(),
                last_commits: candidates.iter().map(|candidate| candidate.last_commit.clone()).collect(),
                waiting,
            };
            let mut receivers = search.claimants().await?;
            receivers.extend(search.choose(&search.gather().await?).await?);
            Ok(receivers)
        })
    }
}

impl Search<'_> {
    fn services(&self) -> &Services {
        &self.pruner.services
    }

    fn is_sibling(&self, sync: &KustomizationSync) -> bool {
        let (theirs, ours) = (&sync.metadata, &self.us.metadata);
        (theirs.name != ours.name || theirs.namespace != ours.namespace) && same_repository(sync, self.us)
    }

    /// Asks the syncs that exist, then those that their builds declare, and so on.
    async fn gather(&self) -> Result<Vec<Reply>, Error> {
        let mut existing =
            self.services().syncs.select(|sync| sync.metadata.deletion_timestamp.is_none() && self.is_sibling(sync));
        // So that the same state always names the same receiver.
        existing.sort_by_cached_key(|sync| sync.id());
        let mut round: Vec<_> = existing.into_iter().map(Sibling::existing).collect();
        let mut considered = HashSet::new();
        round.extend(
            self.declared_by(&Sibling::existing(self.pruner.sync.clone()), &self.pruner.build, &mut considered).await?,
        );
        let mut replies = Vec::new();
        while !round.is_empty() {
            let asked = std::mem::take(&mut round).into_iter().map(|sibling| self.ask(sibling));
            for reply in try_join_all(asked).await?.into_iter().flatten() {
                if let Said::Wants(_, build) = &reply.said {
                    round.extend(self.declared_by(&reply.sibling, build, &mut considered).await?);
                }
                replies.push(reply);
            }
        }
        Ok(replies)
    }

    /// The syncs that `declarer` is about to create or change.
    async fn declared_by(
        &self,
        declarer: &Sibling,
        build: &Build,
        considered: &mut HashSet<ObjectRef>,
    ) -> Result<Vec<Sibling>, Error> {
        let origin = declarer.declaration.as_ref().map_or_else(|| declarer.sync.id(), |it| it.origin.clone());
        let api = self.services().home_api(&declarer.sync);
        let mut siblings = Vec::new();
        for sync in declared(build).collect::<Vec<_>>() {
            let id = sync.id();
            // A spec names a ServiceAccount, so it counts only if its author could really apply it.
            if self.is_news(&sync)
                && self.whereabouts.is_at_home(&declarer.sync).await
                && considered.insert(id.clone())
                && api.may("patch", &Resource::of::<KustomizationSync>(), &id).await?
            {
                let declaration = Declaration { by: declarer.sync.clone(), origin: origin.clone() };
                siblings.push(Sibling { sync: Arc::new(sync), declaration: Some(declaration) });
            }
        }
        Ok(siblings)
    }

    /// Whether a declared spec is not in force yet. The pruning sync's own next spec is a receiver like any other: a
    /// commit can move manifests and change `path` to match.
    fn is_news(&self, declared: &KustomizationSync) -> bool {
        if declared.id() == self.us.id() {
            return self.pruner.inputs.is_some() && declared.spec != self.us.spec;
        }
        self.is_sibling(declared)
            && self.services().syncs.stored(&declared.id()).is_none_or(|it| it.spec != declared.spec)
    }

    /// `None` if the sibling is slow, and not worth waiting for.
    async fn ask(&self, sibling: Sibling) -> Result<Option<Reply>, Error> {
        let id = sibling.sync.id();
        let said = {
            let mut answer = pin!(self.answer(&sibling));
            let mut is_known_to_matter = false;
            loop {
                if let Ok(said) = tokio::time::timeout(BRIEF, &mut answer).await {
                    break Some(said?);
                }
                // The answer goes on meanwhile, or a request that it has queued would keep its place for ever.
                tokio::select! {
                    said = &mut answer => break Some(said?),
                    worth = self.is_worth_waiting_for(&sibling, is_known_to_matter) => is_known_to_matter = worth?,
                }
                if !is_known_to_matter {
                    break None;
                }
                self.waiting.add(id.clone());
            }
        };
        self.waiting.remove(&id);
        Ok(said.map(|said| Reply { parent: sibling.parent(), id, sibling, said }))
    }

    async fn is_worth_waiting_for(&self, sibling: &Sibling, is_known_to_matter: bool) -> Result<bool, Error> {
        let latest = match self.services().syncs.get(&sibling.sync.id()) {
            _ if sibling.declaration.is_some() => sibling.sync.clone(),
            Some(latest) => latest,
            None => return Ok(false),
        };
        if was_failing_before(&latest, self.candidates, self.wishes.needs_no_fetch(&latest)) {
            return Ok(false);
        }
        Ok(is_known_to_matter || sibling.matters_to(&self.whereabouts, self.candidates).await?)
    }

    async fn answer(&self, sibling: &Sibling) -> Result<Said, Error> {
        // Our own next spec prunes nothing, so it keeps everything.
        if !sibling.sync.spec.prune && sibling.sync.id() == self.us.id() {
            return Ok(Said::Wants(Wants::new(self.candidates.iter().map(|candidate| &*candidate.id)), Arc::default()));
        }
        Ok(match self.wishes.now(&sibling.sync).await? {
            Ok(build) => Said::Wants(self.wants(&build), build),
            Err(failure) => Said::Broken {
                worked_at: self.wishes.worked_at(sibling, &failure, &self.last_commits).await?,
                transient: failure.transient,
            },
        })
    }

    /// Only what the decision can ask about: the candidates and the syncs.
    fn wants(&self, build: &Build) -> Wants {
        let stated = build.synced().map(|(manifest, _)| &*manifest.stated);
        Wants::new(stated.filter(|id| id.is_sync() || self.names.contains(id.name.as_str())))
    }

    async fn choose(&self, replies: &[Reply]) -> Result<HashMap<Id, Receiver>, Error> {
        let siblings: Vec<_> = replies.iter().map(Reply::for_decision).collect();
        let departed = moves::departed(&self.us.id(), &self.wants(&self.pruner.build), &siblings);
        let choices = self.candidates.iter().map(|it| moves::receivers(&it.id, &it.last_commit, &siblings, &departed));
        let choices: Vec<_> = choices.enumerate().filter(|(_, choices)| !choices.is_empty()).collect();
        let first_allowed = |(candidate, choices): (usize, Vec<usize>)| async move {
            let candidate = &self.candidates[candidate];
            for choice in choices {
                if replies[choice].sibling.may_write(&self.whereabouts, candidate).await? {
                    return Ok::<_, Error>(Some((candidate.id.clone(), replies[choice].receiver())));
                }
            }
            Ok(None)
        };
        let chosen: Vec<_> = concurrently(choices, first_allowed).try_collect().await?;
        Ok(chosen.into_iter().flatten().collect())
    }

    /// Syncs of other repositories that have tried to apply a candidate, and are waiting for it.
    async fn claimants(&self) -> Result<HashMap<Id, Receiver>, Error> {
        let mut receivers = HashMap::new();
        let is_waiting =
            |sync: &KustomizationSync| fails_with(sync, Reason::OwnedByAnother) && !same_repository(sync, self.us);
        for sync in self.services().syncs.select(is_waiting) {
            let ledger = self.services().load_ledger(&sync).await.map(|stored| stored.ledger);
            let sibling = Sibling::existing(sync);
            for candidate in self.candidates {
                // If its ledger cannot be read, it may want anything that it is allowed to write.
                let wants =
                    ledger.as_ref().map_or(true, |it| it.get(&candidate.id).is_some_and(|row| row.leaving.is_none()));
                if wants && sibling.may_write(&self.whereabouts, candidate).await? {
                    let receiver =
                        Receiver { owner: sibling.sync.id(), declared_by: None, unreachable: ledger.is_err() };
                    receivers.insert(candidate.id.clone(), receiver);
                }
            }
        }
        Ok(receivers)
    }
}

impl Reply {
    fn for_decision(&self) -> moves::Sibling<'_> {
        let answer = match &self.said {
            Said::Wants(wants, _) => moves::Answer::Wants(wants),
            Said::Broken { worked_at, .. } => moves::Answer::Broken { worked_at },
        };
        moves::Sibling { id: &self.id, parent: self.parent.as_ref(), answer }
    }

    fn receiver(&self) -> Receiver {
        Receiver {
            owner: self.id.clone(),
            declared_by: self.sibling.declaration.as_ref().map(|declaration| declaration.origin.clone()),
            unreachable: matches!(self.said, Said::Broken { transient: true, .. }),
        }
    }
}
