//! What a chart repository is asked for, and how often.

use std::{fs, thread};

use kusync::source::{Digest, ErrorKind, Limits, Policy};
use serde_json::{Value, json};

use super::stand_in::{StandIn, gzip};
use super::{chart, restart};
use crate::fixtures::{Client, assert_fails, noise};

fn archive(version: &str) -> Vec<u8> {
    gzip(format!("{version}{}", noise(1, 40_000)).as_bytes())
}

fn index(releases: impl Into<Value>) -> String {
    serde_yaml::to_string(&json!({"apiVersion": "v1", "entries": {"shop": releases.into()}})).unwrap()
}

/// Serves these versions, and gives the index that lists them.
fn fill(server: &StandIn, versions: &[&str]) -> String {
    let release = |version: &&str| {
        server.put(&format!("/{version}.tgz"), archive(version));
        json!({"version": version, "urls": [format!("{version}.tgz")], "digest": Digest::of(&archive(version)).hex()})
    };
    let index = index(versions.iter().map(release).collect::<Value>());
    server.put("/index.yaml", &*index);
    index
}

fn downloads(server: &StandIn) -> usize {
    server.take_lines().iter().filter(|line| line.contains(".tgz")).count()
}

#[test]
fn many_callers_make_one_download_unless_their_credentials_differ() {
    let (client, server) = (Client::controller(), StandIn::start());
    fill(&server, &["1.0.0"]);
    thread::scope(|scope| {
        for wanted in ["1.0.0", "1.x", ""].into_iter().cycle().take(200) {
            scope.spawn(|| {
                assert!(chart(&client, &server.url, wanted, &[]).unwrap().archive().unwrap() == archive("1.0.0"))
            });
        }
    });
    assert_eq!(downloads(&server), 1);
    chart(&client, &server.url, "1.0.0", &[("password", "pw")]).unwrap();
    assert_eq!(downloads(&server), 1);
}

#[test]
fn an_index_is_sent_again_only_when_it_may_have_changed() {
    let (client, server) = (Client::controller(), StandIn::start());
    let index = fill(&server, &["1.0.0"]);
    let then = "Wed, 21 Oct 2015 07:28:00 GMT";
    for (headers, status) in [
        (&[("etag", "\"one\""), ("content-encoding", "gzip")][..], 304),
        (&[("last-modified", then), ("date", then)], 200),
        (&[("last-modified", then)], 304),
    ] {
        server.answer("/index.yaml", 200, headers, gzip(index.as_bytes()));
        chart(&client, &server.url, "*", &[]).unwrap();
        server.take_seen();
        assert_eq!(chart(&client, &server.url, "*", &[]).unwrap().version(), "1.0.0");
        assert_eq!(server.take_lines(), [format!("GET /index.yaml {status}")], "{headers:?}");
    }
}

#[test]
fn a_pinned_version_needs_no_network_after_a_restart_unless_the_cache_is_damaged() {
    let (client, server) = (Client::controller(), StandIn::start());
    fill(&server, &["1.0.0"]);
    let revision = chart(&client, &server.url, "1.x", &[]).unwrap().revision().to_owned();
    server.take_seen();
    let restarted = restart(&client);
    for wanted in ["1.0.0", &revision] {
        assert!(chart(&restarted, &server.url, wanted, &[]).unwrap().archive().unwrap() == archive("1.0.0"));
    }
    assert!(server.take_seen().is_empty());

    let held = chart(&restarted, &server.url, "1.0.0", &[]).unwrap();
    for file in fs::read_dir(client.cache.path().join("chart-archives")).unwrap() {
        fs::write(file.unwrap().path(), "damaged").unwrap();
    }
    assert!(held.archive().unwrap() == archive("1.0.0"));
    assert_eq!(downloads(&server), 1);
}

#[test]
fn the_cache_stays_within_its_limit_by_dropping_old_charts() {
    let limit = 100_000;
    let client = Client::with(Policy::local(), Limits { cache: 12 * limit, ..Limits::default() });
    let server = StandIn::start();
    let versions = ["1.0.0", "2.0.0", "3.0.0", "4.0.0", "5.0.0", "6.0.0"];
    fill(&server, &versions);
    let charts = versions.map(|version| chart(&client, &server.url, version, &[]).unwrap());
    let files = fs::read_dir(client.cache.path().join("chart-archives")).unwrap();
    assert!(files.map(|file| file.unwrap().metadata().unwrap().len()).sum::<u64>() <= limit);
    server.take_seen();
    assert!(charts[5].archive().unwrap() == archive("6.0.0") && downloads(&server) == 0);
    assert!(charts[0].archive().unwrap() == archive("1.0.0") && downloads(&server) == 1);
}

#[test]
fn an_index_may_lead_to_other_servers_which_get_no_credentials() {
    let (client, server, other) = (Client::controller(), StandIn::start(), StandIn::start());
    other.put("/a.tgz", archive("1.0.0"));
    other.put("/login", "<html>");
    other.manifest("2.0.0", &[other.layer("application/vnd.cncf.helm.chart.content.v1.tar+gzip", &archive("2.0.0"))]);
    let releases = [
        json!({"version": "1.0.0", "urls": [format!("{}/a.tgz", other.url)]}),
        json!({"version": "2.0.0", "urls": [format!("{}:2.0.0", other.repository())]}),
        json!({"version": "3.0.0", "urls": [format!("{}/a.tgz", other.url)], "digest": "0".repeat(64)}),
        json!({"version": "4.0.0", "urls": [format!("{}/login", other.url)]}),
    ];
    server.put("/charts/index.yaml", index(releases));
    let get = |version| chart(&client, &format!("{}/charts/", server.url), version, &[("password", "pw")]);
    for version in ["1.0.0", "2.0.0"] {
        assert!(get(version).unwrap().archive().unwrap() == archive(version));
    }
    assert_fails(get("3.0.0"), ErrorKind::Invalid, "damaged or replaced");
    assert_fails(get("4.0.0"), ErrorKind::Invalid, "does not lead to an archive");
    other.guard("nothing will do", "Basic");
    assert_fails(get("2.x"), ErrorKind::Authentication, "authentication is required");
    assert!(server.take_seen().iter().all(|seen| seen.authorization.is_some()));
    assert!(other.take_seen().iter().all(|seen| seen.authorization.is_none()));
}
