//! What the controller would do, worked out by its own code with dry runs and no writes.

mod changes;
mod masking;
mod source;

use std::path::PathBuf;
use std::sync::Arc;

use kube::runtime::reflector::store::Writer;
use kube::runtime::watcher::Event;
use serde_json::Value;
pub use source::{From, render_source};

use self::changes::DryRun;
use self::masking::Masking;
use crate::api::{KustomizationSync, ObjectRef};
use crate::cluster::{Api, Detail, Discovery, Resource};
use crate::controller::ledgers::Stored;
use crate::controller::reconcile::Rules;
use crate::controller::services::{Services, namespace_of};
use crate::controller::source::Builds;
use crate::engine::desired::Desired;
use crate::engine::failure::Failure;
use crate::render::Helm;
use crate::source::Sources;

pub struct PreviewRequest {
    /// The user's own identity. Dry runs are made as the sync's ServiceAccount if the user may impersonate it.
    pub api: Api,
    /// It has no uid if it does not exist yet.
    pub sync: KustomizationSync,
    /// A working directory that stands for the sync's path.
    pub directory: Option<PathBuf>,
    pub controller_namespace: String,
    pub sources: Sources,
    pub helm: Option<Helm>,
}

pub struct Preview {
    /// Absent for a working directory.
    pub revision: Option<String>,
    pub warnings: Vec<String>,
    /// Sorted by object.
    pub changes: Vec<Change>,
    pub unchanged: usize,
}

/// `before` and `after` hold no secret value and nothing that only the server sets.
pub struct Change {
    pub object: ObjectRef,
    pub effect: Effect,
    pub before: Option<Value>,
    pub after: Option<Value>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Effect {
    Create,
    Update,
    /// Deleted and created again.
    Replace,
    /// It differs from git, and `policy: Report` leaves it so.
    Drift,
    Prune,
    /// It awaits approval, for this reason.
    Hold(String),
    /// It left git and stays, for this reason.
    Keep(String),
    /// The API server, or the sync that owns it, would refuse.
    Refused(String),
}

pub async fn preview(request: PreviewRequest) -> Result<Preview, Failure> {
    let PreviewRequest { api, sync, directory, controller_namespace, sources, helm } = request;
    let rules = Rules::compile(&sync.spec)?;
    let (mut store, sync) = (Writer::default(), Arc::new(sync));
    let account = ObjectRef::new("", "ServiceAccount", namespace_of(&sync), &sync.spec.service_account_name);
    let accounts = Resource::of::<k8s_openapi::api::core::v1::ServiceAccount>();
    let (impersonates, others) = tokio::join!(api.may("impersonate", &accounts, &account), list_syncs(&api, &sync));
    others.into_iter().for_each(|other| store.apply_watcher_event(&Event::Apply(other)));
    let services = Arc::new(Services {
        impersonates: impersonates.map_err(|error| Failure::request("reach the cluster", &error))?,
        namespace: controller_namespace,
        discovery: Discovery::new(api.clone()),
        builds: Builds::new(sources, helm, None),
        syncs: store.as_reader(),
        api,
    });
    let (build, (stored, members)) = tokio::join!(source::build(&services, &sync, directory), async {
        // A failure here comes up again when the build is resolved.
        let (stored, catalog) = tokio::join!(load_ledger(&services, &sync), services.discovery.cached());
        (stored, changes::list_members(&services, &sync, &catalog.unwrap_or_default()).await)
    });
    let (recipe, built) = build?;
    let mut ledger = match stored {
        Some(stored) => stored.ledger,
        None => members.presumed_ledger(Stored::empty(&sync)?.ledger),
    };
    let desired = Desired::resolve(&built, &services.discovery, &ledger, false).await?;
    ledger.want(desired.manifests(), crate::controller::services::applied_commit(&sync));
    let masking = Masking { secrets: built.secrets.clone(), earlier: source::earlier_secrets(&services, &sync).await };
    let dry_run = DryRun { services: &services, sync: &sync, rules, ledger, desired, members, masking };
    let mut changes = dry_run.applies().await;
    let unchanged = dry_run.desired.objects.len() - changes.len();
    changes.extend(dry_run.prunes(recipe.as_ref(), &built).await?);
    changes.sort_by(|one, other| one.object.cmp(&other.object));
    let warnings = built.warnings.clone();
    Ok(Preview { revision: recipe.map(|recipe| recipe.snapshot.revision().into()), warnings, changes, unchanged })
}

/// `None` if the user may not read it.
async fn load_ledger(services: &Services, sync: &KustomizationSync) -> Option<Stored> {
    let stored = if sync.metadata.uid.is_some() { Stored::load(services, sync).await } else { Stored::empty(sync) };
    stored.ok()
}

/// All the syncs that the user may see.
async fn list_syncs(api: &Api, sync: &KustomizationSync) -> Vec<KustomizationSync> {
    let (mut syncs, resource) = (Vec::new(), Resource::of::<KustomizationSync>());
    for namespace in ["", namespace_of(sync)] {
        let visit = |found: Value| {
            syncs.extend(serde_json::from_value(found));
            None::<()>
        };
        if api.find(&resource, namespace, "", Detail::Whole, visit).await.is_ok() {
            break;
        }
    }
    syncs
}
