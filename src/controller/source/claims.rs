//! What each sync wants at a revision, for the prunes of other syncs to read.
//!
//! A sync publishes each of its builds as it starts. Only one that has published nothing of use, because it is behind,
//! suspended, in another shard or not created yet, is built on its behalf. All prunes share that build, and the sync
//! itself never uses it, since it may be of a commit that was fetched with other credentials.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use parking_lot::Mutex;

use super::builder::{Attempt, BuildInputs, Builder};
use super::inputs::Referenced;
use super::site::Surroundings;
use crate::api::{KustomizationSync, ObjectRef};

/// A prune asks about its own commit and the one before.
const KEPT_ON_BEHALF: usize = 3;
const LOOK_FOR_ROOM: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Claims {
    published: Mutex<HashMap<ObjectRef, (u64, Claim)>>,
    on_behalf: Mutex<HashMap<ObjectRef, OnBehalf>>,
}

/// A build, which may still be running.
#[derive(Clone)]
pub struct Claim {
    inputs: BuildInputs,
    attempt: Shared<BoxFuture<'static, Arc<Attempt>>>,
}

#[derive(Default)]
struct OnBehalf {
    /// Newest first.
    claims: Vec<Claim>,
    used_since_tidying: bool,
}

/// A sync's right to publish. What it has published is withdrawn when this is dropped.
pub struct Publisher {
    claims: Arc<Claims>,
    id: ObjectRef,
    /// Tells it from the publisher that serves the sync's next spec.
    number: u64,
}

impl Claim {
    /// The build goes on even if nobody waits for it any more, so that the next prune finds it done.
    fn start(
        builder: &Arc<Builder>,
        inputs: BuildInputs,
        earlier: Option<Arc<Attempt>>,
        surroundings: Surroundings,
    ) -> Self {
        let task = tokio::spawn(builder.clone().build(inputs.clone(), earlier, surroundings));
        let built = inputs.clone();
        let attempt = task.map(|ended| ended.unwrap_or_else(|panic| Attempt::failed(built, panic.into())));
        Self { inputs, attempt: attempt.boxed().shared() }
    }

    fn ended(&self) -> Option<Arc<Attempt>> {
        self.attempt.clone().now_or_never()
    }

    fn answers(&self, inputs: &BuildInputs) -> bool {
        self.inputs.snapshot.commit() == inputs.snapshot.commit()
            && self.inputs.sync.spec == inputs.sync.spec
            && self.inputs.referenced == inputs.referenced
            && self.ended().is_none_or(|attempt| !attempt.is_transient())
    }
}

impl Claims {
    pub fn publisher(self: &Arc<Self>, id: ObjectRef) -> Publisher {
        Publisher { claims: self.clone(), id, number: fastrand::u64(..) }
    }

    /// What a sync has read from its Secrets, if it runs here with this spec. It has then fetched its repository too.
    pub fn referenced_by(&self, sync: &KustomizationSync) -> Option<Arc<Referenced>> {
        let published = self.published.lock();
        let (_, claim) = published.get(&sync.id()).filter(|(_, claim)| claim.inputs.sync.spec == sync.spec)?;
        Some(claim.inputs.referenced.clone())
    }

    /// What the sync of `inputs` wants at their snapshot.
    pub async fn at(&self, builder: &Arc<Builder>, inputs: BuildInputs, surroundings: Surroundings) -> Arc<Attempt> {
        let id = inputs.sync.id();
        while self.is_crowded(&inputs) {
            tokio::time::sleep(LOOK_FOR_ROOM).await;
        }
        let published = self.published.lock().get(&id).map(|(_, claim)| claim.clone());
        let claim = published.clone().filter(|claim| claim.answers(&inputs)).unwrap_or_else(|| {
            let mut on_behalf = self.on_behalf.lock();
            let kept = on_behalf.entry(id).or_default();
            kept.used_since_tidying = true;
            if let Some(claim) = kept.claims.iter().find(|claim| claim.answers(&inputs)) {
                return claim.clone();
            }
            let earlier = published.iter().chain(&kept.claims).find_map(Claim::ended);
            let claim = Claim::start(builder, inputs, earlier, surroundings);
            kept.claims.insert(0, claim.clone());
            if kept.claims.len() > KEPT_ON_BEHALF
                && let Some(oldest) = kept.claims.iter().rposition(|claim| claim.ended().is_some())
            {
                kept.claims.remove(oldest);
            }
            claim
        });
        claim.attempt.await
    }

    /// Whether `inputs` need a build while too many are running for that sync. Each that hangs keeps a thread.
    fn is_crowded(&self, inputs: &BuildInputs) -> bool {
        let id = inputs.sync.id();
        let is_published = self.published.lock().get(&id).is_some_and(|(_, claim)| claim.answers(inputs));
        !is_published
            && self.on_behalf.lock().get(&id).is_some_and(|kept| {
                kept.claims.iter().filter(|claim| claim.ended().is_none()).count() >= KEPT_ON_BEHALF
                    && !kept.claims.iter().any(|claim| claim.answers(inputs))
            })
    }

    /// Drops the builds on others' behalf that no prune has asked for since the last call.
    pub fn tidy(&self) {
        self.on_behalf.lock().retain(|_, kept| std::mem::take(&mut kept.used_since_tidying));
    }
}

impl Publisher {
    /// Builds, and publishes the build from its start.
    pub fn build(
        &self,
        builder: &Arc<Builder>,
        inputs: BuildInputs,
        earlier: Option<Arc<Attempt>>,
        surroundings: Surroundings,
    ) -> impl Future<Output = Arc<Attempt>> + use<> {
        let claim = Claim::start(builder, inputs, earlier, surroundings);
        self.claims.published.lock().insert(self.id.clone(), (self.number, claim.clone()));
        claim.attempt
    }
}

impl Drop for Publisher {
    fn drop(&mut self) {
        let mut published = self.claims.published.lock();
        if published.get(&self.id).is_some_and(|(number, _)| *number == self.number) {
            published.remove(&self.id);
        }
    }
}
