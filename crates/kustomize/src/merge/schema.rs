//! Where the merge keys come from: the built-in schema, the file named under `openapi`, or a comment.

use foldhash::{HashMap, HashSet};

use super::built_in::{self, Shape};
use crate::identity::{Id, split_api_version};
use yaml::Node;

const STRATEGY: &str = "x-kubernetes-patch-strategy";
const KINDS: &str = "x-kubernetes-group-version-kind";

#[derive(Clone, Copy)]
pub enum Schema<'a> {
    BuiltIn(Shape),
    OpenApi(&'a Node),
}

#[derive(Default)]
pub struct Schemas {
    custom: Option<Custom>,
    /// Whether a kustomization has named a schema or a version. The first to do so decides for the whole build.
    pub chosen: bool,
    /// A custom schema replaces the built-in one, unless kustomize had needed that before it met the custom one.
    built_in_loaded: bool,
}

type Kind = [String; 3];

struct Custom {
    definitions: HashMap<String, Node>,
    kinds: HashMap<Kind, String>,
    cluster_scoped: HashSet<Kind>,
}

fn kind_in(node: &Node) -> Kind {
    ["group", "version", "kind"].map(|field| node.text_at(field).to_owned())
}

impl Schemas {
    /// `document` is an OpenAPI v2 document.
    pub fn set_custom(&mut self, mut document: Node) {
        let mut namespaced: HashMap<Kind, bool> = HashMap::default();
        for (path, operations) in document.get("paths").map_or(&[][..], Node::entries) {
            if let Some(kind) = operations.get("get").and_then(|get| get.get(KINDS)) {
                *namespaced.entry(kind_in(kind)).or_default() |= path.text.contains("namespaces/{namespace}");
            }
        }
        let cluster_scoped =
            namespaced.into_iter().filter(|(_, namespaced)| !namespaced).map(|(kind, _)| kind).collect();
        let mut custom = Custom { definitions: HashMap::default(), kinds: HashMap::default(), cluster_scoped };
        let definitions = document.get_mut("definitions").and_then(Node::as_map_mut);
        for (name, definition) in definitions.map(|map| std::mem::take(&mut map.entries)).unwrap_or_default() {
            let kinds = definition.get(KINDS).map_or(&[][..], Node::items);
            custom.kinds.extend(kinds.iter().map(|kind| (kind_in(kind), name.text.to_string())));
            custom.definitions.insert(name.text.into_string(), definition);
        }
        self.custom = Some(custom);
    }

    pub fn has_custom(&self) -> bool {
        self.custom.is_some()
    }

    /// To be called before each merge.
    pub fn note_merge(&mut self) {
        self.built_in_loaded |= self.custom.is_none();
    }

    /// Whether the custom schema makes an object cluster-scoped.
    pub fn is_cluster_scoped(&mut self, id: &Id) -> bool {
        let Some(custom) = &self.custom else {
            self.built_in_loaded = self.built_in_loaded || built_in::of_kind(id.group, id.version, id.kind).is_none();
            return false;
        };
        custom.cluster_scoped.contains(&[id.group, id.version, id.kind].map(str::to_owned))
    }

    /// The schema of a map that names its own kind, at any depth.
    pub(super) fn of(&self, node: &Node) -> Option<Schema<'_>> {
        let kind = node.get("kind")?.text();
        let (group, version) = split_api_version(node.get("apiVersion")?.text());
        if let Some(custom) = &self.custom
            && let Some(name) = custom.kinds.get(&[group, version, kind].map(str::to_owned))
        {
            return custom.definitions.get(name).map(Schema::OpenApi);
        }
        built_in::of_kind(group, version, kind).filter(|_| self.built_in_loaded).map(Schema::BuiltIn)
    }

    fn resolve<'a>(&'a self, mut node: &'a Node) -> Option<Schema<'a>> {
        // References may form a cycle.
        for _ in 0..16 {
            let Some(reference) = node.get("$ref") else { return Some(Schema::OpenApi(node)) };
            let name = reference.text().strip_prefix("#/definitions/")?;
            match self.custom.as_ref().and_then(|custom| custom.definitions.get(name)) {
                Some(definition) => node = definition,
                None => return built_in::of_definition(name).filter(|_| self.built_in_loaded).map(Schema::BuiltIn),
            }
        }
        None
    }
}

impl<'a> Schema<'a> {
    pub fn field(self, name: &str, schemas: &'a Schemas) -> Option<Self> {
        match self {
            Self::BuiltIn(shape) => shape.field(name).map(Self::BuiltIn),
            Self::OpenApi(node) => {
                let named = node.get("properties").and_then(|properties| properties.get(name));
                schemas.resolve(named.or_else(|| node.get("additionalProperties"))?)
            }
        }
    }

    pub fn items(self, schemas: &'a Schemas) -> Option<Self> {
        match self {
            Self::BuiltIn(shape) => Some(Self::BuiltIn(Shape { keys: None, ..shape })),
            Self::OpenApi(node) => schemas.resolve(node.get("items").filter(|_| node.text_at("type") == "array")?),
        }
    }

    /// None for a list that a patch replaces whole.
    pub fn merge_keys(self) -> Option<Vec<&'a str>> {
        match self {
            Self::BuiltIn(shape) => shape.keys.map(<[&str]>::to_vec),
            Self::OpenApi(node) if node.text_at(STRATEGY).split(',').any(|strategy| strategy == "merge") => {
                Some(match node.get("x-kubernetes-list-map-keys") {
                    Some(keys) => keys.items().iter().take(8).map(Node::text).collect(),
                    None => node.get("x-kubernetes-patch-merge-key").map(Node::text).into_iter().collect(),
                })
            }
            Self::OpenApi(_) => None,
        }
    }
}

/// The schemas that a file gives in comments, such as `items: # {"x-kubernetes-patch-strategy": "merge", ...}`.
pub struct Hints(HashMap<u32, Node>);

impl Hints {
    pub fn find(text: &[u8], first_line: u32) -> Option<Self> {
        memchr::memmem::find(text, br#""x-kubernetes-patch-strategy""#)?;
        let hint = |(number, line): (u32, &[u8])| {
            let comment = &line[memchr::memchr(b'#', line)? + 1..];
            let schema = Node::from_json(&serde_json::from_slice(comment).ok()?);
            schema.get(STRATEGY).is_some().then_some((number, schema))
        };
        Some(Self((first_line..).zip(text.split(|&byte| byte == b'\n')).filter_map(hint).collect()))
    }

    pub(super) fn on_line<'a>(&'a self, line: u32, schemas: &'a Schemas) -> Option<Schema<'a>> {
        schemas.resolve(self.0.get(&line)?)
    }
}
