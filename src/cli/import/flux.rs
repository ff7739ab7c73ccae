//! A Flux Kustomization and its GitRepository as a sync.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::artifact;
use super::draft::{Draft, Fields, Identity, full_reference};
use crate::api::{Decryption, DeletionPolicy, Dependency, GitRef, HealthCheck, Labels, Substitute, Verify, keys};
use crate::cli::{Error, Result};

pub const KUSTOMIZATION: (&str, &str) = ("kustomize.toolkit.fluxcd.io", "Kustomization");
pub const GIT_REPOSITORY: (&str, &str) = ("source.toolkit.fluxcd.io", "GitRepository");

/// Names a Flux source.
#[derive(Clone, PartialEq, serde::Deserialize)]
pub struct SourceRef {
    pub kind: String,
    pub name: String,
    pub namespace: Option<String>,
}

impl SourceRef {
    /// Files often leave the namespace to a kustomization above them, so an absent one matches any.
    pub fn reaches(&self, object: &Identity) -> bool {
        self.namespace.is_none() || object.namespace.is_none() || self.namespace == object.namespace
    }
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

pub fn convert(mut draft: Draft, original: &Value, objects: &[Value]) -> Result<Draft> {
    let identity = Identity::of(original);
    let mut spec = Fields::new("spec", original["spec"].clone());
    let repository = locate(&mut draft, &mut spec, &identity, objects)?;
    source(&mut draft, repository)?;
    overlay(&mut draft, &mut spec)?;
    lifecycle(&mut draft, &mut spec)?;
    health(&mut draft, &mut spec)?;
    dependencies(&mut draft, &mut spec, &identity)?;
    if identity.namespace.is_some() && identity.namespace != draft.sync.metadata.namespace {
        let spec = draft.spec();
        let reads = spec.decryption.is_some() || spec.substitute.as_ref().is_some_and(|s| !s.from.is_empty());
        if reads || spec.service_account_name != "kusync" {
            draft.note(
                "spec",
                "the Secrets, ConfigMaps and ServiceAccount that it names must be in the sync's namespace",
            );
        }
    }
    draft.close(spec);
    Ok(draft)
}

/// Sets the path, and finds the GitRepository that it is in.
fn locate<'a>(draft: &mut Draft, spec: &mut Fields, identity: &Identity, objects: &'a [Value]) -> Result<&'a Value> {
    let mut source: SourceRef = spec.take("sourceRef")?.ok_or_else(|| Error::new("it has no spec.sourceRef"))?;
    source.namespace = source.namespace.or(identity.namespace.clone());
    let mut path = spec.take::<String>("path")?.unwrap_or_default();
    if source.kind == "ExternalArtifact" {
        (source, path) = artifact::resolve(&source, &path, objects)?;
        draft.note(
            "spec.sourceRef",
            "the sync reads the ArtifactGenerator's GitRepository directly, with all its files",
        );
    }
    if source.kind != GIT_REPOSITORY.1 {
        return Err(Error::new(format!("its source is of kind {}, and a sync reads only git", source.kind)));
    }
    // Flux reads an absolute path from the root of the repository.
    match path.trim_start_matches("./").trim_matches('/') {
        "" => {}
        path => draft.spec().path = path.into(),
    }
    let mut found = objects.iter().filter(|object| {
        let candidate = Identity::of(object);
        candidate.is(GIT_REPOSITORY) && candidate.name == source.name && source.reaches(&candidate)
    });
    let name = &source.name;
    let first = found.next().ok_or_else(|| {
        Error::new(format!(
            "its GitRepository {name} was not found; add the file that has it with -f, or read the cluster"
        ))
    })?;
    match found.all(|other| other["spec"] == first["spec"]) {
        true => Ok(first),
        false => {
            Err(Error::new(format!("several GitRepositories are named {name}; import one cluster's files at a time")))
        }
    }
}

fn source(draft: &mut Draft, repository: &Value) -> Result {
    let mut git = Fields::new("GitRepository spec", repository["spec"].clone());
    let spec = draft.spec();
    spec.source.url = git.take_or_default("url")?;
    spec.source.reference = Some(reference(&mut git)?);
    spec.source.secret_ref = git.take("secretRef")?;
    spec.source.verify = git.take("verify.secretRef")?.map(|secret_ref| Verify { secret_ref });
    spec.interval = git.take("interval")?.unwrap_or(spec.interval);
    spec.suspend |= git.take_or_default::<bool>("suspend")?;

    let has_secrets = spec.source.secret_ref.is_some() || spec.source.verify.is_some();
    if let Some(home) = Identity::of(repository).namespace
        && has_secrets
        && draft.sync.metadata.namespace.as_ref() != Some(&home)
    {
        draft.note(&git.name("secretRef"), format!("copy its Secrets from {home} to the sync's namespace"));
    }
    if let Some(mode) = git.take::<String>("verify.mode")?.filter(|mode| !mode.eq_ignore_ascii_case("HEAD")) {
        draft.note(
            &git.name("verify.mode"),
            format!("{mode} has no equivalent; see spec.source.verify for what is checked"),
        );
    }
    if let Some(provider) = git.take::<String>("provider")?.filter(|provider| provider != "generic") {
        draft.note(
            &git.name("provider"),
            format!("{provider} has no equivalent; put a token or an SSH key in a Secret"),
        );
    }
    // A sync always fetches submodules.
    git.discard("recurseSubmodules");
    // The API server fills in 60s.
    if git.take::<String>("timeout")?.is_some_and(|timeout| !matches!(timeout.as_str(), "60s" | "1m" | "1m0s")) {
        draft.note(&git.name("timeout"), "has no equivalent; spec.timeout also limits the fetch");
    }
    draft.note_any(
        &mut git,
        &[
            ("proxySecretRef", "set HTTPS_PROXY on the controller"),
            ("serviceAccountName", "put a token or an SSH key in a Secret"),
        ],
    );
    draft.suspend_for_any(
        &mut git,
        &[
            ("ignore", "list the wanted files in a kustomization"),
            ("sparseCheckout", "list the wanted files in a kustomization"),
            ("include", "use a remote base"),
        ],
    );
    draft.close(git);
    Ok(())
}

