//! `kusync import` of charts, registries and other clusters.

use serde_json::{Value, json};

use crate::import::{URL, application, import, kustomization, object, repository, spec};

fn source(kind: &str, spec: Value) -> Value {
    object("source.toolkit.fluxcd.io/v1", kind, json!({}), spec)
}

fn release(spec: Value) -> Value {
    let chart = json!({"chart": "web", "version": "6.x", "sourceRef": {"kind": "HelmRepository", "name": "shop"}});
    object("helm.toolkit.fluxcd.io/v2", "HelmRelease", json!({"interval": "1h", "chart": {"spec": chart}}), spec)
}

fn charts() -> Value {
    source("HelmRepository", json!({"url": "https://charts.example.com"}))
}

#[test]
fn a_helm_release_keeps_its_name_namespace_values_and_patches() {
    let patch = json!({"patch": "[]", "target": {"kind": "Deployment"}});
    let original = release(json!({
        "targetNamespace": "web",
        "install": {"createNamespace": true, "remediation": {"retries": 3}},
        "values": {"auth": {"password": "unset", "user": "a"}},
        "valuesFrom": [{"kind": "Secret", "name": "db", "valuesKey": "password", "targetPath": "auth.password"}],
        "postRenderers": [{"kustomize": {"patches": [patch], "images": [{"name": "a", "newTag": "2"}]}}],
        "dependsOn": [{"name": "db", "namespace": "data"}],
    }));
    let ran = import("flux", &[charts(), original]).exits(0);
    let expected = json!({
        "helm": {
            "repo": "https://charts.example.com",
            "chart": "web",
            "version": "6.x",
            "releaseName": "web-shop",
            "valuesFrom": [{"kind": "Secret", "name": "db", "key": "password", "targetPath": "auth.password"}],
            "values": {"auth": {"user": "a"}},
        },
        "defaultNamespace": "web",
        "createNamespace": true,
        "patches": [patch],
        "images": [{"name": "a", "newTag": "2"}],
        "dependsOn": [{"name": "db", "namespace": "data"}],
        "prune": true,
        "drift": {"policy": "Report"},
    });
    assert_eq!(spec(&ran), expected);
    assert_eq!(ran.json()["items"][1]["spec"]["suspend"], true, "deleting a suspended HelmRelease uninstalls nothing");
}

#[test]
fn a_chart_comes_from_any_of_fluxs_sources() {
    let by_reference = |kind: &str| release(json!({"chart": null, "chartRef": {"kind": kind, "name": "shop"}}));
    let artifact = json!({"url": "oci://example.com/charts/web", "insecure": true, "ref": {"tag": "1.2.3_4"}});
    let helm =
        spec(&import("flux", &[source("OCIRepository", artifact), by_reference("OCIRepository")]))["helm"].take();
    let expected =
        json!({"repo": "oci+http://example.com/charts", "chart": "web", "version": "1.2.3+4", "releaseName": "shop"});
    assert_eq!(helm, expected);

    let files = ["./charts/web/values.yaml", "./envs/prod.yaml"];
    let chart =
        json!({"chart": "./charts/web", "sourceRef": {"kind": "GitRepository", "name": "shop"}, "valuesFiles": files});
    let sync = spec(&import("flux", &[repository(json!({})), source("HelmChart", chart), by_reference("HelmChart")]));
    let fields = [&sync["source"]["url"], &sync["path"], &sync["helm"]["valuesFiles"], &sync["suspend"]];
    assert_eq!(json!(fields), json!([URL, "charts/web", ["../../envs/prod.yaml"], null]));
}

