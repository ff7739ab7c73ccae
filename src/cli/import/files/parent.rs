//! What one Kustomization or Application builds from the working tree.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use kustomize::{LoadRestrictor, Offline, Options};
use serde_json::{Map, Value};

use crate::cli::Result;
use crate::cli::import::checkout::Checkout;
use crate::cli::import::fields::Fields;
use crate::cli::import::flux;
use crate::cli::import::original::Identity;
use crate::cli::import::tool::Tool;
use crate::render::Disk;

/// The part of its spec that bears on the objects of its children.
pub struct Parent {
    pub directory: PathBuf,
    /// It replaces `${VAR}` with values that files need not have.
    pub substitutes: bool,
    /// A kustomization on top of the directory.
    overlay: Map<String, Value>,
    default_namespace: Option<String>,
}

/// The path that a Kustomization or Application states.
pub fn stated_path(object: &Value) -> Option<&str> {
    object["spec"]["path"].as_str().or(argo_source(object)["path"].as_str())
}

fn argo_source(application: &Value) -> &Value {
    application["spec"]["sources"].get(0).unwrap_or(&application["spec"]["source"])
}

impl Parent {
    /// `None` if it applies nothing from this working tree. Flux's sources are looked up in `objects`.
    pub fn of(tool: Tool, object: &Value, objects: &[Value], checkout: &Checkout) -> Option<Self> {
        let spec = &object["spec"];
        let (directory, edits, namespace_field) = match tool {
            Tool::Flux => {
                let place =
                    flux::locate(&mut Fields::new("spec", spec.clone()), &Identity::of(object), objects).ok()?;
                let repository = place.repository(objects).unwrap_or_default();
                (checkout.directory(repository["spec"]["url"].as_str(), &place.path)?, spec, "targetNamespace")
            }
            Tool::Argocd => {
                let source = argo_source(object);
                let directory = checkout.directory(source["repoURL"].as_str(), source["path"].as_str()?)?;
                (directory, &source["kustomize"], "namespace")
            }
        };
        let same_named = ["namePrefix", "nameSuffix", "patches", "components"].map(|field| (field, field));
        let fields = same_named.into_iter().chain([("namespace", namespace_field)]);
        let overlay = fields.filter_map(|(ours, theirs)| Some((ours.to_owned(), edits.get(theirs)?.clone())));
        Some(Self {
            directory,
            substitutes: spec["postBuild"].is_object(),
            overlay: overlay.collect(),
            default_namespace: spec["destination"]["namespace"].as_str().map(Into::into),
        })
    }

    /// Each object with the file that it comes from. Nothing is fetched or decrypted.
    pub fn build(&self, checkout: &Checkout) -> Result<Vec<(PathBuf, Value)>> {
        let options = Options {
            overlay: (!self.overlay.is_empty()).then(|| self.overlay.clone().into()),
            load_restrictor: LoadRestrictor::None,
            plain_directory: true,
            display_root: Some("/".into()),
            ..Options::default()
        };
        let inside = Path::new("/").join(self.directory.strip_prefix(&checkout.root)?);
        let output = kustomize::build(Arc::new(Disk::new(&checkout.root)?), &inside, &options, &Offline)?;
        let with_file = |built: &kustomize::Object| {
            let mut object = built.to_json()?;
            if let (None, Some(namespace)) = (built.namespace(), &self.default_namespace) {
                object["metadata"]["namespace"] = namespace.as_str().into();
            }
            Ok((checkout.root.join(built.origin().source.file.trim_start_matches('/')), object))
        };
        output.objects.iter().map(with_file).collect()
    }
}
