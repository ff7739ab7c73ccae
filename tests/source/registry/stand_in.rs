//! A server for what Gitea cannot show: it answers as it is told to, and keeps note of what it is asked.

use std::collections::HashMap;
use std::io::Write;
use std::sync::{Arc, Mutex};

use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use flate2::Compression;
use flate2::write::GzEncoder;
use kusync::source::Digest;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

pub struct StandIn {
    /// `http://127.0.0.1:PORT`.
    pub url: String,
    state: Arc<Mutex<State>>,
    _runtime: Runtime,
}

#[derive(Default)]
struct State {
    /// By path and query, or by path alone.
    answers: HashMap<String, Answer>,
    /// The header that everything under `/v2/` needs, and the challenge for a request without it.
    guard: Option<(String, String)>,
    seen: Vec<Seen>,
}

#[derive(Clone)]
struct Answer {
    status: u16,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
}

#[derive(Debug)]
pub struct Seen {
    /// Such as `GET /index.yaml 304`.
    pub line: String,
    pub authorization: Option<String>,
}

impl StandIn {
    pub fn start() -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        let router =
            axum::Router::new().fallback(move |request| std::future::ready(shared.lock().unwrap().answer(&request)));
        runtime.spawn(axum::serve(listener, router).into_future());
        Self { url, state, _runtime: runtime }
    }

    /// The repository `shop` of this registry.
    pub fn repository(&self) -> String {
        format!("{}/shop", self.url.replace("http://", "oci://"))
    }

    pub fn answer(&self, target: &str, status: u16, headers: &[(&str, &str)], body: impl Into<Vec<u8>>) {
        let headers = headers.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        self.state.lock().unwrap().answers.insert(target.into(), Answer { status, headers, body: body.into() });
    }

    pub fn put(&self, target: &str, body: impl Into<Vec<u8>>) {
        self.answer(target, 200, &[], body);
    }

    pub fn guard(&self, authorization: &str, challenge: &str) {
        self.state.lock().unwrap().guard = Some((authorization.into(), challenge.into()));
    }

    /// Adds a blob to `shop`, and gives its descriptor.
    pub fn layer(&self, media_type: &str, content: &[u8]) -> Value {
        let digest = Digest::of(content);
        self.put(&format!("/v2/shop/blobs/{digest}"), content);
        json!({"mediaType": media_type, "digest": digest, "size": content.len()})
    }

    /// Adds a manifest to `shop`, and gives its descriptor.
    pub fn manifest(&self, tag: &str, layers: &[Value]) -> Value {
        let manifest = json!({"schemaVersion": 2, "layers": layers}).to_string();
        let digest = Digest::of(manifest.as_bytes()).to_string();
        for reference in [tag, &digest] {
            self.answer(
                &format!("/v2/shop/manifests/{reference}"),
                200,
                &[("docker-content-digest", &digest)],
                &*manifest,
            );
        }
        json!({"digest": digest, "size": manifest.len()})
    }

    /// Adds an artifact of one file, `a`, and gives the descriptor of its layer.
    pub fn artifact(&self, tag: &str, content: &str) -> Value {
        let mut layer = self.layer("text/plain", content.as_bytes());
        layer["annotations"] = json!({"org.opencontainers.image.title": "a"});
        self.manifest(tag, std::slice::from_ref(&layer));
        layer
    }

    /// The requests since the last call.
    pub fn take_seen(&self) -> Vec<Seen> {
        std::mem::take(&mut self.state.lock().unwrap().seen)
    }

    pub fn take_lines(&self) -> Vec<String> {
        self.take_seen().into_iter().map(|seen| seen.line).collect()
    }
}

impl State {
    fn answer(&mut self, request: &Request) -> Response {
        let header = |name| request.headers().get(name).map(|value| value.to_str().unwrap().to_owned());
        let target = request.uri().to_string();
        let authorization = header("authorization");
        let found = self.answers.get(&target).or(self.answers.get(request.uri().path())).cloned();
        let mut answer = found.unwrap_or(Answer { status: 404, headers: Vec::new(), body: Vec::new() });
        let conditions = [header("if-none-match"), header("if-modified-since")];
        if answer.headers.iter().any(|(_, value)| conditions.iter().flatten().any(|known| known == value)) {
            answer = Answer { status: 304, headers: Vec::new(), body: Vec::new() };
        }
        if let Some((needed, challenge)) = &self.guard
            && target.starts_with("/v2/")
            && authorization.as_ref() != Some(needed)
        {
            answer =
                Answer { status: 401, headers: vec![("www-authenticate".into(), challenge.clone())], body: Vec::new() };
        }
        self.seen.push(Seen { line: format!("{} {target} {}", request.method(), answer.status), authorization });
        let head = answer.headers.iter().fold(Response::builder(), |head, (name, value)| head.header(name, value));
        head.status(answer.status).body(Body::from(answer.body)).unwrap()
    }
}

pub fn gzip(content: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(content).unwrap();
    encoder.finish().unwrap()
}
