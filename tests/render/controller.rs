//! The same features, from a sync in a real API server to the objects there.

use serde_json::{Value, json};

use crate::fixture::assert_contains;
use crate::support::{World, config_map, deployment, eventually_eq};
use crate::tools::{AgeKey, WebServer};

fn value(world: &World, name: &str) -> Value {
    world.find("ConfigMap", name).unwrap_or_default()["data"]["key"].take()
}

#[test]
fn the_overlay_in_the_spec_is_applied_and_follows_edits() {
    let world = World::new();
    let target = world.tenant("target");
    world.repo.write("extra/kustomization.yaml", "{kind: Component, commonAnnotations: {extra: added}}");
    let commit = world.repo.write("app/web.yaml", deployment("web", "nginx")).commit();
    let sync = world.sync(json!({
        "path": "app",
        "targetNamespace": target.namespace,
        "images": [{"name": "nginx", "newTag": "1.2"}],
        "labels": [{"pairs": {"team": "shop"}}],
        "components": ["../extra"],
        "patches": [{"target": {"kind": "Deployment"}, "patch": "- {op: replace, path: /spec/replicas, value: 0}"}],
    }));
    sync.wait_applied(&commit);
    const IMAGE: &str = "/spec/template/spec/containers/0/image";
    let fields = [IMAGE, "/metadata/labels/team", "/metadata/annotations/extra", "/spec/replicas"];
    assert_eq!(
        json!(fields.map(|field| target.field("Deployment", "web", field))),
        json!(["nginx:1.2", "shop", "added", 0])
    );

    sync.patch(json!({"images": [{"name": "nginx", "newTag": "1.3"}]}));
    sync.wait_applied(&commit);
    assert_eq!(target.field("Deployment", "web", IMAGE), "nginx:1.3");
}

#[test]
fn an_image_that_matches_nothing_gives_a_warning_event() {
    let world = World::new();
    let commit = world.repo.write("a.yaml", config_map("a", "one")).commit();
    let sync = world.sync(json!({"images": [{"name": "absent", "newTag": "1"}]}));
    sync.wait_applied(&commit);
    assert_contains(sync.wait_for_event("BuildWarning"), &["absent"]);
}

#[test]
fn a_change_to_a_variable_is_applied_without_a_commit_or_a_poll() {
    let world = World::new();
    let commit = world.repo.write("a.yaml", config_map("a", "${key}-${TOKEN:=none}-${INLINE}")).commit();
    world.apply(config_map("settings", "one"));
    let from =
        json!([{"kind": "ConfigMap", "name": "settings"}, {"kind": "Secret", "name": "tokens", "optional": true}]);
    world
        .sync(json!({"interval": "1h", "substitute": {"values": {"INLINE": "x"}, "from": from}}))
        .wait_applied(&commit);
    assert_eq!(value(&world, "a"), "one-none-x");

    world.apply(config_map("settings", "two"));
    eventually_eq("the ConfigMap's new value", "two-none-x", || value(&world, "a"));
    for token in ["first", "second"] {
        world.secret("tokens", &[("TOKEN", token)]);
        eventually_eq("the Secret's new value", format!("two-{token}-x"), || value(&world, "a"));
    }
}

#[test]
fn a_variable_that_goes_missing_changes_nothing_until_it_is_back() {
    let world = World::new();
    let commit = world.repo.write("a.yaml", config_map("a", "${TOKEN}")).commit();
    world.secret("tokens", &[("TOKEN", "first")]);
    let sync = world.sync(json!({"substitute": {"from": [{"kind": "Secret", "name": "tokens"}]}}));
    sync.wait_applied(&commit);
    world.patch("Secret", "tokens", json!({"data": {"TOKEN": null}}));
    assert_contains(&sync.wait_for("Ready", "False")["message"], &["variable TOKEN is not set"]);
    assert_eq!(value(&world, "a"), "first");
    world.secret("tokens", &[("TOKEN", "second")]);
    sync.wait_ready();
    assert_eq!(value(&world, "a"), "second");
}

