//! `kusync import --write`.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use kusync::api::keys;
use serde_json::{Value, json};

use crate::Ran;
use crate::import::{URL, application, install_flux_kinds, kustomization, repository};
use crate::support::{KUSYNC, World, config_map, eventually};

const RELEASE: &str = "\
---
# yaml-language-server: $schema=helmrelease.json
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: &app web
spec:
  interval: 1h
  chartRef: {kind: OCIRepository, name: web}
  values:
    # Two, so that one can drain.
    replicas: 2
    host: web.${DOMAIN} # public
    label: *app
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata:
  name: web
spec:
  url: oci://example.com/charts/web
  ref:
    tag: 1.2.3 # pinned
";

fn tree(files: &[(&str, String)]) -> tempfile::TempDir {
    let tree = tempfile::tempdir().unwrap();
    for (name, text) in files.iter().chain([&(".git/config", format!("url = {URL}"))]) {
        let file = tree.path().join(name);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, text).unwrap();
    }
    tree
}

fn write(tool: &str, tree: &Path) -> Ran {
    Ran::of(crate::offline(KUSYNC).current_dir(tree).args(["import", tool, "--write"]), "")
}

fn files(tree: &Path) -> BTreeMap<String, String> {
    let found = glob::glob(&format!("{}/**/*.yaml", tree.display())).unwrap().map(Result::unwrap);
    found
        .map(|file| (file.strip_prefix(tree).unwrap().display().to_string(), fs::read_to_string(file).unwrap()))
        .collect()
}

fn parse(text: &str) -> Value {
    serde_yaml::from_str(text).unwrap()
}

fn named(name: &str, mut object: Value) -> String {
    object["metadata"]["name"] = name.into();
    serde_yaml::to_string(&object).unwrap()
}

#[test]
fn syncs_are_added_with_their_comments_and_originals_stay_suspended() {
    let variables = json!({"substituteFrom": [{"kind": "Secret", "name": "settings"}]});
    let web = json!({"path": "./web", "targetNamespace": "shop", "wait": true, "postBuild": variables});
    let tree = tree(&[
        ("prod/source.yaml", named("shop", repository(json!({"ref": {"branch": "main"}})))),
        ("prod/web.yaml", named("web", kustomization(web))),
        ("prod/after.yaml", named("after", kustomization(json!({"path": "./after", "dependsOn": [{"name": "web"}]})))),
        ("web/kustomization.yaml", "resources:\n- release.yaml\n# - unused.yaml\n".into()),
        ("web/release.yaml", RELEASE.replace('\n', "\r\n")),
        ("web/unused.yaml", RELEASE.replace("web", "unused")),
    ]);
    let ran = write("flux", tree.path()).exits(0).never_says("cluster-admin");
    ran.prints(&["kubectl apply -f kusync/prod/syncs/kusync-prod.yaml"])
        .complains(&["nothing in this repository applies it"]);
    let written = files(tree.path());
    let suspended = RELEASE.replace("    label: *app\n", "    label: *app\n  suspend: true\n");
    assert_eq!(written["web/release.yaml"], suspended.replace('\n', "\r\n"));
    assert_eq!(written["web/unused.yaml"], RELEASE.replace("web", "unused"));
    assert_eq!(parse(&written["prod/web.yaml"])["spec"]["suspend"], true);

    let release = &written["kusync/prod/web-variables/web-chart.yaml"];
    let values = "      # Two, so that one can drain.\n      replicas: 2\n      host: web.${DOMAIN} # public\n      label: web\n";
    assert!(release.contains(values) && release.contains("version: 1.2.3 # pinned\n"), "{release}");
    assert!(!release.contains("$schema"), "{release}");
    let filler = parse(&written["kusync/prod/syncs/web-variables.yaml"])["spec"].take();
    let expected =
        json!(["kusync/prod/web-variables", [{"kind": "Secret", "name": "settings", "namespace": "gitops"}]]);
    assert_eq!(json!([filler["path"], filler["substitute"]["from"]]), expected);
    let after = parse(&written["kusync/prod/syncs/after.yaml"]);
    assert_eq!(after["spec"]["dependsOn"], json!([{"name": "web"}, {"name": "web-chart"}]));
    for (_, text) in written.iter().filter(|(name, _)| name.starts_with("kusync/")) {
        let sync = parse(text);
        assert_eq!(json!([sync["metadata"]["namespace"], sync["spec"]["suspend"]]), json!(["kusync-system", null]));
    }

    write("flux", tree.path()).exits(0).complains(&["the cluster cannot be read"]);
    assert_eq!(files(tree.path()), written);
}

