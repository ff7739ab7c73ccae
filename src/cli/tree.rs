//! `kusync tree`: the members of a sync, with their health and drift.

use std::collections::BTreeMap;

use futures::future::try_join_all;
use kube::ResourceExt;
use serde::Serialize;
use serde_json::Value;

use super::connect::Flags;
use super::output::Format;
use super::page::{Cell, Page};
use super::term::{self, BAD, FAINT, GOOD, NOTICE, STRONG};
use super::{Error, Result, status};
use crate::api::{KustomizationSync, ObjectRef, keys};
use crate::cluster::{self, Api, Catalog, Detail, Lookup, Resource, object_ref};
use crate::controller::destination::member_api;
use crate::plan::{Contents, count, has_our_entry};
use crate::plan::{Health, HealthChecks};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  kusync tree shop -n kusync-system")]
pub struct Args {
    /// The name of the sync or set
    name: String,
    /// Output format
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

#[derive(Serialize)]
struct Member {
    #[serde(flatten)]
    object: ObjectRef,
    health: State,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<String>,
    drifted: bool,
    held: bool,
}

#[derive(Clone, Copy, Debug, Serialize)]
enum State {
    Healthy,
    Progressing,
    Failed,
    Missing,
}

pub async fn run(args: Args, flags: Flags) -> Result {
    let connection = flags.connect().await?;
    let sync = connection.get(&args.name).await?;
    let api = member_api(&connection.objects(), &sync).await?;
    let members = members(&api, &Catalog::fetch(&api).await?, &sync).await?;
    match args.output {
        Some(format) => format.print(&serde_json::json!({"members": members})),
        None => term::show(draw(&sync, &members).text()),
    }
}

async fn members(api: &Api, catalog: &Catalog, sync: &KustomizationSync) -> Result<Vec<Member>> {
    let checks = HealthChecks::compile(&sync.spec.health_checks).map_err(Error::new)?;
    let contents = Contents::from_annotations(sync.annotations());
    let lists = contents.kinds.iter().map(async |(kind, group)| {
        let listed = match catalog.find(group, kind, None) {
            Lookup::Served(resource) => list(api, &resource, sync, &checks).await,
            Lookup::Unknown => {
                Err(cluster::Error { code: 503, message: "its API does not answer".into(), causes: Vec::new() })
            }
            Lookup::Absent => Ok(Vec::new()),
        };
        match listed {
            Err(error) if matches!(error.code, 403 | 503) => {
                term::warn(format!("{kind} is left out: {error}"));
                Ok(Vec::new())
            }
            other => other,
        }
    });
    let mut members: Vec<_> = try_join_all(lists).await?.into_iter().flatten().collect();
    let status = sync.status.clone().unwrap_or_default();
    for gone in status.drift.iter().filter(|drift| drift.deleted) {
        if !members.iter().any(|member| member.object == gone.object) {
            members.push(Member {
                object: gone.object.clone(),
                health: State::Missing,
                message: None,
                drifted: true,
                held: false,
            });
        }
    }
    for member in &mut members {
        member.drifted = status.drift.iter().any(|drift| drift.object == member.object);
        member.held = status.held.iter().any(|held| held.object == member.object);
    }
    if status
        .objects
        .is_some_and(|counts| counts.drifted as usize > status.drift.len() || counts.held as usize > status.held.len())
    {
        term::warn("the status lists only the first drifted and held objects; `kusync diff` shows all");
    }
    members.sort_by(|a, b| {
        (&a.object.namespace, &a.object.kind, &a.object.name).cmp(&(
            &b.object.namespace,
            &b.object.kind,
            &b.object.name,
        ))
    });
    Ok(members)
}

async fn list(
    api: &Api,
    resource: &Resource,
    sync: &KustomizationSync,
    checks: &HealthChecks,
) -> Result<Vec<Member>, cluster::Error> {
    let selector = format!("{}={}", keys::PART_OF, sync.labels().get(keys::APPLYSET_ID).map_or("", String::as_str));
    let has_health = resource.has_health() || checks.covers(&resource.group, &resource.kind);
    let within = async |namespace: &str| {
        let mut members = Vec::new();
        let visit = |object: Value| {
            // Operators copy labels to their children, but not our entry in the managed fields.
            if has_our_entry(&object) {
                let health =
                    if has_health { checks.health(&resource.group, &resource.kind, &object) } else { Health::Current };
                members.push(member(object_ref(resource, &object), &health));
            }
            None::<()>
        };
        api.find(resource, namespace, &selector, if has_health { Detail::Whole } else { Detail::Metadata }, visit)
            .await?;
        Ok::<_, cluster::Error>(members)
    };
    match within("").await {
        Err(error) if error.lacks_rights() && resource.namespaced => {
            let mut namespaces = Contents::from_annotations(sync.annotations()).namespaces;
            namespaces.extend(sync.namespace());
            Ok(try_join_all(namespaces.iter().map(|namespace| within(namespace)))
                .await?
                .into_iter()
                .flatten()
                .collect())
        }
        everywhere => everywhere,
    }
}

fn member(object: ObjectRef, health: &Health) -> Member {
    let state = match health {
        Health::Current | Health::Dormant(_) => State::Healthy,
        Health::Failed(_) => State::Failed,
        _ => State::Progressing,
    };
    Member { object, health: state, message: health.message().map(String::from), drifted: false, held: false }
}

fn draw(sync: &KustomizationSync, members: &[Member]) -> Page {
    let mut page = Page::new(term::width());
    let revision =
        sync.status.as_ref().and_then(|status| status.short_revision.as_deref()).unwrap_or("nothing applied");
    let title = Cell(STRONG, format!("{}/{}", sync.namespace().unwrap_or_default(), sync.name_any()));
    page.table(
        0,
        &[vec![title, status::ready(sync), Cell(FAINT, format!("{revision}, {}", count(members.len(), "object")))]],
    );

    let mut groups: BTreeMap<&str, Vec<&Member>> = BTreeMap::new();
    members.iter().for_each(|member| groups.entry(&member.object.namespace).or_default().push(member));
    let mut rows = Vec::new();
    for ((namespace, members), (branch, trunk)) in groups.iter().zip(branches(groups.len())) {
        let title = if namespace.is_empty() { "cluster-wide".into() } else { format!("in {namespace}") };
        rows.push(vec![format!("{branch}{title}").into(), "".into()]);
        for (member, (twig, _)) in members.iter().zip(branches(members.len())) {
            rows.push(vec![
                format!("{trunk}{twig}{}/{}", member.object.kind, member.object.name).into(),
                verdict(member),
            ]);
        }
    }
    page.table(0, &rows);
    page
}

/// For each of `total` siblings, the lines to its left and those below it.
fn branches(total: usize) -> impl Iterator<Item = (&'static str, &'static str)> {
    (1..=total).map(move |position| if position == total { ("└─ ", "   ") } else { ("├─ ", "│  ") })
}

fn verdict(member: &Member) -> Cell {
    let style = match member.health {
        State::Failed | State::Missing => BAD,
        State::Healthy if !member.drifted && !member.held => GOOD,
        State::Healthy | State::Progressing => NOTICE,
    };
    let marks =
        [(member.drifted, ", drifted"), (member.held, ", held")].map(|(is, mark)| if is { mark } else { "" }).concat();
    let message = member.message.as_ref().map_or(String::new(), |message| format!(" ({message})"));
    Cell(style, format!("{:?}{message}{marks}", member.health))
}
