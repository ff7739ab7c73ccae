//! `buildAs`, beside `flux build kustomization` and the `kustomize edit` commands that Argo CD runs.

use std::process::Command;

use serde_json::{Value, json};

use crate::fixture::{Fixture, assert_contains, names, objects};
use crate::support::{config_map, deployment, run, tool};
use crate::tools::{build, documents};

const IMAGE: &str = "/spec/template/spec/containers/0/image";

/// A path whose kustomization sets all that a spec can, a plain one, and one that only generates.
fn shop() -> Fixture {
    let fixture = Fixture::new();
    let kustomization = json!({
        "resources": ["web.yaml", "db.yaml"], "namespace": "own", "namePrefix": "own-", "components": ["../first"],
        "images": [{"name": "web", "newName": "example.com/web", "newTag": "1"}, {"name": "db", "newTag": "9"}],
        "replicas": [{"name": "web", "count": 2}],
        "commonAnnotations": {"own": "a"},
        "labels": [{"pairs": {"tier": "own"}}],
        "patches": [{"target": {"name": "db"}, "patch": "- {op: add, path: /spec/minReadySeconds, value: 1}"}],
    });
    let repo = fixture.repo.write("app/kustomization.yaml", kustomization);
    for dir in ["app", "plain", "plain/.hidden"] {
        let suffix = if dir.contains('.') { "-hidden" } else { "" };
        for name in ["web", "db"] {
            repo.write(&format!("{dir}/{name}.yaml"), deployment(&format!("{name}{suffix}"), name));
        }
    }
    repo.write("plain/other.json", config_map("json", "")).write("plain/.sops.yaml", "creation_rules: []");
    repo.write("plain/old/a.yaml", config_map("old", "")).write("plain/old/kept.yaml", config_map("kept", ""));
    repo.write("plain/.sourceignore", "old/\n!kept.yaml\n");
    repo.write("generated/kustomization.yaml", "configMapGenerator: [{name: made, literals: [a=b]}]");
    for name in ["first", "second"] {
        let component =
            json!({"kind": "Component", "apiVersion": "kustomize.config.k8s.io/v1alpha1", "resources": ["a.yaml"]});
        repo.write(&format!("{name}/kustomization.yaml"), component)
            .write(&format!("{name}/a.yaml"), config_map(name, ""));
    }
    fixture
}

fn sorted(mut objects: Vec<Value>) -> Vec<Value> {
    objects.sort_by_key(|object| object["metadata"]["name"].to_string());
    objects
}

/// What Flux builds, without the labels that name its Kustomization.
fn flux_build(fixture: &Fixture, path: &str, mut spec: Value) -> Vec<Value> {
    let source = json!({"kind": "GitRepository", "name": "a"});
    json_patch::merge(&mut spec, &json!({"path": path, "interval": "1m", "prune": true, "sourceRef": source}));
    let metadata = json!({"name": "shop", "namespace": "flux-system"});
    let object = json!({"apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization", "metadata": metadata, "spec": spec});
    let file = fixture.scratch.path().join("flux.yaml");
    std::fs::write(&file, object.to_string()).unwrap();
    let mut flux = Command::new(tool("flux"));
    flux.args(["build", "kustomization", "shop", "--dry-run", "--path", path, "--kustomization-file"]).arg(file);
    let mut built = documents(&run(flux.current_dir(&fixture.repo.dir).env_clear()));
    built.retain(|object| !object.is_null());
    for metadata in built.iter_mut().filter_map(|object| object["metadata"].as_object_mut()) {
        metadata["labels"].as_object_mut().unwrap().retain(|key, _| !key.starts_with("kustomize.toolkit.fluxcd.io/"));
        metadata.retain(|_, value| *value != json!({}));
    }
    sorted(built)
}

#[test]
fn a_sync_built_as_flux_gives_what_flux_builds() {
    let fixture = shop();
    let patches = json!([
        {"patch": "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 7, paused: true}}"},
        {"target": {"name": "db"}, "patch": "- {op: add, path: /spec/minReadySeconds, value: 2}"},
    ]);
    let images = json!([{"name": "web", "newTag": "2"}, {"name": "db", "newName": "example.com/db"}]);
    let all = json!({"targetNamespace": "shop", "namePrefix": "p-", "nameSuffix": "-s", "images": images, "patches": patches});
    let components = json!({"components": ["../second", "../absent"], "ignoreMissingComponents": true});
    let cases =
        [("app", &all), ("app", &components), ("plain", &all), ("plain", &components), ("generated", &json!({}))];
    for (path, spec) in cases {
        let mut ours =
            json!({"path": path, "buildAs": "Flux", "labels": [{"pairs": {"tier": "t"}}], "annotations": {"own": "b"}});
        let mut theirs = json!({"commonMetadata": {"labels": {"tier": "t"}, "annotations": {"own": "b"}}});
        [&mut ours, &mut theirs].into_iter().for_each(|each| json_patch::merge(each, spec));
        assert_eq!(
            sorted(objects(&fixture.render(ours).unwrap())),
            flux_build(&fixture, path, theirs),
            "{path} {spec}"
        );
    }
}

