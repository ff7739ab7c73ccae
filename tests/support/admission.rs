//! A real admission webhook on loopback, whose verdicts come from a closure.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fs, thread};

use base64::prelude::*;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

use super::{Api, World, eventually};

const KIND: &str = "MutatingWebhookConfiguration";
/// The name of the ConfigMap whose dry run shows whether the API server calls a webhook yet.
const PROBE: &str = "admission-probe";

/// One request that the API server asks about.
pub struct Review {
    /// `CREATE`, `UPDATE` or `DELETE`.
    pub operation: String,
    pub kind: String,
    pub name: String,
    /// With impersonation, the account that is impersonated.
    pub user: String,
    pub dry_run: bool,
    /// What is about to be stored; null for a deletion. Changes to it become the webhook's patch.
    pub object: Value,
    /// Null for a creation.
    pub old_object: Value,
}

/// `Err` denies the request with that message.
type Judge = dyn Fn(&mut Review) -> Result<(), String> + Send + Sync;

/// A webhook for the objects in one world's namespace. It is in force from its start until it is dropped.
///
/// ```ignore
/// let _webhook = Admission::start(&world, &["configmaps"], |review| {
///     if review.name == "bad" { Err("not this one".into()) } else { Ok(()) }
/// });
/// ```
pub struct Admission {
    name: String,
    api: Api,
    address: SocketAddr,
    stopped: Arc<AtomicBool>,
}

impl Admission {
    /// Calls `judge` for each write to the `resources`, which are plurals of any group.
    pub fn start(
        world: &World,
        resources: &[&str],
        judge: impl Fn(&mut Review) -> Result<(), String> + Send + Sync + 'static,
    ) -> Self {
        Self::register(world, resources, Arc::new(judge))
    }

    /// Denies every dry run on the `resources`, in the API server's words for a webhook that has side effects.
    pub fn refusing_dry_runs(world: &World, resources: &[&str]) -> Self {
        Self::start(
            world,
            resources,
            |review| if review.dry_run { Err("does not support dry run".into()) } else { Ok(()) },
        )
    }

    fn register(world: &World, resources: &[&str], judge: Arc<Judge>) -> Self {
        // The API server's own certificate is good for 127.0.0.1, which spares us a certificate generator.
        let read = |file| fs::read(world.cluster.dir.join("certs").join(file)).unwrap();
        let chain = read("apiserver.crt");
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let name = format!("{}-{}", world.name, address.port());
        let webhook = Self { name, api: Api::clone(world), address, stopped: Arc::default() };
        webhook.serve(listener, tls(&chain, &read("apiserver.key")), judge);

        let entry = |name: &str, resources: &[&str], labels: Value| {
            json!({
                "name": format!("{name}.example.com"),
                "clientConfig": {"url": format!("https://{address}/"), "caBundle": BASE64_STANDARD.encode(&chain)},
                "rules": [{
                    "operations": ["CREATE", "UPDATE", "DELETE"],
                    "apiGroups": ["*"],
                    "apiVersions": ["*"],
                    "resources": resources,
                    "scope": "Namespaced",
                }],
                "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": world.name}},
                "objectSelector": {"matchLabels": labels},
                "admissionReviewVersions": ["v1"],
                "sideEffects": "None",
                "timeoutSeconds": 30,
            })
        };
        world.apply(json!({
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": KIND,
            "metadata": {"name": webhook.name},
            "webhooks": [entry("probe", &["configmaps"], webhook.probe_labels()), entry("test", resources, json!({}))],
        }));
        eventually("the webhook to be in force", || webhook.is_called());
        webhook
    }

    fn serve(&self, listener: TcpListener, tls: Arc<ServerConfig>, judge: Arc<Judge>) {
        let stopped = self.stopped.clone();
        thread::spawn(move || {
            for socket in listener.incoming().flatten().take_while(|_| !stopped.load(Ordering::SeqCst)) {
                let (tls, judge) = (tls.clone(), judge.clone());
                thread::spawn(move || converse(socket, tls, &*judge));
            }
        });
    }

    fn probe_labels(&self) -> Value {
        json!({PROBE: self.address.port().to_string()})
    }

    fn is_called(&self) -> bool {
        let probe = json!({"metadata": {"name": PROBE, "labels": self.probe_labels()}});
        let path = format!("{}?dryRun=All", self.api.path("ConfigMap", ""));
        let answer = self.api.request("POST", &path, "application/json", &probe);
        answer.is_ok_and(|object| object["data"][self.address.port().to_string()].is_string())
    }
}

impl Drop for Admission {
    fn drop(&mut self) {
        if !thread::panicking() {
            self.api.delete(KIND, &self.name);
            eventually("the webhook to be gone", || !self.is_called());
        }
        self.stopped.store(true, Ordering::SeqCst);
        // A connection wakes the listening thread, which then ends.
        let _ = TcpStream::connect(self.address);
    }
}

/// For a server with this certificate chain and key.
pub fn tls(chain: &[u8], key: &[u8]) -> Arc<ServerConfig> {
    #[expect(deprecated, reason = "ring is the provider that the crate links")]
    let provider = rustls::crypto::ring::default_provider();
    let chain = CertificateDer::pem_slice_iter(chain).map(Result::unwrap).collect();
    let builder = ServerConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions().unwrap();
    builder.with_no_client_auth().with_single_cert(chain, PrivateKeyDer::from_pem_slice(key).unwrap()).unwrap().into()
}

/// Answers the requests of one connection. The API server always sends a `Content-Length`.
fn converse(socket: TcpStream, tls: Arc<ServerConfig>, judge: &Judge) -> io::Result<()> {
    socket.set_nodelay(true)?;
    let port = socket.local_addr()?.port();
    let mut stream = BufReader::new(StreamOwned::new(ServerConnection::new(tls).unwrap(), socket));
    loop {
        let head: Vec<_> = stream.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let Some(length) = head.iter().find_map(|line| line.strip_prefix("Content-Length: ")) else { return Ok(()) };
        let mut body = vec![0; length.parse().unwrap()];
        stream.read_exact(&mut body)?;
        let response = respond(&serde_json::from_slice::<Value>(&body)?["request"], port, judge);
        let body = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response});
        let body = body.to_string();
        let head = format!("HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: {}", body.len());
        stream.get_mut().write_all(format!("{head}\r\n\r\n{body}").as_bytes())?;
        stream.get_mut().flush()?;
    }
}

fn respond(request: &Value, port: u16, judge: &Judge) -> Value {
    let text = |pointer| request.pointer(pointer).and_then(Value::as_str).unwrap_or_default().to_owned();
    let mut review = Review {
        operation: text("/operation"),
        kind: text("/kind/kind"),
        name: text("/name"),
        user: text("/userInfo/username"),
        dry_run: request["dryRun"] == true,
        object: request["object"].clone(),
        old_object: request["oldObject"].clone(),
    };
    if review.name == PROBE {
        review.object["data"][port.to_string()] = "called".into();
    } else if let Err(message) = judge(&mut review) {
        return json!({"uid": request["uid"], "allowed": false, "status": {"code": 400, "message": message}});
    }
    let patch = json_patch::diff(&request["object"], &review.object);
    if patch.0.is_empty() {
        return json!({"uid": request["uid"], "allowed": true});
    }
    let patch = BASE64_STANDARD.encode(patch.to_string());
    json!({"uid": request["uid"], "allowed": true, "patchType": "JSONPatch", "patch": patch})
}
