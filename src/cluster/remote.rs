//! Another cluster, as one set of credentials reaches it: whether it answers, and which cluster it is.
//!
//! It is asked at the start, and afterwards only when a request or a watch has had trouble. So a cluster that works
//! gets no request from here, and one that is dead gets one at a time, however many syncs wait for it.

use std::sync::{Arc, Weak};
use std::time::Duration;

use futures::FutureExt;
use k8s_openapi::api::core::v1::Namespace;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::connection::SLOW;
use super::{Api, Backoff, Cluster, Connection, Credentials, Detail, Effect, Error, Inbox, Lane, Observer, Resource};
use super::{Rights, SharedTasks, dial};
use crate::api::ObjectRef;
use crate::net::Access;
use crate::plan::ClusterId;

/// A cluster that has answered before is lost once it has failed for this long. An API server restarts faster.
const GRACE: Duration = Duration::from_secs(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// The least time between two questions to a cluster that answers.
const REST: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub enum Contact {
    /// No answer has come yet.
    Pending,
    /// The handle is a new one after each loss, and whenever the cluster or our rights in it have changed.
    Made(Arc<Cluster>, ClusterId),
    /// The reason quotes nothing of the credentials.
    Lost(Arc<str>),
}

/// The remote clusters in use. Equal credentials share one, with its connections and watches.
pub struct Remotes {
    shard: Option<String>,
    observer: Option<Arc<dyn Observer>>,
    in_use: SharedTasks<(Credentials, Access), Remote>,
}

pub struct Remote {
    contact: watch::Receiver<Contact>,
    listeners: Listeners,
    _monitor: AbortOnDropHandle<()>,
}

type Listeners = Arc<Mutex<Vec<Weak<Inbox>>>>;

impl Remotes {
    pub fn new(shard: Option<&str>, observer: Option<Arc<dyn Observer>>) -> Self {
        Self { shard: shard.map(Into::into), observer, in_use: SharedTasks::default() }
    }

    /// It does not wait for the cluster. The error says what is wrong with the credentials, and quotes none of them.
    pub async fn open(&self, credentials: Credentials, access: Access) -> Result<Arc<Remote>, String> {
        dial::admit(&credentials.server, &access).await?;
        let key = (credentials, access);
        if let Some(remote) = self.in_use.get(&key) {
            return Ok(remote);
        }
        let (server, access) = (key.0.server.clone(), key.1.clone());
        let config = key.0.config().map_err(|_| "its server is not a valid URL")?;
        let dial = move |config| dial::client(config, &server, &access);
        let connection = Connection::to_remote(config, dial, self.observer.clone())
            .map_err(|_| "its authority, client certificate, key or server name is not valid")?;
        let start = || Remote::start(Api::new(connection), key.0.endpoint(), self.shard.clone());
        Ok(self.in_use.share(&key, start))
    }

    /// Forgets the credentials that are no longer in use.
    pub fn tidy(&self) {
        self.in_use.tidy();
    }
}

impl Remote {
    fn start(api: Api, endpoint: u64, shard: Option<String>) -> Self {
        let (publish, contact) = watch::channel(Contact::Pending);
        let listeners = Listeners::default();
        let monitor = Monitor { api, endpoint, shard, contact: publish, listeners: listeners.clone() };
        Self { contact, listeners, _monitor: AbortOnDropHandle::new(tokio::spawn(monitor.run())) }
    }

    pub fn contact(&self) -> Contact {
        self.contact.borrow().clone()
    }

    /// Waits until the first question has been answered or has failed.
    pub async fn tried(&self) {
        let _ = self.contact.clone().wait_for(|contact| !matches!(contact, Contact::Pending)).await;
    }

    /// Wakes the inbox's owner whenever the contact changes.
    pub fn listen(&self, inbox: &Arc<Inbox>) {
        let (mut listeners, inbox) = (self.listeners.lock(), Arc::downgrade(inbox));
        listeners.retain(|other| other.strong_count() > 0 && !other.ptr_eq(&inbox));
        listeners.push(inbox);
    }
}

struct Monitor {
    api: Api,
    endpoint: u64,
    shard: Option<String>,
    contact: watch::Sender<Contact>,
    listeners: Listeners,
}

impl Monitor {
    async fn run(self) {
        loop {
            self.ask_until_answered().await;
            sleep(REST).await;
            self.api.connection.doubts.notified().await;
        }
    }

    async fn ask_until_answered(&self) {
        let (began, mut backoff) = (Instant::now(), Backoff::default());
        loop {
            let known = self.contact.borrow().clone();
            match (self.ask().await, known) {
                (Ok((id, rights)), Contact::Made(cluster, known)) if id == known && rights == cluster.rights => return,
                (Ok((id, rights)), _) => {
                    let cluster = Cluster::with_rights(self.api.clone(), self.shard.as_deref(), rights);
                    return self.publish(Contact::Made(cluster, id));
                }
                (Err(_), Contact::Made(..)) if began.elapsed() < GRACE => {}
                // The first reason stands, since each new one would be a status write for every sync.
                (Err(_), Contact::Lost(_)) => {}
                (Err(why), _) => self.publish(Contact::Lost(why.into())),
            }
            sleep(backoff.pause(LONGEST_PAUSE)).await;
        }
    }

    async fn ask(&self) -> Result<(ClusterId, Rights), String> {
        let connection = &self.api.connection;
        // This question answers the doubts that have come so far.
        connection.doubts.notified().now_or_never();
        let api = self.api.with_own_share("contact").in_lane(Lane::Urgent);
        let questions = async {
            tokio::try_join!(
                cluster_uid(&api),
                may_watch(&api, "*", "*"),
                may_watch(&api, "storage.k8s.io", "storageclasses")
            )
        };
        let pool = connection.pool();
        let Ok(answers) = timeout(SLOW, questions).await else {
            connection.abandon(&pool);
            return Err(format!("its API server has not answered within {} s", SLOW.as_secs()));
        };
        let (uid, watches_all, watches_storage_classes) = answers.map_err(|error| explain(&error))?;
        Ok((ClusterId { uid, endpoint: self.endpoint }, Rights { watches_all, watches_storage_classes }))
    }

    fn publish(&self, contact: Contact) {
        self.contact.send_replace(contact);
        let listeners: Vec<_> = self.listeners.lock().iter().filter_map(Weak::upgrade).collect();
        listeners.iter().for_each(|inbox| inbox.wake());
    }
}

/// The uid of the namespace `kube-system`, which lasts as long as its cluster. `None` if it may not be read.
pub(super) async fn cluster_uid(api: &Api) -> Result<Option<String>, Error> {
    let (namespaces, id) = (Resource::of::<Namespace>(), ObjectRef::new("", "Namespace", "", "kube-system"));
    let uid = |namespace: Value| namespace["metadata"]["uid"].as_str().map(String::from);
    // The controller may list but not get, and a narrow role can grant `get` on this one name.
    match api.find(&namespaces, "", "kubernetes.io/metadata.name=kube-system", Detail::Metadata, uid).await {
        Err(error) if error.code == 403 => {}
        listed => return listed,
    }
    match api.get(&namespaces, &id).await {
        Err(error) if error.code == 403 => Ok(None),
        read => Ok(read?.and_then(uid)),
    }
}

/// In all namespaces. It is a dry run so that the cluster's audit log shows no write.
async fn may_watch(api: &Api, group: &str, plural: &str) -> Result<bool, Error> {
    api.review(json!({"verb": "watch", "group": group, "resource": plural}), Effect::DryRun).await
}

/// Whatever answers at that address is not known to be an API server, so its words are not passed on.
fn explain(error: &Error) -> String {
    match error.code {
        0 if error.message.contains("peer certificate") => {
            "its certificate is not from the Secret's authority, has expired, or is for another name".into()
        }
        0 => error.message.clone(),
        401 => "its API server does not accept the Secret's credentials; have they expired?".into(),
        code => format!("its server answers with status {code}"),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

    use axum::body::Body;
    use axum::response::IntoResponse;

    use super::*;
    use crate::cluster::scripted::scripted;

    #[tokio::test(start_paused = true)]
    async fn a_cluster_is_asked_nothing_while_it_works_and_is_lost_within_a_minute_of_going_silent() {
        let is_silent = Arc::new(AtomicBool::new(false));
        let (api, log) = scripted({
            let is_silent = is_silent.clone();
            move |url| {
                let pause = match (is_silent.load(Relaxed), url.contains("watch=true")) {
                    (true, _) => Duration::from_secs(1_000_000),
                    (false, true) => Duration::from_secs(30),
                    (false, false) => return r#"{"status": {"allowed": true}}"#.into_response(),
                };
                let body = futures::stream::once(sleep(pause).map(|()| Ok::<_, std::io::Error>("")));
                Body::from_stream(body).into_response()
            }
        });
        let remote = Remote::start(api, 0, None);
        remote.tried().await;
        let Contact::Made(cluster, _) = remote.contact() else { panic!("no contact") };
        cluster.autoscalers().cover(std::iter::empty()).tried().await;
        log.lock().clear();
        sleep(Duration::from_secs(300)).await;
        assert!(log.lock().len() >= 9 && log.lock().iter().all(|url| url.contains("watch=true")));

        is_silent.store(true, Relaxed);
        let mut contact = remote.contact.clone();
        // The watch that is open still ends in good order.
        let lost =
            timeout(Duration::from_secs(30 + 50), contact.wait_for(|it| matches!(it, Contact::Lost(_)))).await.is_ok();
        assert!(lost);
        is_silent.store(false, Relaxed);
        contact.changed().await.unwrap();
        assert!(matches!(remote.contact(), Contact::Made(again, _) if !Arc::ptr_eq(&again, &cluster)));
    }
}