/// Flux allows several of these at once, and uses the first in this order.
fn reference(git: &mut Fields) -> Result<GitRef> {
    let commit = git.take("ref.commit")?;
    let name: Option<String> = git.take("ref.name")?;
    let (semver, tag, branch) = (git.take("ref.semver")?, git.take("ref.tag")?, git.take("ref.branch")?);
    Ok(match name {
        _ if commit.is_some() => GitRef { commit, ..GitRef::default() },
        Some(name) => full_reference(&name)?,
        None if semver.is_some() => GitRef { semver, ..GitRef::default() },
        None if tag.is_some() => GitRef { tag, ..GitRef::default() },
        None => GitRef { branch: branch.or(Some("master".into())), ..GitRef::default() },
    })
}

fn overlay(draft: &mut Draft, spec: &mut Fields) -> Result {
    let new = draft.spec();
    new.target_namespace = spec.take("targetNamespace")?;
    new.images = spec.take_or_default("images")?;
    new.patches = spec.take_or_default("patches")?;
    new.components = spec.take_or_default("components")?;
    if let Some(pairs) = spec.take("commonMetadata.labels")? {
        new.labels.push(Labels { pairs, ..Labels::default() });
    }
    let substitute = Substitute {
        strategy: None,
        values: spec.take_or_default("postBuild.substitute")?,
        from: spec.take_or_default("postBuild.substituteFrom")?,
    };
    new.substitute = Some(substitute).filter(|substitute| *substitute != Substitute::default());

    let mut annotations: BTreeMap<String, String> = spec.take_or_default("commonMetadata.annotations")?;
    if spec.take_or_default("force")? {
        annotations.insert(keys::RECREATE.into(), "enabled".into());
    }
    if !annotations.is_empty() {
        draft.merge_into(".*", &json!({"metadata": {"annotations": annotations}}));
    }
    match (spec.take("decryption.secretRef")?, spec.discard("decryption.provider")) {
        (Some(secret_ref), _) => {
            draft.spec().decryption = Some(Decryption { secret_ref });
            draft.note("spec.decryption", "only the age keys in its Secret are used");
        }
        (None, true) => draft.suspend("spec.decryption", "cloud keys have no equivalent; encrypt for an age key"),
        (None, false) => {}
    }
    draft.note_any(
        spec,
        &[
            ("decryption.serviceAccountName", "only age keys are used"),
            ("ignoreMissingComponents", "a missing component fails the build"),
        ],
    );
    draft.suspend_for_any(
        spec,
        &[
            ("namePrefix", "set it in a kustomization"),
            ("nameSuffix", "set it in a kustomization"),
            ("kubeConfig", "install kusync in that cluster and apply the sync there"),
        ],
    );
    Ok(())
}

fn lifecycle(draft: &mut Draft, spec: &mut Fields) -> Result {
    // How often Flux looks for drift. A sync watches for it.
    spec.discard("interval");
    let new = draft.spec();
    new.prune = spec.take_or_default("prune")?;
    new.suspend |= spec.take_or_default::<bool>("suspend")?;
    new.timeout = spec.take("timeout")?.unwrap_or(new.timeout);
    if let Some(name) = spec.take("serviceAccountName")? {
        new.service_account_name = name;
    }
    match spec.take::<String>("deletionPolicy")?.as_deref() {
        Some("Delete" | "WaitForTermination") => new.deletion_policy = DeletionPolicy::Delete,
        // Deleting the sync is how one backs out of a migration, so that must not take the objects unless asked for.
        None | Some("MirrorPrune") if new.prune => {
            draft.note("spec.deletionPolicy", "deleting the sync leaves its objects; set Delete for Flux's default");
        }
        _ => {}
    }
    draft.note_any(spec, &[("retryInterval", "failures are retried with a growing delay")]);
    Ok(())
}

fn health(draft: &mut Draft, spec: &mut Fields) -> Result {
    let (wait, has_checks) = (spec.take_or_default::<bool>("wait")?, spec.discard("healthChecks"));
    draft.spec().wait = wait || has_checks;
    if has_checks && !wait {
        draft.note("spec.healthChecks", "the sync waits for all of its members, not for a list");
    }
    for mut check in spec.take_each("healthCheckExprs")? {
        draft.spec().health_checks.push(HealthCheck {
            api_version: check.take_or_default("apiVersion")?,
            kind: check.take_or_default("kind")?,
            current: check.take_or_default("current")?,
            failed: check.take("failed")?,
        });
        draft.note_any(&mut check, &[("inProgress", "whatever is neither current nor failed is in progress")]);
        draft.close(check);
    }
    Ok(())
}

fn dependencies(draft: &mut Draft, spec: &mut Fields, original: &Identity) -> Result {
    for mut dependency in spec.take_each("dependsOn")? {
        // One in the same namespace moves along when the syncs go to another.
        let namespace =
            dependency.take("namespace")?.filter(|namespace| Some(namespace) != original.namespace.as_ref());
        draft.spec().depends_on.push(Dependency { name: dependency.take_or_default("name")?, namespace });
        draft.note_any(&mut dependency, &[("readyExpr", "the sync waits for the other's Ready condition")]);
        draft.close(dependency);
    }
    Ok(())
}
