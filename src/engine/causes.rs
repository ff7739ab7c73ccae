//! While something waits for members to become healthy: for how long, and what their Pods say is wrong.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use tokio::time::Instant;

use super::desired::Wanted;
use super::jobs::{Job, Spawner, concurrently};
use super::members::Members;
use super::scope::Scope;
use crate::api::ObjectRef;
use crate::cluster::pod_trouble;
use crate::plan::{Id, Stage};

/// Most rollouts that go well are not asked about. The pause then grows with the wait, up to the longest.
const FIRST_LOOK: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// A status names only the first few members, and one cause tends to be the cause of all.
const MOST_WORKLOADS: usize = 5;

#[derive(Default)]
pub(super) enum HealthWait {
    #[default]
    NotWaiting,
    Waiting {
        since: Instant,
        next_look: Instant,
        job: Option<Job<HashMap<Id, String>>>,
        causes: HashMap<Id, String>,
    },
}

impl HealthWait {
    /// `matters` tells that something waits for health.
    pub fn advance(&mut self, matters: bool, members: &Members, scope: &Arc<Scope>, spawner: &Spawner) {
        let now = Instant::now();
        match self {
            _ if !matters || members.all_healthy() => *self = Self::NotWaiting,
            Self::NotWaiting => {
                *self = Self::Waiting { since: now, next_look: now + FIRST_LOOK, job: None, causes: HashMap::new() };
            }
            Self::Waiting { since, next_look, job, causes } => {
                if let Some(found) = job.as_mut().and_then(Job::take) {
                    *causes = found;
                    *job = None;
                }
                if *next_look <= now {
                    *next_look = now + (since.elapsed() / 2).clamp(FIRST_LOOK, LONGEST_PAUSE);
                    let wanted = members.unhealthy().map(|member| member.wanted.clone());
                    let workloads: Vec<_> = wanted.filter(|wanted| may_run_pods(wanted)).take(MOST_WORKLOADS).collect();
                    *job = (!workloads.is_empty()).then(|| spawner.spawn(look(scope.clone(), workloads)));
                }
            }
        }
    }

    pub fn has_lasted(&self, limit: Duration) -> bool {
        matches!(self, Self::Waiting { since, .. } if since.elapsed() >= limit)
    }

    pub fn cause(&self, id: &ObjectRef) -> Option<&str> {
        let Self::Waiting { causes, .. } = self else { return None };
        causes.get(id).map(String::as_str)
    }

    pub fn next_due(&self, timeout: Duration) -> Option<Instant> {
        let Self::Waiting { since, next_look, .. } = self else { return None };
        since.checked_add(timeout).filter(|at| *at > Instant::now()).into_iter().chain([*next_look]).min()
    }
}

fn may_run_pods(wanted: &Wanted) -> bool {
    wanted.order.stage == Stage::Workloads
        && (wanted.id.is("", "Pod") || wanted.manifest.object()["spec"]["template"]["spec"]["containers"].is_array())
}

async fn look(scope: Arc<Scope>, workloads: Vec<Arc<Wanted>>) -> HashMap<Id, String> {
    let api = &scope.api;
    let one = |wanted: Arc<Wanted>| async move {
        let live = api.get(wanted.resource()?, &wanted.id).await.ok()??;
        Some((wanted.id.clone(), pod_trouble(api, &wanted.id, &live).await?))
    };
    concurrently(workloads, one).collect::<Vec<_>>().await.into_iter().flatten().collect()
}
