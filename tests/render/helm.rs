//! `helmCharts`, with local charts and a chart repository.

use std::fs;

use kusync::render::Helm;
use serde_json::{Value, json};

use crate::fixture::{Fixture, assert_contains, objects, repo};
use crate::support::{KUSYNC, run, tool};
use crate::tools::{WebServer, assert_builds_as_kustomize, build, script, write_chart};

/// A repository with the local chart `web`, and a kustomization with this entry of `helmCharts`.
fn with_chart(mut fixture: Fixture, chart: Value) -> Fixture {
    fixture.helm = Some(Helm::new(tool("helm"), Some(fixture.scratch.path().join("charts"))));
    if chart["repo"].is_null() {
        write_chart(&fixture.repo.dir.join("charts/web"), "1.0.0");
    }
    fixture.repo.write("kustomization.yaml", json!({"helmCharts": [chart]}));
    fixture
}

/// The same, with a script in Helm's place.
fn with_script(body: &str) -> Fixture {
    let mut fixture = with_chart(Fixture::new(), json!({"name": "web"}));
    fixture.helm = Some(Helm::new(script(fixture.scratch.path().join("helm"), body), None));
    fixture
}

#[test]
fn a_local_chart_builds_as_in_kustomize() {
    let app = repo();
    write_chart(&app.dir.join("charts/web"), "1.0.0");
    app.write("values.yaml", "greeting: from a file").write("more.yaml", "greeting: from another");
    let flags = ["--enable-helm", "--helm-kube-version", "1.29.1", "--helm-api-versions", "example.com/v1"];
    for (mut chart, flags) in [
        (json!({}), &flags[..1]),
        (json!({"releaseName": "shop", "namespace": "prod", "includeCRDs": true, "skipTests": true}), &flags[..1]),
        (
            json!({"nameTemplate": "made-{{ lower \"UP\" }}", "skipHooks": true, "valuesFile": "values.yaml"}),
            &flags[..1],
        ),
        (
            json!({"valuesInline": {"greeting": "inline"}, "kubeVersion": "1.30.0", "apiVersions": ["example.com/v1"]}),
            &flags[..1],
        ),
        (json!({"additionalValuesFiles": ["values.yaml", "more.yaml"], "kubeVersion": "1.30.0"}), &flags[..]),
    ] {
        chart["name"] = "web".into();
        app.write("kustomization.yaml", json!({"helmCharts": [chart], "namePrefix": "p-"}));
        assert_builds_as_kustomize(&app.dir, flags);
    }
}

#[test]
fn inline_values_merge_as_in_kustomize() {
    let app = repo();
    write_chart(&app.dir.join("charts/web"), "1.0.0");
    app.write("values.yaml", "tag: ''\nport: 80\nblank:\nlist: [{name: a}]\nmap: {a: 1, b: 2}\n");
    let inline = json!({"tag": 1.5, "port": "81", "list": [{"name": "b"}], "map": {"a": null, "c": "yes"}});
    for mode in ["override", "merge", "replace"] {
        let chart = json!({"name": "web", "valuesFile": "values.yaml", "valuesInline": inline, "valuesMerge": mode});
        app.write("kustomization.yaml", json!({"helmCharts": [chart]}));
        assert_builds_as_kustomize(&app.dir, &["--enable-helm"]);
    }
    let plugin = "apiVersion: builtin\nkind: HelmChartInflationGenerator\nmetadata: {name: g}\nname: web\n\
        valuesInline: {greeting: on}";
    app.write("kustomization.yaml", json!({"generators": [plugin]}));
    assert_contains(assert_builds_as_kustomize(&app.dir, &["--enable-helm"]), &["greeting: \"on\""]);
}

