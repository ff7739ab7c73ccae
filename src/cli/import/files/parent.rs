//! What one Kustomization or Application builds from the working tree.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use kustomize::{EntryKind, Files, HostError, LoadRestrictor, Options};
use serde_json::{Map, Value};

use super::chart;
use crate::api::{KustomizationSyncSpec, Tool as BuildAs};
use crate::cli::import::argocd::{self, Surroundings};
use crate::cli::import::checkout::Checkout;
use crate::cli::import::draft::Draft;
use crate::cli::import::fields::Fields;
use crate::cli::import::flux;
use crate::cli::import::original::Identity;
use crate::cli::import::tool::Subject;
use crate::cli::{Result, input};
use crate::render::redact::Secrets;
use crate::render::substitute::{self, Substitution, Variables};
use crate::render::{Disk, Ignore};

/// The part of its spec that bears on the objects of its children.
pub struct Parent {
    pub directory: PathBuf,
    /// A kustomization on top of the directory.
    overlay: Map<String, Value>,
    /// Flux's `postBuild`.
    post_build: Value,
    /// Which files it reads, its default namespace, and its values if it is a chart.
    spec: KustomizationSyncSpec,
    recurses: bool,
}

/// An object that a parent builds.
pub struct Child {
    pub object: Value,
    /// `None` if a template makes it.
    pub file: Option<PathBuf>,
    pub awaits_variables: bool,
}

impl Parent {
    /// One for each directory of this working tree that `object` applies. Flux's sources are looked up in `sources`.
    pub fn all(subject: Subject, object: &Value, sources: &[Value], checkout: &Checkout) -> Vec<Self> {
        let applications = match subject {
            Subject::Kustomization => return Self::of_flux(object, sources, checkout).into_iter().collect(),
            Subject::HelmRelease => Vec::new(),
            Subject::Application => argocd::parts(object),
            Subject::ApplicationSet => argocd::set::applications(object, |pattern| checkout.directories(pattern)),
        };
        applications.iter().filter_map(|application| Self::of_argocd(application, checkout)).collect()
    }

    fn of_flux(object: &Value, sources: &[Value], checkout: &Checkout) -> Option<Self> {
        let stated = &object["spec"];
        let place = flux::locate(&mut Fields::new("spec", stated.clone()), &Identity::of(object), sources).ok()?;
        let repository = flux::repository(&place.source, sources).unwrap_or_default();
        let directory = checkout.directory(repository["spec"]["url"].as_str(), &place.path)?;
        let mut spec = KustomizationSyncSpec::new(Default::default());
        spec.build_as = Some(BuildAs::Flux);
        spec.source_ignore = repository["spec"]["ignore"].as_str().map(Into::into);
        let (overlay, post_build) = (overlay(stated, "targetNamespace"), stated["postBuild"].clone());
        (place.source.kind == "GitRepository").then_some(Self { directory, overlay, post_build, spec, recurses: true })
    }

    fn of_argocd(application: &Value, checkout: &Checkout) -> Option<Self> {
        let source = argocd::stated(application);
        let directory = checkout.directory(source["repoURL"].as_str(), source["path"].as_str()?)?;
        let mut draft = Draft::new(application, None, "").ok()?;
        argocd::application(&mut draft, application, Surroundings { objects: &[], checkout: Some(checkout) }).ok()?;
        Some(Self {
            directory,
            overlay: overlay(&source["kustomize"], "namespace"),
            post_build: Value::Null,
            spec: draft.sync.spec,
            recurses: source["directory"]["recurse"] == true,
        })
    }

    pub fn is_chart(&self) -> bool {
        self.spec.helm.is_some()
    }

    /// Nothing is fetched or decrypted. A chart is rendered only if it makes Applications.
    pub fn build(&self, checkout: &Checkout) -> Result<Vec<Child>> {
        let mut children = match &self.spec.helm {
            Some(helm) => {
                let objects = chart::applications(checkout, &self.directory, helm, self.spec.stated_namespace())?;
                objects.into_iter().map(|object| Child { object, file: None, awaits_variables: false }).collect()
            }
            None if self.has_no_file() => Vec::new(),
            None => self.kustomize(checkout, Remote::Empty)?,
        };
        for Child { object, .. } in &mut children {
            if let (None, Some(namespace)) = (object["metadata"]["namespace"].as_str(), &self.spec.default_namespace) {
                json_patch::merge(object, &serde_json::json!({"metadata": {"namespace": namespace}}));
            }
        }
        Ok(children)
    }

