//! Syncs whose members are in another cluster. Each test has a namespace of the same name in every cluster.

use std::net::TcpListener;

use http::StatusCode;
use kusync::api::keys;
use serde_json::{Value, json};

use crate::support::{
    Api, Cluster, Mishap, Proxy, Request, TestSync, World, config_map, deployment, eventually, eventually_eq,
    kusync_binary, run,
};

/// A world whose syncs may dial loopback, and its twin in another cluster, which its Secret `prod` leads to.
fn hub_and_remote() -> (World, World) {
    let hub = World::idle();
    start(&hub);
    let remote = hub.twin(Cluster::remote(0));
    hub.register("prod", &remote);
    (hub, remote)
}

fn start(world: &World) {
    world.controller.args(&["--private-hosts", "127.0.0.1"]).start();
}

fn on(secret: &str, path: &str) -> Value {
    json!({"cluster": {"secretRef": {"name": secret}}, "path": path})
}

fn uid(api: &Api, name: &str) -> Value {
    api.get("ConfigMap", name)["metadata"]["uid"].take()
}

fn edit_is_reverted(api: &Api, name: &str) {
    let before = api.field("ConfigMap", name, "/data/key");
    api.patch_as("kubectl-edit", "ConfigMap", name, json!({"data": {"key": "edited"}}));
    eventually_eq("the edit to be reverted", before, || api.field("ConfigMap", name, "/data/key"));
}

/// Puts a kubeconfig into a Secret that reaches a cluster through a new proxy.
fn register_through_proxy(hub: &World, secret: &str, remote: &World, token: &str) -> Proxy {
    let proxy = Proxy::to_api_server(remote);
    let mut kubeconfig = remote.cluster.inline_kubeconfig(token);
    kubeconfig["clusters"][0]["cluster"] = json!({"server": proxy.url});
    hub.secret(secret, &[("value", &serde_yaml::to_string(&kubeconfig).unwrap())]);
    proxy
}

/// The token of a new account that may do anything in the remote world's namespace and in `other`, and nothing else.
fn limited_token(remote: &World, other: &Api) -> String {
    remote.apply(json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "limited"}}));
    for api in [remote, other] {
        api.apply(json!({
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "RoleBinding",
            "metadata": {"name": "limited"},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
            "subjects": [{"kind": "ServiceAccount", "name": "limited", "namespace": remote.name}],
        }));
        let rights = json!({"verb": "*", "resource": "*", "namespace": api.namespace});
        eventually("the binding to take effect", || remote.allows("limited", rights.clone()));
    }
    remote.token("limited")
}

fn in_namespace(mut object: Value, api: &Api) -> Value {
    object["metadata"]["namespace"] = api.namespace.as_str().into();
    object
}

fn message(sync: &TestSync) -> String {
    sync.condition("Synced")["message"].as_str().unwrap_or_default().into()
}

