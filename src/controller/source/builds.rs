//! The latest build of each sync, kept for as long as no commit touches what it read.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::Referenced;
use crate::api::{KustomizationSync, ObjectRef, Reason};
use crate::controller::services::{id_of, namespace_of};
use crate::engine::failure::Failure;
use crate::plan::Manifest;
use crate::render::{self, Helm, Job, ReadSet, Redactor, Render, Tree};
use crate::server::{Metrics, Phase};
use crate::source::{Request, Snapshot, Sources};
use kustomize::Location;

/// A build that takes longer than this is probably waiting for a remote, and makes room for another.
const TURN: Duration = Duration::from_secs(1);
const CONCURRENT_BUILDS: usize = 2;

/// What a sync wants, before discovery has been asked about its kinds.
#[derive(Default)]
pub struct Built {
    pub manifests: Vec<(Arc<Manifest>, Location)>,
    pub warnings: Vec<String>,
    pub secrets: Redactor,
    _memory: memory::Lease,
}

/// A build or its failure, and what either depended on.
#[derive(Clone)]
pub struct Attempt {
    pub result: Result<Arc<Built>, Failure>,
    pub read_set: ReadSet,
}

/// Everything that decides a build.
#[derive(Clone)]
pub struct BuildInputs {
    pub sync: Arc<KustomizationSync>,
    pub referenced: Referenced,
    pub snapshot: Snapshot,
    /// Another sync fetched the snapshot, perhaps with other credentials, so the owner must not reuse the build.
    pub borrowed: bool,
}

/// Where a build is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Slot {
    Latest,
    /// At an earlier commit, to tell whether the latest one broke it.
    Earlier,
}

struct Entry {
    recipe: BuildInputs,
    attempt: Attempt,
}

type CacheSlot = Arc<tokio::sync::Mutex<Option<Entry>>>;

pub struct Builds {
    pub sources: Sources,
    helm: Option<Helm>,
    metrics: Option<Arc<Metrics>>,
    turns: Semaphore,
    shelves: Mutex<HashMap<(ObjectRef, Slot), CacheSlot>>,
}

impl Builds {
    pub fn new(sources: Sources, helm: Option<Helm>, metrics: Option<Arc<Metrics>>) -> Arc<Self> {
        Arc::new(Self { sources, helm, metrics, turns: Semaphore::new(CONCURRENT_BUILDS), shelves: Mutex::default() })
    }

    pub async fn fetch(&self, request: Request, timeout: Duration) -> Result<Snapshot, Failure> {
        let sources = self.sources.clone();
        Ok(tokio::task::spawn_blocking(move || sources.fetch(&request, timeout)).await??)
    }

    /// The kept result of this spec at this commit, if it is at hand.
    pub fn peek(
        &self,
        sync: &KustomizationSync,
        slot: Slot,
        snapshot: &Snapshot,
    ) -> Option<Result<Arc<Built>, Failure>> {
        let shelf = self.shelves.lock().get(&(id_of(sync), slot))?.clone();
        let entry = shelf.try_lock().ok()?;
        let entry = entry.as_ref()?;
        (entry.recipe.snapshot.commit() == snapshot.commit() && entry.recipe.sync.spec == sync.spec)
            .then(|| entry.attempt.result.clone())
    }

    /// Builds, unless the kept build still holds and `again` is false. The result is kept even if the caller gives up.
    pub async fn build(self: &Arc<Self>, recipe: BuildInputs, slot: Slot, again: bool) -> Attempt {
        let shelf = self.shelves.lock().entry((id_of(&recipe.sync), slot)).or_default().clone();
        let builds = self.clone();
        let work = async move {
            let mut entry = shelf.lock_owned().await;
            let turn = builds.turns.acquire().await;
            let builder = builds.clone();
            let mut task = tokio::task::spawn_blocking(move || {
                let kept = entry.take().filter(|kept| !again && kept.holds_for(&recipe));
                let build = || builder.attempt(&recipe.sync, &recipe.referenced, Tree::Commit(&recipe.snapshot));
                let attempt = kept.map_or_else(build, |kept| kept.attempt);
                *entry = Some(Entry { recipe, attempt: attempt.clone() });
                attempt
            });
            if let Ok(finished) = tokio::time::timeout(TURN, &mut task).await {
                return finished;
            }
            drop(turn);
            task.await
        };
        let finished = tokio::spawn(work).await.flatten();
        finished.unwrap_or_else(|panic| Attempt { result: Err(panic.into()), read_set: ReadSet::default() })
    }

    /// Drops what was built for an earlier commit, and the builds of syncs that `exists` does not know.
    pub fn tidy(&self, exists: impl Fn(&ObjectRef) -> bool) {
        self.shelves
            .lock()
            .retain(|(id, slot), shelf| Arc::strong_count(shelf) > 1 || (*slot == Slot::Latest && exists(id)));
    }

    /// Builds without the cache. This blocks.
    pub fn attempt(&self, sync: &KustomizationSync, referenced: &Referenced, tree: Tree) -> Attempt {
        let _timer = self.metrics.as_ref().map(|metrics| metrics.time(Phase::Build));
        match self.render_tree(sync, referenced, tree) {
            Ok(render) => Attempt { read_set: render.read_set.clone(), result: Built::new(render, sync).map(Arc::new) },
            Err(error) => Attempt { read_set: error.read_set().clone(), result: Err((&error).into()) },
        }
    }

    pub fn render_tree(
        &self,
        sync: &KustomizationSync,
        referenced: &Referenced,
        tree: Tree,
    ) -> Result<Render, render::Error> {
        render::render(&Job {
            name: sync.metadata.name.as_deref().unwrap_or_default(),
            spec: &sync.spec,
            tree,
            inputs: &referenced.inputs,
            sources: &self.sources,
            access: &self.sources.network().access(namespace_of(sync)),
            credentials: &referenced.request.credentials,
            helm: self.helm.as_ref(),
        })
    }
}

impl Entry {
    fn holds_for(&self, recipe: &BuildInputs) -> bool {
        let kept = &self.recipe;
        (recipe.borrowed || !kept.borrowed)
            && kept.sync.spec == recipe.sync.spec
            && kept.referenced == recipe.referenced
            && !self.attempt.result.as_ref().is_err_and(|failure| failure.transient)
            && (kept.snapshot.commit() == recipe.snapshot.commit() || self.attempt.read_set.holds_in(&recipe.snapshot))
    }
}

impl Built {
    fn new(render: Render, sync: &KustomizationSync) -> Result<Self, Failure> {
        let Render { objects, warnings, secrets, memory, .. } = render;
        let namespace = sync.spec.stated_namespace().unwrap_or(namespace_of(sync));
        let manifests = objects.into_iter().map(|rendered| {
            let source = rendered.origin.source;
            let object =
                serde_json::from_str(&rendered.json).map_err(|_| "the object nests more than 127 levels deep".into());
            match object.and_then(|object| Manifest::new(object, namespace)) {
                Ok(manifest) => Ok((Arc::new(manifest.with_lines(rendered.lines)), source)),
                Err(fault) => Err(Failure::lasting(Reason::BuildFailed, secrets.redact(&format!("{source}: {fault}")))),
            }
        });
        Ok(Self { manifests: manifests.collect::<Result<_, _>>()?, warnings, secrets, _memory: memory })
    }
}
