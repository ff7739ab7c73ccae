//! The clusters as the render of a chart sees them. It runs on a thread of its own, and waits for each answer.

use std::cell::{Cell, OnceCell, RefCell};
use std::sync::Arc;

use futures::future::BoxFuture;
use helm::{Capabilities, Lookup};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde_json::Value;
use tokio::runtime::Handle;

use super::followed::Followed;
use super::notes;
use crate::api::{KustomizationSync, ObjectRef};
use crate::cluster::{self, Api, ChartView, Cluster, Home, Resource};
use crate::engine::Failure;
use crate::engine::objects::binding_advice;
use crate::engine::releases::find_release;
use crate::plan::ReleaseId;
use crate::render::{Awaited, Error, Notes, Recorded, Site};

/// A sync's cluster, and the identity that it has there.
type Destination = (Arc<Cluster>, Api);

/// What a build needs if it turns out to be of a chart.
pub struct Surroundings {
    /// Where the notes are, if that is known.
    pub home: Option<Arc<Home>>,
    /// It is awaited only for a chart.
    pub destination: BoxFuture<'static, Result<Destination, Failure>>,
    pub has_applied: bool,
    pub stakes: Stakes,
}

/// What becomes of a build.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stakes {
    /// It is applied, so what it makes up is stored first.
    Applied,
    /// It is only looked at. Nothing is stored, and what may not be read is done without.
    Shown,
}

pub struct LiveSite<'a> {
    sync: &'a KustomizationSync,
    home: Option<Arc<Home>>,
    has_applied: bool,
    stakes: Stakes,
    reach: Cell<Option<BoxFuture<'static, Result<Destination, Failure>>>>,
    destination: OnceCell<Destination>,
    view: OnceCell<ChartView>,
    /// The resourceVersion at which the notes were read.
    version: Cell<Option<String>>,
    followed: RefCell<Followed>,
}

fn wait<T>(work: impl Future<Output = T>) -> T {
    Handle::current().block_on(work)
}

fn unavailable(failure: Failure) -> Error {
    Error::of_cluster(failure.message, failure.transient)
}

pub fn release_of(sync: &KustomizationSync) -> ReleaseId {
    ReleaseId { name: sync.release_name().into(), namespace: sync.release_namespace().into() }
}

impl<'a> LiveSite<'a> {
    pub fn new(sync: &'a KustomizationSync, surroundings: Surroundings) -> Self {
        let Surroundings { home, destination, has_applied, stakes } = surroundings;
        Self {
            sync,
            home,
            has_applied,
            stakes,
            reach: Cell::new(Some(destination)),
            destination: OnceCell::new(),
            view: OnceCell::new(),
            version: Cell::new(None),
            followed: RefCell::default(),
        }
    }

    /// Stores the notes, if the build is to be applied.
    pub fn keep(&self, notes: &Notes) -> Result<(), Failure> {
        let Some(home) = self.home.as_ref().filter(|_| self.stakes == Stakes::Applied) else { return Ok(()) };
        wait(notes::save(home, self.sync, notes, self.version.take()))
    }

    pub fn into_followed(self) -> Followed {
        Followed { cluster: self.destination.get().map(|(cluster, _)| cluster.clone()), ..self.followed.take() }
    }

    fn destination(&self) -> Result<&Destination, Error> {
        if let Some(reach) = self.reach.take() {
            let _ = self.destination.set(wait(reach).map_err(unavailable)?);
        }
        self.destination.get().ok_or_else(|| Error::of_cluster("the cluster cannot be reached".into(), true))
    }

    /// Discovery is asked anew, since a chart may be waiting for a kind that has just been installed.
    fn view(&self) -> Result<&ChartView, Error> {
        if let Some(view) = self.view.get() {
            return Ok(view);
        }
        let (cluster, api) = self.destination()?;
        let catalog = wait(cluster.discovery.fresh());
        let catalog = catalog.map_err(|error| unavailable(Failure::request("discover the cluster's kinds", &error)))?;
        Ok(self.view.get_or_init(|| ChartView::new(api.clone(), catalog)))
    }

    fn explain(&self, lookup: &Lookup, error: &cluster::Error) -> Error {
        let id = ObjectRef::new("", &lookup.kind, &lookup.namespace, &lookup.name);
        let advice = match error.lacks_rights() && self.sync.spec.cluster.is_none() {
            true => format!(". {}", binding_advice(&self.sync.account(), &id, "admin")),
            false => String::new(),
        };
        Error::of_cluster(format!("cannot read {id}: {error}{advice}"), true)
    }

    /// A person who previews a sync may lack the rights of the controller.
    fn unless_shown<T>(&self, read: Result<Option<T>, Failure>) -> Result<Option<T>, Error> {
        read.or_else(|failure| if self.stakes == Stakes::Shown { Ok(None) } else { Err(unavailable(failure)) })
    }
}

impl Site for LiveSite<'_> {
    fn sync(&self) -> &KustomizationSync {
        self.sync
    }

    fn has_applied(&self) -> bool {
        self.has_applied
    }

    fn notes(&self) -> Result<Option<Notes>, Error> {
        let Some(home) = self.home.as_ref().filter(|_| self.sync.metadata.uid.is_some()) else { return Ok(None) };
        let Some((notes, version)) = self.unless_shown(wait(notes::load(home, self.sync)))? else { return Ok(None) };
        self.version.set(Some(version));
        Ok(notes)
    }

    fn recorded(&self) -> Result<Option<Recorded>, Error> {
        let (cluster, api) = self.destination()?;
        let found = self.unless_shown(wait(find_release(cluster, api, &release_of(self.sync))))?;
        let record = found.map(|found| found.current);
        Ok(record.map(|record| Recorded { revision: record.labels.revision, chart_version: record.chart_version }))
    }

    fn capabilities(&self) -> Result<Capabilities, Error> {
        let unknown = |error| Error::of_cluster(format!("cannot read the cluster's version: {error}"), true);
        wait(self.view()?.capabilities()).map_err(unknown)
    }

    fn lookup(&self, lookup: &Lookup) -> Result<Option<Value>, Error> {
        wait(self.view()?.lookup(lookup)).map_err(|error| self.explain(lookup, &error))
    }

    fn live(&self, object: &Lookup) -> Result<Option<Value>, Error> {
        if object.name.is_empty() {
            return Ok(None);
        }
        match wait(self.view()?.lookup(object)) {
            Err(error) if error.lacks_rights() && self.stakes == Stakes::Shown => Ok(None),
            read => read.map_err(|error| self.explain(object, &error)),
        }
    }

    fn follow(&self, awaited: Awaited) {
        let mut followed = self.followed.borrow_mut();
        let located = match awaited {
            Awaited::Renewal(at) => {
                followed.renewal = Some(at);
                return;
            }
            Awaited::Object(lookup, version) => {
                let located = self.view.get().and_then(|view| view.locate(lookup).ok().flatten());
                located.map(|(resource, id)| (Resource::clone(&resource), id, version.map(Into::into)))
            }
            Awaited::Kinds => None,
        };
        // An object of a kind that is not served yet begins with its definition.
        followed.objects.push(located.unwrap_or_else(|| {
            let definitions = Resource::of::<CustomResourceDefinition>();
            let any = ObjectRef::new(&definitions.group, &definitions.kind, "", "");
            (definitions, any, None)
        }));
    }
}
