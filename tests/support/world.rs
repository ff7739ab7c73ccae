//! Everything that one test needs, kept apart from the other tests on its cluster.

use std::ops::Deref;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use kusync::api::keys;
use serde_json::{Value, json};

use super::{Api, Cluster, ClusterOptions, Controller, Mark, Repo, Request, TestSync, eventually};

/// A namespace whose `kusync` account is cluster-admin, a git repository and a controller. It dereferences to an
/// administrator's [`Api`] in that namespace.
///
/// ```ignore
/// let world = World::new();
/// let commit = world.repo.write("settings.yaml", config_map("settings", "one")).commit();
/// world.sync(json!({})).wait_applied(&commit);
/// assert_eq!(world.field("ConfigMap", "settings", "/data/key"), "one");
/// ```
pub struct World {
    /// The name of the namespace and the shard. It is unique, so it also serves to name cluster-scoped objects.
    pub name: String,
    pub repo: Repo,
    pub controller: Controller,
    pub cluster: Arc<Cluster>,
    api: Api,
    shard: Option<String>,
    syncs: Mutex<Vec<TestSync>>,
}

impl World {
    /// On the shared cluster, with the controller running.
    #[expect(clippy::new_without_default, reason = "it starts processes")]
    pub fn new() -> Self {
        let world = Self::idle();
        world.controller.start();
        world
    }

    /// On the shared cluster, with the controller not started yet.
    pub fn idle() -> Self {
        let name = unique_name();
        Self::build(Cluster::shared(), name.clone(), Some(name))
    }

    /// On a cluster of its own, with an unsharded controller that is not started yet.
    pub fn private(options: ClusterOptions) -> Self {
        Self::build(Cluster::private(options), unique_name(), None)
    }

    /// A world of the same name on another cluster, with its controller not started yet.
    pub fn twin(&self, cluster: Arc<Cluster>) -> Self {
        Self::build(cluster, self.name.clone(), self.shard.clone())
    }

    /// Puts a kubeconfig for the `kusync` account of another world into a Secret here, and gives its token.
    pub fn register(&self, secret: &str, other: &Self) -> String {
        let token = other.token("kusync");
        self.secret(secret, &[("value", &other.cluster.inline_kubeconfig(&token).to_string())]);
        token
    }

    fn build(cluster: Arc<Cluster>, name: String, shard: Option<String>) -> Self {
        let api = namespace_with_account(&cluster, &name);
        api.apply(json!({
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "ClusterRoleBinding",
            "metadata": {"name": format!("test:{name}")},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
            "subjects": [{"kind": "ServiceAccount", "name": "kusync", "namespace": name}],
        }));
        eventually("the binding to take effect", || api.allows("kusync", json!({"verb": "*", "resource": "*"})));
        let controller = Controller::new(cluster.clone(), name.clone(), shard.as_deref());
        Self { repo: cluster.repo(&name), name, controller, cluster, api, shard, syncs: Mutex::default() }
    }

    /// The new namespace `NAME-SUFFIX`, whose `kusync` account has no rights.
    pub fn tenant(&self, suffix: &str) -> Api {
        namespace_with_account(&self.cluster, &format!("{}-{suffix}", self.name))
    }

    pub fn another_repo(&self, suffix: &str) -> Repo {
        self.cluster.repo(&format!("{}-{suffix}", self.name))
    }

    /// One more controller for the same syncs, not started yet.
    pub fn another_controller(&self) -> Controller {
        Controller::new(self.cluster.clone(), unique_name(), self.shard.as_deref())
    }

    /// The manifest of a sync for this world's controller. `spec` is a merge patch over: this world's repository,
    /// `interval: 1s` and `wait: false`.
    pub fn sync_manifest(&self, name: &str, spec: Value) -> Value {
        let mut merged = json!({"source": {"url": self.repo.url}, "interval": "1s", "wait": false});
        json_patch::merge(&mut merged, &spec);
        let labels = self.shard.as_ref().map_or(json!({}), |shard| json!({keys::SHARD: shard}));
        json!({
            "apiVersion": "kusync.dev/v1alpha1",
            "kind": "KustomizationSync",
            "metadata": {"name": name, "labels": labels},
            "spec": merged,
        })
    }

    /// Creates the sync `app`. See [`World::sync_manifest`].
    #[track_caller]
    pub fn sync(&self, spec: Value) -> TestSync {
        self.sync_named("app", spec)
    }

    #[track_caller]
    pub fn sync_named(&self, name: &str, spec: Value) -> TestSync {
        self.sync_in(self, name, spec)
    }

    /// Creates a sync in the namespace of `api`, as its identity.
    #[track_caller]
    pub fn sync_in(&self, api: &Api, name: &str, spec: Value) -> TestSync {
        api.apply(self.sync_manifest(name, spec));
        let sync = TestSync { name: name.into(), api: api.clone() };
        self.syncs.lock().unwrap().push(sync.clone());
        sync
    }

    /// A metric of one sync.
    #[track_caller]
    pub fn metric(&self, name: &str, sync: &TestSync) -> Option<f64> {
        self.controller.metric(name, &sync.labels())
    }

    /// The end of the audit log.
    pub fn mark(&self) -> Mark {
        self.cluster.mark()
    }

    /// What this world's controller has asked of the API server since the mark.
    pub fn requests_since(&self, mark: Mark) -> Vec<Request> {
        self.controller.requests_since(mark)
    }

    /// What it has written since the mark as a sync's account: members, but no status, event or ledger.
    pub fn member_writes_since(&self, mark: Mark) -> Vec<Request> {
        let mut requests = self.requests_since(mark);
        requests.retain(|request| request.is_write() && !request.impersonated.is_empty());
        requests
    }
}

/// The start of the test's name, and a number.
fn unique_name() -> String {
    static COUNT: AtomicUsize = AtomicUsize::new(1);
    let thread = std::thread::current();
    let test = thread.name().and_then(|path| path.rsplit("::").next()).unwrap_or("test");
    let stem: String = test.chars().take(24).map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).collect();
    format!("{}-{}", stem.trim_matches('-').to_lowercase(), COUNT.fetch_add(1, Ordering::Relaxed))
}

fn namespace_with_account(cluster: &Cluster, name: &str) -> Api {
    let api = cluster.within(name);
    api.apply(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}));
    api.apply(json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "kusync"}}));
    api
}

impl Deref for World {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            return;
        }
        for TestSync { name, api } in self.syncs.get_mut().into_iter().flatten() {
            if let Ok(sync) = api.request("GET", &api.path("KustomizationSync", name), "application/json", &Value::Null)
            {
                eprintln!("--- the status of {name}:\n{}", serde_yaml::to_string(&sync["status"]).unwrap_or_default());
            }
        }
    }
}
