//! An Application's `source.kustomize`.

use serde_json::Value;

use crate::api::{Image, Labels, Patch, Replicas};
use crate::cli::import::draft::Draft;
use crate::cli::import::fields::Fields;
use crate::cli::{Context, Result};

pub fn convert(draft: &mut Draft, source: &mut Fields) -> Result {
    let spec = draft.spec();
    spec.target_namespace = source.take("kustomize.namespace")?;
    spec.name_prefix = source.take("kustomize.namePrefix")?;
    spec.name_suffix = source.take("kustomize.nameSuffix")?;
    spec.components = source.take_or_default("kustomize.components")?;
    spec.ignore_missing_components = source.take_or_default("kustomize.ignoreMissingComponents")?;
    let field = source.name("kustomize.images");
    for image in source.take_or_default::<Vec<String>>("kustomize.images")? {
        let part = |text: &str| Some(text.to_owned()).filter(|text| !text.is_empty());
        let [name, new_name, new_tag, digest] = kustomize::parse_image_edit(&image).map(part);
        draft.spec().images.push(Image { name: name.unwrap_or_default(), new_name, new_tag, digest });
        refuse_variables(draft, &field, &image);
    }
    patches(draft, source)?;
    replicas(draft, source)?;
    common_metadata(draft, source)?;
    draft.note_any(source, &[("kustomize.version", "the built-in kustomize is used")]);
    let remedy = "set it under helmCharts";
    draft.suspend_for_any(source, &[("kustomize.kubeVersion", remedy), ("kustomize.apiVersions", remedy)]);
    Ok(())
}

fn patches(draft: &mut Draft, source: &mut Fields) -> Result {
    for mut fields in source.take_each("kustomize.patches")? {
        let Some(patch) = fields.take("patch")? else {
            draft.suspend(&fields.name("path"), "has no equivalent; name the patch file in a kustomization");
            continue;
        };
        draft.spec().patches.push(Patch { patch, target: fields.take("target")?, options: fields.take("options")? });
        draft.close(fields);
    }
    Ok(())
}

fn replicas(draft: &mut Draft, source: &mut Fields) -> Result {
    for mut fields in source.take_each("kustomize.replicas")? {
        let count = match fields.take_or_default("count")? {
            Value::String(text) => text.parse().context(fields.name("count"))?,
            number => serde_json::from_value(number).context(fields.name("count"))?,
        };
        draft.spec().replicas.push(Replicas { name: fields.take_or_default("name")?, count });
        draft.close(fields);
    }
    Ok(())
}

fn common_metadata(draft: &mut Draft, source: &mut Fields) -> Result {
    // A sync's labels and annotations always overwrite, which is all that these two ask for.
    source.discard("kustomize.forceCommonLabels");
    source.discard("kustomize.forceCommonAnnotations");
    let labels = Labels {
        pairs: source.take_or_default("kustomize.commonLabels")?,
        include_selectors: !source.take_or_default::<bool>("kustomize.labelWithoutSelector")?,
        include_templates: source.take_or_default("kustomize.labelIncludeTemplates")?,
    };
    labels.pairs.values().for_each(|value| refuse_variables(draft, &source.name("kustomize.commonLabels"), value));
    if !labels.pairs.is_empty() {
        draft.spec().labels.push(labels);
    }
    draft.spec().annotations = source.take_or_default("kustomize.commonAnnotations")?;
    draft.suspend_for_any(source, &[("kustomize.commonAnnotationsEnvsubst", "write the values out")]);
    Ok(())
}

fn refuse_variables(draft: &mut Draft, field: &str, text: &str) {
    if text.contains('$') {
        draft.suspend(field, "build variables have no equivalent; write the values out");
    }
}
