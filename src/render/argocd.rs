//! Argo CD's parameters for kustomize, which `.argocd-source.yaml` can override. Its image updater writes that file.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Error, ErrorKind};
use crate::api::KustomizationSyncSpec;
use kustomize::{EntryKind, Files};

const MAX_BYTES: u64 = 256 << 10;

/// An Application's `source.kustomize`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Parameters {
    namespace: Option<String>,
    name_prefix: Option<String>,
    name_suffix: Option<String>,
    images: Vec<Image>,
    replicas: Vec<Replicas>,
    patches: Vec<Value>,
    pub components: Vec<String>,
    pub ignore_missing_components: bool,
    common_labels: BTreeMap<String, String>,
    label_without_selector: bool,
    label_include_templates: bool,
    common_annotations: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "an image must be text, such as name=new-name:tag")]
enum Image {
    Argument(String),
    Entry(crate::api::Image),
}

#[derive(Deserialize)]
struct Replicas {
    name: String,
    /// A number, or the text of one.
    count: Value,
}

/// The parameters that a spec stands for, given the `fields` that Argo CD names as a kustomization does. It has one set
/// of labels, which is the first.
pub fn of_spec(spec: &KustomizationSyncSpec, mut fields: Value) -> Value {
    let labels = spec.labels.first().cloned().unwrap_or_default();
    fields["ignoreMissingComponents"] = json!(spec.ignore_missing_components);
    fields["labelWithoutSelector"] = json!(!labels.pairs.is_empty() && !labels.include_selectors);
    fields["labelIncludeTemplates"] = json!(labels.include_templates);
    fields["commonLabels"] = json!(labels.pairs);
    fields["commonAnnotations"] = json!(spec.annotations);
    fields
}

/// The files in `dir` that override the parameters of the application `name`, weakest first, each with its own name.
pub fn overrides(files: &dyn Files, dir: &Path, name: &str) -> Result<Vec<(String, Value)>, Error> {
    let mut found = Vec::new();
    for file in [".argocd-source.yaml".to_owned(), format!(".argocd-source-{name}.yaml")] {
        let Some(entry) = files.resolve(&dir.join(file)).ok().filter(|entry| entry.kind == EntryKind::File) else {
            continue;
        };
        let label = entry.path.strip_prefix("/").unwrap_or(&entry.path).display().to_string();
        let source = read(files, &entry.path).map_err(|why| Error::new(ErrorKind::Build, format!("{label}: {why}")))?;
        found.push((label, source));
    }
    Ok(found)
}

fn read(files: &dyn Files, path: &Path) -> Result<Value, String> {
    let bytes = files.read(path, MAX_BYTES).map_err(|error| match error.kind() {
        io::ErrorKind::FileTooLarge => format!("it is larger than {} KiB", MAX_BYTES >> 10),
        _ => error.to_string(),
    })?;
    let node = yaml::parse_config(&bytes).map_err(|error| error.to_string())?.unwrap_or_else(yaml::Node::null);
    if node.weight() > 16 * MAX_BYTES as usize || node.as_map().is_none() && !node.is_null() {
        return Err("it must be a short map, with a key such as `kustomize`".into());
    }
    let source = node.to_old_json().map_err(|error| error.to_string())?;
    // Passing over these would roll back the images that they set.
    if source["helm"].as_object().is_some_and(|helm| !helm.is_empty()) {
        return Err("its `helm` section is not read; move what it sets to spec.helm, and remove it".into());
    }
    let images = source["kustomize"]["images"].to_string();
    if images.contains('$') || source["kustomize"]["commonLabels"].to_string().contains("ARGOCD_") {
        return Err("Argo CD's build variables have no value here; write the value itself".into());
    }
    Ok(source)
}

impl Parameters {
    /// Lays each override over `parameters`: maps are merged, and a list takes the place of the one before.
    pub fn merged(mut parameters: Value, overrides: &[(String, Value)]) -> Result<Self, Error> {
        for section in overrides.iter().filter_map(|(_, source)| source.get("kustomize")) {
            json_patch::merge(&mut parameters, section);
        }
        let parsed = Option::<Self>::deserialize(parameters).map(Option::unwrap_or_default);
        parsed.map_err(|error| {
            let file = overrides.last().map_or("spec", |(file, _)| file);
            Error::new(ErrorKind::Build, format!("{file}: `kustomize` is not as Argo CD takes it: {error}"))
        })
    }

    /// The fields that Argo CD writes into the kustomization.
    pub fn into_fields(self) -> Value {
        let images = self.images.iter().map(|image| match image {
            Image::Entry(entry) => json!(entry),
            Image::Argument(text) => {
                let [name, new_name, new_tag, digest] = kustomize::parse_image_edit(text);
                json!({"name": name, "newName": new_name, "newTag": new_tag, "digest": digest})
            }
        });
        let replicas = self.replicas.into_iter().map(|Replicas { name, count }| {
            let number = count.as_str().and_then(|text| text.parse::<i64>().ok());
            json!({"name": name, "count": number.map_or(count, Value::from)})
        });
        let mut fields = json!({
            "namespace": self.namespace,
            "namePrefix": self.name_prefix,
            "nameSuffix": self.name_suffix,
            "images": images.collect::<Value>(),
            "replicas": replicas.collect::<Value>(),
            "patches": self.patches,
            "components": self.components,
            "commonAnnotations": self.common_annotations,
        });
        if !self.label_without_selector {
            fields["commonLabels"] = json!(self.common_labels);
        } else if !self.common_labels.is_empty() {
            fields["labels"] = json!([{"pairs": self.common_labels, "includeTemplates": self.label_include_templates}]);
        }
        fields
    }
}