#[test]
fn an_original_runs_on_while_its_sync_is_suspended_and_so_does_what_it_waits_for() {
    let odd = kustomization(json!({"path": "./odd", "invented": 1, "dependsOn": [{"name": "base"}]}));
    let originals = [
        ("prod/base.yaml", named("base", kustomization(json!({"path": "./base"})))),
        ("prod/odd.yaml", named("odd", odd)),
        ("prod/source.yaml", named("shop", repository(json!({})))),
    ];
    let tree = tree(&originals);
    write("flux", tree.path()).exits(0).complains(&["spec.invented", "one that has no running sync waits for it"]);
    let written = files(tree.path());
    assert!(originals.iter().all(|(name, text)| written[*name] == *text));

    let sync = "kusync/prod/syncs/odd.yaml";
    fs::write(tree.path().join(sync), written[sync].replace("  suspend: true\n", "")).unwrap();
    write("flux", tree.path()).exits(0);
    let written = files(tree.path());
    assert!(["prod/base.yaml", "prod/odd.yaml"].iter().all(|name| parse(&written[*name])["spec"]["suspend"] == true));
}

#[test]
fn an_application_is_stopped_and_loses_the_finalizer_that_would_delete_its_objects() {
    let mut original = application(json!({"source": {"path": "web"}}));
    original["metadata"]["finalizers"] = json!(["resources-finalizer.argocd.argoproj.io"]);
    let tree = tree(&[("apps/shop.yaml", named("shop", original)), ("web/a.yaml", config_map("a", "b").to_string())]);
    write("argocd", tree.path()).exits(0);
    let written = files(tree.path());
    let stopped = parse(&written["apps/shop.yaml"]);
    let fields =
        [&stopped["metadata"]["finalizers"], &stopped["metadata"]["annotations"], &stopped["spec"]["syncPolicy"]];
    assert_eq!(json!(fields), json!([null, {"argocd.argoproj.io/skip-reconcile": "true"}, null]));
    assert_eq!(parse(&written["kusync/apps/syncs/shop.yaml"])["spec"]["path"], "web");
    write("argocd", tree.path()).exits(0);
    assert_eq!(files(tree.path()), written);
}

#[test]
fn an_original_is_removed_only_once_the_cluster_shows_it_suspended_and_adopted() {
    let world = World::new();
    install_flux_kinds(&world);
    let (name, repo) = (&world.name, &world.repo);
    let here = |mut object: Value| {
        object["metadata"]["namespace"] = name.as_str().into();
        object
    };
    let root = here(kustomization(json!({"path": "./apps", "prune": true})));
    let old = world.tenant("old").apply(config_map("variables", "one"))["metadata"]["namespace"].take();
    let variables = json!({"substituteFrom": [{"kind": "ConfigMap", "name": "variables"}]});
    let mut web = kustomization(json!({"path": "./web", "targetNamespace": name, "postBuild": variables}));
    web["spec"]["sourceRef"]["namespace"] = name.as_str().into();
    web["metadata"]["namespace"] = old;
    let source = here(repository(json!({"url": repo.url, "ref": {"branch": "main"}, "interval": "1s"})));
    repo.write(&format!("{name}/root.yaml"), named("root", root.clone()))
        .write(&format!("{name}/source.yaml"), named("shop", source))
        .write("apps/kustomization.yaml", "kind: Kustomization\nresources:\n# The shop.\n- web.yaml\n")
        .write("apps/web.yaml", named("web", web))
        .write("web/settings.yaml", config_map("settings", "${key}"));
    let rewrite = || {
        let args = ["import", "flux", "--write", "--sync-namespace", name];
        Ran::of(world.command(KUSYNC).current_dir(&repo.dir).args(args), "").exits(0)
    };
    rewrite();
    let syncs = format!("kusync/{name}/syncs");
    for (file, text) in files(&repo.dir).iter().filter(|(file, _)| file.starts_with(&syncs)) {
        let mut sync = parse(text);
        sync["metadata"]["labels"] = json!({keys::SHARD: name});
        repo.write(file, serde_yaml::to_string(&sync).unwrap());
    }
    repo.commit();
    rewrite().complains(&["its sync is not in this cluster"]);
    assert_eq!(repo.git(&["status", "--porcelain"]), "");

    // Flux has not yet applied the commit that suspends its root.
    eventually("the API server to take Flux's kinds", || world.try_apply(parse(&named("root", root.clone()))).ok());
    world.apply_yaml(&files(&repo.dir)[&format!("{syncs}/kusync-{name}.yaml")]);
    let has = |file: &str| repo.dir.join(file).exists();
    let ran = eventually("web to be removed", || Some(rewrite()).filter(|_| !has("apps/web.yaml")));
    ran.complains(&["not yet suspended in the cluster"]);
    assert!(has(&format!("{name}/root.yaml")));
    assert_eq!(world.field("ConfigMap", "settings", "/data/key"), "one");

    world.patch("Kustomization", "root", json!({"spec": {"suspend": true}}));
    eventually("the root to be removed", || Some(rewrite()).filter(|_| !has(&format!("{name}/root.yaml"))));
    let left = files(&repo.dir);
    assert!(left.values().all(|text| !text.contains("fluxcd.io")), "{left:?}");
    assert!(
        left["apps/kustomization.yaml"].contains("# The shop.") && !left["apps/kustomization.yaml"].contains("web")
    );
    assert!(has(&format!("{syncs}/web.yaml")) && !has(&format!("{syncs}/root.yaml")), "{left:?}");
}
