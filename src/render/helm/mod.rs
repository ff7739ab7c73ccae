//! Charts for `helmCharts`.

mod tree;

use helm::{Capabilities, Job, Limits, Release, Selection, Values};
use kustomize::HelmTemplate;

pub use self::tree::{Unpacked, load_chart};
use super::{Error, ErrorKind};

/// Leave to render charts, which `--enable-helm` gives.
#[derive(Clone, Copy, Debug)]
pub struct Helm;

/// The version to ask a repository for. `devel` counts only where none is given.
pub fn wanted_version(version: Option<&str>, devel: bool) -> &str {
    version.unwrap_or(if devel { ">0.0.0-0" } else { "" })
}

/// What kustomize would get from `helm template`.
pub fn template(run: &HelmTemplate, host: &dyn helm::Host) -> helm::Result<Vec<u8>> {
    let mut values = Values::default();
    for (name, file) in &run.values {
        values.add_yaml(name, file)?;
    }
    let name = helm::release_name(run.release_name.as_deref(), run.name_template.as_deref(), host)?;
    let job = Job {
        chart: &load_chart(&*run.files, &run.chart)?,
        values: &values,
        release: &Release::new(name, run.namespace.as_deref().unwrap_or("default")),
        capabilities: &Capabilities::assumed(run.kube_version.as_deref(), &run.api_versions)?,
        skip_schema_validation: false,
        limits: Limits::default(),
    };
    let &HelmTemplate { include_crds, skip_hooks, skip_tests, .. } = run;
    Ok(helm::render(&job, host)?.to_yaml(Selection { include_crds, skip_hooks, skip_tests }).into_bytes())
}

impl From<helm::Error> for Error {
    /// A failure of the host, such as a schema's server that is down, keeps its kind.
    fn from(error: helm::Error) -> Self {
        let message = error.to_string();
        match &error {
            helm::Error::Host { cause, .. } if let Some(cause) = cause.downcast_ref::<Self>() => {
                Self { message, ..cause.clone() }
            }
            _ => Self::new(ErrorKind::Build, message),
        }
    }
}