#[test]
fn the_ways_of_quoting_for_flux_give_what_flux_gives() {
    const FILE: &str = r#"apiVersion: example.com/v1
kind: Widget
metadata:
  name: ${NAME:=a}
  annotations:
    a: ${quote}${N}${quote}
    b: ${QUOTED}
    c: ${UNSET:="5"}
    d: ${SINGLE}
spec:
  ${KEY}: ${N}
  unset: ${UNSET:=}
  list: ${LIST}
  map: ${MAP}
  flag: ${UNSET:=yes}
  image: example.com/web:${LINE}-alpine
  host: '*.${KEY}'
  mode: ${UNSET:=0644}
  items:
  - ${PAIR}
  inline: {number: "${N}", text: "${QUOTED}"}
  text: "${QUOTED}"
  replicas: "${N}"
"#;
    let values = json!({
        "quote": "\"", "N": "3", "QUOTED": "\"8080\"", "SINGLE": "'word'", "KEY": "key", "LIST": "[a,\n 1]\n",
        "MAP": "{\"a\": 1}", "LINE": "1.2\n", "PAIR": "name: a",
    });
    let fixture = Fixture::new();
    let quoted = "  number: \"${N}\"\n  more: \"${LIST}\"\n  word: \"${SINGLE}\"\n  line: \"${LINE}-a\"\n";
    for (file, build_as) in [(FILE.to_owned(), None), (format!("{FILE}{quoted}"), Some("Flux"))] {
        fixture.repo.write("app/a.yaml", file);
        let ours =
            fixture.render(json!({"path": "app", "buildAs": build_as, "substitute": {"values": values}})).unwrap();
        assert_eq!(objects(&ours), flux_build(&fixture, "app", json!({"postBuild": {"substitute": values}})));
    }
}

#[test]
fn a_sync_built_as_argo_cd_gives_what_its_edits_of_the_kustomization_do() {
    for (selectors, label_flags) in
        [(true, ""), (false, " --without-selector"), (false, " --without-selector --include-templates")]
    {
        let fixture = shop();
        let spec = json!({
            "path": "app", "buildAs": "ArgoCD", "targetNamespace": "shop", "namePrefix": "p-", "nameSuffix": "-s",
            "images": [{"name": "web", "newName": "*", "newTag": "2"}, {"name": "db", "newName": "web"}],
            "replicas": [{"name": "web", "count": 0}, {"name": "db", "count": 3}],
            "labels": [{"pairs": {"tier": "t"}, "includeSelectors": selectors, "includeTemplates": label_flags.contains("templates")}],
            "annotations": {"own": "b"},
            "components": ["../first", "../second"],
        });
        let ours = objects(&fixture.render(spec).unwrap());
        let edits = format!(
            "set nameprefix -- p-;set namesuffix -- -s;set image web=*:2 db=web;set replicas web=0 db=3;\
             add label --force{label_flags} tier:t;add annotation --force own:b;set namespace shop;add component ../first ../second"
        );
        let dir = fixture.repo.dir.join("app");
        for edit in edits.split(';') {
            run(Command::new(tool("kustomize")).arg("edit").args(edit.split(' ')).current_dir(&dir));
        }
        assert_eq!(ours, documents(&run(&mut build(tool("kustomize"), &dir))), "{label_flags}");
    }
}

#[test]
fn argocd_source_files_override_the_kustomization_and_are_part_of_the_read_set() {
    let fixture = shop();
    let images = |spec: Value| {
        let built = sorted(objects(&fixture.render(spec).unwrap()));
        json!(built.iter().filter_map(|object| object.pointer(IMAGE)).collect::<Vec<_>>())
    };
    let before = fixture.render(json!({"path": "app"})).unwrap().read_set;
    fixture.repo.write("app/.argocd-source-other.yaml", "kustomize: {images: ['web:0']}");
    assert!(before.holds_in(&fixture.snapshot()));
    fixture.repo.write("app/.argocd-source.yaml", "\u{feff}kustomize:\r\n  nameSuffix: -x\r\n  images: ['db:10']\r\n");
    assert!(!before.holds_in(&fixture.snapshot()));
    assert_eq!(images(json!({"path": "app"})), json!(["db:10", "example.com/web:1"]));

    fixture.repo.write("app/.argocd-source-shop.yaml", "kustomize: {images: ['web=example.com:5000/web:3']}");
    let spec = json!({"path": "app", "buildAs": "ArgoCD", "images": [{"name": "db", "newTag": "11"}]});
    assert_eq!(images(spec.clone()), json!(["db:9", "example.com:5000/web:3"]));
    assert!(names(&fixture.render(spec.clone()).unwrap()).contains(&"own-web-x".into()));
    assert_eq!(images(json!({"path": "app", "buildAs": "Flux"})), json!(["db:9", "example.com/web:1"]));

    for broken in [
        "kustomize: {images: 5}",
        "kustomize: {images: ['web:$ARGOCD_APP_REVISION']}",
        "kustomize: [",
        "helm: {releaseName: a}",
    ] {
        fixture.repo.write("app/.argocd-source-shop.yaml", broken);
        assert_contains(fixture.render(spec.clone()).unwrap_err(), &["app/.argocd-source-shop.yaml"]);
    }
}

#[test]
fn a_fault_in_what_the_spec_adds_is_blamed_on_the_spec() {
    let spec = json!({"path": "app", "buildAs": "Flux", "components": ["../absent"]});
    assert!(shop().render(spec).unwrap_err().to_string().starts_with("spec: "));
}