#[test]
fn members_in_another_cluster_are_applied_guarded_awaited_held_pruned_and_shown_by_the_commands() {
    let (hub, remote) = hub_and_remote();
    let claim = json!({
        "apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"},
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
    });
    hub.repo.write("settings.yaml", config_map("settings", "one")).write("old.yaml", config_map("old", "one"));
    let commit = hub.repo.write("web.yaml", deployment("web", "example.com/web:1")).write("data.yaml", claim).commit();
    let sync = hub.sync(on("prod", "."));
    sync.wait_applied(&commit);
    assert!(!hub.exists("ConfigMap", "settings"));
    edit_is_reverted(&remote, "settings");

    let commit = hub.repo.remove("old.yaml").remove("data.yaml").commit();
    sync.wait_applied(&commit);
    assert!(sync.wait_for_reason("PruneHeld", "ApprovalRequired").contains("PersistentVolumeClaim"));
    assert!(!remote.exists("ConfigMap", "old") && remote.exists("PersistentVolumeClaim", "data"));
    sync.wait_for("Healthy", "False");
    let generation = remote.field("Deployment", "web", "/metadata/generation");
    let rolled_out = json!({
        "observedGeneration": generation, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1,
        "conditions": [
            {"type": "Available", "status": "True"},
            {"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"},
        ],
    });
    remote.set_status("Deployment", "web", rolled_out);
    sync.wait_for("Healthy", "True");

    let kusync = |api: &Api, args: &[&str]| api.command(kusync_binary()).args(args).output().unwrap();
    assert!(run(hub.command(kusync_binary()).args(["tree", "app"])).contains("Deployment/web"));
    assert!(run(hub.command(kusync_binary()).args(["trace", "cm/settings"])).contains("settings.yaml"));
    let elsewhere = kusync(&remote, &["trace", "cm/settings"]);
    assert!(String::from_utf8_lossy(&elsewhere.stderr).contains("that cluster's --context"), "{elsewhere:?}");
    sync.patch(json!({"suspend": true}));
    sync.wait_for_reason("Ready", "Suspended");
    hub.repo.write("settings.yaml", config_map("settings", "two")).commit();
    let diff = kusync(&hub, &["diff", "app", "-o", "json"]);
    let changes = serde_json::from_slice::<Value>(&diff.stdout).expect("a report")["changes"].to_string();
    assert!(changes.contains("settings") && !changes.contains("Deployment"), "{diff:?}");
}

#[test]
fn equal_credentials_share_their_watches_and_a_rotation_writes_nothing() {
    let (hub, remote) = hub_and_remote();
    let old_token = remote.token("kusync");
    let old = register_through_proxy(&hub, "prod", &remote, &old_token);
    hub.secret("copy", &[("server", &old.url), ("config", &json!({"bearerToken": old_token}).to_string())]);
    let commit = hub.repo.write("a/a.yaml", config_map("a", "one")).write("b/b.yaml", config_map("b", "one")).commit();
    let syncs = [hub.sync_named("a", on("prod", "a")), hub.sync_named("b", on("copy", "b"))];
    for sync in &syncs {
        sync.wait_applied(&commit);
        sync.wait_for("Drifted", "False");
    }
    eventually_eq("one watch for ConfigMaps and one for autoscalers", 2, || old.open_watches());

    let (mark, token) = (remote.mark(), hub.register("prod", &remote));
    let config = json!({"bearerToken": token, "tlsClientConfig": {"caData": remote.cluster.authority()}});
    hub.secret("copy", &[("server", &remote.server), ("config", &config.to_string())]);
    eventually_eq("the old credentials to be let go", 0, || old.open_watches());
    syncs.iter().for_each(TestSync::reconcile);
    let credential = remote.with_token(&token).credential();
    let mut requests = remote.cluster.requests_since(mark);
    requests.retain(|request| request.credential == credential && request.resource != "selfsubjectreviews");
    assert!(!requests.is_empty() && !requests.iter().any(Request::is_write), "{requests:#?}");
    assert!(old.writes() > 0 && !message(&syncs[0]).contains("behind"));
    ["a", "b"].into_iter().for_each(|name| edit_is_reverted(&remote, name));
}

#[test]
fn a_chart_looks_things_up_in_its_cluster_and_follows_them_after_a_rotation() {
    let (hub, remote) = hub_and_remote();
    let old = register_through_proxy(&hub, "prod", &remote, &remote.token("kusync"));
    hub.apply(config_map("given", "at home"));
    remote.apply(config_map("given", "one"));
    let lookup = r#"{{ (lookup "v1" "ConfigMap" .Release.Namespace "given").data.key }}"#;
    let template = format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: seen\ndata:\n  key: {lookup}\n");
    hub.repo.write("shop/Chart.yaml", json!({"apiVersion": "v2", "name": "shop", "version": "1.0.0"}));
    let commit = hub.repo.write("shop/templates/seen.yaml", template).commit();
    hub.sync(on("prod", "shop")).wait_applied(&commit);
    assert_eq!(remote.field("ConfigMap", "seen", "/data/key"), "one");

    hub.register("prod", &remote);
    eventually_eq("the old credentials to be let go", 0, || old.open_watches());
    remote.apply(config_map("given", "two"));
    eventually_eq("the chart to follow", json!("two"), || remote.field("ConfigMap", "seen", "/data/key"));
}

