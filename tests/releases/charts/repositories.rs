//! Charts and dependencies from repositories and registries.

use serde_json::json;

use super::{data, template, write_chart};
use crate::publisher::{Format, Publisher};
use crate::support::{World, eventually_eq};

/// Gitea is on loopback, which a tenant may reach only if the operator says so.
fn world() -> World {
    let world = World::idle();
    world.controller.args(&["--allowed-hosts=127.0.0.1"]).start();
    world
}

fn publisher(name: &str) -> Publisher {
    let publisher = Publisher::private(name);
    let shown = [("version", ".Chart.Version"), ("colour", ".Values.colour")];
    publisher.write("shop/templates/settings.yaml", template("ConfigMap", "{{ .Release.Name }}", &shown));
    publisher.write("shop/values.yaml", "colour: plain").write("shop/values-red.yaml", "colour: red");
    publisher
}

#[track_caller]
fn await_release(world: &World, name: &str, version: &str, colour: &str) {
    eventually_eq(name, json!({"version": version, "colour": colour}), || data(world, "ConfigMap", name));
}

#[test]
fn a_range_in_a_private_repository_is_followed_with_or_without_a_source() {
    let (world, publisher) = (world(), publisher("ranged-charts"));
    publisher.user.upload_chart(&publisher.package("1.0.0"));
    world.secret("login", &publisher.login());
    let repo = publisher.user.chart_repository();
    let helm = |file: &str| json!({"repo": repo, "chart": "shop", "version": "1.x", "secretRef": {"name": "login"}, "valuesFiles": [file]});
    let alone = world.sync_named("alone", json!({"source": null, "helm": helm("values-red.yaml")}));
    world.repo.write("prod/values.yaml", "colour: blue").commit();
    world.sync_named("with-git", json!({"path": "prod", "helm": helm("values.yaml")}));
    await_release(&world, "alone", "1.0.0", "red");
    await_release(&world, "with-git", "1.0.0", "blue");

    ["2.0.0", "1.1.0"].iter().for_each(|version| publisher.user.upload_chart(&publisher.package(version)));
    await_release(&world, "alone", "1.1.0", "red");
    await_release(&world, "with-git", "1.1.0", "blue");
    alone.reconcile();
    assert!(alone.status()["lastAppliedRevision"].as_str().unwrap().starts_with("1.1.0@sha256:"));

    alone.patch(json!({"helm": {"version": "1.0.0", "recordedVersion": "1.0.0+0123456789ab"}}));
    await_release(&world, "alone", "1.0.0+0123456789ab", "red");
    alone.patch(json!({"helm": {"version": "2.0.0"}}));
    await_release(&world, "alone", "2.0.0", "red");
    alone.patch(json!({"helm": {"secretRef": null, "version": "1.1.0"}}));
    alone.wait_for_reason("Ready", "FetchFailed");
}

#[test]
fn a_chart_in_a_registry_is_applied_once_it_is_signed() {
    let (world, publisher) = (world(), publisher("signed-charts"));
    let (_, digest) = publisher.helm_push("1.0.0");
    world.secret("login", &[(".dockerconfigjson", &publisher.docker_config())]);
    world.secret("signers", &[("cosign.pub", &publisher.key("trusted", &[]))]);
    world.repo.write("README", "values may come later").commit();
    let helm = json!({"repo": publisher.url(), "version": "1.0.0", "secretRef": {"name": "login"}, "verify": {"secretRef": {"name": "signers"}}});
    let syncs = [
        world.sync_named("alone", json!({"source": null, "helm": helm})),
        world.sync_named("with-git", json!({"helm": helm})),
    ];
    for sync in &syncs {
        sync.wait_for_reason("Ready", "VerificationFailed");
        assert!(!world.exists("ConfigMap", &sync.name));
    }
    publisher.sign("1.0.0", "trusted", Format::Bundle);
    for sync in &syncs {
        sync.reconcile();
        await_release(&world, &sync.name, "1.0.0", "plain");
    }
    syncs[0].wait_applied(&digest);
}

#[test]
fn dependencies_come_from_folders_and_from_repositories_at_the_locked_version() {
    let (world, publisher) = (world(), publisher("locked-charts"));
    ["1.0.0", "1.1.0"].iter().for_each(|version| publisher.user.upload_chart(&publisher.package(version)));
    world.secret("login", &publisher.login());
    write_chart(&world, "0.1.0", &[("local.yaml", &template("ConfigMap", "local", &[("a", "1")]))]);
    world.repo.write("shop/Chart.yaml", json!({"apiVersion": "v2", "name": "local", "version": "0.1.0"}));
    let listed = |version: &str| {
        json!([
            {"name": "shop", "version": version, "repository": publisher.user.chart_repository()},
            {"name": "local", "version": "0.1.0", "repository": "file://../shop"},
        ])
    };
    world.repo.write(
        "all/Chart.yaml",
        json!({"apiVersion": "v2", "name": "all", "version": "1.0.0", "dependencies": listed("1.x")}),
    );
    let commit = world.repo.write("all/Chart.lock", json!({"dependencies": listed("1.0.0")})).commit();
    let helm = json!({"secretRef": {"name": "login"}, "values": {"shop": {"colour": "green"}}});
    world.sync(json!({"path": "all", "helm": helm})).wait_applied(&commit);
    await_release(&world, "app", "1.0.0", "green");
    assert!(world.exists("ConfigMap", "local"));

    world.repo.remove("all/Chart.lock").commit();
    await_release(&world, "app", "1.1.0", "green");
}
