//! What the spec adds to the path: one more kustomization around it, fields written into its own, or both.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value, json};

use super::Error;
use super::argocd::{self, Parameters};
use crate::api::{KustomizationSyncSpec, Tool};
use kustomize::{Amendment, Editor, Files};

pub struct Overlay {
    pub amendment: Option<Amendment>,
    /// A kustomization whose only resource is the path.
    pub layer: Option<Value>,
}

impl Overlay {
    /// `dir` is the path, and `name` the sync's.
    pub fn new(spec: &KustomizationSyncSpec, name: &str, files: &dyn Files, dir: &Path) -> Result<Self, Error> {
        let exists = |component: &String| files.resolve(&kustomize::clean(&dir.join(component))).is_ok();
        let mut components = spec.components.clone();
        components.retain(|component| !spec.ignore_missing_components || exists(component));
        let mut fields = json!({
            "namespace": spec.target_namespace,
            "namePrefix": spec.name_prefix,
            "nameSuffix": spec.name_suffix,
            "images": spec.images,
            "replicas": spec.replicas,
            "patches": spec.patches,
            "components": components,
        });
        if spec.build_as == Some(Tool::Flux) {
            fields["buildMetadata"] = json!(spec.build_metadata);
            let amendment = Amendment { fields, editor: Editor::Flux, source: "spec".into() };
            let deep: Vec<_> =
                spec.labels.iter().filter(|set| set.include_selectors || set.include_templates).collect();
            return Ok(Self { amendment: Some(amendment), layer: given(json!({"labels": deep})) });
        }

        let (parameters, layer) = if spec.build_as == Some(Tool::ArgoCd) {
            (argocd::of_spec(spec, fields), json!({"labels": spec.labels.get(1..)}))
        } else {
            fields["labels"] = json!(spec.labels);
            fields["commonAnnotations"] = json!(spec.annotations);
            (json!({}), fields)
        };
        let overrides = argocd::overrides(files, dir, name)?;
        let mut parameters = Parameters::merged(parameters, &overrides)?;
        if parameters.ignore_missing_components {
            parameters.components.retain(exists);
        }
        let mut fields = parameters.into_fields();
        fields["buildMetadata"] = json!(spec.build_metadata);
        let source = overrides.last().map_or_else(|| "spec".into(), |(file, _)| format!("spec or {file}"));
        let amendment = given(fields).map(|fields| Amendment { fields, editor: Editor::Kustomize, source });
        Ok(Self { amendment, layer: given(layer) })
    }
}

/// What Flux sets on each object itself once it is built and substituted, as a JSON merge patch.
pub fn common_metadata(spec: &KustomizationSyncSpec) -> Option<Value> {
    let labels: BTreeMap<_, _> = spec.labels.iter().flat_map(|labels| &labels.pairs).collect();
    let metadata = given(json!({"labels": labels, "annotations": spec.annotations}))?;
    (spec.build_as == Some(Tool::Flux)).then(|| json!({"metadata": metadata}))
}

/// The fields that say something, if any do.
fn given(mut fields: Value) -> Option<Value> {
    let map = fields.as_object_mut()?;
    map.retain(|_, value| ![Value::Null, json!([]), json!({})].contains(value));
    (!map.is_empty()).then_some(fields)
}