#[test]
fn a_kubeconfig_that_is_limited_to_some_namespaces_watches_and_prunes_there_and_keeps_its_ledger_at_a_new_address() {
    let (hub, remote) = hub_and_remote();
    let (other, closed) = (remote.tenant("other"), remote.tenant("closed"));
    let token = limited_token(&remote, &other);
    hub.secret("prod", &[("value", &remote.cluster.inline_kubeconfig(&token).to_string())]);
    hub.repo.write("a.yaml", config_map("a", "one")).write("b.yaml", in_namespace(config_map("b", "one"), &other));
    let mut web = deployment("web", "example.com/web:1");
    web["spec"]["replicas"] = 2.into();
    let commit = hub.repo.write("web.yaml", web).commit();
    let (mark, sync) = (remote.mark(), hub.sync(on("prod", ".")));
    sync.wait_applied(&commit);
    sync.wait_for("Drifted", "False");
    edit_is_reverted(&remote, "a");
    edit_is_reverted(&other, "b");
    remote.patch_as("kubectl-edit", "Deployment", "web", json!({"spec": {"replicas": 5}}));
    eventually_eq("the replicas to be restored", json!(2), || remote.field("Deployment", "web", "/spec/replicas"));
    let is_ours = |request: &Request| request.user.ends_with(&format!("{}:limited", remote.name));
    let is_refused =
        |request: &Request| request.code == 403 && !["namespaces", "apiservices"].contains(&&*request.resource);
    assert!(!remote.cluster.requests_since(mark).iter().any(|request| is_ours(request) && is_refused(request)));

    let proxy = register_through_proxy(&hub, "prod", &remote, &token);
    eventually("the new address to be used", || proxy.open_watches() > 0);
    sync.wait_applied(&hub.repo.remove("b.yaml").commit());
    assert!(!other.exists("ConfigMap", "b") && !message(&sync).contains("behind"));

    hub.repo.write("c.yaml", in_namespace(config_map("c", "one"), &closed)).commit();
    assert!(sync.wait_for_reason("Ready", "Forbidden").contains("the user of the Secret prod"));
}

#[test]
fn pointing_a_sync_at_another_cluster_prunes_nothing_in_either_and_says_what_stayed() {
    let (hub, first) = hub_and_remote();
    let second = hub.twin(Cluster::remote(1));
    hub.repo.write("a/a.yaml", config_map("a", "one")).write("b/b.yaml", config_map("b", "one"));
    let (commit, sync) = (hub.repo.commit(), hub.sync(json!({"path": "a"})));
    sync.wait_applied(&commit);
    assert_eq!(hub.field("ConfigMap", "a", "/metadata/labels")[keys::HUB], Value::Null);

    sync.patch(on("prod", "b"));
    sync.wait_applied(&commit);
    assert!(sync.wait_for_event("ClusterChanged").contains(&format!("ConfigMap/{}/a", hub.name)));
    assert!(message(&sync).contains("1 object stayed behind"));

    // The same spec, and another cluster in its Secret.
    hub.register("prod", &second);
    eventually("the status to name what stayed", || message(&sync).contains(&format!("ConfigMap/{}/b", hub.name)));
    assert!(second.exists("ConfigMap", "b"));
    let commit = hub.repo.remove("b/b.yaml").write("b/c.yaml", config_map("c", "one")).commit();
    sync.wait_applied(&commit);
    assert!(!second.exists("ConfigMap", "b"));

    // Back where it was, it finds an object that it no longer knows.
    hub.register("prod", &first);
    assert!(sync.wait_for_reason("PruneHeld", "ApprovalRequired").contains(&format!("ConfigMap/{}/b", hub.name)));
    assert!(hub.exists("ConfigMap", "a") && first.exists("ConfigMap", "b") && second.exists("ConfigMap", "c"));

    // What it left at home is free for another sync.
    hub.sync_named("heir", json!({"path": "a"})).wait_applied(&commit);
}

