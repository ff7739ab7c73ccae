//! Which kinds the cluster serves, and where.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Instant;

use k8s_openapi::kube_aggregator::pkg::apis::apiregistration::v1::APIService;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::Mutex;

use super::client::escape;
use super::{Api, Detail, Error};

/// A kind at one version.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Resource {
    pub group: String,
    pub version: String,
    pub kind: String,
    pub plural: String,
    pub short_names: Vec<String>,
    pub namespaced: bool,
    /// It has a status subresource.
    pub has_status: bool,
    /// Objects of it can be listed and deleted, unlike reviews and metrics.
    pub stored: bool,
    /// The API server itself keeps its objects, as opposed to a server behind an APIService. False if that is unknown.
    pub is_local: bool,
}

impl Resource {
    /// A kind that is known at compile time. Its URLs take whatever namespace they are given.
    pub fn of<K: kube::Resource<DynamicType = ()>>() -> Self {
        Self {
            group: K::group(&()).into(),
            version: K::version(&()).into(),
            kind: K::kind(&()).into(),
            plural: K::plural(&()).into(),
            short_names: Vec::new(),
            namespaced: true,
            has_status: false,
            stored: true,
            is_local: true,
        }
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.group == group && self.kind == kind
    }

    pub fn api_version(&self) -> String {
        kube::core::api_version_from_group_version(self.group.as_str().into(), self.version.as_str().into()).into()
    }

    /// Whether its objects can be unhealthy. A custom kind can have a status without the subresource.
    pub fn has_health(&self) -> bool {
        self.has_status || (self.group.contains('.') && !self.group.ends_with(".k8s.io"))
    }

    pub(super) fn url(&self, namespace: &str) -> String {
        let root = if self.group.is_empty() { "api" } else { "apis" };
        match namespace {
            "" => format!("/{root}/{}/{}", self.api_version(), self.plural),
            _ => format!("/{root}/{}/namespaces/{}/{}", self.api_version(), escape(namespace), self.plural),
        }
    }
}

/// What discovery says about a kind.
#[derive(Clone, Debug)]
pub enum Lookup {
    Served(Arc<Resource>),
    /// The server of its group does not answer, so the kind may well exist.
    Unknown,
    Absent,
}

impl Lookup {
    pub fn served(self) -> Option<Arc<Resource>> {
        match self {
            Self::Served(resource) => Some(resource),
            Self::Unknown | Self::Absent => None,
        }
    }
}

/// One answer of discovery.
#[derive(Debug, Default)]
pub struct Catalog {
    /// By group, preferred version first.
    groups: HashMap<String, Vec<Arc<Resource>>>,
    stale: HashSet<String>,
}

impl Catalog {
    pub async fn fetch(api: &Api) -> Result<Self, Error> {
        let (core, named) = tokio::try_join!(api.discover::<List>("/api"), api.discover::<List>("/apis"))?;
        let aggregated = aggregated(api).await;
        let mut catalog = Self::default();
        for Group { metadata: Name { name: group }, versions } in core.items.into_iter().chain(named.items) {
            for version in versions {
                if version.freshness == "Stale" {
                    catalog.stale.insert(group.clone());
                    continue;
                }
                let service = format!("{}.{group}", version.version);
                let is_local = aggregated.as_ref().is_some_and(|names| !names.contains(&service));
                let resources =
                    version.resources.into_iter().map(|entry| entry.into_resource(&group, &version.version, is_local));
                catalog.groups.entry(group.clone()).or_default().extend(resources.map(Arc::new));
            }
        }
        // A resource that only answers requests can share its kind with the one that keeps the objects.
        catalog.groups.values_mut().for_each(|resources| resources.sort_by_key(|resource| !resource.stored));
        Ok(catalog)
    }

    /// Finds a kind at `version`, or at the preferred one.
    pub fn find(&self, group: &str, kind: &str, version: Option<&str>) -> Lookup {
        let mut resources = self.groups.get(group).into_iter().flatten();
        match resources
            .find(|resource| resource.kind == kind && version.is_none_or(|wanted| wanted == resource.version))
        {
            Some(resource) => Lookup::Served(resource.clone()),
            None if self.stale.contains(group) => Lookup::Unknown,
            None => Lookup::Absent,
        }
    }

    /// Every kind once, at its preferred version.
    pub fn kinds(&self) -> impl Iterator<Item = &Arc<Resource>> {
        self.groups.values().flat_map(|resources| {
            let mut seen = HashSet::new();
            resources.iter().filter(move |resource| seen.insert(&resource.kind))
        })
    }

    /// Every kind at each of its versions.
    pub fn all_versions(&self) -> impl Iterator<Item = &Arc<Resource>> {
        self.groups.values().flatten()
    }

    /// A group whose kinds are not known at the moment.
    pub fn stale_group(&self) -> Option<&str> {
        self.stale.iter().min().map(String::as_str)
    }
}

/// The names of the APIServices that the API server did not make for its own kinds; `None` if they cannot be listed.
async fn aggregated(api: &Api) -> Option<HashSet<String>> {
    let mut names = HashSet::new();
    let visit = |service: Value| {
        names.extend(service["metadata"]["name"].as_str().map(String::from));
        None::<()>
    };
    let selector = "!kube-aggregator.kubernetes.io/automanaged";
    api.find(&Resource::of::<APIService>(), "", selector, Detail::Metadata, visit).await.ok()?;
    Some(names)
}

/// The latest catalog, shared by all callers.
pub struct Discovery {
    api: Api,
    latest: Mutex<Option<(Instant, Arc<Catalog>)>>,
}

impl Discovery {
    pub fn new(api: Api) -> Self {
        Self { api, latest: Mutex::default() }
    }

    /// Any catalog, however old. Right for kinds that it lists, since a request will tell if one has gone.
    pub async fn cached(&self) -> Result<Arc<Catalog>, Error> {
        self.since(None).await
    }

    /// A catalog that was asked for after this call began. Concurrent callers share one request.
    pub async fn fresh(&self) -> Result<Arc<Catalog>, Error> {
        self.since(Some(Instant::now())).await
    }

    async fn since(&self, limit: Option<Instant>) -> Result<Arc<Catalog>, Error> {
        let mut latest = self.latest.lock().await;
        if let Some((asked, catalog)) = &*latest
            && Some(*asked) >= limit
        {
            return Ok(catalog.clone());
        }
        let asked = Instant::now();
        let catalog = Arc::new(Catalog::fetch(&self.api).await?);
        *latest = Some((asked, catalog.clone()));
        Ok(catalog)
    }
}

#[derive(Deserialize)]
struct List {
    items: Vec<Group>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Group {
    metadata: Name,
    versions: Vec<Version>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Name {
    #[serde(alias = "kind", alias = "subresource")]
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Version {
    version: String,
    freshness: String,
    resources: Vec<Entry>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Entry {
    resource: String,
    response_kind: Option<Name>,
    scope: String,
    verbs: Option<Vec<String>>,
    short_names: Vec<String>,
    subresources: Vec<Name>,
}

impl Entry {
    fn into_resource(self, group: &str, version: &str, is_local: bool) -> Resource {
        let verbs = self.verbs.unwrap_or_default();
        Resource {
            group: group.into(),
            version: version.into(),
            kind: self.response_kind.unwrap_or_default().name,
            plural: self.resource,
            short_names: self.short_names,
            namespaced: self.scope == "Namespaced",
            has_status: self.subresources.iter().any(|subresource| subresource.name == "status"),
            stored: ["list", "delete"].iter().all(|verb| verbs.iter().any(|served| served == verb)),
            is_local,
        }
    }
}
