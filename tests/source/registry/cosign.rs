//! Signatures that cosign makes with a key.

use kusync::source::{Error, ErrorKind, Reference, Signers, Snapshot};
use serde_json::{Value, json};

use super::stand_in::StandIn;
use super::{Format, Publisher, artifact, chart_request, tag};
use crate::fixtures::{Client, TIMEOUT, assert_fails, secret};

fn verify(snapshot: &Snapshot, key: &str) -> Result<(), Error> {
    snapshot.verify(&Signers::from_secret(&secret(&[("cosign.pub", key), ("cosign.password", "not a key")]))?)
}

#[test]
fn only_a_listed_keys_signature_of_that_very_artifact_counts() {
    let (client, publisher) = (Client::controller(), Publisher::private("signer"));
    let [trusted, stranger] = ["trusted", "stranger"].map(|name| publisher.key(name, &[]));
    for (format, suffix) in [(Format::Bundle, ""), (Format::Simple, ".sig")] {
        let push = |name: &str| {
            let digest = publisher.write("files/a", format!("{name} {format:?}")).flux_push(name);
            (
                artifact(&client, &publisher.url(), tag(name), &publisher.login()).unwrap(),
                digest.replace(':', "-") + suffix,
            )
        };
        let (snapshot, signatures) = push("v1");
        publisher.attest("v1", "trusted");
        assert_fails(verify(&snapshot, &trusted), ErrorKind::Signature, "is not signed");
        publisher.sign("v1", "stranger", format);
        assert_fails(verify(&snapshot, &trusted), ErrorKind::Signature, "by no key that the verify Secret lists");
        publisher.sign("v1", "trusted", format);
        verify(&snapshot, &format!("\u{feff}{}", trusted.replace('\n', "\r\n"))).unwrap();

        let (other, copied) = push("v2");
        publisher.oras_tag(&signatures, &copied);
        assert_fails(verify(&other, &format!("{stranger}{trusted}")), ErrorKind::Signature, "is not signed");
    }
}

#[test]
fn charts_are_verified_too_and_keys_may_be_of_other_types() {
    let (client, publisher) = (Client::controller(), Publisher::public("chart-signer"));
    let types: [&[&str]; 2] = [&["-algorithm", "RSA"], &["-algorithm", "EC", "-pkeyopt", "ec_paramgen_curve:P-384"]];
    let edwards = publisher.key("edwards", &["-algorithm", "ED25519"]);
    assert_fails(Signers::from_secret(&secret(&[("a.pub", &edwards)])), ErrorKind::Invalid, "ECDSA P-256");
    let keys = types.map(|options| (options[1], publisher.key(options[1], options)));
    for (version, format) in [("1.0.0", Format::Bundle), ("2.0.0", Format::Simple)] {
        publisher.helm_push(version);
        let snapshot = client.fetch(&chart_request(&client, &publisher.registry(), version, &[]), TIMEOUT).unwrap();
        for (name, key) in &keys {
            assert_eq!(verify(&snapshot, key).unwrap_err().kind(), ErrorKind::Signature);
            publisher.sign(version, name, format);
            assert_eq!(verify(&snapshot, key), Ok(()), "{name} {format:?}");
        }
    }
    publisher.user.upload_chart(&publisher.package("3.0.0"));
    let request = chart_request(&client, &publisher.user.chart_repository(), "3.0.0", &[]);
    assert_fails(
        verify(&client.fetch(&request, TIMEOUT).unwrap(), &keys[0].1),
        ErrorKind::Signature,
        "only a chart in an OCI",
    );
}

#[test]
fn a_signature_is_found_on_any_page_of_the_referrers_api() {
    let (client, publisher, registry) = (Client::controller(), Publisher::public("referrer"), StandIn::start());
    let key = publisher.key("trusted", &[]);
    let digest = publisher.write("files/a", "one").flux_push("v1");
    publisher.sign("v1", "trusted", Format::Bundle);
    // Copies what cosign made to a registry that has that API.
    let copy = |kind: &str, reference: &Value| {
        let path = format!("{kind}/{}", reference.as_str().unwrap());
        let content = publisher.download(&path);
        registry.put(&format!("/v2/shop/{path}"), &*content);
        serde_json::from_slice::<Value>(&content).unwrap_or_default()
    };
    let index: Value =
        serde_json::from_slice(&publisher.download(&format!("manifests/{}", digest.replace(':', "-")))).unwrap();
    for manifest in [&json!(digest), &index["manifests"][0]["digest"]] {
        copy("blobs", &copy("manifests", manifest)["layers"][0]["digest"]);
    }
    let path = format!("/v2/shop/referrers/{digest}");
    let others = json!({"manifests": [registry.manifest("report", &[]), {"digest": format!("sha256:{}", "0".repeat(64)), "size": 1}]});
    registry.answer(&path, 200, &[("link", &format!("<{path}?page=2>; rel=next"))], others.to_string());

    let snapshot = artifact(&client, &registry.repository(), Reference::Digest(digest), &[]).unwrap();
    assert!(verify(&snapshot, &key).unwrap_err().is_transient(), "a signature may yet be pushed");
    registry.put(&format!("{path}?page=2"), index.to_string());
    verify(&snapshot, &key).unwrap();
    registry.take_seen();
    verify(&snapshot, &key).unwrap();
    assert!(registry.take_seen().is_empty());
}