#[test]
fn syncs_of_one_name_in_two_hubs_and_in_the_cluster_itself_leave_each_others_objects_alone() {
    let (hub, remote) = hub_and_remote();
    let other_hub = hub.twin(Cluster::remote(1));
    other_hub.register("prod", &remote);
    start(&other_hub);
    remote.controller.start();
    let worlds = [(&hub, on("prod", ".")), (&other_hub, on("prod", ".")), (&remote, json!({}))];
    let syncs = worlds.iter().enumerate().map(|(index, (world, spec))| {
        let commit = world.repo.write("own.yaml", config_map(&format!("of-{index}"), "one")).commit();
        let sync = world.sync(spec.clone());
        sync.wait_applied(&commit);
        sync
    });
    for (index, sync) in syncs.collect::<Vec<_>>().iter().enumerate() {
        sync.reconcile();
        assert_eq!(sync.condition("PruneHeld")["status"], "False");
        let others = [1, 2].map(|step| format!("of-{}", (index + step) % 3));
        let repo = &worlds[index].0.repo;
        repo.write("a.yaml", config_map(&others[0], "taken")).write("b.yaml", config_map(&others[1], "taken")).commit();
        let message = sync.wait_for_reason("Ready", "OwnedByAnother");
        assert!(others.iter().all(|name| message.contains(name)), "{message}");
    }
    assert!((0..3).all(|index| remote.field("ConfigMap", &format!("of-{index}"), "/data/key") == "one"));
}

#[test]
fn an_object_moves_between_syncs_of_one_cluster_only() {
    let (hub, remote) = hub_and_remote();
    hub.register("again", &remote);
    for folder in ["from", "to", "home"] {
        hub.repo.write(&format!("{folder}/own.yaml"), config_map(folder, "one"));
    }
    hub.repo.write("from/moves.yaml", config_map("moves", "one")).write("from/goes.yaml", config_map("goes", "one"));
    let commit = hub.repo.commit();
    let specs = [("from", on("prod", "from")), ("to", on("again", "to")), ("home", json!({"path": "home"}))];
    let [from, to, home] = specs.map(|(name, spec)| hub.sync_named(name, spec));
    [&from, &to, &home].into_iter().for_each(|sync| sync.wait_applied(&commit));
    to.patch(json!({"suspend": true}));
    to.wait_for_reason("Ready", "Suspended");
    let before = uid(&remote, "moves");

    hub.repo.remove("from/moves.yaml").write("to/moves.yaml", config_map("moves", "one"));
    let commit = hub.repo.remove("from/goes.yaml").write("home/goes.yaml", config_map("goes", "one")).commit();
    eventually("the object to move home", || !remote.exists("ConfigMap", "goes") && hub.exists("ConfigMap", "goes"));
    eventually("the other to stay", || message(&from).contains("stays for the sync"));
    to.patch(json!({"suspend": false}));
    to.wait_applied(&commit);
    assert_eq!(uid(&remote, "moves"), before);
}