    /// Whether a sync of its directory would have nothing to apply, from here or from elsewhere.
    pub fn is_empty(&self, checkout: &Checkout) -> bool {
        self.has_no_file() || self.kustomize(checkout, Remote::Refused).is_ok_and(|children| children.is_empty())
    }

    fn has_no_file(&self) -> bool {
        input::files(&self.directory).is_ok_and(|files| files.is_empty())
            && !self.directory.join("Kustomization").exists()
    }

    fn kustomize(&self, checkout: &Checkout, remote: Remote) -> Result<Vec<Child>> {
        let options = Options {
            overlay: (!self.overlay.is_empty()).then(|| self.overlay.clone().into()),
            load_restrictor: LoadRestrictor::None,
            plain_directory: true,
            display_root: Some("/".into()),
            ..Options::default()
        };
        let inside = Path::new("/").join(checkout.inside(&self.directory));
        let files: Arc<dyn Files> = Arc::new(Disk::new(&checkout.root)?);
        let host = Local { ignore: Ignore::new(files.clone(), &self.spec), recurses: self.recurses, remote };
        let output = kustomize::build(files, &inside, &options, &host)?;
        let child = |built: &kustomize::Object| {
            let object = built.to_json()?;
            let file = Some(checkout.root.join(built.origin().source.file.trim_start_matches('/')));
            // Its source may have variables even if it has none.
            let is_substituted = self.post_build.is_object() && substitute::applies(built, "${");
            Ok(match is_substituted.then(|| self.substituted(built, object.clone())) {
                Some(Some(object)) => Child { object, file, awaits_variables: false },
                known => Child { object, file, awaits_variables: known.is_some() },
            })
        };
        output.objects.iter().map(child).collect()
    }

    /// The object with its variables filled in, if the parent states them all itself.
    fn substituted(&self, built: &kustomize::Object, object: Value) -> Option<Value> {
        let reads_cluster = self.post_build["substituteFrom"].as_array().is_some_and(|from| !from.is_empty());
        if reads_cluster || self.post_build.to_string().contains("${") {
            return None;
        }
        let mut variables = Variables::default();
        for (name, value) in self.post_build["substitute"].as_object().into_iter().flatten() {
            variables.set(name, value.as_str()?.as_bytes(), false).ok()?;
        }
        if variables.is_empty() && self.post_build["substituteStrategy"] != "Always" {
            return Some(object);
        }
        Substitution::new(&variables, true).apply(built, object, &mut Secrets::default()).ok()
    }
}

fn overlay(edits: &Value, namespace_field: &str) -> Map<String, Value> {
    let same_named = ["namePrefix", "nameSuffix", "patches", "components"].map(|field| (field, field));
    let fields = same_named.into_iter().chain([("namespace", namespace_field)]);
    fields.filter_map(|(ours, theirs)| Some((ours.to_owned(), edits.get(theirs)?.clone()))).collect()
}

/// What becomes of a file that a kustomization names by URL.
#[derive(Clone, Copy)]
enum Remote {
    /// Enough where only the objects of this working tree are looked for.
    Empty,
    Refused,
}

struct Local {
    remote: Remote,
    ignore: Ignore,
    recurses: bool,
}

impl kustomize::Host for Local {
    fn ignores(&self, path: &Path, kind: EntryKind) -> Result<bool, HostError> {
        Ok((kind == EntryKind::Directory && !self.recurses) || self.ignore.ignores(path, kind)?)
    }

    fn download(&self, _url: &str) -> Result<Vec<u8>, HostError> {
        match self.remote {
            Remote::Empty => Ok(Vec::new()),
            Remote::Refused => Err("nothing is fetched".into()),
        }
    }
}
