//! A real control plane and git server, run by `hack/cluster.py`.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::ops::Deref;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Api, Mark, Process, Repo, Request, audit, eventually, root, tool};

/// Where the shipped manifests put the controller, and so where its ledgers and Leases are.
pub const SYSTEM_NAMESPACE: &str = "kusync-system";

/// What a private cluster has. The default is what the shared one has.
#[derive(Clone, Debug)]
pub struct ClusterOptions {
    pub controller_manager: bool,
    pub audit: bool,
    /// Let etcd wait for the disk.
    pub fsync: bool,
    /// Install the CRD and the shipped RBAC.
    pub install: bool,
    pub apiserver_args: Vec<String>,
}

impl Default for ClusterOptions {
    fn default() -> Self {
        Self { controller_manager: true, audit: true, fsync: false, install: true, apiserver_args: Vec::new() }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Endpoints {
    number: usize,
    dir: PathBuf,
    server: String,
    ca: PathBuf,
    token: String,
    admin_token: String,
    git_url: String,
    git_root: PathBuf,
}

/// Dereferences to an administrator's [`Api`] in the namespace `default`.
pub struct Cluster {
    api: Api,
    /// Removed with the cluster.
    pub dir: PathBuf,
    git_url: String,
    git_root: PathBuf,
    /// The supervisor's process group, which it kills when this process ends, however it ends.
    group: i32,
    supervisor: Arc<Mutex<Supervisor>>,
    /// Which of the supervisor's clusters this is.
    number: usize,
    ca: PathBuf,
}

/// The running `hack/cluster.py`.
struct Supervisor {
    child: Child,
    answers: BufReader<ChildStdout>,
}

impl Supervisor {
    fn answer(&mut self) -> String {
        (&mut self.answers).lines().next().expect("hack/cluster.py answers").unwrap()
    }

    fn order(&mut self, order: &str) -> String {
        writeln!(self.child.stdin.as_mut().unwrap(), "{order}").unwrap();
        self.answer()
    }
}

impl Cluster {
    /// The cluster that the tests of one binary share.
    pub fn shared() -> Arc<Self> {
        static SHARED: LazyLock<Arc<Cluster>> = LazyLock::new(|| Cluster::private(ClusterOptions::default()));
        SHARED.clone()
    }

    /// A cluster of one's own, which takes some seconds to start.
    pub fn private(options: ClusterOptions) -> Arc<Self> {
        tool("kube-apiserver");
        let flags = [
            ("--controller-manager", options.controller_manager),
            ("--audit", options.audit),
            ("--fsync", options.fsync),
        ];
        let mut child = Command::new("python3")
            .arg(root().join("hack/cluster.py"))
            .args(flags.iter().filter(|(_, on)| *on).map(|(flag, _)| flag))
            .args(["--kill-group", "--"])
            .args(&options.apiserver_args)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .process_group(0)
            .spawn()
            .expect("python3 starts");
        let mut supervisor = Supervisor { answers: BufReader::new(child.stdout.take().unwrap()), child };
        let cluster = Self::at(&supervisor.answer(), Arc::new(supervisor.into()));
        if options.install {
            cluster.install();
        }
        Arc::new(cluster)
    }

    /// One of the two other clusters that the tests of one binary share.
    pub fn remote(which: usize) -> Arc<Self> {
        static REMOTES: [OnceLock<Arc<Cluster>>; 2] = [const { OnceLock::new() }; 2];
        REMOTES[which].get_or_init(|| Self::shared().another()).clone()
    }

    /// A new cluster with the CRD and the shipped RBAC: an API server on this one's etcd, with no controller manager.
    pub fn another(&self) -> Arc<Self> {
        let endpoints = self.supervisor.lock().unwrap().order("add");
        let cluster = Self::at(&endpoints, self.supervisor.clone());
        cluster.install();
        Arc::new(cluster)
    }

    fn at(endpoints: &str, supervisor: Arc<Mutex<Supervisor>>) -> Self {
        let Endpoints { number, dir, server, ca, token, admin_token, git_url, git_root } =
            serde_json::from_str(endpoints).unwrap();
        let api = Api::new(server, ca.clone(), token, admin_token, dir.clone());
        let group = supervisor.lock().unwrap().child.id() as i32;
        Self { api, dir, git_url, git_root, group, supervisor, number, ca }
    }

    /// The authority of its certificate, in base64.
    pub fn authority(&self) -> String {
        BASE64_STANDARD.encode(fs::read(&self.ca).unwrap())
    }

    /// A kubeconfig that names no file, as a Secret must hold it.
    pub fn inline_kubeconfig(&self, token: &str) -> Value {
        let cluster = json!({"server": self.server, "certificate-authority-data": self.authority()});
        json!({
            "clusters": [{"name": "remote", "cluster": cluster}],
            "users": [{"name": "remote", "user": {"token": token}}],
            "contexts": [{"name": "remote", "context": {"cluster": "remote", "user": "remote"}}],
            "current-context": "remote",
        })
    }

    fn install(&self) {
        for crd in [kusync::api::crd(), kusync::api::set_crd()] {
            self.apply(serde_json::to_value(crd).unwrap());
        }
        for file in ["deploy/namespace.yaml", "deploy/rbac.yaml"] {
            self.apply_yaml(&fs::read_to_string(root().join(file)).unwrap());
        }
        let system = self.within(SYSTEM_NAMESPACE);
        system.list("KustomizationSync");
        system.list("KustomizationSyncSet");
        let own = json!({"verb": "create", "resource": "secrets", "namespace": SYSTEM_NAMESPACE});
        let everywhere = json!({"verb": "watch", "resource": "pods"});
        eventually("the RBAC to take effect", || {
            [&own, &everywhere].iter().all(|&attributes| system.allows("kusync-controller", attributes.clone()))
        });
    }

    /// Kills `etcd`, `kube-apiserver` or `kube-controller-manager`.
    pub fn stop(&self, part: &str) {
        self.order("stop", part);
    }

    /// Starts a part again, with its data and address, and waits until the API server is ready.
    pub fn start(&self, part: &str) {
        self.order("start", part);
    }

    pub fn restart(&self, part: &str) {
        self.stop(part);
        self.start(part);
    }

    /// Makes a part hang for good: its connections stay open, and nothing answers.
    pub fn pause(&self, part: &str) {
        self.order("pause", part);
    }

    fn order(&self, verb: &str, part: &str) {
        self.supervisor.lock().unwrap().order(&format!("{verb} {part} {}", self.number));
    }

    /// A new, empty repository on the git server.
    pub fn repo(&self, name: &str) -> Repo {
        Repo::init(self.git_root.join(format!("{name}.git")), format!("{}/{name}.git", self.git_url))
    }

    /// Starts a process that logs to `NAME.log` and cannot outlive the cluster.
    pub fn spawn(&self, name: &str, command: &mut Command) -> Process {
        Process::spawn(command.process_group(self.group), self.dir.join(format!("{name}.log")))
    }

    /// The end of the audit log.
    pub fn mark(&self) -> Mark {
        Mark::end_of(&self.dir.join("audit.log"))
    }

    /// What the programs under test have asked since the mark. Requests through an administrator's [`Api`], and those
    /// of the control plane, are left out.
    pub fn requests_since(&self, mark: Mark) -> Vec<Request> {
        audit::read(&self.dir.join("audit.log"), mark)
    }
}

impl Deref for Cluster {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        let _ = self.child.wait();
    }
}
