//! Credentials, certificates, redirects and allowed hosts over HTTP.

use kusync::source::{Credentials, ErrorKind, Limits, Policy, Reference};

use crate::fixtures::{Authority, Client, Fault, HttpHost, TIMEOUT, assert_fails, read};
use crate::support::Repo;

const LOGIN: [(&str, &str); 2] = [("username", "me"), ("password", "right")];

fn filled(host: &HttpHost, name: &str) -> Repo {
    let repo = host.repo(name);
    repo.write("a", name).commit();
    repo
}

#[test]
fn a_private_repository_needs_its_authority_and_the_right_password() {
    let (authority, client) = (Authority::new(), Client::controller());
    let host = HttpHost::tls(authority.server());
    host.require_password("me", "right");
    let url = filled(&host, "app").url;
    let ca = ("ca.crt", authority.pem.as_str());

    assert_eq!(read(&client.head_with(&url, &[LOGIN[0], LOGIN[1], ca]).unwrap(), "/a"), "app");
    assert!(client.head_with(&url.replace("://", "://me@"), &[("password", "right\n"), ("caFile", ca.1)]).is_ok());
    let wrong = client.head_with(&url, &[LOGIN[0], ("password", "wrong"), ca]);
    assert_fails(wrong, ErrorKind::Authentication, "authentication failed; check the username and password");
    assert_fails(client.head_with(&url, &[ca]), ErrorKind::Authentication, "authentication is required");
    assert_fails(client.head(&url.replace("://", "://me:right@")), ErrorKind::Invalid, "source.secretRef");

    host.take_seen();
    let stranger = Authority::new();
    let untrusted = client.head_with(&url, &[LOGIN[0], LOGIN[1], ("ca.crt", &stranger.pem)]);
    assert_fails(untrusted, ErrorKind::Authentication, "certificate is not trusted");
    assert_fails(client.head_with(&url, &[("ca.crt", "junk")]), ErrorKind::Invalid, "ca.crt is not a list of PEM");
    let other_name = client.head_with(&url.replace("127.0.0.1", "localhost"), &[ca]);
    assert_fails(other_name, ErrorKind::Authentication, "not valid for name");
    assert!(host.take_seen().is_empty());
}

#[test]
fn a_self_signed_server_is_trusted_by_its_own_certificate_while_that_is_valid() {
    let client = Client::controller();
    let fetch = |server: &Authority, trusted: &Authority, name: &str| {
        let host = HttpHost::tls(server.self_signed_server());
        client.head_with(&filled(&host, "app").url.replace("127.0.0.1", name), &[("ca.crt", &trusted.pem)])
    };
    let current = Authority::new();
    let expired = Authority::with(&["-not_before", "20200101000000Z", "-not_after", "20200102000000Z"]);
    assert!(fetch(&current, &current, "127.0.0.1").is_ok());
    assert_fails(fetch(&current, &current, "localhost"), ErrorKind::Authentication, "not valid for name");
    assert_fails(fetch(&current, &expired, "127.0.0.1"), ErrorKind::Authentication, "not trusted");
    assert_fails(fetch(&expired, &expired, "127.0.0.1"), ErrorKind::Authentication, "expired");
}

#[test]
fn a_bearer_token_and_a_client_certificate_are_presented() {
    let (authority, client) = (Authority::new(), Client::controller());
    let host = HttpHost::tls(authority.server_that_checks_clients());
    host.set(|behaviour| behaviour.authorization = Some("Bearer right".into()));
    let url = filled(&host, "app").url;
    let (certificate, key) = authority.issue();
    let fetch = |token: &str| {
        let data = [("bearerToken", token), ("ca.crt", &authority.pem), ("tls.crt", &certificate), ("tls.key", &key)];
        client.head_with(&url, &data)
    };
    assert!(fetch("right").is_ok());
    assert_fails(fetch("wrong"), ErrorKind::Authentication, "bearerToken");
    assert!(client.head_with(&url, &[("bearerToken", "right"), ("ca.crt", &authority.pem)]).is_err());
}

