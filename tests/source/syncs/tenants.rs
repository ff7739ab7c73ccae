//! A sync can do what its ServiceAccount may, and learn what its credentials open, and nothing more.

use serde_json::{Value, json};

use super::{assert_drift_is_corrected, private_source, value, wait_for_failure};
use crate::fixtures::HttpHost;
use crate::submodules::link;
use crate::support::{Api, SYSTEM_NAMESPACE, World, config_map, eventually};

/// A namespace whose `kusync` account may do anything to these resources in it.
fn tenant(world: &World, suffix: &str, resources: &[&str]) -> Api {
    let tenant = world.tenant(suffix);
    grant(&tenant, resources);
    tenant.apply(json!({
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "RoleBinding",
        "metadata": {"name": "sync"},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "sync"},
        "subjects": [{"kind": "ServiceAccount", "name": "kusync", "namespace": tenant.namespace}],
    }));
    eventually("the binding to take effect", || may_get(&tenant, resources[0]));
    tenant
}

fn grant(tenant: &Api, resources: &[&str]) {
    let rules = json!([{"apiGroups": [""], "resources": resources, "verbs": ["*"]}]);
    tenant.apply(json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": "sync"}, "rules": rules}));
}

fn may_get(tenant: &Api, resource: &str) -> bool {
    tenant.allows("kusync", json!({"verb": "get", "resource": resource, "namespace": tenant.namespace}))
}

fn placed(mut object: Value, namespace: &str) -> Value {
    object["metadata"]["namespace"] = namespace.into();
    object
}

#[test]
fn a_tenant_syncs_in_its_namespace_and_is_told_how_to_get_rights_elsewhere() {
    let world = World::new();
    let (team, neighbour) = (tenant(&world, "team", &["configmaps"]), world.tenant("next"));
    let before = neighbour.apply(config_map("theirs", "untouched"));
    let mark = world.mark();
    let first = world.repo.write("a.yaml", config_map("a", "one")).commit();
    let sync = world.sync_in(&team, "app", json!({}));
    sync.wait_applied(&first);
    assert_drift_is_corrected(&team, "a", "one");

    let namespace =
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": format!("{}-new", world.name)}});
    world.repo.write("b.yaml", &namespace).commit();
    wait_for_failure(&sync, "Forbidden", "kubectl create clusterrolebinding");
    let last = world.repo.write("b.yaml", placed(config_map("theirs", "taken"), &neighbour.namespace)).commit();
    let message = wait_for_failure(&sync, "Forbidden", "kubectl create rolebinding");
    assert_eq!(neighbour.get("ConfigMap", "theirs"), before);
    assert!(!world.exists("Namespace", namespace["metadata"]["name"].as_str().unwrap()));
    assert!(!sync.get().to_string().contains("untouched"));

    let account = format!("system:serviceaccount:{}:kusync", team.namespace);
    let mut requests = world.requests_since(mark);
    requests.retain(|request| request.resource == "configmaps" && !request.name.is_empty());
    assert!(!requests.is_empty() && requests.iter().all(|request| request.impersonated == account), "{requests:?}");

    world.kubectl(&message.split_once("run: kubectl ").unwrap().1.split(' ').collect::<Vec<_>>());
    sync.wait_applied(&last);
    assert_eq!(value(&neighbour, "theirs"), "taken");
}

#[test]
fn a_sync_that_has_lost_its_rights_neither_shows_nor_corrects_nor_prunes() {
    let world = World::new();
    let team = tenant(&world, "team", &["configmaps"]);
    let first = world.repo.write("a.yaml", config_map("a", "one")).write("b.yaml", config_map("b", "one")).commit();
    let sync = world.sync_in(&team, "app", json!({}));
    sync.wait_applied(&first);
    grant(&team, &["services"]);
    eventually("the rights to go", || !may_get(&team, "configmaps"));

    team.patch("ConfigMap", "a", json!({"data": {"key": "confidential"}}));
    let last = world.repo.remove("b.yaml").commit();
    eventually("the refusal", || {
        let status = sync.status();
        status["lastAttemptedRevision"] == format!("main@sha1:{last}")
            && status["conditions"].to_string().contains("cannot get resource")
    });
    assert_eq!((value(&team, "a"), value(&team, "b")), (json!("confidential"), json!("one")));
    assert!(!json!([sync.get(), sync.events()]).to_string().contains("confidential"));

    grant(&team, &["configmaps"]);
    eventually("the work to be done", || value(&team, "a") == "one" && !team.exists("ConfigMap", "b"));
}

#[test]
fn a_sync_reads_no_secret_that_its_account_may_not() {
    let (world, host) = (World::new(), HttpHost::plain());
    let team = tenant(&world, "team", &["configmaps"]);
    team.secret("guarded", &[("password", "confidential")]);
    world.secret("elsewhere", &[("password", "confidential")]);
    let repo = host.repo("app");
    repo.write("a.yaml", config_map("a", "${password}")).commit();

    let reference = json!({"secretRef": {"name": "guarded"}});
    for (name, mut spec) in [
        ("credentials", json!({"source": reference})),
        ("signers", json!({"source": {"verify": reference}})),
        ("keys", json!({"decryption": reference})),
        ("variables", json!({"substitute": {"from": [{"kind": "Secret", "name": "guarded", "optional": true}]}})),
    ] {
        spec["source"]["url"] = repo.url.clone().into();
        wait_for_failure(&world.sync_in(&team, name, spec), "Forbidden", "cannot get resource \"secrets\"");
    }
    let reader = tenant(&world, "reader", &["secrets"]);
    let sync = world.sync_in(&reader, "app", private_source(&repo.url, "elsewhere"));
    wait_for_failure(&sync, "SecretUnavailable", "does not exist");
    assert!(host.take_seen().iter().all(|seen| seen.authorization.is_none()) && !team.exists("ConfigMap", "a"));
}

#[test]
fn a_private_repository_that_another_sync_has_fetched_stays_closed() {
    let (world, host, spy) = (World::new(), HttpHost::plain(), HttpHost::plain());
    host.require_password("me", "right");
    let private = host.repo("private");
    private.write("a.yaml", config_map("a", "confidential")).write("b.yaml", config_map("b", "one"));
    let commit = private.write("kustomization.yaml", json!({"resources": ["a.yaml", "b.yaml"]})).commit();
    world.secret("git", &[("username", "me"), ("password", "right")]);
    let owner = world.sync(private_source(&private.url, "git"));
    owner.wait_applied(&commit);

    let team = tenant(&world, "team", &["configmaps"]);
    world.repo.write("base/kustomization.yaml", json!({"resources": [format!("{}?ref={commit}", private.url)]}));
    link(&world.repo, "module", &private.url, &commit);
    for (name, spec) in [
        ("head", json!({"source": {"url": private.url}, "components": [spy.repo("component").url]})),
        ("pinned", json!({"source": {"url": private.url, "ref": {"commit": commit}}})),
        ("base", json!({"path": "base"})),
        ("module", json!({"path": "module"})),
    ] {
        let sync = world.sync_in(&team, name, spec);
        eventually("a refusal", || sync.condition("Ready").to_string().contains("authentication is required"));
    }

    // A prune looks for a new owner among the syncs of its repository, and must not run their specs over its commit.
    owner.wait_applied(&private.write("kustomization.yaml", json!({"resources": ["a.yaml"]})).commit());
    assert!(!world.exists("ConfigMap", "b") && !team.exists("ConfigMap", "a"));
    assert!(spy.take_seen().is_empty());
}

#[test]
fn a_tenant_reads_git_on_the_controllers_network_and_files_only_from_listed_hosts() {
    let (world, inside, listed) = (World::idle(), HttpHost::plain(), HttpHost::plain());
    world.controller.args(&["--private-hosts", &listed.url.replace("http://", "")]).start();
    let team = tenant(&world, "team", &["configmaps"]);
    inside.put("/file", "text/plain", "confidential");
    listed.put("/file", "text/plain", "open");
    let base = inside.repo("base");
    base.write("b.yaml", config_map("b", "one")).write("kustomization.yaml", json!({"resources": ["b.yaml"]})).commit();
    let read_from = |host: &HttpHost| {
        let generator = json!({"name": "a", "files": [format!("key={}/file", host.url)]});
        let kustomization = json!({
            "resources": [base.url],
            "configMapGenerator": [generator],
            "generatorOptions": {"disableNameSuffixHash": true},
        });
        world.repo.write("kustomization.yaml", kustomization).commit()
    };

    let first = read_from(&inside);
    let system = world.within(SYSTEM_NAMESPACE);
    world.sync_in(&system, &world.name, json!({"targetNamespace": world.namespace})).wait_applied(&first);
    assert_eq!(value(&world, "a"), "confidential");
    let sync = world.sync_in(&team, "app", json!({"targetNamespace": team.namespace}));
    wait_for_failure(&sync, "FetchFailed", "--private-hosts");
    assert!(!team.exists("ConfigMap", "a"));
    sync.wait_applied(&read_from(&listed));
    assert_eq!((value(&team, "a"), value(&team, "b")), (json!("open"), json!("one")));
}

#[test]
fn forged_labels_and_managers_make_no_sync_delete_or_adopt() {
    let world = World::new();
    let team = tenant(&world, "team", &["configmaps"]);
    let shared = |name| placed(config_map(name, "platform"), &team.namespace);
    let first = world.repo.write("a.yaml", shared("member")).write("b.yaml", shared("leaving")).commit();
    let platform = world.sync(json!({}));
    platform.wait_applied(&first);
    let repo = world.another_repo("team");
    let own = repo.write("own.yaml", config_map("own", "team")).commit();
    let sync = world.sync_in(&team, "app", json!({"source": {"url": repo.url}}));
    sync.wait_applied(&own);
    let (forger, labels) = (team.as_account("kusync"), |name| team.field("ConfigMap", name, "/metadata/labels"));
    let (platforms, uid) = (labels("member"), team.field("ConfigMap", "member", "/metadata/uid"));

    let mut forged = config_map("bystander", "team");
    forged["metadata"]["labels"] = platforms.clone();
    forger.try_apply_as("kusync", forged).unwrap();
    platform.wait_applied(&world.repo.remove("b.yaml").commit());
    platform.reconcile();
    assert!(team.exists("ConfigMap", "bystander") && !team.exists("ConfigMap", "leaving"));

    forger.patch_as("kusync", "ConfigMap", "member", json!({"metadata": {"labels": labels("own")}}));
    sync.reconcile();
    eventually("the platform to restore its labels", || labels("member") == platforms);
    repo.write("taken.yaml", config_map("member", "team")).commit();
    wait_for_failure(&sync, "OwnedByAnother", "belongs to the sync");
    assert_eq!((value(&team, "member"), team.field("ConfigMap", "member", "/metadata/uid")), (json!("platform"), uid));
}