#[test]
fn aliases_beside_inline_values_are_lost_as_in_kustomize_and_with_a_warning() {
    let app = repo();
    write_chart(&app.dir.join("charts/web"), "1.0.0");
    app.write("values.yaml", "base: &base {a: 1}\ncopy: *base\nmore: {<<: *base, b: 2}\nlist: [*base]\n");
    let chart = json!({"name": "web", "valuesFile": "values.yaml", "valuesInline": {"copy": {"c": 3}}});
    app.write("kustomization.yaml", json!({"helmCharts": [chart]}));
    assert!(!assert_builds_as_kustomize(&app.dir, &["--enable-helm"]).contains("copy"));
    let warnings = build(KUSYNC, &app.dir).arg("--enable-helm").output().unwrap().stderr;
    assert_contains(String::from_utf8_lossy(&warnings), &["values.yaml:2", "values.yaml:3", "additionalValuesFiles"]);
}

#[test]
fn a_chart_from_a_repository_builds_as_in_kustomize() {
    let server = WebServer::with_charts(&["1.0.0", "1.1.0", "2.0.0", "3.0.0-rc.1"]);
    for (mut chart, version) in [
        (json!({"version": "1.0.0"}), "1.0.0"),
        (json!({"version": "1.x"}), "1.1.0"),
        (json!({}), "2.0.0"),
        (json!({"devel": true}), "3.0.0-rc.1"),
    ] {
        json_patch::merge(&mut chart, &json!({"name": "web", "repo": server.url, "releaseName": "shop"}));
        let app = repo();
        app.write("kustomization.yaml", json!({"helmCharts": [chart]}));
        assert_contains(assert_builds_as_kustomize(&app.dir, &["--enable-helm"]), &[version]);
    }
}

#[test]
fn a_pinned_chart_is_pulled_once_and_a_range_each_time() {
    for (version, pinned) in [("1.0.0", true), ("1.x", false)] {
        let server = WebServer::with_charts(&["1.0.0"]);
        let fixture = with_chart(Fixture::new(), json!({"name": "web", "repo": server.url, "version": version}));
        let first = fixture.render(json!({})).unwrap();
        let requests = server.requests().len();
        assert_eq!(objects(&fixture.render(json!({})).unwrap()), objects(&first));
        assert_eq!((server.requests().len() == requests, first.read_set.is_volatile()), (pinned, !pinned));
    }
}

#[test]
fn a_damaged_chart_in_the_cache_is_pulled_again() {
    let server = WebServer::with_charts(&["1.0.0"]);
    let fixture = with_chart(Fixture::new(), json!({"name": "web", "repo": server.url, "version": "1.0.0"}));
    let whole = objects(&fixture.render_files(json!({})).unwrap());
    let slot = fs::read_dir(fixture.scratch.path().join("charts")).unwrap().next().unwrap().unwrap();
    fs::remove_file(slot.path().join("chart/templates/config.yaml")).unwrap();
    assert_eq!(objects(&fixture.render_files(json!({})).unwrap()), whole);
}

#[test]
fn a_change_to_a_local_chart_needs_a_rebuild() {
    let fixture = with_chart(Fixture::new(), json!({"name": "web"}));
    let read_set = fixture.render(json!({})).unwrap().read_set;
    fixture.repo.write("README.md", "");
    assert!(read_set.holds_in(&fixture.snapshot()));
    fixture.repo.write("charts/web/templates/new.yaml", "");
    assert!(!read_set.holds_in(&fixture.snapshot()));
}

#[test]
fn a_chart_repository_obeys_the_allowed_hosts() {
    let server = WebServer::with_charts(&["1.0.0"]);
    for repo in [server.url.clone(), server.url.replace("http", "oci"), "file:///charts".into()] {
        let fixture = with_chart(Fixture::allowing(&["git.example.com"]), json!({"name": "web", "repo": repo}));
        assert!(!fixture.render_files(json!({})).unwrap_err().is_transient());
    }
    assert!(server.requests().is_empty());
}

