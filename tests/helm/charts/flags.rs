//! The flags of `helm template`.

use std::fs;
use std::process::Command;

use serde_json::json;

use super::{Desk, assert_has};
use crate::support::{KUSYNC, run, tool};

#[test]
fn every_form_of_set_gives_the_values_that_helm_gives() {
    let desk = Desk::new();
    desk.chart("web", json!({})).write("web/values.yaml", "keep: 1\ndrop: {a: 1, b: 2}\nlist: [a, b]");
    desk.write("more.yaml", "'n': 1000000\nlist: [{a: 1}, 2]").write("text", "a,b\n");
    for flags in [
        "--set n=1000000,a.b[1].c=TRUE,a.z=007,drop.a=null,e=,f={1,x\\,y,null},g\\.h=1.5,i[0][1]=-3",
        "--set n=1 -f more.yaml --set list[0].b=2,list[1].c=3",
        "--values more.yaml,more.yaml --set-string n=1,b={true,null}",
        r#"--set-json n=1,a[1]={"b":[1,2]},c=,d="x,y" --set-json {"drop":{"a":null}}"#,
        "--set-literal a.b[0]=x,y=\\z{ --set-file n=text --set n=2",
    ] {
        desk.assert_renders_as_helm(&["web"].into_iter().chain(flags.split(' ')).collect::<Vec<_>>());
    }
    for bad in ["a", "a=1,b", "a=1,a.b=2", "a[-1]=1", "a[65537]=1", "a={1", "a[0]b=1"] {
        assert_eq!(desk.compare(&["web", "--set", bad]), None);
    }
}

#[test]
fn the_release_is_named_and_placed_as_in_helm() {
    let desk = Desk::new();
    let template =
        "a: {{ list .Release .Capabilities.KubeVersion.Minor (.Capabilities.APIVersions.Has `b/v1`) | toJson }}";
    desk.chart("web", json!({})).write("web/templates/release.yaml", template);
    for flags in [
        &["web", "-g", "--create-namespace", "--wait", "--timeout", "1m", "--dry-run"][..],
        &["shop", "--is-upgrade", "web", "-n", "prod", "-a", "a/v1,b/v1", "--kube-version=v1.30"],
        &["web", "--name-template", "made-{{ lower `UP` }}"],
    ] {
        desk.assert_renders_as_helm(flags);
    }
    let contexts = json!([{"name": "a", "context": {"cluster": "a", "user": "a", "namespace": "team"}}]);
    let clusters = json!([{"name": "a", "cluster": {"server": "https://cluster.invalid"}}]);
    let users = json!([{"name": "a", "user": {}}]);
    desk.write(".kube/config", json!({"contexts": contexts, "clusters": clusters, "users": users}));
    assert_has(&desk.assert_renders_as_helm(&["web", "--kube-context", "a"]), &["team"]);
}

#[test]
fn output_dir_gets_the_files_that_helm_writes() {
    let desk = Desk::new();
    desk.chart("web", json!({})).write("web/crds/a.yaml", "kind: A\n");
    desk.write("web/templates/two.yaml", "kind: B\n---\nmetadata: {annotations: {helm.sh/hook: test}}\n");
    let flags = ["shop", "web", "--output-dir=out", "--release-name", "--include-crds"];
    let theirs = desk.template(tool("helm"), &flags).stdout;
    fs::rename(desk.path().join("out"), desk.path().join("theirs")).unwrap();
    assert_eq!(String::from_utf8(desk.template(KUSYNC, &flags).stdout), String::from_utf8(theirs));
    run(Command::new("diff").args(["-r", "out", "theirs"]).current_dir(desk.path()));
}
