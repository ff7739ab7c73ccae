//! A Flux Kustomization as a sync.

use serde_json::Value;

use super::locate::{locate, repository};
use super::shared;
use crate::api::{Decryption, DeletionPolicy, Substitute, SubstituteStrategy, Tool, VariableSource, keys};
use crate::cli::Result;
use crate::cli::import::draft::Draft;
use crate::cli::import::fields::Fields;
use crate::cli::import::original::Identity;

pub fn convert(draft: &mut Draft, spec: &mut Fields, identity: &Identity, objects: &[Value]) -> Result {
    let place = locate(spec, identity, objects)?;
    super::repository::convert(draft, &repository(&place.source, objects)?)?;
    if place.is_through_artifact {
        draft.note("spec.sourceRef", "the sync reads the ArtifactGenerator's repository directly, with all its files");
    }
    if !place.path.is_empty() {
        draft.spec().path = place.path;
    }
    overlay(draft, spec)?;
    inputs(draft, spec, identity.namespace.as_deref())?;
    lifecycle(draft, spec)?;
    shared::ignore(draft, spec, "ignore")?;
    health(draft, spec)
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
    if spec.take_or_default("force")? {
        new.annotations.insert(keys::RECREATE.into(), "enabled".into());
    }
    Ok(())
}

/// Variables and keys.
fn inputs(draft: &mut Draft, spec: &mut Fields, home: Option<&str>) -> Result {
    let values = spec.take_or_default("postBuild.substitute")?;
    let mut from: Vec<VariableSource> = spec.take_or_default("postBuild.substituteFrom")?;
    from.iter_mut().for_each(|source| source.namespace = draft.foreign(home));
    let strategy = spec.take("postBuild.substituteStrategy")?.unwrap_or(SubstituteStrategy::WithVariables);
    let substitute = Substitute { values, from, strategy: Some(strategy) };
    if strategy == SubstituteStrategy::Always || !substitute.values.is_empty() || !substitute.from.is_empty() {
        draft.spec().substitute = Some(substitute);
    }
    match (draft.secret(spec, "decryption.secretRef", home)?, spec.discard("decryption.provider")) {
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

fn lifecycle(draft: &mut Draft, spec: &mut Fields) -> Result {
    let new = draft.spec();
    new.prune = spec.take_or_default("prune")?;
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
    Ok(())
}

fn health(draft: &mut Draft, spec: &mut Fields) -> Result {
    let (wait, has_checks) = (spec.take_or_default::<bool>("wait")?, spec.discard("healthChecks"));
    draft.spec().wait = wait || has_checks;
    if has_checks && !wait {
        draft.note("spec.healthChecks", "the sync waits for all of its members, not for a list");
    }
    Ok(())
}
