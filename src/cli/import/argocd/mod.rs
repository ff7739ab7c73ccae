//! An Argo CD Application as a sync.

mod kustomize;
mod policy;
mod source;

use serde_json::Value;

use super::checkout::Checkout;
use super::draft::Draft;
use super::fields::Fields;
use super::original::Original;
use crate::api::Tool;
use crate::cli::Result;

/// With this finalizer, which can have a suffix, deleting an Application deletes its objects.
const CASCADE: &str = "resources-finalizer.argocd.argoproj.io";

pub fn convert(mut draft: Draft, original: &Value, checkout: Option<&Checkout>) -> Result<Draft> {
    let mut spec = Fields::new("spec", original["spec"].clone());
    let mut source = source::only(&mut spec, original)?;
    draft.spec().build_as = Some(Tool::ArgoCd);
    source::repository(&mut draft, &mut source)?;
    let directory = checkout.and_then(|checkout| {
        let spec = &draft.sync.spec;
        checkout.directory(Some(&spec.source.url), &spec.path)
    });
    source::directory(&mut draft, &mut source, original, directory.as_deref())?;
    destination(&mut draft, &mut spec)?;
    kustomize::convert(&mut draft, &mut source)?;
    policy::convert(&mut draft, &mut spec, original)?;
    if spec.take::<String>("project")?.is_some_and(|project| project != "default") {
        draft.note("spec.project", "its limits and sync windows have no equivalent; use the ServiceAccount's rights");
    }
    draft.note_any(
        &mut spec,
        &[("info", "use annotations"), ("revisionHistoryLimit", "status.history has a fixed length")],
    );
    draft.close(source);
    draft.close(spec);
    Ok(draft)
}

/// The Application, changed so that deleting it leaves its objects, or `None` if it does so already or is in no file.
pub fn disarmed(original: &Original) -> Option<Value> {
    let metadata = &original.object["metadata"];
    let finalizers = || metadata["finalizers"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let cascades = finalizers().any(|name| name.starts_with(CASCADE));
    (cascades && metadata["ownerReferences"].is_null()).then(|| {
        let mut manifest = original.manifest();
        let others: Vec<_> = finalizers().filter(|name| !name.starts_with(CASCADE)).collect();
        if !others.is_empty() {
            manifest["metadata"]["finalizers"] = others.into();
        }
        manifest
    })
}

fn destination(draft: &mut Draft, spec: &mut Fields) -> Result {
    let server = spec.take::<String>("destination.server")?;
    let name = spec.take::<String>("destination.name")?;
    if server.is_some_and(|server| !server.starts_with("https://kubernetes.default.svc"))
        || name.is_some_and(|name| name != "in-cluster")
    {
        draft.suspend("spec.destination", "is another cluster; install kusync there and apply the sync there");
    }
    draft.spec().default_namespace = spec.take("destination.namespace")?;
    Ok(())
}
