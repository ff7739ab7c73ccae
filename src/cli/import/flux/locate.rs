//! Which repository a Kustomization reads, and which path in it.

use serde_json::{Value, json};

use super::artifact;
use super::source_ref::{SOURCES, SourceRef};
use crate::cli::import::fields::Fields;
use crate::cli::import::original::Identity;
use crate::cli::{Error, Result};

pub const GIT_REPOSITORY: (&str, &str) = (SOURCES, "GitRepository");

/// The kinds of sources. Those that name another come first.
pub const SOURCE_KINDS: [(&str, &str); 5] = [
    artifact::GENERATOR,
    (SOURCES, "HelmChart"),
    GIT_REPOSITORY,
    (SOURCES, "OCIRepository"),
    (SOURCES, "HelmRepository"),
];

pub struct Place {
    pub source: SourceRef,
    /// Empty for the top of the repository.
    pub path: String,
    pub is_through_artifact: bool,
}

/// The references to sources that one of Flux's objects makes.
fn references(object: &Value) -> impl Iterator<Item = &Value> {
    let spec = &object["spec"];
    let lists = ["sources", "resources", "eventSources"].into_iter().filter_map(|list| spec[list].as_array());
    let single = ["/sourceRef", "/chartRef", "/chart/spec/sourceRef"].into_iter().filter_map(|at| spec.pointer(at));
    lists.flatten().chain(single)
}

/// The namespaces in which an object looks for sources.
pub fn source_namespaces(object: &Value) -> Vec<String> {
    references(object)
        .filter_map(|reference| reference["namespace"].as_str().or(object["metadata"]["namespace"].as_str()))
        .map(String::from)
        .collect()
}

/// Whether `user` may name `source`. Namespaces are not compared, since files often leave them out.
pub fn may_use(user: &Value, source: &Value) -> bool {
    let artifacts = || source["spec"]["artifacts"].as_array().into_iter().flatten();
    references(user).any(|reference| match reference["kind"].as_str() {
        Some("ExternalArtifact") => artifacts().any(|artifact| artifact["name"] == reference["name"]),
        _ => reference["kind"] == source["kind"] && reference["name"] == source["metadata"]["name"],
    })
}

/// Takes `sourceRef` and `path` from the spec of the Kustomization `identity`.
pub fn locate(spec: &mut Fields, identity: &Identity, objects: &[Value]) -> Result<Place> {
    let mut source = SourceRef::take(spec, "sourceRef", identity.namespace.as_deref())?;
    let mut path = spec.take::<String>("path")?.unwrap_or_default();
    let is_through_artifact = source.kind == "ExternalArtifact";
    if is_through_artifact {
        (source, path) = artifact::resolve(&source, &path, objects)?;
    }
    if source.kind != GIT_REPOSITORY.1 && source.kind != "OCIRepository" {
        return Err(Error::new(format!("its source is of kind {}, and a sync reads git and registries", source.kind)));
    }
    // Flux reads an absolute path from the root of the repository.
    Ok(Place { source, path: path.trim_start_matches("./").trim_matches('/').into(), is_through_artifact })
}

/// The GitRepository or OCIRepository that `source` names.
pub fn repository(source: &SourceRef, objects: &[Value]) -> Result<Value> {
    match objects.iter().any(|object| source.names(object)) {
        true => source.find(objects),
        false => source.find(&objects.iter().filter_map(made_by_operator).collect::<Vec<_>>()),
    }
}

/// What stands in for the GitRepository of `flux bootstrap` where no file has it: the default branch at `url`.
pub fn bootstrap_repository(url: &str, objects: &[Value]) -> Option<Value> {
    let name = || "flux-system".to_owned();
    let source = SourceRef { api_version: None, kind: GIT_REPOSITORY.1.into(), name: name(), namespace: Some(name()) };
    let is_stated = |object: &Value| source.names(object) || instance(object).is_some();
    (!objects.iter().any(is_stated)).then(|| {
        json!({
            "apiVersion": format!("{SOURCES}/v1"),
            "kind": GIT_REPOSITORY.1,
            "metadata": {"name": name(), "namespace": name()},
            "spec": {"url": url, "ref": {"name": "HEAD"}},
        })
    })
}

/// The spec of the Flux Operator's FluxInstance, if this is one or a release of its chart, and it syncs something.
fn instance(object: &Value) -> Option<&Value> {
    let instance = match object["kind"].as_str()? {
        "FluxInstance" => &object["spec"],
        "HelmRelease" => &object["spec"]["values"]["instance"],
        _ => return None,
    };
    instance.get("sync").map(|_| instance)
}

/// The GitRepository that the Flux Operator makes for a FluxInstance, or for a release of its chart. No file has it.
fn made_by_operator(object: &Value) -> Option<Value> {
    let instance = instance(object)?;
    let identity = Identity::of(object);
    let sync = instance.get("sync").filter(|sync| sync["kind"].is_null() || sync["kind"] == GIT_REPOSITORY.1)?;
    // Such a patch could add a signature check, or change which files are read.
    let mut patches = instance["kustomize"]["patches"].as_array().into_iter().flatten();
    if patches.any(|patch| {
        let text = patch.to_string();
        text.contains(GIT_REPOSITORY.1)
            && ["verify", "include", "ignore", "sparseCheckout", "ref"].iter().any(|field| text.contains(field))
    }) {
        return None;
    }
    let name = sync["name"].as_str().filter(|name| !name.is_empty()).or(identity.namespace.as_deref());
    let secret = sync["pullSecret"].as_str().filter(|name| !name.is_empty()).map(|name| json!({"name": name}));
    Some(json!({
        "apiVersion": format!("{}/v1", GIT_REPOSITORY.0),
        "kind": GIT_REPOSITORY.1,
        "metadata": {"name": name.unwrap_or("flux-system"), "namespace": identity.namespace},
        "spec": {
            "url": sync["url"],
            "ref": {"name": sync["ref"]},
            "interval": sync["interval"],
            "provider": sync["provider"],
            "secretRef": secret,
        },
    }))
}