#[test]
fn so_do_the_urls_in_its_index() {
    // Go reaches `localhost` without its proxy, but does not know this spelling.
    let (index, charts) = (WebServer::start(), WebServer::with_charts(&["1.0.0"]));
    charts.helm(&["repo", "index", ".", "--url", &charts.url.replace("127.0.0.1", "LOCALHOST")]);
    index.put("index.yaml", fs::read_to_string(charts.dir.path().join("index.yaml")).unwrap());
    let render =
        |hosts| with_chart(Fixture::allowing(hosts), json!({"name": "web", "repo": index.url})).render_files(json!({}));
    assert_contains(render(&["127.0.0.1"]).unwrap_err(), &["host localhost is not allowed"]);
    assert!(charts.requests().is_empty());
    assert!(!render(&["127.0.0.1", "localhost"]).unwrap().objects.is_empty());
}

#[test]
fn a_failure_gives_helms_own_words() {
    let fixture = with_chart(Fixture::new(), json!({"name": "web"}));
    fixture.repo.write("charts/web/templates/bad.yaml", r#"{{ fail "a value is needed" }}"#);
    let error = fixture.render_files(json!({})).unwrap_err();
    assert_contains(&error, &["kustomization.yaml", "helm template failed", "a value is needed"]);
    assert!(!error.is_transient());
}

#[test]
fn no_value_from_a_repository_becomes_a_flag() {
    let server = WebServer::with_charts(&["1.0.0"]);
    let target = tempfile::tempdir().unwrap();
    let flag = format!("--output-dir={}", target.path().display());
    for field in ["releaseName", "namespace", "nameTemplate", "kubeVersion"] {
        let fixture = with_chart(Fixture::new(), json!({"name": "web", field: flag}));
        let built = fixture.render_files(json!({}));
        assert!(built.is_err() || built.is_ok_and(|render| !render.objects.is_empty()), "{field}");
    }
    let flag = format!("--untardir={}", target.path().display());
    for chart in
        [json!({"name": flag, "repo": server.url}), json!({"name": "web", "version": flag, "repo": server.url})]
    {
        assert!(with_chart(Fixture::new(), chart).render_files(json!({})).is_err());
    }
    assert_eq!(fs::read_dir(target.path()).unwrap().count(), 0);
}

#[test]
fn helm_sees_nothing_of_our_environment_and_leaves_nothing_behind() {
    let fixture = with_chart(Fixture::new(), json!({"name": "web"}));
    let body = r#"echo "{kind: ConfigMap, metadata: {name: a}, data: {seen: '$MARKER$KUBECONFIG', home: '$HOME'}}""#;
    let temp = fixture.scratch.path().join("temp");
    fs::create_dir(&temp).unwrap();
    let mut command = build(KUSYNC, &fixture.repo.dir);
    command.args(["--enable-helm", "--helm-command"]).arg(script(fixture.scratch.path().join("helm"), body));
    let printed = run(command.env("MARKER", "x").env("KUBECONFIG", "y").env("TMPDIR", &temp));
    assert_contains(printed, &["seen: \"\"", temp.to_str().unwrap()]);
    assert_eq!(fs::read_dir(temp).unwrap().count(), 0);
}

#[test]
fn helm_is_stopped_when_it_hangs_or_floods() {
    let error = with_script("exec sleep 600").render_files(json!({"timeout": "1s"})).unwrap_err();
    assert_contains(&error, &["time limit"]);
    assert!(error.is_transient());
    assert_contains(with_script("exec yes").render_files(json!({})).unwrap_err(), &["more than 64 MiB"]);
}

#[test]
fn a_chart_cannot_link_to_itself_or_out_of_the_repository() {
    for target in [".".into(), tool("helm")] {
        let fixture = with_chart(Fixture::new(), json!({"name": "web"}));
        std::os::unix::fs::symlink(target, fixture.repo.dir.join("charts/web/link")).unwrap();
        assert!(fixture.render(json!({})).is_err());
    }
}
