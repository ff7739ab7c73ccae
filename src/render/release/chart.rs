//! Finds a sync's chart and its dependencies.

use std::path::Path;

use helm::{Chart, Dependency};
use kustomize::Files;

use crate::api::Helm;
use crate::net::Access;
use crate::render::host::BuildHost;
use crate::render::{Error, ErrorKind, Job, Tree, load_chart};
use crate::source::{self, Credentials, Request, Snapshot};

/// How many `file://` dependencies one chart may load in all. They can name each other in a circle.
const MOST_FOLDERS: usize = 100;

/// For the chart of `helm.repo`, if there is one.
pub fn chart_request(helm: &Helm, credentials: &Credentials, access: Access) -> Option<Request> {
    let repo = helm.repo.as_deref()?;
    let (repo, name) = match &helm.chart {
        Some(name) => (repo, name.as_str()),
        None => repo.trim_end_matches('/').rsplit_once('/')?,
    };
    Some(Request::chart(repo, name, helm.version.as_deref().unwrap_or_default(), credentials.clone(), access))
}

pub struct Loader<'a> {
    pub job: &'a Job<'a>,
    pub spec: &'a Helm,
    pub files: &'a dyn Files,
    pub host: &'a BuildHost<'a>,
}

impl Loader<'_> {
    /// The chart of `helm.repo`, or else the one in `dir`.
    pub fn load(&self, dir: &Path) -> Result<Chart, Error> {
        let inputs = &self.job.inputs.chart;
        let Some(request) = chart_request(self.spec, &inputs.credentials, self.job.access.clone()) else {
            let mut folders_left = MOST_FOLDERS;
            return self.folder(dir, &mut folders_left);
        };
        let mut chart = match self.job.tree {
            // Without a source, the chart is what the sync follows, and its signature has been checked.
            Tree::Commit(snapshot) if snapshot.chart().is_some() => unpack(snapshot)?,
            _ => {
                let snapshot = self.host.follow(self.job.sources, request)?;
                inputs.signers.iter().try_for_each(|signers| snapshot.verify(signers))?;
                unpack(&snapshot)?
            }
        };
        self.complete(&mut chart, None, &mut 0)?;
        Ok(chart)
    }

    fn folder(&self, dir: &Path, folders_left: &mut usize) -> Result<Chart, Error> {
        let shown = dir.strip_prefix("/").unwrap_or(dir).display().to_string();
        let mut chart = load_chart(self.files, dir).map_err(|error| error.about(format_args!("{shown:?}")))?;
        self.complete(&mut chart, Some(dir), folders_left)?;
        Ok(chart)
    }

    /// Adds the dependencies that `charts/` lacks.
    fn complete(&self, chart: &mut Chart, dir: Option<&Path>, folders_left: &mut usize) -> Result<(), Error> {
        for dependency in chart.missing_dependencies().cloned().collect::<Vec<_>>() {
            let found = self.dependency(chart, &dependency, dir, folders_left);
            chart.add_dependency(
                found.map_err(|error| error.about(format_args!("the dependency {}", dependency.name)))?,
            );
        }
        Ok(())
    }

    fn dependency(
        &self,
        parent: &Chart,
        dependency: &Dependency,
        dir: Option<&Path>,
        folders_left: &mut usize,
    ) -> Result<Chart, Error> {
        let Dependency { name, repository, .. } = dependency;
        let fail = |why: &str| Error::new(ErrorKind::Build, why);
        if let Some((path, dir)) = repository.strip_prefix("file://").zip(dir) {
            *folders_left =
                folders_left.checked_sub(1).ok_or_else(|| fail("file:// dependencies go round in a circle"))?;
            return self.folder(&kustomize::clean(&dir.join(path)), folders_left);
        }
        if !repository.contains("://") || repository.starts_with("file://") {
            return Err(fail("it is not in charts/; put it there, or give its repository as a URL in Chart.yaml"));
        }
        let pull = |credentials| {
            let version = parent.version_to_pull(dependency);
            self.host.follow(
                self.job.sources,
                Request::chart(repository, name, version, credentials, self.job.access.clone()),
            )
        };
        let own = &self.job.inputs.chart.credentials;
        let snapshot = match (&self.spec.repo, &self.spec.secret_ref) {
            (Some(repo), Some(_)) => pull(own.for_url(repo, repository)),
            // Nothing says which host the Secret is for, so it goes only to one that asks for a login.
            (None, Some(_)) => pull(Credentials::default()).or_else(|error| match error.kind() {
                source::ErrorKind::Authentication => {
                    self.host.remotes.borrow_mut().pop();
                    pull(own.clone())
                }
                _ => Err(error),
            }),
            (_, None) => pull(self.job.credentials.for_url(self.job.spec.url(), repository)),
        };
        unpack(&snapshot?)
    }
}

fn unpack(snapshot: &Snapshot) -> Result<Chart, Error> {
    let chart = snapshot.chart().ok_or_else(|| Error::new(ErrorKind::Fetch, "the repository gave no chart"))?;
    Ok(Chart::from_archive(&chart.archive()?).map_err(|error| error.about(chart.name()))?)
}
