//! Handovers from Argo CD's real controllers, under a parent Application.

use kusync::api::keys;
use serde_json::{Value, json};

use crate::support::{ArgoCd, TestSync, World, config_map, eventually, eventually_eq};
use crate::{annotated, assert_no_trace_of_ours, import};

const OBJECTS: [&str; 3] = ["plain", "optioned", "swapped"];

#[test]
fn an_application_imported_without_its_files_reads_one_directory_and_fails_on_jsonnet() {
    let world = World::new();
    let mut application = ArgoCd::application("shop", &world.repo.url, "./shop", &world.name);
    application["spec"]["source"]["directory"].take();
    let file = world.cluster.dir.join(format!("{}.json", world.name));
    std::fs::write(&file, application.to_string()).unwrap();
    world.repo.write("shop/top.yaml", config_map("top", "one")).write("shop/below/a.yaml", config_map("below", "one"));
    world.repo.write("shop/main.jsonnet", "[]").commit();
    world.apply(import(&world, &["argocd", "-f", file.to_str().unwrap()]).remove(0));
    let sync = TestSync { name: "shop".into(), api: world.clone() };
    assert!(sync.wait_for_reason("Ready", "BuildFailed").contains("shop/main.jsonnet"));
    sync.wait_applied(&world.repo.remove("shop/main.jsonnet").commit());
    assert_eq!(["top", "below"].map(|name| world.exists("ConfigMap", name)), [true, false]);
}

#[test]
fn argo_cd_neither_writes_nor_deletes_what_was_adopted_and_takes_it_back() {
    let world = World::new();
    let argo = ArgoCd::start(&world.cluster);
    let application = |name, namespace| ArgoCd::application(name, &world.repo.url, name, namespace);
    let optioned = annotated(config_map("optioned", "one"), keys::ARGO_SYNC_OPTIONS, "ServerSideApply=true");
    world.repo.write("shop/plain.json", config_map("plain", "one")).write("shop/optioned.json", optioned);
    world.repo.write("blog/swapped.json", config_map("swapped", "one"));
    for name in ["shop", "blog"] {
        world.repo.write(&format!("root/{name}.json"), application(name, &world.name));
    }
    let commit = world.repo.commit();
    argo.api.apply(application("root", "argocd"));
    ["root", "shop", "blog"].iter().for_each(|name| argo.settle(name, &commit));
    let uids = || OBJECTS.map(|name| world.field("ConfigMap", name, "/metadata/uid"));
    let is_tracked = |name| !world.get("ConfigMap", name)["metadata"]["annotations"][keys::ARGO_TRACKING_ID].is_null();
    let before = uids();

    // The sync starts while Argo CD heals, and only the sync follows a commit or an edit.
    let manifest = import(&world, &["argocd", "shop", "-n", "argocd"]).remove(0);
    let sync = TestSync { name: "shop".into(), api: world.clone() };
    world.apply(manifest.clone());
    sync.wait_applied(&commit);
    world.patch("ConfigMap", "plain", json!({"data": {"key": "edited"}}));
    eventually_eq("the correction", "one", || world.field("ConfigMap", "plain", "/data/key"));
    sync.patch(json!({"suspend": true}));
    sync.wait_for_reason("Ready", "Suspended");
    let commit = world.repo.write("shop/plain.json", config_map("plain", "two")).commit();
    argo.settle("shop", &commit);
    assert_eq!(world.field("ConfigMap", "plain", "/data/key"), "one");
    assert!(!is_tracked("plain") && !is_tracked("optioned"));

    sync.delete();
    argo.settle("shop", &commit);
    assert_eq!(world.field("ConfigMap", "plain", "/data/key"), "two");
    for name in ["plain", "optioned"] {
        assert!(is_tracked(name));
        assert_no_trace_of_ours(&world.get("ConfigMap", name));
    }

    // One commit removes an Application that cascades, and swaps another for what import gives.
    world.apply(manifest);
    sync.wait_applied(&commit);
    let items: Value = import(&world, &["argocd", "blog", "-n", "argocd"]).into();
    world.repo.write("root/blog.json", json!({"apiVersion": "v1", "kind": "List", "items": items}));
    let commit = world.repo.remove("root/shop.json").commit();
    argo.settle("root", &commit);
    eventually("the Application to go", || !argo.api.exists("Application", "shop"));
    TestSync { name: "blog".into(), api: world.clone() }.wait_applied(&commit);
    argo.settle("root", &world.repo.write("root/blog.json", &items[0]).commit());
    assert!(!argo.api.exists("Application", "blog"));
    assert_eq!(uids(), before);
}
