//! Kinds that a server behind an APIService keeps, by its own rules.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::{fs, thread};

use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

use crate::manifests::*;
use crate::steps::*;
use crate::support::{ClusterOptions, World, eventually, tls};

const VERSION: &str = "store.example.com/v1";

/// By name.
type Templates = Arc<Mutex<HashMap<String, Value>>>;

#[test]
fn an_aggregated_kind_is_created_in_its_stored_resource_and_never_over_another_sets_object() {
    let world = World::private(ClusterOptions { controller_manager: false, ..ClusterOptions::default() });
    let templates = serve(&world);
    let template = |name| object(VERSION, "Template", name).with(json!({"text": "git"}));
    let marks = json!({"uid": "theirs", "resourceVersion": "1", "labels": {"applyset.kubernetes.io/part-of": "other"}});
    let theirs = template("theirs").with(json!({"metadata": marks, "text": "theirs"}));
    templates.lock().unwrap().insert("theirs".into(), theirs.clone());
    world.controller.start();

    let sync = start(&world, json!({}), [template("ours")]);
    assert_eq!(templates.lock().unwrap()["ours"]["text"], "git");
    write(&world, ".", [template("theirs")]);
    push(&world, &sync);
    sync.wait_for_reason("Ready", "OwnedByAnother");
    assert_eq!(templates.lock().unwrap()["theirs"], theirs);
}

/// Registers a server that numbers each object's versions from 1, and refuses a resourceVersion on a create.
fn serve(world: &World) -> Templates {
    let read = |file| fs::read(world.cluster.dir.join("certs").join(file)).unwrap();
    let tls = tls(&read("apiserver.crt"), &read("apiserver.key"));
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let templates = Templates::default();
    let shared = templates.clone();
    thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let (tls, templates) = (tls.clone(), shared.clone());
            thread::spawn(move || converse(socket, tls, &templates));
        }
    });
    let place = json!({"type": "ExternalName", "externalName": "127.0.0.1"});
    world.apply(object("v1", "Service", "store").with(json!({"spec": place})));
    world.apply(object("apiregistration.k8s.io/v1", "APIService", "v1.store.example.com").with(json!({"spec": {
        "group": "store.example.com", "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 1,
        "service": {"namespace": world.name, "name": "store", "port": port}, "insecureSkipTLSVerify": true,
    }})));
    eventually("the server to be discovered", || {
        world
            .request("GET", "/apis", "application/json", &Value::Null)
            .unwrap()
            .to_string()
            .contains("processedtemplates")
    });
    templates
}

fn converse(socket: TcpStream, tls: Arc<ServerConfig>, templates: &Templates) -> io::Result<()> {
    let mut stream = BufReader::new(StreamOwned::new(ServerConnection::new(tls).unwrap(), socket));
    loop {
        let head: Vec<_> = stream.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let Some(request) = head.first() else { return Ok(()) };
        if request.contains("watch=") {
            stream.get_mut().write_all(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")?;
            stream.get_mut().flush()?;
            continue;
        }
        let length = head.iter().find_map(|line| line.strip_prefix("Content-Length: "));
        let mut body = vec![0; length.map_or(0, |length| length.parse().unwrap())];
        stream.read_exact(&mut body)?;
        let (code, body) = answer(request, serde_json::from_slice(&body).unwrap_or_default(), templates);
        let body = body.to_string();
        let head = format!("HTTP/1.1 {code} X\r\nContent-Type: application/json\r\nContent-Length: {}", body.len());
        stream.get_mut().write_all(format!("{head}\r\n\r\n{body}").as_bytes())?;
        stream.get_mut().flush()?;
    }
}

fn answer(request: &str, mut body: Value, templates: &Templates) -> (u16, Value) {
    let path = request.split([' ', '?']).nth(1).unwrap();
    let mut templates = templates.lock().unwrap();
    let refusal =
        |code, message| (code, json!({"kind": "Status", "apiVersion": "v1", "code": code, "message": message}));
    match path.rsplit('/').collect::<Vec<_>>().as_slice() {
        ["v1", "store.example.com", ..] => {
            let resource =
                |name, verbs: &[&str]| json!({"name": name, "kind": "Template", "namespaced": true, "verbs": verbs});
            let resources = [
                resource("processedtemplates", &["create"]),
                resource("templates", &["create", "delete", "get", "list", "patch", "watch"]),
            ];
            (
                200,
                json!({"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": VERSION, "resources": resources}),
            )
        }
        ["templates", ..] => {
            let items: Vec<_> = templates.values().collect();
            (
                200,
                json!({"kind": "TemplateList", "apiVersion": VERSION, "metadata": {"resourceVersion": "1"}, "items": items}),
            )
        }
        [name, "templates", ..] if request.starts_with("PATCH") => {
            if !templates.contains_key(*name) && !body["metadata"]["resourceVersion"].is_null() {
                return refusal(500, "a new object has no version yet");
            }
            body = body.with(json!({"metadata": {"uid": name, "resourceVersion": "1"}}));
            body["metadata"]["managedFields"] =
                json!([{"manager": "kusync", "operation": "Apply", "apiVersion": VERSION}]);
            if !request.contains("dryRun=") {
                templates.insert((*name).into(), body.clone());
            }
            (200, body)
        }
        [name, "templates", ..] => templates.get(*name).map_or(refusal(404, "absent"), |found| (200, found.clone())),
        _ => refusal(404, "page not found"),
    }
}
