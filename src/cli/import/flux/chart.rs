//! Where a HelmRelease's chart comes from.

use serde_json::Value;

use super::source_ref::SourceRef;
use super::{locate, registry, repository};
use crate::cli::import::draft::{Draft, relative};
use crate::cli::import::fields::Fields;
use crate::cli::{Error, Result};

/// Takes `chart` or `chartRef` from the spec of a HelmRelease of the namespace `home`.
pub fn convert(draft: &mut Draft, spec: &mut Fields, home: Option<&str>, objects: &[Value]) -> Result {
    // These go on the HelmChart that Flux makes.
    spec.discard("chart.metadata");
    if let Some(template) = spec.take("chart.spec")? {
        return helm_chart(draft, Fields::new("spec.chart.spec", template), home, objects);
    }
    let source = SourceRef::take(spec, "chartRef", home)?;
    let fields = || Ok::<_, Error>(Fields::new(format!("{} spec", source.kind), source.find(objects)?["spec"].take()));
    match source.kind.as_str() {
        "HelmChart" => helm_chart(draft, fields()?, source.namespace.as_deref(), objects),
        "OCIRepository" => artifact(draft, fields()?, source.namespace.as_deref()),
        kind => Err(unknown(kind)),
    }
}

fn unknown(kind: &str) -> Error {
    Error::new(format!("its chart comes from a source of kind {kind}; put it in git, a chart repository or a registry"))
}

/// An OCIRepository that holds the chart.
fn artifact(draft: &mut Draft, mut fields: Fields, home: Option<&str>) -> Result {
    let source = registry::source(draft, &mut fields, home)?;
    let reference = source.reference.unwrap_or_default();
    let (repo, chart) = match source.url.trim_end_matches('/').rsplit_once('/') {
        Some((repo, chart)) if !repo.ends_with('/') => (repo.to_owned(), Some(chart.to_owned())),
        _ => (source.url.clone(), None),
    };
    // A tag cannot hold a `+`, so Helm writes `_` for it.
    let tag = reference.tag.map(|tag| tag.replace('_', "+"));
    let is_version = |tag: &String| tag.contains("${") || semver::Version::parse(tag.trim_start_matches('v')).is_ok();
    if !tag.iter().all(is_version) {
        draft.suspend(&fields.name("ref"), "follows a tag that is no version; set a version or a range");
    }
    let helm = draft.helm();
    helm.repo = Some(repo);
    helm.chart = chart;
    helm.version = reference.digest.or(reference.semver).or(tag);
    helm.secret_ref = source.secret_ref;
    helm.verify = source.verify;
    fields.discard("layerSelector");
    registry::close(draft, fields)
}

/// The spec of a HelmChart.
fn helm_chart(draft: &mut Draft, mut chart: Fields, home: Option<&str>, objects: &[Value]) -> Result {
    let source = SourceRef::take(&mut chart, "sourceRef", home)?;
    let name: String = chart.take("chart")?.ok_or_else(|| Error::new(format!("it has no {}", chart.name("chart"))))?;
    let version = chart.take::<String>("version")?.filter(|version| version != "*");
    let follows_commits = chart.take::<String>("reconcileStrategy")?.is_some_and(|strategy| strategy == "Revision");
    let mut files: Vec<String> = chart.take("valuesFile")?.into_iter().collect();
    files.extend(chart.take_or_default::<Vec<String>>("valuesFiles")?);
    match source.kind.as_str() {
        "HelmRepository" => {
            let mut fields = Fields::new("HelmRepository spec", source.find(objects)?["spec"].take());
            fields.discard("type");
            draft.helm().repo = Some(registry::url(&mut fields)?);
            draft.helm().secret_ref = registry::credentials(draft, &mut fields, source.namespace.as_deref())?;
            draft.helm().verify = registry::verification(draft, &mut chart, source.namespace.as_deref())?;
            draft.helm().chart = Some(name);
            draft.helm().version = version;
            registry::close(draft, fields)?;
            values_files(draft, &mut chart, "", &files)?;
        }
        "GitRepository" => {
            repository::convert(draft, &locate::repository(&source, objects)?)?;
            if name.ends_with(".tgz") {
                draft.suspend(&chart.name("chart"), "is an archive; unpack it, and name its directory in spec.path");
            }
            if !follows_commits {
                draft.note(&chart.name("reconcileStrategy"), "a sync applies a changed chart even at the same version");
            }
            let path = relative("", &name);
            values_files(draft, &mut chart, &path, &files)?;
            draft.spec().path = if path.is_empty() { ".".into() } else { path };
        }
        kind => return Err(unknown(kind)),
    }
    registry::close(draft, chart)
}

/// Flux's files take the place of the chart's `values.yaml`, where a sync's are laid over it. That is the same only if
/// Flux's list starts with it.
fn values_files(draft: &mut Draft, chart: &mut Fields, directory: &str, files: &[String]) -> Result {
    let mut files: Vec<_> = files.iter().map(|file| relative(directory, file)).collect();
    match files.first() {
        Some(first) if first == "values.yaml" => drop(files.remove(0)),
        Some(_) => draft.suspend(
            &chart.name("valuesFiles"),
            "does not start with the chart's values.yaml, which Flux then leaves out and a sync reads",
        ),
        None => {}
    }
    let helm = draft.helm();
    helm.values_files = files;
    helm.ignore_missing_values_files = chart.take_or_default("ignoreMissingValuesFiles")?;
    Ok(())
}
