//! What a chart learns from the cluster.

use serde_json::{Value, json};

use super::{assert_quiet_across_a_restart, data, template, write_chart};
use crate::support::{World, config_map, eventually, eventually_eq};

fn definition(group: &str, description: &str) -> Value {
    let schema = json!({"openAPIV3Schema": {"type": "object", "description": description}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("widgets.{group}")},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": "Widget", "plural": "widgets"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        },
    })
}

#[test]
fn crds_are_upgraded_and_capabilities_follow_the_cluster() {
    let world = World::new();
    let [own, later] = ["own", "later"].map(|name| format!("{name}.{}.example.com", world.name));
    let has = |group: &str| format!(r#".Capabilities.APIVersions.Has "{group}/v1/Widget""#);
    let shown = [("own", &*has(&own)), ("later", &has(&later)), ("version", ".Capabilities.KubeVersion.Version")];
    write_chart(&world, "1.0.0", &[("seen.yaml", &template("ConfigMap", "seen", &shown))]);
    let commit = world.repo.write("shop/crds/widgets.yaml", definition(&own, "first")).commit();
    let sync = world.sync(json!({"path": "shop"}));
    sync.wait_applied(&commit);
    let version = world.request("GET", "/version", "application/json", &Value::Null).unwrap()["gitVersion"].clone();
    assert_eq!(data(&world, "ConfigMap", "seen"), json!({"own": "true", "later": "false", "version": version}));

    world.apply(definition(&later, "installed by another"));
    eventually("the new kind to be seen", || data(&world, "ConfigMap", "seen")["later"] == "true");
    sync.wait_applied(&world.repo.write("shop/crds/widgets.yaml", definition(&own, "second")).commit());
    let description = "/spec/versions/0/schema/openAPIV3Schema/description";
    assert_eq!(world.field("CustomResourceDefinition", &format!("widgets.{own}"), description), "second");
}

#[test]
fn a_chart_follows_what_it_looks_up_but_not_its_own_objects() {
    let world = World::new();
    let find = |name: &str, key: &str| {
        format!(r#"dig "data" "{key}" "0" (lookup "v1" "ConfigMap" .Release.Namespace "{name}")"#)
    };
    let shown = [
        ("count", &*format!("{} | add1", find("own", "count"))),
        ("foreign", &find("foreign", "key")),
        ("release", r#"print .Release.Revision " " .Release.IsUpgrade"#),
        ("value", ".Values.value"),
    ];
    write_chart(&world, "1.0.0", &[("own.yaml", &template("ConfigMap", "own", &shown))]);
    let commit = world.repo.commit();
    let sync = world.sync(json!({"path": "shop", "helm": {"values": {"value": "a"}}}));
    sync.wait_applied(&commit);
    assert_quiet_across_a_restart(&world, &sync);
    let own = || data(&world, "ConfigMap", "own");
    assert_eq!(own(), json!({"count": "1", "foreign": "0", "release": "1 false", "value": "a"}));

    world.apply(config_map("foreign", "news"));
    eventually_eq("the lookup", json!({"count": "1", "foreign": "news", "release": "1 false", "value": "a"}), own);
    sync.patch(json!({"helm": {"values": {"value": "b"}}}));
    eventually_eq("the upgrade", json!({"count": "2", "foreign": "news", "release": "2 true", "value": "b"}), own);
    assert_quiet_across_a_restart(&world, &sync);
}

#[test]
fn a_lookup_needs_the_rights_of_the_syncs_account() {
    let world = World::new();
    world.secret("private", &[("key", "not-for-tenants")]);
    let lookup = format!(r#"(lookup "v1" "Secret" "{}" "private").data.key"#, world.name);
    write_chart(&world, "1.0.0", &[("copy.yaml", &template("ConfigMap", "copy", &[("key", &lookup)]))]);
    world.repo.commit();
    let message =
        world.sync_in(&world.tenant("team"), "team", json!({"path": "shop"})).wait_for_reason("Ready", "BuildFailed");
    assert!(message.contains("copy.yaml") && message.contains("forbidden"), "{message}");

    let fail = format!("{{{{ fail ({lookup} | b64dec | print \"found \") }}}}");
    world.repo.write("shop/templates/copy.yaml", fail).commit();
    let message = world.sync(json!({"path": "shop"})).wait_for_reason("Ready", "BuildFailed");
    assert!(message.contains("found ***"), "{message}");
}
