//! `Chart.yaml`.

use std::collections::{BTreeMap, BTreeSet};

use yaml::Node;

use crate::fields::{self, Fields};
use crate::version;

/// A field that the file leaves out is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Metadata {
    pub api_version: String,
    pub name: String,
    pub version: String,
    pub app_version: String,
    pub kube_version: String,
    pub description: String,
    /// `type`: empty, `application` or `library`.
    pub kind: String,
    pub home: String,
    pub icon: String,
    pub condition: String,
    pub tags: String,
    pub deprecated: bool,
    pub sources: Vec<String>,
    pub keywords: Vec<String>,
    pub maintainers: Vec<Maintainer>,
    pub annotations: BTreeMap<String, String>,
    /// Helm tells an empty list from none: without one, it applies no condition or alias anywhere below this chart.
    pub dependencies: Option<Vec<Dependency>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Maintainer {
    pub name: String,
    pub email: String,
    pub url: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Dependency {
    pub name: String,
    /// A range.
    pub version: String,
    pub repository: String,
    pub alias: String,
    pub condition: String,
    pub tags: Vec<String>,
    pub imports: Vec<Import>,
}

/// An entry of `import-values`: dotted paths, where a `parent` of `.` is the top.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Import {
    pub child: String,
    pub parent: String,
}

impl Metadata {
    pub fn is_library(&self) -> bool {
        self.kind == "library"
    }

    pub(super) fn read(bytes: &[u8]) -> Result<Self, yaml::Error> {
        let document = yaml::parse_config(bytes)?;
        let fields = Fields::of(document.as_ref(), "the file")?;
        let api_version = fields.text("apiVersion")?;
        Ok(Self {
            api_version: if api_version.is_empty() { "v1".into() } else { api_version },
            name: line(fields, "name")?,
            version: fields.text("version")?,
            app_version: line(fields, "appVersion")?,
            kube_version: line(fields, "kubeVersion")?,
            description: line(fields, "description")?,
            kind: fields.text("type")?,
            home: line(fields, "home")?,
            icon: line(fields, "icon")?,
            condition: line(fields, "condition")?,
            tags: line(fields, "tags")?,
            deprecated: fields.flag("deprecated")?,
            sources: lines(fields, "sources")?,
            keywords: lines(fields, "keywords")?,
            maintainers: fields.list("maintainers", Maintainer::read)?,
            annotations: fields.text_map("annotations")?,
            dependencies: dependencies_in(fields)?,
        })
    }

    /// What is wrong with it, if anything.
    pub(super) fn fault(&self) -> Option<String> {
        if matches!(&*self.name, "" | "." | "..") || self.name.contains('/') {
            return Some("`name` must be set, and must not be a path".into());
        }
        if !version::is_valid(&self.version) {
            return Some(format!("`version` must be a version such as 1.2.3, not {:?}", self.version));
        }
        if !matches!(&*self.kind, "" | "application" | "library") {
            return Some("`type` must be application or library".into());
        }
        let mut names = BTreeSet::new();
        for dependency in self.dependencies.iter().flatten() {
            if !dependency.alias.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_')) {
                return Some(format!("the alias of {:?} may hold only letters, digits, - and _", dependency.name));
            }
            if !names.insert(dependency.local_name()) {
                return Some(format!("two dependencies are called {:?}; give one an `alias`", dependency.local_name()));
            }
        }
        None
    }
}

/// The dependencies that a `requirements.yaml` or a lock file lists.
pub(super) fn read_dependencies(bytes: &[u8]) -> Result<Option<Vec<Dependency>>, yaml::Error> {
    dependencies_in(Fields::of(yaml::parse_config(bytes)?.as_ref(), "the file")?)
}

fn dependencies_in(fields: Fields) -> Result<Option<Vec<Dependency>>, yaml::Error> {
    fields.get("dependencies").map(|_| fields.list("dependencies", Dependency::read)).transpose()
}

impl Maintainer {
    fn read(node: &Node) -> Result<Self, yaml::Error> {
        let fields = entry(node, "a maintainer")?;
        Ok(Self { name: line(fields, "name")?, email: line(fields, "email")?, url: line(fields, "url")? })
    }
}

impl Dependency {
    /// The name under which the parent has its values.
    pub fn local_name(&self) -> &str {
        if self.alias.is_empty() { &self.name } else { &self.alias }
    }

    fn read(node: &Node) -> Result<Self, yaml::Error> {
        let fields = entry(node, "a dependency")?;
        Ok(Self {
            name: line(fields, "name")?,
            version: line(fields, "version")?,
            repository: line(fields, "repository")?,
            alias: fields.text("alias")?,
            condition: line(fields, "condition")?,
            tags: lines(fields, "tags")?,
            imports: fields.list("import-values", Import::read)?,
        })
    }
}

impl Import {
    fn read(node: &Node) -> Result<Self, yaml::Error> {
        if node.as_map().is_none() {
            return Ok(Self { child: format!("exports.{}", fields::text(node, "an import")?), parent: ".".into() });
        }
        let path = |name| node.get(name).map_or(Ok("<nil>".into()), |path| fields::text(path, name));
        Ok(Self { child: path("child")?, parent: path("parent")? })
    }
}

fn entry<'a>(node: &'a Node, what: &str) -> Result<Fields<'a>, yaml::Error> {
    if node.is_null() {
        return Err(yaml::Error::new(node.line(), format!("{what} must not be empty")));
    }
    Fields::of(Some(node), what)
}

fn line(fields: Fields, name: &str) -> Result<String, yaml::Error> {
    fields.text(name).map(printable)
}

fn lines(fields: Fields, name: &str) -> Result<Vec<String>, yaml::Error> {
    fields.list(name, |item| fields::text(item, name).map(printable))
}

/// Helm turns all white space into blanks, and drops what cannot be seen.
fn printable(text: String) -> String {
    let invisible = |c: char| c.is_control() || matches!(c, '\u{AD}' | '\u{200B}'..='\u{200F}' | '\u{FEFF}');
    text.chars().map(|c| if c.is_whitespace() { ' ' } else { c }).filter(|&c| !invisible(c)).collect()
}
