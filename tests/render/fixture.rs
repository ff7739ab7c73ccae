//! Rendering a repository in process, as the controller does.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use kusync::api::KustomizationSyncSpec;
use kusync::render::{self, Data, Error, Helm, Inputs, Job, Render, Tree};
use kusync::source::{Config, Credentials, Limits, Policy, Reference, Request, Snapshot, Sources};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Cluster, Repo};

/// A repository on the git server, and what a render of it is given.
pub struct Fixture {
    pub repo: Repo,
    pub sources: Sources,
    pub credentials: Credentials,
    pub helm: Option<Helm>,
    pub decryption: Option<Data>,
    pub from: Vec<Option<Data>>,
    pub scratch: TempDir,
}

pub fn repo() -> Repo {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    Cluster::shared().repo(&format!("render-{}", COUNT.fetch_add(1, Ordering::Relaxed)))
}

pub fn data(entries: &[(&str, &str)]) -> Option<Data> {
    Some(entries.iter().map(|&(key, value)| (key.into(), value.into())).collect())
}

pub fn objects(render: &Render) -> Vec<Value> {
    render.objects.iter().map(|object| serde_json::from_str(&object.json).unwrap()).collect()
}

pub fn names(render: &Render) -> Vec<String> {
    objects(render).iter().map(|object| object["metadata"]["name"].as_str().unwrap().into()).collect()
}

#[track_caller]
pub fn assert_contains(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(text.contains(part), "no `{part}` in: {text}");
    }
}

impl Fixture {
    pub fn new() -> Self {
        Self::allowing(&[])
    }

    pub fn allowing(hosts: &[&str]) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let policy = Policy::controller(hosts.iter().map(|&host| host.into()).collect());
        let config = Config { cache_dir: scratch.path().join("git"), policy, limits: Limits::default() };
        let sources = Sources::open(config).unwrap();
        let credentials = Credentials::default();
        Self { repo: repo(), sources, credentials, helm: None, decryption: None, from: Vec::new(), scratch }
    }

    pub fn fetch(&self, request: &Request) -> Snapshot {
        self.sources.fetch(request, Duration::from_secs(120)).unwrap()
    }

    /// Commits what has been written, and fetches it.
    pub fn snapshot(&self) -> Snapshot {
        self.repo.commit();
        let (url, credentials) = (self.repo.url.clone(), Credentials::default());
        self.fetch(&Request { url, reference: Reference::Head, credentials, submodules: true, ..Request::default() })
    }

    /// Renders the work tree as a new commit. `spec` needs no source.
    pub fn render(&self, spec: Value) -> Result<Render, Error> {
        self.render_tree(spec, Tree::Commit(&self.snapshot()))
    }

    /// Renders the work tree itself, which is quicker.
    pub fn render_files(&self, spec: Value) -> Result<Render, Error> {
        self.render_tree(spec, Tree::Directory(&self.repo.dir))
    }

    pub fn render_tree(&self, spec: Value, tree: Tree) -> Result<Render, Error> {
        let mut merged = json!({"source": {"url": self.repo.url}});
        json_patch::merge(&mut merged, &spec);
        let spec: KustomizationSyncSpec = serde_json::from_value(merged).unwrap();
        let inputs = Inputs::new(&spec, self.decryption.as_ref(), &self.from)?;
        let Self { sources, credentials, helm, .. } = self;
        render::render(&Job {
            on_remote: &|| (),
            name: "shop",
            spec: &spec,
            tree,
            inputs: &inputs,
            sources,
            access: &sources.network().trusted_access(),
            credentials,
            helm: helm.as_ref(),
            site: None,
        })
    }
}