#[test]
fn a_cluster_that_fails_or_hangs_is_shown_so_holds_up_no_other_and_lets_its_syncs_be_deleted() {
    let (hub, remote) = hub_and_remote();
    let token = remote.token("kusync");
    let proxy = register_through_proxy(&hub, "failing", &remote, &token);
    // The kernel accepts connections for it, and nothing ever answers them.
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let (server, config) = (format!("https://{}", silent.local_addr().unwrap()), json!({"bearerToken": token}));
    hub.secret("hanging", &[("server", &server), ("config", &config.to_string())]);
    for folder in ["kept", "deleted", "sound"] {
        hub.repo.write(&format!("{folder}/own.yaml"), config_map(folder, "one"));
    }
    let commit = hub.repo.write("sound/old.yaml", config_map("old", "one")).commit();
    let hanging = hub.sync_named("hanging", on("hanging", "kept"));
    let specs = [("kept", "failing"), ("deleted", "failing"), ("sound", "prod")];
    let [kept, deleted, sound] = specs.map(|(name, secret)| hub.sync_named(name, on(secret, name)));
    deleted.patch(json!({"deletionPolicy": "Delete"}));
    [&kept, &deleted, &sound].into_iter().for_each(|sync| sync.wait_applied(&commit));

    proxy.trouble(1.0, &[Mishap::Refuse(StatusCode::BAD_GATEWAY)], fastrand::Rng::with_seed(1));
    proxy.block_watches();
    assert!(kept.wait_for_reason("Ready", "ClusterUnreachable").contains("the Secret failing"));
    assert_eq!([&kept.condition("Healthy")["status"], &kept.condition("Drifted")["status"]], ["Unknown"; 2]);
    assert!(hanging.wait_for_reason("Ready", "ClusterUnreachable").contains("has not answered"));
    let commit = hub.repo.remove("sound/old.yaml").commit();
    sound.wait_applied(&commit);
    assert!(!remote.exists("ConfigMap", "old"));
    hanging.delete();
    deleted.patch(json!({"timeout": "1s"}));
    deleted.delete();

    proxy.heal();
    kept.wait_applied(&commit);
    edit_is_reverted(&remote, "kept");
    assert!(remote.exists("ConfigMap", "deleted"));
    sound.patch(json!({"deletionPolicy": "Delete"}));
    sound.reconcile();
    sound.delete();
    assert!(!remote.exists("ConfigMap", "sound"));
}

#[test]
fn a_secret_that_may_not_be_used_is_refused_and_none_of_its_values_is_shown() {
    let hub = World::new();
    let remote = hub.twin(Cluster::remote(0));
    hub.repo.write("settings.yaml", config_map("settings", "one")).commit();
    let sync = hub.sync(on("prod", "."));
    let says = |words: &str| eventually(&format!("the status to say: {words}"), || message(&sync).contains(words));
    says("does not exist");
    let token = hub.register("prod", &remote);
    says("--private-hosts");

    let mut kubeconfig = remote.cluster.inline_kubeconfig(&token);
    kubeconfig["clusters"][0]["cluster"]["server"] = remote.server.replace("127.0.0.1", "localhost").into();
    hub.secret("prod", &[("value", &kubeconfig.to_string())]);
    assert!(sync.wait_for_reason("Ready", "ClusterUnreachable").contains("--private-hosts"));

    let trace = hub.cluster.dir.join(format!("{}.ran", hub.name));
    let exec = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "touch", "args": [trace]});
    kubeconfig["users"][0]["user"]["exec"] = exec;
    hub.secret("prod", &[("value", &kubeconfig.to_string())]);
    says("its field exec is refused");

    let tenant = hub.tenant("blind");
    tenant.secret("prod", &[("value", &remote.cluster.inline_kubeconfig(&token).to_string())]);
    assert!(hub.sync_in(&tenant, "app", on("prod", ".")).wait_for_reason("Ready", "Forbidden").contains("Secret"));

    hub.controller.kill();
    start(&hub);
    let mut kubeconfig = remote.cluster.inline_kubeconfig(&token);
    kubeconfig["clusters"][0]["cluster"]["certificate-authority-data"] = hub.cluster.authority().into();
    hub.secret("prod", &[("value", &kubeconfig.to_string())]);
    says("not from the Secret's authority");
    hub.secret("prod", &[("value", &remote.cluster.inline_kubeconfig("expired-token").to_string())]);
    says("does not accept the Secret's credentials");

    let shown = format!("{} {:?} {}", sync.status(), sync.events(), hub.controller.log());
    assert!([&token, "expired-token", &remote.server, "localhost"].iter().all(|value| !shown.contains(value)));
    assert!(!trace.exists() && !remote.exists("ConfigMap", "settings") && !hub.exists("ConfigMap", "settings"));
}
