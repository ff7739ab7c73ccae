//! `source.url: oci://…`.

use serde_json::json;

use super::{assert_drift_is_corrected, value, wait_for_failure};
use crate::registry::{Format, Publisher};
use crate::support::{World, config_map};

/// Gitea is on loopback, which a tenant may reach only if the operator says so.
fn world() -> World {
    let world = World::idle();
    world.controller.args(&["--allowed-hosts=127.0.0.1"]).start();
    world
}

#[test]
fn a_sync_follows_a_private_artifact_and_builds_only_what_a_push_touches() {
    let (world, publisher) = (world(), Publisher::private("synced"));
    world.secret("registry", &[(".dockerconfigjson", &publisher.docker_config())]);
    publisher.write("files/app/a.yaml", config_map("a", "one")).write("files/app/b.yaml", config_map("b", "one"));
    let first = publisher.flux_push("latest");
    let sync =
        world.sync(json!({"source": {"url": publisher.url(), "secretRef": {"name": "registry"}}, "path": "app"}));
    sync.wait_applied(&format!("latest@{first}"));
    assert_eq!(value(&world, "a"), "one");

    let builds = || world.controller.metric("kusync_phase_duration_seconds_count", &[("phase", "build")]).unwrap();
    let before = builds();
    sync.wait_applied(&publisher.write("files/README", "news").flux_push("latest"));
    assert_eq!(builds(), before);

    std::fs::remove_file(publisher.path("files/app/b.yaml")).unwrap();
    let release = publisher.write("files/app/a.yaml", config_map("a", "two")).flux_push("1.2.0");
    sync.patch(json!({"source": {"ref": {"semver": "1.x"}}}));
    sync.wait_applied(&format!("1.2.0@{release}"));
    assert_eq!(value(&world, "a"), "two");
    assert!(!world.exists("ConfigMap", "b"));

    sync.patch(json!({"source": {"ref": {"semver": null, "digest": first}}}));
    sync.wait_applied(&first);
    assert_eq!([value(&world, "a"), value(&world, "b")], ["one", "one"]);
}

#[test]
fn the_last_signed_artifact_stays_until_the_next_is_signed() {
    let (world, publisher) = (world(), Publisher::public("synced-signer"));
    world.secret("signers", &[("cosign.pub", &publisher.key("trusted", &[]))]);
    let good = publisher.write("files/a.yaml", config_map("a", "one")).flux_push("latest");
    publisher.sign("latest", "trusted", Format::Simple);
    let sync = world.sync(json!({"source": {"url": publisher.url(), "verify": {"secretRef": {"name": "signers"}}}}));
    sync.wait_applied(&good);

    let next = publisher.write("files/a.yaml", config_map("a", "two")).flux_push("latest");
    wait_for_failure(&sync, "VerificationFailed", "the artifact is not signed");
    world.controller.restart();
    assert_drift_is_corrected(&world, "a", "one");

    publisher.sign("latest", "trusted", Format::Bundle);
    sync.wait_applied(&next);
    assert_eq!(value(&world, "a"), "two");
}