#[test]
fn an_encrypted_secret_is_applied_once_its_key_is_there_and_never_leaks() {
    let world = World::idle();
    world.controller.env("RUST_LOG", "trace").start();
    let key = AgeKey::generate(&[]);
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\nstringData: {password: marker-password}\n";
    key.encrypt(&world.repo, "db.yaml", secret, &["--encrypted-regex", "^stringData$"]);
    let commit = world.repo.commit();
    world.secret("age", &[("age.agekey", &AgeKey::generate(&[]).identity)]);
    let sync = world.sync(json!({"decryption": {"secretRef": {"name": "age"}}}));
    assert_contains(&sync.wait_for("Ready", "False")["message"], &["db.yaml", "lacks the age key"]);
    assert!(!world.exists("Secret", "db"));

    world.secret("age", &[("age.agekey", &key.identity)]);
    sync.wait_applied(&commit);
    assert_eq!(world.field("Secret", "db", "/data/password"), "bWFya2VyLXBhc3N3b3Jk");

    // The API server's refusal of this one quotes the value.
    let service = "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: marker-value}}";
    key.encrypt(&world.repo, "web.yaml", service, &["--encrypted-regex", "^spec$"]);
    world.repo.commit();
    assert_contains(sync.wait_for_reason("Ready", "ApplyFailed"), &["spec.type", "***"]);
    let mut seen = sync.status().to_string();
    seen.extend([world.controller.log(), json!(sync.events()).to_string(), world.controller.get("/metrics").1]);
    for secret in ["marker-", "bWFya2VyL", "AGE-SECRET-KEY"] {
        assert_eq!(seen.lines().find(|line| line.contains(secret)), None);
    }
}

#[test]
fn a_remote_base_on_a_branch_is_polled() {
    let world = World::new();
    let library = world.another_repo("library");
    library.write("kustomization.yaml", "resources: [a.yaml]").write("a.yaml", config_map("a", "one")).commit();
    world.repo.write("kustomization.yaml", json!({"resources": [format!("{}?ref=next", library.url)]})).commit();
    let sync = world.sync(json!({}));
    assert_contains(&sync.wait_for("Ready", "False")["message"], &["next"]);

    library.git(&["switch", "--create", "next"]);
    eventually_eq("the new branch to be applied", "one", || value(&world, "a"));
    library.write("a.yaml", config_map("a", "two")).commit();
    eventually_eq("its next commit to be applied", "two", || value(&world, "a"));
}

#[test]
fn a_remote_file_is_read_again_on_request() {
    let (world, server) = (World::new(), WebServer::start());
    world.controller.args(&["--private-hosts=127.0.0.1"]).restart();
    let kustomization = json!({"resources": [server.put("a.yaml", config_map("a", "one"))]});
    let commit = world.repo.write("kustomization.yaml", kustomization).commit();
    let sync = world.sync(json!({}));
    sync.wait_applied(&commit);
    server.put("a.yaml", config_map("a", "two"));
    sync.reconcile();
    assert_eq!(value(&world, "a"), "two");
}

#[test]
fn a_chart_is_synced_unless_helm_is_turned_off() {
    let (world, server) = (World::new(), WebServer::with_charts(&["1.0.0"]));
    let chart =
        json!({"name": "web", "repo": server.url, "version": "1.0.0", "releaseName": "shop", "skipHooks": true});
    let commit = world.repo.write("kustomization.yaml", json!({"helmCharts": [chart]})).commit();
    world.controller.args(&["--enable-helm=false"]).restart();
    let sync = world.sync(json!({}));
    assert_contains(sync.wait_for_reason("Ready", "BuildFailed"), &["--enable-helm"]);
    assert!(server.requests().is_empty());

    world.controller.args(&["--enable-helm", "--private-hosts=127.0.0.1"]).restart();
    sync.wait_applied(&commit);
    assert_eq!(world.field("ConfigMap", "shop-web", "/data/greeting"), "hello");
}
