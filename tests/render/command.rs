//! `kusync build` as a command.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::{Output, Stdio};

use serde_json::json;

use crate::fixture::{assert_contains, repo};
use crate::support::{KUSYNC, config_map, deployment, run, tool};
use crate::tools::{AgeKey, assert_builds_as_kustomize, build, write_chart};

#[track_caller]
fn assert_fails(output: Output, parts: &[&str]) {
    assert_eq!((output.status.code(), output.stdout.len()), (Some(1), 0));
    assert_contains(String::from_utf8_lossy(&output.stderr), parts);
}

fn files(dir: &Path) -> BTreeMap<String, String> {
    let file =
        |entry: fs::DirEntry| (entry.file_name().into_string().unwrap(), fs::read_to_string(entry.path()).unwrap());
    fs::read_dir(dir).unwrap().flatten().map(file).collect()
}

#[test]
fn output_goes_to_a_file_or_a_directory_as_in_kustomize() {
    let app = repo();
    let role = "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: 'A:b', namespace: x}}";
    let elsewhere = "{kind: Widget, metadata: {name: w, namespace: shop}}";
    app.write("a.yaml", format!("{}\n---\n{}\n---\n{role}", config_map("a", ""), deployment("b", "c")))
        .write("b.yaml", elsewhere);
    for resources in [&["a.yaml"][..], &["a.yaml", "b.yaml"], &[]] {
        app.write("kustomization.yaml", json!({"resources": resources}));
        let [ours, theirs] = [KUSYNC.into(), tool("kustomize")].map(|program| {
            let out = tempfile::tempdir().unwrap();
            for target in [out.path(), &out.path().join("all")] {
                assert_eq!(run(build(&program, &app.dir).arg("-o").arg(target)), "");
            }
            files(out.path())
        });
        assert_eq!(ours, theirs);
    }
}

#[test]
fn the_flags_of_older_scripts_act_as_in_kustomize() {
    let app = repo();
    app.write("a.yaml", format!("{}\n---\n{}", deployment("a", "image"), config_map("b", "")));
    let plugin_flags = ["--enable-exec=false", "--network", "--network-name", "n", "-e", "A=1", "--mount", "type=bind"];
    for kustomization in ["resources: [a.yaml]", "{resources: [a.yaml], sortOptions: {order: legacy}}"] {
        app.write("kustomization.yaml", kustomization);
        for flags in [&["--reorder", "none"][..], &["--reorder=legacy"], &["--enable-managedby-label"], &plugin_flags] {
            assert_builds_as_kustomize(&app.dir, flags);
        }
    }
}

#[test]
fn an_object_name_cannot_lead_out_of_the_output_directory() {
    let app = repo();
    app.write("kustomization.yaml", "resources: [a.yaml]")
        .write("a.yaml", config_map("/../../a", ""))
        .write("out/.keep", "");
    assert_fails(build(KUSYNC, &app.dir).args(["-o", "out"]).output().unwrap(), &["cannot be a file name"]);
}

#[test]
fn a_file_outside_the_directory_needs_the_load_restrictor_lifted() {
    let app = repo();
    app.write("app/kustomization.yaml", "resources: [../a.yaml]").write("a.yaml", config_map("a", ""));
    assert_fails(build(KUSYNC, &app.dir).arg("app").output().unwrap(), &["app/kustomization.yaml", "a.yaml"]);
    assert_builds_as_kustomize(&app.dir, &["app", "--load-restrictor=LoadRestrictionsNone", "--enable-alpha-plugins"]);
}

#[test]
fn a_directory_needs_a_kustomization_and_a_chart_needs_the_flag() {
    let app = repo();
    app.write("a.yaml", config_map("a", ""));
    assert_fails(build(KUSYNC, &app.dir).output().unwrap(), &["kustomization.yaml"]);
    write_chart(&app.write("kustomization.yaml", "helmCharts: [{name: web}]").dir.join("charts/web"), "1.0.0");
    assert_fails(build(KUSYNC, &app.dir).output().unwrap(), &["--enable-helm"]);
    let without_helm = build(KUSYNC, &app.dir).args(["--enable-helm=true", "--helm-command=no-helm"]).output();
    assert!(without_helm.unwrap().status.success());
}

#[test]
fn warnings_go_to_standard_error() {
    let app = repo();
    app.write("kustomization.yaml", "{resources: [a.yaml], images: [{name: absent, newTag: x}]}");
    assert_builds_as_kustomize(&app.write("a.yaml", config_map("a", "")).dir, &[]);
    let output = build(KUSYNC, &app.dir).output().unwrap();
    assert_contains(String::from_utf8_lossy(&output.stderr), &["warning:", "absent"]);
}

#[test]
fn encrypted_files_stay_encrypted() {
    let app = repo();
    app.write("kustomization.yaml", "resources: [a.yaml]");
    AgeKey::generate(&[]).encrypt(&app, "a.yaml", config_map("a", "x").to_string(), &["--encrypted-regex", "^data$"]);
    assert_contains(assert_builds_as_kustomize(&app.dir, &[]), &["key: ENC["]);
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let app = repo();
    app.write("kustomization.yaml", "resources: [a.yaml]").write("a.yaml", config_map("a", &"x".repeat(1 << 20)));
    let mut child = build(KUSYNC, &app.dir).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(141), vec![]));
}
