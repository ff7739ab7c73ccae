//! What a set generates right now, for a preview.

use std::sync::Arc;

use kustomize::Files;

use super::fleet::{build_of, children_of};
use super::generators::{self, Outside};
use super::pulls::{self, Asker, Pulls};
use crate::api::KustomizationSyncSet;
use crate::controller::services::Services;
use crate::controller::source::{BuildInputs, Referenced};
use crate::engine::{Build, Failure};
use crate::plan::set::Removals;

/// The syncs as they will be when every step is done. A `checkout` takes the place of the source.
pub async fn build(
    services: &Services,
    set: &Arc<KustomizationSyncSet>,
    referenced: Option<Arc<Referenced>>,
    checkout: Option<Box<dyn Files>>,
) -> Result<(Option<BuildInputs>, Arc<Build>), Failure> {
    generators::check(set)?;
    let (api, sync) = (&services.home.api, Arc::new(set.as_sync()));
    let live = children_of(services, &sync);
    let login = pulls::login(api, set, referenced.as_deref()).await?;
    let Pulls { open, closed } = match Asker::new(set, login, services.builder.sources.network())? {
        Some(asker) => asker.ask(pulls::numbers(&live)).await.map_err(|unanswered| unanswered.0)?,
        None => Pulls::default(),
    };
    let outside = Outside { clusters: generators::clusters(api, set).await?, pull_requests: open };
    let mut source = None;
    if let Some(referenced) = referenced.filter(|_| checkout.is_none()) {
        let snapshot = services.builder.fetch(referenced.request.clone(), sync.spec.timeout.into()).await?;
        source = Some((referenced, snapshot));
    }
    let generated = match checkout {
        // A checkout has no commit to pin the syncs to, so they are shown at the one that they have.
        Some(tree) => generators::generate(set, Some(tree), sync.attempted_revision().cloned(), outside).await?,
        None => generators::generate_at(set, source.clone(), outside).await?,
    };
    let mut build = build_of(&generated, Removals::default().decide(&generated, &live, &closed), &[]);
    build.warnings = generated.unmade.iter().map(|it| format!("{} fails: {}", it.element, it.message)).collect();
    Ok((source.map(|(referenced, snapshot)| BuildInputs { sync, referenced, snapshot }), Arc::new(build)))
}
