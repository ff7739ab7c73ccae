//! A watch in a task of its own, for as long as someone holds it.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use futures::stream::BoxStream;
use futures::{Stream, StreamExt};
use kube::core::{ApiResource, DynamicResourceScope, ObjectMeta};
use kube::runtime::watcher::{self, Event};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::{Detail, Resource};

const FIRST_RETRY: Duration = Duration::from_millis(200);
/// A restarted API server is noticed within this time.
const LONGEST_RETRY: Duration = Duration::from_secs(3);
/// A kind that is not served stays away for longer.
const LONGEST_RETRY_WHEN_UNSERVED: Duration = Duration::from_secs(15);

/// Whether a watch shows the cluster as it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Sight {
    /// Its first list has not arrived yet.
    Starting,
    Live,
    /// What it last showed may be out of date. The text says why, and quotes no object.
    Failing(Arc<str>),
}

/// A running watch. Dropping it ends the watch.
pub(super) struct WatchTask {
    progress: watch::Receiver<Progress>,
    _task: AbortOnDropHandle<()>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Progress {
    Started,
    Failed,
    Listed,
}

impl WatchTask {
    /// Watches a kind in all namespaces. `handle` gets each object once and keeps what it needs.
    pub fn start(
        client: &kube::Client,
        resource: &Resource,
        selector: &str,
        detail: Detail,
        mut handle: impl FnMut(Event<Value>) + Send + 'static,
    ) -> Self {
        let events = match detail {
            Detail::Whole => events::<false>(client, resource, selector),
            Detail::Metadata => events::<true>(client, resource, selector),
        };
        let (announce, progress) = watch::channel(Progress::Started);
        let (kind, announce_failure) = (resource.kind.clone(), announce.clone());
        let report = move |status| {
            tracing::debug!(kind, status, "watch interrupted");
            announce_failure.send_modify(|progress| *progress = Progress::Failed.max(*progress));
        };
        let task = tokio::spawn(with_backoff(events, report).for_each(move |event| {
            let listed = matches!(event, Event::InitDone);
            handle(event);
            if listed {
                announce.send_replace(Progress::Listed);
            }
            std::future::ready(())
        }));
        Self { progress, _task: AbortOnDropHandle::new(task) }
    }

    pub fn sight(&self) -> Sight {
        match *self.progress.borrow() {
            Progress::Started => Sight::Starting,
            Progress::Failed => Sight::Failing("it cannot be listed".into()),
            Progress::Listed => Sight::Live,
        }
    }

    /// Waits until the first list has arrived or failed.
    pub async fn tried(&self) {
        let _ = self.progress.clone().wait_for(|progress| *progress >= Progress::Failed).await;
    }

    /// Waits until the first list has arrived.
    pub async fn listed(&self) {
        let _ = self.progress.clone().wait_for(|progress| *progress == Progress::Listed).await;
    }
}

/// Pauses after each error, which it reports with its HTTP status. kube's own backoff grows to a minute, for which
/// drift would go unseen after the API server has restarted.
pub fn with_backoff<K>(
    events: impl Stream<Item = watcher::Result<Event<K>>>,
    mut report: impl FnMut(Option<u16>),
) -> impl Stream<Item = Event<K>> {
    let mut next_pause = FIRST_RETRY;
    events.filter_map(move |event| {
        let pause = next_pause.mul_f64(0.5 + fastrand::f64() / 2.0);
        match &event {
            // It comes before every attempt to list, so it is no sign of recovery.
            Ok(Event::Init) => {}
            Ok(_) => next_pause = FIRST_RETRY,
            Err(error) => {
                let status = status_of(error);
                report(status);
                next_pause =
                    (next_pause * 2).min(if status == Some(404) { LONGEST_RETRY_WHEN_UNSERVED } else { LONGEST_RETRY });
            }
        }
        let event = event.ok();
        async move {
            if event.is_none() {
                tokio::time::sleep(pause).await;
            }
            event
        }
    })
}

/// Only the status of an error is logged: a decoding error can quote a Secret's annotations.
fn status_of(error: &watcher::Error) -> Option<u16> {
    match error {
        watcher::Error::WatchError(status)
        | watcher::Error::InitialListFailed(kube::Error::Api(status))
        | watcher::Error::WatchStartFailed(kube::Error::Api(status)) => Some(status.code),
        _ => None,
    }
}

fn events<const METADATA: bool>(
    client: &kube::Client,
    resource: &Resource,
    selector: &str,
) -> BoxStream<'static, watcher::Result<Event<Value>>> {
    let target = ApiResource {
        group: resource.group.clone(),
        version: resource.version.clone(),
        api_version: resource.api_version(),
        kind: resource.kind.clone(),
        plural: resource.plural.clone(),
    };
    // One definition can be a megabyte of schema.
    let page_size = if resource.is("apiextensions.k8s.io", "CustomResourceDefinition") { 20 } else { 250 };
    let config = watcher::Config::default().labels(selector).page_size(page_size);
    watcher::watcher(kube::Api::<Unparsed<METADATA>>::all_with(client.clone(), &target), config)
        .map(|event| {
            Ok(match event? {
                Event::Init => Event::Init,
                Event::InitApply(object) => Event::InitApply(object.parse()),
                Event::InitDone => Event::InitDone,
                Event::Apply(object) => Event::Apply(object.parse()),
                Event::Delete(object) => Event::Delete(object.parse()),
            })
        })
        .boxed()
}

/// An object as text. A page of a list takes a tenth of the memory this way.
#[derive(Clone, Debug)]
struct Unparsed<const METADATA: bool> {
    /// Holds the resourceVersion alone, which is all that the watcher reads.
    metadata: ObjectMeta,
    text: Box<RawValue>,
}

impl<const METADATA: bool> Unparsed<METADATA> {
    fn parse(&self) -> Value {
        serde_json::from_str(self.text.get()).unwrap_or_default()
    }
}

impl<'de, const METADATA: bool> Deserialize<'de> for Unparsed<METADATA> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Object {
            metadata: Metadata,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Metadata {
            resource_version: Option<String>,
        }
        let text = Box::<RawValue>::deserialize(deserializer)?;
        let object: Object = serde_json::from_str(text.get()).map_err(serde::de::Error::custom)?;
        Ok(Self {
            metadata: ObjectMeta { resource_version: object.metadata.resource_version, ..ObjectMeta::default() },
            text,
        })
    }
}

impl<const METADATA: bool> kube::Resource for Unparsed<METADATA> {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        resource.kind.as_str().into()
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        resource.group.as_str().into()
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        resource.version.as_str().into()
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        resource.plural.as_str().into()
    }

    fn metadata_api() -> bool {
        METADATA
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
