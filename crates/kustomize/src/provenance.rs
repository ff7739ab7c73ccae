//! The annotations that `buildMetadata` asks for: where an object came from, and what transformed it.

use std::path::Path;

use super::Remote;
use super::directory::clean;
use super::edit::quoted_if_needed;
use super::identity::Id;
use super::resource::Resource;
use yaml::{List, Node, Scalar};

pub const ORIGIN: &str = "config.kubernetes.io/origin";
pub const TRANSFORMATIONS: &str = "alpha.config.kubernetes.io/transformations";

/// A path as the kustomizations spell it, from the root of the build or of a remote repository.
#[derive(Clone, Default)]
pub struct Provenance {
    path: String,
    repo: String,
    reference: String,
}

/// A generator or transformer, as the annotations describe it.
pub struct Credit {
    pub origin: String,
    transformation: String,
}

fn map(fields: &[(&str, &str)]) -> Node {
    let present = fields.iter().filter(|(_, value)| !value.is_empty());
    present.map(|(key, value)| (Scalar::string(*key), quoted_if_needed(Scalar::string(*value)).into())).collect()
}

impl Provenance {
    pub fn join(&self, entry: &str) -> Self {
        if let Some((remote, dir)) = Remote::parse(entry) {
            let path = dir.to_string_lossy().into_owned();
            return Self { path, repo: remote.url, reference: remote.reference.unwrap_or_default() };
        }
        let joined = if self.path.is_empty() { entry.to_owned() } else { format!("{}/{entry}", self.path) };
        Self { path: clean(Path::new(&joined)).to_string_lossy().into_owned(), ..self.clone() }
    }

    /// Where a plugin's configuration was read from.
    pub fn of(resource: &Resource) -> Option<Self> {
        let origin = yaml::parse_first(resource.annotation(ORIGIN)?.as_bytes(), 1).ok()??;
        let field = |name| origin.text_at(name).to_owned();
        Some(Self { path: field("path"), repo: field("repo"), reference: field("ref") })
    }

    /// The origin of an object in the file at this path.
    pub fn annotation(&self) -> String {
        map(&[("path", &self.path), ("repo", &self.repo), ("ref", &self.reference)]).to_source()
    }

    /// For a plugin that is configured in the file at this path.
    pub fn credit(&self, plugin: &Id) -> Credit {
        let mut node = map(&[("repo", &self.repo), ("ref", &self.reference), ("configuredIn", &self.path)]);
        let by =
            [("apiVersion", "builtin"), ("kind", plugin.kind), ("name", plugin.name), ("namespace", plugin.namespace)];
        if let Some(fields) = node.as_map_mut() {
            fields.set("configuredBy", map(&by));
        }
        let origin = node.to_source();
        Credit { origin, transformation: Node::List(List { items: vec![node], ..List::default() }).to_source() }
    }
}

impl Credit {
    /// Notes a transformer on an object, and gives the size of the note. kustomize does so on every object, changed
    /// or not, and takes one without an origin to be the transformer's own work.
    pub fn record(&self, resource: &mut Resource, wanted: bool) -> usize {
        resource.stringify_annotations();
        if resource.annotation(ORIGIN).is_none() {
            resource.annotate(ORIGIN, &self.origin);
        } else if !wanted {
            return 0;
        } else if let Some(notes) = resource.annotation_mut(TRANSFORMATIONS) {
            notes.text.push_str(&self.transformation);
        } else {
            resource.annotate(TRANSFORMATIONS, &self.transformation);
        }
        self.transformation.len()
    }
}
