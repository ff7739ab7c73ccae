//! Where an Application's manifests come from.

use std::path::Path;

use kustomize::KUSTOMIZATION_FILES;
use serde_json::{Value, json};

use crate::api::GitRef;
use crate::cli::import::draft::{Draft, full_reference};
use crate::cli::import::fields::Fields;
use crate::cli::import::fleet::Variables;
use crate::cli::{Context, Error, Result, input};

const PROGRAM: &str = "it is rendered by a plugin or by Jsonnet; commit the rendered manifests";

fn has_manifests(source: &Value) -> bool {
    let states = |key: &str| source[key].as_str().is_some_and(|text| !text.is_empty());
    states("path") || states("chart") || !states("ref")
}

/// The Application once for each source that gives manifests, since a sync has one. The others stay in it for their
/// values files.
pub fn parts(application: &Value) -> Vec<Value> {
    let sources = application["spec"]["sources"].as_array().map(Vec::as_slice).unwrap_or_default();
    let named = sources.iter().filter(|source| source["ref"].is_string()).map(|source| {
        json!({"ref": source["ref"], "repoURL": source["repoURL"], "targetRevision": source["targetRevision"]})
    });
    let part = |(index, source): (usize, &Value)| {
        let mut part = application.clone();
        part["spec"]["sources"] = [source.clone()].into_iter().chain(named.clone()).collect();
        part["status"] = json!({"sourceType": application["status"]["sourceTypes"][index]});
        part
    };
    let parts: Vec<_> = sources.iter().enumerate().filter(|(_, source)| has_manifests(source)).map(part).collect();
    if parts.is_empty() { vec![application.clone()] } else { parts }
}

/// The source that gives the manifests.
pub fn stated(application: &Value) -> &Value {
    // `sources` wins where both are set.
    let mut sources = application["spec"]["sources"].as_array().into_iter().flatten();
    sources.find(|source| has_manifests(source)).unwrap_or(&application["spec"]["source"])
}

/// Takes the source that gives the manifests, and all of `sources`.
pub fn only(spec: &mut Fields, original: &Value) -> Result<(Fields, Vec<Value>)> {
    spec.discard("source");
    let sources: Vec<Value> = spec.take_or_default("sources")?;
    if sources.iter().filter(|source| has_manifests(source)).count() > 1 {
        return Err(Error::new("its template has several sources with manifests; make a set of each"));
    }
    if !stated(original).is_object() {
        return Err(Error::new("it has no spec.source"));
    }
    let mut source = Fields::new("spec.source", stated(original).clone());
    let detected = source_type(original);
    if source.take::<Value>("plugin")?.is_some() || source.discard("directory.jsonnet") || detected == Some("Plugin") {
        return Err(Error::new(PROGRAM));
    }
    // These only let other sources refer to it.
    source.discard("name");
    source.discard("ref");
    Ok((source, sources))
}

/// Whether Argo CD runs Helm on the path. `files` is that directory, if it is at hand.
pub fn is_chart(original: &Value, files: Option<&Path>) -> bool {
    let source = stated(original);
    let has = |dir: &Path, file: &str| dir.join(file).is_file();
    let looks_like_one = |dir| has(dir, "Chart.yaml") && !KUSTOMIZATION_FILES.iter().any(|file| has(dir, file));
    let is_found = source_type(original) == Some("Helm") || files.is_some_and(looks_like_one);
    source["helm"].is_object() || (is_found && !source["directory"].is_object())
}

/// What Argo CD found at the path; only an Application read from a cluster says.
fn source_type(original: &Value) -> Option<&str> {
    original["status"]["sourceType"].as_str()
}

pub fn repository(draft: &mut Draft, source: &mut Fields) -> Result {
    draft.spec().source.url = source.take_or_default("repoURL")?;
    draft.note(
        &source.name("repoURL"),
        "Argo CD keeps credentials elsewhere; a private repository needs spec.source.secretRef",
    );
    let url = draft.spec().source.url.clone();
    draft.spec().source.reference = reference(draft, source, "targetRevision", &url)?;
    Ok(())
}

/// Takes the revision of the repository at `url`.
pub fn reference(draft: &mut Draft, fields: &mut Fields, field: &str, url: &str) -> Result<Option<GitRef>> {
    let Some(revision) = fields.take::<String>(field)? else { return Ok(None) };
    let (reference, doubt) = read_revision(&revision, url)?;
    if let Some(doubt) = doubt.filter(|_| !Variables::are_in(&revision)) {
        draft.note(&fields.name(field), doubt);
    }
    Ok(reference)
}

/// The kind of reference that a revision looks like, and what else it could be.
pub fn read_revision(revision: &str, url: &str) -> Result<(Option<GitRef>, Option<&'static str>)> {
    let version = revision.strip_prefix('v').unwrap_or(revision);
    let is_version = version.starts_with(|c: char| c.is_ascii_digit()) && version.contains('.');
    let named = Some(revision.to_owned());
    let (reference, doubt) = if revision == "HEAD" {
        return Ok((None, None));
    } else if revision.starts_with("refs/") {
        (full_reference(revision)?, None)
    } else if revision.starts_with("sha256:") {
        (GitRef { digest: named, ..GitRef::default() }, None)
    } else if revision.contains(['*', '<', '>', '~', '^', ' ']) {
        (GitRef { semver: named, ..GitRef::default() }, None)
    } else if is_version && version.ends_with(".x") {
        let doubt = "is read as a version range; change spec.source.ref if it is a branch";
        (GitRef { semver: named, ..GitRef::default() }, Some(doubt))
    } else if url.starts_with("oci://") {
        (GitRef { tag: named, ..GitRef::default() }, None)
    } else if revision.len() == 40 && revision.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        (GitRef { commit: named, ..GitRef::default() }, None)
    } else if is_version {
        (GitRef { tag: named, ..GitRef::default() }, Some("is read as a tag; change spec.source.ref if it is a branch"))
    } else {
        let doubt = "is read as a branch; change spec.source.ref if it is a tag or a short commit id";
        (GitRef { branch: named, ..GitRef::default() }, Some(doubt).filter(|_| !matches!(revision, "main" | "master")))
    };
    Ok((Some(reference), doubt))
}

/// Without a kustomization Argo CD reads one directory, where a sync reads all below it. `files` is that directory,
/// if it is at hand.
pub fn directory(draft: &mut Draft, source: &mut Fields, original: &Value, files: Option<&Path>) -> Result {
    let has = |key: &str| stated(original)[key].is_object();
    let is_plain = has("directory") || source_type(original) == Some("Directory");
    let field = source.name("directory");
    let recurses = source.take_or_default::<bool>("directory.recurse")?;
    let remedy = "list the wanted files in a kustomization";
    let has_kustomization = |dir: &Path| KUSTOMIZATION_FILES.iter().any(|file| dir.join(file).is_file());
    match files {
        Some(dir) if has_kustomization(dir) && is_plain => {
            draft.suspend(&field, "makes Argo CD ignore the kustomization in the path, which a sync builds");
        }
        Some(dir) if has_kustomization(dir) => {}
        Some(dir) if dir.join("Chart.yaml").is_file() => {
            draft.suspend(&field, "makes Argo CD ignore the chart in the path, which a sync renders")
        }
        Some(dir) if has_jsonnet(dir, recurses)? => return Err(Error::new(PROGRAM)),
        _ if recurses => {}
        Some(dir) if input::files(dir)?.iter().any(|file| file.parent() != Some(dir)) => {
            draft.suspend(&field, format!("a sync also applies the manifests in subdirectories; {remedy}"));
        }
        Some(_) => {}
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
