//! From a target to desired objects, which needs an answer of discovery.

use std::sync::Arc;

use tokio::time::Instant;

use super::desired::Desired;
use super::failure::Failure;
use super::jobs::{Job, Spawner};
use super::scope::Scope;
use super::target::Target;
use crate::backoff::{Backoff, Schedule};
use crate::cluster::{Catalog, Coverage};
use crate::plan::Ledger;

/// A target that is not in force yet.
#[derive(Default)]
pub(super) enum Aim {
    #[default]
    None,
    Discovering {
        request: Request,
        job: Job<Result<Arc<Catalog>, Failure>>,
    },
    /// Discovery failed, and is asked again.
    Retrying(Request, Failure),
    /// The build cannot be applied to this cluster as it stands.
    Rejected(Failure),
}

#[derive(Clone)]
pub(super) struct Request {
    pub target: Target,
    /// The target is in force already, and is resolved again because a kind was missing or has gone.
    pub is_repeated: bool,
    retry: Schedule,
    /// Keeps those watches open until the target is in force.
    autoscalers: Coverage,
}

impl Aim {
    pub fn at(target: Target, is_repeated: bool, scope: &Arc<Scope>, spawner: &Spawner) -> Self {
        Self::discover(
            Request { target, is_repeated, retry: Schedule::default(), autoscalers: Coverage::default() },
            scope,
            spawner,
        )
    }

    fn discover(mut request: Request, scope: &Arc<Scope>, spawner: &Spawner) -> Self {
        request.retry.begin();
        let (cluster, build, distrust) = (scope.cluster.clone(), request.target.build.clone(), request.is_repeated);
        request.autoscalers = cluster.autoscalers().cover(build.manifests.iter().map(|(it, _)| &*it.stated));
        let autoscalers = request.autoscalers.clone();
        let job = spawner.spawn(async move {
            // Without their first list, a workload's replicas could be taken from its autoscaler.
            autoscalers.tried().await;
            build.catalog(&cluster.discovery, distrust).await
        });
        Self::Discovering { request, job }
    }

    /// Gives the desired objects once they are known.
    pub fn advance(&mut self, scope: &Arc<Scope>, ledger: &Ledger, spawner: &Spawner) -> Option<(Request, Desired)> {
        match std::mem::take(self) {
            Self::Discovering { mut request, mut job } => match job.take() {
                None => *self = Self::Discovering { request, job },
                Some(Ok(catalog)) => match Desired::new(&request.target.build, catalog, ledger) {
                    Ok(desired) => return Some((request, desired)),
                    Err(failure) => *self = Self::Rejected(failure),
                },
                Some(Err(failure)) => {
                    request.retry.retry(Backoff::LONGEST);
                    *self = Self::Retrying(request, failure);
                }
            },
            Self::Retrying(request, _) if request.retry.is_due() => *self = Self::discover(request, scope, spawner),
            unchanged => *self = unchanged,
        }
        None
    }

    pub fn take_rejection(&mut self) -> Option<Failure> {
        let Self::Rejected(failure) = self else { return None };
        let failure = failure.clone();
        *self = Self::None;
        Some(failure)
    }

    pub fn failure(&self) -> Option<&Failure> {
        match self {
            Self::Retrying(_, failure) | Self::Rejected(failure) => Some(failure),
            Self::None | Self::Discovering { .. } => None,
        }
    }

    pub fn next_due(&self) -> Option<Instant> {
        if let Self::Retrying(request, _) = self { request.retry.at() } else { None }
    }
}
