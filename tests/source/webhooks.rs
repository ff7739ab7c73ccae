//! The webhook endpoint by itself. Signatures are made by `openssl`.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::Command;
use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use kusync::server::webhook::{Hooks, router};
use serde_json::json;
use tokio::runtime::Runtime;

use crate::support::{Gitea, eventually, http, run, tool};

const BODY: &str = r#"{"ref":"refs/heads/main"}"#;

/// The HMAC-SHA256 of `message`, in hex.
pub fn sign(key: &str, message: &str) -> String {
    let mut openssl = Command::new("sh");
    openssl.args(["-c", r#"printf %s "$2" | "$0" mac -digest SHA256 -macopt "key:$1" HMAC"#]);
    run(openssl.arg(tool("openssl")).args([key, message])).trim().to_lowercase()
}

/// Knows the one sync `team/app`.
struct OneSync {
    token: String,
    triggers: Mutex<usize>,
}

impl Hooks for OneSync {
    async fn token(&self, namespace: &str, name: &str) -> Option<Vec<u8>> {
        ((namespace, name) == ("team", "app")).then(|| self.token.clone().into())
    }

    fn trigger(&self, _namespace: &str, _name: &str) {
        *self.triggers.lock().unwrap() += 1;
    }
}

struct Endpoint {
    address: String,
    sync: Arc<OneSync>,
    _runtime: Runtime,
}

impl Endpoint {
    fn with_token(token: &str) -> Self {
        let runtime = Runtime::new().unwrap();
        let sync = Arc::new(OneSync { token: token.into(), triggers: Mutex::default() });
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap().to_string();
        runtime.spawn(axum::serve(listener, router(sync.clone())).into_future());
        Self { address, sync, _runtime: runtime }
    }

    fn post(&self, sync: &str, headers: &[(&str, &str)], body: &str) -> (u16, String) {
        let triggers = || *self.sync.triggers.lock().unwrap();
        let before = triggers();
        let answer = http("POST", &format!("http://{}/hook/{sync}", self.address), headers, body.as_bytes());
        assert_eq!(triggers() - before, usize::from(answer.0 == 202));
        answer
    }
}

fn proofs(token: &str) -> [(&'static str, String); 9] {
    let digest = sign(token, BODY);
    [
        ("X-Hub-Signature-256", format!("sha256={digest}")),
        ("X-Gitea-Signature", digest.clone()),
        ("X-Forgejo-Signature", digest.clone()),
        ("X-Hub-Signature", format!("sha256={digest}")),
        ("X-Signature", format!("sha256={digest}")),
        ("X-Gitlab-Token", token.into()),
        ("Authorization", format!("Bearer {token}")),
        ("Authorization", format!("Basic {}", BASE64_STANDARD.encode(format!("anyone:{token}")))),
        ("Authorization", format!("basic {}", BASE64_STANDARD.encode(format!("{token}:")))),
    ]
}

#[test]
fn each_providers_proof_is_accepted_with_the_right_token_only() {
    let endpoint = Endpoint::with_token("right\n");
    for (token, code) in [("right", 202), ("wrong", 401), ("righ", 401)] {
        for (name, value) in proofs(token) {
            assert_eq!(endpoint.post("team/app", &[(name, &value)], BODY).0, code, "{name} with {token}");
        }
    }
    let [(name, value), ..] = proofs("right");
    assert_eq!(endpoint.post("team/app", &[("X-Hub-Signature", "sha1=00"), (name, &value)], BODY).0, 202);
    assert_eq!(endpoint.post("team/app", &[(name, &value)], "{}").0, 401);
    assert_eq!(endpoint.post("team/app", &[(name, &value[..15])], BODY).0, 401);
    assert!(endpoint.post("team/app", &[], BODY).1.contains("no token or signature"));
}

#[test]
fn a_form_is_signed_whole_by_github_and_by_its_payload_by_gitea() {
    let endpoint = Endpoint::with_token("right");
    let payload = r#"{"message": "1 + 1 = 100% & é"}"#;
    let form = url::form_urlencoded::Serializer::new(String::new()).append_pair("payload", payload).finish();
    for (token, signed, code) in [("right", payload, 202), ("right", &form, 202), ("wrong", payload, 401)] {
        let digest = sign(token, signed);
        let headers = [("Content-Type", "application/x-www-form-urlencoded"), ("X-Gitea-Signature", &digest)];
        assert_eq!(endpoint.post("team/app", &headers, &form).0, code);
    }
}

#[test]
fn giteas_own_deliveries_are_accepted_as_a_form_and_with_basic_authentication() {
    let gitea = Gitea::shared();
    let owner = gitea.user("hooks");
    let repo = gitea.repo(&owner, "app");
    let basic = format!("Basic {}", BASE64_STANDARD.encode("gitea:right"));
    let endpoints = [("right", ""), ("", basic.as_str())].map(|(secret, authorization)| {
        let endpoint = Endpoint::with_token("right");
        let url = format!("http://{}/hook/team/app", endpoint.address);
        let config = json!({"url": url, "content_type": "form", "secret": secret});
        let hook = json!({"type": "gitea", "active": true, "config": config, "authorization_header": authorization});
        owner.api("POST", "/repos/hooks/app/hooks", hook);
        endpoint
    });
    repo.write("1 + 1 = 100% & é", "text").commit();
    repo.git(&["push"]);
    eventually("both deliveries", || endpoints.iter().all(|endpoint| *endpoint.sync.triggers.lock().unwrap() > 0));
}

#[test]
fn gitlabs_signing_token_is_accepted_while_the_delivery_is_recent() {
    let endpoint = Endpoint::with_token(&format!("whsec_{}", BASE64_STANDARD.encode("right")));
    let now = jiff::Timestamp::now().as_second();
    for (key, time, code) in [("right", now, 202), ("wrong", now, 401), ("right", now - 3600, 401)] {
        let digest = BASE64_STANDARD.encode(hex::decode(sign(key, &format!("7.{time}.{BODY}"))).unwrap());
        let (time, signature) = (time.to_string(), format!("v1,AAAA v1,{digest}"));
        let headers = [("webhook-id", "7"), ("webhook-timestamp", &time), ("webhook-signature", &signature)];
        assert_eq!(endpoint.post("team/app", &headers, BODY).0, code);
    }
}

#[test]
fn an_unknown_sync_looks_like_a_wrong_token_and_an_empty_token_opens_nothing() {
    let (endpoint, empty) = (Endpoint::with_token("right"), Endpoint::with_token("\n"));
    let wrong = endpoint.post("team/app", &[("X-Gitlab-Token", "wrong")], BODY);
    assert!(wrong.1.contains("the token or signature is wrong"));
    assert_eq!(endpoint.post("team/other", &[("X-Gitlab-Token", "right")], BODY), wrong);
    for (name, value) in proofs("") {
        assert_eq!(endpoint.post("team/other", &[(name, &value)], BODY).0, 401);
        assert_eq!(empty.post("team/app", &[(name, &value)], BODY).0, 401);
    }
}

#[test]
fn a_body_over_the_limit_is_refused_whether_or_not_its_length_is_announced() {
    let endpoint = Endpoint::with_token("right");
    let length = (25 << 20) + 1;
    let chunked = format!("Transfer-Encoding: chunked\r\n\r\n{length:x}\r\n{}", "x".repeat(length));
    for rest in [format!("Content-Length: {length}\r\n\r\n"), chunked] {
        let mut socket = TcpStream::connect(&endpoint.address).unwrap();
        write!(socket, "POST /hook/team/app HTTP/1.1\r\nHost: test\r\nX-Gitlab-Token: right\r\n{rest}").unwrap();
        let status = BufReader::new(socket).lines().next().unwrap().unwrap();
        assert!(status.contains("413"), "{status}");
    }
    assert_eq!(*endpoint.sync.triggers.lock().unwrap(), 0);
}
