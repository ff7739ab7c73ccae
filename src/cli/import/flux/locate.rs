//! Which repository a Kustomization reads, and which path in it.

use serde_json::{Value, json};

use super::artifact;
use super::source_ref::SourceRef;
use crate::cli::import::fields::Fields;
use crate::cli::import::original::Identity;
use crate::cli::{Error, Result};

pub const GIT_REPOSITORY: (&str, &str) = ("source.toolkit.fluxcd.io", "GitRepository");

pub struct Place {
    pub source: SourceRef,
    /// Empty for the top of the repository.
    pub path: String,
    pub is_through_artifact: bool,
}

/// The namespaces in which a Kustomization or an ArtifactGenerator looks for sources.
pub fn source_namespaces(object: &Value) -> Vec<String> {
    let listed = object["spec"]["sources"].as_array().filter(|_| Identity::of(object).is(artifact::GENERATOR));
    let references = listed.into_iter().flatten().chain(object["spec"].get("sourceRef"));
    references
        .filter_map(|reference| reference["namespace"].as_str().or(object["metadata"]["namespace"].as_str()))
        .map(String::from)
        .collect()
}

/// Takes `sourceRef` and `path` from the spec of the Kustomization `identity`.
pub fn locate(spec: &mut Fields, identity: &Identity, objects: &[Value]) -> Result<Place> {
    let mut source: SourceRef = spec.take("sourceRef")?.ok_or_else(|| Error::new("it has no spec.sourceRef"))?;
    source.namespace = source.namespace.or(identity.namespace.clone());
    let mut path = spec.take::<String>("path")?.unwrap_or_default();
    let is_through_artifact = source.kind == "ExternalArtifact";
    if is_through_artifact {
        (source, path) = artifact::resolve(&source, &path, objects)?;
    }
    if source.kind != GIT_REPOSITORY.1 {
        return Err(Error::new(format!("its source is of kind {}, and a sync reads only git", source.kind)));
    }
    // Flux reads an absolute path from the root of the repository.
    Ok(Place { source, path: path.trim_start_matches("./").trim_matches('/').into(), is_through_artifact })
}

impl Place {
    /// The GitRepository.
    pub fn repository(&self, objects: &[Value]) -> Result<Value> {
        let name = &self.source.name;
        let is_named = |object: &&Value| {
            let candidate = Identity::of(object);
            candidate.is(GIT_REPOSITORY) && candidate.name == *name && self.source.reaches(&candidate)
        };
        let implied: Vec<_> = objects.iter().filter_map(made_by_operator).collect();
        let mut found: Vec<_> = objects.iter().filter(is_named).collect();
        if found.is_empty() {
            found.extend(implied.iter().filter(is_named));
        }
        match found.split_first() {
            Some((first, others)) if others.iter().all(|other| other["spec"] == first["spec"]) => Ok((*first).clone()),
            Some(_) => Err(Error::new(format!(
                "several GitRepositories are named {name}; import one cluster's files at a time"
            ))),
            None => Err(Error::new(format!(
                "its GitRepository {name} was not found; add the file that has it with -f, or read the cluster"
            ))),
        }
    }
}

/// The GitRepository that the Flux Operator makes for a FluxInstance, or for a release of its chart. No file has it.
fn made_by_operator(object: &Value) -> Option<Value> {
    let identity = Identity::of(object);
    let instance = match identity.kind.as_str() {
        "FluxInstance" => &object["spec"],
        "HelmRelease" => &object["spec"]["values"]["instance"],
        _ => return None,
    };
    let sync = instance.get("sync").filter(|sync| sync["kind"] == GIT_REPOSITORY.1)?;
    // Such a patch could add a signature check.
    let mut patches = instance["kustomize"]["patches"].as_array().into_iter().flatten();
    if patches.any(|patch| patch.to_string().contains(GIT_REPOSITORY.1)) {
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
