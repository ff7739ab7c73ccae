//! The real programs that renders are compared with, and a web server for them to fetch from.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex};

use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{KUSYNC, Repo, run, tool};

/// `PROGRAM build` in `dir`, with the pinned Helm and none of the user's caches or git configuration.
pub fn build(program: impl AsRef<Path>, dir: &Path) -> Command {
    let mut command = Command::new(program.as_ref());
    command.arg("build").current_dir(dir).env("GIT_CONFIG_GLOBAL", "/dev/null");
    command.env("XDG_CACHE_HOME", dir.join(".cache")).arg("--helm-command").arg(tool("helm"));
    command
}

/// Checks that `kusync build` prints what `kustomize build` does, and gives it. kustomize goes second, because it
/// leaves pulled charts in the tree.
#[track_caller]
pub fn assert_builds_as_kustomize(dir: &Path, args: &[&str]) -> String {
    let ours = run(build(KUSYNC, dir).args(args));
    assert_eq!(ours, run(build(tool("kustomize"), dir).args(args)), "with {args:?}");
    ours
}

pub fn documents(yaml: &str) -> Vec<Value> {
    serde_yaml::Deserializer::from_str(yaml).map(|document| Value::deserialize(document).unwrap()).collect()
}

/// A new age identity.
pub struct AgeKey {
    pub identity: String,
    pub recipient: String,
}

impl AgeKey {
    pub fn generate(args: &[&str]) -> Self {
        let identity = run(Command::new(tool("age-keygen")).args(args));
        let recipient = identity.lines().find_map(|line| line.strip_prefix("# public key: ")).unwrap().to_owned();
        Self { identity, recipient }
    }

    pub fn sops(&self, repo: &Repo) -> Command {
        let mut sops = Command::new(tool("sops"));
        sops.current_dir(&repo.dir).env_clear().env("HOME", &repo.dir).env("SOPS_AGE_KEY", &self.identity);
        sops
    }

    /// Writes a file and encrypts it in place.
    pub fn encrypt(&self, repo: &Repo, path: &str, content: impl AsRef<[u8]>, args: &[&str]) {
        fs::write(repo.dir.join(path), content).unwrap();
        run(self.sops(repo).args(["--encrypt", "--in-place", "--age", &self.recipient]).args(args).arg(path));
    }
}

/// Writes a chart whose one ConfigMap shows what Helm was told.
pub fn write_chart(dir: &Path, version: &str) {
    const TEMPLATE: &str = r#"apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-web
data:
  version: {{ .Chart.Version }}
  namespace: {{ .Release.Namespace | quote }}
  greeting: {{ .Values.greeting | quote }}
  values: {{ toJson .Values | quote }}
  kube: {{ .Capabilities.KubeVersion.Version }}
  widgets: "{{ .Capabilities.APIVersions.Has "example.com/v1" }}"
"#;
    let extra = |name: &str, annotations: Value| {
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "annotations": annotations}})
            .to_string()
    };
    for (path, content) in [
        ("Chart.yaml", format!("apiVersion: v2\nname: web\nversion: {version}\n")),
        ("values.yaml", "greeting: hello\n".into()),
        ("templates/config.yaml", TEMPLATE.into()),
        ("templates/hook.yaml", extra("hook", json!({"helm.sh/hook": "pre-install"}))),
        ("templates/test.yaml", extra("test", json!({"helm.sh/hook": "test"}))),
        ("crds/crd.yaml", extra("from-crds", json!({"a": "b"}))),
    ] {
        fs::create_dir_all(dir.join(path).parent().unwrap()).unwrap();
        fs::write(dir.join(path), content).unwrap();
    }
}

/// Serves a directory on loopback until the tests end.
pub struct WebServer {
    pub dir: TempDir,
    pub url: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl WebServer {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let server = Self { dir: tempfile::tempdir().unwrap(), url, requests: Arc::default() };
        let (dir, requests) = (server.dir.path().to_owned(), server.requests.clone());
        std::thread::spawn(move || listener.incoming().flatten().for_each(|stream| answer(stream, &dir, &requests)));
        server
    }

    /// A chart repository with these versions of the chart `web`.
    pub fn with_charts(versions: &[&str]) -> Self {
        let server = Self::start();
        for version in versions {
            write_chart(&server.dir.path().join("web"), version);
            server.helm(&["package", "web"]);
        }
        server.helm(&["repo", "index", "."]);
        server
    }

    pub fn helm(&self, args: &[&str]) {
        run(Command::new(tool("helm"))
            .args(args)
            .current_dir(self.dir.path())
            .env_clear()
            .env("HOME", self.dir.path()));
    }

    /// Serves `content`, and gives its URL.
    pub fn put(&self, name: &str, content: impl ToString) -> String {
        fs::write(self.dir.path().join(name), content.to_string()).unwrap();
        format!("{}/{name}", self.url)
    }

    /// The head of each request so far.
    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

fn answer(mut stream: TcpStream, dir: &Path, requests: &Mutex<Vec<String>>) {
    let lines = BufReader::new(&stream).lines().map_while(Result::ok);
    let head = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
    let file = fs::read(dir.join(head.split([' ', '?']).nth(1).unwrap_or_default().trim_start_matches('/')));
    requests.lock().unwrap().push(head);
    let (status, body) = file.map_or(("404 Not Found", Vec::new()), |body| ("200 OK", body));
    let head = format!("HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", body.len());
    let _ = stream.write_all(&[head.as_bytes(), &body].concat());
}
