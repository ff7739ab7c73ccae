//! Where an Application's manifests come from.

use std::path::Path;

use kustomize::KUSTOMIZATION_FILES;
use serde_json::Value;

use crate::api::GitRef;
use crate::cli::import::draft::{Draft, full_reference};
use crate::cli::import::fields::Fields;
use crate::cli::{Context, Error, Result, input};

const HELM: &str = "it is a Helm chart; name the chart under helmCharts in a kustomization";
const PROGRAM: &str = "it is rendered by a plugin or by Jsonnet; commit the rendered manifests";

pub fn only(spec: &mut Fields, original: &Value) -> Result<Fields> {
    // `sources` wins where both are set.
    let single = spec.take::<Value>("source")?.map(|source| Fields::new("spec.source", source));
    let mut sources = spec.take_each("sources")?;
    if sources.len() > 1 {
        return Err(Error::new("it has several sources; join them in a kustomization, or make a sync of each"));
    }
    let mut source = sources.pop().or(single).ok_or_else(|| Error::new("it has no spec.source"))?;
    let detected = source_type(original);
    if source.discard("chart") || source.take::<Value>("helm")?.is_some() || detected == Some("Helm") {
        return Err(Error::new(HELM));
    }
    if source.take::<Value>("plugin")?.is_some() || source.discard("directory.jsonnet") || detected == Some("Plugin") {
        return Err(Error::new(PROGRAM));
    }
    // These only let other sources refer to it.
    source.discard("name");
    source.discard("ref");
    Ok(source)
}

/// What Argo CD found at the path; only an Application read from a cluster says.
fn source_type(original: &Value) -> Option<&str> {
    original["status"]["sourceType"].as_str().or(original["status"]["sourceTypes"][0].as_str())
}

pub fn repository(draft: &mut Draft, source: &mut Fields) -> Result {
    draft.spec().source.url = source.take_or_default("repoURL")?;
    draft.note(
        &source.name("repoURL"),
        "Argo CD keeps credentials elsewhere; a private repository needs spec.source.secretRef",
    );
    if let Some(path) = source.take("path")? {
        draft.spec().path = path;
    }
    let Some(revision) = source.take::<String>("targetRevision")?.filter(|revision| revision != "HEAD") else {
        return Ok(());
    };
    let field = source.name("targetRevision");
    let is_hex = revision.bytes().all(|byte| byte.is_ascii_hexdigit());
    let version = revision.strip_prefix('v').unwrap_or(&revision);
    let is_version = version.starts_with(|c: char| c.is_ascii_digit()) && version.contains('.');
    let named = Some(revision.clone());
    draft.spec().source.reference = Some(if revision.starts_with("refs/") {
        full_reference(&revision)?
    } else if is_hex && revision.len() == 40 {
        GitRef { commit: named, ..GitRef::default() }
    } else if revision.contains(['*', '<', '>', '~', '^', ' ']) {
        GitRef { semver: named, ..GitRef::default() }
    } else if is_version && version.ends_with(".x") {
        draft.note(&field, "is read as a version range; change spec.source.ref if it is a branch");
        GitRef { semver: named, ..GitRef::default() }
    } else if is_version {
        draft.note(&field, "is read as a tag; change spec.source.ref if it is a branch");
        GitRef { tag: named, ..GitRef::default() }
    } else {
        if !matches!(revision.as_str(), "main" | "master") {
            draft.note(&field, "is read as a branch; change spec.source.ref if it is a tag or a short commit id");
        }
        GitRef { branch: named, ..GitRef::default() }
    });
    Ok(())
}

/// Without a kustomization Argo CD reads one directory, where a sync reads all below it. `files` is that directory,
/// if it is at hand.
pub fn directory(draft: &mut Draft, source: &mut Fields, original: &Value, files: Option<&Path>) -> Result {
    let has = |key| [&original["spec"]["source"], &original["spec"]["sources"][0]].iter().any(|s| s[key].is_object());
    let is_plain = has("directory") || source_type(original) == Some("Directory");
    let field = source.name("directory");
    let recurses = source.take_or_default::<bool>("directory.recurse")?;
    let remedy = "list the wanted files in a kustomization";
    match files {
        Some(dir) if KUSTOMIZATION_FILES.iter().any(|file| dir.join(file).is_file()) => {
            if is_plain {
                draft.suspend(&field, "makes Argo CD ignore the kustomization in the path, which a sync builds");
            }
        }
        Some(dir) if dir.join("Chart.yaml").is_file() => return Err(Error::new(HELM)),
        Some(dir) if has_jsonnet(dir, recurses)? => return Err(Error::new(PROGRAM)),
        _ if recurses => {}
        Some(dir) => {
            if input::files(dir)?.iter().any(|file| file.parent() != Some(dir)) {
                draft.suspend(&field, format!("a sync also applies the manifests in subdirectories; {remedy}"));
            }
        }
        None if is_plain => {
            draft.suspend(&field, "a sync also applies the manifests in subdirectories; check that there are none");
        }
        None if !has("kustomize") && source_type(original).is_none() => {
            // It has no effect if the path turns out to have a kustomization.
            let spec = draft.spec();
            let steps = spec.path.split('/').filter(|step| !matches!(*step, "" | "."));
            spec.source_ignore = Some(steps.map(|step| format!("/{step}")).collect::<String>() + "/*/");
        }
        None => {}
    }
    draft.suspend_for_any(source, &[("directory.include", remedy), ("directory.exclude", remedy)]);
    Ok(())
}

fn has_jsonnet(dir: &Path, recurses: bool) -> Result<bool> {
    for entry in dir.read_dir().context(dir.display())? {
        let entry = entry.context(dir.display())?;
        let is_jsonnet = entry.path().extension().is_some_and(|extension| extension == "jsonnet");
        if is_jsonnet || (recurses && entry.file_type()?.is_dir() && has_jsonnet(&entry.path(), recurses)?) {
            return Ok(true);
        }
    }
    Ok(false)
}
