//! Fetches and builds a sync on a user's machine.

use std::path::PathBuf;
use std::sync::Arc;

use super::masking::Earlier;
use crate::api::KustomizationSync;
use crate::cluster::Api;
use crate::controller::services::{Services, applied_commit, id_of};
use crate::controller::source::{BuildInputs, Builds, Built, Referenced, Slot, verify};
use crate::engine::failure::Failure;
use crate::render::{Helm, Render, Tree};
use crate::source::Sources;

/// What to build.
pub enum From {
    /// The head of the spec's ref.
    Spec,
    Commit(String),
    /// A working directory that stands for the spec's path.
    Directory(PathBuf),
}

/// Renders a sync as the controller does, reading its Secrets as `api`. The revision is absent for a directory.
pub async fn render_source(
    api: &Api,
    sync: KustomizationSync,
    from: From,
    sources: Sources,
    helm: Option<Helm>,
) -> Result<(Option<String>, Render), Failure> {
    let (builds, referenced) = (Builds::new(sources, helm, None), read(api, &sync).await?);
    let snapshot = match &from {
        From::Spec => Some(builds.fetch(referenced.request.clone(), sync.spec.timeout.into()).await?),
        From::Commit(commit) => Some(builds.fetch(referenced.request_at(commit), sync.spec.timeout.into()).await?),
        From::Directory(_) => None,
    };
    let directory = if let From::Directory(directory) = from { directory } else { PathBuf::new() };
    let render = move || {
        let render =
            builds.render_tree(&sync, &referenced, snapshot.as_ref().map_or(Tree::Directory(&directory), Tree::Commit));
        Ok((snapshot.map(|snapshot| snapshot.revision().into()), render.map_err(|error| Failure::from(&error))?))
    };
    tokio::task::spawn_blocking(render).await?
}

pub(super) async fn build(
    services: &Services,
    sync: &Arc<KustomizationSync>,
    directory: Option<PathBuf>,
) -> Result<(Option<BuildInputs>, Arc<Built>), Failure> {
    let (builds, referenced) = (services.builds.clone(), read(&services.api, sync).await?);
    if let Some(directory) = directory {
        let sync = sync.clone();
        let built =
            tokio::task::spawn_blocking(move || builds.attempt(&sync, &referenced, Tree::Directory(&directory)));
        return Ok((None, built.await?.result?));
    }
    let snapshot = builds.fetch(referenced.request.clone(), sync.spec.timeout.into()).await?;
    let recipe = BuildInputs { sync: sync.clone(), referenced, snapshot, borrowed: false };
    verify(&recipe).await?;
    let built = builds.build(recipe.clone(), Slot::Latest, false).await.result?;
    Ok((Some(recipe), built))
}

/// A value that was secret in the last applied commit is still in the cluster, even if the new build lacks it.
pub(super) async fn earlier_secrets(services: &Services, sync: &KustomizationSync) -> Earlier {
    let live = services.sync(&id_of(sync));
    let applied = live.as_deref().unwrap_or(sync);
    let Some(commit) = applied_commit(applied).filter(|_| applied.spec.has_secret_inputs()) else {
        return Earlier::None;
    };
    let build = async {
        let referenced = read(&services.api, applied).await?;
        let snapshot = services.builds.fetch(referenced.request_at(commit), applied.spec.timeout.into()).await?;
        let recipe = BuildInputs { sync: Arc::new(applied.clone()), referenced, snapshot, borrowed: false };
        services.builds.build(recipe, Slot::Earlier, false).await.result
    };
    build.await.map_or(Earlier::Unknown, |built| Earlier::Known(built.secrets.clone()))
}

/// A user who may not read the repository's Secret often has credentials of their own.
async fn read(api: &Api, sync: &KustomizationSync) -> Result<Referenced, Failure> {
    let mut anonymous = sync.clone();
    (anonymous.spec.source.secret_ref, anonymous.spec.source.verify) = (None, None);
    match Referenced::read(api, sync).await {
        Err(_) if anonymous.spec != sync.spec => Referenced::read(api, &anonymous).await,
        read => read,
    }
}
