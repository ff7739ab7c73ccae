//! `helmCharts`, with local charts and a chart repository.

use std::fs;
use std::process::Command;

use kusync::render::Helm;
use serde_json::{Value, json};

use crate::fixture::{Fixture, assert_contains, objects, repo};
use crate::support::{KUSYNC, run, tool};
use crate::tools::{WebServer, assert_builds_as_kustomize, build, write_chart};

/// A repository with the local chart `web`, and a kustomization with this entry of `helmCharts`.
fn with_chart(mut fixture: Fixture, chart: Value) -> Fixture {
    fixture.helm = Some(Helm);
    if chart["repo"].is_null() {
        write_chart(&fixture.repo.dir.join("charts/web"), "1.0.0");
    }
    fixture.repo.write("kustomization.yaml", json!({"helmCharts": [chart]}));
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
    let (index, charts) = (WebServer::start(), WebServer::with_charts(&["1.0.0"]));
    charts.helm(&["repo", "index", ".", "--url", &charts.url.replace("127.0.0.1", "localhost")]);
    index.put("index.yaml", fs::read_to_string(charts.dir.path().join("index.yaml")).unwrap());
    let render =
        |hosts| with_chart(Fixture::allowing(hosts), json!({"name": "web", "repo": index.url})).render_files(json!({}));
    assert_contains(render(&["127.0.0.1"]).unwrap_err(), &["host localhost is not allowed"]);
    assert!(charts.requests().is_empty());
    assert!(!render(&["127.0.0.1", "localhost"]).unwrap().objects.is_empty());
}

#[test]
fn a_failure_names_the_template() {
    let fixture = with_chart(Fixture::new(), json!({"name": "web"}));
    fixture.repo.write("charts/web/templates/bad.yaml", r#"{{ fail "a value is needed" }}"#);
    let error = fixture.render_files(json!({})).unwrap_err();
    assert_contains(&error, &["kustomization.yaml", "web/templates/bad.yaml:1", "a value is needed"]);
    assert!(!error.is_transient());
}

#[test]
fn a_schemas_remote_references_are_fetched_by_the_rules_for_sources() {
    let server = WebServer::start();
    server.put("word.json", json!({"maxLength": 5}));
    let url = server.put("greeting.json", json!({"$ref": "word.json"}));
    let render = |hosts, greeting| {
        let fixture =
            with_chart(Fixture::allowing(hosts), json!({"name": "web", "valuesInline": {"greeting": greeting}}));
        fixture.repo.write("charts/web/values.schema.json", json!({"properties": {"greeting": {"$ref": url}}}));
        fixture.render_files(json!({}))
    };
    assert_contains(render(&["git.example.com"], "hello").unwrap_err(), &["values.schema.json", "not allowed"]);
    assert!(server.requests().is_empty());
    assert!(!render(&["127.0.0.1"], "hello").unwrap().objects.is_empty());
    assert_contains(render(&["127.0.0.1"], "good day").unwrap_err(), &[".Values.greeting"]);
}

#[test]
fn template_finds_a_chart_by_repository_name_or_url_and_pulls_dependencies() {
    let (server, app) = (WebServer::with_charts(&["1.0.0", "1.1.0"]), repo());
    let template = |args: &[&str]| {
        let mut command = Command::new(KUSYNC);
        run(command.arg("template").args(args).current_dir(&app.dir).env_clear().env("HOME", server.dir.path()))
    };
    let expected = template(&[server.dir.path().join("web-1.0.0.tgz").to_str().unwrap()]);
    server.helm(&["repo", "add", "team", &server.url]);
    assert_eq!(template(&["web", "--repo", &server.url, "--version", "<1.1"]), expected);
    assert_eq!(template(&["team/web", "--version", "1.0.0"]), expected);
    assert_eq!(template(&[&format!("{}/web-1.0.0.tgz", server.url)]), expected);

    let dependencies = |version| json!([{"name": "web", "version": version, "repository": "@team"}]);
    app.write(
        "Chart.yaml",
        json!({"apiVersion": "v2", "name": "app", "version": "2.0.0", "dependencies": dependencies("1.x")}),
    );
    assert_contains(template(&[".", "--dependency-update"]), &["app/charts/web/", "1.1.0"]);
    app.write("Chart.lock", json!({"dependencies": dependencies("1.0.0")}));
    assert_contains(template(&[".", "--dependency-update"]), &["app/charts/web/", "1.0.0"]);
}

#[test]
fn a_chart_cannot_link_to_itself_or_out_of_the_repository() {
    for target in [".".into(), tool("helm")] {
        let fixture = with_chart(Fixture::new(), json!({"name": "web"}));
        std::os::unix::fs::symlink(target, fixture.repo.dir.join("charts/web/link")).unwrap();
        assert!(fixture.render(json!({})).is_err());
    }
}