#[test]
fn a_mirror_is_of_no_use_without_the_credentials_that_filled_it() {
    let (host, client) = (HttpHost::plain(), Client::controller());
    host.require_password("me", "right");
    let url = filled(&host, "app").url;
    let held = client.head_with(&url, &LOGIN).unwrap();
    assert_fails(client.get(&url, Reference::Commit(held.commit().to_string())), ErrorKind::Authentication, "required");

    let public = HttpHost::plain();
    let elsewhere = client.get(&filled(&public, "other").url, Reference::Commit(held.commit().to_string()));
    assert_fails(elsewhere, ErrorKind::NotFound, "does not exist");
}

#[test]
fn credentials_follow_a_redirect_on_the_same_host_only() {
    let (host, other, client) = (HttpHost::plain(), HttpHost::plain(), Client::controller());
    let url = format!("{}/app.git", host.url);
    filled(&host, "moved/app");
    filled(&other, "app");
    host.require_password("me", "right");

    host.fail(Some(Fault::Redirect(format!("{}/moved", host.url))));
    assert_eq!(read(&client.head_with(&url, &LOGIN).unwrap(), "/a"), "moved/app");

    host.fail(Some(Fault::Redirect(other.url.clone())));
    assert_eq!(read(&Client::controller().head_with(&url, &LOGIN).unwrap(), "/a"), "app");
    let seen = other.take_seen();
    assert!(!seen.is_empty() && seen.iter().all(|seen| seen.authorization.is_none()), "{seen:?}");
}

#[test]
fn redirects_in_a_circle_or_away_from_tls_are_refused() {
    let (authority, plain, client) = (Authority::new(), HttpHost::plain(), Client::controller());
    let host = HttpHost::tls(authority.server());
    let fetch = || client.head_with(&format!("{}/app.git", host.url), &[("ca.crt", &authority.pem)]);
    host.fail(Some(Fault::Redirect(plain.url.clone())));
    assert_fails(fetch(), ErrorKind::Refused, "without TLS");
    assert!(plain.take_seen().is_empty());
    host.fail(Some(Fault::Redirect(host.url.clone())));
    assert_fails(fetch(), ErrorKind::Invalid, "more than 10 times");
}

#[test]
fn allowed_hosts_cover_fetches_downloads_and_redirects() {
    let (allowed, other) = (HttpHost::plain(), HttpHost::plain());
    let client = Client::with(Policy::controller(vec![allowed.url.replace("http://", "")]), Limits::default());
    let (good, bad) = (filled(&allowed, "app").url, filled(&other, "app").url);
    let download = |url: &str| {
        client.download(&client.network().trusted_access(), &format!("{url}/HEAD"), &Credentials::default(), TIMEOUT)
    };
    assert!(client.head(&good).is_ok() && download(&good).is_ok());

    allowed.fail(Some(Fault::Redirect(other.url.clone())));
    for url in [&good, &bad] {
        assert_fails(client.head(url), ErrorKind::Refused, "--allowed-hosts");
        assert_fails(download(url), ErrorKind::Refused, "--allowed-hosts");
    }
    assert!(other.take_seen().is_empty());
}

#[test]
fn a_download_gives_the_file_within_a_limit() {
    let host = HttpHost::plain();
    let url = filled(&host, "app").url;
    let download = |name: &str, limit| {
        let client = Client::with(Policy::controller(vec![]), Limits { download: limit, ..Limits::default() });
        client.download(&client.network().trusted_access(), &format!("{url}/{name}"), &Credentials::default(), TIMEOUT)
    };
    assert_eq!(download("HEAD", 21).unwrap(), b"ref: refs/heads/main\n");
    assert_fails(download("HEAD", 20), ErrorKind::TooLarge, "limit of 20 bytes");
    assert_fails(download("missing", 21), ErrorKind::NotFound, "the file was not found");
}
