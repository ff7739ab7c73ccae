//! Argo CD's real repo server and application controller, with their Redis, on loopback.

use std::fs;
use std::net::{TcpListener, TcpStream};

use serde_json::{Value, json};

use super::{Api, Cluster, Process, eventually, root, tool};

/// They stop when it is dropped. One cluster can have only one.
pub struct ArgoCd {
    /// In the namespace `argocd`.
    pub api: Api,
    _processes: [Process; 3],
}

impl ArgoCd {
    pub fn start(cluster: &Cluster) -> Self {
        let api = cluster.within("argocd");
        install(&api);
        let home = cluster.dir.join("argocd");
        fs::create_dir(&home).unwrap();
        let listeners = [(); 4].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [redis, repos, repo_metrics, metrics] = listeners.map(|listener| listener.local_addr().unwrap().port());
        let start = |name: &str, args: String| {
            let mut command = api.command(tool("argocd"));
            command.args(args.split(' ')).arg(format!("--redis=127.0.0.1:{redis}"));
            command.env("PATH", format!("{}:{}", root().join(".tools/bin").display(), std::env::var("PATH").unwrap()));
            command.envs([
                ("ARGOCD_BINARY_NAME", name),
                ("ARGOCD_FAKE_IN_CLUSTER", "true"),
                ("ARGOCD_GPG_ENABLED", "false"),
            ]);
            command.envs(["ARGOCD_TLS_DATA_PATH", "ARGOCD_SSH_DATA_PATH", "HOME", "TMPDIR"].map(|key| (key, &home)));
            cluster.spawn(name, &mut command)
        };
        let listens = |what, port| eventually(what, || TcpStream::connect(("127.0.0.1", port)).is_ok());

        let mut command = api.command(tool("redis-server"));
        command.args(["--bind", "127.0.0.1", "--port", &redis.to_string(), "--save", ""]).current_dir(&home);
        let cache = cluster.spawn("redis", &mut command);
        listens("Redis", redis);
        let addresses = format!("--address=127.0.0.1 --port={repos} --metrics-address=127.0.0.1");
        let server = start("argocd-repo-server", format!("{addresses} --metrics-port={repo_metrics} --disable-tls"));
        listens("Argo CD's repo server", repos);
        let args =
            format!("-n argocd --repo-server=127.0.0.1:{repos} --repo-server-plaintext --metrics-port={metrics}");
        let at_once = "--self-heal-timeout-seconds=0 --self-heal-backoff-timeout-seconds=0";
        let controller = start("argocd-application-controller", format!("{args} {at_once}"));
        Self { api, _processes: [controller, server, cache] }
    }

    /// An Application that prunes, heals and cascades.
    pub fn application(name: &str, url: &str, path: &str, namespace: &str) -> Value {
        json!({
            "apiVersion": "argoproj.io/v1alpha1",
            "kind": "Application",
            "metadata": {"name": name, "namespace": "argocd", "finalizers": ["resources-finalizer.argocd.argoproj.io"]},
            "spec": {
                "project": "default",
                "source": {"repoURL": url, "path": path, "targetRevision": "main", "directory": {"recurse": true}},
                "destination": {"server": "https://kubernetes.default.svc", "namespace": namespace},
                "syncPolicy": {
                    "automated": {"prune": true, "selfHeal": true},
                    // A deletion in the foreground would wait for the garbage collector to discover the new CRD.
                    "syncOptions": ["PrunePropagationPolicy=background"],
                },
            },
        })
    }

    /// Makes an Application look at git and the cluster until it has nothing left to do at `commit`.
    #[track_caller]
    pub fn settle(&self, name: &str, commit: &str) {
        const REFRESH: &str = "argocd.argoproj.io/refresh";
        eventually(&format!("the Application {name}"), || self.api.exists("Application", name));
        eventually(&format!("{name} to be in sync"), || {
            self.api.patch("Application", name, json!({"metadata": {"annotations": {REFRESH: "normal"}}}));
            let application = eventually(&format!("{name} to be refreshed"), || {
                let application = self.api.get("Application", name);
                let is_idle =
                    application["metadata"]["annotations"][REFRESH].is_null() && application["operation"].is_null();
                is_idle.then_some(application)
            });
            let sync = &application["status"]["sync"];
            sync["status"] == "Synced" && sync["revision"] == commit
        });
    }
}

fn install(api: &Api) {
    for (kind, plural) in [("Application", "applications"), ("AppProject", "appprojects")] {
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        api.apply(json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.argoproj.io")},
            "spec": {
                "group": "argoproj.io",
                "scope": "Namespaced",
                "names": {"kind": kind, "plural": plural},
                "versions": [{"name": "v1alpha1", "served": true, "storage": true, "schema": schema}],
            },
        }));
    }
    api.apply_yaml(
        "
apiVersion: v1
kind: Namespace
metadata: {name: argocd}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: argocd-cm, labels: {app.kubernetes.io/part-of: argocd}}
---
apiVersion: v1
kind: Secret
metadata: {name: argocd-secret, labels: {app.kubernetes.io/part-of: argocd}}
stringData: {server.secretkey: unused}
---
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata: {name: default}
spec:
  sourceRepos: ['*']
  destinations: [{server: '*', namespace: '*'}]
  clusterResourceWhitelist: [{group: '*', kind: '*'}]
",
    );
}
