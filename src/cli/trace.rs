//! `kusync trace`: from any object to its sync, its commit and the files that made it.

mod abroad;

use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

use super::connect::{Connection, Flags};
use super::local::Local;
use super::output::Format;
use super::page::{Cell, Page};
use super::term::{self, ACCENT, FAINT};
use super::{Context, Error, Result, status};
use crate::api::{KustomizationSync, ObjectRef, Revision, keys};
use crate::cluster::{Api, Catalog, Resource, object_ref};
use crate::inspect::diff::{From, render_source};
use crate::plan::has_our_entry;
use crate::render::local_sources;
use kustomize::Origin;

/// Owner references can form a cycle.
const LONGEST_CHAIN: usize = 16;
/// A repository that only the cluster can reach must not keep the user waiting for minutes.
const FETCH_LIMIT: std::time::Duration = std::time::Duration::from_secs(30);

#[derive(clap::Args)]
#[command(after_help = "Examples:
  kusync trace deploy/web -n shop
  kusync trace pod web-7c9d6b5f4-x2x8q -n shop")]
pub struct Args {
    /// The object, with its kind as kubectl takes it
    #[arg(value_name = "KIND/NAME")]
    object: String,
    /// The name, if it is given apart from the kind
    name: Option<String>,
    /// Look in the cluster that this sync writes to [default: this cluster, or else the one that has the object]
    #[arg(long, value_name = "NAMESPACE/NAME")]
    cluster_of: Option<String>,
    /// Do not read the repository to find the files
    #[arg(long)]
    no_files: bool,
    #[command(flatten)]
    local: Local,
    /// Output format
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

#[derive(Serialize)]
struct Trace {
    object: ObjectRef,
    /// From the object's owner up to the member.
    owners: Vec<ObjectRef>,
    sync: ObjectRef,
    url: String,
    path: String,
    revision: Option<Revision>,
    file: Option<String>,
    patches: Vec<String>,
}

/// An object, and the member that it belongs to.
struct Found {
    object: ObjectRef,
    owners: Vec<ObjectRef>,
    member: Value,
}

impl Found {
    async fn look(api: &Api, kind: &str, namespace: &str, name: &str) -> Result<Self> {
        let catalog = Catalog::fetch(api).await?;
        let start = read(api, &*resolve(&catalog, kind)?, namespace, name).await?;
        let object = start.0.clone();
        let (owners, member) = climb(api, &catalog, start).await?;
        Ok(Self { object, owners, member })
    }
}

pub async fn run(args: Args, flags: Flags) -> Result {
    let (kind, name) = match (&args.name, args.object.split_once('/')) {
        (Some(name), None) => (args.object.as_str(), name.as_str()),
        (None, Some((kind, name))) if !name.is_empty() => (kind, name),
        _ => return Err(Error::new("name the object as KIND/NAME, such as deployment/web")),
    };
    let connection = flags.connect().await?;
    let api = connection.objects();
    let find = async |api: Api| Found::look(&api, kind, &connection.namespace, name).await;
    let Found { object, owners, member } = abroad::search(&connection, args.cluster_of.as_deref(), find).await?;
    let (id, sync) = sync_of(&connection, &member).await?;

    let status = sync.status.clone().unwrap_or_default();
    let revision = status.last_applied_revision.or(status.last_attempted_revision);
    let (url, path) = (sync.spec.url().to_owned(), sync.spec.path.clone());
    let mut trace = Trace { object, owners, sync: id, url, path, revision, file: None, patches: Vec::new() };
    // What the cluster knows is shown at once, since the rest takes a fetch.
    if args.output.is_none() {
        show(&cluster_rows(&trace, &sync))?;
    }
    if let (false, Some(revision)) = (args.no_files, &trace.revision) {
        match origin(&args.local, &api, &sync, revision, trace.owners.last().unwrap_or(&trace.object)).await {
            Ok(origin) => {
                trace.file = Some(origin.source.to_string());
                trace.patches = origin.patches.iter().map(ToString::to_string).collect();
            }
            Err(error) => term::warn(format!("its files are not known: {error}")),
        }
    }
    match args.output {
        Some(format) => format.print(&trace),
        None => show(&file_rows(&trace)),
    }
}

/// Finds a kind by its name, plural or short name, each with an optional `.group`.
fn resolve(catalog: &Catalog, given: &str) -> Result<Arc<Resource>> {
    let lower = given.to_lowercase();
    let (word, group) = lower.split_once('.').map_or((lower.as_str(), None), |(word, group)| (word, Some(group)));
    let mut found: Vec<_> = catalog
        .kinds()
        .filter(|kind| {
            kind.stored
                && group.is_none_or(|group| group == kind.group || group == format!("{}.{}", kind.version, kind.group))
        })
        .filter(|kind| {
            kind.kind.eq_ignore_ascii_case(word)
                || kind.plural == word
                || kind.short_names.iter().any(|short| short == word)
        })
        .collect();
    // As in kubectl, a built-in kind wins over a custom one of the same name.
    let rank = |kind: &Resource| (!kind.group.is_empty(), kind.group.contains('.'), !kind.group.ends_with(".k8s.io"));
    found.sort_by_key(|kind| (rank(kind), kind.group.clone()));
    match found[..] {
        [] => Err(Error::new(format!("this cluster has no kind {given}; `kubectl api-resources` lists them"))),
        [a, b, ..] if rank(a) == rank(b) => Err(Error::new(format!(
            "{given} can mean {}.{} or {}.{}; give one of these",
            a.plural, a.group, b.plural, b.group
        ))),
        [first, ..] => Ok(first.clone()),
    }
}

async fn read(api: &Api, resource: &Resource, namespace: &str, name: &str) -> Result<(ObjectRef, Value)> {
    let namespace = if resource.namespaced { namespace } else { "" };
    let id = ObjectRef {
        group: resource.group.clone(),
        kind: resource.kind.clone(),
        namespace: namespace.into(),
        name: name.into(),
    };
    let object = api.get(resource, &id).await?.ok_or_else(|| Error::new(format!("{id} does not exist")))?;
    Ok((object_ref(resource, &object), object))
}

/// Follows owners up to the first object that a sync applied.
async fn climb(
    api: &Api,
    catalog: &Catalog,
    (mut id, mut object): (ObjectRef, Value),
) -> Result<(Vec<ObjectRef>, Value)> {
    let (start, mut owners) = (id.clone(), Vec::new());
    // Labels alone prove nothing: operators copy them to their children.
    while !(has_our_entry(&object) && object["metadata"]["labels"][keys::SYNC_NAME].is_string()) {
        let owner = owner_of(catalog, &id, &object).filter(|_| owners.len() < LONGEST_CHAIN);
        let Some((resource, name)) = owner else {
            let through = owners.last().map_or(String::new(), |top| format!(", nor is its owner {top}"));
            return Err(Error::new(format!("{start} is not managed by a sync{through}")));
        };
        (id, object) = read(api, &resource, &id.namespace, &name).await.context(format!("the owner of {id}"))?;
        owners.push(id.clone());
    }
    Ok((owners, object))
}

fn owner_of(catalog: &Catalog, id: &ObjectRef, object: &Value) -> Option<(Arc<Resource>, String)> {
    // The Endpoints of a Service have no reference to it.
    if id.group.is_empty() && id.kind == "Endpoints" {
        return Some((catalog.find("", "Service", None).served()?, id.name.clone()));
    }
    let references = object["metadata"]["ownerReferences"].as_array()?;
    let owner = references.iter().find(|owner| owner["controller"] == true).or(references.first())?;
    let group = owner["apiVersion"].as_str()?.split_once('/').map_or("", |(group, _)| group);
    Some((catalog.find(group, owner["kind"].as_str()?, None).served()?, owner["name"].as_str()?.into()))
}

async fn sync_of(connection: &Connection, member: &Value) -> Result<(ObjectRef, KustomizationSync)> {
    let label = |key| member["metadata"]["labels"][key].as_str().unwrap_or_default().to_owned();
    let resource = Resource::of::<KustomizationSync>();
    let id = ObjectRef {
        group: resource.group,
        kind: resource.kind,
        namespace: label(keys::SYNC_NAMESPACE),
        name: label(keys::SYNC_NAME),
    };
    if let Some(set) = crate::plan::Owner::named_by(|key| member["metadata"]["labels"][key].as_str(), None)
        .filter(|it| it.id().is_set())
    {
        let element = member["metadata"]["annotations"][keys::ELEMENT].as_str().unwrap_or_default();
        let command = format!("kusync status set/{} {}", set.name, connection.aim(&set.namespace));
        return Err(Error::new(format!("it comes from no file: a set made it of {element}; see {command}")));
    }
    let found = kube::Api::namespaced(connection.client.clone(), &id.namespace).get_opt(&id.name).await;
    let applier = format!("it was applied by the sync {}/{}", id.namespace, id.name);
    let hub = member["metadata"]["labels"][keys::HUB].as_str();
    let is_here = |sync: &KustomizationSync| sync.annotation(keys::HUB) == hub;
    if let Some(hub) = hub.filter(|_| !matches!(&found, Ok(Some(sync)) if is_here(sync))) {
        return Err(Error::new(format!(
            "{applier} of the cluster whose namespace kube-system has the uid {hub}; run this with that cluster's --context"
        )));
    }
    match found.map_err(|error| connection.explain(error)).context(format!("{applier}, which cannot be read"))? {
        Some(sync) => Ok((id, sync)),
        None => Err(Error::new(format!("{applier}, which no longer exists"))),
    }
}

async fn origin(
    local: &Local,
    api: &Api,
    sync: &KustomizationSync,
    revision: &Revision,
    member: &ObjectRef,
) -> Result<Origin> {
    let mut quick = sync.clone();
    quick.spec.timeout = FETCH_LIMIT.into();
    let from = From::Revision(revision.clone());
    let (sources, _mirrors) = local_sources()?;
    let (_, render) = render_source(api, quick, from, sources, local.helm()).await?;
    let name = format!("\"name\":{}", Value::from(member.name.as_str()));
    let mut candidates = render.objects.into_iter().filter(|rendered| rendered.json.contains(&name));
    let found = candidates.find(|rendered| {
        let object: Value = serde_json::from_str(&rendered.json).unwrap_or_default();
        let group =
            object["apiVersion"].as_str().and_then(|version| version.split_once('/')).map_or("", |(group, _)| group);
        let namespace = object["metadata"]["namespace"].as_str().or(Some(sync.release_namespace()));
        (group, &object["kind"], &object["metadata"]["name"])
            == (&member.group, &member.kind.as_str().into(), &member.name.as_str().into())
            && (member.namespace.is_empty() || namespace == Some(&member.namespace))
    });
    found.map(|rendered| rendered.origin).ok_or_else(|| Error::new(format!("{member} is not in {revision}")))
}

fn row(title: &str, cell: Cell) -> Vec<Cell> {
    vec![Cell(FAINT, format!("{title:10}")), cell]
}

fn cluster_rows(trace: &Trace, sync: &KustomizationSync) -> Vec<Vec<Cell>> {
    let mut rows = vec![row("Object", trace.object.to_string().into())];
    rows.extend(trace.owners.iter().map(|owner| row("Owned by", owner.to_string().into())));
    rows.extend([
        row("Sync", format!("{}/{}", trace.sync.namespace, trace.sync.name).into()),
        row("State", status::ready(sync)),
        row("Repository", trace.url.as_str().into()),
        row("Revision", trace.revision.as_ref().map_or("nothing applied yet", Revision::as_str).into()),
        row("Path", trace.path.as_str().into()),
    ]);
    rows
}

fn file_rows(trace: &Trace) -> Vec<Vec<Cell>> {
    let files =
        trace.file.iter().map(|file| ("File", file)).chain(trace.patches.iter().map(|patch| ("Patched by", patch)));
    files.map(|(title, place)| row(title, Cell(ACCENT, place.clone()))).collect()
}

fn show(rows: &[Vec<Cell>]) -> Result {
    let mut page = Page::new(term::width());
    page.table(0, rows);
    term::show(page.text())
}