#[test]
fn a_release_that_a_sync_might_render_otherwise_is_suspended() {
    let into_list = json!([{"kind": "Secret", "name": "a", "targetPath": "hooks[0].url"}]);
    let cases = [
        (json!({"chart": {"spec": {"verify": {"provider": "cosign"}}}}), "spec.chart.spec.verify"),
        (json!({"chart": {"spec": {"valuesFiles": ["values-prod.yaml"]}}}), "spec.chart.spec.valuesFiles"),
        (json!({"values": {"hooks": [{}]}, "valuesFrom": into_list}), "spec.valuesFrom.targetPath"),
        (json!({"upgrade": {"preserveValues": true}}), "spec.upgrade.preserveValues"),
        (json!({"install": {"invented": true}}), "spec.install.invented"),
    ];
    for (change, field) in cases {
        let ran = import("flux", &[charts(), release(change)]).exits(0).complains(&[field]);
        assert_eq!((&spec(&ran)["suspend"], &ran.json()["items"][1]), (&json!(true), &Value::Null), "{field}");
    }
}

#[test]
fn a_kustomization_can_read_a_registry_and_aim_at_another_cluster() {
    let artifact = json!({"url": "oci://example.com/shop", "ref": {"semver": "1.x", "tag": "a"}});
    let original =
        json!({"sourceRef": {"kind": "OCIRepository"}, "kubeConfig": {"secretRef": {"name": "far", "key": "value"}}});
    let sync = spec(&import("flux", &[source("OCIRepository", artifact), kustomization(original)]).exits(0));
    let expected =
        json!([{"url": "oci://example.com/shop", "ref": {"semver": "1.x"}}, {"secretRef": {"name": "far"}}, null]);
    assert_eq!(json!([sync["source"], sync["cluster"], sync["suspend"]]), expected);
}

#[test]
fn an_applications_values_are_merged_as_argo_cd_merges_them() {
    let values = |helm: Value| {
        spec(&import("argocd", &[application(json!({"source": {"helm": helm}}))]))["helm"]["values"].take()
    };
    let parameters = json!([
        {"name": "tag", "value": "1", "forceString": true},
        {"name": "a.replicas", "value": "3"},
        {"name": "hosts", "value": "a,b"},
    ]);
    let merged = values(json!({"values": "a: {replicas: 1, keep: yes}", "parameters": parameters}));
    assert_eq!(merged, json!({"a": {"replicas": 3, "keep": true}, "hosts": "a,b", "tag": "1"}));
    assert_eq!(values(json!({"values": "a: 1", "valuesObject": {"b": 2}})), json!({"b": 2}));
}

#[test]
fn each_source_with_manifests_becomes_a_sync_and_values_come_from_the_one_they_name() {
    let sources = json!([
        {"repoURL": "example.com/charts", "chart": "web", "targetRevision": "1.0.0", "helm": {"valueFiles": ["$git/prod/web.yaml"]}},
        {"repoURL": URL, "targetRevision": "main", "ref": "git", "path": "extras"},
    ]);
    let ran = import("argocd", &[application(json!({"source": null, "sources": sources}))]).exits(0);
    let (chart, extras) = (spec(&ran), ran.json()["items"][1].take());
    let helm = json!({
        "repo": "oci://example.com/charts", "chart": "web", "version": "1.0.0", "releaseName": "shop", "valuesFiles": ["prod/web.yaml"],
    });
    let expected = json!([{"url": URL, "ref": {"branch": "main"}}, null, helm, null]);
    assert_eq!(json!([chart["source"], chart["path"], chart["helm"], chart["suspend"]]), expected);
    assert_eq!(json!([extras["metadata"]["name"], extras["spec"]["path"]]), json!(["shop-2", "extras"]));
}

#[test]
fn a_remote_destination_becomes_the_secret_that_argo_cd_has_for_it() {
    let secret = json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "cluster-7", "namespace": "gitops", "labels": {"argocd.argoproj.io/secret-type": "cluster"}},
        "stringData": {"name": "far", "server": "https://far.example.com", "config": "{\"bearerToken\": \"hunter2\"}"},
    });
    for destination in [json!({"server": "https://far.example.com"}), json!({"server": null, "name": "far"})] {
        let ran =
            import("argocd", &[secret.clone(), application(json!({"destination": destination}))]).never_says("hunter2");
        assert_eq!(
            json!([spec(&ran)["cluster"], spec(&ran)["suspend"]]),
            json!([{"secretRef": {"name": "cluster-7"}}, null])
        );
    }
}
