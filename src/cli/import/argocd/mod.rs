//! Argo CD's Applications as syncs, and its ApplicationSets as sets.

mod chart;
mod destination;
mod kustomize;
mod policy;
pub mod set;
mod source;

use serde_json::{Value, json};

pub use self::destination::{SECRET_TYPE, is_cluster};
pub use self::source::{parts, stated};
use super::checkout::Checkout;
use super::draft::Draft;
use super::fields::Fields;
use super::original::Original;
use super::stop;
use crate::api::Tool;
use crate::cli::Result;

/// What else is known.
#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    /// Where the Secrets of clusters are looked up.
    pub objects: &'a [Value],
    pub checkout: Option<&'a Checkout>,
}

pub fn application(draft: &mut Draft, original: &Value, around: Surroundings) -> Result {
    let mut spec = Fields::new("spec", original["spec"].clone());
    let (mut source, others) = source::only(&mut spec, original)?;
    destination::convert(draft, &mut spec, around.objects)?;
    let stated = stated(original);
    let is_in_registry = stated["repoURL"].as_str().is_some_and(|url| url.starts_with("oci://"));
    let is_packaged = stated["chart"].as_str().is_some_and(|chart| !chart.is_empty())
        || (is_in_registry && source::is_chart(original, None));
    let mut directory = None;
    if is_packaged {
        chart::remote(draft, &mut source)?;
    } else {
        source::repository(draft, &mut source)?;
        let spec = draft.spec();
        spec.path = source.take("path")?.unwrap_or(".".into());
        directory = around.checkout.and_then(|checkout| checkout.directory(Some(&spec.source.url), &spec.path));
    }
    if is_packaged || source::is_chart(original, directory.as_deref()) {
        chart::convert(draft, &mut source, original["metadata"]["name"].as_str().unwrap_or_default(), &others)?;
    } else {
        draft.spec().build_as = Some(Tool::ArgoCd);
        source::directory(draft, &mut source, original, directory.as_deref())?;
    }
    kustomize::convert(draft, &mut source)?;
    policy::convert(draft, &mut spec, original)?;
    if spec.take::<String>("project")?.is_some_and(|project| project != "default") {
        draft.note("spec.project", "its limits and sync windows have no equivalent; use the ServiceAccount's rights");
    }
    draft.note_any(
        &mut spec,
        &[("info", "use annotations"), ("revisionHistoryLimit", "status.history has a fixed length")],
    );
    draft.close(source);
    draft.close(spec);
    Ok(())
}

/// The Application, changed so that deleting it leaves its objects, or `None` if it does so already or is in no file.
pub fn disarmed(original: &Original) -> Option<Value> {
    let metadata = &original.object["metadata"];
    (stop::cascades(metadata) && metadata["ownerReferences"].is_null()).then(|| {
        let mut manifest = original.manifest();
        json_patch::merge(&mut manifest["metadata"], &json!({"finalizers": stop::other_finalizers(metadata)}));
        manifest
    })
}
