//! A Flux Kustomization and its GitRepository as a sync.

mod artifact;
mod locate;
mod repository;
mod source_ref;

use serde_json::Value;

pub use self::artifact::GENERATOR;
pub use self::locate::{GIT_REPOSITORY, locate, source_namespaces};
use super::draft::Draft;
use super::fields::Fields;
use super::original::{Identity, Original};
use crate::api::{
    Decryption, DeletionPolicy, Dependency, HealthCheck, IgnoreRule, Labels, Substitute, SubstituteStrategy, Tool, keys,
};
use crate::cli::Result;

pub fn convert(mut draft: Draft, original: &Value, objects: &[Value]) -> Result<Draft> {
    let identity = Identity::of(original);
    let mut spec = Fields::new("spec", original["spec"].clone());
    let place = locate(&mut spec, &identity, objects)?;
    repository::convert(&mut draft, &place.repository(objects)?)?;
    if place.is_through_artifact {
        draft.note(
            "spec.sourceRef",
            "the sync reads the ArtifactGenerator's GitRepository directly, with all its files",
        );
    }
    if !place.path.is_empty() {
        draft.spec().path = place.path;
    }
    overlay(&mut draft, &mut spec)?;
    inputs(&mut draft, &mut spec)?;
    lifecycle(&mut draft, &mut spec)?;
    drift(&mut draft, &mut spec)?;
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

/// The Kustomization, changed so that deleting it leaves its objects, or `None` if it does so already. It goes on
/// running, since a suspended one would hold up the Kustomizations that depend on it.
pub fn disarmed(original: &Original, sync_is_suspended: bool) -> Option<Value> {
    let spec = &original.object["spec"];
    let cascades = match spec["deletionPolicy"].as_str() {
        None | Some("MirrorPrune") => spec["prune"] == true,
        Some(policy) => policy != "Orphan",
    };
    cascades.then(|| {
        let mut manifest = original.manifest();
        manifest["spec"]["deletionPolicy"] = "Orphan".into();
        if !sync_is_suspended {
            manifest["spec"]["prune"] = false.into();
        }
        manifest
    })
}

fn overlay(draft: &mut Draft, spec: &mut Fields) -> Result {
    let new = draft.spec();
    new.build_as = Some(Tool::Flux);
    new.target_namespace = spec.take("targetNamespace")?;
    new.name_prefix = spec.take("namePrefix")?;
    new.name_suffix = spec.take("nameSuffix")?;
    new.images = spec.take_or_default("images")?;
    new.patches = spec.take_or_default("patches")?;
    new.components = spec.take_or_default("components")?;
    new.ignore_missing_components = spec.take_or_default("ignoreMissingComponents")?;
    new.build_metadata = spec.take_or_default("buildMetadata")?;
    if let Some(pairs) = spec.take("commonMetadata.labels")? {
        new.labels.push(Labels { pairs, ..Labels::default() });
    }
    new.annotations = spec.take_or_default("commonMetadata.annotations")?;
    if spec.take_or_default("force")? {
        new.annotations.insert(keys::RECREATE.into(), "enabled".into());
    }
    Ok(())
}

/// Variables and keys.
fn inputs(draft: &mut Draft, spec: &mut Fields) -> Result {
    let values = spec.take_or_default("postBuild.substitute")?;
    let from = spec.take_or_default("postBuild.substituteFrom")?;
    let strategy = spec.take("postBuild.substituteStrategy")?.unwrap_or(SubstituteStrategy::WithVariables);
    let substitute = Substitute { values, from, strategy: Some(strategy) };
    if strategy == SubstituteStrategy::Always || !substitute.values.is_empty() || !substitute.from.is_empty() {
        draft.spec().substitute = Some(substitute);
    }
    match (spec.take("decryption.secretRef")?, spec.discard("decryption.provider")) {
        (Some(secret_ref), _) => {
            draft.spec().decryption = Some(Decryption { secret_ref });
            draft.note("spec.decryption", "only the age keys and PGP keys in its Secret are used");
        }
        (None, true) => draft.suspend("spec.decryption", "cloud keys have no equivalent; encrypt for an age key"),
        (None, false) => {}
    }
    draft.suspend_for_any(spec, &[("decryption.serviceAccountName", "encrypt for an age key")]);
    Ok(())
}

fn drift(draft: &mut Draft, spec: &mut Fields) -> Result {
    for rule in spec.take_or_default::<Vec<IgnoreRule>>("ignore")? {
        if rule.paths.iter().any(|path| !path.starts_with('/')) {
            draft.suspend("spec.ignore", format!("a path must name a field; for a whole object use {}", keys::DRIFT));
        } else if !rule.paths.is_empty() {
            draft.spec().drift.ignore.push(rule);
        }
    }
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
        None | Some("MirrorPrune" | "Orphan") => {}
        Some(policy) => draft.suspend("spec.deletionPolicy", format!("{policy} is not known to this importer")),
    }
    draft.note_any(spec, &[("retryInterval", "failures are retried with a growing delay")]);
    draft.suspend_for_any(spec, &[("kubeConfig", "install kusync in that cluster and apply the sync there")]);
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
