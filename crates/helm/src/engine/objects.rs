//! `.Release`, `.Chart`, `.Capabilities` and the methods of `.Values`, with the Go types that Helm gives them.

use std::cell::Cell;

use template::{Element, Error, List, Map, Object, Result, Str, Type, Value, convert};

use crate::values::{Instance, Link, at};
use crate::{Capabilities, Import, KubeVersion, Maintainer, Release};

pub static VALUES: Type = Type { name: "common.Values", element: Element::Any, methods: Some(call_values) };
static VERSION_SET: Type = Type { name: "common.VersionSet", element: Element::String, methods: Some(call_versions) };

fn map<const N: usize>(entries: [(&str, Value); N]) -> Value {
    Map::from_iter(entries).into()
}

fn text(text: &str) -> Value {
    text.into()
}

fn list<T>(items: &[T], convert: impl Fn(&T) -> Value) -> Value {
    Value::List(items.iter().map(convert).collect())
}

pub fn only_string<'a>(method: &str, args: &'a [Value]) -> Result<&'a Str> {
    match args {
        [Value::String(text)] => Ok(text),
        [other] => Err(Error::new(format!("{method} takes a string, not {}", other.type_name()))),
        _ => Err(Error::new(format!("{method} takes one argument, not {}", args.len()))),
    }
}

pub fn release(release: &Release) -> Value {
    map([
        ("Name", text(&release.name)),
        ("Namespace", text(&release.namespace)),
        ("Revision", Value::Int(release.revision.into())),
        ("IsInstall", (!release.is_upgrade).into()),
        ("IsUpgrade", release.is_upgrade.into()),
        ("Service", text("Helm")),
    ])
}

pub fn chart(instance: &Instance, is_root: bool) -> Value {
    let about = &instance.chart.metadata;
    let annotations = match about.annotations.is_empty() {
        true => Map::nil(Type::STRING_MAP),
        false => about.annotations.iter().map(|(key, value)| (key.as_str(), text(value))).collect(),
    };
    let maintainer =
        |who: &Maintainer| map([("Name", text(&who.name)), ("Email", text(&who.email)), ("URL", text(&who.url))]);
    map([
        ("APIVersion", text(&about.api_version)),
        ("Annotations", annotations.with_type(Type::STRING_MAP).into()),
        ("AppVersion", text(&about.app_version)),
        ("Condition", text(&about.condition)),
        ("Dependencies", list(&instance.links, dependency)),
        ("Deprecated", about.deprecated.into()),
        ("Description", text(&about.description)),
        ("Home", text(&about.home)),
        ("Icon", text(&about.icon)),
        ("IsRoot", is_root.into()),
        ("Keywords", list(&about.keywords, |keyword| text(keyword))),
        ("KubeVersion", text(&about.kube_version)),
        ("Maintainers", list(&about.maintainers, maintainer)),
        ("Name", text(&instance.name)),
        ("Sources", list(&about.sources, |source| text(source))),
        ("Tags", text(&about.tags)),
        ("Type", text(&about.kind)),
        ("Version", text(&about.version)),
    ])
}

fn dependency(link: &Link) -> Value {
    let listed = link.dependency;
    let import = |import: &Import| {
        let paths = Map::from_iter([("child", text(&import.child)), ("parent", text(&import.parent))]);
        paths.with_type(Type::STRING_MAP).into()
    };
    map([
        ("Alias", text(&listed.alias)),
        ("Condition", text(&listed.condition)),
        ("Enabled", link.settled.into()),
        ("ImportValues", list(&listed.imports, import)),
        ("Name", text(link.name())),
        ("Repository", text(&listed.repository)),
        ("Tags", list(&listed.tags, |tag| text(tag))),
        ("Version", text(&listed.version)),
    ])
}

fn call_values(receiver: &Value, method: &str, args: &[Value]) -> Option<Result<Value>> {
    let values = receiver.as_map()?;
    let find = |wants_map: bool| {
        let path = only_string(method, args)?;
        let found = at(values, &path.to_text()).filter(|found| found.as_map().is_some() == wants_map);
        found.ok_or_else(|| Error::new(format!("there is no {} at {path:?}", if wants_map { "map" } else { "value" })))
    };
    Some(match method {
        "AsMap" if values.is_empty() => Ok(Map::new().into()),
        "AsMap" => Ok(values.clone().with_type(Type::MAP).into()),
        "YAML" => convert::to_yaml(receiver).map(Value::from),
        "PathValue" => find(false),
        "Table" => find(true).map(|table| table.as_map().cloned().unwrap_or_default().with_type(&VALUES).into()),
        _ => return None,
    })
}

fn call_versions(receiver: &Value, method: &str, args: &[Value]) -> Option<Result<Value>> {
    let versions = receiver.as_list().filter(|_| method == "Has")?;
    Some(only_string(method, args).map(|wanted| versions.iter().any(|has| has.as_string() == Some(wanted)).into()))
}

/// `.Capabilities`, which notes whether a template looked at it.
pub struct Cluster {
    kube_version: Value,
    api_versions: Value,
    read: Cell<bool>,
}

impl Cluster {
    pub fn new(capabilities: &Capabilities) -> Self {
        let versions = capabilities.api_versions.iter().map(|version| text(version)).collect();
        Self {
            kube_version: Value::object(capabilities.kube_version.clone()),
            api_versions: List::typed(&VERSION_SET, versions).into(),
            read: Cell::new(false),
        }
    }

    pub fn was_read(&self) -> bool {
        self.read.get()
    }
}

impl Object for Cluster {
    fn type_name(&self) -> &'static str {
        "*common.Capabilities"
    }

    fn fields(&self) -> Vec<(&'static str, Value)> {
        self.read.set(true);
        vec![
            ("KubeVersion", self.kube_version.clone()),
            ("APIVersions", self.api_versions.clone()),
            ("HelmVersion", Value::object(HelmVersion)),
        ]
    }
}

impl Object for KubeVersion {
    fn type_name(&self) -> &'static str {
        "common.KubeVersion"
    }

    fn fields(&self) -> Vec<(&'static str, Value)> {
        vec![("Version", text(&self.version)), ("Major", text(&self.major)), ("Minor", text(&self.minor))]
    }

    fn call(&self, method: &str, _args: &[Value]) -> Option<Result<Value>> {
        match method {
            "GitVersion" => Some(Ok(text(&self.version))),
            "String" => Some(Ok(text(&self.compared))),
            _ => None,
        }
    }

    fn text(&self) -> Option<String> {
        Some(self.compared.clone())
    }
}

/// The Helm whose results these are.
struct HelmVersion;

impl HelmVersion {
    /// Each field's name in Go and in JSON, and its value.
    const FIELDS: [(&str, &str, &str); 5] = [
        ("Version", "version", "v4.2.0"),
        ("GitCommit", "git_commit", "06468084e85c244c712834933d25ea232a4c2093"),
        ("GitTreeState", "git_tree_state", "clean"),
        ("GoVersion", "go_version", "go1.26.3"),
        ("KubeClientVersion", "kube_client_version", "v1.36"),
    ];
}

impl Object for HelmVersion {
    fn type_name(&self) -> &'static str {
        "version.BuildInfo"
    }

    fn fields(&self) -> Vec<(&'static str, Value)> {
        Self::FIELDS.map(|(name, _, value)| (name, text(value))).into()
    }

    fn json_fields(&self) -> Vec<(&'static str, Value)> {
        Self::FIELDS.map(|(_, name, value)| (name, text(value))).into()
    }
}
