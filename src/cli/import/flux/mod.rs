//! Flux's Kustomizations and HelmReleases, with their sources, as syncs.

mod artifact;
mod chart;
mod kustomization;
mod locate;
mod registry;
mod release;
mod repository;
mod shared;
mod source_ref;

use serde_json::Value;

pub use self::locate::{SOURCE_KINDS, bootstrap_repository, locate, may_use, repository, source_namespaces};
pub use self::shared::dependencies;
use super::draft::Draft;
use super::fields::Fields;
use super::original::{Identity, Original};
use super::tool::Subject;
use crate::cli::Result;

pub fn convert(draft: &mut Draft, subject: Subject, original: &Value, objects: &[Value]) -> Result {
    let identity = Identity::of(original);
    let mut spec = Fields::new("spec", original["spec"].clone());
    match subject {
        Subject::HelmRelease => release::convert(draft, &mut spec, &identity, objects)?,
        _ => kustomization::convert(draft, &mut spec, &identity, objects)?,
    }
    shared::convert(draft, &mut spec, identity.namespace.as_deref())?;
    draft.close(spec);
    Ok(())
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
